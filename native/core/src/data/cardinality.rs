//! Guesses from a file's first rows which leaves a dictionary would only slow down.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use foldhash::{HashSet, HashSetExt};

/// With more values than this, a dictionary saves little, and hashing into it costs more than all
/// else that the encoder does. Spark's own writer gives its dictionary up at about the same number.
const MANY_VALUES: usize = 32 << 10;
const SAMPLE: std::ops::Range<usize> = 512..2048;

/// For each Parquet leaf in order, whether it seems to have many values.
pub(super) fn has_many_values(rows: &RecordBatch) -> Vec<bool> {
    let mut found = Vec::new();
    rows.columns().iter().for_each(|column| visit_leaves(column, &mut found));
    found
}

fn visit_leaves(array: &ArrayRef, found: &mut Vec<bool>) {
    match array.data_type() {
        DataType::Struct(_) => array.as_struct().columns().iter().for_each(|field| visit_leaves(field, found)),
        DataType::List(_) => visit_leaves(array.as_list::<i32>().values(), found),
        DataType::Map(..) => {
            [array.as_map().keys(), array.as_map().values()].into_iter().for_each(|part| visit_leaves(part, found));
        }
        _ => found.push(array.len() >= SAMPLE.start && is_diverse(array)),
    }
}

fn is_diverse(leaf: &ArrayRef) -> bool {
    let (data, rows) = (leaf.to_data(), (0..leaf.len()).filter(|row| leaf.is_valid(*row)).take(SAMPLE.end));
    let values: Vec<&[u8]> = match (leaf.as_binary_opt::<i32>(), leaf.data_type().primitive_width(), data.buffers()) {
        (Some(strings), ..) => rows.map(|row| strings.value(row)).collect(),
        (_, Some(width), [values]) => rows.map(|row| &values[(data.offset() + row) * width..][..width]).collect(),
        _ => return false,
    };
    let mut distinct = HashSet::with_capacity(values.len());
    let repeats = values.iter().filter(|value| !distinct.insert(**value)).count();
    // Of n draws from d values, about n² / 2d repeat an earlier one.
    values.len() >= SAMPLE.start && 2 * MANY_VALUES * repeats < values.len().pow(2)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{BinaryArray, Int64Array};
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn verdicts(values: &[i64]) -> Vec<bool> {
        let numbers = Int64Array::from(values.to_vec());
        let texts = BinaryArray::from_iter_values(values.iter().map(i64::to_string));
        let columns: [(&str, ArrayRef); 2] = [("n", Arc::new(numbers)), ("t", Arc::new(texts))];
        has_many_values(&RecordBatch::try_from_iter(columns).unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4,
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_a_large_sample_with_few_repeats_counts(
            of_many in vec(0..1_000_000i64, 4000),
            of_few in vec(0..10_000i64, 4000),
            small in vec(0..1_000_000i64, 1..=500),
        ) {
            prop_assert_eq!(verdicts(&of_many), [true; 2]);
            prop_assert_eq!(verdicts(&of_few), [false; 2]);
            prop_assert_eq!(verdicts(&small), [false; 2]);
        }
    }
}
