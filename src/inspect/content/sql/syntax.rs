//! Whether a statement parses, within limits on the parser's work.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, GenericDialect};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::inspect::limits::{MAX_SQL_DEPTH, MAX_SQL_TOKENS};

/// The parser backtracks, which a crafted statement could make exponential.
const STEPS_PER_TOKEN: usize = 8;

/// Whether the tokens are exactly one statement.
pub(super) fn parses(tokens: &[Token]) -> bool {
    if tokens.len() > MAX_SQL_TOKENS || depth(tokens) > MAX_SQL_DEPTH {
        return false;
    }
    let dialect = Lenient {
        steps_left: Cell::new(tokens.len() * STEPS_PER_TOKEN),
    };
    let mut parser = Parser::new(&dialect)
        .with_recursion_limit(MAX_SQL_DEPTH)
        .with_tokens(tokens.to_vec());
    let is_parsed = parser.parse_statement().is_ok() && parser.peek_token().token == Token::EOF;
    is_parsed && dialect.steps_left.get() > 0
}

/// How deep the brackets nest. The parser's own limit does not cover every place where it recurses.
fn depth(tokens: &[Token]) -> usize {
    let mut open = 0_usize;
    let mut deepest = 0;
    for token in tokens {
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => open += 1,
            Token::RParen | Token::RBracket | Token::RBrace => open = open.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(open);
    }
    deepest
}

/// The common syntax of all databases, with a count of the expressions that the parser tries.
#[derive(Debug)]
struct Lenient {
    steps_left: Cell<usize>,
}

macro_rules! supports {
    ($($feature:ident)*) => {
        $(fn $feature(&self) -> bool { true })*
    };
}

impl Dialect for Lenient {
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        GenericDialect.is_identifier_part(character)
    }

    fn parse_prefix(&self, _: &mut Parser) -> Option<Result<Expr, ParserError>> {
        self.steps_left.set(self.steps_left.get().saturating_sub(1));
        (self.steps_left.get() == 0).then_some(Err(ParserError::RecursionLimitExceeded))
    }

    supports! {
        supports_add_column_if_not_exists supports_alter_column_position
        supports_bitwise_shift_operators supports_data_type_signed_suffix
        supports_data_type_zerofill_suffix supports_explain_with_utility_options
        supports_filter_during_aggregation supports_group_by_expr supports_group_by_with_modifier
        supports_insert_set supports_limit_comma supports_match_against
        supports_parens_around_table_factor supports_select_format supports_values_as_table_factor
    }
}
