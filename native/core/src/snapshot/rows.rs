//! Reads a version's rows as Arrow batches, one file after another.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;

use super::{Scan, ScanFile, Snapshot};
use crate::Result;
use crate::data::{FileKind, FileOptions, FileReader, FileRows, Layout, retyped};
use crate::protocol::arrow::to_caller_schema;
use crate::protocol::schema::StructType;
use crate::skipping::{Predicate, RowFilter};

/// The rows that [`Snapshot::rows`] finds. It holds one row group of one file at a time, and ends after an error.
pub struct Rows {
    scan: Scan,
    layout: Arc<Layout>,
    filter: RowFilter,
    /// The position in the table of each column of `schema`.
    columns: Vec<usize>,
    schema: SchemaRef,
    files: std::vec::IntoIter<ScanFile>,
    open: Option<FileRows>,
    has_failed: bool,
}

impl Snapshot {
    /// The rows of which `predicate` is true, with every column. Deleted rows are left out, and
    /// columns have the names and types that the table shows, however its files hold them.
    ///
    /// A file that only a SQL engine is known to read right, such as one in an old calendar, is an error.
    pub fn rows(&self, predicate: &Predicate) -> Result<Rows> {
        self.rows_at((0..self.definition().schema.fields.len()).collect(), predicate)
    }

    /// The same with just these top-level columns. No others are decoded, but for the predicate's.
    pub fn rows_of(&self, columns: &[&str], predicate: &Predicate) -> Result<Rows> {
        let table = self.definition();
        let position = |name: &&str| table.require_column(&[name.to_string()]).map(|_| table.position(name));
        self.rows_at(columns.iter().filter_map(|name| position(name).transpose()).collect::<Result<_>>()?, predicate)
    }

    fn rows_at(&self, columns: Vec<usize>, predicate: &Predicate) -> Result<Rows> {
        let table = self.definition();
        let fields = columns.iter().map(|at| table.schema.fields[*at].clone()).collect();
        Ok(Rows {
            filter: RowFilter::new(predicate, table)?,
            scan: self.scan(&predicate.clone().into())?,
            layout: Layout::new(self.table.target(table.clone(), FileOptions::default()), FileKind::NewRows)?,
            columns,
            schema: to_caller_schema(&StructType { fields }),
            files: Default::default(),
            open: None,
            has_failed: false,
        })
    }
}

impl Rows {
    /// That of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn advance(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some((batch, _)) = self.open.as_mut().and_then(Iterator::next).transpose()? {
                let passing = BooleanArray::new(self.filter.passing(&batch)?, None);
                let kept = filter_record_batch(&batch.project(&self.columns)?, &passing)?;
                if kept.num_rows() > 0 {
                    let columns = kept.columns().iter().zip(self.schema.fields());
                    let columns =
                        columns.map(|(array, field)| retyped(array, field.data_type())).collect::<Result<_>>()?;
                    let options = RecordBatchOptions::new().with_row_count(Some(kept.num_rows()));
                    return Ok(Some(RecordBatch::try_new_with_options(self.schema(), columns, &options)?));
                }
            } else if let Some(file) = self.files.next() {
                let shown = self.columns.iter().map(|at| &self.layout.rows.fields[*at].name);
                let tested = self.filter.columns().iter().map(|column| &column.physical[0]);
                let reader = FileReader::open(&self.layout, &file.add)?;
                self.open = Some(reader.decoding_only(shown.chain(tested)).read_live()?);
            } else if let Some(files) = self.scan.next().transpose()? {
                self.files = files.into_iter();
            } else {
                return Ok(None);
            }
        }
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = (!self.has_failed).then(|| self.advance().transpose())??;
        self.has_failed = next.is_err();
        Some(next)
    }
}
