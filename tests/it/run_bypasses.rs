//! Ways around a run's gate: each is closed or noticed, and a clean run stays green.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use tokio::io::AsyncReadExt;

use crate::run::Project;
use crate::support::{Origin, Output, Process, client_file, run};

const EXPECT: [&str; 2] = ["--expect", "no-write-attempts"];
const READ: &str = r#"curl -fsS "$SITE/read" >/dev/null"#;

/// Runs the suite's tests that match `tests`, from an npm script that replaces `NODE_OPTIONS`.
fn suite(project: &Project, flags: &[&str], tests: &str) -> Command {
    let script = r#"NODE_OPTIONS=--max-old-space-size=4096 "$PLAYWRIGHT" test -c "$SUITE" -g"#;
    let package = serde_json::json!({"scripts": {"test": script}});
    fs::write(project.file("package.json"), package.to_string()).unwrap();
    let flags = [&EXPECT, flags].concat();
    let mut command = project.command(&flags, &["npm", "test", "--", tests]);
    command
        .env("PLAYWRIGHT", client_file("node_modules/.bin/playwright"))
        .env("SUITE", client_file("plain_suite"))
        .env("WRITEGATE_BROWSER", "chromium-headless-shell")
        .env("npm_config_update_notifier", "false");
    command
}

fn free_port() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port().to_string()
}

/// What the suite's own server received, apart from Playwright's checks that it is up.
fn received_by_own_server(output: &Output) -> Vec<&str> {
    let lines = output.stdout.lines();
    let requests = lines.filter_map(|line| Some(line.split_once("received ")?.1));
    requests.filter(|request| *request != "GET /").collect()
}

fn assert_fails_expectation(output: &Output) {
    let is_named = output.stderr.contains("FAIL  no-write-attempts");
    assert!(output.code == 1 && is_named, "{output:?}");
}

fn shell(project: &Project, site: &Origin, script: &str) -> Command {
    let mut command = project.command(&EXPECT, &["sh", "-ec", script]);
    command.env("SITE", site.url(""));
    command
}

#[tokio::test]
#[ignore = "needs Chromium's headless shell and Playwright Test"]
async fn a_suite_stays_gated_with_its_own_node_options_and_its_own_proxy() {
    let project = Project::new();
    let site = Origin::tls().await;
    let own_proxy = Origin::plain().await;
    let page = include_bytes!("../fixtures/run/save.html");
    site.answers("/page", 200, &[("content-type", "text/html")], page);
    let mut command = suite(&project, &[], "saves|has a proxy");
    command.env("SITE", site.url(""));
    let output = run(command.env("OWN_PROXY", own_proxy.url(""))).await;
    assert!(output.stdout.contains("3 passed"), "{output:?}");
    assert_fails_expectation(&output);
    assert_eq!(site.requests(), ["GET /page", "GET /api"].repeat(3));
    assert_eq!(own_proxy.connections(), 0);
}

#[tokio::test]
#[ignore = "needs Chromium's headless shell and Playwright Test"]
async fn waiting_for_the_suites_own_server_does_not_fail_a_clean_run() {
    let project = Project::new();
    let mut command = suite(&project, &[], "only reads");
    let output = run(command.env("PORT", free_port()).env("PROBE", "port")).await;
    assert_eq!(output.code, 0, "{output:?}");
    assert_eq!(received_by_own_server(&output), ["GET /api"]);
}

