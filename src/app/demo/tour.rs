//! Sends the built-in client's requests and prints what happens to them. What it says of the site
//! comes from the site's own log.

use std::net::SocketAddr;
use std::time::Duration;

use anstream::{print, println};
use anyhow::{Result, bail, ensure};
use http::Response;

use super::client::Client;
use super::site::{CLIENT_ARTICLE, LIST, Site, VISITOR_ARTICLE};
use crate::model::{HoldId, headers};
use crate::proxy::ca::Ca;
use crate::runner::{ProxyAddress, shell_word};
use crate::store::Store;

const TITLE: &str = "Release notes for version 2.0, final";
const HOLD_POLL: Duration = Duration::from_millis(50);

pub(super) struct Tour<'a> {
    pub site: &'a Site,
    pub gate: SocketAddr,
    pub ca: Ca,
    pub store: Store,
    /// How to run this program from another terminal. After `cargo run` it is not on `PATH`.
    pub writegate: String,
    pub sign_in_url: String,
}

impl Tour<'_> {
    pub async fn run(self) -> Result<()> {
        let draft = format!("{LIST}/{CLIENT_ARTICLE}/draft");
        let publish = format!("{LIST}/{CLIENT_ARTICLE}/publish");
        let mut client = Client::connect(self.gate, &self.ca, &self.site.origin).await?;

        let listed = client.get(LIST).await?.status();
        ensure!(listed.is_success(), "GET {LIST} got {listed}");
        let saved = client.post(&draft, &[("title", TITLE)]).await?.status();
        ensure!(saved.is_success(), "POST {draft} got {saved}");
        let mut publishing = std::pin::pin!(client.post(&publish, &[("title", TITLE)]));
        let hold = tokio::select! {
            hold = self.wait_for_hold(&publish) => hold?,
            response = &mut publishing => bail!("POST {publish} was not held: {}", response?.status()),
        };

        let url = self.site.list_url();
        println!("\nA sample site runs behind the gate at {url}");
        println!("A built-in client has just sent it three requests:\n");
        for (method, path, outcome) in [
            ("GET", LIST, "read: passed"),
            ("POST", &draft, "write: recorded, then passed"),
            ("POST", &publish, "irreversible: HELD"),
        ] {
            let arrived = self.site.received(path);
            println!("  {method:<4} {path:<28} {outcome:<29} site received {arrived}");
        }
        self.print_next_steps(&hold);
        self.report(&publish, &publishing.await?);
        Ok(())
    }

    async fn wait_for_hold(&self, path: &str) -> Result<HoldId> {
        let url = format!("{}{path}", self.site.origin);
        loop {
            let mut holds = self.store.pending_holds()?.into_iter();
            if let Some(hold) = holds.find(|hold| hold.card.facts.url == url) {
                return Ok(hold.id);
            }
            tokio::time::sleep(HOLD_POLL).await;
        }
    }

    /// The commands work when pasted into any other terminal.
    fn print_next_steps(&self, hold: &HoldId) {
        let list = self.site.list_url();
        print!(
            concat!("\n", include_str!("next_steps.txt")),
            console = self.sign_in_url,
            writegate = self.writegate,
            hold = hold,
            article = VISITOR_ARTICLE,
            // An IPv6 address has brackets, which a shell would expand.
            proxy = shell_word(ProxyAddress::from(self.gate).to_string()),
            list = shell_word(&list),
            publish = shell_word(format!("{list}/{VISITOR_ARTICLE}/publish")),
            ca_file = shell_word(self.ca.anchor().path()),
        );
    }

    fn report(&self, path: &str, response: &Response<()>) {
        let decision = headers::text(response.headers(), "writegate-decision");
        let outcome = decision.unwrap_or("approved");
        println!(
            "\nThe publish was {outcome}, and the client got {}.\n\
             The site received {} POST {path}, and article {CLIENT_ARTICLE} has the status {}.",
            response.status(),
            self.site.received(path),
            self.site.status_of(CLIENT_ARTICLE),
        );
    }
}
