//! What a URL says about the record that it stands for.

use percent_encoding::percent_decode_str;
use url::Url;

use super::Vocabulary;

/// Segments that lead to a view of a record, or save it.
const VIEWS: &[&str] = &[
    "edit", "change", "update", "save", "show", "view", "detail", "details",
];
/// Segments that set an API or a back office apart from the pages for the same records.
const PREFIXES: &[&str] = &["api", "rest", "ajax", "admin", "-"];
/// Segments that follow a collection's name as a slug would, but are pages of the site.
const ROUTES: &[&str] = &[
    "settings",
    "preferences",
    "options",
    "profile",
    "new",
    "create",
    "add",
    "index",
    "list",
    "search",
    "bulk",
    "batch",
    "action",
    "actions",
    "import",
    "export",
];
const MAX_SEGMENTS: usize = 32;
const MAX_PAIRS: usize = 1000;

/// A URL's path and query, decoded.
#[derive(Clone)]
pub(super) struct Address {
    pub segments: Vec<String>,
    pub query: Vec<(String, String)>,
}

impl Address {
    pub fn of(url: &Url) -> Self {
        Self {
            segments: segments(url.path()),
            query: url.query_pairs().into_owned().take(MAX_PAIRS).collect(),
        }
    }
}

/// A suffix that only chooses a format is left out.
pub(super) fn segments(path: &str) -> Vec<String> {
    let path = path.strip_suffix(".json").unwrap_or(path);
    let segments = path.splitn(MAX_SEGMENTS, '/');
    segments
        .filter(|segment| !segment.is_empty())
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into())
        .collect()
}

/// The same for `/api/v1/users/3`, `/users/3/edit` and `/admin/users/edit/3`.
pub(super) fn record_path(segments: &[String]) -> Vec<&str> {
    let is_version = |segment: &str| segment.strip_prefix('v').is_some_and(is_number);
    segments
        .iter()
        .map(String::as_str)
        .skip_while(|segment| PREFIXES.contains(segment) || is_version(segment))
        .filter(|segment| !is_view(segment))
        .collect()
}

pub(super) fn is_route(segment: &str) -> bool {
    ROUTES.contains(&segment)
}

pub(super) fn is_view(segment: &str) -> bool {
    VIEWS.contains(&segment)
}

/// A slug that merely has a verb in it, such as `how-to-delete-a-user`, is not one.
pub(super) fn is_verb(segment: &str, words: &Vocabulary) -> bool {
    let is_short = segment.split(['-', '_', ' ']).count() <= 2;
    let acts = (words.is_dangerous)(segment) || (words.is_generic)(segment);
    is_view(segment) || is_short && !is_id(segment) && acts
}

pub(super) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn is_id(text: &str) -> bool {
    is_number(text) || is_unique_id(text)
}

/// A UUID or the like, which no record of another kind shares.
pub(super) fn is_unique_id(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let is_hex = text.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-');
    let longest_run = text.split(['-', '_', ' ', '.']).map(str::len).max();
    text.is_ascii() && digits >= 2 && (is_hex && text.len() >= 16 || longest_run >= Some(14))
}
