//! The Playwright MCP recipe: a scripted client drives both servers that `writegate init` names.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Json;
use axum::response::{IntoResponse, Redirect};
use serde_json::{Value, json};

use crate::mcp::Mcp;
use crate::run::Project;
use crate::support::{Api, Origin, Output, Process, Script, client_file, run, writegate};

const PLAN: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/examples/playwright-mcp/plan.yaml"
);
const TASK: &str = "spring_prices";

async fn blog() -> Origin {
    let site = Origin::tls().await;
    let html = ("content-type", "text/html");
    let session = ("set-cookie", "session=editor; Max-Age=3600; Secure");
    site.answers("/welcome", 200, &[html, session], b"Signed in");
    let editor = include_bytes!("../fixtures/agent/post.html");
    site.answers("/posts/7", 200, &[html], editor);
    site.answers("/posts/7/done", 200, &[html], b"<h1>The post is live</h1>");
    let live = Arc::new(AtomicBool::new(false));
    let is_live = live.clone();
    site.on("/posts/7/save", move |request| {
        let goes_live = request.text() == "state=live";
        live.store(goes_live, Ordering::SeqCst);
        std::future::ready(match goes_live {
            true => Redirect::to("/posts/7/done").into_response(),
            false => "Draft kept".into_response(),
        })
    });
    site.on("/api/posts/7", move |_| {
        let state = ["draft", "live"][usize::from(is_live.load(Ordering::SeqCst))];
        std::future::ready(Json(json!({"state": state})))
    });
    site
}

struct Agent {
    browser: Mcp,
    tools: Mcp,
    site: Origin,
    project: Project,
}

impl Agent {
    async fn start(flags: &[&str]) -> Self {
        let project = Project::new();
        let site = blog().await;
        let mut init = writegate(&project.file("state"));
        init.current_dir(project.file(""))
            .args(["init", "--plan", PLAN, "--upstream-ca", "site.pem"])
            .args(["--only-host", "127.0.0.1"])
            .args(flags)
            .args(["--", "--headless", "--output-dir"])
            .arg(project.file("output"));
        let config = run(&mut init).await.json();
        let server = |name: &str| {
            let entry = &config["mcpServers"][name];
            let args = entry["args"].as_array().unwrap().iter();
            let mut command = Command::new(entry["command"].as_str().unwrap());
            command.args(args.map(|arg| arg.as_str().unwrap()));
            // As a client does, it passes on little. npx finds the pinned package in this folder.
            let passed = std::env::vars().filter(|(name, _)| name == "PATH" || name == "HOME");
            command.env_clear().envs(passed);
            command.current_dir(client_file(""));
            command
        };
        Self {
            tools: Mcp::start(&mut server("writegate")).await,
            browser: Mcp::start(&mut server("writegate-browser")).await,
            site,
            project,
        }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = writegate(&self.project.file("state"));
        command.current_dir(self.project.file("")).args(args);
        command
    }

    async fn cli(&self, args: &[&str]) -> Output {
        run(&mut self.command(args)).await
    }

    async fn sign_in_as_a_person(&self) {
        let mut browser = self.command(&["browser", &self.site.url("/welcome"), "--headless"]);
        browser.args(["--", "--password-store=basic", "--use-mock-keychain"]);
        let browser = Process::spawn_group(browser.arg("--dump-dom"));
        assert!(browser.exit().await.success());
        assert!(browser.stdout().contains("Signed in"));
    }

    async fn announce(&mut self, step: &str) {
        let step = json!({"step": step});
        self.tools.call("announce_step", step).await;
    }

    async fn click(&mut self, selector: &str) {
        let target = json!({"target": selector});
        self.browser.text("browser_click", target).await;
    }

    async fn sees(&mut self, step: &str, text: &str) {
        let wanted = json!({"text": text});
        self.browser.text("browser_wait_for", wanted).await;
        let page = self.browser.text("browser_snapshot", json!({})).await;
        assert!(page.contains(text), "{page}");
        let seen = json!({"step": step, "passed": true, "text": text});
        self.tools.call("report_step", seen).await;
    }

