//! Lays rows out so that each file spans a narrow range of several columns at once.
//!
//! A sample of the rows is halved by each column in turn until there is one cell for each file.
//! That is the Z-order curve over ranks, with every cut placed where the data is. Rows then stream
//! to their cells. What is too much for one task takes several rounds, through temporary files. The
//! last round goes on halving inside each file, so that pages are narrow too.

use crate::Result;
use crate::jobs::cells::{Cells, Key, Router, Sample};
use crate::jobs::{Context, Rewrite, Runner, pack, total_size};
use crate::protocol::Column;
use crate::protocol::actions::Add;

const SAMPLES_PER_FILE: usize = 256;
const MAX_SAMPLES: usize = 1 << 18;
/// A task writes to at most two to the power of this many files.
const LEVELS_PER_ROUND: usize = 6;
const MAX_TASK_BYTES: i64 = 1 << 30;

/// Files of one cube whose rows have yet to reach their cells.
struct Part {
    cube: usize,
    files: Vec<Add>,
    cells: Cells,
    /// Rows with equal keys share a cell, which may then need several files.
    max_rows: Option<u64>,
}

/// Rewrites each cube, which is some files of one partition, into files of about `file_bytes`.
pub(super) fn zorder(
    runner: Runner<'_>,
    context: &Context,
    cubes: &[Vec<Add>],
    columns: &[Column],
    file_bytes: i64,
) -> Result<Vec<Vec<Add>>> {
    let paths: Vec<Vec<String>> = columns.iter().map(|column| column.physical.clone()).collect();
    let mut parts = plan_cells(runner, context, cubes, columns, file_bytes)?;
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
                steps.push(Rewrite { router, order: paths.clone(), max_rows, ..Rewrite::of(&files) });
                destinations.push((cube, None));
                continue;
            }
            for files in pack(files, MAX_TASK_BYTES / 2, |add| add.size) {
                steps.push(Rewrite { router: router.clone(), ..Rewrite::of(&files) });
                destinations.push((cube, Some(next.len())));
            }
            next.extend(inner.into_iter().map(|cells| Part { cube, files: Vec::new(), cells, max_rows }));
        }
        let written = runner.rewrite("OPTIMIZE: clustering rows", context, steps);
        runner.discard(&std::mem::take(&mut temporary));
        for ((cube, first_part), step) in destinations.into_iter().zip(written?) {
            for (cell, files) in step.outputs.into_iter().enumerate() {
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
    runner: Runner<'_>,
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
    let mut samples = runner.run("OPTIMIZE: sampling rows", context, steps)?.into_iter();
    let plan = |(cube, files): (usize, &Vec<Add>)| {
        let count = file_count(files);
        let (keys, rows): (Vec<_>, Vec<u64>) = samples.by_ref().take(if count > 1 { files.len() } else { 0 }).unzip();
        let max_rows = (count > 1).then(|| 2 * rows.iter().sum::<u64>().div_ceil(count as u64).max(1));
        let mut sample: Vec<Key> = keys.into_iter().flatten().collect();
        Part { cube, files: files.clone(), cells: Cells::of(&mut sample, count, 0, 0), max_rows }
    };
    Ok(cubes.iter().enumerate().map(plan).collect())
}
