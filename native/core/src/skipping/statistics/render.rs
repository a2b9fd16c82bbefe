//! Writes statistics as the JSON that `add` actions carry.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{MAX, MIN, NULL_COUNT, ROW_COUNT, TIGHT_BOUNDS, has_bounds};
use crate::protocol::arrow::{primitive_from_arrow, value_at};
use crate::protocol::schema::DataType;
use crate::protocol::value::{Value, format_timestamp};
use crate::protocol::{Column, to_json};

/// How many characters follow those that a file's values share, to tell it from its neighbours.
const TELLING_CHARACTERS: usize = 16;
const MAX_GROWN_PREFIX: usize = 256;

/// What was seen of one column in one file. A float's maximum is NaN if any value is.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LeafStats {
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub null_count: Option<i64>,
}

/// How much of a string its bounds keep.
#[derive(Clone, Copy)]
pub(crate) struct Prefix {
    /// About how many characters.
    pub length: usize,
    /// Whether to keep more where all of a file's values begin alike.
    pub may_grow: bool,
}

impl Prefix {
    fn length_for(self, stats: &LeafStats) -> usize {
        let (Some(Value::Bytes(min)), Some(Value::Bytes(max)), true) = (&stats.min, &stats.max, self.may_grow) else {
            return self.length;
        };
        let shared = valid_prefix(min).0.chars().zip(valid_prefix(max).0.chars()).take_while(|(a, b)| a == b).count();
        (shared + TELLING_CHARACTERS).min(MAX_GROWN_PREFIX).max(self.length)
    }
}

pub(crate) struct FileStats<'a> {
    pub rows: i64,
    pub columns: Vec<(&'a Column, LeafStats)>,
    pub prefix: Prefix,
    /// Only tables that may have deletion vectors say whether their bounds are tight.
    pub states_tightness: bool,
}

/// JSON whose numbers stay as text, so that decimals keep their digits.
#[derive(Serialize)]
#[serde(untagged)]
enum Node {
    Scalar(Box<RawValue>),
    Object(IndexMap<String, Node>),
}

impl Node {
    fn set<'a>(&mut self, path: impl IntoIterator<Item = &'a str>, json: Option<String>) {
        let Some(scalar) = json.and_then(|json| RawValue::from_string(json).ok()) else { return };
        let leaf = path.into_iter().try_fold(self, |node, key| match node {
            Self::Object(entries) => Some(entries.entry(key.into()).or_insert_with(|| Self::Object(IndexMap::new()))),
            Self::Scalar(_) => None,
        });
        if let Some(leaf) = leaf {
            *leaf = Self::Scalar(scalar);
        }
    }
}

impl FileStats<'_> {
    pub fn to_json(&self) -> String {
        let mut root = Node::Object(IndexMap::new());
        root.set([ROW_COUNT], Some(self.rows.to_string()));
        for part in [MIN, MAX, NULL_COUNT] {
            for (column, stats) in &self.columns {
                let bound = |end: &Option<Value>, cut: fn(&[u8], usize) -> Option<String>| match end.as_ref()? {
                    _ if !has_bounds(column.data_type()) || column.field.is_collated() => None,
                    Value::Bytes(bytes) => cut(bytes, self.prefix.length_for(stats)).map(|text| to_json(&text)),
                    value => scalar_json(value, column.data_type()),
                };
                let json = match part {
                    MIN => bound(&stats.min, string_below),
                    MAX => bound(&stats.max, string_above),
                    _ => stats.null_count.map(|count| count.to_string()),
                };
                root.set([part].into_iter().chain(column.physical.iter().map(String::as_str)), json);
            }
        }
        root.set([TIGHT_BOUNDS], self.states_tightness.then(|| "true".into()));
        to_json(&root)
    }
}

fn scalar_json(value: &Value, data_type: &DataType) -> Option<String> {
    Some(match (value, data_type) {
        (Value::Int(micros), DataType::Timestamp) => to_json(&(format_timestamp(*micros, 'T', 3)? + "Z")),
        (Value::Int(micros), DataType::TimestampNtz) => to_json(&format_timestamp(*micros, 'T', 3)?),
        (Value::Float(number), _) if !number.is_finite() => to_json(&value.format(data_type)?),
        (_, DataType::Date | DataType::String) => to_json(&value.format(data_type)?),
        _ => value.format(data_type)?,
    })
}

