//! Proposing the next version, and finding out whether that worked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value as Json, json};

use super::conflicts::{ConflictChecker, Isolation, Winner};
use super::{Transaction, iceberg_compat, row_ids};
use crate::error::optional;
use crate::log::{Checksum, FOLLOWS, Fingerprint, LINE_COUNT, Proposal, Totals, encode_actions, names};
use crate::protocol::actions::{Action, CommitInfo};
use crate::protocol::row_tracking::ROW_TRACKING_DOMAIN;
use crate::protocol::{Definition, properties as property};
use crate::snapshot::Snapshot;
use crate::{Error, ErrorClass, ErrorKind, Result, VERSION, iceberg};

/// How often the same bytes are sent to the same version while its outcome is unknown.
const MAX_SENDS: u32 = 8;

/// A commit that has landed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Committed {
    /// The version that it made.
    pub version: i64,
    /// How often another writer took the version first.
    pub retries: u64,
    /// Whether this version is one that gets a checkpoint.
    pub is_checkpoint_due: bool,
}

/// What a commit did, as the history tells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Such as `WRITE` or `MERGE`.
    pub operation: String,
    /// Counts of rows, files and bytes, and times.
    pub metrics: BTreeMap<String, String>,
    /// Whether it changed the table's schema, properties, comment or protocol.
    pub changes_definition: bool,
}

/// Brings what a transaction has staged in line with all commits through a later version. False if their rows rule that out.
pub(crate) type Reconcile<'a> = dyn FnMut(&mut Transaction, &Snapshot) -> Result<bool> + 'a;

/// How far a commit has got against other writers.
struct Race<'a> {
    /// The base, if it is yet to be checked.
    unchecked: Option<&'a Snapshot>,
    latest: Option<Snapshot>,
    retries: u64,
    /// The first conflict over files. From then on, rows decide.
    conflict: Option<Error>,
}

/// A commit as it would be at one version.
struct Attempt {
    version: i64,
    definition: Arc<Definition>,
    in_commit_timestamp: Option<i64>,
    timestamp: i64,
    actions: Vec<Action>,
    content: Bytes,
    fingerprint: Fingerprint,
}

impl Attempt {
    fn proposal<'a>(&'a self, latest: Option<&'a Snapshot>, txn_id: &'a str) -> Proposal<'a> {
        let (before, after) = (latest.map(|latest| &**latest.definition()), &*self.definition);
        let Self { version, timestamp, actions, content, .. } = self;
        Proposal { version: *version, txn_id, timestamp: *timestamp, actions, content, before, after, iceberg: None }
    }
}

impl Transaction {
    /// Commits at the first free version, provided that no commit before it conflicts.
    ///
    /// This writes the log and nothing else. [`Client::commit`](crate::Client::commit) also does what follows a commit.
    pub fn commit(mut self) -> Result<Committed> {
        self.commit_or(None)
    }

    /// The same, but a conflict over files stands only if `reconcile` cannot settle it.
    pub(crate) fn commit_or(&mut self, mut reconcile: Option<&mut Reconcile>) -> Result<Committed> {
        if self.removes.iter().any(|remove| remove.data_change) {
            self.check_may_remove_rows()?;
        }
        let (log, base) = (self.table.log.clone(), self.base.clone());
        // A check of the base that would only repeat a recent one need not hold up the commit.
        let unchecked = base.as_ref().filter(|base| log.storage.is_distant() && base.was_just_confirmed());
        let check = if unchecked.is_some() {
            Snapshot::check_no_commit_was_found_replaced
        } else {
            Snapshot::check_can_be_built_on
        };
        base.as_ref().map(check).transpose()?;
        let id = log.environment.host.new_id().to_string();
        let mut race = Race { unchecked, latest: base.clone(), retries: 0, conflict: None };
        loop {
            if let Some(committed) = self.race(&mut race, &id, reconcile.is_some())? {
                race.conflict.iter().for_each(|_| log.environment.row_conflicts.count(true));
                return Ok(committed);
            }
            if let (Some(reconcile), Some(latest), Some(conflict)) = (&mut reconcile, &race.latest, &race.conflict)
                && !reconcile(self, latest)?
            {
                log.environment.row_conflicts.count(false);
                return Err(conflict.clone());
            }
        }
    }

    pub(crate) fn into_summary(self) -> Summary {
        let changes_definition = self.changes_definition();
        Summary { operation: self.operation.name, metrics: self.operation.metrics, changes_definition }
    }

