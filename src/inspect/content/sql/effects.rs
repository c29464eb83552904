//! What one statement does, by its keywords and the functions that it calls.
//!
//! It works on tokens, so that a statement which does not parse still shows what it would do.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::regex;
use sqlparser::tokenizer::Token;

use crate::model::CodeKind::{
    self, Add, Admin, Alter, Call, Create, Delete, Drop, Export, Grant, Insert, Select, Show,
    Truncate, Unknown, Update,
};

/// The words that may stand before `(` in a harmless statement.
const HARMLESS_CALLS: &str = include_str!("harmless.txt");

/// The unquoted word in lower case. Empty for any other token.
pub(super) fn keyword(token: Option<&Token>) -> String {
    match token {
        Some(Token::Word(word)) if word.quote_style.is_none() => word.value.to_ascii_lowercase(),
        _ => String::new(),
    }
}

pub(super) fn of(tokens: &[Token]) -> BTreeSet<CodeKind> {
    let start = tokens.iter().take_while(|it| **it == Token::LParen).count();
    let tokens = &tokens[start..];
    let words: Vec<_> = tokens.iter().map(|token| keyword(Some(token))).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let leading = leading(&words);
    let mut kinds = BTreeSet::from([leading]);
    if leading > Unknown {
        return kinds;
    }
    // In a definition, a name before `(` is a table, an index or a type.
    let is_definition = matches!(leading, Create | Add) && !words.contains(&"select");
    for at in 1..tokens.len() {
        kinds.extend(inner(tokens, &words, at, leading));
        if tokens[at] == Token::LParen {
            kinds.extend(
                call(tokens, &words, at - 1).filter(|&kind| kind == Call || !is_definition),
            );
        }
    }
    kinds
}

/// What the first words say.
fn leading(words: &[&str]) -> CodeKind {
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let is_modifier = |word: &&&str| {
        matches!(
            **word,
            "or" | "replace" | "unique" | "temp" | "temporary" | "materialized" | "fulltext"
        )
    };
    let object = words.iter().skip(1).find(|word| !is_modifier(word));
    let changes = [
        "modify", "change", "rename", "convert", "disable", "owner", "set", "discard", "detach",
        "exchange", "engine",
    ];
    match (
        words.first().copied().unwrap_or_default(),
        object.copied().unwrap_or_default(),
    ) {
        ("select" | "with" | "values" | "table", _) => Select,
        ("show" | "describe" | "desc" | "explain" | "use", _) => Show,
        ("begin" | "start" | "commit" | "rollback", "" | "transaction" | "work")
            if words.len() < 3 =>
        {
            Show
        }
        ("insert", _) if has_any(&["mysql", "pg_catalog"]) => Grant,
        ("insert", _) => Insert,
        ("create", "table" | "index" | "view" | "database" | "schema" | "sequence") => Create,
        ("create" | "alter" | "rename", "user" | "role" | "login" | "policy" | "group") => Grant,
        ("grant" | "revoke" | "deny", _) | ("set", "password" | "role" | "default") => Grant,
        ("alter", "table") if has_any(&["add"]) && !has_any(&changes) => Add,
        ("alter" | "rename", _) => Alter,
        ("update" | "replace" | "merge" | "upsert", _) => Update,
        ("delete", _) => Delete,
        ("truncate", _) => Truncate,
        ("drop", _) => Drop,
        ("call" | "exec" | "execute" | "do" | "prepare", _) => Call,
        ("copy" | "backup" | "unload" | "export", _) => Export,
        ("create" | "load" | "kill" | "shutdown" | "restart" | "flush" | "reset" | "purge", _)
        | ("install" | "uninstall" | "attach" | "detach" | "restore" | "dbcc" | "vacuum", _)
        | ("set", "global" | "persist") => Admin,
        _ => Unknown,
    }
}

/// What a keyword inside a statement adds. SQL Server needs no `;` between statements, and a `WITH`
/// or an `INSERT` can hold another.
fn inner(tokens: &[Token], words: &[&str], at: usize, leading: CodeKind) -> Option<CodeKind> {
    if tokens[at - 1] == Token::Period {
        return (words[at] == "nextval").then_some(Call);
    }
    let is_function = tokens.get(at + 1) == Some(&Token::LParen);
    Some(match (words[at - 1], words[at]) {
        (_, "insert" | "replace" | "truncate") if is_function => return None,
        ("on", "delete" | "update") if matches!(leading, Create | Add) => return None,
        ("show", "create") => return None,
        // It takes locks, or draws from a sequence.
        ("for", "update") | ("next", "value") => Unknown,
        (_, "update" | "replace" | "overwrite" | "merge") => Update,
        (_, "delete") => Delete,
        (_, "truncate") => Truncate,
        (_, "drop") => Drop,
        (_, "alter") => Alter,
        (_, "grant" | "revoke" | "deny") => Grant,
        (_, "exec" | "execute") => Call,
        (_, "call") if leading == Show => Call,
        ("backup" | "restore", "database" | "log") | ("enable" | "disable", "trigger") => Admin,
        (_, "create" | "shutdown" | "kill" | "dbcc" | "reconfigure") => Admin,
        (_, "insert") => Insert,
        (_, "outfile" | "dumpfile") => Export,
        (before, "into") if leading.is_read() && before != "insert" => Export,
        _ => return None,
    })
}

/// What the name before a `(` adds, if it is a function.
fn call(tokens: &[Token], words: &[&str], at: usize) -> Option<CodeKind> {
    let Token::Word(name) = &tokens[at] else {
        return None;
    };
    let mut start = at;
    while start >= 2 && tokens[start - 1] == Token::Period {
        start -= 2;
    }
    // These list the columns of a table.
    if start > 0 && matches!(words[start - 1], "into" | "as" | "with" | "recursive") {
        return None;
    }
    let acts = regex!(
        r"(?i-u)^(?:setval|nextval|set_config|load_file|load_extension|writefile|readfile|openrowset|openquery|sys_e(?:xec|val)|query_to_xml\w*|(?:lo|xp|dblink)(?:_\w+)?|pg_(?:terminate|cancel|reload|rotate|promote|read|ls|file|drop|create|switch|stat_reset)\w*)$"
    );
    if acts.is_match(&name.value) {
        return Some(Call);
    }
    let is_harmless = start == at && is_harmless(words[at]);
    (!is_harmless).then_some(Unknown)
}

fn is_harmless(word: &str) -> bool {
    static WORDS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        let lines = HARMLESS_CALLS.lines().filter(|line| !line.starts_with('#'));
        lines.flat_map(str::split_whitespace).collect()
    });
    WORDS.contains(word)
}
