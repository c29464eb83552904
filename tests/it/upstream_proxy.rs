//! `--upstream-proxy`, against a company proxy that records what it was asked.

use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;
use std::sync::Arc;

use base64::prelude::*;
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::task::AbortOnDropHandle;

use crate::run::Project;
use crate::support::{Answer, Gate, GateBuilder, Origin, Process, Signal, eventually, raw, run};

const VARIABLE: &str = "WRITEGATE_UPSTREAM_PROXY";
const LOGIN: &str = "ann:hunter2/@x";
const LOGIN_IN_URL: &str = "ann:hunter2%2F%40x";

/// It wants `LOGIN`, and tunnels to loopback whatever host is named.
struct Company {
    address: String,
    targets: Arc<Mutex<Vec<String>>>,
    _server: AbortOnDropHandle<()>,
}

impl Company {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let targets = Arc::<Mutex<Vec<String>>>::default();
        let record = targets.clone();
        let server = tokio::spawn(async move {
            while let Ok((gate, _)) = listener.accept().await {
                tokio::spawn(tunnel(Box::new(gate), record.clone()));
            }
        });
        Self {
            address,
            targets,
            _server: AbortOnDropHandle::new(server),
        }
    }

    fn url(&self) -> String {
        format!("http://{LOGIN_IN_URL}@{}", self.address)
    }

    fn gate(&self) -> GateBuilder {
        Gate::with().env(VARIABLE, &self.url())
    }

    fn targets(&self) -> Vec<String> {
        self.targets.lock().clone()
    }
}

async fn tunnel(mut gate: raw::Stream, targets: Arc<Mutex<Vec<String>>>) {
    let head = raw::head(&mut gate).await;
    let target = head
        .strip_prefix("CONNECT ")
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    targets.lock().push(target.into());
    let login = BASE64_STANDARD.encode(LOGIN);
    if !head.contains(&format!("\r\nProxy-Authorization: Basic {login}\r\n")) {
        // Some proxies quote the request in their error page.
        let refusal = format!("HTTP/1.1 407 Who\r\nContent-Length: {}\r\n\r\n", head.len());
        return raw::write(&mut gate, refusal + &head).await;
    }
    let port = target.rsplit(':').next().unwrap().parse().unwrap();
    let mut site = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
        .await
        .unwrap();
    raw::write(&mut gate, "HTTP/1.0 200 Connection established\r\n\r\n").await;
    tokio::io::copy_bidirectional(&mut gate, &mut site)
        .await
        .ok();
}

#[track_caller]
fn assert_bad_gateway(answer: &Answer, cause: &str) {
    assert!(
        answer.status == 502 && answer.text().contains(cause),
        "{answer:?}"
    );
}

#[tokio::test]
async fn reads_writes_holds_sockets_and_webhooks_all_leave_through_it() {
    for site in [Origin::plain().await, Origin::tls().await] {
        let company = Company::start().await;
        let hooks = Origin::tls().await;
        let gate = company.gate().args(&["--webhook", &hooks.url("/hook")]);
        let gate = gate.saving_anything().start().await;
        let client = gate.client();
        let by_name = site.url("/page").replace("127.0.0.1", "localhost");
        client.get(by_name).send().await.assert_passed();
        // The name is the proxy's to look up.
        assert_eq!(company.targets(), [format!("localhost:{}", site.port)]);
        let save = client.post(site.url("/save")).form("a=1");
        save.send().await.assert_passed();
        let delete = client.delete(site.url("/articles/1")).start();
        let hold = gate.hold().await;
        hooks.receives("/hook").await;
        assert_eq!(site.requests(), ["GET /page", "POST /save"]);
        gate.approve(&hold).await;
        delete.answer().await.assert_passed();
        let (mut socket, _) = client.websocket(&site.url("/live"), &[]).await.unwrap();
        socket.send(Message::Close(None)).await.unwrap();
        socket.next().await;

        assert_eq!(site.requests()[2..], ["DELETE /articles/1", "GET /live"]);
        assert_eq!(
            company.targets().len(),
            site.connections() + hooks.connections()
        );
        let received = format!("{:?}{:?}", site.received(), hooks.received());
        assert!(!received.contains("proxy-authorization"));
    }
}

#[tokio::test]
async fn a_refused_host_or_a_console_is_never_asked_for() {
    let company = Company::start().await;
    let site = Origin::plain().await;
    let narrow = company
        .gate()
        .args(&["--only-host", "127.0.0.1"])
        .start()
        .await;
    let other_host = narrow
        .client()
        .get(format!("http://localhost:{}/", site.port));
    other_host.send().await.assert_stopped(403, "blocked");

    let gate = company.gate().start().await;
    for address in [&gate.admin, &gate.proxy, &narrow.admin] {
        for name in [address.clone(), address.replace("127.0.0.1", "localhost")] {
            let answer = gate.client().get(format!("http://{name}/healthz"));
            answer.send().await.assert_stopped(403, "blocked");
        }
    }
    assert!(company.targets().is_empty());
}

