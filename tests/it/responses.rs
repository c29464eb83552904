//! Snapshots, failures behind a 200, and a login that runs out.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Call, Gate, Origin, eventually};

const JSON: &[(&str, &str)] = &[("content-type", "application/json")];
const HTML: &[(&str, &str)] = &[("content-type", "text/html")];
const RULES: &str = r#"
include = ["builtin:default"]
rule = [
  { id = "find", tier = "read", paths = "/find" },
  { id = "ship", tier = "irreversible", paths = "/notes/*/ship", snapshot = { url = "/find", json = { id = "{path.2}" }, fields = ["note.state", "note.api_key"] } },
  { id = "add", tier = "write", paths = "/notes/draft", snapshot = { url = "list?q={fields.q}", count = "css=tr", fields = "css=h1" } },
  { id = "keep", tier = "write", paths = "/keep", snapshot = { url = "/form/{fields.id}", fields = "css=form > *" } },
  { id = "sly", tier = "write", paths = "/sly", snapshot = { url = "/notes/1/save", method = "POST", count = "." } },
]
"#;

async fn state(gate: &Gate) -> Value {
    gate.client()
        .get("http://writegate.internal/")
        .send()
        .await
        .json()["state"]
        .clone()
}

async fn needs_a_person(gate: &Gate) {
    eventually("a call for a person", async || {
        (state(gate).await == "needs_human").then_some(())
    })
    .await;
}

fn signed(call: Call) -> Call {
    call.header("cookie", "sessionid=s3cr3t")
}

async fn first_write(gate: &Gate) -> Value {
    gate.client()
        .get("http://writegate.internal/report")
        .send()
        .await
        .json()["writes"][0]
        .clone()
}

