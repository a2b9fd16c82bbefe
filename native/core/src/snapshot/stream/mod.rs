//! A table as a stream: its snapshot, then each later commit. Offsets are delta-spark's, so that a
//! query can change between the two on one checkpoint.

mod offset;
mod options;
mod schema_log;
mod schema_watch;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use offset::Offset;
pub use options::SourceOptions;
pub use schema_log::{SchemaLog, TrackedSchema};

use self::offset::{AFTER_SCHEMA_CHANGE, AT_SCHEMA_CHANGE, BEFORE_FIRST};
use self::options::{Budget, Start};
use self::schema_watch::SchemaWatch;
use super::changes::{change_actions, commit_info, definition_after, feed_is_off};
use super::{FileRead, Snapshot, Table};
use crate::data::ChangeType;
use crate::error::optional;
use crate::log::names;
use crate::protocol::actions::{Action, Add};
use crate::protocol::{Definition, Location};
use crate::skipping::Filter;
use crate::storage::Storage;
use crate::{Error, ErrorClass, ErrorKind, Result};

/// Where the version that `startingVersion=latest` first meant is kept.
const PINNED_START: &str = "ochre-starting-version";

/// A directory that belongs to one source of one query.
pub struct SourceDirectory {
    /// The store of the query's checkpoint, which need not be the table's.
    pub storage: Arc<dyn Storage>,
    /// The directory itself.
    pub location: Location,
}

/// What the table holds beyond an offset.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Backlog {
    /// How many files are still to be read.
    pub files: u64,
    /// Their size together.
    pub bytes: u64,
}

/// One query's reading of one table. It plans batches of files between [`Offset`]s, and the engine reads them.
pub struct Source {
    table: Table,
    options: SourceOptions,
    directory: SourceDirectory,
    schema: SchemaWatch,
    /// The table when it was last listed.
    latest: Snapshot,
    /// The last version of a query that stops when it has caught up.
    last_version: Option<i64>,
    /// The first snapshot's version and files, in the order that offsets count them.
    first_snapshot: Option<(i64, Arc<[Arc<Add>]>)>,
    /// The file sizes of commits not yet consumed, so that the backlog reads each once.
    outstanding: BTreeMap<i64, Vec<i64>>,
}

fn size(action: &Action) -> i64 {
    match action {
        Action::Add(add) => add.size,
        Action::Remove(remove) => remove.size.unwrap_or(0),
        Action::Cdc(file) => file.size,
        _ => 0,
    }
}

impl Source {
    /// `planned` is the version whose schema the query was planned with, unless `schema_log` has one.
    pub fn open(
        planned: Snapshot,
        options: SourceOptions,
        directory: SourceDirectory,
        schema_log: Option<SchemaLog>,
    ) -> Result<Self> {
        Ok(Self {
            schema: SchemaWatch::new(&planned, schema_log, &directory.location, &options)?,
            table: planned.table.clone(),
            latest: planned,
            options,
            directory,
            last_version: None,
            first_snapshot: None,
            outstanding: BTreeMap::new(),
        })
    }

    /// That of the table.
    pub fn root(&self) -> &Location {
        &self.table.root
    }

    /// What the files are read as.
    pub fn definition(&self) -> &Arc<Definition> {
        &self.schema.read_as
    }

    /// Ends the stream at the version that is the latest now.
    pub fn stop_at_latest(&mut self) -> Result<()> {
        self.refresh(None)?;
        self.last_version = Some(self.latest.version());
        Ok(())
    }

    fn refresh(&mut self, offset: Option<&Offset>) -> Result<()> {
        self.latest = self.table.latest()?;
        let id = &self.latest.definition().metadata.id;
        match offset.map_or(&self.definition().metadata.id, |offset| &offset.table_id) {
            expected if expected == id => Ok(()),
            expected => Err(Error::invalid(
                ErrorClass::DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE,
                format!(
                    "The query has read the table {expected}, but {} now holds the table {id}. Start it on a new checkpoint.",
                    self.table.root
                ),
            ).about(&[&id, &expected])),
        }
    }

