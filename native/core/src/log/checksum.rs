//! Checksum files: a version's totals, by which a damaged log can be told from a short one.

use std::ops::{Add as Plus, Sub};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Log, names, surrogates};
use crate::error::optional;
use crate::protocol::actions::{Action, Add, DeletionVector, Metadata, Protocol};
use crate::protocol::features::Feature;
use crate::protocol::{Definition, to_json};
use crate::{Error, Result};

/// Sums over live files, or what a commit does to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize)]
pub(crate) struct Totals {
    #[serde(rename = "tableSizeBytes")]
    bytes: i64,
    #[serde(rename = "numFiles")]
    files: i64,
    #[serde(rename = "numDeletedRecordsOpt")]
    deleted_rows: i64,
    #[serde(rename = "numDeletionVectorsOpt")]
    vectors: i64,
}

impl Totals {
    fn of_file(bytes: i64, vector: Option<&DeletionVector>) -> Self {
        let deleted_rows = vector.map_or(0, |vector| vector.cardinality);
        Self { bytes, files: 1, deleted_rows, vectors: vector.is_some().into() }
    }

    pub fn of(add: &Add) -> Self {
        Self::of_file(add.size, add.deletion_vector.as_deref())
    }

    /// Exact only if no `add` repeats a live file, and each `remove` takes one and states its size.
    pub fn change_by(actions: &[Action]) -> Self {
        actions.iter().fold(Self::default(), |sum, action| match action {
            Action::Add(add) => sum + Self::of(add),
            Action::Remove(remove) => sum - Self::of_file(remove.size.unwrap_or(0), remove.deletion_vector.as_deref()),
            _ => sum,
        })
    }

    fn combine(self, other: Self, operation: fn(i64, i64) -> i64) -> Self {
        Self {
            bytes: operation(self.bytes, other.bytes),
            files: operation(self.files, other.files),
            deleted_rows: operation(self.deleted_rows, other.deleted_rows),
            vectors: operation(self.vectors, other.vectors),
        }
    }
}

impl Plus for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, i64::wrapping_add)
    }
}

impl Sub for Totals {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, i64::wrapping_sub)
    }
}

/// The optional lists are left out: each must be complete or absent.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Checksum<'a> {
    pub txn_id: &'a str,
    #[serde(flatten)]
    pub totals: Totals,
    pub num_metadata: u8,
    pub num_protocol: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_commit_timestamp_opt: Option<i64>,
    pub metadata: &'a Metadata,
    pub protocol: &'a Protocol,
}

impl Checksum<'_> {
    pub fn encode(&self) -> Bytes {
        (to_json(self) + "\n").into()
    }
}

/// What any writer's checksum file claims.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Claim {
    txn_id: Option<String>,
    table_size_bytes: i64,
    num_files: i64,
    num_deleted_records_opt: Option<i64>,
    num_deletion_vectors_opt: Option<i64>,
    in_commit_timestamp_opt: Option<i64>,
    metadata: Option<Metadata>,
    protocol: Option<Protocol>,
    pub all_files: Option<Vec<Add>>,
}

impl Claim {
    /// Whether it was written for the commit with this `txnId`. One that gives a commit's own time,
    /// though its protocol has no such thing, contradicts itself and speaks for no commit.
    pub fn belongs_to(&self, txn_id: Option<&str>) -> bool {
        let may_have_time = |protocol: &Protocol| protocol.supports(Feature::InCommitTimestamp);
        txn_id.is_some()
            && self.txn_id.as_deref() == txn_id
            && (self.in_commit_timestamp_opt.is_none() || self.protocol.as_ref().is_none_or(may_have_time))
    }

    /// `None` unless it states every total.
    pub fn totals(&self) -> Option<Totals> {
        Some(Totals {
            bytes: self.table_size_bytes,
            files: self.num_files,
            deleted_rows: self.num_deleted_records_opt?,
            vectors: self.num_deletion_vectors_opt?,
        })
    }

    /// For each total, its name and how far the claim lies above `found`, if it states that total.
    fn excess(&self, found: Totals) -> [(&'static str, Option<i64>); 4] {
        [
            ("files", Some(self.num_files), found.files),
            ("bytes", Some(self.table_size_bytes), found.bytes),
            ("deletion vectors", self.num_deletion_vectors_opt, found.vectors),
            ("deleted rows", self.num_deleted_records_opt, found.deleted_rows),
        ]
        .map(|(name, stated, found)| (name, stated.map(|stated| stated.wrapping_sub(found))))
    }

    /// The name of a total that it states otherwise.
    pub fn disputed_total(&self, found: Totals) -> Option<&'static str> {
        self.excess(found).into_iter().find(|(_, excess)| excess.is_some_and(|by| by != 0)).map(|(name, _)| name)
    }

    /// Whether it is off by just as much as an earlier claim, as it is if it was computed from that.
    pub fn repeats_error(&self, found: Totals, earlier: &Self, found_earlier: Totals) -> bool {
        let mut pairs = self.excess(found).into_iter().zip(earlier.excess(found_earlier));
        pairs.all(|((_, now), (_, before))| now.is_none_or(|now| now == before.unwrap_or(0)))
    }

    pub fn agrees_on_definition(&self, table: &Definition) -> bool {
        let is_same_metadata = |stated: &Metadata| {
            let found = &table.metadata;
            (&stated.id, &stated.schema_string, &stated.partition_columns, &stated.configuration)
                == (&found.id, &found.schema_string, &found.partition_columns, &found.configuration)
        };
        self.metadata.as_ref().is_none_or(is_same_metadata)
            && self.protocol.as_ref().is_none_or(|stated| stated.feature_names() == table.protocol.feature_names())
    }
}

impl Log {
    /// The file is optional, so a garbled one is none.
    pub(crate) fn read_claim(&self, version: i64) -> Result<Option<Claim>> {
        match self.storage.read(&self.file(&names::checksum(version))) {
            Err(error) if error.is_damage() => Ok(None),
            content => Ok(serde_json::from_slice(&surrogates::mend(&content?)).ok()),
        }
    }

    /// Whether a claim was written for the commit that the log now has at `version`.
    pub(crate) fn is_claim_of(&self, version: i64, claim: &Claim) -> Result<bool> {
        let info = if claim.txn_id.is_some() { optional(self.read_commit_info(version))? } else { None };
        Ok(info.is_some_and(|info| claim.belongs_to(info.text("txnId"))))
    }

    pub(crate) fn write_checksum(&self, version: i64, content: Bytes) -> Result<()> {
        let file = self.file(&names::checksum(version));
        match self.log_store {
            // A log store is chosen where the store itself may not be able to refuse a second create.
            Some(_) => self.storage.replace(&file, &content),
            None => self.storage.create_if_absent(&file, content).map(drop),
        }
    }

    /// The error for a commit that lacks something that its checksum file vouches for.
    pub(crate) fn cut_commit(&self, version: i64, evidence: &str) -> Error {
        let checksum = names::checksum(version);
        let cause = format!(
            "it, or a commit shortly before it, was cut short: {evidence}. Restore it from a backup. \
             To accept the log as it is, delete {checksum} and the later checksum files."
        );
        Error::corrupt(self.file(&names::commit(version)), cause)
    }
}
