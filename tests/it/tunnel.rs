//! No byte reaches a site unjudged, and what was judged is what is sent.

use serde_json::json;

use crate::support::{Gate, Origin, Signal, eventually, raw};

const NOT_HTTP: [&[u8]; 4] = [
    b"SSH-2.0-OpenSSH_9.2\r\n",
    b"\0\0\0\x08\x04\xd2\x16\x2f",
    b"*1\r\n$8\r\nFLUSHALL\r\n",
    b"GET \xff\xfe\0 and then noise\r\n\r\n",
];

/// The tunnel ends, the ledger has one refusal for each attempt, and the site is never dialled.
async fn assert_unreadable_bytes_go_nowhere(site: Origin) {
    let gate = Gate::start().await;
    for bytes in NOT_HTTP {
        let mut stream = gate.client().tunnel_to(&site.url("/")).await;
        raw::write(&mut stream, bytes).await;
        raw::rest(&mut stream).await;
    }
    // A tunnel closes just before its refusal is recorded.
    eventually("the refusals", async || {
        (gate.log().await.len() >= NOT_HTTP.len()).then_some(())
    })
    .await;
    gate.stop(Signal::TERM).await;
    let log = gate.log().await;
    assert_eq!(log.len(), NOT_HTTP.len(), "{log:#?}");
    for line in log {
        assert_eq!(line["decision"], "blocked");
        assert!(line["url"].to_string().contains(&site.authority()));
    }
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn bytes_that_are_not_http_are_refused_and_recorded() {
    assert_unreadable_bytes_go_nowhere(Origin::plain().await).await;
}

#[tokio::test]
async fn bytes_that_are_not_http_are_refused_inside_tls_too() {
    assert_unreadable_bytes_go_nowhere(Origin::tls().await).await;
}

#[tokio::test]
async fn a_read_does_not_open_the_tunnel_for_what_follows() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut stream = gate.client().tunnel(&site.authority()).await;
    let host = site.authority();
    let pipelined = format!(
        "GET /list HTTP/1.1\r\nHost: {host}\r\n\r\n\
         POST /frobnicate HTTP/1.1\r\nHost: {host}\r\nContent-Length: 0\r\n\r\n\
         SSH-2.0-OpenSSH_9.2\r\n"
    );
    raw::write(&mut stream, pipelined).await;
    assert!(raw::rest(&mut stream).await.contains("HTTP/1.1 403"));
    assert_eq!(site.requests(), ["GET /list"]);
}

#[tokio::test]
async fn a_request_sent_with_its_connect_or_byte_by_byte_is_judged() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let host = site.authority();
    let post = format!("POST /frobnicate HTTP/1.1\r\nHost: {host}\r\nContent-Length: 0\r\n\r\n");

    let mut eager = gate.client().dial().await;
    let both = format!("CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n\r\n{post}");
    assert_eq!(raw::status_of(&mut eager, both).await, Some(200));
    assert_eq!(raw::status_of(&mut eager, "").await, Some(403));

    let mut slow = gate.client().tunnel(&host).await;
    for byte in post.bytes() {
        raw::write(&mut slow, [byte]).await;
    }
    assert_eq!(raw::status_of(&mut slow, "").await, Some(403));
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn cleartext_http2_in_a_tunnel_is_judged() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let call = gate.client().http2().post(site.url("/frobnicate"));
    call.send().await.assert_stopped(403, "blocked");
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn an_upgrade_that_cannot_be_read_or_dropped_is_refused_and_recorded() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    for protocol in ["tcp", "h2c, SPDY/3.1", "websocket, h2c"] {
        for client in [gate.client(), gate.client().tunnelled()] {
            let call = client.get(site.url("/")).header("connection", "upgrade");
            let answer = call.header("upgrade", protocol).send().await;
            answer.assert_stopped(403, "blocked");
        }
    }
    gate.logged(json!({"decision": "blocked", "url": site.url("/")}))
        .await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_site_cannot_switch_protocols_unasked() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let switch = [("connection", "upgrade"), ("upgrade", "anything")];
    site.answers("/", 101, &switch, b"");
    assert_eq!(gate.client().get(site.url("/")).send().await.status, 502);
}

#[tokio::test]
async fn a_tunnel_inside_a_tunnel_is_refused() {
    let gate = Gate::start().await;
    for site in [Origin::plain().await, Origin::tls().await] {
        let mut stream = gate.client().tunnel_to(&site.url("/")).await;
        let connect = format!(
            "CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n\r\n",
            site.authority()
        );
        assert_eq!(raw::status_of(&mut stream, connect).await, Some(403));
        assert_eq!(site.connections(), 0);
    }
}

