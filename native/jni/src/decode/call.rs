//! The parts of a request that name objects of the JVM: places, snapshots, filters and sessions.

use std::sync::Arc;

use ochre_core::data::EngineFiles;
use ochre_core::protocol::Location;
use ochre_core::skipping::Filter;
use ochre_core::storage::cloud::CloudStorage;
use ochre_core::storage::{LocalStorage, Storage};
use ochre_core::{Client, Error, Result, Snapshot, Table};

use super::predicate::predicate;
use super::routed::Routed;
use super::values::{map, settings};
use crate::jvm::host::environment;
use crate::jvm::{HostStorage, Spark, SparkQueries};
use crate::object::JvmObject;
use crate::wire::route::SealedValue as Route;
use crate::wire::{self, chosen};

/// One call from the jar. It serves every service of the schema.
pub struct Call {
    /// The objects that its request names by position.
    pub lent: Vec<JvmObject>,
}

impl Call {
    fn object(&self, wire::Upcall { position }: wire::Upcall) -> Result<JvmObject> {
        self.lent
            .get(position as usize)
            .cloned()
            .ok_or_else(|| Error::misuse("The request names an object that it has not lent."))
    }

    pub fn place(&self, wire::Store { location, route, hadoop }: wire::Store) -> Result<(Arc<dyn Storage>, Location)> {
        let (location, hadoop) = (Location::from(location), HostStorage::new(self.object(hadoop)?));
        let storage: Arc<dyn Storage> = match chosen(route.sealed_value)? {
            Route::Hadoop(_) => Arc::new(hadoop),
            Route::Local(wire::LocalRoute { umask }) => Arc::new(Routed {
                native: LocalStorage { umask: Some(umask) },
                holds: |_, file| file.scheme() == "file",
                hadoop,
            }),
            Route::Cloud(wire::CloudRoute { settings }) => {
                let native = CloudStorage::new(environment()?, &location, &map(settings))
                    .map_err(|reason| Error::storage("reach", &location, reason))?;
                Arc::new(Routed { native, holds: CloudStorage::holds, hadoop })
            }
        };
        Ok((storage, location))
    }

    pub fn table(&self, store: wire::Store) -> Result<Table> {
        let (storage, root) = self.place(store)?;
        Ok(Table::new(environment()?, storage, root))
    }

    pub fn snapshot(&self, wire::SnapshotRef { store, version, table_id }: wire::SnapshotRef) -> Result<Snapshot> {
        self.table(store)?.pinned(version, &table_id)
    }

    pub fn filter(&self, wire::Filter { predicate: terms, partitions }: wire::Filter) -> Result<Filter> {
        let test = partitions.map(|upcall| self.object(upcall)).transpose()?;
        Ok(Filter {
            predicate: predicate(terms)?,
            partitions: test.map(|test| Arc::new(wire::PartitionTest(test)) as _),
        })
    }

    pub fn files(&self, files: wire::Upcall) -> Result<Arc<dyn EngineFiles>> {
        Ok(Arc::new(wire::EngineFiles(self.object(files)?)))
    }

    pub fn client(&self, client: wire::Client) -> Result<Client> {
        let wire::Client { store, settings: given, engine, files, parallelism } = client;
        let engine = Spark {
            engine: wire::Engine(self.object(engine)?),
            files: self.files(files)?,
            parallelism: parallelism as usize,
        };
        Ok(Client { table: self.table(store)?, settings: settings(given), engine: Some(Arc::new(engine)) })
    }

    pub fn queries(&self, queries: wire::Upcall) -> Result<SparkQueries> {
        Ok(SparkQueries::new(wire::Queries(self.object(queries)?)))
    }
}
