//! What is certain about one column in each of many files. Statistics are widened here by as much
//! as their writers are known to get them wrong.

use arrow_array::{Array, BinaryArray};
use arrow_buffer::BooleanBuffer;

use super::ranges::{Key, NAN_KEY, Ranges, float_key};
use super::statistics::ColumnStats;
use crate::protocol::Column;
use crate::protocol::evolution::type_changes;
use crate::protocol::schema::DataType;
use crate::protocol::value::{MICROS_PER_DAY, MICROS_PER_SECOND, TIMESTAMPS_AGREE_SINCE, Value};

/// The tag on files whose bounds Ochre computed, set where another writer's would be doubted.
pub(crate) const EXACT_BOUNDS_TAG: &str = "ochre.exactBounds";

/// Zone offsets had seconds until 1972, and some writers drop those from a bound.
const WHOLE_MINUTE_OFFSETS_SINCE: i64 = 3 * 366 * MICROS_PER_DAY;
/// Before 1583 a date's bound may be in the hybrid Julian calendar, as a timestamp's may before 1900.
const DATES_AGREE_SINCE: i64 = -141_349;

/// A double keeps this many digits of any number, and some writers pass their bounds through one.
const SAFE_IN_A_DOUBLE: i128 = 10i128.pow(15);

/// Whether a file with this bound would be doubted if it lacked [`EXACT_BOUNDS_TAG`].
pub(crate) fn needs_exact_tag(data_type: &DataType, bound: &Value) -> bool {
    match (data_type, bound) {
        (DataType::Decimal { .. }, Value::Decimal(unscaled)) => unscaled.abs() >= SAFE_IN_A_DOUBLE,
        (DataType::Timestamp, Value::Int(micros)) => *micros < WHOLE_MINUTE_OFFSETS_SINCE,
        (DataType::Date, Value::Int(days)) => *days < DATES_AGREE_SINCE,
        (_, value) => matches!(value, Value::Float(_)),
    }
}

/// Lowest and highest values. Where one is unknown, it is the extreme of its type.
enum Ends {
    Narrow(Vec<(i64, i64)>),
    Wide(Vec<(i128, i128)>),
    /// A null maximum is unknown.
    Bytes(Box<BinaryArray>, Box<BinaryArray>),
}

/// What a file says of one column in some of its rows.
#[derive(Clone)]
pub(crate) struct Extent {
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub may_have_null: bool,
    pub may_have_value: bool,
}

impl Extent {
    pub const UNKNOWN: Self = Self { min: None, max: None, may_have_null: true, may_have_value: true };
}

pub(crate) struct Bounds {
    ends: Ends,
    pub(super) may_have_null: BooleanBuffer,
    pub(super) may_have_value: BooleanBuffer,
    /// Files whose finite maximum may hide a NaN.
    may_hide_nan: Option<BooleanBuffer>,
}

impl Bounds {
    /// `is_exact` says of a file whether it has [`EXACT_BOUNDS_TAG`].
    pub fn from_stats(
        column: &Column,
        prefix_length: usize,
        mut stats: ColumnStats,
        row_counts: &[Option<i64>],
        is_exact: impl Fn(usize) -> bool,
    ) -> Self {
        let (field, files) = (&column.field, row_counts.len());
        let was_float = type_changes(field).iter().any(|(from, _)| *from == DataType::Float);
        for (file, (min, max)) in stats.min.iter_mut().zip(&mut stats.max).enumerate() {
            match field.data_type {
                DataType::Timestamp | DataType::TimestampNtz | DataType::Date => {
                    widen_time(&field.data_type, min, max, || is_exact(file));
                }
                DataType::Float | DataType::Double => widen_float(min, max, was_float),
                DataType::Decimal { .. } if !is_exact(file) => widen_decimal(min, max),
                DataType::String => widen_string(max, prefix_length),
                _ => {}
            }
        }
        let nulls = &stats.null_count;
        // Some writers count an empty array or map as null.
        let counts_truly = field.data_type.is_primitive();
        let is_all_null = |file: usize| counts_truly && nulls[file].is_some() && nulls[file] == row_counts[file];
        // Ochre 0.1.0 missed the nulls of an array or map that were those of the struct around it.
        let misses_nulls = !counts_truly && column.physical.len() > 1;
        let is_float = matches!(field.data_type, DataType::Float | DataType::Double);
        Self {
            ends: Ends::new(&field.data_type, stats.min.iter().zip(&stats.max)),
            may_have_null: BooleanBuffer::collect_bool(files, |file| misses_nulls || nulls[file] != Some(0)),
            may_have_value: BooleanBuffer::collect_bool(files, |file| !is_all_null(file)),
            may_hide_nan: is_float.then(|| BooleanBuffer::collect_bool(files, |file| !is_exact(file))),
        }
    }

