//! Pulls chosen columns out of JSON statistics, skipping over the rest without building it.

use std::borrow::Cow;
use std::fmt;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{ColumnStats, MAX, MIN, NULL_COUNT, ROW_COUNT, has_bounds};
use crate::protocol::Column;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;

/// The keys to look for. A leaf holds the slot that its value goes to.
#[derive(Default)]
struct Wanted<'a> {
    slot: Option<usize>,
    keys: HashMap<&'a str, Wanted<'a>>,
}

impl<'a> Wanted<'a> {
    fn add(&mut self, path: impl IntoIterator<Item = &'a str>, slot: usize) {
        path.into_iter().fold(self, |node, key| node.keys.entry(key).or_default()).slot = Some(slot);
    }
}

struct Search<'w, 'json> {
    wanted: &'w Wanted<'w>,
    slots: &'w mut [Option<&'json str>],
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'json> DeserializeSeed<'json> for Search<'_, 'json> {
    type Value = ();

    fn deserialize<D: Deserializer<'json>>(self, json: D) -> Result<(), D::Error> {
        match self.wanted.slot {
            Some(slot) => <&RawValue>::deserialize(json).map(|raw| self.slots[slot] = Some(raw.get())),
            None => json.deserialize_any(self),
        }
    }
}

impl<'json> Visitor<'json> for Search<'_, 'json> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'json>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut missing = self.wanted.keys.len();
        while missing > 0 {
            let Some(Text(key)) = entries.next_key()? else { return Ok(()) };
            match self.wanted.keys.get(key.as_ref()) {
                Some(wanted) => {
                    entries.next_value_seed(Search { wanted, slots: &mut *self.slots })?;
                    missing -= 1;
                }
                None => entries.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        while entries.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
        Ok(())
    }
}

/// Each file's row count, and the statistics of each column. Malformed JSON gives none at all.
pub(crate) fn parse_json<'json>(
    files: impl Iterator<Item = Option<&'json [u8]>>,
    columns: &[Column],
) -> (Vec<Option<i64>>, Vec<ColumnStats>) {
    let mut wanted = Wanted::default();
    wanted.add([ROW_COUNT], 3 * columns.len());
    for (position, column) in columns.iter().enumerate() {
        for (offset, part) in [MIN, MAX, NULL_COUNT].into_iter().enumerate() {
            wanted.add([part].into_iter().chain(column.physical.iter().map(String::as_str)), 3 * position + offset);
        }
    }
    let mut slots = vec![None; 3 * columns.len() + 1];
    let (mut row_counts, mut stats) = (Vec::new(), vec![ColumnStats::default(); columns.len()]);
    let count = |text: Option<&str>| text?.parse().ok().filter(|count: &i64| *count >= 0);
    for json in files {
        slots.fill(None);
        let text = json.and_then(|json| std::str::from_utf8(json).ok());
        let mut parser = serde_json::Deserializer::from_str(text.unwrap_or("null"));
        if (Search { wanted: &wanted, slots: &mut slots }).deserialize(&mut parser).is_err() {
            slots.fill(None);
        }
        row_counts.push(count(slots[3 * columns.len()]));
        for ((column, stats), found) in columns.iter().zip(&mut stats).zip(slots.chunks_exact(3)) {
            stats.min.push(found[0].and_then(|raw| parse_bound(column.data_type(), raw, -1)));
            stats.max.push(found[1].and_then(|raw| parse_bound(column.data_type(), raw, 1)));
            stats.null_count.push(count(found[2]));
        }
    }
    (row_counts, stats)
}

/// A file's row count alone. Nearly every writer puts it first, which spares reading the rest.
pub(crate) fn row_count(json: &[u8]) -> Option<i64> {
    let leading = || {
        let rest = json.strip_prefix(b"{\"numRecords\":")?;
        let digits = rest.get(..rest.iter().position(|byte| matches!(byte, b',' | b'}'))?)?;
        std::str::from_utf8(digits).ok()?.parse().ok().filter(|count: &i64| *count >= 0)
    };
    leading().or_else(|| parse_json([Some(json)].into_iter(), &[]).0.pop()?)
}

/// Whether statistics say that their bounds need not be values of the file.
pub(crate) fn is_wide(json: &[u8]) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Tightness {
        tight_bounds: Option<bool>,
    }
    serde_json::from_slice(json).map_or(true, |stats: Tightness| stats.tight_bounds == Some(false))
}

/// `outward` is -1 for a minimum and 1 for a maximum.
fn parse_bound(data_type: &DataType, raw: &str, outward: i128) -> Option<Value> {
    let is_quoted = raw.starts_with('"');
    if !has_bounds(data_type) || (*data_type == DataType::String && !is_quoted) {
        return None;
    }
    let text = if is_quoted { serde_json::from_str::<Text>(raw).ok()?.0 } else { raw.into() };
    match (Value::parse(data_type, &text)?, data_type) {
        (Value::Decimal(unscaled), DataType::Decimal { precision, scale }) if came_through_double(&text, *scale) => {
            let error = unscaled.abs() / 10i128.pow(15);
            let largest = 10i128.pow((*precision).into()) - 1;
            Some(Value::Decimal((unscaled + outward * error).clamp(-largest, largest)))
        }
        (value, _) => Some(value),
    }
}

/// Some writers pass decimals through a double, which keeps 15 digits. Exact ones are written
/// plainly with as many decimals as the scale.
fn came_through_double(text: &str, scale: u8) -> bool {
    text.contains(['e', 'E']) || text.split_once('.').map_or(0, |(_, fraction)| fraction.len()) != usize::from(scale)
}
