//! Measures how deep a Parquet schema nests before it is decoded, since the decoder recurses without a limit.

use crate::protocol::schema::MAX_SCHEMA_DEPTH;

/// An array or a map takes two levels of a file for each one of a table.
pub(super) const MAX_DEPTH: usize = 2 * MAX_SCHEMA_DEPTH + 8;
const MAX_THRIFT_DEPTH: usize = 64;
/// The ids of `FileMetaData.schema` and `SchemaElement.num_children`.
const SCHEMA: i64 = 2;
const CHILDREN: i64 = 5;
const STRUCT: u8 = 12;

/// `None` if the footer has no well-formed schema.
pub(super) fn is_too_deep(footer: &[u8]) -> Option<bool> {
    let (mut input, mut id) = (Thrift(footer), 0);
    loop {
        match input.field(&mut id)?? {
            _ if id == SCHEMA => break,
            kind => input.skip(kind, 0)?,
        }
    }
    // The schema is a list in depth-first order. This has the children still to come of each open group.
    let mut open: Vec<i64> = Vec::new();
    for _ in 0..input.list()?.0 {
        while open.pop_if(|left| *left == 0).is_some() {}
        open.last_mut().into_iter().for_each(|left| *left -= 1);
        let mut id = 0;
        while let Some(kind) = input.field(&mut id)? {
            match id {
                CHILDREN => open.extend(Some(input.signed()?).filter(|children| *children > 0)),
                _ => input.skip(kind, 0)?,
            }
        }
        if open.len() > MAX_DEPTH {
            return Some(true);
        }
    }
    Some(false)
}

/// Unread bytes in Thrift's compact encoding.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn unsigned(&mut self) -> Option<u64> {
        let length = 1 + self.0.iter().take(10).position(|digit| *digit < 0x80)?;
        Some(self.0.split_off(..length)?.iter().rfold(0, |number, digit| number << 7 | u64::from(digit & 0x7F)))
    }

    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    /// The type of the field after the one with this id, or `Some(None)` at the struct's end.
    fn field(&mut self, id: &mut i64) -> Option<Option<u8>> {
        let header = *self.0.split_off_first()?;
        if header & 0xF == 0 {
            return Some(None);
        }
        *id = if header >> 4 == 0 { self.signed()? } else { id.checked_add((header >> 4).into())? };
        Some(Some(header & 0xF))
    }

    /// The number and the type of its elements.
    fn list(&mut self) -> Option<(u64, u8)> {
        let header = *self.0.split_off_first()?;
        Some((if header >> 4 == 0xF { self.unsigned()? } else { (header >> 4).into() }, header & 0xF))
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let length = match kind {
            _ if depth > MAX_THRIFT_DEPTH => return None,
            // A field holds its boolean in its header.
            1 | 2 => 0,
            3 => 1,
            4..=6 => self.unsigned().map(|_| 0)?,
            7 => 8,
            8 => self.unsigned()?.try_into().ok()?,
            9 | 10 => {
                let (count, element) = self.list()?;
                (0..count).try_for_each(|_| self.skip(element.max(3), depth + 1)).map(|()| 0)?
            }
            STRUCT => {
                while let Some(kind) = self.field(&mut 0)? {
                    self.skip(kind, depth + 1)?;
                }
                0
            }
            _ => return None,
        };
        self.0.split_off(..length).map(drop)
    }
}
