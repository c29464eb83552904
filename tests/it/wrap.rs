//! `writegate mcp --wrap`, around a stand-in for a browser's server and around Playwright MCP.

use std::process::Command;

use serde_json::{Value, json};

use crate::mcp::Mcp;
use crate::run::Project;
use crate::support::{
    Api, Origin, Output, Script, Signal, client_file, eventually, run, writegate,
};

const RELEASE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/plans/release.yaml"
);

fn wrap(project: &Project, flags: &[&str]) -> Command {
    let mut command = writegate(&project.file("state"));
    command.current_dir(project.file(""));
    command.args(["mcp", "--wrap", "--only-host", "127.0.0.1"]);
    command.args(flags).arg("--");
    command
}

async fn around_stand_in(project: &Project, flags: &[&str]) -> Mcp {
    let server = client_file("mcp_server.py");
    Mcp::start(wrap(project, flags).arg("python3").arg(server)).await
}

async fn cli(project: &Project, args: &[&str]) -> Output {
    run(writegate(&project.file("state")).args(args)).await
}

async fn pending(project: &Project) -> Value {
    let first = async || {
        let holds = cli(project, &["pending", "--json"]).await.json();
        holds.get(0).cloned()
    };
    eventually("a hold", first).await
}

async fn tool_names(agent: &mut Mcp) -> String {
    agent.ask("tools/list", json!({}));
    let listed = agent.answer().await;
    let tools = listed["tools"].as_array().unwrap().iter();
    let names: Vec<_> = tools.map(|tool| tool["name"].as_str().unwrap()).collect();
    names.join(" ")
}

/// What the gate added to the tool's result, if anything.
async fn news(agent: &mut Mcp, tool: &str, arguments: Value) -> String {
    agent.begin(tool, arguments);
    let result = agent.answer().await;
    assert_ne!(result["isError"], true, "{result}");
    let last = result["content"].as_array().unwrap().last().unwrap();
    let text = last["text"].as_str().unwrap_or_default();
    let added = text.strip_prefix("### writegate\n");
    added.unwrap_or_default().to_owned()
}

/// Adds the news of `idle` calls until it has `wanted`, since a slow machine sends a request late.
async fn news_with(agent: &mut Mcp, mut told: String, idle: &str, wanted: &str) -> String {
    for _ in 0..100 {
        if told.contains(wanted) {
            return told;
        }
        told += &news(agent, idle, json!({})).await;
    }
    panic!("no `{wanted}` in: {told}");
}

/// As the approver. Returns the image that reaches the card.
async fn ask_for_screenshot(project: &Project, hold: &Value) -> Vec<u8> {
    let mut console = writegate(&project.file("state"));
    let console = Script::spawn(console.args(["console", "--admin", "127.0.0.1:0"]));
    let address = console.process.banner_address("console").await;
    let token = token(project);
    let api = Api { address, token };
    let card = format!("/api/holds/{}", hold["id"].as_str().unwrap());
    let asking = json!({"digest": hold["digest"]});
    let asked = api.post(&format!("{card}/ask-screenshot"), asking).await;
    assert_eq!(asked.status, 200);
    let answer = async || api.get(&card).await["notes"].get(1).cloned();
    let note = eventually("a screenshot", answer).await;
    assert_eq!(note["kind"], "screenshot", "{note}");
    let image = format!("/api/notes/{}/image", note["id"]);
    api.send("GET", &image, &[], "").await.body.to_vec()
}

fn token(project: &Project) -> String {
    let token = std::fs::read_to_string(project.file("state/approver.token"));
    token.unwrap().trim().into()
}

/// Closes the client's side, and returns the verdict.
async fn finish(agent: Mcp, project: &Project) -> String {
    let process = &agent.server.process;
    assert!(process.exit().await.success(), "{}", process.stderr());
    let is_json = |line| serde_json::from_str::<Value>(line).is_ok();
    assert!(process.stdout().lines().all(is_json));
    assert!(!(process.stdout() + &process.stderr()).contains(&token(project)));
    process.stderr()
}

