//! Text that is nearly JSON, as lenient parsers read it: with comments, single quotes, bare words
//! such as `NaN`, stray commas, or several values in a row. Every field is a shadow.

use std::sync::LazyLock;

use regex::{Captures, Regex, regex};

use crate::inspect::fields::Fields;
use crate::inspect::limits;
use crate::model::Uninspectable;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let comment = r"/\*.*?(?:\*/|\z)|(?://|#)[^\r\n]*";
    let string = r#""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?"#;
    let punctuation = r"[{}\[\]:=,;\x01-\x08\x0e-\x1d]";
    let word = r#"[^{}\[\]:=,;\x00-\x20\x{feff}"'/#>]+"#;
    Regex::new(&format!("(?s){comment}|{string}|{punctuation}|{word}")).expect("a valid pattern")
});

/// An object or a list that has not been closed yet.
struct Container {
    name_length: usize,
    /// The next position, if it is a list.
    position: Option<usize>,
}

/// Adds the fields of `text` under `name`, which is `depth` levels down.
pub fn read(
    name: &str,
    text: &str,
    depth: usize,
    fields: &mut Fields,
) -> Result<(), Uninspectable> {
    let mut name = name.to_owned();
    let mut open: Vec<Container> = Vec::new();
    let mut expects_key = false;
    let mut previous = "";
    for token in TOKEN.find_iter(text.trim_start_matches(")]}'")) {
        let token = token.as_str();
        match token.as_bytes()[0] {
            b'/' | b'#' => continue,
            b'{' | b'[' => {
                name_next_item(&mut name, &mut open);
                open.push(Container {
                    name_length: name.len(),
                    position: (token == "[").then_some(0),
                });
                limits::check_depth(depth + open.len())?;
                expects_key = true;
            }
            // What follows is binary data or prose.
            ..b' ' => break,
            _ if open.is_empty() => break,
            b'}' | b']' => {
                name.truncate(open.pop().map_or(0, |closed| closed.name_length));
                if matches!(previous, "{" | "[") && !name.is_empty() {
                    fields.add(&name, &format!("{previous}{token}"), true)?;
                }
                expects_key = true;
            }
            b',' | b';' => expects_key = true,
            b':' | b'=' => expects_key = false,
            _ => match open.last() {
                Some(object) if expects_key && object.position.is_none() => {
                    name.truncate(object.name_length);
                    if !name.is_empty() {
                        name.push('.');
                    }
                    name.push_str(&unquote(token));
                }
                _ => {
                    name_next_item(&mut name, &mut open);
                    fields.add_text(&name, &unquote(token), true, depth + open.len())?;
                    expects_key = true;
                }
            },
        }
        previous = token;
    }
    Ok(())
}

fn name_next_item(name: &mut String, open: &mut [Container]) {
    if let Some(list) = open.last_mut()
        && let Some(position) = &mut list.position
    {
        name.truncate(list.name_length);
        name.push_str(&format!("[{position}]"));
        *position += 1;
    }
}

pub fn unquote(token: &str) -> String {
    let escapes = regex!(r"(?s)\\(?:u([[:xdigit:]]{4})|x([[:xdigit:]]{2})|(.))");
    let inside = ['"', '\''].iter().find_map(|&quote| {
        let rest = token.strip_prefix(quote)?;
        Some(rest.strip_suffix(quote).unwrap_or(rest))
    });
    let unescape = |escape: &Captures| match escape.get(3).map(|other| other.as_str()) {
        Some("n") => "\n".to_owned(),
        Some("r") => "\r".to_owned(),
        Some("t") => "\t".to_owned(),
        Some("\n") => String::new(),
        Some(other) => other.to_owned(),
        None => (u32::from_str_radix(&escape[0][2..], 16).ok())
            .and_then(char::from_u32)
            .map(String::from)
            .unwrap_or_default(),
    };
    (escapes.replace_all(inside.unwrap_or(token), unescape)).into_owned()
}

/// Python and Jackson detect UTF-16 and UTF-32 by where the first character's zero bytes stand.
pub fn decode(data: &[u8]) -> String {
    let (width, is_big_endian) = match data {
        [0, 0, 0, _, ..] | [0, 0, 0xfe, 0xff, ..] => (4, true),
        [_, 0, 0, 0, ..] | [0xff, 0xfe, 0, 0, ..] => (4, false),
        [0, _, ..] | [0xfe, 0xff, ..] => (2, true),
        [_, 0, ..] | [0xff, 0xfe, ..] => (2, false),
        _ => return String::from_utf8_lossy(data).into_owned(),
    };
    let append = |number: u32, byte: &u8| number << 8 | u32::from(*byte);
    let character = |unit: &[u8]| match is_big_endian {
        true => char::from_u32(unit.iter().fold(0, append)),
        false => char::from_u32(unit.iter().rfold(0, append)),
    };
    data.chunks_exact(width).filter_map(character).collect()
}
