//! What goes with an installed binary. `tests/install` does the installing itself.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{run, writegate};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// In `folder`, with the binary on `PATH`.
async fn shell(program: &str, script: &str, folder: &TempDir) -> String {
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_writegate"));
    let path = format!(
        "{}:{}",
        binary.parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut command = Command::new(program);
    command.args(["-c", script]).current_dir(folder);
    let output = run(command.env("PATH", path).env("HOME", folder.path())).await;
    assert_eq!(output.stderr, "");
    output.ok()
}

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let script = r#"eval "$(writegate completions bash)"
        offer() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _writegate "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
            echo "${COMPREPLY[@]}"; }
        offer writegate con; offer writegate serve --upstream-p"#;
    let offered = shell("bash", script, &TempDir::new().unwrap()).await;
    assert_eq!(offered, "console\n--upstream-proxy\n");
}

#[tokio::test]
#[ignore = "needs zsh and fish"]
async fn zsh_and_fish_load_their_completions() {
    let home = TempDir::new().unwrap();
    let script = "autoload -U compinit; compinit -u; source <(writegate completions zsh)
        print $_comps[writegate]";
    assert_eq!(shell("zsh", script, &home).await, "_writegate\n");
    let script = "writegate completions fish | source; complete -C 'writegate doc'";
    assert!(shell("fish", script, &home).await.starts_with("doctor\t"));
}

#[tokio::test]
async fn there_is_a_man_page_for_each_command_and_none_holds_a_setting() {
    let folder = TempDir::new().unwrap();
    let mut command = writegate(folder.path());
    command.env("WRITEGATE_STORE", "postgres://ann:hunter2@localhost");
    run(command.args(["man", "--dir"]).arg(folder.path()))
        .await
        .ok();
    let page = |name| fs::read_to_string(folder.path().join(format!("writegate{name}.1")));
    for name in ["", "-serve", "-doctor", "-rules-explain"] {
        assert!(!page(name).unwrap().contains("hunter2"));
    }
    assert!(page("-serve").unwrap().contains("WRITEGATE_STORE"));
    assert!(page("-confined").is_err());
}

#[tokio::test]
#[ignore = "needs man-db"]
async fn man_shows_the_pages_without_a_warning() {
    let script = "set -e; export LC_ALL=C.UTF-8 MANWIDTH=120
        writegate man | man --warnings -l -
        writegate man --dir man/man1; man --warnings -M \"$PWD/man\" writegate-serve";
    let shown = shell("sh", script, &TempDir::new().unwrap()).await;
    assert!(
        shown.contains("Exit codes") && shown.contains("--upstream-proxy"),
        "{shown}"
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs systemd"]
async fn systemd_finds_no_fault_in_the_unit() {
    let home = TempDir::new().unwrap();
    let unit = format!("{CHECKOUT}/examples/systemd/writegate.service");
    fs::copy(unit, home.path().join("writegate.service")).unwrap();
    // It exits 0 after most complaints, so `shell` wants silence too.
    let script = "mkdir -p .cargo/bin; ln -s \"$(command -v writegate)\" .cargo/bin/
        XDG_RUNTIME_DIR=$PWD systemd-analyze --user verify ./writegate.service";
    assert_eq!(shell("sh", script, &home).await, "");
}

#[tokio::test]
#[ignore = "needs git"]
async fn the_package_holds_all_that_the_build_reads() {
    let list = async |program: &str, args: &[&str]| {
        run(Command::new(program).args(args).current_dir(CHECKOUT))
            .await
            .ok()
    };
    let packed = list(
        env!("CARGO"),
        &["package", "--list", "--allow-dirty", "--frozen"],
    )
    .await;
    let needed = [
        "ls-files",
        "src",
        "rules",
        "askama.toml",
        "Cargo.lock",
        "LICENSE",
    ];
    for file in list("git", &needed).await.lines() {
        assert!(packed.lines().any(|line| line == file), "{file}");
    }
}
