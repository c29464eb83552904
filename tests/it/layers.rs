//! The source tree is a stack of layers, in the order of the table in `src/lib.rs`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// The layers that decide things, and so do no I/O.
const PURE: [&str; 5] = ["model", "inspect", "redact", "evidence", "policy"];

struct SourceFile {
    /// Relative to `src/`.
    path: PathBuf,
    /// Without comments.
    code: String,
}

impl SourceFile {
    fn layer(&self) -> &str {
        self.path.iter().next().unwrap().to_str().unwrap()
    }

    /// How many `super::` lead from this file to the crate's root.
    fn depth(&self) -> usize {
        self.path.iter().count() - usize::from(self.path.ends_with("mod.rs"))
    }

    fn has(&self, pattern: &str) -> bool {
        Regex::new(pattern).unwrap().is_match(&self.code)
    }
}

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn layers() -> Vec<String> {
    let lib = fs::read_to_string(src().join("lib.rs")).unwrap();
    let row = Regex::new(r"(?m)^//! \| `(\w+)` ").unwrap();
    row.captures_iter(&lib).map(|row| row[1].into()).collect()
}

fn files_in(folder: &Path) -> Vec<SourceFile> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().filter(|line| !line.trim().starts_with("//"));
            files.push(SourceFile {
                path: path.strip_prefix(src()).unwrap().into(),
                code: lines.collect::<Vec<_>>().join("\n"),
            });
        }
    }
    files
}

fn paths_where(wanted: impl Fn(&SourceFile) -> bool) -> Vec<String> {
    let layers = layers().into_iter();
    let files = layers.flat_map(|layer| files_in(&src().join(layer)));
    let found = files.filter(wanted);
    found.map(|file| file.path.display().to_string()).collect()
}

#[test]
fn every_folder_is_in_the_table_and_no_file_is_loose() {
    let mut found: Vec<_> = fs::read_dir(src())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    let mut expected = [layers(), vec!["lib.rs".into(), "main.rs".into()]].concat();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn a_layer_imports_only_from_those_above_it() {
    let layers = layers();
    // A brace or a star would hide which layer is meant.
    let import = Regex::new(r"\bcrate::(\w+|.)").unwrap();
    let mut forbidden = Vec::new();
    for (at, layer) in layers.iter().enumerate() {
        for file in files_in(&src().join(layer)) {
            let imported = import.captures_iter(&file.code);
            let below = imported.filter(|name| !layers[..=at].iter().any(|it| *it == name[1]));
            forbidden.extend(below.map(|name| format!("{}: {}", file.path.display(), &name[0])));
        }
    }
    assert_eq!(forbidden, [""; 0]);
}

#[test]
fn no_relative_import_leaves_its_layer() {
    // Inline test modules are one level deeper, and their lines are indented.
    let leaves = |file: &SourceFile| {
        let depth = file.depth();
        file.has(&format!(r"(?m)^(pub\S* )?use (super::){{{depth}}}"))
            || file.has(&format!(r"(super::){{{}}}", depth + 1))
    };
    assert_eq!(paths_where(leaves), [""; 0]);
}

#[test]
fn the_deciding_layers_use_no_files_sockets_or_processes() {
    let io = r"\b(std::(fs|env|process|thread)|tokio|rustix|Tcp\w+|UdpSocket)\b";
    let does_io = |file: &SourceFile| PURE.contains(&file.layer()) && file.has(io);
    assert_eq!(paths_where(does_io), [""; 0]);
}

#[test]
fn only_the_command_line_knows_clap() {
    let knows_clap = |file: &SourceFile| file.layer() != "cli" && file.has(r"\bclap\w*::");
    assert_eq!(paths_where(knows_clap), [""; 0]);
}

#[test]
fn one_file_knows_hudsucker() {
    let found = paths_where(|file| file.has(r"\bhudsucker::"));
    assert_eq!(found, ["proxy/listener.rs"]);
}
