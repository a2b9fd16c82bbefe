//! Keeps a stream from reading files as a schema that they do not have.

use std::sync::Arc;

use super::offset::{BEFORE_FIRST, Offset};
use super::options::SourceOptions;
use super::schema_log::{SchemaLog, TrackedSchema};
use crate::protocol::column_mapping::Mode;
use crate::protocol::evolution::SchemaChange;
use crate::protocol::to_json;
use crate::protocol::{Definition, Location};
use crate::snapshot::{Snapshot, Table};
use crate::{Error, ErrorClass, Result};

pub(super) struct SchemaWatch {
    pub read_as: Arc<Definition>,
    /// A version at which the table had that definition.
    version: i64,
    tracking: Option<(SchemaLog, Option<TrackedSchema>)>,
    source: Location,
    options: SourceOptions,
    is_started: bool,
}

impl SchemaWatch {
    pub fn new(planned: &Snapshot, log: Option<SchemaLog>, source: &Location, options: &SourceOptions) -> Result<Self> {
        let checkpoint = source.join("../..");
        if let Some(log) = log.as_ref().filter(|log| log.directory.relative_to(&checkpoint).is_none()) {
            let message = format!(
                "The schema location {} must lie inside the checkpoint location {checkpoint}.",
                log.directory.parent()
            );
            return Err(Error::invalid(ErrorClass::DELTA_STREAMING_SCHEMA_LOCATION_NOT_UNDER_CHECKPOINT, message)
                .about(&[&log.directory.parent(), &checkpoint]));
        }
        let tracking = log.map(|log| log.current().map(|current| (log, current))).transpose()?;
        let (read_as, version) = match &tracking {
            Some((_, Some(current))) => (current.definition.clone(), current.version),
            _ => (planned.definition().clone(), planned.version()),
        };
        Ok(Self { read_as, version, tracking, source: source.clone(), options: options.clone(), is_started: false })
    }

    pub fn is_started(&self) -> bool {
        self.is_started
    }

    /// Checks, once, the schema at the position that a run begins from.
    pub fn check_start(&mut self, latest: &Snapshot, start: &Offset, resumes: bool) -> Result<()> {
        if self.is_started {
            return Ok(());
        }
        let version = start.version.min(latest.version());
        // A commit can outlive what it takes to rebuild its version. Reading it will tell the rest.
        let there = latest.at_version_if_kept(version)?.map(|snapshot| snapshot.definition().clone());
        match (&self.tracking, there) {
            (Some((log, Some(current))), _) if start.version <= current.version && current.previous >= 0 => {
                self.check_is_allowed(&log.read(current.previous)?, current)?;
            }
            (Some((log, None)), Some(there)) => {
                log.append(version, &there, &self.source)?;
                self.version = version;
                if !SchemaChange::between(&there, &self.read_as).is_none() {
                    return Err(evolved(version, &there));
                }
            }
            (None, Some(there)) => {
                // The next commit may itself be the rename that the earlier batches know nothing of.
                let is_between_commits = resumes && start.index == BEFORE_FIRST && !start.in_first_snapshot;
                if is_between_commits && let Some(earlier) = latest.at_version_if_kept(start.version - 1)? {
                    self.change_without_log(earlier.definition(), earlier.version())?;
                }
                self.needs_barrier(&there, version)?;
            }
            _ => {}
        }
        self.is_started = true;
        Ok(())
    }

    /// Whether the query must stop where a commit gives the table this definition, to take it up on
    /// its restart. Without a schema log it cannot, and fails.
    pub fn needs_barrier(&self, table: &Definition, version: i64) -> Result<bool> {
        let is_later = version > self.version;
        if self.tracking.is_some() {
            return Ok(is_later && !SchemaChange::between(&self.read_as, table).is_none());
        }
        let change = self.change_without_log(table, version)?;
        if change.renamed || change.dropped || change.incompatible || (is_later && !change.is_none()) {
            let advice =
                "Restart the query from a new DataFrame. If that fails too, the change needs a new checkpoint.";
            let message =
                format!("Detected schema change in version {version}. {} {advice}", self.schemas(table, version));
            return Err(Error::invalid(ErrorClass::DELTA_SCHEMA_CHANGED_WITH_VERSION, message).about(&[
                &version,
                &self.read_as.schema,
                &table.schema,
            ]));
        }
        Ok(false)
    }

    fn schemas(&self, table: &Definition, version: i64) -> String {
        format!("The query reads ({}), and version {version} has ({}).", self.read_as.schema, table.schema)
    }

