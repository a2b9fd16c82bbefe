//! What reads a table's log.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use ochre_core::operations::describe;
use ochre_core::protocol::{Definition, to_json};
use ochre_core::skipping::{Filter, Rank};
use ochre_core::snapshot::{ChangeRange, FileList, PartitionSummary, ScanFile};
use ochre_core::transaction::ReadSet;
use ochre_core::{Result, Snapshot};

use crate::decode::Call;
use crate::decode::values::{as_of, paths, top_rows};
use crate::wire::{self, Empty, Handle, pack, unpack};
use crate::{encode, handles, to_unsafe_row};

const FILES_PER_REPLY: usize = 8192;
/// Each batch becomes a task, which Spark wants to be under a megabyte.
const FILES_PER_BATCH_OF_ROWS: usize = 1024;

/// A file, with what a statement calls it and how early its rows can come.
struct Listed {
    file: ScanFile,
    number: Option<usize>,
    reach: Option<Rank>,
}

impl From<ScanFile> for Listed {
    fn from(file: ScanFile) -> Self {
        Self { file, number: None, reach: None }
    }
}

type Batches = Box<dyn Iterator<Item = Result<Vec<Listed>>> + Send>;

/// A scan whose batches are cut to the size of a reply.
struct Cursor {
    snapshot: Snapshot,
    batches: Batches,
    ready: VecDeque<Listed>,
}

fn open_cursor(snapshot: Snapshot, batches: Batches) -> Handle {
    handles::register(Cursor { snapshot, batches, ready: VecDeque::new() })
}

type FileRows = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

fn open_rows(
    snapshot: &Snapshot,
    rows_of: impl Fn(&[ScanFile]) -> Result<RecordBatch> + Send + 'static,
) -> Result<Handle> {
    let batches = snapshot.scan(&Filter::all())?.flat_map(move |files| match files {
        Ok(files) => files.chunks(FILES_PER_BATCH_OF_ROWS).map(&rows_of).collect(),
        Err(error) => vec![Err(error)],
    });
    Ok(handles::register::<FileRows>(Box::new(batches)))
}

impl Call {
    fn filtered(
        &self,
        wire::FilteredSnapshot { snapshot, filter }: wire::FilteredSnapshot,
    ) -> Result<(Snapshot, Filter)> {
        Ok((self.snapshot(snapshot)?, self.filter(filter)?))
    }

    fn read_set(
        &self,
        wire::FilteredReadSet { read_set, filter }: wire::FilteredReadSet,
    ) -> Result<(Arc<ReadSet>, Filter)> {
        Ok((handles::with(read_set, |shared: &mut Arc<ReadSet>| Ok(shared.clone()))?, self.filter(filter)?))
    }

    fn change_range(&self, range: wire::ChangeRange) -> Result<(Snapshot, ChangeRange)> {
        let wire::ChangeRange { latest, start, end, within_retention, allows_out_of_range } = range;
        let (start, end) = (as_of(start)?, end.map(as_of).transpose()?);
        Ok((
            self.snapshot(latest)?,
            ChangeRange { start, end, within_retention, allow_out_of_range: allows_out_of_range },
        ))
    }
}

impl wire::Reads for Call {
    fn latest(&self, store: wire::Store) -> Result<wire::SnapshotInfo> {
        Ok(encode::snapshot(&self.table(store)?.latest()?))
    }

    fn at_least(&self, wire::AtLeastRequest { store, version }: wire::AtLeastRequest) -> Result<wire::SnapshotInfo> {
        Ok(encode::snapshot(&self.table(store)?.at_least(version)?))
    }

    fn try_latest(&self, store: wire::Store) -> Result<wire::OptionalSnapshot> {
        Ok(wire::OptionalSnapshot { snapshot: self.table(store)?.try_latest()?.as_ref().map(encode::snapshot) })
    }

