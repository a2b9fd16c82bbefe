//! The `delta.*` table properties: their names, defaults and legal values.

use super::actions::Properties;
use crate::{Error, ErrorClass, Result};

/// A table property that Ochre knows, with its type and default.
pub struct Property {
    /// With its `delta.`.
    pub key: &'static str,
    default: &'static str,
    kind: Kind,
}

enum Kind {
    Flag,
    /// An integer that is no lower than this.
    Number(i64),
    Duration,
    Size,
    ParquetVersion,
    OneOf(&'static [&'static str]),
    Text,
}

macro_rules! properties {
    ($($name:ident = $key:literal, $kind:expr, $default:literal;)*) => {
        $(
            #[doc = concat!("`delta.", $key, "`, which is `\"", $default, "\"` unless it is set.")]
            pub const $name: Property = Property { key: concat!("delta.", $key), default: $default, kind: $kind };
        )*
        const ALL: &[Property] = &[$($name),*];
    };
}

properties! {
    APPEND_ONLY = "appendOnly", Kind::Flag, "false";
    AUTO_COMPACT = "autoOptimize.autoCompact", Kind::Flag, "false";
    AUTO_OPTIMIZE = "autoOptimize", Kind::Flag, "false";
    CHECKPOINT_INTERVAL = "checkpointInterval", Kind::Number(1), "10";
    CHECKPOINT_POLICY = "checkpointPolicy", Kind::OneOf(&["classic", "v2"]), "classic";
    CHECKPOINT_PROTECTED_BEFORE = "requireCheckpointProtectionBeforeVersion", Kind::Number(0), "0";
    CHECKPOINT_RETENTION = "checkpointRetentionDuration", Kind::Duration, "2 days";
    CHECKPOINT_STATS_AS_JSON = "checkpoint.writeStatsAsJson", Kind::Flag, "true";
    CHECKPOINT_STATS_AS_STRUCT = "checkpoint.writeStatsAsStruct", Kind::Flag, "true";
    COLUMN_MAPPING_MAX_ID = "columnMapping.maxColumnId", Kind::Number(0), "0";
    COLUMN_MAPPING_MODE = "columnMapping.mode", Kind::OneOf(&["none", "name", "id"]), "none";
    DELETED_FILE_RETENTION = "deletedFileRetentionDuration", Kind::Duration, "1 week";
    DROP_FEATURE_RETENTION = "dropFeatureTruncateHistory.retentionDuration", Kind::Duration, "24 hours";
    ENABLE_CHANGE_DATA_CAPTURE = "enableChangeDataCapture", Kind::Flag, "false";
    ENABLE_CHANGE_DATA_FEED = "enableChangeDataFeed", Kind::Flag, "false";
    ENABLE_DELETION_VECTORS = "enableDeletionVectors", Kind::Flag, "false";
    ENABLE_FULL_RETENTION_ROLLBACK = "enableFullRetentionRollback", Kind::Flag, "true";
    ENABLE_ICEBERG_V1 = "enableIcebergCompatV1", Kind::Flag, "false";
    ENABLE_ICEBERG_V2 = "enableIcebergCompatV2", Kind::Flag, "false";
    ENABLE_ICEBERG_V3 = "enableIcebergCompatV3", Kind::Flag, "false";
    ENABLE_IN_COMMIT_TIMESTAMPS = "enableInCommitTimestamps", Kind::Flag, "false";
    ENABLE_LOG_CLEANUP = "enableExpiredLogCleanup", Kind::Flag, "true";
    ENABLE_ROW_TRACKING = "enableRowTracking", Kind::Flag, "false";
    ENABLE_TYPE_WIDENING = "enableTypeWidening", Kind::Flag, "false";
    ENABLE_VARIANT_SHREDDING = "enableVariantShredding", Kind::Flag, "false";
    IN_COMMIT_TIMESTAMPS_SINCE_TIME = "inCommitTimestampEnablementTimestamp", Kind::Number(0), "0";
    IN_COMMIT_TIMESTAMPS_SINCE_VERSION = "inCommitTimestampEnablementVersion", Kind::Number(0), "0";
    INDEXED_COLUMN_COUNT = "dataSkippingNumIndexedCols", Kind::Number(-1), "32";
    ISOLATION_LEVEL = "isolationLevel", Kind::OneOf(&["Serializable"]), "Serializable";
    LOG_RETENTION = "logRetentionDuration", Kind::Duration, "30 days";
    MATERIALIZE_PARTITION_COLUMNS = "enableMaterializePartitionColumnsFeature", Kind::Flag, "false";
    MIN_READER_VERSION = "minReaderVersion", Kind::OneOf(&["1", "2", "3"]), "1";
    MIN_WRITER_VERSION = "minWriterVersion", Kind::OneOf(&["1", "2", "3", "4", "5", "6", "7"]), "2";
    OPTIMIZE_WRITE = "autoOptimize.optimizeWrite", Kind::Flag, "false";
    PARQUET_CODEC = "parquet.compression.codec", Kind::OneOf(&["uncompressed", "none", "snappy", "gzip", "lz4", "lz4_raw", "zstd"]), "snappy";
    PARQUET_FORMAT_VERSION = "parquet.format.version", Kind::ParquetVersion, "1.0.0";
    RANDOM_PREFIX_LENGTH = "randomPrefixLength", Kind::Number(1), "2";
    RANDOMIZE_FILE_PREFIXES = "randomizeFilePrefixes", Kind::Flag, "false";
    ROW_COMMIT_VERSION_COLUMN = "rowTracking.materializedRowCommitVersionColumnName", Kind::Text, "";
    ROW_ID_COLUMN = "rowTracking.materializedRowIdColumnName", Kind::Text, "";
    ROW_TRACKING_SUSPENDED = "rowTrackingSuspended", Kind::Flag, "false";
    SAMPLE_RETENTION = "sampleRetentionDuration", Kind::Duration, "7 days";
    STATS_COLUMNS = "dataSkippingStatsColumns", Kind::Text, "";
    STATS_PREFIX_LENGTH = "dataSkippingStringPrefixLength", Kind::Number(0), "32";
    SYMLINK_MANIFEST = "compatibility.symlinkFormatManifest.enabled", Kind::Flag, "false";
    TARGET_FILE_SIZE = "targetFileSize", Kind::Size, "";
    TRANSACTION_RETENTION = "setTransactionRetentionDuration", Kind::Duration, "";
    UNIVERSAL_FORMATS = "universalFormat.enabledFormats", Kind::Text, "";
    CONVERTS_WITH_COMMIT = "universalFormat.iceberg.atomicConversion.supported", Kind::Flag, "false";
    WRITE_PARTITION_COLUMNS = "writePartitionColumnsToParquet", Kind::Flag, "true";
}

