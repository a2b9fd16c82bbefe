//! Writes one partition's rows, starting a new file whenever the last one is full.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_buffer::NullBuffer;
use serde::{Deserialize, Serialize};

use super::copied_chunks::CopiedChunks;
use super::layout::{Layout, StatsSource, Target};
use super::old_times;
use super::parquet_writer::ParquetWriter;
use crate::Result;
use crate::protocol::Column;
use crate::protocol::Location;
use crate::protocol::actions::{Add, ICEBERG_COMPAT_TAG, PartitionValues, Tags};

use super::engine_files::EngineWriter;
use crate::protocol::encode_path;
use crate::protocol::features::Feature;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::skipping::statistics::{FileStats, LeafStats};
use crate::skipping::{EXACT_BOUNDS_TAG, needs_exact_tag};
use crate::storage::{REQUESTS_AT_ONCE, Visibility};

/// A finished file that no commit names yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrittenFile {
    /// The action that would add it, with its statistics.
    pub add: Add,
    /// How many rows it holds.
    pub rows: u64,
}

/// Dropping it before [`FileWriter::finish`] deletes all that it wrote.
pub(crate) struct FileWriter {
    layout: Arc<Layout>,
    partition: Arc<PartitionValues>,
    /// Whether its rows come in an order by which queries can skip pages.
    is_clustered: bool,
    /// The file whose place in the table's clustering its files take.
    heir_of: Option<Add>,
    open: Option<OpenFile>,
    written: Vec<WrittenFile>,
}

struct OpenFile {
    name: String,
    /// Where the engine writes the file, this one only measures it.
    parquet: ParquetWriter,
    by_engine: Option<EngineFile>,
    rows: u64,
    /// By statistics column; used for those that have no leaf.
    null_counts: Vec<i64>,
}

/// Dropping it unfinished leaves nothing behind.
struct EngineFile {
    layout: Arc<Layout>,
    location: Location,
    writer: Option<Box<dyn EngineWriter>>,
    is_whole: bool,
}

impl Drop for EngineFile {
    fn drop(&mut self) {
        if !self.is_whole {
            self.writer = None;
            discard(&self.layout.target, std::slice::from_ref(&self.location));
        }
    }
}

impl FileWriter {
    pub fn new(layout: Arc<Layout>, partition: Arc<PartitionValues>) -> Self {
        let is_clustered = layout.target.options.tuning.is_clustered;
        Self { layout, partition, is_clustered, heir_of: None, open: None, written: Vec::new() }
    }

    /// For rows that keep the order of this file.
    pub fn succeeding(layout: Arc<Layout>, old: &Add) -> Self {
        let mut writer = Self::new(layout, old.partition_values.clone());
        writer.is_clustered = old.clustering_provider.is_some();
        writer
    }

    /// Says that its files are as well clustered as this one.
    pub fn inherit_clustering(&mut self, old: &Add) {
        self.heir_of = old.clustering_provider.is_some().then(|| old.clone());
    }

    pub(super) fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    fn max_rows(&self) -> u64 {
        self.layout.target.options.max_rows.filter(|rows| *rows > 0).unwrap_or(u64::MAX)
    }

