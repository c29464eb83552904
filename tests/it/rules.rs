//! `writegate rules`, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Output, writegate};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs `writegate rules` in a folder of these files. The one named `stdin` is its input.
pub(crate) fn rules(args: &[&str], files: &[(&str, &str)]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("stdin", "")].iter().chain(files) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command: Command = writegate(folder.path());
    command.arg("rules").args(args).current_dir(&folder);
    let output = command
        .stdin(fs::File::open(folder.path().join("stdin")).unwrap())
        .output()
        .unwrap();
    Output {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn fixture(name: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join("tests/fixtures/rules").join(name)).unwrap()
}

#[test]
fn every_pack_passes_its_cases() {
    for entry in fs::read_dir(Path::new(ROOT).join("rules")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if let Some(pack) = name.strip_suffix(".toml").filter(|pack| *pack != "words") {
            let source = format!("builtin:{pack}");
            let cases = format!("{ROOT}/rules/{pack}.jsonl");
            rules(
                &[
                    "test",
                    "--rules",
                    "builtin:default",
                    "--rules",
                    &source,
                    &cases,
                ],
                &[],
            )
            .ok();
        }
    }
}

#[test]
fn the_short_table_works_as_yaml_and_toml_however_it_is_saved() {
    let as_windows_saves = |text: String| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    for name in ["risk-rules.yaml", "risk-rules.toml"] {
        for save in [|text| text, as_windows_saves] {
            let table = save(fixture(name));
            let cases = save(fixture("risk-rules.jsonl"));
            let files = [(name, &*table), ("cases", &*cases)];
            assert_eq!(
                rules(&["test", "--rules", name, "cases"], &files).ok(),
                "12 passed, 0 failed\n"
            );
            assert_eq!(rules(&["check", name, "--json"], &files).json()["rules"], 3);
        }
    }
}

#[test]
fn a_bad_rule_file_exits_2_with_its_line_and_a_hint() {
    let output = rules(
        &["check", "r.toml"],
        &[("r.toml", "[gate]\non_timeout = \"auto_pass\"\n")],
    );
    assert_eq!(output.code, 2);
    assert!(
        output
            .stderr
            .contains("r.toml:2: `on_timeout` cannot be `auto_pass`\nhint: "),
        "{output:?}"
    );
}

#[test]
fn a_failed_case_exits_1_and_no_cases_exit_2() {
    let case = json!({"method": "DELETE", "url": "https://a.test/1", "expect": "read"});
    let output = rules(&["test", "cases"], &[("cases", &format!("\n{case}"))]);
    assert_eq!(output.code, 1);
    assert!(
        output
            .stdout
            .starts_with("cases:2: DELETE https://a.test/1: expected read, got irreversible.")
    );
    assert_eq!(rules(&["test", "cases"], &[("cases", "\n")]).code, 2);
}

#[test]
fn classify_judges_each_line_as_it_is_spelled() {
    let site = "include = ['builtin:web']\nrule = [{id='chat', tier='write', hosts='例子.test', paths='/chat'}]";
    let lines = [
        json!({"method": "GET", "url": "https://a.test?x=1", "note": 1}),
        json!({"method": "POST", "url": "https://a.test/publish/../save"}),
        json!({"method": "POST", "url": "https://a.test/x"}),
        json!({"method": "POST", "url": "https://a.test/save", "body_base64": "X21ldGhvZD1kZWxldGU=",
               "headers": {"Content-Type": "application/x-www-form-urlencoded"}}),
        json!({"method": "WS", "url": "wss://例子.test:8443/chat", "body": "hello"}),
        json!({"method": "WS", "url": "ws://a.test/chat", "body": "hello"}),
    ];
    let input = lines.map(|line| line.to_string()).join("\n");
    let output = rules(
        &["classify", "--rules", "site"],
        &[("site", site), ("stdin", &input)],
    );
    let verdicts: Value = output
        .json_lines()
        .iter()
        .map(|v| json!([v["tier"], v["rule"]]))
        .collect();
    assert_eq!(
        verdicts,
        json!([
            ["read", "web/read"],
            ["irreversible", "web/publish"],
            ["block", null],
            ["irreversible", "web/delete-method"],
            ["write", "chat"],
            ["block", null],
        ])
    );
}

#[test]
fn classify_names_a_bad_line() {
    for bad in [
        "{",
        "[]",
        r#"{"method": "GET"}"#,
        r#"{"method": "GET", "url": "a.test/"}"#,
    ] {
        let output = rules(&["classify"], &[("stdin", &format!("\n{bad}\n"))]);
        assert!(
            output.code == 2 && output.stderr.contains("stdin:2: "),
            "{output:?}"
        );
    }
}

#[test]
fn explain_shows_readings_overrides_and_the_winner() {
    let site = "include = ['builtin:web']\n[[rule]]\nid = 'preview'\ntier = 'read'\npaths = ['/publish/preview']\noverrides = ['web/*']";
    let explain = |url| {
        rules(
            &["explain", "--rules", "site", "POST", url],
            &[("site", site)],
        )
        .ok()
    };
    let text = explain("https://a.test/publish/preview");
    assert!(
        text.contains("web/publish (builtin:web): overridden by preview"),
        "{text}"
    );
    assert!(
        text.contains("tier     read\nrule     preview\nsource   site:2\n"),
        "{text}"
    );
    let text = explain("https://a.test/%2570ublish");
    assert!(
        text.contains("also read as POST /publish\n    irreversible web/publish"),
        "{text}"
    );
}
