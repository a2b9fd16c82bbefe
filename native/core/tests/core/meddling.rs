//! A store that lets a test act before each request: to fail it, or to let another writer in.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use ochre_core::protocol::Location;
use ochre_core::storage::{Created, FileInfo, Storage, Upload, Visibility};
use ochre_core::{Result, Table};
use parking_lot::Mutex;

use crate::memory::Memory;

struct Meddled<F> {
    memory: Memory,
    before: F,
}

impl Memory {
    /// `before` gets the kind of each request and its file's name. Its error is the request's.
    pub fn open_meddled(&self, before: impl Fn(&str, &str) -> Result<()> + Send + Sync + 'static) -> Table {
        self.open_through(Arc::new(Meddled { memory: self.clone(), before }))
    }

    /// `rival` runs once, when the first commit has been staged and is about to be sent.
    pub fn open_racing(&self, rival: impl FnOnce() + Send + 'static) -> Table {
        let rival = Mutex::new(Some(rival));
        self.open_meddled(move |request, name| {
            rival.lock().take_if(|_| request == "create" && name.ends_with(".json")).into_iter().for_each(|run| run());
            Ok(())
        })
    }
}

impl<F: Fn(&str, &str) -> Result<()>> Meddled<F> {
    fn admit(&self, request: &str, file: &Location) -> Result<&Memory> {
        (self.before)(request, file.name()).map(|()| &self.memory)
    }
}

impl<F: Fn(&str, &str) -> Result<()> + Send + Sync> Storage for Meddled<F> {
    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>> {
        self.admit("list", directory)?.list(directory, from)
    }

    fn info(&self, file: &Location) -> Result<FileInfo> {
        self.admit("info", file)?.info(file)
    }

    fn read(&self, file: &Location) -> Result<Bytes> {
        self.admit("read", file)?.read(file)
    }

    fn read_range(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        self.admit("read", file)?.read_range(file, range)
    }

    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<Option<Created>> {
        self.admit("create", file)?.create_if_absent(file, content)
    }

    fn upload(&self, file: &Location, visibility: Visibility) -> Result<Box<dyn Upload>> {
        self.admit("put", file)?.upload(file, visibility)
    }

    fn delete(&self, file: &Location) -> Result<bool> {
        self.admit("delete", file)?.delete(file)
    }

    fn is_distant(&self) -> bool {
        self.memory.is_distant()
    }

    fn threads(&self) -> usize {
        1
    }
}
