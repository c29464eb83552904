//! Does what a page tells its reader to do, and compares the output with what the page shows.
//!
//! - In a `console` block, a line that starts with `$ ` is a command, and the lines below it are its
//!   whole output. A line of `...` stands for lines that are left out.
//! - A command must succeed, unless the next one is `echo $?`.
//! - A block labelled `running` leaves its command running. One labelled `ended` shows the last
//!   lines of the latest such command, and one labelled `interrupted` does so after a Ctrl-C.
//! - A block in another language is saved as the file that its label names.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use tempfile::TempDir;

use super::page::Page;
use crate::support::{Process, eventually};

/// What differs each time: addresses, ids and digests, times, versions, counts and the browser.
const VARIES: &str = concat!(
    r"127\.0\.0\.1:\d+|\b[0-9a-f]{8,}\b|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\b\d+s\b",
    r"|\bwritegate \d\S+|\b\d+ rules\b|\bentry \d+|\bStarting /\S+"
);
static VARYING: LazyLock<Regex> = LazyLock::new(|| Regex::new(VARIES).unwrap());

static UNFINISHED_APPROVAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\A\w+: approved by cli:ann(; the site has not answered yet)?[.\n]").unwrap()
});

/// Flags added to the reader's commands, so that tests can run side by side and need no display.
const ADDED_FLAGS: [(&str, &str); 2] = [
    (
        "writegate demo",
        "--listen 127.0.0.1:0 --admin 127.0.0.1:0 --site 127.0.0.1:0",
    ),
    ("writegate browser", "--headless"),
];

/// The user `ann`, with an empty home folder and as many terminals as the page needs.
pub(super) struct Reader {
    running: Vec<Process>,
    /// The real value of each address or id that the page has shown so far.
    real_values: BTreeMap<String, String>,
    last_exit_code: i32,
    home: TempDir,
}

impl Reader {
    pub async fn follow(page: &Page) -> Self {
        let mut reader = Self {
            running: Vec::new(),
            real_values: BTreeMap::new(),
            last_exit_code: 0,
            home: TempDir::new().unwrap(),
        };
        for block in &page.blocks {
            match (block.language.as_str(), block.label.as_deref()) {
                ("console", None) => reader.run_to_the_end(&block.text).await,
                ("console", Some("running")) => reader.leave_running(&block.text).await,
                ("console", Some("ended")) => reader.see_it_end(&block.text).await,
                ("console", Some("interrupted")) => {
                    reader.running.last().unwrap().interrupt_group();
                    reader.see_it_end(&block.text).await;
                }
                ("console", Some(label)) => panic!("unknown label: {label}"),
                (_, Some(file)) => fs::write(reader.file(file), reader.real(&block.text)).unwrap(),
                (_, None) => {}
            }
        }
        reader
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// The page's text with the real addresses and ids in it.
    pub fn real(&self, text: &str) -> String {
        let real = |shown: &Captures| {
            let known = self.real_values.get(&shown[0]);
            known.map_or(&shown[0], String::as_str).to_owned()
        };
        VARYING.replace_all(text, real).into_owned()
    }

    async fn run_to_the_end(&mut self, block: &str) {
        let mut steps = steps(block).into_iter().peekable();
        while let Some(step) = steps.next() {
            let process = self.start(&step.command);
            self.last_exit_code = process.exit().await.code().unwrap();
            let shows_code = steps.peek().is_some_and(|next| next.command == "echo $?");
            assert!(self.last_exit_code == 0 || shows_code, "{}", step.command);
            if UNFINISHED_APPROVAL.is_match(&process.stdout()) {
                self.see_approval_end(&step.output).await;
            } else {
                self.assert_printed(&process, &step.output);
            }
        }
    }

    /// `approve` waits only briefly for the site, so on a busy machine `show` gives the outcome.
    async fn see_approval_end(&self, shown: &str) {
        let outcome = self.real(shown.split(['.', '\n']).next().unwrap());
        let show = format!("writegate show {}", outcome.split(':').next().unwrap());
        let has_ended = async || {
            let process = self.start(&show);
            process.exit().await;
            process.stdout().contains(&outcome).then_some(())
        };
        eventually(&outcome, has_ended).await;
    }

    async fn leave_running(&mut self, block: &str) {
        let [step] = steps(block).try_into().expect("one command");
        let process = self.start(&step.command);
        let so_far = format!("{}...\n", step.output);
        let what = format!("this output:\n{so_far}");
        eventually(&what, async || self.compare(&process, &so_far)).await;
        self.running.push(process);
    }

    async fn see_it_end(&mut self, last_lines: &str) {
        let process = self.running.pop().unwrap();
        assert!(process.exit().await.success());
        self.assert_printed(&process, &format!("...\n{last_lines}"));
    }

    fn start(&self, command: &str) -> Process {
        let mut command = self.real(command);
        for (words, flags) in ADDED_FLAGS {
            command = command.replace(words, &format!("{words} {flags}"));
        }
        // The trap lets the shell outlive a Ctrl-C, and report how its command ended.
        let last_exit_code = self.last_exit_code;
        let script = format!("exec 2>&1; trap : INT; (exit {last_exit_code}); {command}");
        let programs = Path::new(env!("CARGO_BIN_EXE_writegate")).parent().unwrap();
        let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).current_dir(&self.home);
        shell.env_clear().env("PATH", path).env("USER", "ann");
        shell.env("HOME", self.home.path());
        shell.env("WRITEGATE_STATE", self.file(".local/state/writegate"));
        Process::spawn_group(&mut shell)
    }