    /// Tries one version after another. `None` once the winners' rows have to be looked at.
    fn race(&self, race: &mut Race, id: &str, may_reconcile: bool) -> Result<Option<Committed>> {
        let (log, mut checker) = (&self.table.log, ConflictChecker::new(self));
        while race.retries < self.settings.number("maxCommitAttempts", 10_000_000u64)?.max(1) {
            log.environment.check_interrupt()?;
            let (attempt, latest) = (self.prepare(race.latest.as_ref(), id)?, race.latest.as_ref());
            let (mut proposal, zone) = (attempt.proposal(latest, id), &self.file_options.reading.time_zone);
            proposal.iceberg = iceberg::before_commit(&self.table, latest, &proposal, zone)?;
            log.committer.stage(log, &proposal)?;
            let has_landed = match race.unchecked.take() {
                Some(base) => self.send_while_checking(base, &proposal)?,
                None => self.send(&proposal)?,
            };
            if has_landed {
                // The commit stands whatever happens from here on.
                let (version, root) = (attempt.version, &self.table.root);
                let finished = log.committer.finish(log, &proposal);
                log.environment.tolerate(finished, || format!("Version {version} of {root} is not published yet."));
                self.record(&attempt, latest, id);
                let converted = iceberg::after_commit(&self.table, latest, &proposal, zone);
                log.environment
                    .tolerate(converted, || format!("Iceberg readers do not see version {version} of {root} yet."));
                let interval = attempt.definition.properties().number(&property::CHECKPOINT_INTERVAL).max(1);
                let is_checkpoint_due = latest.is_some_and(|latest| latest.claim_next_checkpoint(interval));
                return Ok(Some(Committed { version: attempt.version, retries: race.retries, is_checkpoint_due }));
            }
            let newer = self.table.latest()?;
            self.base.as_ref().map(Snapshot::check_no_commit_was_found_replaced).transpose()?;
            // The version we lost is read even if the listing does not show it yet.
            let missed = attempt.version..=newer.version().max(attempt.version);
            for (version, actions) in missed.clone().zip(log.read_commits(missed)) {
                let winner = Winner::new(self.table.root.to_string(), version, actions?);
                checker.check_table(&winner)?;
                match race.conflict.is_none().then(|| checker.check_files(&winner)) {
                    Some(Err(error)) if may_reconcile && error.kind == ErrorKind::Conflict => {
                        race.conflict = Some(error)
                    }
                    other => other.unwrap_or(Ok(()))?,
                }
            }
            (race.latest, race.retries) = (Some(newer), race.retries + 1);
            if race.conflict.is_some() {
                return Ok(None);
            }
        }
        Err(Error::conflict(
            ErrorClass::DELTA_MAX_COMMIT_RETRIES_EXCEEDED,
            format!("Other writers kept committing to {} first.", self.table.root),
        ))
    }

    pub(super) fn isolation(&self) -> Isolation {
        let changes_rows =
            self.adds.iter().any(|add| add.data_change) || self.removes.iter().any(|remove| remove.data_change);
        let changes_more = self.changes_definition()
            || self.app_transaction.is_some()
            || self.domains.keys().any(|name| name != ROW_TRACKING_DOMAIN);
        let level = self.try_definition().map_or("", |table| table.properties().text(&property::ISOLATION_LEVEL));
        match changes_rows || changes_more {
            false => Isolation::Snapshot,
            true if level.eq_ignore_ascii_case("WriteSerializable") => Isolation::WriteSerializable,
            true => Isolation::Serializable,
        }
    }

