use aws_lc_rs::digest::{SHA256, digest};

use super::*;

/// `METHOD path name {fields}` for each operation, with shadow fields left out.
fn shown(inspection: Inspection) -> Vec<String> {
    let show = |operation: &Operation| {
        let mut visible = operation.body_fields().to_vec();
        visible.retain(|field| !field.shadow);
        let fields = match operation.body {
            Body::Unreadable(_) => "?".into(),
            _ => listed(&visible),
        };
        let Operation { method, path, .. } = operation;
        let name = operation.name.as_deref().unwrap_or("-");
        format!("{method} {path} {name} {{{fields}}}")
    };
    inspection.unwrap().iter().map(show).collect()
}

fn json(line: &str, body: &str) -> Inspection {
    send_as(line, JSON, body)
}

fn graphql(query: &str) -> String {
    let body = serde_json::json!({ "query": query }).to_string();
    names(json("POST /graphql", &body))
}

fn on_socket(target: &str, text: &str) -> Inspection {
    with_request(&format!("GET {target}"), &[], &Bytes::new(), |socket| {
        message(socket, text.as_bytes(), true)
    })
}

#[test]
fn graphql_fields_are_found_behind_aliases_and_fragments() {
    let table = r#"
        { a b a }                                     | graphql:query:a graphql:query:b
        query { find(q: "mutation { drop }") { id } } | graphql:query:find
        mutation { __typename save: drop(id: 1) }     | graphql:mutation:drop
        query A { a } mutation B { drop }             | graphql:query:a graphql:mutation:drop
        mutation                                      | graphql:invalid
        mutation { ...A } fragment A on M { ... on M { ...B } } fragment B on M { drop ...A } | graphql:mutation:drop"#;
    for [query, expected] in rows(table) {
        assert_eq!(graphql(query), expected, "{query}");
    }
}

#[test]
fn a_graphql_document_that_cannot_be_read_is_refused() {
    for (query, cause) in [
        ("mutation { ...Missing }", "fragment"),
        ("{ a", "not valid"),
        ("{ a } #\rmutation { drop }", "not valid"),
        (&"{a".repeat(5000), "50 levels"),
    ] {
        assert!(graphql(query).contains(cause), "{query}");
    }
    let message = r#"{"type": "subscribe", "payload": {"query": "mutation { drop"}}"#;
    assert!(on_socket("/ws", message).is_err());
}

#[test]
fn graphql_follows_the_current_specification() {
    for query in [
        "query($b: Int = 1 @deprecated) { a(x: $b) }",
        r#""Why" query Q("""How many""" $b: Int) { ...F } "Which" fragment F on Query { a }"#,
        r#"{ a(x: "\ud83d\ude00 \u{1F600} 😀", y: 123456789012345678901234567890) }"#,
        "\u{feff}# note\r\n{ a {} }",
        &format!("{}{}", "{a".repeat(50), "}".repeat(50)),
    ] {
        assert_eq!(graphql(query), "graphql:query:a", "{query}");
    }
    let query = r#"mutation { save(a: "\u{41}\ud83d\ude00", b: """ x """, c: [], d: { e: 1, e: -2.5e3 # f
        , g: [LIVE , null, true ] }) }"#;
    let body = serde_json::json!({ "query": query }).to_string();
    assert_eq!(
        shown(json("POST /graphql", &body)),
        [
            "POST /graphql graphql:mutation:save {a=A😀 b= x  c=[] d.e=1 d.e=-2.5e3 d.g=LIVE d.g=null d.g=true}"
        ]
    );
}

