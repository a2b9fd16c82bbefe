//! Writes what a change to rows makes of files: their copies, the rows that a vector moves, and change files.

use std::sync::Arc;

use arrow_array::{Array, BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{
    ChangeType, Closing, CopyPlan, FileKind, FileReader, FileWriter, Layout, PartitionedWriter, Patch, PatchReader,
    Target, Written,
};
use crate::protocol::actions::Add;
use crate::transaction::Fates;

/// What is the same for all the files of a statement.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Method {
    pub allows_vectors: bool,
    pub refuses_repeats: bool,
    /// The positions in the table of the columns that patches hold.
    pub patched_columns: Vec<usize>,
    /// The same for those that the table is clustered by.
    pub clustering_columns: Vec<usize>,
}

pub(super) struct Copier<'a> {
    pub layout: Arc<Layout>,
    method: &'a Method,
    copies: Closing,
    /// The patched rows of files that got a vector.
    moved: PartitionedWriter,
    feed: Option<Feed>,
}

struct Feed {
    layout: Arc<Layout>,
    writer: PartitionedWriter,
}

impl Feed {
    fn write(&mut self, from: &Add, rows: &RecordBatch, types: impl Iterator<Item = ChangeType>) -> Result<()> {
        self.writer.write_to(&from.partition_values, &self.layout.as_changes(rows, types)?)
    }

    /// Takes those of some rows that go from their file, and returns the others with their positions.
    fn take_going(
        &mut self,
        from: &Add,
        fates: &Fates,
        rows: &RecordBatch,
        positions: &[u64],
    ) -> Result<(RecordBatch, Vec<u64>)> {
        let change = |position: &u64| match fates.updated.contains(*position) {
            true => Some(ChangeType::UpdatePreimage),
            false => fates.deleted.contains(*position).then_some(ChangeType::Delete),
        };
        let types: Vec<Option<ChangeType>> = positions.iter().map(change).collect();
        let select = |goes: bool| {
            filter_record_batch(rows, &types.iter().map(|it| it.is_some() == goes).collect::<BooleanArray>())
        };
        self.write(from, &select(true)?, types.iter().flatten().copied())?;
        Ok((select(false)?, positions.iter().zip(&types).filter(|(_, it)| it.is_none()).map(|(at, _)| *at).collect()))
    }
}

impl<'a> Copier<'a> {
    pub fn new(mut target: Target, method: &'a Method) -> Result<Self> {
        let has_feed = target.definition.properties().change_data_feed();
        target.memory /=
            1 + usize::from(has_feed) + usize::from(method.allows_vectors && !method.patched_columns.is_empty());
        let feed = has_feed.then(|| Layout::new(target.clone(), FileKind::Changes)).transpose()?;
        let feed = feed.map(|layout| Feed { writer: PartitionedWriter::new(layout.clone()), layout });
        let layout = Layout::new(target, FileKind::MovedRows)?;
        Ok(Self { moved: PartitionedWriter::new(layout.clone()), layout, method, copies: Closing::default(), feed })
    }

    /// The physical names of some of the table's columns.
    pub fn names(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|at| self.layout.rows.fields[*at].name.clone()).collect()
    }

    /// For a file that gets a vector: writes its patched rows elsewhere.
    pub fn take_out(&mut self, reader: &FileReader, add: &Add, fates: &Fates, patch: Patch) -> Result<()> {
        let going = &fates.deleted | &fates.updated;
        if let Some(feed) = self.feed.as_mut().filter(|_| !going.is_empty()) {
            for rows in reader.clone().read(going)? {
                let (rows, positions) = rows?;
                feed.take_going(add, fates, &rows, &positions)?;
            }
        }
        let moved = &mut self.moved;
        read_patched(&self.layout, &mut self.feed, (reader.clone(), add), patch, |_, new| {
            moved.write_to(&add.partition_values, new).map(|()| true)
        })
    }

    /// Copies a file without the rows that go, and with the new values of those that are patched.
    pub fn copy(&mut self, reader: &FileReader, add: &Add, fates: &Fates, patch: Patch) -> Result<()> {
        let live = reader.live_positions();
        let kept = &live - &fates.deleted - &fates.updated;
        let changed = self.changed_columns(reader, add, patch, &kept)?;
        let plan = CopyPlan {
            shown: if self.feed.is_some() { &live } else { &kept },
            kept: &kept,
            edited: (patch.positions, &self.names(&changed)),
            least_group_bytes: 0,
        };
        let (mut values, loses_rows) = (PatchReader::new(&self.layout, patch), kept.len() < live.len());
        let mut copy = FileWriter::succeeding(self.layout.clone(), add);
        copy.copy_from(reader, &plan, |rows, positions| match self.feed.as_mut().filter(|_| loses_rows) {
            Some(feed) => {
                feed.take_going(add, fates, &rows, positions).and_then(|(rows, at)| values.apply(rows, &at, &changed))
            }
            None => values.apply(rows, positions, &changed),
        })?;
        if !changed.iter().any(|at| self.method.clustering_columns.contains(at)) {
            copy.inherit_clustering(add);
        }
        self.copies.push(copy)
    }

    /// Those of the patch's columns in which some value may differ from before. An upsert assigns all, and changes few.
    fn changed_columns(
        &mut self,
        reader: &FileReader,
        add: &Add,
        patch: Patch,
        kept: &RoaringTreemap,
    ) -> Result<Vec<usize>> {
        let has_feed = self.feed.is_some();
        if !(has_feed || add.clustering_provider.is_some() || reader.has_whole_group(kept)) {
            return Ok(patch.columns.to_vec());
        }
        let reader = if has_feed { reader.clone() } else { reader.clone().decoding_only(&self.names(patch.columns)) };
        let mut same = patch.columns.to_vec();
        read_patched(&self.layout, &mut self.feed, (reader, add), patch, |old, new| {
            // This compares floats by their bits.
            same.retain(|at| old.column(*at).to_data() == new.column(*at).to_data());
            Ok(has_feed || !same.is_empty())
        })?;
        Ok(patch.columns.iter().copied().filter(|at| !same.contains(at)).collect())
    }

    pub fn finish(mut self) -> Result<Written> {
        self.moved.close_into(&mut self.copies)?;
        Written::closing(self.copies, self.feed.map(|feed| feed.writer))
    }
}

/// Shows the patched rows as they were and as they become to the feed, and to `look` for as long as it returns true.
fn read_patched(
    layout: &Layout,
    feed: &mut Option<Feed>,
    (reader, add): (FileReader, &Add),
    patch: Patch,
    mut look: impl FnMut(&RecordBatch, &RecordBatch) -> Result<bool>,
) -> Result<()> {
    if patch.positions.is_empty() {
        return Ok(());
    }
    let mut values = PatchReader::new(layout, patch);
    for rows in reader.read(patch.positions.clone())? {
        let (old, positions) = rows?;
        let new = values.apply(old.clone(), &positions, patch.columns)?;
        for (rows, change) in [(&old, ChangeType::UpdatePreimage), (&new, ChangeType::UpdatePostimage)] {
            feed.iter_mut().try_for_each(|feed| feed.write(add, rows, std::iter::repeat_n(change, positions.len())))?;
        }
        if !look(&old, &new)? {
            break;
        }
    }
    Ok(())
}