    fn offset(&self, version: i64, index: i64, in_first_snapshot: bool) -> Offset {
        Offset { table_id: self.latest.definition().metadata.id.clone(), version, index, in_first_snapshot }
    }

    /// Where a query with no offset begins. `first_end` is the end of its first batch, if one was planned.
    fn beginning(&self, first_end: Option<&Offset>) -> Result<Offset> {
        let latest = self.last_version.unwrap_or(self.latest.version());
        let version = match self.options.start {
            Start::Snapshot => {
                let version = first_end.map_or(latest, |end| end.version - i64::from(!end.in_first_snapshot));
                return Ok(self.offset(version, BEFORE_FIRST, true));
            }
            Start::Version(version) if version > latest => self.latest.at_version(version)?.version(),
            Start::Version(version) => version,
            Start::Timestamp(time) => match self.latest.history()? {
                history if history.first_not_before(time)? > self.latest.version() => {
                    return Err(history.too_late(time)?);
                }
                history => history.first_not_before(time)?,
            },
            Start::Latest => self.pinned_start(latest + 1, first_end)?,
        };
        Ok(self.offset(version, BEFORE_FIRST, false))
    }

    /// `latest` means the same after a restart, or what was committed meanwhile would be lost.
    fn pinned_start(&self, next_version: i64, first_end: Option<&Offset>) -> Result<i64> {
        let SourceDirectory { storage, location } = &self.directory;
        let file = location.join(PINNED_START);
        if let Some(text) = optional(storage.read(&file))? {
            return String::from_utf8_lossy(&text).trim().parse().map_err(|cause| Error::corrupt(&file, cause));
        }
        let version = match first_end {
            // delta-spark planned the batch and kept no start. It began after the query's first moment.
            Some(end) => self
                .latest
                .history()?
                .first_not_before(storage.info(&location.join("../../metadata"))?.modified)?
                .min(end.version),
            None => next_version,
        };
        storage.replace(&file, version.to_string().as_bytes()).map(|()| version)
    }

    /// The end of the batch that follows `start`; `None` if there is nothing new.
    pub fn next_offset(&mut self, start: Option<&Offset>, is_limited: bool) -> Result<Option<Offset>> {
        self.refresh(start)?;
        let resumes = start.is_some();
        let start = start.map_or_else(|| self.beginning(None), |start| Ok(start.clone()))?;
        self.schema.check_start(&self.latest, &start, resumes)?;
        if start.index == AT_SCHEMA_CHANGE {
            return Ok(Some(self.offset(start.version, AFTER_SCHEMA_CHANGE, false)));
        }
        let mut budget = if is_limited { self.options.budget } else { Budget::UNLIMITED };
        let mut end = start.clone();
        while end.version <= self.last_version.unwrap_or(self.latest.version())
            && budget.remains()
            && end.index != AT_SCHEMA_CHANGE
        {
            let version = end.version;
            end = match self.step(&end, &mut budget) {
                Ok(next) => next,
                // What comes before the obstacle is delivered first.
                Err(error) if end != start && error.kind != ErrorKind::Interrupted => break,
                Err(error) => return Err(error),
            };
            if end.version == version {
                break;
            }
        }
        Ok((end != start).then_some(end))
    }

    /// Goes as far into one version as the budget allows.
    fn step(&mut self, from: &Offset, budget: &mut Budget) -> Result<Offset> {
        let consumed = usize::try_from(from.index + 1).unwrap_or(0);
        let (admitted, total) = if from.in_first_snapshot {
            let files = self.first_snapshot(from.version)?;
            (files.iter().skip(consumed).take_while(|add| budget.admit(add.size)).count(), files.len())
        } else {
            let Some(actions) = self.read_commit(from.version)? else {
                let next = self.table.log.list_from(from.version)?.commits.into_keys().next();
                return Ok(self.offset(next.unwrap_or(0).max(from.version + 1), BEFORE_FIRST, false));
            };
            if self.stops_for_schema(from.version, &actions)? {
                return Ok(self.offset(from.version, AT_SCHEMA_CHANGE, false));
            }
            let files = self.files_of(from.version, &actions)?;
            let admitted = files.iter().skip(consumed).take_while(|file| budget.admit(size(file))).count();
            // Change files, and the two sides of a deletion vector, only make sense together.
            let is_indivisible = |file: &&Action| match file {
                Action::Add(add) => add.deletion_vector.is_some(),
                Action::Remove(remove) => remove.deletion_vector.is_some(),
                _ => true,
            };
            (
                if self.options.reads_changes && files.iter().any(is_indivisible) { files.len() } else { admitted },
                files.len(),
            )
        };
        Ok(match consumed + admitted {
            done if done >= total => self.offset(from.version + 1, BEFORE_FIRST, false),
            done => self.offset(from.version, done as i64 - 1, from.in_first_snapshot),
        })
    }

