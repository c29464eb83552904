//! Replaces parts of a string, copying it only if something changes.

use std::borrow::Cow;
use std::ops::Range;

use super::MASK;

/// Edits must come in order and not overlap.
pub(super) struct Edits<'a> {
    source: &'a str,
    edited: String,
    copied_to: usize,
}

impl<'a> Edits<'a> {
    pub fn of(source: &'a str) -> Self {
        Self {
            source,
            edited: String::new(),
            copied_to: 0,
        }
    }

    pub fn replace(&mut self, range: Range<usize>, with: &str) {
        if range.is_empty() || self.source[range.clone()] == *with {
            return;
        }
        self.edited
            .push_str(&self.source[self.copied_to..range.start]);
        self.edited.push_str(with);
        self.copied_to = range.end;
    }

    /// `part` is a slice of the source.
    pub fn replace_part(&mut self, part: &str, with: &str) {
        if !part.is_empty() {
            let start = part.as_ptr().addr() - self.source.as_ptr().addr();
            self.replace(start..start + part.len(), with);
        }
    }

    pub fn mask(&mut self, part: &str) {
        self.replace_part(part, MASK);
    }

    pub fn finish(mut self) -> Cow<'a, str> {
        if self.copied_to == 0 {
            return self.source.into();
        }
        self.edited.push_str(&self.source[self.copied_to..]);
        self.edited.into()
    }
}

/// Masks `parts`, which are slices of `text`, in order.
pub(super) fn mask_all<'a>(text: &'a str, parts: impl Iterator<Item = &'a str>) -> Cow<'a, str> {
    let mut edits = Edits::of(text);
    parts.for_each(|part| edits.mask(part));
    edits.finish()
}

/// Runs another pass over a result, which stays borrowed if neither pass changed anything.
pub(super) fn apply_pass<'a>(text: Cow<'a, str>, pass: impl Fn(&str) -> Cow<str>) -> Cow<'a, str> {
    match pass(&text) {
        Cow::Owned(changed) => changed.into(),
        Cow::Borrowed(_) => text,
    }
}
