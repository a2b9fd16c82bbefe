//! What Ochre needs of a catalog that manages a table's commits.

use serde::{Deserialize, Serialize};

use super::Proposal;
use crate::Result;
use crate::protocol::Location;
use crate::protocol::actions::Properties;

/// One table in a catalog that decides which writer gets each version. Any thread may call it.
pub trait Catalog: Send + Sync {
    /// The catalog's id of the table, which no other table has or had.
    fn table_id(&self) -> &str;

    /// What the first version has to be like, if the table is yet to be created.
    fn requirements(&self) -> Option<&Requirements>;

    /// The table as it is now.
    fn load(&self) -> Result<Ledger>;

    /// Asks for a version, and reports that the commits through `published` are durable under their plain names. The
    /// commit of version 0 is there already, and creates the table. The same request may come again. An error after
    /// which the commit may stand is [`crate::ErrorKind::UnknownOutcome`].
    fn ratify(&self, proposal: &Proposal, commit: &StagedCommit, published: Option<i64>) -> Result<Verdict>;

    /// Makes that report alone. The catalog then forgets those commits, so an early report can lose them.
    fn report_published(&self, version: i64) -> Result<()>;
}

/// A catalog's answer to a proposal.
pub enum Verdict {
    /// It has the version, and this is the table afterwards.
    Ratified(Ledger),
    /// The version was not free.
    Taken,
    /// Too many commits are not known to be published.
    Backlog,
}

/// What a catalog knows of a table.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// `None` until the table is created.
    pub latest: Option<i64>,
    /// The commits that nobody has reported as published, oldest first. They end at `latest`.
    pub staged: Vec<StagedCommit>,
    /// What clients may do beside reading and changing the table.
    pub allowed: Vec<Upkeep>,
    /// The newest Iceberg metadata that came with a commit.
    pub iceberg: Option<IcebergPointer>,
}

/// A commit's file in `_delta_log/_staged_commits`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StagedCommit {
    /// The version that it has or asks for.
    pub version: i64,
    /// Without its directory.
    pub file_name: String,
    /// In bytes.
    pub size: u64,
    /// When the file was written, in milliseconds since 1970.
    pub modified: i64,
}

/// Work that needs a catalog's leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upkeep {
    /// OPTIMIZE, REORG and auto-compaction.
    Reorganize,
    /// VACUUM.
    DeleteData,
    /// Log cleanup.
    CleanLog,
}

impl Upkeep {
    /// As catalogs and errors spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Reorganize => "DATA_REORGANIZATION",
            Self::DeleteData => "DATA_CLEANUP",
            Self::CleanLog => "METADATA_CLEANUP",
        }
    }
}

/// The Iceberg metadata of one version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IcebergPointer {
    /// Its `metadata.json`.
    pub location: Location,
    /// The version of the Delta table that it describes.
    pub version: i64,
    /// The version whose metadata it was made from, unless it was made afresh.
    pub base_version: Option<i64>,
}

/// The properties that a catalog asks of a new table. Features are among them, as `delta.feature.NAME`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Requirements {
    /// A table is refused if its statement gives another value.
    pub required: Properties,
    /// The statement and the session's defaults win over these.
    pub suggested: Properties,
}
