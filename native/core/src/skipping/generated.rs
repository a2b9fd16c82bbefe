//! Partition columns that are generated as the date or the year of a time, and so bound that time.

use sqlparser::tokenizer::Token;

use super::ranges::Ranges;
use super::sql::tokenize;
use crate::protocol::schema::DataType;
use crate::protocol::value::{MICROS_PER_DAY, MICROS_PER_SECOND, year_of};
use crate::protocol::{Column, Definition};

/// Each writer took the date of an instant in a zone of its own, and none is further from UTC.
const MAX_ZONE_OFFSET: i64 = 18 * 3600 * MICROS_PER_SECOND;

pub(super) struct TimePartition {
    pub partition: Column,
    pub time: Column,
}

impl TimePartition {
    pub fn all_of(table: &Definition) -> Vec<Self> {
        let generated = |partition: &Column| {
            let (result, name) = parse(table.generation_expression(&partition.field)?)?;
            let time = table.column(&[name])?;
            let is_time = matches!(time.data_type(), DataType::Date | DataType::Timestamp | DataType::TimestampNtz);
            (is_time && result == *partition.data_type()).then(|| Self { partition: partition.clone(), time })
        };
        table.partition_columns.iter().filter_map(generated).collect()
    }

    /// The partition values that a row with one of these times can have.
    pub fn values_for(&self, times: &Ranges) -> Ranges {
        let (per_day, slack) = match self.time.data_type() {
            DataType::Date => (1, 0),
            DataType::Timestamp => (MICROS_PER_DAY, MAX_ZONE_OFFSET),
            _ => (MICROS_PER_DAY, 0),
        };
        let value = |time: i128, shift: i64| {
            let day = i64::try_from(time).ok()?.checked_add(shift)?.div_euclid(per_day);
            let value = if *self.partition.data_type() == DataType::Date { day } else { year_of(day)?.into() };
            Some(value.into())
        };
        times.image(|earliest| value(earliest, -slack), |latest| value(latest, slack))
    }
}

/// The type that an expression yields and the column that it takes, if it is a date or a year.
fn parse(expression: &str) -> Option<(DataType, String)> {
    use Token::{LParen, RParen, Word};
    let tokens = tokenize(expression).ok()?;
    let [Word(function), LParen, Word(name), rest @ .., RParen] = &tokens[..] else { return None };
    let result = match (function.value.to_ascii_lowercase().as_str(), rest) {
        ("cast", [Word(keyword), Word(to)])
            if keyword.value.eq_ignore_ascii_case("as") && to.value.eq_ignore_ascii_case("date") =>
        {
            DataType::Date
        }
        ("date" | "to_date", []) => DataType::Date,
        ("year", []) => DataType::Integer,
        _ => return None,
    };
    Some((result, name.value.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_date_or_year_of_one_column_is_understood() {
        assert_eq!(parse("cast( `a``b` as Date )"), Some((DataType::Date, "a`b".into())));
        assert_eq!(parse("TO_DATE(at)"), Some((DataType::Date, "at".into())));
        assert_eq!(parse("YEAR(at)"), Some((DataType::Integer, "at".into())));
        for other in ["year(at) + 1", "year(at) + year(at)", "date(s.at)", "cast(at AS INT)", "to_date(at, 'y')", ""] {
            assert_eq!(parse(other), None, "{other}");
        }
    }
}
