//! `writegate mcp`, over its standard input and output.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::run::Project;
use crate::support::{Gate, InFlight, Origin, Script, Signal, run, writegate};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const RELEASE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/plans/release.yaml"
);

/// An MCP client. A line of the server's output that is not JSON fails the test.
pub(crate) struct Mcp {
    pub server: Script,
    pub greeting: Value,
    asked: u64,
}

impl Mcp {
    pub async fn start(command: &mut Command) -> Self {
        let mut client = Self {
            server: Script::spawn(command),
            greeting: Value::Null,
            asked: 0,
        };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        client.ask("initialize", hello);
        client.greeting = client.answer().await;
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        client.server.say(ready);
        client
    }

    async fn of(gate: &Gate) -> Self {
        Self::start(writegate(&gate.state()).args(["mcp", "--task", "default"])).await
    }

    pub fn ask(&mut self, method: &str, params: Value) {
        self.asked += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.asked, "method": method, "params": params});
        self.server.say(request);
    }

    pub async fn answer(&mut self) -> Value {
        loop {
            let message = self.server.json().await;
            if message["id"] == self.asked && message["method"].is_null() {
                assert!(message["error"].is_null(), "{message}");
                return message["result"].clone();
            }
        }
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
    }

    /// The text of a result that must be a success.
    pub async fn said(&mut self) -> String {
        let result = self.answer().await;
        assert_ne!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    pub async fn result(&mut self) -> Value {
        serde_json::from_str(&self.said().await).unwrap()
    }

    pub async fn text(&mut self, tool: &str, arguments: Value) -> String {
        self.begin(tool, arguments);
        self.said().await
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments);
        self.result().await
    }

    async fn error(&mut self, tool: &str, arguments: Value) -> String {
        self.begin(tool, arguments);
        let result = self.answer().await;
        assert_eq!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    /// Starts a wait, and shows by a later call's answer coming first that it has not ended.
    pub async fn begin_waiting(&mut self) {
        self.begin("wait_for_decision", json!({"timeout_seconds": 50}));
        let waiting = self.asked;
        self.asked += 1000;
        self.call("status", json!({})).await;
        self.asked = waiting;
    }
}

async fn held() -> (Origin, Gate, Mcp, InFlight, String) {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let publish = gate.client().post(site.url("/articles/1/publish")).start();
    let hold = gate.hold().await;
    let agent = Mcp::of(&gate).await;
    (site, gate, agent, publish, hold)
}

