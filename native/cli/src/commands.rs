//! The commands that tell what the log says of a table.

use std::collections::BTreeMap;

use ochre_core::operations::describe;
use ochre_core::protocol::value::format_millis;
use ochre_core::protocol::{decode_path, from_json};
use ochre_core::skipping::{Filter, Predicate};
use ochre_core::snapshot::{ScanFile, Snapshot};
use serde_json::{Value as Json, json};

use crate::output::{Failure, Output, count, size};
use crate::progress::with_spinner;

pub fn history(snapshot: &Snapshot, limit: Option<usize>, out: &mut Output) -> Result<(), Failure> {
    let entries = with_spinner("Reading commits", || describe::history(snapshot, limit))?;
    if out.is_json {
        return entries.iter().try_for_each(|entry| out.json(entry));
    }
    let mut rows = vec![["VERSION", "TIME", "OPERATION", "PARAMETERS"].map(String::from)];
    for entry in entries {
        let parameters = entry.operation_parameters.into_iter().flatten().filter_map(|(name, value)| {
            value.filter(|value| !["[]", "{}"].contains(&value.as_str())).map(|value| format!("{name}={value}"))
        });
        let (time, operation) = (format_millis(entry.timestamp), entry.operation.unwrap_or_default());
        rows.push([entry.version.to_string(), time, operation, parameters.collect::<Vec<_>>().join(" ")]);
    }
    out.table(1, &rows)
}

pub fn detail(snapshot: &Snapshot, out: &mut Output) -> Result<(), Failure> {
    let detail = with_spinner("Reading the file list", || describe::detail(snapshot))?;
    let schema = &snapshot.definition().schema;
    if out.is_json {
        let mut object = json!(detail);
        object["version"] = json!(snapshot.version());
        // The core has bounded the schema's depth.
        object["schema"] = from_json(schema.to_json().as_bytes(), usize::MAX).unwrap_or(Json::Null);
        return out.json(&object);
    }
    let columns = schema
        .fields
        .iter()
        .map(|field| format!("{} {}{}", field.name, field.data_type, if field.nullable { "" } else { " NOT NULL" }));
    let sections: [(&str, Vec<String>); 14] = [
        ("Location", vec![detail.location.path_or_url()]),
        ("Name", detail.name.into_iter().collect()),
        ("Description", detail.description.into_iter().collect()),
        ("Id", vec![detail.id]),
        ("Version", vec![snapshot.version().to_string()]),
        ("Created", detail.created_at.map(format_millis).into_iter().collect()),
        ("Modified", vec![format_millis(detail.last_modified)]),
        ("Size", vec![format!("{} in {}", size(detail.size_in_bytes), count(detail.num_files as usize, "file"))]),
        ("Columns", columns.collect()),
        ("Partitioned by", detail.partition_columns),
        ("Clustered by", detail.clustering_columns),
        ("Properties", detail.properties.iter().map(|(key, value)| format!("{key} = {value}")).collect()),
        ("Protocol", vec![format!("reader {}, writer {}", detail.min_reader_version, detail.min_writer_version)]),
        ("Features", detail.table_features),
    ];
    let rows = sections.into_iter().flat_map(|(title, lines)| {
        lines.into_iter().enumerate().map(move |(at, line)| [if at == 0 { title } else { "" }.into(), line])
    });
    out.table(0, &rows.collect::<Vec<_>>())
}

/// Prints files as they are found, in columns of fixed width, so that memory stays bounded.
pub fn files(snapshot: &Snapshot, predicate: Option<&str>, out: &mut Output) -> Result<(), Failure> {
    let predicate = predicate.map(|text| Predicate::parse(text, snapshot.definition())).transpose()?;
    let mut scan = snapshot.scan(&predicate.map(Filter::from).unwrap_or_default())?;
    let row =
        |size: &str, rows: &str, deleted: &str, path: &str| format!("{size:>11}  {rows:>11}  {deleted:>9}  {path}");
    if !out.is_json {
        out.line(&row("SIZE", "LIVE ROWS", "DELETED", "PATH"))?;
    }
    let (mut found, mut bytes) = (0, 0i64);
    for batch in &mut scan {
        for file in batch? {
            (found, bytes) = (found + 1, bytes.saturating_add(file.add.size));
            if out.is_json {
                out.json(&file_object(snapshot, &file))?;
            } else {
                let rows = file.live_rows().map_or("?".into(), |rows| rows.to_string());
                let deleted = file.add.deleted_rows().to_string();
                out.line(&row(&size(file.add.size), &rows, &deleted, &decode_path(&file.add.path)))?;
            }
        }
    }
    if out.is_json { Ok(()) } else { out.line(&format!("{} in {}", size(bytes), count(found, "file"))) }
}

fn file_object(snapshot: &Snapshot, file: &ScanFile) -> Json {
    let table = snapshot.definition();
    let partition: BTreeMap<_, _> =
        table.metadata.partition_columns.iter().zip(table.partition_tuple(&file.add.partition_values)).collect();
    json!({
        "location": snapshot.table.root.resolve(&file.add.path).path_or_url(),
        "size": file.add.size,
        "liveRows": file.live_rows(),
        "deletedRows": file.add.deleted_rows(),
        "partitionValues": partition,
    })
}
