//! The limits on waits that ordinary traffic may draw out: uploads, streams and open connections.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use futures_util::{SinkExt, StreamExt, stream};
use http_body_util::BodyExt;
use tokio_tungstenite::tungstenite::Message;

use crate::support::{Connection, Gate, Origin, eventually, raw, within};

async fn gate_with(flags: &[&str]) -> Gate {
    Gate::with().saving_anything().args(flags).start().await
}

#[tokio::test]
async fn a_body_that_trickles_for_too_long_is_refused() {
    let site = Origin::plain().await;
    let gate = gate_with(&["--stream-timeout", "1s"]).await;
    let trickle = stream::repeat("a").then(async |byte| {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Ok::<_, Infallible>(byte)
    });
    let call = gate.client().post(site.url("/save"));
    let answer = call.body(Body::from_stream(trickle)).send().await;
    answer.assert_stopped(403, "blocked");
    assert!(
        answer.text().contains("1s (--stream-timeout)"),
        "{answer:?}"
    );
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn an_answer_that_falls_silent_for_too_long_is_broken_off_and_frees_the_site() {
    let site = Origin::plain().await;
    let gate = gate_with(&["--stream-timeout", "1s"]).await;
    let events = site.streams("/events");
    let answer = gate.client().get(site.url("/events")).stream().await;
    let body = within("the answer to end", answer.into_body().collect()).await;
    assert!(body.is_err());
    within("the site to be free", events.closed()).await;
}

#[tokio::test]
async fn a_quiet_websocket_stays_while_it_replies_to_pings_and_no_longer() {
    let site = Origin::plain().await;
    let gate = gate_with(&["--stream-timeout", "3s"]).await;
    let client = gate.client();
    let open = async || client.websocket(&site.url("/live"), &[]).await.unwrap().0;
    let mut healthy = open().await;
    let mut deaf = open().await;
    let welcome = within("the welcome", healthy.next()).await;
    assert!(welcome.unwrap().unwrap().is_text());
    for _ in 0..3 {
        let ping = within("a ping", healthy.next()).await.unwrap().unwrap();
        assert!(ping.is_ping(), "{ping:?}");
        healthy.flush().await.unwrap();
    }
    raw::rest(deaf.get_mut()).await;
    assert!(site.messages().is_empty());
}

#[tokio::test]
async fn a_large_websocket_message_that_stops_arriving_closes_its_socket() {
    let site = Origin::plain().await;
    let gate = gate_with(&["--client-timeout", "3s"]).await;
    let opened = gate.client().websocket(&site.url("/live"), &[]).await;
    let mut socket = opened.unwrap().0;
    let length = (1u64 << 20).to_be_bytes();
    let part = [&[0x82, 0xff][..], &length, &[0; 100 << 10]].concat();
    raw::write(socket.get_mut(), part).await;
    raw::rest(socket.get_mut()).await;
    assert_eq!(site.messages(), [] as [Message; 0]);
    let log = format!("{:?}", gate.log().await);
    assert!(log.contains("3s (--client-timeout)"), "{log}");
}

#[tokio::test]
async fn an_http2_client_that_only_replies_to_pings_is_let_go_but_not_one_that_waits() {
    let site = Origin::tls().await;
    let gate = gate_with(&["--client-timeout", "3s", "--answer-timeout", "3s"]).await;
    let client = gate.client().http2();
    let events = site.streams("/events");
    let mut stream = client.get(site.url("/events")).stream().await.into_body();
    let held = client.delete(site.url("/notes/1")).start();
    let hold = gate.hold().await;

    let endless = site.streams("/endless");
    let _unread = client.get(site.url("/endless")).stream().await;
    let piece: &str = "x".repeat(1 << 20).leak();
    (0..32).for_each(|_| endless.send(piece).unwrap());
    let Connection::Http2(idle) = client.connect(&site.url("/")).await else {
        unreachable!()
    };
    eventually("the idle connection to close", async || {
        idle.is_closed().then_some(())
    })
    .await;
    within("the unread answer's site to be free", endless.closed()).await;

    events.send("event").unwrap();
    let frame = within("the event", stream.frame()).await.unwrap().unwrap();
    assert_eq!(frame.into_data().unwrap(), "event");
    gate.deny(&hold).await;
    held.answer().await.assert_stopped(403, "denied");
}