    /// The bounds of a partition column: `texts` has its value in each partition, and `partitions`
    /// each file's position among those.
    pub fn from_partitions(data_type: &DataType, texts: &[Option<&str>], partitions: &[u32]) -> Self {
        let values: Vec<Option<Value>> = texts.iter().map(|text| Value::parse(data_type, (*text)?)).collect();
        let value = |file: usize| &values[partitions[file] as usize];
        let files = partitions.len();
        Self {
            ends: Ends::new(data_type, (0..files).map(|file| (value(file), value(file)))),
            // An engine may read text that does not parse here as a value or as null.
            may_have_null: BooleanBuffer::collect_bool(files, |file| value(file).is_none()),
            may_have_value: BooleanBuffer::collect_bool(files, |file| texts[partitions[file] as usize].is_some()),
            may_hide_nan: None,
        }
    }

    /// The bounds of the row groups or pages of a file, whose writers leave NaN out.
    pub fn from_extents(data_type: &DataType, mut extents: Vec<Extent>) -> Self {
        let is_nan = |end: &Option<Value>| end.as_ref().and_then(Value::as_float).is_some_and(f64::is_nan);
        for Extent { min, max, .. } in &mut extents {
            if is_nan(min) || is_nan(max) || (max.is_some() && min > max) {
                (*min, *max) = (None, None);
            }
        }
        let is_float = matches!(data_type, DataType::Float | DataType::Double);
        Self {
            ends: Ends::new(data_type, extents.iter().map(|extent| (&extent.min, &extent.max))),
            may_have_null: extents.iter().map(|extent| extent.may_have_null).collect(),
            may_have_value: extents.iter().map(|extent| extent.may_have_value).collect(),
            may_hide_nan: is_float.then(|| BooleanBuffer::new_set(extents.len())),
        }
    }

    /// No value of a file lies outside these two. Without a second, none is too high.
    pub(super) fn ends(&self, file: usize) -> (Key, Option<Key>) {
        let may_hide_nan = self.may_hide_nan.as_ref().is_some_and(|files| files.value(file));
        match &self.ends {
            Ends::Narrow(ends) => {
                (Key::Number(ends[file].0.into()), (!may_hide_nan).then_some(Key::Number(ends[file].1.into())))
            }
            Ends::Wide(ends) => (Key::Number(ends[file].0), Some(Key::Number(ends[file].1))),
            Ends::Bytes(min, max) => {
                (Key::Bytes(min.value(file).into()), max.is_valid(file).then(|| Key::Bytes(max.value(file).into())))
            }
        }
    }

    /// The files that may hold a value of the set.
    pub(super) fn may_meet(&self, ranges: &Ranges) -> BooleanBuffer {
        let files = self.may_have_value.len();
        let numbers = ranges.numbers();
        let mut meets = match &self.ends {
            Ends::Narrow(ends) => {
                BooleanBuffer::collect_bool(files, |file| numbers.meets(ends[file].0.into(), Some(ends[file].1.into())))
            }
            Ends::Wide(ends) => {
                BooleanBuffer::collect_bool(files, |file| numbers.meets(ends[file].0, Some(ends[file].1)))
            }
            Ends::Bytes(min, max) => {
                let ranges = ranges.bytes();
                BooleanBuffer::collect_bool(files, |file| {
                    ranges.meets(min.value(file), max.is_valid(file).then(|| max.value(file)))
                })
            }
        };
        if let Some(may_hide_nan) = self.may_hide_nan.as_ref().filter(|_| numbers.meets(NAN_KEY.into(), None)) {
            meets = &meets | may_hide_nan;
        }
        &meets & &self.may_have_value
    }

    /// A file's lowest and highest integer, where both are known. `Some(None)` if all are null.
    pub fn integer_extremes(&self, file: usize) -> Option<Option<(i64, i64)>> {
        match &self.ends {
            _ if !self.may_have_value.value(file) => Some(None),
            Ends::Narrow(ends) if ends[file].0 != i64::MIN && ends[file].1 != i64::MAX => Some(Some(ends[file])),
            _ => None,
        }
    }

