//! The files of a snapshot: a checkpoint, with the later commits stacked on it in layers.
//! Only the layers' keys are held in sets, and older rows probe those.

use std::sync::Arc;

use super::chunk::{Chunk, Layer, Source};
use super::scan::Selector;
use crate::Result;
use crate::log::{Log, RowGroup};
use crate::protocol::Definition;
use crate::protocol::actions::{Action, Add};
use crate::skipping::Filter;

#[derive(Clone, Default)]
pub(super) struct FileIndex {
    /// The version of the checkpoint at the bottom.
    pub checkpoint: Option<i64>,
    row_groups: Arc<[Arc<Chunk>]>,
    /// Oldest first, each less than half the size of the one before.
    layers: Vec<Arc<Chunk>>,
    count: i64,
    footer_bytes: usize,
}

impl FileIndex {
    pub fn from_checkpoint(log: &Log, version: i64, row_groups: Vec<RowGroup>) -> Self {
        Self {
            checkpoint: Some(version),
            count: row_groups.iter().map(|group| group.add_count().unwrap_or(group.rows() as u64) as i64).sum(),
            footer_bytes: row_groups.iter().map(|group| group.file.memory_size() / group.file.row_groups().len()).sum(),
            row_groups: row_groups
                .into_iter()
                .map(|group| Chunk::new(Source::Checkpoint(group), &log.environment))
                .collect(),
            layers: Vec::new(),
        }
    }

    /// Stacks later file actions, which come oldest first. Merging layers of like size keeps them
    /// few, while a large one keeps its decoded columns through any number of small commits.
    pub fn push(&mut self, log: &Log, actions: Vec<Action>) {
        if actions.is_empty() {
            return;
        }
        self.count += actions.iter().map(|action| if matches!(action, Action::Add(_)) { 1 } else { -1 }).sum::<i64>();
        let mut layer = Layer::new(actions.into_iter());
        while let Some(older) =
            self.layers.pop_if(|older| older.layer().is_some_and(|older| older.keys.len() <= 2 * layer.keys.len()))
        {
            layer = Layer::new(older.layer().into_iter().chain([&layer]).flat_map(Layer::actions));
        }
        self.layers.push(Chunk::new(Source::Commits(layer), &log.environment));
    }

    /// Oldest first.
    pub fn chunks(&self) -> impl Iterator<Item = &Arc<Chunk>> {
        self.row_groups.iter().chain(&self.layers)
    }

    /// Whether a later chunk than the one at `position` has the last word on this file.
    pub fn is_superseded(&self, position: usize, key: &str) -> bool {
        let later = &self.layers[(position + 1).saturating_sub(self.row_groups.len())..];
        later.iter().filter_map(|chunk| chunk.layer()).any(|layer| layer.keys.contains(key))
    }

    pub fn estimated_count(&self) -> i64 {
        self.count.max(0)
    }

    /// How many actions are held in memory.
    pub fn layered_actions(&self) -> usize {
        self.layers.iter().filter_map(|chunk| chunk.layer()).map(|layer| layer.keys.len()).sum()
    }

    pub fn memory_size(&self) -> usize {
        self.footer_bytes + self.layers.iter().filter_map(|chunk| chunk.layer()).map(|layer| layer.bytes).sum::<usize>()
    }
}

/// Those of `files`, which belong to no snapshot, that a filter keeps.
pub(crate) fn matching_files(
    log: &Log,
    table: &Arc<Definition>,
    filter: &Filter,
    files: Vec<Arc<Add>>,
) -> Result<Vec<Arc<Add>>> {
    let chunk = Chunk::new(Source::Commits(Layer { adds: files, ..Layer::default() }), &log.environment);
    let rows = Selector::new(table.clone(), filter)?.select(log, &[&chunk], |_, _| true)?;
    chunk.adds(log, &rows.concat())
}
