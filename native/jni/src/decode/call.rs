//! The parts of a request that name objects of the JVM: places, snapshots, filters and sessions.

use std::sync::Arc;

use ochre_core::data::{DEFAULT_TASK_BYTES, EngineFiles};
use ochre_core::jobs::TaskPlace;
use ochre_core::protocol::Location;
use ochre_core::protocol::from_json;
use ochre_core::skipping::Filter;
use ochre_core::storage::cloud::{CloudStorage, CredentialSource};
use ochre_core::storage::{LocalStorage, Storage};
use ochre_core::unity::{ManagedTable, Unity};
use ochre_core::{Client, Error, Result, Snapshot, Table};

use super::predicate::predicate;
use super::routed::Routed;
use super::values::{map, settings};
use crate::jvm::host::environment;
use crate::jvm::{HostCredentials, HostStorage, Spark, SparkQueries};
use crate::object::JvmObject;
use crate::wire::route::SealedValue as Route;
use crate::wire::{self, chosen};

/// One call from the jar. It serves every service of the schema.
pub struct Call {
    /// The objects that its request names by position.
    pub lent: Vec<JvmObject>,
}

pub fn unity(connection: Vec<wire::Entry>) -> Result<Unity> {
    Unity::new(environment()?, &map(connection))
}

pub fn catalog_table(wire::CatalogTable { connection, packed }: wire::CatalogTable) -> Result<ManagedTable> {
    Ok(ManagedTable { unity: unity(connection)?, entry: from_json(packed.as_bytes(), 8).map_err(Error::misuse)? })
}

impl Call {
    fn object(&self, wire::Upcall { position }: wire::Upcall) -> Result<JvmObject> {
        self.lent
            .get(position as usize)
            .cloned()
            .ok_or_else(|| Error::misuse("The request names an object that it has not lent."))
    }

    pub fn place(
        &self,
        wire::Store { location, route, hadoop, .. }: wire::Store,
    ) -> Result<(Arc<dyn Storage>, Location)> {
        let (location, hadoop) = (Location::from(location), self.object(hadoop)?);
        let storage: Arc<dyn Storage> = match chosen(route.sealed_value)? {
            Route::Hadoop(wire::HadoopRoute { is_distant }) => Arc::new(HostStorage::new(hadoop, is_distant)),
            Route::Local(wire::LocalRoute { umask }) => Arc::new(Routed {
                native: LocalStorage { umask: Some(umask) },
                holds: |_, file| file.scheme() == "file",
                hadoop: HostStorage::new(hadoop, false),
            }),
            Route::Cloud(wire::CloudRoute { settings, credentials }) => {
                let native =
                    CloudStorage::new(environment()?, &location, &map(settings), self.credentials(credentials)?)
                        .map_err(|reason| Error::storage("reach", &location, reason))?;
                Arc::new(Routed { native, holds: CloudStorage::holds, hadoop: HostStorage::new(hadoop, true) })
            }
        };
        Ok((storage, location))
    }

    pub fn credentials(&self, source: Option<wire::CredentialSource>) -> Result<Option<Arc<dyn CredentialSource>>> {
        let Some(wire::CredentialSource { number, provider }) = source else { return Ok(None) };
        Ok(Some(Arc::new(HostCredentials {
            number,
            provider: wire::CredentialProvider(self.object(provider)?.for_any_thread()),
        })))
    }

    pub fn table(&self, mut store: wire::Store) -> Result<Table> {
        let managed = store.in_catalog.take().map(catalog_table).transpose()?.filter(|it| it.entry.has_managed_commits);
        let log_store = store.log_store.map(|upcall| self.object(upcall)).transpose()?;
        let (storage, root) = self.place(store)?;
        let mut table = Table::new(environment()?, storage, root);
        table.log.log_store = log_store.map(|object| Arc::new(wire::LogStore(object.for_any_thread())) as _);
        Ok(managed.into_iter().fold(table, |table, managed| table.managed_by(Arc::new(managed))))
    }

    pub fn task_place(
        &self,
        wire::TaskPlace { store, files, number, memory, threads }: wire::TaskPlace,
    ) -> Result<TaskPlace> {
        let memory = memory.map_or(DEFAULT_TASK_BYTES, |bytes| bytes as usize);
        Ok(TaskPlace {
            table: self.table(store)?,
            engine_files: Some(self.files(files)?),
            number,
            memory,
            threads: threads as usize,
        })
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
        let wire::Client { store, settings: given, engine, files, parallelism, just_listed } = client;
        let just_listed = just_listed.map(|snapshot| self.snapshot(snapshot)).transpose()?.into();
        let engine = Spark {
            engine: wire::Engine(self.object(engine)?),
            files: self.files(files)?,
            parallelism: parallelism as usize,
        };
        Ok(Client { table: self.table(store)?, settings: settings(given), engine: Some(Arc::new(engine)), just_listed })
    }

    pub fn queries(&self, queries: wire::Upcall) -> Result<SparkQueries> {
        Ok(SparkQueries::new(wire::Queries(self.object(queries)?)))
    }
}