/// The switches of versions 1, 2 and 3.
pub(crate) const ICEBERG_COMPAT: [Property; 3] = [ENABLE_ICEBERG_V1, ENABLE_ICEBERG_V2, ENABLE_ICEBERG_V3];
pub(crate) const CONSTRAINT_PREFIX: &str = "delta.constraints.";
pub(crate) const FEATURE_PREFIX: &str = "delta.feature.";

/// A table's properties, read by type. A value that another writer left malformed reads as the
/// default, except for durations, where a wrong guess would delete files.
#[derive(Clone, Copy)]
pub struct TableProperties<'a>(pub &'a Properties);

impl<'a> TableProperties<'a> {
    /// `None` where the property is unset.
    pub fn get(self, property: &Property) -> Option<&'a str> {
        self.0.get(property.key).map(String::as_str)
    }

    /// The default where the property is unset.
    pub fn text(self, property: &Property) -> &'a str {
        self.get(property).unwrap_or(property.default)
    }

    /// The default where the property is unset, or neither true nor false.
    pub fn flag(self, property: &Property) -> bool {
        self.get(property).and_then(parse_flag).unwrap_or(property.default == "true")
    }

    /// The default where the property is unset or not valid.
    pub fn number(self, property: &Property) -> i64 {
        let valid = self.get(property).filter(|value| property.accepts(value));
        valid.unwrap_or(property.default).trim().parse().unwrap_or(0)
    }

    pub(crate) fn millis(self, property: &Property) -> Result<i64> {
        let value = self.text(property);
        parse_duration(value).ok_or_else(|| property.refusal(value))
    }

    /// A size such as `128mb`. `None` where the property is unset or not valid.
    pub fn bytes(self, property: &Property) -> Option<u64> {
        parse_size(self.get(property)?)
    }

    pub(crate) fn change_data_feed(self) -> bool {
        let current = self.get(&ENABLE_CHANGE_DATA_FEED).is_some();
        self.flag(if current { &ENABLE_CHANGE_DATA_FEED } else { &ENABLE_CHANGE_DATA_CAPTURE })
    }

    /// The version of `icebergCompat` that is switched on.
    pub(crate) fn iceberg_compat(self) -> Option<u8> {
        (1..).zip(&ICEBERG_COMPAT).filter(|(_, switch)| self.flag(switch)).map(|(version, _)| version).max()
    }

    /// The other formats whose metadata is to follow each commit.
    pub(crate) fn universal_formats(self) -> impl Iterator<Item = &'a str> {
        self.text(&UNIVERSAL_FORMATS).split(',').map(str::trim).filter(|format| !format.is_empty())
    }

    pub(crate) fn keeps_iceberg_metadata(self) -> bool {
        self.universal_formats().any(|format| format == "iceberg")
    }

    /// The name and SQL text of each CHECK constraint.
    pub(crate) fn constraints(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(|(key, sql)| Some((strip_prefix(key, CONSTRAINT_PREFIX)?, sql.as_str())))
    }
}

