//! How many rows of a row group to decode at a time. A few encoded bytes can stand for very many decoded ones.

use std::ops::Range;

use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;

use crate::Result;
use crate::storage::{Chunks, ParquetReader};

pub(super) const MAX_BATCH_ROWS: usize = 8192;
/// A value's slot or offset, and its levels.
const BYTES_PER_VALUE: u64 = 16;
/// A leaf that is smaller than this many batches, decoded, cannot do harm however its rows differ.
const HARMLESS_BATCHES: u64 = 8;

/// The rows of a row group that are going to be decoded.
pub(super) struct Selected<'a> {
    pub reader: &'a ParquetReader,
    pub chunks: &'a Chunks,
    pub group: usize,
    pub runs: &'a [Range<usize>],
}

impl Selected<'_> {
    /// The most that a selected row of a flat leaf takes, if each page's bytes are laid on its selected rows.
    /// `None` unless the file gives the size of every page, and all are `harmless`.
    fn width_by_pages(&self, leaf: usize, harmless: u64) -> Result<Option<u64>> {
        let column = self.reader.file.chunk(self.group, leaf);
        if column.column_descr().max_rep_level() > 0 || column.unencoded_byte_array_data_bytes().is_none() {
            return Ok(None);
        }
        let map = self.reader.page_map(self.group, &[leaf])?;
        let Some((index, sizes)) = map.get(&leaf).and_then(|it| Some((it, it.unencoded_byte_array_data_bytes()?)))
        else {
            return Ok(None);
        };
        let starts: Vec<usize> = index.page_locations().iter().map(|page| page.first_row_index as usize).collect();
        let width = |(page, start): (usize, &usize)| {
            let end = starts.get(page + 1).copied().unwrap_or(usize::MAX);
            let from_start = &self.runs[self.runs.partition_point(|run| run.end <= *start)..];
            let inside = from_start.iter().take_while(|run| run.start < end);
            let rows: usize = inside.map(|run| run.end.min(end) - run.start.max(*start)).sum();
            let bytes = u64::try_from(*sizes.get(page)?).ok().filter(|bytes| *bytes <= harmless)?;
            Some(bytes.checked_div(rows as u64).unwrap_or(0))
        };
        Ok(starts.iter().enumerate().try_fold(0, |widest: u64, page| Some(widest.max(width(page)?))))
    }
}

/// How many rows take about `batch_bytes`, once they have all `row_leaves` of their table.
pub(super) fn batch_rows(
    selected: &Selected<'_>,
    leaves: &[usize],
    row_leaves: usize,
    batch_bytes: u64,
) -> Result<usize> {
    let &Selected { reader: ParquetReader { file, .. }, chunks, group, .. } = selected;
    let (rows, harmless) = (file.rows_in(group).max(1) as u64, HARMLESS_BATCHES * batch_bytes);
    let (mut average, mut measured) = (row_leaves as u64 * BYTES_PER_VALUE, Vec::new());
    for leaf in leaves {
        let column = file.chunk(group, *leaf);
        match decoded_bytes(column, || file.with_pages(chunks, (group, *leaf), longest_in_dictionary))? {
            Some(bytes) if bytes <= harmless => average += bytes / rows,
            _ => match selected.width_by_pages(*leaf, harmless / 2)? {
                Some(width) => average += width,
                None => file.with_pages(chunks, (group, *leaf), |pages| measure(column, pages, &mut measured))?,
            },
        }
    }
    // Whichever rows are selected, no batch is larger than that of the widest.
    let most = measured.len().min(MAX_BATCH_ROWS);
    if most < measured.len() {
        measured.select_nth_unstable_by(most, |a, b| b.cmp(a));
    }
    measured[..most].sort_unstable_by(|a, b| b.cmp(a));
    let widths = measured[..most].iter().map(|bytes| u64::from(*bytes)).chain(std::iter::repeat(0));
    let totals = widths.take(MAX_BATCH_ROWS).scan(0, |total, width| {
        *total += width + average;
        Some(*total)
    });
    Ok(totals.take_while(|total| *total <= batch_bytes).count().max(1))
}

