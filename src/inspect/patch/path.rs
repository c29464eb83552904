//! The name of the field that a patch's path points at.

use crate::inspect::fields::{QUOTE, needs_quotes};

/// RFC 6901: `/a/0/b~1c` is `a[0].b/c`.
pub(super) fn of_pointer(pointer: &str) -> String {
    let mut name = String::new();
    for token in pointer.split('/').skip(1) {
        let key = token.replace("~1", "/").replace("~0", "~");
        if key == "-" {
            name.push_str("[0]");
        } else if !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_digit()) {
            name.push_str(&format!("[{key}]"));
        } else if needs_quotes(&key) {
            name.push_str(&format!(".{QUOTE}{key}{QUOTE}"));
        } else {
            name.push_str(&format!(".{key}"));
        }
    }
    join("", &name)
}

/// RFC 7644, section 3.5.2: `urn:…:User:emails[type eq "work"].value` is `emails[0].value`.
pub(super) fn of_attribute(path: &str) -> String {
    let path = path.trim();
    let (attribute, below) = match path.split_once('[') {
        Some((list, rest)) => {
            let after_filter = rest.rsplit_once(']').map_or("", |(_, after)| after);
            (list, format!("[0]{after_filter}"))
        }
        None => (path, String::new()),
    };
    let attribute = match attribute.rsplit_once(':') {
        // A schema's URN ends with a version and a resource type, and by itself names no attribute.
        Some((schema, _)) if schema.ends_with(":2.0") => "",
        Some((_, attribute)) => attribute,
        None => attribute,
    };
    format!("{}{below}", attribute.trim().replace('/', "."))
}

/// In the value of a SCIM operation with no path, each key is a path.
pub(super) fn of_attribute_key(below: &str) -> String {
    let Some(quoted) = below
        .strip_prefix('.')
        .and_then(|it| it.strip_prefix(QUOTE))
    else {
        return join("", below);
    };
    let ends_key = |rest: &str| rest.is_empty() || rest.starts_with(['.', '[']);
    (quoted.match_indices(QUOTE))
        .map(|(end, _)| (&quoted[..end], &quoted[end + 1..]))
        .find(|(_, rest)| ends_key(rest))
        .map_or_else(
            || join("", below),
            |(key, rest)| join(&of_attribute(key), rest),
        )
}

/// `below` is empty, or starts with `.` or `[`.
pub(super) fn join(name: &str, below: &str) -> String {
    match name {
        "" => below.strip_prefix('.').unwrap_or(below).to_owned(),
        _ => format!("{name}{below}"),
    }
}