    fn prepare(&self, latest: Option<&Snapshot>, id: &str) -> Result<Attempt> {
        let version = latest.map_or(0, |latest| latest.version() + 1);
        let before = latest.map(Snapshot::definition);
        let mut definition = self.definition_after(before)?;
        let mut in_commit_timestamp = None;
        if definition.in_commit_timestamps_since().is_some() {
            let previous = latest.map(Snapshot::timestamp).transpose()?;
            let time = *in_commit_timestamp.insert(self.table.now().max(previous.map_or(0, |time| time + 1)));
            if self.changes_definition() {
                definition = with_enablement(&definition, before, version, time)?;
            }
        }
        self.check_fits_committer(&definition)?;
        iceberg_compat::check_files(&definition, before.map(Arc::as_ref), &self.adds)?;
        let timestamp = in_commit_timestamp.unwrap_or_else(|| self.table.now());
        let (mut adds, mut domains) = (self.adds.clone(), self.domains.clone());
        if definition.assigns_row_ids() {
            domains.extend(row_ids::assign(&mut adds, latest, version)?.map(|domain| (domain.domain.clone(), domain)));
        }
        let mut actions = Vec::new();
        if before.is_none_or(|before| before.metadata != definition.metadata) {
            actions.push(Action::Metadata(Box::new(definition.metadata.clone())));
        }
        if before.is_none_or(|before| before.protocol != definition.protocol) {
            actions.push(Action::Protocol(definition.protocol.clone()));
        }
        actions.extend(self.app_transaction.clone().map(Action::Txn));
        actions.extend(domains.into_values().map(Action::DomainMetadata));
        // What the checksum file counts comes last, so that any cut loses some of it.
        actions.extend(self.change_files.iter().cloned().map(Action::Cdc));
        actions.extend(self.removes.iter().map(|remove| Action::Remove(Arc::new(remove.clone()))));
        actions.extend(adds.into_iter().map(|add| Action::Add(Arc::new(add))));
        let mut info = self.commit_info(id, in_commit_timestamp, timestamp)?;
        info.0.insert(LINE_COUNT.into(), json!(actions.len() + 1));
        info.0.extend(latest.and_then(Snapshot::txn_id).map(|previous| (FOLLOWS.into(), json!(previous))));
        actions.insert(0, Action::CommitInfo(Box::new(info)));
        let content = encode_actions(&actions);
        let fingerprint = Fingerprint::new(&content, actions.len(), &actions);
        Ok(Attempt { version, definition, in_commit_timestamp, timestamp, actions, content, fingerprint })
    }

    /// Our definition on top of the latest, whose changes the conflict rules have let through.
    fn definition_after(&self, latest: Option<&Arc<Definition>>) -> Result<Arc<Definition>> {
        let (Some(staged), Some(latest), Some(base)) = (&self.staged_definition, latest, &self.base) else {
            return latest.filter(|_| !self.changes_definition()).map_or_else(|| self.definition(), Ok).cloned();
        };
        match latest.protocol == base.definition().protocol {
            true => Ok(staged.clone()),
            false => Definition::new(latest.protocol.clone(), staged.metadata.clone()).map(Arc::new),
        }
    }

