//! The command reference, made from what each command prints for `-h`.

use std::collections::HashMap;
use std::process::Command;

use super::generated::{cell, table};
use crate::support::run;

/// A section for each command, in the order of the help.
pub(super) async fn reference() -> String {
    let mut sections = Vec::new();
    let mut described = HashMap::new();
    let mut commands = vec!["writegate".to_owned()];
    while let Some(command) = commands.pop() {
        let help = Help::of(&command).await;
        let children = help.commands.iter().rev();
        commands.extend(children.map(|(name, _)| format!("{command} {name}")));
        sections.push(help.section(&command, &mut described));
    }
    sections.join("\n")
}

/// A command's name or an option, and its description.
type Row = (String, String);

#[derive(Default)]
struct Help {
    about: String,
    usage: String,
    commands: Vec<Row>,
    options: Vec<Row>,
    /// The notes at the end, without the examples.
    notes: String,
}

impl Help {
    async fn of(command: &str) -> Self {
        let mut program = Command::new(env!("CARGO_BIN_EXE_writegate"));
        // The help shows the values of environment variables, so there must be none.
        program.env_clear().env("COLUMNS", "110");
        let text = run(program.args(command.split(' ').skip(1)).arg("-h"))
            .await
            .ok()
            .replace("=]", "]");
        let (about, rest) = text.split_once("\n\nUsage: ").unwrap();
        let (usage, rest) = rest.split_once("\n\n").unwrap();
        let paragraphs = rest.trim_end().split("\n\n");
        let (lists, mut notes): (Vec<_>, Vec<_>) = paragraphs.partition(|text| is_a_list(text));
        notes.retain(|text| !text.starts_with("Example"));
        let mut help = Self {
            about: one_line(about),
            usage: usage.replace("\n       ", "\n"),
            notes: notes.join("\n\n"),
            ..Self::default()
        };
        for list in lists {
            let (heading, entries) = list.split_once(":\n").unwrap();
            match heading {
                "Commands" => help.commands = rows(entries),
                "Global options" if command != "writegate" => {}
                _ => help.options.extend(rows(entries)),
            }
        }
        help
    }

    /// `described` maps each option to the first command that had it. Later commands link to that
    /// one and do not repeat the description.
    fn section(&self, command: &str, described: &mut HashMap<Row, String>) -> String {
        let mut parts = vec![
            format!("## {command}\n"),
            format!("{}.\n", self.about.trim_end_matches('.')),
            format!("```text\n{}\n```\n", self.usage),
        ];
        if !self.commands.is_empty() {
            let to_section = |(name, _): &Row| link(name, &format!("{command} {name}"));
            let links: Vec<_> = self.commands.iter().map(to_section).collect();
            parts.push(format!("Commands: {}.\n", links.join(", ")));
        }
        let mut own = Vec::new();
        let mut shared = Vec::new();
        for option in self.options.iter().filter(|(_, about)| !about.is_empty()) {
            let (name, about) = option;
            let first = described.entry(option.clone()).or_insert(command.into());
            match name.split(' ').find(|word| word.starts_with("--")) {
                Some(flag) if first != command => shared.push(link(flag, first)),
                _ => own.push([cell(&format!("`{name}`")), cell(about)]),
            }
        }
        if !own.is_empty() {
            parts.push(table(["option", "meaning"], own));
        }
        if !shared.is_empty() {
            parts.push(format!("Shared options: {}.\n", shared.join(", ")));
        }
        if !self.notes.is_empty() {
            parts.push(format!("```text\n{}\n```\n", self.notes));
        }
        parts.join("\n")
    }
}

/// Whether a paragraph of the help is a heading over commands, arguments or options.
fn is_a_list(paragraph: &str) -> bool {
    let Some((heading, entries)) = paragraph.split_once(":\n") else {
        return false;
    };
    heading == "Commands" || entries.trim_start().starts_with(['-', '<', '['])
}

/// An entry starts within the first seven columns, and its description goes on further right.
fn rows(entries: &str) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for line in entries.lines() {
        if line.starts_with("       ") {
            let about = &mut rows.last_mut().unwrap().1;
            *about = one_line(&format!("{about} {line}"));
        } else {
            let line = line.trim();
            let (name, about) = line.split_once("  ").unwrap_or((line, ""));
            rows.push((name.to_owned(), one_line(about)));
        }
    }
    rows.retain(|(name, _)| name != "help" && name != "-h, --help");
    rows
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn link(text: &str, command: &str) -> String {
    format!("[`{text}`](#{})", command.replace(' ', "-"))
}
