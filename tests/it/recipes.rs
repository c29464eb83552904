//! The scripts in `examples/`, copied as a user would and judged by the demo site's own record, and
//! Firefox under the policy in `certs/`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Client, Output, Process, client_file, eventually, run, writegate};
#[cfg(target_os = "linux")]
use crate::support::{Gate, Origin};

struct Recipe {
    folder: TempDir,
    demo: Process,
    site: String,
}

impl Recipe {
    async fn copy(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
        let files = examples.join(name).join(".");
        run(Command::new("cp").arg("-R").arg(files).arg(folder.path()))
            .await
            .ok();
        symlink(
            client_file("node_modules"),
            folder.path().join("node_modules"),
        )
        .unwrap();

        fs::create_dir(folder.path().join("demo")).unwrap();
        let mut demo = writegate(&folder.path().join("demo"));
        demo.args(["demo", "--no-browser"]);
        for flag in ["--listen", "--admin", "--site"] {
            demo.args([flag, "127.0.0.1:0"]);
        }
        let demo = Process::spawn(&mut demo);
        let line = demo.prints("A sample site runs").await;
        let site = line.split('/').nth(2).unwrap().to_owned();
        let chain =
            run(Command::new("openssl").args(["s_client", "-showcerts", "-connect", &site])).await;
        fs::write(folder.path().join("site.pem"), chain.stdout).unwrap();
        Self { folder, demo, site }
    }