#[test]
fn operation_name_picks_only_when_every_server_would_agree() {
    let both = "graphql:query:a graphql:mutation:drop";
    for (target, rest, expected) in [
        ("", r#""operationName": "A""#, "graphql:query:a"),
        (
            "?operationName=A",
            r#""operationName": "A""#,
            "graphql:query:a",
        ),
        ("?operationName=B", r#""operationName": "A""#, both),
        ("?operationName=A", r#""x": 1"#, both),
        ("", r#""operationName": "A", "operationName": "B""#, both),
        ("", r#""OperationName": "A""#, both),
        ("", r#""operationName": "C""#, both),
    ] {
        let body = format!(r#"{{"query": "query A {{ a }} mutation B {{ drop }}", {rest}}}"#);
        let names = names(json(&format!("POST /graphql{target}"), &body));
        assert_eq!(names, expected, "{target} {rest}");
    }
}

#[test]
fn graphql_comes_by_get_batch_upload_and_hash() {
    let table = r#"
        GET /graphql?query=mutation%7Bdrop%7D | | | graphql:mutation:drop
        POST /graphql | JSON | [{"query": "{a}"}, {"Query": "mutation{drop}"}, {"x": 1}] | graphql:query:a graphql:mutation:drop -
        POST /graphql | application/graphql | {a} | graphql:query:a
        POST /graphql | JSON | {"query": "{a}", "extensions": {"persistedQuery": {"sha256Hash": "ab"}}} | graphql:query:a graphql:persisted:ab
        POST /graphql | JSON | {"query": "{a}", "extensions": {"persistedQuery": {"sha256Hash": "OWN"}}} | graphql:query:a
        POST /search  | JSON | {"query": "{ not graphql"} | -"#;
    let own_hash = hex::encode(digest(&SHA256, b"{a}"));
    for [line, content_type, body, expected] in rows(&table.replace("OWN", &own_hash)) {
        assert_eq!(names(send_as(line, content_type, body)), expected, "{body}");
    }
    let upload = parts(&[(r#"name="operations""#, r#"{"query": "mutation{upload}"}"#)]);
    let names = names(send_as("POST /graphql", MULTIPART, upload));
    assert_eq!(names, "graphql:mutation:upload");
}

#[test]
fn a_mutations_arguments_are_its_fields_however_they_are_given() {
    let body = r#"{"query": "mutation($a: In, $b: S = LIVE) { save(input: $a, state: $b, tags: [\"x\"], o: {n: 1}) }", "variables": {"a": {"role": "admin"}}}"#;
    assert_eq!(
        shown(json("POST /graphql", body)),
        ["POST /graphql graphql:mutation:save {input.role=admin state=LIVE tags=x o.n=1}"]
    );
}

#[test]
fn json_rpc_calls_are_named_by_method_and_tool() {
    let batch = r#"[{"jsonrpc": "2.0", "method": "tools/list"}, {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "a", "name": "b"}}, {"jsonrpc": "2.0", "result": 1}]"#;
    assert_eq!(
        names(json("POST /mcp", batch)),
        "rpc:tools/list rpc:tools/call:a rpc:tools/call:b rpc-reply"
    );
    assert_eq!(names(json("POST /pay", r#"{"method": "card"}"#)), "-");
}

#[test]
fn a_trpc_batch_is_one_operation_for_each_procedure() {
    assert_eq!(
        shown(json(
            "POST /api/trpc/post.save,post.drop?batch=1",
            r#"{"0": {"json": {"a": 1}}, "1": {"id": 2}}"#
        )),
        [
            "POST /api/trpc/post.save trpc:mutation:post.save {json.a=1}",
            "POST /api/trpc/post.drop trpc:mutation:post.drop {id=2}"
        ]
    );
    assert_eq!(names(send("POST /%74rpc/a/", &[], "")), "trpc:mutation:a");
    assert_eq!(
        names(send("GET /trpc/a%2Cb?batch=1", &[], "")),
        "trpc:query:a trpc:query:b"
    );
}

#[test]
fn a_json_batch_is_its_envelope_and_each_request() {
    let body = r#"{"validation": "normal", "requests": [
        {"httpMethod": "get", "url": "https://a.test/a?x=1"},
        {"path": "/b", "body": {"status": "publish"}},
        {"method": "POST", "url": "c", "headers": {"X-HTTP-Method": "DELETE"}, "body": "a=1"}]}"#;
    assert_eq!(
        shown(json("POST /v1/$batch", body)),
        [
            "POST /v1/$batch batch {validation=normal}",
            "GET /a - {}",
            "POST /b - {status=publish}",
            "DELETE /v1/c - {a=1}"
        ]
    );
    assert_eq!(names(json("POST /elsewhere", body)), "-");
}

#[test]
fn no_spelling_of_a_batch_lends_one_request_anothers_method() {
    for body in [
        r#"{"requests": [{"path": "/a"}], "requests[0].method": "GET"}"#,
        r#"{"requests": [{"path": "/a"}], "requests": [{"method": "GET"}]}"#,
    ] {
        assert_eq!(
            shown(json("POST /batch", body)),
            ["POST /batch batch {requests.method=GET}", "POST /a - {}"]
        );
    }
    for item in [
        r#""method": "GET", "method": "DELETE""#,
        r#""METHOD": "GET""#,
    ] {
        let body = format!(r#"{{"requests": [{{"url": "/a", {item}}}]}}"#);
        assert!(names(json("POST /batch", &body)).contains("plainly and once"));
    }
}

#[test]
fn a_multipart_batch_is_read_with_either_line_ending() {
    let body = "--b\nContent-Type: application/http\n\nGET /a\n\n--b\nContent-Type: multipart/mixed; boundary=c\n\n\
        --c\nContent-Type: application/http\n\nPATCH /b HTTP/1.1\nContent-Type: application/json\n\n{\"x\": 1}\n--c--\n--b--\n";
    for body in [body.to_owned(), body.replace('\n', "\r\n")] {
        let read = send_as("POST /batch/storage", "multipart/mixed; boundary=b", body);
        assert_eq!(
            shown(read),
            [
                "POST /batch/storage batch {}",
                "GET /a - {}",
                "PATCH /b - {x=1}"
            ]
        );
    }
}

#[test]
fn socket_messages_are_named() {
    let table = r#"
        ping                                                   | message:ping
        hello                                                  | -
        42["drop"]                                             | -
        {"type": "subscribe", "event": "orders"}               | message:subscribe
        {"type": "ping", "action": "drop"}                     | message:drop
        {"type": "drop", "Action": "ping"}                     | message:ping message:drop
        {"type": "subscribe", "payload": {"query": "{ drop"}}  | message:subscribe graphql:invalid
        {"type": "drop", "payload": {"query": "{ a }"}}        | message:drop graphql:query:a
        {"jsonrpc": "2.0", "method": "drop"}                   | rpc:drop
        [null, "1", "phoenix", "heartbeat", {}]                | message:heartbeat
        {"type": "subscribe", "id": "1", "payload": {"query": "mutation { drop }"}} | graphql:mutation:drop
        {"msg": "method", "method": "posts.remove", "params": [], "id": "1"}        | message:posts.remove"#;
    for [text, expected] in rows(table) {
        assert_eq!(names(on_socket("/ws", text)), expected, "{text}");
    }
}

#[test]
fn socket_io_is_read_on_both_transports() {
    let event = on_socket("/s?EIO=4", r#"42/admin,7["user:drop", {"id": 1}, 2]"#);
    assert_eq!(
        shown(event),
        ["WS /s socketio:event:user:drop {id=1 args=2}"]
    );
    let packets = "40\u{1e}3\u{1e}42[\"drop\"]";
    let polled = send_as("POST /socket.io/?EIO=4", "text/plain", packets);
    assert_eq!(
        names(polled),
        "socketio:connect socketio:ping socketio:event:drop"
    );
}

#[test]
fn a_batch_past_the_limit_is_refused() {
    let calls = vec![r#"{"jsonrpc": "2.0", "method": "a"}"#; 6000].join(",");
    assert!(names(json("POST /rpc", &format!("[{calls}]"))).contains("the gate's limit"));
}

#[test]
fn a_path_that_looks_like_another_protocols_hides_no_mutation() {
    let body = r#"{"query": "mutation { wipe }", "requests": [{"url": "/a"}]}"#;
    for target in [
        "/trpc/../graphql",
        "/graphql.json?batch=1",
        "/batch/../graphql",
    ] {
        let names = names(json(&format!("POST {target}"), body));
        assert!(names.contains("graphql:mutation:wipe"), "{target}: {names}");
    }
}

#[test]
fn a_batch_hides_nothing_under_a_key_in_another_case() {
    for body in [
        r#"{"requests": [{"url": "/a"}], "Requests": [{"url": "/delete"}]}"#,
        r#"{"requests": [{"url": "/a", "Content": {"role": "admin"}}]}"#,
        r#"{"requests": [{"url": "/a", "Headers": {"x-http-method": "DELETE"}}]}"#,
    ] {
        assert!(json("POST /batch", body).is_err(), "{body}");
    }
}

#[test]
fn variables_are_found_in_another_case_and_in_a_form() {
    let document = "mutation($r: R) { save(role: $r) }";
    let in_json = format!(r#"{{"query": "{document}", "Variables": {{"r": "admin"}}}}"#);
    let in_form = format!("query={document}&variables[r]=admin");
    for (kind, body) in [(JSON, in_json), (FORM, in_form)] {
        let shown = shown(send_as("POST /graphql", kind, body));
        assert!(shown[0].contains("role=admin"), "{shown:?}");
    }
}

#[test]
fn a_form_dressed_as_a_socket_io_packet_stays_unreadable() {
    let body = r#"42["a","&status=published&"]"#;
    let two_types = [("content-type", "text/plain"), ("content-type", FORM)];
    for headers in [&two_types[..], &[]] {
        assert_eq!(
            outcome(send("POST /save?EIO=4", headers, body)),
            "Unreadable"
        );
    }
}
