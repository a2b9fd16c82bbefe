//! How one statement reads and writes data files, by its options and its session's settings.

use serde::{Deserialize, Serialize};

use super::codec::Codec;
use super::parquet_writer::Tuning;
use crate::protocol::schema::{DataType, StructType};
use crate::protocol::{Definition, Options, properties as property};
use crate::{Error, ErrorClass, Result};

/// Parquet's settings that concern only reading, or the memory and summary files of its Java writer.
const WITHOUT_BEARING: [&str; 10] = [
    "parquet.avro.",
    "parquet.enable.summary-metadata",
    "parquet.filter.",
    "parquet.hadoop.vectored.",
    "parquet.memory.",
    "parquet.page.verify-checksum.",
    "parquet.read.",
    "parquet.split.",
    "parquet.summary.",
    "parquet.task.side.",
];

/// Choices that belong to one statement, not to the table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileOptions {
    /// The statement's own choice, which beats the table's.
    pub chosen_codec: Option<Codec>,
    /// For when neither the write nor the table names a codec.
    pub session_codec: Codec,
    /// A file is closed once it has this many rows.
    pub max_rows: Option<u64>,
    /// The same for its size.
    pub max_bytes: Option<u64>,
    /// Record only row counts.
    pub skip_statistics: bool,
    /// The sizes of pages and row groups.
    pub tuning: Tuning,
    /// How the engine would read old files, which the core must match or leave to it.
    pub reading: Reading,
    /// The same for writing.
    pub writing: Writing,
}

impl FileOptions {
    pub(crate) fn codec(&self, table: &Definition) -> Result<Codec> {
        match (self.chosen_codec, table.properties().get(&property::PARQUET_CODEC)) {
            (Some(codec), _) => Ok(codec),
            (None, Some(name)) => Codec::parse(name),
            (None, None) => Ok(self.session_codec),
        }
    }

    /// Why the engine has to write this table's files, if it does. Its writer cannot keep Iceberg's rules for ids,
    /// timestamps, calendars and layouts, so there those rules win over the session's settings.
    pub(crate) fn write_obstacle(&self, table: &Definition, stored: &StructType) -> Result<Option<&str>> {
        let codec = self.codec(table)?;
        if table.properties().iceberg_compat().is_none() {
            return Ok(self.writing.obstacle(codec, stored));
        }
        self.writing.unknown_setting.as_deref().or((codec == Codec::Lz4).then_some("the codec lz4")).map_or(
            Ok(None),
            |setting| {
                let message = format!("Ochre cannot write a table that has icebergCompat with {setting}.");
                Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED_SETTING, message))
            },
        )
    }

    /// Takes on Parquet's own settings. One that the core's writer lacks leaves the files to the engine's.
    pub(crate) fn apply(&mut self, settings: &Options) -> Result<()> {
        for (name, text) in &settings.0 {
            let name = name.to_ascii_lowercase();
            let is_parquet = name.starts_with("parquet.") || name.starts_with("spark.sql.parquet.");
            if !is_parquet
                || name == "parquet.compression"
                || WITHOUT_BEARING.iter().any(|start| name.starts_with(start))
            {
                continue;
            }
            if name == "parquet.crypto.factory.class" {
                // The log is not encrypted, so it must not hold the lowest and highest values.
                (self.skip_statistics, self.reading.by_engine) = (true, true);
            }
            if !self.tuning.set(&name, text)? {
                self.writing.unknown_setting = Some(name);
            }
        }
        Ok(())
    }
}

/// How the engine reads files that leave something open.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    /// The core reads no file itself.
    pub by_engine: bool,
    /// Old dates and timestamps of a file that names no calendar are moved, or refused.
    pub doubts_calendar: bool,
    /// The same for timestamps that are stored as INT96.
    pub doubts_int96_calendar: bool,
    /// INT96 values of some writers are taken as local times.
    pub shifts_int96: bool,
    /// The zone of partition values that were recorded without one.
    pub time_zone: String,
}

/// What the engine's session asks of new files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Writing {
    /// The core writes no file itself.
    pub by_engine: bool,
    /// Old dates and timestamps are moved to the hybrid calendar.
    pub moves_old_times: bool,
    /// A date before 15 October 1582 is an error.
    pub refuses_old_dates: bool,
    /// A timestamp before 1900 is an error.
    pub refuses_old_timestamps: bool,
    /// Timestamps are to be stored as something other than Gregorian microseconds.
    pub has_other_timestamps: bool,
    /// Decimals, arrays and maps are laid out as Hive and Impala expect.
    pub has_legacy_layout: bool,
    /// Variant groups are to say that they are variants.
    pub annotates_variants: bool,
    /// No column chunk of an old file is copied as it is.
    pub encodes_all: bool,
    /// The name of a Parquet setting that the core's writer lacks.
    pub unknown_setting: Option<String>,
    /// The engine can only open files whose names are ASCII.
    pub needs_ascii_names: bool,
}

impl Writing {
    /// Why the core's writer cannot make the file that was asked for, if it cannot.
    fn obstacle(&self, codec: Codec, schema: &StructType) -> Option<&str> {
        use DataType::*;
        let holds = |test: fn(&DataType) -> bool| schema.contains(&|data_type| test(data_type.stored()));
        if self.by_engine {
            Some("the core's writer is switched off")
        } else if codec == Codec::Lz4 {
            // Hadoop cuts a page into blocks, and cannot read a longer one.
            Some("the codec lz4")
        } else if self.moves_old_times && holds(|inner| matches!(inner, Date | Timestamp)) {
            Some("the calendar for writing")
        } else if self.has_other_timestamps && holds(|inner| *inner == Timestamp) {
            Some("the type of timestamps")
        } else if self.has_legacy_layout && holds(|inner| matches!(inner, Decimal { .. } | Array { .. } | Map { .. })) {
            Some("the legacy layout")
        } else if self.annotates_variants && holds(|inner| *inner == Variant) {
            Some("the annotation of variants")
        } else {
            self.unknown_setting.as_deref()
        }
    }
}
