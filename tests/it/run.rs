//! `writegate run` around commands that know nothing of the gate.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use futures_util::future::join_all;
use tempfile::TempDir;

use crate::support::{
    Origin, Output, Process, Signal, client_file, eventually, run, site_ca_pem, writegate,
};

/// A fresh state folder, with rules for `/articles/save` and `/articles/publish`.
pub(crate) struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        // Every path that a run writes into a script or a variable has to survive this name.
        let project = Self(TempDir::with_prefix("a \"user's\" project ").unwrap());
        let rules = include_str!("../fixtures/run/rules.toml");
        fs::write(project.file("rules.toml"), rules).unwrap();
        fs::write(project.file("site.pem"), site_ca_pem()).unwrap();
        project
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, flags: &[&str], words: &[&str]) -> Command {
        let mut command = writegate(&self.file("state"));
        command
            .current_dir(self.0.path())
            .envs([("NO_PROXY", "*"), ("no_proxy", "127.0.0.1")])
            .args(["run", "--rules", "rules.toml", "--upstream-ca", "site.pem"])
            .args(["--only-host", "127.0.0.1"])
            .args(flags)
            .arg("--")
            .args(words);
        command
    }

    fn shell(&self, flags: &[&str], script: &str) -> Command {
        self.command(flags, &["sh", "-c", script])
    }

    async fn cli(&self, args: &[&str]) -> Output {
        run(writegate(&self.file("state")).args(args)).await
    }

    async fn hold(&self) -> String {
        eventually("a hold", async || {
            let pending = self.cli(&["pending", "--json"]).await.json();
            pending[0]["id"].as_str().map(str::to_owned)
        })
        .await
    }
}

fn curl(method: &str, url: &str) -> String {
    format!("curl -qsS -o /dev/null -w '%{{http_code}} ' -X {method} {url}")
}

