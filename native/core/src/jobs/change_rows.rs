//! Taking rows out of files, for DELETE, UPDATE, MERGE and selective overwrites.
//!
//! The engine finds the rows' positions and writes any new rows. Here a task then either marks the
//! positions in a deletion vector or copies the file without them, and takes the change feed's old
//! rows from the same read. Rows that stay never leave the core.

use arrow_array::BooleanArray;
use arrow_select::filter::filter_record_batch;
use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use roaring::RoaringTreemap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::work::{check_row_count, pack};
use crate::data::deletion_vector::{self, VectorWriter};
use crate::data::{ChangeType, FileKind, FileReader, FileWriter, Layout, Target, Written};
use crate::protocol::actions::Add;
use crate::skipping::statistics::{row_count, widened_for_deletes};
use crate::snapshot::ScanFile;
use crate::transaction::Transaction;
use crate::{Error, Result};

/// Opening a file costs about as much as copying this many bytes.
const FILE_OVERHEAD_BYTES: i64 = 1 << 20;
const MAX_TASK_BYTES: i64 = 128 << 20;
/// Writing a deletion vector costs about as much as copying this many bytes.
const VECTOR_BYTES: i64 = 16 << 10;

/// Row positions in a file. They travel as a portable 64-bit Roaring bitmap in Base64.
#[derive(Clone, Debug, Default)]
pub struct Positions(pub RoaringTreemap);

impl Serialize for Positions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(deletion_vector::to_portable(&self.0)))
    }
}

impl<'de> Deserialize<'de> for Positions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
        RoaringTreemap::deserialize_from(&bytes[..]).map(Self).map_err(serde::de::Error::custom)
    }
}

