//! Sends a small file in one request and a large one in parts, while it is being written.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{MultipartId, ObjectStoreExt};
use tokio::task::JoinHandle;

use super::CloudStorage;
use crate::protocol::Location;
use crate::storage::Upload;
use crate::{Error, Result};

/// All parts but the last have this size, as some stores demand.
const PART_BYTES: usize = 8 << 20;
/// S3's limit.
const MAX_PARTS: usize = 10_000;
const PARTS_IN_FLIGHT: usize = 3;
const ABORT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct CloudUpload {
    storage: CloudStorage,
    file: Location,
    key: Path,
    size: u64,
    /// The bytes that do not fill a part yet.
    unsent: Vec<u8>,
    /// Present from the first part until the upload is complete.
    multipart: Option<MultipartId>,
    sent: Vec<PartId>,
    in_flight: VecDeque<JoinHandle<object_store::Result<PartId>>>,
    /// After a failure some bytes are lost, so the file must never be finished.
    failure: Option<Error>,
}

impl CloudUpload {
    pub fn new(storage: CloudStorage, file: Location, key: Path) -> Self {
        let (unsent, sent, in_flight) = Default::default();
        Self { storage, file, key, size: 0, unsent, multipart: None, sent, in_flight, failure: None }
    }

    fn guarded(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.failure.clone().map_or_else(|| step(self), Err).inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn send_part(&mut self) -> Result<()> {
        let number = self.sent.len() + self.in_flight.len();
        if number == MAX_PARTS {
            return Err(Error::limit(format!("{} would pass {} GiB.", self.file, (MAX_PARTS * PART_BYTES) >> 30)));
        }
        self.wait_for_parts(PARTS_IN_FLIGHT - 1)?;
        let (client, key, bytes) =
            (self.storage.client.clone(), self.key.clone(), Bytes::from(std::mem::take(&mut self.unsent)));
        let start = || self.storage.send("write", &self.file, || client.bucket.create_multipart(&key));
        let id = self.multipart.clone().map_or_else(start, Ok)?;
        self.multipart = Some(id.clone());
        let put =
            async move { client.retrying(|| client.bucket.put_part(&key, &id, number, bytes.clone().into())).await };
        self.in_flight.push_back(self.storage.client.runtime.spawn(put));
        Ok(())
    }

    fn wait_for_parts(&mut self, at_most: usize) -> Result<()> {
        while self.in_flight.len() > at_most {
            let oldest = &mut self.in_flight[0];
            self.sent.push(self.storage.finish("write", &self.file, async { oldest.await? })?);
            self.in_flight.pop_front();
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<()> {
        let Some(id) = self.multipart.clone() else {
            let (bucket, bytes) = (&self.storage.client.bucket, Bytes::from(std::mem::take(&mut self.unsent)));
            return self.storage.send("write", &self.file, || bucket.put(&self.key, bytes.clone().into())).map(drop);
        };
        if !self.unsent.is_empty() {
            self.send_part()?;
        }
        self.wait_for_parts(0)?;
        let complete = || self.storage.client.bucket.complete_multipart(&self.key, &id, self.sent.clone());
        if let Err(error) = self.storage.send("write", &self.file, complete) {
            // Once an upload is complete, the store no longer knows it. So goes a request whose first answer was lost.
            self.storage.head(&self.file).ok().filter(|file| file.size == self.size).ok_or(error)?;
        }
        self.multipart = None;
        Ok(())
    }
}

impl Upload for CloudUpload {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        self.guarded(|upload| {
            while let Some((head, rest)) = bytes.split_at_checked(PART_BYTES - upload.unsent.len()) {
                upload.unsent.extend_from_slice(head);
                upload.send_part()?;
                bytes = rest;
            }
            upload.unsent.extend_from_slice(bytes);
            Ok(())
        })
    }

    fn finish(mut self: Box<Self>) -> Result<Option<i64>> {
        self.guarded(Self::complete).map(|()| None)
    }
}

impl Drop for CloudUpload {
    /// The store bills for parts until they are aborted, so this runs even for an interrupted caller.
    fn drop(&mut self) {
        let (Some(id), client) = (self.multipart.take(), &self.storage.client) else { return };
        self.in_flight.iter().for_each(JoinHandle::abort);
        let abort = client.retrying(|| client.bucket.abort_multipart(&self.key, &id));
        let outcome = match client.runtime.block_on(async { tokio::time::timeout(ABORT_TIMEOUT, abort).await }) {
            Ok(reply) => reply.map_err(|cause| client.describe(&cause)),
            Err(late) => Err(late.to_string()),
        };
        let outcome = outcome.map_err(|cause| Error::storage("abort the upload of", &self.file, cause));
        self.storage.environment.tolerate(outcome, || "An unfinished upload stays in the store.".into());
    }
}
