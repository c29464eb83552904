//! SQL, scripts, XML, text and binary data, in bodies and in WebSocket messages.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::rules::rules;
use crate::support::{Call, Gate, Origin, eventually, within};

const RULES: &str = r#"
include = ["builtin:default"]
rule = [
  { id = "select", tier = "read", paths = "/db", code = ["sql:select", "sql:show"] },
  { id = "insert", tier = "write", paths = "/db", operations = ["sql:{insert,create,add}"] },
  { id = "plain", tier = "write", paths = ["/form", "/channel", "/terminals/*"], code = "none" },
  { id = "by-url", tier = "write", paths = "/old" },
  { id = "by-call", tier = "read", paths = "/tools", operations = "rpc:tools/call:ask" },
  { id = "any-call", tier = "read", paths = "/calls", operations = "*" },
  { id = "soap", tier = "write", paths = "/soap", body = "xml", operations = ["soap:PutNote", "xmlrpc:blog.editPost"] },
  { id = "opaque", tier = "write", paths = "/notes/*", body = ["xml", "text", "binary"], code = "none" },
]"#;

async fn start() -> (Origin, Gate) {
    (Origin::tls().await, Gate::with().rules(RULES).start().await)
}

fn typed(call: Call, kind: &str, body: &str) -> Call {
    call.header("content-type", kind).body(body.to_owned())
}

fn soap(calls: &str) -> String {
    format!(
        r#"<?xml version="1.0"?><s:Envelope xmlns:s="urn:s"><s:Body>{calls}</s:Body></s:Envelope>"#
    )
}

/// Denies the request once it is held, and gives its card's title.
async fn title_of_hold(gate: &Gate, call: Call) -> String {
    let held = call.start();
    let hold = gate.hold().await;
    let card = gate.show(&hold).await;
    gate.deny(&hold).await;
    held.answer().await.assert_stopped(403, "denied");
    card["summary"].as_str().unwrap().to_owned()
}

/// Judges each body, sent as JSON, by `RULES`.
fn assert_tiers(method: &str, path: &str, tier: &str, bodies: &[Value]) {
    let case = |body: &Value| {
        let headers = json!({ "content-type": "application/json" });
        let url = format!("https://db.test{path}");
        json!({ "method": method, "url": url, "headers": headers, "body": body.to_string(), "expect": tier }).to_string()
    };
    let cases: Vec<_> = bodies.iter().map(case).collect();
    let cases = cases.join("\n");
    let files = [("rules.toml", RULES), ("cases", cases.as_str())];
    rules(&["test", "--rules", "rules.toml", "cases"], &files).ok();
}

fn as_sql(statements: &[&str]) -> Vec<Value> {
    statements.iter().map(|sql| json!({ "sql": sql })).collect()
}

#[tokio::test]
async fn a_select_passes_while_a_drop_to_the_same_url_is_held_under_its_own_words() {
    let (site, gate) = start().await;
    let send = |form: &str| gate.client().post(site.url("/db")).form(form);
    let select = "sql_query=SELECT+*+FROM+archive&SQL=Go&sql_delimiter=%3B";
    send(select).send().await.assert_passed();
    for (form, title) in [
        (
            "sql_query=DROP+TABLE+%60archive%60%3B",
            "DROP TABLE archive",
        ),
        (
            "query=select+1%3B+/*+x+*/+drop++table+a%3Btruncate+b",
            "drop table a; truncate b",
        ),
        (
            "sql=CREATE+USER+'bob'+IDENTIFIED+BY+'hunter2'",
            "CREATE USER 'bob' IDENTIFIED BY '[redacted]'",
        ),
    ] {
        assert_eq!(title_of_hold(&gate, send(form)).await, title);
    }
    let whole = typed(
        gate.client().post(site.url("/db")),
        "text/plain",
        "DELETE FROM a",
    );
    assert_eq!(title_of_hold(&gate, whole).await, "DELETE FROM a");
    assert_eq!(site.only_request().text(), select);
}

#[test]
fn plain_queries_of_each_dialect_are_reads() {
    let reads = as_sql(&[
        "SELECT `update`, count(*) FROM `a b` WHERE c IN (1, 2) GROUP BY 1 LIMIT 0, 25;",
        "select replace(a, 'x', 'y')::text from public.\"B\" where c ilike $1 -- drop table a",
        "SELECT TOP 5 [a] FROM dbo.b",
        "SELECT * FROM log WHERE line = '; DROP TABLE a'",
        r"SELECT * FROM a WHERE b = 'it\'s'",
        "WITH r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) OVER (ORDER BY n) FROM r",
        "SELECT a FROM b WHERE c IN (SELECT c FROM d WHERE e > (SELECT avg(coalesce(e, 0)) FROM d))",
        "SHOW CREATE TABLE a; DESCRIBE a; EXPLAIN SELECT 1",
        "BEGIN; SELECT 1; COMMIT",
    ]);
    assert_tiers("POST", "/db", "read", &reads);
    let additions = as_sql(&[
        "INSERT INTO `shop`.`a` (`id`, `b`) VALUES (NULL, 'drop')",
        "CREATE TABLE a (id INT PRIMARY KEY, b VARCHAR(9) REFERENCES c(d) ON DELETE CASCADE)",
        "ALTER TABLE a ADD b INT",
    ]);
    assert_tiers("POST", "/db", "write", &additions);
}

