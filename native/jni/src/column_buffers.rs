//! Turns the columns of one of Spark's batches into Arrow arrays.
//!
//! All numbers are little-endian. A batch begins with its number of rows, in 32 bits. Each column then has a byte
//! that says whether it has nulls, a byte for each row that is 1 for a null if so, and its values. A boolean takes a
//! byte, and a decimal the 64 bits of its digits. Strings and binaries are a 32-bit offset for each row and for the
//! end, and then their bytes. The columns that Spark had to compute follow as `UnsafeRow`s.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, PrimitiveArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType as Arrow, SchemaRef};
use ochre_core::protocol::arrow::to_arrow_schema;
use ochre_core::protocol::schema::StructType;
use ochre_core::{Error, Result};

use crate::unsafe_row;

pub struct ColumnBuffers {
    all: SchemaRef,
    comes_as_column: Vec<bool>,
    computed: (StructType, SchemaRef),
}

fn malformed() -> Error {
    Error::misuse("The columns are not laid out as their schema says.")
}

impl ColumnBuffers {
    pub fn new((schema, all): (&StructType, &SchemaRef), as_columns: &[u32]) -> Self {
        let comes_as_column: Vec<bool> =
            (0..schema.fields.len() as u32).map(|at| as_columns.binary_search(&at).is_ok()).collect();
        let others = schema.fields.iter().zip(&comes_as_column).filter(|(_, is_column)| !**is_column);
        let computed = StructType { fields: others.map(|(field, _)| field.clone()).collect() };
        let arrow = to_arrow_schema(&computed);
        Self { all: all.clone(), comes_as_column, computed: (computed, arrow) }
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<RecordBatch> {
        let (count, rest) = bytes.split_first_chunk().ok_or_else(malformed)?;
        let mut unread = Unread { rows: u32::from_le_bytes(*count) as usize, bytes: rest };
        let fields = self.all.fields().iter().zip(&self.comes_as_column);
        let given = fields.filter(|(_, is_column)| **is_column).map(|(field, _)| unread.column(field.data_type()));
        let mut given = given.collect::<Result<Vec<_>>>()?.into_iter();
        let computed = unsafe_row::decode(unread.bytes, &self.computed.0, &self.computed.1)?;
        let mut computed = computed.columns().iter().cloned();
        let columns =
            self.comes_as_column.iter().filter_map(|is_column| if *is_column { given.next() } else { computed.next() });
        Ok(RecordBatch::try_new(self.all.clone(), columns.collect())?)
    }
}

struct Unread<'a> {
    rows: usize,
    bytes: &'a [u8],
}

impl<'a> Unread<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.bytes.split_off(..length).ok_or_else(malformed)
    }

    fn column(&mut self, data_type: &Arrow) -> Result<ArrayRef> {
        let flags = if self.take(1)? == [0] { None } else { Some(self.take(self.rows)?) };
        let nulls = flags.map(|flags| NullBuffer::new(BooleanBuffer::collect_bool(flags.len(), |row| flags[row] == 0)));
        match data_type {
            Arrow::Boolean => {
                let values = self.take(self.rows)?;
                Ok(Arc::new(BooleanArray::new(
                    BooleanBuffer::collect_bool(values.len(), |row| values[row] != 0),
                    nulls,
                )))
            }
            Arrow::Int8 => self.numbers::<Int8Type, 1>(data_type, nulls, i8::from_le_bytes),
            Arrow::Int16 => self.numbers::<Int16Type, 2>(data_type, nulls, i16::from_le_bytes),
            Arrow::Int32 => self.numbers::<Int32Type, 4>(data_type, nulls, i32::from_le_bytes),
            Arrow::Date32 => self.numbers::<Date32Type, 4>(data_type, nulls, i32::from_le_bytes),
            Arrow::Int64 => self.numbers::<Int64Type, 8>(data_type, nulls, i64::from_le_bytes),
            Arrow::Timestamp(..) => self.numbers::<TimestampMicrosecondType, 8>(data_type, nulls, i64::from_le_bytes),
            Arrow::Float32 => self.numbers::<Float32Type, 4>(data_type, nulls, f32::from_le_bytes),
            Arrow::Float64 => self.numbers::<Float64Type, 8>(data_type, nulls, f64::from_le_bytes),
            Arrow::Decimal128(..=18, _) => {
                self.numbers::<Decimal128Type, 8>(data_type, nulls, |bytes| i64::from_le_bytes(bytes).into())
            }
            Arrow::Binary => {
                let offsets: Vec<i32> =
                    self.take(4 * (self.rows + 1))?.as_chunks().0.iter().map(|it| i32::from_le_bytes(*it)).collect();
                if offsets[0] != 0 || !offsets.is_sorted() {
                    return Err(malformed());
                }
                let values = Buffer::from_slice_ref(self.take(offsets[self.rows] as usize)?);
                Ok(Arc::new(BinaryArray::try_new(OffsetBuffer::new(offsets.into()), values, nulls)?))
            }
            _ => Err(malformed()),
        }
    }

    fn numbers<T: ArrowPrimitiveType, const N: usize>(
        &mut self,
        data_type: &Arrow,
        nulls: Option<NullBuffer>,
        read: impl Fn([u8; N]) -> T::Native,
    ) -> Result<ArrayRef> {
        let values: Vec<T::Native> = self.take(N * self.rows)?.as_chunks().0.iter().map(|bytes| read(*bytes)).collect();
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type.clone())))
    }
}
