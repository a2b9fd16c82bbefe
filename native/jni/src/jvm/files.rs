//! Spark's Parquet reader and writer, as the core calls them. Rows cross as `UnsafeRow`s.

use arrow_array::RecordBatch;
use ochre_core::Result;
use ochre_core::data::{EngineFiles, EngineRows, EngineWriter, FileColumns, FileFormat};
use ochre_core::protocol::Location;
use ochre_core::protocol::arrow::to_arrow_schema;
use ochre_core::protocol::schema::StructType;

use super::host::tolerate;
use crate::{encode, to_unsafe_row, unsafe_row, wire};

/// A reader or writer that the JVM holds until this is dropped.
struct OpenFile {
    files: wire::EngineFiles,
    id: wire::Number,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        tolerate(self.files.close_file(self.id), "A file of Spark's reader or writer was not closed.");
    }
}

impl EngineFiles for wire::EngineFiles {
    fn read(&self, file: &Location, size: u64, columns: &FileColumns) -> Result<EngineRows> {
        let request =
            wire::OpenForReadingRequest { path: file.clone().into(), size, columns: encode::file_columns(columns) };
        let reader = OpenFile { id: self.open_for_reading(request)?, files: self.clone() };
        let (schema, arrow) = (columns.schema.clone(), to_arrow_schema(&columns.schema));
        Ok(Box::new(std::iter::from_fn(move || match reader.files.next_rows(reader.id) {
            Ok(rows) if rows.value.is_empty() => None,
            rows => Some(rows.and_then(|rows| unsafe_row::decode(&rows.value, &schema, &arrow))),
        })))
    }

    fn create(&self, file: &Location, schema: &StructType, format: FileFormat) -> Result<Box<dyn EngineWriter>> {
        let request = wire::OpenForWritingRequest {
            path: file.clone().into(),
            schema: schema.to_json(),
            codec: format.codec.name().into(),
            version2_pages: format.version_2_pages,
            bloom_filters: format.bloom_filters.into_iter().map(encode::bloom_filter).collect(),
        };
        Ok(Box::new(OpenFile { id: self.open_for_writing(request)?, files: self.clone() }))
    }
}

impl EngineWriter for OpenFile {
    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.files
            .write_rows(wire::FileRows { file: self.id.value, rows: to_unsafe_row::encode(rows)?.into() })
            .map(drop)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.files.close_file(self.id).map(drop)
    }
}
