//! Query strings and `application/x-www-form-urlencoded` bodies.

use memchr::{memchr, memchr_iter, memchr2};

use crate::inspect::fields::{Fields, field_key};
use crate::inspect::limits;
use crate::model::Uninspectable;

pub fn read(data: &[u8], shadow: bool, fields: &mut Fields) -> Result<(), Uninspectable> {
    let mut start = 0;
    for end in memchr_iter(b'&', data).chain([data.len()]) {
        let pair = &data[start..end];
        start = end + 1;
        read_pair(pair, shadow, fields)?;
        // Perl, and older Python, Go and Rack, also split at `;`.
        if memchr(b';', pair).is_some() {
            for piece in pair.split(|&byte| byte == b';') {
                read_pair(piece, true, fields)?;
            }
        }
    }
    Ok(())
}

fn read_pair(pair: &[u8], shadow: bool, fields: &mut Fields) -> Result<(), Uninspectable> {
    // The decoder goes byte by byte, and most pairs have nothing to decode.
    if memchr2(b'%', b'+', pair).is_none()
        && let Some((name, value)) = str::from_utf8(pair)
            .ok()
            .and_then(|pair| pair.split_once('='))
    {
        return add(name, value, shadow, fields);
    }
    form_urlencoded::parse(pair).try_for_each(|(name, value)| add(&name, &value, shadow, fields))
}

/// Adds a form's field, and a shadow under the name that PHP would give it.
pub fn add(
    name: &str,
    value: &str,
    shadow: bool,
    fields: &mut Fields,
) -> Result<(), Uninspectable> {
    // The brackets of a shadow name may be those of JSON, which are not nesting.
    let depth = if shadow { 0 } else { name.matches('[').count() };
    limits::check_depth(depth)?;
    fields.add_form_text(name, value, shadow, depth)?;
    match php_name(name) {
        Some(other) => fields.add_form_text(&other, value, true, depth),
        None => Ok(()),
    }
}

/// PHP reads `.method` as `_method`, ` status` as `status` and `a[b]c` as `a[b]`.
fn php_name(name: &str) -> Option<String> {
    if !name.contains([' ', '.', '[', '\0']) {
        return None;
    }
    let trimmed = name.split('\0').next()?.trim_start_matches(' ');
    let base_end = trimmed
        .find('[')
        .filter(|&open| trimmed[open..].contains(']'))
        .unwrap_or(trimmed.len());
    let (base, mut rest) = trimmed.split_at(base_end);
    let mut mangled = base.replace([' ', '.', '['], "_");
    while rest.starts_with('[')
        && let Some(close) = rest.find(']')
    {
        mangled.push_str(&rest[..=close]);
        rest = &rest[close + 1..];
    }
    (mangled != name && field_key(&mangled) != field_key(name)).then_some(mangled)
}
