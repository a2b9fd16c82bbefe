//! A part of the file index: a checkpoint's row group, or a run of commits. Its columns are decoded
//! on first use and kept in the shared cache, so past the cap the index streams from the log.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use arrow_array::{Array, Int64Array};
use arrow_buffer::BooleanBuffer;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::Result;
use crate::environment::Environment;
use crate::log::{FileRows, Log, Partitions, RowGroup, add_from_row};
use crate::protocol::actions::{Action, Add, Remove};
use crate::protocol::schema::DataType;
use crate::protocol::{Column, Definition, partition, properties as property};
use crate::skipping::statistics::{self, ColumnStats};
use crate::skipping::{Bounds, EXACT_BOUNDS_TAG};

/// Owner 0 is the tables' own entries.
static NEXT_OWNER: AtomicU64 = AtomicU64::new(1);

/// File actions in memory, reconciled among themselves.
#[derive(Default)]
pub(super) struct Layer {
    pub adds: Vec<Arc<Add>>,
    pub removes: Vec<Arc<Remove>>,
    /// Older chunks have nothing to say of these files.
    pub keys: HashSet<Box<str>>,
    pub bytes: usize,
}

impl Layer {
    pub fn new(oldest_first: impl DoubleEndedIterator<Item = Action>) -> Self {
        let mut layer = Self::default();
        for action in oldest_first.rev() {
            match action {
                Action::Add(add) if layer.keys.insert(add.key().into()) => {
                    layer.bytes += 512 + 2 * add.path.len() + add.stats.as_ref().map_or(0, String::len);
                    layer.adds.push(add);
                }
                Action::Remove(remove) if layer.keys.insert(remove.key().into()) => {
                    layer.bytes += 512 + 2 * remove.path.len();
                    layer.removes.push(remove);
                }
                _ => {}
            }
        }
        layer.adds.reverse();
        layer
    }

    pub fn actions(&self) -> impl DoubleEndedIterator<Item = Action> {
        self.removes.iter().cloned().map(Action::Remove).chain(self.adds.iter().cloned().map(Action::Add))
    }
}

pub(super) enum Source {
    Checkpoint(RowGroup),
    Commits(Layer),
}

pub(super) struct Chunk {
    pub source: Source,
    owner: u64,
    environment: Weak<Environment>,
    cached_names: Mutex<HashSet<String>>,
}