#[tokio::test]
async fn a_snapshot_shows_the_approver_what_is_there_and_the_report_what_changed() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    site.answers(
        "/find",
        200,
        JSON,
        br#"{"note": {"state": "draft", "api_key": "s3cr3t"}}"#,
    );
    let answer_ship = site.stalls("/notes/7/ship");
    let held = signed(gate.client().post(site.url("/notes/7/ship"))).start();
    let hold = gate.hold().await;
    let card = gate.cli(&["show", &hold]).await.ok();
    assert!(
        card.contains("note.state = draft") && !card.contains("s3cr3t"),
        "{card}"
    );
    let read = site.only_request();
    assert_eq!(
        (read.text(), read.header("cookie")),
        (r#"{"id":7}"#, Some("sessionid=s3cr3t"))
    );

    gate.approve(&hold).await;
    site.receives("/notes/7/ship").await;
    site.answers("/find", 200, JSON, br#"{"note": {"state": "shipped"}}"#);
    answer_ship();
    held.answer().await.assert_passed();
    assert_eq!(
        site.requests(),
        [
            "POST /find",
            "POST /find",
            "POST /notes/7/ship",
            "POST /find"
        ]
    );
    let write = first_write(&gate).await;
    assert_eq!(
        (
            &write["before"]["values"][0]["value"],
            &write["after"]["values"][0]["value"]
        ),
        (&json!("draft"), &json!("shipped"))
    );
    assert_eq!(
        gate.log()
            .await
            .iter()
            .filter(|line| line["snapshot_of"].is_u64())
            .count(),
        3
    );
    gate.cli(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_snapshot_counts_a_pages_rows_and_a_field_cannot_redirect_it() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    site.answers(
        "/notes/list",
        200,
        HTML,
        "<h1>笔记</h1><table><tr><td>1<tr><td>2</table>".as_bytes(),
    );
    gate.client()
        .post(site.url("/notes/draft"))
        .form("q=a%26b%23/..")
        .send()
        .await
        .assert_passed();
    assert_eq!(site.requests()[0], "GET /notes/list?q=a%26b%23%2F..");
    assert_eq!(
        first_write(&gate).await["after"]["values"],
        json!([{"name": "rows", "value": "2"}, {"name": "h1", "value": "笔记"}])
    );
}

#[tokio::test]
async fn a_snapshot_that_is_no_read_is_never_sent() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    gate.client()
        .post(site.url("/sly"))
        .send()
        .await
        .assert_passed();
    assert_eq!(site.requests(), ["POST /sly"]);
}

#[tokio::test]
async fn the_same_write_is_refused_after_three_failures_even_behind_a_200() {
    for (status, body) in [(500, &b""[..]), (200, br#"{"code": 500}"#)] {
        let site = Origin::plain().await;
        let gate = Gate::start().await;
        site.answers("/save", status, JSON, body);
        let save = |title| gate.client().post(site.url("/save")).form(title).send();
        for _ in 0..3 {
            assert_eq!(save("title=a").await.body, body);
        }
        save("title=a").await.assert_stopped(403, "blocked");
        assert_eq!(site.received().len(), 3);
        assert_eq!(save("title=b").await.status, status);
        assert!(first_write(&gate).await["failure"].is_string());
    }
}

#[tokio::test]
async fn each_way_that_a_login_runs_out_pauses_writes_until_a_person_resumes() {
    let ways = [
        (
            302,
            &[("location", "/accounts/login/?next=/a")][..],
            "",
            true,
        ),
        (302, &[("location", "/mfa")], "", true),
        (401, JSON, "{}", false),
        (200, JSON, r#"{"code": 401}"#, false),
        (403, HTML, "Permission denied", true),
        (200, HTML, "<p>Verify you are human", true),
        (200, HTML, r#"<input autocomplete="one-time-code">"#, true),
    ];
    for (status, headers, body, is_page) in ways {
        let site = Origin::plain().await;
        let gate = Gate::start().await;
        let client = gate.client();
        signed(client.get(site.url("/home")))
            .navigation()
            .send()
            .await
            .assert_passed();
        site.answers("/notes", status, headers, body.as_bytes());
        let call = signed(client.get(site.url("/notes")));
        let answer = if is_page { call.navigation() } else { call }.send().await;
        assert_eq!((answer.status, answer.text()), (status, body));
        client
            .post(site.url("/save"))
            .send()
            .await
            .assert_stopped(423, "paused");
        assert_eq!(state(&gate).await, "needs_human");

        client
            .post(site.url("/login"))
            .form("user=a&password=b")
            .send()
            .await
            .assert_passed();
        gate.cli(&["resume"]).await.ok();
        client.post(site.url("/save")).send().await.assert_passed();
        assert_eq!(
            site.requests(),
            ["GET /home", "GET /notes", "POST /login", "POST /save"]
        );
    }
}

#[tokio::test]
async fn a_first_login_a_stray_403_and_a_renewed_token_call_nobody() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let client = gate.client();
    site.redirects("/admin", 302, "/login");
    site.redirects("/login", 302, "/mfa");
    site.answers(
        "/mfa",
        200,
        HTML,
        br#"<input autocomplete="one-time-code">"#,
    );
    site.answers("/logo.png", 403, &[], b"");
    site.answers("/api/list", 401, JSON, b"{}");
    client.get(site.url("/admin")).navigation().send().await;
    client
        .post(site.url("/login"))
        .form("user=a&password=b")
        .navigation()
        .send()
        .await;
    signed(client.get(site.url("/mfa")))
        .navigation()
        .send()
        .await;
    signed(client.get(site.url("/home")))
        .navigation()
        .send()
        .await;
    signed(client.get(site.url("/logo.png"))).send().await;
    signed(client.get(site.url("/api/list"))).send().await;
    client
        .post(site.url("/api/auth/refresh"))
        .json(json!({"refresh_token": "t"}))
        .send()
        .await;
    signed(client.post(site.url("/save")))
        .send()
        .await
        .assert_passed();
    assert_eq!(state(&gate).await, "active");

    signed(client.get(site.url("/api/list"))).send().await;
    needs_a_person(&gate).await;
}

async fn visit(gate: &Gate, site: &Origin, path: &str) {
    signed(gate.client().get(site.url(path)))
        .navigation()
        .send()
        .await;
}

#[tokio::test]
async fn a_snapshot_reads_a_forms_state_without_its_secrets_and_never_another_record() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    let form = "<form><input name=api_key value=s3cr3t><input type=checkbox value=on>\
                <select><option>Draft<option selected>Live</select></form>";
    site.answers("/form/7", 200, HTML, form.as_bytes());
    for fields in ["id=7", "id=.."] {
        let keep = gate.client().post(site.url("/keep")).form(fields);
        keep.send().await.assert_passed();
    }
    assert_eq!(
        site.requests(),
        ["GET /form/7", "POST /keep", "GET /form/7", "POST /keep"]
    );
    let write = first_write(&gate).await;
    let values = &write["after"]["values"];
    assert!(
        values[1]["value"] == "false" && values[2]["value"] == "Live",
        "{values}"
    );
    assert!(!write.to_string().contains("s3cr3t"));
}

#[tokio::test]
async fn a_failure_is_seen_through_gzip_and_a_wrong_content_type() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(br#"{"status": "error"}"#).unwrap();
    let body = gzip.finish().unwrap();
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    site.answers(
        "/save",
        200,
        &[HTML[0], ("content-encoding", "gzip")],
        &body,
    );
    let save = || gate.client().post(site.url("/save")).send();
    for _ in 0..3 {
        assert_eq!(save().await.body, body);
    }
    save().await.assert_stopped(403, "blocked");
    assert_eq!(site.received().len(), 3);
}

#[tokio::test]
async fn a_login_can_run_out_before_the_first_page_and_again_after_each_resume() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    site.redirects("/stale", 302, "/login");
    site.redirects("/chain", 302, "/check");
    site.redirects("/check", 302, "/sso/start?next=/chain");
    for pages in [
        &["/stale", "/login"][..],
        &["/home", "/chain", "/check"],
        &["/settings/sso", "/home", "/stale"],
    ] {
        for path in pages {
            visit(&gate, &site, path).await;
        }
        let save = gate.client().post(site.url("/save"));
        save.send().await.assert_stopped(423, "paused");
        gate.cli(&["resume", "default"]).await.ok();
        gate.cli(&["resume", "default"]).await.ok();
    }
    assert!(site.received().iter().all(|got| got.method == "GET"));
}

#[tokio::test]
async fn a_wrong_password_calls_nobody_even_where_the_rules_call_sign_in_a_write() {
    let rules = r#"
        include = ["builtin:responses"]
        rule = [{ id = "page", tier = "read", methods = "GET" }, { id = "form", tier = "write", methods = "POST" }]
    "#;
    let site = Origin::plain().await;
    let gate = Gate::with().rules(rules).start().await;
    site.redirects("/admin", 302, "/login");
    site.answers(
        "/audit",
        200,
        JSON,
        br#"{"events": [{"status": "mfa_required"}]}"#,
    );
    gate.client().get(site.url("/")).navigation().send().await;
    visit(&gate, &site, "/admin").await;
    for (status, headers) in [
        (401, HTML),
        (302, &[("location", "/login?error")]),
        (200, HTML),
    ] {
        site.answers("/login", status, headers, b"Wrong password");
        let form = signed(gate.client().post(site.url("/login"))).navigation();
        assert_eq!(form.form("user=a&password=b").send().await.status, status);
    }
    visit(&gate, &site, "/home").await;
    signed(gate.client().get(site.url("/audit"))).send().await;
    gate.client()
        .post(site.url("/save"))
        .send()
        .await
        .assert_passed();
}

#[tokio::test]
async fn a_save_keeps_its_snapshot_where_a_stricter_rule_holds_it() {
    let rules = "include = ['builtin:default']\n[[rule]]\nid = 'save'\ntier = 'write'\npaths = '/notes/*/save'\n\
        snapshot = { url = '/notes/{path.2}', fields = ['state'] }";
    let site = Origin::plain().await;
    let gate = Gate::with().rules(rules).start().await;
    site.answers("/notes/7", 200, JSON, br#"{"state": "draft"}"#);
    let _held = gate
        .client()
        .post(site.url("/notes/7/save"))
        .form("state=published")
        .start();
    let card = gate.show(&gate.hold().await).await;
    assert_eq!(card["current"]["values"][0]["value"], "draft", "{card:#}");
    assert_eq!(site.requests(), ["GET /notes/7"]);
}
