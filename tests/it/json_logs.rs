//! `--log-format json`

use std::fs;

use serde_json::Value;

use crate::support::{Client, Gate, Origin, Process, Signal, eventually, run, writegate};

fn events(stderr: &str) -> Vec<Value> {
    let parse = |line| {
        let event: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}"));
        for name in ["timestamp", "level", "message"] {
            assert!(event[name].is_string(), "{line}");
        }
        event
    };
    stderr.lines().map(parse).collect()
}

async fn event(process: &Process, name: &str) -> Value {
    eventually(&format!("the event {name}"), async || {
        let mut events = events(&process.stderr()).into_iter();
        events.find(|event| event["event"] == name)
    })
    .await
}

#[tokio::test]
async fn every_line_of_a_gate_is_json_and_none_holds_a_secret() {
    let site = Origin::tls().await;
    let setup = Gate::with()
        .rules(
            "[[rule]]\nid = 'publish'\ntier = 'irreversible'\nsummary = 'Publish {fields.title}'",
        )
        .args(&["--notify-command", "echo told; echo warned >&2"])
        .args(&["--log-format", "json"])
        .env("RUST_LOG", "trace");
    let gate = Process::spawn(&mut setup.command());
    let started = event(&gate, "started").await;
    let text = |name: &str| started[name].as_str().unwrap();
    let state = std::path::Path::new(text("state"));
    let client = Client::new(&text("proxy")["http://".len()..], text("ca").as_ref());

    let publish = client.post(site.url("/publish?token=s3cr3t"));
    let publish = publish.header("cookie", "sid=s3cr3t");
    let publish = publish.form("title=a%22%0A%7B%1Bb&password=s3cr3t").start();
    let held = event(&gate, "hold.pending").await;
    assert!(held["method"] == "POST" && held["rule"] == "publish");
    event(&gate, "notify.output").await;
    let hold = held["hold"].as_str().unwrap();
    run(writegate(state).args(["approve", hold])).await.ok();
    publish.answer().await.assert_passed();
    let ended = event(&gate, "hold.ended").await;
    assert!(
        ended["state"] == "sent" && ended["status"] == 200,
        "{ended}"
    );
    gate.signal(Signal::TERM);
    assert!(gate.exit().await.success());

    let token = fs::read_to_string(state.join("approver.token")).unwrap();
    let all = Value::from(events(&gate.stderr())).to_string();
    assert!(
        !all.contains("s3cr3t") && !all.contains(token.trim()),
        "{all}"
    );
    assert!(all.contains("told") && all.contains("warned"), "{all}");
}

#[tokio::test]
async fn a_console_alone_logs_its_address_without_the_token() {
    let state = tempfile::tempdir().unwrap();
    let mut command = writegate(state.path());
    command
        .env("WRITEGATE_LOG_FORMAT", "JSON")
        .env("RUST_LOG", "off");
    let console = Process::spawn(command.args(["console", "--admin", "127.0.0.1:0"]));
    let started = event(&console, "started").await;
    assert!(started["console"].is_string() && !started.to_string().contains("token"));
}

#[tokio::test]
async fn a_start_that_fails_says_why_in_json() {
    for (flags, cause) in [
        (["--rules", "missing.toml"], "missing.toml"),
        (["--retain", "soon"], "--retain"),
    ] {
        let setup = Gate::with().args(&flags).args(&["--log-format=json"]);
        let failed = run(&mut setup.command()).await;
        let events = events(&failed.stderr);
        assert_eq!((failed.code, events.len()), (2, 1), "{failed:?}");
        assert!(events[0]["level"] == "ERROR" && failed.stderr.contains(cause));
    }
}