    fn commit_info(&self, id: &str, in_commit_timestamp: Option<i64>, timestamp: i64) -> Result<CommitInfo> {
        let mut tags = self.tags.clone();
        if self.definition()?.row_tracking_columns().is_some() {
            // Every rewrite carries the ids over.
            tags.insert("delta.rowTracking.preserved", "true".into());
        }
        let entries = [
            ("inCommitTimestamp", json!(in_commit_timestamp)),
            ("timestamp", json!(timestamp)),
            ("operation", json!(self.operation.name)),
            ("operationParameters", json!(self.operation.parameters)),
            ("readVersion", json!(self.base.as_ref().map(Snapshot::version))),
            ("isolationLevel", json!(self.isolation().name())),
            ("isBlindAppend", json!(self.read_set.is_empty() && self.removes.is_empty() && !self.adds_again)),
            ("operationMetrics", json!(self.operation.metrics)),
            ("userMetadata", json!(self.settings.delta.get("commitInfo.userMetadata"))),
            ("tags", if tags.is_empty() { Json::Null } else { json!(tags) }),
            ("engineInfo", json!(format!("{} Ochre/{VERSION}", self.settings.engine).trim_start())),
            ("txnId", json!(id)),
        ];
        Ok(CommitInfo(
            entries.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)).collect(),
        ))
    }

    /// If the table turns out to have been deleted in the moment before, the commit is taken back.
    fn send_while_checking(&self, base: &Snapshot, proposal: &Proposal) -> Result<bool> {
        let log = &self.table.log;
        let (checked, sent) = log.environment.beside(|| base.check_still_exists(), || self.send(proposal));
        let gone = match (checked, sent?) {
            // The next statement reports a replaced commit.
            (Err(error), true) if error.class == ErrorClass::OCHRE_COMMIT_OVERWRITTEN => return Ok(true),
            // In a new table's log, ours can leave a gap.
            (Err(error), true) if error.kind == ErrorKind::Conflict || error.is_damage() => error,
            // Any other failure says nothing of ours.
            (_, true) => return Ok(true),
            (Ok(()), false) => return Ok(false),
            (Err(_), false) => return base.check_can_be_built_on().map(|()| false),
        };
        let withdraw = || {
            let listing = log.list_from(proposal.version)?;
            let is_unused = listing.latest_version() <= Some(proposal.version) && listing.checkpoints.is_empty();
            is_unused.then(|| log.storage.delete(&log.file(&names::commit(proposal.version)))).transpose()
        };
        let message = format!(
            "{} was deleted or its log cleaned while version {} was committed.",
            self.table.root, proposal.version
        );
        Err(match withdraw() {
            Ok(Some(_)) => Error::conflict(ErrorClass::DELTA_METADATA_CHANGED, message).about(&[&self.table.root]),
            _ => Error::new(ErrorKind::UnknownOutcome, ErrorClass::OCHRE_COMMIT_OUTCOME_UNKNOWN, message),
        }
        .caused_by(gone))
    }

    /// Whether the version is ours. Stores resend a request whose reply was lost, so even "already
    /// exists" can be our own commit: only its `txnId` tells.
    fn send(&self, proposal: &Proposal) -> Result<bool> {
        let (log, id) = (&self.table.log, proposal.txn_id);
        let file = log.file(&names::commit(proposal.version));
        let mut doubt: Option<Error> = None;
        for sent in 0..MAX_SENDS {
            if sent > 0 {
                if log.environment.host.is_interrupted() {
                    break;
                }
                log.environment.host.sleep(Duration::from_millis(25 << sent));
            }
            match log.committer.send(log, proposal) {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) if error.kind != ErrorKind::UnknownOutcome && sent == 0 => return Err(error),
                Err(error) => doubt = Some(error),
            }
            match optional(log.committer.winner(log, proposal.version)) {
                Ok(Some(info)) => return Ok(info.text("txnId") == Some(id)),
                Ok(None) => {}
                Err(error) => doubt = Some(error),
            }
        }
        let cause =
            doubt.as_ref().map_or("the store said that it exists, and then that it does not", |error| &error.message);
        let message = format!(
            "It is unknown whether {file} was committed. Look for the txnId {id} in it before trying again. {cause}"
        );
        let unknown = Error::new(ErrorKind::UnknownOutcome, ErrorClass::OCHRE_COMMIT_OUTCOME_UNKNOWN, message);
        Err(doubt.into_iter().fold(unknown, Error::caused_by))
    }

    /// Remembers a commit that has landed on `previous`, and writes its checksum file. Other readers
    /// take that at its word, so it is exact or absent.
    fn record(&self, attempt: &Attempt, previous: Option<&Snapshot>, id: &str) {
        let totals = self.totals_after(attempt, previous);
        let known = totals.clone().ok().flatten();
        self.table.note_own_commit(&attempt.definition.metadata.id, attempt.version, &attempt.fingerprint, known);
        let (log, version) = (self.table.log.clone(), attempt.version);
        let content = totals.map(|totals| totals.map(|totals| checksum(attempt, totals, id).encode()));
        let write = move || {
            let written = content
                .clone()
                .and_then(|content| content.map_or(Ok(()), |content| log.write_checksum(version, content)));
            log.environment.tolerate(written, || format!("Version {version} has no checksum file."));
        };
        if self.table.storage().is_distant() { self.table.log.environment.in_background(write) } else { write() }
    }

    fn totals_after(&self, attempt: &Attempt, previous: Option<&Snapshot>) -> Result<Option<Totals>> {
        let change = attempt.fingerprint.change;
        match previous {
            _ if !self.settings.flag("writeChecksumFile.enabled", true)? => Ok(None),
            None => Ok(Some(change)),
            Some(previous) if self.adds_again => previous.recounted_totals_at(attempt.version),
            Some(previous) => Ok(previous.trusted_totals()?.map(|before| before + change)),
        }
    }
}

fn checksum<'a>(attempt: &'a Attempt, totals: Totals, txn_id: &'a str) -> Checksum<'a> {
    let (Definition { metadata, protocol, .. }, in_commit_timestamp_opt) =
        (&*attempt.definition, attempt.in_commit_timestamp);
    Checksum { txn_id, totals, num_metadata: 1, num_protocol: 1, in_commit_timestamp_opt, metadata, protocol }
}

/// Says since when commits hold their own time: as before if they already did, or else since this one.
fn with_enablement(
    table: &Definition,
    before: Option<&Arc<Definition>>,
    version: i64,
    time: i64,
) -> Result<Arc<Definition>> {
    let mut metadata = table.metadata.clone();
    for (property, now) in
        [(property::IN_COMMIT_TIMESTAMPS_SINCE_VERSION, version), (property::IN_COMMIT_TIMESTAMPS_SINCE_TIME, time)]
    {
        let value = before.and_then(|before| match before.in_commit_timestamps_since() {
            Some(_) => before.properties().get(&property).map(String::from),
            None => Some(now.to_string()),
        });
        match value {
            Some(value) => metadata.configuration.insert(property.key.into(), value),
            None => metadata.configuration.shift_remove(property.key),
        };
    }
    Definition::new(table.protocol.clone(), metadata).map(Arc::new)
}
