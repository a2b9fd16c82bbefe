//! Which files an OPTIMIZE of a clustered table rewrites. A cube is the files that one run ordered together.

use std::collections::{HashMap, HashSet};

use super::optimize_plan::{
    CUBE_COLUMNS_TAG, CUBE_ID_TAG, GIB, PROVIDER, column_names, has_many_deleted_rows, size_setting, without_statistics,
};
use crate::Result;
use crate::client::Client;
use crate::jobs::pack;
use crate::protocol::Column;
use crate::protocol::actions::Add;
use crate::protocol::value::Value;
use crate::skipping::Predicate;
use crate::skipping::statistics::parse_json;
use crate::snapshot::{ScanFile, Snapshot};

/// Past this many new files, several share a box, so that the search for their neighbours stays quick.
const MAX_BOXES: usize = 256;
/// Runs that overlap nothing each leave a small file. Once there are so many, they are merged.
const MAX_SMALL_FILES: usize = 16;

/// The new files, and the clustered ones that overlap them or have many deleted rows. Large cubes stay. A `full`
/// run takes the files of earlier clustering columns for new, and orders all others together with the new ones.
pub(super) fn cubes(
    client: &Client,
    snapshot: &Snapshot,
    files: &[ScanFile],
    columns: &[Column],
    (file_bytes, full): (i64, bool),
) -> Result<Vec<Vec<Add>>> {
    let setting = |name| size_setting(client, &format!("optimize.clustering.mergeStrategy.minCubeSize.{name}"));
    let stable_bytes = setting("threshold")?.unwrap_or(100 * GIB);
    let cube_bytes = setting("targetCubeSize")?.unwrap_or(stable_bytes.saturating_add(stable_bytes / 2));
    let (names, is_sparse) = (column_names(columns), has_many_deleted_rows(client)?);
    let (mut new, mut clustered, mut sizes) = (Vec::new(), Vec::new(), HashMap::<&str, i64>::new());
    for file in files {
        match (file.add.clustering_provider.as_deref(), file.add.tag(CUBE_ID_TAG)) {
            (Some(PROVIDER), Some(_)) if file.add.tag(CUBE_COLUMNS_TAG) != Some(&names) => {
                new.extend(full.then(|| file.clone()))
            }
            (Some(PROVIDER), Some(cube)) => {
                sizes.entry(cube).and_modify(|sum| *sum = sum.saturating_add(file.add.size)).or_insert(file.add.size);
                clustered.push((cube, file));
            }
            (None | Some(PROVIDER), _) => new.push(file.clone()),
            _ => {}
        }
    }
    clustered.retain(|(cube, _)| sizes[cube] < stable_bytes);
    let overlapping = snapshot.files(&boxes(&snapshot.with_statistics(&new)?, columns).into())?;
    let overlapping: HashSet<&str> = overlapping.iter().map(|file| file.add.path.as_str()).collect();
    let is_small = |file: &ScanFile| file.add.size < file_bytes / 4;
    let merges_small =
        !new.is_empty() && clustered.iter().filter(|(_, file)| is_small(file)).count() >= MAX_SMALL_FILES;
    let is_chosen = |file: &&ScanFile| {
        let joins_new = (full && !new.is_empty()) || overlapping.contains(file.add.path.as_str());
        joins_new || is_sparse(file) || (merges_small && is_small(file))
    };
    let chosen = clustered.into_iter().map(|(_, file)| file).filter(is_chosen);
    Ok(pack(new.iter().chain(chosen).map(without_statistics), cube_bytes, |add| add.size))
}

/// True of the rows that lie within the bounds of one of the files.
fn boxes(files: &[Add], columns: &[Column]) -> Predicate {
    let one_box = |files: &[Add]| {
        let (_, stats) = parse_json(files.iter().map(|add| add.stats.as_ref().map(String::as_bytes)), columns);
        let sides = columns.iter().zip(stats).filter_map(|(column, stats)| {
            let literal = |end: Option<Value>| match end? {
                Value::Int(number) => Some(number.to_string()),
                other => other.format(column.data_type()),
            };
            let ranges = stats.min.into_iter().zip(stats.max).map(|(low, high)| literal(low).zip(literal(high)));
            Some(Predicate::InRanges { column: column.logical.clone(), ranges: ranges.collect::<Option<_>>()? })
        });
        Predicate::And(sides.collect())
    };
    Predicate::Or(files.chunks(files.len().div_ceil(MAX_BOXES).max(1)).map(one_box).collect())
}
