//! Merges the runs of one file, and puts their values into its rows.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_select::interleave::interleave;
use arrow_select::nullif::nullif;
use base64::prelude::{BASE64_STANDARD, Engine};
use roaring::RoaringTreemap;

use super::{Content, PatchRun};
use crate::data::copying::count_among;
use crate::data::layout::Layout;
use crate::protocol::Location;
use crate::{Error, Result};

const WINDOW_BYTES: Range<u64> = 64 << 10..4 << 20;

/// The new values for one file.
#[derive(Clone, Copy)]
pub(crate) struct Patch<'a> {
    pub runs: &'a [PatchRun],
    /// The rows that it is to have values for.
    pub positions: &'a RoaringTreemap,
    /// The positions of its columns in the table.
    pub columns: &'a [usize],
}

pub(crate) struct PatchReader<'a> {
    layout: &'a Layout,
    patch: Patch<'a>,
    /// The last is the next to begin.
    unopened: Vec<&'a PatchRun>,
    open: Vec<Cursor>,
    window_bytes: u64,
}

struct Cursor {
    decoder: StreamDecoder,
    fetched: Buffer,
    unfetched: Option<(Location, Range<u64>)>,
    /// Decoded, and not yet taken.
    rows: Option<RecordBatch>,
}

fn positions_of(rows: &RecordBatch) -> &[i64] {
    rows.columns().last().and_then(|last| last.as_primitive_opt::<Int64Type>()).map_or(&[], |it| it.values())
}

fn mismatch() -> Error {
    Error::misuse("The engine's new values are not for the rows that it marked.")
}

impl Cursor {
    fn new(run: &PatchRun, root: &Location) -> Result<Self> {
        let (fetched, unfetched) = match &run.content {
            Content::Inline(text) => (BASE64_STANDARD.decode(text).map_err(Error::misuse)?, None),
            Content::Stored(name, range) => (Vec::new(), Some((root.join(name), range.clone()))),
        };
        Ok(Self { decoder: StreamDecoder::new(), fetched: Buffer::from_vec(fetched), unfetched, rows: None })
    }

    /// `None` at the end of the run.
    fn next_rows(&mut self, layout: &Layout, window_bytes: u64) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(rows) =
                self.rows.take().map_or_else(|| self.decoder.decode(&mut self.fetched), |it| Ok(Some(it)))?
            {
                return Ok(Some(rows));
            }
            let Some((file, range)) = self.unfetched.as_mut().filter(|(_, range)| !range.is_empty()) else {
                return Ok(None);
            };
            let end = range.end.min(range.start + window_bytes);
            self.fetched =
                layout.target.storage.read_range(file, std::mem::replace(&mut range.start, end)..end)?.into();
        }
    }
}

impl<'a> PatchReader<'a> {
    pub fn new(layout: &'a Layout, patch: Patch<'a>) -> Self {
        let mut unopened: Vec<_> = patch.runs.iter().collect();
        unopened.sort_by_key(|run| std::cmp::Reverse(run.first_position));
        let share = (layout.target.share_of_memory(8) / unopened.len().max(1)) as u64;
        Self {
            layout,
            patch,
            unopened,
            open: Vec::new(),
            window_bytes: share.clamp(WINDOW_BYTES.start, WINDOW_BYTES.end),
        }
    }

    /// The patch's rows among these positions, in pieces that are each in order. Earlier ones are passed over.
    fn take(&mut self, range: &Range<u64>) -> Result<Vec<RecordBatch>> {
        while let Some(run) = self.unopened.pop_if(|run| run.first_position < range.end) {
            self.open.push(Cursor::new(run, &self.layout.target.root)?);
        }
        let mut pieces = Vec::new();
        for cursor in &mut self.open {
            while let Some(rows) = cursor.next_rows(self.layout, self.window_bytes)? {
                let before = |end: u64| positions_of(&rows).partition_point(|position| position.cast_unsigned() < end);
                let (start, end) = (before(range.start), before(range.end));
                pieces.extend((start < end).then(|| rows.slice(start, end - start)));
                if end < rows.num_rows() {
                    cursor.rows = Some(rows.slice(end, rows.num_rows() - end));
                    break;
                }
            }
        }
        self.open.retain(|cursor| cursor.rows.is_some());
        Ok(pieces)
    }

    /// The file's next rows, which have the layout's columns, with the patch's values in those of its columns that are `wanted`.
    pub fn apply(&mut self, rows: RecordBatch, positions: &[u64], wanted: &[usize]) -> Result<RecordBatch> {
        let Some(range) = positions.first().zip(positions.last()).map(|(first, last)| *first..last + 1) else {
            return Ok(rows);
        };
        let count = count_among(self.patch.positions, &range) as usize;
        if count == 0 {
            return Ok(rows);
        }
        let pieces = self.take(&range)?;
        let sources = sources(positions, &pieces)?;
        let is_patched = |row: usize| sources[row].0 < pieces.len();
        if (0..positions.len()).filter(|row| is_patched(*row)).count() != count {
            return Err(mismatch());
        }
        let mut columns = rows.columns().to_vec();
        for (own, at) in self.patch.columns.iter().enumerate().filter(|(_, at)| wanted.contains(at)) {
            let parts: Vec<&ArrayRef> = pieces.iter().map(|piece| piece.column(own)).chain([&columns[*at]]).collect();
            columns[*at] = match parts[..] {
                [new, _] if count == positions.len() => new.clone(),
                _ => interleave(&parts.iter().map(|part| part.as_ref()).collect::<Vec<_>>(), &sources)?,
            };
        }
        // An updated row keeps its id. With no version of its own, it takes that of the commit.
        if let Some(versions) = columns.get_mut(self.layout.target.definition.schema.fields.len() + 1) {
            *versions = nullif(versions, &(0..positions.len()).map(is_patched).collect::<BooleanArray>())?;
        }
        Ok(RecordBatch::try_new(rows.schema(), columns)?)
    }
}

/// For each of the rows at `positions`, the piece that has its new values and its row there. The rows themselves
/// count as the piece after the last.
fn sources(positions: &[u64], pieces: &[RecordBatch]) -> Result<Vec<(usize, usize)>> {
    let mut sources: Vec<_> = (0..positions.len()).map(|row| (pieces.len(), row)).collect();
    for (piece, rows) in pieces.iter().enumerate() {
        let mut next = 0;
        for (row, position) in positions_of(rows).iter().map(|position| position.cast_unsigned()).enumerate() {
            if positions.get(next) != Some(&position) {
                next +=
                    positions.get(next..).and_then(|rest| rest.binary_search(&position).ok()).ok_or_else(mismatch)?;
            }
            if std::mem::replace(&mut sources[next], (piece, row)).0 < pieces.len() {
                return Err(mismatch());
            }
            next += 1;
        }
    }
    Ok(sources)
}
