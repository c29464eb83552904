use super::Tier::*;
use super::*;
use crate::model::{Body, Field};

const ANY_WRITE: &str = "id='any', tier='write', methods='POST'";

fn with_body(request: &str, body: Body) -> Operation {
    Operation {
        body,
        ..operation(request)
    }
}

#[test]
fn a_stop_fires_on_any_value_anywhere() {
    let policy = rules(&[
        ANY_WRITE,
        "id='s', tier='irreversible', fields={ 'post[status]'=['published', 'sched*'] }",
    ]);
    policy.gives(
        Irreversible,
        &[
            "POST / post[status]=draft&post[status]=published",
            "POST /?post[status]=scheduled post[status]=draft",
            r#"POST / {"Post": {"STATUS": " Published\n"}}"#,
        ],
    );
    policy.gives(
        Write,
        &[
            "POST / post[status]=draft",
            "POST / status=published",
            "POST /",
        ],
    );
}

#[test]
fn a_pass_needs_the_key_in_place_and_accepts_every_value() {
    let policy = rules(&[
        "id='f', tier='write', paths='/f', fields={ status='draft' }",
        "id='q', tier='read', paths='/q', query={ action='list' }",
    ]);
    policy.gives(Write, &["POST /f status=draft", "POST /f?status=draft"]);
    policy.gives(Read, &["POST /q?action=list a=1"]);
    policy.gives(
        Block,
        &[
            "POST /f status=Draft",
            "POST /f status=draft&status=live",
            "POST /f status=draft&Status=live",
            "POST /f status=draft&status[x]=live",
            "POST /f?status=live status=draft",
            "POST /f?status=draft a=1",
            "POST /q action=list",
            "POST /q?action=list action=delete",
        ],
    );
}

#[test]
fn a_shadow_field_stops_but_never_passes() {
    let policy = rules(&[
        "id='p', tier='write', fields={ s='a' }",
        "id='s', tier='irreversible', fields={ s='b' }",
    ]);
    for (value, tier) in [("a", Block), ("b", Irreversible)] {
        let field = Field {
            name: "s".into(),
            key: "s".into(),
            value: value.into(),
            shadow: true,
            in_form: false,
        };
        let request = with_body("POST /", Body::Fields([field].into()));
        assert_eq!(policy.on(request).tier, tier);
    }
}

#[test]
fn booleans_and_numbers_are_values_and_presence_is_apart() {
    let policy = rules(&[
        ANY_WRITE,
        "id='a', tier='irreversible', fields={ private=false }",
        "id='b', tier='irreversible', fields={ level=3 }",
        "id='c', tier='irreversible', fields={ '**.{role,policy}'={ present=true } }",
        "id='d', tier='irreversible', fields={ state={ not='draft' } }",
        "id='e', tier='irreversible', paths='/apply', query={ dry={ present=false } }",
    ]);
    policy.gives(
        Irreversible,
        &[
            r#"POST / {"private": false}"#,
            r#"POST / {"level": 3}"#,
            r#"POST / {"users": [{"role": ""}]}"#,
            r#"POST / {"policy": {"allow": 1}}"#,
            "POST / state=live",
            "POST /apply",
            "POST /apply dry=1",
        ],
    );
    policy.gives(
        Write,
        &[
            r#"POST / {"private": true, "level": 30}"#,
            "POST / state=draft",
            "POST /apply?dry",
        ],
    );
}

#[test]
fn headers_match_by_name_in_any_case() {
    let policy = rules(&["id='a', tier='read', headers={ X-Action='list*' }"]);
    let tier = |values: &[&str]| {
        let mut sample = Sample::new("POST", "https://site.test/").unwrap();
        for value in values {
            sample.add_header("x-action", value).unwrap();
        }
        policy.judge(&sample.inspect()).tier
    };
    assert_eq!(tier(&["list-all"]), Read);
    assert_eq!(tier(&["list", "delete"]), Block);
    assert_eq!(tier(&[]), Block);
}

#[test]
fn only_fields_refuses_any_other_key() {
    let policy = rules(&["id='a', tier='write', only_fields=['title', 'meta.**']"]);
    policy.gives(Write, &[r#"PATCH / {"title": "a", "meta": {"b": 1}}"#]);
    policy.gives(
        Block,
        &["PATCH / title=a&private=1", "PATCH /?private=1 title=a"],
    );
}

#[test]
fn a_needed_body_that_cannot_be_read_is_blocked() {
    let policy = rules(&[
        ANY_WRITE,
        "id='strict', tier='irreversible', paths='/a', fields={ s='x' }",
        "id='lenient', tier='irreversible', paths='/b', fields={ s='x' }, skip_files=true",
    ]);
    let unreadable = || Body::Unreadable("bad JSON".into());
    let reason = policy
        .on(with_body("POST /a", unreadable()))
        .reason
        .unwrap();
    assert!(
        reason.contains("`strict`") && reason.contains("bad JSON"),
        "{reason}"
    );
    for (request, body, tier) in [
        ("POST /a", Body::File, Block),
        ("POST /b", Body::File, Write),
        ("POST /b", unreadable(), Block),
        ("POST /c", unreadable(), Write),
    ] {
        assert_eq!(policy.on(with_body(request, body)).tier, tier, "{request}");
    }
}

#[test]
fn an_escalating_rule_fires_only_on_writes() {
    let policy = rules(&[
        "id='w', tier='write', paths='/save'",
        "id='r', tier='read', paths='/search'",
        "id='e', tier='irreversible', escalates='write', fields={ status='published' }",
    ]);
    policy.gives(Irreversible, &["POST /save status=published"]);
    policy.gives(Read, &["POST /search status=published"]);
    policy.gives(Block, &["POST /other status=published"]);
    assert_eq!(policy.on(with_body("POST /search", Body::File)).tier, Read);
    assert_eq!(policy.on(with_body("POST /save", Body::File)).tier, Block);
}

#[test]
fn a_summary_is_filled_in_redacted_and_capped() {
    let policy = rules(&[
        "id='a', tier='irreversible', summary='{{{method}}} {host}{path} {fields.title} {fields.password} {query.id} {operation}'",
    ]);
    let request = format!(
        "POST /a?id=1&id=2 password=hunter2&title={}",
        "文".repeat(200)
    );
    assert_eq!(
        policy.on(operation(&request)).summary.unwrap(),
        format!(
            "{{POST}} site.test/a {}… [redacted] 1, 2 (none)",
            "文".repeat(120)
        )
    );
}
