//! Every request is `{"<area>": {"<name>": {…}}}`, and is answered with JSON.

mod read;
mod stream;
pub mod task;
mod transaction;
mod upkeep;

use ochre_core::protocol::{Location, from_json, to_json};
use ochre_core::skipping::MAX_PREDICATE_DEPTH;
use ochre_core::storage::cloud::HadoopSettings;
use ochre_core::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::handles::{self, Handle};
use crate::host::environment;
use crate::upcall::Upcalls;
use crate::{memory, store};

/// A level of a predicate is two of JSON.
const MAX_REQUEST_DEPTH: usize = 2 * MAX_PREDICATE_DEPTH + 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    Process(ProcessRequest),
    Read(read::Request),
    Stream(stream::Request),
    Task(task::Request),
    Transaction(transaction::Request),
    Upkeep(upkeep::Request),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum ProcessRequest {
    Close { handle: Handle },
    SetCacheCapacity { bytes: usize },
    SetMemoryLimit { bytes: usize },
    StorageObstacle { location: Location, settings: HadoopSettings, is_forced: bool },
    Usage {},
}

pub fn handle(request: &[u8], upcalls: &Upcalls) -> Result<String> {
    match from_json(request, MAX_REQUEST_DEPTH).map_err(Error::misuse)? {
        Request::Process(ProcessRequest::Close { handle }) => {
            handles::close(handle);
            done()
        }
        Request::Process(ProcessRequest::SetCacheCapacity { bytes }) => {
            environment()?.set_cache_capacity(bytes);
            done()
        }
        Request::Process(ProcessRequest::SetMemoryLimit { bytes }) => {
            memory::set_limit(bytes);
            done()
        }
        Request::Process(ProcessRequest::StorageObstacle { location, settings, is_forced }) => {
            reply(store::obstacle(&location, &settings, is_forced)?)
        }
        Request::Process(ProcessRequest::Usage {}) => reply(json!({
            "nativeBytes": memory::used_bytes(),
            "nativeCacheBytes": environment()?.cached_bytes(),
            "nativeRead": environment()?.reads,
            "nativeWrite": environment()?.writes,
        })),
        Request::Read(request) => request.handle(upcalls),
        Request::Stream(request) => request.handle(upcalls),
        Request::Task(request) => request.handle(upcalls),
        Request::Transaction(request) => request.handle(upcalls),
        Request::Upkeep(request) => request.handle(upcalls),
    }
}

fn reply(value: impl Serialize) -> Result<String> {
    Ok(to_json(&value))
}

fn done() -> Result<String> {
    reply(())
}
