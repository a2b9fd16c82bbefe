//! What counts as holding a value: in a text, in a typed column, and in a file's bytes.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType as Arrow;
use memchr::memmem::Finder;

use crate::protocol::Location;
use crate::protocol::arrow::{primitive_from_arrow, value_at};
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::storage::Storage;
use crate::{Error, ErrorClass, Result};

/// Statistics keep 32 characters of a string by default, and may change the last of them.
const SHORTEST_CUT_BOUND: usize = 30;
const PIECE_BYTES: u64 = 8 << 20;

pub(super) struct Needle {
    text: String,
    /// The text, and its spellings inside a SQL string.
    spellings: Vec<Finder<'static>>,
    /// Then it is no match inside a longer word or number.
    is_number: bool,
    /// In microseconds, if the text is a time of day on some date.
    instant: Option<i64>,
}

impl Needle {
    pub fn new(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::invalid(ErrorClass::OCHRE_INVALID_REQUEST, "The value to look for is empty."));
        }
        let escaped = text.replace('\\', "\\\\").replace('\'', "\\'");
        let mut spellings = vec![text.to_string(), text.replace('\'', "''"), escaped];
        spellings.dedup();
        Ok(Self {
            text: text.into(),
            spellings: spellings.iter().map(|spelling| Finder::new(spelling).into_owned()).collect(),
            is_number: text.bytes().all(|byte| byte.is_ascii_digit()),
            instant: Value::parse_in_utc(&DataType::Timestamp, text)
                .filter(|_| text.contains(':'))
                .and_then(|it| it.as_int()),
        })
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        let stands_alone = |at: usize| {
            let neighbours = [at.checked_sub(1), Some(at + self.text.len())];
            !neighbours.iter().filter_map(|at| bytes.get((*at)?)).any(u8::is_ascii_alphanumeric)
        };
        self.spellings.iter().any(|finder| finder.find_iter(bytes).any(|at| !self.is_number || stands_alone(at)))
    }

    /// For the text of a bound or a partition value, which may be a time in another spelling or the start of a long string.
    pub fn is_in_logged(&self, text: &str) -> bool {
        let millis = |micros: i64| micros.div_euclid(1000);
        let is_instant = self.instant.is_some_and(|own| {
            Value::parse_in_utc(&DataType::Timestamp, text).and_then(|it| it.as_int()).map(millis) == Some(millis(own))
        });
        let shared = text.chars().zip(self.text.chars()).take_while(|(a, b)| a == b).count();
        let is_cut = shared >= SHORTEST_CUT_BOUND && text.chars().count() <= shared + 2;
        self.is_in(text.as_bytes()) || is_instant || is_cut
    }

    /// For a number as JSON spells it.
    pub fn is_number(&self, digits: &str) -> bool {
        match (digits.parse::<i128>(), self.text.parse::<i128>()) {
            (Ok(theirs), Ok(own)) => theirs == own,
            _ => digits.parse::<f64>().is_ok_and(|theirs| self.text.parse() == Ok(theirs)),
        }
    }

    /// Which values of a column without parts hold it.
    pub fn in_leaf(&self, array: &dyn Array) -> BooleanBuffer {
        if let Some(texts) = array.as_binary_opt::<i32>() {
            return BooleanBuffer::collect_bool(array.len(), |row| texts.is_valid(row) && self.is_in(texts.value(row)));
        }
        match primitive_from_arrow(array.data_type()).and_then(|own| Value::parse_in_utc(&own, &self.text)) {
            None => BooleanBuffer::new_unset(array.len()),
            wanted => BooleanBuffer::collect_bool(array.len(), |row| value_at(array, row) == wanted),
        }
    }

    /// Which rows hold it at any depth. If the table's type is `known`, fields that were dropped from it do not count.
    pub fn in_rows(&self, array: &ArrayRef, known: Option<&DataType>) -> BooleanBuffer {
        let inner = |at: usize| known.and_then(|known| Some(known.stored().elements().get(at)?.1));
        let by_row = |found: BooleanBuffer, offsets: &[i32]| {
            let has_any = |row: usize| (offsets[row]..offsets[row + 1]).any(|at| found.value(at as usize));
            BooleanBuffer::collect_bool(array.len(), has_any)
        };
        match array.data_type() {
            Arrow::Struct(fields) => {
                let parts = fields.iter().zip(array.as_struct().columns()).filter_map(|(field, part)| match known {
                    Some(DataType::Struct(own)) => Some(self.in_rows(part, Some(&own.field(field.name())?.data_type))),
                    _ => Some(self.in_rows(part, None)),
                });
                parts.fold(BooleanBuffer::new_unset(array.len()), |any, part| &any | &part)
            }
            Arrow::List(_) => {
                let list = array.as_list::<i32>();
                by_row(self.in_rows(list.values(), inner(0)), list.offsets())
            }
            Arrow::Map(..) => {
                let map = array.as_map();
                by_row(&self.in_rows(map.keys(), inner(0)) | &self.in_rows(map.values(), inner(1)), map.offsets())
            }
            _ => self.in_leaf(array),
        }
    }

    /// For a file of no known format.
    pub fn is_in_file(&self, storage: &dyn Storage, file: &Location, size: u64) -> Result<bool> {
        let overlap = 2 * self.text.len() as u64;
        for start in (0..size).step_by(PIECE_BYTES as usize) {
            if self.is_in(&storage.read_range(file, start..size.min(start + PIECE_BYTES + overlap))?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_stands_alone_and_a_text_may_be_escaped_or_cut() {
        let holds = |value: &str, text: &str| Needle::new(value).unwrap().is_in_logged(text);
        assert!(holds("42", "(id#7 = 42)") && !holds("42", "id#420 = a42"));
        assert!(holds("O'Neil", r"n = 'O\'Neil'") && holds("O'Neil", "n = 'O''Neil'") && holds("Neil", "O'Neill"));
        assert!(holds("2031-01-01 12:00:00.0005", "2031-01-01T13:00:00.000+01:00"));
        let long = "a-very-long-address-of-a-person@example.org";
        assert!(holds(long, &long[..32]) && holds(long, &format!("{}\u{10FFFF}", &long[..32])));
        assert!(!holds(long, &long[..20]) && !holds(long, &format!("{}-else.org", &long[..32])));
    }
}