#[test]
fn an_effect_inside_a_harmless_statement_is_held() {
    let padded = format!("SELECT 1 {}; DROP TABLE a", " ".repeat(300_000));
    let effects = as_sql(&[
        "WITH gone AS (DELETE FROM a RETURNING *) SELECT * FROM gone",
        "SELECT * FROM a INTO OUTFILE '/tmp/a'",
        "SELECT * INTO b FROM a",
        "EXPLAIN ANALYZE CALL tidy",
        "SHOW x BACKUP DATABASE a TO DISK = 'a'",
        "SELECT pg_catalog.pg_terminate_backend(7)",
        "SELECT 1 /*!50000 ; DROP TABLE a */",
        "SELECT 1 /*M! INTO DUMPFILE 'a' */",
        "SELECT 1 DROP TABLE a",
        r"SELECT 'a\'; DROP TABLE a; -- '",
        "SELECT 1 /* /* */ ; DROP TABLE a; -- */",
        "SELECT 1 # 2; DROP TABLE a",
        "SELECT $a$'$a$; DROP TABLE a; -- '",
        "SELECT 1 --1; DROP TABLE a",
        "EXPLAIN ANALYZE UPDATE a SET b = 1",
        "INSERT INTO a VALUES (1) ON DUPLICATE KEY UPDATE b = 2",
        "CREATE OR REPLACE TABLE a (b INT)",
        "ALTER TABLE a ADD b INT, DROP c",
        &padded,
    ]);
    assert_tiers("POST", "/old", "irreversible", &effects);
}

#[test]
fn sql_that_is_not_understood_is_no_read() {
    let mut unknown = as_sql(&[
        "SELECT tidy_up()",
        "SELECT a.count(1)",
        "SELECT * FROM a FOR UPDATE",
        "SELECT 'a",
        "HANDLER a OPEN",
    ]);
    unknown.push(json!({ "sql": "SELECT 1", "query": "HANDLER a OPEN" }));
    assert_tiers("POST", "/db", "block", &unknown);
}

#[tokio::test]
async fn deeply_nested_sql_is_refused_and_the_gate_lives_on() {
    let (site, gate) = start().await;
    for (start, repeated) in [
        ("SELECT ", "("),
        ("SELECT ", "(SELECT "),
        ("SELECT ", "CASE "),
        ("SELECT ", "NOT "),
        ("SELECT ", "INTERVAL "),
        ("SELECT ", "cast("),
        ("SELECT ", "1 + "),
        ("SELECT a::", "ARRAY<"),
        ("SELECT a::", "STRUCT<a "),
        ("SELECT * FROM ", "("),
        ("SELECT * FROM a ", "JOIN a "),
        ("", "SELECT 1 UNION "),
        (
            "SELECT * FROM JSON_TABLE(a, 'b' COLUMNS(",
            "NESTED 'a' COLUMNS(",
        ),
        ("", "EXPLAIN "),
        ("", "WITH a AS ("),
    ] {
        let sql = format!("{start}{} +", repeated.repeat(1200));
        let call = gate
            .client()
            .post(site.url("/db"))
            .json(json!({ "sql": sql }));
        call.send().await.assert_stopped(403, "blocked");
    }
    assert_eq!(site.requests(), [""; 0]);
}

#[test]
fn prose_is_not_code_and_scripts_are() {
    let prose = [
        json!({ "comment": "DROP TABLE users;", "code": "SUMMER20", "cmd": "keep" }),
        json!({ "label": "Select one from the list", "query": "drop in prices" }),
        json!({ "name": "Create user account", "title": "sudo make me a sandwich" }),
    ];
    assert_tiers("POST", "/form", "write", &prose);
    let scripts = [
        json!({ "command": "make all" }),
        json!({ "line": "rm -rf /srv" }),
        json!({ "code": "print(1)" }),
        json!({ "header": { "msg_type": "execute_request" }, "content": { "code": "x" } }),
    ];
    assert_tiers("POST", "/form", "block", &scripts);
    assert_tiers("WS", "/channel", "block", &scripts);
    assert_tiers("WS", "/terminals/1", "block", &[json!("l")]);
}

#[test]
fn rules_that_do_not_mention_sql_pass_neither_more_nor_less() {
    let harmless = as_sql(&["SELECT 1", "INSERT INTO a VALUES (1)", "SELECT {{ a }}"]);
    assert_tiers("POST", "/old", "write", &harmless);
    assert_tiers("POST", "/calls", "block", &harmless);
    let call = |sql| json!({ "jsonrpc": "2.0", "method": "tools/call", "params": { "name": "ask", "arguments": { "sql": sql } } });
    assert_tiers("POST", "/tools", "read", &[call("SELECT 1")]);
    assert_tiers("POST", "/tools", "irreversible", &[call("DROP TABLE a")]);
}

