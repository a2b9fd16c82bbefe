//! Reads a predicate from SQL text, for callers that have no SQL engine of their own.
//!
//! It takes just the conditions that can rule a file out, and refuses all others.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::predicate::{Comparison, MAX_PREDICATE_DEPTH, Predicate};
use crate::protocol::schema::{DataType, quote_path};
use crate::protocol::value::Value;
use crate::protocol::{Column, Definition};
use crate::{Error, ErrorClass, Result};

const SYMBOLS: [&str; 12] = ["<=", ">=", "<>", "!=", "==", "<", ">", "=", "(", ")", ",", "."];

#[derive(Debug)]
pub(super) enum Token {
    Word(String),
    QuotedName(String),
    Text(String),
    Number(String),
    Symbol(&'static str),
}

impl Predicate {
    /// Parses a condition such as `day >= '2031-01-01' AND shop.id IN (1, 2)`. Each literal is read
    /// as a value of its column's type, and a timestamp without a zone as UTC.
    pub fn parse(text: &str, table: &Definition) -> Result<Self> {
        let mut parser = Parser { tokens: tokenize(text)?.into_iter().peekable(), table };
        let predicate = parser.any(0)?;
        parser.tokens.next().map_or(Ok(predicate), |extra| Err(unexpected("AND, OR or the end", Some(extra))))
    }
}

fn invalid(message: String) -> Error {
    Error::invalid(ErrorClass::OCHRE_INVALID_PREDICATE, message)
}

fn unexpected(wanted: &str, found: Option<Token>) -> Error {
    let found = match found {
        None => "its end".into(),
        Some(Token::Symbol(symbol)) => format!("'{symbol}'"),
        Some(Token::Word(text) | Token::QuotedName(text) | Token::Text(text) | Token::Number(text)) => {
            format!("'{text}'")
        }
    };
    invalid(format!("The predicate needs {wanted} at {found}."))
}

pub(super) fn tokenize(text: &str) -> Result<Vec<Token>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let (token, after) = match first {
            '\'' => quoted(rest, '\'').map(|(text, after)| (Token::Text(text), after))?,
            '`' => quoted(rest, '`').map(|(name, after)| (Token::QuotedName(name), after))?,
            '0'..='9' | '-' => {
                let (number, after) = take_while(rest, |c| c.is_ascii_digit() || "+-.eE".contains(c));
                (Token::Number(number.into()), after)
            }
            _ if first.is_alphabetic() || first == '_' => {
                let (word, after) = take_while(rest, |c| c.is_alphanumeric() || c == '_');
                (Token::Word(word.into()), after)
            }
            _ => SYMBOLS
                .iter()
                .find_map(|symbol| Some((Token::Symbol(symbol), rest.strip_prefix(symbol)?)))
                .ok_or_else(|| invalid(format!("The predicate has an unexpected {first:?}.")))?,
        };
        tokens.push(token);
        rest = after.trim_start();
    }
    Ok(tokens)
}

fn take_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

/// What stands between quotes at the start of `text`, where a doubled quote is one, and the rest.
fn quoted(text: &str, quote: char) -> Result<(String, &str)> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while let Some(opened) = rest.strip_prefix(quote) {
        let (part, after) =
            opened.split_once(quote).ok_or_else(|| invalid(format!("The predicate lacks a closing {quote}.")))?;
        parts.push(part);
        rest = after;
    }
    Ok((parts.join(&quote.to_string()), rest))
}

fn negated_if(is_negated: bool, predicate: Predicate) -> Predicate {
    if is_negated { Predicate::Not(Box::new(predicate)) } else { predicate }
}

fn joined(parts: Vec<Predicate>, join: fn(Vec<Predicate>) -> Predicate) -> Predicate {
    <[Predicate; 1]>::try_from(parts).map_or_else(join, |[only]| only)
}

struct Parser<'a> {
    tokens: Peekable<IntoIter<Token>>,
    table: &'a Definition,
}

