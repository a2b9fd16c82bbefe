//! Lays rows out so that each file spans a narrow range of several columns at once.
//!
//! A sample of the rows is halved by each column in turn until there is one cell for each file.
//! That is the Z-order curve over ranks, with every cut placed where the data is. Rows then stream
//! to their cells: nothing is sorted, so memory does not grow with the data. What is too much for
//! one task takes several rounds, through temporary files.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_row::{RowConverter, Rows, SortField};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::jobs::{Context, REQUEST_BYTES, Work, pack};
use super::rewrite::{Rewrite, total_size};
use super::upkeep::Upkeep;
use crate::data::{FileKind, FileReader, Layout, deletion_vector};
use crate::protocol::actions::{Add, Metadata};
use crate::protocol::arrow::descend;
use crate::protocol::schema::StructType;
use crate::protocol::{Column, Definition};
use crate::{Error, Result};

const SAMPLES_PER_FILE: usize = 256;
const MAX_SAMPLES: usize = 1 << 18;
/// Statistics keep less of a string than this.
const MAX_KEY_BYTES: usize = 160;
/// A task writes to at most two to the power of this many files.
const LEVELS_PER_ROUND: usize = 6;
const MAX_LEVELS: usize = 60;
const MAX_TASK_BYTES: i64 = 1 << 30;

