//! A native store with Hadoop behind it, for the files that a table has elsewhere, as a clone does.

use std::ops::Range;

use bytes::Bytes;
use ochre_core::Result;
use ochre_core::protocol::Location;
use ochre_core::storage::{Created, FileInfo, Storage, Upload, Visibility};

use crate::jvm::HostStorage;

pub struct Routed<S> {
    pub native: S,
    pub holds: fn(&S, &Location) -> bool,
    pub hadoop: HostStorage,
}

impl<S: Storage> Routed<S> {
    fn of(&self, file: &Location) -> &dyn Storage {
        if (self.holds)(&self.native, file) { &self.native } else { &self.hadoop }
    }
}

impl<S: Storage> Storage for Routed<S> {
    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>> {
        self.of(directory).list(directory, from)
    }

    fn info(&self, file: &Location) -> Result<FileInfo> {
        self.of(file).info(file)
    }

    fn read(&self, file: &Location) -> Result<Bytes> {
        self.of(file).read(file)
    }

    fn read_range(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        self.of(file).read_range(file, range)
    }

    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<Option<Created>> {
        self.of(file).create_if_absent(file, content)
    }

    fn upload(&self, file: &Location, visibility: Visibility) -> Result<Box<dyn Upload>> {
        self.of(file).upload(file, visibility)
    }

    fn delete(&self, file: &Location) -> Result<bool> {
        self.of(file).delete(file)
    }

    fn delete_all(&self, files: &[Location]) -> Result<()> {
        let (own, others): (Vec<_>, Vec<_>) = files.iter().cloned().partition(|file| (self.holds)(&self.native, file));
        self.native.delete_all(&own)?;
        if others.is_empty() { Ok(()) } else { self.hadoop.delete_all(&others) }
    }

    fn persist(&self, file: &Location) -> Result<FileInfo> {
        self.of(file).persist(file)
    }

    fn read_checked(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        self.of(file).read_checked(file, range)
    }

    fn check_can_commit(&self, root: &Location) -> Result<()> {
        self.of(root).check_can_commit(root)
    }

    fn threads(&self) -> usize {
        self.native.threads()
    }

    fn is_distant(&self) -> bool {
        self.native.is_distant()
    }

    fn finds_sooner_by_name(&self, directory: &Location) -> bool {
        self.of(directory).finds_sooner_by_name(directory)
    }

    fn threads_for_requests(&self, count: usize) -> usize {
        self.native.threads_for_requests(count)
    }
}
