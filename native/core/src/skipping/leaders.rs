//! The first few rows by one column, and what can no longer be among them.

use std::cmp::Reverse;
use std::ops::Bound::{Included, Unbounded};

use arrow_array::RecordBatch;
use arrow_buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use super::ranges::{Key, Ranges};
use super::row_filter::{column_at, compares_as_stored};
use super::value_set::ValueSet;
use crate::Result;
use crate::protocol::arrow::value_at;
use crate::protocol::{Column, Definition};

/// With more rows wanted than this, keeping track of them costs more memory than a scan should take.
const MAX_LEADERS: u64 = 10_000;
/// A longer key is not counted, which only lets more rows through.
const MAX_KEY_BYTES: usize = 256;

/// A query wants only its first rows by a column. It sorts them itself, so it can be given others too.
#[derive(Clone, Debug)]
pub struct TopRows {
    /// The column's path.
    pub column: Vec<String>,
    /// Whether the highest values come first.
    pub is_descending: bool,
    /// Whether nulls come before all values.
    pub nulls_first: bool,
    /// How many it wants.
    pub rows: u64,
}

/// A place in the order of some [`TopRows`]. A lower one comes earlier.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank(Place);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Place {
    BeforeValues,
    Rising(Key),
    Falling(Reverse<Key>),
    AfterValues,
}

impl TopRows {
    /// `None` unless the core orders that column as SQL does.
    pub(crate) fn column_in(&self, table: &Definition) -> Option<Column> {
        table
            .column(&self.column)
            .filter(|column| column.data_type().is_primitive() && compares_as_stored(column, table))
    }

    fn of_null(&self) -> Place {
        if self.nulls_first { Place::BeforeValues } else { Place::AfterValues }
    }

    fn of_value(&self, key: Key) -> Place {
        if self.is_descending { Place::Falling(Reverse(key)) } else { Place::Rising(key) }
    }

    /// The earliest and the latest place that a row of a file can have.
    pub(crate) fn reach(&self, bounds: &Bounds, file: usize) -> (Rank, Rank) {
        let (lowest, highest) = bounds.ends(file);
        let unlimited = if self.is_descending { Place::BeforeValues } else { Place::AfterValues };
        let values = [self.of_value(lowest), highest.map_or(unlimited, |key| self.of_value(key))];
        let mut places: Vec<Place> = values.into_iter().filter(|_| bounds.may_have_value.value(file)).collect();
        places.extend(bounds.may_have_null.value(file).then(|| self.of_null()));
        let (earliest, latest) = (places.iter().min().cloned(), places.into_iter().max());
        (Rank(earliest.unwrap_or(Place::AfterValues)), Rank(latest.unwrap_or(Place::AfterValues)))
    }
}

/// The best rows that one task has met so far.
pub(crate) struct Leaders {
    pub top: TopRows,
    pub column: Column,
    places: Vec<Place>,
    /// That of the last of the wanted rows, once there were enough. Rows that tie with it stay.
    cutoff: Option<Place>,
}

impl Leaders {
    pub fn new(top: TopRows, table: &Definition) -> Option<Self> {
        let column = top.column_in(table).filter(|_| (1..=MAX_LEADERS).contains(&top.rows))?;
        Some(Self { top, column, places: Vec::new(), cutoff: None })
    }

    /// Whether a row at this place can still be among the first.
    pub fn admits(&self, Rank(place): &Rank) -> bool {
        self.cutoff.as_ref().is_none_or(|cutoff| place <= cutoff)
    }

    /// Which of the rows can.
    pub fn admitted(&self, rows: &RecordBatch) -> Result<BooleanBuffer> {
        let (array, present) = column_at(rows, &self.column.physical)?;
        let values = match self.cutoff.clone() {
            None | Some(Place::AfterValues) => return Ok(BooleanBuffer::new_set(rows.num_rows())),
            Some(Place::BeforeValues) => return Ok(!&present),
            Some(Place::Rising(key)) => Ranges::single(Unbounded, Included(key)),
            Some(Place::Falling(Reverse(key))) => Ranges::single(Included(key), Unbounded),
        };
        let admitted = &ValueSet::new(values, self.column.data_type()).holds(array)? & &present;
        Ok(if self.top.nulls_first { &admitted | &!&present } else { admitted })
    }

    /// Counts the `chosen` rows, each of which must pass all of the query's filters.
    pub fn count(&mut self, rows: &RecordBatch, chosen: &BooleanBuffer) -> Result<()> {
        let (array, present) = column_at(rows, &self.column.physical)?;
        for row in chosen.set_indices() {
            match present.value(row).then(|| value_at(array, row)).flatten().map(Key::from) {
                Some(Key::Bytes(bytes)) if bytes.len() > MAX_KEY_BYTES => {}
                Some(key) => self.places.push(self.top.of_value(key)),
                None => self.places.push(self.top.of_null()),
            }
        }
        let last = self.top.rows as usize - 1;
        if self.places.len() > last {
            self.cutoff = Some(self.places.select_nth_unstable(last).1.clone());
            self.places.truncate(last + 1);
        }
        Ok(())
    }
}
