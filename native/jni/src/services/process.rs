//! What concerns the whole process.

use ochre_core::Result;
use ochre_core::environment::Choices;
use ochre_core::protocol::Location;
use ochre_core::storage::cloud::CloudStorage;

use crate::decode::Call;
use crate::decode::values::map;
use crate::jvm::host::environment;
use crate::wire::{self, ByteCount, Empty};
use crate::{handles, memory};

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

    fn find_obstacle(&self, request: wire::FindObstacleRequest) -> Result<wire::OptionalText> {
        let wire::FindObstacleRequest { location, settings, is_forced } = request;
        let location = Location::from(location);
        let value = match CloudStorage::new(environment()?, &location, &map(settings)) {
            Ok(_) if is_forced => None,
            Ok(storage) => storage.reaches(&location)?.err(),
            Err(reason) => Some(reason),
        };
        Ok(wire::OptionalText { value })
    }

    fn measure_usage(&self, _: Empty) -> Result<wire::Usage> {
        let (environment, counts) =
            (environment()?, |own: &Choices| wire::Choices { taken: own.taken(), declined: own.declined() });
        Ok(wire::Usage {
            native_bytes: memory::used_bytes() as u64,
            cache_bytes: environment.cached_bytes() as u64,
            reads: counts(&environment.reads),
            writes: counts(&environment.writes),
        })
    }
}
