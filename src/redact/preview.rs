//! The fields that an approver sees.

use std::borrow::Cow;
use std::collections::HashSet;

use super::edits::{apply_pass, mask_all};
use super::values::FieldContext;
use super::{free_text, names, shapes};
use crate::model::{Field, RedactedField, cut};

/// Names are never cut shorter than this, whatever the limit on values.
const MIN_NAME_LIMIT: usize = 200;

/// The order in which fields are chosen. Repeats rank lower, so many prices cannot hide one role.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Sensitive,
    SensitiveRepeat,
    Ordinary,
}

/// At most `most` fields in their own order, each cut to `longest` characters, and how many were
/// left out. Sensitive fields are chosen first, so that filler cannot push one out of sight.
pub(crate) fn fields(fields: &[Field], most: usize, longest: usize) -> (Vec<RedactedField>, usize) {
    fields_beside(fields, &[], most, longest)
}

/// Like [`fields`], for a request's query with its body `beside` it, or the other way round.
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
            true => Rank::SensitiveRepeat,
            false => Rank::Ordinary,
        })
        .collect();
    // The sort is stable, so earlier fields win within a rank.
    let mut chosen: Vec<usize> = (0..visible.len()).collect();
    chosen.sort_by_key(|&at| ranks[at]);
    chosen.truncate(most);
    chosen.sort_unstable();
    let context = FieldContext::of(fields, beside);
    let mut shown = Vec::new();
    for at in chosen {
        let field = visible[at];
        // Cutting first could leave half of a secret that is no longer recognised.
        let value = context.value(field);
        shown.push(RedactedField {
            name: cut(&name(&field.name), longest.max(MIN_NAME_LIMIT)),
            masked: value != field.value,
            value: cut(&value, longest),
            sensitive: ranks[at] != Rank::Ordinary,
        });
    }
    let left_out = visible.len() - shown.len();
    (shown, left_out)
}

/// A token sent with no `=` is parsed as a name.
fn name(name: &str) -> Cow<'_, str> {
    apply_pass(free_text::text(name), |name| {
        let tokens = names::parts(name).filter(|part| shapes::is_bare_token(part));
        mask_all(name, tokens)
    })
}
