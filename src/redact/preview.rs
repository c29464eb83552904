//! The fields that an approver sees.

use std::borrow::Cow;

use super::edits::{Edits, then};
use super::values::Neighbours;
use super::{Shown, names, prose, shapes};
use crate::inspect::Field;

/// Names are cut no shorter than this, whatever the limit on values.
const LONGEST_NAME: usize = 200;

/// At most `most` fields in their own order, each cut to `longest` characters, and how many were
/// left out. Sensitive fields are chosen first, so that filler cannot push one out of sight.
pub(crate) fn fields(fields: &[Field], most: usize, longest: usize) -> (Vec<Shown>, usize) {
    let visible: Vec<&Field> = fields.iter().filter(|field| !field.shadow).collect();
    let sensitive: Vec<bool> = (visible.iter())
        .map(|field| names::is_sensitive(&field.name))
        .collect();
    let mut sensitive_room = sensitive.iter().filter(|&&is| is).count().min(most);
    let mut other_room = most - sensitive_room;
    let neighbours = Neighbours::of(fields);
    let mut shown = Vec::new();
    for (field, &sensitive) in visible.iter().zip(&sensitive) {
        let room = if sensitive {
            &mut sensitive_room
        } else {
            &mut other_room
        };
        if *room == 0 {
            continue;
        }
        *room -= 1;
        // Cutting first could leave half of a secret that is no longer recognised.
        let value = neighbours.value(field);
        shown.push(Shown {
            name: cut(&name(&field.name), longest.max(LONGEST_NAME)),
            masked: value != field.value,
            value: cut(&value, longest),
            sensitive,
        });
    }
    let left_out = visible.len() - shown.len();
    (shown, left_out)
}

/// A token sent with no `=` is parsed as a name.
fn name(name: &str) -> Cow<'_, str> {
    then(prose::text(name), |name| {
        let mut edits = Edits::of(name);
        for part in names::parts(name).filter(|part| shapes::is_bare_token(part)) {
            edits.mask(part);
        }
        edits.finish()
    })
}

fn cut(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
