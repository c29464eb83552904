//! `writegate log` in its five formats, and the filters that it shares with the API.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Gate, Origin, Process, Signal, eventually, writegate};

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

/// What `log` finds with these filters, which the API must find too.
async fn found(gate: &Gate, filters: &[(&str, &str)]) -> Vec<Value> {
    let flag = |(name, value): &(&str, &str)| match *value {
        "true" => format!("--{name}"),
        _ => format!("--{name}={value}"),
    };
    let flags: Vec<_> = filters.iter().map(flag).collect();
    let mut args = vec!["log", "--json"];
    args.extend(flags.iter().map(String::as_str));
    let lines = gate.cli(&args).await.json_lines();

    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(filters)
        .finish();
    let (mut ids, _) = page_through(gate, &query).await;
    ids.reverse();
    assert!(lines.iter().map(|line| &line["id"]).eq(&ids), "{query}");
    lines
}

/// The ids that the API gives, newest first, and in how many answers.
async fn page_through(gate: &Gate, query: &str) -> (Vec<Value>, usize) {
    let mut ids = Vec::new();
    let mut before = String::new();
    for answers in 1.. {
        let path = format!("/api/entries?{query}&before={before}");
        let page = gate.api().get(&path).await;
        let entries = page["entries"].as_array().unwrap();
        ids.extend(entries.iter().map(|entry| entry["id"].clone()));
        if page["next"].is_null() {
            return (ids, answers);
        }
        before = page["next"].to_string();
    }
    unreachable!()
}

fn column(lines: &[Value], name: &str) -> Vec<String> {
    let text = |line: &Value| line[name].as_str().unwrap().to_owned();
    lines.iter().map(text).collect()
}

#[tokio::test]
async fn the_log_and_the_api_search_text_literally_and_in_any_case() {
    let site = Origin::plain().await;
    let gate = Gate::with().saving_anything().start().await;
    let client = gate.client();
    let read = "/docs/%C3%89t%C3%A9?q=two+words";
    client.get(site.url(read)).send().await;
    let middle = gate.logged(json!({"outcome": "sent"})).await;
    let middle = middle["ts"].as_str().unwrap();
    let fields = json!({"title": "50% \"Off\" 价格", "a_b": "C:\\x", "password": "hunter2"});
    client.post(site.url("/save")).json(fields).send().await;
    let query = json!({"query": "query ListPosts { posts { id } }"});
    client.post(site.url("/graphql")).json(query).send().await;
    client.post(site.url("/odd")).form("aXb=1").send().await;
    gate.logged(json!({"decision": "blocked"})).await;
    let sent = [&format!("GET {read}"), "POST /save", "POST /graphql"];
    assert_eq!(site.requests(), sent);

    for (name, value, paths) in [
        ("text", "TITLE=50% \"off\" 价", &["/save"][..]),
        ("text", "c:\\X", &["/save"]),
        ("text", "a_b", &["/save"]),
        ("text", "5%off", &[]),
        ("text", ".*", &[]),
        ("text", "' OR 1=1 --", &[]),
        ("text", "hunter2", &[]),
        ("text", "decision", &[]),
        ("text", "two words", &[read]),
        ("path", "/éTÉ", &[read]),
        ("path", "%c3%89t", &[read]),
        ("path", "127.0.0.1", &[]),
        ("method", "get", &[read]),
        ("method", "POS", &[]),
        ("operation", "POSTS", &["/graphql"]),
        ("operation", "save", &[]),
        ("changes", "true", &["/save", "/odd"]),
        ("until", middle, &[read]),
        ("since", middle, &[read, "/save", "/graphql", "/odd"]),
        ("until", "1h", &[]),
        ("tier", "write", &["/save"]),
        ("host", "elsewhere.test", &[]),
    ] {
        let urls = column(&found(&gate, &[(name, value)]).await, "url");
        let expected: Vec<_> = paths.iter().map(|path| site.url(path)).collect();
        assert_eq!(urls, expected, "{name}={value}");
    }

    for (flag, value) in [("--since", "soon"), ("--text", &"x".repeat(201))] {
        let refused = gate.cli(&["log", flag, value]).await;
        assert!(refused.code == 2 && refused.stderr.contains(flag));
    }
}