impl Parser<'_> {
    /// Takes a keyword or symbol, if it comes next.
    fn accept(&mut self, wanted: &str) -> bool {
        let is_wanted = |token: &Token| match token {
            Token::Word(word) => word.eq_ignore_ascii_case(wanted),
            Token::Symbol(symbol) => *symbol == wanted,
            _ => false,
        };
        self.tokens.next_if(is_wanted).is_some()
    }

    fn require(&mut self, wanted: &str) -> Result<()> {
        if self.accept(wanted) { Ok(()) } else { Err(unexpected(&format!("'{wanted}'"), self.tokens.next())) }
    }

    fn list<T>(&mut self, separator: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn any(&mut self, depth: usize) -> Result<Predicate> {
        let all = |parser: &mut Self| Ok(joined(parser.list("AND", |parser| parser.term(depth))?, Predicate::And));
        Ok(joined(self.list("OR", all)?, Predicate::Or))
    }

    fn term(&mut self, depth: usize) -> Result<Predicate> {
        if depth > MAX_PREDICATE_DEPTH {
            return Err(Error::limit(format!("The predicate is nested more than {MAX_PREDICATE_DEPTH} levels deep.")));
        }
        if self.accept("NOT") {
            return Ok(negated_if(true, self.term(depth + 1)?));
        }
        if self.accept("(") {
            let inner = self.any(depth + 1)?;
            return self.require(")").map(|()| inner);
        }
        let path = self.list(".", |parser| match parser.tokens.next() {
            Some(Token::Word(name) | Token::QuotedName(name)) => Ok(name),
            other => Err(unexpected("a column", other)),
        })?;
        self.condition(&self.table.require_column(&path)?)
    }

    fn condition(&mut self, subject: &Column) -> Result<Predicate> {
        use Comparison::*;
        let column = || subject.logical.clone();
        let compare = |op, value| Predicate::Compare { column: column(), op, value };
        let operators = [("=", Equal), ("==", Equal), ("<", Less), ("<=", LessOrEqual), (">", Greater)];
        if let Some((_, op)) = operators.into_iter().chain([(">=", GreaterOrEqual)]).find(|(op, _)| self.accept(op)) {
            return Ok(compare(op, self.literal(subject)?));
        }
        if self.accept("!=") || self.accept("<>") {
            return Ok(negated_if(true, compare(Equal, self.literal(subject)?)));
        }
        let tests_null = self.accept("IS");
        let is_negated = self.accept("NOT");
        let predicate = if tests_null {
            self.require("NULL")?;
            Predicate::IsNull { column: column() }
        } else if self.accept("IN") {
            self.require("(")?;
            let values = self.list(",", |parser| parser.literal(subject))?;
            self.require(")")?;
            Predicate::In { column: column(), values }
        } else if self.accept("BETWEEN") {
            let low = compare(GreaterOrEqual, self.literal(subject)?);
            self.require("AND")?;
            Predicate::And(vec![low, compare(LessOrEqual, self.literal(subject)?)])
        } else if self.accept("LIKE") {
            let pattern = self.literal(subject)?;
            let prefix = pattern.strip_suffix('%').filter(|prefix| !prefix.contains(['%', '_', '\\']));
            let refusal = || invalid(format!("LIKE takes only a plain prefix followed by %, not '{pattern}'."));
            Predicate::StartsWith { column: column(), prefix: prefix.ok_or_else(refusal)?.into() }
        } else {
            return Err(unexpected("a comparison, IN, BETWEEN, LIKE or IS NULL", self.tokens.next()));
        };
        Ok(negated_if(is_negated, predicate))
    }

    fn literal(&mut self, column: &Column) -> Result<String> {
        use DataType::*;
        let data_type = column.data_type();
        let _has_keyword = match data_type {
            Date => self.accept("DATE"),
            Timestamp | TimestampNtz => ["DATE", "TIMESTAMP", "TIMESTAMP_NTZ"].iter().any(|word| self.accept(word)),
            _ => false,
        };
        let text = match (self.tokens.next(), data_type) {
            (Some(Token::Text(text)), _)
            | (Some(Token::Word(text)), Boolean)
            | (Some(Token::Number(text)), Byte | Short | Integer | Long | Float | Double | Decimal { .. }) => text,
            (other, _) => return Err(unexpected(&format!("a value of type {data_type}"), other)),
        };
        let in_utc = || Value::parse(&TimestampNtz, &text).filter(|_| *data_type == Timestamp);
        Value::parse(data_type, &text).or_else(in_utc).and_then(|value| value.format(data_type)).ok_or_else(|| {
            invalid(format!("'{text}' is not a value of {}, whose type is {data_type}.", quote_path(&column.logical)))
        })
    }
}
