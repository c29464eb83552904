//! The `paths` of a rule.

use super::{BadPattern, Case, Segments};
use crate::policy::reading::{inner, normalise_escapes};

#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    plain: Segments,
    /// With reserved characters decoded too, so that `/a%40b` also stops `/a@b`.
    decoded: Option<Segments>,
}

impl PathPattern {
    pub fn parse(pattern: &str) -> Result<Self, BadPattern> {
        let pattern = pattern.trim();
        let refuse = |cause, hint| Err(BadPattern::new(cause, hint));
        if pattern.contains("://") {
            return refuse(
                "a path is not a URL",
                "put the host in `hosts` and only the path here",
            );
        }
        if pattern.contains(['?', '#']) {
            return refuse(
                "a path has no query or fragment",
                "match the query with `query = { action = \"delete\" }`",
            );
        }
        let rooted = match pattern.split_once('/').unwrap_or((pattern, "")) {
            ("*" | "**", rest) => format!("/**/{rest}"),
            _ if pattern.starts_with('/') => pattern.to_owned(),
            _ => {
                return refuse(
                    "a path starts with `/` or `*/`",
                    "`/publish` is at the root, and `*/publish` at any depth",
                );
            }
        };
        let normal = normalise_escapes(&rooted);
        if normal.contains("//") || normal.split('/').any(|s| s == "." || s == "..") {
            return refuse(
                "a path has no empty, `.` or `..` segment",
                "write the path that it leads to; other spellings are covered",
            );
        }
        if let Some(name) = normal.split('/').find(|segment| is_template(segment)) {
            return Err(BadPattern::new(
                format!("`{name}` is not a wildcard"),
                "write `*` for any one segment",
            ));
        }
        let plain = Segments::parse(inner(&normal), b'/')?;
        let decoded = match normal.contains('%') {
            true => Segments::parse(inner(&decode_literally(&normal)), b'/').ok(),
            false => None,
        };
        Ok(Self { plain, decoded })
    }

    pub fn matches(&self, path: &str, case: Case, plain: bool) -> bool {
        let path = inner(path);
        self.plain.matches(path, case)
            || !plain && self.decoded.as_ref().is_some_and(|d| d.matches(path, case))
    }

    pub fn covers(&self, other: &Self, case: Case) -> bool {
        other
            .spellings()
            .all(|spelling| self.plain.covers(spelling, case))
    }

    /// True only if no path matches both on the plain reading.
    pub fn excludes(&self, other: &Self) -> bool {
        self.plain.excludes(&other.plain)
    }

    pub fn spellings(&self) -> impl Iterator<Item = &Segments> {
        std::iter::once(&self.plain).chain(&self.decoded)
    }
}

/// `{id}`, as API documents write it. As a glob it would match only the word `id`.
fn is_template(segment: &str) -> bool {
    segment.starts_with('{') && segment.ends_with('}') && !segment.contains(',')
}

/// Decodes each ASCII escape to a character that the glob takes literally.
fn decode_literally(pattern: &str) -> String {
    let mut pieces = pattern.split('%');
    let mut decoded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let byte = piece.get(..2).and_then(|h| u8::from_str_radix(h, 16).ok());
        match byte.filter(u8::is_ascii).map(char::from) {
            Some(character) => {
                if "*?[]{},\\".contains(character) {
                    decoded.push('\\');
                }
                decoded.push(character);
                decoded.push_str(&piece[2..]);
            }
            None => decoded.extend(["%", piece]),
        }
    }
    decoded
}
