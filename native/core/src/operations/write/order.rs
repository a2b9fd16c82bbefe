//! The order of a write.

use super::plan::{Replaces, Write};
use super::request::{SaveMode, WriteRequest};
use crate::Result;
use crate::client::{Client, Queries, Selection};
use crate::operations::dml::steps::{self, Removal, Search};
use crate::skipping::Filter;
use crate::snapshot::Snapshot;
use crate::transaction::{Committed, Transaction};

/// Writes an engine's rows, and creates the table if there is none. `None` if nothing was committed.
///
/// `has_read` is the version of the table that went into the rows, if they were computed before this call.
pub fn write(
    client: &Client,
    request: &WriteRequest,
    has_read: Option<Snapshot>,
    queries: &mut dyn Queries,
) -> Result<Option<Committed>> {
    let attempt = || {
        let mut transaction = match has_read.clone() {
            None => client.begin_or_create()?,
            base => client.begin_at(base).inspect(|begun| begun.record_read(Filter::all()))?,
        };
        if stage(client, &mut transaction, request, queries)? {
            steps::commit(client, transaction, None)
        } else {
            Ok(None)
        }
    };
    let run = || client.outliving_lost_sources(attempt);
    if request.batch.is_some() { run() } else { client.spending_app_version(&request.options, run) }
}

/// False if the mode, or an application version that the table already has, says to skip the write.
pub(crate) fn stage(
    client: &Client,
    transaction: &mut Transaction,
    request: &WriteRequest,
    queries: &mut dyn Queries,
) -> Result<bool> {
    queries.begin(transaction.read_set())?;
    let Some(write) = Write::plan(client, transaction, request, queries.describe_rows()?)? else {
        return if request.mode == SaveMode::Ignore { Ok(false) } else { queries.skip().map(|()| false) };
    };
    let (mut removal, mut takes_rows_out) = (Removal::default(), false);
    if let Replaces::Rows(selection) = &write.replaces {
        queries.select(selection)?;
        if transaction.base().is_some() {
            let by_keys = !matches!(selection, Selection::Where { .. });
            by_keys.then(|| queries.hold_source()).transpose()?;
            by_keys.then(|| steps::narrow(transaction, queries)).transpose()?;
            let findings =
                steps::find(client, transaction, queries, Search { only_deletes: true, ..Search::default() })?;
            takes_rows_out = findings.takes_rows_out();
            removal = steps::apply(client, transaction, findings, write.data_change)?.0;
        }
    }
    let written = steps::insert(transaction, queries, Some(Default::default()), takes_rows_out)?;
    write.finish(transaction, written, removal).map(|()| true)
}
