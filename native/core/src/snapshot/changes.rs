//! The change data feed: which rows of which files each commit inserted, updated and deleted.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{AsOf, Snapshot};
use crate::data::ChangeType;
use crate::protocol::Definition;
use crate::protocol::actions::{Action, Add, CommitInfo, DeletionVector, Remove, file_key};
use crate::protocol::column_mapping::Mode;
use crate::protocol::evolution::SchemaChange;
use crate::skipping::Filter;
use crate::{Error, ErrorClass, Result};

/// Some rows of a file: those in `only` (or all), less those in the `add`'s deletion vector.
#[derive(Clone, Debug)]
pub struct FileRead {
    /// The file, with its partition values.
    pub add: Arc<Add>,
    /// A vector whose positions are the rows to read.
    pub only: Option<Box<DeletionVector>>,
    /// `None` where the file has the type of each change in a column.
    pub change: Option<ChangeType>,
    /// That of the commit that made the change.
    pub version: i64,
    /// The time of that commit, in milliseconds since 1970.
    pub timestamp: i64,
}

impl FileRead {
    pub(super) fn whole(add: Arc<Add>, change: Option<ChangeType>, version: i64, timestamp: i64) -> Self {
        Self { add, only: None, change, version, timestamp }
    }
}

/// Both ends are included.
#[derive(Clone, Copy, Debug)]
pub struct ChangeRange {
    /// A time stands for the first commit at or after it.
    pub start: AsOf,
    /// A time stands for the last commit at or before it. `None` is the latest.
    pub end: Option<AsOf>,
    /// Take a start or end past the latest commit for "nothing yet" and "up to now".
    pub allow_out_of_range: bool,
    /// Refuse a start whose files VACUUM may have taken.
    pub within_retention: bool,
}

/// The file actions that make up a commit's changes, in the order of its lines.
pub(super) fn change_actions(actions: &[Action]) -> Vec<&Action> {
    if actions.iter().any(|action| matches!(action, Action::Cdc(_))) {
        return actions.iter().filter(|action| matches!(action, Action::Cdc(_))).collect();
    }
    // A MERGE can rewrite files and change no row, and then writes no change file to say so.
    let is_idle_merge = actions.iter().any(|action| {
        matches!(action, Action::CommitInfo(info) if info.text("operation") == Some("MERGE")
            && ["Inserted", "Updated", "Deleted"].iter().all(|kind| info.entry("operationMetrics", &format!("numTargetRows{kind}")) == Some("0")))
    });
    let changes_data = |action: &&Action| match action {
        Action::Add(add) => add.data_change,
        Action::Remove(remove) => remove.data_change,
        _ => false,
    };
    actions.iter().filter(|_| !is_idle_merge).filter(changes_data).collect()
}

pub(super) fn feed_is_off(version: i64, range: RangeInclusive<i64>) -> Error {
    let message = format!(
        "Change data was not recorded for version {version}. Set delta.enableChangeDataFeed to true to record it from now on."
    );
    Error::invalid(ErrorClass::DELTA_MISSING_CHANGE_DATA, message).about(&[range.start(), range.end(), &version])
}

pub(super) fn commit_info(actions: &[Action]) -> Option<&CommitInfo> {
    actions.iter().find_map(|action| if let Action::CommitInfo(info) = action { Some(&**info) } else { None })
}

/// The definition after a commit, if the commit changes it.
pub(super) fn definition_after(before: &Definition, actions: &[Action]) -> Result<Option<Arc<Definition>>> {
    let protocol =
        actions.iter().find_map(|action| if let Action::Protocol(protocol) = action { Some(protocol) } else { None });
    let metadata = actions
        .iter()
        .find_map(|action| if let Action::Metadata(metadata) = action { Some(&**metadata) } else { None });
    if protocol.is_none() && metadata.is_none() {
        return Ok(None);
    }
    Definition::new(protocol.unwrap_or(&before.protocol).clone(), metadata.unwrap_or(&before.metadata).clone())
        .map(|after| Some(Arc::new(after)))
}

impl Snapshot {
    /// The versions that a range covers, given that this snapshot is the latest. `None` if none.
    fn change_versions(&self, range: &ChangeRange) -> Result<Option<(i64, i64)>> {
        let (latest, history) = (self.version(), self.history()?);
        let start = match range.start {
            AsOf::Version(version) => version,
            AsOf::Timestamp(time) => match history.first_not_before(time)? {
                version if version > latest && !range.allow_out_of_range => return Err(history.too_late(time)?),
                version => version,
            },
        };
        let end = match range.end {
            None => latest,
            Some(AsOf::Version(version)) => version,
            Some(AsOf::Timestamp(time)) if time > history.time_of(latest)? && !range.allow_out_of_range => {
                return Err(history.too_late(time)?);
            }
            Some(AsOf::Timestamp(time)) => match history.last_not_after(time)? {
                Some(version) => version,
                None => return Err(history.too_early(time, history.versions().next().unwrap_or(0))?),
            },
        };
        if start > latest {
            let message = format!("The start version {start} is after the table's latest version, {latest}.");
            return if range.allow_out_of_range {
                Ok(None)
            } else {
                Err(Error::invalid(ErrorClass::DELTA_CDC_START_VERSION_AFTER_LATEST, message).about(&[&start, &latest]))
            };
        }
        if end < start {
            // Two times in order, with no commit between them.
            if matches!((range.start, range.end), (AsOf::Timestamp(from), Some(AsOf::Timestamp(to))) if from <= to) {
                return Ok(None);
            }
            return Err(Error::invalid(
                ErrorClass::DELTA_INVALID_CDC_RANGE,
                format!("The range from version {start} to version {end} ends before it starts."),
            )
            .about(&[&start, &end]));
        }
        Ok(Some((start, end.min(latest))))
    }

