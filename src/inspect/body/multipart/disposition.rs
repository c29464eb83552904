//! A part's name. multer's own reading misses `NAME=` and finds `name=` inside a file name.

use http::HeaderMap;
use http::header::CONTENT_DISPOSITION;
use regex::regex;

pub(super) struct Disposition {
    pub name: String,
    pub file_name: Option<String>,
}

impl Disposition {
    /// `None` unless the part has exactly one name, spelled so that all servers agree on it.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let parameter = regex!(
            r#"^[ \t]*;[ \t]*([A-Za-z0-9*_-]+)=(?:"((?:[^"\\]|\\.)*)"|([^;"' \t][^;" \t]*))"#
        );
        let header = String::from_utf8_lossy(headers.get(CONTENT_DISPOSITION)?.as_bytes());
        let mut rest = &header[header.find(';')?..];
        let mut name = None;
        let mut file_name = None;
        while let Some(found) = parameter.captures(rest) {
            let quoted_or_bare = found.get(2).or(found.get(3))?;
            let value = quoted_or_bare.as_str().replace("\\\"", "\"");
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