    /// How far from zero a file's integers or unscaled decimals are at most, if that is known and fits.
    pub fn magnitude(&self, file: usize) -> Option<i64> {
        let (min, max) = match &self.ends {
            Ends::Wide(ends) if self.may_have_value.value(file) => {
                (ends[file].0.try_into().ok()?, ends[file].1.try_into().ok()?)
            }
            _ => self.integer_extremes(file)?.unwrap_or_default(),
        };
        Some(min.checked_abs()?.max(max.checked_abs()?))
    }

    pub fn memory_size(&self) -> usize {
        let ends = match &self.ends {
            Ends::Narrow(ends) => size_of_val(ends.as_slice()),
            Ends::Wide(ends) => size_of_val(ends.as_slice()),
            Ends::Bytes(min, max) => min.get_array_memory_size() + max.get_array_memory_size(),
        };
        ends + self.may_have_value.len() / 2 + size_of::<Self>()
    }
}

impl Ends {
    fn new<'a>(
        data_type: &DataType,
        ends: impl Iterator<Item = (&'a Option<Value>, &'a Option<Value>)> + Clone,
    ) -> Self {
        let narrow = |end: &Option<Value>| end.as_ref().and_then(|end| end.as_int().or(end.as_float().map(float_key)));
        let wide = |end: &Option<Value>| end.as_ref().and_then(Value::as_decimal);
        let bytes = |end: &'a Option<Value>| end.as_ref().and_then(Value::as_bytes);
        match data_type {
            DataType::String | DataType::Binary => Self::Bytes(
                Box::new(ends.clone().map(|(min, _)| Some(bytes(min).unwrap_or_default())).collect()),
                Box::new(ends.map(|(_, max)| bytes(max)).collect()),
            ),
            DataType::Decimal { .. } => Self::Wide(
                ends.map(|(min, max)| (wide(min).unwrap_or(i128::MIN), wide(max).unwrap_or(i128::MAX))).collect(),
            ),
            _ => Self::Narrow(
                ends.map(|(min, max)| (narrow(min).unwrap_or(i64::MIN), narrow(max).unwrap_or(i64::MAX))).collect(),
            ),
        }
    }
}

fn widen_time(data_type: &DataType, min: &mut Option<Value>, max: &mut Option<Value>, is_exact: impl Fn() -> bool) {
    // Bounds are cut down to milliseconds, the maximum too.
    let cut = if *data_type == DataType::Date { 0 } else { 999 };
    for (end, direction, cut) in [(min, -1, 0), (max, 1, cut)] {
        let Some(Value::Int(time)) = *end else { continue };
        let doubt = match data_type {
            _ if !needs_exact_tag(data_type, &Value::Int(time)) || is_exact() => Some(0),
            DataType::Timestamp if time >= TIMESTAMPS_AGREE_SINCE => Some(60 * MICROS_PER_SECOND),
            _ => None,
        };
        *end = doubt.map(|doubt| Value::Int(time.saturating_add(direction * doubt + cut)));
    }
}

fn widen_decimal(min: &mut Option<Value>, max: &mut Option<Value>) {
    for (end, outward) in [(min, -1), (max, 1)] {
        if let Some(Value::Decimal(unscaled)) = end {
            *unscaled = unscaled.saturating_add(outward * (unscaled.saturating_abs() / SAFE_IN_A_DOUBLE));
        }
    }
}

fn widen_float(min: &mut Option<Value>, max: &mut Option<Value>, was_float: bool) {
    // Writers that compare with NaN naively let it displace the true minimum.
    min.take_if(|min| min.as_float().is_some_and(f64::is_nan));
    // The digits of a float, read as a double, are near its value but not on it.
    for (end, outermost) in [(min, f64::min as fn(f64, f64) -> f64), (max, f64::max)] {
        if was_float && let Some(Value::Float(number)) = end {
            *number = outermost(*number, (*number as f32).into());
        }
    }
}

/// A maximum that may have been cut stands for every string that begins with it. Older writers mark
/// the cut with U+FFFD, which sorts below many characters, and others leave a bare prefix.
fn widen_string(max: &mut Option<Value>, prefix_length: usize) {
    let Some(Value::Bytes(bytes)) = max else { return };
    let marked = bytes.strip_suffix("\u{FFFD}".as_bytes()).map(<[u8]>::len);
    if marked.is_some() || bytes.len() >= prefix_length {
        bytes.truncate(marked.unwrap_or(bytes.len()));
        bytes.push(0xFF);
    }
}
