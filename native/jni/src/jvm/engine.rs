//! A Spark session as the core's engine, and its test of partitions.

use std::sync::Arc;

use ochre_core::Result;
use ochre_core::client::Engine;
use ochre_core::data::EngineFiles;
use ochre_core::jobs::{Cluster, Job};
use ochre_core::protocol::Location;
use ochre_core::protocol::schema::{DataType, Field, StructType};
use ochre_core::skipping::{PartitionTest, PartitionTuple};
use ochre_core::transaction::{Committed, Summary};

use crate::encode;
use crate::wire::{self, pack};

pub struct Spark {
    pub engine: wire::Engine,
    pub files: Arc<dyn EngineFiles>,
    pub parallelism: usize,
}

impl Cluster for Spark {
    fn parallelism(&self) -> usize {
        self.parallelism
    }

    fn run(&self, Job { description, shared, needs, tasks }: &Job) -> Result<Vec<String>> {
        let (needs, tasks) = (needs.as_ref().map(encode::needs), tasks.iter().map(pack).collect());
        Ok(self
            .engine
            .run_job(wire::Job { description: description.clone(), needs, shared: pack(shared), tasks })?
            .values)
    }

    fn files(&self) -> Arc<dyn EngineFiles> {
        self.files.clone()
    }
}

impl Engine for Spark {
    fn schemas(&self, files: &[&Location]) -> Result<Vec<StructType>> {
        let values = files.iter().map(|file| Location::clone(file).into()).collect();
        self.engine
            .read_schemas(wire::Texts { values })?
            .values
            .iter()
            .map(|schema| StructType::parse(schema))
            .collect()
    }

    fn cast(&self, texts: &[&str], data_type: &DataType) -> Result<Vec<Option<String>>> {
        let column = StructType { fields: vec![Field::new("value", data_type.clone())] }.to_json();
        let texts = texts.iter().map(ToString::to_string).collect();
        Ok(self
            .engine
            .cast_texts(wire::CastTextsRequest { texts, column })?
            .values
            .into_iter()
            .map(|text| text.value)
            .collect())
    }

    fn columns_in(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        Ok(self
            .engine
            .find_columns(wire::Text { value: sql.into() })?
            .paths
            .into_iter()
            .map(|path| path.names)
            .collect())
    }

    fn forget_app_version(&self) -> Result<()> {
        self.engine.forget_app_version(wire::Empty {}).map(drop)
    }

    fn committed(&self, commit: Committed, Summary { operation, metrics, changes_definition }: Summary) -> Result<()> {
        let (version, retries, metrics) = (commit.version, commit.retries as i64, encode::entries(metrics));
        self.engine.committed(wire::Commit { version, retries, operation, metrics, changes_definition }).map(drop)
    }

    fn defers_compaction(&self, version: i64) -> Result<bool> {
        Ok(self.engine.defers_compaction(wire::Number { value: version })?.value)
    }

    fn defers_checkpoint(&self, version: i64, table_id: &str, estimated_files: i64) -> Result<bool> {
        Ok(self
            .engine
            .defers_checkpoint(wire::DueCheckpoint { version, table_id: table_id.into(), estimated_files })?
            .value)
    }
}

impl PartitionTest for wire::PartitionTest {
    fn matches(&self, partitions: &[PartitionTuple]) -> Result<Vec<bool>> {
        Ok(self
            .test(wire::Partitions { partitions: partitions.iter().cloned().map(encode::partition).collect() })?
            .passes)
    }
}
