//! Writing rules: `suggest`, `import`, `explain` of a curl command, `check` and `schema`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::rules::rules;
use crate::support::{Gate, Origin};

const HAR: &str = include_str!("../fixtures/suggest/admin.har");
const OPENAPI: &str = include_str!("../fixtures/suggest/shop.yaml");
const CHROME: &str = include_str!("../fixtures/suggest/chrome.curl");

/// Each case is `TIER METHOD URL [JSON]`.
fn request(case: &str) -> Value {
    let words: Vec<_> = case.splitn(4, ' ').collect();
    let body = words.get(3).unwrap_or(&"");
    json!({ "expect": words[0], "method": words[1], "url": words[2], "body": body,
        "headers": { "content-type": "application/json" } })
}

#[track_caller]
fn assert_tiers(draft: &str, cases: &[&str]) {
    let lines: String = cases
        .iter()
        .map(|case| format!("{}\n", request(case)))
        .collect();
    let files = [("draft.toml", draft), ("cases.jsonl", &lines)];
    let tested = rules(&["test", "--rules", "draft.toml", "cases.jsonl"], &files);
    assert_eq!(tested.code, 0, "{}{}{draft}", tested.stdout, tested.stderr);
    assert_eq!(rules(&["check", "draft.toml"], &files).stderr, "");
}

fn draft_for(cases: &[&str]) -> String {
    let entry = |case: &&str| {
        let mut request = request(case);
        request["headers"] = json!([]);
        request["postData"] = json!({ "mimeType": "application/json", "text": request["body"] });
        json!({ "request": request })
    };
    let har = json!({ "log": { "entries": Vec::from_iter(cases.iter().map(entry)) } });
    rules(&["suggest", "--har", "-"], &[("stdin", &har.to_string())]).ok()
}

#[test]
fn a_draft_gives_each_request_the_tier_that_its_words_suggest() {
    let cases = [
        "read POST https://a.test/x/searchRows",
        "read POST https://a.test/x/7/export.json",
        "irreversible POST https://a.test/x/playlist",
        "irreversible POST https://a.test/x/mailing-list",
        "irreversible POST https://a.test/x/exportThenPurge",
        "irreversible POST https://a.test/x/wipe-1234567/list",
        "irreversible POST https://a.test/x/list/7",
        "irreversible POST https://a.test/rows/7",
        "read POST https://a.test/rows/find",
        "read POST https://a.test/rows/search",
        "support POST https://a.test/x/extendSession",
        "irreversible POST https://a.test/x/tokens/7/renew",
        "write POST https://a.test/x/7/renameRow",
        "irreversible POST https://a.test/x/renameRole",
        r#"read POST https://a.test/ajax {"op":"list_rows"}"#,
        r#"irreversible POST https://a.test/ajax {"op":"retire"}"#,
        r#"irreversible POST https://a.test/y/list {"op":"wipe"}"#,
        r#"read POST https://a.test/graphql {"query":"{ rows { id } }"}"#,
        r#"irreversible POST https://a.test/graphql {"query":"mutation { listRow { id } }"}"#,
        r#"irreversible POST https://a.test/x/jobs {"query":"{ rows { id } }"}"#,
    ];
    let draft = draft_for(&cases);
    assert_tiers(&draft, &cases);
    assert_tiers(
        &draft,
        &[
            "write POST https://a.test/x/99/renameRow",
            "block POST https://b.test/x/7/export.json",
        ],
    );
}

