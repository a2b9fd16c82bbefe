//! Committing files that the caller wrote.

use std::mem::MaybeUninit;

use ochre_core::operations::write::{FileChange, NewFile, commit_files};
use ochre_core::protocol::Location;
use ochre_core::{Client, Result};

use crate::arguments::{OchreText, array, output, required};
use crate::error::{OchreError, guarded};
use crate::snapshot::OchreSnapshot;

/// A finished Parquet file below the table's root.
#[repr(C)]
pub struct OchreNewFile {
    /// Relative to the root, with nothing escaped.
    pub path: OchreText,
    /// The text of each partition column, in the table's order. A NULL entry is a null value.
    pub partition_values: *const OchreText,
    pub partition_count: usize,
    /// The file's statistics, in the JSON of the Delta protocol. NULL records only the row count.
    pub statistics: OchreText,
}

/// A change to a table. Zero it, then set what applies.
#[repr(C)]
pub struct OchreChange {
    pub added: *const OchreNewFile,
    pub added_count: usize,
    /// The `location` of each file to remove, as a scan gave it.
    pub removed: *const OchreText,
    pub removed_count: usize,
    /// The rows that the change depends on, as a SQL predicate: a concurrent change to them is a
    /// conflict. NULL means none for an append, and all for a change that removes files.
    pub read_predicate: OchreText,
    /// If not NULL, the change is skipped when the table has `app_version` or a later one of it.
    pub app_id: OchreText,
    pub app_version: i64,
}

/// Commits a change on top of `snapshot`, after any commits since that do not conflict with it.
/// Sets `version` to the new one, or to -1 if the change was empty or skipped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ochre_commit(
    snapshot: Option<&OchreSnapshot>,
    change: Option<&OchreChange>,
    version: Option<&mut MaybeUninit<i64>>,
) -> Option<Box<OchreError>> {
    guarded(|| {
        let result = output(version, -1, "version")?;
        let (snapshot, change) = (&required(snapshot, "snapshot")?.snapshot, required(change, "change")?);
        let change = FileChange {
            added: change.added()?,
            removed: change.removed()?,
            read: change.read_predicate.filter(snapshot.definition())?,
            application: change.app_id.optional("app_id")?.map(|app_id| (app_id.into(), change.app_version)),
        };
        let commit = commit_files(&Client::new(snapshot.table.clone()), snapshot.clone(), change)?;
        *result = commit.map_or(-1, |commit| commit.version);
        Ok(())
    })
}

impl OchreChange {
    fn added(&self) -> Result<Vec<NewFile>> {
        // SAFETY: only C makes this struct, and promises that its arrays have these lengths.
        unsafe { array(self.added, self.added_count, "added") }?.iter().map(OchreNewFile::to_core).collect()
    }

    fn removed(&self) -> Result<Vec<Location>> {
        // SAFETY: as in `added`.
        let names = unsafe { array(self.removed, self.removed_count, "removed") }?;
        names.iter().map(|name| name.required("removed").map(Location::new)).collect()
    }
}

impl OchreNewFile {
    fn to_core(&self) -> Result<NewFile> {
        // SAFETY: only C makes this struct, and promises that its array has this length.
        let values = unsafe { array(self.partition_values, self.partition_count, "partition_values") }?;
        let owned = |text: &OchreText, name| Ok(text.optional(name)?.map(String::from));
        Ok(NewFile {
            path: self.path.required("path")?.into(),
            partition: values.iter().map(|value| owned(value, "partition_values")).collect::<Result<_>>()?,
            statistics: owned(&self.statistics, "statistics")?,
        })
    }
}