#[tokio::test]
#[ignore = "needs Python"]
async fn the_servers_messages_pass_and_only_a_few_tools_are_added() {
    let project = Project::new();
    let mut agent = around_stand_in(&project, &[]).await;
    let instructions = agent.greeting["instructions"].as_str().unwrap();
    assert!(instructions.starts_with("Click with care.") && instructions.contains("Never retry"));
    assert_eq!(
        tool_names(&mut agent).await,
        "click take_screenshot wrapped_call_person call_person wait_for_decision"
    );
    assert_eq!(
        agent.text("wrapped_call_person", json!({})).await,
        "Ringing"
    );
    agent.ask("resources/read", json!({"uri": "a"}));
    assert_eq!(agent.answer().await, json!({"echo": {"uri": "a"}}));
    assert_eq!(news(&mut agent, "click", json!({})).await, "");
    agent.call("call_person", json!({"text": "Sign in"})).await;
    let told = news(&mut agent, "click", json!({})).await;
    assert!(told.contains("resumes the task (Sign in)"), "{told}");
    // With the server's own spaces, so the line was not written anew.
    let output = agent.server.process.stdout();
    assert!(output.contains(r#""id": 1, "method": "ping"}"#), "{output}");

    let ending = finish(agent, &project).await;
    assert!(
        ending.contains("Starting up") && ending.contains("no request reached"),
        "{ending}"
    );
}

/// The server's next answer, whichever call it is for.
async fn next_answer(agent: &mut Mcp) -> Value {
    loop {
        let message = agent.server.json().await;
        if message["method"].is_null() {
            return message;
        }
    }
}

#[tokio::test]
#[ignore = "needs Python"]
async fn news_survives_a_cut_character_overlapping_calls_and_the_servers_end() {
    let site = Origin::plain().await;
    let project = Project::new();
    let mut agent = around_stand_in(&project, &[]).await;
    let call = |id: &str, arguments: Value| {
        let params = json!({"name": "click", "arguments": arguments});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}).to_string()
    };
    // JavaScript leaves half of a surrogate pair when it cuts a page's text short.
    let blocked = json!({"now": [["POST", site.url("/frobnicate")]], "text": "HALF"});
    let blocked = call("blocked", blocked).replace("HALF", r"\ud83d");
    // Both at once, and the idle one is answered first.
    agent
        .server
        .say(format!("{}\n{blocked}", call("idle", json!({}))));
    assert_eq!(next_answer(&mut agent).await["id"], "idle");
    let told = next_answer(&mut agent).await["result"].to_string();
    assert!(told.contains("/frobnicate was stopped"), "{told}");

    agent.begin(
        "click",
        json!({"now": [["POST", site.url("/notes/1/save")]], "exit": 7}),
    );
    let told = next_answer(&mut agent).await["error"].to_string();
    assert!(told.contains("/notes/1/save was sent"), "{told}");
    // The verdict comes although the client is still there.
    let process = &agent.server.process;
    process.announces("writes that left: 1").await;
    assert_eq!(process.exit().await.code(), Some(7));
    assert_eq!(site.requests(), ["POST /notes/1/save"]);
}

