//! Reads SQL into statements, and tells what each does.
//!
//! The gate does not know which database will run the text, and they disagree on where a string or
//! a comment ends. So the text is split in the way of each, and it does whatever any of them finds.
//! A statement counts as harmless only if it also parses.

mod effects;
mod syntax;

use std::collections::{BTreeSet, HashMap};
use std::panic;
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;
use regex::regex;
use sqlparser::dialect::{Dialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::inspect::fields::is_among;
use crate::inspect::limits::{MAX_SQL_BYTES, MAX_SQL_TEXTS};
use crate::model::{CodeKind, cut};

const MAX_SHOWN_STATEMENTS: usize = 3;
const MAX_SHOWN_CHARS: usize = 160;

#[derive(Clone)]
pub(super) struct Statement {
    /// More than one for a statement such as `WITH gone AS (DELETE ...) SELECT ...`.
    pub kinds: BTreeSet<CodeKind>,
    pub parses: bool,
    /// On one line, without comments or passwords.
    text: Arc<str>,
}

impl Statement {
    fn unread(kind: CodeKind, text: &str) -> Self {
        Self {
            kinds: BTreeSet::from([kind]),
            // Padding must not turn a statement into prose.
            parses: kind == CodeKind::Oversize,
            text: text.into(),
        }
    }

    fn worst(&self) -> CodeKind {
        self.kinds.last().copied().unwrap_or(CodeKind::Unknown)
    }
}

/// Reads the SQL of one request, within its limits. Operations share fields, so each text is read once.
#[derive(Default)]
pub(super) struct Reader {
    known: HashMap<String, Arc<[Statement]>>,
    bytes: usize,
}

impl Reader {
    pub fn read(&mut self, text: &str) -> Arc<[Statement]> {
        if let Some(known) = self.known.get(text) {
            return Arc::clone(known);
        }
        let oversize = || {
            vec![Statement::unread(
                CodeKind::Oversize,
                "More SQL than the gate reads",
            )]
        };
        self.bytes += text.len();
        if self.bytes > MAX_SQL_BYTES || self.known.len() >= MAX_SQL_TEXTS {
            return oversize().into();
        }
        let found = panic::catch_unwind(|| read(text));
        let found: Arc<[Statement]> = found.unwrap_or_else(|_| oversize()).into();
        self.known.insert(text.to_owned(), Arc::clone(&found));
        found
    }
}

/// Whether the text starts as a statement does, after any comments.
pub(super) fn opens_statement(text: &str) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let gap = r"(?:\s|/\*.*?\*/|(?:--|#)[^\n]*\n)";
        let openings = include_str!("openings.txt")
            .lines()
            .filter(|line| !line.starts_with('#'));
        let openings = openings
            .collect::<Vec<_>>()
            .join("|")
            .replace(' ', &format!("{gap}+"));
        let before = format!(r"(?:{gap}|[(;]|\xEF\xBB\xBF|/\*M?![0-9]*)*");
        Regex::new(&format!("(?is-u)^{before}(?:{openings})")).expect("a valid pattern")
    });
    OPENING.is_match(text.as_bytes())
}

pub(super) fn is_one_word_statement(word: &str) -> bool {
    is_among(
        word,
        &[
            "shutdown",
            "restart",
            "vacuum",
            "reindex",
            "checkpoint",
            "commit",
        ],
    )
}

/// The statements on one line, with the dangerous ones first. Reads are left out if there are others.
pub(super) fn describe(mut statements: Vec<Statement>) -> String {
    if statements.iter().any(|it| !it.worst().is_read()) {
        statements.retain(|it| !it.worst().is_read());
    }
    statements.sort_by_key(|it| it.worst() <= CodeKind::Unknown);
    let mut seen = BTreeSet::new();
    statements.retain(|it| seen.insert(Arc::clone(&it.text)));
    let shown = statements.iter().take(MAX_SHOWN_STATEMENTS);
    let shown = shown.map(|it| &*it.text).collect::<Vec<_>>().join("; ");
    match statements.len().saturating_sub(MAX_SHOWN_STATEMENTS) {
        0 => shown,
        more => format!("{shown}; and {more} more"),
    }
}

