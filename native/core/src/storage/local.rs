//! The local file system. Everything is synced before it is reported done.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind as Io, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use uuid::Uuid;

use super::hadoop_checksum::{self, Checksums, hidden_sibling};
use super::{Created, FileInfo, Storage, Upload, Visibility};
use crate::environment::millis_since_epoch;
use crate::protocol::Location;
use crate::{Error, ErrorClass, Result};

const SET_GROUP_ID: u32 = 0o2000;
/// ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and OverlayFS. A network mount may remember that a name was absent.
const OWN_DISKS: [u32; 7] = [0xEF53, 0x5846_5342, 0x9123_683E, 0x2FC1_2FC1, 0xF2F5_2010, 0x0102_1994, 0x794C_7630];
const LOCK_FILE: &str = ".ochre.lock";

/// The file system of this machine.
#[derive(Clone, Copy, Default)]
pub struct LocalStorage {
    /// The permissions that new files and directories lack, in place of those of the process's own mask.
    pub umask: Option<u32>,
}

fn path_of(file: &Location) -> Result<&Path> {
    match file.scheme() {
        "file" => Ok(Path::new(file.path())),
        _ => Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, format!("{file} is not on the local file system."))),
    }
}

fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), Io::NotFound | Io::NotADirectory)
}

fn read_error(file: &Location, cause: io::Error) -> Error {
    match cause.kind() {
        _ if is_absent(&cause) => Error::missing(file),
        Io::UnexpectedEof => Error::corrupt(file, "it is cut short"),
        _ => Error::storage("read", file, cause),
    }
}

fn describe(name: String, metadata: &fs::Metadata) -> FileInfo {
    FileInfo {
        name,
        size: metadata.len(),
        modified: metadata.modified().map_or(0, millis_since_epoch),
        is_directory: metadata.is_dir(),
        tag: format!("{}.{}", metadata.ino(), metadata.mtime_nsec()),
    }
}

fn sync_parent(path: &Path) -> io::Result<()> {
    let synced = path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all());
    // Many network mounts cannot sync a directory, and have no need to.
    synced.or_else(|cause| if is_lacking(&cause) { Ok(()) } else { Err(cause) })
}

impl LocalStorage {
    /// Some mounts give every file the same permissions.
    fn permit(self, path: &Path, widest: u32) -> io::Result<()> {
        let set = self.umask.map_or(Ok(()), |umask| fs::set_permissions(path, Permissions::from_mode(widest & !umask)));
        set.or_else(|cause| if is_lacking(&cause) { Ok(()) } else { Err(cause) })
    }

    /// Like `create_dir_all`, but a power cut cannot lose a new directory, and with it a synced file.
    fn create_directories(self, directory: &Path) -> io::Result<()> {
        let missing: Vec<&Path> = directory.ancestors().take_while(|ancestor| !ancestor.is_dir()).collect();
        fs::create_dir_all(directory)?;
        missing.into_iter().try_for_each(|new| {
            // A shared directory hands its group on, and goes on doing so.
            let inherited = fs::metadata(new)?.mode() & SET_GROUP_ID;
            self.permit(new, 0o777 | inherited)?;
            sync_parent(new)
        })
    }

    /// Gives a file another name, or fails with `AlreadyExists`. A plain rename would overwrite, so it
    /// is the last resort, on mounts that have neither of the calls that do not.
    fn name_if_free(self, file: &Path, name: &Path) -> io::Result<()> {
        let rename = || renameat_with(CWD, file, CWD, name, RenameFlags::NOREPLACE).map_err(io::Error::from);
        fs::hard_link(file, name)
            .or_else(|cause| if is_lacking(&cause) { rename() } else { Err(cause) })
            .or_else(|cause| if is_lacking(&cause) { self.rename_under_lock(file, name) } else { Err(cause) })
    }

