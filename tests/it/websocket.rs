//! A WebSocket's handshake and the site's messages pass; each of the client's is judged.

use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::support::{Gate, Origin, Signal, Socket, eventually, within};

const RULES: &str = r#"
include = ["builtin:default"]

[[rule]]
id = "chat"
tier = "write"
methods = ["WS"]
paths = ["/chat"]

[[rule]]
id = "feed"
tier = "read"
paths = ["/feed"]

[[rule]]
id = "orders"
tier = "irreversible"
methods = ["WS"]
paths = ["/orders"]

[[rule]]
id = "closed"
tier = "block"
paths = ["/closed"]
"#;

async fn start() -> (Origin, Gate) {
    (Origin::tls().await, Gate::with().rules(RULES).start().await)
}

async fn open(gate: &Gate, url: String) -> Socket {
    let (mut socket, _) = gate.client().websocket(&url, &[]).await.unwrap();
    assert_eq!(next(&mut socket).await, Message::text("welcome"));
    socket
}

async fn next(socket: &mut Socket) -> Message {
    within("a message", socket.next()).await.unwrap().unwrap()
}

async fn assert_open(socket: &mut Socket) {
    socket.send(Message::Ping("there?".into())).await.unwrap();
    assert_eq!(next(socket).await, Message::Pong("there?".into()));
}

async fn refusal(gate: &Gate, url: String) -> http::Response<Option<Vec<u8>>> {
    match gate.client().websocket(&url, &[]).await {
        Err(Error::Http(response)) => *response,
        Err(error) => panic!("{error}"),
        Ok(_) => panic!("{url} opened"),
    }
}

#[tokio::test]
async fn the_handshake_carries_the_sites_subprotocol_and_cookies() {
    let gate = Gate::start().await;
    for site in [Origin::plain().await, Origin::tls().await] {
        let headers = [("sec-websocket-protocol", "v1, v2"), ("cookie", "sid=1")];
        let opened = gate
            .client()
            .websocket(&site.url("/live?room=7"), &headers)
            .await;
        let (mut socket, response) = opened.unwrap();

        assert_eq!(response.headers()["sec-websocket-protocol"], "v2");
        assert_eq!(response.headers()["set-cookie"], "socket=open");
        assert_eq!(site.requests(), ["GET /live?room=7"]);
        assert_eq!(site.only_request().header("cookie"), Some("sid=1"));
        assert_eq!(next(&mut socket).await, Message::text("welcome"));
    }
}

#[tokio::test]
async fn a_socket_that_the_site_refuses_does_not_open() {
    let (site, gate) = start().await;
    site.answers("/chat", 401, &[("www-authenticate", "Bearer")], b"");
    let response = refusal(&gate, site.url("/chat")).await;
    assert_eq!(response.status(), 401);
    assert_eq!(response.headers()["www-authenticate"], "Bearer");
}

