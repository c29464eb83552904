//! Free text, which may hold any kind of secret, so every pass runs over it.

use std::borrow::Cow;

use regex::regex;

use super::edits::{Edits, apply_pass};
use super::{connections, graphql, pairs, shapes, urls};

/// Text with the secrets that can be recognised in it masked.
pub(crate) fn text(text: &str) -> Cow<'_, str> {
    nested_text(text, 0)
}

/// `depth` counts the URLs that this text is inside.
pub(super) fn nested_text(text: &str, depth: usize) -> Cow<'_, str> {
    if shapes::is_short_word(text) {
        return text.into();
    }
    let text = shapes::keys(text);
    let text = apply_pass(text, |text| links(text, depth));
    let text = apply_pass(text, connections::scrub);
    let text = apply_pass(text, shapes::bearer_values);
    let text = apply_pass(text, shapes::sql_passwords);
    let text = apply_pass(text, graphql::scrub_defaults);
    let text = apply_pass(text, pairs::scrub);
    apply_pass(text, shapes::card_numbers)
}

fn links(text: &str, depth: usize) -> Cow<'_, str> {
    if text.starts_with(['/', '?']) && !text.contains(char::is_whitespace) {
        return urls::nested_url(text, depth);
    }
    let mut edits = Edits::of(text);
    if text.contains("://") {
        for link in regex!(r#"://[^\s"<>]+"#).find_iter(text) {
            edits.replace(link.range(), &urls::nested_url(link.as_str(), depth));
        }
    }
    edits.finish()
}
