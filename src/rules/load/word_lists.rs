//! A file's `[words]` table: named lists that its patterns refer to, as in `~{@delete,drop}`.
//!
//! References are expanded before any pattern is parsed, so no matcher knows of them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::error::{Problem, suggest};
use super::from_toml;
use super::node::{Node, Value};
use super::packs::VOCABULARY;

const MAX_DEPTH: usize = 16;
/// The limit on what a file's references expand to. A phrase that names several lists multiplies them.
const MAX_MIB: usize = 4;

const PATTERN_KEYS: [&str; 4] = ["paths", "patterns", "operations", "only_fields"];
/// Tables whose keys are patterns too.
const CONDITION_KEYS: [&str; 3] = ["query", "headers", "fields"];

/// The lists of `rules/words.toml`, written out.
pub(in crate::rules) static SHARED_LISTS: LazyLock<BTreeMap<String, Arc<[String]>>> =
    LazyLock::new(|| {
        let read = |root: Node| {
            let lists = WordLists::read(&root, false)?.resolved.into_iter();
            Ok(lists.map(|(name, words)| (name.into(), words)).collect())
        };
        let lists = from_toml::parse(VOCABULARY).and_then(read);
        let lists = lists.map_err(|problem| problem.in_file("rules/words.toml"));
        lists.expect("the built-in vocabulary is valid")
    });

/// Expands every reference in the file. Without a `words` table, `@` is an ordinary character.
/// A built-in pack may also name the shared lists.
pub(super) fn expand(root: &mut Node, is_pack: bool) -> Result<(), Problem> {
    let Value::Table(entries) = &mut root.value else {
        return Ok(());
    };
    let Some(at) = entries.iter().position(|entry| &*entry.key == "words") else {
        return Ok(());
    };
    let table = entries.remove(at);
    WordLists::read(&table, is_pack)?.visit(root)
}

struct WordLists<'a> {
    definitions: &'a [Node],
    sees_shared: bool,
    resolved: BTreeMap<&'a str, Arc<[String]>>,
    /// The lists being resolved, each named by the one before.
    stack: Vec<&'a str>,
    expanded_bytes: usize,
}

impl<'a> WordLists<'a> {
    /// Checks the lists that no pattern uses, too.
    fn read(table: &'a Node, sees_shared: bool) -> Result<Self, Problem> {
        let mut lists = Self {
            definitions: table.entries()?,
            sees_shared,
            resolved: BTreeMap::new(),
            stack: Vec::new(),
            expanded_bytes: 0,
        };
        for list in lists.definitions {
            if list.key.is_empty() || !list.key.chars().all(is_in_name) {
                let cause = format!("a list of words cannot be named `{}`", list.key);
                return Err(list.problem(cause, "use letters, digits, `-` and `_`"));
            }
            lists.resolve(list)?;
        }
        Ok(lists)
    }

    fn resolve(&mut self, list: &'a Node) -> Result<Arc<[String]>, Problem> {
        if let Some(words) = self.resolved.get(&*list.key) {
            return Ok(words.clone());
        }
        if list.items().is_empty() {
            let cause = format!("`{}` is an empty list", list.key);
            return Err(list.problem(cause, "list at least one word"));
        }
        self.stack.push(&list.key);
        let mut words = Vec::new();
        for item in list.items() {
            let text = item.text()?;
            if text.contains(['{', '}', ',']) {
                let cause = format!("`{text}` in `{}` has a brace or a comma", list.key);
                return Err(item.problem(cause, "give each word as an entry of its own"));
            }
            match text.contains('@') {
                true => words.extend(self.combinations(text, item.line)?),
                false => words.push(text.to_owned()),
            }
        }
        self.stack.pop();
        let words = Arc::<[String]>::from(words);
        self.resolved.insert(&list.key, words.clone());
        Ok(words)
    }

