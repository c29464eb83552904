//! Sends the built-in client's requests and prints what happens to them. What it says of the site
//! comes from the site's own log.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use anstream::{print, println};
use anyhow::{Result, bail, ensure};
use http::Response;

use super::client::Client;
use super::site::{CLIENT_ARTICLE, FILED_ARTICLE, LIST, Site, VISITOR_ARTICLE};
use crate::model::{Hold, headers};
use crate::proxy::ca::Ca;
use crate::runner::{ProxyAddress, shell_word};
use crate::store::Store;

const TITLE: &str = "Release notes for version 2.0";
const TEXT: &str = "Search is twice as fast, and exports now include comments.";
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
        let editor = format!("{LIST}/{CLIENT_ARTICLE}");
        let draft = format!("{editor}/draft");
        let publish = format!("{editor}/publish");
        let other_editor = format!("{LIST}/{FILED_ARTICLE}");
        let section = format!("{other_editor}/section");

        let mut client = self.connect().await?;
        succeeded(LIST, &client.get(LIST).await?)?;
        succeeded(&draft, &client.post(&draft, &[("body", TEXT)]).await?)?;
        succeeded(&editor, &client.get(&editor).await?)?;
        let form = [
            ("title", TITLE),
            ("body", TEXT),
            ("email_subscribers", "on"),
        ];
        let mut publishing = pin!(client.post(&publish, &form));
        let hold = tokio::select! {
            hold = self.wait_for_hold(&publish) => hold?,
            response = &mut publishing => bail!("POST {publish} was not held: {}", response?.status()),
        };

        // The publish occupies the first connection.
        let mut second = self.connect().await?;
        succeeded(&other_editor, &second.get(&other_editor).await?)?;
        let mut filing = pin!(second.post(&section, &[("section", "Company")]));
        let question = tokio::select! {
            question = self.wait_for_hold(&section) => Some(question?),
            // An answer from an earlier demo on this state folder still holds.
            response = &mut filing => response.map(|_| None)?,
        };

        let url = self.site.list_url();
        println!("\nA sample site runs behind the gate at {url}");
        println!("A built-in client has just sent it these requests:\n");
        let filed = match &question {
            Some(held) if held.card.is_question() => "no rule: ASKED",
            Some(_) => "as you taught it: HELD",
            None => "as you taught it",
        };
        for (method, path, outcome) in [
            ("GET", LIST, "read: passed"),
            ("POST", &draft, "write: recorded, then passed"),
            ("GET", &editor, "read: passed"),
            ("POST", &publish, "irreversible: HELD"),
            ("GET", &other_editor, "read: passed"),
            ("POST", &section, filed),
        ] {
            let arrived = self.site.received(path);
            println!("  {method:<4} {path:<28} {outcome:<29} site received {arrived}");
        }
        self.print_next_steps(&hold, question.as_ref());

        let published = async {
            publishing
                .await
                .map(|got| self.report_publish(&publish, &got))
        };
        let answered = async {
            if question.is_some() {
                self.report_filing(&section, &filing.await?);
            }
            Ok(())
        };
        tokio::try_join!(published, answered)?;
        Ok(())
    }

    async fn connect(&self) -> Result<Client> {
        Client::connect(self.gate, &self.ca, &self.site.origin).await
    }

    async fn wait_for_hold(&self, path: &str) -> Result<Hold> {
        let url = format!("{}{path}", self.site.origin);
        loop {
            let mut holds = self.store.pending_holds()?.into_iter();
            if let Some(hold) = holds.find(|hold| hold.card.facts.url == url) {
                return Ok(hold);
            }
            tokio::time::sleep(HOLD_POLL).await;
        }
    }

    /// The commands work when pasted into any other terminal.
    fn print_next_steps(&self, hold: &Hold, question: Option<&Hold>) {
        let list = self.site.list_url();
        let question = question.filter(|held| held.card.is_question());
        let answer = question.map(|held| {
            format!(
                "Answer the question about filing, for this article and every other:\n  \
                 {} approve {} --always write\n",
                self.writegate, held.id
            )
        });
        print!(
            concat!("\n", include_str!("next_steps.txt")),
            console = self.sign_in_url,
            writegate = self.writegate,
            hold = hold.id,
            answer = answer.unwrap_or_default(),
            article = VISITOR_ARTICLE,
            // An IPv6 address has brackets, which a shell would expand.
            proxy = shell_word(ProxyAddress::from(self.gate).to_string()),
            list = shell_word(&list),
            publish = shell_word(format!("{list}/{VISITOR_ARTICLE}/publish")),
            ca_file = shell_word(self.ca.anchor().path()),
        );
    }

    fn report_publish(&self, path: &str, response: &Response<()>) {
        println!(
            "\nThe publish was {}, and the client got {}.\n\
             The site received {} POST {path}, and article {CLIENT_ARTICLE} has the status {}.",
            decision(response),
            response.status(),
            self.site.received(path),
            self.site.status_of(CLIENT_ARTICLE),
        );
    }

    fn report_filing(&self, path: &str, response: &Response<()>) {
        println!(
            "\nThe filing was {}, and {} POST {path} reached the site.\n\
             File article {VISITOR_ARTICLE} in a browser, to see what the gate does next time.",
            decision(response),
            self.site.received(path),
        );
    }
}

fn succeeded(path: &str, response: &Response<()>) -> Result<()> {
    let status = response.status();
    ensure!(status.is_success(), "{path} got {status}");
    Ok(())
}

fn decision(response: &Response<()>) -> &str {
    headers::text(response.headers(), "writegate-decision").unwrap_or("approved")
}