    fn assert_printed(&mut self, process: &Process, shown: &str) {
        let is_the_same = self.compare(process, shown).is_some();
        assert!(is_the_same, "the page shows other output:\n{shown}");
    }

    /// If the process has printed what is shown, learns the real values from it.
    fn compare(&mut self, process: &Process, shown: &str) -> Option<()> {
        let home = self.home.path().to_str().unwrap();
        let printed = single_spaced(&process.stdout().replace(home, "/home/ann"));
        let shown = single_spaced(shown);
        let found = pattern(&shown).captures(&printed)?;
        for (shown, real) in VARYING.find_iter(&shown).zip(found.iter().skip(1)) {
            let real = real.unwrap().as_str().to_owned();
            self.real_values.insert(shown.as_str().to_owned(), real);
        }
        Some(())
    }
}

#[derive(Debug)]
struct Step {
    command: String,
    output: String,
}

fn steps(block: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for line in block.replace("\\\n", "").lines() {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push(Step {
                command: command.to_owned(),
                output: String::new(),
            }),
            None => steps.last_mut().unwrap().output += &format!("{line}\n"),
        }
    }
    steps
}

/// The widths of columns depend on the values in them, so they are not compared.
fn single_spaced(text: &str) -> String {
    let line = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
    text.lines().map(line).collect()
}

/// Matches output that reads as `shown` does, with a group for each value that varies.
fn pattern(shown: &str) -> Regex {
    let line = |line: &str| {
        if line == "..." {
            return r"(?:.*\n)*?".to_owned();
        }
        let fixed: Vec<_> = VARYING.split(line).map(regex::escape).collect();
        fixed.join(&format!("({VARIES})")) + r"\n"
    };
    let lines: String = shown.lines().map(line).collect();
    Regex::new(&format!(r"\A{lines}\z")).unwrap()
}

#[test]
fn output_matches_only_if_it_differs_in_varying_values_or_in_lines_left_out() {
    let shown = pattern("HELD 9c87881a9b\n...\nPASS\n");
    assert!(shown.is_match("HELD 0123456789\nPASS\n"));
    assert!(shown.is_match("HELD 0123456789\nok chain\nPASS\n"));
    assert!(!shown.is_match("HELD 0123456789\nFAIL\n"));
    assert!(!shown.is_match("HELD nothing\nPASS\n"));
    assert!(!shown.is_match("warning\nHELD 0123456789\nPASS\n"));
    assert!(!shown.is_match("HELD 0123456789\nPASS\nwarning\n"));
}
