use super::*;
use crate::model::Patch;

fn patch(line: &str, content_type: &str, body: &str) -> Arc<Patch> {
    let operation = send_as(line, content_type, body).unwrap().remove(0);
    operation.patch.unwrap_or_default()
}

fn set_by(body: &str) -> String {
    let patch = patch("PATCH /", JSON, body);
    listed(&[&patch.fields[..], &patch.guesses].concat())
}

#[test]
fn a_json_patch_is_the_fields_that_it_sets() {
    let table = r#"
        [{"op": "replace", "path": "/status", "value": "live"}] | status=live
        [{"value": {"b": [1]}, "path": "/a/0/-", "op": "add"}]  | a.b=1
        [{"op": "add", "path": "/a~1b~01", "value": 1}]         | a/b~1=1
        [{"op": "replace", "path": "", "value": {"a": 1}}]      | a=1
        [{"op": "test", "path": "/a", "value": 1}]              |
        [{"op": "remove", "path": "/a"}]                        | a=null ~a=[]
        [{"op": "move", "from": "/a", "path": "/b"}]            | ~b={} a=null ~a=[]
        [{"Op": "Replace", "Path": "a/b", "Value": 1}]          | ~a.b=1
        {"patch": [{"op": "add", "path": "/a", "value": 1}]}    | ~a=1
        [{"op": "add", "path": "/a/c", "value": 1}, {"op": "copy", "from": "/a", "path": "/b"}] | a.c=1 ~b={} ~b.c=1"#;
    for [steps, fields] in rows(table) {
        assert_eq!(set_by(steps), fields);
    }
    let twice = r#"[{"op": "test", "op": "add", "path": "/a", "path": "/b", "value": 1}]"#;
    assert_eq!(listed(&patch("PATCH /", JSON, twice).guesses), "~a=1 ~b=1");
}

#[test]
fn a_scim_patch_is_the_fields_that_it_sets() {
    let user = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User";
    let table = r#"
        {"op": "add", "path": "members", "value": [{"value": "u1"}]}        | members.value=u1
        {"Op": "Replace", "PATH": "name.givenName", "Value": "A"}           | name.givenName=A
        {"op": "add", "path": "emails[type eq \"a]:b\"].value", "value": 1} | emails.value=1
        {"op": "add", "path": "USER:manager.value", "value": 1}             | manager.value=1
        {"op": "remove", "path": "members[value eq \"u1\"]"}                | members=null ~members=[]
        {"op": "replace", "value": {"active": false, "name.a": 1}}          | active=false name.a=1
        {"op": "add", "value": {"USER": {"a": 1}, "USER:b": 2}}             | a=1 b=2"#;
    for [step, fields] in rows(&table.replace("USER", user)) {
        assert_eq!(set_by(&format!(r#"{{"Operations": [{step}]}}"#)), fields);
    }
}

#[test]
fn a_pair_is_a_guess_at_the_field_that_it_names() {
    let table = r#"
        POST / | FORM | pk=1&name=status&value=live                | ~status=live
        POST / | FORM | m[0][key]=role&m[0][value][]=a             | ~m.role=a
        PUT /  | JSON | [{"name": "a", "value": 1}, {"name": "b"}] | ~a=1
        PUT /  | JSON | {"name": "status", "path": "/a"}           |
        GET /?field=status&value=live | |                          | ~status=live"#;
    for [line, content_type, body, guesses] in rows(table) {
        assert_eq!(listed(&patch(line, content_type, body).guesses), guesses);
    }
}

#[test]
fn only_a_standard_patch_with_nothing_beside_it_stands_for_the_body() {
    let title = r#"{"op": "add", "path": "/title", "value": "a"}"#;
    let table = r#"
        true  | PATCH / | JSON                         | [TITLE]
        true  | POST /  | application/json-patch+json  | [TITLE]
        true  | PATCH / | application/scim+json        | {"schemas": ["a"], "Operations": [{"op": "add", "value": {"title": "a"}}]}
        false | PUT /   | JSON                         | [TITLE]
        false | PATCH / | application/merge-patch+json | [TITLE]
        false | PATCH / | JSON                         | [TITLE, {"role": "admin"}]
        false | PATCH / | JSON                         | [TITLE, {"op": "remove", "path": ""}]
        false | PATCH / | JSON                         | [{"op": "add", "path": "", "value": {"title": "a"}}]"#;
    for [is_whole, line, content_type, body] in rows(&table.replace("TITLE", title)) {
        let patch = patch(line, content_type, body);
        assert_eq!(patch.is_whole_body.to_string(), is_whole, "{line} {body}");
    }
}