#[tokio::test]
async fn paging_reaches_the_start_with_nothing_missed_or_repeated() {
    let (site, gate) = after_traffic().await;
    // Copies of the read, more than a scan takes in one step, and then a gap as pruning leaves.
    gate.sql(
        "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 4100)
        INSERT INTO entries (id, run, seq, body, hash, task, host, tier, decision, outcome)
        SELECT 1000000000 + n, run, seq, body, hash, task, host, tier, decision, outcome
        FROM copies, entries WHERE tier = 'read' AND outcome = 'sent'",
    );
    let oldest = found(&gate, &[("text", "title=hi")]).await;
    assert_eq!(column(&oldest, "url"), [site.url("/save")]);
    let reads = found(&gate, &[("path", "/list"), ("since", "1d")]).await;
    assert_eq!(reads.len(), 4101);
    let (ids, answers) = page_through(&gate, "limit=1000").await;
    assert_eq!((ids.len(), answers), (4103, 5));
}

#[tokio::test]
async fn latest_lists_a_request_once_as_it_stands_even_after_a_crash() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let publish = |path| gate.client().post(site.url(path)).start();
    let approved = publish("/1/publish");
    gate.approve(&gate.hold().await).await;
    approved.answer().await.assert_passed();
    gate.logged(json!({"outcome": "sent"})).await;
    let _held = [publish("/2/publish"), publish("/3/publish")];
    gate.holds(2).await;

    let latest = ("latest", "true");
    let pending = ("decision", "pending");
    let decisions = async |gate: &Gate, filters: &[(&str, &str)]| {
        column(&found(gate, filters).await, "decision")
    };
    assert_eq!(decisions(&gate, &[pending]).await.len(), 3);
    assert_eq!(decisions(&gate, &[latest, pending]).await.len(), 2);
    let now = decisions(&gate, &[latest]).await;
    assert_eq!(now, ["approved", "pending", "pending"]);

    gate.stop(Signal::KILL).await;
    let ended = ["approved", "interrupted", "interrupted"];
    let lines = gate.cli(&["log", "--json", "--latest"]).await.json_lines();
    assert_eq!(column(&lines, "decision"), ended);
    let gate = gate.again().start().await;
    gate.logged(json!({"decision": "interrupted"})).await;
    assert_eq!(decisions(&gate, &[latest]).await, ended);
    assert!(decisions(&gate, &[latest, pending]).await.is_empty());
    assert_eq!(site.requests(), ["POST /1/publish"]);
}

#[tokio::test]
async fn a_failure_has_the_sites_words_unless_they_could_quote_a_secret() {
    let site = Origin::plain().await;
    let gate = Gate::with().saving_anything().start().await;
    let answer = br#"{"ok": false, "error": "Not for swordfish99"}"#;
    let as_json = [("content-type", "application/json")];
    site.answers("/save", 200, &as_json, answer);
    let save = |form| gate.client().post(site.url("/save")).form(form);
    save("title=1").send().await;
    save("password=swordfish99").send().await;
    let with_cookie = save("title=3").header("cookie", "sid=swordfish99");
    with_cookie.send().await;
    assert_eq!(site.received().len(), 3);

    let lines = eventually("three failures", async || {
        let lines = gate.cli(&["log", "--json", "--latest"]).await.json_lines();
        let failed = lines.iter().filter(|line| line["failure"].is_string());
        (failed.count() == 3).then_some(lines)
    });
    let failures = column(&lines.await, "failure");
    let quotes = failures.iter().map(|it| it.contains("Not for swordfish99"));
    assert!(quotes.eq([true, false, false]), "{failures:?}");
    let page = gate.api().get("/api/entries").await;
    assert_eq!(page["entries"][2]["failure"], failures[0]);
    gate.cli(&["verify"]).await.ok();
}
