//! What concerns the whole process.

use std::time::Duration;

use ochre_core::Result;
use ochre_core::environment::Choices;
use ochre_core::protocol::Location;
use ochre_core::storage::NamedLogStore;
use ochre_core::storage::cloud::{CloudStorage, find_missing_region};

use crate::decode::Call;
use crate::decode::values::map;
use crate::jvm::host::environment;
use crate::wire::{self, ByteCount, Empty};
use crate::{handles, memory};

/// What runs in the background is optional, and Hadoop gives a shutdown hook 30 seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

impl wire::Process for Call {
    fn close(&self, handle: wire::Handle) -> Result<Empty> {
        handles::close(handle);
        Ok(Empty {})
    }

    fn set_cache_capacity(&self, ByteCount { bytes }: ByteCount) -> Result<Empty> {
        environment()?.set_cache_capacity(bytes as usize);
        Ok(Empty {})
    }

    fn set_memory_limit(&self, ByteCount { bytes }: ByteCount) -> Result<Empty> {
        memory::set_limit(bytes as usize);
        Ok(Empty {})
    }

    fn keep_no_freed_memory(&self, _: Empty) -> Result<Empty> {
        memory::keep_none_freed();
        Ok(Empty {})
    }

    fn choose_route(
        &self,
        wire::ChooseRouteRequest { location, native, is_forced }: wire::ChooseRouteRequest,
    ) -> Result<wire::RouteChoice> {
        let (location, mut settings) = (Location::from(location), map(native.settings));
        let region = find_missing_region(&location, &settings);
        settings.extend(region.clone());
        let obstacle =
            match CloudStorage::new(environment()?, &location, &settings, self.credentials(native.credentials)?) {
                Ok(_) if is_forced => None,
                Ok(storage) => storage.reaches(&location)?.err(),
                Err(reason) => Some(reason),
            };
        Ok(wire::RouteChoice {
            obstacle,
            found_settings: region.map(|(key, value)| wire::Entry { key, value }).into_iter().collect(),
        })
    }

    fn choose_log_store(
        &self,
        wire::ChooseLogStoreRequest { location, settings }: wire::ChooseLogStoreRequest,
    ) -> Result<wire::LogStoreChoice> {
        let settings = map(settings);
        let named = NamedLogStore::of(&settings, &Location::from(location));
        Ok(wire::LogStoreChoice {
            trusts_renames: named.as_ref().is_some_and(NamedLogStore::trusts_renames),
            needed_class: named.filter(NamedLogStore::is_needed).map(|named| named.class.into()),
        })
    }

    fn await_background(&self, _: Empty) -> Result<Empty> {
        environment()?.await_background(LONGEST_WAIT);
        Ok(Empty {})
    }

    fn measure_usage(&self, _: Empty) -> Result<wire::Usage> {
        let (environment, counts) =
            (environment()?, |own: &Choices| wire::Choices { taken: own.taken(), declined: own.declined() });
        Ok(wire::Usage {
            native_bytes: memory::used_bytes() as u64,
            cache_bytes: environment.cached_bytes() as u64,
            reads: counts(&environment.reads),
            writes: counts(&environment.writes),
            scans: counts(&environment.scans),
            copies: counts(&environment.copies),
            patches: counts(&environment.patches),
            row_conflicts: counts(&environment.row_conflicts),
        })
    }
}
