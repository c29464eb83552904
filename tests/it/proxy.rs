//! What passes, and that it passes as if the gate were not there.

use std::convert::Infallible;
use std::io::Write;

use axum::body::Body;
use http::Version;
use http_body_util::BodyExt;
use serde_json::json;

use crate::support::{Client, Gate, Origin, noise, raw, within};

/// Each way of reaching a site through the gate.
async fn routes(gate: &Gate) -> [(Client, Origin); 6] {
    [
        (gate.client(), Origin::plain().await),
        (gate.client().tunnelled(), Origin::plain().await),
        (gate.client(), Origin::tls_http1().await),
        (gate.client(), Origin::tls().await),
        (gate.client().http2(), Origin::tls_http1().await),
        (gate.client().http2(), Origin::tls().await),
    ]
}

#[tokio::test]
async fn every_route_is_judged_alike() {
    let gate = Gate::start().await;
    for (client, site) in routes(&gate).await {
        let list = client.get(site.url("/list?page=2")).send().await;
        assert_eq!(list.text(), "GET /list?page=2");
        let save = client.post(site.url("/save")).form("title=Hi").send().await;
        save.assert_passed();
        let unknown = client.post(site.url("/frobnicate")).send().await;
        unknown.assert_stopped(403, "blocked");
        let publish = client.post(site.url("/publish")).start();
        gate.deny(&gate.hold().await).await;
        publish.answer().await.assert_stopped(403, "denied");

        assert_eq!(site.requests(), ["GET /list?page=2", "POST /save"]);
        assert_eq!(site.received()[1].text(), "title=Hi");
        assert_eq!(site.received()[1].authority, site.authority());
    }
}

#[tokio::test]
async fn each_side_speaks_its_own_http_version() {
    let gate = Gate::start().await;
    for (client, near) in [
        (gate.client(), Version::HTTP_11),
        (gate.client().http2(), Version::HTTP_2),
    ] {
        for (site, far) in [
            (Origin::tls_http1().await, Version::HTTP_11),
            (Origin::tls().await, Version::HTTP_2),
        ] {
            let answer = client.get(site.url("/")).send().await;
            answer.assert_passed();
            assert_eq!((answer.version, site.only_request().version), (near, far));
        }
    }
}

#[tokio::test]
async fn the_target_reaches_the_site_as_it_was_spelled() {
    let gate = Gate::start().await;
    let target = "/A%2fb//c/../%7Ed;v=1?x=%20+&x=&y='&%E4%B8%AD";
    for (client, site) in routes(&gate).await {
        client.get(site.url(target)).send().await.assert_passed();
        assert_eq!(site.only_request().target, target);
    }
}

#[tokio::test]
async fn status_cookies_and_encoded_body_come_back_unchanged() {
    let gate = Gate::start().await;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"short and stout").unwrap();
    let body = gzip.finish().unwrap();
    let headers = [
        ("set-cookie", "a=1; Secure"),
        ("set-cookie", "b=2; HttpOnly"),
        ("content-encoding", "gzip"),
    ];
    for (client, site) in routes(&gate).await {
        site.answers("/teapot", 418, &headers, &body);
        let call = client.get(site.url("/teapot"));
        let answer = call.header("accept-encoding", "gzip").send().await;

        assert_eq!((answer.status, &answer.body[..]), (418, &body[..]));
        assert_eq!(answer.header("content-encoding"), Some("gzip"));
        let cookies: Vec<_> = answer.headers.get_all("set-cookie").iter().collect();
        assert_eq!(cookies, ["a=1; Secure", "b=2; HttpOnly"]);
        assert_eq!(site.only_request().header("accept-encoding"), Some("gzip"));
    }
}

#[tokio::test]
async fn the_gate_adds_no_header_to_a_read() {
    let gate = Gate::start().await;
    for (client, site) in routes(&gate).await {
        let call = client
            .get(site.url("/"))
            .header("authorization", "Bearer x");
        call.send().await.assert_passed();
        let mut headers = site.only_request().headers;
        headers.remove("host");
        assert_eq!(headers.keys().collect::<Vec<_>>(), ["authorization"]);
        assert_eq!(headers["authorization"], "Bearer x");
    }
}

#[tokio::test]
async fn head_keeps_its_length_and_the_connection_goes_on() {
    let gate = Gate::start().await;
    for (client, site) in routes(&gate).await {
        site.answers("/file", 200, &[("content-length", "5")], b"12345");
        site.answers("/cached", 304, &[], b"");
        let mut connection = client.connect(&site.url("/")).await;
        let mut ask = async |method, path| {
            let call = client.request(method, site.url(path));
            call.send_on(&mut connection).await
        };
        let head = ask("HEAD", "/file").await;
        assert_eq!(
            (head.header("content-length"), head.text()),
            (Some("5"), "")
        );
        assert_eq!(ask("GET", "/cached").await.status, 304);
        assert_eq!(ask("OPTIONS", "/next").await.text(), "OPTIONS /next");
    }
}

