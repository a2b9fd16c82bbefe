//! What runs inside Spark's tasks.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use ochre_core::client::NewRows;
use ochre_core::data::{PatchWriter, RowWriter};
use ochre_core::jobs::{Task, Traffic};
use ochre_core::protocol::arrow::to_arrow_schema;
use ochre_core::protocol::schema::{DataType, Field, StructType};
use ochre_core::skipping::KeySummary;
use ochre_core::transaction::{Fate, Marks};
use ochre_core::{Error, Predicate, Result, Table};

use crate::column_buffers::ColumnBuffers;
use crate::decode::Call;
use crate::wire::open_keys_request::Key;
use crate::wire::{self, Content, Handle, known, pack, unpack};
use crate::{handles, unsafe_row};

/// What a task's rows go into.
enum Sink {
    Files(Box<RowWriter>),
    FilesFromColumns(Box<RowWriter>, ColumnBuffers),
    Patches { writer: Box<PatchWriter>, rows: (StructType, SchemaRef), marks: Marks },
    Keys(StructType, Summaries),
    Marks { marks: Marks, table: Table, tasks: usize },
}

pub fn write(sink: Handle, rows: &[u8]) -> Result<()> {
    handles::with(sink, |sink| match sink {
        Sink::Files(writer) => {
            let (schema, arrow) = writer.input();
            writer.write(&unsafe_row::decode(rows, schema, arrow)?)
        }
        Sink::FilesFromColumns(writer, buffers) => writer.write(&buffers.decode(rows)?),
        Sink::Patches { writer, rows: (schema, arrow), .. } => {
            let batch = unsafe_row::decode(rows, schema, arrow)?;
            let (fields, values, _) = batch.column(2).as_struct().clone().into_parts();
            let values = RecordBatch::try_new(Arc::new(Schema::new(fields)), values)?;
            writer.write(batch.column(0).as_primitive(), batch.column(1).as_primitive(), &values)
        }
        Sink::Keys(schema, keys) => {
            let batch = unsafe_row::decode(rows, schema, &to_arrow_schema(schema))?;
            for ((summary, _), values) in keys.iter_mut().zip(batch.columns()) {
                summary.iter_mut().for_each(|summary| summary.add(values));
            }
            Ok(())
        }
        Sink::Marks { marks, .. } => match rows.as_chunks::<8>().0.as_chunks::<4>() {
            (facts, _) if size_of_val(facts) == rows.len() => {
                facts.iter().try_for_each(|row| mark(marks, row.map(i64::from_le_bytes)))
            }
            _ => Err(Error::misuse("The marks end in the middle of a row.")),
        },
    })
}

fn mark(marks: &mut Marks, [file, position, fate, source]: [i64; 4]) -> Result<()> {
    let fate = match known(fate.try_into().map_err(Error::misuse)?)? {
        wire::Fate::Kept => Fate::Kept,
        wire::Fate::Deleted => Fate::Deleted,
        wire::Fate::Updated => Fate::Updated,
        wire::Fate::Patched => Fate::Patched,
    };
    marks.mark(
        file.try_into().map_err(Error::misuse)?,
        position.try_into().map_err(Error::misuse)?,
        fate,
        source.try_into().ok(),
    )
}

/// For each key, its summary if its type has one.
type Summaries = Vec<(Option<KeySummary>, Key)>;

fn summaries(wire::OpenKeysRequest { schema, keys }: wire::OpenKeysRequest) -> Result<(StructType, Summaries)> {
    let schema = StructType::parse(&schema)?;
    let summaries = schema.fields.iter().map(|field| KeySummary::new(&field.data_type)).zip(keys).collect();
    Ok((schema, summaries))
}

fn pack_summaries(summaries: Summaries) -> Bytes {
    let predicate = |(summary, Key { column, null_matches }): (Option<KeySummary>, Key)| {
        Some(summary?.into_predicate(&column, null_matches))
    };
    pack(&Predicate::And(summaries.into_iter().filter_map(predicate).collect()))
}

