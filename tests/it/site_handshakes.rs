//! Sites that want another version of HTTP, other cipher suites, or a client certificate.

use std::sync::Arc;

use h2::Reason;
use http::{Request, Response, Version};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use rcgen::generate_simple_self_signed;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::support::{Gate, raw, run, site_acceptor};

type Received = Arc<Mutex<Vec<String>>>;

/// Resets each HTTP/2 stream with `reason`, and answers over HTTP/1.1. Gives its port.
async fn site(tls: TlsAcceptor, reason: Reason) -> (u16, Received) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let received = Received::default();
    let record = Arc::clone(&received);
    let service = service_fn(move |request: Request<Incoming>| {
        let version = request.version();
        let line = format!("{} {version:?}", request.method());
        record.lock().push(line);
        std::future::ready(match version {
            Version::HTTP_2 => Err(h2::Error::from(reason)),
            _ => Ok(Response::new(String::from("ok"))),
        })
    });
    tokio::spawn(async move {
        while let Ok((tcp, _)) = listener.accept().await {
            let stream = match tls.accept(tcp).into_fallible().await {
                Ok(stream) => stream,
                Err((_, mut tcp)) => {
                    // Closing with bytes unread would reset the connection, and lose the alert.
                    tokio::spawn(async move { tcp.read_to_end(&mut Vec::new()).await });
                    continue;
                }
            };
            let service = service.clone();
            tokio::spawn(async move {
                let server = auto::Builder::new(TokioExecutor::new());
                let served = server.serve_connection(TokioIo::new(stream), service);
                served.await.ok();
            });
        }
    });
    (port, received)
}

async fn site_that_resets(reason: Reason) -> (String, Received) {
    let (port, received) = site(site_acceptor(&["h2", "http/1.1"]), reason).await;
    (format!("https://127.0.0.1:{port}"), received)
}

#[tokio::test]
async fn a_site_that_requires_http1_gets_the_request_over_it_once() {
    let gate = Gate::start().await;
    let client = gate.client().http2();
    for (method, path) in [("GET", "/"), ("POST", "/save"), ("POST", "/publish")] {
        let (site, received) = site_that_resets(Reason::HTTP_1_1_REQUIRED).await;
        let call = client.request(method, site.clone() + path).start();
        if path == "/publish" {
            gate.approve(&gate.hold().await).await;
        }
        assert_eq!(call.answer().await.text(), "ok");
        assert_eq!(client.get(&site).send().await.text(), "ok");
        let first = [format!("{method} HTTP/2.0"), format!("{method} HTTP/1.1")];
        assert_eq!(*received.lock(), [&first[0], &first[1], "GET HTTP/1.1"]);
    }
    gate.cli(&["verify"]).await.ok();
}

#[tokio::test]
async fn only_a_refused_stream_shows_that_the_site_did_not_act() {
    let gate = Gate::start().await;
    for (reason, outcome) in [
        (Reason::REFUSED_STREAM, "failed"),
        (Reason::INTERNAL_ERROR, "unknown"),
        (Reason::CANCEL, "unknown"),
    ] {
        let (site, received) = site_that_resets(reason).await;
        let url = site + "/save";
        let answer = gate.client().post(&url).send().await;
        assert_eq!(answer.header("writegate-outcome"), Some(outcome));
        let may_have_acted = answer.text().contains("may have acted");
        assert_eq!(may_have_acted, outcome == "unknown", "{answer:?}");
        assert_eq!(*received.lock(), ["POST HTTP/2.0"]);
        gate.logged(json!({"url": url, "outcome": outcome})).await;
    }
}

/// Answers the first request on an HTTP/2 connection with GOAWAY, and then closes it.
async fn go_away(mut stream: raw::Stream, last_stream: u32, reason: Reason) {
    const SETTINGS: [u8; 9] = [0, 0, 0, 4, 0, 0, 0, 0, 0];
    const GO_AWAY: [u8; 9] = [0, 0, 8, 7, 0, 0, 0, 0, 0];
    const HEADERS: u8 = 1;
    let mut preface = [0; 24];
    stream.read_exact(&mut preface).await.unwrap();
    raw::write(&mut stream, SETTINGS).await;
    let mut frame = [0; 9];
    while frame[3] != HEADERS {
        stream.read_exact(&mut frame).await.unwrap();
        let mut payload = vec![0; u16::from_be_bytes([frame[1], frame[2]]).into()];
        stream.read_exact(&mut payload).await.unwrap();
    }
    let payload = [last_stream, reason.into()].map(u32::to_be_bytes).concat();
    raw::write(&mut stream, [&GO_AWAY[..], &payload].concat()).await;
    stream.shutdown().await.unwrap();
    stream.read_to_end(&mut Vec::new()).await.ok();
}

