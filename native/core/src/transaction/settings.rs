//! The session's settings and one statement's options, under delta-spark's names.

use std::str::FromStr;

use crate::data::{Codec, FileOptions, Reading, Writing};
use crate::protocol::Options;
use crate::protocol::actions::Properties;
use crate::protocol::evolution::Widening;
use crate::protocol::properties::canonical_key;
use crate::{Error, ErrorClass, Result};

/// What a session asks of every operation. The default is right for a program with no engine.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The `spark.databricks.delta.*` settings, without that prefix.
    pub delta: Options,
    /// What the engine does where a write has no `compression`, `maxRecordsPerFile` or
    /// `partitionOverwriteMode` option.
    pub default_options: Options,
    /// The `parquet.*` settings of the session and of Hadoop.
    pub parquet: Options,
    /// How the engine would read old files, which the core must match or leave to it.
    pub reading: Reading,
    /// The same for writing.
    pub writing: Writing,
    /// The `spark.delta.logStore.*` settings, without that prefix.
    pub log_stores: Options,
    /// The engine's name and version, for the history.
    pub engine: String,
    /// The zone of timestamps that were recorded without one.
    pub time_zone: String,
    /// How often a statement that lost a race over data runs again.
    pub max_reruns: Option<u32>,
    /// However few the changed rows are, their positions stay with the tasks and in the store.
    pub sets_positions_aside: bool,
    /// The engine works out all columns of an updated row, and the row moves to a new file.
    pub updates_whole_rows: bool,
    /// A conflict over a file stands, whichever of its rows the two writers changed.
    pub conflicts_by_file: bool,
    /// Types widen only as in that feature's preview, so that delta-spark 3 can still read the table.
    pub previews_widening: bool,
}

impl Settings {
    pub(crate) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.delta.flag(name)?.unwrap_or(default))
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.delta.parse(name, "a number")?.unwrap_or(default))
    }

    /// The properties that a new table starts with.
    pub(crate) fn default_properties(&self) -> Properties {
        let property =
            |(name, value): (&str, &str)| (canonical_key(&format!("delta.{name}")).to_string(), value.to_string());
        self.delta.below("properties.defaults.").map(property).collect()
    }

    /// The options of a write, with the engine's defaults behind them.
    pub(crate) fn with_defaults(&self, options: &Options) -> Options {
        options.over(&self.default_options)
    }

    pub(crate) fn file_options(&self, options: &Options) -> Result<FileOptions> {
        let max_rows = self.with_defaults(options).parse::<i64>("maxRecordsPerFile", "a number")?;
        let mut chosen = FileOptions {
            chosen_codec: options
                .get("compression")
                .or(options.get("parquet.compression"))
                .map(Codec::parse)
                .transpose()?,
            session_codec: self.default_options.get("compression").map_or(Ok(Codec::default()), Codec::parse)?,
            max_rows: max_rows.and_then(|rows| rows.try_into().ok()),
            skip_statistics: !self.flag("stats.collect", true)?,
            reading: Reading { time_zone: self.time_zone.clone(), ..self.reading.clone() },
            writing: self.writing.clone(),
            ..FileOptions::default()
        };
        chosen.apply(&options.over(&self.parquet)).map(|()| chosen)
    }

    /// Which wider types schema evolution takes on, in a table that allows widening.
    pub(crate) fn widening(&self) -> Result<Widening> {
        const NAME: &str = "typeWidening.allowAutomaticWidening";
        match self.delta.get(NAME).map(|text| text.trim().to_ascii_uppercase()).as_deref() {
            None | Some("ALWAYS" | "SAME_FAMILY_TYPE") if self.previews_widening => Ok(Widening::Preview),
            None | Some("ALWAYS") => Ok(Widening::Any),
            Some("SAME_FAMILY_TYPE") => Ok(Widening::WithinFamily),
            Some("NEVER") => Ok(Widening::None),
            Some(other) => Err(Options::illegal(NAME, other, "ALWAYS, SAME_FAMILY_TYPE or NEVER")),
        }
    }

    /// Whether the session's `write.txnVersion` is to be unset once a statement with these options has used it.
    pub(crate) fn resets_app_version(&self, options: &Options) -> Result<bool> {
        Ok(self.delta.get("write.txnVersion").is_some()
            && options.get("txnVersion").is_none()
            && self.flag("write.txnVersion.autoReset.enabled", false)?)
    }

    /// The application and version that make a statement idempotent. Options beat settings.
    pub(crate) fn app_transaction<'a>(&'a self, options: &'a Options) -> Result<Option<(&'a str, i64)>> {
        let invalid = |message: &str| Error::invalid(ErrorClass::DELTA_INVALID_IDEMPOTENT_WRITES_OPTIONS, message);
        let given = (options.get("txnAppId"), options.get("txnVersion"));
        match if given == (None, None) {
            (self.delta.get("write.txnAppId"), self.delta.get("write.txnVersion"))
        } else {
            given
        } {
            (None, None) => Ok(None),
            (Some(app_id), Some(version)) => match version.trim().parse() {
                Ok(number) if number >= 0 => Ok(Some((app_id, number))),
                _ => Err(Options::illegal("txnVersion", version, "a non-negative integer")),
            },

            _ => Err(invalid("An idempotent write needs both txnAppId and txnVersion.")),
        }
    }
}
