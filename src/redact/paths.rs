//! Credentials in a URL's path. Ids look just like them, so a random-looking segment is masked only
//! after a word such as `reset` or `invite`.

use std::borrow::Cow;
use std::cell::LazyCell;

use percent_encoding::percent_decode_str;

use super::edits::{Edits, apply_pass};
use super::names::{self, Kind, Words};
use super::{MASK, connections, shapes};

const ASSET_SUFFIXES: &[&str] = &[
    ".js", ".mjs", ".css", ".map", ".png", ".jpg", ".svg", ".webp", ".woff2",
];

pub(crate) fn path(path: &str) -> Cow<'_, str> {
    let mut edits = Edits::of(path);
    let first_hint = LazyCell::new(|| path.split('/').position(hints_at_secret));
    let mut before = [""; 4];
    for (index, segment) in path.split('/').enumerate() {
        let mut pieces = segment.split(';');
        let name = pieces.next().unwrap_or_default();
        let decoded = percent_decode_str(name).decode_utf8_lossy();
        let is_asset = || ASSET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        if is_slack_secret(before)
            || shapes::looks_random(&decoded)
                && !is_asset()
                && first_hint.is_some_and(|hint| hint < index)
        {
            edits.mask(name);
        } else {
            scrub_piece(name, &mut edits);
        }
        pieces.for_each(|parameter| scrub_piece(parameter, &mut edits));
        before = [before[1], before[2], before[3], name];
    }
    edits.finish()
}

/// A segment or one of its `;` parameters.
fn scrub_piece(piece: &str, edits: &mut Edits) {
    if shapes::is_short_word(piece) {
        return;
    }
    let decoded = percent_decode_str(piece).decode_utf8_lossy();
    let is_secret = |pair: &str| {
        pair.split_once('=')
            .is_some_and(|(name, _)| names::is_secret_in_url(name))
    };
    if let Some((_, value)) = piece.split_once('=').filter(|_| is_secret(piece)) {
        edits.mask(value);
    } else if decoded.split(['?', '&']).any(is_secret) {
        edits.mask(piece);
    } else if let Cow::Owned(scrubbed) = apply_pass(shapes::keys(&decoded), connections::scrub) {
        edits.replace_part(piece, if decoded == piece { &scrubbed } else { MASK });
    }
}

/// The last segment of `/services/T012/B034/x`, `/triggers/T012/34/x` or `/workflows/T012/A034/56/x`.
fn is_slack_secret(before: [&str; 4]) -> bool {
    let ([_, "services" | "triggers", team, _] | ["workflows", team, _, _]) = before else {
        return false;
    };
    team.starts_with(['T', 'E'])
        && team
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

fn hints_at_secret(segment: &str) -> bool {
    let words = Words::of(segment);
    words.count() <= 3 && (words.any(Kind::BeforeSecretSegment) || words.are_secret())
}
