//! What the gate refuses, and how it says so.

use serde_json::json;

use crate::support::{Gate, Origin, raw};

const NO_EXPORTS: &str = r#"
include = ["builtin:default"]

[[rule]]
id = "no-exports"
tier = "block"
paths = ["/export"]
"#;

#[tokio::test]
async fn a_request_that_no_rule_names_is_blocked_before_the_site_is_dialled() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let answer = gate.client().post(site.url("/frobnicate")).send().await;

    answer.assert_stopped(403, "blocked");
    let content_type = answer.header("content-type");
    assert_eq!(content_type, Some("application/problem+json"));
    assert_eq!(answer.json()["decision"], "blocked");
    let detail = answer.json()["detail"].to_string().to_lowercase();
    assert!(detail.contains("no rule"), "{detail}");
    gate.logged(json!({"decision": "blocked", "outcome": "not_sent"}))
        .await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_refusal_names_its_rule() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(NO_EXPORTS).start().await;
    let answer = gate.client().get(site.url("/export")).send().await;
    answer.assert_stopped(403, "blocked");
    assert_eq!(answer.json()["rule"], "no-exports");
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_refused_navigation_gets_a_page_on_which_the_url_stays_text() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let url = site.url("/%3Cimg%20src=x%3E/frobnicate?a=%3Cimg%20src=x%3E");
    let call = gate.client().post(url).navigation();
    let answer = call.form("title=<img src=x>").send().await;
    answer.assert_stopped(403, "blocked");
    let content_type = answer.header("content-type").unwrap();
    assert!(content_type.starts_with("text/html"), "{content_type}");
    assert!(!answer.text().is_empty() && !answer.text().contains("<img src=x"));
}

#[tokio::test]
async fn a_page_on_another_origin_can_read_a_refusal() {
    let site = Origin::tls().await;
    let page = Origin::tls().await.url("");
    let gate = Gate::start().await;
    let call = gate.client().post(site.url("/frobnicate"));
    let answer = call.header("origin", &page).send().await;
    let allowed = |what: &str| answer.header(&format!("access-control-{what}")).unwrap();
    assert_eq!(allowed("allow-origin"), page);
    assert_eq!(allowed("allow-credentials"), "true");
    assert!(allowed("expose-headers").contains("writegate-decision"));
}

#[tokio::test]
async fn a_connection_goes_on_after_a_refusal() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    for client in [gate.client(), gate.client().http2()] {
        let mut connection = client.connect(&site.url("/")).await;
        let refused = client
            .post(site.url("/frobnicate"))
            .body(vec![b'x'; 1 << 20]);
        let refused = refused.send_on(&mut connection).await;
        refused.assert_stopped(403, "blocked");
        let read = client.get(site.url("/list")).send_on(&mut connection).await;
        read.assert_passed();
    }
    assert_eq!(site.requests(), ["GET /list", "GET /list"]);
}

#[tokio::test]
async fn a_dropped_request_is_answered_quietly_and_goes_nowhere() {
    let rules = "[[rule]]\nid = 'beacons'\ntier = 'drop'\npaths = ['/beacon']";
    let site = Origin::plain().await;
    let gate = Gate::with().rules(rules).start().await;
    let answer = gate.client().post(site.url("/beacon")).send().await;
    assert_eq!(answer.status / 100, 2);
    assert_eq!(answer.header("writegate-decision"), Some("dropped"));
    gate.logged(json!({"decision": "dropped", "outcome": "not_sent"}))
        .await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn only_host_refuses_every_other_host() {
    let site = Origin::plain().await;
    let secure = Origin::tls().await;
    let only = ["--only-host", "local*"];
    let gate = Gate::with().args(&only).start().await;
    let client = gate.client();

    let other = client.get(site.url("/")).send().await;
    other.assert_stopped(403, "blocked");
    let connect = format!(
        "CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n\r\n",
        secure.authority()
    );
    assert_eq!(
        raw::status_of(&mut client.dial().await, connect).await,
        Some(403)
    );
    assert_eq!((site.connections(), secure.connections()), (0, 0));

    let named = format!("https://localhost:{}/", secure.port);
    client.get(named).send().await.assert_passed();
}

#[tokio::test]
async fn read_only_refuses_writes_and_holds_nothing() {
    let rules = r#"
        include = ["builtin:default"]

        [[rule]]
        id = "keep-alive"
        tier = "support"
        paths = ["/heartbeat"]
    "#;
    let site = Origin::plain().await;
    let gate = Gate::with().rules(rules).args(&["--read-only"]);
    let gate = gate.start().await;
    let client = gate.client();
    for path in ["/save", "/publish"] {
        let answer = client.post(site.url(path)).send().await;
        answer.assert_stopped(403, "blocked");
    }
    client.get(site.url("/list")).send().await;
    client.post(site.url("/heartbeat")).send().await;
    assert_eq!(site.requests(), ["GET /list", "POST /heartbeat"]);
    assert!(gate.pending().await.is_empty());
}

#[tokio::test]
async fn the_proxy_does_not_dial_its_own_console_or_itself() {
    let gate = Gate::start().await;
    for own in [&gate.admin, &gate.proxy] {
        for authority in [own.clone(), own.replace("127.0.0.1", "localhost")] {
            let url = format!("http://{authority}/healthz");
            let answer = gate.client().get(url).send().await;
            assert!([403, 502].contains(&answer.status), "{answer:?}");
        }
    }
}
