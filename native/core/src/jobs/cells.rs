//! Divides the space of some columns into cells with about as many rows each, and finds a row's cell.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_row::{RowConverter, Rows, SortField};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::work::{Context, REQUEST_BYTES, Work};
use crate::data::{FileKind, FileReader, Layout};
use crate::protocol::actions::Add;
use crate::protocol::arrow::descend;
use crate::{Error, Result};

/// Statistics keep less of a string than this.
const MAX_KEY_BYTES: usize = 320;
const MAX_LEVELS: usize = 60;

/// A row's value in each column, as bytes that compare as the values do.
pub(crate) type Key = Vec<Vec<u8>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Cells {
    One,
    /// Rows whose `column` is less than `cut` go to the first `count_below` cells.
    Split {
        column: usize,
        cut: Vec<u8>,
        count_below: usize,
        below: Box<Cells>,
        rest: Box<Cells>,
    },
}

impl Cells {
    /// Up to `count` cells with about as many of the sample's rows in each.
    pub fn of(sample: &mut [Key], count: usize, first_column: usize, level: usize) -> Self {
        let columns = sample.first().map_or(0, Vec::len);
        for column in
            (0..columns).map(|step| (first_column + step) % columns).filter(|_| count > 1 && level < MAX_LEVELS)
        {
            sample.sort_unstable_by(|a, b| a[column].cmp(&b[column]));
            // Equal values stay together, so the cut moves to the nearer end of their run.
            let ideal = sample.len() * (count / 2) / count;
            let value = &sample[ideal][column];
            let ends = [
                sample.partition_point(|key| key[column] < *value),
                sample.partition_point(|key| key[column] <= *value),
            ];
            let inner = ends.into_iter().filter(|end| (1..sample.len()).contains(end));
            let Some(at) = inner.min_by_key(|end| end.abs_diff(ideal)) else { continue };
            let share = ((count * at + sample.len() / 2) / sample.len()).clamp(1, count - 1);
            let cut = sample[at][column].clone();
            let (low, high) = sample.split_at_mut(at);
            let below = Self::of(low, share, column + 1, level + 1);
            return Self::split(column, cut, below, Self::of(high, count - share, column + 1, level + 1));
        }
        Self::One
    }

    fn split(column: usize, cut: Vec<u8>, below: Self, rest: Self) -> Self {
        Self::Split { column, cut, count_below: below.count(), below: Box::new(below), rest: Box::new(rest) }
    }

    fn count(&self) -> usize {
        match self {
            Self::One => 1,
            Self::Split { count_below, rest, .. } => count_below + rest.count(),
        }
    }

    /// The first `levels` cuts. What lies inside each of their cells is appended to `inner`.
    pub fn top(self, levels: usize, inner: &mut Vec<Self>) -> Self {
        match self {
            Self::Split { column, cut, below, rest, .. } if levels > 0 => {
                let below = below.top(levels - 1, inner);
                Self::split(column, cut, below, rest.top(levels - 1, inner))
            }
            cells => {
                inner.push(cells);
                Self::One
            }
        }
    }

    /// Divides each cell further, into cells of about `per_cell` of the sample's rows. How many each
    /// has become is appended to `counts`.
    pub fn refined(self, sample: &mut [Key], first_column: usize, per_cell: usize, counts: &mut Vec<usize>) -> Self {
        let Self::Split { column, cut, below, rest, .. } = self else {
            let cells = Self::of(sample, sample.len().div_ceil(per_cell), first_column, 0);
            counts.push(cells.count());
            return cells;
        };
        sample.sort_unstable_by_key(|key| key[column] >= cut);
        let (low, high) = sample.split_at_mut(sample.partition_point(|key| key[column] < cut));
        let below = below.refined(low, column + 1, per_cell, counts);
        Self::split(column, cut, below, rest.refined(high, column + 1, per_cell, counts))
    }

    /// Appends its cuts to `nodes`, and returns the way into them. `next_cell` numbers its cells.
    fn flatten<'a>(&'a self, nodes: &mut Vec<Node<'a>>, next_cell: &mut usize) -> usize {
        let Self::Split { column, cut, below, rest, .. } = self else {
            *next_cell += 1;
            return IS_CELL | (*next_cell - 1);
        };
        let next = [below.flatten(nodes, next_cell), rest.flatten(nodes, next_cell)];
        nodes.push(Node { column: *column, start: start_of(cut), cut, next });
        nodes.len() - 1
    }
}

/// Marks the number of a cell, as opposed to the position of a [`Node`].
const IS_CELL: usize = 1 << (usize::BITS - 1);

struct Node<'a> {
    column: usize,
    start: u128,
    cut: &'a [u8],
    /// For the rows below the cut, and for the rest.
    next: [usize; 2],
}

/// The first bytes of a key as a number, which settles most comparisons.
fn start_of(key: &[u8]) -> u128 {
    let (mut start, length) = ([0; 16], key.len().min(16));
    start[..length].copy_from_slice(&key[..length]);
    u128::from_be_bytes(start)
}