#[tokio::test]
#[ignore = "needs user namespaces, Chromium's headless shell and Playwright Test"]
async fn a_confined_suite_reaches_its_own_server_through_the_gate() {
    let project = Project::new();
    let mut command = suite(&project, &["--confine"], "saves");
    let output = run(command.env("PORT", free_port())).await;
    assert!(output.stdout.contains("1 passed"), "{output:?}");
    assert_fails_expectation(&output);
    assert_eq!(received_by_own_server(&output), ["GET /page", "GET /api"]);
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_script_that_replaces_node_options_stays_gated_under_yarn() {
    // Yarn puts a `node` of its own at the front of a script's PATH.
    let yarn = r#"
        fs.mkdirSync("yarn");
        fs.symlinkSync(process.execPath, "yarn/node");
        process.env.PATH = `${path.resolve("yarn")}:${process.env.PATH}`;
        child_process.exec("NODE_OPTIONS=--no-warnings node save.js");"#;
    let project = Project::new();
    let site = Origin::plain().await;
    let save = r#"fetch(process.env.SITE + "/articles/save", { method: "POST" })"#;
    fs::write(project.file("save.js"), save).unwrap();
    let mut command = project.command(&EXPECT, &["node", "-e", yarn]);
    let output = run(command.env("SITE", site.url(""))).await;
    assert!(site.requests().is_empty());
    assert_fails_expectation(&output);
    assert!(output.stderr.contains("save was stopped"), "{output:?}");
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_shell_script_that_replaces_node_options_stays_gated() {
    let project = Project::new();
    let site = Origin::plain().await;
    let script = r#"NODE_OPTIONS=--no-warnings node -e \
        'fetch(new URL("/articles/save", process.env.SITE), { method: "POST" })'"#;
    let output = run(&mut shell(&project, &site, script)).await;
    assert!(site.requests().is_empty());
    assert_fails_expectation(&output);
    assert!(output.stderr.contains("save was stopped"), "{output:?}");
}

#[tokio::test]
#[ignore = "needs Playwright Test"]
async fn the_fixture_gates_a_suite_that_has_lost_the_preload() {
    let project = Project::new();
    let site = Origin::plain().await;
    let script = r#"unset NODE_OPTIONS; "$NODE" "$PLAYWRIGHT" test -c "$SUITE" -g 'by request'"#;
    let mut command = shell(&project, &site, script);
    command
        .env("NODE", which::which("node").unwrap())
        .env("PLAYWRIGHT", client_file("node_modules/.bin/playwright"))
        .env("SUITE", client_file("suite"));
    let output = run(&mut command).await;
    assert!(site.requests().is_empty());
    assert_fails_expectation(&output);
    assert!(output.stderr.contains("publish was stopped"), "{output:?}");
}

#[tokio::test]
#[ignore = "needs curl"]
async fn a_brief_direct_write_fails_the_run() {
    for host in ["127.0.0.1", "app.localhost"] {
        let project = Project::new();
        let site = Origin::plain().await;
        let script = format!(r#"{READ}; curl -sS --noproxy '*' -X DELETE "$SITE/around""#);
        let flags = [EXPECT, ["--only-host", host]].concat();
        let mut command = project.command(&flags, &["sh", "-ec", &script]);
        let output = run(command.env("SITE", site.url("").replace("127.0.0.1", host))).await;
        assert_eq!(site.requests(), ["GET /read", "DELETE /around"]);
        assert_fails_expectation(&output);
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn a_direct_write_to_a_host_that_is_expected_without_a_port_fails_the_run() {
    let project = Project::new();
    let served = Origin::plain().await;
    let site = tokio::net::TcpListener::bind("127.0.0.2:0").await.unwrap();
    let address = site.local_addr().unwrap();
    let script = format!("{READ}; curl -s --noproxy '*' -X DELETE {address}/around || true");
    let hosts = ["--expect-host=127.0.0.1", "--expect-host=127.0.0.2"];
    let mut command = project.command(&[EXPECT, hosts].concat(), &["sh", "-ec", &script]);
    let receive = async {
        let mut start = [0; 14];
        let (mut stream, _) = site.accept().await.unwrap();
        stream.read_exact(&mut start).await.unwrap();
        start
    };
    let (output, received) = tokio::join!(run(command.env("SITE", served.url(""))), receive);
    assert_eq!(&received, b"DELETE /around");
    assert_fails_expectation(&output);
}

#[tokio::test]
#[ignore = "needs curl"]
async fn an_orphans_write_to_an_expected_host_fails_the_run_while_it_is_unanswered() {
    let project = Project::new();
    let other = Origin::plain().await;
    let site = Origin::plain().await;
    site.on("/around", |_| std::future::pending::<()>());
    let orphan = format!("curl --noproxy '*' -X DELETE {}", site.url("/around"));
    let script = format!("{READ}; (setsid {orphan} >/dev/null 2>&1 &); read line");
    let hosts = [site.authority(), other.authority()].map(|host| format!("--expect-host={host}"));
    let flags = [EXPECT[0], EXPECT[1], &hosts[0], &hosts[1]];
    let mut command = project.command(&flags, &["sh", "-ec", &script]);
    let process = Process::spawn(command.env("SITE", other.url("")));
    site.receives("/around").await;
    process.type_line("");
    assert_eq!(process.exit().await.code(), Some(1));
    process.announces("curl connected directly").await;
    assert_eq!(site.requests(), ["DELETE /around"]);
}

#[tokio::test]
#[ignore = "needs curl"]
async fn other_programs_and_other_runs_may_use_the_site_meanwhile() {
    let project = Project::new();
    let site = Origin::plain().await;
    let script = format!("{READ}; echo started; read line");
    let process = Process::spawn(&mut shell(&project, &site, &script));
    process.prints("started").await;
    #[expect(clippy::disallowed_methods, reason = "plays a program outside the run")]
    let mut outsider = TcpStream::connect(site.authority()).unwrap();
    write!(outsider, "GET /outsider HTTP/1.1\r\nhost: site\r\n\r\n").unwrap();
    site.receives("/outsider").await;
    run(&mut shell(&project, &site, READ)).await.ok();
    process.type_line("");
    assert!(process.exit().await.success(), "{}", process.stderr());
    assert_eq!(site.requests(), ["GET /read", "GET /outsider", "GET /read"]);
}
