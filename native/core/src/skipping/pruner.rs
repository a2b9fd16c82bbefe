//! A predicate bound to a table, applied to the bounds of many files at once.

use std::convert::Infallible;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;

use super::bounds::Bounds;
use super::generated::TimePartition;
use super::predicate::{Comparison, Predicate, Tests, parse_literal};
use super::ranges::{Key, Ranges};
use crate::Result;
use crate::protocol::schema::DataType;
use crate::protocol::{Column, Definition};

/// Each names a column by its position in [`Pruner::columns`]. None can be negated: "may be true" says
/// nothing of the opposite.
enum Test {
    ValueIn(usize, Ranges),
    Null(usize),
    Value(usize),
}

const KEEP: Tests<Test> = Tests::TRUE;

pub(crate) struct Pruner {
    columns: Vec<Column>,
    time_partitions: Vec<TimePartition>,
    tests: Tests<Test>,
}

impl Pruner {
    pub fn new(predicate: &Predicate, table: &Definition) -> Result<Self> {
        let mut pruner = Self { columns: Vec::new(), time_partitions: TimePartition::all_of(table), tests: KEEP };
        pruner.tests = Tests::of(predicate, |part, negated| pruner.bind(part, negated, table))?;
        Ok(pruner)
    }

    /// The columns whose bounds [`Pruner::keep`] takes, in this order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Which of `files` files may hold a row that passes.
    pub fn keep(&self, bounds: &[Arc<Bounds>], files: usize) -> BooleanBuffer {
        let Ok(kept) = self.tests.passing::<Infallible>(files, &|test| {
            Ok(match test {
                Test::ValueIn(column, ranges) => bounds[*column].may_meet(ranges),
                Test::Null(column) => bounds[*column].may_have_null.clone(),
                Test::Value(column) => bounds[*column].may_have_value.clone(),
            })
        });
        kept
    }

    /// The same is asked of each partition column that follows from this one.
    fn has_value_in(&mut self, column: Column, ranges: Ranges) -> Tests<Test> {
        let following = self.time_partitions.iter().filter(|generated| generated.time.physical == column.physical);
        let mut parts: Vec<_> =
            following.map(|generated| (generated.partition.clone(), generated.values_for(&ranges))).collect();
        parts.push((column, ranges));
        let test = |(column, ranges)| Tests::Leaf(Test::ValueIn(self.position(column), ranges));
        Tests::All(parts.into_iter().map(test).collect())
    }

    fn position(&mut self, column: Column) -> usize {
        self.columns.iter().position(|known| known.physical == column.physical).unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }

    fn bind(&mut self, predicate: &Predicate, negated: bool, table: &Definition) -> Result<Tests<Test>> {
        let Some(path) = predicate.column() else { return Ok(KEEP) };
        let column = table.require_column(path)?;
        Ok(match (predicate, column.data_type()) {
            (_, DataType::Struct(_) | DataType::UserDefined { .. } | DataType::Unknown(_)) => KEEP,
            (Predicate::IsNull { .. }, _) if negated => Tests::Leaf(Test::Value(self.position(column))),
            (Predicate::IsNull { .. }, _) => Tests::Leaf(Test::Null(self.position(column))),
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
