//! Parses a field's name strictly. A malformed name, such as `[a]`, `a.` or `a[b]c`, does not parse,
//! and so never passes an exact comparison.

/// A placeholder for a list index. No well-formed name contains it.
pub(crate) const POSITION: &str = "\u{1}";
/// A placeholder for a dot that is part of a key. No well-formed name contains it.
pub(crate) const LITERAL_DOT: &str = "\u{2}";

#[derive(Default)]
pub(crate) struct Spelling<'a> {
    parts: Vec<&'a str>,
    /// Some part follows a dot, and is not in brackets.
    pub has_dots: bool,
}

/// Which of a name's list positions go into its path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Positions {
    All,
    /// Those after the last key, which make `tags[]` another name than `tags`.
    Last,
    None,
}

impl<'a> Spelling<'a> {
    /// `a`, `a.b`, `a[b][]`, `a[0].b`.
    pub fn in_form(name: &'a str) -> Option<Self> {
        let mut spelling = Self::empty_for(name)?;
        let mut rest = spelling.take_bare(name)?;
        while !rest.is_empty() {
            rest = match rest.strip_prefix('[') {
                Some(inner) => {
                    let (part, after) = inner.split_once(']')?;
                    (!part.contains('[')).then(|| spelling.push(part))?;
                    after
                }
                None => {
                    spelling.has_dots = true;
                    spelling.take_bare(rest.strip_prefix('.')?)?
                }
            };
        }
        Some(spelling)
    }

    /// `a.b`, `[0].a`, `a[0]."b.c"`. The positions of real lists are left out, since the key that
    /// holds a list is spelled just as one that holds a single value.
    pub fn in_document(name: &'a str) -> Option<Self> {
        let mut spelling = Self::empty_for(name)?;
        let mut rest = name;
        while !rest.is_empty() {
            if let Some(inner) = rest.strip_prefix('[') {
                rest = inner.split_once(']').filter(|(at, _)| is_position(at))?.1;
                continue;
            }
            if rest.len() < name.len() {
                rest = rest.strip_prefix('.')?;
            }
            rest = match rest.strip_prefix('"') {
                Some(quoted) => {
                    let (key, after) = quoted.split_once('"')?;
                    (!key.is_empty()).then(|| spelling.push(key))?;
                    after
                }
                None => spelling.take_bare(rest)?,
            };
        }
        Some(spelling)
    }

    fn empty_for(name: &str) -> Option<Self> {
        (!name.contains(POSITION) && !name.contains(LITERAL_DOT)).then(Self::default)
    }

    /// Takes the key that `text` starts with, and returns the rest.
    fn take_bare(&mut self, text: &'a str) -> Option<&'a str> {
        let (key, rest) = text.split_at(text.find(['.', '[', ']']).unwrap_or(text.len()));
        (!key.is_empty()).then(|| self.push(key))?;
        Some(rest)
    }

    fn push(&mut self, part: &'a str) {
        let in_list = !self.parts.is_empty() && is_position(part);
        self.parts.push(if in_list { POSITION } else { part });
    }

    /// The parts, joined by dots.
    pub fn path(&self, positions: Positions) -> String {
        let last_key = self.parts.iter().rposition(|part| *part != POSITION);
        let keeps = |at| match positions {
            Positions::All => true,
            Positions::Last => Some(at) > last_key,
            Positions::None => false,
        };
        let kept =
            (self.parts.iter().enumerate()).filter(|(at, part)| **part != POSITION || keeps(*at));
        let parts: Vec<_> = kept
            .map(|(_, part)| part.replace('.', LITERAL_DOT))
            .collect();
        parts.join(".")
    }
}

fn is_position(part: &str) -> bool {
    part.bytes().all(|byte| byte.is_ascii_digit())
}