    fn find_enclosing(&self, store: wire::Store) -> Result<wire::OptionalEnclosing> {
        let table = self.table(store)?.enclosing()?.map(|(table, values)| wire::Enclosing {
            root: table.root.into(),
            values: values.into_iter().map(|(column, value)| wire::PartitionValue { column, value }).collect(),
        });
        Ok(wire::OptionalEnclosing { table })
    }

    fn travel(
        &self,
        wire::TravelRequest { latest, point, within_retention }: wire::TravelRequest,
    ) -> Result<wire::SnapshotInfo> {
        Ok(encode::snapshot(&self.snapshot(latest)?.as_of(as_of(point)?, within_retention)?))
    }

    fn check_readable_as(&self, request: wire::CheckReadableAsRequest) -> Result<Empty> {
        let wire::CheckReadableAsRequest { snapshot, planned } = request;
        self.snapshot(snapshot)?.check_readable_as(&unpack(&planned)?).map(|()| Empty {})
    }

    fn open_scan(&self, request: wire::FilteredSnapshot) -> Result<Handle> {
        let (snapshot, filter) = self.filtered(request)?;
        let batches = snapshot.scan(&filter)?.map(|files| Ok(files?.into_iter().map(Listed::from).collect()));
        Ok(open_cursor(snapshot, Box::new(batches)))
    }

    fn open_leading_scan(
        &self,
        wire::LeadingScanRequest { files, top, all_rows_count }: wire::LeadingScanRequest,
    ) -> Result<Handle> {
        let (snapshot, filter) = self.filtered(files)?;
        let files = snapshot.leading_files(&filter, &top_rows(top), all_rows_count)?;
        let listed = files.into_iter().map(|(file, reach)| Listed { reach, ..file.into() }).collect();
        Ok(open_cursor(snapshot, Box::new(std::iter::once(Ok(listed)))))
    }

    fn next_files(&self, scan: Handle) -> Result<wire::DataFiles> {
        handles::with(scan, |Cursor { snapshot, batches, ready }| {
            if ready.is_empty() {
                ready.extend(batches.next().transpose()?.into_iter().flatten());
            }
            let files = ready.drain(..ready.len().min(FILES_PER_REPLY));
            let encoded = |Listed { file, number, reach }| wire::DataFile {
                number: number.map(|number| number as i64),
                reach: reach.as_ref().map(pack),
                ..encode::scan_file(&file, snapshot)
            };
            Ok(wire::DataFiles { files: files.map(encoded).collect() })
        })
    }

    fn summarize(
        &self,
        wire::SummarizeRequest { files, columns }: wire::SummarizeRequest,
    ) -> Result<wire::OptionalSummaries> {
        let range = |ends: Option<(i64, i64)>| wire::OptionalRange {
            range: ends.map(|(lowest, highest)| wire::Range { lowest, highest }),
        };
        let summary = |PartitionSummary { partition, rows, extremes }| wire::Summary {
            partition: encode::partition(partition),
            rows,
            extremes: extremes.into_iter().map(range).collect(),
        };
        let (snapshot, filter) = self.filtered(files)?;
        let all = snapshot.summarize(&filter, &paths(columns))?;
        Ok(wire::OptionalSummaries {
            summaries: all.map(|all| wire::Summaries { partitions: all.into_iter().map(summary).collect() }),
        })
    }

    fn find_magnitudes(
        &self,
        wire::SummarizeRequest { files, columns }: wire::SummarizeRequest,
    ) -> Result<wire::Magnitudes> {
        let (snapshot, filter) = self.filtered(files)?;
        let found = snapshot.magnitudes(&filter, &paths(columns))?;
        Ok(wire::Magnitudes { columns: found.into_iter().map(|most| wire::Magnitude { most }).collect() })
    }

    fn list_partitions(&self, request: wire::FilteredSnapshot) -> Result<wire::Partitions> {
        let (snapshot, filter) = self.filtered(request)?;
        Ok(wire::Partitions { partitions: snapshot.partitions(&filter)?.into_iter().map(encode::partition).collect() })
    }

