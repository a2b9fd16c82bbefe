//! A bounded description of the values that a join key takes, for pruning the other side.

use arrow_array::Array;

use super::predicate::{Predicate, parse_literal};
use super::ranges::Key;
use crate::protocol::arrow::value_at;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;

/// The most ranges that a summary keeps. With no more distinct keys than this, it is exact.
const MAX_RANGES: usize = 4096;
/// How many keys are gathered before they are folded into the ranges.
const MAX_PENDING: usize = 16 * MAX_RANGES;
/// A longer string is covered by the range of all that begin as it does.
const MAX_KEY_BYTES: usize = 128;

/// Covers every key with few ranges, split where the keys lie furthest apart. An outlying key
/// therefore gets a range of its own instead of stretching one over the whole table.
pub struct KeySummary {
    data_type: DataType,
    ranges: Vec<(Key, Key)>,
    has_null: bool,
    /// Some key has no short range.
    is_unbounded: bool,
}

impl KeySummary {
    /// `None` for types whose keys are not summarized.
    pub fn new(data_type: &DataType) -> Option<Self> {
        let is_summarized =
            data_type.is_primitive() && !matches!(data_type, DataType::Float | DataType::Double | DataType::Binary);
        is_summarized.then(|| Self {
            data_type: data_type.clone(),
            ranges: Vec::new(),
            has_null: false,
            is_unbounded: false,
        })
    }

    /// Takes more keys, in the Arrow type that [`to_arrow`](crate::protocol::arrow::to_arrow) gives.
    pub fn add(&mut self, keys: &dyn Array) {
        self.has_null |= keys.null_count() > 0;
        for key in (0..keys.len()).filter_map(|row| value_at(keys, row)).map(Key::from) {
            match covering(key) {
                Some(range) if self.ranges.last() == Some(&range) => {}
                Some(range) => self.ranges.push(range),
                None => self.is_unbounded = true,
            }
            if self.ranges.len() > MAX_PENDING {
                self.fold();
            }
        }
    }

    /// Takes on the keys of a predicate that another summary of the same column made.
    pub fn merge(&mut self, other: &Predicate) {
        let key = |text: &str| parse_literal(&self.data_type, text).map(Key::from);
        let parts = if let Predicate::Or(parts) = other { &parts[..] } else { &[] };
        let ranges: Option<Vec<_>> = match parts.first() {
            Some(Predicate::InRanges { ranges, .. }) => {
                ranges.iter().map(|(low, high)| key(low).zip(key(high))).collect()
            }
            _ => None,
        };
        self.is_unbounded |= ranges.is_none();
        self.has_null |= parts.len() > 1;
        self.ranges.extend(ranges.into_iter().flatten());
        if self.ranges.len() > MAX_PENDING {
            self.fold();
        }
    }

    /// True for each row whose `column` equals some key. With `null_matches`, null equals null.
    pub fn into_predicate(mut self, column: &[String], null_matches: bool) -> Predicate {
        self.fold();
        let literal = |key: Key| match (key, &self.data_type) {
            (Key::Bytes(bytes), _) => String::from_utf8(bytes).ok(),
            (Key::Number(unscaled), DataType::Decimal { .. }) => Value::Decimal(unscaled).format(&self.data_type),
            (Key::Number(flag), DataType::Boolean) => Some((flag != 0).to_string()),
            (Key::Number(number), _) => Some(number.to_string()),
        };
        let ranges: Option<_> = self.ranges.into_iter().map(|(low, high)| literal(low).zip(literal(high))).collect();
        let Some(ranges) = ranges.filter(|_| !self.is_unbounded) else { return Predicate::Unknown };
        let mut parts = vec![Predicate::InRanges { column: column.into(), ranges }];
        parts.extend((null_matches && self.has_null).then(|| Predicate::IsNull { column: column.into() }));
        Predicate::Or(parts)
    }

