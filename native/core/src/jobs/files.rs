//! Steps that treat files as a whole: listing, looking for, deleting, copying and measuring them.

use serde::{Deserialize, Serialize};

use super::work::{Context, REQUEST_BYTES, Work, run_on};
use crate::data::{Drift, FileKind, Footer, Layout, measured};
use crate::error::optional;
use crate::protocol::Location;
use crate::protocol::actions::Add;
use crate::storage::{FileInfo, Visibility};
use crate::{ErrorKind, Result};

const COPY_PIECE_BYTES: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct List(pub Location);

impl Work for List {
    type Output = Vec<FileInfo>;

    fn run(self, context: &Context) -> Result<Self::Output> {
        context.origin.storage().list(&self.0, "")
    }
}

/// Gives `None` only where the store says that there is no such file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Probe(pub Location);

impl Work for Probe {
    type Output = Option<FileInfo>;

    fn run(self, context: &Context) -> Result<Self::Output> {
        optional(context.origin.storage().info(&self.0))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Delete(pub Vec<Location>);

impl Work for Delete {
    type Output = ();

    fn cost(&self) -> i64 {
        REQUEST_BYTES + self.0.len() as i64 * REQUEST_BYTES / 32
    }

    fn run(self, context: &Context) -> Result<()> {
        context.table.storage().delete_all(&self.0)
    }

    /// A store has many requests under way for each of them already.
    fn run_all(steps: Vec<Self>, context: &Context) -> Result<Vec<()>> {
        run_on(context.table.storage().threads().min(steps.len() / 2), steps, context)
    }
}

/// Gives whether there was an empty directory to delete.
#[derive(Serialize, Deserialize)]
pub(crate) struct DeleteDirectory(pub Location);

impl Work for DeleteDirectory {
    type Output = bool;

    fn run(self, context: &Context) -> Result<bool> {
        context.table.storage().delete(&self.0)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CopyFile {
    pub from: Location,
    pub to: Location,
    pub size: Option<u64>,
}

impl Work for CopyFile {
    type Output = ();

    fn cost(&self) -> i64 {
        2 * REQUEST_BYTES + (self.size.unwrap_or(0) / 4) as i64
    }

    /// The piece that is being read, and those that are being sent.
    fn memory(&self) -> usize {
        self.size.unwrap_or(COPY_PIECE_BYTES).saturating_mul(2).min(5 * COPY_PIECE_BYTES) as usize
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

/// Creates or replaces a small file.
#[derive(Serialize, Deserialize)]
pub(crate) struct WriteFile(pub Location, pub String);

impl Work for WriteFile {
    type Output = ();

    fn run(self, context: &Context) -> Result<()> {
        context.table.storage().replace(&self.0, self.1.as_bytes())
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
pub(crate) struct Measure(pub Add);

impl Work for Measure {
    type Output = Option<String>;

    fn run(self, context: &Context) -> Result<Self::Output> {
        let layout = Layout::new(context.reading()?, FileKind::NewRows)?;
        Ok(legible_footer(&layout, &self.0)?.map(|footer| footer.statistics()))
    }
}

/// Gives a file with whole, new statistics, for which it may read the rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Remeasure(pub Add);

impl Work for Remeasure {
    type Output = Add;
    const READS_ROWS: bool = true;

    fn cost(&self) -> i64 {
        REQUEST_BYTES + self.0.size / 4
    }

    fn run(self, context: &Context) -> Result<Add> {
        measured(&Layout::new(context.reading()?, FileKind::NewRows)?, self.0)
    }
}

/// Tells how a file's columns differ from the table's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Inspect(pub Add);

impl Work for Inspect {
    type Output = Drift;

    fn run(self, context: &Context) -> Result<Self::Output> {
        let layout = Layout::new(context.reading()?, FileKind::MovedRows)?;
        let feared = Drift { has_dropped_columns: true, has_narrower_types: true, is_unportable: false };
        Ok(legible_footer(&layout, &self.0)?.map_or(feared, |footer| footer.drift()))
    }
}