    fn find_change_schema(&self, range: wire::ChangeRange) -> Result<wire::SnapshotInfo> {
        let (latest, range) = self.change_range(range)?;
        Ok(encode::snapshot(&latest.change_schema(&range)?))
    }

    fn list_changes(
        &self,
        wire::ListChangesRequest { range, read_as }: wire::ListChangesRequest,
    ) -> Result<wire::DataFiles> {
        let ((latest, range), read_as) = (self.change_range(range)?, unpack::<Definition>(&read_as)?);
        Ok(encode::file_reads(&latest.changes(&range, &read_as)?, &latest.table.root, &read_as))
    }

    fn describe_history(&self, request: wire::DescribeHistoryRequest) -> Result<wire::History> {
        let wire::DescribeHistoryRequest { snapshot, limit } = request;
        let entries = describe::history(&self.snapshot(snapshot)?, limit.map(|limit| limit as usize))?;
        Ok(wire::History { entries: entries.into_iter().map(encode::history_entry).collect() })
    }

    fn describe_detail(&self, snapshot: wire::SnapshotRef) -> Result<wire::Detail> {
        describe::detail(&self.snapshot(snapshot)?).map(encode::detail)
    }

    fn describe_file_rows(&self, snapshot: wire::SnapshotRef) -> Result<wire::Text> {
        Ok(wire::Text { value: self.snapshot(snapshot)?.file_list().schema()?.to_json() })
    }

    fn open_file_rows(
        &self,
        wire::FileRowsRequest { snapshot, columns, time_zone }: wire::FileRowsRequest,
    ) -> Result<Handle> {
        let snapshot = self.snapshot(snapshot)?;
        let with_statistics = columns.iter().any(|name| FileList::STATISTICS.contains(&name.as_str()));
        let list = snapshot.file_list();
        open_rows(&snapshot, move |files| list.rows(files, with_statistics, &time_zone))
    }

    fn open_file_actions(&self, snapshot: wire::SnapshotRef) -> Result<Handle> {
        let snapshot = self.snapshot(snapshot)?;
        open_rows(&snapshot.clone(), move |files| {
            let actions = BinaryArray::from_iter_values(snapshot.with_statistics(files)?.iter().map(to_json));
            Ok(RecordBatch::try_from_iter([("add", Arc::new(actions) as ArrayRef)])?)
        })
    }

    fn next_file_rows(&self, rows: Handle) -> Result<wire::Content> {
        handles::with(rows, |rows: &mut FileRows| {
            let encoded = rows.next().transpose()?.as_ref().map(to_unsafe_row::encode).transpose()?;
            Ok(wire::Content { value: encoded.unwrap_or_default().into() })
        })
    }

    fn write_checkpoint_now(&self, snapshot: wire::SnapshotRef) -> Result<Empty> {
        self.snapshot(snapshot)?.checkpoint().map(|_| Empty {})
    }

    fn forget(&self, store: wire::Store) -> Result<Empty> {
        self.table(store)?.forget();
        Ok(Empty {})
    }

    fn forget_all(&self, _: Empty) -> Result<Empty> {
        crate::jvm::host::environment()?.clear_cache();
        Ok(Empty {})
    }

    fn record_read(&self, request: wire::FilteredReadSet) -> Result<Empty> {
        let (read_set, filter) = self.read_set(request)?;
        read_set.record(filter);
        Ok(Empty {})
    }

    fn prune(&self, request: wire::FilteredReadSet) -> Result<Handle> {
        let (read_set, filter) = self.read_set(request)?;
        let candidates = read_set.prune(filter)?;
        let snapshot = candidates.snapshot().clone();
        let numbered = |(number, file): (usize, ScanFile)| Listed { number: Some(number), ..file.into() };
        let batches = candidates.map(move |files| Ok(files?.into_iter().map(numbered).collect()));
        Ok(open_cursor(snapshot, Box::new(batches)))
    }

    fn keep_filter(&self, filter: wire::Filter) -> Result<Handle> {
        self.filter(filter).map(handles::register)
    }
}
