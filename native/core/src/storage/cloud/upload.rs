//! Sends a small file in one request and a large one in parts, while it is being written.

use std::collections::VecDeque;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::CloudStorage;
use crate::protocol::Location;
use crate::storage::Upload;
use crate::{Error, Result};

/// All parts but the last have this size, as some stores demand.
const PART_BYTES: usize = 16 << 20;
/// S3's limit.
const MAX_PARTS: usize = 10_000;
const PARTS_IN_FLIGHT: usize = 2;
/// A task may have thousands of files open. Past this much in the process, paused ones wait on disk.
const MAX_PAUSED_BYTES: usize = 128 << 20;
const ABORT_TIMEOUT: Duration = Duration::from_secs(10);

static PAUSED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The bytes that do not fill a part yet. The earlier ones may be on disk.
#[derive(Default)]
struct Unsent {
    spill_file: Option<PathBuf>,
    spilled: usize,
    recent: Vec<u8>,
    /// This file's share of [`PAUSED_BYTES`].
    counted: usize,
}

impl Unsent {
    fn len(&self) -> usize {
        self.spilled + self.recent.len()
    }

    /// Counts what is in memory, and returns the process's total.
    fn count(&mut self) -> usize {
        PAUSED_BYTES.fetch_add(self.recent.capacity(), Relaxed);
        PAUSED_BYTES.fetch_sub(std::mem::replace(&mut self.counted, self.recent.capacity()), Relaxed);
        PAUSED_BYTES.load(Relaxed)
    }

    fn spill(&mut self) -> io::Result<()> {
        let is_new = self.spill_file.is_none();
        let name = || std::env::temp_dir().join(format!("ochre-upload-{}", Uuid::new_v4()));
        let path = self.spill_file.get_or_insert_with(name);
        OpenOptions::new().append(true).create_new(is_new).mode(0o600).open(path)?.write_all(&self.recent)?;
        self.spilled += std::mem::take(&mut self.recent).len();
        self.count();
        Ok(())
    }

    fn into_bytes(mut self) -> io::Result<Vec<u8>> {
        let Some(path) = &self.spill_file else { return Ok(std::mem::take(&mut self.recent)) };
        let mut bytes = fs::read(path)?;
        if bytes.len() != self.spilled {
            return Err(io::Error::other(format!("{} changed meanwhile", path.display())));
        }
        bytes.append(&mut self.recent);
        Ok(bytes)
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        PAUSED_BYTES.fetch_sub(self.counted, Relaxed);
        let _ = self.spill_file.as_ref().map(fs::remove_file);
    }
}

pub(super) struct CloudUpload {
    storage: CloudStorage,
    file: Location,
    key: Path,
    unsent: Unsent,
    /// Present from the first part until the upload is complete.
    multipart: Option<Box<dyn MultipartUpload>>,
    parts: usize,
    in_flight: VecDeque<JoinHandle<object_store::Result<()>>>,
    /// After a failure some bytes are lost, so the file must never be finished.
    failure: Option<Error>,
}

impl CloudUpload {
    pub fn new(storage: CloudStorage, file: Location, key: Path) -> Self {
        let (unsent, in_flight) = Default::default();
        Self { storage, file, key, unsent, multipart: None, parts: 0, in_flight, failure: None }
    }

    fn guarded(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.failure.clone().map_or_else(|| step(self), Err).inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn take_unsent(&mut self) -> Result<Vec<u8>> {
        std::mem::take(&mut self.unsent).into_bytes().map_err(|cause| Error::storage("buffer", &self.file, cause))
    }

    fn send_part(&mut self) -> Result<()> {
        if self.parts == MAX_PARTS {
            return Err(Error::limit(format!("{} would pass {} GiB.", self.file, (MAX_PARTS * PART_BYTES) >> 30)));
        }
        self.wait_for_parts(PARTS_IN_FLIGHT - 1)?;
        let (bytes, client) = (self.take_unsent()?, &self.storage.client);
        let start = || self.storage.send("write", &self.file, client.retrying.put_multipart(&self.key));
        let multipart = self.multipart.take().map_or_else(start, Ok)?;
        self.in_flight.push_back(client.runtime.spawn(self.multipart.insert(multipart).put_part(bytes.into())));
        self.parts += 1;
        Ok(())
    }

    fn wait_for_parts(&mut self, at_most: usize) -> Result<()> {
        while self.in_flight.len() > at_most {
            let oldest = &mut self.in_flight[0];
            self.storage.send("write", &self.file, async { oldest.await? })?;
            self.in_flight.pop_front();
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<()> {
        if self.parts == 0 {
            let bytes = self.take_unsent()?;
            let put = self.storage.client.retrying.put(&self.key, bytes.into());
            return self.storage.send("write", &self.file, put).map(drop);
        }
        if self.unsent.len() > 0 {
            self.send_part()?;
        }
        self.wait_for_parts(0)?;
        if let Some(multipart) = &mut self.multipart {
            self.storage.send("write", &self.file, multipart.complete())?;
        }
        self.multipart = None;
        Ok(())
    }
}

impl Upload for CloudUpload {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.guarded(|upload| {
            while let Some((head, rest)) = bytes.split_at_checked(PART_BYTES - upload.unsent.len()) {
                upload.unsent.recent.extend_from_slice(head);
                upload.send_part()?;
                bytes = rest;
            }
            upload.unsent.recent.extend_from_slice(bytes);
            Ok(())
        })
    }

    fn pause(&mut self) {
        // A failure is kept, and comes out of the next call.
        let _ = self.guarded(|upload| {
            upload.wait_for_parts(0)?;
            if upload.unsent.count() > MAX_PAUSED_BYTES {
                upload.unsent.spill().map_err(|cause| Error::storage("buffer", &upload.file, cause))?;
            }
            Ok(())
        });
    }

    fn finish(mut self: Box<Self>) -> Result<Option<i64>> {
        self.guarded(Self::complete).map(|()| None)
    }
}

impl Drop for CloudUpload {
    /// The store bills for parts until they are aborted, so this runs even for an interrupted caller.
    fn drop(&mut self) {
        let Some(mut multipart) = self.multipart.take() else { return };
        self.in_flight.iter().for_each(JoinHandle::abort);
        let abort = async { tokio::time::timeout(ABORT_TIMEOUT, multipart.abort()).await };
        let outcome = match self.storage.client.runtime.block_on(abort) {
            Ok(reply) => reply.map_err(|cause| self.storage.describe(&cause)),
            Err(late) => Err(late.to_string()),
        };
        let outcome = outcome.map_err(|cause| Error::storage("abort the upload of", &self.file, cause));
        self.storage.environment.tolerate(outcome, || "An unfinished upload stays in the store.".into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_bytes_come_back_in_order_and_leave_no_file() -> io::Result<()> {
        let mut unsent = Unsent::default();
        for piece in ["one ", "two "] {
            unsent.recent.extend(piece.bytes());
            unsent.spill()?;
        }
        unsent.recent.extend(b"three");
        let file = unsent.spill_file.clone();
        assert_eq!(unsent.len(), 13);
        assert_eq!(unsent.into_bytes()?, b"one two three");
        assert!(file.is_some_and(|file| !file.exists()));
        Ok(())
    }
}
