//! A predicate bound to a table, applied to the bounds of many files at once.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;

use super::bounds::Bounds;
use super::generated::TimePartition;
use super::predicate::{Binder, Comparison, Predicate, parse_literal};
use super::ranges::{Key, Ranges};
use crate::Result;
use crate::protocol::schema::DataType;
use crate::protocol::{Column, Definition};

/// Negations are pushed down to the leaves: "may be true" for a part says nothing of its opposite.
/// Leaves name a column by its position in [`Pruner::columns`].
pub(super) enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    HasValueIn(usize, Ranges),
    HasNull(usize),
    HasValue(usize),
}

const KEEP: Test = Test::All(Vec::new());

pub(crate) struct Pruner {
    columns: Vec<Column>,
    time_partitions: Vec<TimePartition>,
    test: Test,
}

impl Pruner {
    pub fn new(predicate: &Predicate, table: &Definition) -> Result<Self> {
        let mut pruner = Self { columns: Vec::new(), time_partitions: TimePartition::all_of(table), test: KEEP };
        pruner.test = pruner.bind(predicate, false, table, 0)?;
        Ok(pruner)
    }

    /// The columns whose bounds [`Pruner::keep`] takes, in this order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Which of `files` files may hold a row that passes.
    pub fn keep(&self, bounds: &[Arc<Bounds>], files: usize) -> BooleanBuffer {
        self.test.evaluate(bounds, files)
    }

    /// The same is asked of each partition column that follows from this one.
    fn has_value_in(&mut self, column: Column, ranges: Ranges) -> Test {
        let following = self.time_partitions.iter().filter(|generated| generated.time.physical == column.physical);
        let mut parts: Vec<_> =
            following.map(|generated| (generated.partition.clone(), generated.values_for(&ranges))).collect();
        parts.push((column, ranges));
        Test::All(parts.into_iter().map(|(column, ranges)| Test::HasValueIn(self.position(column), ranges)).collect())
    }

    fn position(&mut self, column: Column) -> usize {
        self.columns.iter().position(|known| known.physical == column.physical).unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }
}

impl Binder for Pruner {
    type Test = Test;

    fn all(parts: Vec<Test>) -> Test {
        Test::All(parts)
    }

    fn any(parts: Vec<Test>) -> Test {
        Test::Any(parts)
    }

    fn unknown() -> Result<Test> {
        Ok(KEEP)
    }

    fn leaf(&mut self, predicate: &Predicate, path: &[String], negated: bool, table: &Definition) -> Result<Test> {
        let column = table.require_column(path)?;
        Ok(match (predicate, column.data_type()) {
            (_, DataType::Struct(_) | DataType::UserDefined { .. } | DataType::Unknown(_)) => KEEP,
            (Predicate::IsNull { .. }, _) if negated => Test::HasValue(self.position(column)),
            (Predicate::IsNull { .. }, _) => Test::HasNull(self.position(column)),
            _ if column.field.is_collated() => KEEP,
            (_, data_type) => match values_passing(predicate, data_type) {
                Some(ranges) => self.has_value_in(column, if negated { ranges.complement() } else { ranges }),
                None => KEEP,
            },
        })
    }
}

fn values_passing(predicate: &Predicate, data_type: &DataType) -> Option<Ranges> {
    let key = |literal: &str| parse_literal(data_type, literal).map(Key::from);
    Some(match predicate {
        Predicate::Compare { op, value, .. } => match (op, key(value)?) {
            (Comparison::Equal, value) => Ranges::single(Included(value.clone()), Included(value)),
            (Comparison::Less, value) => Ranges::single(Unbounded, Excluded(value)),
            (Comparison::LessOrEqual, value) => Ranges::single(Unbounded, Included(value)),
            (Comparison::Greater, value) => Ranges::single(Excluded(value), Unbounded),
            (Comparison::GreaterOrEqual, value) => Ranges::single(Included(value), Unbounded),
        },
        Predicate::In { values, .. } => {
            Ranges::union(values.iter().map(|value| key(value).map(|key| (key.clone(), key))).collect::<Option<_>>()?)
        }
        Predicate::InRanges { ranges, .. } => {
            Ranges::union(ranges.iter().map(|(low, high)| key(low).zip(key(high))).collect::<Option<_>>()?)
        }
        Predicate::StartsWith { prefix, .. } if *data_type == DataType::String => Ranges::with_prefix(prefix),
        _ => return None,
    })
}

impl Test {
    fn evaluate(&self, bounds: &[Arc<Bounds>], files: usize) -> BooleanBuffer {
        match self {
            Self::All(parts) => {
                parts.iter().fold(BooleanBuffer::new_set(files), |all, part| &all & &part.evaluate(bounds, files))
            }
            Self::Any(parts) => {
                parts.iter().fold(BooleanBuffer::new_unset(files), |any, part| &any | &part.evaluate(bounds, files))
            }
            Self::HasValueIn(column, ranges) => bounds[*column].may_meet(ranges),
            Self::HasNull(column) => bounds[*column].may_have_null.clone(),
            Self::HasValue(column) => bounds[*column].may_have_value.clone(),
        }
    }
}
