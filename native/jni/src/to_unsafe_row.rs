//! Turns Arrow arrays into Spark's `UnsafeRow`s, whose layout [`crate::unsafe_row`] describes.

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType as Arrow;
use ochre_core::protocol::arrow::{value_at, variant_fields};
use ochre_core::protocol::value::Value;
use ochre_core::{Error, Result};

use crate::unsafe_row::null_words;

/// Each row follows its length, as a little-endian 32-bit number.
pub fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for row in 0..batch.num_rows() {
        let start = out.len();
        out.extend([0; 4]);
        fields(batch.columns(), row, &mut out);
        let length = i32::try_from(out.len() - start - 4).map_err(|_| Error::limit("A row is larger than 2 GiB."))?;
        out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }
    Ok(out)
}

fn fields(columns: &[ArrayRef], row: usize, out: &mut Vec<u8>) {
    cells(out.len(), columns.iter().map(|column| (&**column, row)), 8, out);
}

fn elements(values: &dyn Array, out: &mut Vec<u8>) {
    let holder = out.len();
    out.extend((values.len() as u64).to_le_bytes());
    let width = match values.data_type() {
        Arrow::Boolean => 1,
        other => other.primitive_width().unwrap_or(8).min(8),
    };
    cells(holder, (0..values.len()).map(|at| (values, at)), width, out);
}

/// The null bits, slots and long values of the row or array that begins at `holder`.
fn cells<'a>(
    holder: usize,
    values: impl ExactSizeIterator<Item = (&'a dyn Array, usize)>,
    width: usize,
    out: &mut Vec<u8>,
) {
    let bits = out.len();
    let slots = bits + null_words(values.len());
    out.resize(slots + (width * values.len()).next_multiple_of(8), 0);
    for (position, (array, row)) in values.enumerate() {
        // An array of the null type has no bitmap to say so.
        if array.is_null(row) || array.data_type().is_null() {
            out[bits + position / 8] |= 1 << (position % 8);
            continue;
        }
        let word = in_slot(array, row).unwrap_or_else(|| {
            let start = out.len();
            append(array, row, out);
            let length = out.len() - start;
            out.resize(start + length.next_multiple_of(8), 0);
            ((start - holder) as u64) << 32 | length as u64
        });
        out[slots + width * position..][..width].copy_from_slice(&word.to_le_bytes()[..width]);
    }
}

/// The bits of a value that fits its slot.
fn in_slot(array: &dyn Array, row: usize) -> Option<u64> {
    match array.data_type() {
        Arrow::Binary | Arrow::Decimal128(19.., _) => None,
        Arrow::Float32 => Some(array.as_primitive::<Float32Type>().value(row).to_bits().into()),
        _ => match value_at(array, row)? {
            Value::Int(number) => Some(number.cast_unsigned()),
            Value::Decimal(unscaled) => Some(unscaled as u64),
            Value::Float(number) => Some(number.to_bits()),
            Value::Bytes(_) => None,
        },
    }
}

fn append(array: &dyn Array, row: usize, out: &mut Vec<u8>) {
    match array.data_type() {
        Arrow::Binary => out.extend_from_slice(array.as_binary::<i32>().value(row)),
        Arrow::Struct(parts) if *parts == variant_fields() => {
            let [value, metadata] = [0, 1].map(|part| array.as_struct().column(part).as_binary::<i32>().value(row));
            out.extend([&(value.len() as u32).to_le_bytes(), value, metadata].concat());
        }
        Arrow::Struct(_) => fields(array.as_struct().columns(), row, out),
        Arrow::List(_) => elements(&array.as_list::<i32>().value(row), out),
        Arrow::Map(..) => {
            let (entries, start) = (array.as_map().value(row), out.len());
            out.extend([0; 8]);
            elements(entries.column(0), out);
            let key_bytes = (out.len() - start - 8) as u64;
            out[start..start + 8].copy_from_slice(&key_bytes.to_le_bytes());
            elements(entries.column(1), out);
        }
        _ => out.extend(value_at(array, row).and_then(|value| value.as_decimal()).unwrap_or(0).to_be_bytes()),
    }
}
