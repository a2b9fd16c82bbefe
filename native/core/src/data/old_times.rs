//! Refuses the dates and timestamps that the hybrid and the Gregorian calendar number differently.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, TimeUnit};
use parquet::basic::LogicalType;

use super::options::Writing;
use crate::{Error, ErrorClass, Result};

/// 15 October 1582.
const FIRST_AGREED_DAY: i32 = -141_427;
/// The start of 1900 in UTC. Until then the calendars' time zones differ too.
const FIRST_AGREED_MICROSECOND: i64 = -2_208_988_800_000_000;

pub(super) fn check(stored: &RecordBatch, writing: &Writing) -> Result<()> {
    let refuses_any = writing.refuses_old_dates || writing.refuses_old_timestamps;
    if refuses_any && stored.columns().iter().any(|column| has_refused(column, writing)) {
        let message = "The session refuses to write dates before 1582-10-15 or timestamps before 1900.";
        return Err(Error::invalid(ErrorClass::WRITE_ANCIENT_DATETIME, message));
    }
    Ok(())
}

/// Whether a leaf of this type, whose lowest value is given in days or microseconds, would fail [`check`].
pub(super) fn refuses(leaf: Option<&LogicalType>, lowest: Option<i64>, writing: &Writing) -> bool {
    match leaf {
        Some(LogicalType::Date) => writing.refuses_old_dates && lowest < Some(FIRST_AGREED_DAY.into()),
        Some(LogicalType::Timestamp(_)) => writing.refuses_old_timestamps && lowest < Some(FIRST_AGREED_MICROSECOND),
        _ => false,
    }
}

fn has_refused(array: &dyn Array, writing: &Writing) -> bool {
    // A slice of a list still holds the values of all the other rows.
    let among = |values: &dyn Array, offsets: &OffsetBuffer<i32>| {
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        has_refused(&values.slice(start, end - start), writing)
    };
    match array.data_type() {
        DataType::Date32 if writing.refuses_old_dates => {
            array.as_primitive::<Date32Type>().iter().flatten().any(|day| day < FIRST_AGREED_DAY)
        }
        DataType::Timestamp(TimeUnit::Microsecond, Some(_)) if writing.refuses_old_timestamps => {
            array.as_primitive::<TimestampMicrosecondType>().iter().flatten().any(|at| at < FIRST_AGREED_MICROSECOND)
        }
        DataType::Struct(_) => array.as_struct().columns().iter().any(|field| has_refused(field, writing)),
        DataType::List(_) => among(array.as_list::<i32>().values(), array.as_list::<i32>().offsets()),
        DataType::Map(..) => among(array.as_map().entries(), array.as_map().offsets()),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{ListArray, TimestampMicrosecondArray};

    use super::*;

    #[test]
    fn only_the_rows_of_a_slice_count() {
        let writing = Writing { refuses_old_dates: true, ..Writing::default() };
        let rows = [FIRST_AGREED_DAY - 1, FIRST_AGREED_DAY].map(|day| Some([None, Some(day)]));
        let lists = ListArray::from_iter_primitive::<Date32Type, _, _>(rows);
        assert!(has_refused(&lists.slice(0, 1), &writing));
        assert!(!has_refused(&lists.slice(1, 1), &writing));
    }

    #[test]
    fn a_timestamp_without_a_zone_has_one_calendar() {
        let writing = Writing { refuses_old_timestamps: true, ..Writing::default() };
        let old = TimestampMicrosecondArray::from(vec![FIRST_AGREED_MICROSECOND - 1]);
        assert!(!has_refused(&old, &writing));
        assert!(has_refused(&old.with_timezone("UTC"), &writing));
    }
}