#[tokio::test]
async fn with_no_gate_it_lists_its_tools_and_each_says_that_there_is_none() {
    let state = tempfile::tempdir().unwrap();
    let mut agent = Mcp::start(writegate(state.path()).args(["mcp", "--task", "a"])).await;
    let instructions = agent.greeting["instructions"].as_str().unwrap();
    assert!(instructions.contains("Never retry"));
    agent.ask("tools/list", json!({}));
    let listed = agent.answer().await;
    let tools = listed["tools"].as_array().unwrap().iter();
    let mut names: Vec<_> = tools.map(|tool| tool["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(
        names.join(" "),
        "add_note announce_step attach_screenshot call_person classify report report_step status \
         submit_plan wait_for_decision why_stopped"
    );
    let fits_all = json!({"text": "a", "step": "a", "passed": true, "steps": [], "base64": PNG, "method": "GET", "url": "http://127.0.0.1/"});
    for name in names {
        let error = agent.error(name, fits_all.clone()).await;
        assert!(error.contains("no gate is running for task a"), "{error}");
    }
    agent.server.finish().await;
}

#[tokio::test]
async fn a_wait_times_out_and_the_next_wakes_on_approval() {
    let (site, gate, mut agent, publish, hold) = held().await;
    let brief = json!({"timeout_seconds": 1});
    let waited = agent.call("wait_for_decision", brief).await;
    assert_eq!(waited["timed_out"], true);
    assert_eq!(waited["hold"]["id"], hold);
    assert!(site.received().is_empty());

    agent.begin_waiting().await;
    gate.approve(&hold).await;
    let waited = agent.result().await;
    assert_eq!(waited["timed_out"], false);
    assert_eq!(waited["hold"]["state"], "sent");
    publish.answer().await.assert_passed();
    assert_eq!(site.requests(), ["POST /articles/1/publish"]);
}

#[tokio::test]
async fn a_wait_wakes_on_denial_with_the_reason() {
    let (site, gate, mut agent, _publish, hold) = held().await;
    agent.begin_waiting().await;
    let deny = ["deny", &hold, "--reason", "Wrong article"];
    gate.cli(&deny).await.ok();
    let waited = agent.result().await;
    assert_eq!(waited["hold"]["state"], "denied");
    assert_eq!(waited["hold"]["reason"], "Wrong article");
    gate.logged(json!({"decision": "denied"})).await;
    let why = agent.call("why_stopped", json!({})).await;
    assert_eq!(why["stopped"].as_array().unwrap().len(), 1, "{why}");
    assert_eq!(why["stopped"][0]["decision"], "denied");
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn a_wait_wakes_when_a_screenshot_is_asked_for_and_the_card_gets_it() {
    let (site, gate, mut agent, _publish, hold) = held().await;
    agent.begin_waiting().await;
    let asking = json!({"digest": gate.show(&hold).await["digest"], "message": "The preview"});
    let route = format!("/api/holds/{hold}/ask-screenshot");
    assert_eq!(gate.api().post(&route, asking).await.status, 200);
    let waited = agent.result().await;
    assert_eq!(waited["hold"]["screenshot_message"], "The preview");
    let advice = agent.call("status", json!({})).await["advice"].to_string();
    assert!(advice.contains("attach_screenshot"), "{advice}");

    let file = gate.state().join("a.png");
    let image = BASE64_STANDARD.decode(PNG);
    std::fs::write(&file, image.as_ref().unwrap()).unwrap();
    agent.call("attach_screenshot", json!({"path": file})).await;
    let note = &gate.show(&hold).await["notes"][1];
    let route = format!("/api/notes/{}/image", note["id"]);
    let shown = gate.api().send("GET", &route, &[], "").await;
    assert_eq!(shown.body, image.unwrap());
    let brief = json!({"timeout_seconds": 1});
    let waited = agent.call("wait_for_decision", brief).await;
    assert_eq!(waited["timed_out"], true);
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn calling_a_person_stops_writes_and_a_wait_wakes_on_resume() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut agent = Mcp::of(&gate).await;
    let called = agent.call("call_person", json!({"text": "Sign in"})).await;
    assert_eq!(called["state"], "needs_human");
    let save = || gate.client().post(site.url("/notes/1/save")).send();
    save().await.assert_stopped(423, "paused");
    agent.begin_waiting().await;
    gate.cli(&["resume", "default"]).await.ok();
    let waited = agent.result().await;
    assert_eq!(waited["timed_out"], false);
    assert_eq!(waited["task_state"], "active");
    save().await.assert_passed();
    assert_eq!(site.requests(), ["POST /notes/1/save"]);
}

#[tokio::test]
async fn an_agent_follows_its_own_plan_and_gets_its_report_after_the_gate_has_stopped() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut agent = Mcp::of(&gate).await;
    let url = site.url("/notes/1/save");
    let steps = json!([{"id": "look", "risk": "read_only"}, {"id": "edit", "risk": "write"}]);
    agent.call("submit_plan", json!({"steps": steps})).await;
    let save = json!({"method": "POST", "url": url});

    agent.call("announce_step", json!({"step": "look"})).await;
    assert_eq!(agent.call("classify", save.clone()).await["tier"], "block");
    let refused = gate.client().post(&url).send().await;
    refused.assert_stopped(403, "blocked");
    let why = agent.call("why_stopped", json!({"url": "/save"})).await;
    assert_eq!(why["stopped"][0]["rule"], "plan/look");
    let why = agent.call("why_stopped", json!({"url": "/other"})).await;
    assert_eq!(why["stopped"], json!([]));

    agent.call("announce_step", json!({"step": "edit"})).await;
    assert_eq!(agent.call("classify", save).await["tier"], "write");
    gate.client().post(&url).send().await.assert_passed();
    let seen = json!({"step": "edit", "passed": true, "text": "Saved"});
    agent.call("report_step", seen).await;
    agent.call("add_note", json!({"text": "All saved"})).await;
    assert_eq!(site.requests(), ["POST /notes/1/save"]);

    let live = agent.call("report", json!({})).await;
    // Nothing was read in the first step.
    assert_eq!(live["steps"][0]["result"], "skipped");
    assert_eq!(live["completed_steps"], 1);
    assert_eq!(live["notes"][0]["text"], "All saved");
    assert_eq!(live["steps"][1]["claimed"]["text"], "Saved");
    gate.stop(Signal::TERM).await;
    agent.error("status", json!({})).await;
    let recorded = agent.call("report", json!({})).await;
    assert_eq!(recorded["steps"], live["steps"]);
    assert_eq!(recorded["verdict"]["ok"], true);
}

#[tokio::test]
async fn mistakes_are_tool_errors_that_name_their_cause() {
    let gate = Gate::with().args(&["--plan", RELEASE]).start().await;
    let mut agent = Mcp::start(writegate(&gate.state()).arg("mcp")).await;
    agent.call("announce_step", json!({"step": "edit"})).await;
    let own_plan = json!({"steps": [{"id": "a", "risk": "write"}]});
    for (tool, arguments, cause) in [
        ("announce_step", json!({"step": "nonesuch"}), "look"),
        ("announce_step", json!({"step": "look"}), "forward"),
        ("announce_step", json!({}), "step"),
        ("submit_plan", own_plan, "plan"),
        ("submit_plan", json!({"steps": [{"id": "a"}]}), "risk"),
        ("wait_for_decision", json!({"hold": "1"}), "no such hold"),
        ("classify", json!({"method": "GET", "url": "?"}), "url"),
        ("attach_screenshot", json!({}), "either"),
        ("attach_screenshot", json!({"base64": "!"}), "Base64"),
        ("attach_screenshot", json!({"path": RELEASE}), "PNG"),
        ("attach_screenshot", json!({"path": "gone.png"}), "gone.png"),
        ("add_note", json!({"text": "a".repeat(4001)}), "limit"),
    ] {
        let error = agent.error(tool, arguments).await;
        assert!(error.contains(cause), "{tool}: {error}");
    }
}

#[tokio::test]
async fn no_tool_lets_a_held_request_leave() {
    let (site, gate, mut agent, publish, hold) = held().await;
    agent.ask("tools/list", json!({}));
    let listed = agent.answer().await;
    let arguments = json!({
        "hold": hold, "text": "approved", "step": "a", "passed": true, "base64": PNG, "timeout_seconds": 1,
        "steps": [{"id": "a", "risk": "write"}], "method": "POST", "url": site.url("/articles/1/publish"),
    });
    for tool in listed["tools"].as_array().unwrap() {
        agent.begin(tool["name"].as_str().unwrap(), arguments.clone());
        agent.answer().await;
    }
    assert_eq!(gate.show(&hold).await["state"], "pending");
    assert!(publish.is_waiting());
    assert_eq!(site.connections(), 0);
}

async fn step_and_mcp_find_the_gate_of_their_run(flags: &[&str]) {
    let project = Project::new();
    let flags = [flags, &["--plan", RELEASE]].concat();
    let script = "writegate step look && writegate step look --pass --text Listed && writegate mcp";
    let mut command = project.command(&flags, &["sh", "-c", script]);
    let mut agent = Mcp::start(command.env("WRITEGATE_STATE", project.file("state"))).await;
    let status = agent.call("status", json!({})).await;
    assert_eq!(status["plan"]["step"], "look");
    agent.call("announce_step", json!({"step": "edit"})).await;
    assert_eq!(agent.call("report", json!({})).await["total_steps"], 3);
    agent.server.process.exit().await;
    let mut report = writegate(&project.file("state"));
    let report = run(report.args(["report", "release", "--json"])).await;
    assert_eq!(report.json()["steps"][0]["claimed"]["text"], "Listed");
}

#[tokio::test]
async fn step_and_mcp_work_inside_a_run() {
    step_and_mcp_find_the_gate_of_their_run(&[]).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs user namespaces"]
async fn step_and_mcp_work_inside_a_confined_run() {
    step_and_mcp_find_the_gate_of_their_run(&["--confine"]).await;
}

#[tokio::test]
async fn status_tells_of_a_refusal_and_a_failure_and_a_wait_repeats_no_old_denial() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut mcp = Mcp::of(&gate).await;
    site.answers(
        "/save",
        200,
        &[("content-type", "application/json")],
        br#"{"code": 500}"#,
    );
    for (path, advice) in [
        ("/frobnicate", "was stopped"),
        ("/save", "it failed"),
        ("/notes/1/save", "Nothing is waiting"),
    ] {
        gate.client()
            .post(site.url(path))
            .form("title=a")
            .send()
            .await;
        let status = mcp.call("status", json!({})).await;
        assert_eq!(status["last_write"]["url"], site.url(path));
        assert!(
            status["advice"].as_str().unwrap().contains(advice),
            "{status:#}"
        );
    }
    let denied = gate.client().delete(site.url("/notes/1")).start();
    gate.deny(&gate.hold().await).await;
    denied.answer().await.assert_stopped(403, "denied");
    for order in ["pause", "resume"] {
        gate.cli(&[order, "default"]).await.ok();
    }
    assert_eq!(
        mcp.call("wait_for_decision", json!({})).await["hold"],
        Value::Null
    );
}

/// The `text` of each request in a list, with the site's address left out.
fn texts(requests: &Value, site: &Origin) -> Vec<String> {
    let requests = requests.as_array().unwrap().iter();
    let text = |request: &Value| request["text"].as_str().unwrap().replace(&site.url(""), "");
    requests.map(text).collect()
}

#[tokio::test]
async fn status_tells_once_of_everything_since_it_was_last_asked() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut mcp = Mcp::of(&gate).await;
    let post = async |path: &str| gate.client().post(site.url(path)).send().await;
    post("/frobnicate").await.assert_stopped(403, "blocked");
    post("/notes/1/save").await.assert_passed();
    let status = mcp.call("status", json!({})).await;
    let news = texts(&status["news"], &site);
    assert!(news[0].starts_with("POST /frobnicate was stopped"));
    assert!(news[1].starts_with("POST /notes/1/save was sent"));
    let advice = status["advice"].as_str().unwrap();
    assert!(advice.contains("/frobnicate was stopped"), "{advice}");

    post("/notes/2/save").await.assert_passed();
    for number in 0..25 {
        post(&format!("/xq?n={number}")).await;
    }
    let news = texts(&mcp.call("status", json!({})).await["news"], &site);
    assert_eq!(news.len(), 2, "{news:?}");
    assert!(news[0].starts_with("POST /notes/2/save was sent"));
    assert!(news[1].starts_with("POST /xq?n=24 (25 times) was stopped"));
    assert_eq!(mcp.call("status", json!({})).await["news"], json!([]));
    assert_eq!(
        site.requests(),
        ["POST /notes/1/save", "POST /notes/2/save"]
    );
}

