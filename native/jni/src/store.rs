//! The parts of a request that name a place, a snapshot or a filter.

use std::sync::Arc;

use ochre_core::protocol::actions::{Metadata, Protocol};
use ochre_core::protocol::{Definition, Location};
use ochre_core::skipping::{Filter, PartitionTest, PartitionTuple, Predicate};
use ochre_core::snapshot::{Snapshot, Table};
use ochre_core::storage::cloud::{CloudStorage, HadoopSettings, Reason};
use ochre_core::storage::{LocalStorage, Storage};
use ochre_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::host::environment;
use crate::host_storage::HostStorage;
use crate::routed::Routed;
use crate::upcall::{Upcall, Upcalls};

/// A location and the way to it.
#[derive(Deserialize)]
pub struct Store {
    pub location: Location,
    route: Route,
    /// The upcall that serves whatever the route does not.
    hadoop: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Route {
    Local { umask: u32 },
    Cloud(HadoopSettings),
    Hadoop,
}

/// Why a cloud store has to be left to Hadoop, if it has. Unless `is_forced`, failing to reach it is a reason.
pub fn obstacle(location: &Location, settings: &HadoopSettings, is_forced: bool) -> Result<Option<Reason>> {
    match CloudStorage::new(environment()?, location, settings) {
        Ok(_) if is_forced => Ok(None),
        Ok(storage) => storage.reaches(location).map(Result::err),
        Err(reason) => Ok(Some(reason)),
    }
}

impl Store {
    pub fn storage(&self, upcalls: &Upcalls) -> Result<Arc<dyn Storage>> {
        let hadoop = HostStorage::new(upcalls.get(self.hadoop)?);
        Ok(match &self.route {
            Route::Hadoop => Arc::new(hadoop),
            Route::Local { umask } => Arc::new(Routed {
                native: LocalStorage { umask: Some(*umask) },
                holds: |_, file| file.scheme() == "file",
                hadoop,
            }),
            Route::Cloud(settings) => {
                let native = CloudStorage::new(environment()?, &self.location, settings)
                    .map_err(|reason| Error::storage("reach", &self.location, reason))?;
                Arc::new(Routed { native, holds: CloudStorage::holds, hadoop })
            }
        })
    }

    pub fn table(&self, upcalls: &Upcalls) -> Result<Table> {
        Ok(Table::new(environment()?, self.storage(upcalls)?, self.location.clone()))
    }
}

/// A version that the JVM has been told of. It holds nothing here, so there is nothing to close.
#[derive(Deserialize)]
pub struct SnapshotRef {
    store: Store,
    version: i64,
    id: String,
}

impl SnapshotRef {
    pub fn get(&self, upcalls: &Upcalls) -> Result<Snapshot> {
        self.store.table(upcalls)?.pinned(self.version, &self.id)
    }
}

/// A definition that the JVM carries around without looking inside.
#[derive(Serialize, Deserialize)]
pub struct PackedDefinition(pub Protocol, pub Metadata);

impl PackedDefinition {
    pub fn of(table: &Definition) -> Self {
        Self(table.protocol.clone(), table.metadata.clone())
    }

    pub fn unpack(self) -> Result<Arc<Definition>> {
        Definition::new(self.0, self.1).map(Arc::new)
    }
}

#[derive(Deserialize)]
pub struct FilterSpec {
    predicate: Predicate,
    partitions: Option<usize>,
}

impl FilterSpec {
    pub fn bind(self, upcalls: &Upcalls) -> Result<Filter> {
        let test = self.partitions.map(|upcall| upcalls.get(upcall)).transpose()?;
        Ok(Filter { predicate: self.predicate, partitions: test.map(|upcall| Arc::new(upcall) as _) })
    }
}

impl PartitionTest for Upcall {
    fn matches(&self, partitions: &[PartitionTuple]) -> Result<Vec<bool>> {
        self.json(&partitions, &[])
    }
}