    /// Goes through the plan as far as the hold, and waits there.
    async fn reach_the_hold(&mut self) -> String {
        self.announce("open_post").await;
        let url = json!({"url": self.site.url("/posts/7")});
        self.browser.text("browser_navigate", url).await;
        self.sees("open_post", "Spring prices").await;
        self.announce("keep_draft").await;
        self.click("#keep").await;
        self.sees("keep_draft", "Draft kept").await;
        self.announce("go_live").await;
        self.click("#live").await;

        let hold = &self.tools.call("status", json!({})).await["holds"][0];
        assert_eq!(hold["state"], "pending");
        assert_eq!(self.posts(), ["state=draft"]);
        let taken = self.browser.text("browser_take_screenshot", json!({}));
        let taken = taken.await;
        let (_, path) = taken.split_once("](").unwrap();
        let path = json!({"path": path.split_once(')').unwrap().0});
        self.tools.call("attach_screenshot", path).await;
        self.tools.begin_waiting().await;
        hold["id"].as_str().unwrap().to_owned()
    }

    /// As the approver, who sees the screenshot and the site's current values.
    async fn decide(&self, hold: &str, choice: &str) {
        let console = ["console", "--admin", "127.0.0.1:0"];
        let console = Script::spawn(&mut self.command(&console));
        let address = console.process.banner_address("console").await;
        let token = std::fs::read_to_string(self.project.file("state/approver.token")).unwrap();
        let token = token.trim().into();
        let api = Api { address, token };
        let card = api.get(&format!("/api/holds/{hold}")).await;
        assert_eq!(card["notes"][0]["kind"], "screenshot");
        assert_eq!(card["current"]["values"][0]["value"], "draft");
        let route = format!("/api/holds/{hold}/{choice}");
        let decided = api.post(&route, json!({"digest": card["digest"]})).await;
        assert_eq!(decided.status, 200, "{decided:?}");
    }

    fn posts(&self) -> Vec<String> {
        let received = self.site.received().into_iter();
        let posts = received.filter(|request| request.method == "POST");
        posts.map(|post| post.text().to_owned()).collect()
    }

    /// Closes the browser's server, which stops the gate, and asks for the report.
    async fn finish(&mut self, headline: &str) -> Value {
        assert!(self.browser.server.process.exit().await.success());
        let output = self.browser.server.process.stdout();
        let is_json = |line| serde_json::from_str::<Value>(line).is_ok();
        assert!(output.lines().all(is_json), "{output}");
        for format in ["text", "markdown", "html"] {
            let report = self.cli(&["report", TASK, "--format", format]).await.ok();
            assert!(report.contains(headline), "{report}");
        }
        self.tools.call("report", json!({})).await
    }

    async fn publish_with_approval(&mut self) -> Value {
        let hold = self.reach_the_hold().await;
        self.decide(&hold, "approve").await;
        assert_eq!(self.tools.result().await["hold"]["state"], "sent");
        self.sees("go_live", "The post is live").await;
        let report = self.finish("3 of 3").await;
        assert_eq!(self.posts(), ["state=draft", "state=live"]);
        assert_eq!(report["steps"][2]["result"], "done_after_approval");
        assert_eq!(report["verdict"]["ok"], true);
        report
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Playwright MCP"]
async fn an_agent_publishes_once_after_approval_with_the_persons_login() {
    let mut agent = Agent::start(&[]).await;
    agent.sign_in_as_a_person().await;
    let report = agent.publish_with_approval().await;
    let publish = agent.site.received().into_iter();
    let publish = publish.filter(|request| request.method == "POST").last();
    assert_eq!(publish.unwrap().header("cookie"), Some("session=editor"));
    assert_eq!(report["screenshots"].as_array().unwrap().len(), 1);
    assert_eq!(report["writes"][1]["after"]["values"][0]["value"], "live");
    assert_eq!(report["url_after"], agent.site.url("/posts/7/done"));
    assert_eq!(report["outside_plan"], json!([]));
    assert_eq!(report["follow_up"], json!([]));
}

#[tokio::test]
#[ignore = "needs Chromium and Playwright MCP"]
async fn a_task_cancelled_at_the_hold_publishes_nothing() {
    let mut agent = Agent::start(&[]).await;
    let hold = agent.reach_the_hold().await;
    agent.decide(&hold, "cancel-task").await;
    assert_eq!(agent.tools.result().await["task_state"], "cancelled");
    let report = agent.finish("2 of 3").await;
    assert_eq!(report["steps"][2]["result"], "cancelled");
    assert_eq!(agent.posts(), ["state=draft"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs Chromium, Playwright MCP and user namespaces"]
async fn the_recipe_works_confined() {
    let mut agent = Agent::start(&["--confine", "--profile", "login"]).await;
    let report = agent.publish_with_approval().await;
    assert_eq!(report["verdict"]["confined"], true);
}
