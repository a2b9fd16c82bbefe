//! A set of values in the form that tests a whole column fastest.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType as Arrow;

use super::ranges::{Ranges, float_key};
use crate::protocol::schema::DataType;
use crate::{Error, Result};

/// So few values are compared faster than they are looked up.
const FEW_SPANS: usize = 4;
/// A bitmap of integers may have this many bits, or [`BITS_PER_INTEGER`] for each if that is more.
const SMALL_BITMAP: u64 = 1 << 23;
const BITS_PER_INTEGER: u64 = 16;

/// Whether the values of a type are whole numbers of some unit.
pub(super) fn counts_in_integers(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Byte | Short | Integer | Long | Date | Timestamp | TimestampNtz)
}

pub(super) enum ValueSet {
    /// The first and last key of each range.
    Spans(Vec<(i64, i64)>),
    /// A bit for each number from the lowest on.
    Dense {
        lowest: i64,
        bits: Vec<u64>,
    },
    /// A bit for each hash, which rules most others out before the search.
    Sparse {
        sorted: Vec<i64>,
        bits: Vec<u64>,
    },
    Decimals(Ranges<i128>),
    Bytes(Ranges),
}

fn has_bit(bits: &[u64], at: u64) -> bool {
    bits.get((at / 64) as usize).is_some_and(|word| word >> (at % 64) & 1 == 1)
}

/// A position among `words` times 64 bits.
fn slot(key: i64, words: usize) -> u64 {
    ((u128::from(key.cast_unsigned().wrapping_mul(0x9E37_79B9_7F4A_7C15)) * (64 * words as u128)) >> 64) as u64
}

impl ValueSet {
    pub fn new(ranges: Ranges, data_type: &DataType) -> Self {
        match data_type {
            DataType::String | DataType::Binary => Self::Bytes(ranges),
            DataType::Decimal { precision: 19.., .. } => Self::Decimals(ranges.numbers()),
            _ => match ranges.spans() {
                spans if spans.len() > FEW_SPANS && spans.iter().all(|(first, last)| first == last) => {
                    Self::of_integers(&spans.iter().map(|(only, _)| *only).collect::<Vec<_>>())
                }
                spans => Self::Spans(spans),
            },
        }
    }

    pub fn of_integers(integers: &[i64]) -> Self {
        let (Some(&lowest), Some(highest)) = (integers.iter().min(), integers.iter().max()) else {
            return Self::Spans(Vec::new());
        };
        let bitmap = |words: usize, position: &dyn Fn(i64) -> u64| {
            let mut bits = vec![0u64; words];
            integers.iter().map(|key| position(*key)).for_each(|at| bits[(at / 64) as usize] |= 1 << (at % 64));
            bits
        };
        let (width, room) = (highest.abs_diff(lowest), BITS_PER_INTEGER * integers.len() as u64);
        if width < room.max(SMALL_BITMAP) {
            return Self::Dense { lowest, bits: bitmap(width as usize / 64 + 1, &|key| key.abs_diff(lowest)) };
        }
        let (mut sorted, words) = (integers.to_vec(), room as usize / 64 + 1);
        sorted.sort_unstable();
        Self::Sparse { sorted, bits: bitmap(words, &|key| slot(key, words)) }
    }

    /// Which values are in it. What it says of a null has no meaning.
    pub fn holds(&self, array: &dyn Array) -> Result<BooleanBuffer> {
        let mismatch = || Error::misuse("A column to filter by has another type than the table's.");
        match self {
            Self::Spans(spans) => match spans[..] {
                [(first, last)] => {
                    test_keys(array, |key| key.wrapping_sub(first).cast_unsigned() <= last.abs_diff(first))
                }
                _ => test_keys(array, |key| {
                    spans.get(spans.partition_point(|(_, last)| *last < key)).is_some_and(|(first, _)| *first <= key)
                }),
            },
            Self::Dense { lowest, bits } => {
                test_keys(array, |key| key >= *lowest && has_bit(bits, key.abs_diff(*lowest)))
            }
            Self::Sparse { sorted, bits } => {
                test_keys(array, |key| has_bit(bits, slot(key, bits.len())) && sorted.binary_search(&key).is_ok())
            }
            Self::Decimals(ranges) => test::<Decimal128Type>(array, |unscaled| ranges.meets(unscaled, Some(unscaled))),
            Self::Bytes(ranges) => array
                .as_binary_opt::<i32>()
                .map(|values| BooleanBuffer::collect_bool(values.len(), |row| ranges.holds_bytes(values.value(row)))),
        }
        .ok_or_else(mismatch)
    }
}

fn test<T: ArrowPrimitiveType>(array: &dyn Array, passes: impl Fn(T::Native) -> bool) -> Option<BooleanBuffer> {
    let values = array.as_primitive_opt::<T>()?.values();
    // Words of a known length let the compiler test many values at once.
    let word =
        |values: &[T::Native]| values.iter().rev().fold(0u64, |word, value| word << 1 | u64::from(passes(*value)));
    let (whole, rest) = values.as_chunks::<64>();
    let words: Vec<u64> = whole.iter().map(|values| word(values)).chain([word(rest)]).collect();
    Some(BooleanBuffer::new(words.into(), 0, values.len()))
}

/// Tests the number that orders each value as SQL does.
fn test_keys(array: &dyn Array, passes: impl Fn(i64) -> bool) -> Option<BooleanBuffer> {
    match array.data_type() {
        Arrow::Boolean => {
            let flags = array.as_boolean();
            Some(BooleanBuffer::collect_bool(flags.len(), |row| passes(flags.value(row).into())))
        }
        Arrow::Int8 => test::<Int8Type>(array, |value| passes(value.into())),
        Arrow::Int16 => test::<Int16Type>(array, |value| passes(value.into())),
        Arrow::Int32 => test::<Int32Type>(array, |value| passes(value.into())),
        Arrow::Date32 => test::<Date32Type>(array, |value| passes(value.into())),
        Arrow::Int64 => test::<Int64Type>(array, passes),
        Arrow::Float32 => test::<Float32Type>(array, |value| passes(float_key(value.into()))),
        Arrow::Float64 => test::<Float64Type>(array, |value| passes(float_key(value))),
        Arrow::Decimal128(..) => test::<Decimal128Type>(array, |unscaled| passes(unscaled as i64)),
        _ => test::<TimestampMicrosecondType>(array, passes),
    }
}
