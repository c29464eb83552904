//! `verify --origin-log`: the site's own record against the ledger.

use std::fs;
use std::io::Write;
use std::process::Command;

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{Gate, Origin, Process, Signal, eventually, raw, writegate};
use crate::verify::{failed, verify};

fn line(minutes_ago: i64, request: &str) -> String {
    let time = (Timestamp::now() - minutes_ago.minutes()).strftime("%d/%b/%Y:%H:%M:%S %z");
    format!("127.0.0.1 - - [{time}] \"{request} HTTP/1.1\" 200 2\n")
}

fn save(gate: &Gate, name: &str, bytes: impl AsRef<[u8]>) -> String {
    let path = gate.state().join(name);
    fs::write(&path, bytes).unwrap();
    path.display().to_string()
}

fn escaped(found: &Value) -> Vec<u64> {
    let writes = found["origin_log"]["escaped"].as_array().unwrap().iter();
    writes
        .map(|write| write["line"].as_u64().unwrap())
        .collect()
}

#[tokio::test]
async fn each_send_accounts_for_one_line_and_the_nearest() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    gate.client().post(site.url("/save")).send().await;
    let lines = [
        (60, "POST /save"),
        (0, "POST /save"),
        (0, "GET /"),
        (-60, "PUT /save"),
    ];
    let log = save(&gate, "log", lines.map(|(age, it)| line(age, it)).concat());
    for (more, wanted, passes) in [
        (&[][..], &[1, 4][..], false),
        (&["--since", "30m"], &[4], false),
        (&["--since", "30m", "--until", "0s"], &[], true),
        (&["--until", "30m"], &[1], false),
        (&["--until", "90m"], &[], false),
        (&["--expect-host", "other.test"], &[1, 2, 4], false),
    ] {
        let found = verify(&gate, &[&["--origin-log", &log], more].concat()).await;
        assert_eq!(escaped(&found), wanted, "{more:?}");
        assert_eq!(found["ok"], passes, "{more:?}");
    }
    let log = save(&gate, "log", line(60, "POST /save"));
    let found = verify(&gate, &["--origin-log", &log]).await;
    assert_eq!(found["ok"], false);
    assert_eq!(found["origin_log"]["far_apart"], json!([1]));
}

#[tokio::test]
async fn what_the_gate_stopped_accounts_for_nothing_even_as_a_get() {
    let site = Origin::plain().await;
    let gate = Gate::with()
        .rules("[[rule]]\nid = 'wipe'\ntier = 'block'\npaths = '/wipe'")
        .start()
        .await;
    gate.client().get(site.url("/wipe")).send().await;
    gate.client().post(site.url("/wipe")).send().await;
    gate.client().get("http://elsewhere.invalid/").send().await;
    gate.stop(Signal::TERM).await;
    assert_eq!(site.connections(), 0);
    let lines = ["GET /", "GET /wipe", "POST /wipe"].map(|it| line(0, it));
    let log = save(&gate, "log", lines.concat());
    assert_eq!(
        escaped(&verify(&gate, &["--origin-log", &log]).await),
        [2, 3]
    );
}

#[tokio::test]
async fn a_log_may_be_zipped_or_piped_and_an_unreadable_line_is_named() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    gate.client().post(site.url("/save")).send().await;
    let text = format!(
        "\u{feff}{}\r\n{}",
        line(0, "POST /save"),
        line(0, "DELETE /1")
    );
    let mut zip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zip.write_all(text.as_bytes()).unwrap();
    let log = save(&gate, "log.gz", zip.finish().unwrap());
    assert_eq!(escaped(&verify(&gate, &["--origin-log", &log]).await), [3]);

    let piped = Process::spawn(writegate(&gate.state()).args(["verify", "--origin-log", "-"]));
    piped.type_line(&(text + "password=hunter2"));
    assert_eq!(piped.exit().await.code(), Some(2));
    assert!(piped.stderr().contains("standard input:4") && !piped.stderr().contains("hunter2"));
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_write_sent_around_the_gate_is_found_in_the_logs_of_nginx() {
    let folder = tempfile::tempdir().unwrap();
    let gate = Gate::start().await;
    let address = TcpListener::bind("127.0.0.1:0")
        .await
        .unwrap()
        .local_addr()
        .unwrap();
    let config = include_str!("../fixtures/nginx.conf").replace("ADDRESS", &address.to_string());
    fs::write(folder.path().join("nginx.conf"), config).unwrap();
    let mut command = Command::new(which::which("nginx").unwrap_or("/usr/sbin/nginx".into()));
    command
        .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
        .arg(folder.path());
    let _nginx = Process::spawn(&mut command);
    eventually("nginx", async || TcpStream::connect(address).await.ok()).await;
    let send = async |to: &str, request: &str| {
        let mut stream: raw::Stream = Box::new(TcpStream::connect(to).await.unwrap());
        let head = format!("{request} HTTP/1.1\r\nHost: {address}\r\nContent-Length: 0\r\n\r\n");
        raw::status_of(&mut stream, head).await.unwrap()
    };
    let logs = async |lines: usize| {
        let logs = ["combined.log", "json.log"].map(|name| folder.path().join(name));
        let is_written = |log| fs::read_to_string(log).unwrap().lines().count() == lines;
        eventually("nginx to log", async || {
            logs.iter().all(is_written).then_some(())
        })
        .await;
        logs.map(|log| log.display().to_string())
    };

    let long = format!("/save?q={}", "a.".repeat(1500));
    for target in ["/save", "/save?token=hunter2", "/é/save?q=a\\b", &long] {
        assert_eq!(
            send(&gate.proxy, &format!("POST http://{address}{target}")).await,
            200
        );
    }
    let direct = address.to_string();
    assert_eq!(send(&direct, "GET /").await, 200);
    assert_eq!(send(&direct, "\u{16}\u{3}").await, 400);
    for log in logs(6).await {
        let found = verify(&gate, &["--origin-log", &log]).await;
        assert_eq!(found["ok"], true, "{found:#}");
        assert_eq!(found["origin_log"]["writes"], 4);
    }

    assert_eq!(send(&direct, "DELETE /articles/1?token=hunter2").await, 200);
    for log in logs(7).await {
        let found = verify(&gate, &["--origin-log", &log]).await;
        assert_eq!(
            (failed(&found), escaped(&found)),
            (vec!["origin-log"], vec![7])
        );
        for format in ["text", "json", "junit"] {
            let output = gate
                .cli(&["verify", "--origin-log", &log, "--format", format])
                .await;
            assert!(
                output
                    .stdout
                    .contains("line 7: DELETE /articles/1?token=[redacted]")
            );
            assert!(output.code == 1 && !output.stdout.contains("hunter2"));
        }
    }
}
