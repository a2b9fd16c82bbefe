//! What a data file's footer tells without a row being read.

use arrow_schema::{DataType as Arrow, Fields, TimeUnit};
use parquet::basic::Type as Physical;
use serde::{Deserialize, Serialize};

use super::agreement;
use super::conform::Conformer;
use super::file_writer::in_type;
use super::layout::{CHANGE_TYPE_COLUMN, Layout};
use super::parquet_writer::{ends, observe};
use crate::Result;
use crate::protocol::Column;
use crate::protocol::actions::Add;
use crate::protocol::arrow::primitive_from_arrow;
use crate::protocol::column_mapping::Mode;
use crate::protocol::evolution::is_widening;
use crate::protocol::features::Feature;
use crate::protocol::schema::{DataType, StructType};
use crate::skipping::statistics::{FileStats, LeafStats, has_bounds};
use crate::storage::ParquetFile;

/// How a file's columns differ from the table's.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Drift {
    pub has_dropped_columns: bool,
    pub has_narrower_types: bool,
    /// See [`ParquetFile::is_unportable`].
    pub is_unportable: bool,
}

pub(crate) struct Footer<'a> {
    layout: &'a Layout,
    file: ParquetFile,
}

impl<'a> Footer<'a> {
    pub fn open(layout: &'a Layout, add: &Add) -> Result<Self> {
        let target = &layout.target;
        let file = ParquetFile::open(&*target.storage, &target.root.resolve(&add.path), add.size.max(0) as u64)?;
        Ok(Self { layout, file })
    }

    pub fn drift(&self) -> Drift {
        let mut drift = Drift { is_unportable: self.file.is_unportable(), ..Drift::default() };
        self.compare_fields(self.file.schema().fields(), &self.layout.rows, &mut drift);
        drift
    }

    fn compare_fields(&self, present: &Fields, wanted: &StructType, drift: &mut Drift) {
        let matcher = Conformer { by_id: self.layout.target.definition.mapping == Mode::Id };
        // Some writers leave the change feed's column in data files.
        let mut is_known: Vec<bool> = present.iter().map(|field| field.name() == CHANGE_TYPE_COLUMN).collect();
        for (field, position) in wanted.fields.iter().zip(matcher.positions(present, wanted)) {
            let Some(position) = position else { continue };
            is_known[position] = true;
            self.compare_types(present[position].data_type(), &field.data_type, drift);
        }
        drift.has_dropped_columns |= is_known.contains(&false);
    }

    fn compare_types(&self, present: &Arrow, wanted: &DataType, drift: &mut Drift) {
        match (present, wanted.stored()) {
            (Arrow::Struct(fields), DataType::Struct(inner)) => self.compare_fields(fields, inner, drift),
            (Arrow::List(field), DataType::Array { element, .. }) => {
                self.compare_types(field.data_type(), element, drift);
            }
            (Arrow::Map(entries, _), DataType::Map { key, value, .. }) => {
                let Arrow::Struct(parts) = entries.data_type() else { return };
                parts.iter().zip([key, value]).for_each(|(part, own)| self.compare_types(part.data_type(), own, drift));
            }
            (present, wanted) => {
                let stored = primitive_from_arrow(present);
                drift.has_narrower_types |=
                    stored.is_some_and(|stored| stored != *wanted && is_widening(&stored, wanted));
            }
        }
    }

    /// The JSON of an `add`'s statistics, with only those figures that hold whoever wrote the file.
    pub fn statistics(&self) -> String {
        let columns = self.layout.stats.iter().filter_map(|(column, _)| Some((column, self.leaf_stats(column)?)));
        let stats = FileStats {
            rows: self.file.row_groups().map(|group| self.file.rows_in(group) as i64).sum(),
            columns: columns.collect(),
            prefix: self.layout.prefix,
            states_tightness: self.layout.target.definition.supports(Feature::DeletionVectors),
        };
        stats.to_json()
    }

    /// The same, if that is all that reading the rows would tell.
    pub fn whole_statistics(&self) -> Option<String> {
        let Layout { read, target, stats, .. } = self.layout;
        // The leaves are found by name here.
        let is_understood = !read.maps_by_id && agreement::check(&self.file, read, &target.options.reading).is_ok();
        let rows = self.file.metadata().file_metadata().num_rows();
        let is_whole = |column: &Column| {
            self.leaf_stats(column).is_some_and(|LeafStats { min, max, null_count }| {
                let needs_no_bounds =
                    !has_bounds(column.data_type()) || column.field.is_collated() || null_count == Some(rows);
                null_count.is_some() && (needs_no_bounds || (min.is_some() && max.is_some()))
            })
        };
        (is_understood && stats.iter().all(|(column, _)| is_whole(column))).then(|| self.statistics())
    }

    fn leaf_stats(&self, column: &Column) -> Option<LeafStats> {
        let leaf = self.file.leaves().iter().position(|leaf| leaf.path().parts() == column.physical)?;
        let mut seen = LeafStats { null_count: Some(0), ..LeafStats::default() };
        let mut has_bounds = self.has_sound_bounds(column);
        for group in self.file.row_groups().filter(|group| self.file.rows_in(*group) > 0) {
            let chunk = self.file.metadata().row_group(group).columns().get(leaf)?;
            observe(&mut seen, chunk);
            // Old writers compared the bytes of strings and decimals as signed.
            let is_bounded = chunk.statistics().is_some_and(|stats| {
                let is_integer = matches!(stats.physical_type(), Physical::INT32 | Physical::INT64);
                (is_integer || !stats.is_min_max_deprecated()) && ends(stats).iter().all(Option::is_some)
            });
            has_bounds &= is_bounded || self.file.value_count(group, leaf) == Some(0);
        }
        let is_stored_as_bytes = self.file.leaves()[leaf].physical_type() == Physical::BYTE_ARRAY;
        if !has_bounds || (is_stored_as_bytes && *column.data_type() != DataType::String) {
            (seen.min, seen.max) = (None, None);
        }
        column.data_type().is_primitive().then(|| in_type(seen, column.data_type()))
    }

    /// Footers leave NaN out, and give times in the file's own unit and calendar.
    fn has_sound_bounds(&self, column: &Column) -> bool {
        let whole = Arrow::Struct(self.file.schema().fields().clone());
        let stored = column.physical.iter().try_fold(&whole, |parent, name| match parent {
            Arrow::Struct(fields) => Some(fields.find(name)?.1.data_type()),
            _ => None,
        });
        stored.is_some_and(|stored| {
            let is_sound = match stored {
                Arrow::Float32 | Arrow::Float64 => false,
                Arrow::Date32 | Arrow::Timestamp(TimeUnit::Microsecond, _) => {
                    agreement::has_legacy_times(&self.file) != Some(true)
                }
                Arrow::Timestamp(..) => false,
                _ => true,
            };
            is_sound && primitive_from_arrow(stored).as_ref() == Some(column.data_type())
        })
    }
}