/// What a leaf takes beyond a slot for each row, at most. `None` if only its values tell.
fn decoded_bytes(column: &ColumnChunkMetaData, longest: impl FnOnce() -> Result<u64>) -> Result<Option<u64>> {
    let count = |number: i64| u64::try_from(number).unwrap_or(u64::MAX);
    let (values, leaf) = (count(column.num_values()), column.column_descr());
    let content = match (column.column_type(), column.unencoded_byte_array_data_bytes()) {
        (Type::BYTE_ARRAY, Some(bytes)) => count(bytes),
        // Older writers do not say.
        (Type::BYTE_ARRAY, None) if column.encodings().any(|used| used == Encoding::DELTA_BYTE_ARRAY) => {
            return Ok(None);
        }
        (Type::BYTE_ARRAY, None) => values.saturating_mul(longest()?).saturating_add(count(column.uncompressed_size())),
        (Type::FIXED_LEN_BYTE_ARRAY, _) => values.saturating_mul(fixed_length(column).saturating_sub(BYTES_PER_VALUE)),
        _ => 0,
    };
    Ok(Some(content.saturating_add(if leaf.max_rep_level() > 0 { values.saturating_mul(BYTES_PER_VALUE) } else { 0 })))
}

fn fixed_length(column: &ColumnChunkMetaData) -> u64 {
    column.column_descr().type_length().try_into().unwrap_or(0)
}

fn longest_in_dictionary(mut pages: Box<dyn PageReader>) -> Result<u64, ParquetError> {
    let has_dictionary = pages.peek_next_page()?.is_some_and(|page| page.is_dict);
    let Some(Page::DictionaryPage { buf, .. }) = (if has_dictionary { pages.get_next_page()? } else { None }) else {
        return Ok(0);
    };
    let (mut rest, mut longest) = (&buf[..], 0);
    while let Some((length, after)) = rest.split_first_chunk() {
        let length = u32::from_le_bytes(*length);
        (rest, longest) = (after.get(length as usize..).unwrap_or_default(), longest.max(length.into()));
    }
    Ok(longest)
}

/// Adds what each row takes in one leaf to `widths`.
fn measure(
    column: &ColumnChunkMetaData,
    pages: Box<dyn PageReader>,
    widths: &mut Vec<u32>,
) -> Result<(), ParquetError> {
    match get_column_reader(column.column_descr_ptr(), pages) {
        ColumnReader::ByteArrayColumnReader(reader) => add_widths(reader, widths, ByteArray::len),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => add_widths(reader, widths, |value| value.len()),
        ColumnReader::BoolColumnReader(reader) => add_widths(reader, widths, |_| 0),
        ColumnReader::Int32ColumnReader(reader) => add_widths(reader, widths, |_| 0),
        ColumnReader::Int64ColumnReader(reader) => add_widths(reader, widths, |_| 0),
        ColumnReader::Int96ColumnReader(reader) => add_widths(reader, widths, |_| 0),
        ColumnReader::FloatColumnReader(reader) => add_widths(reader, widths, |_| 0),
        ColumnReader::DoubleColumnReader(reader) => add_widths(reader, widths, |_| 0),
    }
}

/// It reads one row at a time, since any may be the one that is huge.
fn add_widths<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    widths: &mut Vec<u32>,
    length: impl Fn(&T::T) -> usize,
) -> Result<(), ParquetError> {
    let (mut definitions, mut repetitions, mut values, mut row) = (Vec::new(), Vec::new(), Vec::new(), 0);
    while let (1, _, levels) = reader.read_records(1, Some(&mut definitions), Some(&mut repetitions), &mut values)? {
        let bytes = levels * BYTES_PER_VALUE as usize + values.drain(..).map(|value| length(&value)).sum::<usize>();
        widths.resize(widths.len().max(row + 1), 0);
        widths[row] = widths[row].saturating_add(bytes.try_into().unwrap_or(u32::MAX));
        row += 1;
        definitions.clear();
        repetitions.clear();
    }
    Ok(())
}