#[test]
fn text_from_traffic_stays_literal() {
    let cases = [
        "read POST https://a.test/**/find",
        "read POST https://a.test/{q,z}/%22%0A%5B%5Brule%5D%5D'''/find",
    ];
    let draft = draft_for(&cases);
    assert_eq!(
        draft.lines().filter(|line| line.starts_with("[[")).count(),
        2
    );
    assert_tiers(&draft, &cases);
    assert_tiers(&draft, &["block POST https://a.test/q/find"]);
    let draft =
        draft_for(&[r#"- POST https://a.test/x/rpc {"jsonrpc":"2.0","id":1,"method":"list*"}"#]);
    assert!(!draft.contains("[[rule]]"), "{draft}");
}

#[test]
fn a_har_gives_rules_for_sent_messages_and_none_of_its_secrets() {
    let saved = format!("\u{feff}{}", HAR.replace('\n', "\r\n"));
    let draft = rules(&["suggest", "--har", "a.har"], &[("a.har", &saved)]).ok();
    assert!(
        !draft.contains("s3cr3t") && !draft.contains("FromServer"),
        "{draft}"
    );
    assert_tiers(
        &draft,
        &[
            "read POST https://admin.test/x/2/findWidgets",
            r#"read POST https://admin.test/x/ajax {"op":"list_rows"}"#,
            r#"block POST https://admin.test/x/ajax {"op":"other"}"#,
            r#"read WS wss://admin.test/live {"type":"watchInbox"}"#,
            r#"irreversible WS wss://admin.test/live {"type":"retireRow"}"#,
        ],
    );
    let files = [("a.har", HAR), ("site.toml", &draft)];
    let again = rules(
        &["suggest", "--har", "a.har", "--rules", "site.toml"],
        &files,
    )
    .ok();
    assert!(!again.contains("[[rule]]"), "{again}");
}

#[tokio::test]
async fn the_ledger_gives_rules_for_the_unnamed_operations_of_a_task() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let calls = json!([{ "jsonrpc": "2.0", "id": 1, "method": "rows.count" }, { "jsonrpc": "2.0", "id": 2, "method": "rows.retire" }]);
    gate.client()
        .post(site.url("/x/rpc"))
        .json(calls)
        .send()
        .await;
    gate.client()
        .post(site.url("/x/7/find?op=lookup"))
        .send()
        .await;
    gate.logged(json!({ "url": site.url("/x/7/find?op=lookup") }))
        .await;

    let draft = gate
        .cli(&["rules", "suggest", "--task", "default"])
        .await
        .ok();
    let call = |method| {
        format!(
            r#"POST {} {{"jsonrpc":"2.0","id":1,"method":"{method}"}}"#,
            site.url("/x/rpc")
        )
    };
    assert_tiers(
        &draft,
        &[
            &format!("read {}", call("rows.count")),
            &format!("irreversible {}", call("rows.retire")),
            &format!("read POST {}", site.url("/x/8/find?op=lookup")),
        ],
    );
    let other = gate.cli(&["rules", "suggest", "--task", "other"]).await;
    assert!(
        other.code == 2 && other.stderr.contains("task `other`"),
        "{other:?}"
    );
}

#[test]
fn an_api_description_gives_rules_for_its_servers() {
    let draft = rules(&["import", "shop.yaml"], &[("shop.yaml", OPENAPI)]).ok();
    assert_tiers(
        &draft,
        &[
            "read GET https://eu.shop.test/v1/things/a",
            "irreversible POST https://eu.shop.test/v1/things/a",
            "write PATCH https://eu.shop.test/v1/things/a",
            "read POST https://eu.shop.test/v1/things/matching",
            "irreversible GET https://eu.shop.test/v1/things/a/old",
            "irreversible PUT https://eu.shop.test/v1/people/ab/role",
        ],
    );
    assert!(!draft.contains("**"), "{draft}");

    let swagger = r#"{"swagger": "2.0", "basePath": "/v2", "paths": {"/a": {"post": {"operationId": "findPets"}}}}"#;
    let files = [("api.json", swagger)];
    assert!(
        rules(&["import", "api.json"], &files)
            .stderr
            .contains("--host")
    );
    let draft = rules(&["import", "api.json", "--host", "localhost:81"], &files).ok();
    assert_tiers(
        &draft,
        &[
            "read POST http://localhost:81/v2/a",
            "block POST http://localhost/v2/a",
        ],
    );
}

#[test]
fn a_curl_command_is_explained_however_it_is_pasted() {
    let site = "[[rule]]\nid = 'live'\ntier = 'block'\nmethods = 'POST'\nfields = { status = 'live' }\nsummary = '{fields.title}'";
    let explain = |words: &[&str], stdin: &str| {
        let args = [&["explain", "--json", "--rules", "site.toml"], words].concat();
        rules(&args, &[("site.toml", site), ("stdin", stdin)])
    };
    let firefox = r#"curl 'https://cms.test/a' --compressed -X POST -H 'Content-Type: multipart/form-data; boundary=b' --data-binary $'--b\r\nContent-Disposition: form-data; name="status"\r\n\r\nlive\r\n--b\r\nContent-Disposition: form-data; name="title"\r\n\r\nIt\'s \xe5\x8f\x91\u5e03\041\r\n--b--\r\n'"#;
    let safari = "curl 'https://cms.test/a' \\\n-X 'POST' \\\n-H 'Accept;' \\\n--data \"status=live&title=It's+发布%21\"";
    let form = [
        "curl",
        "-sS",
        "-F",
        "a=@/no/file",
        "-F",
        "status=live",
        "-F",
        "title=It's 发布!",
        "https://cms.test/a",
    ];
    for (words, stdin) in [
        (&[CHROME][..], ""),
        (&[], &*format!("\u{feff}{}", CHROME.replace('\n', " \r\n"))),
        (&["-"], firefox),
        (&[safari], ""),
        (&form, ""),
    ] {
        assert_eq!(
            explain(words, stdin).json()["summary"],
            "It's 发布!",
            "{words:?}"
        );
    }
    for (pasted, cause) in [
        (
            "curl ^\"https://cms.test/a^\" ^\n  -H ^\"a: b^\"",
            "Windows",
        ),
        ("curl 'https://cms.test/a", "not closed"),
        ("curl https://cms.test/a -d @body.json", "in a file"),
        ("curl https://cms.test/a --upload-file x", "--upload-file"),
        ("fetch(\"https://cms.test/a\")", "Copy as cURL"),
    ] {
        let refused = explain(&[], pasted);
        assert!(
            refused.code == 2 && refused.stderr.contains(cause),
            "{refused:?}"
        );
    }
}

#[test]
fn check_warns_of_a_rule_only_if_it_can_never_win() {
    let stop = "tier = 'block', methods = 'POST', paths = '/a/**'";
    for (is_dead, own, other) in [
        (
            true,
            "methods = 'POST', paths = ['/a', '/a/*/{b,c}'], hosts = 'a.test'",
            stop,
        ),
        (false, "methods = 'POST', paths = ['/a', '/b']", stop),
        (false, "paths = '/a/b'", stop),
        (
            true,
            "paths = '/delUser'",
            "tier = 'block', paths = '/~{del}'",
        ),
        (
            false,
            "methods = 'POST', paths = '/a/b', overrides = 'other'",
            stop,
        ),
        (false, "paths = '/a/**'", "tier = 'block', paths = '/a/*'"),
        (
            true,
            "paths = '/a/b'",
            "tier = 'read', paths = '*/b', overrides = 'own'",
        ),
        (false, "paths = '/a'", "tier = 'block', escalates = 'write'"),
        (
            true,
            "hosts = 'a.b.test:81'",
            "tier = 'block', hosts = '*.test'",
        ),
        (
            false,
            "hosts = 'a.test'",
            "tier = 'block', hosts = 'a.test:81'",
        ),
        (
            true,
            "operations = 'rpc:a'",
            "tier = 'block', operations = 'rpc:*'",
        ),
        (
            true,
            "fields = { s = 'ab' }",
            "tier = 'block', fields = { s = 'a*' }",
        ),
        (
            false,
            "fields = { s = ['ab', 'c'] }",
            "tier = 'block', fields = { s = 'a*' }",
        ),
        (
            false,
            "paths = '/a/b'",
            "tier = 'block', paths = '/a/*' }, { id = 'c', tier = 'read', query = { x = 1 }, overrides = 'oth*'",
        ),
        (
            true,
            "fields = { a = { present = false }, 'a.b' = 1 }",
            stop,
        ),
        (true, "fields = { a = 1 }, only_fields = 'b'", stop),
        (false, "fields = { a = 1 }, only_fields = '*'", stop),
        (true, "methods = 'GET', operations = 'message:a'", stop),
    ] {
        let text = format!(
            "rule = [{{ id = 'own', tier = 'write', {own} }}, {{ id = 'other', {other} }}]"
        );
        let warned = rules(&["check", "--json", "a.toml"], &[("a.toml", &text)]).json();
        assert_eq!(
            warned["warnings"]
                .to_string()
                .contains("`own` can never win"),
            is_dead,
            "{text}"
        );
    }
}

/// The loader lists what it takes when it meets a word that it does not know.
#[test]
fn the_schema_has_the_keys_and_choices_that_the_loader_takes() {
    let schema = rules(&["schema"], &[]).json();
    let rule = |more| format!("[[rule]]\nid = 'a'\ntier = 'block'\n{more}");
    for (pointer, text) in [
        ("/properties", "zzz = 1"),
        ("/properties/gate/properties", "gate.zzz = 1"),
        ("/properties/risk_rules/properties", "risk_rules.zzz = 1"),
        ("/definitions/row/properties", "risk_rules.read.zzz = 1"),
        (
            "/definitions/include/anyOf/1/properties",
            "include = [{ zzz = 1 }]",
        ),
        ("/definitions/rule/properties", &rule("zzz = 1")),
        (
            "/definitions/rule/properties/category/enum",
            &rule("category = 'zzz'"),
        ),
        (
            "/definitions/rule/properties/tier/enum",
            "[[rule]]\nid = 'a'\ntier = 'zzz'",
        ),
    ] {
        let refusal = rules(&["check", "a.toml"], &[("a.toml", text)]).stderr;
        let (_, listed) = refusal.split_once("use one of").expect(&refusal);
        let taken: BTreeSet<_> = listed.split('`').skip(1).step_by(2).collect();
        let described = match schema.pointer(pointer).unwrap() {
            Value::Object(keys) => keys.keys().map(String::as_str).collect(),
            words => words
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_str)
                .collect(),
        };
        assert_eq!(taken, described, "{pointer}");
    }
    let published = concat!(env!("CARGO_MANIFEST_DIR"), "/rules/schema.json");
    assert_eq!(
        rules(&["schema"], &[]).ok(),
        fs::read_to_string(published).unwrap()
    );
}
