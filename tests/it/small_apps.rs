//! A small app of each kind that no pack knows, worked in Chromium: cold, and then on other records
//! after one pass. Each is judged by the app's own data.

mod database;
mod forge;
mod single_page;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Gate, Origin, Received, Script, eventually};

/// What the person does with each card that an action brings up.
#[derive(Clone, Copy)]
enum Answer {
    Once,
    Always(&'static str),
    Refuse,
}

/// A person with a browser behind a gate, who is also its approver.
struct Person {
    gate: Gate,
    browser: Script,
    site: String,
}

impl Person {
    async fn at(site: &Origin, flags: &[&str]) -> Self {
        let gate = Gate::with().args(flags).start().await;
        let ca = gate.cli(&["ca", "--json"]).await.json();
        let args = [&gate.proxy_url(), ca["spki"].as_str().unwrap()];
        let mut browser = Script::node("holds.mjs", &args);
        browser.ask(json!(["open", "about:blank", {}])).await;
        let site = site.url("");
        Self {
            gate,
            browser,
            site,
        }
    }

    /// Takes the steps of `holds.mjs`, and gives the cards that came up. The last step must wait
    /// for the action's result.
    async fn does(&mut self, steps: &[&[&str]], answer: Answer) -> Vec<Value> {
        let mut cards = Vec::new();
        for step in steps {
            self.browser.say(match step {
                ["goto", path] => json!(["goto", format!("{}{path}", self.site)]),
                _ => json!(step),
            });
            let mut done = pin!(self.browser.line());
            loop {
                let card = tokio::select! {
                    _ = &mut done => break,
                    card = next_card(&self.gate) => card,
                };
                decide(&self.gate, &card, answer).await;
                cards.push(card);
            }
        }
        cards
    }

    async fn gets_no_card(&mut self, steps: &[&[&str]]) {
        let cards = self.does(steps, Answer::Once).await;
        assert!(cards.is_empty(), "{steps:?}: {cards:#?}");
    }

    /// The first time may take one question, which is answered for good.
    async fn teaches(&mut self, tier: &'static str, steps: &[&[&str]]) {
        let cards = self.does(steps, Answer::Always(tier)).await;
        assert!(cards.len() <= 1, "{steps:?}: {cards:#?}");
    }

    /// Expects one card, whose title has each of `words`.
    async fn decides(&mut self, steps: &[&[&str]], answer: Answer, words: &[&str]) -> Value {
        let mut cards = self.does(steps, answer).await;
        assert_eq!(cards.len(), 1, "{steps:?}: {cards:#?}");
        let card = cards.remove(0);
        let title = card["summary"].as_str().unwrap_or_default();
        let is_named = words.iter().all(|word| title.contains(word));
        assert!(is_named, "the title lacks one of {words:?}: {card:#}");
        card
    }
}

async fn next_card(gate: &Gate) -> Value {
    eventually("a card, or the step's end", async || {
        gate.api().get("/api/holds").await.get(0).cloned()
    })
    .await
}

async fn decide(gate: &Gate, card: &Value, answer: Answer) {
    let digest = &card["digest"];
    let (route, body) = match answer {
        Answer::Once => ("approve", json!({ "digest": digest })),
        Answer::Always(tier) => ("approve", json!({ "digest": digest, "always": tier })),
        Answer::Refuse => ("deny", json!({ "digest": digest, "reason": "Not today" })),
    };
    let path = format!("/api/holds/{}/{route}", card["id"].as_str().unwrap());
    let decided = gate.api().post(&path, body).await;
    assert_eq!(decided.status, 200, "{}\n{card:#}", decided.text());
}

/// The last step of a form that was refused.
const REFUSED: &[&str] = &["sees", "Not today"];

/// Answers `path` from the app's data.
fn route<D: Send + 'static, R: IntoResponse>(
    site: &Origin,
    data: &Arc<Mutex<D>>,
    path: &str,
    handler: impl Fn(&mut D, Received) -> R + Send + Sync + 'static,
) {
    let data = data.clone();
    site.on(path, move |request| {
        let response: Response = handler(&mut *data.lock(), request).into_response();
        std::future::ready(response)
    });
}

fn form_of(request: &Received) -> BTreeMap<String, String> {
    form_urlencoded::parse(&request.body).into_owned().collect()
}

/// Puts each value in the place of its `@name@`.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut page = template.to_owned();
    for (name, value) in values {
        page = page.replace(&format!("@{name}@"), value);
    }
    page
}