#[tokio::test]
async fn a_goaway_shows_that_the_site_did_not_act_only_on_a_later_stream() {
    let gate = Gate::start().await;
    for (last_stream, reason, outcome) in [
        (0, Reason::NO_ERROR, Some("failed")),
        (0, Reason::HTTP_1_1_REQUIRED, None),
        (1, Reason::NO_ERROR, Some("unknown")),
        (1, Reason::REFUSED_STREAM, Some("unknown")),
        (1, Reason::HTTP_1_1_REQUIRED, Some("unknown")),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}/save", listener.local_addr().unwrap());
        let tls = site_acceptor(&["h2", "http/1.1"]);
        let accept = async || {
            let (tcp, _) = listener.accept().await.unwrap();
            Box::new(tls.accept(tcp).await.unwrap()) as raw::Stream
        };
        let site = async {
            go_away(accept().await, last_stream, reason).await;
            let mut again = accept().await;
            assert!(
                raw::head(&mut again)
                    .await
                    .starts_with("POST /save HTTP/1.1")
            );
            raw::write(&mut again, "HTTP/1.1 204 No Content\r\n\r\n").await;
            std::future::pending().await
        };
        let answer = tokio::select! {
            answer = gate.client().post(&url).send() => answer,
            () = site => unreachable!(),
        };
        assert_eq!(answer.header("writegate-outcome"), outcome, "{answer:?}");
        assert_eq!(answer.status, if outcome.is_some() { 502 } else { 204 });
    }
}

#[tokio::test]
async fn a_site_that_ends_the_handshake_gives_a_502_with_the_likely_cause() {
    let gate = Gate::start().await;
    let alert = |code: u8| vec![21, 3, 3, 0, 2, 2, code];
    for (reply, cause) in [
        (alert(40), "no cipher suite is shared"),
        (alert(70), "no version is shared"),
        (Vec::new(), "no cipher suite is shared"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}/", listener.local_addr().unwrap());
        let site = async {
            let mut stream: raw::Stream = Box::new(listener.accept().await.unwrap().0);
            let mut header = [0; 5];
            stream.read_exact(&mut header).await.unwrap();
            let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
            stream.read_exact(&mut hello).await.unwrap();
            raw::write(&mut stream, reply).await;
        };
        let (answer, ()) = tokio::join!(gate.client().get(url).send(), site);
        assert_eq!(answer.header("writegate-outcome"), Some("failed"));
        assert!(answer.text().contains(cause), "{answer:?}");
    }
}

#[tokio::test]
async fn a_client_certificate_goes_only_to_its_hosts() {
    let server = generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()]).unwrap();
    let client = generate_simple_self_signed(["ann".into()]).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(client.cert.der().clone()).unwrap();
    let provider = Arc::new(default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let server_key = server.signing_key.serialize_pem();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(vec![server.cert.der().clone()], server.signing_key.into())
        .unwrap();
    let tls = TlsAcceptor::from(Arc::new(config));
    let (named, received) = site(tls.clone(), Reason::NO_ERROR).await;
    // It shares the first site's sessions, so resuming one would pass for the certificate.
    let (other_port, others) = site(tls, Reason::NO_ERROR).await;

    let folder = TempDir::new().unwrap();
    let file = |name: &str, text: String| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    };
    let ca = file("site.pem", server.cert.pem());
    let certificate = file("ann.pem", client.cert.pem());
    let key = file("ann.key", client.signing_key.serialize_pem());
    let both = file(
        "both.pem",
        client.signing_key.serialize_pem() + &client.cert.pem(),
    );
    let gate_with = |files: &str| {
        let flag = format!("localhost:{named}={files}");
        Gate::with().args(&["--upstream-ca", &ca, "--upstream-cert", &flag])
    };
    for files in [format!("{certificate},{key}"), both] {
        let gate = gate_with(&files).start().await;
        let get = async |host: &str, port: u16| {
            let url = format!("https://{host}:{port}/");
            gate.client().get(url).send().await
        };
        assert_eq!(get("localhost", named).await.text(), "ok");
        assert_eq!(get("localhost", other_port).await.status, 502);
        assert_eq!(get("127.0.0.1", named).await.status, 502);
        let write = gate
            .client()
            .post(format!("https://127.0.0.1:{named}/save"));
        let refusal = write.send().await.text().to_owned();
        assert!(refusal.contains("--upstream-cert"), "{refusal}");
        assert!(!refusal.contains("may have acted"), "{refusal}");
    }
    assert_eq!(*received.lock(), ["GET HTTP/1.1"; 2]);
    assert!(others.lock().is_empty());

    let wrong_key = format!("{certificate},{}", file("site.key", server_key));
    for (files, words) in [
        (wrong_key, "the key of"),
        (certificate, "no PEM private key"),
    ] {
        let output = run(&mut gate_with(&files).command()).await;
        assert_eq!(output.code, 2);
        assert!(output.stderr.contains(words), "{output:?}");
    }
}