/// `columns` are physical paths.
fn keys(batch: &RecordBatch, columns: &[Vec<String>]) -> Result<Vec<Rows>> {
    let rows: ArrayRef = Arc::new(StructArray::from(batch.clone()));
    let encode = |path: &Vec<String>| {
        let array = descend(&rows, path).ok_or_else(|| Error::misuse("A column to order by is not in the rows."))?;
        let converter = RowConverter::new(vec![SortField::new(array.data_type().clone())])?;
        Ok(converter.convert_columns(std::slice::from_ref(array))?)
    };
    columns.iter().map(encode).collect()
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Router {
    pub columns: Vec<Vec<String>>,
    pub cells: Cells,
}

impl Router {
    pub fn outputs(&self) -> usize {
        self.cells.count()
    }

    /// A function that gives the cell of each row of a batch.
    pub fn finder(&self) -> impl Fn(&RecordBatch) -> Result<Vec<usize>> {
        let mut nodes = Vec::new();
        let root = self.cells.flatten(&mut nodes, &mut 0);
        move |batch| {
            let keys = keys(batch, &self.columns)?;
            let starts: Vec<Vec<u128>> =
                keys.iter().map(|column| column.iter().map(|key| start_of(key.data())).collect()).collect();
            // All rows take one step at a time, since a row's own steps have to wait for each other.
            let (mut places, mut is_done) = (vec![root; batch.num_rows()], false);
            while !std::mem::replace(&mut is_done, true) {
                for (row, place) in places.iter_mut().enumerate() {
                    let Some(node) = nodes.get(*place) else { continue };
                    let start = starts[node.column][row];
                    let is_past = match start == node.start {
                        true => keys[node.column].row(row).data() >= node.cut,
                        false => start > node.start,
                    };
                    (*place, is_done) = (node.next[usize::from(is_past)], false);
                }
            }
            Ok(places.into_iter().map(|place| place ^ IS_CELL).collect())
        }
    }
}

/// Takes the keys of about `count` rows from all over a file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sample {
    pub file: Add,
    pub columns: Vec<Vec<String>>,
    pub count: u64,
}

impl Work for Sample {
    /// The keys, and how many live rows the file has.
    type Output = (Vec<Key>, u64);
    const READS_ROWS: bool = true;

    fn cost(&self) -> i64 {
        REQUEST_BYTES + self.file.size / 16
    }

    fn run(self, context: &Context) -> Result<Self::Output> {
        self.of(FileReader::open(&Layout::new(context.reading()?, FileKind::NewRows)?, &self.file)?)
    }

    fn run_all(steps: Vec<Self>, context: &Context) -> Result<Vec<Self::Output>> {
        let layout = Layout::new(context.reading()?, FileKind::NewRows)?;
        let readers = FileReader::open_all(&layout, steps.iter().map(|step| &step.file).collect(), Default::default());
        steps.iter().zip(readers).map(|(step, reader)| step.of(reader?)).collect()
    }
}

impl Sample {
    pub fn of(&self, reader: FileReader) -> Result<(Vec<Key>, u64)> {
        let reader = reader.decoding_only(self.columns.iter().map(|path| &path[0]));
        let hidden = reader.hidden().clone();
        let (rows, count) = (reader.rows(), self.count.min(reader.rows()));
        // One row from each stretch, at a scattered place: a fixed stride could be in step with the data.
        let position = |stretch: u64| {
            let start = |stretch: u64| (u128::from(rows) * u128::from(stretch) / u128::from(count)) as u64;
            let scatter = (stretch ^ self.file.size as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 24;
            start(stretch) + scatter % (start(stretch + 1) - start(stretch))
        };
        let mut sample = Vec::new();
        for rows in reader.read((0..count).map(position).collect::<RoaringTreemap>() - &hidden)? {
            let (batch, _) = rows?;
            let keys = keys(&batch, &self.columns)?;
            let key = |row| {
                keys.iter().map(move |column| column.row(row).data().iter().copied().take(MAX_KEY_BYTES).collect())
            };
            sample.extend((0..batch.num_rows()).map(|row| key(row).collect::<Key>()));
        }
        Ok((sample, rows.saturating_sub(hidden.len())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(values: [u8; 2]) -> Key {
        values.map(|value| vec![value]).into()
    }

    #[test]
    fn a_constant_column_leaves_the_cuts_to_the_others() {
        let mut sample: Vec<Key> = (0..=255).map(|value| key([7, value])).collect();
        assert_eq!(Cells::of(&mut sample, 13, 0, 0).count(), 13);
        assert_eq!(Cells::of(&mut vec![key([7, 7]); 100], 13, 0, 0).count(), 1);
        assert_eq!(Cells::of(&mut [], 13, 0, 0).count(), 1);
    }
}