    /// How the table at `version` differs from what is read. Fails if only a schema log can bridge that.
    fn change_without_log(&self, table: &Definition, version: i64) -> Result<SchemaChange> {
        let mut change = if version > self.version {
            SchemaChange::between(&self.read_as, table)
        } else {
            SchemaChange::between(table, &self.read_as)
        };
        let is_mapped = table.mapping != Mode::None || self.read_as.mapping != Mode::None;
        let is_set = |name: &str| Ok::<_, Error>(self.options.settings.flag(name)? == Some(true));
        if is_mapped && is_set("streaming.unsafeReadOnIncompatibleColumnMappingSchemaChanges.enabled")? {
            (change.renamed, change.dropped) = (false, false);
        }
        change.loosened &= !is_set("streaming.unsafeReadOnNullabilityChange.enabled")?;
        let tracks_widening = is_set("typeWidening.enableStreamingSchemaTracking")?;
        if (change.widened && tracks_widening) || (is_mapped && (change.renamed || change.dropped)) {
            let message = format!(
                "A column was renamed, dropped or widened. {} To stream across that, give the option schemaTrackingLocation.",
                self.schemas(table, version)
            );
            return Err(Error::unsupported(
                ErrorClass::DELTA_STREAMING_INCOMPATIBLE_SCHEMA_CHANGE_USE_SCHEMA_LOG,
                message,
            )
            .about(&[&self.read_as.schema, &table.schema]));
        }
        Ok(change)
    }

    /// Records the schema of `version`, now that all before it is processed, and ends the run.
    pub fn pass_barrier(&self, table: &Table, version: i64) -> Result<()> {
        let Some((log, _)) = self.tracking.as_ref().filter(|_| version > self.version) else { return Ok(()) };
        let there = table.latest()?.at_version(version)?;
        log.append(version, there.definition(), &self.source)?;
        Err(evolved(version, there.definition()))
    }

    /// What follows the stream may depend on a column's name or type, so the user must agree.
    fn check_is_allowed(&self, before: &TrackedSchema, after: &TrackedSchema) -> Result<()> {
        let change = SchemaChange::between(&before.definition, &after.definition);
        let checkpoint = self
            .source
            .to_string()
            .encode_utf16()
            .fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        let is_allowed = |name: &str| {
            let settings = [format!("streaming.{name}"), format!("streaming.{name}.ckpt_{checkpoint}")];
            let mut values =
                settings.iter().filter_map(|key| self.options.settings.get(key)).chain(self.options.given.get(name));
            values.any(|value| value.eq_ignore_ascii_case("always") || value == after.version.to_string())
        };
        let both = is_allowed("allowSourceColumnRenameAndDrop");
        let needs = [
            ("allowSourceColumnRename", change.renamed && !both),
            ("allowSourceColumnDrop", change.dropped && !both),
            ("allowSourceColumnTypeChange", change.widened),
        ];
        let lacking: Vec<&str> = needs
            .into_iter()
            .filter(|(name, is_needed)| *is_needed && !is_allowed(name))
            .map(|(name, _)| name)
            .collect();
        let what = format!(
            "The source's schema changed from ({}) to ({}) in version {}.",
            before.definition.schema, after.definition.schema, after.version
        );
        if change.incompatible {
            return Err(Error::invalid(
                ErrorClass::DELTA_SCHEMA_CHANGED_WITH_VERSION,
                format!("{what} The query needs a new checkpoint."),
            )
            .about(&[&after.version, &before.definition.schema, &after.definition.schema]));
        }
        if !lacking.is_empty() {
            let message =
                format!("{what} To go on, set these options to {} or 'always': {}.", after.version, lacking.join(", "));
            return Err(Error::invalid(
                ErrorClass::DELTA_STREAMING_CANNOT_CONTINUE_PROCESSING_POST_SCHEMA_EVOLUTION,
                message,
            )
            .about(&[&lacking.join(", "), &before.version, &after.version, &what]));
        }
        Ok(())
    }
}

fn evolved(version: i64, table: &Definition) -> Error {
    let message = format!(
        "The table's schema changed in version {version}, and the schema log has it now. Restart the query to go on."
    );
    Error::invalid(ErrorClass::DELTA_STREAMING_METADATA_EVOLUTION, message).about(&[
        &table.schema,
        &to_json(&table.metadata.configuration),
        &to_json(&table.protocol),
    ])
}
