//! What the default rules make of a site that they have never seen.

use serde_json::json;

use crate::rules::rules;
use crate::support::{Gate, Origin};

#[tokio::test]
async fn a_sign_in_passes_on_any_path_and_a_registration_does_not() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let post = |path, form| gate.client().post(site.url(path)).form(form).send();
    for (path, form) in [
        ("/", "username=ann&password=x&password2=x"),
        ("/", "username=ann&email=ann@example.org&password=x"),
        ("/", "username=ann&password=x&commit=Delete+my+account"),
        ("/api/users", "username=ann&password=x"),
    ] {
        post(path, form).await.assert_stopped(403, "blocked");
    }
    post("/", "username=ann&password=x").await.assert_passed();
    assert_eq!(site.only_request().text(), "username=ann&password=x");
}

#[tokio::test]
async fn a_read_only_gate_sends_a_search_or_preview_that_does_nothing_else() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--read-only"]).start().await;
    let post = |path, form| gate.client().post(site.url(path)).form(form).send();
    for (path, form) in [
        ("/search", "q=tea&replace=coffee"),
        ("/posts/preview", "text=tea&save=Save"),
        ("/posts/7", "text=tea&preview=1"),
    ] {
        post(path, form).await.assert_stopped(403, "blocked");
    }
    post("/search", "q=tea").await.assert_passed();
    post("/posts/preview", "text=tea").await.assert_passed();
    assert_eq!(site.requests(), ["POST /search", "POST /posts/preview"]);
}

#[tokio::test]
async fn a_beacon_is_answered_and_never_sent() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let post = |path, body| gate.client().post(site.url(path)).json(body).send();
    let beacon = post("/api/telemetry", json!({"event": "opened"})).await;
    assert!((200..300).contains(&beacon.status));
    let setting = post("/api/telemetry", json!({"enabled": false})).await;
    setting.assert_stopped(403, "blocked");
    assert_eq!(site.connections(), 0);
}

#[test]
fn an_operators_rule_comes_before_the_guess_that_a_request_is_a_beacon() {
    let own = "include = ['builtin:default']\n\
               [[rule]]\nid = 'sensors'\ntier = 'write'\npaths = ['/api/telemetry']";
    let url = "https://a.test/api/telemetry";
    let text = rules(&["explain", "--rules", "own", "POST", url], &[("own", own)]).ok();
    assert!(text.contains("rule     sensors"), "{text}");
}

#[test]
fn unless_sets_a_passing_rule_aside_on_any_reading_and_a_stop_only_on_all() {
    let own = r#"
        [[rule]]
        id = "open"
        tier = "write"
        unless = { paths = "/admin/**" }

        [[rule]]
        id = "reports"
        tier = "irreversible"
        paths = "/reports/**"
        unless = { paths = "/reports/drafts/**" }
    "#;
    for (path, tier) in [
        ("/notes", "write"),
        ("/ADMIN/users", "block"),
        ("/notes/..;/admin", "block"),
        ("/reports/drafts/7", "write"),
        ("/reports/DRAFTS/7", "irreversible"),
        ("/reports/drafts/..;/7", "irreversible"),
    ] {
        let url = format!("https://a.test{path}");
        let args = ["explain", "--rules", "own", "POST", &url];
        let text = rules(&args, &[("own", own)]).ok();
        assert!(text.contains(&format!("tier     {tier}\n")), "{text}");
    }
}

#[test]
fn a_title_gives_the_request_and_the_word_that_stopped_it() {
    for (method, target, title) in [
        (
            "POST",
            "/ann/notes/settings?action=transfer",
            r#"POST /ann/notes/settings on a.test has "transfer" in the field "action""#,
        ),
        (
            "POST",
            "/users/batchDelete/7",
            r#"POST /users/batchDelete/7 on a.test has the word "delete""#,
        ),
        (
            "POST",
            "/users/7/save?role=admin",
            r#"POST /users/7/save on a.test has the field "role""#,
        ),
        (
            "GET",
            "/artikel/7/loeschen",
            r#"GET /artikel/7/loeschen on a.test has the word "loeschen""#,
        ),
    ] {
        let url = format!("https://a.test{target}");
        let text = rules(&["explain", method, &url], &[]).ok();
        assert!(text.contains(title), "{text}");
    }
}
