//! What a caller can say about the rows it wants.

use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::{Error, Result};

/// How deep predicates may nest. `And` and `Or` take any number of parts, so long chains are flat.
pub const MAX_PREDICATE_DEPTH: usize = 128;

/// A condition on a row, in SQL's three-valued logic. Columns are paths of logical names. A literal
/// is the text of a partition value; a date may also be a count of days since 1970, and a timestamp
/// of microseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Predicate {
    /// All are true. With no parts, it is true.
    And(Vec<Predicate>),
    /// Some part is true. With no parts, it is false.
    Or(Vec<Predicate>),
    /// True where the other is false. What is null stays null.
    Not(Box<Predicate>),
    /// The column is on the left of the comparison.
    Compare {
        /// Its path.
        column: Vec<String>,
        /// How it must compare.
        op: Comparison,
        /// The literal on the right.
        value: String,
    },
    /// The column equals one of the literals.
    In {
        /// Its path.
        column: Vec<String>,
        /// The literals, in any order.
        values: Vec<String>,
    },
    /// The column lies in one of these ranges, ends included.
    InRanges {
        /// Its path.
        column: Vec<String>,
        /// The lowest and the highest literal of each.
        ranges: Vec<(String, String)>,
    },
    /// A column of integers, dates or timestamps equals one of these. There may be millions.
    InIntegers {
        /// Its path.
        column: Vec<String>,
        /// In any order. A date is a count of days since 1970, and a timestamp of microseconds.
        values: Vec<i64>,
    },
    /// A string column begins with some text.
    StartsWith {
        /// Its path.
        column: Vec<String>,
        /// It has no wildcards.
        prefix: String,
    },
    /// The column is null, or a struct around it is.
    IsNull {
        /// Its path.
        column: Vec<String>,
    },
    /// A condition that the caller could not put in these terms. It rules nothing out.
    #[default]
    Unknown,
}

impl Predicate {
    /// True of every row.
    pub const ALL: Self = Self::And(Vec::new());

    /// The parts that must all be true.
    pub(crate) fn conjuncts(&self) -> Vec<&Self> {
        let (mut parts, mut pending) = (Vec::new(), vec![self]);
        while let Some(next) = pending.pop() {
            match next {
                Self::And(inner) => pending.extend(inner.iter().rev()),
                other => parts.push(other),
            }
        }
        parts
    }

    /// The path of the one column that it tests.
    pub(super) fn column(&self) -> Option<&[String]> {
        match self {
            Self::Compare { column, .. }
            | Self::In { column, .. }
            | Self::InRanges { column, .. }
            | Self::InIntegers { column, .. }
            | Self::StartsWith { column, .. }
            | Self::IsNull { column } => Some(column),
            Self::And(_) | Self::Or(_) | Self::Not(_) | Self::Unknown => None,
        }
    }
}

/// A predicate as tests of single columns, with every negation pushed down into them.
pub(super) enum Tests<Leaf> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Leaf(Leaf),
}

impl<Leaf> Tests<Leaf> {
    pub const TRUE: Self = Self::All(Vec::new());

    /// `leaf` is given each part that is not AND, OR or NOT, and whether it is negated.
    pub fn of(predicate: &Predicate, mut leaf: impl FnMut(&Predicate, bool) -> Result<Self>) -> Result<Self> {
        Self::nested(predicate, false, 0, &mut leaf)
    }

    fn nested(
        predicate: &Predicate,
        negated: bool,
        depth: usize,
        leaf: &mut impl FnMut(&Predicate, bool) -> Result<Self>,
    ) -> Result<Self> {
        if depth > MAX_PREDICATE_DEPTH {
            return Err(Error::limit(format!("The predicate is nested more than {MAX_PREDICATE_DEPTH} levels deep.")));
        }
        match predicate {
            Predicate::Not(inner) => Self::nested(inner, !negated, depth + 1, leaf),
            Predicate::And(parts) | Predicate::Or(parts) => {
                let join = if matches!(predicate, Predicate::And(_)) != negated { Self::All } else { Self::Any };
                parts.iter().map(|part| Self::nested(part, negated, depth + 1, leaf)).collect::<Result<_>>().map(join)
            }
            _ => leaf(predicate, negated),
        }
    }

    /// Which of `count` rows or files pass.
    pub fn passing<E>(
        &self,
        count: usize,
        leaf: &impl Fn(&Leaf) -> Result<BooleanBuffer, E>,
    ) -> Result<BooleanBuffer, E> {
        match self {
            Self::All(parts) => {
                parts.iter().try_fold(BooleanBuffer::new_set(count), |all, part| Ok(&all & &part.passing(count, leaf)?))
            }
            Self::Any(parts) => parts
                .iter()
                .try_fold(BooleanBuffer::new_unset(count), |any, part| Ok(&any | &part.passing(count, leaf)?)),
            Self::Leaf(test) => leaf(test),
        }
    }
}

pub(super) fn parse_literal(data_type: &DataType, text: &str) -> Option<Value> {
    let is_time = matches!(data_type, DataType::Date | DataType::Timestamp | DataType::TimestampNtz);
    let count = if is_time { text.parse().ok().map(Value::Int) } else { None };
    count.or_else(|| Value::parse(data_type, text))
}

/// An operator of SQL. For `<>`, negate `=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

/// The text of each partition column in the table's order; `None` is NULL.
pub type PartitionTuple = Vec<Option<String>>;

/// An exact test of partitions, by which an engine applies expressions of any form.
/// It is only ever called on the thread that called into the core.
pub trait PartitionTest: Send + Sync {
    /// Whether each partition passes, in the same order.
    fn matches(&self, partitions: &[PartitionTuple]) -> Result<Vec<bool>>;
}

/// The files that may hold a row for which `predicate` is true, in partitions that pass the test.
#[derive(Clone, Default)]
pub struct Filter {
    /// Held against each file's partition values and statistics.
    pub predicate: Predicate,
    /// Without one, every partition passes.
    pub partitions: Option<Arc<dyn PartitionTest>>,
}

impl Filter {
    /// Keeps every file.
    pub fn all() -> Self {
        Self::default()
    }

    pub(crate) fn is_all(&self) -> bool {
        self.partitions.is_none()
            && (self.predicate == Predicate::Unknown || self.predicate == Predicate::And(Vec::new()))
    }
}

impl From<Predicate> for Filter {
    fn from(predicate: Predicate) -> Self {
        Self { predicate, partitions: None }
    }
}
