//! What runs inside Spark's tasks.

use ochre_core::client::NewRows;
use ochre_core::data::{RowWriter, deletion_vector};
use ochre_core::jobs::Task;
use ochre_core::protocol::actions::DeletionVector;
use ochre_core::protocol::arrow::to_arrow_schema;
use ochre_core::protocol::schema::StructType;
use ochre_core::skipping::KeySummary;
use ochre_core::transaction::{Fate, Marks};
use ochre_core::{Error, Predicate, Result};

use crate::decode::Call;
use crate::wire::open_keys_request::Key;
use crate::wire::{self, Content, Handle, TaskPlace, known, pack, unpack};
use crate::{handles, unsafe_row};

/// What a task's rows go into.
enum Sink {
    Files(Box<RowWriter>),
    Keys(StructType, Vec<(Option<KeySummary>, Key)>),
    Marks(Marks),
}

pub fn write(sink: Handle, rows: &[u8]) -> Result<()> {
    handles::with(sink, |sink| match sink {
        Sink::Files(writer) => {
            let (schema, arrow) = writer.input();
            writer.write(&unsafe_row::decode(rows, schema, arrow)?)
        }
        Sink::Keys(schema, keys) => {
            let batch = unsafe_row::decode(rows, schema, &to_arrow_schema(schema))?;
            for ((summary, _), values) in keys.iter_mut().zip(batch.columns()) {
                summary.iter_mut().for_each(|summary| summary.add(values));
            }
            Ok(())
        }
        Sink::Marks(marks) => match rows.as_chunks::<8>().0.as_chunks::<4>() {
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
    };
    marks.mark(
        file.try_into().map_err(Error::misuse)?,
        position.try_into().map_err(Error::misuse)?,
        fate,
        source.try_into().ok(),
    )
}

impl wire::Tasks for Call {
    fn open_writer(&self, wire::OpenWriterRequest { place, rows }: wire::OpenWriterRequest) -> Result<Handle> {
        let TaskPlace { store, files, number } = place;
        let writer = unpack::<NewRows>(&rows)?.writer(&self.table(store)?, Some(self.files(files)?), number)?;
        Ok(handles::register(Sink::Files(Box::new(writer))))
    }

    fn open_keys(&self, wire::OpenKeysRequest { schema, keys }: wire::OpenKeysRequest) -> Result<Handle> {
        let schema = StructType::parse(&schema)?;
        let keys = schema.fields.iter().map(|field| KeySummary::new(&field.data_type)).zip(keys).collect();
        Ok(handles::register(Sink::Keys(schema, keys)))
    }

    fn open_marks(&self, empty: Content) -> Result<Handle> {
        Ok(handles::register(Sink::Marks(unpack(&empty.value)?)))
    }

    fn finish_sink(&self, sink: Handle) -> Result<Content> {
        let predicate = |(summary, Key { column, null_matches }): (Option<KeySummary>, Key)| {
            Some(summary?.into_predicate(&column, null_matches))
        };
        let value = match handles::take(sink)? {
            Sink::Files(writer) => pack(&writer.finish()?),
            Sink::Keys(_, keys) => pack(&Predicate::And(keys.into_iter().filter_map(predicate).collect())),
            Sink::Marks(marks) => pack(&marks),
        };
        Ok(Content { value })
    }

    fn run_task(
        &self,
        wire::RunTaskRequest { place, source, shared, task }: wire::RunTaskRequest,
    ) -> Result<wire::Text> {
        let (TaskPlace { store, files, number }, source) =
            (place, source.map(|source| self.table(source)).transpose()?);
        let value = unpack::<Task>(&task)?.run(
            unpack(&shared)?,
            self.table(store)?,
            source,
            Some(self.files(files)?),
            number,
        )?;
        Ok(wire::Text { value })
    }

    fn read_positions(&self, request: wire::ReadPositionsRequest) -> Result<Content> {
        let wire::ReadPositionsRequest { store, without, only } = request;
        let (storage, root) = self.place(store)?;
        let read = |packed: Option<&[u8]>| {
            deletion_vector::read(packed.map(unpack::<DeletionVector>).transpose()?.as_ref(), &*storage, &root)
        };
        let without = read(without.as_deref())?;
        let positions = if only.is_some() { read(only.as_deref())? - without } else { without };
        Ok(Content { value: deletion_vector::to_portable(&positions).into() })
    }
}
