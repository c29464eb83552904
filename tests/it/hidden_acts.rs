//! Requests that look like a read or a plain save and do more, under the default rules.

use serde_json::{Value, json};

use crate::rules::rules;
use crate::support::{Call, Gate, Origin};

fn call_tool(gate: &Gate, site: &Origin, name: &str) -> Call {
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}});
    gate.client().post(site.url("/mcp")).json(call)
}

fn send_json(gate: &Gate, method: &str, url: String, body: &Value) -> Call {
    gate.client().request(method, url).json(body.clone())
}

/// The request waits for a person, who denies it.
async fn assert_held(gate: &Gate, call: Call) {
    let waiting = call.start();
    gate.deny(&gate.hold().await).await;
    waiting.answer().await.assert_stopped(403, "denied");
}

#[tokio::test]
async fn a_read_only_gate_sends_only_the_tools_that_just_read() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--read-only"]).start().await;
    for name in [
        "search_and_replace",
        "findOneAndUpdate",
        "getOrCreate",
        "get_file_and_move",
        "find_replace",
        "list_update",
    ] {
        let answer = call_tool(&gate, &site, name).send().await;
        answer.assert_stopped(403, "blocked");
    }
    assert_eq!(site.connections(), 0);

    let reads = [
        "get_deleted_items",
        "list_updates",
        "get_terms_and_conditions",
    ];
    for name in reads {
        call_tool(&gate, &site, name).send().await.assert_passed();
    }
    let tool = |text: &str| serde_json::from_str::<Value>(text).unwrap()["params"]["name"].clone();
    let received: Vec<_> = site.received().iter().map(|got| tool(got.text())).collect();
    assert_eq!(received, reads);
}

#[tokio::test]
async fn a_name_that_only_starts_as_a_save_waits_for_a_person() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let save = |path| gate.client().post(site.url(path)).form("title=x");
    assert_held(&gate, call_tool(&gate, &site, "update_and_notify")).await;
    assert_held(&gate, save("/posts/7/save_and_email")).await;
    assert_held(&gate, save("/trpc/post.updateAndRun")).await;
    save("/posts/7/saveAndContinue")
        .send()
        .await
        .assert_passed();
    assert_eq!(site.requests(), ["POST /posts/7/saveAndContinue"]);
}

#[tokio::test]
async fn a_link_that_acts_or_hands_out_a_secret_waits_for_a_person() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    for target in [
        "/unsubscribe?id=7&hash=abc",
        "/comments.php?action=disapprove",
        "/api/shutdown",
        "/notes/1/save?title=x",
        "/wp-admin/plugins.php?action=activate&plugin=a.php",
        "/v1/notes/7:move",
        "/v1/notes/7:restore",
        "/api/trpc/cart.getOrCreate",
        "/secrets/db?api-version=7.4",
    ] {
        assert_held(&gate, gate.client().get(site.url(target))).await;
    }
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_form_or_an_article_about_an_act_still_loads() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--read-only"]).start().await;
    let targets = [
        "/unsubscribe",
        "/reset-password?token=abc",
        "/posts/update?id=7",
        "/blog/how-to-unsubscribe?id=7",
        "/docs/api/shutdown",
        "/wiki/Help:Move",
    ];
    for target in targets {
        let page = gate.client().get(site.url(target));
        page.send().await.assert_passed();
    }
    assert_eq!(
        site.requests(),
        targets.map(|target| format!("GET {target}"))
    );
}

/// The manual gives these figures, which `writegate rules test FILE` prints.
#[test]
fn real_links_are_misjudged_no_more_often_than_the_manual_says() {
    for (name, misjudged, links) in [
        ("tuning-act", 25, 96),
        ("tuning-secret", 3, 8),
        ("tuning-load", 12, 182),
        ("held-out-act", 16, 30),
        ("held-out-secret", 4, 4),
        ("held-out-load", 7, 106),
    ] {
        let root = env!("CARGO_MANIFEST_DIR");
        let file = format!("{root}/tests/fixtures/links/{name}.jsonl");
        let output = rules(&["test", "--json", &file], &[]);
        let result: Value = serde_json::from_str(&output.stdout).unwrap();
        let count = |key: &str| result[key].as_u64().unwrap();
        assert_eq!(count("passed") + count("failed"), links, "{name}");
        assert!(count("failed") <= misjudged, "{name}: {result:#}");
    }
}

#[tokio::test]
async fn a_patch_is_held_for_the_field_that_it_sets() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let patch = |path, body: Value| send_json(&gate, "PATCH", site.url(path), &body);
    let replace = |path, value| json!([{"op": "replace", "path": path, "value": value}]);
    let members =
        json!({"Operations": [{"op": "replace", "path": "members", "value": [{"value": "u1"}]}]});
    assert_held(&gate, patch("/articles/7", replace("/status", "published"))).await;
    assert_held(&gate, patch("/v2/Groups/7", members)).await;
    for body in [
        json!([{"op": "replace", "path": "", "value": {}}]),
        json!([{"propName": "status", "value": "published"}]),
        json!({"status": {"set": "published"}}),
    ] {
        assert_held(&gate, patch("/articles/7", body)).await;
    }

    let retitle = replace("/title", "published");
    let answer = patch("/articles/7", retitle.clone()).send().await;
    answer.assert_passed();
    assert_eq!(site.only_request().text(), retitle.to_string());
}

#[tokio::test]
async fn a_put_that_empties_a_record_waits_for_a_person() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let put = |body: &'static str| {
        let call = gate.client().request("PUT", site.url("/articles/7"));
        call.header("content-type", "application/json").body(body)
    };
    for body in ["{}", "[]", "null", "", r#"{"article":{}}"#] {
        assert_held(&gate, put(body)).await;
    }
    put(r#"{"title":"x"}"#).send().await.assert_passed();
    assert_eq!(site.only_request().text(), r#"{"title":"x"}"#);
}

#[tokio::test]
async fn an_edit_of_a_webhook_or_a_ruleset_waits_for_a_person() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let edit = json!({"name": "x"});
    for kind in ["hooks", "rulesets", "protected_branches", "deploy_keys"] {
        let url = site.url(&format!("/repos/o/r/{kind}/7"));
        assert_held(&gate, send_json(&gate, "PATCH", url, &edit)).await;
    }
    assert_eq!(site.connections(), 0);
}
