//! What a task writes an engine's rows through: checks them, and feeds data and change files.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{BinaryArray, RecordBatch, new_null_array};
use arrow_schema::{DataType as Arrow, SchemaRef};
use serde::{Deserialize, Serialize};

use super::conform::{Conformer, with_names};
use super::file_writer::{Closing, WrittenFile};
use super::layout::{ChangeType, FileKind, Layout, Target};
use super::not_null;
use super::partitioned_writer::PartitionedWriter;
use crate::protocol::arrow::to_arrow_schema;
use crate::protocol::features::marker;
use crate::protocol::schema::StructType;
use crate::{Error, Result};

/// Where the rows of a [`RowWriter`] come from, which decides their columns and their type in the change feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RowOrigin {
    /// New rows, with just the table's columns.
    Inserted,
    /// New versions of rows. Where rows are tracked, each is followed by its id.
    Updated,
}

/// The files that a task wrote.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Written {
    /// Files of the table's rows.
    pub data: Vec<WrittenFile>,
    /// Files of the change feed.
    pub changes: Vec<WrittenFile>,
    /// The lowest and highest value inserted into an identity column. A column may appear often.
    pub identity_ranges: Vec<(String, (i64, i64))>,
}

impl FromIterator<Written> for Written {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.into_iter().for_each(|part| all.extend(part));
        all
    }
}

impl Written {
    /// Closes data files and their change files together, so that neither kind waits for the other's requests.
    pub(crate) fn closing(mut files: Closing, changes: Option<PartitionedWriter>) -> Result<Self> {
        let of_changes = changes.map_or(Ok(Vec::new()), |changes| changes.close_into(&mut files))?.len();
        let files = files.finish()?;
        let (data, changes) = files.split_at(files.len() - of_changes);
        Ok(Self { data: data.concat(), changes: changes.concat(), ..Self::default() })
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.data.extend(other.data);
        self.changes.extend(other.changes);
        self.identity_ranges.extend(other.identity_ranges);
    }

    /// How many rows the data files hold.
    pub fn rows(&self) -> u64 {
        self.data.iter().map(|file| file.rows).sum()
    }
}

/// Dropping it before [`RowWriter::finish`] deletes all that it wrote.
pub struct RowWriter {
    layout: Arc<Layout>,
    input: (StructType, SchemaRef),
    origin: RowOrigin,
    data: PartitionedWriter,
    changes: Option<(Arc<Layout>, PartitionedWriter)>,
    /// By the position of an identity column.
    identity_ranges: Vec<(usize, Option<(i64, i64)>)>,
}

impl RowWriter {
    /// With `records_changes`, each row also goes to a change file.
    pub fn new(mut target: Target, origin: RowOrigin, records_changes: bool) -> Result<Self> {
        target.memory /= 1 + usize::from(records_changes);
        let changes = records_changes.then(|| Layout::new(target.clone(), FileKind::Changes));
        let changes = changes.transpose()?.map(|layout| (layout.clone(), PartitionedWriter::new(layout)));
        let layout =
            Layout::new(target, if origin == RowOrigin::Inserted { FileKind::NewRows } else { FileKind::MovedRows })?;
        let fields = layout.target.definition.schema.fields.iter().enumerate();
        let identities = fields
            .filter(|(_, field)| origin == RowOrigin::Inserted && field.metadata.contains_key(marker::IDENTITY_START));
        let identity_ranges = identities.map(|(position, _)| (position, None)).collect();
        let mut input = layout.rows.clone();
        input.fields.truncate(layout.target.definition.schema.fields.len() + 1);
        let arrow = to_arrow_schema(&input);
        Ok(Self {
            input: (input, arrow),
            data: PartitionedWriter::new(layout.clone()),
            layout,
            origin,
            changes,
            identity_ranges,
        })
    }

    /// The columns of the batches that it takes, under physical names, and the same as Arrow has them.
    pub fn input(&self) -> (&StructType, &SchemaRef) {
        (&self.input.0, &self.input.1)
    }

    /// Takes rows under the table's own names, in any order. Columns that they lack are null.
    pub(crate) fn write_by_name(&mut self, batch: &RecordBatch) -> Result<()> {
        let schema = &self.layout.target.definition.schema;
        let rows = Conformer::by_name().batch(batch, schema, &to_arrow_schema(schema))?;
        self.write(&with_names(rows, &self.input.1)?)
    }

    /// Takes rows with the schema of [`RowWriter::input`].
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.schema_ref() != &self.input.1 {
            return Err(Error::misuse("The rows do not have the writer's schema."));
        }
        not_null::check(&self.layout.target.definition.schema, batch.columns())?;
        if let Some((layout, changes)) = &mut self.changes {
            let change =
                if self.origin == RowOrigin::Updated { ChangeType::UpdatePostimage } else { ChangeType::Insert };
            changes.write(&layout.as_changes(batch, std::iter::repeat_n(change, batch.num_rows()))?)?;
        }
        for (position, range) in &mut self.identity_ranges {
            let values = batch.column(*position).as_primitive_opt::<Int64Type>().into_iter().flatten().flatten();
            *range = values.map(|value| (value, value)).chain(*range).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        }
        if batch.num_columns() == self.layout.rows.fields.len() {
            return self.data.write(batch);
        }
        // An updated row keeps its id. With no version of its own, it takes that of the commit.
        let versions = new_null_array(&Arrow::Int64, batch.num_rows());
        let columns = batch.columns().iter().cloned().chain([versions]).collect();
        self.data.write(&RecordBatch::try_new(self.layout.rows_arrow.clone(), columns)?)
    }

    /// Closes all files. They are part of no table until a transaction stages them.
    pub fn finish(self) -> Result<Written> {
        let mut data = Closing::default();
        self.data.close_into(&mut data)?;
        let written = Written::closing(data, self.changes.map(|(_, changes)| changes))?;
        let fields = &self.layout.target.definition.schema.fields;
        let ranges = self
            .identity_ranges
            .into_iter()
            .filter_map(|(position, range)| Some((fields[position].name.clone(), range?)));
        Ok(Written { identity_ranges: ranges.collect(), ..written })
    }
}

impl Layout {
    /// Rows of the table as rows of a change file with this layout.
    pub(crate) fn as_changes(
        &self,
        rows: &RecordBatch,
        types: impl Iterator<Item = ChangeType>,
    ) -> Result<RecordBatch> {
        let mut columns: Vec<_> =
            rows.columns().iter().take(self.target.definition.schema.fields.len()).cloned().collect();
        columns.push(Arc::new(BinaryArray::from_iter_values(types.map(ChangeType::name))));
        Ok(RecordBatch::try_new(self.rows_arrow.clone(), columns)?)
    }
}