impl Property {
    fn accepts(&self, value: &str) -> bool {
        match self.kind {
            Kind::Flag => parse_flag(value).is_some(),
            Kind::Number(lowest) => value.trim().parse::<i64>().is_ok_and(|number| number >= lowest),
            Kind::Duration => parse_duration(value).is_some(),
            Kind::Size => parse_size(value).is_some_and(|bytes| bytes > 0),
            Kind::OneOf(choices) => choices.iter().any(|choice| choice.eq_ignore_ascii_case(value)),
            Kind::ParquetVersion => {
                let parts: Vec<_> = value.split('.').map(str::parse::<u32>).collect();
                matches!(parts[..], [Ok(1), Ok(0), Ok(0)] | [Ok(2), Ok(_), Ok(_)])
            }
            Kind::Text => true,
        }
    }

    fn refusal(&self, value: &str) -> Error {
        let expected = match self.kind {
            Kind::Flag => "true or false".into(),
            Kind::Number(lowest) => format!("an integer of at least {lowest}"),
            Kind::Duration => "a duration such as 'interval 7 days', without months or years".into(),
            Kind::Size => "a size such as '128mb'".into(),
            Kind::OneOf(choices) => format!("one of {}", choices.join(", ")),
            Kind::ParquetVersion => "1.0.0 or 2.MINOR.PATCH".into(),
            Kind::Text => "text".into(),
        };
        let class = match self.kind {
            Kind::Duration => ErrorClass::DELTA_INVALID_INTERVAL,
            _ if self.key == ISOLATION_LEVEL.key => ErrorClass::DELTA_INVALID_ISOLATION_LEVEL,
            _ => ErrorClass::OCHRE_INVALID_TABLE_PROPERTY,
        };
        Error::invalid(class, format!("The table property {} must be {expected}, not '{value}'.", self.key))
            .about(&[&value])
    }
}

pub(crate) fn strip_prefix<'a>(key: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = key.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// The spelling under which a key is stored.
pub(crate) fn canonical_key(key: &str) -> &str {
    ALL.iter().find(|known| known.key.eq_ignore_ascii_case(key)).map_or(key, |known| known.key)
}