/// The rows that go from one file: for good, or because a new version of them was written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Marks {
    /// The number that [`RowChanges::number`] gave the file.
    pub file: usize,
    pub deleted: Positions,
    pub updated: Positions,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RowChangeTask {
    files: Vec<(Add, Marks)>,
    uses_vectors: bool,
    /// The task only writes bitmaps, so the driver may as well run it.
    pub is_light: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RowChangeResult {
    removed: Vec<Add>,
    /// Each file before and after.
    marked: Vec<(Add, Add)>,
    written: Written,
    /// The live rows of the files before, and those that their new vectors leave.
    rows_in: u64,
    rows_left_by_vectors: u64,
}

/// The files that a statement's scans have been given, and what has been done to them.
#[derive(Default)]
pub struct RowChanges {
    candidates: IndexMap<String, ScanFile>,
    pub copied_rows: i64,
    /// The rows that the planned tasks are to take out.
    marked_rows: u64,
}

impl RowChanges {
    /// The number by which the engine refers to a file.
    pub fn number(&mut self, file: &ScanFile) -> usize {
        self.candidates.insert_full(file.add.key().into_owned(), file.clone()).0
    }

    /// Divides the work among at least `parallelism` tasks, where there is enough. Each file must
    /// come once.
    pub fn plan(
        &mut self,
        transaction: &Transaction,
        marks: Vec<Marks>,
        parallelism: usize,
    ) -> Result<Vec<RowChangeTask>> {
        let table = transaction.definition()?;
        self.marked_rows = marks.iter().map(|marks| marks.deleted.0.len() + marks.updated.0.len()).sum();
        let candidate = |marks: &Marks| {
            self.candidates
                .get_index(marks.file)
                .map(|(_, file)| file.clone())
                .ok_or_else(|| Error::misuse("Unknown file number."))
        };
        let files: Vec<ScanFile> = marks.iter().map(candidate).collect::<Result<_>>()?;
        let switch = match transaction.operation_name() {
            "UPDATE" => "update.deletionVectors.persistent",
            "MERGE" => "merge.deletionVectors.persistent",
            _ => "delete.deletionVectors.persistent",
        };
        let uses_vectors = table.writes_deletion_vectors() && transaction.settings.flag(switch, true)?;
        let has_feed = table.properties().change_data_feed();
        let adds = match uses_vectors {
            true => transaction.snapshot()?.with_statistics(&files)?,
            false => files.iter().map(|file| Add { stats: None, ..Add::clone(&file.add) }).collect(),
        };
        let only_marks = uses_vectors && !has_feed;
        let cost = |add: &Add| if only_marks { VECTOR_BYTES } else { add.size + FILE_OVERHEAD_BYTES };
        let total: i64 = adds.iter().map(cost).sum();
        let is_light = only_marks && total <= 4 * FILE_OVERHEAD_BYTES;
        let share = if is_light {
            i64::MAX
        } else {
            (total / (4 * parallelism.max(1)) as i64).clamp(FILE_OVERHEAD_BYTES, MAX_TASK_BYTES)
        };
        let runs = pack(adds.into_iter().zip(marks), share, |(add, _)| cost(add));
        Ok(runs.into_iter().map(|files| RowChangeTask { files, uses_vectors, is_light }).collect())
    }

    /// Stages what the planned tasks did, provided that each row that they were given is kept, deleted or updated.
    pub fn stage(
        &mut self,
        transaction: &mut Transaction,
        results: Vec<RowChangeResult>,
        data_change: bool,
    ) -> Result<()> {
        let total = |count: fn(&RowChangeResult) -> u64| results.iter().map(count).sum::<u64>();
        let (marked, copied) = (std::mem::take(&mut self.marked_rows), total(|result| result.written.rows()));
        check_row_count(total(|result| result.rows_in), copied + total(|result| result.rows_left_by_vectors) + marked)?;
        if transaction.definition()?.properties().change_data_feed() {
            check_row_count(marked, total(|result| result.written.changes.iter().map(|file| file.rows).sum()))?;
        }
        self.copied_rows += copied as i64;
        for result in results {
            result.removed.iter().for_each(|add| transaction.remove(add, data_change));
            result.marked.into_iter().for_each(|(before, after)| transaction.replace_vector(&before, after));
            transaction.add_written(result.written, data_change);
        }
        Ok(())
    }
}

impl RowChangeTask {
    pub fn run(self, target: &Target) -> Result<RowChangeResult> {
        let rows = Layout::new(target.clone(), FileKind::MovedRows)?;
        let feed = target
            .definition
            .properties()
            .change_data_feed()
            .then(|| Layout::new(target.clone(), FileKind::Changes))
            .transpose()?;
        let uses_vectors = self.uses_vectors;
        let (mut vectors, mut result) = (VectorWriter::new(&*target.storage, &target.root), RowChangeResult::default());
        for (add, marks) in self.files {
            let going = &marks.deleted.0 | &marks.updated.0;
            let hidden = deletion_vector::read(add.deletion_vector.as_deref(), &*target.storage, &target.root)?;
            let gone = &hidden | &going;
            let recorded_rows = add.stats.as_ref().and_then(|stats| row_count(stats.as_bytes()));
            // A file is only dropped on its own word: a count in the log may be too low.
            let leaves_rows = |count: &i64| gone.max().is_some_and(|last| (last.max(gone.len()) as i64) < *count);
            let physical_rows = match recorded_rows.filter(|count| uses_vectors && feed.is_none() && leaves_rows(count))
            {
                Some(count) => count,
                None => {
                    let reader = FileReader::open(&rows, &add)?;
                    let count = reader.rows() as i64;
                    let wanted = if uses_vectors {
                        going.clone()
                    } else {
                        reader.positions_without(if feed.is_some() { &hidden } else { &gone })
                    };
                    if feed.is_some() || !uses_vectors {
                        result.written.extend(split_rows(reader, &add, wanted, &marks, &rows, feed.as_ref())?);
                    }
                    count
                }
            };
            let live_rows = |without: &RoaringTreemap| {
                physical_rows as u64 - (physical_rows as u64).checked_sub(1).map_or(0, |last| without.rank(last))
            };
            result.rows_in += live_rows(&hidden);
            if uses_vectors && live_rows(&gone) > 0 {
                result.rows_left_by_vectors += live_rows(&gone);
                let stats =
                    widened_for_deletes(add.stats.as_deref(), physical_rows, physical_rows - add.deleted_rows());
                let vector = vectors.write(&gone, || target.environment.host.new_id())?;
                result
                    .marked
                    .push((add.clone(), Add { stats: Some(stats), deletion_vector: Some(Box::new(vector)), ..add }));
            } else {
                result.removed.push(add);
            }
        }
        vectors.finish()?;
        Ok(result)
    }
}

/// Reads the `wanted` rows once: marked ones go to the change feed, the others to a copy of the file.
fn split_rows(
    reader: FileReader,
    add: &Add,
    wanted: RoaringTreemap,
    marks: &Marks,
    rows: &std::sync::Arc<Layout>,
    feed: Option<&std::sync::Arc<Layout>>,
) -> Result<Written> {
    let mut copy = FileWriter::new(rows.clone(), add.partition_values.clone());
    let mut changes = feed.map(|layout| (layout, FileWriter::new(layout.clone(), add.partition_values.clone())));
    let change = |position: &u64| match marks.updated.0.contains(*position) {
        true => Some(ChangeType::UpdatePreimage),
        false => marks.deleted.0.contains(*position).then_some(ChangeType::Delete),
    };
    reader.read(wanted)?.try_for_each(|rows| {
        let (batch, positions) = rows?;
        let Some((layout, writer)) = &mut changes else { return copy.write(&batch) };
        let types: Vec<Option<ChangeType>> = positions.iter().map(change).collect();
        let select = |changed: bool| {
            filter_record_batch(&batch, &types.iter().map(|kind| kind.is_some() == changed).collect::<BooleanArray>())
        };
        writer.write(&layout.as_changes(&select(true)?, types.iter().flatten().copied())?)?;
        copy.write(&select(false)?)
    })?;
    Ok(Written {
        data: copy.finish()?,
        changes: changes.map_or(Ok(Vec::new()), |(_, writer)| writer.finish())?,
        ..Written::default()
    })
}
