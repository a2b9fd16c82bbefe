//! Takes rows out of files, for DELETE, UPDATE, MERGE and selective overwrites.
//!
//! A task either marks the positions in a deletion vector or copies the file without them, and takes
//! the change feed's old rows from the same read. Rows that stay never leave the core.

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_select::filter::filter_record_batch;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::work::{Context, Work, pack};
use crate::Result;
use crate::data::deletion_vector::{self, VectorWriter};
use crate::data::{ChangeType, FileKind, FileReader, FileWriter, Layout, Written};
use crate::protocol::Definition;
use crate::protocol::actions::Add;
use crate::skipping::statistics::{row_count, widened_for_deletes};
use crate::transaction::Going;

/// Opening a file costs about as much as copying this many bytes.
const FILE_OVERHEAD_BYTES: i64 = 1 << 20;
const MAX_TASK_BYTES: i64 = 128 << 20;
/// Writing a deletion vector costs about as much as copying this many bytes.
const VECTOR_BYTES: i64 = 16 << 10;

/// Some files, each once, and the rows that go from each. Their deletion vectors share a file.
#[derive(Serialize, Deserialize)]
pub(crate) struct ChangeRows {
    pub files: Vec<(Add, Going)>,
    pub uses_vectors: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ChangedRows {
    pub removed: Vec<Add>,
    /// Each file before and after.
    pub marked: Vec<(Add, Add)>,
    pub written: Written,
    /// The live rows of the files before, and those that their new vectors leave.
    pub rows_in: u64,
    pub rows_left_by_vectors: u64,
}

impl ChangeRows {
    /// Whether it only writes a few bitmaps, so that the driver may as well do it.
    pub(super) fn is_light(&self, table: &Definition) -> bool {
        self.only_marks(table) && self.files.len() as i64 * VECTOR_BYTES <= 4 * FILE_OVERHEAD_BYTES
    }

    /// Divides the work among at least `parallelism` tasks, where there is enough.
    pub(super) fn divide(self, table: &Definition, parallelism: usize) -> Vec<Self> {
        let (only_marks, uses_vectors) = (self.only_marks(table), self.uses_vectors);
        let cost = |(add, _): &(Add, Going)| if only_marks { VECTOR_BYTES } else { add.size + FILE_OVERHEAD_BYTES };
        let total: i64 = self.files.iter().map(cost).sum();
        let share = (total / (4 * parallelism) as i64).clamp(FILE_OVERHEAD_BYTES, MAX_TASK_BYTES);
        pack(self.files, share, cost).into_iter().map(|files| Self { files, uses_vectors }).collect()
    }

    fn only_marks(&self, table: &Definition) -> bool {
        self.uses_vectors && !table.properties().change_data_feed()
    }
}

impl Work for ChangeRows {
    type Output = ChangedRows;
    const READS_ROWS: bool = true;

    fn run(self, context: &Context) -> Result<ChangedRows> {
        let target = &context.writing()?;
        let rows = Layout::new(target.clone(), FileKind::MovedRows)?;
        let feed = target
            .definition
            .properties()
            .change_data_feed()
            .then(|| Layout::new(target.clone(), FileKind::Changes))
            .transpose()?;
        let uses_vectors = self.uses_vectors;
        let (mut vectors, mut result) = (VectorWriter::new(&*target.storage, &target.root), ChangedRows::default());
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
    marks: &Going,
    rows: &Arc<Layout>,
    feed: Option<&Arc<Layout>>,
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
