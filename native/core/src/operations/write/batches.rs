//! A write with no engine: the caller has the rows as Arrow batches.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};

use super::order::write;
use super::request::WriteRequest;
use crate::client::{Client, Insert, Inserted, Queries};
use crate::protocol::arrow::from_caller_fields;
use crate::protocol::row_rules::RowRules;
use crate::protocol::schema::{DECLARED_TYPE, StructType};
use crate::snapshot::Table;
use crate::transaction::{Committed, ReadSet};
use crate::{Error, ErrorClass, Result};

/// Adds batches of one schema in one commit, and creates the table if there is none. `None` if nothing was committed.
pub fn append(client: &Client, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Option<Committed>> {
    let mut batches = batches.into_iter().peekable();
    let Some(schema) = batches.peek().map(RecordBatch::schema) else { return Ok(None) };
    write_batches(client, &WriteRequest::default(), RecordBatchIterator::new(batches.map(Ok), schema))
}

/// The same with a mode, partition columns or options, for rows that may fail to be read.
///
/// Columns are matched by name, and those that the rows lack are null. A table with rules that only
/// SQL can uphold is refused: constraints, generated, identity and default columns, CHAR and VARCHAR.
pub fn write_batches(
    client: &Client,
    request: &WriteRequest,
    rows: impl RecordBatchReader,
) -> Result<Option<Committed>> {
    if request.casts || request.options.flag("optimizeWrite")? == Some(true) {
        return Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, "Only a SQL engine can cast or rebalance rows."));
    }
    write(client, request, None, &mut Batches { table: &client.table, rows })
}

struct Batches<'a, R> {
    table: &'a Table,
    rows: R,
}

impl<R: RecordBatchReader> Queries for Batches<'_, R> {
    fn begin(&mut self, _: &Arc<ReadSet>) -> Result<()> {
        Ok(())
    }

    fn describe_rows(&mut self) -> Result<StructType> {
        from_caller_fields(self.rows.schema().fields(), 0)
    }

    fn insert(&mut self, step: &Insert) -> Result<Inserted> {
        let table = &step.rows.definition;
        RowRules::of(table)?.check_need_no_engine("Batches")?;
        if let Some(column) = table.schema.find(|field| field.metadata.contains_key(DECLARED_TYPE)) {
            let message =
                format!("Batches cannot be added to this table: only a SQL engine can uphold the length of {column}.");
            return Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message));
        }
        let (schema, mut writer, mut rows) = (self.rows.schema(), step.rows.writer(self.table.clone().into())?, 0);
        for batch in &mut self.rows {
            let batch = batch?;
            if batch.schema_ref().fields() != schema.fields() {
                return Err(Error::invalid(
                    ErrorClass::OCHRE_INVALID_DATA,
                    "The batches of one write must have one schema.",
                ));
            }
            writer.write_by_name(&batch)?;
            rows += batch.num_rows() as u64;
        }
        Ok(Inserted { written: writer.finish()?, rows, generated: Vec::new() })
    }
}
