//! DELETE, UPDATE, MERGE and TRUNCATE: how they begin, and what the history says of them.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Result;
use crate::data::Written;
use crate::jobs::check_row_count;
use crate::protocol::dependencies::{Dependency, check_types_stay};
use crate::protocol::evolution::{self, Casting, MergeRules};
use crate::protocol::row_rules::without_table_metadata;
use crate::protocol::schema::StructType;
use crate::protocol::{Options, to_json};
use crate::transaction::{Draft, Statements, Transaction};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Statement {
    Delete { predicate: Option<String> },
    Update { predicate: Option<String> },
    Merge { predicate: String, matched: Vec<Clause>, not_matched: Vec<Clause>, not_matched_by_source: Vec<Clause> },
    Truncate {},
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Clause {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicate: Option<String>,
    pub action_type: String,
}

/// What the engine counted. Rows that no source row matched are also in `updated` and `deleted`.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Counts {
    pub source: i64,
    pub inserted: i64,
    pub updated: i64,
    pub deleted: i64,
    pub unmatched_updated: i64,
    pub unmatched_deleted: i64,
    pub source_millis: i64,
    pub scan_millis: i64,
    pub rewrite_millis: i64,
    pub total_millis: i64,
}

impl Statement {
    /// False if the session's application version says that the statement has already run.
    pub fn begin(&self, transaction: &mut Transaction) -> Result<bool> {
        transaction.snapshot()?;
        transaction.settings.check_followed_by(Statements::Write)?;
        if matches!(self, Self::Merge { .. }) {
            transaction.settings.check_followed_by(Statements::Merge)?;
        }
        let predicates = |predicate: Option<&String>| to_json(predicate.as_slice());
        match self {
            Self::Delete { predicate } => {
                transaction.describe("DELETE", json!({"predicate": predicates(predicate.as_ref())}))
            }
            Self::Update { predicate } => {
                transaction.describe("UPDATE", json!({"predicate": predicates(predicate.as_ref())}))
            }
            Self::Truncate {} => transaction.describe("TRUNCATE", json!({})),
            Self::Merge { predicate, matched, not_matched, not_matched_by_source } => {
                let parameters = json!({
                    "predicate": predicates(Some(predicate)),
                    "matchedPredicates": to_json(matched),
                    "notMatchedPredicates": to_json(not_matched),
                    "notMatchedBySourcePredicates": to_json(not_matched_by_source),
                });
                transaction.describe("MERGE", parameters);
            }
        }
        if !matches!(self, Self::Merge { matched, not_matched_by_source, .. } if matched.is_empty() && not_matched_by_source.is_empty())
        {
            transaction.check_may_remove_rows()?;
        }
        let (settings, options) = (transaction.settings.clone(), Options::default());
        settings.app_transaction(&options)?.map_or(Ok(true), |(app_id, version)| transaction.claim(app_id, version))
    }

    /// Stages the new rows, which must be as many as the engine inserted and updated.
    pub fn finish(
        &self,
        transaction: &mut Transaction,
        written: Written,
        counts: Counts,
        copied_rows: i64,
    ) -> Result<()> {
        check_row_count((counts.inserted + counts.updated) as u64, written.rows())?;
        transaction.add_written(written, true);
        self.record_metrics(transaction, counts, copied_rows);
        Ok(())
    }

    fn record_metrics(&self, transaction: &mut Transaction, counts: Counts, copied_rows: i64) {
        let tally = transaction.tally();
        transaction.add_metrics([("executionTimeMs", counts.total_millis)]);
        if matches!(self, Self::Truncate {}) {
            return transaction.add_metrics([("numRemovedFiles", tally.removed_files)]);
        }
        transaction.add_metrics([("scanTimeMs", counts.scan_millis), ("rewriteTimeMs", counts.rewrite_millis)]);
        let shared = [
            ("numCopiedRows", "numTargetRowsCopied", copied_rows),
            ("numAddedFiles", "numTargetFilesAdded", tally.added_files),
            ("numRemovedFiles", "numTargetFilesRemoved", tally.removed_files),
            ("numAddedBytes", "numTargetBytesAdded", tally.added_bytes),
            ("numRemovedBytes", "numTargetBytesRemoved", tally.removed_bytes),
            ("numAddedChangeFiles", "numTargetChangeFilesAdded", tally.change_files),
            ("numDeletionVectorsAdded", "numTargetDeletionVectorsAdded", tally.vectors_added),
            ("numDeletionVectorsRemoved", "numTargetDeletionVectorsRemoved", tally.vectors_removed),
            ("numDeletionVectorsUpdated", "numTargetDeletionVectorsUpdated", tally.vectors_updated),
        ];
        let is_merge = matches!(self, Self::Merge { .. });
        transaction.add_metrics(shared.map(|(name, in_merge, count)| (if is_merge { in_merge } else { name }, count)));
        match self {
            Self::Delete { .. } => {
                transaction.add_metrics([("numDeletedRows", counts.deleted)].into_iter().filter(|(_, rows)| *rows >= 0))
            }
            Self::Update { .. } => transaction.add_metrics([("numUpdatedRows", counts.updated)]),
            _ => transaction.add_metrics([
                ("numSourceRows", counts.source),
                ("numOutputRows", counts.inserted + counts.updated + copied_rows),
                ("numTargetRowsInserted", counts.inserted),
                ("numTargetRowsUpdated", counts.updated),
                ("numTargetRowsDeleted", counts.deleted),
                ("numTargetRowsMatchedUpdated", counts.updated - counts.unmatched_updated),
                ("numTargetRowsMatchedDeleted", counts.deleted - counts.unmatched_deleted),
                ("numTargetRowsNotMatchedBySourceUpdated", counts.unmatched_updated),
                ("numTargetRowsNotMatchedBySourceDeleted", counts.unmatched_deleted),
                ("materializeSourceTimeMs", counts.source_millis),
            ]),
        }
    }
}

/// MERGE's schema evolution: stages the table with the columns of `assigned` that it lacks.
pub fn evolve_schema(transaction: &mut Transaction, assigned: StructType, dependencies: &[Dependency]) -> Result<()> {
    let (table, rules) =
        (transaction.definition()?, MergeRules { cast: Casting::WithinShape, widen: transaction.widening()? });
    let schema = evolution::merge(&table.schema, &without_table_metadata(assigned), rules)?;
    check_types_stay(&table.schema, &schema, dependencies)?;
    transaction.define(Draft { schema, ..transaction.draft()? })
}
