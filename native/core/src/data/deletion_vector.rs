//! Deletion vectors: the positions of a file's deleted rows, inline or packed into files.

use roaring::{RoaringBitmap, RoaringTreemap};
use uuid::Uuid;

use crate::protocol::Location;
use crate::protocol::actions::DeletionVector;
use crate::storage::{Storage, Upload, Visibility};
use crate::{Error, ErrorClass, Result};

const PORTABLE_MAGIC: u32 = 1_681_511_377;
const LEGACY_MAGIC: u32 = 1_681_511_376;
const FILE_VERSION: u8 = 1;
const ENCODED_ID_LENGTH: usize = 20;
/// Offsets are 32-bit, and small files suit readers.
const PACKED_FILE_BYTES: usize = 2 << 20;

fn file_name(id: Uuid) -> String {
    format!("deletion_vector_{id}.bin")
}

/// The file that holds a vector, or `None` for an inline one.
pub fn location(vector: &DeletionVector, root: &Location) -> Result<Option<Location>> {
    let text = &vector.path_or_inline_dv;
    let relative = || {
        let (prefix, encoded) = text.split_at_checked(text.len().checked_sub(ENCODED_ID_LENGTH)?)?;
        Some(root.join(prefix).join(&file_name(Uuid::from_slice(&z85::decode(encoded).ok()?).ok()?)))
    };
    match vector.storage_type.as_str() {
        "i" => Ok(None),
        "p" => Ok(Some(root.resolve(text))),
        "u" => relative()
            .map(Some)
            .ok_or_else(|| Error::corrupt(format!("the deletion vector '{text}'"), "its name is malformed")),
        other => Err(Error::unsupported(
            ErrorClass::OCHRE_UNSUPPORTED,
            format!("Unknown storage type '{other}' of a deletion vector."),
        )),
    }
}

/// The deleted positions; none if there is no vector.
pub fn read(vector: Option<&DeletionVector>, storage: &dyn Storage, root: &Location) -> Result<RoaringTreemap> {
    let Some(vector) = vector else { return Ok(RoaringTreemap::new()) };
    let file = location(vector, root)?;
    let damaged = |cause: &str| match &file {
        Some(file) => Error::corrupt(file, cause),
        None => Error::corrupt(format!("an inline deletion vector of {root}"), cause),
    };
    let size = u32::try_from(vector.size_in_bytes).map_err(|_| damaged("its size is negative"))?;
    let positions = match &file {
        None => inline_bitmap(&vector.path_or_inline_dv, size as usize).and_then(|bitmap| decode(&bitmap)),
        Some(file) => {
            // Without an offset the entry is the file's first, which follows the version byte.
            let offset = u64::try_from(vector.offset.unwrap_or(1)).map_err(|_| damaged("its offset is negative"))?;
            let entry = storage.read_range(file, offset..offset + u64::from(size) + 8)?;
            let (length, rest) = entry.split_first_chunk().ok_or_else(|| damaged("it is cut short"))?;
            let (bitmap, checksum) = rest.split_last_chunk().ok_or_else(|| damaged("it is cut short"))?;
            if u32::from_be_bytes(*length) != size {
                return Err(damaged("its size is not the one in the log")
                    .with_class(ErrorClass::DELTA_DELETION_VECTOR_SIZE_MISMATCH));
            }
            if u32::from_be_bytes(*checksum) != crc32fast::hash(bitmap) {
                return Err(
                    damaged("its checksum is wrong").with_class(ErrorClass::DELTA_DELETION_VECTOR_CHECKSUM_MISMATCH)
                );
            }
            decode(bitmap)
        }
    };
    let positions = positions.ok_or_else(|| damaged("it is not a bitmap"))?;
    if i64::try_from(positions.len()) != Ok(vector.cardinality) {
        let cause = "it does not hold as many rows as the log says";
        return Err(damaged(cause).with_class(ErrorClass::DELTA_DELETION_VECTOR_CARDINALITY_MISMATCH));
    }
    Ok(positions)
}

/// Writers fill the last group with zeros, or else mark it as short with leading `#`, as the z85
/// crate does. That puts it above 32 bits, so it passes only where `size` ends with it.
fn inline_bitmap(text: &str, size: usize) -> Option<Vec<u8>> {
    let mut bytes = z85::decode(text).ok()?;
    let fits = if bytes.len().is_multiple_of(4) { size <= bytes.len() } else { size == bytes.len() };
    bytes.truncate(size);
    fits.then_some(bytes)
}

