//! Turns Spark's `UnsafeRow`s into Arrow arrays, a column at a time.
//!
//! A row is a null bit for each field in 8-byte words, an 8-byte slot for each field, and then what
//! does not fit a slot, which the slot locates as `offset << 32 | length`. An array is its length, null
//! bits, and slots as wide as the element. A map is the byte length of its key array, that array, and
//! the value array. A variant is the length of its value, the value, and the metadata.

use std::cell::Cell as Flag;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, ListArray, MapArray, NullArray, PrimitiveArray, RecordBatch,
    RecordBatchOptions, StructArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType as Arrow, Fields, SchemaRef};
use ochre_core::protocol::arrow::to_arrow;
use ochre_core::protocol::schema::{DataType, StructType};
use ochre_core::{Error, ErrorClass, Result};

/// Where a value's slot is, and where the row or array that holds it begins.
#[derive(Clone, Copy)]
struct Cell {
    holder: u32,
    slot: u32,
}

/// No slot is at zero, since the buffer begins with a length.
const NULL: Cell = Cell { holder: 0, slot: 0 };

/// `bytes` are rows, each after its length as a little-endian 32-bit number.
pub fn decode(bytes: &[u8], schema: &StructType, arrow: &SchemaRef) -> Result<RecordBatch> {
    let malformed = || Error::misuse("The rows are not laid out as their schema says.");
    let is_malformed = Flag::new(i32::try_from(bytes.len()).is_err());
    let (rows, mut starts, mut next) = (Rows(bytes, &is_malformed), Vec::new(), 0);
    let least = null_words(schema.fields.len()) + 8 * schema.fields.len();
    while next < bytes.len() {
        let length = u32::from_le_bytes(rows.fixed(next)) as usize;
        if length < least || next + 4 + length > bytes.len() || is_malformed.get() {
            return Err(malformed());
        }
        starts.push(next as u32 + 4);
        next += 4 + length;
    }
    let columns = rows.fields(&starts, schema);
    if is_malformed.get() {
        return Err(malformed());
    }
    let options = RecordBatchOptions::new().with_row_count(Some(starts.len()));
    Ok(RecordBatch::try_new_with_options(arrow.clone(), columns?, &options)?)
}

/// The bytes, and whether anything pointed outside them. Such a read gives zeros, which keeps errors
/// out of the loops over cells.
#[derive(Clone, Copy)]
struct Rows<'a>(&'a [u8], &'a Flag<bool>);

pub fn null_words(count: usize) -> usize {
    8 * count.div_ceil(64)
}

fn nulls(cells: &[Cell]) -> Option<NullBuffer> {
    cells
        .iter()
        .any(|cell| cell.slot == 0)
        .then(|| BooleanBuffer::collect_bool(cells.len(), |at| cells[at].slot != 0).into())
}

impl<'a> Rows<'a> {
    fn or_malformed<T>(self, found: Option<T>, instead: T) -> T {
        found.unwrap_or_else(|| {
            self.1.set(true);
            instead
        })
    }

    fn fixed<const N: usize>(self, at: usize) -> [u8; N] {
        self.or_malformed(self.0.get(at..).and_then(<[u8]>::first_chunk).copied(), [0; N])
    }

    fn is_null(self, bits: usize, position: usize) -> bool {
        self.fixed::<1>(bits + position / 8)[0] & (1 << (position % 8)) != 0
    }

    /// Where a value that does not fit its slot begins, and its length. Zeros for a null.
    fn extent(self, cell: Cell) -> (usize, usize) {
        let word = if cell.slot == 0 { 0 } else { u64::from_le_bytes(self.fixed(cell.slot as usize)) };
        (cell.holder as usize + (word >> 32) as usize, word as u32 as usize)
    }

