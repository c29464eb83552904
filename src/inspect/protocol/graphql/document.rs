//! A GraphQL document: whether a text is one, and the top-level fields of its operations.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use apollo_parser::cst::{self, CstNode, Definition, Selection};
use apollo_parser::{Lexer, Parser, TokenKind};
use regex::Regex;

use crate::inspect::error::unreadable_call;
use crate::inspect::limits::{self, Budget, MAX_GRAPHQL_BYTES, MAX_GRAPHQL_DEPTH, MIB};
use crate::model::Uninspectable;

const BLANK: &str = r"[\s,\x00-\x1f\x{feff}]";
const IGNORED: &str = r"(?:[\s,\x00-\x1f\x{feff}]|#[^\r\n]*)*";

/// What a document can start with, and a JSON object or most searches cannot.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let keywords = "query|mutation|subscription|fragment|type|scalar|schema|enum|input|union|interface|directive|extend";
    let pattern = format!(r##"^{BLANK}*(?:["#]|\{{{IGNORED}[_A-Za-z.}}]|(?:{keywords})(?-u:\b))"##);
    Regex::new(&pattern).expect("a valid pattern")
});
/// The head of an operation, or a bare selection with something nested in it. The selectors of
/// PromQL and LogQL, such as `{job="a"}`, are neither.
static OPERATION: LazyLock<Regex> = LazyLock::new(|| {
    let name = "[_A-Za-z][_A-Za-z0-9]*";
    let head =
        format!(r"(?-u:\b)(?:query|mutation|subscription){IGNORED}(?:{name}{IGNORED})?[{{(@]");
    let bare = format!(r#"^{IGNORED}\{{[^="}}]*(?:[_A-Za-z0-9]{IGNORED}[({{]|\.\.\.)"#);
    Regex::new(&format!("{head}|{bare}")).expect("a valid pattern")
});

pub(super) struct Document {
    pub roots: Vec<Root>,
    fragments: HashMap<String, Vec<cst::SelectionSet>>,
}

/// An operation, as GraphQL uses the word.
pub(super) struct Root {
    pub kind: &'static str,
    pub name: Option<String>,
    /// The default values of its variables.
    pub defaults: HashMap<String, Vec<cst::Value>>,
    selections: Option<cst::SelectionSet>,
}

/// Whether some server might run `text` although it does not parse here.
pub(super) fn resembles_document(text: &str) -> bool {
    OPENING.is_match(text) && OPERATION.is_match(text)
}

pub(super) fn name_of(name: Option<cst::Name>) -> String {
    name.map(|name| name.text().to_string()).unwrap_or_default()
}

pub(super) fn length_of(node: &impl CstNode) -> usize {
    node.syntax().text_range().len().into()
}

impl Document {
    /// None if the text is not a valid document with an operation in it.
    pub fn parse(text: &str) -> Result<Option<Self>, Uninspectable> {
        if !text.contains('{') || !OPENING.is_match(text) {
            return Ok(None);
        }
        if text.len() > MAX_GRAPHQL_BYTES {
            let most = MAX_GRAPHQL_BYTES / MIB;
            let limit = format!("has a GraphQL document of more than {most} MiB");
            return Err(limits::exceeded(limit));
        }
        // Parsers differ on whether a lone carriage return ends a comment.
        let is_ambiguous = text.contains('#') && text.replace("\r\n", "").contains('\r');
        if is_ambiguous || !has_valid_tokens(text)? {
            return Ok(None);
        }
        let tree = (Parser::new(text).recursion_limit(MAX_GRAPHQL_DEPTH)).parse();
        if tree.errors().next().is_some() {
            return Ok(None);
        }
        let mut roots = Vec::new();
        let mut fragments = HashMap::<_, Vec<_>>::new();
        for definition in tree.document().definitions() {
            match definition {
                Definition::OperationDefinition(definition) => roots.push(Root::new(definition)),
                Definition::FragmentDefinition(fragment) => fragments
                    .entry(name_of(fragment.fragment_name().and_then(|it| it.name())))
                    .or_default()
                    .extend(fragment.selection_set()),
                _ => {}
            }
        }
        Ok((!roots.is_empty()).then_some(Self { roots, fragments }))
    }

    /// The top-level fields of an operation, including those in fragments.
    /// Each fragment is visited once.
    pub fn top_fields(
        &self,
        root: &Root,
        budget: &mut Budget,
    ) -> Result<Vec<cst::Field>, Uninspectable> {
        let mut fields = Vec::new();
        let mut visited = HashSet::new();
        let mut stack = Vec::from_iter(root.selections.as_ref().map(|set| set.selections()));
        while let Some(selections) = stack.last_mut() {
            let Some(selection) = selections.next() else {
                stack.pop();
                continue;
            };
            budget.count_field(0)?;
            match selection {
                Selection::Field(field) => fields.push(field),
                Selection::InlineFragment(inline) => {
                    stack.extend(inline.selection_set().map(|set| set.selections()));
                }
                Selection::FragmentSpread(spread) => {
                    let name = name_of(spread.fragment_name().and_then(|it| it.name()));
                    let sets = self.fragments.get(&name).ok_or_else(|| {
                        unreadable_call(
                            super::DESCRIPTION,
                            "it uses a fragment that it does not define",
                        )
                    })?;
                    if visited.insert(name) {
                        for set in sets.iter().rev() {
                            // Each operation that uses a fragment goes through all its text again.
                            budget.count_visit(length_of(set))?;
                            stack.push(set.selections());
                        }
                    }
                }
            }
        }
        // `__typename` does nothing, and clients add it everywhere.
        fields.retain(|field| name_of(field.name()) != super::TYPENAME);
        Ok(fields)
    }
}

impl Root {
    fn new(definition: cst::OperationDefinition) -> Self {
        let kind = match definition.operation_type() {
            Some(kind) if kind.mutation_token().is_some() => "mutation",
            Some(kind) if kind.subscription_token().is_some() => "subscription",
            _ => "query",
        };
        let mut defaults = HashMap::<_, Vec<_>>::new();
        let variables = definition.variables_definition();
        for own in variables.iter().flat_map(|it| it.variable_definitions()) {
            let name = name_of(own.variable().and_then(|it| it.name()));
            let default = own.default_value().and_then(|it| it.value());
            defaults.entry(name).or_default().extend(default);
        }
        Self {
            kind,
            name: definition.name().map(|name| name.text().to_string()),
            defaults,
            selections: definition.selection_set(),
        }
    }
}

/// Also checks the depth of nesting, before the parser recurses into it.
fn has_valid_tokens(text: &str) -> Result<bool, Uninspectable> {
    let mut depth = 0_usize;
    for token in Lexer::new(text) {
        match token.map(|token| token.kind()) {
            Ok(TokenKind::LCurly | TokenKind::LBracket | TokenKind::LParen) => depth += 1,
            Ok(TokenKind::RCurly | TokenKind::RBracket | TokenKind::RParen) => {
                depth = depth.saturating_sub(1);
            }
            Ok(_) => {}
            Err(_) => return Ok(false),
        }
        if depth > MAX_GRAPHQL_DEPTH {
            return Err(limits::exceeded(format!(
                "has a GraphQL document that nests more than {MAX_GRAPHQL_DEPTH} levels deep"
            )));
        }
    }
    Ok(true)
}