fn decode(bytes: &[u8]) -> Option<RoaringTreemap> {
    fn next_u32(bytes: &mut &[u8]) -> Option<u32> {
        Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
    }
    let mut rest = bytes;
    match next_u32(&mut rest)? {
        PORTABLE_MAGIC => RoaringTreemap::deserialize_from(rest).ok(),
        LEGACY_MAGIC => {
            let bitmaps = (0..next_u32(&mut rest)?).map(|high| {
                let length = next_u32(&mut rest)? as usize;
                Some((high, RoaringBitmap::deserialize_from(rest.split_off(..length)?).ok()?))
            });
            Some(RoaringTreemap::from_bitmaps(bitmaps.collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}

/// The positions in the standard portable form of 64-bit Roaring bitmaps.
pub fn to_portable(positions: &RoaringTreemap) -> Vec<u8> {
    let mut compact = positions.clone();
    compact.optimize();
    let mut bytes = Vec::with_capacity(compact.serialized_size());
    // Writing to memory cannot fail.
    let _ = compact.serialize_into(&mut bytes);
    bytes
}

/// As a file holds them: a size, the bitmap and a checksum.
pub(crate) fn to_entry(positions: &RoaringTreemap) -> Result<Vec<u8>> {
    let bitmap = [&PORTABLE_MAGIC.to_le_bytes()[..], &to_portable(positions)].concat();
    let size = i32::try_from(bitmap.len()).map_err(|_| Error::limit("A deletion vector is larger than 2 GiB."))?;
    Ok([&size.to_be_bytes()[..], &bitmap, &crc32fast::hash(&bitmap).to_be_bytes()].concat())
}

/// Packs vectors into files of the table. They are durable after [`VectorWriter::finish`].
pub(crate) struct VectorWriter<'a> {
    storage: &'a dyn Storage,
    root: &'a Location,
    open: Option<(Uuid, Box<dyn Upload>, usize)>,
}

impl<'a> VectorWriter<'a> {
    pub fn new(storage: &'a dyn Storage, root: &'a Location) -> Self {
        Self { storage, root, open: None }
    }

    pub fn write(&mut self, positions: &RoaringTreemap, new_id: impl Fn() -> Uuid) -> Result<DeletionVector> {
        let entry = to_entry(positions)?;
        let (id, mut upload, offset) = match self.open.take() {
            Some(open) => open,
            None => {
                let id = new_id();
                let mut upload = self.storage.upload(&self.root.join(&file_name(id)), Visibility::Unlisted)?;
                upload.write(&[FILE_VERSION])?;
                (id, upload, 1)
            }
        };
        upload.write(&entry)?;
        self.open = Some((id, upload, offset + entry.len()));
        if offset + entry.len() >= PACKED_FILE_BYTES {
            self.finish()?;
        }
        Ok(DeletionVector {
            storage_type: "u".into(),
            path_or_inline_dv: z85::encode(id.as_bytes()),
            offset: Some(offset as i32),
            size_in_bytes: (entry.len() - 8) as i32,
            cardinality: positions.len() as i64,
        })
    }

    pub fn finish(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |(_, upload, _)| upload.finish().map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::LocalStorage;

    #[test]
    fn reads_the_specified_encodings() {
        let root = Location::new("/t");
        let vector = |storage_type: &str, text: &str| DeletionVector {
            storage_type: storage_type.into(),
            path_or_inline_dv: text.into(),
            offset: None,
            size_in_bytes: 38,
            cardinality: 3,
        };
        let inline = vector("i", "^Bg9^0rr910000000000iXQKl0rr91000625c8Xg0rro62(<@9");
        assert_eq!(read(Some(&inline), &LocalStorage::default(), &root).unwrap(), [1, 5, 9].into_iter().collect());
        let file = location(&vector("u", "ab01*zhl@^&yH)+oP+?.Z!"), &root).unwrap().unwrap();
        assert_eq!(file.path(), "/t/ab/deletion_vector_00112233-4455-6677-8899-aabbccddeeff.bin");
    }

    #[test]
    fn a_group_above_32_bits_is_padding_or_an_error() {
        let bitmap = [&PORTABLE_MAGIC.to_le_bytes()[..], &to_portable(&[3].into_iter().collect())].concat();
        let read = |path_or_inline_dv: String, size_in_bytes| {
            let vector = DeletionVector {
                storage_type: "i".into(),
                path_or_inline_dv,
                offset: None,
                size_in_bytes,
                cardinality: 1,
            };
            read(Some(&vector), &LocalStorage::default(), &Location::new("/t")).ok().map(Vec::from_iter)
        };
        let padded = z85::encode(&bitmap);
        assert_eq!((bitmap.len(), &padded[40..42]), (34, "##"));
        assert_eq!(read(padded.clone(), 34), Some(vec![3]));
        assert_eq!([33, 35, 36].map(|size| read(padded.clone(), size)), [None, None, None]);
        for group in ["%nSc1", "$0000", "#####"] {
            assert_eq!(read(format!("{}{group}", &padded[..40]), 34), None, "{group}");
        }
        assert_eq!(read(format!("#{}", &padded[1..]), 34), None);
    }
}
