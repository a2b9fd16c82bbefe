//! File statistics, in the JSON of commits and in the structs of checkpoints.

mod parse;
mod render;

use arrow_array::{Array, ArrayRef};

pub(crate) use parse::{is_wide, parse_json, row_count};
pub(crate) use render::{FileStats, LeafStats, Prefix, struct_to_json, widened_for_deletes};

use crate::protocol::Column;
use crate::protocol::arrow::{descend, primitive_from_arrow, to_arrow, value_at};
use crate::protocol::evolution::is_widening;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;

pub(crate) const ROW_COUNT: &str = "numRecords";
pub(crate) const MIN: &str = "minValues";
pub(crate) const MAX: &str = "maxValues";
/// The key, in a file's statistics, of each column's count of nulls.
pub const NULL_COUNT: &str = "nullCount";
pub(crate) const TIGHT_BOUNDS: &str = "tightBounds";

/// One column's statistics in each of many files, as recorded. `None` is unknown.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ColumnStats {
    pub min: Vec<Option<Value>>,
    pub max: Vec<Option<Value>>,
    pub null_count: Vec<Option<i64>>,
}

/// Whether files record a minimum and maximum for this type.
pub fn has_bounds(data_type: &DataType) -> bool {
    data_type.is_primitive() && !matches!(data_type, DataType::Boolean | DataType::Binary)
}

impl ColumnStats {
    pub fn extend(&mut self, more: Self) {
        self.min.extend(more.min);
        self.max.extend(more.max);
        self.null_count.extend(more.null_count);
    }

    /// Cuts to `files` files, or fills up with ones of which nothing is known.
    pub fn resize(&mut self, files: usize) {
        self.min.resize(files, None);
        self.max.resize(files, None);
        self.null_count.resize(files, None);
    }

    /// Takes a column from a checkpoint's `stats_parsed`, which may predate the column or its type.
    pub fn from_struct(stats: &ArrayRef, column: &Column) -> Self {
        let part = |name: &str| descend(descend(stats, &[name])?, &column.physical);
        let ends = |name: &str| match part(name).and_then(|ends| in_type(ends, column.data_type())) {
            Some(ends) => (0..ends.len()).map(|file| value_at(&ends, file)).collect(),
            None => vec![None; stats.len()],
        };
        Self { min: ends(MIN), max: ends(MAX), null_count: counts(part(NULL_COUNT), stats.len()) }
    }
}

pub(crate) fn counts(array: Option<&ArrayRef>, files: usize) -> Vec<Option<i64>> {
    (0..files).map(|file| value_at(array?, file)?.as_int()).collect()
}

fn in_type(ends: &ArrayRef, wanted: &DataType) -> Option<ArrayRef> {
    use DataType::{Timestamp, TimestampNtz};
    match (&primitive_from_arrow(ends.data_type()).filter(|_| has_bounds(wanted))?, wanted) {
        (Timestamp | TimestampNtz, Timestamp | TimestampNtz) => Some(ends.clone()),
        (stored, _) if stored == wanted => Some(ends.clone()),
        (stored, _) if is_widening(stored, wanted) => arrow_cast::cast(ends, &to_arrow(wanted)).ok(),
        _ => None,
    }
}
