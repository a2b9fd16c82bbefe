//! Files from Spark 2, or written in its manner, count old dates in the hybrid Julian calendar.
//! A rewrite converts them, since the new file's footer declares the Gregorian one.

use chrono::{Datelike, NaiveDate};

use crate::storage::ParquetFile;

/// 1582-10-15. From then on, the calendars agree on dates.
const GREGORIAN_REFORM_DAY: i32 = -141_427;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Calendar {
    pub legacy_dates: bool,
    pub legacy_int96: bool,
    /// The zone in which timestamps were converted, if it was recorded.
    pub zone: Option<String>,
}

impl Calendar {
    pub fn of(file: &ParquetFile) -> Self {
        let version = file.footer_value("org.apache.spark.version");
        let is_legacy = |fixed_in: &str, marker: &str| {
            version.is_some_and(|version| version < fixed_in || file.footer_value(marker).is_some())
        };
        Self {
            legacy_dates: is_legacy("3.0.0", "org.apache.spark.legacyDateTime"),
            legacy_int96: is_legacy("3.1.0", "org.apache.spark.legacyINT96"),
            zone: file.footer_value("org.apache.spark.timeZone").map(String::from),
        }
    }
}

/// The Gregorian day with the year, month and day that `days` has in the Julian calendar.
pub(super) fn rebase_date(days: i32) -> i32 {
    if days >= GREGORIAN_REFORM_DAY {
        return days;
    }
    // Counted from Julian 0000-03-01, so that the leap day ends each year of the four-year cycle.
    let since_march = i64::from(days) + 719_470;
    let in_cycle = since_march.rem_euclid(1461);
    let year_in_cycle = (in_cycle / 365).min(3);
    let year = 4 * since_march.div_euclid(1461) + year_in_cycle;
    let march = i32::try_from(year).ok().and_then(|year| NaiveDate::from_ymd_opt(year, 3, 1));
    march.map_or(days, |march| march.num_days_from_ce() - 719_163 + (in_cycle - 365 * year_in_cycle) as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_keeps_its_name() {
        assert_eq!(rebase_date(-719_164), -719_162, "0001-01-01");
        assert_eq!(rebase_date(-141_428), -141_438, "1582-10-04");
        assert_eq!(rebase_date(-141_427), -141_427, "1582-10-15");
    }
}
