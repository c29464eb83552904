//! Only an approver, on the console's own page or with no page at all, gets in.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tokio::net::TcpStream;

use crate::support::{Api, Gate, Origin, Process, raw, run, within, writegate};

async fn status(api: &Api, headers: &[(&'static str, &str)]) -> u16 {
    api.send("GET", "/api/me", headers, "").await.status
}

#[tokio::test]
async fn every_route_but_two_needs_the_token_that_the_banner_links_to() {
    let gate = Gate::start().await;
    let link = format!("http://{}/#token={}", gate.admin, gate.api().token);
    gate.process.announces(&link).await;
    let file = fs::metadata(gate.state().join("approver.token")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);

    for token in ["", "0123456789abcdef"] {
        let stranger = gate.api().with_token(token);
        let described = stranger.get("/api/openapi.json").await;
        for (path, methods) in described["paths"].as_object().unwrap() {
            for method in methods.as_object().unwrap().keys() {
                let method = method.to_uppercase();
                let path = path.replace("{id}", "1");
                let answer = stranger.send(&method, &path, &[], "").await;
                let is_open =
                    ["/healthz", "/readyz", "/metrics", "/api/openapi.json"].contains(&&*path);
                assert_eq!(answer.status, if is_open { 200 } else { 401 }, "{path}");
            }
        }
    }
}

#[tokio::test]
async fn the_ledger_names_the_approver_and_revoking_ends_access_at_once() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let token = gate.cli(&["approver", "add", "on-call"]).await.ok();
    for taken in ["On-Call", "Owner", "cli:root"] {
        assert_eq!(gate.cli(&["approver", "add", taken]).await.code, 2);
    }
    let listed = gate.cli(&["approver", "list", "--json"]).await.json();
    assert_eq!(listed[1]["name"], "on-call");
    assert_ne!(gate.sql("SELECT token FROM approvers")[0], token.trim());

    let named = gate.api().with_token(&token);
    let delete = gate.client().delete(site.url("/a/1")).start();
    let hold = gate.hold().await;
    let digest = json!({ "digest": gate.show(&hold).await["digest"] });
    named
        .post(&format!("/api/holds/{hold}/approve"), digest)
        .await;
    delete.answer().await.assert_passed();
    gate.logged(json!({ "decided_by": "on-call" })).await;

    for (name, api) in [("on-call", named), ("owner", gate.api())] {
        assert_eq!(api.get("/api/me").await["name"], name);
        let mut events = api.events().await;
        gate.cli(&["approver", "revoke", name]).await.ok();
        assert_eq!(status(&api, &[]).await, 401);
        within("the stream to end", async {
            while events.next().await.is_some() {}
        })
        .await;
    }
    assert_eq!(status(&gate.api(), &[]).await, 200);
    assert_eq!(gate.cli(&["approver", "revoke", "on-call"]).await.code, 2);
}

#[tokio::test]
async fn a_token_file_may_be_saved_by_any_editor_but_not_empty() {
    let gate = Gate::start().await;
    let api = gate.api();
    let file = gate.state().join("approver.token");
    fs::write(&file, format!("\u{feff}{}\r\n\r\n", api.token)).unwrap();
    assert_eq!(status(&api, &[]).await, 200);
    fs::write(&file, "\n").unwrap();
    assert_eq!(status(&api.with_token(""), &[]).await, 401);
    let refused = run(&mut gate.again().command()).await;
    assert!(refused.code == 2 && refused.stderr.contains("approver.token"));
}

#[tokio::test]
async fn other_sites_and_host_names_are_refused_even_with_a_token() {
    let gate = Gate::start().await;
    let api = gate.api();
    let own = format!("http://{}", gate.admin);
    let from_page = [("origin", &*own), ("sec-fetch-site", "same-origin")];
    assert_eq!(status(&api, &from_page).await, 200);
    for header in [
        ("host", "gate.example"),
        ("host", "127.0.0.1.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
        ("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(status(&api, &[header]).await, 403, "{header:?}");
    }
    let form = api
        .send(
            "POST",
            "/api/pause",
            &[("content-type", "text/plain")],
            "{}",
        )
        .await;
    assert_eq!(form.status, 415);
    assert_eq!(
        form.header("content-type"),
        Some("application/problem+json")
    );
    let large = api
        .send("POST", "/api/pause", &[], &" ".repeat(65 << 10))
        .await;
    assert_eq!(large.status, 413);
    assert_eq!(api.get("/api/tasks").await["all_paused"], false);

    let link = |dest| [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", dest)];
    assert_eq!(api.send("GET", "/", &link("iframe"), "").await.status, 403);
    let page = api.send("GET", "/", &link("document"), "").await;
    assert_eq!((page.status, page.header("set-cookie")), (200, None));
    let policy = page.header("content-security-policy").unwrap();
    assert!(policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"));
}

#[tokio::test]
async fn a_console_answers_to_its_public_name() {
    let public = ["--console-url", "http://gate.localhost"];
    let gate = Gate::with().args(&public).start().await;
    assert_eq!(gate.admin, "gate.localhost");
    let api = Api {
        address: gate.sql("SELECT admin FROM runs").remove(0),
        ..gate.api()
    };
    let named = [
        ("host", "gate.localhost"),
        ("origin", "http://gate.localhost"),
    ];
    assert_eq!(status(&api, &named).await, 200);
}

#[tokio::test]
async fn no_gate_dials_any_console() {
    let gate = Gate::start().await;
    let stranger = Gate::start().await;
    let beside = gate.again().start().await;
    let process =
        Process::spawn(writegate(&gate.state()).args(["console", "--admin", "127.0.0.1:0"]));
    let alone = process.banner_address("console").await;
    for console in [&beside.admin, &stranger.admin, &alone] {
        for name in [console.clone(), console.replace("127.0.0.1", "localhost")] {
            let answer = gate
                .client()
                .get(format!("http://{name}/healthz"))
                .send()
                .await;
            answer.assert_stopped(403, "blocked");
        }
    }
}

#[tokio::test]
async fn a_console_beyond_loopback_needs_tls() {
    let gate = Gate::start().await;
    for command in [&["console"][..], &["serve", "--listen", "127.0.0.1:0"]] {
        let refused = gate
            .cli(&[command, &["--admin", "0.0.0.0:0"]].concat())
            .await;
        assert!(refused.code == 2 && refused.stderr.contains("--admin-cert"));
    }

    let own = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let cert = gate.state().join("cert.pem");
    let key = gate.state().join("key.pem");
    fs::write(&cert, own.cert.pem()).unwrap();
    fs::write(&key, own.signing_key.serialize_pem()).unwrap();
    let mut command = writegate(&gate.state());
    command.args(["console", "--admin", "127.0.0.1:0", "--admin-cert"]);
    let console = Process::spawn(command.arg(&cert).arg("--admin-key").arg(key));
    let line = console.announces("https://").await;
    let address = line.split('/').nth(2).unwrap();
    let _silent = TcpStream::connect(address).await.unwrap();
    let client = crate::support::Client::new(address, &cert);
    let mut stream = client.secure(client.dial().await, "localhost").await;
    let health = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    assert_eq!(raw::status_of(&mut stream, health).await, Some(200));
}

#[tokio::test]
async fn the_browser_is_opened_with_no_token_on_its_command_line() {
    let gate = Gate::start().await;
    let browser = gate.state().join("browser");
    fs::write(&browser, "#!/bin/sh\necho \"opened $*\" >&2\n").unwrap();
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o700)).unwrap();
    let mut command = writegate(&gate.state());
    command.args(["console", "--open", "--admin", "127.0.0.1:0"]);
    let console = Process::spawn(command.env("BROWSER", browser));
    let address = console.banner_address("console").await;
    let opened = console.announces("opened ").await;
    assert!(!opened.contains(&gate.api().token));
    let file = std::path::Path::new(opened.strip_prefix("opened ").unwrap());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let link = format!("url=http://{address}/#token={}", gate.api().token);
    assert!(fs::read_to_string(file).unwrap().contains(&link));
}
