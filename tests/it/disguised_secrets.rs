//! Secrets whose own field has an innocent name stay out of the state folder too.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Call, Gate, Origin, Signal};

/// Every planted secret holds this, and every value that must stay readable holds `VISIBLE`.
const PLANTED: &str = "zq7x";
const VISIBLE: &str = "plainly";

const RULES: &str = r#"
rule = [
  { id = "pass", tier = "write", paths = "/pass/**" },
  { id = "hold", tier = "irreversible", paths = "/hold/**", summary = "{fields.value} {fields.variables.p} {query.variables.p}" },
]
"#;
const LOGIN: &str = "query($p: String, $u: String) { login(user: $u, password: $p) { id } }";

fn raw_bytes(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| raw_bytes(&entry.unwrap().path()))
            .collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned(),
    }
}

#[track_caller]
fn assert_clean(text: &str) {
    let leaks: Vec<String> = (text.match_indices(PLANTED))
        .map(|(at, _)| text[at..].chars().take(24).collect())
        .collect();
    assert_eq!(leaks, [""; 0]);
}

fn encoded(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

enum Sample {
    Json(Value),
    Form(String),
    Get(String),
    /// A query, a content type and a body.
    Split(String, &'static str, String),
}

impl Sample {
    fn call(&self, gate: &Gate, url: &str) -> Call {
        let client = gate.client();
        match self {
            Self::Json(body) => client.post(url).json(body.clone()),
            Self::Form(body) => client.post(url).form(body),
            Self::Get(query) => client.get(format!("{url}?{query}")),
            Self::Split(query, kind, body) => (client.post(format!("{url}?{query}")))
                .header("content-type", kind)
                .body(body.clone()),
        }
    }
}

/// Sends each once as a write and once as a hold. The site gets the secret, and nothing keeps it.
async fn check(samples: &[Sample]) {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    for sample in samples {
        sample
            .call(&gate, &site.url("/pass/api"))
            .send()
            .await
            .assert_passed();
        let got = site.received().pop().unwrap();
        assert!(got.target.contains(PLANTED) || got.text().contains(PLANTED));
    }
    let mut held = Vec::new();
    for (at, sample) in samples.iter().enumerate() {
        held.push(
            sample
                .call(&gate, &site.url(&format!("/hold/{at}")))
                .start(),
        );
    }
    for hold in gate.holds(samples.len()).await {
        let card = gate.show(&hold).await.to_string();
        assert_clean(&card);
        assert!(card.contains(VISIBLE), "{card}");
    }
    assert_clean(&raw_bytes(&gate.state()));
    gate.stop(Signal::TERM).await;
    assert_clean(&raw_bytes(&gate.state()));
    let log = json!(gate.log().await).to_string();
    assert_clean(&log);
    assert!(log.contains(VISIBLE));
}

#[tokio::test]
async fn a_value_that_a_type_or_a_name_calls_secret_is_not_kept() {
    let box_of = |kind, value| json!({ "type": kind, "value": value });
    let boxes = json!([box_of("password", "zq7x-type"), box_of("text", VISIBLE)]);
    let quoted = json!({ "type": "password", "value": "zq7x-quoted" }).to_string();
    check(&[
        Sample::Json(json!({ "type": "password", "value": "zq7x-flat", "title": VISIBLE })),
        Sample::Json(json!({ "boxes": boxes })),
        Sample::Json(json!({ "type": "password", "answer": "zq7x-answer", "title": VISIBLE })),
        Sample::Json(json!({ "type": "password", "input": "zq7x-input", "title": VISIBLE })),
        Sample::Json(json!({ "Type": "SecureString", "Value": "zq7x-ssm", "Name": VISIBLE })),
        Sample::Json(json!({ "secured": true, "value": "zq7x-flag", "title": VISIBLE })),
        Sample::Json(json!({ "element": "Password box", "text": "zq7x-tool", "ref": VISIBLE })),
        Sample::Json(json!({ "html": "<input type=\"password\" value=\"zq7x-html\"> plainly" })),
        Sample::Json(json!({ "yaml": "# plainly\n- name: DB_PASSWORD\n  value: zq7x-yaml" })),
        Sample::Form("a[0][type]=password&a[0][value]=zq7x-form&b=plainly".into()),
        Sample::Get("type=password&value=zq7x-query&b=plainly".into()),
        Sample::Get(encoded(&[("input", &quoted), ("b", VISIBLE)])),
    ])
    .await;
}

#[tokio::test]
async fn a_graphql_variable_that_is_used_as_a_secret_is_not_kept_in_any_transport() {
    let variables = |place: &str| json!({ "p": format!("zq7x-{place}"), "u": VISIBLE });
    let call = |document: &str, place| json!({ "query": document, "variables": variables(place) });
    let text = |place| variables(place).to_string();
    let twice = "mutation($p: String, $u: String) { join(name: $u, password: $p, again: $p) }";
    let nested = "query($p: String, $u: ID) { a(id: $u, credentials: { pair: [$p] }) }";
    let typed = "query($p: Password, $u: ID) { a(id: $u, with: $p) }";
    let default = r#"mutation($p: String = "zq7x-default") { a(b: "plainly", c: $p, pin: $p) }"#;
    let by_call = "mutation($p: String, $u: ID) { setPassword(id: $u, new: $p) }";
    let literal = r#"mutation { changePassword(b: "plainly", old: "zq7x-old", new: "zq7x-new") }"#;
    let upload = format!(
        "--x\r\nContent-Disposition: form-data; name=\"operations\"\r\n\r\n{}\r\n--x--\r\n",
        call(LOGIN, "upload")
    );
    check(&[
        Sample::Get(encoded(&[("query", LOGIN), ("variables", &text("get"))])),
        Sample::Get(encoded(&[
            ("variables[p]", "zq7x-brackets"),
            ("variables[u]", VISIBLE),
            ("query", LOGIN),
        ])),
        Sample::Get(encoded(&[
            ("query", twice),
            ("variables", &text("get-mutation")),
        ])),
        Sample::Get(encoded(&[
            ("batch", &json!([call(LOGIN, "quoted")]).to_string()),
            ("b", VISIBLE),
        ])),
        Sample::Form(encoded(&[("query", LOGIN), ("variables", &text("form"))])),
        Sample::Json(call(LOGIN, "json")),
        Sample::Json(json!({ "query": LOGIN, "variables": text("string") })),
        Sample::Json(json!([call(LOGIN, "batch"), call(twice, "twice")])),
        Sample::Json(json!({ "type": "subscribe", "payload": call(LOGIN, "payload") })),
        Sample::Json(call(nested, "nested")),
        Sample::Json(call(typed, "typed")),
        Sample::Json(call(by_call, "call")),
        Sample::Json(json!({ "query": literal })),
        Sample::Json(json!({ "query": default })),
        Sample::Split(
            encoded(&[("variables", &text("url"))]),
            "application/graphql",
            LOGIN.into(),
        ),
        Sample::Split(
            encoded(&[("query", LOGIN)]),
            "application/json",
            json!({ "variables": variables("body") }).to_string(),
        ),
        Sample::Split("a=1".into(), "multipart/form-data; boundary=x", upload),
    ])
    .await;
}

#[tokio::test]
async fn logins_without_a_scheme_and_tokens_known_by_name_or_shape_are_not_kept() {
    let tail = "a1B2".repeat(9);
    let pairs = [
        ("source", "root:zq7x-go@tcp(db:3306)/plainly".to_owned()),
        ("source", "app:p@ss/zq7x-odd@unix(/run/db.sock)/app".into()),
        ("source", "app:zq7x-port@db.example:5432/app".into()),
        (
            "source",
            "jdbc:oracle:thin:scott/zq7x-oracle@//db:1521/app".into(),
        ),
        ("source", "user:zq7x-user@db".into()),
        ("source", "scott/zq7x-alias@orcl".into()),
        ("source", "root:zq7x-two zq7x-words@tcp(db:3306)/app".into()),
        ("githubpat", "zq7x-joined".into()),
        ("github_pat", "zq7x-pat".into()),
        ("sas", "zq7x-sas".into()),
        (
            "note",
            format!("use dckr_pat_zq7x{tail} or glrt-zq7x{tail}"),
        ),
    ];
    let samples = pairs.iter().flat_map(|(name, value)| {
        [
            Sample::Json(json!({ *name: value, "b": VISIBLE })),
            Sample::Get(encoded(&[(name, value), ("b", VISIBLE)])),
        ]
    });
    check(&samples.collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn a_login_in_a_path_is_not_kept() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let path = "/connect/root:zq7x-path@tcp(db:3306)/plainly";
    let answer = gate.client().get(site.url(path)).send().await;
    answer.assert_passed();
    assert_eq!(site.only_request().target, path);
    gate.stop(Signal::TERM).await;
    let kept = raw_bytes(&gate.state());
    assert_clean(&kept);
    assert!(kept.contains("@tcp(db:3306)/plainly"));
}
