//! Spark's Parquet reader and writer, as the core calls them. Rows cross as `UnsafeRow`s.

use arrow_array::RecordBatch;
use ochre_core::Result;
use ochre_core::data::{EngineFiles, EngineRows, EngineWriter, FileColumns, FileFormat};
use ochre_core::protocol::Location;
use ochre_core::protocol::arrow::to_arrow_schema;
use ochre_core::protocol::schema::StructType;
use serde_json::json;

use crate::upcall::Upcall;
use crate::{to_unsafe_row, unsafe_row};

pub struct SparkFiles(pub Upcall);

/// A reader or writer that the JVM holds until this is dropped.
struct OpenFile {
    upcall: Upcall,
    id: u64,
}

impl OpenFile {
    fn call(&self, op: &str, payload: &[u8]) -> Result<Vec<u8>> {
        self.upcall.bytes(&json!({"op": op, "id": self.id}), payload)
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        let _ = self.call("release", &[]);
    }
}

impl SparkFiles {
    fn open(&self, request: serde_json::Value) -> Result<OpenFile> {
        Ok(OpenFile { id: self.0.json(&request, &[])?, upcall: self.0.clone() })
    }
}

impl EngineFiles for SparkFiles {
    fn read(&self, file: &Location, size: u64, columns: &FileColumns) -> Result<EngineRows> {
        let reader = self.open(json!({"op": "open", "file": file, "size": size, "columns": columns}))?;
        let (schema, arrow) = (columns.schema.clone(), to_arrow_schema(&columns.schema));
        Ok(Box::new(std::iter::from_fn(move || match reader.call("next", &[]) {
            Ok(rows) if rows.is_empty() => None,
            rows => Some(rows.and_then(|rows| unsafe_row::decode(&rows, &schema, &arrow))),
        })))
    }

    fn create(&self, file: &Location, schema: &StructType, format: FileFormat) -> Result<Box<dyn EngineWriter>> {
        Ok(Box::new(self.open(json!({"op": "create", "file": file, "schema": schema, "format": format}))?))
    }
}

impl EngineWriter for OpenFile {
    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.call("write", &to_unsafe_row::encode(rows)?).map(drop)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.call("finish", &[]).map(drop)
    }
}
