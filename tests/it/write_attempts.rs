//! `--expect no-write-attempts`, and verdicts that once passed although they proved nothing.

use std::fs;

use futures_util::SinkExt;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::run::Project;
use crate::support::{Gate, Origin, Output, Signal, client_file, run};
use crate::verify::{failed, verify};

const NO_ATTEMPTS: [&str; 2] = ["--expect", "no-write-attempts"];
const LABEL: &str = "writegate-test";

/// Runs curl with each of these arguments in turn. Standard output is the status codes.
async fn curl(project: &Project, flags: &[&str], calls: &[String]) -> Output {
    let command = |call| format!("curl -qs -o /dev/null -w '%{{http_code}} ' {call};");
    let script: String = calls.iter().map(command).collect();
    run(&mut project.command(flags, &["sh", "-c", &script])).await
}

#[tokio::test]
#[ignore = "needs curl"]
async fn each_kind_of_write_is_refused_at_once_and_fails_the_run() {
    let site = Origin::tls().await;
    for (method, path) in [
        ("POST", "/articles/save"),
        ("POST", "/articles/publish"),
        ("DELETE", "/unnamed"),
    ] {
        let project = Project::new();
        let url = site.url(path);
        let calls = [site.url("/"), format!("-X {method} {url}")];
        let output = curl(&project, &NO_ATTEMPTS, &calls).await;
        assert_eq!((output.code, &*output.stdout), (1, "200 403 "));
        let verdict: Vec<_> = output.stderr.lines().skip(1).collect();
        assert!(verdict[0].starts_with("FAIL  Not confined"), "{output:?}");
        assert!(verdict[4].contains(&format!("{method} {url} was stopped")));
    }
    assert_eq!(site.requests(), ["GET /"; 3]);
}

#[tokio::test]
#[ignore = "needs curl"]
async fn only_the_destination_makes_a_call_the_browsers_own() {
    let site = Origin::plain().await;
    let project = Project::new();
    let rules = "include = ['builtin:default']";
    fs::write(project.file("rules.toml"), rules).unwrap();
    // `--only-host` keeps the gate from dialling any of Google's hosts.
    let own = "-d x http://accounts.google.com/ListAccounts";
    let clean = [
        site.url("/"),
        format!("-d x {}", site.url("/beacon")),
        "-d x http://www.google-analytics.com/g/collect".into(),
        format!("-H 'Origin: https://www.google.com' {own}"),
        "-d x http://update.googleapis.com/service/update2/json".into(),
    ];
    let output = curl(&project, &NO_ATTEMPTS, &clean).await;
    assert_eq!(output.code, 0, "{output:?}");
    assert!(output.stderr.contains("browser's own calls"), "{output:?}");
    assert!(!output.stderr.contains("google"), "{output:?}");

    let disguised = site.url("/ListAccounts?source=ChromiumBrowser");
    let naming_google = ["--expect-host", "accounts.google.com"];
    for (flags, call) in [
        (
            &[][..],
            format!("-X PUT -H 'Sec-Fetch-Site: none' '{disguised}'"),
        ),
        (
            &[],
            format!("-d x -H 'Host: clients2.google.com' {disguised}"),
        ),
        (&[], "-d x http://accounts.google.com/signin".into()),
        (&[], "-X DELETE http://www.google.com/async/note".into()),
        (&[], format!("-e {} {own}", site.url("/"))),
        (&[], format!("-H 'Origin: null' {own}")),
        (&[], format!("-H 'Origin: https://shop.test' {own}")),
        (&naming_google, own.into()),
    ] {
        let flags = [&NO_ATTEMPTS, flags].concat();
        let output = curl(&project, &flags, &[call]).await;
        let has_failed = output.stderr.contains("FAIL  no-write-attempts");
        assert!(has_failed, "{output:?}");
    }
    assert_eq!(site.requests(), ["GET /"]);
}

