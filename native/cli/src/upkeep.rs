//! The commands that change a table.

use clap::Args;
use ochre_core::operations::maintenance::{self, Amount, OptimizeRequest, RestoreRequest, VacuumRequest};
use ochre_core::protocol::properties::parse_column_list;
use ochre_core::protocol::value::format_millis;
use ochre_core::skipping::Filter;
use ochre_core::snapshot::AsOf;
use ochre_core::{Client, Error, ErrorClass, Predicate, Snapshot};
use serde_json::{Value as Json, json};

use crate::output::{Failure, Output, count, size};
use crate::progress::with_spinner;

#[derive(Args)]
pub struct Vacuum {
    /// Only list them
    #[arg(long)]
    dry_run: bool,
    /// Keep files for this long, in place of the table's retention
    #[arg(long, value_name = "HOURS")]
    retain_hours: Option<f64>,
    /// Allow a shorter period than the table's. It can delete the files of a write that is running
    #[arg(long, requires = "retain_hours")]
    skip_retention_check: bool,
}

#[derive(Args)]
pub struct Optimize {
    /// Order the rows by these columns, such as "day, customer.id"
    #[arg(long, value_name = "COLUMNS")]
    zorder: Option<String>,
    /// Only these partitions, such as "day >= '2031-01-01'"
    #[arg(long = "where", value_name = "PREDICATE")]
    predicate: Option<String>,
    /// On a clustered table, also cluster the files that were clustered by other columns
    #[arg(long)]
    full: bool,
}

fn files(Amount { files, bytes }: Amount) -> String {
    format!("{} ({})", count(files as usize, "file"), size(bytes))
}

fn amount(Amount { files, bytes }: Amount) -> Json {
    json!({"files": files, "bytes": bytes})
}

pub fn checkpoint(snapshot: &Snapshot, out: &mut Output) -> Result<(), Failure> {
    let cleaned = with_spinner("Writing the checkpoint", || snapshot.checkpoint())?;
    if out.is_json {
        let cleaned = cleaned.map(|it| json!({"firstVersion": it.first_version, "files": it.files, "bytes": it.bytes}));
        return out.json(&json!({"version": snapshot.version(), "cleaned": cleaned}));
    }
    out.line(&format!("Checkpointed version {}.", snapshot.version()))?;
    out.line(&cleaned.map_or("Deleted nothing of the log.".into(), |cleaned| {
        let deleted = files(Amount { files: cleaned.files as i64, bytes: cleaned.bytes as i64 });
        format!("Deleted {deleted} of the log, which now begins at version {}.", cleaned.first_version)
    }))
}

pub fn vacuum(mut client: Client, asked: &Vacuum, out: &mut Output) -> Result<(), Failure> {
    if asked.skip_retention_check {
        client.settings.delta.0.insert("retentionDurationCheck.enabled".into(), "false".into());
    }
    let request = VacuumRequest { dry_run: asked.dry_run, retain_hours: asked.retain_hours, ..Default::default() };
    let vacuumed = with_spinner("Looking for files to delete", || maintenance::vacuum(&client, &request))?;
    for path in vacuumed.paths.iter().map(|path| path.path_or_url()) {
        if out.is_json { out.json(&json!({"location": path})) } else { out.line(&path) }?;
    }
    let verb = if asked.dry_run { "Would delete" } else { "Deleted" };
    let summary = format!("{verb} {} in {}.", size(vacuumed.bytes as i64), count(vacuumed.paths.len(), "path"));
    if out.is_json { Ok(()) } else { out.line(&summary) }
}

pub fn optimize(client: &Client, asked: &Optimize, out: &mut Output) -> Result<(), Failure> {
    let columns = |text: &str| {
        parse_column_list(text).filter(|columns| !columns.is_empty()).ok_or_else(|| {
            Error::invalid(ErrorClass::OCHRE_INVALID_REQUEST, format!("'{text}' is not a list of columns."))
        })
    };
    let zorder_by = asked.zorder.as_deref().map(columns).transpose()?.unwrap_or_default();
    let partitions = |text: &str| Predicate::parse_on_partitions(text, client.table.latest()?.definition());
    let filter = asked.predicate.as_deref().map(partitions).transpose()?.map(Filter::from).unwrap_or_default();
    let request =
        OptimizeRequest { predicates: asked.predicate.iter().cloned().collect(), zorder_by, full: asked.full };
    let done = with_spinner("Choosing files", || maintenance::optimize(client, &filter, &request))?;
    let (removed, added) = (done.removed.total, done.added.total);
    match (out.is_json, removed.files) {
        (true, _) => out.json(&json!({"removed": amount(removed), "added": amount(added)})),
        (false, 0) => out.line("No file is worth rewriting."),
        (false, _) => out.line(&format!("Rewrote {} into {}.", files(removed), files(added))),
    }
}

pub fn restore(client: &Client, point: AsOf, out: &mut Output) -> Result<(), Failure> {
    let timestamp = if let AsOf::Timestamp(time) = point { Some(format_millis(time)) } else { None };
    let request = RestoreRequest { point, timestamp, ignore_missing_files: false };
    let done = with_spinner("Restoring", || maintenance::restore(client, &request))?;
    let (removed, restored) = done.map(|done| (done.removed, done.restored)).unwrap_or_default();
    match (out.is_json, done) {
        (true, _) => out.json(&json!({"removed": amount(removed), "restored": amount(restored)})),
        (false, None) => out.line("That is the latest version."),
        (false, _) => out.line(&format!("Brought back {}, and took out {}.", files(restored), files(removed))),
    }
}
