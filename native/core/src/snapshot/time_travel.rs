//! The times of commits, and the version that a time stands for.

use super::{Snapshot, Table};
use crate::log::{Listing, names};
use crate::protocol::actions::CommitInfo;
use crate::protocol::properties as property;
use crate::protocol::value::format_millis;
use crate::{Error, ErrorClass, ErrorKind, Result};

/// A point in a table's history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AsOf {
    /// The number of a version.
    Version(i64),
    /// Milliseconds since 1970.
    Timestamp(i64),
}

/// The commits that a log holds up to some version, oldest first. Their times always rise.
pub struct History {
    table: Table,
    /// Each version with the time of its file, raised where that does not exceed the one before.
    commits: Vec<(i64, i64)>,
    own_times_since: Option<i64>,
    /// Earlier commits are in the log, but their versions cannot be rebuilt.
    pub earliest_snapshot: i64,
}

impl Table {
    pub(super) fn in_commit_timestamp(&self, version: i64) -> Result<i64> {
        self.log.read_commit_info(version)?.in_commit_timestamp().ok_or_else(|| {
            let message = format!("{} lacks its in-commit timestamp.", self.log.file(&names::commit(version)));
            Error::new(ErrorKind::Corrupt, ErrorClass::DELTA_MISSING_COMMIT_TIMESTAMP, message)
                .about(&[&"inCommitTimestamp", &version])
        })
    }
}

impl Snapshot {
    /// The commits up to this version that the log still has.
    pub fn history(&self) -> Result<History> {
        Ok(self.history_in(&self.table.log.list_from(0)?))
    }

    /// `listing` is that of the whole log.
    pub(super) fn history_in(&self, listing: &Listing) -> History {
        let mut previous = i64::MIN;
        let commits = listing.commits.range(..=self.version()).map(|(version, file)| {
            previous = file.modified.max(previous + 1);
            (*version, previous)
        });
        History {
            table: self.table.clone(),
            commits: commits.collect(),
            own_times_since: self.definition().in_commit_timestamps_since(),
            earliest_snapshot: listing.earliest_version().unwrap_or(self.version()),
        }
    }

    /// An earlier version of this snapshot, which is the latest. With `within_retention`, one whose
    /// files VACUUM may have taken is refused.
    pub fn as_of(&self, point: AsOf, within_retention: bool) -> Result<Self> {
        let version = match point {
            AsOf::Version(version) => version,
            AsOf::Timestamp(time) => self.history()?.version_at(time)?,
        };
        let snapshot = self.at_version(version)?;
        if within_retention && version != self.version() {
            self.check_within_retention(&snapshot)?;
        }
        Ok(snapshot)
    }

    /// A version's files are kept for the retention from when the next commit superseded it.
    fn check_within_retention(&self, earlier: &Self) -> Result<()> {
        let retention = self.definition().properties().millis(&property::DELETED_FILE_RETENTION)?;
        let horizon = self.table.now().saturating_sub(retention);
        if earlier.timestamp()? >= horizon {
            return Ok(());
        }
        let history = self.history()?;
        let next = history.versions().find(|version| *version > earlier.version());
        if next.map_or_else(|| self.timestamp(), |next| history.time_of(next))? >= horizon {
            return Ok(());
        }
        Err(Error::invalid(
            ErrorClass::DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION_DURATION,
            format!(
                "Cannot time travel beyond delta.deletedFileRetentionDuration ({} HOURS) set on the table.",
                retention / 3_600_000
            ),
        )
        .about(&[&(retention / 3_600_000)]))
    }
}

impl History {
    /// Oldest first.
    pub fn versions(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.commits.iter().map(|(version, _)| *version)
    }

    /// When a version was committed, in milliseconds since 1970.
    pub fn time_of(&self, version: i64) -> Result<i64> {
        if self.own_times_since.is_some_and(|since| version >= since) {
            return self.table.in_commit_timestamp(version);
        }
        let at = self.commits.binary_search_by_key(&version, |(version, _)| *version);
        at.map(|at| self.commits[at].1).map_err(|_| Error::missing(self.table.log.file(&names::commit(version))))
    }

    /// The same with no request, for a commit that the caller has read.
    pub(crate) fn time_by(&self, version: i64, info: Option<&CommitInfo>) -> Result<i64> {
        let own = info.filter(|_| self.own_times_since.is_some_and(|since| version >= since));
        own.and_then(CommitInfo::in_commit_timestamp).map_or_else(|| self.time_of(version), Ok)
    }

    /// The last commit at or before `time`, if there is one.
    pub(crate) fn last_not_after(&self, time: i64) -> Result<Option<i64>> {
        // A copied table has old times in its commits and new ones on its files, so the two parts
        // of the log are searched apart.
        let split =
            self.commits.partition_point(|(version, _)| self.own_times_since.is_none_or(|since| *version < since));
        for part in [&self.commits[split..], &self.commits[..split]] {
            let (mut low, mut high) = (0, part.len());
            while low < high {
                let middle = low.midpoint(high);
                if self.time_of(part[middle].0)? <= time { low = middle + 1 } else { high = middle }
            }
            if low > 0 {
                return Ok(Some(part[low - 1].0));
            }
        }
        Ok(None)
    }

    /// The first commit at or after `time`, which is the one yet to come if all are earlier.
    pub(crate) fn first_not_before(&self, time: i64) -> Result<i64> {
        Ok(self
            .last_not_after(time.saturating_sub(1))?
            .map_or(self.versions().next().unwrap_or(0), |version| version + 1))
    }

    /// The version that was current at `time`, which must lie within the history.
    pub(crate) fn version_at(&self, time: i64) -> Result<i64> {
        let Some(version) = self.last_not_after(time)?.filter(|version| *version >= self.earliest_snapshot) else {
            let earliest =
                self.versions().find(|version| *version >= self.earliest_snapshot).unwrap_or(self.earliest_snapshot);
            return Err(self.too_early(time, earliest)?);
        };
        match self.versions().next_back() == Some(version) && self.time_of(version)? < time {
            true => Err(self.too_late(time)?),
            false => Ok(version),
        }
    }

    pub(super) fn too_early(&self, time: i64, earliest: i64) -> Result<Error> {
        let bound = self.time_of(earliest)?;
        let (asked, first) = (format_millis(time), format_millis(bound));
        let message = format!(
            "The provided timestamp ({asked}) is before the earliest version available to this table ({first})."
        );
        Ok(Error::invalid(ErrorClass::DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION, message)
            .about(&[&time, &bound, &bound]))
    }

    pub(super) fn too_late(&self, time: i64) -> Result<Error> {
        let bound = self.time_of(self.versions().next_back().unwrap_or(0))?;
        let (asked, last) = (format_millis(time), format_millis(bound));
        let message =
            format!("The provided timestamp ({asked}) is after the latest version available to this table ({last}).");
        Ok(Error::invalid(ErrorClass::DELTA_TIMESTAMP_GREATER_THAN_COMMIT, message).about(&[&time, &bound, &bound]))
    }
}