#[tokio::test]
async fn the_sites_certificate_is_still_verified() {
    let company = Company::start().await;
    let site = Origin::tls_from_unknown_ca().await;
    let gate = company.gate().start().await;
    let answer = gate.client().get(site.url("/")).send().await;
    assert_bad_gateway(&answer, "not trusted");
    assert!(company.targets().len() == 1 && site.received().is_empty());
}

#[tokio::test]
async fn only_a_bypassed_host_goes_around_a_proxy_that_is_down() {
    // Bound but not listening.
    let down = TcpSocket::new_v4().unwrap();
    down.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", down.local_addr().unwrap());
    let flags = [
        "--upstream-proxy",
        &url,
        "--upstream-bypass",
        "*.test,localhost",
    ];
    let site = Origin::plain().await;
    let gate = Gate::with().args(&flags).start().await;
    let answer = gate.client().post(site.url("/save")).send().await;
    assert_bad_gateway(&answer, "upstream proxy");
    gate.logged(json!({"method": "POST", "outcome": "failed"}))
        .await;
    assert_eq!(site.connections(), 0);
    let bypassed = gate
        .client()
        .get(format!("http://localhost:{}/", site.port));
    bypassed.send().await.assert_passed();
}

#[tokio::test]
async fn the_password_is_never_shown_or_stored() {
    let company = Company::start().await;
    let site = Origin::tls().await;
    let wrong = format!("http://ann:hunter2@{}", company.address);
    let setup = Gate::with().env(VARIABLE, &wrong).env("RUST_LOG", "trace");
    let gate = setup.start().await;
    let answer = gate.client().post(site.url("/save")).send().await;
    assert_bad_gateway(&answer, "check the user and password");
    assert_eq!(site.connections(), 0);
    gate.stop(Signal::TERM).await;

    let mut seen = format!("{answer:?}{}", gate.process.stderr());
    for file in fs::read_dir(gate.state()).unwrap() {
        seen += &String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap_or_default());
    }
    seen += &run(gate.again().command().arg("--help")).await.ok();
    let project = Project::new();
    let mut printenv = project.command(&[], &["env"]);
    let inside = run(printenv.env(VARIABLE, &wrong)).await.stdout;
    assert!(inside.contains("WRITEGATE_RUN"));
    seen += &inside;
    for bad in [
        "socks5://ann:hunter2@127.0.0.1:1",
        "ann:hunter2@127.0.0.1:1",
        "http://ann:12/hunter2@127.0.0.1:1",
        "http://ann:hunter2@",
    ] {
        let refused = run(&mut Gate::with().args(&["--upstream-proxy", bad]).command()).await;
        assert!(refused.code == 2 && refused.stderr.contains("http://HOST:PORT"));
        seen += &refused.stderr;
    }
    assert!(!seen.contains("hunter2") && !seen.contains(&BASE64_STANDARD.encode("ann:hunter2")));
}

#[tokio::test]
#[ignore = "needs Tinyproxy"]
async fn tinyproxy_carries_a_write_with_its_password() {
    let free = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = free.local_addr().unwrap();
    let config = tempfile::NamedTempFile::new().unwrap();
    let settings = format!(
        "Listen 127.0.0.1\nPort {}\nBasicAuth ann hunter2\n",
        address.port()
    );
    fs::write(&config, settings).unwrap();
    drop(free);
    let _proxy = Process::spawn(
        Command::new("tinyproxy")
            .args(["-d", "-c"])
            .arg(config.path()),
    );
    eventually("Tinyproxy", async || TcpStream::connect(address).await.ok()).await;

    let site = Origin::tls().await;
    for (password, status) in [("wrong", 502), ("hunter2", 200)] {
        let url = format!("http://ann:{password}@{address}");
        let gate = Gate::with().env(VARIABLE, &url).start().await;
        let answer = gate.client().post(site.url("/save")).send().await;
        assert_eq!(answer.status, status, "{answer:?}");
    }
    assert_eq!(site.requests(), ["POST /save"]);
}

#[tokio::test]
async fn a_login_on_a_tunnel_through_the_proxy_stays_with_its_client() {
    let company = Company::start().await;
    let gate = company.gate().start().await;
    crate::site_connections::assert_logins_stay_with_their_clients(&gate).await;
    assert!(!company.targets().is_empty());
}
