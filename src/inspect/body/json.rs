//! JSON, flattened as it is parsed: a tree would lose all but one of a repeated key's values.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::{self, Write};

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use super::lenient_json;
use crate::inspect::error::ReadError;
use crate::inspect::fields::{Fields, QUOTE, needs_quotes};
use crate::inspect::limits;
use crate::model::Uninspectable;

const BOM: char = '\u{feff}';

pub fn read(data: &[u8], fields: &mut Fields) -> Result<(), ReadError> {
    limits::check_size(data.len())?;
    if flatten("", &String::from_utf8_lossy(data), false, 0, fields)? {
        Ok(())
    } else {
        Err(ReadError::Unreadable("the content is not valid JSON"))
    }
}

pub fn is_valid(data: &[u8]) -> bool {
    let text = String::from_utf8_lossy(data);
    serde_json::from_str::<IgnoredAny>(text.trim_start_matches(BOM)).is_ok()
}

/// Parses JSON that a client or a site wrote.
pub(crate) fn parse<T: DeserializeOwned>(data: &[u8]) -> serde_json::Result<T> {
    match str::from_utf8(data) {
        Ok(text) => serde_json::from_str(&without_lone_surrogates(text.trim_start_matches(BOM))),
        Err(_) => serde_json::from_slice(data),
    }
}

/// JSON allows half of a surrogate pair, and JavaScript writes one when it cuts a string short.
/// A Rust string cannot hold it, so its escape becomes that of U+FFFD.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit_at = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut repaired = Cow::Borrowed(text);
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit_at(at) {
            Some(0xd800..=0xdbff) if matches!(unit_at(at + 6), Some(0xdc00..=0xdfff)) => {
                next = at + 12;
            }
            Some(0xd800..=0xdfff) => repaired.to_mut().replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
    }
    repaired
}

/// If `text` is a JSON object or array, adds its fields under `name` and returns true. If it only
/// starts like one, adds what a lenient parser would find.
pub fn expand(
    name: &str,
    text: &str,
    shadow: bool,
    depth: usize,
    fields: &mut Fields,
) -> Result<bool, Uninspectable> {
    let text = text.trim_start_matches(BOM).trim_ascii_start();
    if !text.starts_with(['{', '[']) {
        return Ok(false);
    }
    // Under an empty name they could be mistaken for the request's own top-level fields.
    let shadow = shadow || name.is_empty();
    if is_valid(text.as_bytes()) && flatten(name, text, shadow, depth, fields)? {
        return Ok(true);
    }
    let first_key = text.trim_start_matches(|c: char| c.is_whitespace() || "[{".contains(c));
    if first_key.starts_with(['"', '\'', '/']) {
        lenient_json::read(name, text, depth, fields)?;
    }
    Ok(false)
}

/// Adds the fields of `text`, and returns whether all of it was valid JSON.
fn flatten(
    name: &str,
    text: &str,
    shadow: bool,
    depth: usize,
    fields: &mut Fields,
) -> Result<bool, Uninspectable> {
    let text = without_lone_surrogates(text);
    let mut flattener = Flattener {
        fields,
        had_lone_surrogates: matches!(text, Cow::Owned(_)),
        name: name.to_owned(),
        shadow,
        depth,
        lists: HashSet::new(),
        refusal: None,
    };
    let mut parser = serde_json::Deserializer::from_str(text.trim_start_matches(BOM));
    let parsed = (&mut flattener)
        .deserialize(&mut parser)
        .and_then(|()| parser.end());
    flattener.refusal.map_or(Ok(parsed.is_ok()), Err)
}

struct Flattener<'a, 'b> {
    fields: &'a mut Fields<'b>,
    name: String,
    shadow: bool,
    had_lone_surrogates: bool,
    depth: usize,
    /// The names of the lists at the top level.
    lists: HashSet<String>,
    /// Kept here because serde's errors carry only text.
    refusal: Option<Uninspectable>,
}

impl Flattener<'_, '_> {
    fn check<E: de::Error>(&mut self, result: Result<(), Uninspectable>) -> Result<(), E> {
        result.map_err(|refusal| {
            self.refusal = Some(refusal);
            E::custom("past a limit")
        })
    }

    fn add_scalar<E: de::Error>(&mut self, value: impl ToString) -> Result<(), E> {
        let value = value.to_string();
        let added = self.fields.add(&self.name, &value, self.shadow);
        self.check(added)?;
        self.add_without_surrogates(&value)
    }

    /// Some parsers drop a lone surrogate, and so read `role\ud800` as `role`.
    fn add_without_surrogates<E: de::Error>(&mut self, value: &str) -> Result<(), E> {
        const REPLACEMENT: char = char::REPLACEMENT_CHARACTER;
        if !(self.had_lone_surrogates
            && (self.name.contains(REPLACEMENT) || value.contains(REPLACEMENT)))
        {
            return Ok(());
        }
        let name = self.name.replace(REPLACEMENT, "");
        let added =
            (self.fields).add_text(&name, &value.replace(REPLACEMENT, ""), true, self.depth);
        self.check(added)
    }

    fn descend<E: de::Error>(&mut self) -> Result<(), E> {
        self.depth += 1;
        self.check(limits::check_depth(self.depth))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Flattener<'_, '_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Flattener<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.add_scalar("null")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.add_scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.add_scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.add_scalar(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.add_scalar(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        let added = self
            .fields
            .add_text(&self.name, value, self.shadow, self.depth);
        self.check(added)?;
        self.add_without_surrogates(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.descend()?;
        let outer = self.name.len();
        // The items of a list that is given twice must not merge with those of the first.
        if self.depth == 2 && !self.lists.insert(self.name.clone()) {
            self.name.push(QUOTE);
        }
        let parent = self.name.len();
        let mut count = 0_usize;
        loop {
            write!(self.name, "[{count}]").map_err(de::Error::custom)?;
            let item = items.next_element_seed(&mut *self)?;
            self.name.truncate(parent);
            if item.is_none() {
                break;
            }
            count += 1;
        }
        self.depth -= 1;
        self.name.truncate(outer);
        if count == 0 && parent > 0 {
            self.add_scalar("[]")?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.descend()?;
        let parent = self.name.len();
        let mut empty = true;
        while let Some(key) = entries.next_key::<String>()? {
            if parent > 0 {
                self.name.push('.');
            }
            if needs_quotes(&key) {
                write!(self.name, "{QUOTE}{key}{QUOTE}").map_err(de::Error::custom)?;
            } else {
                self.name.push_str(&key);
            }
            entries.next_value_seed(&mut *self)?;
            self.name.truncate(parent);
            empty = false;
        }
        self.depth -= 1;
        if empty && parent > 0 {
            self.add_scalar("{}")?;
        }
        Ok(())
    }
}