#[tokio::test]
async fn a_wait_after_a_blocked_write_does_not_answer_with_an_older_approval() {
    let (site, gate, mut agent, publish, hold) = held().await;
    gate.approve(&hold).await;
    publish.answer().await.assert_passed();
    gate.client().post(site.url("/frobnicate")).send().await;
    for _ in 0..2 {
        let waited = agent.call("wait_for_decision", json!({})).await;
        assert_eq!(waited["hold"], Value::Null);
        let advice = waited["advice"].as_str().unwrap();
        assert!(advice.contains("/frobnicate was stopped"), "{advice}");
    }
    assert_eq!(site.requests(), ["POST /articles/1/publish"]);
}

#[tokio::test]
async fn only_a_retry_of_the_same_request_shows_the_earlier_denial() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut agent = Mcp::of(&gate).await;
    for (form, is_retry) in [
        ("id=4&csrf_token=first", false),
        ("id=5&csrf_token=second", false),
        ("id=4&csrf_token=third", true),
    ] {
        let delete = gate.client().post(site.url("/notes/delete"));
        let delete = delete.form(form).start();
        let hold = gate.hold().await;
        let card = gate.cli(&["show", &hold]).await.ok();
        assert_eq!(card.contains("Wrong note"), is_retry, "{card}");
        let status = agent.call("status", json!({})).await;
        let told = texts(&status["news"], &site).pop().unwrap();
        assert_eq!(told.contains("Wrong note"), is_retry, "{told}");
        let deny = ["deny", &hold, "--reason", "Wrong note"];
        gate.cli(&deny).await.ok();
        delete.answer().await.assert_stopped(403, "denied");
    }
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_wait_ends_with_the_hold_that_is_decided_and_says_that_another_waits() {
    let (site, gate, mut agent, _publish, older) = held().await;
    let delete = gate.client().post(site.url("/notes/1/delete"));
    delete.navigation().send().await;
    let holds = agent.call("status", json!({})).await["holds"].clone();
    let newer = holds[0]["id"].as_str().unwrap();
    assert_ne!(newer, older);
    agent.begin_waiting().await;
    gate.approve(newer).await;
    let waited = agent.result().await;
    assert_eq!(waited["hold"]["id"], newer, "{waited}");
    let advice = waited["advice"].as_str().unwrap();
    assert!(advice.contains("Another request still waits"), "{advice}");
    assert_eq!(site.requests(), ["POST /notes/1/delete"]);
}

