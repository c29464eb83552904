//! `writegate log` in its five formats.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Gate, Origin, Process, eventually, writegate};

/// A gate that has seen a read, a write and a request that it blocked.
async fn after_traffic() -> (Origin, Gate) {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    gate.client().get(site.url("/list")).send().await;
    gate.logged(json!({"method": "GET", "outcome": "sent"}))
        .await;
    let save = gate.client().post(site.url("/save")).form("title=Hi");
    save.send().await;
    gate.logged(json!({"method": "POST", "outcome": "sent"}))
        .await;
    gate.client().post(site.url("/frobnicate")).send().await;
    gate.logged(json!({"decision": "blocked"})).await;
    (site, gate)
}

async fn log_as(gate: &Gate, format: &str) -> String {
    gate.cli(&["log", "--format", format]).await.ok()
}

fn csv_rows(text: &str) -> Vec<HashMap<String, String>> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

#[tokio::test]
async fn every_format_lists_the_same_requests_in_order() {
    let (site, gate) = after_traffic().await;
    let urls = ["/list", "/save", "/frobnicate"].map(|path| site.url(path));

    let json = gate.log().await;
    assert!(json.iter().map(|line| &line["url"]).eq(&urls), "{json:#?}");

    let csv = csv_rows(&log_as(&gate, "csv").await);
    assert!(csv.iter().map(|row| &row["url"]).eq(&urls), "{csv:#?}");
    assert_eq!(csv[2]["decision"], "blocked");

    let har = gate.cli(&["log", "--format", "har"]).await.json();
    assert_eq!(har["log"]["version"], "1.2");
    let entries = har["log"]["entries"].as_array().unwrap();
    assert!(entries.iter().map(|it| &it["request"]["url"]).eq(&urls));
    assert_eq!(entries[1]["response"]["status"], 200);

    let text = log_as(&gate, "text").await;
    let places = urls.map(|url| text.find(&url).expect(&text));
    assert!(places.is_sorted(), "{text}");
    assert_eq!(gate.cli(&["log"]).await.ok(), text);

    let logfmt = log_as(&gate, "logfmt").await;
    let sent: Vec<_> = logfmt
        .lines()
        .map(|it| it.contains(" write_request=POST"))
        .collect();
    assert_eq!(sent, [false, true, false], "{logfmt}");
}

#[tokio::test]
async fn logfmt_tells_a_stopped_request_from_a_sent_one() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let call = gate.client().post(site.url("/admin/articles/123/publish"));
    let page = site.url("/admin/articles/123");
    let _publish = call.header("referer", &page).start();
    let hold = gate.hold().await;

    let stopped = log_as(&gate, "logfmt").await;
    let (time, rest) = stopped.split_once(' ').unwrap();
    assert!(time.starts_with("ts="), "{stopped}");
    let expected = "task_id=default step=none risk=irreversible gate=blocked \
        url_before=/admin/articles/123 url_after=/admin/articles/123 \
        write_request=none status=pending_human";
    assert!(rest.starts_with(expected), "{stopped}");

    gate.approve(&hold).await;
    gate.logged(json!({"outcome": "sent"})).await;
    let all = log_as(&gate, "logfmt").await;
    assert_eq!(all.matches(" write_request=POST").count(), 1, "{all}");
}

#[tokio::test]
async fn an_empty_log_is_valid_in_every_format() {
    let gate = Gate::start().await;
    assert!(gate.log().await.is_empty());
    assert_eq!(log_as(&gate, "logfmt").await, "");
    assert!(csv_rows(&log_as(&gate, "csv").await).is_empty());
    let har = gate.cli(&["log", "--format", "har"]).await.json();
    assert_eq!(har["log"]["entries"], json!([]));
}

#[tokio::test]
async fn the_log_can_be_narrowed_to_a_task() {
    let (_site, gate) = after_traffic().await;
    for (task, count) in [("default", 3), ("another", 0)] {
        let output = gate.cli(&["log", "--format", "json", "--task", task]).await;
        assert_eq!(output.json_lines().len(), count);
    }
}

#[tokio::test]
async fn follow_prints_the_past_and_then_each_new_request_once() {
    let (site, gate) = after_traffic().await;
    let args = ["log", "--follow", "--format", "json"];
    let follower = Process::spawn(writegate(&gate.state()).args(args));
    follower.prints("/frobnicate").await;
    for path in ["/later/save", "/last/save"] {
        gate.client().post(site.url(path)).send().await;
        follower.prints(path).await;
    }
    // A request that is caught under way is printed as `sending` too, before its outcome.
    let settled = eventually("five outcomes", async || {
        let output = follower.stdout();
        let lines = output
            .lines()
            .map(|line| serde_json::from_str(line).unwrap());
        let lines: Vec<Value> = lines
            .filter(|line: &Value| line["outcome"] != "sending")
            .collect();
        (lines.len() >= 5).then_some(lines)
    });
    assert_eq!(settled.await, gate.log().await);
}

#[tokio::test]
async fn traffic_cannot_put_a_formula_in_a_spreadsheet() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let formulas = ["=1+1", "+1+1", "-1+1", "@SUM(1+1)", "\t=1+1"];
    for formula in formulas {
        let call = gate.client().post(site.url("/publish"));
        let call = call.header("content-type", "text/plain");
        let publish = call.header("referer", formula).body(formula).start();
        let reason = format!("--reason={formula}");
        gate.cli(&["deny", &gate.hold().await, &reason]).await.ok();
        publish.answer().await;
    }
    let rows = csv_rows(&log_as(&gate, "csv").await);
    let cells = || rows.iter().flat_map(HashMap::values);
    assert!(cells().filter(|cell| cell.contains("1+1")).count() >= formulas.len());
    for cell in cells() {
        assert!(
            !cell.starts_with(['=', '+', '-', '@', '\t', '\r']),
            "{cell}"
        );
    }
}

#[tokio::test]
async fn traffic_cannot_put_escapes_or_lines_of_its_own_on_a_terminal() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let text = "marker\x1b[2J\x07\u{9b}31m\u{202e}\r\nforged line";
    let encoded: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let url = site.url(&format!("/{encoded}/publish?q={encoded}"));
    let call = gate
        .client()
        .post(url)
        .json(json!({"title": text, text: 1}));
    let publish = call.start();
    let hold = gate.hold().await;
    let mut screens = vec![gate.cli(&["pending"]).await.ok()];
    screens.push(gate.cli(&["deny", &hold, "--reason", text]).await.ok());
    publish.answer().await;
    gate.process.announces(&hold).await;
    screens.extend([
        gate.cli(&["show", &hold]).await.ok(),
        log_as(&gate, "text").await,
        log_as(&gate, "logfmt").await,
        log_as(&gate, "csv").await,
        gate.process.stderr(),
    ]);
    assert!(screens[2].contains("marker"), "{}", screens[2]);
    for screen in screens {
        let raw = ['\x1b', '\x07', '\u{9b}', '\u{202e}'];
        assert!(!screen.contains(raw), "{screen:?}");
        let forged = |line: &str| line.trim_start().starts_with("forged line");
        assert!(!screen.lines().any(forged), "{screen:?}");
    }
}