/// Checks properties that a user gave, and respells their keys as they are stored.
pub(crate) fn validate(given: &Properties, allow_unknown: bool) -> Result<Properties> {
    let check = |(key, value): (&String, &String)| {
        if let Some(known) = ALL.iter().find(|known| known.key.eq_ignore_ascii_case(key)) {
            return known.accepts(value).then(|| (known.key.into(), value.clone())).ok_or_else(|| known.refusal(value));
        }
        let is_named_by_user = [CONSTRAINT_PREFIX, FEATURE_PREFIX].iter().any(|p| strip_prefix(key, p).is_some());
        if strip_prefix(key, "delta.").is_some() && !is_named_by_user && !allow_unknown {
            let message = format!(
                "Unknown table property {key}. To store it anyway, set \
                 spark.databricks.delta.allowArbitraryProperties.enabled to true."
            );
            return Err(Error::invalid(ErrorClass::DELTA_UNKNOWN_CONFIGURATION, message).about(&[key]));
        }
        Ok((key.clone(), value.clone()))
    };
    given.iter().map(check).collect()
}

fn parse_flag(text: &str) -> Option<bool> {
    text.trim().to_ascii_lowercase().parse().ok()
}

/// Milliseconds in text such as `interval 1 week 2 days`.
fn parse_duration(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let words: Vec<&str> = text.trim().trim_start_matches("interval").split_whitespace().collect();
    if words.is_empty() {
        return None;
    }
    let mut total = 0.0;
    for pair in words.chunks(2) {
        let [count, unit] = pair else { return None };
        let millis = match unit.strip_suffix('s').unwrap_or(unit) {
            "week" => 604_800_000.0,
            "day" => 86_400_000.0,
            "hour" => 3_600_000.0,
            "minute" => 60_000.0,
            "second" => 1000.0,
            "millisecond" => 1.0,
            "microsecond" => 0.001,
            _ => return None,
        };
        total += count.parse::<f64>().ok().filter(|count| count.is_finite() && *count >= 0.0)? * millis;
    }
    Some(total as i64)
}

/// Bytes in text such as `104857600`, `1g` or `100mb`.
pub(crate) fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == unit)?;
    count.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

/// Reads a list of column paths such as ``a, b.c, `d.e` ``. `None` if a quote or name is unfinished.
pub fn parse_column_list(text: &str) -> Option<Vec<Vec<String>>> {
    let (mut columns, mut path, mut part) = (Vec::new(), Vec::new(), String::new());
    if text.trim().is_empty() {
        return Some(columns);
    }
    let mut chars = text.chars().chain([',']).peekable();
    while let Some(c) = chars.next() {
        match c {
            '`' => loop {
                match chars.next()? {
                    '`' if chars.next_if_eq(&'`').is_none() => break,
                    quoted => part.push(quoted),
                }
            },
            '.' | ',' if part.is_empty() => return None,
            '.' | ',' => {
                path.push(std::mem::take(&mut part));
                if c == ',' {
                    columns.push(std::mem::take(&mut path));
                }
            }
            _ if c.is_whitespace() => {}
            _ => part.push(c),
        }
    }
    Some(columns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        assert_eq!(parse_duration("INTERVAL 1 week 2 days"), Some(9 * 86_400_000));
        assert_eq!(parse_duration("0 seconds"), Some(0));
        for refused in ["1 month", "-1 days", "7", "", "interval", "inf days"] {
            assert_eq!(parse_duration(refused), None, "{refused}");
        }
    }

    #[test]
    fn a_dotted_name_is_not_a_nested_column() {
        let columns = parse_column_list("`geo.lat`, geo.lat ,`a``b`").unwrap();
        assert_eq!(columns, [vec!["geo.lat"], vec!["geo", "lat"], vec!["a`b"]]);
        assert_eq!(parse_column_list("a,`b"), None);
    }
}
