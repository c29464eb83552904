use std::time::Duration;

use super::Tier::*;
use super::*;
use crate::model::{GateSettings, OnTimeout, WhilePending};

#[test]
fn a_mistake_in_a_rule_names_its_line_and_gives_a_hint() {
    for (line, says) in [
        ("path = ['/a']", "did you mean `paths`?"),
        ("paths = ['/a[']", "bad glob"),
        ("paths = ['/a?x=1']", "no query"),
        ("paths = ['https://a.test/b']", "not a URL"),
        ("paths = ['/{a/b,c}']", "span a `/`"),
        ("paths = ['/a/{id}']", "not a wildcard"),
        ("paths = ['admin']", "starts with `/`"),
        ("paths = []", "empty list"),
        ("hosts = ['https://a.test']", "no scheme"),
        ("hosts = ['a.test:http']", "port"),
        ("methods = 'GET, HEAD'", "list each method apart"),
        ("fields = { a = { presnt = true } }", "`present` or `not`"),
        ("summary = '{title}'", "unknown placeholder"),
        ("category = 'costs'", "did you mean `cost`?"),
        ("escalates = 'write'", "for stopping rules"),
        ("impact = ", "not valid TOML"),
    ] {
        let text = format!("[[rule]]\nid = 'a'\ntier = 'READ'\n{line}\n");
        let error = load(&[("r.toml", &text)]).unwrap_err();
        assert!(
            error.starts_with("r.toml:4: ") && error.contains("\nhint: ") && error.contains(says),
            "{error}"
        );
    }
}

#[test]
fn no_setting_lets_a_request_through() {
    for (name, text) in [
        ("r.toml", "[gate]\non_timeout = 'auto_pass'"),
        ("r.toml", "\nfallback = 'pass'"),
        ("r.toml", "[gate]\ntimeout = 15"),
        ("r.yaml", "gate:\n  on_timeout: auto_pass"),
        ("r.yaml", "gate:\n  mode: log"),
        ("r.yaml", "gate:\n  require: none"),
        (
            "r.yaml",
            "risk_rules:\n  write: {methods: [PUT], fallback: allow}",
        ),
        ("r.yaml", "risk_rules:\n  read_only: {}"),
        ("r.yaml", "risk_rules:\n  read_only: {patterns: }"),
        ("r.yaml", "fallback: block\nfallback: hold"),
    ] {
        let error = load(&[(name, text)]).unwrap_err();
        assert!(error.starts_with(&format!("{name}:2: ")), "{error}");
    }
}

#[test]
fn duplicate_ids_and_cycles_are_refused() {
    let error = |text| load(&[("r.toml", text)]).unwrap_err();
    let twice = error("rule = [{id='a', tier='read'},\n{id='a', tier='write'}]");
    assert!(twice.starts_with("r.toml:2: duplicate id `a`, first used at r.toml:1"));
    let cycle =
        "rule = [{id='a', tier='block', overrides='b'}, {id='b', tier='block', overrides='*'}]";
    assert!(error(cycle).contains("`a` -> `b` -> `a`"));
    let error = load(&[
        ("a.toml", "include = 'b.toml'"),
        ("b.toml", "include = './a.toml'"),
    ])
    .unwrap_err();
    assert!(
        error.starts_with("b.toml:1: ") && error.contains("includes itself"),
        "{error}"
    );
}

#[test]
fn likely_typos_are_warnings() {
    let policy = rules(&["id='a', tier='read', methods='GTE', overrides='gone'"]);
    assert!(policy.warnings()[0].ends_with("unknown method `GTE`; did you mean `GET`?"));
    assert!(policy.warnings()[1].ends_with("overrides `gone`, which names no other rule"));
}