    fn named(&mut self, name: &str, line: usize) -> Result<Arc<[String]>, Problem> {
        if self.stack.contains(&name) {
            let cause = format!("the list `{name}` holds itself, directly or through other lists");
            return Err(Problem::new(line, cause, "remove this reference"));
        }
        if self.stack.len() > MAX_DEPTH {
            let cause = format!("lists within lists are limited to {MAX_DEPTH} levels");
            return Err(Problem::new(line, cause, "name the inner lists directly"));
        }
        let definitions = self.definitions;
        if let Some(list) = definitions.iter().find(|list| &*list.key == name) {
            return self.resolve(list);
        }
        if self.sees_shared
            && let Some(words) = SHARED_LISTS.get(name)
        {
            return Ok(words.clone());
        }
        let names: Vec<_> = definitions.iter().map(|list| &*list.key).collect();
        let hint = match names.is_empty() {
            true => "define it under `words`".to_owned(),
            false => suggest(name, &names),
        };
        let cause = format!("`@{name}` names no list in this file's `words`");
        Err(Problem::new(line, cause, hint))
    }

    /// `text` once for each choice of a word from every list that it names.
    fn combinations(&mut self, text: &str, line: usize) -> Result<Vec<String>, Problem> {
        let mut pieces = text.split('@');
        let mut texts = vec![pieces.next().unwrap_or_default().to_owned()];
        for piece in pieces {
            let (name, rest) =
                piece.split_at(piece.find(|c| !is_in_name(c)).unwrap_or(piece.len()));
            let is_escaped = texts.iter().all(|text| text.ends_with('\\'));
            let words = match is_escaped {
                true => Arc::from([format!("@{name}")]),
                false => self.named(name, line)?,
            };
            let mut longer = Vec::new();
            for start in &texts {
                for word in words.iter() {
                    self.count_bytes(start.len() + word.len() + rest.len() + 1, line)?;
                    longer.push([start, word, rest].concat());
                }
            }
            texts = longer;
        }
        Ok(texts)
    }

    fn count_bytes(&mut self, bytes: usize, line: usize) -> Result<(), Problem> {
        self.expanded_bytes += bytes;
        if self.expanded_bytes <= MAX_MIB << 20 {
            return Ok(());
        }
        let cause =
            format!("the file's lists of words come to over {MAX_MIB} MiB when written out");
        Err(Problem::new(line, cause, "name fewer lists in one phrase"))
    }

    /// Only text between braces can be a reference, so `/@alice` is still a path.
    fn pattern(&mut self, pattern: &str, line: usize) -> Result<String, Problem> {
        let mut expanded = String::new();
        let mut depth = 0_usize;
        let mut start = 0;
        let mut characters = pattern.char_indices();
        while let Some((at, character)) = characters.next() {
            if character == '\\' {
                characters.next();
            }
            if !matches!(character, '{' | ',' | '}') {
                continue;
            }
            let choice = &pattern[start..at];
            if depth == 0 || !choice.contains('@') {
                expanded.push_str(choice);
            } else if character == '{' || expanded.ends_with('}') {
                let cause = format!("`{choice}` in `{pattern}` stands next to inner braces");
                return Err(Problem::new(line, cause, "give the list braces of its own"));
            } else if let Some(name) = choice.strip_prefix('@')
                && name.chars().all(is_in_name)
                && let words @ [_, _, ..] = &*self.named(name, line)?
            {
                // Most references stand alone, and need no copy of each word.
                let list = words.join(",");
                self.count_bytes(list.len(), line)?;
                expanded.push_str(&list);
            } else {
                let mut choices = self.combinations(choice, line)?;
                // A path refuses `{word}`, which looks like a template.
                if let [only] = &choices[..] {
                    choices.push(only.clone());
                }
                expanded.push_str(&choices.join(","));
            }
            expanded.push(character);
            start = at + 1;
            match character {
                '{' => depth += 1,
                '}' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        Ok(expanded + &pattern[start..])
    }

    /// Looks for the keys that hold patterns.
    fn visit(&mut self, node: &mut Node) -> Result<(), Problem> {
        if PATTERN_KEYS.contains(&&*node.key) || CONDITION_KEYS.contains(&&*node.key) {
            return self.rewrite(node);
        }
        match &mut node.value {
            Value::List(nodes) | Value::Table(nodes) => {
                nodes.iter_mut().try_for_each(|node| self.visit(node))
            }
            _ => Ok(()),
        }
    }

    fn rewrite(&mut self, node: &mut Node) -> Result<(), Problem> {
        match &mut node.value {
            Value::Text(text) => *text = self.pattern(text, node.line)?,
            Value::List(items) => items.iter_mut().try_for_each(|item| self.rewrite(item))?,
            Value::Table(entries) => {
                for entry in entries {
                    entry.key = self.pattern(&entry.key, entry.line)?.into();
                    self.rewrite(entry)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '-' | '_')
}
