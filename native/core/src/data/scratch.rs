//! A file on local disk for what does not fit in memory.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};

use bytes::Bytes;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::rand::{SystemRandom, generate};
use uuid::Uuid;

use crate::environment::Environment;
use crate::{Error, Result};

/// It has no name, so it goes with its process. A table's rows may have to stay off the disk, so
/// it is encrypted with a key that is only in memory.
pub(super) struct Scratch {
    file: File,
    key: LessSafeKey,
    length: u64,
}

/// Where [`Scratch::put`] left some bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    offset: u64,
    length: usize,
}

fn failure(cause: io::Error) -> Error {
    Error::storage("use", "a temporary file on local disk", cause)
}

fn cipher_failure(_: ring::error::Unspecified) -> Error {
    failure(io::Error::other("its encryption failed"))
}

/// No two pieces of a file have the same offset.
fn nonce(offset: u64) -> Nonce {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&offset.to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}

impl Scratch {
    /// The one in `slot`, which is made on first use.
    pub fn in_slot<'a>(slot: &'a mut Option<Self>, environment: &Environment) -> Result<&'a mut Self> {
        let scratch = slot.take().map_or_else(|| Self::new(environment), Ok)?;
        Ok(slot.insert(scratch))
    }

    fn new(environment: &Environment) -> Result<Self> {
        let path = environment.host.scratch_directory()?.join(format!("ochre-{}", Uuid::new_v4()));
        let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path);
        let file = file.and_then(|file| fs::remove_file(&path).map(|()| file));
        let file = file.map_err(|cause| Error::storage("create", path.display(), cause))?;
        let secret: [u8; 16] = generate(&SystemRandom::new()).map_err(cipher_failure)?.expose();
        Ok(Self {
            file,
            key: LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &secret).map_err(cipher_failure)?),
            length: 0,
        })
    }

    pub fn put(&mut self, mut bytes: Vec<u8>) -> Result<Piece> {
        let offset = self.length;
        bytes.reserve_exact(AES_128_GCM.tag_len());
        self.key.seal_in_place_append_tag(nonce(offset), Aad::empty(), &mut bytes).map_err(cipher_failure)?;
        self.length += bytes.len() as u64;
        self.file.write_all_at(&bytes, offset).map_err(failure)?;
        Ok(Piece { offset, length: bytes.len() })
    }

    pub fn get(&self, Piece { offset, length }: Piece) -> Result<Bytes> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset).map_err(failure)?;
        let plain = self.key.open_in_place(nonce(offset), Aad::empty(), &mut bytes).map_err(cipher_failure)?.len();
        Ok(Bytes::from(bytes).slice(..plain))
    }
}
