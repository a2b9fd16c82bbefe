//! Rules out row groups and pages by what a file says of them: bounds, Bloom filters and dictionaries.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::{DataType as Arrow, TimeUnit};
use foldhash::HashSet;
use parquet::basic::{ColumnOrder, Type as Physical};
use parquet::file::page_index::column_index::ColumnIndexMetaData as PageBounds;

use super::parquet_writer::{decimal_from, ends};
use super::projection::Projection;
use crate::Result;
use crate::protocol::Column;
use crate::protocol::arrow::primitive_from_arrow;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::skipping::{Bounds, Extent, Key, Pruner};
use crate::storage::{ParquetFile, ParquetReader};

/// Where a file holds a column in the units and the order that the table has it in.
#[derive(Clone)]
pub(super) struct Leaf {
    position: usize,
    data_type: DataType,
}

impl Leaf {
    /// `only` has just this column.
    pub fn find(file: &ParquetFile, column: &Column, only: &Projection) -> Option<Self> {
        use DataType::*;
        let (wanted, [(position, arrow)]) = (column.data_type(), &only.typed_leaves(file)[..]) else { return None };
        let physical = file.leaves().get(*position)?.physical_type();
        let has_same_units = match (&primitive_from_arrow(arrow)?, wanted) {
            (Byte | Short | Integer | Long, Byte | Short | Integer | Long) | (Float, Double) | (String, Binary) => true,
            (Decimal { scale: stored, .. }, Decimal { scale, .. }) => stored == scale,
            (stored, _) => stored == wanted,
        };
        let is_in_millis = matches!(arrow, Arrow::Timestamp(TimeUnit::Millisecond, _));
        (has_same_units && !is_in_millis && physical != Physical::INT96)
            .then(|| Self { position: *position, data_type: wanted.clone() })
    }

