//! Odd but real traffic, and sites that bend the standards in ways that browsers put up with.

use std::sync::Arc;

use futures_util::StreamExt;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::Message;

use crate::support::{Answer, Gate, Origin, raw, within};

/// Answers one request with exactly these bytes, and gives its port.
async fn site_that_says(answer: String, tls: Option<TlsAcceptor>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let (tcp, _) = listener.accept().await.ok()?;
        let mut stream: raw::Stream = match tls {
            Some(tls) => Box::new(tls.accept(tcp).await.ok()?),
            None => Box::new(tcp),
        };
        raw::head(&mut stream).await;
        raw::write(&mut stream, answer).await;
        Some(())
    });
    port
}

fn ok_with(headers: &str) -> String {
    format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: 2\r\n\r\nok")
}

#[tokio::test]
async fn untidy_headers_in_an_answer_do_not_break_a_read() {
    let gate = Gate::start().await;
    for headers in [
        "X-Note: a\r\n b\r\n",
        "X-Note : a b\r\n",
        "No Name: x\r\nX-Note: a b\r\n",
    ] {
        let port = site_that_says(ok_with(headers), None).await;
        let url = format!("http://127.0.0.1:{port}/");
        let answer = gate.client().get(url).send().await;
        assert_eq!(answer.text(), "ok", "{headers:?}");
        assert_eq!(answer.header("x-note"), Some("a b"), "{headers:?}");
    }
}

#[tokio::test]
async fn an_answer_with_many_cookies_arrives_whole() {
    let gate = Gate::start().await;
    let port = site_that_says(ok_with(&"Set-Cookie: a=1\r\n".repeat(150)), None).await;
    let mut proxy = gate.client().dial().await;
    raw::write(
        &mut proxy,
        format!("GET http://127.0.0.1:{port}/ HTTP/1.1\r\n\r\n"),
    )
    .await;
    assert_eq!(
        raw::head(&mut proxy).await.matches("Set-Cookie").count(),
        150
    );
}

/// Reads from a site whose certificate is its own CA, as `openssl req -x509` makes it.
async fn read_self_signed(name: &str, last_year: i32, given: bool) -> Answer {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = date_time_ymd(last_year, 1, 1);
    let certificate = params.self_signed(&key).unwrap();
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.der().clone()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        )
        .unwrap();
    let port = site_that_says(ok_with(""), Some(Arc::new(config).into())).await;

    let pem = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&pem, certificate.pem()).unwrap();
    let flag = ["--upstream-ca", pem.path().to_str().unwrap()];
    let gate = Gate::with()
        .args(if given { &flag } else { &[] })
        .start()
        .await;
    let url = format!("https://localhost:{port}/");
    gate.client().get(url).send().await
}

#[tokio::test]
async fn a_self_signed_site_is_trusted_if_its_certificate_is_given() {
    assert_eq!(read_self_signed("localhost", 3000, true).await.text(), "ok");
}

#[tokio::test]
async fn a_self_signed_site_that_is_unknown_misnamed_or_expired_is_not_trusted() {
    for (name, last_year, given) in [
        ("localhost", 3000, false),
        ("other.test", 3000, true),
        ("localhost", 2001, true),
    ] {
        let answer = read_self_signed(name, last_year, given).await;
        assert_eq!(answer.status, 502, "{name} {last_year} {given}");
        assert!(answer.text().contains("not trusted"), "{}", answer.text());
    }
}

#[tokio::test]
async fn a_socket_that_the_site_drops_does_not_look_cleanly_closed() {
    let gate = Gate::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let site = async {
        let (tcp, _) = listener.accept().await.unwrap();
        tokio_tungstenite::accept_async(tcp).await.unwrap()
    };
    let client = gate.client();
    let (site, opened) = tokio::join!(within("the handshake", site), client.websocket(&url, &[]));
    let (mut socket, _) = opened.unwrap();
    drop(site);
    let last = within("the socket to end", socket.next()).await;
    assert!(!matches!(last, Some(Ok(Message::Close(_)))), "{last:?}");
}

#[tokio::test]
async fn a_secret_in_a_list_of_pairs_stays_out_of_the_ledger() {
    let site = Origin::plain().await;
    let gate = Gate::with().saving_anything().start().await;
    let body = json!({
        "form": [["title", "Spring"], ["password", "hunter2"]],
        "scopes": ["secrets", "admin"],
    });
    gate.client()
        .post(site.url("/save"))
        .json(body)
        .send()
        .await;
    assert!(site.only_request().text().contains("hunter2"));
    let entry = gate.logged(json!({ "method": "POST" })).await.to_string();
    assert!(!entry.contains("hunter2"), "{entry}");
    assert!(
        entry.contains("Spring") && entry.contains("admin"),
        "{entry}"
    );
}
