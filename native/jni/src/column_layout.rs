//! Tells the JVM where the buffers of a batch lie, so that it reads them in place. `NativeRows` has the format.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType as Arrow;

/// The addresses hold while the batch lives.
pub fn describe(batch: &RecordBatch) -> Vec<u8> {
    let mut numbers = Vec::new();
    batch.columns().iter().for_each(|column| append(column, &mut numbers));
    numbers.into_iter().flat_map(|number| (number as u64).to_le_bytes()).collect()
}

fn address<T>(values: &[T]) -> usize {
    values.as_ptr().expose_provenance()
}

fn append(array: &dyn Array, numbers: &mut Vec<usize>) {
    let (values, offsets, children): (_, _, Vec<&dyn Array>) = match array.data_type() {
        Arrow::Null => (0, 0, Vec::new()),
        Arrow::Boolean => {
            (address(array.as_boolean().values().values()), array.as_boolean().values().offset(), Vec::new())
        }
        Arrow::Binary => {
            let binary = array.as_binary::<i32>();
            (address(binary.value_data()), address(binary.value_offsets()), Vec::new())
        }
        Arrow::Struct(_) => (0, 0, array.as_struct().columns().iter().map(|field| &**field).collect()),
        Arrow::List(_) => {
            let list = array.as_list::<i32>();
            (0, address(list.value_offsets()), vec![list.values()])
        }
        Arrow::Map(..) => {
            let map = array.as_map();
            (0, address(map.value_offsets()), vec![map.keys(), map.values()])
        }
        // The copy shares the array's buffer, and begins at its first value.
        _ => (array.to_data().buffers().first().map_or(0, |values| address(values)), 0, Vec::new()),
    };
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    let (validity, first_bit) = nulls.map_or((0, 0), |nulls| (address(nulls.validity()), nulls.offset()));
    numbers.extend([array.logical_null_count(), validity, values, offsets, first_bit]);
    children.into_iter().for_each(|child| append(child, numbers));
}