    fn fold(&mut self) {
        self.ranges.sort();
        self.join_where(|_, previous, next| next <= previous);
        if self.ranges.len() > MAX_RANGES {
            let gaps: Vec<_> = self
                .ranges
                .windows(2)
                .zip(1..)
                .map(|(pair, at)| (distance(&pair[0].1, &pair[1].0), scatter(at)))
                .collect();
            let narrowest_kept = *gaps.clone().select_nth_unstable(gaps.len() + 1 - MAX_RANGES).1;
            self.join_where(|gap, _, _| gaps[gap] < narrowest_kept);
        }
    }

    /// Joins neighbours for which `joins(position of the gap, end before it, start after it)` holds.
    fn join_where(&mut self, joins: impl Fn(usize, &Key, &Key) -> bool) {
        let mut gap = 0;
        self.ranges.dedup_by(|next, merged| {
            let is_joined = joins(gap, &merged.1, &next.0);
            gap += 1;
            if is_joined && next.1 > merged.1 {
                std::mem::swap(&mut next.1, &mut merged.1);
            }
            is_joined
        });
    }
}

/// The ends of a range that holds a key, neither of them long.
fn covering(key: Key) -> Option<(Key, Key)> {
    let Key::Bytes(bytes) = &key else { return Some((key.clone(), key)) };
    if bytes.len() <= MAX_KEY_BYTES {
        return Some((key.clone(), key));
    }
    let start = bytes[..MAX_KEY_BYTES].utf8_chunks().next()?.valid();
    let (at, raised) = start.char_indices().rev().find_map(|(at, last)| Some((at, (last..=char::MAX).nth(1)?)))?;
    Some((Key::Bytes(start.into()), Key::Bytes(format!("{}{raised}", &start[..at]).into())))
}

/// Breaks ties between equal gaps evenly over the keys, instead of favouring one end.
fn scatter(position: u64) -> u64 {
    position.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// Strings are further apart the earlier they differ.
fn distance(low: &Key, high: &Key) -> u128 {
    match (low, high) {
        (Key::Number(low), Key::Number(high)) => high.abs_diff(*low),
        (Key::Bytes(low), Key::Bytes(high)) => {
            let shared = low.iter().zip(high).take_while(|(a, b)| a == b).count();
            let next = |bytes: &[u8]| {
                (0..8).fold(0u64, |word, at| word << 8 | u64::from(*bytes.get(shared + at).unwrap_or(&0)))
            };
            u128::from(u32::MAX.saturating_sub(shared as u32)) << 64 | u128::from(next(high).abs_diff(next(low)))
        }
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::Int64Array;

    use super::*;

    #[test]
    fn a_long_key_lies_between_two_short_strings_that_are_valid() {
        for key in ["x", "é", "a€", "\u{D7FF}", "a\u{10FFFF}"].map(|part| part.repeat(5000)) {
            let Some((Key::Bytes(low), Key::Bytes(high))) = covering(Key::Bytes(key.clone().into())) else {
                panic!("no range")
            };
            let [low, high] = [low, high].map(|end| String::from_utf8(end).unwrap());
            assert!(low <= key && key <= high && low.len().max(high.len()) <= MAX_KEY_BYTES + 1);
        }
        assert!(covering(Key::Bytes(vec![0xFF; 5000])).is_none());
    }

    #[test]
    fn outliers_do_not_stretch_a_range_and_no_key_is_lost() {
        let keys: Vec<i64> = [5, 40_000_000].into_iter().chain((0..200_000).map(|n| 90_000_000 + n * 7)).collect();
        let mut summary = KeySummary::new(&DataType::Long).unwrap();
        summary.add(&Int64Array::from(keys.clone()));
        let Predicate::Or(parts) = summary.into_predicate(&[], false) else { panic!("no summary") };
        let [Predicate::InRanges { ranges, .. }] = &parts[..] else { panic!("no ranges") };
        let ranges: Vec<(i64, i64)> =
            ranges.iter().map(|(low, high)| (low.parse().unwrap(), high.parse().unwrap())).collect();
        assert!(ranges.len() <= MAX_RANGES);
        assert_eq!(ranges[..2], [(5, 5), (40_000_000, 40_000_000)]);
        assert!(keys.iter().all(|key| ranges[ranges.partition_point(|(_, high)| high < key)].0 <= *key));
    }
}
