//! A change to rows as the core knows it: how it begins, and what the history says of it.

use serde::Serialize;
use serde_json::json;

use crate::protocol::schema::StructType;
use crate::protocol::{Options, to_json};
use crate::transaction::{Statements, Transaction};
use crate::{Error, ErrorClass, Result};

/// A statement that changes rows. Its conditions are text for the history: the engine evaluates them.
#[derive(Clone, Debug)]
pub enum Statement {
    /// DELETE.
    Delete {
        /// Its condition.
        predicate: String,
    },
    /// UPDATE.
    Update {
        /// Its condition, if it has one.
        predicate: Option<String>,
    },
    /// MERGE.
    Merge(Merge),
    /// TRUNCATE TABLE.
    Truncate,
}

/// The shape of a MERGE.
#[derive(Clone, Debug, Default)]
pub struct Merge {
    /// The condition after ON.
    pub predicate: String,
    /// The WHEN MATCHED clauses.
    pub matched: Vec<Clause>,
    /// The WHEN NOT MATCHED clauses.
    pub not_matched: Vec<Clause>,
    /// The WHEN NOT MATCHED BY SOURCE clauses.
    pub not_matched_by_source: Vec<Clause>,
    /// With schema evolution: the assigned columns, as the source has them. The table takes on those that it lacks.
    pub evolves_with: Vec<StructType>,
}

impl Merge {
    fn check_clauses(&self) -> Result<()> {
        let kinds = [
            (&self.matched, "MATCHED", ErrorClass::DELTA_NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION),
            (&self.not_matched, "NOT MATCHED", ErrorClass::DELTA_NON_LAST_NOT_MATCHED_CLAUSE_OMIT_CONDITION),
            (
                &self.not_matched_by_source,
                "NOT MATCHED BY SOURCE",
                ErrorClass::DELTA_NON_LAST_NOT_MATCHED_BY_SOURCE_CLAUSE_OMIT_CONDITION,
            ),
        ];
        if kinds.iter().all(|(clauses, ..)| clauses.is_empty()) {
            let message = "There must be at least one WHEN clause in a MERGE statement.";
            return Err(Error::invalid(ErrorClass::DELTA_MERGE_MISSING_WHEN, message));
        }
        for (clauses, kind, class) in kinds {
            if clauses.iter().rev().skip(1).any(|clause| clause.predicate.is_none()) {
                let message = format!("Of several {kind} clauses in a MERGE, only the last can omit its condition.");
                return Err(Error::invalid(class, message));
            }
        }
        Ok(())
    }
}

/// A WHEN clause.
#[derive(Clone, Debug, Serialize)]
pub struct Clause {
    /// The condition after AND.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicate: Option<String>,
    /// What follows THEN.
    #[serde(rename = "actionType")]
    pub action: Action,
}

/// What a clause does to a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "they are SQL's words")]
pub enum Action {
    Update,
    Delete,
    Insert,
}

/// How many rows a statement changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    /// New rows.
    pub inserted: u64,
    /// Rows that have a new version.
    pub updated: u64,
    /// `None` if whole files went and the log does not count their rows.
    pub deleted: Option<u64>,
}

/// What else the history records.
#[derive(Clone, Copy, Default)]
pub(super) struct Measures {
    pub source_rows: u64,
    pub copied_rows: u64,
    /// Rows that no source row matched. They are in the counts too.
    pub unmatched_updated: u64,
    pub unmatched_deleted: u64,
    /// The time to hold the source, to find the rows, and for the rest.
    pub millis: [i64; 3],
}