    /// A command line of `examples/README.md`, with `$GATE` and `$ARTICLE` as it sets them.
    fn start(&self, line: &str) -> Process {
        assert!(
            include_str!("../../examples/README.md").contains(line),
            "the README lacks: {line}"
        );
        let binary = Path::new(env!("CARGO_BIN_EXE_writegate"));
        let path = format!(
            "{}:{}",
            binary.parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut shell = Command::new("sh");
        shell
            .args(["-c", line])
            .current_dir(&self.folder)
            .env("PATH", path)
            .env("WRITEGATE_STATE", self.folder.path().join("state"))
            .env("GATE", "--upstream-ca site.pem --only-host 127.0.0.1")
            .env(
                "ARTICLE",
                format!("https://{}/admin/articles/123", self.site),
            );
        Process::spawn_group(&mut shell)
    }

    async fn cli(&self, args: &[&str]) -> Output {
        run(writegate(&self.folder.path().join("state")).args(args)).await
    }

    async fn hold(&self, running: &Process) -> String {
        running.announces("runs behind").await;
        eventually("a hold", async || {
            let pending = self.cli(&["pending", "--json"]).await.json();
            pending[0]["id"].as_str().map(str::to_owned)
        })
        .await
    }

    /// The actions on the article that reached the site.
    async fn writes(&self) -> Vec<String> {
        let proxy = self.demo.banner_address("proxy").await;
        let client = Client::new(&proxy, &self.folder.path().join("demo/ca.pem"));
        let record = client
            .get(format!("https://{}/received", self.site))
            .send()
            .await;
        let action = |got: &Value| {
            Some(
                got["path"]
                    .as_str()?
                    .strip_prefix("/admin/articles/123/")?
                    .to_owned(),
            )
        };
        record
            .json()
            .as_array()
            .unwrap()
            .iter()
            .filter_map(action)
            .collect()
    }
}

#[tokio::test]
#[ignore = "needs Chromium, Playwright for Python and openssl"]
async fn playwright_follows_its_plan_and_publishes_once_approved() {
    let recipe = Recipe::copy("playwright").await;
    let running =
        recipe.start("writegate run $GATE --plan plan.yaml -- python3 publish.py $ARTICLE");
    let hold = recipe.hold(&running).await;
    assert_eq!(recipe.writes().await, ["draft"]);
    recipe.cli(&["approve", &hold]).await.ok();
    assert!(running.exit().await.success());
    assert_eq!(recipe.writes().await, ["draft", "publish"]);
    let report = recipe
        .cli(&["report", "publish-article", "--json"])
        .await
        .json();
    assert_eq!(report["completed_steps"], 3);
}

#[tokio::test]
#[ignore = "needs Chromium, Puppeteer and openssl"]
async fn puppeteer_learns_what_became_of_its_held_delete() {
    let recipe = Recipe::copy("puppeteer").await;
    for (decision, said, writes) in [
        ("deny", "denied", &[][..]),
        ("approve", "Deleted", &["delete"]),
    ] {
        let running = recipe.start("writegate run $GATE -- node delete.mjs $ARTICLE");
        recipe
            .cli(&[decision, &recipe.hold(&running).await])
            .await
            .ok();
        assert_eq!(running.exit().await.success(), decision == "approve");
        running.prints(said).await;
        assert_eq!(recipe.writes().await, writes);
    }
}

#[tokio::test]
#[ignore = "needs Chromium, its driver, Selenium and openssl"]
async fn selenium_goes_as_far_as_the_hold() {
    let recipe = Recipe::copy("selenium").await;
    let running = recipe.start(
        "writegate run $GATE --expect held=publish --expect no-irreversible -- python3 rehearse.py $ARTICLE",
    );
    assert!(running.exit().await.success());
    assert_eq!(recipe.writes().await, ["draft"]);
}

#[tokio::test]
#[ignore = "needs Python and openssl"]
async fn the_agent_loop_revises_its_script_until_the_verdict_passes() {
    let recipe = Recipe::copy("agent-loop").await;
    let running = recipe.start("python3 loop.py $ARTICLE $GATE");
    assert!(running.exit().await.success());
    running.prints("Attempt 1 failed: held=publish").await;
    running.prints("Attempt 2 passed").await;
    assert!(recipe.writes().await.is_empty());
}

/// Firefox reads its policies from beside its program, so this installs a copy made of links.
#[cfg(target_os = "linux")]
async fn firefox_under_the_policy(folder: &Path, gate: &Gate) -> Command {
    let installed = which::which("firefox-esr").unwrap().canonicalize().unwrap();
    for entry in fs::read_dir(installed.parent().unwrap()).unwrap() {
        let entry = entry.unwrap();
        if entry.path() != installed && entry.file_name() != "distribution" {
            symlink(entry.path(), folder.join(entry.file_name())).unwrap();
        }
    }
    // By another process, since a file that this one has open for writing may not be run.
    run(Command::new("cp").arg(installed).arg(folder))
        .await
        .ok();
    let policies = include_str!("../../certs/firefox-policies.json")
        .replace("/etc/writegate/ca.pem", gate.ca_file().to_str().unwrap())
        .replace("127.0.0.1:8080", &gate.proxy);
    for name in ["distribution", "profile"] {
        fs::create_dir(folder.join(name)).unwrap();
    }
    fs::write(folder.join("distribution/policies.json"), policies).unwrap();
    let mut firefox = Command::new(folder.join("firefox-esr"));
    firefox.env_clear().env("HOME", folder);
    firefox
        .args(["--headless", "--profile"])
        .arg(folder.join("profile"));
    firefox
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs firefox-esr"]
async fn firefox_trusts_the_gate_sends_loopback_through_it_and_waits_at_a_hold() {
    let site = Origin::tls().await;
    let gate = Gate::with()
        .args(&["--only-host", "127.0.0.1"])
        .start()
        .await;
    let page =
        b"<body onload='document.forms[0].submit()'><form method=post action=/notes/1/publish>";
    site.answers("/", 200, &[("content-type", "text/html")], page);
    site.redirects("/notes/1/publish", 303, "/published");
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut firefox = firefox_under_the_policy(folder.path(), &gate).await;
    let _firefox = Process::spawn_group(firefox.arg(site.url("/")));

    let posts = || {
        site.received()
            .iter()
            .filter(|got| got.method == "POST")
            .count()
    };
    let hold = gate.hold().await;
    assert_eq!(posts(), 0);
    gate.approve(&hold).await;
    site.receives("/published").await;
    assert_eq!(posts(), 1);
}
