//! No credentials on disk or on screen, though the site gets every one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use futures_util::SinkExt;
use serde_json::json;

use crate::support::{Call, Gate, Origin, Signal, eventually, raw};

/// Every planted secret holds this, and says after it where it was planted.
const PLANTED: &str = "s3cr3t";

const MULTIPART: &str = "--x\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n\
    s3cr3t-multipart\r\n--x--\r\n";

/// Requests for `path` with secrets in each place where clients put them.
fn planted(gate: &Gate, site: &Origin, path: &str) -> [Call; 3] {
    let client = gate.client().with_credentials("user", "s3cr3t-proxy");
    let call = || {
        client
            .post(site.url(&format!("{path}?access_token=s3cr3t-query&page=visible")))
            .header("cookie", "sid=s3cr3t-cookie")
            .header("authorization", "Bearer s3cr3t-bearer")
            .header("x-api-key", "s3cr3t-key")
            .header("x-csrf-token", "s3cr3t-csrf")
            .header("referer", &site.url("/reset?token=s3cr3t-referer"))
    };
    [
        call().form("title=visible&user%5Bpassword%5D=s3cr3t-form"),
        call().json(json!({"title": "visible", "keys": [{"clientSecret": "s3cr3t-json"}]})),
        call()
            .header("content-type", "multipart/form-data; boundary=x")
            .body(MULTIPART),
    ]
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let expand = |path: PathBuf| {
        if path.is_dir() {
            files(&path)
        } else {
            vec![path]
        }
    };
    paths.flat_map(expand).collect()
}

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    if let Some(at) = text.find(PLANTED) {
        let secret: String = text[at..].chars().take(20).collect();
        panic!("{place} holds {secret:?}");
    }
}

async fn assert_nothing_kept_or_shown(gate: &Gate) {
    for file in files(&gate.state()) {
        let bytes = fs::read(&file).unwrap_or_default();
        assert_clean(file.to_str().unwrap(), &String::from_utf8_lossy(&bytes));
    }
    for format in ["text", "logfmt", "json", "csv", "har"] {
        assert_clean(format, &gate.cli(&["log", "--format", format]).await.ok());
    }
    assert_clean("pending", &gate.cli(&["pending"]).await.ok());
    assert_clean("pending --json", &json!(gate.pending().await).to_string());
    assert_clean("standard output", &gate.process.stdout());
    assert_clean("standard error", &gate.process.stderr());
}

#[tokio::test]
async fn secrets_reach_the_site_and_nothing_else() {
    plant_secrets_at(Origin::tls().await).await;
    plant_secrets_at(Origin::plain().await).await;
}

async fn plant_secrets_at(site: Origin) {
    let gate = Gate::with()
        .saving_anything()
        .env("RUST_LOG", "trace")
        .start()
        .await;
    let answer_headers = [
        ("set-cookie", "sid=s3cr3t-set-cookie"),
        (
            "location",
            "/done?code=s3cr3t-code#access_token=s3cr3t-fragment",
        ),
    ];
    site.answers(
        "/save",
        303,
        &answer_headers,
        br#"{"token":"s3cr3t-answer"}"#,
    );

    let read = gate.client().get(site.url("/list?api_key=s3cr3t-read"));
    read.send().await.assert_passed();
    for call in planted(&gate, &site, "/save") {
        assert_eq!(call.send().await.status, 303);
    }
    for call in planted(&gate, &site, "/frobnicate") {
        assert_clean("a refusal", call.send().await.text());
    }
    let held = planted(&gate, &site, "/publish").map(Call::start);
    let holds = gate.holds(3).await;
    assert_nothing_kept_or_shown(&gate).await;
    for hold in &holds {
        assert_clean("show", &gate.cli(&["show", hold]).await.ok());
        assert_clean("show --json", &gate.show(hold).await.to_string());
        assert_clean("approve", &gate.cli(&["approve", hold]).await.ok());
    }
    for request in held {
        request.answer().await.assert_passed();
    }
    gate.stop(Signal::TERM).await;
    assert_nothing_kept_or_shown(&gate).await;

    assert!(json!(gate.log().await).to_string().contains("page=visible"));
    assert_eq!(site.received().len(), 7);
    for request in &site.received()[1..] {
        assert!(request.target.contains(PLANTED) && request.text().contains(PLANTED));
        assert_eq!(request.header("cookie"), Some("sid=s3cr3t-cookie"));
    }
}

