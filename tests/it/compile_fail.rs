//! The compiler refuses each shortcut in `src/gate/compile_fail.rs`.

use std::process::Command;

use regex::Regex;

const CASES: &str = include_str!("../../src/gate/compile_fail.rs");

#[test]
#[ignore = "runs the compiler"]
fn code_that_sends_without_a_verdict_a_record_or_an_approval_does_not_compile() {
    // The test profile reuses the dependencies of this test, and the errors come before codegen.
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["rustc", "--locked", "--lib", "--profile", "test"])
        .args(["--message-format=short", "--color=never"])
        .args(["--", "--cfg", "compile_fail"]);
    let stderr = String::from_utf8(cargo.output().unwrap().stderr).unwrap();

    let error = Regex::new(r"(?m)^(\S+:\d+):\d+: error(.*)$").unwrap();
    let mut errors: Vec<_> = error.captures_iter(&stderr).collect();
    for (index, line) in CASES.lines().enumerate() {
        let Some((_, expected)) = line.split_once("// error: ") else {
            continue;
        };
        let place = format!("src/gate/compile_fail.rs:{}", index + 1);
        let found = errors
            .iter()
            .position(|error| error[1] == place && error[2].contains(expected));
        let found = found.unwrap_or_else(|| panic!("no `{expected}` at {place}:\n{stderr}"));
        errors.remove(found);
    }
    assert!(errors.is_empty(), "unexpected errors: {errors:?}");
}
