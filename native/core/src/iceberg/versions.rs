//! The numbered metadata files and the hint, by which readers find a table without a catalog.

use super::directory;
use super::metadata::Metadata;
use crate::Result;
use crate::error::optional;
use crate::protocol::{Location, to_json};
use crate::snapshot::Table;

pub(super) fn file(table: &Table, number: i64) -> Location {
    directory(table).join(&format!("v{number}.metadata.json"))
}

pub(super) fn hint(table: &Table) -> Location {
    directory(table).join("version-hint.text")
}

fn exists(table: &Table, number: i64) -> Result<bool> {
    Ok(optional(table.storage().info(&file(table, number)))?.is_some())
}

fn parse_number(text: &str) -> Option<i64> {
    text.trim().parse::<i32>().ok().map(i64::from)
}

/// The highest number, which is 0 if there is none, and its metadata.
pub(super) fn newest(table: &Table) -> Result<(i64, Option<Metadata>)> {
    let read_from = |mut number: i64| -> Result<_> {
        while exists(table, number + 1)? {
            number += 1;
        }
        Ok((number, optional(table.storage().read(&file(table, number)))?.map(|content| Metadata::parse(&content))))
    };
    let hinted =
        optional(table.storage().read(&hint(table)))?.and_then(|text| parse_number(&String::from_utf8_lossy(&text)));
    if let Some(found @ (_, Some(_))) = hinted.map(read_from).transpose()? {
        return Ok(found);
    }
    let files = table.storage().list(&directory(table), "v")?;
    let numbers =
        files.iter().filter_map(|file| parse_number(file.name.strip_prefix('v')?.strip_suffix(".metadata.json")?));
    numbers.max().map_or(Ok((0, None)), read_from)
}

/// False if another writer has that number.
pub(super) fn create(table: &Table, number: i64, metadata: &Metadata) -> Result<bool> {
    Ok(table.storage().create_if_absent(&file(table, number), to_json(metadata).into())?.is_some())
}

pub(super) fn point_to(table: &Table, mut number: i64) -> Result<()> {
    loop {
        table.storage().replace(&hint(table), number.to_string().as_bytes())?;
        // A faster writer's hint may just have been overwritten.
        if !exists(table, number + 1)? {
            return Ok(());
        }
        number += 1;
    }
}
