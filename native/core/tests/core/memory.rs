//! A store in memory, with a clock and ids that tests control.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use ochre_core::environment::{Environment, Host};
use ochre_core::protocol::Location;
use ochre_core::snapshot::Table;
use ochre_core::storage::{Created, FileInfo, Storage, Upload, Visibility};
use ochre_core::{Error, Result};
use parking_lot::Mutex;
use uuid::Uuid;

pub const DAY: i64 = 86_400_000;

#[derive(Default)]
struct Contents {
    files: Mutex<BTreeMap<String, (FileInfo, Bytes)>>,
    requests: Mutex<Vec<String>>,
    elapsed: AtomicI64,
    counter: AtomicU64,
    is_distant: bool,
    finds_by_name: AtomicBool,
}

#[derive(Clone, Default)]
pub struct Memory(Arc<Contents>);

pub fn root() -> Location {
    Location::new("memory:/table")
}

pub fn log_file(name: &str) -> Location {
    root().join("_delta_log").join(name)
}

impl Memory {
    /// One that is treated as an object store is.
    pub fn distant() -> Self {
        Self(Arc::new(Contents { is_distant: true, ..Contents::default() }))
    }

    /// The table as a new process sees it, with nothing cached.
    pub fn open(&self) -> Table {
        self.open_through(Arc::new(self.clone()))
    }

    pub fn open_through(&self, storage: Arc<dyn Storage>) -> Table {
        Table::new(Environment::new(Arc::new(self.clone())), storage, root())
    }

    /// Another store that starts with the same files.
    pub fn copy(&self) -> Self {
        Self(Arc::new(Contents {
            files: Mutex::new(self.0.files.lock().clone()),
            requests: Mutex::default(),
            elapsed: self.0.elapsed.load(Relaxed).into(),
            counter: self.0.counter.load(Relaxed).into(),
            is_distant: self.0.is_distant,
            finds_by_name: self.0.finds_by_name.load(Relaxed).into(),
        }))
    }

    /// Has it treated as local disk is, where a listing is the slow way to find the newest commits.
    pub fn find_by_name(&self) {
        self.0.finds_by_name.store(true, Relaxed);
    }

    pub fn pass(&self, millis: i64) {
        self.0.elapsed.fetch_add(millis, Relaxed);
    }

    pub fn put(&self, file: &Location, content: impl Into<Bytes>) {
        let content = content.into();
        let info = FileInfo {
            name: file.name().into(),
            size: content.len() as u64,
            modified: self.now_millis(),
            is_directory: false,
            tag: self.new_id().to_string(),
        };
        self.0.files.lock().insert(file.path().into(), (info, content));
    }

    pub fn log_names(&self) -> Vec<String> {
        let entries = self.list(&log_file(""), "").unwrap();
        entries.into_iter().rev().filter(|entry| !entry.is_directory).map(|entry| entry.name).collect()
    }

    pub fn clear(&self) {
        self.0.files.lock().clear();
    }

    /// The requests made since this was last asked.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.0.requests.lock())
    }

    fn note(&self, request: &str, file: &Location) {
        self.0.requests.lock().push(format!("{request} {}", file.name().trim_start_matches("0000000000000000")));
    }

    fn get(&self, request: &str, file: &Location) -> Result<(FileInfo, Bytes)> {
        self.note(request, file);
        self.0.files.lock().get(file.path()).cloned().ok_or_else(|| Error::missing(file))
    }
}

impl Host for Memory {
    fn now_millis(&self) -> i64 {
        20_000 * DAY + self.0.elapsed.load(Relaxed)
    }

    fn new_id(&self) -> Uuid {
        Uuid::from_u128(self.0.counter.fetch_add(1, Relaxed).into())
    }

    fn sleep(&self, duration: Duration) {
        self.pass(duration.as_millis() as i64);
    }
}

impl Storage for Memory {
    /// In descending order, since no caller may count on ascending.
    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>> {
        self.note("list", directory);
        let (files, prefix) = (self.0.files.lock(), format!("{}/", directory.path()));
        let below = files.iter().rev().filter_map(|(path, (info, _))| Some((path.strip_prefix(&prefix)?, info)));
        let entry = |(name, info): (&str, &FileInfo)| match name.split_once('/') {
            Some((name, _)) => FileInfo { name: name.into(), is_directory: true, ..info.clone() },
            None => info.clone(),
        };
        let mut entries: Vec<FileInfo> = below.map(entry).filter(|entry| entry.name.as_str() >= from).collect();
        entries.dedup_by(|a, b| a.name == b.name);
        Ok(entries)
    }

    fn info(&self, file: &Location) -> Result<FileInfo> {
        Ok(self.get("info", file)?.0)
    }

    fn read(&self, file: &Location) -> Result<Bytes> {
        Ok(self.get("read", file)?.1)
    }

    fn read_range(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        let (content, range) = (self.get("read", file)?.1, range.start as usize..range.end as usize);
        content.get(range).map(|part| content.slice_ref(part)).ok_or_else(|| Error::corrupt(file, "it is cut short"))
    }

    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<Option<Created>> {
        if self.get("create", file).is_ok() {
            return Ok(None);
        }
        self.put(file, content);
        Ok(Some(Created { tag: self.is_distant().then(|| self.0.files.lock()[file.path()].0.tag.clone()) }))
    }

    fn upload(&self, file: &Location, _: Visibility) -> Result<Box<dyn Upload>> {
        let (memory, file) = (self.clone(), file.clone());
        Ok(buffered(move |content| {
            memory.note("put", &file);
            memory.put(&file, content);
            Ok(())
        }))
    }

    fn delete(&self, file: &Location) -> Result<bool> {
        self.note("delete", file);
        Ok(self.0.files.lock().remove(file.path()).is_some())
    }

    fn finds_sooner_by_name(&self, _: &Location) -> bool {
        self.0.finds_by_name.load(Relaxed)
    }

    fn is_distant(&self) -> bool {
        self.0.is_distant
    }

    fn threads(&self) -> usize {
        1
    }
}

/// An upload that hands over all its bytes when it is finished.
pub fn buffered(publish: impl FnOnce(Bytes) -> Result<()> + Send + 'static) -> Box<dyn Upload> {
    struct Buffered<F>(Vec<u8>, F);

    impl<F: FnOnce(Bytes) -> Result<()> + Send> Upload for Buffered<F> {
        fn write(&mut self, bytes: &[u8]) -> Result<()> {
            self.0.extend_from_slice(bytes);
            Ok(())
        }

        fn finish(self: Box<Self>) -> Result<Option<i64>> {
            (self.1)(self.0.into()).map(|()| None)
        }
    }
    Box::new(Buffered(Vec::new(), publish))
}
