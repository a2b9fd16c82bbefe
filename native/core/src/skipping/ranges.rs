//! Sets of values as sorted ranges. Every comparison, list and prefix becomes one.

use std::cmp::Ordering;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use serde::{Deserialize, Serialize};

use super::predicate::{Comparison, Predicate, parse_literal};
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;

/// The most ranges that stand for a set of integers.
const MAX_COVERING: usize = 4096;

/// A value in the order that SQL gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Key {
    Number(i128),
    Bytes(Vec<u8>),
}

pub(super) const NAN_KEY: i64 = i64::MAX;

/// Orders floats as Spark does: the two zeros are equal, and NaN is above infinity.
pub(super) fn float_key(number: f64) -> i64 {
    match number.abs().to_bits() as i64 {
        _ if number.is_nan() => NAN_KEY,
        magnitude if number < 0.0 => -magnitude,
        magnitude => magnitude,
    }
}

impl From<Value> for Key {
    fn from(value: Value) -> Self {
        match value {
            Value::Int(number) => Self::Number(number.into()),
            Value::Decimal(unscaled) => Self::Number(unscaled),
            Value::Float(number) => Self::Number(float_key(number).into()),
            Value::Bytes(bytes) => Self::Bytes(bytes),
        }
    }
}

/// Ascending ranges that do not overlap.
#[derive(Clone, Debug)]
pub(super) struct Ranges<T = Key>(Vec<(Bound<T>, Bound<T>)>);

impl Ranges {
    /// Just the values that pass a test of one column. `None` if that cannot be said.
    pub fn passing(predicate: &Predicate, data_type: &DataType) -> Option<Self> {
        let key = |literal: &str| parse_literal(data_type, literal).map(Key::from);
        Some(match predicate {
            Predicate::Compare { op, value, .. } => match (op, key(value)?) {
                (Comparison::Equal, value) => Self::single(Included(value.clone()), Included(value)),
                (Comparison::Less, value) => Self::single(Unbounded, Excluded(value)),
                (Comparison::LessOrEqual, value) => Self::single(Unbounded, Included(value)),
                (Comparison::Greater, value) => Self::single(Excluded(value), Unbounded),
                (Comparison::GreaterOrEqual, value) => Self::single(Included(value), Unbounded),
            },
            Predicate::In { values, .. } => {
                Self::union(values.iter().map(|value| key(value).map(|key| (key.clone(), key))).collect::<Option<_>>()?)
            }
            Predicate::InRanges { ranges, .. } => {
                Self::union(ranges.iter().map(|(low, high)| key(low).zip(key(high))).collect::<Option<_>>()?)
            }
            Predicate::StartsWith { prefix, .. } if *data_type == DataType::String => Self::with_prefix(prefix),
            _ => return None,
        })
    }

    /// A few ranges that hold all of the integers, split where those lie furthest apart.
    pub fn covering(integers: &[i64]) -> Self {
        let mut sorted = integers.to_vec();
        sorted.sort_unstable();
        let mut gaps: Vec<u64> = sorted.windows(2).map(|pair| pair[1].abs_diff(pair[0])).collect();
        let widest_joined = gaps.len().checked_sub(MAX_COVERING).map_or(0, |at| *gaps.select_nth_unstable(at).1);
        let end = |number: i64| Included(Key::Number(number.into()));
        let runs = sorted.chunk_by(|low, high| high.abs_diff(*low) <= widest_joined);
        Self(runs.map(|run| (end(run[0]), end(run[run.len() - 1]))).collect())
    }

    /// The values, if each range has just one.
    pub fn points(&self) -> Option<Vec<&Key>> {
        let point = |range| match range {
            &(Included(ref low), Included(ref high)) if low == high => Some(low),
            _ => None,
        };
        self.0.iter().map(point).collect()
    }

    /// The first and last of each range, as far as 64 bits reach.
    pub fn spans(&self) -> Vec<(i64, i64)> {
        let inner = |end: Bound<i128>, inward: i128, extreme: i64| match end {
            Included(number) => number,
            Excluded(number) => number.saturating_add(inward),
            Unbounded => extreme.into(),
        };
        let span = |(low, high)| {
            let first = inner(low, 1, i64::MIN).max(i64::MIN.into());
            let last = inner(high, -1, i64::MAX).min(i64::MAX.into());
            (first <= last).then_some((first as i64, last as i64))
        };
        self.numbers().0.into_iter().filter_map(span).collect()
    }