/// A row's value in each column, as bytes that compare as the values do.
type Key = Vec<Vec<u8>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Cells {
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
    fn of(sample: &mut [Key], count: usize, first_column: usize, level: usize) -> Self {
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
    fn top(self, levels: usize, inner: &mut Vec<Self>) -> Self {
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

    fn find(&self, keys: &[Rows], row: usize) -> usize {
        let (mut cells, mut position) = (self, 0);
        while let Self::Split { column, cut, count_below, below, rest } = cells {
            (cells, position) = if keys[*column].row(row).data() < &cut[..] {
                (below, position)
            } else {
                (rest, position + count_below)
            };
        }
        position
    }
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
pub(super) struct Router {
    columns: Vec<Vec<String>>,
    cells: Cells,
}

impl Router {
    pub fn outputs(&self) -> usize {
        self.cells.count()
    }

    pub fn route(&self, batch: &RecordBatch) -> Result<Vec<usize>> {
        let keys = keys(batch, &self.columns)?;
        Ok((0..batch.num_rows()).map(|row| self.cells.find(&keys, row)).collect())
    }
}

/// Takes the keys of about `count` rows from all over a file.
#[derive(Serialize, Deserialize)]
pub(super) struct Sample {
    file: Add,
    columns: Vec<Vec<String>>,
    count: u64,
}

impl Work for Sample {
    /// The keys, and how many live rows the file has.
    type Output = (Vec<Key>, u64);
    const READS_ROWS: bool = true;

    fn cost(&self) -> i64 {
        REQUEST_BYTES + self.file.size / 16
    }

    fn run(self, context: &Context) -> Result<Self::Output> {
        let layout = Layout::new(context.reading()?, FileKind::NewRows)?;
        let (reader, target) = (FileReader::open(&layout, &self.file)?, &layout.target);
        let hidden = deletion_vector::read(self.file.deletion_vector.as_deref(), &*target.storage, &target.root)?;
        let (rows, count) = (reader.rows(), self.count.min(reader.rows()));
        // One row from each stretch, at a scattered place: a fixed stride could be in step with the data.
        let position = |stretch: u64| {
            let start = |stretch: u64| (u128::from(rows) * u128::from(stretch) / u128::from(count)) as u64;
            let scatter = (stretch ^ self.file.size as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 24;
            start(stretch) + scatter % (start(stretch + 1) - start(stretch))
        };
        let mut sample = Vec::new();
        reader.read(&((0..count).map(position).collect::<RoaringTreemap>() - &hidden), |batch, _| {
            let keys = keys(&batch, &self.columns)?;
            let key = |row| {
                keys.iter().map(move |column| column.row(row).data().iter().copied().take(MAX_KEY_BYTES).collect())
            };
            sample.extend((0..batch.num_rows()).map(|row| key(row).collect::<Key>()));
            Ok(())
        })?;
        Ok((sample, rows.saturating_sub(hidden.len())))
    }
}

/// Files of one cube whose rows have yet to reach their cells.
struct Part {
    cube: usize,
    files: Vec<Add>,
    cells: Cells,
    /// Rows with equal keys share a cell, which may then need several files.
    max_rows: Option<u64>,
}

impl Upkeep {
    /// Rewrites each cube, which is some files of one partition, into files of about `file_bytes`.
    pub(super) fn zorder(
        &self,
        context: &Context,
        cubes: &[Vec<Add>],
        columns: &[Column],
        file_bytes: i64,
    ) -> Result<Vec<Vec<Add>>> {
        let paths: Vec<Vec<String>> = columns.iter().map(|column| column.physical.clone()).collect();
        let mut parts = self.plan_cells(context, cubes, columns, file_bytes)?;
        let (mut finished, mut temporary) = (vec![Vec::new(); cubes.len()], Vec::new());
        while !parts.is_empty() {
            let (mut steps, mut next) = (Vec::new(), Vec::new());
            // For each step, its cube, and the first of the next parts that it feeds unless it is final.
            let mut destinations = Vec::new();
            for Part { cube, files, cells, max_rows } in parts {
                let mut inner = Vec::new();
                let cells = cells.top(LEVELS_PER_ROUND, &mut inner);
                let router = (inner.len() > 1).then(|| Router { columns: paths.clone(), cells });
                let is_last_round = inner.iter().all(|cells| matches!(cells, Cells::One));
                if is_last_round && (router.is_none() || total_size(&files) <= MAX_TASK_BYTES) {
                    steps.push(Rewrite { router, max_rows, ..Rewrite::of(&files) });
                    destinations.push((cube, None));
                    continue;
                }
                for files in pack(files, MAX_TASK_BYTES / 2, |add| add.size) {
                    steps.push(Rewrite { router: router.clone(), ..Rewrite::of(&files) });
                    destinations.push((cube, Some(next.len())));
                }
                next.extend(inner.into_iter().map(|cells| Part { cube, files: Vec::new(), cells, max_rows }));
            }
            let written = self.rewrite("OPTIMIZE: clustering rows", context, steps);
            self.discard(&std::mem::take(&mut temporary));
            for ((cube, first_part), outputs) in destinations.into_iter().zip(written?) {
                for (cell, files) in outputs.into_iter().enumerate() {
                    let files = files.into_iter().map(|file| file.add);
                    first_part.map_or(&mut finished[cube], |first| &mut next[first + cell].files).extend(files);
                }
            }
            next.retain(|part| !part.files.is_empty());
            temporary = next.iter().flat_map(|part| part.files.clone()).collect();
            parts = next;
        }
        Ok(finished)
    }

    fn plan_cells(
        &self,
        context: &Context,
        cubes: &[Vec<Add>],
        columns: &[Column],
        file_bytes: i64,
    ) -> Result<Vec<Part>> {
        let paths: Vec<Vec<String>> = columns.iter().map(|column| column.physical.clone()).collect();
        let file_count = |files: &[Add]| (total_size(files) / file_bytes).max(1) as usize;
        let mut steps = Vec::new();
        for files in cubes.iter().filter(|files| file_count(files) > 1) {
            let wanted = file_count(files).saturating_mul(SAMPLES_PER_FILE).clamp(4096, MAX_SAMPLES);
            let per_byte = wanted as f64 / total_size(files) as f64;
            steps.extend(Rewrite::of(files).files.into_iter().map(|file| Sample {
                count: (file.size as f64 * per_byte).ceil() as u64,
                columns: paths.clone(),
                file,
            }));
        }
        let narrow = context.clone().with_definition(&only_columns(&context.reading()?.definition, columns)?);
        let mut samples = self.run("OPTIMIZE: sampling rows", &narrow, steps)?.into_iter();
        let plan = |(cube, files): (usize, &Vec<Add>)| {
            let count = file_count(files);
            let (keys, rows): (Vec<_>, Vec<u64>) =
                samples.by_ref().take(if count > 1 { files.len() } else { 0 }).unzip();
            let max_rows = (count > 1).then(|| 2 * rows.iter().sum::<u64>().div_ceil(count as u64).max(1));
            let mut sample: Vec<Key> = keys.into_iter().flatten().collect();
            Part { cube, files: files.clone(), cells: Cells::of(&mut sample, count, 0, 0), max_rows }
        };
        Ok(cubes.iter().enumerate().map(plan).collect())
    }
}

/// The table with just the top-level columns that hold `columns`, so that no other is read.
fn only_columns(table: &Definition, columns: &[Column]) -> Result<Arc<Definition>> {
    let fields =
        table.schema.fields.iter().filter(|field| columns.iter().any(|column| column.logical[0] == field.name));
    let schema_string = StructType { fields: fields.cloned().collect() }.to_json();
    let metadata = Metadata { schema_string, partition_columns: Vec::new(), ..table.metadata.clone() };
    Definition::new(table.protocol.clone(), metadata).map(Arc::new)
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
