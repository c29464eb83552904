//! Text from traffic, made safe to print.

use std::borrow::Cow;
use std::io::Write;

use crate::diagnostics::{self, NOTICE};

/// A line on standard error, in one write. A closed terminal is no reason for a gate to stop.
pub(crate) fn say(line: std::fmt::Arguments<'_>) {
    if diagnostics::is_json() {
        return tracing::info!(target: NOTICE, "{line}");
    }
    std::io::stderr()
        .write_all(format!("{line}\n").as_bytes())
        .ok();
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

/// Spells out control and direction characters, so that a request cannot repaint a terminal,
/// forge a line or reorder what an approver reads.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_deceptive) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_deceptive(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

pub(crate) fn is_deceptive(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out_and_chinese_is_kept() {
        assert_eq!(
            printable("发布\u{1b}[2J\n\u{202e}"),
            "发布\\u{1b}[2J\\n\\u{202e}"
        );
    }
}