    pub fn single(low: Bound<Key>, high: Bound<Key>) -> Self {
        Self(vec![(low, high)])
    }

    /// The union of ranges that include their ends.
    pub fn union(mut ranges: Vec<(Key, Key)>) -> Self {
        ranges.retain(|(low, high)| low <= high);
        ranges.sort_unstable();
        ranges.dedup_by(|next, merged| {
            let overlaps = next.0 <= merged.1;
            if overlaps && next.1 > merged.1 {
                std::mem::swap(&mut next.1, &mut merged.1);
            }
            overlaps
        });
        Self(ranges.into_iter().map(|(low, high)| (Included(low), Included(high))).collect())
    }

    pub fn with_prefix(prefix: &str) -> Self {
        let mut above = prefix.as_bytes().to_vec();
        // UTF-8 has no byte 0xFF, so the last byte can always grow.
        let high = above.last_mut().map(|last| *last += 1).map_or(Unbounded, |()| Excluded(Key::Bytes(above)));
        Self::single(Included(Key::Bytes(prefix.into())), high)
    }

    pub fn complement(self) -> Self {
        let flip = |end| match end {
            Included(key) => Some(Excluded(key)),
            Excluded(key) => Some(Included(key)),
            Unbounded => None,
        };
        let (mut gaps, mut start) = (Vec::new(), Some(Unbounded));
        for (low, high) in self.0 {
            gaps.extend(start.zip(flip(low)));
            start = flip(high);
        }
        gaps.extend(start.map(|start| (start, Unbounded)));
        Self(gaps)
    }

    /// Where rising functions of integers take these ranges: one for their first values and one for
    /// their last. An end that its function cannot place becomes unbounded.
    pub fn image(&self, of_first: impl Fn(i128) -> Option<i128>, of_last: impl Fn(i128) -> Option<i128>) -> Self {
        let inner = |end: Bound<i128>, inward: i128| match end {
            Included(number) => Some(number),
            Excluded(number) => number.checked_add(inward),
            Unbounded => None,
        };
        let ranges = self.numbers().0.into_iter().map(|(low, high)| {
            let first = inner(low, 1).and_then(&of_first).unwrap_or(i128::MIN);
            let last = inner(high, -1).and_then(&of_last).unwrap_or(i128::MAX);
            (Key::Number(first), Key::Number(last))
        });
        Self::union(ranges.collect())
    }

    pub fn numbers(&self) -> Ranges<i128> {
        self.typed(|key| if let Key::Number(number) = key { *number } else { 0 })
    }

    pub fn bytes(&self) -> Ranges<&[u8]> {
        self.typed(|key| if let Key::Bytes(bytes) = key { bytes.as_slice() } else { &[] })
    }

    pub fn holds_bytes(&self, value: &[u8]) -> bool {
        let order = |end: &Key| if let Key::Bytes(bytes) = end { bytes.as_slice().cmp(value) } else { Ordering::Less };
        let ends_below = |(_, high): &(Bound<Key>, Bound<Key>)| match high {
            Included(high) => order(high).is_lt(),
            Excluded(high) => order(high).is_le(),
            Unbounded => false,
        };
        self.0.get(self.0.partition_point(ends_below)).is_some_and(|(low, _)| match low {
            Included(low) => order(low).is_le(),
            Excluded(low) => order(low).is_lt(),
            Unbounded => true,
        })
    }

    fn typed<'a, T>(&'a self, convert: impl Fn(&'a Key) -> T + Copy) -> Ranges<T> {
        Ranges(self.0.iter().map(|(low, high)| (low.as_ref().map(convert), high.as_ref().map(convert))).collect())
    }
}

impl<T: Ord + Copy> Ranges<T> {
    /// Whether a value of the set lies between `min` and `max`. No `max` means no limit.
    #[inline]
    pub fn meets(&self, min: T, max: Option<T>) -> bool {
        let ends_below_min = |(_, high): &(Bound<T>, Bound<T>)| match high {
            Included(high) => *high < min,
            Excluded(high) => *high <= min,
            Unbounded => false,
        };
        match (self.0.get(self.0.partition_point(ends_below_min)), max) {
            (None, _) => false,
            (Some((Included(low), _)), Some(max)) => *low <= max,
            (Some((Excluded(low), _)), Some(max)) => *low < max,
            (Some(_), _) => true,
        }
    }
}