impl Statement {
    /// False if the session's application version says that the statement has already run.
    pub(super) fn begin(&self, transaction: &mut Transaction) -> Result<bool> {
        transaction.settings.check_followed_by(Statements::Write)?;
        let predicates = |predicate: Option<&String>| to_json(predicate.as_slice());
        match self {
            Self::Delete { predicate } => {
                transaction.describe("DELETE", json!({"predicate": predicates(Some(predicate))}))
            }
            Self::Update { predicate } => {
                transaction.describe("UPDATE", json!({"predicate": predicates(predicate.as_ref())}))
            }
            Self::Truncate => transaction.describe("TRUNCATE", json!({})),
            Self::Merge(merge) => {
                merge.check_clauses()?;
                transaction.settings.check_followed_by(Statements::Merge)?;
                let parameters = json!({
                    "predicate": predicates(Some(&merge.predicate)),
                    "matchedPredicates": to_json(&merge.matched),
                    "notMatchedPredicates": to_json(&merge.not_matched),
                    "notMatchedBySourcePredicates": to_json(&merge.not_matched_by_source),
                });
                transaction.describe("MERGE", parameters);
            }
        }
        if !self.only_inserts() {
            transaction.check_may_remove_rows()?;
        }
        let (settings, options) = (transaction.settings.clone(), Options::default());
        settings.app_transaction(&options)?.map_or(Ok(true), |(app_id, version)| transaction.claim(app_id, version))
    }

    pub(super) fn updates_rows(&self) -> bool {
        let Self::Merge(merge) = self else { return matches!(self, Self::Update { .. }) };
        merge.matched.iter().chain(&merge.not_matched_by_source).any(|clause| clause.action == Action::Update)
    }

    pub(super) fn only_inserts(&self) -> bool {
        matches!(self, Self::Merge(merge) if merge.matched.is_empty() && merge.not_matched_by_source.is_empty())
    }

    pub(super) fn record_metrics(&self, transaction: &mut Transaction, counts: Counts, measures: Measures) {
        let (tally, [source_millis, scan_millis, rewrite_millis]) = (transaction.tally(), measures.millis);
        transaction.add_metrics([("executionTimeMs", measures.millis.iter().sum())]);
        if matches!(self, Self::Truncate) {
            return transaction.add_metrics([("numRemovedFiles", tally.removed_files)]);
        }
        transaction.add_metrics([("scanTimeMs", scan_millis), ("rewriteTimeMs", rewrite_millis)]);
        let shared = [
            ("numCopiedRows", "numTargetRowsCopied", measures.copied_rows as i64),
            ("numAddedFiles", "numTargetFilesAdded", tally.added_files),
            ("numRemovedFiles", "numTargetFilesRemoved", tally.removed_files),
            ("numAddedBytes", "numTargetBytesAdded", tally.added_bytes),
            ("numRemovedBytes", "numTargetBytesRemoved", tally.removed_bytes),
            ("numAddedChangeFiles", "numTargetChangeFilesAdded", tally.change_files),
            ("numDeletionVectorsAdded", "numTargetDeletionVectorsAdded", tally.vectors_added),
            ("numDeletionVectorsRemoved", "numTargetDeletionVectorsRemoved", tally.vectors_removed),
            ("numDeletionVectorsUpdated", "numTargetDeletionVectorsUpdated", tally.vectors_updated),
        ];
        let is_merge = matches!(self, Self::Merge(_));
        transaction.add_metrics(shared.map(|(name, in_merge, count)| (if is_merge { in_merge } else { name }, count)));
        let Counts { inserted, updated, deleted } = counts;
        match self {
            Self::Delete { .. } => transaction.add_metrics(deleted.map(|rows| ("numDeletedRows", rows as i64))),
            Self::Update { .. } => transaction.add_metrics([("numUpdatedRows", updated as i64)]),
            _ => {
                let rows = [
                    ("numSourceRows", measures.source_rows),
                    ("numOutputRows", inserted + updated + measures.copied_rows),
                    ("numTargetRowsInserted", inserted),
                    ("numTargetRowsUpdated", updated),
                    ("numTargetRowsDeleted", deleted.unwrap_or(0)),
                    ("numTargetRowsMatchedUpdated", updated.saturating_sub(measures.unmatched_updated)),
                    ("numTargetRowsMatchedDeleted", deleted.unwrap_or(0).saturating_sub(measures.unmatched_deleted)),
                    ("numTargetRowsNotMatchedBySourceUpdated", measures.unmatched_updated),
                    ("numTargetRowsNotMatchedBySourceDeleted", measures.unmatched_deleted),
                ];
                transaction.add_metrics(rows.map(|(name, count)| (name, count as i64)));
                transaction.add_metrics([("materializeSourceTimeMs", source_millis)]);
            }
        }
    }
}
