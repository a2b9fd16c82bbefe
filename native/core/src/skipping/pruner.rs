//! A predicate bound to a table, applied to the bounds of many files at once.

use std::convert::Infallible;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;

use super::bounds::Bounds;
use super::generated::TimePartition;
use super::predicate::{Predicate, Tests};
use super::ranges::{Key, Ranges};
use super::value_set::counts_in_integers;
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
    tests_values: bool,
}

impl Pruner {
    pub fn new(predicate: &Predicate, table: &Definition) -> Result<Self> {
        let mut pruner = Self {
            columns: Vec::new(),
            time_partitions: TimePartition::all_of(table),
            tests: KEEP,
            tests_values: false,
        };
        pruner.tests = Tests::of(predicate, |part, negated| pruner.bind(part, negated, table))?;
        Ok(pruner)
    }

    /// The columns whose bounds [`Pruner::keep`] takes, in this order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// False if it asks of no column more than whether it is null.
    pub fn tests_values(&self) -> bool {
        self.tests_values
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

    /// Whether a row can pass, given which single values a column `may_hold`. That is only asked while it matters.
    pub fn may_pass(&self, may_hold: &mut impl FnMut(usize, &[&Key]) -> Result<bool>) -> Result<bool> {
        fn check(tests: &Tests<Test>, may_hold: &mut impl FnMut(usize, &[&Key]) -> Result<bool>) -> Result<bool> {
            match tests {
                Tests::All(parts) => parts.iter().try_fold(true, |all, part| Ok(all && check(part, may_hold)?)),
                Tests::Any(parts) => parts.iter().try_fold(false, |any, part| Ok(any || check(part, may_hold)?)),
                Tests::Leaf(Test::ValueIn(column, ranges)) => {
                    ranges.points().map_or(Ok(true), |values| may_hold(*column, &values))
                }
                Tests::Leaf(_) => Ok(true),
            }
        }
        check(&self.tests, may_hold)
    }

    /// The same is asked of each partition column that follows from this one.
    fn has_value_in(&mut self, column: Column, ranges: Ranges) -> Tests<Test> {
        let following = self.time_partitions.iter().filter(|generated| generated.time.physical == column.physical);
        let mut parts: Vec<_> =
            following.map(|generated| (generated.partition.clone(), generated.values_for(&ranges))).collect();
        parts.push((column, ranges));
        self.tests_values = true;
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
            (Predicate::InIntegers { values, .. }, data_type) if !negated && counts_in_integers(data_type) => {
                self.has_value_in(column, Ranges::covering(values))
            }
            (_, data_type) => match Ranges::passing(predicate, data_type) {
                Some(ranges) => self.has_value_in(column, if negated { ranges.complement() } else { ranges }),
                None => KEEP,
            },
        })
    }
}
