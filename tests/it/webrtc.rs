//! WebRTC sends UDP, which no HTTP proxy sees. Each build of Chromium has its own switch against it.

use std::process::Command;

use tempfile::TempDir;
use tokio::net::UdpSocket;

use crate::run::Project;
use crate::support::{Gate, Origin, Process, within, writegate};

/// Keeps a headless browser open, as a driver would.
const STAY_OPEN: &str = "--remote-debugging-port=0";

/// Whether a page's STUN request arrives, in the browser that `open` starts on the page's URL.
async fn sends_udp(open: impl FnOnce(&str) -> Command) -> bool {
    let site = Origin::plain().await;
    let page = include_bytes!("../fixtures/run/webrtc.html");
    site.answers("/", 200, &[("content-type", "text/html")], page);
    let stun = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let url = site.url(&format!("/?port={}", stun.local_addr().unwrap().port()));
    let _browser = Process::spawn_group(&mut open(&url));
    let mut packet = [0; 1500];
    tokio::select! {
        biased;
        _ = within("a packet or the page's end", stun.recv(&mut packet)) => true,
        _ = site.receives("/done") => false,
    }
}

async fn stays_behind_the_gate(build: &str) {
    let gate = Gate::start().await;
    let profiles = TempDir::new().unwrap();
    let profile = |name| format!("--user-data-dir={}", profiles.path().join(name).display());

    // With only a proxy the packet does arrive, so the page is a fair probe.
    let with_only_a_proxy = |url: &str| {
        let mut command = Command::new(build);
        command.arg(format!("--proxy-server={}", gate.proxy));
        command.args([
            "--headless",
            "--no-sandbox",
            STAY_OPEN,
            &profile("bare"),
            url,
        ]);
        command
    };
    assert!(sends_udp(with_only_a_proxy).await);

    let by_browser = |url: &str| {
        let mut command = writegate(&gate.state());
        command.args([
            "browser",
            "--headless",
            "--browser",
            build,
            url,
            "--",
            STAY_OPEN,
        ]);
        command
    };
    assert!(!sends_udp(by_browser).await, "under `browser`");

    let project = Project::new();
    let in_a_run = |url: &str| {
        let undoing = [
            "--force-webrtc-ip-handling-policy=default",
            "--webrtc-ip-handling-policy=default",
        ];
        let own = [build, "--headless", STAY_OPEN, &profile("run"), url];
        project.command(&[], &[&own[..], &undoing].concat())
    };
    assert!(!sends_udp(in_a_run).await, "under `run`");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn full_chromium_sends_no_udp_around_the_gate() {
    stays_behind_the_gate("chromium").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs Chromium's headless shell"]
async fn the_headless_shell_sends_no_udp_around_the_gate() {
    stays_behind_the_gate("chromium-headless-shell").await;
}