async fn a_retry_is_told_of_its_denial(flags: &[&str]) {
    let site = Origin::plain().await;
    let project = Project::new();
    let mut agent = around_stand_in(&project, flags).await;
    let requests =
        json!({"now": [["POST", site.url("/frobnicate")], ["POST", site.url("/notes/1/save")]]});
    let told = news(&mut agent, "click", requests).await;
    assert!(told.contains("/frobnicate was stopped"), "{told}");
    assert!(told.contains("/notes/1/save was sent"), "{told}");
    assert_eq!(news(&mut agent, "click", json!({})).await, "");

    let delete = json!({"later": [["DELETE", site.url("/notes/1")]]});
    let told = news(&mut agent, "click", delete.clone()).await;
    let told = news_with(&mut agent, told, "click", "waits for a person").await;
    assert!(!told.contains("denied"), "{told}");
    let told = news(&mut agent, "click", json!({})).await;
    assert!(told.contains("/notes/1 is not sent: it still"), "{told}");
    let hold = pending(&project).await;
    assert_eq!(ask_for_screenshot(&project, &hold).await.len(), 8);
    let id = hold["id"].as_str().unwrap();
    let deny = ["deny", id, "--reason", "Wrong note"];
    cli(&project, &deny).await.ok();
    let waited = agent.call("wait_for_decision", json!({})).await;
    assert_eq!(waited["hold"]["state"], "denied", "{waited}");

    let told = news(&mut agent, "click", delete).await;
    let wanted = "already denied the same request. Reason: Wrong note.";
    news_with(&mut agent, told, "click", wanted).await;
    assert_eq!(pending(&project).await["denied_before"]["hold"], id);
    finish(agent, &project).await;
    assert_eq!(site.requests(), ["POST /notes/1/save"]);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn each_result_tells_what_was_sent_refused_or_held() {
    a_retry_is_told_of_its_denial(&[]).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs Python and user namespaces"]
async fn the_same_holds_when_the_server_is_confined() {
    a_retry_is_told_of_its_denial(&["--confine"]).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_plan_adds_its_tools_and_a_signal_ends_every_process() {
    let site = Origin::plain().await;
    let project = Project::new();
    let mut agent = around_stand_in(&project, &["--plan", RELEASE]).await;
    let names = tool_names(&mut agent).await;
    assert!(names.contains("announce_step") && names.contains("status"));
    agent.call("announce_step", json!({"step": "look"})).await;
    let save = json!({"now": [["POST", site.url("/notes/1/save")]]});
    let told = news(&mut agent, "click", save).await;
    assert!(told.contains("was stopped"), "{told}");
    agent.server.process.signal(Signal::TERM);
    // This also waits for the end of standard error, which all three processes hold.
    agent.server.process.exit().await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_server_that_ignores_the_end_of_its_input_is_stopped() {
    let project = Project::new();
    let server = Script::spawn(wrap(&project, &[]).args(["sleep", "600"]));
    assert!(!server.process.exit().await.success());
    assert_eq!(server.process.stdout(), "");
}

#[tokio::test]
async fn a_command_or_a_flag_that_would_have_no_gate_is_refused() {
    let project = Project::new();
    for (args, cause) in [
        ("mcp -- true", "add --wrap"),
        ("mcp --read-only", "--wrap"),
        ("mcp --wrap", "CMD"),
        ("mcp --wrap --proxy 127.0.0.1:1 -- true", "names another"),
        ("mcp --wrap -- ./gone", "cannot run ./gone"),
    ] {
        let args: Vec<_> = args.split(' ').collect();
        let refused = cli(&project, &args).await;
        assert_ne!(refused.code, 0);
        assert!(refused.stderr.contains(cause), "{refused:?}");
    }
}

async fn click(agent: &mut Mcp, button: &str, wanted: &str) -> String {
    let told = news(agent, "browser_click", json!({"target": button})).await;
    news_with(agent, told, "browser_snapshot", wanted).await
}

#[tokio::test]
#[ignore = "needs Chromium and Playwright MCP"]
async fn a_click_in_playwright_mcp_says_what_became_of_it() {
    let site = Origin::tls().await;
    let page = include_bytes!("../fixtures/agent/notes.html");
    site.answers("/notes", 200, &[("content-type", "text/html")], page);
    let project = Project::new();
    let mut command = wrap(&project, &["--upstream-ca", "site.pem"]);
    let server = client_file("node_modules/@playwright/mcp/cli.js");
    command.arg("node").arg(server);
    let mut agent = Mcp::start(command.args(["--headless", "--isolated"])).await;
    let url = json!({"url": site.url("/notes")});
    assert_eq!(news(&mut agent, "browser_navigate", url).await, "");

    let told = click(&mut agent, "#save", "/xq?n=1 was stopped").await;
    assert!(told.contains("/notes/1/save was sent"), "{told}");
    click(&mut agent, "#delete", "waits for a person").await;
    let hold = pending(&project).await;
    let image = ask_for_screenshot(&project, &hold).await;
    assert!(image.starts_with(b"\x89PNG"));
    let approve = ["approve", hold["id"].as_str().unwrap()];
    cli(&project, &approve).await.ok();

    click(&mut agent, "#odd", "/frobnicate was stopped").await;
    let waited = agent.call("wait_for_decision", json!({})).await;
    assert_eq!(waited["hold"], Value::Null, "{waited}");
    let told = click(&mut agent, "#chat", "A WebSocket message").await;
    assert!(told.contains("/live was stopped"), "{told}");

    let verdict = finish(agent, &project).await;
    assert!(verdict.contains("/live"), "{verdict}");
    let mut writes = site.requests();
    writes.retain(|request| !request.starts_with("GET"));
    assert_eq!(writes, ["POST /notes/1/save", "DELETE /notes/1"]);
    assert_eq!(site.messages(), []);
}
