//! What reads data files for a query.

use std::sync::Arc;

use arrow_array::RecordBatch;
use ochre_core::data::{
    DEFAULT_TASK_BYTES, Declined, FileColumns, ScanCounts, ScanRequest, ScanStep, Split, SplitScan, are_plain,
    deletion_vector,
};
use ochre_core::protocol::schema::StructType;
use ochre_core::{Predicate, Result};

use crate::decode::Call;
use crate::decode::predicate::predicate;
use crate::decode::values::{reading, top_rows};
use crate::jvm::host::environment;
use crate::wire::split_outcome::SealedValue as Outcome;
use crate::wire::{self, Handle, unpack};
use crate::{column_layout, handles};

struct Cursor {
    scan: SplitScan,
    /// The JVM is reading its buffers.
    lent: Option<RecordBatch>,
}

fn split(wire::Split { file, start, length }: wire::Split) -> Result<Split> {
    Ok(Split {
        without: file.without.as_deref().map(unpack).transpose()?,
        only: file.only.as_deref().map(unpack).transpose()?,
        reach: file.reach.as_deref().map(unpack).transpose()?,
        location: file.path.into(),
        size: file.size.max(0) as u64,
        modified: file.modification_time,
        bytes: start..start.saturating_add(length),
    })
}

fn columns(wire::FileColumns { schema, maps_by_id }: wire::FileColumns) -> Result<FileColumns> {
    Ok(FileColumns { schema: StructType::parse(&schema)?, maps_by_id })
}

fn scan_request(request: wire::ScanRequest, memory: usize) -> Result<ScanRequest> {
    let wire::ScanRequest {
        columns: stored,
        wants_positions,
        filter,
        trusts_statistics,
        fetches_ahead,
        batch_rows,
        ..
    } = request;
    let mut request = ScanRequest {
        columns: columns(stored)?,
        wants_positions,
        reading: reading(request.reading, String::new()),
        table: None,
        for_rows: Predicate::ALL,
        for_pruning_alone: Predicate::ALL,
        top: None,
        trusts_statistics,
        fetches_ahead,
        memory,
        batch_rows: batch_rows.map(|rows| rows as usize),
    };
    if let Some(wire::ScanFilter { table, for_rows, for_pruning_alone, top }) = filter {
        (request.table, request.top) = (Some(Arc::new(unpack(&table)?)), top.map(top_rows));
        (request.for_rows, request.for_pruning_alone) = (predicate(for_rows)?, predicate(for_pruning_alone)?);
    }
    Ok(request)
}

impl wire::Scans for Call {
    fn open_splits(
        &self,
        wire::OpenSplitsRequest { store, splits, request, memory }: wire::OpenSplitsRequest,
    ) -> Result<Handle> {
        let request = scan_request(request, memory.map_or(DEFAULT_TASK_BYTES, |bytes| bytes as usize))?;
        let ((storage, root), splits) = (self.place(store)?, splits.into_iter().map(split).collect::<Result<_>>()?);
        Ok(handles::register(Cursor {
            scan: SplitScan::new(environment()?, storage, root, request, splits)?,
            lent: None,
        }))
    }

    fn next_step(&self, cursor: Handle) -> Result<wire::ScanProgress> {
        handles::with(cursor, |Cursor { scan, lent }| {
            *lent = None;
            let step = scan.next_step()?.map(|step| {
                let (split, outcome) = match step {
                    ScanStep::Rows(split, rows) => {
                        let (count, layout) =
                            (rows.num_rows() as u32, column_layout::describe(lent.insert(rows)).into());
                        (split, Outcome::Rows(wire::NativeRows { count, layout }))
                    }
                    ScanStep::Declined(split, Declined { content, positions }) => {
                        let positions = deletion_vector::to_portable(&positions).into();
                        (split, Outcome::Declined(wire::Declined { content, positions }))
                    }
                };
                wire::ScanStep { split: split as u32, outcome: wire::SplitOutcome { sealed_value: Some(outcome) } }
            });
            let ScanCounts { fetched_bytes, pruned_rows, filtered_rows } = scan.counts();
            Ok(wire::ScanProgress { step, fetched_bytes, pruned_rows, filtered_rows })
        })
    }

    fn find_plain_files(&self, request: wire::FindPlainFilesRequest) -> Result<wire::PlainFiles> {
        let whole = |file: wire::DataFile| split(wire::Split { start: 0, length: file.size.max(0) as u64, file });
        let files = request.files.into_iter().map(whole).collect::<Result<Vec<_>>>()?;
        let (store, reading) =
            ((&environment()?, &self.place(request.store)?.0), reading(request.reading, String::new()));
        Ok(wire::PlainFiles { is_plain: are_plain(store, &columns(request.columns)?, &reading, &files)? })
    }
}