/// The text before any bytes that are not UTF-8, and whether that is all of it.
fn valid_prefix(bytes: &[u8]) -> (&str, bool) {
    bytes.utf8_chunks().next().map_or(("", true), |chunk| (chunk.valid(), chunk.invalid().is_empty()))
}

fn string_below(bytes: &[u8], length: usize) -> Option<String> {
    Some(valid_prefix(bytes).0.chars().take(length).collect())
}

/// A short string that is no lower than `bytes`: a prefix, closed by a character above the next one.
fn string_above(bytes: &[u8], length: usize) -> Option<String> {
    let (text, is_whole) = valid_prefix(bytes);
    let mut units = 0;
    for (at, next) in text.char_indices() {
        if units >= length && next != char::MAX {
            return Some(format!("{}{}", &text[..at], if next < '\u{7F}' { '\u{7F}' } else { char::MAX }));
        }
        units += next.len_utf16();
        if units > 2 * length {
            return None;
        }
    }
    is_whole.then(|| text.into())
}

/// One file's `stats_parsed` as JSON, for checkpoints that have no other form.
pub(crate) fn struct_to_json(stats: &ArrayRef, file: usize) -> Option<String> {
    fn node(array: &ArrayRef, file: usize) -> Option<Node> {
        let Some(parts) = array.as_struct_opt() else {
            let json = scalar_json(&value_at(array, file)?, &primitive_from_arrow(array.data_type())?)?;
            return RawValue::from_string(json).ok().map(Node::Scalar);
        };
        let entries = parts.fields().iter().zip(parts.columns());
        let entries = entries.filter_map(|(field, part)| Some((field.name().clone(), node(part, file)?)));
        parts.is_valid(file).then(|| Node::Object(entries.collect()))
    }
    node(stats, file).map(|root| to_json(&root))
}

/// The statistics of a file of `rows` rows once a deletion vector hides more of them. Bounds stay
/// but are no longer tight. Null counts that were taken over the `live_before` rows that an older
/// vector left must go on meaning "all null".
pub(crate) fn widened_for_deletes(stats: Option<&str>, rows: i64, live_before: i64) -> String {
    fn raise(counts: &mut serde_json::Value, from: i64, to: i64) {
        match counts {
            serde_json::Value::Object(nested) => nested.values_mut().for_each(|counts| raise(counts, from, to)),
            count if count.as_i64() == Some(from) => *count = to.into(),
            _ => {}
        }
    }
    let old: IndexMap<String, &RawValue> = stats.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let was_tight = old.get(TIGHT_BOUNDS).is_none_or(|flag| flag.get() != "false");
    let mut root = Node::Object(IndexMap::new());
    root.set([ROW_COUNT], Some(rows.to_string()));
    for (key, raw) in old.iter().filter(|(key, _)| *key != ROW_COUNT) {
        let json = match key == NULL_COUNT && was_tight {
            true => serde_json::from_str(raw.get()).ok().map(|mut counts| {
                raise(&mut counts, live_before, rows);
                to_json(&counts)
            }),
            false => Some(raw.get().into()),
        };
        root.set([key.as_str()], json);
    }
    root.set([TIGHT_BOUNDS], Some("false".into()));
    to_json(&root)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortened_maximum_is_never_below_the_value() {
        let above = |text: &str| string_above(text.as_bytes(), 3);
        assert_eq!(above("kkk").unwrap(), "kkk");
        assert_eq!(above("kkka").unwrap(), "kkk\u{7F}");
        assert_eq!(above("kkk🚀tail").unwrap(), "kkk\u{10FFFF}");
        assert_eq!(above("kkk\u{10FFFF}é").unwrap(), "kkk\u{10FFFF}\u{10FFFF}");
        assert_eq!(above(&"\u{10FFFF}".repeat(5)), None);
        assert_eq!(string_above(b"k\xFF", 3), None);
    }

    #[test]
    fn deleting_rows_keeps_digits_and_the_meaning_of_all_null() {
        let old = r#"{"numRecords":9,"minValues":{"d":123456789012345679.10},"nullCount":{"d":1,"s":{"n":5}}}"#;
        let new = r#"{"numRecords":9,"minValues":{"d":123456789012345679.10},"nullCount":{"d":1,"s":{"n":9}},"tightBounds":false}"#;
        assert_eq!(widened_for_deletes(Some(old), 9, 5), new);
    }
}