impl Chunk {
    pub fn new(source: Source, environment: &Arc<Environment>) -> Arc<Self> {
        let owner = NEXT_OWNER.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { source, owner, environment: Arc::downgrade(environment), cached_names: Mutex::default() })
    }

    pub fn layer(&self) -> Option<&Layer> {
        if let Source::Commits(layer) = &self.source { Some(layer) } else { None }
    }

    pub fn rows(&self) -> usize {
        match &self.source {
            Source::Checkpoint(group) if group.add_count() == Some(0) => 0,
            Source::Checkpoint(group) => group.rows(),
            Source::Commits(layer) => layer.adds.len(),
        }
    }

    fn lookup<T: Any + Send + Sync>(&self, log: &Log, name: &str) -> Option<Arc<T>> {
        log.environment.cache.get(&(self.owner, name.into()))
    }

    fn keep<T: Any + Send + Sync>(&self, log: &Log, name: &str, bytes: usize, value: T) -> Arc<T> {
        let value = Arc::new(value);
        self.cached_names.lock().insert(name.into());
        log.environment.cache.insert((self.owner, name.into()), value.clone(), bytes + 256);
        value
    }

    fn cached<T: Any + Send + Sync>(
        &self,
        log: &Log,
        name: &str,
        size: fn(&T) -> usize,
        load: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        self.lookup(log, name).map_or_else(|| load().map(|value| self.keep(log, name, size(&value), value)), Ok)
    }

    /// A checkpoint's rows are not all `add` actions.
    pub fn is_add(&self, log: &Log) -> Result<BooleanBuffer> {
        match &self.source {
            Source::Commits(layer) => Ok(BooleanBuffer::new_set(layer.adds.len())),
            Source::Checkpoint(group) => self
                .cached(log, "is add", |flags: &BooleanBuffer| flags.len() / 8, || group.is_add(&*log.storage))
                .map(Arc::unwrap_or_clone),
        }
    }

    pub fn partitions(&self, log: &Log) -> Result<Arc<Partitions>> {
        let size = |partitions: &Partitions| 4 * partitions.of_file.len() + 640 * partitions.distinct.len();
        self.cached(log, "partitions", size, || match &self.source {
            Source::Checkpoint(group) => group.partitions(&*log.storage),
            Source::Commits(layer) => {
                let (mut partitions, mut known) = (Partitions::default(), HashMap::default());
                for add in &layer.adds {
                    partitions.of_file.push(*known.entry(&add.partition_values).or_insert_with(|| {
                        partitions.distinct.push(add.partition_values.clone());
                        partitions.distinct.len() as u32 - 1
                    }));
                }
                Ok(partitions)
            }
        })
    }

    fn statistics(&self, log: &Log, columns: &[Column]) -> Result<(Vec<Option<i64>>, Vec<ColumnStats>)> {
        fn texts(layer: &Layer) -> impl Iterator<Item = Option<&[u8]>> {
            layer.adds.iter().map(|add| add.stats.as_ref().map(String::as_bytes))
        }
        Ok(match &self.source {
            Source::Checkpoint(group) => group.statistics(&*log.storage, columns)?,
            Source::Commits(layer) if columns.is_empty() => {
                (texts(layer).map(|text| statistics::row_count(text?)).collect(), Vec::new())
            }
            Source::Commits(layer) => statistics::parse_json(texts(layer), columns),
        })
    }

    /// Physical rows, deleted ones included.
    pub fn row_counts(&self, log: &Log) -> Result<Arc<Int64Array>> {
        self.cached(log, "row counts", Int64Array::get_array_memory_size, || Ok(self.statistics(log, &[])?.0.into()))
    }

    fn has_exact_bounds(&self, log: &Log) -> Result<BooleanBuffer> {
        match &self.source {
            Source::Checkpoint(group) => group.is_tagged(&*log.storage, EXACT_BOUNDS_TAG),
            Source::Commits(layer) => Ok(layer.adds.iter().map(|add| add.tag(EXACT_BOUNDS_TAG).is_some()).collect()),
        }
    }

    /// Which files say that their bounds need not be values of theirs.
    pub fn has_wide_bounds(&self, log: &Log) -> Result<Arc<BooleanBuffer>> {
        self.cached(
            log,
            "wide bounds",
            |flags: &BooleanBuffer| flags.len() / 8,
            || match &self.source {
                Source::Checkpoint(group) => group.has_wide_bounds(&*log.storage),
                Source::Commits(layer) => Ok(layer
                    .adds
                    .iter()
                    .map(|add| add.stats.as_ref().is_some_and(|json| statistics::is_wide(json.as_bytes())))
                    .collect()),
            },
        )
    }

    /// The bounds of each column. Those not yet cached are decoded in one pass.
    pub fn bounds(&self, log: &Log, table: &Definition, columns: &[Column]) -> Result<Vec<Arc<Bounds>>> {
        let prefix_length = table.properties().number(&property::STATS_PREFIX_LENGTH).min(32) as usize;
        let is_partition = |column: &Column| table.is_partition_column(&column.logical[0]);
        let name = |column: &Column| {
            format!("{:?} {} {} {prefix_length}", column.physical, column.data_type(), is_partition(column))
        };
        let keep = |column: &Column, bounds: Bounds| self.keep(log, &name(column), bounds.memory_size(), bounds);
        let mut found: Vec<Option<Arc<Bounds>>> =
            columns.iter().map(|column| self.lookup(log, &name(column))).collect();
        let (of_partitions, of_data): (Vec<_>, Vec<_>) = columns
            .iter()
            .zip(&mut found)
            .filter(|(_, slot)| slot.is_none())
            .partition(|(column, _)| is_partition(column));
        for (column, slot) in of_partitions {
            let partitions = self.partitions(log)?;
            let texts: Vec<_> =
                partitions.distinct.iter().map(|values| partition::text(values, column.physical_name())).collect();
            *slot = Some(keep(column, Bounds::from_partitions(column.data_type(), &texts, &partitions.of_file)));
        }
        if !of_data.is_empty() {
            let wanted: Vec<Column> = of_data.iter().map(|(column, _)| (*column).clone()).collect();
            let (row_counts, stats) = self.statistics(log, &wanted)?;
            let may_be_doubted = |column: &Column| {
                use DataType::*;
                matches!(column.data_type(), Float | Double | Date | Timestamp | Decimal { precision: 16.., .. })
            };
            let exact = wanted.iter().any(may_be_doubted).then(|| self.has_exact_bounds(log)).transpose()?;
            let is_exact = |file: usize| exact.as_ref().is_some_and(|exact| exact.value(file));
            for ((column, slot), stats) in of_data.into_iter().zip(stats) {
                *slot = Some(keep(column, Bounds::from_stats(column, prefix_length, stats, &row_counts, is_exact)));
            }
            self.keep(log, "row counts", 8 * row_counts.len(), Int64Array::from(row_counts));
        }
        Ok(found.into_iter().flatten().collect())
    }

    /// The `add` actions in these rows. Those of a checkpoint come without statistics.
    pub fn adds(&self, log: &Log, rows: &[usize]) -> Result<Vec<Arc<Add>>> {
        match &self.source {
            Source::Commits(layer) => Ok(rows.iter().map(|row| layer.adds[*row].clone()).collect()),
            Source::Checkpoint(group) => {
                let files = self.cached(log, "files", FileRows::memory_size, || group.file_rows(&*log.storage))?;
                let partitions = self.partitions(log)?;
                rows.iter().map(|row| add_from_row(group, &files, &partitions, *row).map(Arc::new)).collect()
            }
        }
    }

    pub fn removes(&self, log: &Log) -> Result<Vec<Arc<Remove>>> {
        match &self.source {
            Source::Commits(layer) => Ok(layer.removes.clone()),
            Source::Checkpoint(group) => {
                let actions = group.actions(&*log.storage, &["remove"])?.into_iter();
                Ok(actions
                    .filter_map(|action| if let Action::Remove(remove) = action { Some(remove) } else { None })
                    .collect())
            }
        }
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if let Some(environment) = self.environment.upgrade() {
            self.cached_names.get_mut().drain().for_each(|name| environment.cache.remove(&(self.owner, name)));
        }
    }
}
