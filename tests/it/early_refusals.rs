//! Refusals that come before the body has been read, to clients that write all of it first.

use tokio::io::AsyncWriteExt;

use crate::support::{Gate, Origin, raw, within};

/// More than the kernel's buffers take.
const SIZE: usize = 24 << 20;

/// The answer to a POST, read only once the last byte is written, as Python's `http.client` does.
async fn write_then_read(mut stream: raw::Stream, target: &str, headers: &str) -> String {
    let mut body = vec![b'x'; SIZE];
    let framing = if headers.contains("chunked") {
        body = [format!("{SIZE:x}\r\n").as_bytes(), &body, b"\r\n0\r\n\r\n"].concat();
        String::new()
    } else {
        format!("Content-Length: {SIZE}\r\n")
    };
    let head = format!("POST {target} HTTP/1.1\r\nConnection: close\r\n{framing}{headers}\r\n");
    raw::write(&mut stream, head).await;
    raw::write(&mut stream, body).await;
    raw::rest(&mut stream).await
}

#[track_caller]
fn assert_says(answer: &str, status: u16, words: &str) {
    let is_right = answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(words);
    assert!(is_right, "{answer}");
}

#[tokio::test]
async fn a_client_that_writes_an_oversized_body_first_reads_the_limit() {
    let plain = Origin::plain().await;
    let tls = Origin::tls().await;
    for flag in ["--max-body-mib", "--max-spool-mib"] {
        let gate = Gate::with().args(&[flag, "2"]).start().await;
        let client = gate.client();
        for headers in ["", "Transfer-Encoding: chunked\r\n"] {
            let direct = write_then_read(client.dial().await, &plain.url("/save"), headers).await;
            assert_says(&direct, 403, &format!("2 MiB ({flag})"));
            let tunnel = client.tunnel_to(&tls.url("/")).await;
            let tunnelled = write_then_read(tunnel, "/save", headers).await;
            assert_says(&tunnelled, 403, &format!("2 MiB ({flag})"));
        }
    }
    assert_eq!(plain.connections() + tls.connections(), 0);
}

#[tokio::test]
async fn every_other_early_refusal_reaches_such_a_client() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let save = site.url("/save");
    for (url, headers, status, words) in [
        ("http://other.localhost/save", "", 403, "--only-host"),
        (&save, "Host: other.test\r\n", 403, "another host"),
        (&save, "Upgrade: x\r\n", 403, "upgrade"),
        ("http://writegate.internal/notes", "", 413, "10 MiB"),
        (
            "http://writegate.internal/nowhere",
            "",
            404,
            "no such route",
        ),
    ] {
        let answer = write_then_read(gate.client().dial().await, url, headers).await;
        assert_says(&answer, status, words);
    }
    let gate = Gate::with().args(&["--require-task"]).start().await;
    let answer = write_then_read(gate.client().dial().await, &save, "").await;
    assert_says(&answer, 407, "password");
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_client_that_asks_first_is_refused_without_being_told_to_go_on() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--max-body-mib", "2"]).start().await;
    let mut stream = gate.client().dial().await;
    let headers = format!("Expect: 100-continue\r\nContent-Length: {SIZE}\r\n");
    let head = format!("POST {} HTTP/1.1\r\n{headers}\r\n", site.url("/save"));
    raw::write(&mut stream, head).await;
    assert_says(&raw::head(&mut stream).await, 403, "Connection: close");
}

#[tokio::test]
async fn a_refused_body_is_not_discarded_for_ever() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--client-timeout", "2s"]).start().await;
    let mut stream = gate.client().dial().await;
    let url = site.url("/save");
    let size = 1u64 << 60;
    let head = format!("POST {url} HTTP/1.1\r\nContent-Length: {size}\r\n\r\n");
    assert_eq!(raw::status_of(&mut stream, head).await, Some(403));
    let endless = async { while stream.write_all(&[0; 4096]).await.is_ok() {} };
    within("the gate to hang up", endless).await;
    assert_eq!(site.connections(), 0);
}
