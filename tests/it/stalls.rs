//! Clients and sites that fall silent or stop half way, and the limits that end the wait.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::support::{Answer, Connection, Gate, Origin, eventually, raw, run, within};

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const HTTP2_SETTINGS: &[u8] = b"\0\0\0\x04\0\0\0\0\0";
/// The first of the nine bytes that it announces.
const HTTP2_HEADERS_BEGUN: &[u8] = b"\0\0\x09\x01\x05\0\0\0\x01\x82";

async fn gate_with(flags: &[&str]) -> Gate {
    Gate::with().saving_anything().args(flags).start().await
}

#[track_caller]
fn assert_says(answer: &Answer, status: u16, words: &str) {
    assert_eq!(answer.status, status, "{answer:?}");
    assert!(answer.text().contains(words), "{answer:?}");
}

/// Says `answer` on each connection once a head has come, and hangs up.
async fn site_that_breaks_off(answer: &'static str) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serving = tokio::spawn(async move {
        while let Ok((tcp, _)) = listener.accept().await {
            let mut stream: raw::Stream = Box::new(tcp);
            raw::head(&mut stream).await;
            raw::write(&mut stream, answer).await;
        }
    });
    (url, AbortOnDropHandle::new(serving))
}

/// Answers `/endless` for ever. Each answer that is still being sent holds a copy of the result.
fn serve_endlessly(site: &Origin) -> Arc<()> {
    let senders = Arc::new(());
    let weak = Arc::downgrade(&senders);
    site.on("/endless", move |_| {
        let piece = (Bytes::from(vec![0; 64 << 10]), weak.upgrade());
        let pieces = stream::repeat(piece).map(|(piece, _)| Ok::<_, Infallible>(piece));
        std::future::ready(Body::from_stream(pieces))
    });
    senders
}

