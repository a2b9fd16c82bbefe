//! Table upkeep. A command is one request, which calls back into the JVM to have its jobs run.

use std::sync::Arc;

use ochre_core::Result;
use ochre_core::client::{Client, Engine};
use ochre_core::data::EngineFiles;
use ochre_core::jobs::{Cluster, Job, Shared, Task};
use ochre_core::operations::ddl::{self, CloneRequest, CloneSource, ConvertRequest, ParquetTable};
use ochre_core::operations::maintenance::{self, OptimizeRequest, RestoreRequest, VacuumRequest};
use ochre_core::protocol::Location;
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
        session: SessionSpec,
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
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Delta(SnapshotRef),
    Parquet { store: Store, table: ParquetTable },
}

#[derive(Deserialize)]
pub struct SessionSpec {
    store: Store,
    settings: Settings,
    engine: usize,
    files: usize,
    parallelism: usize,
}

impl SessionSpec {
    pub fn client(self, upcalls: &Upcalls) -> Result<Client> {
        let engine =
            Spark { upcall: upcalls.get(self.engine)?, files: upcalls.get(self.files)?, parallelism: self.parallelism };
        Ok(Client { table: self.store.table(upcalls)?, settings: self.settings, engine: Some(Arc::new(engine)) })
    }
}

struct Spark {
    upcall: Upcall,
    files: Upcall,
    parallelism: usize,
}

impl Cluster for Spark {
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
}

impl Engine for Spark {
    fn schemas(&self, files: &[&Location]) -> Result<Vec<StructType>> {
        self.upcall.json(&json!({"op": "schemas", "files": files}), &[])
    }

    fn cast(&self, texts: &[&str], data_type: &DataType) -> Result<Vec<Option<String>>> {
        let column = StructType { fields: vec![Field::new("value", data_type.clone())] };
        self.upcall.json(&json!({"op": "cast", "texts": texts, "column": column}), &[])
    }

    fn committed(&self, commit: Committed) -> Result<()> {
        self.upcall.json(&json!({"op": "committed", "commit": commit}), &[])
    }

    fn defers_checkpoint(&self, version: i64, id: &str, files: i64) -> Result<bool> {
        self.upcall.json(&json!({"op": "defersCheckpoint", "version": version, "id": id, "files": files}), &[])
    }
}

impl Request {
    pub fn handle(self, upcalls: &Upcalls) -> Result<String> {
        match self {
            Self::Run { session, command } => command.run(&session.client(upcalls)?, upcalls),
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
    fn run(self, client: &Client, upcalls: &Upcalls) -> Result<String> {
        match self {
            Self::Optimize { filter, request } => {
                reply(maintenance::optimize(client, &filter.bind(upcalls)?, &request)?)
            }
            Self::Purge { filter, predicates } => {
                reply(maintenance::purge(client, &filter.bind(upcalls)?, &predicates)?)
            }
            Self::Vacuum(request) => {
                let listed = maintenance::vacuum(client, &request)?.paths.into_iter().filter(|_| request.dry_run);
                reply(listed.map(|path| path.to_string()).collect::<Vec<_>>())
            }
            Self::Restore(request) => reply(maintenance::restore(client, &request)?),
            Self::Convert(request) => reply(ddl::convert(client, &request)?),
            Self::Clone { source, request } => {
                let source = match source {
                    Source::Delta(snapshot) => CloneSource::Delta(snapshot.get(upcalls)?),
                    Source::Parquet { store, table } => CloneSource::Parquet(store.table(upcalls)?, table),
                };
                reply(ddl::clone_table(client, &source, &request)?)
            }
            Self::Generate { mode } => reply(maintenance::generate(client, &mode)?),
            Self::Repair { dry_run } => reply(maintenance::repair(client, dry_run)?),
            Self::DropFeature { feature, truncates_history } => {
                reply(ddl::drop_feature(client, &feature, truncates_history)?)
            }
            Self::BeforeAlter { set, unset } => reply(ddl::before_alter(client, &set, &unset)?),
        }
    }
}
