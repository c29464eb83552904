//! Fragments of a pattern: short texts, one of which is in any ASCII text that the pattern matches.

use std::iter::Peekable;
use std::str::Chars;

/// The choice that is least likely to be in a text by chance.
pub(crate) fn rarest(choices: impl IntoIterator<Item = Vec<String>>) -> Option<Vec<String>> {
    let shortest = |choice: &Vec<String>| choice.iter().map(String::len).min();
    let choices = choices.into_iter().filter(|it| shortest(it) > Some(0));
    choices.max_by_key(shortest)
}

/// None if the glob has none, or has an escape.
pub(super) fn of_glob(glob: &str) -> Option<Vec<String>> {
    match glob.contains('\\') {
        true => None,
        false => of_sequence(&mut glob.chars().peekable(), false),
    }
}

/// Reads to the end of the glob or, within braces, of one alternative.
fn of_sequence(glob: &mut Peekable<Chars>, in_braces: bool) -> Option<Vec<String>> {
    let mut choices = Vec::new();
    let mut run = String::new();
    while let Some(next) = glob.next_if(|next| !(in_braces && matches!(next, ',' | '}'))) {
        match next {
            '{' => choices.extend(of_braces(glob)),
            '[' => {
                glob.next_if(|next| matches!(next, '!' | '^'));
                // A `]` that comes first is a member of the class.
                glob.next();
                glob.find(|next| *next == ']');
            }
            // `**/` also matches nothing, so a slash need not be in the text.
            '*' | '?' | '/' | '}' => {}
            letter => {
                run.push(letter);
                continue;
            }
        }
        choices.push(vec![std::mem::take(&mut run)]);
    }
    choices.push(vec![run]);
    rarest(choices)
}

fn of_braces(glob: &mut Peekable<Chars>) -> Option<Vec<String>> {
    let mut alternatives = vec![of_sequence(glob, true)];
    while glob.next() == Some(',') {
        alternatives.push(of_sequence(glob, true));
    }
    let all: Option<Vec<_>> = alternatives.into_iter().collect();
    all.map(|all| all.concat())
}
