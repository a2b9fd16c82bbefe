//! Sets of values as sorted ranges. Every comparison, list and prefix becomes one.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use crate::protocol::value::Value;

/// A value in the order that SQL gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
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
