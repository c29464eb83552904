//! The rules file that `learn` writes, and its test cases. Both are only ever added to.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use crate::model::Origin;
use crate::policy::Policy;
use crate::rules::cases::Results;
use crate::rules::offer::Offer;
use crate::rules::sample::Sample;
use crate::rules::teach::{Taught, export};
use crate::rules::{load_policy, parse_policy, propose};

pub(crate) struct RulesFile {
    path: PathBuf,
    /// The rules that it builds on, as `--rules` names them.
    base: Vec<String>,
    /// An earlier pass, or a person, has written in it.
    is_begun: bool,
}

pub(super) struct Written {
    pub rules: PathBuf,
    pub cases: PathBuf,
    pub added: usize,
    /// Of all the cases, judged by the written file alone.
    pub results: Results,
}

impl RulesFile {
    /// Fails now if the files could not be written or checked once the work is done.
    pub fn prepare(path: PathBuf, base: &[String]) -> Result<Self> {
        let name = path.display();
        ensure!(
            path.extension().is_some_and(|ending| ending == "toml"),
            "--out names a file that ends in .toml, and {name} does not"
        );
        tempfile::tempfile_in(folder_of(&path)?).with_context(|| format!("cannot write {name}"))?;
        let cases = path.with_extension("jsonl");
        if !read(&cases)?.trim().is_empty() {
            // Only a line that is no case matters yet, so any policy will do.
            Results::default().check_file(&parse_policy(&path, "")?, &cases)?;
        }
        Ok(Self {
            is_begun: !read(&path)?.trim().is_empty(),
            base: base.to_vec(),
            path,
        })
    }

    /// The rules to begin with. They include the file, if an earlier pass has written it.
    pub fn sources(&self) -> Vec<String> {
        let own = self.is_begun.then(|| self.path.display().to_string());
        self.base.iter().cloned().chain(own).collect()
    }

    pub(super) fn write(
        &self,
        site: &Origin,
        taught: &[Taught],
        offers: &[Offer],
    ) -> Result<Written> {
        let old = read(&self.path)?;
        let mut addition = match old.trim().is_empty() {
            true => export::header(&self.path, site, &self.includes()?, offers),
            false => String::new(),
        };
        let is_new = |rule: &&Taught| !export::is_in(&old, rule);
        let rules: Vec<_> = taught.iter().filter(is_new).map(export::rule).collect();
        addition += &rules.concat();
        let whole = format!("{old}\n{addition}");
        let policy = parse_policy(&self.path, &whole)?;

        let cases = self.path.with_extension("jsonl");
        let new_cases = if read(&cases)?.trim().is_empty() {
            let mut all = vec![home_page_case(site, &policy)?];
            all.extend(propose::cases(&whole, &policy));
            all
        } else {
            propose::cases(&addition, &policy)
        };
        append(&self.path, &addition)?;
        let lines = new_cases.iter().flat_map(|case| [case.trim_end(), "\n"]);
        append(&cases, &lines.collect::<String>())?;

        let mut results = Results::default();
        results.check_file(&load_policy(&[self.path.display().to_string()])?, &cases)?;
        Ok(Written {
            rules: self.path.clone(),
            cases,
            added: rules.len(),
            results,
        })
    }

    /// An `include` is relative to its own file, so that both can be committed.
    fn includes(&self) -> Result<Vec<String>> {
        if self.base.is_empty() {
            return Ok(vec!["builtin:default".into()]);
        }
        let folder = folder_of(&self.path)?.canonicalize()?;
        let include = |source: &String| {
            if source.starts_with("builtin:") {
                return Ok(source.clone());
            }
            let file = Path::new(source).canonicalize()?;
            let shared = folder.ancestors().enumerate().find_map(|(up, ancestor)| {
                Some(Path::new(&"../".repeat(up)).join(file.strip_prefix(ancestor).ok()?))
            });
            Ok(shared.unwrap_or(file).display().to_string())
        };
        self.base.iter().map(include).collect()
    }
}

/// `rules test` refuses a file with no cases, and a pass may have taught nothing.
fn home_page_case(site: &Origin, policy: &Policy) -> Result<String> {
    let mut case = Map::new();
    case.insert("method".into(), "GET".into());
    case.insert("url".into(), format!("{site}/").into());
    let tier = policy.judge(&Sample::from_json(&case)?.inspect()).tier;
    case.insert("expect".into(), tier.as_str().into());
    Ok(Value::Object(case).to_string())
}

fn folder_of(file: &Path) -> Result<PathBuf> {
    let mut folder = std::path::absolute(file)?;
    folder.pop();
    Ok(folder)
}

/// A missing file is an empty one.
fn read(path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.with_context(|| format!("cannot read {}", path.display())),
    }
}

fn append(path: &Path, text: &str) -> Result<()> {
    let old = read(path)?;
    let ends_its_line = text.is_empty() || old.is_empty() || old.ends_with('\n');
    let text = format!("{}{text}", if ends_its_line { "" } else { "\n" });
    let file = OpenOptions::new().create(true).append(true).open(path);
    let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))
}
