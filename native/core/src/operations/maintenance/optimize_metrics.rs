//! What OPTIMIZE and REORG report.

use std::collections::HashSet;

use super::amount::Amount;
use super::optimize_plan::{CUBE_ID_TAG, Order, Plan};
use crate::jobs::total_size;
use crate::protocol::Definition;
use crate::protocol::actions::Add;
use crate::protocol::features::Feature;

pub(super) struct Outcome<'a> {
    pub table: &'a Definition,
    pub plan: &'a Plan,
    pub added: &'a [Add],
}

/// What an OPTIMIZE or a REORG did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Optimized {
    /// The new files.
    pub added: FileSizes,
    /// The files that they replace.
    pub removed: FileSizes,
    /// How many partitions had files rewritten.
    pub partitions: i64,
    /// How many groups of files were each rewritten together.
    pub bins: i64,
    /// How many files the filter kept.
    pub considered_files: i64,
    /// When the rewrite began, in milliseconds since 1970.
    pub started: i64,
    /// When it was committed.
    pub ended: i64,
    /// How many tasks could run at once.
    pub parallelism: i64,
    /// How many top-level columns the table has.
    pub columns: i64,
    /// How many of them files can be skipped by.
    pub columns_with_statistics: i64,
    /// `None` unless the table may have deletion vectors.
    pub vectors: Option<RemovedVectors>,
    /// Whether it was a ZORDER BY.
    pub is_zordered: bool,
    /// `None` unless it ordered the rows of a clustered table.
    pub clustered: Option<ClusteredInput>,
}

/// Some files, and the range of their sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileSizes {
    /// All of them.
    pub total: Amount,
    /// In bytes, unless there is none.
    pub smallest: Option<i64>,
    /// In bytes, unless there is none.
    pub largest: Option<i64>,
}

/// The deletion vectors that a rewrite did away with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemovedVectors {
    /// How many there were.
    pub vectors: i64,
    /// How many rows they hid.
    pub rows: i64,
}

/// The files that went into a clustering. A cube is the files that one run ordered together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClusteredInput {
    /// Those of earlier cubes.
    pub in_cubes: Amount,
    /// Those that were never clustered.
    pub others: Amount,
    /// How many cubes the former were of.
    pub cubes: i64,
}

impl FileSizes {
    fn of<'a>(files: impl Iterator<Item = &'a Add> + Clone) -> Self {
        let sizes = files.clone().map(|add| add.size);
        Self { total: Amount::of(files), smallest: sizes.clone().min(), largest: sizes.max() }
    }
}

impl Outcome<'_> {
    fn removed(&self) -> Vec<&Add> {
        self.plan.bins.iter().flatten().collect()
    }

    fn vectors_removed(&self) -> i64 {
        self.removed().iter().filter(|add| add.deletion_vector.is_some()).count() as i64
    }

    pub fn for_history(&self) -> Vec<(&'static str, i64)> {
        let mut metrics = vec![
            ("numAddedFiles", self.added.len() as i64),
            ("numAddedBytes", total_size(self.added)),
            ("numRemovedFiles", self.removed().len() as i64),
            ("numRemovedBytes", total_size(self.removed())),
            ("numDeletionVectorsRemoved", self.vectors_removed()),
        ];
        let mut sizes: Vec<i64> = self.added.iter().map(|add| add.size).collect();
        sizes.sort_unstable();
        let names = ["minFileSize", "p25FileSize", "p50FileSize", "p75FileSize", "maxFileSize"];
        for (quarter, name) in names.into_iter().enumerate() {
            metrics.extend(sizes.get(sizes.len() * quarter / 4).or(sizes.last()).map(|size| (name, *size)));
        }
        metrics
    }

    pub fn for_caller(&self, started: i64, ended: i64, parallelism: usize) -> Optimized {
        let removed = self.removed();
        let partitions: HashSet<_> =
            self.plan.bins.iter().map(|bin| self.table.partition_tuple(&bin[0].partition_values)).collect();
        let vectors = || RemovedVectors {
            vectors: self.vectors_removed(),
            rows: removed.iter().map(|add| add.deleted_rows()).sum(),
        };
        let clustered = || {
            let (in_cubes, others): (Vec<&Add>, Vec<&Add>) =
                removed.iter().partition(|add| add.tag(CUBE_ID_TAG).is_some());
            let cubes = in_cubes.iter().map(|add| add.tag(CUBE_ID_TAG)).collect::<HashSet<_>>().len() as i64;
            ClusteredInput { in_cubes: Amount::of(in_cubes), others: Amount::of(others), cubes }
        };
        Optimized {
            added: FileSizes::of(self.added.iter()),
            removed: FileSizes::of(removed.iter().copied()),
            partitions: partitions.len() as i64,
            bins: self.plan.bins.len() as i64,
            considered_files: self.plan.considered as i64,
            started,
            ended,
            parallelism: parallelism as i64,
            columns: self.table.schema.fields.len() as i64,
            columns_with_statistics: self.columns_with_statistics() as i64,
            vectors: self.table.supports(Feature::DeletionVectors).then(vectors),
            is_zordered: matches!(self.plan.order, Order::Curve(_)),
            clustered: matches!(self.plan.order, Order::Clustered(_)).then(clustered),
        }
    }

    fn columns_with_statistics(&self) -> usize {
        let top_level: HashSet<String> =
            self.table.stats_columns().into_iter().map(|column| column.logical[0].clone()).collect();
        top_level.len() + self.table.partition_columns.len()
    }
}
