//! The gate's side of the connection to a site: trust, failures, and never a second copy.

use serde_json::json;
use tokio::net::TcpSocket;

use crate::support::{Answer, Gate, Origin, Signal, site_ca_pem};

#[track_caller]
fn assert_bad_gateway(answer: &Answer, cause: &str) {
    assert_eq!(answer.status, 502, "{answer:?}");
    let detail = answer.json()["detail"].to_string().to_lowercase();
    assert!(detail.contains(cause), "{detail}");
}

#[tokio::test]
async fn a_site_that_is_down_gives_a_502_that_says_so() {
    // Bound but not listening: the port refuses, and no other test can take it.
    let down = TcpSocket::new_v4().unwrap();
    down.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let gate = Gate::start().await;
    for scheme in ["http", "https"] {
        let url = format!("{scheme}://{}/save", down.local_addr().unwrap());
        assert_bad_gateway(&gate.client().post(&url).send().await, "refused");
        gate.logged(json!({"url": url, "outcome": "failed"})).await;
    }
}

#[tokio::test]
async fn an_untrusted_site_gives_a_502_and_gets_no_request() {
    let gate = Gate::start().await;
    for (site, a_ca_would_help) in [
        (Origin::tls_from_unknown_ca().await, true),
        (Origin::tls_for_another_name().await, false),
    ] {
        let answer = gate.client().get(site.url("/")).send().await;
        assert_bad_gateway(&answer, "certificate");
        assert_eq!(answer.text().contains("--upstream-ca"), a_ca_would_help);
        assert!(site.received().is_empty());
    }
}

#[tokio::test]
async fn the_systems_roots_are_trusted_beside_upstream_ca() {
    let site = Origin::tls().await;
    let folder = tempfile::tempdir().unwrap();
    let roots = folder.path().join("roots.pem");
    std::fs::write(&roots, site_ca_pem()).unwrap();
    let unrelated_ca = Gate::start().await;
    let gate = Gate::with()
        .args(&["--upstream-ca", unrelated_ca.ca_file().to_str().unwrap()])
        .env("SSL_CERT_FILE", roots.to_str().unwrap());
    let gate = gate.start().await;
    let answer = gate.client().get(site.url("/")).send().await;
    answer.assert_passed();
}

#[tokio::test]
async fn https_never_falls_back_to_cleartext() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let url = format!("https://{}/save", site.authority());
    assert_eq!(gate.client().post(url).send().await.status, 502);
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn a_redirect_is_left_to_the_client_and_judged_afresh() {
    let site = Origin::tls().await;
    let other = Origin::tls().await;
    let gate = Gate::start().await;
    let next = other.url("/frobnicate");
    site.redirects("/save", 307, &next);

    let first = gate.client().post(site.url("/save")).send().await;
    assert_eq!(
        (first.status, first.header("location")),
        (307, Some(&*next))
    );
    let second = gate.client().post(next).send().await;
    second.assert_stopped(403, "blocked");
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn a_site_that_hangs_up_on_a_write_gets_no_second_copy() {
    for site in [Origin::plain().await, Origin::tls().await] {
        let gate = Gate::start().await;
        site.hangs_up("/save");
        // A used connection is the one on which HTTP libraries try again.
        gate.client().get(site.url("/warm")).send().await;
        let save = gate.client().post(site.url("/save")).form("a=1");
        assert_eq!(save.send().await.status, 502);
        gate.logged(json!({"method": "POST", "outcome": "unknown", "attempt": 1}))
            .await;
        gate.stop(Signal::TERM).await;
        assert_eq!(site.requests(), ["GET /warm", "POST /save"]);
    }
}

#[tokio::test]
async fn a_site_that_hangs_up_on_an_approved_request_gets_no_second_copy() {
    let site = Origin::tls_http1().await;
    let gate = Gate::start().await;
    site.hangs_up("/articles/1");
    let delete = gate.client().delete(site.url("/articles/1")).start();
    let hold = gate.hold().await;
    gate.approve(&hold).await;
    assert_eq!(delete.answer().await.status, 502);
    gate.hold_becomes(&hold, "unknown").await;
    assert_eq!(gate.cli(&["approve", &hold]).await.code, 1);
    gate.stop(Signal::TERM).await;
    assert_eq!(site.requests(), ["DELETE /articles/1"]);
}

#[tokio::test]
async fn an_approved_request_leaves_on_a_fresh_connection() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    gate.client().get(site.url("/warm")).send().await;
    let publish = gate.client().post(site.url("/publish")).start();
    gate.approve(&gate.hold().await).await;
    publish.answer().await.assert_passed();
    let received = site.received();
    assert_ne!(received[0].connection, received[1].connection);
}

#[tokio::test]
async fn reads_go_on_when_the_site_closes_each_connection() {
    let site = Origin::tls_http1().await;
    let gate = Gate::start().await;
    site.answers("/", 200, &[("connection", "close")], b"bye");
    let client = gate.client();
    let mut connection = client.connect(&site.url("/")).await;
    for _ in 0..3 {
        let answer = client.get(site.url("/")).send_on(&mut connection).await;
        assert_eq!(answer.text(), "bye");
    }
}

#[tokio::test]
async fn the_gate_ignores_proxy_variables_of_its_own() {
    let site = Origin::plain().await;
    let decoy = Origin::plain().await;
    let gate = Gate::with().env("http_proxy", &decoy.url(""));
    let gate = gate.env("ALL_PROXY", &decoy.url("")).start().await;
    gate.client().get(site.url("/")).send().await;
    assert_eq!((site.connections(), decoy.connections()), (1, 0));
}
