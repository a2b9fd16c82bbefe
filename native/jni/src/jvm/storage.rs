//! Storage that the JVM provides, which is Hadoop's `FileSystem`.

use std::ops::Range;

use bytes::Bytes;
use ochre_core::Result;
use ochre_core::protocol::Location;
use ochre_core::storage::{FileInfo, Storage, Upload, Visibility, check_creates_exclusively};

use super::host::tolerate;
use crate::object::JvmObject;
use crate::wire;

/// How much of an upload is gathered for each call.
const PIECE_BYTES: usize = 1 << 20;
/// Each read waits for a server, but a thread has to join the JVM first.
const SMALL_READS_PER_THREAD: usize = 2;
const MAX_THREADS: usize = 16;

pub struct HostStorage(wire::HadoopFiles);

impl HostStorage {
    /// The JVM's side takes on the caller's user and class loader when another thread calls it.
    pub fn new(files: JvmObject) -> Self {
        Self(wire::HadoopFiles(files.for_any_thread()))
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
        let listing = self.0.list(wire::ListDirectory { path: path(directory), first_name: from.into() })?;
        Ok(listing.entries.into_iter().map(file_info).collect())
    }

    fn info(&self, file: &Location) -> Result<FileInfo> {
        self.0.describe(file_ref(file)).map(file_info)
    }

    fn read(&self, file: &Location) -> Result<Bytes> {
        Ok(self.0.read(file_ref(file))?.value)
    }

    fn read_range(&self, file: &Location, Range { start, end }: Range<u64>) -> Result<Bytes> {
        Ok(self.0.read_range(wire::FileRange { path: path(file), start, end })?.value)
    }

    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<bool> {
        Ok(self.0.create_if_absent(wire::NewFile { path: path(file), content })?.value)
    }

    fn upload(&self, file: &Location, visibility: Visibility) -> Result<Box<dyn Upload>> {
        let request = wire::StartUploadRequest { path: path(file), is_whole: visibility == Visibility::Whole };
        let id = self.0.start_upload(request)?.value;
        Ok(Box::new(HostUpload { files: self.0.clone(), path: path(file), id, waiting: Vec::new() }))
    }

    fn delete(&self, file: &Location) -> Result<bool> {
        Ok(self.0.remove(file_ref(file))?.value)
    }

    fn check_can_commit(&self, root: &Location) -> Result<()> {
        let endpoint = self.0.check_can_commit(file_ref(root))?.value;
        endpoint.map_or(Ok(()), |endpoint| check_creates_exclusively(self, root, &format!("Hadoop {endpoint}")))
    }

    fn threads_for_small_reads(&self, count: usize) -> usize {
        (count / SMALL_READS_PER_THREAD).min(MAX_THREADS)
    }
}

struct HostUpload {
    files: wire::HadoopFiles,
    path: String,
    id: i64,
    waiting: Vec<u8>,
}

impl HostUpload {
    fn piece(&mut self) -> wire::UploadPiece {
        wire::UploadPiece {
            path: self.path.clone(),
            upload: self.id,
            content: std::mem::take(&mut self.waiting).into(),
        }
    }
}

impl Upload for HostUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.waiting.extend_from_slice(bytes);
        let piece = (self.waiting.len() >= PIECE_BYTES).then(|| self.piece());
        piece.map_or(Ok(()), |piece| self.files.write_upload(piece).map(drop))
    }

    fn finish(mut self: Box<Self>) -> Result<Option<i64>> {
        let piece = self.piece();
        self.files.finish_upload(piece).map(|_| None)
    }
}

impl Drop for HostUpload {
    fn drop(&mut self) {
        self.waiting.clear();
        let piece = self.piece();
        tolerate(self.files.abort_upload(piece), "An unfinished upload stays in the store.");
    }
}
