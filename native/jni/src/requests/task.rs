//! Requests that run inside Spark tasks.

use std::sync::Arc;

use ochre_core::data::{FileOptions, RowOrigin, RowWriter, Target, deletion_vector};
use ochre_core::jobs::change_rows::{Positions, RowChangeTask};
use ochre_core::protocol::actions::DeletionVector;
use ochre_core::protocol::arrow::to_arrow_schema;
use ochre_core::protocol::schema::StructType;
use ochre_core::skipping::{KeySummary, Predicate};
use ochre_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::reply;
use crate::engine_files::SparkFiles;
use crate::handles::{self, Handle};
use crate::host::environment;
use crate::store::{PackedDefinition, Store};
use crate::unsafe_row;
use crate::upcall::Upcalls;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    OpenWriter {
        target: TargetSpec,
        origin: RowOrigin,
        records_changes: bool,
    },
    FinishWriter {
        sink: Handle,
    },
    /// Takes rows of key columns.
    OpenKeys {
        schema: StructType,
    },
    /// For each key, the table's column that must equal it, and whether null equals null.
    FinishKeys {
        sink: Handle,
        columns: Vec<(Vec<String>, bool)>,
    },
    ChangeRows {
        target: TargetSpec,
        task: RowChangeTask,
    },
    /// The positions to leave out of a file, or with `only`, the positions to read.
    ReadPositions {
        store: Store,
        without: Option<DeletionVector>,
        only: Option<DeletionVector>,
    },
}

/// What a transaction gives its tasks.
#[derive(Serialize, Deserialize)]
pub struct PackedTarget(pub PackedDefinition, pub FileOptions);

#[derive(Deserialize)]
pub struct TargetSpec {
    store: Store,
    packed: PackedTarget,
    files: usize,
    task: u32,
}

impl TargetSpec {
    pub fn unpack(self, upcalls: &Upcalls) -> Result<Target> {
        let (storage, PackedTarget(definition, options)) = (self.store.storage(upcalls)?, self.packed);
        Ok(Target {
            environment: environment()?,
            storage,
            root: self.store.location,
            definition: definition.unpack()?,
            options,
            engine_files: Some(Arc::new(SparkFiles(upcalls.get(self.files)?))),
            task: self.task,
        })
    }
}

/// What rows are written to.
enum Sink {
    Files(Box<RowWriter>),
    Keys(StructType, Vec<Option<KeySummary>>),
}

pub fn write_rows(sink: Handle, rows: &[u8]) -> Result<()> {
    handles::with(sink, |sink| match sink {
        Sink::Files(writer) => {
            writer.write(&unsafe_row::decode(rows, &writer.layout().rows, &writer.layout().rows_arrow)?)
        }
        Sink::Keys(schema, summaries) => {
            let batch = unsafe_row::decode(rows, schema, &to_arrow_schema(schema))?;
            summaries
                .iter_mut()
                .zip(batch.columns())
                .for_each(|(summary, keys)| summary.iter_mut().for_each(|summary| summary.add(keys)));
            Ok(())
        }
    })
}

impl Request {
    pub fn handle(self, upcalls: &Upcalls) -> Result<String> {
        match self {
            Self::OpenWriter { target, origin, records_changes } => reply(handles::register(Sink::Files(Box::new(
                RowWriter::new(target.unpack(upcalls)?, origin, records_changes)?,
            )))),
            Self::FinishWriter { sink } => match handles::take(sink)? {
                Sink::Files(writer) => reply(writer.finish()?),
                Sink::Keys(..) => Err(Error::misuse("This is no writer.")),
            },
            Self::OpenKeys { schema } => {
                let summaries = schema.fields.iter().map(|field| KeySummary::new(&field.data_type)).collect();
                reply(handles::register(Sink::Keys(schema, summaries)))
            }
            Self::FinishKeys { sink, columns } => match handles::take(sink)? {
                Sink::Keys(_, summaries) => {
                    let keys = summaries.into_iter().zip(columns);
                    reply(Predicate::And(
                        keys.filter_map(|(summary, (column, null_matches))| {
                            Some(summary?.into_predicate(&column, null_matches))
                        })
                        .collect(),
                    ))
                }
                Sink::Files(_) => Err(Error::misuse("This is no summary of keys.")),
            },
            Self::ChangeRows { target, task } => reply(task.run(&target.unpack(upcalls)?)?),
            Self::ReadPositions { store, without, only } => {
                let storage = store.storage(upcalls)?;
                let read = |vector: &Option<DeletionVector>| {
                    deletion_vector::read(vector.as_ref(), &*storage, &store.location)
                };
                reply(Positions(if only.is_some() { read(&only)? - read(&without)? } else { read(&without)? }))
            }
        }
    }
}
