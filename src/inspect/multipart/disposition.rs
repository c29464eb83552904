//! A part's name. multer's own reading misses `NAME=` and finds `name=` inside a file name.

use std::sync::LazyLock;

use http::HeaderMap;
use http::header::CONTENT_DISPOSITION;
use regex::Regex;

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^[ \t]*;[ \t]*([A-Za-z0-9*_-]+)=(?:"((?:[^"\\]|\\.)*)"|([^;"' \t][^;" \t]*))"#)
        .expect("a valid pattern")
});

pub(super) struct Disposition {
    pub name: String,
    pub file_name: Option<String>,
}

impl Disposition {
    /// `None` unless the part has exactly one name, spelled so that all servers agree on it.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let header = String::from_utf8_lossy(headers.get(CONTENT_DISPOSITION)?.as_bytes());
        let mut rest = &header[header.find(';')?..];
        let (mut name, mut file_name) = (None, None);
        while let Some(found) = PARAMETER.captures(rest) {
            let value = found
                .get(2)
                .or(found.get(3))?
                .as_str()
                .replace("\\\"", "\"");
            let ambiguous = match &*found[1].to_ascii_lowercase() {
                "name" => value.contains('\\') || name.replace(value).is_some(),
                "filename" => file_name.replace(value).is_some(),
                other => other.starts_with("name*"),
            };
            if ambiguous {
                return None;
            }
            rest = &rest[found[0].len()..];
        }
        let name = name.filter(|_| rest.trim_matches([' ', ';']).is_empty())?;
        Some(Self { name, file_name })
    }
}
