//! The steps of one statement that only a query engine can take. The core chooses which, and in what order.

use std::sync::Arc;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use crate::data::{EngineNeeds, FileOptions, PatchWriter, Patching, RowOrigin, RowWriter, Target, Written};
use crate::jobs::TaskPlace;
use crate::protocol::Definition;
use crate::protocol::schema::StructType;
use crate::skipping::{Filter, Predicate};
use crate::transaction::{Marks, ReadSet, Transaction};
use crate::{Error, ErrorClass, Result};

/// One analyzed statement, in the hands of its engine. The statement has one clock and one seed, however
/// often it runs. An engine implements the methods that its kind of statement needs.
pub trait Queries {
    /// Starts an attempt. Until the next, every query reads the table at the read set's version, and
    /// records there what it reads of it.
    fn begin(&mut self, read_set: &Arc<ReadSet>) -> Result<()>;

    /// The columns of a write's rows.
    fn describe_rows(&mut self) -> Result<StructType> {
        Err(lacks("describe rows"))
    }

    /// Says which rows a selective overwrite replaces, before it is asked to find them.
    fn select(&mut self, _selection: &Selection) -> Result<()> {
        Err(lacks("replace some of a table's rows"))
    }

    /// Computes and numbers the source's rows, and returns how many there are. Every later step, in
    /// this attempt or another, must see the same rows under the same numbers, which count from 0.
    /// A step that cannot fails with `OCHRE_SOURCE_LOST`. The statement then starts again, and so does this.
    fn hold_source(&mut self) -> Result<u64> {
        Err(lacks("join a source to a table"))
    }

    /// A predicate that is true of every row that the source can match, if it knows one.
    fn summarize_keys(&mut self) -> Result<Option<Predicate>> {
        Ok(None)
    }

    /// The names of the top-level columns that the statement's updates assign, if the engine can give patches.
    fn name_assigned_columns(&mut self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Marks the rows to change among the files of [`ReadSet::prune`], and writes the new version of
    /// each one that is updated, or its patch if [`NewRows::patching`] says so. Each task marks a copy of `marks`, and ends with [`Marks::set_aside`].
    fn find(&mut self, _marks: &Marks, _updates: &NewRows) -> Result<Found> {
        Err(lacks("find rows"))
    }

    /// Whether [`Queries::find`] might mark any row if it had this read set, whose few files other writers have
    /// added. The attempt goes on afterwards.
    fn may_find_among(&mut self, _read_set: &Arc<ReadSet>) -> Result<bool> {
        Ok(true)
    }

    /// Writes the statement's new rows.
    fn insert(&mut self, _step: &Insert) -> Result<Inserted> {
        Err(lacks("insert rows"))
    }

    /// Says that the table already has this statement, so that no other step follows.
    fn skip(&mut self) -> Result<()> {
        Ok(())
    }

    /// How many rows break the constraint that the statement adds.
    fn count_violations(&mut self) -> Result<u64> {
        Err(lacks("check a constraint"))
    }

    /// The lowest and highest value of an identity column, unless it has none.
    fn find_range(&mut self, _column: &str) -> Result<Option<(i64, i64)>> {
        Err(lacks("find the range of a column"))
    }
}

/// For a statement that needs no query, such as most of ALTER TABLE.
pub struct NoQueries;

impl Queries for NoQueries {
    fn begin(&mut self, _: &Arc<ReadSet>) -> Result<()> {
        Ok(())
    }
}

fn lacks(ability: &str) -> Error {
    Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, format!("Only a SQL engine can {ability}."))
}

/// The rows that a selective overwrite replaces.
#[derive(Clone, Debug, PartialEq)]
pub enum Selection {
    /// Those of which a condition is true.
    Where {
        /// The condition.
        sql: String,
        /// What it calls the table.
        alias: Option<String>,
        /// The engine checks that it is true of the new rows too.
        checks_rows: bool,
    },
    /// Those of which a condition is true together with some new row.
    On {
        /// The condition.
        sql: String,
        /// What it calls the table.
        alias: Option<String>,
    },
    /// Those that equal some new row in these columns.
    Using(Vec<Vec<String>>),
}

/// How to write rows in one step. It travels to tasks.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewRows {
    /// The table as the statement will leave it. The engine upholds its [`RowRules`](crate::protocol::row_rules::RowRules).
    pub definition: Arc<Definition>,
    /// The engine should gather each partition's rows into few tasks.
    pub gathers_partitions: bool,
    /// If there is one, updated rows are marked as [`Fate::Patched`](crate::transaction::Fate::Patched), and go to [`NewRows::patch_writer`].
    pub patching: Option<Patching>,
    options: FileOptions,
    origin: RowOrigin,
    records_changes: bool,
}

impl NewRows {
    /// A commit with change files has the feed read from them alone, so once a statement takes rows
    /// out of files, all its new rows go there too. Without that, readers infer the feed from the data files.
    pub(crate) fn of(transaction: &Transaction, origin: RowOrigin, takes_rows_out: bool) -> Result<Self> {
        let definition = transaction.definition()?.clone();
        let records_changes = takes_rows_out && definition.properties().change_data_feed();
        Ok(Self {
            definition,
            gathers_partitions: transaction.gathers_partitions,
            patching: None,
            options: transaction.file_options.clone(),
            origin,
            records_changes,
        })
    }

    /// What the writers may ask of the engine's own reader and writer.
    pub fn needs(&self) -> EngineNeeds {
        EngineNeeds::of(&self.definition, &self.definition, &self.options)
    }

    /// The writer of one task.
    pub fn writer(&self, place: TaskPlace) -> Result<RowWriter> {
        RowWriter::new(self.target(place), self.origin, self.records_changes)
    }

    /// The writer of patches for one of so many `tasks`, each of which has a copy of `marks`.
    pub fn patch_writer(&self, place: TaskPlace, marks: &Marks, tasks: usize) -> Result<PatchWriter> {
        let patching = self.patching.as_ref().ok_or_else(|| Error::misuse("The statement takes no patches."))?;
        PatchWriter::new(self.target(place), patching, marks.max_inline_bytes(tasks))
    }

    fn target(&self, TaskPlace { table, engine_files, number, memory, threads }: TaskPlace) -> Target {
        Target {
            engine_files,
            task: number,
            memory,
            threads,
            ..table.target(self.definition.clone(), self.options.clone())
        }
    }
}

/// What [`Queries::find`] found.
pub enum Found {
    /// Every row of the files that this filter keeps is deleted, and no other. No data was read.
    WholeFiles(Filter),
    /// Single rows.
    Rows {
        /// Those of each task.
        marks: Vec<Marks>,
        /// The new versions of the updated rows.
        written: Written,
    },
}

/// What [`Queries::insert`] is to write.
pub struct Insert {
    /// How to write it.
    pub rows: NewRows,
    /// The numbers of the source's rows to leave out. `None` if they are too many to pass around, so that the
    /// engine has to join the source to the table again.
    pub matched_sources: Option<RoaringTreemap>,
}

/// What [`Queries::insert`] wrote.
#[derive(Default)]
pub struct Inserted {
    /// The files of all tasks.
    pub written: Written,
    /// How many rows the engine handed to the writers.
    pub rows: u64,
    /// The identity columns for which it made values up.
    pub generated: Vec<String>,
}
