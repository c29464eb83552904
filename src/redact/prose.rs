//! Free text, which may hold any of the things that the other files know.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::edits::{Edits, then};
use super::{connections, graphql, pairs, shapes, urls};

static URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"://[^\s"<>]+"#).expect("a valid pattern"));

/// Text with the secrets that can be recognised in it masked.
pub(crate) fn text(text: &str) -> Cow<'_, str> {
    nested_text(text, 0)
}

/// `depth` counts the URLs that this text is inside.
pub(super) fn nested_text(text: &str, depth: usize) -> Cow<'_, str> {
    let text = shapes::keys(text);
    let text = then(text, |text| links(text, depth));
    let text = then(text, connections::scrub);
    let text = then(text, shapes::bearer_values);
    let text = then(text, graphql::scrub_defaults);
    let text = then(text, pairs::scrub);
    then(text, shapes::card_numbers)
}

fn links(text: &str, depth: usize) -> Cow<'_, str> {
    if text.starts_with(['/', '?']) && !text.contains(char::is_whitespace) {
        return urls::nested_url(text, depth);
    }
    let mut edits = Edits::of(text);
    if text.contains("://") {
        for link in URL.find_iter(text) {
            edits.replace(link.range(), &urls::nested_url(link.as_str(), depth));
        }
    }
    edits.finish()
}
