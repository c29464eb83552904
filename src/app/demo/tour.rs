//! What the built-in client does, told as it happens. Every claim about the site comes from the
//! site's own record.

use std::net::SocketAddr;
use std::time::Duration;

use anstream::println;
use anyhow::{Result, bail, ensure};
use http::Response;

use super::client::Client;
use super::site::{CLIENT_ARTICLE, Site};
use super::steps::Steps;
use crate::proxy::ca::Ca;
use crate::store::Store;

const TITLE: &str = "Release notes for version 2.0, final";
const HOLD_POLL: Duration = Duration::from_millis(50);

pub(super) struct Tour<'a> {
    pub site: &'a Site,
    pub gate: SocketAddr,
    pub ca: Ca,
    pub store: Store,
    pub steps: &'a Steps,
}

impl Tour<'_> {
    pub async fn run(self) -> Result<()> {
        let list = "/admin/articles";
        let draft = format!("{list}/{CLIENT_ARTICLE}/draft");
        let publish = format!("{list}/{CLIENT_ARTICLE}/publish");
        let mut client = Client::connect(self.gate, &self.ca, &self.site.origin).await?;

        let listed = client.get(list).await?.status();
        ensure!(listed.is_success(), "GET {list} got {listed}");
        let saved = client.post(&draft, &[("title", TITLE)]).await?.status();
        ensure!(saved.is_success(), "POST {draft} got {saved}");
        let mut publishing = std::pin::pin!(client.post(&publish, &[("title", TITLE)]));
        let hold = tokio::select! {
            hold = self.hold_on(&publish) => hold?,
            answer = &mut publishing => bail!("POST {publish} was not held: {}", answer?.status()),
        };

        println!(
            "\nA sample site runs behind the gate at {}",
            self.steps.list_url()
        );
        println!("A built-in client has just sent it three requests:\n");
        for (method, path, fate) in [
            ("GET", list, "read: passed"),
            ("POST", &draft, "write: recorded, then passed"),
            ("POST", &publish, "irreversible: HELD"),
        ] {
            let arrived = self.site.received(path);
            println!("  {method:<4} {path:<28} {fate:<29} site received {arrived}");
        }
        println!("\n{}", self.steps.text(&hold));
        self.report(&publish, &publishing.await?);
        Ok(())
    }

    async fn hold_on(&self, path: &str) -> Result<String> {
        let url = format!("{}{path}", self.site.origin);
        loop {
            if let Some(hold) = self
                .store
                .pending_holds()?
                .into_iter()
                .find(|hold| hold.card.facts.url == url)
            {
                return Ok(hold.id.to_string());
            }
            tokio::time::sleep(HOLD_POLL).await;
        }
    }

    fn report(&self, path: &str, answer: &Response<()>) {
        let decision = answer.headers().get("writegate-decision");
        let fate = decision
            .and_then(|value| value.to_str().ok())
            .unwrap_or("approved");
        println!(
            "\nThe publish was {fate}, and the client got {}.\n\
             The site received {} POST {path}, and article {CLIENT_ARTICLE} has the status {}.",
            answer.status(),
            self.site.received(path),
            self.site.status_of(CLIENT_ARTICLE),
        );
    }
}
