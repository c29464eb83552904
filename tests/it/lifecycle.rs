//! Starting, stopping and crashing.

use serde_json::json;
use tokio::net::TcpStream;

use crate::support::{Gate, Origin, Signal, raw, run, writegate};

#[tokio::test]
async fn the_admin_address_answers_a_health_check() {
    let gate = Gate::start().await;
    let mut stream: raw::Stream = Box::new(TcpStream::connect(&gate.admin).await.unwrap());
    let request = format!("GET /healthz HTTP/1.1\r\nHost: {}\r\n\r\n", gate.admin);
    assert_eq!(raw::status_of(&mut stream, request).await, Some(200));
}

#[tokio::test]
async fn a_signal_stops_the_gate_cleanly_and_interrupts_its_holds() {
    for signal in [Signal::INT, Signal::TERM] {
        let site = Origin::tls().await;
        let gate = Gate::start().await;
        let waiting = [
            gate.client().post(site.url("/1/publish")).start(),
            gate.client().http2().post(site.url("/2/publish")).start(),
        ];
        let holds = gate.holds(2).await;
        assert_eq!(gate.stop(signal).await.code(), Some(0));
        for request in waiting {
            assert_eq!(request.answer().await.status, 403);
        }
        for hold in holds {
            assert_eq!(gate.show(&hold).await["state"], "interrupted");
            assert_eq!(gate.cli(&["approve", &hold]).await.code, 1);
            gate.logged(json!({"hold": hold, "decision": "interrupted"}))
                .await;
        }
        assert_eq!(site.connections(), 0);
    }
}

#[tokio::test]
async fn open_streams_and_idle_tunnels_do_not_keep_the_gate_from_stopping() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let client = gate.client();
    let _events = site.streams("/events");
    let _stream = client.get(site.url("/events")).stream().await;
    let _socket = client.websocket(&site.url("/live"), &[]).await.unwrap();
    let _idle = (client.dial().await, client.tunnel(&site.authority()).await);
    client.get(site.url("/last")).send().await;

    assert_eq!(gate.stop(Signal::TERM).await.code(), Some(0));
    assert_eq!(gate.log().await.len(), site.received().len());
}

#[tokio::test]
async fn a_write_under_way_finishes_before_the_gate_stops() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let release = site.stalls("/save");
    let save = gate.client().post(site.url("/save")).start();
    site.receives("/save").await;
    let publish = gate.client().post(site.url("/publish")).start();
    gate.hold().await;

    gate.process.signal(Signal::TERM);
    // The hold's end shows that the gate has begun to stop.
    assert_eq!(publish.answer().await.status, 403);
    release();
    save.answer().await.assert_passed();
    assert!(gate.process.exit().await.success());
    gate.logged(json!({"url": site.url("/save"), "outcome": "sent"}))
        .await;
}

#[tokio::test]
async fn the_holds_of_a_crashed_gate_cannot_be_approved() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let _publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    gate.stop(Signal::KILL).await;

    assert_eq!(gate.cli(&["approve", &hold]).await.code, 1);
    assert_eq!(gate.show(&hold).await["state"], "interrupted");
    let gate = gate.again().start().await;
    assert!(gate.pending().await.is_empty());
    assert_eq!(gate.cli(&["approve", &hold]).await.code, 1);
    gate.client().post(site.url("/save")).send().await;
    assert_eq!(site.requests(), ["POST /save"]);
}

#[tokio::test]
async fn an_approval_that_a_crash_overtakes_sends_nothing() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let _publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    gate.process.signal(Signal::STOP);
    gate.approve(&hold).await;
    gate.stop(Signal::KILL).await;

    let gate = gate.again().start().await;
    assert_eq!(gate.show(&hold).await["state"], "interrupted");
    gate.stop(Signal::TERM).await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_crash_while_sending_leaves_the_outcome_unknown_and_repeats_nothing() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let _never = (site.stalls("/save"), site.stalls("/publish"));
    let _save = gate.client().post(site.url("/save")).start();
    site.receives("/save").await;
    let _publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    gate.approve(&hold).await;
    site.receives("/publish").await;
    assert_eq!(gate.show(&hold).await["state"], "sending");
    gate.stop(Signal::KILL).await;

    let gate = gate.again().start().await;
    assert_eq!(gate.show(&hold).await["state"], "unknown");
    assert_eq!(gate.cli(&["approve", &hold]).await.code, 1);
    for path in ["/save", "/publish"] {
        gate.logged(json!({"url": site.url(path), "outcome": "unknown"}))
            .await;
    }
    gate.stop(Signal::TERM).await;
    assert_eq!(site.requests(), ["POST /save", "POST /publish"]);
}

#[tokio::test]
async fn another_gate_on_the_same_folder_leaves_a_live_hold_alone() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    gate.again().start().await.stop(Signal::TERM).await;
    gate.approve(&hold).await;
    publish.answer().await.assert_passed();
    assert_eq!(site.requests(), ["POST /publish"]);
}

#[tokio::test]
async fn a_bad_start_says_what_is_wrong() {
    let running = Gate::start().await;
    let not_pem = running.state().join("ledger.db");
    for (flag, value) in [
        ("--listen", running.proxy.as_str()),
        ("--admin", running.admin.as_str()),
        ("--upstream-ca", "no-such-file.pem"),
        ("--upstream-ca", not_pem.to_str().unwrap()),
        ("--rules", "no-such-file.toml"),
        ("--only-host", "[unclosed"),
    ] {
        let output = run(&mut Gate::with().args(&[flag, value]).command()).await;
        assert!(
            output.code == 2 && output.stderr.contains(value),
            "{output:?}"
        );
    }
    let auto_pass = Gate::with().rules("[gate]\non_timeout = 'auto_pass'");
    let output = run(&mut auto_pass.command()).await;
    assert!(
        output.code == 2 && output.stderr.contains("rules.toml:2"),
        "{output:?}"
    );
}

#[tokio::test]
async fn rust_log_turns_on_tracing() {
    let site = Origin::plain().await;
    let mut lines = Vec::new();
    for gate in [Gate::with(), Gate::with().env("RUST_LOG", "debug")] {
        let gate = gate.start().await;
        gate.client().get(site.url("/")).send().await;
        gate.stop(Signal::TERM).await;
        assert_eq!(gate.process.stdout(), "");
        lines.push(gate.process.stderr().matches("DEBUG").count());
    }
    assert!(lines[0] == 0 && lines[1] > 0, "{lines:?}");
}

#[tokio::test]
async fn help_has_examples_and_bad_usage_exits_2() {
    let folder = tempfile::tempdir().unwrap();
    let state = folder.path().join("state");
    for command in [&[][..], &["serve"], &["log"]] {
        let help = run(writegate(&state).args(command).arg("--help"))
            .await
            .ok();
        assert!(help.contains("Example"), "{help}");
    }
    for usage in [
        &["approve"][..],
        &["approve", "--all"],
        &["log", "--format", "xml"],
    ] {
        assert_eq!(run(writegate(&state).args(usage)).await.code, 2);
    }
    assert!(!state.exists());
}

#[tokio::test]
async fn the_environment_can_name_the_state_folder() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let _publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    let mut pending = std::process::Command::new(env!("CARGO_BIN_EXE_writegate"));
    pending.arg("pending").env("WRITEGATE_STATE", gate.state());
    assert!(run(&mut pending).await.ok().contains(&hold));
}
