//! A gate that is stopped while sites have not answered.

use std::process::Command;

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::support::{Answer, Gate, Origin, Signal, eventually};

const RULES: &str = r#"
rule = [
  { id = "look", tier = "read", methods = "GET" },
  { id = "save", tier = "write", methods = "POST", paths = "/save" },
  { id = "keep", tier = "write", methods = "POST", paths = "/keep", snapshot = { url = "/state", count = "." } },
  { id = "ship", tier = "irreversible", methods = "POST", paths = "/ship" },
]"#;

#[track_caller]
fn assert_unknown(answer: &Answer) {
    let got = (answer.status, answer.header("writegate-outcome"));
    assert_eq!(got, (502, Some("unknown")), "{answer:?}");
    assert!(answer.text().contains("outcome is unknown"), "{answer:?}");
}

#[tokio::test]
async fn every_client_whose_request_has_left_is_told_that_the_outcome_is_unknown() {
    stop_with_requests_in_flight(Signal::TERM).await;
}

#[tokio::test]
async fn a_closed_terminal_stops_the_gate_in_the_same_way() {
    // If the tests run under `nohup`, this keeps the gate from inheriting that.
    let _caught = signal(SignalKind::hangup()).unwrap();
    stop_with_requests_in_flight(Signal::HUP).await;
}

#[tokio::test]
async fn a_gate_under_nohup_outlives_its_terminal() {
    let site = Origin::plain().await;
    let builder = Gate::with();
    let serve = builder.command();
    let mut nohup = Command::new("nohup");
    nohup.arg(serve.get_program()).args(serve.get_args());
    for (name, value) in serve.get_envs() {
        match value {
            Some(value) => nohup.env(name, value),
            None => nohup.env_remove(name),
        };
    }
    let gate = builder.start_with(&mut nohup).await;
    gate.process.signal(Signal::HUP);
    let waiting = gate.client().delete(site.url("/notes/1")).start();
    gate.approve(&gate.hold().await).await;
    waiting.answer().await.assert_passed();
    assert_eq!(site.requests(), ["DELETE /notes/1"]);
}

async fn stop_with_requests_in_flight(signal: Signal) {
    let site = Origin::tls().await;
    let gate = Gate::with().rules(RULES).start().await;
    let _never = ["/save", "/keep", "/ship", "/poll"].map(|path| site.stalls(path));
    let http1 = gate.client();
    let http2 = gate.client().http2();
    let mut waiting = vec![
        http1.post(site.url("/save")).start(),
        http2.post(site.url("/save")).start(),
        http1.post(site.url("/keep")).start(),
        http1.get(site.url("/poll")).start(),
    ];
    site.receives("/keep").await;
    let _nor_the_second_snapshot = site.stalls("/state");
    eventually("the writes to arrive", async || {
        (site.received().len() == 5).then_some(())
    })
    .await;
    let ship = |client: &crate::support::Client| client.post(site.url("/ship")).start();
    waiting.extend([ship(&http1), ship(&http2), ship(&http1)]);
    let hold = gate.hold().await;
    gate.approve(&hold).await;
    site.receives("/ship").await;

    assert!(gate.stop(signal).await.success());
    for call in waiting {
        assert_unknown(&call.answer().await);
    }
    assert_eq!(site.received().len(), 6);
    assert_eq!(gate.show(&hold).await["state"], "unknown");
    for path in ["/save", "/keep", "/ship"] {
        gate.logged(json!({"url": site.url(path), "outcome": "unknown"}))
            .await;
    }
    gate.cli(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_waiting_page_loads_the_unknown_outcome_before_the_gate_goes() {
    let site = Origin::tls().await;
    let gate = Gate::with().rules(RULES).start().await;
    let _never = site.stalls("/ship");
    let client = gate.client();
    let page = client.post(site.url("/ship")).navigation().send().await;
    let (_, ticket) = page.text().split_once("data-ticket=\"").unwrap();
    let ticket = site.url(ticket.split('"').next().unwrap());
    gate.approve(&gate.hold().await).await;
    site.receives("/ship").await;

    gate.process.signal(Signal::TERM);
    let news = eventually("the page to be called", async || {
        let news = client.get(&ticket).send().await.json();
        news["url"].is_string().then_some(news)
    })
    .await;
    assert!(news["detail"].to_string().contains("outcome is unknown"));
    assert_unknown(&client.get(site.url("/ship")).navigation().send().await);
    assert!(gate.process.exit().await.success());
    assert_eq!(site.requests(), ["POST /ship"]);
}
