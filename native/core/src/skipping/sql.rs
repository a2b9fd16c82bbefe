//! Reads a predicate from SQL text, for callers that have no SQL engine of their own.
//!
//! It takes just the conditions that can rule a file out, and refuses all others.

use std::mem::discriminant;
use std::sync::Arc;

use sqlparser::ast::{BinaryOperator, DataType as SqlType, Expr, InTarget, UnaryOperator, Value as Literal};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::predicate::{Comparison, MAX_PREDICATE_DEPTH, Predicate, Tests};
use crate::protocol::schema::{DataType, quote_path};
use crate::protocol::value::Value;
use crate::protocol::{Column, Definition};
use crate::{Error, ErrorClass, Result, parallel};

/// Any other word is a name, so that columns such as `user` and `interval` need no quotes.
const KEYWORDS: [Keyword; 13] = {
    use Keyword::*;
    [AND, OR, NOT, IN, BETWEEN, LIKE, IS, NULL, TRUE, FALSE, DATE, TIMESTAMP, TIMESTAMP_NTZ]
};
/// The parser's frames are large, and a chain of operators becomes a tree as deep as it is long.
const STACK_BYTES: usize = 128 << 20;
const STACK_BYTES_PER_TOKEN: usize = 1 << 10;

impl Predicate {
    /// Parses a condition such as `day >= '2031-01-01' AND shop.id IN (1, 2)`. Each literal is read
    /// as a value of its column's type, and a timestamp without a zone as UTC.
    pub fn parse(text: &str, table: &Arc<Definition>) -> Result<Self> {
        let tokens = tokenize(text)?;
        let thread = parallel::thread().stack_size(STACK_BYTES + STACK_BYTES_PER_TOKEN * tokens.len());
        let table = table.clone();
        let parsing = thread.spawn(move || condition(&parse_whole(tokens)?, &table));
        let parsing = parsing.map_err(|cause| Error::limit(format!("The predicate is too long: {cause}.")))?;
        parsing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// The same for a condition that has to keep or drop partitions whole, as that of OPTIMIZE does.
    pub fn parse_on_partitions(text: &str, table: &Arc<Definition>) -> Result<Self> {
        let predicate = Self::parse(text, table)?;
        Tests::of(&predicate, |part, _| match part.column().and_then(<[String]>::first) {
            Some(name) if !table.is_partition_column(name) => {
                let allowed = table.metadata.partition_columns.join(", ");
                let message =
                    format!("{name} is not a partition column. The predicate may only name these: [{allowed}].");
                Err(Error::invalid(ErrorClass::DELTA_NON_PARTITION_COLUMN_REFERENCE, message).about(&[name, &allowed]))
            }
            _ => Ok(Tests::Leaf(())),
        })?;
        Ok(predicate)
    }
}

fn invalid(message: String) -> Error {
    Error::invalid(ErrorClass::OCHRE_INVALID_PREDICATE, message)
}

/// Whether some SQL is one constant, such as `-1`, `'a'` or `DATE '2031-01-01'`.
pub(crate) fn is_literal(text: &str) -> bool {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize().unwrap_or_default();
    let is_sign_or_space = |token: &&Token| matches!(token, Token::Whitespace(_) | Token::Minus | Token::Plus);
    match tokens.iter().filter(|token| !is_sign_or_space(token)).collect::<Vec<_>>()[..] {
        [Token::Word(word)] => {
            word.quote_style == Some('"') || [Keyword::NULL, Keyword::TRUE, Keyword::FALSE].contains(&word.keyword)
        }
        [_] | [Token::Word(_), Token::SingleQuotedString(_)] | [Token::Number(..), Token::Word(_)] => true,
        _ => false,
    }
}

/// Without white space.
pub(super) fn tokenize(text: &str) -> Result<Vec<Token>> {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize();
    let mut tokens = tokens.map_err(|cause| invalid(format!("The predicate is malformed. {cause}.")))?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    for token in &mut tokens {
        match token {
            // In Spark it is a string, and in most other SQL a name.
            Token::Word(word) if word.quote_style == Some('"') => {
                return Err(invalid(format!("Put {word} in single quotes if it is a string, or else in backticks.")));
            }
            Token::Word(word) if !KEYWORDS.contains(&word.keyword) => word.keyword = Keyword::NoKeyword,
            _ => {}
        }
    }
    Ok(tokens)
}

fn parse_whole(tokens: Vec<Token>) -> Result<Expr> {
    let mut parser = Parser::new(&GenericDialect).with_recursion_limit(MAX_PREDICATE_DEPTH).with_tokens(tokens);
    let parsed = parser.parse_expr().and_then(|whole| match parser.peek_token() {
        end if end.token == Token::EOF => Ok(whole),
        extra => parser.expected("AND, OR or the end", extra),
    });
    parsed.map_err(|cause| match cause {
        ParserError::RecursionLimitExceeded => {
            Error::limit(format!("The predicate is nested more than {MAX_PREDICATE_DEPTH} levels deep."))
        }
        ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => {
            invalid(format!("The predicate is malformed. {cause}."))
        }
    })
}

fn negated_if(is_negated: bool, predicate: Predicate) -> Predicate {
    if is_negated { Predicate::Not(Box::new(predicate)) } else { predicate }
}

fn condition(parsed: &Expr, table: &Definition) -> Result<Predicate> {
    Ok(match parsed {
        Expr::Nested(inner) => condition(inner, table)?,
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => negated_if(true, condition(expr, table)?),
        Expr::BinaryOp { op: op @ BinaryOperator::And, .. } => Predicate::And(chain(parsed, op, table)?),
        Expr::BinaryOp { op: op @ BinaryOperator::Or, .. } => Predicate::Or(chain(parsed, op, table)?),
        Expr::BinaryOp { left, op, right } => {
            let comparison = match op {
                BinaryOperator::Eq | BinaryOperator::NotEq => Comparison::Equal,
                BinaryOperator::Lt => Comparison::Less,
                BinaryOperator::LtEq => Comparison::LessOrEqual,
                BinaryOperator::Gt => Comparison::Greater,
                BinaryOperator::GtEq => Comparison::GreaterOrEqual,
                other => return Err(invalid(format!("The predicate has an unexpected '{other}'."))),
            };
            negated_if(*op == BinaryOperator::NotEq, compare(&column(left, table)?, comparison, right)?)
        }
        Expr::IsNull(subject) | Expr::IsNotNull(subject) => {
            let column = column(subject, table)?.logical;
            negated_if(matches!(parsed, Expr::IsNotNull(_)), Predicate::IsNull { column })
        }
        Expr::In { expr, target: InTarget::List(list), negated, .. } => {
            let subject = column(expr, table)?;
            let values = list.iter().map(|value| literal(value, &subject)).collect::<Result<_>>()?;
            negated_if(*negated, Predicate::In { column: subject.logical, values })
        }
        Expr::Between { expr, negated, low, high } => {
            let subject = column(expr, table)?;
            let ends = [(Comparison::GreaterOrEqual, low), (Comparison::LessOrEqual, high)];
            let ends = ends.into_iter().map(|(op, end)| compare(&subject, op, end));
            negated_if(*negated, Predicate::And(ends.collect::<Result<_>>()?))
        }
        Expr::Like { negated, expr, pattern, .. } => {
            let subject = column(expr, table)?;
            let pattern = literal(pattern, &subject)?;
            let prefix = pattern.strip_suffix('%').filter(|prefix| !prefix.contains(['%', '_', '\\']));
            let refusal = || invalid(format!("LIKE takes only a plain prefix followed by %, not '{pattern}'."));
            let prefix = prefix.ok_or_else(refusal)?.into();
            negated_if(*negated, Predicate::StartsWith { column: subject.logical, prefix })
        }
        _ => return Err(invalid("The predicate needs a comparison, IN, BETWEEN, LIKE or IS NULL.".into())),
    })
}

/// The parts of `a AND b AND c`, which leans to the left.
fn chain(mut rest: &Expr, joining: &BinaryOperator, table: &Definition) -> Result<Vec<Predicate>> {
    let mut parts = Vec::new();
    while let Expr::BinaryOp { left, op, right } = rest
        && discriminant(op) == discriminant(joining)
    {
        parts.push(&**right);
        rest = left;
    }
    [rest].into_iter().chain(parts.into_iter().rev()).map(|part| condition(part, table)).collect()
}

fn compare(subject: &Column, op: Comparison, value: &Expr) -> Result<Predicate> {
    Ok(Predicate::Compare { column: subject.logical.clone(), op, value: literal(value, subject)? })
}

fn column(parsed: &Expr, table: &Definition) -> Result<Column> {
    match parsed {
        Expr::Identifier(name) => table.require_column(&[&name.value]),
        Expr::CompoundIdentifier(path) => table.require_column(&Vec::from_iter(path.iter().map(|name| &name.value))),
        Expr::BinaryOp { op, .. } => Err(invalid(format!("The predicate has an unexpected '{op}'."))),
        _ => Err(invalid("The predicate needs a column on the left of each comparison.".into())),
    }
}

fn literal(parsed: &Expr, column: &Column) -> Result<String> {
    use DataType::*;
    let data_type = column.data_type();
    let (sign, value) = match (parsed, data_type) {
        (Expr::Value(plain), _) => ("", Some(&plain.value)),
        (Expr::UnaryOp { op: UnaryOperator::Minus, expr }, _) => {
            ("-", if let Expr::Value(number) = &**expr { Some(&number.value) } else { None })
        }
        (Expr::TypedString(typed), Timestamp | TimestampNtz) => ("", Some(&typed.value.value)),
        (Expr::TypedString(typed), Date) if typed.data_type == SqlType::Date => ("", Some(&typed.value.value)),
        _ => ("", None),
    };
    let text = match (sign, value, data_type) {
        ("", Some(Literal::SingleQuotedString(text)), _) => text.clone(),
        ("", Some(Literal::Boolean(flag)), Boolean) => flag.to_string(),
        (_, Some(Literal::Number(digits, _)), Byte | Short | Integer | Long | Float | Double | Decimal { .. }) => {
            format!("{sign}{digits}")
        }
        _ => {
            let name = quote_path(&column.logical);
            return Err(invalid(format!("The predicate needs a value of type {data_type} to compare {name} with.")));
        }
    };
    Value::parse_in_utc(data_type, &text).and_then(|value| value.format(data_type)).ok_or_else(|| {
        invalid(format!("'{text}' is not a value of {}, whose type is {data_type}.", quote_path(&column.logical)))
    })
}
