//! What a search reports.

use serde::Serialize;

use crate::protocol::Location;

/// One place that still holds a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    /// A file or a directory.
    pub location: Location,
    /// What in it holds the value.
    pub holder: Holder,
    /// The top-level columns that do, if it is a data file. A dropped one has the name that the file gives it.
    pub columns: Vec<String>,
    /// What removes it.
    pub remedy: Remedy,
    /// From when on that works, in milliseconds since 1970. `None` if that depends on steps yet to be taken.
    pub due: Option<i64>,
}

/// What holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Holder {
    /// Rows that queries show.
    LiveRows,
    /// Rows of a live file that a deletion vector hides.
    DeletedRows,
    /// A column of a live file that the table no longer has.
    DroppedColumn,
    /// A data file that only earlier versions have.
    RemovedFile,
    /// A file of the change feed.
    ChangeFile,
    /// A file of which the log says nothing.
    OtherFile,
    /// The name of a directory.
    DirectoryName,
    /// A file's minimum or maximum in the log, or the beginning of the value there.
    Statistics,
    /// Partition values and paths in the log.
    PartitionValues,
    /// A statement's condition or another note in the history.
    History,
    /// A property, constraint, comment or default in the log.
    Definition,
    /// A file that cannot be searched, and so may hold it.
    Unreadable,
}

/// What removes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Remedy {
    /// VACUUM.
    Vacuum,
    /// `REORG … APPLY (PURGE)`, and then VACUUM.
    Purge,
    /// DELETE or UPDATE, and then as for [`Remedy::Purge`].
    Delete,
    /// Log cleanup, which follows a checkpoint.
    CleanLog,
    /// One more commit, and then log cleanup.
    CommitAndCleanLog,
    /// Turning `delta.enableExpiredLogCleanup` on, and then log cleanup.
    AllowLogCleanup,
    /// The same steps on the table that this one is a shallow clone of.
    TreatSource,
    /// Nothing of Delta's, so the file has to be deleted by hand.
    ByHand,
}
