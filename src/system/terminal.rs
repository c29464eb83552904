//! Writes lines and JSON to a terminal.

use std::io::Write;

use super::diagnostics::{self, NOTICE};
use crate::model::is_deceptive;

/// Prints a line on standard error in one write. Ignores errors, so a closed terminal stops nothing.
pub(crate) fn say(line: std::fmt::Arguments<'_>) {
    if diagnostics::is_json() {
        return tracing::info!(target: NOTICE, "{line}");
    }
    let line = format!("{line}\n");
    std::io::stderr().write_all(line.as_bytes()).ok();
}

/// JSON on one line, with the characters that could deceive a terminal written as escapes.
pub(crate) fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    let mut escaped = String::new();
    for character in serde_json::to_string(value)?.chars() {
        if is_deceptive(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Ok(escaped)
}