#[test]
fn a_pack_can_be_limited_to_hosts_and_included_twice() {
    let text = "include = [{pack='builtin:default', hosts=['a.test']}, {pack='builtin:web', hosts=['b.test']}]";
    let policy = load(&[("r.toml", text)]).unwrap();
    policy.gives(Read, &["GET a.test/", "GET b.test/"]);
    policy.gives(Block, &["GET c.test/"]);
    assert_eq!(
        policy.rule_count(),
        load_policy(&["builtin:default".into()])
            .unwrap()
            .rule_count()
    );
}

#[test]
fn a_file_tied_to_hosts_sets_the_fallback_only_there() {
    let policy = load(&[
        ("r.toml", "include = ['cloud.yml']\nfallback = 'block'"),
        ("cloud.yml", "hosts: ['*.cloud.test']\nfallback: hold\nrule:\n  - {id: list, tier: read, query: {all: on}}"),
    ])
    .unwrap();
    policy.gives(Read, &["GET a.cloud.test/?all=on"]);
    policy.gives(Irreversible, &["POST a.cloud.test/"]);
    policy.gives(Block, &["GET other.test/?all=on"]);
}

#[test]
fn the_stricter_setting_wins_in_either_order() {
    let lax = "fallback = 'hold'\ngate = {timeout='1h', on_timeout='hold', while_pending='allow_writes', hold_writes=false}";
    let strict = "fallback = 'block'\ngate = {timeout='30M', on_timeout='abort', while_pending='refuse_writes', hold_writes=true}";
    for (a, b) in [(lax, strict), (strict, lax)] {
        let policy = load(&[
            ("r.toml", "include = ['a', 'b', 'builtin:web']"),
            ("a", a),
            ("b", b),
        ])
        .unwrap();
        let strictest = GateSettings {
            timeout: Duration::from_secs(1800),
            on_timeout: OnTimeout::Abort,
            while_pending: WhilePending::RefuseWrites,
        };
        assert_eq!(policy.settings(), strictest);
        policy.gives(Block, &["POST /unknown"]);
        policy.gives(Irreversible, &["POST /save"]);
    }
    assert_eq!(
        load(&[("a", lax)]).unwrap().settings().while_pending,
        WhilePending::AllowWrites
    );
}

#[test]
fn the_digest_follows_included_text() {
    let digest = |text| {
        load(&[("r.toml", "include = 'a'"), ("a", text)])
            .unwrap()
            .digest()
            .clone()
    };
    assert_eq!(digest("# one"), digest("# one"));
    assert_ne!(digest("# one"), digest("# two"));
    assert_eq!(digest("").len(), 16);
}

#[test]
fn every_built_in_stop_explains_itself() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let Some(pack) = name.strip_suffix(".jsonl") else {
            continue;
        };
        let policy = load_policy(&[format!("builtin:{pack}")]).unwrap();
        assert_eq!(policy.warnings(), [""; 0]);
        for rule in policy.rules().iter().filter(|rule| rule.tier.stops()) {
            let info = &rule.info;
            assert!(
                rule.summary.is_some() && info.impact.is_some() && info.category.is_some(),
                "{}",
                info.id
            );
        }
    }
}

#[test]
fn yaml_numbers_keep_their_spelling() {
    let text = "\u{feff}# 规则\r\nrule:\r\n  - {id: a, tier: read, query: {v: [007, 1.10], n: 3}}";
    let policy = load(&[("r.yaml", text)]).unwrap();
    policy.gives(Read, &["GET /?v=007&n=3", "GET /?v=1.10&n=3"]);
    policy.gives(Block, &["GET /?v=7&n=3", "GET /?v=1.1&n=3"]);
}

#[test]
fn a_pasted_no_break_space_is_named() {
    for file in [
        ("r.toml", "[gate]\ntimeout =\u{a0}'1m'"),
        ("r.yaml", "gate:\n  timeout:\u{a0}1m\n  mode: block"),
    ] {
        let error = load(&[file]).unwrap_err();
        assert!(
            error.contains("line 2 has") && error.contains("U+00A0"),
            "{error}"
        );
    }
}
