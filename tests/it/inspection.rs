//! What the gate cannot read does not reach a site, and what it can read counts however it is sent.

use futures_util::SinkExt;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::support::{Call, Gate, Origin, eventually};

const CALLS: &str = r#"rule = [
  { id = "api", tier = "write", paths = ["/graphql/**", "/api", "/live"] },
  { id = "search", tier = "read", paths = "/search" },
  { id = "delete", tier = "irreversible", operations = ["graphql:mutation:deleteUser", "rpc:deleteUser"] },
]"#;
const SAVES: &str = r#"rule = [
  { id = "any", tier = "write", paths = "/any" },
  { id = "title", tier = "write", paths = "/title", only_fields = ["title"] },
  { id = "draft", tier = "write", paths = "/draft", fields = { status = "draft" } },
  { id = "steps", tier = "write", paths = "/steps", fields = { op = "replace", path = "/title" }, only_fields = ["op", "path", "value"] },
  { id = "publish", tier = "block", fields = { status = "published" } },
]"#;

async fn start(rules: &str) -> (Origin, Gate) {
    (
        Origin::plain().await,
        Gate::with().rules(rules).start().await,
    )
}

async fn assert_blocked(call: Call, cause: &str) {
    let answer = call.send().await;
    answer.assert_stopped(403, "blocked");
    assert!(answer.text().contains(cause), "{answer:?}");
}

#[tokio::test]
async fn a_mutation_that_cannot_be_read_never_falls_to_the_endpoints_rule() {
    let (site, gate) = start(CALLS).await;
    let long = format!("mutation {{ deleteUser }}{}", " ".repeat(1030 << 10));
    let deep = format!(
        "mutation {{ deleteUser {}{} }}",
        "{ a ".repeat(54),
        "}".repeat(54)
    );
    for path in ["/graphql", "/api"] {
        for (query, cause) in [
            (&*long, "1 MiB"),
            (&deep, "50 levels"),
            ("mutation { deleteUser } ?", "not valid"),
        ] {
            let call = gate.client().post(site.url(path));
            assert_blocked(call.json(json!({ "query": query })), cause).await;
        }
        for body in [
            r#"{"a": NaN, "query": "mutation { deleteUser }"}"#,
            r#"{"jsonrpc": "2.0", "method": "deleteUser"} {}"#,
        ] {
            let call =
                (gate.client().post(site.url(path))).header("content-type", "application/json");
            assert_blocked(call.body(body), "not valid JSON").await;
        }
    }
    assert!(site.received().is_empty());

    let search = gate
        .client()
        .get(site.url("/search?query=shoes%20%7Bred%7D"));
    search.send().await.assert_passed();
    assert_eq!(site.only_request().path(), "/search");
}

#[tokio::test]
async fn a_call_in_a_binary_message_is_held_by_its_name() {
    let (site, gate) = start(CALLS).await;
    let opened = gate.client().websocket(&site.url("/live"), &[]).await;
    let (mut socket, _) = opened.unwrap();
    let call = |method| Message::binary(json!({"jsonrpc": "2.0", "method": method}).to_string());

    socket.send(call("deleteUser")).await.unwrap();
    gate.deny(&gate.hold().await).await;
    socket.send(call("getUser")).await.unwrap();

    eventually("a message", async || site.messages().pop()).await;
    assert_eq!(site.messages(), [call("getUser")]);
}

#[tokio::test]
async fn a_card_shows_the_cell_that_a_binary_message_runs() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--ask"]).start().await;
    let opened = gate.client().websocket(&site.url("/live"), &[]).await;
    let (mut socket, _) = opened.unwrap();
    let header = json!({"msg_type": "execute_request"});
    let content = json!({"code": "import os\nos.remove('a')"});
    let frame = Message::binary(format!("\u{6}\0\0\0shell{header}{content}"));

    socket.send(frame).await.unwrap();
    let card = gate.show(&gate.hold().await).await;

    let title = card["summary"].as_str().unwrap();
    assert!(title.contains("runs import os ⏎ os.remove('a')"), "{title}");
    assert!(site.messages().is_empty());
}

#[tokio::test]
async fn a_graphql_endpoint_with_a_version_refuses_an_unreadable_body_too() {
    let (site, gate) = start(CALLS).await;
    for path in ["/graphql", "/graphql/v1"] {
        let call = gate.client().post(site.url(path));
        let call = call.header("content-type", "application/yaml");
        assert_blocked(call.body("query: mutation { deleteUser }"), "GraphQL").await;
    }
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn valid_graphql_and_json_reach_the_site_under_the_default_rules() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let bodies = [
        r#"{"query": "query($a: Int @deprecated) { a(x: $a) }"}"#,
        r#"{"query": "\"Why\" query { a(x: \"\\ud83d\\ude00 \\u{1F600}\") }"}"#,
        r#"{"query": "query($a: String) { a(x: $a) }", "variables": {"a": "\ud83d"}}"#,
    ];
    for body in bodies {
        let call =
            (gate.client().post(site.url("/graphql"))).header("content-type", "application/json");
        call.body(body).send().await.assert_passed();
    }
    let received = site.received();
    assert!(received.iter().map(|request| request.text()).eq(bodies));
}

#[tokio::test]
async fn a_patch_is_judged_by_the_fields_that_it_sets() {
    let (site, gate) = start(SAVES).await;
    let patch = |path, body: Value| gate.client().request("PATCH", site.url(path)).json(body);
    let replace = |path, value| json!([{"op": "replace", "path": path, "value": value}]);

    for body in [
        replace("/status", "published"),
        json!([{"op": "copy", "from": "/next", "path": "/status"}]),
        json!({"Operations": [{"op": "Replace", "value": {"Status": "published"}}]}),
        json!({"name": "status", "value": "published"}),
    ] {
        assert_blocked(patch("/any", body), "`publish`").await;
    }
    for (path, body) in [
        ("/title", replace("/role", "admin")),
        (
            "/title",
            json!([{"op": "move", "from": "/role", "path": "/title"}]),
        ),
        ("/draft", json!({"name": "status", "value": "draft"})),
    ] {
        assert_blocked(patch(path, body), "No rule").await;
    }
    assert!(site.received().is_empty());

    for (path, body) in [
        ("/title", replace("/title", "A")),
        ("/steps", replace("/title", "A")),
        ("/draft", replace("/status", "draft")),
    ] {
        patch(path, body).send().await.assert_passed();
    }
    assert_eq!(
        site.requests(),
        ["PATCH /title", "PATCH /steps", "PATCH /draft"]
    );
}
