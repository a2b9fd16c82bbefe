//! Requests that read a table's log.

use std::collections::VecDeque;

use ochre_core::Result;
use ochre_core::operations::describe;
use ochre_core::snapshot::{AsOf, ChangeRange, Scan, ScanFile};
use serde::Deserialize;
use serde_json::json;

use super::reply;
use super::transaction::Session;
use crate::handles::{self, Handle};
use crate::store::{FilterSpec, PackedDefinition, SnapshotRef, Store};
use crate::upcall::Upcalls;
use crate::views::{FileView, SnapshotView};

const FILES_PER_REPLY: usize = 8192;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    /// Null if there is no table, unless one is `required`.
    Latest {
        store: Store,
        required: bool,
    },
    Enclosing {
        store: Store,
    },
    AsOf {
        snapshot: SnapshotRef,
        point: AsOf,
        within_retention: bool,
    },
    CheckReadableAs {
        snapshot: SnapshotRef,
        planned: PackedDefinition,
    },
    /// With `numbered_in`, files get the numbers by which that transaction changes their rows.
    OpenScan {
        snapshot: SnapshotRef,
        filter: FilterSpec,
        numbered_in: Option<Handle>,
    },
    /// Null at the end.
    NextFiles {
        scan: Handle,
    },
    Summarize {
        snapshot: SnapshotRef,
        filter: FilterSpec,
        columns: Vec<Vec<String>>,
    },
    Partitions {
        snapshot: SnapshotRef,
        filter: FilterSpec,
    },
    ChangeSchema {
        snapshot: SnapshotRef,
        range: ChangeRange,
    },
    Changes {
        snapshot: SnapshotRef,
        range: ChangeRange,
        read_as: PackedDefinition,
    },
    History {
        snapshot: SnapshotRef,
        limit: Option<usize>,
    },
    Detail {
        snapshot: SnapshotRef,
    },
}

struct Cursor {
    scan: Scan,
    ready: VecDeque<ScanFile>,
    numbered_in: Option<Handle>,
}

impl Request {
    pub fn handle(self, upcalls: &Upcalls) -> Result<String> {
        match self {
            Self::Latest { store, required } => {
                let table = store.table(upcalls)?;
                match table.try_latest()? {
                    None if required => Err(table.not_found()),
                    latest => reply(latest.as_ref().map(SnapshotView::of)),
                }
            }
            Self::Enclosing { store } => reply(
                store.table(upcalls)?.enclosing()?.map(|(table, values)| json!({"root": table.root, "values": values})),
            ),
            Self::AsOf { snapshot, point, within_retention } => {
                reply(SnapshotView::of(&snapshot.get(upcalls)?.as_of(point, within_retention)?))
            }
            Self::CheckReadableAs { snapshot, planned } => {
                reply(snapshot.get(upcalls)?.check_readable_as(&*planned.unpack()?)?)
            }
            Self::OpenScan { snapshot, filter, numbered_in } => {
                let scan = snapshot.get(upcalls)?.scan(&filter.bind(upcalls)?)?;
                reply(handles::register(Cursor { scan, ready: VecDeque::new(), numbered_in }))
            }
            Self::NextFiles { scan } => reply(handles::with(scan, Cursor::next_files)?),
            Self::Summarize { snapshot, filter, columns } => {
                reply(snapshot.get(upcalls)?.summarize(&filter.bind(upcalls)?, &columns)?)
            }
            Self::Partitions { snapshot, filter } => reply(snapshot.get(upcalls)?.partitions(&filter.bind(upcalls)?)?),
            Self::ChangeSchema { snapshot, range } => {
                reply(SnapshotView::of(&snapshot.get(upcalls)?.change_schema(&range)?))
            }
            Self::Changes { snapshot, range, read_as } => {
                let (latest, read_as) = (snapshot.get(upcalls)?, read_as.unpack()?);
                reply(FileView::of_reads(&latest.changes(&range, &read_as)?, &latest.table.root, &read_as))
            }
            Self::History { snapshot, limit } => reply(describe::history(&snapshot.get(upcalls)?, limit)?),
            Self::Detail { snapshot } => reply(describe::detail(&snapshot.get(upcalls)?)?),
        }
    }
}

impl Cursor {
    fn next_files(&mut self) -> Result<Option<Vec<FileView>>> {
        if self.ready.is_empty() {
            let Some(files) = self.scan.next().transpose()? else { return Ok(None) };
            self.ready = files.into();
        }
        let files: Vec<ScanFile> = self.ready.drain(..self.ready.len().min(FILES_PER_REPLY)).collect();
        let numbers = match self.numbered_in {
            Some(session) => handles::with(session, |session: &mut Session| {
                Ok(files.iter().map(|file| session.changes.number(file) as i64).collect())
            })?,
            None => vec![-1; files.len()],
        };
        let snapshot = self.scan.snapshot();
        let views = files.iter().zip(numbers).map(|(file, number)| {
            let mut view = FileView::of(&file.add, &snapshot.table.root, snapshot.definition());
            (view.rows, view.number) = (file.live_rows().unwrap_or(-1), number);
            view
        });
        Ok(Some(views.collect()))
    }
}
