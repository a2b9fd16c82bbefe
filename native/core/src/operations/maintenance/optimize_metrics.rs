//! What OPTIMIZE and REORG report, under delta-spark's names.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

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

fn sizes(files: &[&Add]) -> Json {
    let (each, total) = (files.iter().map(|add| add.size), total_size(files.iter().copied()));
    let average = total as f64 / files.len().max(1) as f64;
    json!({"min": each.clone().min(), "max": each.max(), "avg": average, "totalFiles": files.len(), "totalSize": total})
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

    pub fn for_caller(&self, started: i64, ended: i64, parallelism: usize) -> Json {
        let (removed, bins) = (self.removed(), self.plan.bins.len());
        let partitions: HashSet<_> =
            self.plan.bins.iter().map(|bin| self.table.partition_tuple(&bin[0].partition_values)).collect();
        let mut metrics = json!({
            "numFilesAdded": self.added.len(),
            "numFilesRemoved": removed.len(),
            "filesAdded": sizes(&self.added.iter().collect::<Vec<_>>()),
            "filesRemoved": sizes(&removed),
            "partitionsOptimized": partitions.len(),
            "numBins": bins,
            "numBatches": 1,
            "totalConsideredFiles": self.plan.considered,
            "totalFilesSkipped": self.plan.considered - removed.len(),
            "preserveInsertionOrder": false,
            "numFilesSkippedToReduceWriteAmplification": 0,
            "numBytesSkippedToReduceWriteAmplification": 0,
            "startTimeMs": started,
            "endTimeMs": ended,
            "totalClusterParallelism": parallelism,
            "totalScheduledTasks": 0,
            "numTableColumns": self.table.schema.fields.len(),
            "numTableColumnsWithStats": self.columns_with_statistics(),
        });
        if self.table.supports(Feature::DeletionVectors) {
            let rows: i64 = removed.iter().map(|add| add.deleted_rows()).sum();
            metrics["deletionVectorStats"] =
                json!({"numDeletionVectorsRemoved": self.vectors_removed(), "numDeletionVectorRowsRemoved": rows});
        }
        let count = |name: &str, files: &[&Add]| json!({name: files.len(), "size": total_size(files.iter().copied())});
        match self.plan.order {
            Order::AsTheyAre => {}
            Order::Curve(_) => {
                metrics["zOrderStats"] = json!({
                    "strategyName": "all",
                    "inputCubeFiles": count("num", &[]),
                    "inputOtherFiles": count("num", &removed),
                    "inputNumCubes": 0,
                    "mergedFiles": count("num", &removed),
                    "numOutputCubes": bins,
                });
            }
            Order::Clustered(_) => {
                let (in_cubes, others): (Vec<&Add>, Vec<&Add>) =
                    removed.iter().partition(|add| add.tag(CUBE_ID_TAG).is_some());
                metrics["clusteringStats"] = json!({
                    "inputZCubeFiles": count("numFiles", &in_cubes),
                    "inputOtherFiles": count("numFiles", &others),
                    "inputNumZCubes": in_cubes.iter().map(|add| add.tag(CUBE_ID_TAG)).collect::<HashSet<_>>().len(),
                    "mergedFiles": count("numFiles", &removed),
                    "numOutputZCubes": bins,
                });
            }
        }
        metrics
    }

    fn columns_with_statistics(&self) -> usize {
        let top_level: HashSet<String> =
            self.table.stats_columns().into_iter().map(|column| column.logical[0].clone()).collect();
        top_level.len() + self.table.partition_columns.len()
    }
}
