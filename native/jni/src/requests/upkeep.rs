//! Table upkeep. A command is one request, which calls back into the JVM to have its jobs run.

use std::sync::Arc;

use ochre_core::Result;
use ochre_core::data::EngineFiles;
use ochre_core::operations::clone::{CloneRequest, CloneSource};
use ochre_core::operations::convert::{ConvertRequest, ParquetTable, PlainFile};
use ochre_core::operations::jobs::{Job, Shared, Task};
use ochre_core::operations::optimize::OptimizeRequest;
use ochre_core::operations::restore::RestoreRequest;
use ochre_core::operations::upkeep::{Engine, Upkeep};
use ochre_core::operations::vacuum::VacuumRequest;
use ochre_core::protocol::actions::Properties;
use ochre_core::protocol::schema::{DataType, Field, StructType};
use ochre_core::protocol::to_json;
use ochre_core::transaction::{Committed, Settings};
use serde::Deserialize;
use serde_json::json;

use super::reply;
use crate::engine_files::SparkFiles;
use crate::store::{FilterSpec, SnapshotRef, Store};
use crate::upcall::{Upcall, Upcalls};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    Run {
        store: Store,
        settings: Settings,
        engine: usize,
        files: usize,
        parallelism: usize,
        command: Box<Command>,
    },
    /// One task of a job, on an executor.
    RunTask {
        store: Store,
        source: Option<Store>,
        shared: Box<Shared>,
        files: usize,
        task: Task,
        number: u32,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Command {
    Optimize { filter: FilterSpec, request: OptimizeRequest },
    Purge { filter: FilterSpec, predicates: Vec<String> },
    Vacuum(VacuumRequest),
    Restore(RestoreRequest),
    Convert(ConvertRequest),
    Clone { source: Source, request: CloneRequest },
    Generate { mode: String },
    Repair { dry_run: bool },
    DropFeature { feature: String, truncates_history: bool },
    BeforeAlter { set: Properties, unset: Vec<String> },
    AfterCommit { version: i64 },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Delta(SnapshotRef),
    Parquet { store: Store, table: ParquetTable },
}

struct Spark {
    upcall: Upcall,
    files: Upcall,
    parallelism: usize,
}

impl Engine for Spark {
    fn parallelism(&self) -> usize {
        self.parallelism
    }

    fn run(&self, job: &Job) -> Result<Vec<String>> {
        let tasks: Vec<String> = job.tasks.iter().map(to_json).collect();
        let request = json!({"op": "run", "description": job.description, "shared": to_json(&job.shared), "needs": job.needs, "tasks": tasks});
        self.upcall.json(&request, &[])
    }

    fn files(&self) -> Arc<dyn EngineFiles> {
        Arc::new(SparkFiles(self.files.clone()))
    }

    fn schemas(&self, files: &[&PlainFile]) -> Result<Vec<StructType>> {
        self.upcall.json(&json!({"op": "schemas", "files": files}), &[])
    }

    fn cast(&self, texts: &[&str], data_type: &DataType) -> Result<Vec<Option<String>>> {
        let column = StructType { fields: vec![Field::new("value", data_type.clone())] };
        self.upcall.json(&json!({"op": "cast", "texts": texts, "column": column}), &[])
    }

    fn committed(&self, commit: Committed, id: &str) -> Result<()> {
        self.upcall.json(&json!({"op": "committed", "commit": commit, "id": id}), &[])
    }
}

impl Request {
    pub fn handle(self, upcalls: &Upcalls) -> Result<String> {
        match self {
            Self::Run { store, settings, engine, files, parallelism, command } => {
                let engine = Arc::new(Spark { upcall: upcalls.get(engine)?, files: upcalls.get(files)?, parallelism });
                command.run(&Upkeep { table: store.table(upcalls)?, settings, engine: Some(engine) }, upcalls)
            }
            Self::RunTask { store, source, shared, files, task, number } => {
                let source = source.map(|source| source.table(upcalls)).transpose()?;
                task.run(
                    *shared,
                    store.table(upcalls)?,
                    source,
                    Some(Arc::new(SparkFiles(upcalls.get(files)?))),
                    number,
                )
            }
        }
    }
}

impl Command {
    fn run(self, upkeep: &Upkeep, upcalls: &Upcalls) -> Result<String> {
        match self {
            Self::Optimize { filter, request } => reply(upkeep.optimize(&filter.bind(upcalls)?, &request)?),
            Self::Purge { filter, predicates } => reply(upkeep.purge(&filter.bind(upcalls)?, &predicates)?),
            Self::Vacuum(request) => {
                let listed = upkeep.vacuum(&request)?.paths.into_iter().filter(|_| request.dry_run);
                reply(listed.map(|path| path.to_string()).collect::<Vec<_>>())
            }
            Self::Restore(request) => reply(upkeep.restore(&request)?),
            Self::Convert(request) => reply(upkeep.convert(&request)?),
            Self::Clone { source, request } => {
                let source = match source {
                    Source::Delta(snapshot) => CloneSource::Delta(snapshot.get(upcalls)?),
                    Source::Parquet { store, table } => CloneSource::Parquet(store.table(upcalls)?, table),
                };
                reply(upkeep.clone_table(&source, &request)?)
            }
            Self::Generate { mode } => reply(upkeep.generate(&mode)?),
            Self::Repair { dry_run } => reply(upkeep.repair(dry_run)?),
            Self::DropFeature { feature, truncates_history } => {
                reply(upkeep.drop_feature(&feature, truncates_history)?)
            }
            Self::BeforeAlter { set, unset } => reply(upkeep.before_alter(&set, &unset)?),
            Self::AfterCommit { version } => reply(upkeep.after_commit(version)?),
        }
    }
}
