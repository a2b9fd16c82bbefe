//! Fetches what an engine's own reader will need of its next files, with many requests at a time.

use bytes::Bytes;
use roaring::RoaringTreemap;

use super::deletion_vector;
use crate::environment::Environment;
use crate::protocol::Location;
use crate::protocol::actions::DeletionVector;
use crate::storage::{REQUESTS_AT_ONCE, SMALL_FILE_BYTES, Storage};
use crate::{ErrorKind, Result};

const MAX_BYTES_AHEAD: u64 = 16 << 20;

/// A file that an engine is going to read.
pub struct Upcoming {
    /// Where it is and how long, unless the engine wants to fetch it itself.
    pub file: Option<(Location, u64)>,
    /// The rows to leave out.
    pub without: Option<DeletionVector>,
    /// The only rows to read.
    pub only: Option<DeletionVector>,
}

/// What was fetched for an [`Upcoming`].
pub struct Ahead {
    /// The whole file, if it is small and the store is distant.
    pub content: Option<Bytes>,
    /// Those to leave out, or with `only`, those to read.
    pub positions: RoaringTreemap,
}

/// Fetches for as many of the first files as are worth asking for at once, which is at least one.
pub fn read_ahead(
    environment: &Environment,
    storage: &dyn Storage,
    root: &Location,
    files: &[Upcoming],
) -> Result<Vec<Ahead>> {
    let (count, mut bytes) = (if storage.is_distant() { REQUESTS_AT_ONCE } else { 1 }, 0);
    let is_small = |(_, size): &&(Location, u64)| storage.is_distant() && *size <= SMALL_FILE_BYTES;
    let has_room = |next: &&Upcoming| {
        bytes += next.file.iter().filter(is_small).map(|(_, size)| size).sum::<u64>();
        bytes <= MAX_BYTES_AHEAD
    };
    environment.map(count, files.iter().take(count).take_while(has_room), |next| {
        let content = match next.file.iter().find(is_small).map(|(file, size)| storage.read_range(file, 0..*size)) {
            Some(Err(error)) if error.kind == ErrorKind::Interrupted => return Err(error),
            // What is wrong with a file, and whether that may be ignored, is for the engine's reader to say.
            fetched => fetched.and_then(Result::ok).filter(|content| content.ends_with(b"PAR1")),
        };
        let read = |vector: &Option<DeletionVector>| deletion_vector::read(vector.as_ref(), storage, root);
        let without = read(&next.without)?;
        Ok(Ahead { content, positions: if next.only.is_some() { read(&next.only)? - without } else { without } })
    })
}