    /// The system lets go of the lock when its holder dies.
    fn rename_under_lock(self, file: &Path, name: &Path) -> io::Result<()> {
        let path = name.with_file_name(LOCK_FILE);
        let lock = self.create_new(&path).or_else(|_| File::options().write(true).open(&path))?;
        lock.lock()?;
        if name.try_exists()? { Err(Io::AlreadyExists.into()) } else { fs::rename(file, name) }
    }

    fn create_new(self, path: &Path) -> io::Result<File> {
        let file = match (File::create_new(path), path.parent()) {
            (Err(cause), Some(parent)) if is_absent(&cause) => {
                self.create_directories(parent).and_then(|()| File::create_new(path))
            }
            (result, _) => result,
        }?;
        self.permit(path, 0o666).map(|()| file)
    }
}

/// Whether the file system has no such call, as opposed to failing at it.
fn is_lacking(cause: &io::Error) -> bool {
    [Errno::PERM, Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOSYS, Errno::INVAL]
        .iter()
        .any(|errno| cause.raw_os_error() == Some(errno.raw_os_error()))
}

fn temporary_sibling(path: &Path) -> PathBuf {
    hidden_sibling(path, &format!("{}.tmp", Uuid::new_v4()))
}

impl Storage for LocalStorage {
    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>> {
        let failure = |cause| Error::storage("list", directory, cause);
        let entries = match fs::read_dir(path_of(directory)?) {
            Err(cause) if is_absent(&cause) => return Ok(Vec::new()),
            other => other.map_err(failure)?,
        };
        let mut found = Vec::new();
        for entry in entries {
            let entry = entry.map_err(failure)?;
            let Some(name) = entry.file_name().into_string().ok().filter(|name| name.as_str() >= from) else {
                continue;
            };
            // A link to a directory stays a plain entry, so that no walk is led out of the table.
            let followed = |own: fs::Metadata| match own.is_symlink() {
                true => fs::metadata(entry.path()).ok().filter(|target| target.is_file()),
                false => Some(own),
            };
            match entry.metadata() {
                Ok(metadata) => found.extend(followed(metadata).map(|metadata| describe(name, &metadata))),
                Err(cause) if is_absent(&cause) => {}
                Err(cause) => return Err(failure(cause)),
            }
        }
        Ok(found)
    }

    fn info(&self, file: &Location) -> Result<FileInfo> {
        let metadata = fs::metadata(path_of(file)?).map_err(|cause| read_error(file, cause))?;
        Ok(describe(file.name().into(), &metadata))
    }

    fn read(&self, file: &Location) -> Result<Bytes> {
        fs::read(path_of(file)?).map(Bytes::from).map_err(|cause| read_error(file, cause))
    }

    fn read_range(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        let path = path_of(file)?;
        let read = || {
            let mut handle = File::open(path)?;
            // Checked first, so that a damaged length never sizes a buffer.
            if range.start > range.end || range.end > handle.metadata()?.len() {
                return Err(Io::UnexpectedEof.into());
            }
            // Unlike `read_exact_at`, this does not fill the buffer with zeros first.
            let length = range.end - range.start;
            let mut bytes = Vec::with_capacity(length as usize);
            handle.seek(SeekFrom::Start(range.start))?;
            let is_whole = handle.take(length).read_to_end(&mut bytes)? as u64 == length;
            if is_whole { Ok(bytes.into()) } else { Err(Io::UnexpectedEof.into()) }
        };
        read().map_err(|cause| read_error(file, cause))
    }

    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<Option<Created>> {
        let path = path_of(file)?;
        let temporary = temporary_sibling(path);
        let failure = |cause| Error::storage("create", file, cause);
        let written = self
            .create_new(&temporary)
            .and_then(|mut handle| handle.write_all(&content).and_then(|()| handle.sync_all()));
        let linked = written.map_err(failure).and_then(|()| match self.name_if_free(&temporary, path) {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == Io::AlreadyExists => Ok(false),
            Err(cause) if cause.kind() == Io::PermissionDenied || is_lacking(&cause) => Err(failure(cause)),
            Err(cause) => Err(failure(cause).with_unknown_outcome()),
        });
        let _ = fs::remove_file(&temporary);
        if linked? {
            hadoop_checksum::remove(path);
            return sync_parent(path)
                .map(|()| Some(Created::default()))
                .map_err(|cause| failure(cause).with_unknown_outcome());
        }
        Ok(None)
    }

