use serde_json::{Value, json};

use super::*;
use crate::model::Patch;

fn patch(line: &str, content_type: &str, body: impl ToString) -> Arc<Patch> {
    let operations = send(line, &[("content-type", content_type)], body.to_string());
    operations.unwrap().remove(0).patch.unwrap_or_default()
}

fn set_by(body: Value) -> String {
    let patch = patch("PATCH /", JSON, body);
    listed(&[&patch.fields[..], &patch.guesses].concat())
}

#[test]
fn a_json_patch_is_the_fields_that_it_sets() {
    for (steps, fields) in [
        (
            json!([{"op": "replace", "path": "/status", "value": "live"}]),
            "status=live",
        ),
        (
            json!([{"value": {"b": [1]}, "path": "/a/0/-", "op": "add"}]),
            "a.b=1",
        ),
        (
            json!([{"op": "add", "path": "/a~1b~01", "value": 1}]),
            "a/b~1=1",
        ),
        (
            json!([{"op": "replace", "path": "", "value": {"a": 1}}]),
            "a=1",
        ),
        (json!([{"op": "test", "path": "/a", "value": 1}]), ""),
        (json!([{"op": "remove", "path": "/a"}]), "a=null ~a=[]"),
        (
            json!([{"op": "move", "from": "/a", "path": "/b"}]),
            "~b={} a=null ~a=[]",
        ),
        (
            json!([{"op": "add", "path": "/a/c", "value": 1}, {"op": "copy", "from": "/a", "path": "/b"}]),
            "a.c=1 ~b={} ~b.c=1",
        ),
        (
            json!([{"Op": "Replace", "Path": "a/b", "Value": 1}]),
            "~a.b=1",
        ),
        (
            json!({"patch": [{"op": "add", "path": "/a", "value": 1}]}),
            "~a=1",
        ),
    ] {
        assert_eq!(set_by(steps), fields);
    }
    let twice = r#"[{"op": "test", "op": "add", "path": "/a", "path": "/b", "value": 1}]"#;
    assert_eq!(listed(&patch("PATCH /", JSON, twice).guesses), "~a=1 ~b=1");
}

#[test]
fn a_scim_patch_is_the_fields_that_it_sets() {
    let user = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User";
    for (step, fields) in [
        (
            json!({"op": "add", "path": "members", "value": [{"value": "u1"}]}),
            "members.value=u1",
        ),
        (
            json!({"Op": "Replace", "PATH": "name.givenName", "Value": "A"}),
            "name.givenName=A",
        ),
        (
            json!({"op": "add", "path": "emails[type eq \"a]:b\"].value", "value": 1}),
            "emails.value=1",
        ),
        (
            json!({"op": "add", "path": format!("{user}:manager.value"), "value": 1}),
            "manager.value=1",
        ),
        (
            json!({"op": "remove", "path": "members[value eq \"u1\"]"}),
            "members=null ~members=[]",
        ),
        (
            json!({"op": "replace", "value": {"active": false, "name.a": 1}}),
            "active=false name.a=1",
        ),
        (
            json!({"op": "add", "value": {user: {"a": 1}, format!("{user}:b"): 2}}),
            "a=1 b=2",
        ),
    ] {
        assert_eq!(set_by(json!({"Operations": [step]})), fields);
    }
}

#[test]
fn a_pair_is_a_guess_at_the_field_that_it_names() {
    for (line, content_type, body, guesses) in [
        (
            "POST /",
            FORM,
            "pk=1&name=status&value=live",
            "~status=live",
        ),
        (
            "POST /",
            FORM,
            "m[0][key]=role&m[0][value][]=a",
            "~m.role=a",
        ),
        ("GET /?field=status&value=live", "", "", "~status=live"),
        (
            "PUT /",
            JSON,
            r#"[{"name": "a", "value": 1}, {"name": "b"}]"#,
            "~a=1",
        ),
        ("PUT /", JSON, r#"{"name": "status", "path": "/a"}"#, ""),
    ] {
        assert_eq!(listed(&patch(line, content_type, body).guesses), guesses);
    }
}

#[test]
fn only_a_plain_patch_with_nothing_beside_it_stands_for_the_body() {
    let title = json!([{"op": "add", "path": "/title", "value": "a"}]);
    let scim = json!({"schemas": ["a"], "Operations": [{"op": "add", "value": {"title": "a"}}]});
    for (line, content_type, body, is_whole) in [
        ("PATCH /", JSON, &title, true),
        ("POST /", "application/json-patch+json", &title, true),
        ("PATCH /", "application/scim+json", &scim, true),
        ("PUT /", JSON, &title, false),
        ("PATCH /", "application/merge-patch+json", &title, false),
        (
            "PATCH /",
            JSON,
            &json!([title[0], {"role": "admin"}]),
            false,
        ),
        (
            "PATCH /",
            JSON,
            &json!([title[0], {"op": "remove", "path": ""}]),
            false,
        ),
        (
            "PATCH /",
            JSON,
            &json!([{"op": "add", "path": "", "value": {"title": "a"}}]),
            false,
        ),
    ] {
        assert_eq!(
            patch(line, content_type, body).is_whole_body,
            is_whole,
            "{line} {body}"
        );
    }
}
