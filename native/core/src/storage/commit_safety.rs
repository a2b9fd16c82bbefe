//! Reasons not to write: a store or a setup in which two writers could both win one version.

use std::collections::BTreeSet;

use bytes::Bytes;
use parking_lot::Mutex;
use uuid::Uuid;

use super::Storage;
use crate::protocol::{Location, Options};
use crate::{Error, ErrorClass, ErrorKind, Result};

const UNSAFE: ErrorClass = ErrorClass::OCHRE_UNSAFE_COMMIT;
const PROBE_SENDS: usize = 4;

/// delta-spark's own log stores that keep nothing outside the table, so that none is bypassed.
const SELF_CONTAINED_LOG_STORES: [&str; 5] =
    ["HDFSLogStore", "LocalLogStore", "S3SingleDriverLogStore", "AzureLogStore", "GCSLogStore"];

/// Endpoints and buckets that this process has seen refuse a second create.
static VERIFIED: Mutex<BTreeSet<(String, String)>> = Mutex::new(BTreeSet::new());

/// Fails unless the store at `endpoint` refuses to create one name twice. Asks once a process.
pub fn check_creates_exclusively(storage: &dyn Storage, root: &Location, endpoint: &str) -> Result<()> {
    let store = (endpoint.to_string(), root.authority().to_string());
    if VERIFIED.lock().contains(&store) {
        return Ok(());
    }
    // Readers of the log pass over hidden names.
    let probe = root.join(&format!("_delta_log/.probe-{}", Uuid::new_v4()));
    let create = || {
        let send = || storage.create_if_absent(&probe, Bytes::from_static(b"\n"));
        let is_unknown = |outcome: &Result<bool>| matches!(outcome, Err(e) if e.kind == ErrorKind::UnknownOutcome);
        (1..PROBE_SENDS).fold(send(), |outcome, _| if is_unknown(&outcome) { send() } else { outcome })
    };
    let created_twice = create().and_then(|_| create());
    // A writer that may not delete can still commit.
    let _ = storage.delete(&probe);
    match created_twice {
        Ok(false) => {
            VERIFIED.lock().insert(store);
            Ok(())
        }
        Ok(true) => Err(Error::unsupported(
            UNSAFE,
            format!(
                "The store of {root} ignores If-None-Match, so one writer could overwrite another's commit. \
                 Ochre can read this table, and will not write to it."
            ),
        )),
        Err(error) if error.kind == ErrorKind::UnknownOutcome => {
            Err(Error::storage("make a conditional put below", root, error.message))
        }
        Err(error) => Err(error),
    }
}

/// Fails if `log_stores`, the `spark.delta.logStore.*` settings without that prefix, choose one for
/// this table through which other writers take turns.
pub(crate) fn check_no_log_store_is_bypassed(log_stores: &Options, root: &Location) -> Result<()> {
    let names = [format!("{}.impl", root.scheme()), "class".into()];
    let Some((name, class)) = names.iter().find_map(|name| Some((name, log_stores.get(name)?.trim()))) else {
        return Ok(());
    };
    let own = class.strip_prefix("io.delta.storage.").or(class.strip_prefix("org.apache.spark.sql.delta.storage."));
    if own.is_some_and(|own| SELF_CONTAINED_LOG_STORES.contains(&own)) {
        return Ok(());
    }
    let message = format!(
        "spark.delta.logStore.{name} is {class}, which Ochre would bypass: its commits to {root} could overwrite \
         or be overwritten by those of writers that use it. Once no writer of the table does, remove the setting."
    );
    Err(Error::unsupported(UNSAFE, message))
}
