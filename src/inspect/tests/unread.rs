use super::*;

#[test]
fn a_search_is_no_graphql_document() {
    for search in [
        "shoes {red}",
        "mutation",
        "gene mutation {BRCA1}",
        "query plans (slow)",
        "type {a}",
        r#""red shoes" {size 9}"#,
        r#"sum(rate({job="api"}[5m]))"#,
        r#"{app="api"} |= ip("10.0.0.1")"#,
        r#"{"match": {"text": "query (slow) {"}}"#,
        "{!lucene}a",
    ] {
        let encoded: String = form_urlencoded::byte_serialize(search.as_bytes()).collect();
        let operations = send(&format!("GET /search?query={encoded}"), &[], "");
        assert_eq!(names(operations), "-", "{search}");
    }
}

#[test]
fn a_body_that_may_hide_a_call_is_refused_with_the_cause() {
    let encoded = parts(&[("name=a\r\nContent-Transfer-Encoding: base64", "MQ==")]);
    let table = r#"
        POST /graphql       | text/plain | hello                         | text that is not JSON
        POST /graphql       | image/png  | x                             | is a file
        POST /api?query={a} | text/xml   | <a/>                          | does not read XML
        POST /api           | JSON       | {'jsonrpc': 2, method: 'a',}  | JSON-RPC
        POST /batch         | JSON       | {"Requests": [{"URL": "/a"}]} | a batch
        POST /batch | multipart/mixed; boundary=a; boundary=b          | x   | a batch
        POST /      | application/json; charset=utf-7                  | {}  | charset
        POST /      | application/x-www-form-urlencoded; charset=cp037 | a=1 | charset"#;
    let upload = ["POST /", MULTIPART, &encoded, "Content-Transfer-Encoding"];
    for [line, content_type, body, cause] in rows(table).chain([upload]) {
        let refusal = send_as(line, content_type, body).expect_err(body).0;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn other_formats_are_left_to_the_rules() {
    let binary: String = (0..50_000).map(|at| ['[', '\u{1}', 'a'][at % 3]).collect();
    let json_lines = "{}\n{\"query\": {\"match_all\": {}}}\n";
    let envelope = format!("{{\"a\":1}}\n\u{1}{binary}");
    let protobuf = format!("\n{{{binary}");
    for (line, content_type, body) in [
        ("POST /_msearch", JSON, json_lines),
        ("POST /envelope", "text/plain", &envelope),
        ("POST /rpc", "text/xml; charset=utf-16", "<methodCall/>"),
        ("POST /traces", "application/x-protobuf", &protobuf),
        ("PUT /files/graphql", "text/plain", "hello"),
    ] {
        let outcome = outcome(send_as(line, content_type, body));
        assert_eq!(outcome, "Unreadable", "{line}");
    }
    for (coding, content_type) in [("snappy", "application/x-protobuf"), ("aws-chunked", JSON)] {
        assert_eq!(post_encoded(coding, content_type, b"5\r\n"), "Unreadable");
    }
}

#[test]
fn nearly_json_leaves_its_fields_as_shadows() {
    let body = "// note\n{a: NaN, 'b': [1, {\"c\": \"\\u0078\",},], /* ] */ d = e}\n{\"f\": 2} g";
    let query = listed(&send_as("POST /", JSON, body).unwrap()[0].query);
    assert_eq!(query, "~a=NaN ~b=1 ~b.c=x ~d=e ~f=2");
}

#[test]
fn json_may_have_a_lone_surrogate() {
    for (body, fields) in [
        (r#"{"a":"x\ud83d"}"#, "a=x\u{fffd} ~a=x"),
        (r#"{"a":"\uDE00\ud83d\ude00"}"#, "a=\u{fffd}😀 ~a=😀"),
        (r#"{"role\ud800":1}"#, "role\u{fffd}=1 ~role=1"),
        (r#"{"a":"\\ud83d"}"#, r"a=\ud83d"),
    ] {
        assert_eq!(post(JSON, body), fields);
    }
    assert!(post(FORM, r#"d={"a":"\ud83d"}"#).contains(" d.a=\u{fffd}"));
}

#[test]
fn dot_segments_hide_no_aws_operation() {
    let line = "DELETE lambda.us-east-1.amazonaws.com/2015-03-31/x/../functions/f";
    let names = names(send(line, &[], ""));
    assert_eq!(names, "aws:lambda:DeleteFunction aws:lambda:unknown");
}
