//! The fields that an approver sees.

use std::borrow::Cow;
use std::collections::HashSet;

use super::edits::{Edits, then};
use super::values::Neighbours;
use super::{names, prose, shapes};
use crate::model::{Field, RedactedField};

/// Names are cut no shorter than this, whatever the limit on values.
const LONGEST_NAME: usize = 200;

/// A field's claim to a place. A hundred prices must not hide one role.
#[derive(Clone, Copy, PartialEq)]
enum Rank {
    Sensitive,
    SensitiveAgain,
    Ordinary,
}

/// At most `most` fields in their own order, each cut to `longest` characters, and how many were
/// left out. Sensitive fields are chosen first, so that filler cannot push one out of sight.
pub(crate) fn fields(fields: &[Field], most: usize, longest: usize) -> (Vec<RedactedField>, usize) {
    fields_beside(fields, &[], most, longest)
}

/// As [`fields`], for a request's query with its body `beside` it, or the other way round.
pub(crate) fn fields_beside(
    fields: &[Field],
    beside: &[Field],
    most: usize,
    longest: usize,
) -> (Vec<RedactedField>, usize) {
    let visible: Vec<&Field> = fields.iter().filter(|field| !field.shadow).collect();
    let mut seen = HashSet::new();
    let ranks: Vec<Rank> = (visible.iter())
        .map(|field| match names::is_sensitive(&field.name) {
            true if seen.insert(&field.key) => Rank::Sensitive,
            true => Rank::SensitiveAgain,
            false => Rank::Ordinary,
        })
        .collect();
    let mut free = most;
    let mut room = [Rank::Sensitive, Rank::SensitiveAgain, Rank::Ordinary].map(|rank| {
        let taken = ranks
            .iter()
            .filter(|&&other| other == rank)
            .count()
            .min(free);
        free -= taken;
        taken
    });
    let neighbours = Neighbours::of(fields, beside);
    let mut shown = Vec::new();
    for (field, rank) in visible.iter().zip(ranks) {
        if room[rank as usize] == 0 {
            continue;
        }
        room[rank as usize] -= 1;
        // Cutting first could leave half of a secret that is no longer recognised.
        let value = neighbours.value(field);
        shown.push(RedactedField {
            name: cut(&name(&field.name), longest.max(LONGEST_NAME)),
            masked: value != field.value,
            value: cut(&value, longest),
            sensitive: rank != Rank::Ordinary,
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