    /// Takes rows with the columns of [`Layout::rows`].
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut done = 0;
        while done < batch.num_rows() {
            let mut file = self.open.take().map_or_else(|| self.create(batch), Ok)?;
            let count = (self.max_rows() - file.rows).min((batch.num_rows() - done) as u64) as usize;
            file.write(&self.layout, batch.slice(done, count))?;
            done += count;
            self.keep_unless_full(file)?;
        }
        Ok(())
    }

    fn keep_unless_full(&mut self, file: OpenFile) -> Result<()> {
        let max_bytes = self.layout.target.options.max_bytes;
        let is_full = file.rows >= self.max_rows() || max_bytes.is_some_and(|max| file.parquet.estimated_size() >= max);
        self.open = Some(file);
        if is_full { self.close_file() } else { Ok(()) }
    }

    /// Whether so many more rows would go to one file.
    pub(super) fn has_room_for(&self, rows: u64) -> bool {
        rows <= self.max_rows() - self.open.as_ref().map_or(0, |file| file.rows)
    }

    /// Writes a row group of these chunks and of the other columns of the rows that `rest` gives. `null_counts`
    /// are those of the statistics columns for which the rows do not speak.
    pub(super) fn splice(
        &mut self,
        copied: CopiedChunks,
        null_counts: &[Option<i64>],
        rest: impl FnOnce(&mut dyn FnMut(&RecordBatch) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (mut open, rows) = (self.open.take(), copied.rows as u64);
        let (rows_before, nulls_before) =
            open.as_ref().map_or((0, vec![0; null_counts.len()]), |file| (file.rows, file.null_counts.clone()));
        let mut copied = Some(copied);
        // A new file chooses its encodings by its first rows.
        let mut begun = |open: Option<OpenFile>, first: &RecordBatch| {
            let mut file = open.map_or_else(|| self.create(first), Ok)?;
            copied.take().map_or(Ok(()), |copied| file.parquet.begin_copy(copied)).map(|()| file)
        };
        rest(&mut |batch| {
            let file = begun(open.take(), batch)?;
            open.insert(file).write(&self.layout, batch.clone())
        })?;
        let mut file = begun(open, &RecordBatch::new_empty(self.layout.rows_arrow.clone()))?;
        file.parquet.end_row_group()?;
        file.rows = rows_before + rows;
        for ((count, before), known) in file.null_counts.iter_mut().zip(nulls_before).zip(null_counts) {
            *count = known.map_or(*count, |more| before + more);
        }
        self.keep_unless_full(file)
    }

    /// The memory that its open row group holds besides finished pages.
    pub fn encoder_bytes(&self) -> usize {
        self.open.as_ref().map_or(0, |file| file.parquet.encoder_bytes())
    }

    /// Frees the buffered memory. The engine's writer only does so with its file.
    pub fn end_row_group(&mut self) -> Result<()> {
        match &mut self.open {
            Some(file) if file.by_engine.is_none() => file.parquet.end_row_group(),
            _ => self.close_file(),
        }
    }

    fn close_file(&mut self) -> Result<()> {
        let closed = self.open.take().map(|file| file.close(&self.layout, &self.partition)).transpose()?;
        self.written.extend(closed);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<WrittenFile>> {
        self.close_file()?;
        Ok(self.take_written())
    }

    fn take_written(&mut self) -> Vec<WrittenFile> {
        let mut written = std::mem::take(&mut self.written);
        self.heir_of.iter().for_each(|old| written.iter_mut().for_each(|file| file.add.take_clustering_of(old)));
        written
    }

    fn create(&self, first: &RecordBatch) -> Result<OpenFile> {
        let Layout { target, stored, stored_arrow, stats, .. } = self.layout.as_ref();
        let name = self.layout.new_file_name(&self.partition);
        let (location, schemas) = (target.root.join(&name), (stored, stored_arrow.clone()));
        let mut settings = self.layout.settings(&self.layout.stored_columns(first)?);
        settings.tuning.is_clustered = self.is_clustered;
        let room = self.layout.page_room.clone();
        target.environment.writes.count(self.layout.write_obstacle.is_none());
        let (parquet, by_engine) = match &self.layout.write_obstacle {
            None => (
                ParquetWriter::create(&*target.storage, location, Visibility::Unlisted, schemas, settings, room)?,
                None,
            ),
            Some(reason) => {
                let engine = target.engine_files("write these files", &format!("of {reason}"))?;
                let mut file = EngineFile {
                    layout: self.layout.clone(),
                    location: location.clone(),
                    writer: None,
                    is_whole: false,
                };
                file.writer = Some(engine.create(&location, stored, self.layout.format.clone())?);
                (ParquetWriter::new(None, location, schemas, settings, room)?, Some(file))
            }
        };
        Ok(OpenFile { name, parquet, by_engine, rows: 0, null_counts: vec![0; stats.len()] })
    }
}

impl Drop for FileWriter {
    fn drop(&mut self) {
        let target = &self.layout.target;
        discard(target, &self.written.iter().map(|file| target.root.resolve(&file.add.path)).collect::<Vec<_>>());
    }
}

fn discard(target: &Target, files: &[Location]) {
    let deleted = if files.is_empty() { Ok(()) } else { target.storage.delete_all(files) };
    target.environment.tolerate(deleted, || "Files that no commit names stay until the next VACUUM.".into());
}

/// Writers that have all their rows. In a distant store, their last files are closed many at a time.
/// Dropping it before [`Closing::finish`] deletes all that they wrote.
#[derive(Default)]
pub(crate) struct Closing {
    writers: Vec<FileWriter>,
    /// Those from here on are still open, with this many bytes.
    closed: usize,
    open_bytes: u64,
}

impl Closing {
    pub fn push(&mut self, mut writer: FileWriter) -> Result<()> {
        let layout = writer.layout.clone();
        let may_wait = layout.target.storage.is_distant() && !layout.is_written_by_engine();
        if may_wait {
            writer.end_row_group()?;
            self.open_bytes += writer.open.as_ref().map_or(0, |file| file.parquet.estimated_size());
        }
        self.writers.push(writer);
        let has_room = self.writers.len() - self.closed < REQUESTS_AT_ONCE
            && self.open_bytes < layout.target.share_of_memory(8) as u64;
        if may_wait && has_room { Ok(()) } else { self.close_open() }
    }

    fn close_open(&mut self) -> Result<()> {
        let first = std::mem::replace(&mut self.closed, self.writers.len());
        self.open_bytes = 0;
        let Some(environment) = self.writers.first().map(|any| any.layout.target.environment.clone()) else {
            return Ok(());
        };
        environment.map(REQUESTS_AT_ONCE, &mut self.writers[first..], FileWriter::close_file).map(drop)
    }

    /// The files of each writer.
    pub fn finish(mut self) -> Result<Vec<Vec<WrittenFile>>> {
        self.close_open()?;
        Ok(self.writers.iter_mut().map(FileWriter::take_written).collect())
    }
}

impl Drop for Closing {
    /// One writer deletes for all, which takes fewer requests.
    fn drop(&mut self) {
        if let Some((first, others)) = self.writers.split_first_mut() {
            others.iter_mut().for_each(|other| first.written.append(&mut other.written));
        }
    }
}

impl OpenFile {
    fn write(&mut self, layout: &Layout, batch: RecordBatch) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        count_nulls(layout, &batch, &mut self.null_counts);
        let stored = layout.stored_columns(&batch)?;
        old_times::check(&stored, &layout.target.options.writing)?;
        self.by_engine.iter_mut().flat_map(|file| &mut file.writer).try_for_each(|writer| writer.write(&stored))?;
        self.parquet.write(&stored)
    }

    fn close(self, layout: &Layout, partition: &Arc<PartitionValues>) -> Result<WrittenFile> {
        let mut closed = self.parquet.close()?;
        if let Some(mut file) = self.by_engine {
            file.writer.take().map_or(Ok(()), |writer| writer.finish())?;
            let info = layout.target.storage.persist(&file.location)?;
            (closed.size, closed.modified, file.is_whole) = (info.size, Some(info.modified), true);
        }
        let stats = file_stats(layout, self.rows, &closed.leaves, &self.null_counts);
        let is_doubted = |(column, stats): &(&Column, LeafStats)| {
            stats.min.iter().chain(&stats.max).any(|end| needs_exact_tag(column.data_type(), end))
        };
        // The hybrid calendar lacks ten days, so the engine may have stored other values than were measured.
        let is_tagged = !layout.target.options.writing.moves_old_times && stats.columns.iter().any(is_doubted);
        let compat = layout.target.definition.properties().iceberg_compat();
        let tags = [
            (EXACT_BOUNDS_TAG, is_tagged.then(|| "true".into())),
            (ICEBERG_COMPAT_TAG, compat.map(|it| it.to_string())),
        ];
        let tags: Tags =
            tags.into_iter().filter(|(_, value)| value.is_some()).map(|(name, value)| (name.into(), value)).collect();
        let add = Add {
            path: encode_path(&self.name),
            partition_values: partition.clone(),
            size: closed.size as i64,
            modification_time: closed.modified.unwrap_or_else(|| layout.target.environment.host.now_millis()),
            data_change: true,
            stats: Some(stats.to_json()),
            tags: Some(tags).filter(|tags| !tags.is_empty()),
            ..Add::default()
        };
        Ok(WrittenFile { add, rows: self.rows })
    }
}

