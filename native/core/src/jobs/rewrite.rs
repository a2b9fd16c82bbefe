//! Copies the live rows of some files into new ones, a few batches at a time.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::cells::{Cells, Router, Sample};
use super::work::{Context, REQUEST_BYTES, Traffic, Work, total_size};
use crate::data::{
    CopyPlan, FileKind, FileReader, FileWriter, Layout, OrderedWriter, PartitionedWriter, Target, WrittenFile,
    with_names,
};
use crate::protocol::actions::{Add, PartitionValues};
use crate::{Error, Result, parallel};

/// Decoded batches that may wait for the encoder.
const WAITING_BATCHES: usize = 4;
/// A row group of this size would compress and scan no better as part of a larger one.
const LARGE_GROUP_BYTES: i64 = 8 << 20;
/// Rows are put in order down to cells of about this many, which is half a page.
const ROWS_PER_CELL: u64 = 2048;
const SAMPLES_PER_CELL: u64 = 16;
/// What a sampled row takes in memory for each column, with a short key.
const SAMPLED_KEY_BYTES: usize = 128;

#[derive(Serialize, Deserialize)]
pub(crate) struct Rewrite {
    pub files: Vec<Add>,
    /// That of the new files.
    pub partition: Arc<PartitionValues>,
    /// Without one, all rows go to one output.
    pub router: Option<Router>,
    /// The physical paths of the columns by which the rows inside each output are ordered. They are the router's.
    pub order: Vec<Vec<String>>,
    pub max_rows: Option<u64>,
}

impl Rewrite {
    /// Merges files of one partition.
    pub fn of(files: &[Add]) -> Self {
        Self {
            files: files.iter().map(|add| Add { stats: None, tags: None, ..add.clone() }).collect(),
            partition: files.first().map(|add| add.partition_values.clone()).unwrap_or_default(),
            router: None,
            order: Vec::new(),
            max_rows: None,
        }
    }

    /// Writes the files one after the other, and copies their row groups that are large already.
    fn join(&self, layout: &Arc<Layout>) -> Result<Rewritten> {
        let (mut writer, mut rows_in) = (FileWriter::new(layout.clone(), self.partition.clone()), Vec::new());
        for reader in FileReader::open_all(layout, self.files.iter().collect(), Default::default()) {
            let reader = reader?;
            let (live, none) = (reader.live_positions(), Default::default());
            let plan =
                CopyPlan { shown: &live, kept: &live, edited: (&none, &[]), least_group_bytes: LARGE_GROUP_BYTES };
            writer.copy_from(&reader, &plan, |rows, _| Ok(rows))?;
            rows_in.push(live.len());
        }
        Ok(Rewritten { rows_in, outputs: vec![writer.finish()?] })
    }