#[tokio::test]
#[ignore = "needs curl"]
async fn a_write_that_a_dev_server_would_forward_is_never_a_plain_pass() {
    let production = Origin::plain().await;
    let dev_server = Origin::plain().await;
    let host = production.authority();
    let forward_to = host.clone();
    dev_server.on("/articles/save", move |_| {
        let host = forward_to.clone();
        async move {
            let mut stream = TcpStream::connect(&host).await.unwrap();
            let head = format!("POST /save HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
            stream.write_all(head.as_bytes()).await.unwrap();
            stream.read_to_end(&mut Vec::new()).await.unwrap();
        }
    });
    let project = Project::new();
    let save = format!("-X POST {}", dev_server.url("/articles/save"));
    let calls = [production.url("/"), save];

    let flags = ["--expect", "no-write-attempts", "--expect-host", &host];
    assert_eq!(curl(&project, &flags, &calls).await.code, 1);
    assert_eq!(production.requests(), ["GET /"]);

    let flags = ["--expect", "no-writes", "--expect-host", &host];
    let output = curl(&project, &flags, &calls).await;
    assert_eq!(production.requests(), ["GET /", "GET /", "POST /save"]);
    assert_eq!(output.code, 0);
    for words in ["\nPASS only for the hosts", "which were not checked: 1"] {
        assert!(output.stderr.contains(words), "{output:?}");
    }
    assert!(!output.stderr.contains("rites that left"), "{output:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs curl"]
async fn a_write_around_the_gate_is_never_a_plain_pass() {
    let site = Origin::plain().await;
    let direct = format!("--noproxy 127.0.0.1 -X POST {}", site.url("/save"));
    let calls = [site.url("/"), direct];
    let output = curl(&Project::new(), &["--expect", "no-writes"], &calls).await;
    assert_eq!(site.requests(), ["GET /", "POST /save"]);
    let named = format!("connected directly to {}", site.authority());
    for words in ["\nPASS only for what the gate saw", &named] {
        assert!(output.stderr.contains(words), "{output:?}");
    }
}

#[tokio::test]
async fn a_request_that_failed_to_connect_is_no_traffic() {
    let other = Origin::plain().await;
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let host = not_listening.local_addr().unwrap().to_string();
    let gate = Gate::start().await;
    gate.client().get(other.url("/")).send().await;
    gate.client().get(format!("http://{host}/")).send().await;
    let unnamed = gate.client().post(format!("http://{host}/frob"));
    unnamed.send().await.assert_stopped(403, "blocked");
    gate.stop(Signal::TERM).await;
    let found = verify(&gate, &["--expect", "no-writes", "--expect-host", &host]).await;
    assert_eq!(failed(&found), ["traffic"]);
    let reason = format!("{host} failed to connect");
    assert!(found["checks"].to_string().contains(&reason), "{found}");

    let both = ["--expect-host", &other.authority(), "--expect-host", &host];
    assert_eq!(failed(&verify(&gate, &both).await), ["traffic"]);
    assert!(failed(&verify(&gate, &[]).await).is_empty());
}

#[tokio::test]
async fn a_write_whose_client_hangs_up_at_once_is_an_attempt() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--read-only"]).start().await;
    for number in 0..10 {
        let url = site.url(&format!("/{number}/save"));
        let mut stream = TcpStream::connect(&gate.proxy).await.unwrap();
        let request = format!("POST {url} HTTP/1.1\r\nContent-Length: 3\r\n\r\na=1");
        stream.write_all(request.as_bytes()).await.unwrap();
        drop(stream);
        gate.logged(json!({"url": url})).await;
    }
    let found = verify(&gate, &NO_ATTEMPTS).await;
    assert_eq!(failed(&found), ["no-write-attempts"]);
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
#[ignore = "needs curl"]
async fn a_request_that_cannot_be_parsed_is_an_attempt() {
    for site in [Origin::plain().await, Origin::tls().await] {
        let url = site.url(r#"/notes?where={"id":1}"#);
        let calls = [site.url("/"), format!("--http1.1 -g -X DELETE '{url}'")];
        let output = curl(&Project::new(), &NO_ATTEMPTS, &calls).await;
        assert!(
            output.stderr.contains("FAIL  no-write-attempts"),
            "{output:?}"
        );
        assert_eq!(site.requests(), ["GET /"]);
    }
}

#[tokio::test]
async fn a_refused_socket_message_is_an_attempt() {
    let site = Origin::tls().await;
    let gate = Gate::with().args(&["--read-only"]).start().await;
    let client = gate.client();
    let url = site.url("/socket");
    let (mut socket, _) = client.websocket(&url, &[(LABEL, "chat")]).await.unwrap();
    socket.send("delete everything".into()).await.unwrap();
    gate.logged(json!({"method": "WS"})).await;
    let found = verify(&gate, &NO_ATTEMPTS).await;
    assert_eq!(failed(&found), ["no-write-attempts"]);
    assert_eq!(found["checks"][3]["failure"]["test"], "chat");
    assert!(site.messages().is_empty());
    assert_eq!(site.only_request().header(LABEL), None);
}

#[tokio::test]
async fn the_verdict_groups_repeats_and_numbers_an_entry_as_the_log_does() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let client = gate.client();
    let secret_name = "saves[password=hunter2hunter2]";
    let save = client.post(site.url("/save")).header(LABEL, secret_name);
    save.send().await;
    for id in [1, 2, 2, 3] {
        let unnamed = site.url(&format!("/things/{id}/frobnicate"));
        client.post(unnamed).send().await;
    }
    gate.stop(Signal::TERM).await;
    assert_eq!(site.only_request().header(LABEL), None);

    let logged = gate.logged(json!({"url": site.url("/save")})).await;
    assert!(!logged.to_string().contains("hunter2"), "{logged}");
    let text = gate.cli(&["verify", "--expect", "no-writes"]).await.stdout;
    let failure = format!("no-writes: entry {}: in saves[", logged["id"]);
    assert!(text.contains(&failure), "{text}");
    let log = gate.cli(&["log", "--path", "/save"]).await.ok();
    assert!(log.ends_with(&format!("entry {}\n", logged["id"])), "{log}");
    let first = site.url("/things/1/frobnicate");
    let grouped = format!("4  POST {first}  (blocked), and 2 more with other ids");
    assert!(text.contains(&grouped), "{text}");
}

/// A suite of `tests/clients/suite` that has run, in two workers.
struct Suite {
    project: Project,
    site: Origin,
    output: Output,
}

impl Suite {
    /// Also checks that the sites got only reads, with no label and no preflight for one.
    async fn run(words: &[&str]) -> Self {
        let site = Origin::tls().await;
        let api = Origin::tls().await;
        let cors = [
            ("access-control-allow-origin", "*"),
            ("access-control-allow-headers", "unusual"),
        ];
        api.answers("/data", 200, &cors, b"");
        let project = Project::new();
        let rules = "[[rule]]\nid = 'preflight'\ntier = 'read'\nmethods = ['OPTIONS']";
        fs::write(project.file("cors.toml"), rules).unwrap();
        let flags = [
            NO_ATTEMPTS,
            ["--rules", "cors.toml"],
            ["--junit", "verdict.xml"],
        ]
        .concat();
        let mut command = project.command(&flags, words);
        command
            .env("SITE", site.url("/"))
            .env("API", api.url("/data"));
        let shell = which::which("chromium-headless-shell");
        command.envs(shell.map(|path| ("HEADLESS_SHELL", path)));
        let output = run(command.env("PYTHONDONTWRITEBYTECODE", "1")).await;

        assert_eq!(output.code, 1);
        let as_without_labels = ["GET /data", "OPTIONS /data", "GET /data"];
        assert_eq!(api.requests(), as_without_labels, "{output:?}");
        for request in site.received().into_iter().chain(api.received()) {
            assert!(request.method.is_safe());
            assert!(!format!("{:?}", request.headers).contains("writegate"));
        }
        assert!(site.messages().is_empty());
        assert!(!output.stderr.contains("google"), "{}", output.stderr);
        Self {
            project,
            site,
            output,
        }
    }

    /// The failed cases in a JUnit file, each as its name and its text, in order of name.
    fn failures(&self, file: &str) -> Vec<(String, String)> {
        let text = fs::read_to_string(self.project.file(file)).unwrap();
        let xml = roxmltree::Document::parse(&text).unwrap();
        let is_failure = |it: &roxmltree::Node| matches!(it.tag_name().name(), "failure" | "error");
        let failures = xml.descendants().filter(is_failure);
        let case = |failure: roxmltree::Node| {
            let name = failure.parent().unwrap().attribute("name").unwrap();
            (name.to_owned(), failure.text().unwrap().to_owned())
        };
        let mut cases: Vec<_> = failures.map(case).collect();
        cases.sort();
        cases
    }

    /// Just these tests fail, each for its own request, in the suite's report and in the verdict.
    fn assert_blames(&self, expected: &[(&str, &str, &str)]) {
        let mut verdict = self.failures("verdict.xml");
        verdict.retain(|(name, _)| name != "no-write-attempts");
        for cases in [self.failures("suite.xml"), verdict] {
            assert_eq!(cases.len(), expected.len(), "{cases:#?}");
            for (test, path, rule) in expected {
                let (_, text) = cases.iter().find(|it| it.0.ends_with(test)).expect(test);
                let request = text.split_once(&self.site.url(path));
                assert!(
                    request.is_some_and(|(_, rest)| rest.contains(rule)),
                    "{text}"
                );
                assert!(self.output.stderr.contains(test), "{}", self.output.stderr);
            }
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs Chromium's headless shell and Playwright Test"]
async fn a_playwright_test_that_tries_to_write_fails_in_its_own_report() {
    let program = client_file("node_modules/@playwright/test/cli.js");
    let config = client_file("suite");
    let words = [
        "node",
        program.to_str().unwrap(),
        "test",
        "-c",
        config.to_str().unwrap(),
    ];
    let suite = Suite::run(&words).await;
    suite.assert_blames(&[
        ("writes by request, 发布", "/articles/publish", "publish"),
        ("writes by Node's fetch", "/articles/save", "save"),
        ("writes and is expected to fail", "/articles/save", "save"),
        ("writes from a page", "/articles/save", "save"),
        ("writes to a socket", "/socket", ""),
    ]);
    let with_own_headers = suite.site.receives("/own-headers").await;
    assert_eq!(with_own_headers.header("own"), Some("1"));
    for path in ["/", "/by-request"] {
        let request = suite.site.receives(path).await;
        assert_eq!(request.header("content-language"), Some("configured"));
    }
}

#[tokio::test]
#[ignore = "needs Chromium, pytest and requests"]
async fn a_pytest_test_that_tries_to_write_fails_in_its_own_report() {
    let file = client_file("suite/test_site.py");
    let pytest = "python3 -m pytest -p no:cacheprovider -n 2 --dist loadscope --junitxml suite.xml";
    let words: Vec<_> = pytest.split(' ').chain(file.to_str()).collect();
    Suite::run(&words).await.assert_blames(&[
        (
            "test_writes_from_a_page[chromium]",
            "/articles/save",
            "save",
        ),
        (
            "test_writes_by_request[chromium]",
            "/articles/publish",
            "publish",
        ),
        ("test_session[writes]", "/articles/save", "save"),
        ("test_writes_by_urllib", "/articles/save", "save"),
    ]);
}
