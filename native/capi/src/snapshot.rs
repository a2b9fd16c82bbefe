//! Opening a table at a version.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use ochre_core::snapshot::{Snapshot, Table};

use crate::arguments::{OchreText, TextArray, output, to_c};
use crate::error::{OchreError, guarded};

/// In place of a version: the newest.
pub const OCHRE_LATEST: i64 = -1;

/// A table at one version. Threads may share it.
pub struct OchreSnapshot {
    pub(crate) snapshot: Snapshot,
    schema: CString,
    partition_columns: TextArray,
}

/// Opens the table at `location` as of `version`, which may be `OCHRE_LATEST`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ochre_snapshot_open(
    location: OchreText,
    version: i64,
    snapshot: Option<&mut MaybeUninit<*mut OchreSnapshot>>,
) -> Option<Box<OchreError>> {
    guarded(|| {
        let result = output(snapshot, null_mut(), "snapshot")?;
        let latest = Table::open(location.required("location")?)?.latest()?;
        let snapshot = if version == OCHRE_LATEST { latest } else { latest.at_version(version)? };
        let table = snapshot.definition();
        let names = table.partition_columns.iter().map(|column| Some(column.field.name.as_str()));
        let (schema, partition_columns) = (to_c(&table.schema.to_json())?, TextArray::new(names)?);
        *result = Box::into_raw(Box::new(OchreSnapshot { snapshot, schema, partition_columns }));
        Ok(())
    })
}

/// The snapshot's version, or -1 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ochre_snapshot_version(snapshot: Option<&OchreSnapshot>) -> i64 {
    snapshot.map_or(-1, |open| open.snapshot.version())
}

/// The schema, in the JSON of the Delta protocol. It lives as long as the snapshot.
#[unsafe(no_mangle)]
pub extern "C" fn ochre_snapshot_schema(snapshot: Option<&OchreSnapshot>) -> *const c_char {
    snapshot.map_or(null(), |open| open.schema.as_ptr())
}

/// The name of a partition column, or NULL past the last. It lives as long as the snapshot.
#[unsafe(no_mangle)]
pub extern "C" fn ochre_snapshot_partition_column(snapshot: Option<&OchreSnapshot>, index: usize) -> *const c_char {
    snapshot.and_then(|open| open.partition_columns.pointers.get(index).copied()).unwrap_or(null())
}

/// Takes the oldest failure that a call on this snapshot or its scans went on from, such as that of a
/// checkpoint after a commit. Returns NULL if there is none. Free it like any error.
#[unsafe(no_mangle)]
pub extern "C" fn ochre_snapshot_take_warning(snapshot: Option<&OchreSnapshot>) -> Option<Box<OchreError>> {
    let environment = &snapshot?.snapshot.table.log.environment;
    let mut failures = std::iter::from_fn(|| environment.take_warning()).filter_map(|warning| {
        let mut failure = warning.cause?;
        failure.message = format!("{} {}", warning.message, failure.message);
        Some(failure)
    });
    guarded(|| failures.next().map_or(Ok(()), Err))
}

/// Frees a snapshot. Its scans stay valid. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ochre_snapshot_free(snapshot: Option<Box<OchreSnapshot>>) {
    drop(snapshot);
}
