//! An engine that runs the core's tasks and hears of its commits, but has no SQL.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ochre_core::client::{Client, Engine};
use ochre_core::data::{EngineFiles, EngineRows, EngineWriter, FileColumns, FileFormat};
use ochre_core::jobs::{self, Job, Task};
use ochre_core::protocol::schema::{DataType, StructType};
use ochre_core::protocol::{Location, to_json};
use ochre_core::transaction::Committed;
use ochre_core::{Error, Result, Table};
use parking_lot::Mutex;

/// A reader that finds no row in any file.
struct NoFiles;

impl EngineFiles for NoFiles {
    fn read(&self, _: &Location, _: u64, _: &FileColumns) -> Result<EngineRows> {
        Ok(Box::new(std::iter::empty()))
    }

    fn create(&self, _: &Location, _: &StructType, _: FileFormat) -> Result<Box<dyn EngineWriter>> {
        Err(Error::misuse("The core writes every file of these tests."))
    }
}

/// Runs tasks from their JSON, as a cluster does. `meddle` comes first, and gets the task's count.
struct Cluster<F> {
    table: Table,
    source: Option<Table>,
    started: AtomicUsize,
    meddle: F,
    versions: Arc<Mutex<Vec<i64>>>,
}

impl<F: Fn(usize) -> Result<()>> jobs::Cluster for Cluster<F> {
    fn parallelism(&self) -> usize {
        2
    }

    fn run(&self, job: &Job) -> Result<Vec<String>> {
        let run = |task: &Task| {
            (self.meddle)(self.started.fetch_add(1, Ordering::Relaxed))?;
            let task: Task = serde_json::from_str(&to_json(task)).unwrap();
            task.run(
                serde_json::from_str(&to_json(&job.shared)).unwrap(),
                self.table.clone().into(),
                self.source.clone(),
            )
            .map(|(result, _)| result)
        };
        job.tasks.iter().map(run).collect()
    }

    fn files(&self) -> Arc<dyn EngineFiles> {
        Arc::new(NoFiles)
    }
}

impl<F: Fn(usize) -> Result<()>> Engine for Cluster<F> {
    fn schemas(&self, _: &[&Location]) -> Result<Vec<StructType>> {
        Err(Error::misuse("These tests convert nothing."))
    }

    fn cast(&self, _: &[&str], _: &DataType) -> Result<Vec<Option<String>>> {
        Err(Error::misuse("These tests convert nothing."))
    }

    fn columns_in(&self, _: &str) -> Result<Vec<Vec<String>>> {
        Err(Error::misuse("These tests have no SQL."))
    }

    fn forget_app_version(&self) -> Result<()> {
        Err(Error::misuse("These tests have no session."))
    }

    fn defers_checkpoint(&self, _: i64, _: &str, _: i64) -> Result<bool> {
        Ok(false)
    }

    fn committed(&self, commit: Committed, _: ochre_core::transaction::Summary) -> Result<()> {
        self.versions.lock().push(commit.version);
        Ok(())
    }
}

pub fn on_cluster(
    client: Client,
    source: Option<&Table>,
    meddle: impl Fn(usize) -> Result<()> + Send + Sync + 'static,
) -> Client {
    let cluster = Cluster {
        table: client.table.clone(),
        source: source.cloned(),
        started: 0.into(),
        meddle,
        versions: Arc::default(),
    };
    Client { engine: Some(Arc::new(cluster)), ..client }
}

/// A client, and the versions that it goes on to commit.
pub fn overheard(client: Client) -> (Client, Arc<Mutex<Vec<i64>>>) {
    let (table, versions) = (client.table.clone(), Arc::<Mutex<_>>::default());
    let cluster = Cluster { table, source: None, started: 0.into(), meddle: |_| Ok(()), versions: versions.clone() };
    (Client { engine: Some(Arc::new(cluster)), ..client }, versions)
}
