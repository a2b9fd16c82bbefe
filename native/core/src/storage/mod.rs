//! Listing, reading, creating and deleting files, whatever holds them.

mod chunks;
pub mod cloud;
mod commit_safety;
mod footer_depth;
mod hadoop_checksum;
mod local;
mod log_store;
mod parquet_file;
mod parquet_reader;

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) use chunks::Chunks;
pub use commit_safety::check_creates_exclusively;
pub use local::LocalStorage;
pub use log_store::{LogStore, NamedLogStore};
pub use parquet_file::ParquetFile;
pub(crate) use parquet_reader::{PageMap, ParquetReader};

use crate::protocol::Location;
use crate::{Result, parallel};

/// So few small files are read from a disk faster than a thread starts.
const SMALL_READS_PER_THREAD: usize = 4;
/// Requests to a distant store spend their time waiting, so many more run at once than there are cores.
pub const REQUESTS_AT_ONCE: usize = 32;
/// As many as S3 takes in one request.
pub(crate) const FILES_PER_DELETE: usize = 1000;
/// Up to this size, a file of a distant store comes sooner whole than its footer and then its columns.
pub(crate) const SMALL_FILE_BYTES: u64 = 4 << 20;

/// An entry of a directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileInfo {
    /// Without its directory.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// In milliseconds since 1970.
    pub modified: i64,
    /// In an object store, a prefix of other names counts as one.
    pub is_directory: bool,
    /// Differs when a file of the same name, size and time was written again, if the store can tell.
    pub tag: String,
}

/// A file that [`Storage::create_if_absent`] has made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Created {
    /// If a listing shows this [`FileInfo::tag`], the file holds what was sent.
    pub tag: Option<String>,
}

/// A store of files. A file that is absent is [`crate::ErrorKind::Missing`], and nothing else is.
pub trait Storage: Send + Sync {
    /// The entries of a directory whose names are at least `from`, in any order.
    /// A directory that does not exist has none.
    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>>;

    /// What a listing would say of one file.
    fn info(&self, file: &Location) -> Result<FileInfo>;

    /// The whole file.
    fn read(&self, file: &Location) -> Result<Bytes>;

    /// Exactly these bytes. A file that ends before them is [`crate::ErrorKind::Corrupt`].
    fn read_range(&self, file: &Location, range: Range<u64>) -> Result<Bytes>;

    /// Creates a file whole and durably, or returns `None` if the name is taken.
    /// An error after which the file may exist, or appear later, is
    /// [`crate::ErrorKind::UnknownOutcome`].
    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<Option<Created>>;

    /// Starts a file that is written in pieces.
    fn upload(&self, file: &Location, visibility: Visibility) -> Result<Box<dyn Upload>>;

    /// Deletes a file or an empty directory; returns whether there was one.
    fn delete(&self, file: &Location) -> Result<bool>;

    /// Deletes files with few requests, in any order. One that is absent is no error.
    fn delete_all(&self, files: &[Location]) -> Result<()> {
        files.iter().try_for_each(|file| self.delete(file).map(drop))
    }

    /// Makes a file that the engine wrote as durable as an upload.
    fn persist(&self, file: &Location) -> Result<FileInfo> {
        self.info(file)
    }

    /// The same as [`Storage::read_range`], but it fails if the bytes differ from a checksum that is stored beside the file.
    fn read_checked(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        self.read_range(file, range)
    }

    /// Fails if [`Storage::create_if_absent`] could not keep its promise for this table.
    fn check_can_commit(&self, _root: &Location) -> Result<()> {
        Ok(())
    }

    /// How many threads may call at once. One means the caller's thread alone.
    fn threads(&self) -> usize {
        parallel::cores()
    }

    /// Whether a request takes so long that a statement's time is its round trips in a row.
    fn is_distant(&self) -> bool {
        false
    }

    /// Whether to list some names of this directory takes as long as to list all, while [`Storage::info`]
    /// costs next to nothing and is never stale.
    fn finds_sooner_by_name(&self, _directory: &Location) -> bool {
        false
    }

    /// How many threads should share `count` small requests that need not wait for each other.
    fn threads_for_requests(&self, count: usize) -> usize {
        if self.is_distant() { REQUESTS_AT_ONCE } else { self.threads().min(count / SMALL_READS_PER_THREAD) }
    }

    /// Creates or replaces a small file, which readers see whole.
    fn replace(&self, file: &Location, content: &[u8]) -> Result<()> {
        let mut upload = self.upload(file, Visibility::Whole)?;
        upload.write(content)?;
        upload.finish().map(drop)
    }
}

/// When readers may come upon a file that is being uploaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// The name is new and nobody looks for it before a commit lists it.
    Unlisted,
    /// Readers find the file by name, so it appears whole, in place of any older one.
    Whole,
    /// The name is new and no commit will list it, so it need not outlast a crash.
    Temporary,
}

/// A file being written. Dropping it unfinished leaves nothing behind.
pub trait Upload: Send {
    /// Appends to the file.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Makes the file durable, and returns its modification time if the store tells it for free.
    fn finish(self: Box<Self>) -> Result<Option<i64>>;
}
