//! Finds out whether a store would let two writers both win one version.

use std::collections::BTreeSet;

use bytes::Bytes;
use parking_lot::Mutex;
use uuid::Uuid;

use super::Storage;
use crate::protocol::Location;
use crate::{Error, ErrorClass, ErrorKind, Result};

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
    let create = || storage.create_if_absent(&probe, Bytes::from_static(b"\n"));
    let created_twice = create().and_then(|_| create());
    // A writer that may not delete can still commit.
    let _ = storage.delete_all(std::slice::from_ref(&probe));
    match created_twice {
        Ok(None) => {
            VERIFIED.lock().insert(store);
            Ok(())
        }
        Ok(Some(_)) => Err(Error::unsupported(
            ErrorClass::OCHRE_UNSAFE_COMMIT,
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
