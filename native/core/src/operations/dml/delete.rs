//! DELETE with no engine: the core finds the rows itself.

use std::sync::Arc;

use super::change::change_rows;
use super::statement::Statement;
use crate::client::{Client, Found, NewRows, Queries};
use crate::data::{FileKind, FileOptions, FileReader, Layout, Written};
use crate::skipping::{Filter, Predicate, RowFilter};
use crate::transaction::{Fate, Marks, ReadSet};
use crate::{Error, Result};

/// Deletes the rows of which a SQL condition is true, and returns how many there were. The condition
/// is one that [`Predicate::parse`] reads. The table's settings for deletion vectors and the change feed apply.
pub fn delete(client: &Client, condition: &str) -> Result<u64> {
    let statement = Statement::Delete { predicate: condition.into() };
    let counts = change_rows(client, &statement, &mut ByCondition { condition, read_set: None })?;
    Ok(counts.and_then(|counts| counts.deleted).unwrap_or(0))
}

struct ByCondition<'a> {
    condition: &'a str,
    read_set: Option<Arc<ReadSet>>,
}

impl Queries for ByCondition<'_> {
    fn begin(&mut self, read_set: &Arc<ReadSet>) -> Result<()> {
        self.read_set = Some(read_set.clone());
        Ok(())
    }

    fn find(&mut self, empty: &Marks, updates: &NewRows) -> Result<Found> {
        let read_set = self.read_set.as_ref().ok_or_else(|| Error::misuse("No attempt has begun."))?;
        let predicate = Predicate::parse(self.condition, &updates.definition)?;
        let filter = RowFilter::new(&predicate, &updates.definition)?;
        let candidates = read_set.prune(Filter::from(predicate))?;
        let table = candidates.snapshot().table.clone();
        let layout = Layout::new(table.target(updates.definition.clone(), FileOptions::default()), FileKind::NewRows)?;
        let files = candidates.collect::<Result<Vec<_>>>()?.concat();
        let marks = table.log.environment.map(table.storage().threads(), files, |(number, file)| {
            let mut marks = empty.clone();
            let tested = filter.columns().iter().map(|column| &column.physical[0]);
            for rows in FileReader::open(&layout, &file.add)?.decoding_only(tested).read_live()? {
                let (batch, positions) = rows?;
                let passing = filter.passing(&batch)?;
                passing.set_indices().try_for_each(|row| marks.mark(number, positions[row], Fate::Deleted, None))?;
            }
            Ok(marks)
        })?;
        Ok(Found::Rows { marks, written: Written::default() })
    }
}