#[tokio::test]
async fn a_client_that_falls_silent_before_its_request_is_whole_is_let_go() {
    let site = Origin::tls().await;
    let gate = gate_with(&["--client-timeout", "2s"]).await;
    let client = gate.client();
    let url = site.url("/save");
    let half_a_head = format!("POST {url} HTTP/1.1\r\nContent-");
    let half_in_http2 = [HTTP2_PREFACE, HTTP2_SETTINGS, HTTP2_HEADERS_BEGUN].concat();
    let half_a_handshake = b"\x16\x03\x01\x02\x00\x01";
    let mut silent = Vec::new();
    for said in [
        b"",
        half_a_head.as_bytes(),
        half_a_handshake,
        &HTTP2_PREFACE[..5],
        HTTP2_PREFACE,
        &half_in_http2,
    ] {
        for mut stream in [
            client.dial().await,
            client.tunnel(&site.authority()).await,
            client.tunnel_to(&url).await,
        ] {
            raw::write(&mut stream, said).await;
            silent.push(stream);
        }
    }
    join_all(silent.iter_mut().map(raw::rest)).await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn the_client_timeout_ends_a_trickled_head_and_an_idle_connection_but_no_wait_for_an_answer()
{
    let site = Origin::plain().await;
    let gate = gate_with(&["--client-timeout", "2s"]).await;
    let client = gate.client();
    let release = site.stalls("/slow");
    let waiting =
        [client.clone(), client.clone().http2()].map(|it| it.get(site.url("/slow")).start());
    let mut idle = client.dial().await;
    let read = format!("GET {} HTTP/1.1\r\n\r\n", site.url("/"));
    assert_eq!(raw::status_of(&mut idle, read).await, Some(200));

    let mut trickling = client.dial().await;
    eventually("the gate to hang up", async || {
        trickling.write_all(b"A").await.err()
    })
    .await;
    assert_eq!(raw::rest(&mut idle).await, "GET /");
    release();
    for call in waiting {
        call.answer().await.assert_passed();
    }
}

#[tokio::test]
async fn a_body_that_stops_arriving_is_refused_and_not_sent() {
    let site = Origin::tls().await;
    let gate = gate_with(&["--client-timeout", "2s"]).await;
    let half = || {
        let start = stream::iter([Ok::<_, Infallible>("a=1")]);
        Body::from_stream(start.chain(stream::pending()))
    };
    let client = gate.client();
    let [http1, http2, internal] = [
        client.post(site.url("/save")),
        client.clone().http2().post(site.url("/save")),
        client.post("http://writegate.internal/notes"),
    ]
    .map(|call| call.body(half()).start());
    let words = "stopped arriving for 2s (--client-timeout)";
    assert_says(&http1.answer().await, 403, words);
    assert_says(&http2.answer().await, 403, words);
    assert_says(&internal.answer().await, 400, words);
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_body_past_a_limit_is_refused_and_its_room_comes_back() {
    let site = Origin::tls().await;
    let gate = gate_with(&["--max-body-mib", "4", "--max-spool-mib", "2"]).await;
    let upload = |bytes| {
        let call = gate.client().http2().post(site.url("/save"));
        call.header("content-type", "image/png")
            .body(vec![1; bytes])
            .send()
    };
    assert_says(&upload((4 << 20) + 1).await, 403, "4 MiB (--max-body-mib)");
    assert_says(&upload(3 << 20).await, 403, "2 MiB (--max-spool-mib)");
    upload(2 << 20).await.assert_passed();
    assert_eq!(site.only_request().body.len(), 2 << 20);
}

#[tokio::test]
async fn a_limit_that_makes_no_sense_is_bad_usage() {
    for flags in [
        ["--client-timeout", "0s"],
        ["--answer-timeout", "30"],
        ["--connect-timeout", "2days"],
        ["--max-body-mib", "0"],
    ] {
        let output = run(&mut Gate::with().args(&flags).command()).await;
        assert_eq!(output.code, 2);
        assert!(output.stderr.contains(flags[0]), "{}", output.stderr);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_client_that_does_not_read_its_answer_is_cut_off_and_frees_the_site() {
    let site = Origin::tls().await;
    let gate = gate_with(&["--answer-timeout", "2s"]).await;
    let senders = serve_endlessly(&site);
    let mut stream = gate.client().tunnel_to(&site.url("/")).await;
    let status = raw::status_of(&mut stream, "GET /endless HTTP/1.1\r\n\r\n").await;
    assert_eq!(status, Some(200));
    eventually("the site to be free", async || {
        (Arc::strong_count(&senders) == 1).then_some(())
    })
    .await;
    assert!(!raw::rest(&mut stream).await.ends_with("\r\n0\r\n\r\n"));
}

#[tokio::test]
async fn answers_that_nobody_reads_hold_up_no_other_on_the_sites_connection() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let senders = serve_endlessly(&site);
    site.answers("/file", 200, &[], &vec![0; 4 << 20]);
    let client = gate.client().http2();
    let mut unread = Vec::new();
    // The client's own window is wide, so that only the gate's could hold an answer up.
    let (mut sender, driver) = http2::Builder::new(TokioExecutor::new())
        .initial_connection_window_size(1 << 30)
        .handshake(TokioIo::new(client.tunnel_to(&site.url("/")).await))
        .await
        .unwrap();
    tokio::spawn(driver);
    let mut connection = Connection::Http2(sender.clone());
    for _ in 0..6 {
        let endless = http::Request::get(site.url("/endless")).body(Body::empty());
        let answer = within("an answer", sender.send_request(endless.unwrap())).await;
        unread.push(answer.unwrap());
        let file = client.get(site.url("/file")).send_on(&mut connection).await;
        assert_eq!(file.body.len(), 4 << 20);
    }
    assert_eq!(site.connections(), 1);
    drop(unread);
    eventually("the site to be free", async || {
        (Arc::strong_count(&senders) == 1).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_site_that_never_completes_a_connection_fails_with_nothing_sent() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut urls = vec![format!("https://{}/save", silent.local_addr().unwrap())];
    // Linux ignores whoever comes to a listener whose queue is full.
    let full = tokio::net::TcpSocket::new_v4().unwrap();
    full.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let full = full.listen(0).unwrap();
    let address = full.local_addr().unwrap();
    let _queued = tokio::net::TcpSocket::new_v4()
        .unwrap()
        .connect(address)
        .await;
    urls.extend(cfg!(target_os = "linux").then(|| format!("http://{address}/save")));

    let gate = gate_with(&["--connect-timeout", "1s"]).await;
    for url in urls {
        let answer = gate.client().post(&url).send().await;
        assert_says(&answer, 502, "within 1s (--connect-timeout)");
        gate.logged(json!({"url": url, "outcome": "failed"})).await;
    }
}

#[tokio::test]
async fn a_site_that_never_answers_leaves_an_unknown_outcome_and_gets_no_second_copy() {
    let gate = gate_with(&["--answer-timeout", "2s"]).await;
    let ask = async |site: Origin| {
        let _never = site.stalls("/save");
        let url = site.url("/save");
        let calls = ["GET", "POST"].map(|method| gate.client().request(method, &url).send());
        for answer in join_all(calls).await {
            assert_says(&answer, 502, "silent for 2s (--answer-timeout)");
        }
        gate.logged(json!({"method": "POST", "url": url, "outcome": "unknown"}))
            .await;
        let both_arrived = async || (site.received().len() >= 2).then_some(());
        eventually("both requests", both_arrived).await;
        assert_eq!(site.received().len(), 2);
    };
    tokio::join!(ask(Origin::plain().await), ask(Origin::tls().await));
}

#[tokio::test]
async fn a_site_that_hangs_within_its_answer_is_let_go_when_the_client_leaves() {
    let flags = ["--client-timeout", "4s", "--answer-timeout", "4s"];
    let gate = gate_with(&flags).await;
    let ask = async |method: &str| {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/save", listener.local_addr().unwrap());
        let mut client = gate.client().dial().await;
        raw::write(&mut client, format!("{method} {url} HTTP/1.1\r\n\r\n")).await;
        let accepted = within("the gate", listener.accept()).await.unwrap();
        let mut site: raw::Stream = Box::new(accepted.0);
        raw::head(&mut site).await;
        raw::write(&mut site, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n").await;
        assert!(raw::head(&mut client).await.starts_with("HTTP/1.1 200"));

        // No timeout cuts a quiet stream of events.
        tokio::time::sleep(Duration::from_secs(8)).await;
        raw::write(&mut site, "event\r\n\r\n").await;
        assert_eq!(raw::head(&mut client).await, "event\r\n\r\n");
        drop(client);
        assert_eq!(raw::rest(&mut site).await, "");
    };
    tokio::join!(ask("GET"), ask("POST"));
}

#[tokio::test]
async fn a_site_that_closes_within_its_head_leaves_an_unknown_outcome() {
    let (site, _serving) = site_that_breaks_off("HTTP/1.1 200 OK\r\nContent-Le").await;
    let gate = Gate::start().await;
    let answer = gate.client().post(format!("{site}/save")).send().await;
    assert_says(&answer, 502, "may have acted");
    gate.logged(json!({"method": "POST", "outcome": "unknown"}))
        .await;
}

#[tokio::test]
async fn an_answer_that_the_site_cuts_never_looks_whole() {
    let gate = Gate::start().await;
    for cut in [
        "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    ] {
        let (site, _serving) = site_that_breaks_off(cut).await;
        for (number, client) in [gate.client(), gate.client().http2()].iter().enumerate() {
            for (method, path) in [("GET", "file"), ("POST", "save"), ("DELETE", "notes")] {
                let call = client
                    .request(method, format!("{site}/{number}/{path}"))
                    .start();
                if method == "DELETE" {
                    gate.approve(&gate.hold().await).await;
                }
                if let Ok(answer) = call.outcome().await {
                    assert_eq!(answer.status, 502, "{method} {cut:?} {answer:?}");
                }
            }
        }
    }
}