    fn bytes(self, cell: Cell) -> &'a [u8] {
        let (start, length) = self.extent(cell);
        self.or_malformed(self.0.get(start..start + length), &[])
    }

    /// The columns of the rows that begin at `starts`, where zero is a null row.
    fn fields(self, starts: &[u32], schema: &StructType) -> Result<Vec<ArrayRef>> {
        let (slots, mut cells) = (null_words(schema.fields.len()), Vec::with_capacity(starts.len()));
        let columns = schema.fields.iter().enumerate().map(|(position, field)| {
            cells.clear();
            cells.extend(starts.iter().map(|&holder| match holder == 0 || self.is_null(holder as usize, position) {
                true => NULL,
                false => Cell { holder, slot: holder.wrapping_add((slots + 8 * position) as u32) },
            }));
            self.column(&cells, field.data_type.stored())
        });
        columns.collect()
    }

    fn column(self, cells: &[Cell], data_type: &DataType) -> Result<ArrayRef> {
        let starts = || cells.iter().map(|cell| self.extent(*cell).0);
        Ok(match (data_type, to_arrow(data_type)) {
            (DataType::Boolean, _) => Arc::new(BooleanArray::new(
                BooleanBuffer::collect_bool(cells.len(), |at| self.fixed(cells[at].slot as usize) != [0]),
                nulls(cells),
            )),
            (DataType::Byte, arrow) => self.primitives::<Int8Type, 1>(cells, arrow, i8::from_le_bytes),
            (DataType::Short, arrow) => self.primitives::<Int16Type, 2>(cells, arrow, i16::from_le_bytes),
            (DataType::Integer, arrow) => self.primitives::<Int32Type, 4>(cells, arrow, i32::from_le_bytes),
            (DataType::Date, arrow) => self.primitives::<Date32Type, 4>(cells, arrow, i32::from_le_bytes),
            (DataType::Long, arrow) => self.primitives::<Int64Type, 8>(cells, arrow, i64::from_le_bytes),
            (DataType::Timestamp | DataType::TimestampNtz, arrow) => {
                self.primitives::<TimestampMicrosecondType, 8>(cells, arrow, i64::from_le_bytes)
            }
            (DataType::Float, arrow) => self.primitives::<Float32Type, 4>(cells, arrow, f32::from_le_bytes),
            (DataType::Double, arrow) => self.primitives::<Float64Type, 8>(cells, arrow, f64::from_le_bytes),
            (DataType::Decimal { precision: ..=18, .. }, arrow) => {
                self.primitives::<Decimal128Type, 8>(cells, arrow, |bytes| i64::from_le_bytes(bytes).into())
            }
            (DataType::Decimal { .. }, arrow) => {
                let values = cells.iter().map(|cell| from_big_endian(self.bytes(*cell))).collect();
                Arc::new(PrimitiveArray::<Decimal128Type>::new(values, nulls(cells)).with_data_type(arrow))
            }
            (DataType::String | DataType::Binary, _) => {
                self.binary(cells.iter().map(|cell| self.bytes(*cell)), nulls(cells))
            }
            (DataType::Variant, Arrow::Struct(fields)) => {
                let parts = cells.iter().map(|cell| match self.bytes(*cell).split_first_chunk() {
                    Some((length, rest)) => {
                        self.or_malformed(rest.split_at_checked(u32::from_le_bytes(*length) as usize), (&[], &[]))
                    }
                    None => (&[][..], &[][..]),
                });
                let columns = vec![
                    self.binary(parts.clone().map(|part| part.0), None),
                    self.binary(parts.map(|part| part.1), None),
                ];
                Arc::new(StructArray::try_new(fields, columns, nulls(cells))?)
            }
            (DataType::Struct(inner), Arrow::Struct(fields)) => {
                let columns = self.fields(&starts().map(|start| start as u32).collect::<Vec<_>>(), inner)?;
                Arc::new(StructArray::try_new_with_length(fields, columns, nulls(cells), cells.len())?)
            }
            (DataType::Array { element, .. }, Arrow::List(field)) => {
                let (offsets, elements) = self.elements(starts(), element.stored())?;
                Arc::new(ListArray::try_new(field, offsets, elements, nulls(cells))?)
            }
            (DataType::Map { key, value, .. }, Arrow::Map(field, _)) => {
                let after = |start: usize, skip: usize| if start == 0 { 0 } else { start + 8 + skip };
                let (offsets, keys) = self.elements(starts().map(|start| after(start, 0)), key.stored())?;
                let values = starts().map(|start| after(start, u32::from_le_bytes(self.fixed(start)) as usize));
                let parts = if let Arrow::Struct(parts) = field.data_type() { parts.clone() } else { Fields::empty() };
                let entries = StructArray::try_new(parts, vec![keys, self.elements(values, value.stored())?.1], None)?;
                Arc::new(MapArray::try_new(field, offsets, entries, nulls(cells), false)?)
            }
            (DataType::Void, _) => Arc::new(NullArray::new(cells.len())),
            _ => {
                return Err(Error::unsupported(
                    ErrorClass::DELTA_UNSUPPORTED_DATA_TYPES,
                    format!("Ochre cannot write the type {data_type}."),
                ));
            }
        })
    }

    /// A null reads the buffer's first bytes, which are there and which nobody looks at.
    fn primitives<T: ArrowPrimitiveType, const N: usize>(
        self,
        cells: &[Cell],
        arrow: Arrow,
        read: impl Fn([u8; N]) -> T::Native,
    ) -> ArrayRef {
        let values: Vec<T::Native> = cells.iter().map(|cell| read(self.fixed(cell.slot as usize))).collect();
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls(cells)).with_data_type(arrow))
    }

    /// The elements of the arrays that begin at `starts`, where zero is a null array.
    fn elements(
        self,
        starts: impl Iterator<Item = usize>,
        element: &DataType,
    ) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
        let width = match element {
            DataType::Boolean | DataType::Byte => 1,
            DataType::Short => 2,
            DataType::Integer | DataType::Date | DataType::Float => 4,
            _ => 8,
        };
        let mut cells = Vec::new();
        let offsets = OffsetBuffer::from_lengths(starts.map(|start| {
            let count = if start == 0 { 0 } else { u32::from_le_bytes(self.fixed(start)) as usize };
            // No two elements share a slot, so a wrong count cannot size a buffer.
            let count = self.or_malformed(Some(count).filter(|count| width * (cells.len() + count) <= self.0.len()), 0);
            let slots = start + 8 + null_words(count);
            let cell = |at: usize| {
                if self.is_null(start + 8, at) {
                    NULL
                } else {
                    Cell { holder: start as u32, slot: (slots + width * at) as u32 }
                }
            };
            cells.extend((0..count).map(cell));
            count
        }));
        Ok((offsets, self.column(&cells, element)?))
    }

    fn binary(self, values: impl Iterator<Item = &'a [u8]> + Clone, nulls: Option<NullBuffer>) -> ArrayRef {
        // No two values share their bytes.
        let mut room = self.0.len();
        let offsets = OffsetBuffer::<i32>::from_lengths(values.clone().map(|value| {
            let length = self.or_malformed(Some(value.len()).filter(|length| *length <= room), 0);
            room -= length;
            length
        }));
        let mut bytes = Vec::with_capacity(self.0.len() - room);
        values.zip(offsets.lengths()).for_each(|(value, length)| bytes.extend_from_slice(&value[..length]));
        Arc::new(BinaryArray::new(offsets, bytes.into(), nulls))
    }
}

fn from_big_endian(bytes: &[u8]) -> i128 {
    let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
    bytes.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte))
}