    /// Old writers compared the bytes of strings and decimals as signed, and name no order.
    fn is_ordered(&self, file: &ParquetFile) -> bool {
        let order = file.metadata().file_metadata().column_order(self.position);
        matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_) | ColumnOrder::IEEE_754_TOTAL_ORDER)
    }

    /// Parquet stores short decimals as integers.
    fn value(&self, stored: Option<Value>) -> Option<Value> {
        match (stored?, &self.data_type) {
            (Value::Int(unscaled), DataType::Decimal { .. }) => Some(Value::Decimal(unscaled.into())),
            (value, _) => Some(value),
        }
    }

    pub fn in_group(&self, file: &ParquetFile, group: usize) -> Extent {
        let Some(stats) = file.chunk(group, self.position).statistics() else { return Extent::UNKNOWN };
        let is_integer = matches!(stats.physical_type(), Physical::INT32 | Physical::INT64);
        let is_sound = is_integer || (!stats.is_min_max_deprecated() && self.is_ordered(file));
        let [min, max] = ends(stats).map(|end| self.value(end).filter(|_| is_sound));
        let has_bounds = stats.min_bytes_opt().is_some();
        let may_have_value = has_bounds || file.value_count(group, self.position) != Some(0);
        Extent { min, max, may_have_null: stats.null_count_opt() != Some(0), may_have_value }
    }

    fn in_page(&self, bounds: &PageBounds, page: usize) -> Extent {
        // Some writers call a page null whose bounds they do not know.
        if bounds.is_null_page(page) {
            return Extent {
                may_have_value: bounds.null_count(page).is_none_or(|nulls| nulls <= 0),
                ..Extent::UNKNOWN
            };
        }
        let [min, max] = match bounds {
            PageBounds::INT32(it) => {
                [it.min_value(page), it.max_value(page)].map(|end| Some(Value::Int((*end?).into())))
            }
            PageBounds::INT64(it) => [it.min_value(page), it.max_value(page)].map(|end| Some(Value::Int(*end?))),
            PageBounds::FLOAT(it) => {
                [it.min_value(page), it.max_value(page)].map(|end| Some(Value::Float((*end?).into())))
            }
            PageBounds::DOUBLE(it) => [it.min_value(page), it.max_value(page)].map(|end| Some(Value::Float(*end?))),
            PageBounds::BYTE_ARRAY(it) => {
                [it.min_value(page), it.max_value(page)].map(|end| Some(Value::Bytes(end?.into())))
            }
            PageBounds::FIXED_LEN_BYTE_ARRAY(it) => {
                [it.min_value(page), it.max_value(page)].map(|end| end.map(decimal_from))
            }
            PageBounds::BOOLEAN(_) | PageBounds::INT96(_) => [None, None],
        };
        let (min, max) = (self.value(min), self.value(max));
        Extent { min, max, may_have_null: bounds.null_count(page) != Some(0), may_have_value: true }
    }

    /// False if a Bloom filter or a dictionary shows that a row group has none of the values.
    fn may_hold(&self, reader: &ParquetReader, group: usize, values: &[&Key]) -> Result<bool> {
        let stored = &reader.file.leaves()[self.position];
        // Equal floats can have different bits, so they are not looked up.
        let width = match stored.physical_type() {
            Physical::INT32 => Some(4),
            Physical::INT64 => Some(8),
            Physical::FIXED_LEN_BYTE_ARRAY if (1..=16).contains(&stored.type_length()) => {
                Some(stored.type_length() as usize)
            }
            Physical::BYTE_ARRAY => None,
            _ => return Ok(true),
        };
        // A number that is too large for the leaf is cut to another, which can only keep more.
        let encoded = |key: &&Key| match (key, width.unwrap_or(0)) {
            (Key::Bytes(bytes), _) => bytes.clone(),
            (Key::Number(number), width) if stored.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY => {
                number.to_be_bytes()[16 - width..].to_vec()
            }
            (Key::Number(number), width) => number.to_le_bytes()[..width].to_vec(),
        };
        let wanted: HashSet<Vec<u8>> = values.iter().map(encoded).collect();
        if let Some(filter) = reader.bloom_filter(group, self.position)? {
            return Ok(wanted.iter().any(|value| filter.check(&value[..])));
        }
        let Some(dictionary) = reader.whole_dictionary(group, self.position)? else { return Ok(true) };
        let mut rest = &dictionary[..];
        while !rest.is_empty() {
            let length = width.or_else(|| Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize));
            if length.and_then(|length| rest.split_off(..length)).is_none_or(|value| wanted.contains(value)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A pruner and the leaf, if any, of each of its columns in one file.
pub(super) struct Narrowing<'a> {
    pub reader: &'a ParquetReader,
    pub pruner: &'a Pruner,
    pub leaves: &'a [Option<Leaf>],
}

impl Narrowing<'_> {
    /// Those of a row group's `rows` that lie in a page where some row may pass. `None` if there is no such page.
    pub fn narrow(&self, group: usize, rows: BooleanBuffer) -> Result<Option<BooleanBuffer>> {
        let may_hold = &mut |column: usize, values: &[&Key]| {
            self.leaves[column].as_ref().map_or(Ok(true), |leaf| leaf.may_hold(self.reader, group, values))
        };
        let in_bounds = self.keep(1, |leaf, _| leaf.in_group(&self.reader.file, group)).value(0);
        if !(in_bounds && self.pruner.may_pass(may_hold)?) {
            return Ok(None);
        }
        Ok(Some(self.by_pages(group)?.map_or_else(|| rows.clone(), |pages| &pages & &rows)))
    }

    fn keep(&self, parts: usize, extent: impl Fn(&Leaf, usize) -> Extent) -> BooleanBuffer {
        let bounds = self.pruner.columns().iter().zip(self.leaves).map(|(column, leaf)| {
            let extents = (0..parts).map(|part| leaf.as_ref().map_or(Extent::UNKNOWN, |leaf| extent(leaf, part)));
            Arc::new(Bounds::from_extents(column.data_type(), extents.collect()))
        });
        self.pruner.keep(&bounds.collect::<Vec<_>>(), parts)
    }

    /// `None` if the pages tell nothing.
    fn by_pages(&self, group: usize) -> Result<Option<BooleanBuffer>> {
        let file = &self.reader.file;
        let ordered = self.leaves.iter().flatten().filter(|leaf| leaf.is_ordered(file));
        let positions: Vec<usize> = ordered.map(|leaf| leaf.position).collect();
        if positions.is_empty() || !self.pruner.tests_values() {
            return Ok(None);
        }
        let mut map = self.reader.page_map(group, &positions)?;
        map.retain(|_, index| index.page_locations().len() > 1);
        let bounds = self.reader.page_bounds(group, &map.keys().copied().collect::<Vec<_>>())?;
        map.retain(|leaf, index| {
            bounds.get(leaf).is_some_and(|it| it.num_pages() == index.page_locations().len() as u64)
        });
        // Each column has pages of its own, so the rows are cut wherever any page begins.
        let mut starts: Vec<i64> =
            map.values().flat_map(|it| it.page_locations()).map(|page| page.first_row_index).collect();
        starts.sort_unstable();
        starts.dedup();
        if starts.is_empty() {
            return Ok(None);
        }
        let kept =
            self.keep(starts.len(), |leaf, part| match map.get(&leaf.position).zip(bounds.get(&leaf.position)) {
                Some((index, bounds)) => {
                    let begun = index.page_locations().partition_point(|page| page.first_row_index <= starts[part]);
                    leaf.in_page(bounds, begun - 1)
                }
                None => leaf.in_group(file, group),
            });
        let mut rows = BooleanBufferBuilder::new(file.rows_in(group));
        for (part, is_kept) in kept.iter().enumerate() {
            let end = starts.get(part + 1).map_or(file.rows_in(group), |next| *next as usize);
            rows.append_n(end - rows.len(), is_kept);
        }
        Ok(Some(rows.finish()))
    }
}
