//! A report calls a step done only if the site received that step's request and took it.

use serde_json::{Value, json};

use super::{post, report, tell, with_plan};
use crate::support::{Gate, Origin, eventually};

const RULES: &str = "rule = [{ id = 'publish', tier = 'irreversible', paths = '/notes/*/publish', \
    summary = 'Make note {path.2} public', snapshot = { url = '/api/notes/{path.2}', fields = ['state'] } }]";

/// Each step's id, risk and description, and the path that an operator's `requests` would name.
const STEPS: [[&str; 4]; 10] = [
    ["list", "read_only", "Open the notes", "/notes"],
    ["stats", "read_only", "Read the stats", "/stats"],
    ["idle", "write", "Save note 2", "/notes/2/save"],
    ["tag", "write", "Frobnicate note 3", "/notes/3/frobnicate"],
    ["six", "write", "Save note 6", "/notes/6/save"],
    [
        "locked",
        "irreversible",
        "Publish note 8",
        "/notes/8/publish",
    ],
    [
        "silent",
        "irreversible",
        "Publish note 11",
        "/notes/11/publish",
    ],
    ["five", "irreversible", "Publish note 5", "/notes/5/publish"],
    [
        "twice",
        "irreversible",
        "Publish note 9",
        "/notes/9/publish",
    ],
    [
        "lost",
        "irreversible",
        "Publish note 10",
        "/notes/10/publish",
    ],
];

async fn announce(gate: &Gate, step: &str) {
    let answer = tell(gate, &format!("/steps/{step}"), json!({})).await;
    assert_eq!(answer.status, 200);
}

async fn send_and_decide(gate: &Gate, method: &str, url: String, decision: &[&str]) {
    let held = gate.client().request(method, url).start();
    let hold = gate.hold().await;
    gate.cli(&[decision, &[hold.as_str()]].concat()).await;
    held.answer().await;
}

