//! Reads the files of one task of a query, and hands over as few of their rows as it can.
//!
//! The engine still applies the query's filters, so a row too many does no harm. A file that the core is
//! not known to read as the engine does is declined, and so is the rest of one that it fails on.

mod filtering;
mod plan;
mod split_reader;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use bytes::Bytes;
use roaring::RoaringTreemap;

use self::plan::Plan;
pub use self::plan::ScanRequest;
use self::split_reader::{Kept, SplitReader};
use super::engine_files::FileColumns;
use super::options::Reading;
use super::{agreement, deletion_vector};
use crate::environment::Environment;
use crate::protocol::Location;
use crate::protocol::actions::DeletionVector;
use crate::skipping::{Leaders, Rank};
use crate::storage::{ParquetReader, REQUESTS_AT_ONCE, SMALL_FILE_BYTES, Storage};
use crate::{Error, ErrorKind, Result};

const MAX_BYTES_AHEAD: usize = 16 << 20;

/// The row groups of a file whose middle lies in a range of its bytes.
pub struct Split {
    /// The file.
    pub location: Location,
    /// Its size, as the log has it.
    pub size: u64,
    /// Its time, as the log has it.
    pub modified: i64,
    /// The range.
    pub bytes: Range<u64>,
    /// The rows to leave out.
    pub without: Option<DeletionVector>,
    /// The only rows to read.
    pub only: Option<DeletionVector>,
    /// How early a row of the file can come, if the query wants its first rows.
    pub reach: Option<Rank>,
}

/// What [`SplitScan::next_step`] gives, with the position of its split.
pub enum ScanStep {
    /// Some rows, with the columns that were asked for and then perhaps their positions in the file.
    Rows(usize, RecordBatch),
    /// A split that the engine has to read.
    Declined(usize, Declined),
}

/// What the engine needs to read a split itself.
pub struct Declined {
    /// The whole file, if it is small and the store is distant.
    pub content: Option<Bytes>,
    /// Those of the rows to leave out, or with [`Split::only`], of the rows to read.
    pub positions: RoaringTreemap,
}

/// What a scan has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanCounts {
    /// From the store, by the core.
    pub fetched_bytes: u64,
    /// Those of which no column was decoded, because a footer or an index ruled them out.
    pub pruned_rows: u64,
    /// Those of which only the filter's columns were decoded.
    pub filtered_rows: u64,
}

/// The scan of one task.
pub struct SplitScan {
    store: Store,
    plan: Plan,
    leaders: Option<Leaders>,
    unfetched: VecDeque<(usize, Split)>,
    fetched: VecDeque<Fetched>,
    open: Option<(usize, SplitReader)>,
    counts: ScanCounts,
}

struct Store {
    environment: Arc<Environment>,
    storage: Arc<dyn Storage>,
    root: Location,
    fetched_bytes: Arc<AtomicU64>,
}

/// All that has to be asked of the store before a split's rows can be read.
struct Fetched {
    position: usize,
    split: Split,
    reader: Option<ParquetReader>,
    content: Option<Bytes>,
    kept: Kept,
}

/// What is wrong with a file, and whether that may be ignored, is for the engine's reader to say.
fn unless_failed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
        other => Ok(other.ok()),
    }
}

impl Store {
    fn open(&self, split: &Split) -> Result<Option<ParquetReader>> {
        let (store, identity) = ((&self.environment, &self.storage), (split.size, split.modified));
        unless_failed(ParquetReader::open(store, &split.location, identity, self.fetched_bytes.clone()))
    }

    fn fetch(&self, (position, split): (usize, Split), plan: &Plan) -> Result<Fetched> {
        let wants_content = plan.fetches_ahead && self.storage.is_distant() && split.size <= SMALL_FILE_BYTES;
        let reader = if !plan.reading.by_engine || wants_content { self.open(&split)? } else { None };
        let content = reader.as_ref().filter(|_| wants_content).and_then(ParquetReader::content);
        let read = |vector: &Option<DeletionVector>| deletion_vector::read(vector.as_ref(), &*self.storage, &self.root);
        let without = read(&split.without)?;
        let kept = if split.only.is_some() { Kept::Only(read(&split.only)? - without) } else { Kept::AllBut(without) };
        Ok(Fetched { position, split, reader, content, kept })
    }
}