    /// A router to cells that are smaller than a page, and the cells of each output.
    fn fine_cells(&self, layout: &Arc<Layout>) -> Result<(Router, Vec<Range<usize>>)> {
        let most_samples = layout.target.share_of_memory(4) / (SAMPLED_KEY_BYTES * self.order.len());
        let most_per_byte = most_samples as f64 / total_size(&self.files).max(1) as f64;
        let (mut sample, mut rows) = (Vec::new(), 0);
        for (file, reader) in
            self.files.iter().zip(FileReader::open_all(layout, self.files.iter().collect(), Default::default()))
        {
            let reader = reader?;
            let wanted = (reader.rows() * SAMPLES_PER_CELL).div_ceil(ROWS_PER_CELL);
            let count = wanted.min((file.size as f64 * most_per_byte).ceil() as u64);
            let (keys, live_rows) = Sample { file: file.clone(), columns: self.order.clone(), count }.of(reader)?;
            sample.extend(keys);
            rows += live_rows;
        }
        let per_cell = (sample.len() as u64 * ROWS_PER_CELL / rows.max(1)).max(SAMPLES_PER_CELL) as usize;
        let (coarse, mut counts) = (self.router.as_ref().map_or(Cells::One, |router| router.cells.clone()), Vec::new());
        let cells = coarse.refined(&mut sample, 0, per_cell, &mut counts);
        let outputs = counts.iter().scan(0, |next, count| Some(std::mem::replace(next, *next + count)..*next));
        Ok((Router { columns: self.order.clone(), cells }, outputs.collect()))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Rewritten {
    /// The live rows of each old file, by its footer and its deletion vector.
    pub rows_in: Vec<u64>,
    /// The files of each output.
    pub outputs: Outputs,
}

impl Work for Rewrite {
    type Output = Rewritten;
    const READS_ROWS: bool = true;

    fn cost(&self) -> i64 {
        total_size(&self.files).saturating_add(REQUEST_BYTES * (self.files.len() as i64 + 1))
    }

    fn bytes_read(&self, _context: &Context) -> i64 {
        total_size(&self.files)
    }

    fn count(output: &Rewritten, traffic: &mut Traffic) {
        traffic.rows_read += output.rows_in.iter().sum::<u64>();
        traffic.add_written(output.outputs.iter().flatten());
    }

    fn run(self, context: &Context) -> Result<Self::Output> {
        let (old, mut target) = (Layout::new(context.reading()?, FileKind::MovedRows)?, context.writing()?);
        target.options.max_rows =
            target.options.max_rows.filter(|rows| *rows > 0).into_iter().chain(self.max_rows).min();
        target.options.tuning.is_clustered = !self.order.is_empty();
        let may_join = self.router.is_none()
            && self.order.is_empty()
            && old.target.definition.metadata == target.definition.metadata;
        if may_join && self.files.iter().any(|file| file.size >= LARGE_GROUP_BYTES) {
            return self.join(&Layout::new(Target { threads: context.threads, ..target }, FileKind::MovedRows)?);
        }
        let new = Layout::new(target, FileKind::MovedRows)?;
        let (fine, cells) = (!self.order.is_empty()).then(|| self.fine_cells(&old)).transpose()?.unzip();
        let find_cells = fine.as_ref().or(self.router.as_ref()).map(Router::finder);
        let mut rows_in = Vec::new();
        let read = |send: &mut dyn FnMut(Routed) -> Result<()>| {
            FileReader::open_all(&old, self.files.iter().collect(), Default::default()).try_for_each(|reader| {
                let reader = reader?;
                let live = reader.live_positions();
                rows_in.push(live.len());
                reader.read(live)?.try_for_each(|rows| {
                    let (batch, _) = rows?;
                    let routes = find_cells.as_ref().map_or(Ok(Vec::new()), |find| find(&batch))?;
                    send(Arc::new((with_names(batch, &new.rows_arrow)?, routes)))
                })
            })
        };
        let threads =
            if new.is_written_by_engine() { 1 } else { context.threads.min(new.target.storage.threads()).max(1) };
        let sinks = match (cells, self.router.as_ref().map(Router::outputs)) {
            (Some(cells), _) => {
                let shares = cells.chunks(cells.len().div_ceil(threads));
                let writers = shares.len();
                let writer = |own: &[_]| OrderedWriter::new(new.clone(), self.partition.clone(), own.to_vec(), writers);
                shares.map(|own| Sink::Cells(Box::new(writer(own)))).collect()
            }
            (None, None) => vec![Sink::All(FileWriter::new(new.clone(), self.partition.clone()).into())],
            (None, Some(outputs)) => {
                let share = outputs.div_ceil(threads);
                let ranges = (0..outputs).step_by(share).map(|first| first..outputs.min(first + share));
                let writer = |count| PartitionedWriter::with_outputs(new.clone(), &self.partition, count);
                ranges.map(|range| Sink::Outputs(Box::new(writer(range.len())), range)).collect()
            }
        };
        let outputs = if threads > 1 { feed_on_threads(read, sinks) } else { feed(read, sinks) }?;
        Ok(Rewritten { rows_in, outputs })
    }
}

/// A batch and the output or cell of each of its rows.
type Routed = Arc<(RecordBatch, Vec<usize>)>;
pub(crate) type Outputs = Vec<Vec<WrittenFile>>;

/// Encodes all rows, or those of some outputs.
enum Sink {
    All(Box<FileWriter>),
    Outputs(Box<PartitionedWriter>, Range<usize>),
    Cells(Box<OrderedWriter>),
}

impl Sink {
    fn write(&mut self, (batch, routes): &(RecordBatch, Vec<usize>)) -> Result<()> {
        match self {
            Self::All(writer) => writer.write(batch),
            Self::Cells(writer) => writer.write(batch, routes),
            Self::Outputs(writer, own) => {
                let rows = routes.iter().enumerate().filter(|(_, output)| own.contains(output));
                writer.write_routed(batch, rows.map(|(row, output)| (row, output - own.start)))
            }
        }
    }

    fn finish(self) -> Result<Outputs> {
        match self {
            Self::All(writer) => Ok(vec![writer.finish()?]),
            Self::Outputs(writer, _) => writer.finish_outputs(),
            Self::Cells(writer) => writer.finish(),
        }
    }
}

fn feed(
    read: impl FnOnce(&mut dyn FnMut(Routed) -> Result<()>) -> Result<()>,
    mut sinks: Vec<Sink>,
) -> Result<Outputs> {
    read(&mut |rows| sinks.iter_mut().try_for_each(|sink| sink.write(&rows)))?;
    Ok(sinks.into_iter().map(Sink::finish).collect::<Result<Vec<_>>>()?.concat())
}

/// Gives each sink a thread. Reading stays on the caller's, since it may call the engine.
fn feed_on_threads(
    read: impl FnOnce(&mut dyn FnMut(Routed) -> Result<()>) -> Result<()>,
    sinks: Vec<Sink>,
) -> Result<Outputs> {
    std::thread::scope(|scope| {
        let (mut senders, mut threads) = (Vec::new(), Vec::new());
        for mut sink in sinks {
            let (sender, receiver) = sync_channel::<Option<Routed>>(WAITING_BATCHES);
            // `None` marks the end. Without it the reader has failed, and the sink deletes its files.
            let encode = move || loop {
                match receiver.recv() {
                    Ok(Some(rows)) => sink.write(&rows)?,
                    Ok(None) => return sink.finish(),
                    Err(_) => return Ok(Vec::new()),
                }
            };
            let thread = parallel::thread().spawn_scoped(scope, encode);
            threads.push(thread.map_err(|cause| Error::limit(format!("Cannot start a thread: {cause}")))?);
            senders.push(sender);
        }
        let send = move |rows: Option<Routed>| {
            let sent = senders.iter().try_for_each(|sender| sender.send(rows.clone()));
            sent.map_err(|_| Error::misuse("A writer has stopped."))
        };
        let was_read = read(&mut |rows| send(Some(rows))).and_then(|()| send(None));
        drop(send);
        let joined = threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        let outputs = joined.collect::<Result<Vec<_>>>()?;
        was_read.map(|()| outputs.concat())
    })
}
