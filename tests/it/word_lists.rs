//! Named lists of words in a rule file.

use serde_json::json;

use crate::rules::rules;

const TOML: &str = r#"
[words]
erase = ["delete", "wipe out", "удалить"]
change = ["@erase", "replace"]
then = ["and", "or"]
second-act = "@then @change"
box = "inbox"

[[rule]]
id = "look"
tier = "read"
paths = ["/^{find,!@second-act}", "/{@box}", "/@box", '/{\@erase,me}']

[[rule]]
id = "erase"
tier = "irreversible"
paths = ["/x/~{@erase,drop}"]

[[rule]]
id = "flag"
tier = "irreversible"
query = { "{@erase}_id" = "{@then}" }
"#;

const YAML: &str = r#"
words:
  erase: [delete, wipe out, удалить]
  change: ["@erase", replace]
  then: [and, or]
  second-act: "@then @change"
  box: inbox
rule:
  - { id: look, tier: read, paths: ["/^{find,!@second-act}", "/{@box}", "/@box", '/{\@erase,me}'] }
  - { id: erase, tier: irreversible, paths: ["/x/~{@erase,drop}"] }
  - { id: flag, tier: irreversible, query: { "{@erase}_id": "{@then}" } }
"#;

#[track_caller]
fn assert_tiers(name: &str, text: &str, cases: &[(&str, &str)]) {
    let line = |(target, tier): &(&str, &str)| {
        let url = format!("https://site.test{target}");
        format!("{}\n", json!({"method": "GET", "url": url, "expect": tier}))
    };
    let lines: String = cases.iter().map(line).collect();
    let files = [(name, text), ("cases", &*lines)];
    rules(&["test", "--rules", name, "cases"], &files).ok();
}

#[track_caller]
fn assert_refused(files: &[(&str, &str)], says: &str) {
    let output = rules(&["check", files[0].0], files);
    assert_eq!(output.code, 2, "{output:?}");
    assert!(output.stderr.contains(says), "{output:?}");
}

#[test]
fn a_list_stands_for_its_words_in_toml_and_yaml() {
    let cases = [
        ("/findUser", "read"),
        ("/findOneAndReplace", "block"),
        ("/find_or_wipe_out", "block"),
        ("/inbox", "read"),
        ("/@box", "read"),
        ("/@erase", "read"),
        ("/x/wipeOutAll", "irreversible"),
        ("/x/drop", "irreversible"),
        (
            "/x/%D1%83%D0%B4%D0%B0%D0%BB%D0%B8%D1%82%D1%8C",
            "irreversible",
        ),
        ("/x/replace", "block"),
        ("/inbox?delete_id=or", "irreversible"),
    ];
    assert_tiers("r.toml", TOML, &cases);
    assert_tiers("r.yaml", YAML, &cases);
}

#[test]
fn without_lists_an_at_sign_is_an_ordinary_character() {
    let file = "rule = { id = 'people', tier = 'read', paths = '/{@alice,@bob}' }";
    assert_tiers("r.toml", file, &[("/@bob", "read"), ("/bob", "block")]);
}

#[test]
fn a_mistake_in_a_list_or_a_reference_names_its_line() {
    let unknown = "`@erace` names no list in this file's `words`\nhint: did you mean `erase`?";
    let slip = |text: &str| text.replace("~{@erase", "~{@erace");
    assert_refused(&[("r.toml", &slip(TOML))], &format!("r.toml:17: {unknown}"));
    assert_refused(&[("r.yaml", &slip(YAML))], &format!("r.yaml:10: {unknown}"));
    for (lists, says) in [
        ("a = ['@b']", "r.toml:2: `@b` names no list"),
        ("a = '@b'\nb = '@a'", "r.toml:3: the list `a` holds itself"),
        ("a = []", "r.toml:2: `a` is an empty list"),
        ("a = 'x,y'", "r.toml:2: `x,y` in `a` has a brace or a comma"),
        ("a = { b = 'c' }", "r.toml:2: `a` must be text"),
        ("'a b' = 'c'", "r.toml:2: a list of words cannot be named"),
    ] {
        assert_refused(&[("r.toml", &format!("[words]\n{lists}"))], says);
    }
}

#[test]
fn a_list_belongs_to_its_own_file() {
    let files = [
        ("r.toml", "include = 'more.toml'\nwords.erase = 'delete'"),
        (
            "more.toml",
            "rule = { id = 'a', tier = 'block', paths = '/~{@erase}' }",
        ),
    ];
    assert_refused(
        &files,
        "more.toml:1: `/~{@erase}` in `paths`: `@erase` names a list",
    );
}

#[test]
fn lists_that_multiply_or_nest_past_a_limit_are_refused() {
    let wide = format!("[words]\na = ['x', 'y']\nb = '{}'", "@a ".repeat(64));
    assert_refused(
        &[("r.toml", &wide)],
        "r.toml:3: the file's lists of words come to over 4 MiB",
    );
    let deep: String = (10..99)
        .map(|n| format!("a{n} = '@a{}'\n", n + 1))
        .collect();
    assert_refused(
        &[("r.toml", &format!("[words]\n{deep}"))],
        "limited to 16 levels",
    );
}