impl SplitScan {
    /// Nothing is read yet. `root` is the table's.
    pub fn new(
        environment: Arc<Environment>,
        storage: Arc<dyn Storage>,
        root: Location,
        request: ScanRequest,
        splits: Vec<Split>,
    ) -> Result<Self> {
        let (plan, leaders) = Plan::new(request)?;
        Ok(Self {
            store: Store { environment, storage, root, fetched_bytes: Arc::default() },
            plan,
            leaders,
            unfetched: splits.into_iter().enumerate().collect(),
            fetched: VecDeque::new(),
            open: None,
            counts: ScanCounts::default(),
        })
    }

    /// What it has done so far.
    pub fn counts(&self) -> ScanCounts {
        ScanCounts { fetched_bytes: self.store.fetched_bytes.load(Ordering::Relaxed), ..self.counts }
    }

    /// Splits come in their order. One that has no row to give may not come at all.
    pub fn next_step(&mut self) -> Result<Option<ScanStep>> {
        loop {
            self.store.environment.check_interrupt()?;
            if let Some((position, mut reader)) = self.open.take() {
                match reader.advance(&self.plan, self.leaders.as_mut(), &mut self.counts) {
                    Ok(rows) => {
                        self.open = (!reader.is_done()).then_some((position, reader));
                        let Some(rows) = rows else { continue };
                        return Ok(Some(ScanStep::Rows(position, rows)));
                    }
                    Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                    Err(error) => {
                        self.store.environment.tolerate::<()>(Err(error), || "Asking Spark to read a file.".into());
                        let declined = Declined { content: None, positions: reader.into_unread() };
                        return Ok(Some(ScanStep::Declined(position, declined)));
                    }
                }
            }
            if self.fetched.is_empty() {
                self.fetch_more()?;
            }
            let Some(Fetched { position, split, reader, content, kept }) = self.fetched.pop_front() else {
                return Ok(None);
            };
            let is_distant = self.store.storage.is_distant();
            let reader = reader.filter(|reader| self.plan.takes(reader, is_distant));
            if !self.plan.reading.by_engine {
                self.store.environment.scans.count(reader.is_some());
            }
            match reader {
                Some(reader) => {
                    let reader = SplitReader::new(reader, &split.bytes, kept, &self.plan, self.leaders.as_ref());
                    self.open = Some((position, reader));
                }
                None => return Ok(Some(ScanStep::Declined(position, Declined { content, positions: kept.listed() }))),
            }
        }
    }

    /// From a distant store, as many splits as are worth asking for at once.
    fn fetch_more(&mut self) -> Result<()> {
        let mut most = if self.store.storage.is_distant() && self.plan.fetches_ahead { REQUESTS_AT_ONCE } else { 1 };
        if self.leaders.is_some() {
            // The first files often settle it, so each round takes only as many as came before.
            most = most.min(self.unfetched.front().map_or(0, |(position, _)| *position).max(1));
        }
        let (mut next, mut bytes) = (Vec::new(), 0);
        while next.len() < most
            && bytes < (self.plan.room.bytes / 4).min(MAX_BYTES_AHEAD)
            && let Some((position, split)) = self.unfetched.pop_front()
        {
            if self.leaders.as_ref().zip(split.reach.as_ref()).is_none_or(|(leaders, reach)| leaders.admits(reach)) {
                bytes += ParquetReader::first_fetch(&*self.store.storage, split.size) as usize;
                next.push((position, split));
            }
        }
        self.fetched = self.store.environment.map(most, next, |split| self.store.fetch(split, &self.plan))?.into();
        Ok(())
    }
}

/// For each file, whether a reader that knows Parquet and nothing of Spark's past gives Spark's values for these columns.
pub fn are_plain(
    (environment, storage): (&Arc<Environment>, &Arc<dyn Storage>),
    columns: &FileColumns,
    reading: &Reading,
    files: &[Split],
) -> Result<Vec<bool>> {
    environment.map(storage.threads_for_requests(files.len()), files, |file| {
        environment.check_interrupt()?;
        if file.without.is_some() || file.only.is_some() {
            return Ok::<_, Error>(false);
        }
        let footer = ParquetReader::footer((environment, storage), &file.location, (file.size, file.modified));
        Ok(unless_failed(footer)?.is_some_and(|footer| agreement::check_is_plain(&footer, columns, reading).is_ok()))
    })
}