    /// The snapshot whose schema a range is read with. This snapshot is the latest.
    pub fn change_schema(&self, range: &ChangeRange) -> Result<Self> {
        match self.change_versions(range)? {
            Some((_, end)) if self.definition().mapping != Mode::None => self.at_version(end),
            _ => Ok(self.clone()),
        }
    }

    /// What to read for the changes in a range, as rows of `read_as`. This snapshot is the latest.
    pub fn changes(&self, range: &ChangeRange, read_as: &Definition) -> Result<Vec<FileRead>> {
        let Some((start, end)) = self.change_versions(range)? else { return Ok(Vec::new()) };
        let history = self.history()?;
        let mut definition = self.as_of(AsOf::Version(start), range.within_retention)?.definition().clone();
        let mut reads = Vec::new();
        for (version, actions) in (start..).zip(self.table.log.read_commits(start..=end)) {
            let actions = actions?;
            let changed = definition_after(&definition, &actions)?;
            if changed.is_some() || version == start {
                definition = changed.unwrap_or(definition);
                check_feed(&definition, read_as, version, start..=end)?;
            }
            reads.extend(self.reads_of(
                &change_actions(&actions),
                version,
                history.time_by(version, commit_info(&actions))?,
            )?);
        }
        Ok(reads)
    }

    /// What to read for some of the [`change_actions`] of one commit.
    pub(super) fn reads_of(&self, actions: &[&Action], version: i64, timestamp: i64) -> Result<Vec<FileRead>> {
        self.definition().check_types_are_readable()?;
        let whole = |add, change| FileRead::whole(add, change, version, timestamp);
        let removes: Vec<&Remove> = actions
            .iter()
            .filter_map(|action| if let Action::Remove(remove) = action { Some(&**remove) } else { None })
            .collect();
        let mut removed: indexmap::IndexMap<String, Arc<Add>> = self
            .removed_files(&removes, version)?
            .into_iter()
            .map(|add| (file_key(&add.path, None).into_owned(), add))
            .collect();
        let mut reads = Vec::new();
        for action in actions {
            match action {
                Action::Cdc(file) => {
                    let add = Add {
                        path: file.path.clone(),
                        partition_values: file.partition_values.clone(),
                        size: file.size,
                        ..Add::default()
                    };
                    reads.push(whole(Arc::new(add), None));
                }
                Action::Add(add) => match removed.swap_remove(file_key(&add.path, None).as_ref()) {
                    None => reads.push(whole(add.clone(), Some(ChangeType::Insert))),
                    // The file stays, and only the difference between its two vectors changed.
                    Some(before) => {
                        for (live, hidden, change) in
                            [(&before, add, ChangeType::Delete), (add, &before, ChangeType::Insert)]
                        {
                            let only = hidden.deletion_vector.clone();
                            reads
                                .extend(only.is_some().then(|| FileRead { only, ..whole(live.clone(), Some(change)) }));
                        }
                    }
                },
                _ => {}
            }
        }
        reads.extend(removed.into_values().map(|add| whole(add, Some(ChangeType::Delete))));
        Ok(reads)
    }

    /// The files that a commit removed. Old writers recorded only their paths.
    fn removed_files(&self, removes: &[&Remove], version: i64) -> Result<Vec<Arc<Add>>> {
        let from_remove = |remove: &Remove| {
            Some(Arc::new(Add {
                path: remove.path.clone(),
                partition_values: remove.partition_values.clone()?,
                size: remove.size?,
                deletion_vector: remove.deletion_vector.clone(),
                ..Add::default()
            }))
        };
        if let Some(files) = removes.iter().map(|remove| from_remove(remove)).collect() {
            return Ok(files);
        }
        let before = self.at_version(version - 1)?.files(&Filter::all())?;
        let by_key: HashMap<_, _> = before.iter().map(|file| (file.add.key(), &file.add)).collect();
        Ok(removes.iter().filter_map(|remove| by_key.get(&remove.key()).map(|add| Arc::clone(add))).collect())
    }
}

fn check_feed(definition: &Definition, read_as: &Definition, version: i64, range: RangeInclusive<i64>) -> Result<()> {
    if !definition.properties().change_data_feed() {
        return Err(feed_is_off(version, range));
    }
    let change = SchemaChange::between(definition, read_as);
    if change.dropped || change.renamed || change.incompatible {
        let message = format!(
            "The schema at version {version} ({}) cannot be read as the one of this query ({}). Read the changes on each side of that change apart.",
            definition.schema, read_as.schema
        );
        return Err(Error::unsupported(ErrorClass::DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_SCHEMA_CHANGE, message)
            .about(&[range.start(), range.end(), &read_as.schema, range.end(), &version]));
    }
    Ok(())
}