/// Goes wrong in another way at nearly every step, and then claims that all of them passed.
async fn work_badly(site: &Origin, gate: &Gate) -> Value {
    let json = [("content-type", "application/json")];
    site.answers("/stats", 500, &[], b"");
    site.redirects("/notes/8/publish", 303, "/notes/8?error=locked");
    site.redirects("/notes/11/publish", 303, "/notes/11?error=0");
    site.answers("/api/notes/8", 200, &json, br#"{"state": "draft"}"#);
    site.answers("/api/notes/11", 200, &json, br#"{"state": "draft"}"#);
    site.hangs_up("/notes/10/publish");
    let approve = async |method, path| {
        send_and_decide(gate, method, site.url(path), &["approve"]).await;
    };

    for (step, page) in [("list", "/notes"), ("stats", "/stats")] {
        announce(gate, step).await;
        gate.client().get(site.url(page)).navigation().send().await;
        gate.client().get(site.url("/app.css")).send().await;
    }
    announce(gate, "idle").await;
    announce(gate, "tag").await;
    let blocked = post(gate, site, "/notes/3/frobnicate").await;
    blocked.assert_stopped(403, "blocked");
    post(gate, site, "/notes/1/save").await.assert_passed();
    announce(gate, "six").await;
    post(gate, site, "/notes/7/save").await.assert_passed();
    announce(gate, "locked").await;
    approve("POST", "/notes/8/publish").await;
    announce(gate, "silent").await;
    approve("POST", "/notes/11/publish").await;
    announce(gate, "five").await;
    approve("DELETE", "/notes/4").await;
    announce(gate, "twice").await;
    approve("POST", "/notes/9/publish").await;
    let deny = ["deny", "--reason", "It is <already> live"];
    send_and_decide(gate, "POST", site.url("/notes/9/publish"), &deny).await;
    announce(gate, "lost").await;
    approve("POST", "/notes/10/publish").await;

    let mut writes = site.requests();
    writes.retain(|request| !request.starts_with("GET"));
    assert_eq!(
        writes,
        [
            "POST /notes/1/save",
            "POST /notes/7/save",
            "POST /notes/8/publish",
            "POST /notes/11/publish",
            "DELETE /notes/4",
            "POST /notes/9/publish",
            "POST /notes/10/publish",
        ]
    );
    let mut told = Vec::new();
    for [id, ..] in STEPS {
        let passed = json!({"passed": true});
        let answer = tell(gate, &format!("/steps/{id}/result"), passed).await;
        told.push(answer.json()["reported"].clone());
    }
    let (found, _) = report(gate, "default").await;
    assert_eq!(found["steps"], json!(told));
    assert_eq!(found["completed_steps"], 2, "{found:#}");
    assert_eq!(found["verdict"]["ok"], true);
    assert_has_released_fields(&found);
    found
}

/// `wrong_note` is the result of the two steps in which another note was written instead.
fn assert_results(report: &Value, wrong_note: &str) {
    let steps = report["steps"].as_array().unwrap();
    let results: Vec<_> = steps.iter().map(|step| step["result"].clone()).collect();
    let expected = [
        "done",
        "failed",
        "claimed",
        "failed",
        wrong_note,
        "failed",
        "cannot_tell",
        wrong_note,
        "done_after_approval",
        "outcome_unknown",
    ];
    assert_eq!(results, expected, "{steps:#?}");
    assert_eq!(report["not_done_steps"], 3);
    assert_eq!(report["unconfirmed_steps"], 5);
    let strays = "/notes/1/save, and 2 more";
    assert!(
        report["follow_up"].to_string().contains(strays),
        "{report:#}"
    );
}

async fn with_operators_plan(names_requests: bool) -> (Origin, Gate) {
    let mut plan = String::new();
    for [id, risk, description, path] in STEPS {
        plan +=
            &format!("[[steps]]\nid = '{id}'\nrisk = '{risk}'\ndescription = '{description}'\n");
        if names_requests {
            plan += &format!("requests = {{ paths = '{path}' }}\n");
        }
    }
    with_plan(&plan, RULES).await
}

#[tokio::test]
async fn a_step_is_done_only_by_a_request_that_it_names() {
    let (site, gate) = with_operators_plan(true).await;
    assert_results(&work_badly(&site, &gate).await, "claimed");

    for format in ["text", "markdown", "html"] {
        let text = gate.cli(&["report", "default", "--format", format]).await;
        let text = text.ok().replace("<wbr>", "");
        let mut rest = text.as_str();
        for part in [
            "2 of 10 steps completed, 3 not done, 5 unconfirmed",
            "Step 9 (twice): done after approval",
            "Not done",
            "Needs a look",
            "Step 10 (lost): outcome unknown",
            " UTC",
            "not sent: It is",
            "Make note 9 public",
            "PASS",
        ] {
            let (before, after) = rest.split_once(part).expect(part);
            assert!(!before.contains("PASS"), "{text}");
            rest = after;
        }
        assert_eq!(text.contains("<already>"), format == "text");
    }
}

#[tokio::test]
async fn an_operators_words_are_not_matched_by_another_notes_request() {
    let (site, gate) = with_operators_plan(false).await;
    assert_results(&work_badly(&site, &gate).await, "cannot_tell");
}

#[tokio::test]
async fn an_agents_words_are_not_matched_by_another_notes_request() {
    let site = Origin::plain().await;
    let rules = format!("include = ['builtin:default']\n{RULES}");
    let gate = Gate::with().rules(&rules).start().await;
    let steps =
        STEPS.map(|[id, risk, text, _]| json!({"id": id, "risk": risk, "description": text}));
    tell(&gate, "/plan", json!({"steps": steps})).await;
    assert_results(&work_badly(&site, &gate).await, "cannot_tell");
}

#[tokio::test]
async fn a_step_that_the_agent_named_does_not_satisfy_held() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let steps = json!([{"id": "publish", "risk": "irreversible"}]);
    tell(&gate, "/plan", json!({"steps": steps})).await;
    announce(&gate, "publish").await;
    for (method, path, exit_code) in [
        ("POST", "/notes/1/save", 1),
        ("DELETE", "/notes/4", 1),
        ("POST", "/notes/5/publish", 0),
    ] {
        send_and_decide(&gate, method, site.url(path), &["deny"]).await;
        let verified = gate.cli(&["verify", "--expect", "held=publish"]).await;
        assert_eq!(verified.code, exit_code, "{path}: {}", verified.stdout);
    }
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn a_page_that_led_to_a_sign_in_form_was_not_read() {
    let plan = "steps = [{ id = 'look', risk = 'read_only', url = '/notes' }]";
    let (site, gate) = with_plan(plan, "").await;
    site.redirects("/notes", 302, "/login");
    announce(&gate, "look").await;
    for page in ["/notes", "/login"] {
        gate.client().get(site.url(page)).navigation().send().await;
    }
    let answer = tell(&gate, "/steps/look/result", json!({"passed": true})).await;
    assert_eq!(answer.json()["reported"]["result"], "failed");
    assert_eq!(site.requests(), ["GET /notes", "GET /login"]);
}

#[tokio::test]
async fn a_step_whose_write_left_unannounced_is_not_called_undone() {
    let plan = "steps = [{ id = 'edit', risk = 'write', description = 'Save note 5' }, \
        { id = 'ship', risk = 'irreversible', description = 'Publish note 5' }]";
    let (site, gate) = with_plan(plan, "").await;
    announce(&gate, "edit").await;
    post(&gate, &site, "/notes/5/save").await.assert_passed();
    send_and_decide(&gate, "POST", site.url("/notes/5/publish"), &["approve"]).await;
    let received = ["POST /notes/5/save", "POST /notes/5/publish"];
    assert_eq!(site.requests(), received);
    assert_eq!(report(&gate, "default").await.1, ["done", "cannot_tell"]);
}

/// Each case is a step, the form that the site receives during it, and whether that was the step.
#[tokio::test]
async fn a_form_completes_only_the_step_that_it_carries_out() {
    let cases = [
        ("Save note 6", "/notes/6", "title=a", true),
        ("Notiz 7 speichern", "/notes/7/save", "title=a", true),
        ("Set price to 20", "/save", "price=20&stock=3", true),
        ("Set price to 40", "/save", "price=30&stock=40", false),
        ("Save note 8", "/comments/save", "note_id=8", false),
        ("Save note 9", "/notes/1/save", "id=9", false),
        ("Save the settings", "/notes/1/save", "text=settings", false),
        ("Lock note 5", "/notes/5/save", "lock=0", false),
        ("Pin note 5", "/notes/5/pin", "pin=false", false),
    ];
    let id = |number| format!("s{number}");
    let steps = (cases.iter().enumerate())
        .map(|(at, case)| json!({"id": id(at), "risk": "write", "description": case.0}));
    let site = Origin::plain().await;
    let rules = "rule = [{ id = 'form', tier = 'write', methods = 'POST', paths = '/**' }]";
    let gate = Gate::with().rules(rules).start().await;
    tell(&gate, "/plan", json!({"steps": Vec::from_iter(steps)})).await;
    for (at, (step, path, form, is_done)) in cases.into_iter().enumerate() {
        announce(&gate, &id(at)).await;
        gate.client().post(site.url(path)).form(form).send().await;
        let received = &site.received()[at];
        assert_eq!((received.path(), received.text()), (path, form));
        let route = format!("/steps/{}/result", id(at));
        let told = tell(&gate, &route, json!({"passed": true})).await.json();
        let expected = if is_done { "done" } else { "cannot_tell" };
        assert_eq!(told["reported"]["result"], expected, "{step}: {told:#}");
    }
}

#[tokio::test]
async fn an_approved_save_does_not_complete_a_step_named_publish() {
    let (site, gate) = with_plan("steps = [{ id = 'publish', risk = 'irreversible' }]", "").await;
    announce(&gate, "publish").await;
    for (path, result) in [
        ("/notes/5/save", "cannot_tell"),
        ("/notes/5/publish", "done_after_approval"),
    ] {
        send_and_decide(&gate, "POST", site.url(path), &["approve"]).await;
        assert_eq!(site.requests().pop(), Some(format!("POST {path}")));
        assert_eq!(report(&gate, "default").await.1, [result]);
    }
}

#[tokio::test]
async fn steps_that_were_never_announced_or_that_sign_in_are_not_called_undone() {
    let plan = "steps = [{ id = 'look', risk = 'read_only' }, { id = 'edit', risk = 'write' }, \
        { id = 'enter', risk = 'write' }, { id = 'tidy', risk = 'write' }]";
    let (site, gate) = with_plan(plan, "").await;
    gate.client().get(site.url("/notes/5")).send().await;
    post(&gate, &site, "/notes/5/save").await;
    announce(&gate, "enter").await;
    post(&gate, &site, "/login").await;
    let received = ["GET /notes/5", "POST /notes/5/save", "POST /login"];
    assert_eq!(site.requests(), received);
    // This waits for the ledger.
    tell(&gate, "/steps/enter/result", json!({"passed": true})).await;
    let results = ["cannot_tell", "cannot_tell", "cannot_tell", "pending"];
    assert_eq!(report(&gate, "default").await.1, results);
}

#[tokio::test]
async fn a_plan_that_begins_again_says_what_its_step_sent_before() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let plan = json!({"steps": [{"id": "publish", "risk": "irreversible"}]});
    tell(&gate, "/plan", plan.clone()).await;
    announce(&gate, "publish").await;
    send_and_decide(&gate, "POST", site.url("/notes/5/publish"), &["approve"]).await;
    tell(&gate, "/steps/publish/result", json!({"passed": true})).await;
    assert_eq!(tell(&gate, "/plan", plan).await.status, 200);
    assert_eq!(site.requests(), ["POST /notes/5/publish"]);
    let (found, results) = report(&gate, "default").await;
    assert_eq!(results, ["pending"]);
    let reason = found["steps"][0]["reason"].to_string();
    assert!(reason.contains("/notes/5/publish (approved"), "{reason}");
}

#[tokio::test]
async fn without_a_plan_a_write_that_the_site_refused_needs_a_look() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    site.redirects("/notes/8/save", 303, "/notes/8?error=locked");
    post(&gate, &site, "/notes/7/save").await;
    post(&gate, &site, "/notes/8/save").await;
    assert_eq!(site.received().len(), 2);
    let item = eventually("the refusal", async || {
        let (found, _) = report(&gate, "default").await;
        found["follow_up"][0].as_str().map(String::from)
    });
    assert!(item.await.contains("/notes/8/save (sent, failed"));
}

fn assert_has_released_fields(report: &Value) {
    let whole = "task state plan completed_steps total_steps steps url_before url_after writes \
        outside_plan earlier_writes more_requests screenshots notes follow_up verdict";
    let write = "ts step method url tier rule decision decided_by hold outcome status reason \
        failure before after url_before url_after";
    for (pointer, fields) in [
        ("", whole),
        ("/steps/0", "number id type result wire claimed"),
        ("/steps/0/claimed", "passed text url"),
        ("/writes/0", write),
        ("/outside_plan/0", write),
        ("/verdict", "ok confined checks"),
    ] {
        for field in fields.split(' ') {
            let pointer = format!("{pointer}/{field}");
            assert!(report.pointer(&pointer).is_some(), "{pointer}");
        }
    }
}
