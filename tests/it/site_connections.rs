//! A connection to a site belongs to one client connection, since a site may bind a login to it.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::net::TcpListener;

use crate::support::{Client, Connection, Gate, Origin, raw, within};

const RULES: &str = r#"
rule = [
  { id = "look", tier = "read", methods = "GET" },
  { id = "save", tier = "write", methods = "POST", paths = "/save" },
  { id = "ship", tier = "irreversible", methods = "POST", paths = "/ship", snapshot = { url = "/state", fields = "user" } },
]
[gate]
while_pending = "allow_writes""#;

/// Like NTLM: `NTLM hello` and then `NTLM NAME`, one after the other on a connection, make it NAME's.
/// Every answer names the connection's user.
fn bind_logins(site: &Origin) {
    let users = Arc::new(Mutex::new(HashMap::<usize, String>::new()));
    for path in ["/me", "/save", "/ship", "/state"] {
        let users = users.clone();
        site.on(path, move |request| {
            let mut users = users.lock();
            let before = users.remove(&request.connection);
            let greeted = before.as_deref() == Some("hello");
            let said = request.header("authorization");
            let user = match said.and_then(|said| said.strip_prefix("NTLM ")) {
                Some(name) if greeted || name == "hello" => Some(name.to_owned()),
                Some(_) => None,
                None => before.filter(|_| !greeted),
            };
            users.extend(user.clone().map(|user| (request.connection, user)));
            let user = user.unwrap_or("nobody".into());
            std::future::ready(axum::Json(serde_json::json!({ "user": user })))
        });
    }
}

async fn log_in(client: &Client, site: &Origin, name: &str) -> Connection {
    let mut connection = client.connect(&site.url("/")).await;
    for step in ["hello", name] {
        let call = client.get(site.url("/me"));
        let call = call.header("authorization", &format!("NTLM {step}"));
        assert_eq!(call.send_on(&mut connection).await.json()["user"], step);
    }
    connection
}

/// Checks each way in which a client can come to each kind of site.
pub(crate) async fn assert_logins_stay_with_their_clients(gate: &Gate) {
    for site in [
        Origin::plain().await,
        Origin::tls_http1().await,
        Origin::tls().await,
    ] {
        bind_logins(&site);
        let client = gate.client();
        for client in [client.clone(), client.clone().tunnelled(), client.http2()] {
            let mut alice = log_in(&client, &site, "alice").await;
            let mut bob = log_in(&client, &site, "bob").await;
            for (method, path) in [("GET", "/me"), ("POST", "/save")].repeat(3) {
                let call = || client.request(method, site.url(path));
                assert_eq!(call().send().await.json()["user"], "nobody");
                assert_eq!(call().send_on(&mut alice).await.json()["user"], "alice");
                assert_eq!(call().send_on(&mut bob).await.json()["user"], "bob");
            }
        }
    }
}

#[tokio::test]
async fn a_login_on_a_connection_serves_its_own_client_and_no_other() {
    assert_logins_stay_with_their_clients(&Gate::start().await).await;
}

#[tokio::test]
async fn a_held_request_and_its_snapshot_have_their_own_clients_login_and_take_no_copy() {
    let site = Origin::tls_http1().await;
    bind_logins(&site);
    let gate = Gate::with().rules(RULES).start().await;
    let client = gate.client();
    let mut alice = log_in(&client, &site, "alice").await;
    let ship = || client.post(site.url("/ship"));

    let approver = async {
        let hers = gate.hold().await;
        let card = gate.cli(&["show", &hers]).await.ok();
        assert!(card.contains("alice"), "{card}");
        let stranger = ship().start();
        let holds = gate.holds(2).await;
        let theirs = holds.iter().find(|hold| **hold != hers).unwrap();
        let card = gate.cli(&["show", theirs]).await.ok();
        assert!(card.contains("nobody") && !card.contains("alice"), "{card}");
        gate.approve(theirs).await;
        assert_eq!(stranger.answer().await.json()["user"], "nobody");
        gate.approve(&hers).await;
    };
    let (answer, ()) = tokio::join!(ship().send_on(&mut alice), approver);
    assert_eq!(answer.json()["user"], "alice");
    let next = client.get(site.url("/me")).send_on(&mut alice).await;
    assert_eq!(next.json()["user"], "alice");
}

#[tokio::test]
async fn a_login_made_of_held_requests_stays_on_one_connection() {
    let site = Origin::plain().await;
    bind_logins(&site);
    let gate = Gate::with().rules(RULES).start().await;
    let mut connection = gate.client().connect(&site.url("/")).await;
    for step in ["hello", "alice"] {
        let ship = gate.client().post(site.url("/ship"));
        let ship = ship.header("authorization", &format!("NTLM {step}"));
        let approve = async { gate.approve(&gate.hold().await).await };
        let (answer, ()) = tokio::join!(ship.send_on(&mut connection), approve);
        assert_eq!(answer.json()["user"], step);
    }
}

#[tokio::test]
async fn a_second_attempt_at_a_read_takes_no_other_clients_connection() {
    let site = Origin::plain().await;
    bind_logins(&site);
    site.hangs_up("/flaky");
    let gate = Gate::start().await;
    let _alice = log_in(&gate.client(), &site, "alice").await;
    assert_eq!(
        gate.client().get(site.url("/flaky")).send().await.status,
        502
    );
    let connections: Vec<_> = site.received().iter().map(|it| it.connection).collect();
    assert_eq!(connections, [1, 1, 2, 3]);
}

#[tokio::test]
async fn a_keep_alive_client_keeps_one_connection_to_its_site() {
    let gate = Gate::start().await;
    for client in [gate.client(), gate.client().http2()] {
        for site in [
            Origin::plain().await,
            Origin::tls_http1().await,
            Origin::tls().await,
        ] {
            site.answers("/file", 200, &[], &vec![0; 300 << 10]);
            site.answers("/empty", 204, &[], b"");
            let mut connection = client.connect(&site.url("/")).await;
            let calls = [("GET", "/file"), ("POST", "/save"), ("GET", "/empty")];
            for (method, path) in calls.repeat(10) {
                let call = client.request(method, site.url(path));
                assert!(call.send_on(&mut connection).await.status < 300);
            }
            assert_eq!(site.connections(), 1);
        }
    }
}

#[tokio::test]
async fn a_burst_of_streams_shares_one_http2_connection_to_the_site() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let client = gate.client().http2();
    let Connection::Http2(sender) = client.connect(&site.url("/")).await else {
        unreachable!()
    };
    let read = async |_| {
        let mut stream = Connection::Http2(sender.clone());
        let answer = client.get(site.url("/")).send_on(&mut stream).await;
        answer.assert_passed();
    };
    join_all((0..50).map(read)).await;
    assert_eq!(site.connections(), 1);
}

#[tokio::test]
async fn a_connection_to_a_site_closes_with_its_client() {
    let gate = Gate::start().await;
    let client = gate.client();
    for client in [client.clone(), client.clone().tunnelled(), client.http2()] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let mut connection = client.connect(&url).await;
        let answer_once = async {
            let accepted = within("the gate", listener.accept()).await.unwrap();
            let mut site: raw::Stream = Box::new(accepted.0);
            raw::head(&mut site).await;
            raw::write(&mut site, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").await;
            site
        };
        let (answer, mut site) =
            tokio::join!(client.get(&url).send_on(&mut connection), answer_once);
        answer.assert_passed();
        drop(connection);
        assert_eq!(raw::rest(&mut site).await, "");
    }
}
