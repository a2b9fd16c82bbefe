//! A version's live files as rows, from the log alone.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int64Array, NullArray, RecordBatch, StructArray};

use super::{ScanFile, Snapshot};
use crate::Result;
use crate::protocol::arrow::{array_of, to_arrow_fields, to_arrow_schema};
use crate::protocol::schema::{DataType, Field, StructType};
use crate::protocol::value::Value;
use crate::protocol::{Column, partition};
use crate::skipping::statistics::{ColumnStats, has_bounds, parse_json};

/// Makes a row of each file.
pub struct FileList {
    snapshot: Snapshot,
    /// Those that have statistics.
    columns: Vec<Column>,
}

impl Snapshot {
    /// For the files that [`Snapshot::scan`] finds.
    pub fn file_list(&self) -> FileList {
        FileList { snapshot: self.clone(), columns: self.definition().stats_columns() }
    }
}

/// A column, below the structs that have been entered, and its values.
type Leaf<'a> = (&'a [String], DataType, ArrayRef);

/// Nests leaves as the table does. Without any it is a column of nulls, since few tools take an empty struct.
fn nested(leaves: &[Leaf], rows: usize) -> Result<(DataType, ArrayRef)> {
    match leaves {
        [] => Ok((DataType::Void, Arc::new(NullArray::new(rows)))),
        [([], data_type, values)] => Ok((data_type.clone(), values.clone())),
        _ => {
            let (mut fields, mut arrays) = (Vec::new(), Vec::new());
            for group in leaves.chunk_by(|a, b| a.0.first() == b.0.first()) {
                let inner =
                    group.iter().map(|(path, data_type, values)| (&path[1..], data_type.clone(), values.clone()));
                let (data_type, array) = nested(&inner.collect::<Vec<_>>(), rows)?;
                fields.push(Field::new(&group[0].0[0], data_type));
                arrays.push(array);
            }
            let schema = StructType { fields };
            let array = StructArray::try_new(to_arrow_fields(&schema), arrays, None)?;
            Ok((DataType::Struct(schema), Arc::new(array)))
        }
    }
}

fn leaf<'a>(column: &'a Column, values: &[Option<Value>]) -> Leaf<'a> {
    (&column.logical, column.data_type().clone(), array_of(column.data_type(), values.iter().map(Option::as_ref)))
}

impl FileList {
    /// The columns that take a file's statistics, which cost far more to read than the others.
    pub const STATISTICS: [&str; 3] = ["min_values", "max_values", "null_counts"];

    /// `path`, `partition`, `size`, `modification_time`, `rows`, `deleted_rows`, and then [`FileList::STATISTICS`].
    pub fn schema(&self) -> Result<StructType> {
        Ok(self.columns_of(&[], false, "")?.0)
    }

    /// Without `with_statistics`, those columns hold nulls. A partition's timestamp that has no zone is in `zone`.
    pub fn rows(&self, files: &[ScanFile], with_statistics: bool, zone: &str) -> Result<RecordBatch> {
        let (schema, arrays) = self.columns_of(files, with_statistics, zone)?;
        Ok(RecordBatch::try_new(to_arrow_schema(&schema), arrays)?)
    }

    fn columns_of(&self, files: &[ScanFile], with_statistics: bool, zone: &str) -> Result<(StructType, Vec<ArrayRef>)> {
        let numbers = |of: fn(&ScanFile) -> Option<i64>| -> (DataType, ArrayRef) {
            (DataType::Long, Arc::new(files.iter().map(of).collect::<Int64Array>()))
        };
        let paths = files.iter().map(|file| self.snapshot.table.root.resolve(&file.add.path).to_string());
        let times: Vec<_> =
            files.iter().map(|file| file.add.modification_time.checked_mul(1000).map(Value::Int)).collect();
        let mut columns = vec![
            ("path", (DataType::String, Arc::new(BinaryArray::from_iter_values(paths)) as ArrayRef)),
            ("partition", self.partitions(files, zone)?),
            ("size", numbers(|file| Some(file.add.size))),
            (
                "modification_time",
                (DataType::Timestamp, array_of(&DataType::Timestamp, times.iter().map(Option::as_ref))),
            ),
            ("rows", numbers(ScanFile::live_rows)),
            ("deleted_rows", numbers(|file| Some(file.add.deleted_rows()))),
        ];
        columns.extend(Self::STATISTICS.into_iter().zip(self.statistics(files, with_statistics)?));
        let (fields, arrays) =
            columns.into_iter().map(|(name, (data_type, array))| (Field::new(name, data_type), array)).unzip();
        Ok((StructType { fields }, arrays))
    }

    fn partitions(&self, files: &[ScanFile], zone: &str) -> Result<(DataType, ArrayRef)> {
        let environment = &self.snapshot.table.log.environment;
        let leaves = self.snapshot.definition().partition_columns.iter().map(|column| {
            let values = files.iter().map(|file| {
                let text = partition::text(&file.add.partition_values, column.physical_name());
                text.map_or(Ok(None), |text| environment.partition_value(column.data_type(), text, zone))
            });
            Ok(leaf(column, &values.collect::<Result<Vec<_>>>()?))
        });
        nested(&leaves.collect::<Result<Vec<_>>>()?, files.len())
    }

    fn statistics(&self, files: &[ScanFile], are_wanted: bool) -> Result<[(DataType, ArrayRef); 3]> {
        let adds = self.snapshot.with_statistics(if are_wanted { files } else { &[] })?;
        let texts = (0..files.len()).map(|at| Some(adds.get(at)?.stats.as_ref()?.as_bytes()));
        let (_, stats) = parse_json(texts, &self.columns);
        let bounds = |end: fn(&ColumnStats) -> &[Option<Value>]| {
            let bounded = self.columns.iter().zip(&stats).filter(|(column, _)| has_bounds(column.data_type()));
            nested(&bounded.map(|(column, stats)| leaf(column, end(stats))).collect::<Vec<_>>(), files.len())
        };
        let counts = self.columns.iter().zip(&stats).map(|(column, stats)| -> Leaf {
            (&column.logical, DataType::Long, Arc::new(Int64Array::from(stats.null_count.clone())))
        });
        Ok([bounds(|it| &it.min)?, bounds(|it| &it.max)?, nested(&counts.collect::<Vec<_>>(), files.len())?])
    }
}
