//! The owner's token, which is a file in the state folder.

use std::io::ErrorKind;

use anyhow::{Context, Result};

use crate::model::random_hex;
use crate::system::StateDir;

pub(crate) const OWNER: &str = "owner";
const FILE: &str = "approver.token";
const SHORTEST: usize = 16;

/// Makes the file if it is missing.
pub(crate) fn ensure(state: &StateDir) -> Result<String> {
    let text = state.read_or_create(FILE, || Ok(format!("{}\n", random_hex::<24>())))?;
    parse(&text).map(Into::into).with_context(|| format!(
        "{} must hold one token of at least {SHORTEST} visible ASCII characters; `writegate approver revoke {OWNER}` makes a new one",
        state.join(FILE).display()
    ))
}

/// Read for each request, so that a new token replaces the old one at once.
pub(super) fn current(state: &StateDir) -> Result<Option<String>> {
    match std::fs::read_to_string(state.join(FILE)) {
        Ok(text) => Ok(parse(&text).map(Into::into)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).context("cannot read the owner's token"),
    }
}

pub(crate) fn rotate(state: &StateDir) -> Result<()> {
    match std::fs::remove_file(state.join(FILE)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).context("cannot remove the owner's token")
        }
        _ => ensure(state).map(drop),
    }
}

fn parse(text: &str) -> Option<&str> {
    let token = text.trim_start_matches('\u{feff}').trim();
    (token.len() >= SHORTEST && token.bytes().all(|byte| byte.is_ascii_graphic())).then_some(token)
}