    fn first_snapshot(&mut self, version: i64) -> Result<Arc<[Arc<Add>]>> {
        if let Some((_, files)) = self.first_snapshot.as_ref().filter(|(known, _)| *known == version) {
            return Ok(files.clone());
        }
        let snapshot = self.latest.at_version(version)?;
        if self.options.reads_changes && !snapshot.definition().properties().change_data_feed() {
            return Err(feed_is_off(version, version..=version));
        }
        let mut files: Vec<Arc<Add>> = snapshot.files(&Filter::all())?.into_iter().map(|file| file.add).collect();
        files.sort_unstable_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));
        Ok(self.first_snapshot.insert((version, files.into())).1.clone())
    }

    /// `None` for a commit that is gone, if the query has agreed to lose data.
    fn read_commit(&self, version: i64) -> Result<Option<Vec<Action>>> {
        match optional(self.table.log.read_commit(version))? {
            None if self.options.fails_on_data_loss => Err(Error::new(
                ErrorKind::Missing,
                ErrorClass::DELTA_MISSING_FILES_UNEXPECTED_VERSION,
                format!(
                    "The stream needs {}, which is gone: it may have fallen behind the log's retention. To go on without it, set the option failOnDataLoss to false.",
                    self.table.log.file(&names::commit(version))
                ),
            ).about(&[&version])),
            actions => Ok(actions),
        }
    }

    fn stops_for_schema(&self, version: i64, actions: &[Action]) -> Result<bool> {
        let Some(after) = definition_after(self.definition(), actions)? else { return Ok(false) };
        if !actions.iter().any(|action| matches!(action, Action::Metadata(_))) {
            return Ok(false);
        }
        if self.options.reads_changes && !after.properties().change_data_feed() {
            return Err(feed_is_off(version, version..=version));
        }
        self.schema.needs_barrier(&after, version)
    }

    /// The actions of a commit that offsets count.
    fn files_of<'a>(&self, version: i64, actions: &'a [Action]) -> Result<Vec<&'a Action>> {
        if self.options.reads_changes {
            return Ok(change_actions(actions));
        }
        let adds: Vec<&Action> =
            actions.iter().filter(|action| matches!(action, Action::Add(add) if add.data_change)).collect();
        let removed = actions.iter().find_map(|action| match action {
            Action::Remove(remove) if remove.data_change => Some(&remove.path),
            _ => None,
        });
        let refusal = |class, what: &str, option: &str, path: &String| {
            let table = &self.table.root;
            let advice = format!(
                "To pass over such commits, set the option '{option}' to 'true'. To see them, read the change data feed."
            );
            Err(Error::unsupported(
                class,
                format!(
                    "Detected {what} (for example {path}) in the source table {table} at version {version}. {advice}"
                ),
            )
            .about(&[path, &version, table]))
        };
        match removed {
            Some(_) if self.options.skips_change_commits => Ok(Vec::new()),
            Some(_) if self.options.ignores_changes || (self.options.ignores_deletes && adds.is_empty()) => Ok(adds),
            Some(path) if adds.is_empty() => {
                refusal(ErrorClass::DELTA_SOURCE_IGNORE_DELETE, "deleted data", "ignoreDeletes", path)
            }
            Some(path) => {
                refusal(ErrorClass::DELTA_SOURCE_TABLE_IGNORE_CHANGES, "a data update", "skipChangeCommits", path)
            }
            None => Ok(adds),
        }
    }

    /// What to read for the batch after `start` up to and including `end`.
    pub fn batch(&mut self, start: Option<&Offset>, end: &Offset) -> Result<Vec<FileRead>> {
        if self.latest.version() < end.version - 1
            || self.latest.definition().metadata.id != end.table_id
            || !self.schema.is_started()
        {
            self.refresh(Some(end))?;
        }
        let resumes = start.is_some();
        let start = start.map_or_else(|| self.beginning(Some(end)), |start| Ok(start.clone()))?;
        self.schema.check_start(&self.latest, &start, resumes)?;
        let mut reads = Vec::new();
        for version in start.version..=end.version {
            let count = |offset: &Offset| usize::try_from(offset.index + 1).unwrap_or(0);
            let skipped = if version == start.version { count(&start) } else { 0 };
            let wanted = if version == end.version { count(end).saturating_sub(skipped) } else { usize::MAX };
            if wanted == 0 {
                continue;
            }
            if version == start.version && start.in_first_snapshot {
                let time = if self.options.reads_changes { self.latest.at_version(version)?.timestamp()? } else { 0 };
                let files = self.first_snapshot(version)?;
                reads.extend(
                    files
                        .iter()
                        .skip(skipped)
                        .take(wanted)
                        .map(|add| FileRead::whole(add.clone(), Some(ChangeType::Insert), version, time)),
                );
            } else if let Some(actions) = self.read_commit(version)? {
                self.stops_for_schema(version, &actions)?;
                let files: Vec<&Action> =
                    self.files_of(version, &actions)?.into_iter().skip(skipped).take(wanted).collect();
                let time = if self.options.reads_changes { self.commit_time(version, &actions)? } else { 0 };
                reads.extend(self.latest.reads_of(&files, version, time)?);
            }
        }
        Ok(reads)
    }

    fn commit_time(&self, version: i64, actions: &[Action]) -> Result<i64> {
        let own = commit_info(actions).and_then(|info| info.in_commit_timestamp());
        own.map_or_else(|| Ok(self.table.storage().info(&self.table.log.file(&names::commit(version)))?.modified), Ok)
    }

    /// Takes note that everything up to `end` has been processed.
    pub fn commit(&mut self, end: &Offset) -> Result<()> {
        self.first_snapshot.take_if(|_| !end.in_first_snapshot);
        if end.index == AT_SCHEMA_CHANGE { self.schema.pass_barrier(&self.table, end.version) } else { Ok(()) }
    }

    /// What lay beyond `offset` when the table was last listed.
    pub fn backlog(&mut self, offset: &Offset) -> Result<Backlog> {
        let mut backlog = Backlog::default();
        let mut count =
            |size: i64| backlog = Backlog { files: backlog.files + 1, bytes: backlog.bytes + size.max(0) as u64 };
        let consumed = usize::try_from(offset.index + 1).unwrap_or(0);
        if offset.in_first_snapshot {
            self.first_snapshot(offset.version)?.iter().skip(consumed).for_each(|add| count(add.size));
        }
        self.outstanding = self.outstanding.split_off(&offset.version);
        let versions = offset.version + i64::from(offset.in_first_snapshot)..=self.latest.version();
        let unread: Vec<i64> = versions.clone().filter(|version| !self.outstanding.contains_key(version)).collect();
        for (version, actions) in unread.iter().zip(self.table.log.clone().read_commits(unread.clone())) {
            let actions = optional(actions)?.unwrap_or_default();
            // A commit that the stream refuses has no backlog. The batch that reaches it says why.
            let sizes = self.files_of(*version, &actions).unwrap_or_default().into_iter().map(size).collect();
            self.outstanding.insert(*version, sizes);
        }
        for version in versions {
            self.outstanding[&version]
                .iter()
                .skip(if version == offset.version { consumed } else { 0 })
                .for_each(|size| count(*size));
        }
        Ok(backlog)
    }
}