#[tokio::test]
async fn only_a_rule_that_names_the_format_passes_xml_text_and_binary_data() {
    let (site, gate) = start().await;
    let post = |path, kind, body| typed(gate.client().post(site.url(path)), kind, body);
    for (kind, body) in [
        ("application/xml", "<note><text>a &amp; b</text></note>"),
        ("text/plain", "a note"),
        ("application/x-protobuf", "\x08\x01"),
    ] {
        post("/notes/1", kind, body).send().await.assert_passed();
        post("/old", kind, body)
            .send()
            .await
            .assert_stopped(403, "blocked");
    }
    for (kind, body) in [
        ("application/xml", "<note><a></note>"),
        (
            "application/xml",
            r#"<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>"#,
        ),
        ("text/plain", r#"{"status":"published""#),
    ] {
        post("/notes/1", kind, body)
            .send()
            .await
            .assert_stopped(403, "blocked");
    }
    let publishing = "<note><status>publi&#115;hed</status></note>";
    title_of_hold(&gate, post("/notes/1", "application/xml", publishing)).await;
    let deleting = "<call><action>delete</action></call>";
    title_of_hold(&gate, post("/notes/1", "application/xml", deleting)).await;
    assert_eq!(site.requests(), ["POST /notes/1"; 3]);
}

#[tokio::test]
async fn each_call_in_soap_or_xml_rpc_is_judged() {
    let (site, gate) = start().await;
    let post = |body: &str| typed(gate.client().post(site.url("/soap")), "text/xml", body);
    let rpc = |method: &str, member: &str, value: &str| {
        let member = format!(
            "<member><name>{member}</name><value><string>{value}</string></value></member>"
        );
        format!(
            "<methodCall><methodName>{method}</methodName><params><param><value><struct>{member}</struct></value></param></params></methodCall>"
        )
    };
    let passing = [
        soap("<PutNote><text>a</text></PutNote>"),
        rpc("blog.editPost", "title", "a"),
    ];
    for body in &passing {
        post(body).send().await.assert_passed();
    }
    for body in [
        soap("<PutNote/><Frobnicate/>"),
        rpc("blog.editPost", "methodName", "blog.frobnicate"),
    ] {
        post(&body).send().await.assert_stopped(403, "blocked");
    }
    title_of_hold(&gate, post(&rpc("blog.editPost", "status", "published"))).await;
    let received: Vec<_> = site
        .received()
        .iter()
        .map(|it| it.text().to_owned())
        .collect();
    assert_eq!(received, passing);
}

#[tokio::test]
async fn a_write_taught_for_xml_passes_its_root_and_no_other() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let post = |body| {
        typed(
            gate.client().post(site.url("/feed")),
            "application/xml",
            body,
        )
    };
    post("<entry>a</entry>")
        .send()
        .await
        .assert_stopped(403, "blocked");
    let row = eventually("a blocked endpoint", async || {
        gate.api().get("/api/blocked").await.get(0).cloned()
    })
    .await;
    let mut lesson = json!({ "tier": "write" });
    for key in ["host", "method", "path", "operation"] {
        lesson[key] = row[key].clone();
    }
    gate.api().post("/api/taught", lesson).await;
    post("<entry>b</entry>").send().await.assert_passed();
    post("<reset/>").send().await.assert_stopped(403, "blocked");
    assert_eq!(site.only_request().text(), "<entry>b</entry>");
}

#[tokio::test]
async fn a_row_that_was_blocked_for_a_script_cannot_be_taught_to_pass() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let shell_line = gate.client().post(site.url("/tool")).form("command=ls+-l");
    shell_line.send().await.assert_stopped(403, "blocked");
    let row = eventually("a blocked endpoint", async || {
        gate.api().get("/api/blocked").await.get(0).cloned()
    })
    .await;
    let lesson = json!({ "tier": "write", "host": row["host"], "method": "POST", "path": "/tool" });
    let refused = gate.api().post("/api/taught", lesson).await;
    assert_eq!(refused.status, 400);
    assert_eq!(gate.api().get("/api/taught").await, json!([]));
}

#[tokio::test]
async fn a_text_message_passes_until_it_is_a_statement() {
    let (site, gate) = start().await;
    let (mut socket, _) = gate
        .client()
        .websocket(&site.url("/channel"), &[])
        .await
        .unwrap();
    within("the welcome", socket.next()).await;
    socket.send(Message::text("hello")).await.unwrap();
    socket.send(Message::text("DROP TABLE a")).await.unwrap();
    let hold = gate.hold().await;
    assert_eq!(gate.show(&hold).await["summary"], "DROP TABLE a");
    eventually("the first message", async || site.messages().pop()).await;
    assert_eq!(site.messages(), [Message::text("hello")]);
}