/// Adds to the count of each statistics column that has no leaf.
pub(super) fn count_nulls(layout: &Layout, batch: &RecordBatch, counts: &mut [i64]) {
    let rows = StructArray::from(batch.clone());
    for ((column, source), count) in layout.stats.iter().zip(counts) {
        if let StatsSource::Batches = source {
            *count += null_count(&rows, &column.physical) as i64;
        }
    }
}

/// `leaves` are the encoder's figures, and `null_counts` those of [`count_nulls`].
pub(super) fn file_stats<'a>(
    layout: &'a Layout,
    rows: u64,
    leaves: &[LeafStats],
    null_counts: &[i64],
) -> FileStats<'a> {
    let columns = layout.stats.iter().zip(null_counts).map(|((column, source), null_count)| {
        let stats = match source {
            StatsSource::Leaf(leaf) => in_type(leaves[*leaf].clone(), column.data_type()),
            StatsSource::Batches => LeafStats { null_count: Some(*null_count), ..LeafStats::default() },
        };
        (column, stats)
    });
    FileStats {
        rows: rows as i64,
        columns: columns.collect(),
        prefix: layout.prefix,
        states_tightness: layout.target.definition.supports(Feature::DeletionVectors),
    }
}

/// A field is null wherever a struct above it is, also if a file had it as required and so gave it a value.
fn null_count(rows: &dyn Array, path: &[String]) -> usize {
    let (mut array, mut nulls) = (rows, None);
    for name in path {
        let Some(field) = array.as_struct_opt().and_then(|parent| parent.column_by_name(name)) else { break };
        (array, nulls) = (field, NullBuffer::union(nulls.as_ref(), field.logical_nulls().as_ref()));
    }
    nulls.map_or(0, |nulls| nulls.null_count())
}

/// Parquet stores short decimals as integers.
pub(super) fn in_type(mut stats: LeafStats, data_type: &DataType) -> LeafStats {
    for end in [&mut stats.min, &mut stats.max] {
        if let (Some(Value::Int(unscaled)), DataType::Decimal { .. }) = (&end, data_type) {
            *end = Some(Value::Decimal((*unscaled).into()));
        }
    }
    stats
}
