//! What `rules suggest` and `rules import` share.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::Sources;
use crate::policy::Policy;
use crate::rules::draft::Draft;
use crate::rules::taught_file;
use crate::system::StateDir;
use crate::system::terminal::say;

const MAX_FILE_MIB: u64 = 512;

/// Prints the draft that `fill` makes, to be used beside `sources`.
pub(super) fn print(
    sources: &Sources,
    state: &StateDir,
    fill: impl FnOnce(&mut Draft, &Policy) -> Result<()>,
) -> Result<ExitCode> {
    let mut sources = sources.rules.clone();
    sources.push("builtin:default".into());
    let taught = taught_file(state);
    sources.extend(taught.exists().then(|| taught.display().to_string()));
    let current = crate::rules::load_policy(&sources)?;
    let mut draft = Draft::new(&current);
    fill(&mut draft, &current)?;
    let (count, left_out) = (draft.rule_count(), draft.left_out);
    let text = draft.finish(|text| crate::rules::load_with_draft(&current, &sources, text))?;
    io::stdout().write_all(text.as_bytes())?;
    match count {
        0 => say(format_args!("nothing needs a new rule")),
        1 => say(format_args!("drafted 1 rule; read it before use")),
        _ => say(format_args!("drafted {count} rules; read them before use")),
    }
    if left_out > 0 {
        say(format_args!(
            "warning: left out {left_out} that cannot be read, or named exactly and without a secret"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// `-` is standard input.
pub(super) fn read(path: &Path) -> Result<String> {
    let input: Box<dyn Read> = match path == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).context("cannot read it")?),
    };
    let (mut bytes, limit) = (Vec::new(), MAX_FILE_MIB << 20);
    let size = input.take(limit + 1).read_to_end(&mut bytes)? as u64;
    ensure!(size <= limit, "it is over {MAX_FILE_MIB} MiB");
    let mut text = String::from_utf8(bytes).context("save it as UTF-8")?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}
