//! Many clients that stall within a body or a message.
#![cfg(target_os = "linux")]

use std::convert::Infallible;

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use tokio_tungstenite::tungstenite::Message;

use crate::support::{Client, Gate, InFlight, Origin, eventually, noise, raw, within};

const CLIENTS: usize = 500;
const SIZE: usize = 1_000_000;
/// Well under the 477 MiB that the clients send. The allocator moves the peak by tens of MiB.
const MOST_MIB: usize = 320;

async fn gate() -> Gate {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let current = maximum;
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).unwrap();
    let rules = "rule = [{ id = 'any', tier = 'write', methods = ['POST', 'WS'] }, \
                 { id = 'look', tier = 'read', methods = 'GET' }]";
    let gate = Gate::with().rules(rules);
    gate.args(&["--client-timeout", "1h"]).start().await
}

/// Waits until the gate has read all that was sent to it, and checks the most memory it has had.
async fn assert_bounded(gate: &Gate, load: &str) {
    let port = gate.proxy.rsplit(':').next().unwrap();
    let port = format!(":{:04X}", port.parse::<u16>().unwrap());
    eventually("the gate to read everything", async || {
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let is_drained = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            let (unsent, unread) = words[4].split_once(':').unwrap();
            let is_stuck = (words[1].ends_with(&port) && unread != "00000000")
                || (words[2].ends_with(&port) && unsent != "00000000");
            let is_established = words[3] == "01";
            !(is_established && is_stuck)
        };
        sockets.lines().skip(1).all(is_drained).then_some(())
    })
    .await;
    let status = std::fs::read_to_string(format!("/proc/{}/status", gate.process.id())).unwrap();
    let mut words = status.split_whitespace().skip_while(|it| *it != "VmHWM:");
    let peak = words.nth(1).unwrap().parse::<usize>().unwrap() >> 10;
    println!("{load}: a peak of {peak} MiB");
    assert!(peak <= MOST_MIB, "{load} took {peak} MiB");
}

/// Uploads that stop after `SIZE` bytes. Returns once each client has handed all of them on.
async fn stall(client: &Client, url: &str) -> Vec<InFlight> {
    let piece = noise(SIZE / 100);
    let stalled = watch::Sender::new(0);
    let upload = |_| {
        let stalled = stalled.clone();
        let pieces = stream::iter(vec![Ok::<_, Infallible>(piece.clone()); 100]);
        let end = stream::once(async move {
            stalled.send_modify(|count| *count += 1);
            std::future::pending().await
        });
        let call = client.post(url).body(Body::from_stream(pieces.chain(end)));
        call.start()
    };
    let uploads = (0..CLIENTS).map(upload).collect();
    let mut count = stalled.subscribe();
    while *count.borrow_and_update() < CLIENTS {
        within("an upload to stall", count.changed()).await.unwrap();
    }
    uploads
}

async fn assert_other_writes_pass(gate: &Gate, site: &Origin) {
    for size in [100, 20_000, SIZE] {
        let call = gate.client().post(site.url("/save"));
        let call = call.header("content-type", "image/png").body(noise(size));
        call.send().await.assert_passed();
        assert!(site.received().pop().unwrap().body == noise(size));
    }
}

#[tokio::test]
async fn stalled_uploads_take_bounded_memory_and_stop_no_other_write() {
    let site = Origin::plain().await;
    let gate = gate().await;
    let client = gate.client();
    let url = site.url("/save");
    let length = SIZE + 1;
    let head = format!("POST {url} HTTP/1.1\r\nContent-Length: {length}\r\n\r\n");
    let most = Bytes::from([head.as_bytes(), &noise(SIZE)].concat());
    let upload = async |_| {
        let mut stream = client.dial().await;
        raw::write(&mut stream, &most).await;
        stream
    };
    let _stalled = join_all((0..CLIENTS).map(upload)).await;
    assert_bounded(&gate, "HTTP/1.1 uploads").await;
    assert_other_writes_pass(&gate, &site).await;
}

#[tokio::test]
async fn stalled_uploads_in_tunnels_take_bounded_memory() {
    let site = Origin::plain().await;
    let gate = gate().await;
    let _stalled = stall(&gate.client().tunnelled(), &site.url("/save")).await;
    assert_bounded(&gate, "uploads in tunnels").await;
}

#[tokio::test]
async fn stalled_http2_uploads_take_bounded_memory_and_stop_no_other_write() {
    let site = Origin::plain().await;
    let gate = gate().await;
    let _stalled = stall(&gate.client().http2(), &site.url("/save")).await;
    assert_bounded(&gate, "HTTP/2 uploads").await;
    assert_other_writes_pass(&gate, &site).await;
}

#[tokio::test]
async fn stalled_notes_to_the_gate_itself_take_bounded_memory() {
    let gate = gate().await;
    let _stalled = stall(&gate.client(), "http://writegate.internal/notes").await;
    assert_bounded(&gate, "notes").await;
}

#[tokio::test]
async fn stalled_websocket_messages_take_bounded_memory_and_stop_no_small_one() {
    let site = Origin::plain().await;
    let gate = gate().await;
    let client = gate.client();
    let open = async || client.websocket(&site.url("/live"), &[]).await.unwrap().0;
    // The head of a binary frame with a mask of zeros, and all but one of its bytes.
    let length = (SIZE as u64 + 1).to_be_bytes();
    let most = [&[0x82, 0xff][..], &length, &[0; 4], &noise(SIZE)].concat();
    let mut stalled = join_all((0..CLIENTS).map(|_| open())).await;
    // The gate closes those that it has no room for.
    let writes = stalled.iter_mut().map(|it| it.get_mut().write_all(&most));
    within("the messages", join_all(writes)).await;
    assert_bounded(&gate, "WebSocket messages").await;

    let mut socket = open().await;
    socket.send(Message::text("hello")).await.unwrap();
    eventually("the small message", async || {
        (site.messages() == [Message::text("hello")]).then_some(())
    })
    .await;
    eventually("a refusal that names the limit", async || {
        let names_it = |line: &serde_json::Value| line.to_string().contains("limit of 80 MiB");
        gate.log().await.into_iter().find(names_it)
    })
    .await;
}