#[tokio::test]
async fn each_event_arrives_before_the_stream_ends() {
    let gate = Gate::start().await;
    for (client, site) in routes(&gate).await {
        let events = site.streams("/events");
        let mut body = client.get(site.url("/events")).stream().await.into_body();
        for event in ["data: one\n\n", "data: two\n\n"] {
            events.send(event).unwrap();
            let mut got = Vec::new();
            while got.len() < event.len() {
                let frame = within("an event", body.frame()).await.unwrap().unwrap();
                got.extend(frame.into_data().unwrap());
            }
            assert_eq!(got, event.as_bytes());
        }
        drop(events);
        let rest = within("the stream's end", body.collect()).await.unwrap();
        assert!(rest.to_bytes().is_empty());
    }
}

#[tokio::test]
async fn a_client_that_leaves_a_stream_frees_the_site() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let events = site.streams("/events");
    drop(
        gate.client()
            .http2()
            .get(site.url("/events"))
            .stream()
            .await,
    );
    within("the site's stream to be cancelled", events.closed()).await;
}

#[tokio::test]
async fn a_download_cut_short_does_not_look_complete() {
    let gate = Gate::start().await;
    for (client, site) in routes(&gate).await {
        let cut = tokio_util::sync::CancellationToken::new();
        let signal = cut.clone();
        site.on("/file", move |_| {
            let failure = signal.clone().cancelled_owned();
            std::future::ready(Body::from_stream(futures_util::stream::once(async {
                failure.await;
                Err::<&str, _>("the disk failed")
            })))
        });
        let body = client.get(site.url("/file")).stream().await.into_body();
        cut.cancel();
        assert!(within("the cut", body.collect()).await.is_err());
    }
}

#[tokio::test]
async fn a_big_download_arrives_byte_for_byte() {
    let gate = Gate::start().await;
    let file = noise(24 << 20);
    for (client, site) in routes(&gate).await {
        site.answers("/file", 200, &[], &file);
        assert!(client.get(site.url("/file")).send().await.body == file);
    }
}

#[tokio::test]
async fn a_big_upload_arrives_byte_for_byte() {
    let gate = Gate::start().await;
    let file = noise(12 << 20);
    for (client, site) in routes(&gate).await {
        let upload = client.post(site.url("/save")).body(file.clone());
        let upload = upload.header("content-type", "application/octet-stream");
        upload.send().await.assert_passed();
        assert!(site.only_request().body == file);
    }
}

#[tokio::test]
async fn an_upload_of_unknown_length_arrives_whole() {
    let gate = Gate::with().saving_anything().start().await;
    for (client, site) in routes(&gate).await {
        let parts = ["one ", "two ", "three"].map(Ok::<_, Infallible>);
        let body = Body::from_stream(futures_util::stream::iter(parts));
        let answer = client.post(site.url("/save")).body(body).send().await;
        answer.assert_passed();
        assert_eq!(site.only_request().text(), "one two three");
    }
}

#[tokio::test]
async fn the_gate_answers_expect_continue_by_itself() {
    let site = Origin::tls_http1().await;
    let gate = Gate::with().saving_anything().start().await;
    let mut stream = gate.client().tunnel_to(&site.url("/")).await;
    let head = format!(
        "POST /save HTTP/1.1\r\nHost: {}\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n",
        site.authority()
    );
    assert_eq!(raw::status_of(&mut stream, head).await, Some(100));
    assert_eq!(site.connections(), 0);
    assert_eq!(raw::status_of(&mut stream, "hello").await, Some(200));
    assert_eq!(site.only_request().text(), "hello");
    assert_eq!(site.only_request().header("expect"), None);
}

#[tokio::test]
async fn split_cookies_are_joined_for_an_http1_site() {
    let site = Origin::tls_http1().await;
    let gate = Gate::start().await;
    let call = gate.client().http2().get(site.url("/"));
    let call = call.header("cookie", "a=1").header("cookie", "b=2");
    call.send().await.assert_passed();
    let headers = site.only_request().headers;
    let cookies: Vec<_> = headers.get_all("cookie").iter().collect();
    assert_eq!(cookies, ["a=1; b=2"]);
}

#[tokio::test]
async fn hop_by_hop_headers_stop_at_the_gate() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let hop = [
        ("connection", "x-hop"),
        ("x-hop", "1"),
        ("keep-alive", "timeout=5"),
        ("proxy-connection", "keep-alive"),
    ];
    site.answers("/", 200, &[&hop[..], &[("x-end", "1")]].concat(), b"");
    let client = gate.client().with_credentials("user", "password");
    let mut call = client.get(site.url("/")).header("x-end", "1");
    for (name, value) in hop {
        call = call.header(name, value);
    }
    let answer = call.send().await;
    for headers in [answer.headers, site.only_request().headers] {
        assert!(headers.contains_key("x-end"));
        for name in [
            "x-hop",
            "keep-alive",
            "proxy-connection",
            "proxy-authorization",
        ] {
            assert!(!headers.contains_key(name), "{name} in {headers:?}");
        }
    }
}

#[tokio::test]
async fn a_slow_answer_holds_up_no_other() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let release = site.stalls("/slow/save");
    let slow = gate.client().post(site.url("/slow/save")).start();
    site.receives("/slow/save").await;
    let quick = gate.client().post(site.url("/save")).json(json!({"a": 1}));
    quick.send().await.assert_passed();
    assert!(slow.is_waiting());
    release();
    slow.answer().await.assert_passed();
}