fn outcome(packed: Bytes, Traffic { rows_read, bytes_read, rows_written, bytes_written }: Traffic) -> wire::Outcome {
    wire::Outcome { packed, rows_read, bytes_read, rows_written, bytes_written }
}

impl wire::Tasks for Call {
    fn open_writer(
        &self,
        wire::OpenWriterRequest { place, rows, as_columns }: wire::OpenWriterRequest,
    ) -> Result<Handle> {
        let writer = Box::new(unpack::<NewRows>(&rows)?.writer(self.task_place(place)?)?);
        let buffers = (!as_columns.is_empty()).then(|| ColumnBuffers::new(writer.input(), &as_columns));
        Ok(handles::register(match buffers {
            Some(buffers) => Sink::FilesFromColumns(writer, buffers),
            None => Sink::Files(writer),
        }))
    }

    fn open_patches(
        &self,
        wire::OpenPatchesRequest { writer, marks, tasks }: wire::OpenPatchesRequest,
    ) -> Result<Handle> {
        let (marks, place) = (unpack(&marks)?, self.task_place(writer.place)?);
        let writer = Box::new(unpack::<NewRows>(&writer.rows)?.patch_writer(place, &marks, tasks as usize)?);
        let columns = [
            ("file", DataType::Long),
            ("position", DataType::Long),
            ("values", DataType::Struct(writer.input().clone())),
        ];
        let schema = StructType { fields: columns.map(|(name, data_type)| Field::new(name, data_type)).into() };
        let arrow = to_arrow_schema(&schema);
        Ok(handles::register(Sink::Patches { writer, rows: (schema, arrow), marks }))
    }

    fn open_keys(&self, request: wire::OpenKeysRequest) -> Result<Handle> {
        summaries(request).map(|(schema, summaries)| handles::register(Sink::Keys(schema, summaries)))
    }

    fn merge_keys(&self, request: wire::MergeKeysRequest) -> Result<Content> {
        let (_, mut merged) = summaries(request.keys)?;
        for packed in request.summaries {
            let Predicate::And(parts) = unpack(&packed)? else {
                return Err(Error::misuse("That is no summary of keys."));
            };
            merged
                .iter_mut()
                .flat_map(|(summary, _)| summary)
                .zip(&parts)
                .for_each(|(summary, part)| summary.merge(part));
        }
        Ok(Content { value: pack_summaries(merged) })
    }

    fn open_marks(&self, wire::OpenMarksRequest { store, marks, tasks }: wire::OpenMarksRequest) -> Result<Handle> {
        Ok(handles::register(Sink::Marks { marks: unpack(&marks)?, table: self.table(store)?, tasks: tasks as usize }))
    }

    fn finish_sink(&self, sink: Handle) -> Result<wire::Outcome> {
        let mut traffic = Traffic::default();
        let packed = match handles::take(sink)? {
            Sink::Files(writer) | Sink::FilesFromColumns(writer, _) => {
                let written = writer.finish()?;
                traffic.add_written(written.data.iter().chain(&written.changes));
                pack(&written)
            }
            Sink::Patches { writer, mut marks, .. } => {
                marks.add_patches(writer.finish()?);
                pack(&marks)
            }
            Sink::Keys(_, summaries) => pack_summaries(summaries),
            Sink::Marks { mut marks, table, tasks } => marks.set_aside(&table, tasks).map(|()| pack(&marks))?,
        };
        Ok(outcome(packed, traffic))
    }

    fn run_task(
        &self,
        wire::RunTaskRequest { place, source, shared, task }: wire::RunTaskRequest,
    ) -> Result<wire::Outcome> {
        let source = source.map(|source| self.table(source)).transpose()?;
        let (result, traffic) = unpack::<Task>(&task)?.run(unpack(&shared)?, self.task_place(place)?, source)?;
        Ok(outcome(result.into(), traffic))
    }
}