    fn upload(&self, file: &Location, visibility: Visibility) -> Result<Box<dyn Upload>> {
        let target = path_of(file)?.to_path_buf();
        let path = if visibility == Visibility::Whole { temporary_sibling(&target) } else { target.clone() };
        let handle = self.create_new(&path).map_err(|cause| Error::storage("create", file, cause))?;
        Ok(Box::new(LocalUpload { file: file.clone(), path, target, handle, visibility, finished: false }))
    }

    fn finds_sooner_by_name(&self, directory: &Location) -> bool {
        let mount = path_of(directory).ok().and_then(|path| rustix::fs::statfs(path).ok());
        cfg!(target_os = "linux") && mount.is_some_and(|mount| OWN_DISKS.contains(&(mount.f_type as u32)))
    }

    fn persist(&self, file: &Location) -> Result<FileInfo> {
        let path = path_of(file)?;
        // The directories are the engine's too, and any of them may be new.
        let sync = |path| File::open(path)?.sync_all();
        sync(path).map_err(|cause| Error::storage("write", file, cause))?;
        path.ancestors().skip(1).map(sync).take_while(io::Result::is_ok).for_each(drop);
        self.info(file)
    }

    fn read_checked(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        let Some(sums) = Checksums::beside(path_of(file)?).map_err(|cause| read_error(file, cause))? else {
            return self.read_range(file, range);
        };
        let blocks = sums.blocks_around(&range, self.info(file)?.size);
        let bytes = self.read_range(file, blocks.clone())?;
        match sums.matches(blocks.start, &bytes).map_err(|cause| read_error(file, cause))? {
            true => Ok(bytes.slice((range.start - blocks.start) as usize..(range.end - blocks.start) as usize)),
            false => Err(Error::corrupt(file, "it differs from the checksum that Hadoop stored beside it")),
        }
    }

    fn delete(&self, file: &Location) -> Result<bool> {
        let path = path_of(file)?;
        hadoop_checksum::remove(path);
        match if path.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) } {
            Ok(()) => Ok(true),
            Err(cause) if is_absent(&cause) || cause.kind() == Io::DirectoryNotEmpty => Ok(false),
            Err(cause) => Err(Error::storage("delete", file, cause)),
        }
    }
}

struct LocalUpload {
    file: Location,
    path: PathBuf,
    target: PathBuf,
    handle: File,
    visibility: Visibility,
    finished: bool,
}

impl LocalUpload {
    fn publish(&mut self) -> io::Result<i64> {
        let is_lasting = self.visibility != Visibility::Temporary;
        is_lasting.then(|| self.handle.sync_all()).transpose()?;
        let modified = self.handle.metadata()?.modified()?;
        if self.path != self.target {
            hadoop_checksum::remove(&self.target);
            fs::rename(&self.path, &self.target)?;
        }
        is_lasting.then(|| sync_parent(&self.target)).transpose()?;
        self.finished = true;
        Ok(millis_since_epoch(modified))
    }
}

impl Upload for LocalUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.handle.write_all(bytes).map_err(|cause| Error::storage("write", &self.file, cause))
    }

    fn finish(mut self: Box<Self>) -> Result<Option<i64>> {
        self.publish().map(Some).map_err(|cause| Error::storage("write", &self.file, cause))
    }
}

impl Drop for LocalUpload {
    fn drop(&mut self) {
        if !self.finished {
            let _ = fs::remove_file(&self.path);
        }
    }
}
