//! The `paths` of a rule.

use super::{BadPattern, Case, Segments};
use crate::policy::reading::{inner, normalise_escapes};

#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    plain: Segments,
    /// With reserved characters decoded too, so that `/a%40b` also stops `/a@b`.
    decoded: Option<Segments>,
    guards: Vec<Guard>,
}

/// Whether a `*` of a path may stand for this text.
pub(crate) type WildcardTest = fn(&str) -> bool;

#[derive(Clone, Debug)]
struct Guard {
    position: usize,
    /// What follows the `*` in its segment, such as `.json`.
    suffix: String,
    allows: WildcardTest,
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
        Ok(Self {
            plain,
            decoded,
            guards: Vec::new(),
        })
    }

    /// As `parse`, with one test for each segment that starts with `*`.
    pub fn parse_guarded(pattern: &str, tests: &[WildcardTest]) -> Result<Self, BadPattern> {
        let pattern = pattern.trim();
        let mut parsed = Self::parse(pattern)?;
        if tests.is_empty() {
            return Ok(parsed);
        }
        let wildcards: Vec<_> = (inner(pattern).split('/').enumerate())
            .filter_map(|(position, segment)| Some((position, segment.strip_prefix('*')?)))
            .collect();
        if wildcards.len() != tests.len() || pattern.contains("**") || !pattern.starts_with('/') {
            return Err(BadPattern::new(
                "`wildcards` does not fit this path",
                "list one kind for each `*`, in a path that starts with `/` and has no `**`",
            ));
        }
        for ((position, suffix), &allows) in wildcards.into_iter().zip(tests) {
            parsed.guards.push(Guard {
                position,
                suffix: suffix.into(),
                allows,
            });
        }
        Ok(parsed)
    }

    pub fn matches(&self, path: &str, case: Case, plain: bool) -> bool {
        let path = inner(path);
        let has_shape = self.plain.matches(path, case)
            || !plain && self.decoded.as_ref().is_some_and(|d| d.matches(path, case));
        has_shape && self.guards.iter().all(|guard| guard.passes(path))
    }

    pub fn covers(&self, other: &Self, case: Case) -> bool {
        let is_covered = |spelling| self.plain.covers(spelling, case);
        self.guards.is_empty() && other.spellings().all(is_covered)
    }

    /// True only if no path matches both on the plain reading.
    pub fn excludes(&self, other: &Self) -> bool {
        self.plain.excludes(&other.plain)
    }

    pub fn spellings(&self) -> impl Iterator<Item = &Segments> {
        std::iter::once(&self.plain).chain(&self.decoded)
    }
}

impl Guard {
    fn passes(&self, path: &str) -> bool {
        let segment = path.split('/').nth(self.position).unwrap_or_default();
        (self.allows)(segment.strip_suffix(&self.suffix).unwrap_or(segment))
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
