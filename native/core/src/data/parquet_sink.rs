//! The way from the Parquet encoder to the store, and the one change that the footer needs on it.

use std::io::{self, Write};

use crate::storage::Upload;
use crate::{Error, Result};

const BUFFER_BYTES: usize = 1 << 20;
/// A column order in Thrift's compact encoding: which member of the union it is, and two ends of structs.
const TYPE_DEFINED_ORDER: [u8; 3] = [0x1C, 0, 0];
const IEEE_754_ORDER: [u8; 3] = [0x2C, 0, 0];
/// The end of the footer's struct, its length and the magic number.
const TRAILER_BYTES: usize = 9;

pub(super) struct Sink {
    /// Without one, the file is only measured.
    upload: Option<Box<dyn Upload>>,
    buffer: Vec<u8>,
    is_in_footer: bool,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() >= BUFFER_BYTES && !self.is_in_footer {
            self.send().map_err(io::Error::other)?;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink {
    pub fn new(upload: Option<Box<dyn Upload>>) -> Self {
        Self { upload, buffer: Vec::new(), is_in_footer: false }
    }

    fn send(&mut self) -> Result<()> {
        self.upload.iter_mut().try_for_each(|upload| upload.write(&self.buffer))?;
        self.buffer.clear();
        Ok(())
    }

    /// Passes on what was written, and keeps no memory for more.
    pub fn drain(&mut self) -> Result<()> {
        self.send().map(|()| self.buffer.shrink_to_fit())
    }

    /// Keeps all that follows, for [`Sink::finish`] to amend.
    pub fn begin_footer(&mut self) {
        self.is_in_footer = true;
    }

    /// Makes the file durable, and returns its modification time if the store tells it.
    ///
    /// The `parquet` crate gives floats a new column order, and has no switch for that. Many readers
    /// refuse a whole file for it, so each of the `leaves` gets the order that all of them know. The
    /// bounds are valid in both, since a chunk that holds NaN has none.
    pub fn finish(&mut self, leaves: usize) -> Result<Option<i64>> {
        let unexpected = || Error::misuse("The encoder wrote a footer that does not end in its column orders.");
        let start = self.buffer.len().checked_sub(TRAILER_BYTES + 3 * leaves).ok_or_else(unexpected)?;
        for order in self.buffer[start..].as_chunks_mut().0.iter_mut().take(leaves) {
            if ![TYPE_DEFINED_ORDER, IEEE_754_ORDER].contains(order) {
                return Err(unexpected());
            }
            *order = TYPE_DEFINED_ORDER;
        }
        self.send()?;
        self.upload.take().map_or(Ok(None), |upload| upload.finish())
    }
}
