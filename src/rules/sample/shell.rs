//! Divides a pasted command into words. Browsers quote with `$'...'`, which `shlex` does not know.

use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Context, Result, bail, ensure};

const UNCLOSED: &str = "a quote is not closed; paste the whole command";

type Input<'a> = Peekable<Chars<'a>>;

pub(crate) fn words(command: &str) -> Result<Vec<Vec<u8>>> {
    let command = command.trim().trim_end_matches(';').replace("\r\n", "\n");
    let mut input = command.chars().peekable();
    let mut words = Vec::new();
    let mut word = None::<Vec<u8>>;
    while let Some(character) = input.next() {
        match character {
            _ if character.is_whitespace() => words.extend(word.take()),
            '\\' => match input.next() {
                Some('\n') | None => {}
                // A line's continuation, with space after it or with the lines run together.
                Some(next) if next.is_whitespace() && word.is_none() => {}
                Some(next) => push(word.get_or_insert_default(), next),
            },
            '\'' | '"' => quoted(character, &mut input, word.get_or_insert_default())?,
            '$' if input.next_if_eq(&'\'').is_some() => {
                escaped(&mut input, word.get_or_insert_default())?;
            }
            '#' if word.is_none() => while input.next_if(|next| *next != '\n').is_some() {},
            '^' | '`' if word.is_none() => {
                bail!("this is quoted for Windows; choose \"Copy as cURL (bash)\" or \"(POSIX)\"")
            }
            ';' | '|' | '&' if word.is_none() => {
                bail!("give one curl command, with nothing after it")
            }
            _ => push(word.get_or_insert_default(), character),
        }
    }
    words.extend(word);
    Ok(words)
}

fn quoted(quote: char, input: &mut Input, word: &mut Vec<u8>) -> Result<()> {
    loop {
        match input.next().context(UNCLOSED)? {
            character if character == quote => return Ok(()),
            '\\' if quote == '"' => match input.next_if(|next| "\"\\$`\n".contains(*next)) {
                Some('\n') => {}
                next => push(word, next.unwrap_or('\\')),
            },
            character => push(word, character),
        }
    }
}

/// Reads the rest of a `$'...'` string.
fn escaped(input: &mut Input, word: &mut Vec<u8>) -> Result<()> {
    loop {
        match input.next().context(UNCLOSED)? {
            '\'' => return Ok(()),
            '\\' if input.peek().is_some_and(|next| next.is_digit(8)) => {
                word.push(number(input, 8, 3)? as u8);
            }
            '\\' => match input.next().context(UNCLOSED)? {
                'n' => word.push(b'\n'),
                'r' => word.push(b'\r'),
                't' => word.push(b'\t'),
                'x' => word.push(number(input, 16, 2)? as u8),
                size @ ('u' | 'U') => {
                    let code = number(input, 16, if size == 'u' { 4 } else { 8 })?;
                    let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
                    push(word, character);
                }
                literal @ ('\\' | '\'' | '"') => push(word, literal),
                other => {
                    word.push(b'\\');
                    push(word, other);
                }
            },
            character => push(word, character),
        }
    }
}

fn number(input: &mut Input, radix: u32, max_digits: usize) -> Result<u32> {
    let digits = std::iter::from_fn(|| input.next_if(|next| next.is_digit(radix)));
    let digits: String = digits.take(max_digits).collect();
    ensure!(!digits.is_empty(), "an escape in $'...' has no digits");
    Ok(u32::from_str_radix(&digits, radix)?)
}

fn push(word: &mut Vec<u8>, character: char) {
    word.extend(character.encode_utf8(&mut [0; 4]).bytes());
}
