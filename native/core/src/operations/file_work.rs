//! Steps that treat files as a whole: listing, looking for, deleting, copying and measuring them.

use serde::{Deserialize, Serialize};

use super::jobs::{Context, REQUEST_BYTES, Work};
use super::upkeep::Upkeep;
use crate::data::{Drift, FileKind, Footer, Layout};
use crate::error::optional;
use crate::protocol::actions::Add;
use crate::protocol::{Location, to_json};
use crate::skipping::statistics::{ROW_COUNT, row_count};
use crate::storage::{FileInfo, Visibility};
use crate::{Error, ErrorKind, Result};

const COPY_PIECE_BYTES: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct List(pub Location);

impl Work for List {
    type Output = Vec<FileInfo>;

    fn run(self, context: &Context) -> Result<Self::Output> {
        context.origin.storage().list(&self.0, "")
    }
}

/// Gives `None` only where the store says that there is no such file.
#[derive(Serialize, Deserialize)]
pub(super) struct Probe(pub Location);

impl Work for Probe {
    type Output = Option<FileInfo>;

    fn run(self, context: &Context) -> Result<Self::Output> {
        optional(context.origin.storage().info(&self.0))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Delete(pub Location);

impl Work for Delete {
    type Output = bool;

    fn run(self, context: &Context) -> Result<bool> {
        context.table.storage().delete(&self.0)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct CopyFile {
    pub from: Location,
    pub to: Location,
    pub size: Option<u64>,
}

impl Work for CopyFile {
    type Output = ();

    fn cost(&self) -> i64 {
        2 * REQUEST_BYTES + (self.size.unwrap_or(0) / 4) as i64
    }

    fn run(self, context: &Context) -> Result<()> {
        let source = context.origin.storage();
        let size = self.size.map_or_else(|| source.info(&self.from).map(|file| file.size), Ok)?;
        // Whole, because a task that runs again writes the same name.
        let mut upload = context.table.storage().upload(&self.to, Visibility::Whole)?;
        for start in (0..size).step_by(COPY_PIECE_BYTES as usize) {
            context.table.log.environment.check_interrupt()?;
            upload.write(&source.read_range(&self.from, start..size.min(start + COPY_PIECE_BYTES))?)?;
        }
        upload.finish().map(drop)
    }
}

/// A footer that only the engine can decode, such as an encrypted one, tells the core nothing.
fn legible_footer<'a>(layout: &'a Layout, add: &Add) -> Result<Option<Footer<'a>>> {
    match Footer::open(layout, add) {
        Err(error) if error.kind == ErrorKind::Corrupt => Ok(None),
        other => other.map(Some),
    }
}

/// Gives the statistics that a file's footer vouches for.
#[derive(Serialize, Deserialize)]
pub(super) struct Measure(pub Add);

impl Work for Measure {
    type Output = Option<String>;

    fn run(self, context: &Context) -> Result<Self::Output> {
        let layout = Layout::new(context.reading()?, FileKind::NewRows)?;
        Ok(legible_footer(&layout, &self.0)?.map(|footer| footer.statistics()))
    }
}

/// Tells how a file's columns differ from the table's.
#[derive(Serialize, Deserialize)]
pub(super) struct Inspect(pub Add);

impl Work for Inspect {
    type Output = Drift;

    fn run(self, context: &Context) -> Result<Self::Output> {
        let layout = Layout::new(context.reading()?, FileKind::MovedRows)?;
        let feared = Drift { has_dropped_columns: true, has_narrower_types: true, is_unportable: false };
        Ok(legible_footer(&layout, &self.0)?.map_or(feared, |footer| footer.drift()))
    }
}

impl Upkeep {
    /// Lists `top` and the directories below it whose names are visible, but leaves out those whose
    /// listing `enters` refuses. Each comes with its path below `top`, which is empty or ends in `/`.
    pub(super) fn walk(
        &self,
        description: &str,
        context: &Context,
        top: &Location,
        enters: impl Fn(&str, &[FileInfo]) -> bool,
        is_visible: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, Vec<FileInfo>)>> {
        let (mut listings, mut level) = (Vec::new(), vec![String::new()]);
        while !level.is_empty() {
            let steps = level.iter().map(|directory| List(top.join(directory))).collect();
            let found = self.run(description, context, steps)?;
            for (directory, entries) in std::mem::take(&mut level).into_iter().zip(found) {
                if enters(&directory, &entries) {
                    let inner = entries.iter().filter(|entry| entry.is_directory && is_visible(&entry.name));
                    level.extend(inner.map(|entry| format!("{directory}{}/", entry.name)));
                    listings.push((directory, entries));
                }
            }
        }
        Ok(listings)
    }

    /// Gives a row count, from its footer, to each file that has neither that nor row ids.
    pub(super) fn count_rows(&self, context: &Context, adds: &mut [Add]) -> Result<()> {
        let lacks_count = |add: &&mut Add| {
            add.base_row_id.is_none() && add.stats.as_ref().and_then(|stats| row_count(stats.as_bytes())).is_none()
        };
        let uncounted: Vec<&mut Add> = adds.iter_mut().filter(lacks_count).collect();
        let steps = uncounted.iter().map(|add| Measure(Add::clone(add))).collect();
        for (add, measured) in uncounted.into_iter().zip(self.run("Counting rows", context, steps)?) {
            let measured = measured.ok_or_else(|| Error::corrupt(&add.path, "its footer gives no number of rows"))?;
            // What the file already has stays as it is spelled, so that decimals keep their digits.
            let mut stats: indexmap::IndexMap<String, Box<serde_json::value::RawValue>> =
                add.stats.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
            let rows = serde_json::value::to_raw_value(&row_count(measured.as_bytes())).map_err(Error::misuse)?;
            stats.insert(ROW_COUNT.into(), rows);
            add.stats = Some(to_json(&stats));
        }
        Ok(())
    }
}