#[tokio::test]
async fn a_blocked_handshake_never_reaches_the_site() {
    let (site, gate) = start().await;
    assert_eq!(refusal(&gate, site.url("/closed")).await.status(), 403);
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn compression_that_would_hide_messages_is_not_offered_to_the_site() {
    let (site, gate) = start().await;
    let offer = [("sec-websocket-extensions", "permessage-deflate")];
    let opened = gate.client().websocket(&site.url("/chat"), &offer).await;
    assert!(opened.is_ok());
    assert_eq!(site.only_request().header("sec-websocket-extensions"), None);
}

#[tokio::test]
async fn a_message_that_no_rule_names_is_refused_and_the_socket_stays_open() {
    let (site, gate) = start().await;
    let mut socket = open(&gate, site.url("/unnamed")).await;
    socket.send("drop everything".into()).await.unwrap();
    gate.logged(json!({"method": "WS", "decision": "blocked"}))
        .await;
    assert_open(&mut socket).await;
    gate.stop(Signal::TERM).await;
    assert_eq!(site.messages(), []);
}

#[tokio::test]
async fn messages_that_a_rule_names_pass_in_order_and_are_recorded() {
    for (path, rule) in [("/chat", "chat"), ("/feed", "feed")] {
        let (site, gate) = start().await;
        let mut socket = open(&gate, site.url(path)).await;
        let messages = ["one".into(), Message::binary(vec![0, 255]), "三".into()];
        for message in &messages {
            socket.send(message.clone()).await.unwrap();
        }
        for message in &messages {
            assert_eq!(next(&mut socket).await, *message);
        }
        assert_eq!(site.messages(), messages);
        gate.logged(json!({"method": "WS", "rule": rule, "decision": "passed"}))
            .await;
    }
}

#[tokio::test]
async fn an_irreversible_message_waits_whole_for_its_approval() {
    let (site, gate) = start().await;
    let mut socket = open(&gate, site.url("/orders")).await;
    for (text, kind, last) in [("sell ", Data::Text, false), ("all", Data::Continue, true)] {
        let fragment = Frame::message(text, OpCode::Data(kind), last);
        socket.send(Message::Frame(fragment)).await.unwrap();
    }
    let hold = gate.hold().await;
    assert_eq!(site.messages(), []);
    gate.approve(&hold).await;
    assert_eq!(next(&mut socket).await, Message::text("sell all"));
    gate.hold_becomes(&hold, "sent").await;
    assert_eq!(site.messages(), [Message::text("sell all")]);
}

#[tokio::test]
async fn a_denied_message_never_arrives_and_the_next_is_held_anew() {
    let (site, gate) = start().await;
    let mut socket = open(&gate, site.url("/orders")).await;
    socket.send("sell".into()).await.unwrap();
    gate.deny(&gate.hold().await).await;
    socket.send("buy".into()).await.unwrap();
    gate.approve(&gate.hold().await).await;
    assert_eq!(next(&mut socket).await, Message::text("buy"));
    assert_eq!(site.messages(), [Message::text("buy")]);
}

#[tokio::test]
async fn read_only_refuses_messages_that_write() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).args(&["--read-only"]);
    let gate = gate.start().await;
    let mut socket = open(&gate, site.url("/chat")).await;
    socket.send("hello".into()).await.unwrap();
    gate.logged(json!({"method": "WS", "decision": "blocked"}))
        .await;
    assert_open(&mut socket).await;
    assert_eq!(site.messages(), []);
}

#[tokio::test]
async fn a_close_is_answered_and_loses_no_message_sent_before_it() {
    let (site, gate) = start().await;
    let mut socket = open(&gate, site.url("/feed")).await;
    socket.feed("goodbye".into()).await.unwrap();
    socket.close(None).await.unwrap();
    while !next(&mut socket).await.is_close() {}
    let last = eventually("the last message", async || site.messages().pop());
    assert_eq!(last.await, Message::text("goodbye"));
}

#[tokio::test]
async fn only_heartbeats_overtake_a_held_message() {
    let site = Origin::plain().await;
    let rules = r#"
        rule = [
          { id = "open", tier = "read", methods = ["GET"] },
          { id = "chatter", tier = "read", operations = ["socketio:ping", "socketio:event:list"] },
          { id = "drop", tier = "irreversible", operations = ["socketio:event:drop"] },
        ]"#;
    let gate = Gate::with().rules(rules).start().await;
    let mut socket = open(&gate, site.url("/socket.io/?EIO=4")).await;
    let [held, behind, pong] = [r#"42["drop"]"#, r#"42["list"]"#, "3"].map(Message::text);
    for message in [&held, &behind, &pong] {
        socket.send(message.clone()).await.unwrap();
    }
    assert_eq!(next(&mut socket).await, pong);
    assert_eq!(site.messages(), std::slice::from_ref(&pong));
    gate.approve(&gate.hold().await).await;
    assert_eq!(
        [next(&mut socket).await, next(&mut socket).await],
        [held.clone(), behind.clone()]
    );
    assert_eq!(site.messages(), [pong, held, behind]);
}