fn read(text: &str) -> Vec<Statement> {
    // A dashboard fills in a macro such as `$__timeFilter(at)` with a plain expression.
    let text = regex!(r"\$__[A-Za-z]+\(").replace_all(text, "coalesce(");
    // MariaDB runs these comments, as MySQL does `/*!`.
    let text = text.replace("/*M!", "/*!");
    let dialects: [&dyn Dialect; 4] = [
        &MySqlDialect {},
        &PostgreSqlDialect {},
        &SQLiteDialect {},
        &MsSqlDialect {},
    ];
    let mut readings: Vec<Vec<Token>> = Vec::new();
    for dialect in dialects {
        let tokens = tokenize(dialect, &text);
        if !readings.contains(&tokens) {
            readings.push(tokens);
        }
    }
    let parsed = readings
        .iter()
        .position(|tokens| split(tokens).all(|it| is_valid(&it.0)));
    // The reading that parses comes first, so that its spelling is the one shown.
    readings.swap(0, parsed.unwrap_or(0));

    let mut statements: Vec<Statement> = Vec::new();
    for (index, tokens) in readings.iter().enumerate() {
        let known: BTreeSet<_> = statements.iter().flat_map(|it| it.kinds.clone()).collect();
        let count = statements.len();
        for (position, (significant, spaced)) in split(tokens).enumerate() {
            // A database that has no backticks refuses the statement.
            if index > 0 && significant.contains(&Token::Char('`')) {
                continue;
            }
            let mut kinds = effects::of(&significant);
            if parsed.is_none() && kinds.iter().all(|kind| kind.is_teachable()) {
                kinds.insert(CodeKind::Unknown);
            }
            let statement = Statement {
                kinds,
                parses: parsed.is_some(),
                text: show(spaced).into(),
            };
            let is_extra = position >= count && !statement.worst().is_read();
            if index == 0 || is_extra || !statement.kinds.is_subset(&known) {
                statements.push(statement);
            }
        }
    }
    if may_hide_more(&text) {
        statements.push(Statement::unread(
            CodeKind::Unknown,
            "SQL that databases read differently",
        ));
    }
    statements
}

/// An unterminated string or comment ends the tokens with one that never parses.
fn tokenize(dialect: &dyn Dialect, text: &str) -> Vec<Token> {
    let mut spanned = Vec::new();
    let outcome = Tokenizer::new(dialect, text).tokenize_with_location_into_buf(&mut spanned);
    let mut tokens: Vec<_> = spanned.into_iter().map(|it| it.token).collect();
    tokens.extend(outcome.err().map(|_| Token::Char('…')));
    tokens
}

/// Each statement's tokens, without and with its spaces and comments.
fn split(tokens: &[Token]) -> impl Iterator<Item = (Vec<Token>, &[Token])> {
    tokens
        .split(|token| *token == Token::SemiColon)
        .filter_map(|spaced| {
            let significant = spaced
                .iter()
                .filter(|token| !matches!(token, Token::Whitespace(_)));
            let significant: Vec<_> = significant.cloned().collect();
            (!significant.is_empty()).then_some((significant, spaced))
        })
}

/// `SHOW` has more forms than any parser knows, and none of them writes.
fn is_valid(tokens: &[Token]) -> bool {
    let is_show = effects::keyword(tokens.first()) == "show";
    is_show && !tokens.iter().any(|it| matches!(it, Token::Char(_))) || syntax::parses(tokens)
}

/// Whether the text has a comment that runs only on some versions, or quoting that the four
/// dialects do not cover together with a `;` that may end a statement.
fn may_hide_more(text: &str) -> bool {
    let odd_quoting = regex!(r#"\\['"]|(?i-u:\bn?q)'|'''|"""|\r[^\n]|\x00|//"#);
    let next_statement = regex!(r";\s*[^\s]");
    text.contains("/*!") || odd_quoting.is_match(text) && next_statement.is_match(text)
}

fn show(tokens: &[Token]) -> String {
    let secret = regex!(r"(?i-u)identified|passw|pwd|secret|token|credential|api_?key|crypt");
    let has_secret = tokens
        .iter()
        .any(|it| matches!(it, Token::Word(word) if secret.is_match(&word.value)));
    let mut text = String::new();
    for token in tokens {
        if text.len() > 4 * MAX_SHOWN_CHARS {
            break;
        }
        let spelled = match token {
            Token::Whitespace(_) if text.ends_with(' ') => continue,
            Token::Whitespace(_) => " ".to_owned(),
            Token::Word(word) if word.quote_style != Some('"') => word.value.clone(),
            other => other.to_string(),
        };
        match has_secret && spelled.contains(['\'', '"', '$']) && !is_account(&text) {
            true => text.push_str("'…'"),
            false => text.push_str(&spelled),
        }
    }
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    cut(&line, MAX_SHOWN_CHARS)
}

/// Whether a string that follows this text names a user or a user's host.
fn is_account(before: &str) -> bool {
    let last_word = before.split_whitespace().next_back().unwrap_or_default();
    before.ends_with('@') || is_among(last_word, &["user", "for"])
}