#[tokio::test]
async fn secrets_stay_out_of_the_reasons_for_a_failure() {
    let untrusted = Origin::tls_from_unknown_ca().await;
    let gate = Gate::with().saving_anything().start().await;
    for call in planted(&gate, &untrusted, "/save") {
        assert_eq!(call.send().await.status, 502);
    }
    let site = Origin::plain().await;
    for request in [
        format!(
            "GET http://user:s3cr3t-userinfo@{}/ HTTP/1.1",
            site.authority()
        ),
        "GET /not-a-proxy-request?token=s3cr3t-query HTTP/1.1".into(),
    ] {
        let head = format!("{request}\r\nHost: {}\r\n\r\n", site.authority());
        let mut stream = gate.client().dial().await;
        raw::status_of(&mut stream, head).await;
    }
    gate.stop(Signal::TERM).await;
    assert_nothing_kept_or_shown(&gate).await;
}

#[tokio::test]
async fn secrets_in_websocket_messages_are_not_kept() {
    let site = Origin::plain().await;
    let rules =
        "include = ['builtin:default']\n[[rule]]\nid = 'chat'\ntier = 'write'\nmethods = ['WS']";
    let gate = Gate::with().rules(rules).start().await;
    let url = site.url("/chat?token=s3cr3t-query");
    let (mut socket, _) = gate.client().websocket(&url, &[]).await.unwrap();
    let message = json!({"type": "login", "payload": {"token": "s3cr3t-message"}});
    socket.send(message.to_string().into()).await.unwrap();
    eventually("the message", async || site.messages().pop()).await;
    gate.stop(Signal::TERM).await;
    assert_nothing_kept_or_shown(&gate).await;
}

#[tokio::test]
async fn a_big_held_body_is_not_on_disk_in_the_clear() {
    let site = Origin::plain().await;
    let temporary = tempfile::tempdir().unwrap();
    let gate = Gate::with().env("TMPDIR", temporary.path().to_str().unwrap());
    let gate = gate.start().await;
    let call = gate.client().post(site.url("/publish"));
    let body = format!("password={}", "s3cr3t-big".repeat(1 << 20));
    let _publish = call.form(&body).start();
    gate.hold().await;
    gate.stop(Signal::KILL).await;
    assert_nothing_kept_or_shown(&gate).await;
    assert_eq!(files(temporary.path()), [] as [PathBuf; 0]);
}

#[tokio::test]
async fn a_body_cannot_be_guessed_from_its_digest() {
    let site = Origin::plain().await;
    let body = "password=hunter2";
    let mut digests = Vec::new();
    for gate in [
        Gate::with().saving_anything().start().await,
        Gate::with().saving_anything().start().await,
    ] {
        let save = gate.client().post(site.url("/save")).form(body);
        save.send().await;
        let entry = gate.logged(json!({"method": "POST"})).await;
        digests.push(entry["body_digest"].as_str().unwrap().to_owned());
    }
    assert_ne!(digests[0], digests[1]);
    let unkeyed = hex::encode(digest(&SHA256, body.as_bytes()));
    assert!(!digests[0].contains(&unkeyed[..16]));
}

#[tokio::test]
async fn the_state_folder_is_its_owners_alone() {
    let gate = Gate::start().await;
    let private = files(&gate.state()).into_iter().chain([gate.state()]);
    for path in private.filter(|path| *path != gate.ca_file()) {
        let mode = path.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{} has mode {mode:o}", path.display());
    }
}
