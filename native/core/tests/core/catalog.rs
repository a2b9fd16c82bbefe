//! A catalog in memory, which notes each promise that its clients break.

use ochre_core::Result;
use ochre_core::log::catalog::{Catalog, IcebergPointer, Ledger, Requirements, StagedCommit, Upkeep, Verdict};
use ochre_core::log::{Proposal, names};
use ochre_core::storage::Storage;
use parking_lot::Mutex;

use crate::memory::{Memory, log_file};

pub const ALL_UPKEEP: [Upkeep; 3] = [Upkeep::Reorganize, Upkeep::DeleteData, Upkeep::CleanLog];

pub struct Books {
    memory: Memory,
    max_staged: usize,
    requirements: Requirements,
    pub ledger: Mutex<Ledger>,
    pub violations: Mutex<Vec<String>>,
}

impl Books {
    pub fn new(memory: &Memory, max_staged: usize, allowed: &[Upkeep]) -> Self {
        let required = [("delta.feature.catalogManaged", "supported"), ("delta.enableInCommitTimestamps", "true")];
        let required = required.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let (requirements, ledger) =
            (Requirements { required, ..Default::default() }, Ledger { allowed: allowed.into(), ..Default::default() });
        Self { memory: memory.clone(), max_staged, requirements, ledger: ledger.into(), violations: Mutex::default() }
    }

    pub fn content(&self, commit: &StagedCommit) -> Result<bytes::Bytes> {
        self.memory.read(&log_file(names::STAGED_DIRECTORY).join(&commit.file_name))
    }

    /// Like Unity Catalog, it takes the report only together with the commit.
    pub fn judge(
        &self,
        commit: &StagedCommit,
        iceberg: Option<IcebergPointer>,
        published: Option<i64>,
    ) -> Result<Verdict> {
        let Ledger { latest, staged, .. } = self.load()?;
        if commit.version != latest.map_or(0, |latest| latest + 1) {
            return Ok(Verdict::Taken);
        } else if staged.len() >= self.max_staged {
            return Ok(Verdict::Backlog);
        }
        published.map(|version| self.report_published(version)).transpose()?;
        let mut ledger = self.ledger.lock();
        (ledger.latest, ledger.iceberg) = (Some(commit.version), iceberg);
        ledger.staged.extend((commit.version > 0).then(|| commit.clone()));
        Ok(Verdict::Ratified(ledger.clone()))
    }
}

impl Catalog for Books {
    fn table_id(&self) -> &str {
        "the-table"
    }

    fn requirements(&self) -> Option<&Requirements> {
        Some(&self.requirements)
    }

    fn load(&self) -> Result<Ledger> {
        Ok(self.ledger.lock().clone())
    }

    fn ratify(&self, proposal: &Proposal, commit: &StagedCommit, published: Option<i64>) -> Result<Verdict> {
        self.judge(commit, proposal.iceberg.clone(), published)
    }

    fn report_published(&self, version: i64) -> Result<()> {
        for commit in self.ledger.lock().staged.extract_if(.., |commit| commit.version <= version) {
            if self.memory.read(&log_file(&names::commit(commit.version))).ok() != Some(self.content(&commit)?) {
                self.violations.lock().push(format!("version {} was reported before it was published", commit.version));
            }
        }
        Ok(())
    }
}
