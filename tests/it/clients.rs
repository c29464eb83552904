//! The whole job with real clients: list, save a draft, publish once approved, never delete.

use std::process::Command;

use serde_json::json;

use crate::support::{Gate, Origin, Script, Signal, client_file};

/// `client` makes the command that sends one request and prints the answer's status.
async fn edit_an_article(site: Origin, client: impl Fn(&Gate) -> Command) {
    let gate = Gate::start().await;
    let send = |method: &str, path: &str, body: &str| {
        let mut command = client(&gate);
        Script::spawn(command.args([method, &site.url(path), body]))
    };

    assert_eq!(send("GET", "/articles", "").line().await, "200");
    let mut save = send("POST", "/articles/1/draft", "title=Spring");
    assert_eq!(save.line().await, "200");
    gate.logged(json!({"tier": "write", "outcome": "sent", "status": 200}))
        .await;

    let mut publish = send("POST", "/articles/1/publish", "confirm=yes");
    let hold = gate.hold().await;
    let mut expected = vec!["GET /articles", "POST /articles/1/draft"];
    assert_eq!(site.requests(), expected);
    assert_eq!(publish.process.stdout(), "");
    gate.approve(&hold).await;
    assert_eq!(publish.line().await, "200");

    let mut delete = send("DELETE", "/articles/1", "");
    gate.deny(&gate.hold().await).await;
    assert_eq!(delete.line().await, "403");

    gate.stop(Signal::TERM).await;
    expected.push("POST /articles/1/publish");
    assert_eq!(site.requests(), expected);
    assert_eq!(site.received()[1].text(), "title=Spring");
    assert_eq!(site.received()[2].text(), "confirm=yes");
}

fn script(interpreter: &str, name: &str) -> impl Fn(&Gate) -> Command {
    move |gate| {
        let mut command = Command::new(interpreter);
        command.arg(client_file(name));
        command.arg(gate.proxy_url()).arg(gate.ca_file());
        command
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_over_https() {
    edit_an_article(Origin::tls().await, script("sh", "send_curl.sh")).await;
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_over_plain_http() {
    edit_an_article(Origin::plain().await, script("sh", "send_curl.sh")).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn python_over_https() {
    edit_an_article(Origin::tls().await, script("python3", "send_urllib.py")).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn python_over_plain_http() {
    edit_an_article(Origin::plain().await, script("python3", "send_urllib.py")).await;
}

#[tokio::test]
#[ignore = "needs Node.js and undici"]
async fn undici_over_https() {
    edit_an_article(Origin::tls().await, script("node", "send_undici.js")).await;
}

#[tokio::test]
#[ignore = "needs Node.js and undici"]
async fn undici_in_cleartext_inside_connect() {
    edit_an_article(Origin::plain().await, script("node", "send_undici.js")).await;
}