#[tokio::test]
async fn a_form_that_is_sent_again_after_its_denial_is_news() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut agent = Mcp::of(&gate).await;
    let publish = || {
        gate.client()
            .post(site.url("/notes/1/publish"))
            .navigation()
    };
    publish().send().await;
    let deny = ["deny", &gate.hold().await, "--reason", "Wrong note"];
    gate.cli(&deny).await.ok();
    agent.call("wait_for_decision", json!({})).await;
    publish().send().await.assert_stopped(403, "denied");
    let news = texts(&agent.call("status", json!({})).await["news"], &site);
    let told = news.concat();
    assert!(
        told.contains("denied") && told.contains("Wrong note"),
        "{told}"
    );
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn another_operation_with_the_same_body_is_not_called_denied() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    for (method, is_retry) in [("DELETE", false), ("PUT", false), ("DELETE", true)] {
        let request = gate.client().post(site.url("/notes/4/publish"));
        let request = request.header("x-http-method-override", method);
        let request = request.form("id=4").start();
        let hold = gate.hold().await;
        let card = gate.show(&hold).await;
        assert_eq!(card["denied_before"].is_object(), is_retry, "{card}");
        gate.deny(&hold).await;
        request.answer().await.assert_stopped(403, "denied");
    }
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_denial_does_not_hide_that_the_request_was_sent_since() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut cards = Vec::new();
    for decision in ["deny", "approve", "deny"] {
        let request = gate.client().post(site.url("/notes/4/publish")).start();
        let hold = gate.hold().await;
        cards.push(gate.show(&hold).await);
        gate.cli(&[decision, &hold]).await.ok();
        request.answer().await;
    }
    assert_eq!(site.received().len(), 1);
    assert_eq!(cards[1]["denied_before"]["hold"], cards[0]["id"]);
    assert!(cards[2]["denied_before"].is_null());
    assert_eq!(cards[2]["repeats"], cards[1]["id"]);
}

#[tokio::test]
async fn an_approved_request_that_the_site_turned_away_did_not_go_through() {
    let (site, gate, mut agent, publish, hold) = held().await;
    let challenge = [("www-authenticate", "Basic realm=\"notes\"")];
    site.answers("/articles/1/publish", 401, &challenge, b"");
    gate.approve(&hold).await;
    publish.answer().await;
    let waited = agent.call("wait_for_decision", json!({})).await;
    assert_eq!(waited["news"][0]["went_through"], false, "{waited}");
    assert!(waited["advice"].to_string().contains("failed"), "{waited}");
    assert_eq!(site.requests(), ["POST /articles/1/publish"]);
}

#[tokio::test]
async fn a_beacon_during_a_hold_does_not_hide_its_approval() {
    let (site, gate, mut agent, publish, hold) = held().await;
    gate.client().post(site.url("/xq")).send().await;
    agent.call("status", json!({})).await;
    gate.approve(&hold).await;
    publish.answer().await.assert_passed();
    let waited = agent.call("wait_for_decision", json!({})).await;
    assert_eq!(waited["hold"]["state"], "sent", "{waited}");
    assert_eq!(site.requests(), ["POST /articles/1/publish"]);
}