#[tokio::test]
async fn a_request_for_another_host_than_its_tunnels_is_refused() {
    let site = Origin::tls().await;
    let other = Origin::tls().await;
    let gate = Gate::start().await;
    let own = site.authority();
    for wrong in [other.authority(), format!("localhost:{}", site.port)] {
        for head in [
            format!("GET / HTTP/1.1\r\nHost: {wrong}"),
            format!("GET https://{wrong}/ HTTP/1.1\r\nHost: {own}"),
            format!("GET https://{own}/ HTTP/1.1\r\nHost: {wrong}"),
            format!("GET / HTTP/1.1\r\nHost: {own}\r\nHost: {wrong}"),
        ] {
            let mut stream = gate.client().tunnel_to(&site.url("/")).await;
            let status = raw::status_of(&mut stream, format!("{head}\r\n\r\n")).await;
            assert_eq!(status, Some(403), "{head}");
        }
        let client = gate.client().http2();
        let mut connection = client.connect(&site.url("/")).await;
        for call in [
            client.get(format!("https://{wrong}/")),
            client.get(site.url("/")).header("host", &wrong),
        ] {
            let answer = call.send_on(&mut connection).await;
            answer.assert_stopped(403, "blocked");
        }
    }
    assert_eq!((site.connections(), other.connections()), (0, 0));
}

#[tokio::test]
async fn a_plain_request_cannot_name_one_host_and_dial_another() {
    let site = Origin::plain().await;
    let other = Origin::plain().await;
    let gate = Gate::start().await;
    let call = gate.client().get(site.url("/"));
    let answer = call.header("host", &other.authority()).send().await;
    answer.assert_stopped(403, "blocked");
    assert_eq!((site.connections(), other.connections()), (0, 0));
}

#[tokio::test]
async fn letter_case_does_not_make_another_host() {
    let site = Origin::tls_http1().await;
    let gate = Gate::start().await;
    let authority = format!("localhost:{}", site.port);
    let call = gate.client().get(format!("https://{authority}/"));
    let answer = call.header("host", &authority.to_uppercase()).send().await;
    answer.assert_passed();
    assert!(
        site.only_request()
            .authority
            .eq_ignore_ascii_case(&authority)
    );
}

#[tokio::test]
async fn no_framing_smuggles_a_second_request() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let host = site.authority();
    let hidden = format!("POST /frobnicate HTTP/1.1\r\nHost: {host}\r\nContent-Length: 0\r\n\r\n");
    let length = hidden.len();
    let after_chunks = hidden.len() + 5;
    let framings = [
        format!("Content-Length: {after_chunks}\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
        format!("Content-Length: {length}\r\nContent-Length: 0\r\n\r\n"),
        format!("Content-Length: {length}\r\nConnection: content-length\r\n\r\n"),
        format!("Content-Length: {after_chunks}\r\nTransfer-Encoding : chunked\r\n\r\n0\r\n\r\n"),
        format!("Content-Length: {after_chunks}\r\nTransfer-Encoding: xchunked\r\n\r\n0\r\n\r\n"),
        format!("Content-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n{length:x}\r\n"),
        format!("Content-Length: {length}\r\n\r\n"),
    ];
    for request_line in ["GET /list", "POST /save"] {
        for framing in &framings {
            let mut stream = gate.client().tunnel(&host).await;
            let head = format!("{request_line} HTTP/1.1\r\nHost: {host}\r\n");
            let request = format!("{head}{framing}{hidden}\r\n0\r\n\r\n");
            let status = raw::status_of(&mut stream, request).await;
            assert!(status.is_some(), "no answer to {framing:?}");
        }
    }
    gate.stop(Signal::TERM).await;
    assert!(!site.received().is_empty());
    for request in site.received() {
        assert_ne!(request.path(), "/frobnicate");
        let framed_by = |name| request.headers.get_all(name).iter().count();
        assert!(framed_by("content-length") + framed_by("transfer-encoding") <= 1);
    }
}

#[tokio::test]
async fn a_write_whose_body_breaks_off_is_not_sent() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut stream = gate.client().tunnel(&site.authority()).await;
    let request = format!(
        "POST /save HTTP/1.1\r\nHost: {}\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\nzz\r\n",
        site.authority()
    );
    raw::write(&mut stream, request).await;
    raw::rest(&mut stream).await;
    assert_eq!(site.connections(), 0);
}
