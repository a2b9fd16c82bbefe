//! Single values of primitive types, and the text that the log uses for them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::schema::DataType;

pub(crate) const MICROS_PER_SECOND: i64 = 1_000_000;
pub(crate) const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
/// 1900-01-01. From then on, the Julian and Gregorian calendars of engines agree on instants.
pub(crate) const TIMESTAMPS_AGREE_SINCE: i64 = -25_567 * MICROS_PER_DAY;
const DAYS_BEFORE_EPOCH: i32 = 719_163;

/// A non-null value. Its column's type says how to read it.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Value {
    /// Also booleans (0, 1), dates (days) and timestamps (microseconds).
    Int(i64),
    /// Unscaled.
    Decimal(i128),
    /// Of either width.
    Float(f64),
    /// Binary, or a string, which engines do not always keep valid UTF-8.
    Bytes(Vec<u8>),
}

impl Value {
    /// `None` unless it is a [`Value::Int`].
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// The unscaled digits. `None` unless it is a [`Value::Decimal`].
    pub fn as_decimal(&self) -> Option<i128> {
        if let Self::Decimal(unscaled) = self { Some(*unscaled) } else { None }
    }

    /// `None` unless it is a [`Value::Float`].
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { None }
    }

    /// `None` unless it is a [`Value::Bytes`].
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    /// Reads the text of a partition value or a statistic. `None` where it is malformed, does not
    /// fit the type exactly, or is an instant whose zone was not recorded.
    pub fn parse(data_type: &DataType, text: &str) -> Option<Self> {
        Some(match data_type {
            DataType::Boolean => Self::Int(text.to_ascii_lowercase().parse::<bool>().ok()?.into()),
            DataType::Byte => Self::Int(text.parse::<i8>().ok()?.into()),
            DataType::Short => Self::Int(text.parse::<i16>().ok()?.into()),
            DataType::Integer => Self::Int(text.parse::<i32>().ok()?.into()),
            DataType::Long => Self::Int(text.parse().ok()?),
            DataType::Float => Self::Float(text.parse::<f32>().ok()?.into()),
            DataType::Double => Self::Float(text.parse().ok()?),
            DataType::Decimal { precision, scale } => Self::Decimal(parse_decimal(text, *precision, *scale)?),
            DataType::String | DataType::Binary => Self::Bytes(text.into()),
            DataType::Date => Self::Int(parse_date(text)?),
            DataType::Timestamp => {
                let (local, offset) = parse_timestamp(text)?;
                Self::Int(local.checked_sub(offset? * MICROS_PER_SECOND)?)
            }
            DataType::TimestampNtz => match parse_timestamp(text)? {
                (local, None | Some(0)) => Self::Int(local),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// The same for what a person typed: an instant without a zone is in UTC.
    pub fn parse_in_utc(data_type: &DataType, text: &str) -> Option<Self> {
        let in_utc = || Self::parse(&DataType::TimestampNtz, text).filter(|_| *data_type == DataType::Timestamp);
        Self::parse(data_type, text).or_else(in_utc)
    }

    /// The text of a partition value. `None` for bytes that are not UTF-8 and dates out of range.
    pub fn format(&self, data_type: &DataType) -> Option<String> {
        Some(match (self, data_type) {
            (Self::Int(flag), DataType::Boolean) => (*flag != 0).to_string(),
            (Self::Int(days), DataType::Date) => to_date(*days)?.to_string(),
            (Self::Int(micros), DataType::Timestamp) => format_timestamp(*micros, 'T', 6)? + "Z",
            (Self::Int(micros), DataType::TimestampNtz) => {
                format_timestamp(*micros, ' ', if micros % MICROS_PER_SECOND == 0 { 0 } else { 6 })?
            }
            (Self::Int(number), _) => number.to_string(),
            (Self::Decimal(unscaled), DataType::Decimal { scale, .. }) => format_decimal(*unscaled, *scale),
            (Self::Decimal(_), _) => return None,
            (Self::Float(number), _) if number.is_infinite() => {
                if *number > 0.0 { "Infinity" } else { "-Infinity" }.into()
            }
            (Self::Float(number), DataType::Float) => format!("{:?}", *number as f32).replace('e', "E"),
            (Self::Float(number), _) => format!("{number:?}").replace('e', "E"),
            (Self::Bytes(bytes), _) => String::from_utf8(bytes.clone()).ok()?,
        })
    }
}

/// Reads plain or scientific notation exactly, never through a float.
fn parse_decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    if !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let shift = i64::from(scale) + i64::from(exponent) - fraction.len() as i64;
    let factor = 10i128.checked_pow(u32::try_from(shift.abs()).ok()?)?;
    let unscaled =
        if shift >= 0 { digits.checked_mul(factor)? } else { (digits % factor == 0).then(|| digits / factor)? };
    (unscaled.unsigned_abs() < 10u128.pow(precision.into())).then_some(unscaled)
}

fn format_decimal(unscaled: i128, scale: u8) -> String {
    let digits = format!("{:0width$}", unscaled.unsigned_abs(), width = usize::from(scale) + 1);
    let (whole, fraction) = digits.split_at(digits.len() - usize::from(scale));
    format!("{}{whole}{}{fraction}", if unscaled < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" })
}

fn unsigned(text: &str, max_digits: usize) -> Option<u32> {
    (text.len() <= max_digits && text.bytes().all(|digit| digit.is_ascii_digit())).then(|| text.parse().ok())?
}

fn parse_date(text: &str) -> Option<i64> {
    let (rest, day) = text.rsplit_once('-')?;
    let (year, month) = rest.rsplit_once('-')?;
    let date = NaiveDate::from_ymd_opt(year.parse().ok()?, unsigned(month, 2)?, unsigned(day, 2)?)?;
    Some((date.num_days_from_ce() - DAYS_BEFORE_EPOCH).into())
}

fn to_date(days: i64) -> Option<NaiveDate> {
    NaiveDate::from_num_days_from_ce_opt(i32::try_from(days).ok()?.checked_add(DAYS_BEFORE_EPOCH)?)
}

pub(crate) fn year_of(days: i64) -> Option<i32> {
    to_date(days).map(|date| date.year())
}

/// The wall-clock microseconds of a timestamp, and its zone's offset in seconds if it has one.
/// Offsets may hold seconds, which RFC 3339 parsers refuse.
fn parse_timestamp(text: &str) -> Option<(i64, Option<i64>)> {
    let (date, rest) = text.split_once(['T', ' ']).unwrap_or((text, "00:00"));
    let (time, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let (clock, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let nanos = i64::from(unsigned(fraction, 9)?) * 10i64.pow(9 - fraction.len() as u32);
    let in_day = parse_clock(clock)? * MICROS_PER_SECOND + nanos / 1000;
    let offset = match zone.split_at_checked(1) {
        None => None,
        Some(("Z", "")) => Some(0),
        Some(("+", clock)) => Some(parse_clock(clock)?),
        Some(("-", clock)) => Some(-parse_clock(clock)?),
        Some(_) => return None,
    };
    Some((parse_date(date)?.checked_mul(MICROS_PER_DAY)?.checked_add(in_day)?, offset))
}

/// Seconds in `HH[:mm[:ss]]`.
fn parse_clock(text: &str) -> Option<i64> {
    let mut parts = text.splitn(3, ':').map(|part| unsigned(part, 2));
    let mut next = || parts.next().unwrap_or(Some(0));
    Some(NaiveTime::from_hms_opt(next()?, next()?, next()?)?.num_seconds_from_midnight().into())
}

/// Wall-clock text in UTC, cut down to `digits` digits of fraction.
pub(crate) fn format_timestamp(micros: i64, separator: char, digits: usize) -> Option<String> {
    let time: NaiveDateTime = DateTime::from_timestamp_micros(micros)?.naive_utc();
    let fraction = format!(".{:06}", micros.rem_euclid(MICROS_PER_SECOND));
    let fraction = if digits == 0 { "" } else { fraction.get(..=digits)? };
    let (hour, minute, second) = (time.hour(), time.minute(), time.second());
    Some(format!("{}{separator}{hour:02}:{minute:02}:{second:02}{fraction}", time.date()))
}

/// A commit time for an error message.
pub fn format_millis(millis: i64) -> String {
    format_timestamp(millis.saturating_mul(1000), ' ', 3).map_or_else(|| millis.to_string(), |text| text + " UTC")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_keep_every_digit() {
        let wide = DataType::Decimal { precision: 38, scale: 6 };
        let largest = "99999999999999999999999999999999.999999";
        assert_eq!(Value::parse(&wide, largest).unwrap().format(&wide).unwrap(), largest);
        assert_eq!(Value::parse(&wide, "-1.5E-3"), Some(Value::Decimal(-1500)));
        assert_eq!(Value::parse(&wide, "0E-10"), Some(Value::Decimal(0)));
        assert_eq!(Value::Decimal(-1500).format(&wide).unwrap(), "-0.001500");
        for inexact in ["0.0000001", "1E32", "1.-5", "", "1E99999"] {
            assert_eq!(Value::parse(&wide, inexact), None, "{inexact}");
        }
    }

    #[test]
    fn an_instant_needs_its_zone_and_the_zone_may_hold_seconds() {
        let parse = |text| Value::parse(&DataType::Timestamp, text);
        assert_eq!(parse("1970-01-01T05:21:10.000+05:21:10"), Some(Value::Int(0)));
        assert_eq!(parse("1969-12-31T23:59:59.999999Z"), Some(Value::Int(-1)));
        assert_eq!(parse("1970-01-01 00:00:00"), None);
        assert_eq!(Value::Int(-1).format(&DataType::Timestamp).unwrap(), "1969-12-31T23:59:59.999999Z");
    }

    #[test]
    fn dates_outside_four_digit_years_round_trip() {
        for text in ["0001-01-01", "+10000-02-29", "-0044-03-15"] {
            assert_eq!(Value::parse(&DataType::Date, text).unwrap().format(&DataType::Date).unwrap(), text);
        }
    }
}
