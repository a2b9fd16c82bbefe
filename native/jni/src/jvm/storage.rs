//! Storage that the JVM provides, which is Hadoop's `FileSystem` and perhaps a log store.

use std::ops::Range;

use bytes::Bytes;
use ochre_core::Result;
use ochre_core::protocol::Location;
use ochre_core::storage::{
    Created, FileInfo, LocalStorage, LogStore, REQUESTS_AT_ONCE, Storage, Upload, Visibility, check_creates_exclusively,
};

use super::host::{environment, tolerate};
use crate::object::JvmObject;
use crate::wire::{self, chosen};

/// How much of an upload is gathered for each call.
const PIECE_BYTES: usize = 1 << 20;
/// Each read waits for a server, but a thread has to join the JVM first.
const SMALL_READS_PER_THREAD: usize = 2;
const MAX_THREADS: usize = 16;

pub struct HostStorage {
    files: wire::HadoopFiles,
    is_distant: bool,
}

impl HostStorage {
    /// The JVM's side takes on the caller's user and class loader when another thread calls it.
    pub fn new(files: JvmObject, is_distant: bool) -> Self {
        Self { files: wire::HadoopFiles(files.for_any_thread()), is_distant }
    }
}

fn path(file: &Location) -> String {
    file.clone().into()
}

fn file_ref(file: &Location) -> wire::FileRef {
    wire::FileRef { path: path(file) }
}

fn file_info(wire::FileInfo { name, size, modified, is_directory, tag }: wire::FileInfo) -> FileInfo {
    FileInfo { name, size, modified, is_directory, tag }
}

impl Storage for HostStorage {
    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>> {
        let listing = self.files.list(wire::ListDirectory { path: path(directory), first_name: from.into() })?;
        Ok(listing.entries.into_iter().map(file_info).collect())
    }

    fn info(&self, file: &Location) -> Result<FileInfo> {
        self.files.describe(file_ref(file)).map(file_info)
    }

    fn read(&self, file: &Location) -> Result<Bytes> {
        Ok(self.files.read(file_ref(file))?.value)
    }

    fn read_range(&self, file: &Location, Range { start, end }: Range<u64>) -> Result<Bytes> {
        Ok(self.files.read_range(wire::FileRange { path: path(file), start, end })?.value)
    }

    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<Option<Created>> {
        use wire::creation::SealedValue as Case;
        match chosen(
            self.files.create_if_absent(wire::NewFile { path: path(file), content: content.clone() })?.sealed_value,
        )? {
            Case::Created(wire::Created { tag }) => Ok(Some(Created { tag })),
            Case::Taken(_) => Ok(None),
            Case::OnLocalDisk(wire::OnLocalDisk { path, umask }) => {
                LocalStorage { umask: Some(umask) }.create_if_absent(&Location::from(path), content)
            }
        }
    }

    fn upload(&self, file: &Location, visibility: Visibility) -> Result<Box<dyn Upload>> {
        let is_whole = visibility == Visibility::Whole;
        Ok(Box::new(HostUpload {
            files: self.files.clone(),
            path: path(file),
            is_whole,
            id: None,
            waiting: Vec::new(),
        }))
    }

    fn delete_all(&self, files: &[Location]) -> Result<()> {
        let left = self.files.remove_in_bulk(wire::Texts { values: files.iter().map(path).collect() })?.values;
        let threads = self.threads_for_requests(left.len());
        environment()?.map(threads, left, |path| self.files.remove(wire::FileRef { path })).map(drop)
    }

    fn delete(&self, file: &Location) -> Result<bool> {
        Ok(self.files.remove(file_ref(file))?.value)
    }

    fn check_can_commit(&self, root: &Location) -> Result<()> {
        let endpoint = self.files.check_can_commit(file_ref(root))?.value;
        endpoint.map_or(Ok(()), |endpoint| check_creates_exclusively(self, root, &format!("Hadoop {endpoint}")))
    }

    fn is_distant(&self) -> bool {
        self.is_distant
    }

    fn threads_for_requests(&self, count: usize) -> usize {
        if self.is_distant { REQUESTS_AT_ONCE } else { (count / SMALL_READS_PER_THREAD).min(MAX_THREADS) }
    }
}

impl LogStore for wire::LogStore {
    fn commit(&self, file: &Location, content: Bytes) -> Result<bool> {
        Ok(self.write_commit(wire::NewFile { path: path(file), content })?.value)
    }

    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>> {
        let listing = self.list_log(wire::ListDirectory { path: path(directory), first_name: from.into() })?;
        Ok(listing.entries.into_iter().map(file_info).collect())
    }
}

struct HostUpload {
    files: wire::HadoopFiles,
    path: String,
    is_whole: bool,
    /// Hadoop's stream is opened for the first piece, so that a small file holds none while it is being encoded.
    id: Option<i64>,
    waiting: Vec<u8>,
}

impl HostUpload {
    fn piece(&mut self) -> Result<wire::UploadPiece> {
        let start =
            || self.files.start_upload(wire::StartUploadRequest { path: self.path.clone(), is_whole: self.is_whole });
        let upload = self.id.map_or_else(|| start().map(|id| id.value), Ok)?;
        self.id = Some(upload);
        Ok(wire::UploadPiece { path: self.path.clone(), upload, content: std::mem::take(&mut self.waiting).into() })
    }
}

impl Upload for HostUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.waiting.extend_from_slice(bytes);
        let piece = (self.waiting.len() >= PIECE_BYTES).then(|| self.piece()).transpose()?;
        piece.map_or(Ok(()), |piece| self.files.write_upload(piece).map(drop))
    }

    fn finish(mut self: Box<Self>) -> Result<Option<i64>> {
        let piece = self.piece()?;
        self.files.finish_upload(piece)?;
        self.id = None;
        Ok(None)
    }
}

impl Drop for HostUpload {
    fn drop(&mut self) {
        let Some(upload) = self.id else { return };
        let piece = wire::UploadPiece { path: self.path.clone(), upload, content: Bytes::new() };
        tolerate(self.files.abort_upload(piece), "An unfinished upload stays in the store.");
    }
}
