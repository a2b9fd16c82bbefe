//! An engine's part in one statement, with a search that the test supplies.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use ochre_core::client::{Found, Insert, Inserted, NewRows, Queries};
use ochre_core::data::Written;
use ochre_core::operations::dml::{Action, Clause, Merge, Statement};
use ochre_core::protocol::arrow::to_arrow_schema;
use ochre_core::skipping::Filter;
use ochre_core::transaction::{Marks, ReadSet};
use ochre_core::{Result, Table};

use crate::support::{between, id_columns, ids_in, padded};

/// What a search is given.
pub struct Search<'a> {
    pub table: &'a Table,
    read_set: &'a Arc<ReadSet>,
    pub marks: &'a Marks,
    updates: &'a NewRows,
}

#[derive(Clone, Copy)]
pub struct Hit {
    pub file: usize,
    pub position: u64,
    pub id: i64,
}

impl Search<'_> {
    /// The live rows with these ids, by id.
    pub fn rows(&self, ids: RangeInclusive<i64>) -> Result<Vec<Hit>> {
        hits(self.read_set, ids)
    }

    /// Writes the new versions of updated rows.
    pub fn write(&self, ids: &[i64]) -> Result<Written> {
        write(self.table, self.updates, ids)
    }

    /// Gives each row a new first column, in one task. It marks nothing.
    pub fn patch(&self, marks: &mut Marks, rows: &[(Hit, i64)]) -> Result<()> {
        let column = |value: fn(&(Hit, i64)) -> i64| rows.iter().map(value).collect::<Int64Array>();
        self.patch_with(
            marks,
            (&column(|it| it.0.file as i64), &column(|it| it.0.position as i64)),
            vec![Arc::new(column(|it| it.1))],
        )
    }

    /// The same for any columns of the rows at these files and positions.
    pub fn patch_with(
        &self,
        marks: &mut Marks,
        (files, positions): (&Int64Array, &Int64Array),
        values: Vec<ArrayRef>,
    ) -> Result<()> {
        let mut writer = self.updates.patch_writer(self.table.clone().into(), marks, 1)?;
        writer.write(files, positions, &RecordBatch::try_new(to_arrow_schema(writer.input()), values)?)?;
        writer.finish().map(|patches| marks.add_patches(patches))
    }
}

fn hits(read_set: &Arc<ReadSet>, ids: RangeInclusive<i64>) -> Result<Vec<Hit>> {
    let base = read_set.base().unwrap();
    let (target, mut hits) = (base.table.target(base.definition().clone(), Default::default()), Vec::new());
    for files in read_set.prune(between(*ids.start(), *ids.end()))? {
        for (file, found) in files? {
            hits.extend(ids_in(&target, &found.add)?.into_iter().map(|(id, position)| Hit { file, position, id }));
        }
    }
    hits.retain(|hit| ids.contains(&hit.id));
    hits.sort_by_key(|hit| hit.id);
    Ok(hits)
}

fn write(table: &Table, rows: &NewRows, ids: &[i64]) -> Result<Written> {
    let mut writer = rows.writer(table.clone().into())?;
    writer.write(&padded(&writer, id_columns(ids))?)?;
    writer.finish()
}

/// Its source has the rows 0 and 1 for a search to match, and then one for each of `inserts`.
pub struct Scripted<F> {
    table: Table,
    search: F,
    read_set: Option<Arc<ReadSet>>,
    pub inserts: Vec<i64>,
    /// How many rows it claims to have inserted beyond those.
    pub overcount: u64,
    pub source_reads_table: bool,
    /// The version that each attempt read.
    pub attempts: Vec<i64>,
    pub holds: usize,
    /// Without them, it gives no patches.
    pub assigns: Option<Vec<String>>,
    /// Which ids the search finds, where that is less than it tells the core.
    pub finds: Option<fn(i64) -> bool>,
}

impl<F: FnMut(Search) -> Result<Found>> Scripted<F> {
    pub fn new(table: &Table, search: F) -> Self {
        let (read_set, inserts, overcount, source_reads_table, attempts, holds, assigns, finds) = Default::default();
        Self {
            table: table.clone(),
            search,
            read_set,
            inserts,
            overcount,
            source_reads_table,
            attempts,
            holds,
            assigns,
            finds,
        }
    }
}

impl<F: FnMut(Search) -> Result<Found>> Queries for Scripted<F> {
    fn begin(&mut self, read_set: &Arc<ReadSet>) -> Result<()> {
        self.attempts.push(read_set.base().unwrap().version());
        self.read_set = Some(read_set.clone());
        Ok(())
    }

    fn hold_source(&mut self) -> Result<u64> {
        self.holds += 1;
        if self.source_reads_table {
            self.read_set.as_ref().unwrap().record(Filter::all());
        }
        Ok(2 + self.inserts.len() as u64)
    }

    fn name_assigned_columns(&mut self) -> Result<Option<Vec<String>>> {
        Ok(self.assigns.clone())
    }

    fn may_find_among(&mut self, read_set: &Arc<ReadSet>) -> Result<bool> {
        self.finds.map_or(Ok(true), |finds| Ok(hits(read_set, i64::MIN..=i64::MAX)?.iter().any(|hit| finds(hit.id))))
    }

    fn find(&mut self, marks: &Marks, updates: &NewRows) -> Result<Found> {
        (self.search)(Search { table: &self.table, read_set: self.read_set.as_ref().unwrap(), marks, updates })
    }

    fn insert(&mut self, step: &Insert) -> Result<Inserted> {
        let (written, rows) = (write(&self.table, &step.rows, &self.inserts)?, self.inserts.len() as u64);
        Ok(Inserted { written, rows: rows + self.overcount, generated: Vec::new() })
    }
}

/// A MERGE with these WHEN MATCHED clauses, which inserts the rest of its source.
pub fn merge(matched: &[(Option<&str>, Action)]) -> Statement {
    let clause = |(predicate, action): &(Option<&str>, Action)| Clause {
        predicate: predicate.map(String::from),
        action: *action,
    };
    let (matched, not_matched) = (matched.iter().map(clause).collect(), vec![clause(&(None, Action::Insert))]);
    Statement::Merge(Merge { matched, not_matched, ..Merge::default() })
}