/// The command gets a URL and then writes to it, over HTTP and over HTTPS.
async fn reads_pass_and_writes_do_not(words: &[&str]) {
    for site in [Origin::plain().await, Origin::tls().await] {
        let project = Project::new();
        let url = site.url("/articles/save");
        let mut command = project.command(&["--read-only", "--expect", "no-writes"], words);
        command.arg(url).env("TMPDIR", project.file(""));
        assert_eq!(run(&mut command).await.ok().trim(), "200 403", "{words:?}");
        assert_eq!(site.requests(), ["GET /articles/save"], "{words:?}");
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_is_gated() {
    let script = format!("{}; {}", curl("GET", "$0"), curl("POST", "$0"));
    reads_pass_and_writes_do_not(&["sh", "-c", &script]).await;
}

#[tokio::test]
#[ignore = "needs Python, requests and boto3"]
async fn python_clients_are_gated() {
    let script = client_file("run_send.py");
    for client in ["urllib", "requests", "boto3"] {
        reads_pass_and_writes_do_not(&["python3", script.to_str().unwrap(), client]).await;
    }
}

#[tokio::test]
#[ignore = "needs Node.js, undici and Playwright"]
async fn node_clients_are_gated() {
    let script = client_file("run_send.mjs");
    for client in ["fetch", "http", "undici", "playwright"] {
        reads_pass_and_writes_do_not(&["node", script.to_str().unwrap(), client]).await;
    }
}

#[tokio::test]
#[ignore = "needs Node.js and Playwright for Python"]
async fn a_recent_nodes_clients_are_gated() {
    // Playwright for Python bundles a recent Node.js.
    let ask = "import playwright; print(playwright.__path__[0] + '/driver/node')";
    let node = run(Command::new("python3").args(["-c", ask])).await.ok();
    let script = client_file("run_send.mjs");
    for client in ["fetch", "http", "playwright"] {
        reads_pass_and_writes_do_not(&[node.trim(), script.to_str().unwrap(), client]).await;
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn git_is_gated() {
    let project = Project::new();
    let site = Origin::tls().await;
    let refs = format!("{}\trefs/heads/main\n", "a".repeat(40));
    site.answers("/repo/info/refs", 200, &[], refs.as_bytes());
    site.answers("/repo/HEAD", 200, &[], b"ref: refs/heads/main\n");
    let mut command = project.command(&[], &["git", "ls-remote", &site.url("/repo")]);
    assert!(run(&mut command).await.ok().contains(&refs));
}

#[tokio::test]
#[ignore = "needs Python"]
async fn the_users_own_python_start_up_still_runs() {
    let project = Project::new();
    fs::write(project.file("sitecustomize.py"), "print('mine')").unwrap();
    let mut command = project.command(&[], &["python3", "-c", ""]);
    let output = run(command.env("PYTHONPATH", project.file(""))).await;
    assert_eq!(output.stdout, "mine\n", "{output:?}");
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_exit_code_is_the_commands_unless_the_verification_fails() {
    let project = Project::new();
    let site = Origin::tls().await;
    let save = curl("POST", &site.url("/articles/save"));
    let other = Origin::plain().await;
    let read_other = curl("GET", &other.url("/"));
    let only_other = format!("--expect no-writes --expect-host {}", other.authority());
    for (flags, script, code) in [
        ("", format!("{save}; exit 7"), 7),
        ("", format!("{save}; kill -9 $$"), 137),
        ("--expect no-writes", format!("{save}; exit 7"), 1),
        (&only_other, format!("{save}; {read_other}"), 0),
        ("", "true".into(), 1),
    ] {
        let flags: Vec<_> = flags.split_whitespace().collect();
        let output = run(&mut project.shell(&flags, &script)).await;
        assert_eq!(output.code, code, "{script}: {output:?}");
    }
    assert_eq!(site.requests(), ["POST /articles/save"; 4]);
}

#[tokio::test]
async fn standard_input_and_output_are_the_commands_alone() {
    let project = Project::new();
    let process = Process::spawn(&mut project.command(&[], &["cat"]));
    process.type_line("one \x1b[1m line");
    process.exit().await;
    assert_eq!(process.stdout(), "one \x1b[1m line\n");
    assert!(process.stderr().contains("FAIL"));
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_terminal_stays_one_and_its_interrupt_arrives_once() {
    let project = Project::new();
    let script = client_file("run_signals.py");
    let inner = project.command(&[], &["python3", script.to_str().unwrap()]);
    let mut command = Command::new("python3");
    command.arg(&script).arg(inner.get_program());
    command.args(inner.get_args()).current_dir(project.file(""));
    let screen = run(&mut command).await.ok();
    assert!(screen.contains("terminal: True"), "{screen}");
    assert!(screen.contains("got SIGINT."), "{screen}");
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_signal_to_the_run_reaches_the_command_once() {
    let project = Project::new();
    let script = client_file("run_signals.py");
    for (signal, line) in [(Signal::INT, "got SIGINT."), (Signal::TERM, "got SIGTERM.")] {
        let mut command = project.command(&[], &["python3", script.to_str().unwrap()]);
        let process = Process::spawn_group(&mut command);
        process.prints("terminal").await;
        process.signal(signal);
        assert_eq!(process.prints("got").await, line);
        assert_eq!(process.exit().await.code(), Some(1));
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn a_hold_outlives_the_command_only_with_wait() {
    for wait in [false, true] {
        let project = Project::new();
        let site = Origin::tls().await;
        let publish = curl("POST", &site.url("/articles/publish"));
        let script = format!("{publish} & read line; kill $!; wait; echo ended");
        let flags = ["--expect", "held=publish", "--wait"];
        let process =
            Process::spawn_group(&mut project.shell(&flags[..2 + wait as usize], &script));
        let hold = project.hold().await;
        process.type_line("");
        process.prints("ended").await;
        if wait {
            project.cli(&["approve", &hold]).await.ok();
        }
        assert!(process.exit().await.success());
        assert_eq!(process.stderr().contains("interrupted"), !wait);
        assert_ne!(project.cli(&["approve", &hold]).await.code, 0);
        assert_eq!(site.requests().len(), wait as usize);
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_command_cannot_loosen_its_rules() {
    let project = Project::new();
    let site = Origin::tls().await;
    let loosen = "sed s,/articles/save,/other, rules.toml > new && mv new rules.toml";
    // The pause gives a reload, which must not happen, time to happen.
    let script = format!("{loosen}; sleep 3; {}", curl("POST", &site.url("/other")));
    assert_eq!(run(&mut project.shell(&[], &script)).await.ok(), "403 ");
    assert!(site.requests().is_empty());
}

#[tokio::test]
#[ignore = "needs curl"]
async fn runs_that_share_a_fresh_state_folder_are_judged_apart() {
    let project = Project::new();
    let site = Origin::tls().await;
    let runs = ["GET", "POST"].repeat(3).into_iter().map(async |method| {
        let script = curl(method, &site.url("/articles/save"));
        run(&mut project.shell(&["--expect", "no-writes"], &script)).await
    });
    let outputs = join_all(runs).await;
    let codes: Vec<_> = outputs.iter().map(|output| output.code).collect();
    assert_eq!(codes, [0, 1].repeat(3), "{outputs:#?}");
    assert_eq!(site.requests().len(), 6);
    project.cli(&["verify"]).await.ok();
}

#[tokio::test]
async fn the_command_sees_none_of_the_operators_secrets() {
    let project = Project::new();
    let store = format!("sqlite:{}", project.file("s3cret.db").display());
    let mut command = project.command(&[], &["env"]);
    command.env("WRITEGATE_WEBHOOK", "http://127.0.0.1:1/s3cret");
    let output = run(command.env("WRITEGATE_STORE", store)).await;
    assert!(output.stdout.contains("WRITEGATE_RUN="), "{output:?}");
    let token = fs::read_to_string(project.file("state/approver.token")).unwrap();
    for secret in ["s3cret", token.trim()] {
        assert!(!output.stdout.contains(secret) && !output.stderr.contains(secret));
    }
    assert_eq!(output.stderr.matches("http://").count(), 1, "{output:?}");
}

#[tokio::test]
#[ignore = "needs curl"]
async fn approve_is_refused_inside() {
    let project = Project::new();
    let site = Origin::tls().await;
    let publish = curl("POST", &site.url("/articles/publish"));
    let script = format!("{publish} & read id; writegate --state state approve $id");
    let process = Process::spawn_group(&mut project.shell(&[], &script));
    process.type_line(&project.hold().await);
    assert_eq!(process.exit().await.code(), Some(2));
    assert!(process.stderr().contains("is for a person"));
    assert!(site.requests().is_empty());
}

#[tokio::test]
async fn a_command_that_cannot_start_is_named() {
    let project = Project::new();
    let output = run(&mut project.command(&[], &["./missing"])).await;
    assert_eq!(output.code, 2);
    assert!(output.stderr.contains("cannot run ./missing"), "{output:?}");
}

#[tokio::test]
async fn a_stopped_task_is_warned_of() {
    let project = Project::new();
    for (verb, state) in [("pause", "paused"), ("cancel", "cancelled")] {
        run(&mut project.command(&["--task", "nightly"], &["true"])).await;
        project.cli(&[verb, "nightly"]).await.ok();
        let output = run(&mut project.command(&["--task", "nightly"], &["true"])).await;
        let warning = format!("warning: task nightly is {state}");
        assert!(output.stderr.contains(&warning), "{output:?}");
    }
}

#[tokio::test]
async fn the_wrapper_replaces_a_tools_proxy_and_merges_its_lists() {
    let project = Project::new();
    let script = "$CHROME_BIN -no-proxy-server --proxy-server=x --disable-features=Mine 'a  b'";
    let mut command = project.shell(&[], script);
    let output = run(command.env("CHROME_BIN", "echo")).await;
    let given = |text| output.stdout.matches(text).count();
    assert_eq!(given("proxy-server"), 1, "{output:?}");
    assert_eq!(given("--proxy-server=http://127.0.0.1:"), 1);
    assert_eq!(given("--disable-features"), 1);
    assert_eq!(given("OptimizationHints,Mine "), 1);
    assert!(output.stdout.ends_with(" a  b\n"));
}

#[tokio::test]
#[ignore = "needs curl"]
async fn pruning_during_a_run_cannot_hide_its_write() {
    let site = Origin::plain().await;
    let project = Project::new();
    let [save, read] = [("POST", "/articles/save"), ("GET", "/")]
        .map(|(method, path)| curl(method, &site.url(path)));
    let prune = "env -u WRITEGATE_RUN writegate --state state prune --before 0s";
    // The gate commits all that it has recorded before it answers this.
    let commit = curl("GET", "http://writegate.internal/");
    let script = format!("{save}; {commit}; {read}; {commit}; {prune}; {read}");
    let output = run(&mut project.shell(&["--expect", "no-writes"], &script)).await;
    assert_eq!(site.requests()[0], "POST /articles/save");
    assert!(output.stdout.starts_with("200 200 200 200 "), "{output:?}");
    assert!(
        output.code == 1 && output.stderr.contains("FAIL  no-writes"),
        "{output:?}"
    );
}

#[tokio::test]
async fn a_tasks_verdict_counts_its_runs_that_had_no_traffic() {
    let project = Project::new();
    run(&mut project.shell(&["--task", "quiet"], "true")).await;
    let findings =
        crate::verify::findings(project.cli(&["verify", "--task", "quiet", "--json"]).await);
    assert_eq!(findings["runs"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_junit_file_that_cannot_be_written_stops_the_run_before_its_command() {
    let project = Project::new();
    let output = run(&mut project.shell(&["--junit", "missing/out.xml"], "echo ran")).await;
    assert_eq!((output.code, &*output.stdout), (2, ""));
}
