//! `ochre trace`: the files that still hold a value, and what will remove each.

use std::process::ExitCode;

use ochre_core::Client;
use ochre_core::operations::maintenance::{self, Holder, Remedy, Trace};
use ochre_core::protocol::value::format_millis;
use serde_json::json;

use crate::output::{Failure, Output};
use crate::progress::with_spinner;

pub fn run(client: &Client, value: &str, out: &mut Output) -> Result<ExitCode, Failure> {
    let traces = with_spinner("Listing files", || maintenance::trace(client, value))?;
    if out.is_json {
        for trace in &traces {
            let mut object = json!(trace);
            object["location"] = json!(trace.location.path_or_url());
            out.json(&object)?;
        }
    } else if traces.is_empty() {
        out.line("No file or directory of the table holds that value.")?;
    } else {
        let heading = ["HELD IN", "REMOVED BY", "FROM", "PATH"].map(String::from);
        out.table(0, &[heading].into_iter().chain(traces.iter().map(row)).collect::<Vec<_>>())?;
    }
    Ok(ExitCode::from(u8::from(!traces.is_empty())))
}

fn row(Trace { location, holder, columns, remedy, due }: &Trace) -> [String; 4] {
    let holder = match holder {
        Holder::LiveRows => "live rows",
        Holder::DeletedRows => "deleted rows",
        Holder::DroppedColumn => "dropped column",
        Holder::RemovedFile => "removed file",
        Holder::ChangeFile => "change file",
        Holder::OtherFile => "other file",
        Holder::DirectoryName => "directory name",
        Holder::Statistics => "statistics",
        Holder::PartitionValues => "partition values",
        Holder::History => "history",
        Holder::Definition => "definition",
        Holder::Unreadable => "not searchable",
    };
    let remedy = match remedy {
        Remedy::Vacuum => "VACUUM",
        Remedy::Purge => "REORG PURGE, VACUUM",
        Remedy::Delete => "DELETE, REORG PURGE, VACUUM",
        Remedy::CleanLog => "log cleanup",
        Remedy::CommitAndCleanLog => "a commit, log cleanup",
        Remedy::AllowLogCleanup => "log cleanup, which is off",
        Remedy::TreatSource => "erasing it in the source table",
        Remedy::ByHand => "deleting it by hand",
    };
    let holder = if columns.is_empty() { holder.into() } else { format!("{holder} ({})", columns.join(", ")) };
    [holder, remedy.into(), due.map_or("-".into(), format_millis), location.path_or_url()]
}
