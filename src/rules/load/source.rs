//! Where rule text comes from: a file or a built-in pack.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{LoadError, Problem, suggest};
use super::node::Node;
use super::packs::PACKS;
use super::{from_toml, from_yaml};
use crate::rules::input::read_limited;

const MAX_FILE_MIB: u64 = 16;
const BUILT_IN: &str = "builtin:";

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Pack(String),
    File(PathBuf),
}

impl Source {
    pub fn new(name: &str) -> Self {
        match name.strip_prefix(BUILT_IN) {
            Some(pack) => Self::Pack(pack.to_ascii_lowercase()),
            None => Self::File(name.into()),
        }
    }

    /// What an `include` in this source means by `other`.
    pub fn resolve(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::File(own), Self::File(path)) => {
                Self::File(own.parent().unwrap_or(Path::new("")).join(path))
            }
            _ => other.clone(),
        }
    }

    /// The same for every path to one file.
    pub fn identity(&self) -> Self {
        match self {
            Self::File(path) => Self::File(path.canonicalize().unwrap_or_else(|_| path.clone())),
            pack => pack.clone(),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Pack(_) => None,
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Pack(pack) => format!("{BUILT_IN}{pack}"),
            Self::File(path) => path.display().to_string(),
        }
    }

    /// The pack's name, or the file's without its folder and extension.
    pub fn stem(&self) -> String {
        match self {
            Self::Pack(pack) => pack.clone(),
            Self::File(path) => path.file_stem().unwrap_or_default().display().to_string(),
        }
    }

    /// The full id of a rule in this source. A pack's rules are named `PACK/ID`.
    pub fn qualify(&self, id: &str) -> Arc<str> {
        match self {
            Self::Pack(pack) => format!("{pack}/{id}").into(),
            Self::File(_) => id.into(),
        }
    }

    /// `named_at` is the place that the error names if there is no such source.
    pub fn read(&self, named_at: &str) -> Result<String, LoadError> {
        let packs: Vec<_> = PACKS.iter().map(|(name, _)| *name).collect();
        let path = match self {
            Self::File(path) => path,
            Self::Pack(pack) => {
                let found = PACKS.iter().find(|(name, _)| name == pack);
                return found.map(|(_, text)| (*text).to_owned()).ok_or_else(|| {
                    let cause = format!("there is no built-in pack `{pack}`");
                    LoadError::new(named_at, cause, suggest(pack, &packs))
                });
            }
        };
        let name = self.name();
        let bytes = read_rule_file(path).map_err(|error| {
            let hint = "name a rule file, or a pack as `builtin:NAME`; an `include` is relative to its own file";
            LoadError::new(named_at, format!("cannot read `{name}`: {error}"), hint)
        })?;
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|byte| *byte == b'\n').count();
            Problem::new(line, "the text is not UTF-8", "save the file as UTF-8").in_file(&name)
        })
    }

    pub fn parse(&self, text: &str) -> Result<Node, Problem> {
        let text = text.trim_start_matches('\u{feff}');
        let extension = match self {
            Self::File(path) => path.extension().unwrap_or_default().to_ascii_lowercase(),
            Self::Pack(_) => Default::default(),
        };
        let root = match extension.to_str() {
            Some("yaml" | "yml" | "json") => from_yaml::parse(text),
            _ => from_toml::parse(text),
        };
        root.map_err(|problem| hint_at_lookalike(text, problem))
    }
}

/// Text pasted from a web page can have spaces and quotes that only look like ASCII. A parser may
/// report the error on the next line, so this checks the one before too.
fn hint_at_lookalike(text: &str, mut problem: Problem) -> Problem {
    let lines = text.lines().enumerate().take(problem.line);
    for (at, line) in lines.skip(problem.line.saturating_sub(2)) {
        if let Some(found) = line.chars().find(|c| "\u{a0}\u{3000}“”‘’：，".contains(*c))
        {
            problem.hint = format!(
                "line {} has `{found}` (U+{:04X}); retype it as a plain ASCII space, quote, colon or comma",
                at + 1,
                u32::from(found)
            );
        }
    }
    problem
}

pub(in crate::rules) fn read_rule_file(path: &Path) -> io::Result<Vec<u8>> {
    read_limited(File::open(path)?, MAX_FILE_MIB)
}
