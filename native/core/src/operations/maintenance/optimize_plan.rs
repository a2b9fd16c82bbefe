//! What an OPTIMIZE or a REORG is about to rewrite, and the measures by which it chooses.

use crate::Result;
use crate::client::Client;
use crate::protocol::actions::Add;
use crate::protocol::{Column, properties as property, to_json};
use crate::snapshot::ScanFile;
use crate::transaction::clustering;

pub(super) const GIB: i64 = 1 << 30;
pub(super) const CUBE_ID_TAG: &str = "ZCUBE_ID";
pub(super) const CUBE_COLUMNS_TAG: &str = "ZCUBE_ZORDER_BY";
pub(super) const PROVIDER: &str = "liquid";

/// How the rows of a bin are laid out.
pub(super) enum Order {
    AsTheyAre,
    Curve(Vec<Column>),
    Clustered(Vec<Column>),
}

/// When a rewrite commits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    Now,
    /// Once this process has no transaction open on the table.
    BetweenStatements,
}

pub(super) struct Plan {
    /// Each is some files of one partition.
    pub bins: Vec<Vec<Add>>,
    pub order: Order,
    pub file_bytes: i64,
    pub considered: usize,
    /// Checkpoints are Parquet files too, and a new one takes the place of one that readers refuse.
    pub wants_checkpoint: bool,
    pub timing: Timing,
}

impl Plan {
    /// For rewriting some of the `considered` files without ordering their rows.
    pub fn of(bins: Vec<Vec<Add>>, file_bytes: i64, considered: usize) -> Self {
        Self { bins, order: Order::AsTheyAre, file_bytes, considered, wants_checkpoint: false, timing: Timing::Now }
    }
}

pub(super) fn without_statistics(file: &ScanFile) -> Add {
    Add { stats: None, ..Add::clone(&file.add) }
}

pub(super) fn column_names(columns: &[Column]) -> String {
    to_json(&clustering::names(&columns.iter().map(|column| column.logical.clone()).collect::<Vec<_>>()))
}

pub(super) fn size_setting(client: &Client, name: &str) -> Result<Option<i64>> {
    let parse = |text| {
        let bytes = property::parse_size(text).and_then(|bytes| i64::try_from(bytes).ok()).filter(|bytes| *bytes > 0);
        bytes.ok_or_else(|| crate::protocol::Options::illegal(name, text, "a positive size"))
    };
    client.settings.delta.get(name).map(parse).transpose()
}

pub(super) fn has_deleted_over(file: &ScanFile, ratio: f64) -> bool {
    file.add.deleted_rows() as f64 > ratio * file.physical_rows.unwrap_or(0) as f64
}

pub(super) fn has_many_deleted_rows(client: &Client) -> Result<impl Fn(&ScanFile) -> bool> {
    let ratio: f64 = client.settings.number("optimize.maxDeletedRowsRatio", 0.05)?;
    Ok(move |file: &ScanFile| has_deleted_over(file, ratio))
}
