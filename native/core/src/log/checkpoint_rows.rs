//! One row group of a checkpoint, decoded a few columns at a time.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, MapArray, RecordBatch, StructArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType as Arrow, TimeUnit};
use foldhash::HashMap;
use parquet::arrow::arrow_reader::RowSelection;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::checkpoint_schema::CheckpointSchema;
use crate::protocol::actions::{Action, ActionLine, Add, PartitionValues};
use crate::protocol::arrow::{descend, primitive_from_arrow, value_at};
use crate::protocol::schema::{DataType, StructType};
use crate::protocol::value::Value;
use crate::protocol::{Column, to_json};
use crate::skipping::statistics::{self, ColumnStats, MAX, MIN, NULL_COUNT, ROW_COUNT};
use crate::storage::{ParquetFile, Storage};
use crate::{Error, Result};

const BATCH_ROWS: usize = 8192;
const PARSED: &str = "stats_parsed";
/// All of an `add` but its partition values and statistics.
const FILE_FIELDS: [&str; 8] = [
    "path",
    "size",
    "modificationTime",
    "tags",
    "deletionVector",
    "baseRowId",
    "defaultRowCommitVersion",
    "clusteringProvider",
];

/// The partitions of many files: each distinct one once, and each file's position among them.
#[derive(Default)]
pub(crate) struct Partitions {
    pub distinct: Vec<Arc<PartitionValues>>,
    pub of_file: Vec<u32>,
}

/// The [`FILE_FIELDS`] of a row group, in batches of [`BATCH_ROWS`].
pub(crate) struct FileRows(Vec<StructArray>);

#[derive(Clone)]
pub(crate) struct RowGroup {
    pub file: Arc<ParquetFile>,
    index: usize,
}

impl RowGroup {
    pub fn new(file: Arc<ParquetFile>, index: usize) -> Self {
        Self { file, index }
    }

    pub fn rows(&self) -> usize {
        self.file.rows_in(self.index)
    }

    pub(super) fn index(&self) -> usize {
        self.index
    }

    /// Whether its `add` actions have all that a new checkpoint would derive for them, in the same types.
    pub(super) fn has_adds_as(&self, new: &CheckpointSchema) -> bool {
        fn holds(present: &Arrow, wanted: &DataType) -> bool {
            match (present, wanted) {
                (Arrow::Struct(parts), DataType::Struct(inner)) => inner.fields.iter().all(|field| {
                    parts.find(&field.name).is_some_and(|(_, part)| holds(part.data_type(), &field.data_type))
                }),
                // Milliseconds and nanoseconds would be rounded.
                (Arrow::Timestamp(unit, _), _) if *unit != TimeUnit::Microsecond => false,
                (Arrow::Binary, DataType::String) => true,
                _ => primitive_from_arrow(present).as_ref() == Some(wanted),
            }
        }
        let derived = DataType::Struct(StructType { fields: new.derived_fields().cloned().collect() });
        let (as_json, typed) = (self.count(&["add", "stats"]), self.count(&["add", PARSED, ROW_COUNT]));
        let both_forms_agree = as_json.is_some() && (as_json == typed || as_json.min(typed) == Some(0));
        let covers = |(name, count): (&str, Option<u64>)| {
            count == as_json.max(typed) || new.derived_fields().all(|it| it.name != name)
        };
        self.file.schema().field_with_name("add").is_ok_and(|add| holds(add.data_type(), &derived))
            && both_forms_agree
            && [("stats", as_json), (PARSED, typed)].into_iter().all(covers)
            && self.file.has_proleptic_times()
    }

    /// Batches with the whole `add` column of these rows, which ascend.
    pub(super) fn add_rows(
        &self,
        storage: &dyn Storage,
        rows: &[usize],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let selection = RowSelection::from_consecutive_ranges(rows.iter().map(|row| *row..row + 1), self.rows());
        self.file.read(storage, self.index, &self.file.leaves_under(&["add"]), Some(selection), BATCH_ROWS)
    }

    /// The leaves below a path, unless the footer shows that none has a value.
    fn leaves_with_values(&self, path: &[&str]) -> Vec<usize> {
        let leaves = self.file.leaves_under(path);
        if leaves.iter().all(|leaf| self.file.value_count(self.index, *leaf) == Some(0)) { Vec::new() } else { leaves }
    }

    pub fn may_hold(&self, action: &str) -> bool {
        !self.leaves_with_values(&[action]).is_empty()
    }

    fn count(&self, path: &[&str]) -> Option<u64> {
        self.file.leaves_under(path).first().map_or(Some(0), |leaf| self.file.value_count(self.index, *leaf))
    }

    /// How many rows are `add` actions, if the footer says.
    pub fn add_count(&self) -> Option<u64> {
        self.count(&["add", "size"])
    }

    /// Batches of the `add` column, with just these leaves. Without any, there are no batches.
    fn adds(
        &self,
        storage: &dyn Storage,
        leaves: &[usize],
        rows: Option<RowSelection>,
    ) -> Result<impl Iterator<Item = Result<ArrayRef>>> {
        let batches =
            (!leaves.is_empty()).then(|| self.file.read(storage, self.index, leaves, rows, BATCH_ROWS)).transpose()?;
        Ok(batches
            .into_iter()
            .flatten()
            .map(|batch| batch?.column_by_name("add").cloned().ok_or_else(|| self.malformed("add"))))
    }

    fn malformed(&self, what: &str) -> Error {
        Error::corrupt(&self.file.location, format!("its {what} column is malformed"))
    }

    /// One entry a row, or else the file is damaged.
    fn whole<T>(&self, entries: Vec<T>, what: &str) -> Result<Vec<T>> {
        if entries.len() == self.rows() { Ok(entries) } else { Err(self.malformed(what)) }
    }

    /// The actions of these kinds, which should be few or small.
    pub fn actions(&self, storage: &dyn Storage, kinds: &[&str]) -> Result<Vec<Action>> {
        let is_needed = |leaf: &usize| {
            !self.file.leaves()[*leaf].path().parts().get(1).is_some_and(|name| name.starts_with("stats"))
        };
        let leaves: Vec<usize> =
            kinds.iter().flat_map(|kind| self.leaves_with_values(&[kind])).filter(is_needed).collect();
        let mut actions = Vec::new();
        if leaves.is_empty() {
            return Ok(actions);
        }
        for batch in self.file.read(storage, self.index, &leaves, None, BATCH_ROWS)? {
            let batch = batch?;
            for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                for row in (0..column.len()).filter(|row| column.is_valid(*row)) {
                    let line = to_json(&Json::from_iter([(field.name().as_str(), json_at(column, row))]));
                    let line: ActionLine = serde_json::from_str(&line).map_err(|_| self.malformed(field.name()))?;
                    line.append_to(&mut actions, false);
                }
            }
        }
        Ok(actions)
    }

    /// Fails if a page of the file actions is damaged, which the footer does not show.
    pub fn check_decodes(&self, storage: &dyn Storage) -> Result<()> {
        let leaves = [self.file.leaves_under(&["add"]), self.file.leaves_under(&["remove"])].concat();
        self.file.read(storage, self.index, &leaves, None, BATCH_ROWS)?.try_for_each(|batch| batch.map(drop))
    }

    /// Which rows are `add` actions.
    pub fn is_add(&self, storage: &dyn Storage) -> Result<BooleanBuffer> {
        if self.add_count() == Some(self.rows() as u64) {
            return Ok(BooleanBuffer::new_set(self.rows()));
        }
        let mut flags = Vec::new();
        for adds in self.adds(storage, &self.file.leaves_under(&["add", "size"]), None)? {
            let adds = adds?;
            flags.extend((0..adds.len()).map(|row| adds.is_valid(row)));
        }
        Ok(self.whole(flags, "add")?.into())
    }

    pub fn partitions(&self, storage: &dyn Storage) -> Result<Partitions> {
        let leaves = self.leaves_with_values(&["add", "partitionValues"]);
        if leaves.is_empty() {
            return Ok(Partitions { distinct: vec![Arc::default()], of_file: vec![0; self.rows()] });
        }
        let (mut distinct, mut of_file) = (Vec::new(), Vec::new());
        let (mut known, mut key): (HashMap<Vec<u8>, u32>, _) = (HashMap::default(), Vec::new());
        for adds in self.adds(storage, &leaves, None)? {
            let adds = adds?;
            let maps = descend(&adds, &["partitionValues"]).and_then(|maps| TextMaps::new(maps.as_map_opt()?));
            let maps = maps.ok_or_else(|| self.malformed("partitionValues"))?;
            for row in 0..adds.len() {
                key.clear();
                for (name, value) in maps.entries(row) {
                    // 0xFF and 0xFE cannot occur in text, so they mark the ends and nulls.
                    [name, &[0xFF], value.unwrap_or(&[0xFE]), &[0xFF]]
                        .iter()
                        .for_each(|part| key.extend_from_slice(part));
                }
                of_file.push(known.get(&key).copied().unwrap_or_else(|| {
                    distinct.push(Arc::new(maps.to_owned(row)));
                    *known.entry(key.clone()).or_insert(distinct.len() as u32 - 1)
                }));
            }
        }
        Ok(Partitions { distinct, of_file: self.whole(of_file, "partitionValues")? })
    }

    pub fn file_rows(&self, storage: &dyn Storage) -> Result<FileRows> {
        let leaves: Vec<usize> =
            FILE_FIELDS.iter().flat_map(|field| self.leaves_with_values(&["add", field])).collect();
        let batches = self.adds(storage, &leaves, None)?.map(|adds| {
            let mut adds = adds?.as_struct_opt().ok_or_else(|| self.malformed("add"))?.clone();
            adds.shrink_to_fit();
            Ok(adds)
        });
        batches.collect::<Result<_>>().map(FileRows)
    }

    /// Which rows have this tag.
    pub fn is_tagged(&self, storage: &dyn Storage, tag: &str) -> Result<BooleanBuffer> {
        let mut flags = Vec::new();
        for adds in self.adds(storage, &self.leaves_with_values(&["add", "tags"]), None)? {
            let adds = adds?;
            let maps = descend(&adds, &["tags"]).and_then(|maps| TextMaps::new(maps.as_map_opt()?));
            let has_tag =
                |row| maps.as_ref().is_some_and(|maps| maps.entries(row).any(|(name, _)| name == tag.as_bytes()));
            flags.extend((0..adds.len()).map(has_tag));
        }
        flags.resize(self.rows(), false);
        Ok(flags.into())
    }

    /// Which rows have statistics whose bounds are not tight, by either of their forms.
    pub fn has_wide_bounds(&self, storage: &dyn Storage) -> Result<BooleanBuffer> {
        let typed = self.file.leaves_under(&["add", PARSED, statistics::TIGHT_BOUNDS]);
        let is_typed = !typed.is_empty() && self.count(&["add", "stats"]) <= self.count(&["add", PARSED, ROW_COUNT]);
        let mut flags = Vec::new();
        for adds in
            self.adds(storage, &if is_typed { typed } else { self.leaves_with_values(&["add", "stats"]) }, None)?
        {
            let adds = adds?;
            let tight = descend(&adds, &[PARSED, statistics::TIGHT_BOUNDS]).and_then(|flags| flags.as_boolean_opt());
            let texts = descend(&adds, &["stats"]).and_then(|texts| texts.as_binary_opt::<i32>());
            match (tight, texts) {
                (Some(tight), _) => flags.extend(tight.iter().map(|is_tight| is_tight == Some(false))),
                (_, Some(texts)) => flags.extend(texts.iter().map(|text| text.is_some_and(statistics::is_wide))),
                _ => return Err(self.malformed("stats")),
            }
        }
        flags.resize(self.rows(), false);
        Ok(flags.into())
    }

    /// Each row's row count, and the statistics of each column. Typed statistics serve unless the
    /// JSON ones cover more files or columns.
    pub fn statistics(
        &self,
        storage: &dyn Storage,
        columns: &[Column],
    ) -> Result<(Vec<Option<i64>>, Vec<ColumnStats>)> {
        let typed_leaves = |column: &Column| -> Vec<usize> {
            let path = |part| {
                ["add", PARSED, part].into_iter().chain(column.physical.iter().map(String::as_str)).collect::<Vec<_>>()
            };
            [MIN, MAX, NULL_COUNT].into_iter().flat_map(|part| self.file.leaves_under(&path(part))).collect()
        };
        let (typed, json) =
            (self.leaves_with_values(&["add", PARSED, ROW_COUNT]), self.leaves_with_values(&["add", "stats"]));
        let json_covers_more = typed.is_empty()
            || self.count(&["add", "stats"]) > self.count(&["add", PARSED, ROW_COUNT])
            || columns.iter().any(|column| typed_leaves(column).is_empty());
        let use_json = !json.is_empty() && json_covers_more;
        let leaves =
            if use_json { json } else { typed.into_iter().chain(columns.iter().flat_map(typed_leaves)).collect() };
        let (mut row_counts, mut all) = (Vec::new(), vec![ColumnStats::default(); columns.len()]);
        for adds in self.adds(storage, &leaves, None)? {
            let adds = adds?;
            let stats =
                descend(&adds, &[if use_json { "stats" } else { PARSED }]).ok_or_else(|| self.malformed("stats"))?;
            let (counts, parts) = match stats.as_binary_opt::<i32>() {
                Some(texts) if columns.is_empty() => {
                    (texts.iter().map(|text| statistics::row_count(text?)).collect(), Vec::new())
                }
                Some(texts) => statistics::parse_json(texts.iter(), columns),
                None => (
                    statistics::counts(descend(stats, &[ROW_COUNT]), stats.len()),
                    columns.iter().map(|column| ColumnStats::from_struct(stats, column)).collect(),
                ),
            };
            row_counts.extend(counts);
            all.iter_mut().zip(parts).for_each(|(all, part)| all.extend(part));
        }
        row_counts.resize(self.rows(), None);
        all.iter_mut().for_each(|stats| stats.resize(self.rows()));
        Ok((row_counts, all))
    }

    /// The statistics of these rows, which ascend, as JSON.
    pub fn statistics_json(&self, storage: &dyn Storage, rows: &[usize]) -> Result<Vec<Option<String>>> {
        let selection = RowSelection::from_consecutive_ranges(rows.iter().map(|row| *row..row + 1), self.rows());
        let mut found = vec![None; rows.len()];
        for form in ["stats", PARSED] {
            if found.iter().all(Option::is_some) {
                break;
            }
            let mut slots = found.iter_mut();
            for adds in self.adds(storage, &self.leaves_with_values(&["add", form]), Some(selection.clone()))? {
                let adds = adds?;
                let stats = descend(&adds, &[form]).ok_or_else(|| self.malformed(form))?;
                for (row, slot) in (0..stats.len()).zip(&mut slots).filter(|(_, slot)| slot.is_none()) {
                    *slot = text_at(stats, row).or_else(|| statistics::struct_to_json(stats, row));
                }
            }
        }
        Ok(found)
    }
}

impl FileRows {
    pub fn memory_size(&self) -> usize {
        self.0.iter().map(Array::get_array_memory_size).sum()
    }
}

/// The `add` in a row, without its statistics.
pub(crate) fn add_from_row(group: &RowGroup, files: &FileRows, partitions: &Partitions, row: usize) -> Result<Add> {
    fn parsed<T: DeserializeOwned>(column: Option<&ArrayRef>, row: usize) -> Option<Option<T>> {
        column
            .filter(|column| column.is_valid(row))
            .map_or(Some(None), |column| serde_json::from_value(json_at(column, row)).ok())
    }
    let build = || {
        let (adds, at) = (files.0.get(row / BATCH_ROWS)?, row % BATCH_ROWS);
        let column = |name: &str| adds.column_by_name(name).filter(|column| at < column.len());
        let number =
            |name: &str| column(name)?.as_primitive_opt::<Int64Type>().filter(|n| n.is_valid(at)).map(|n| n.value(at));
        Some(Add {
            path: text_at(column("path")?, at)?,
            partition_values: partitions.distinct.get(*partitions.of_file.get(row)? as usize)?.clone(),
            size: number("size")?,
            modification_time: number("modificationTime").unwrap_or(0),
            data_change: false,
            stats: None,
            tags: parsed(column("tags"), at)?,
            deletion_vector: parsed(column("deletionVector"), at)?,
            base_row_id: number("baseRowId"),
            default_row_commit_version: number("defaultRowCommitVersion"),
            clustering_provider: column("clusteringProvider").and_then(|providers| text_at(providers, at)),
        })
    };
    build().ok_or_else(|| group.malformed("add"))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn text_at(array: &ArrayRef, row: usize) -> Option<String> {
    array.as_binary_opt::<i32>().filter(|texts| texts.is_valid(row)).map(|texts| text(texts.value(row)))
}

/// A column of maps from text to text.
struct TextMaps<'a> {
    offsets: &'a [i32],
    keys: &'a arrow_array::BinaryArray,
    values: &'a arrow_array::BinaryArray,
}

impl<'a> TextMaps<'a> {
    fn new(maps: &'a MapArray) -> Option<Self> {
        Some(Self {
            offsets: maps.value_offsets(),
            keys: maps.keys().as_binary_opt()?,
            values: maps.values().as_binary_opt()?,
        })
    }

    fn entries(&self, row: usize) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let entries = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        entries.map(|at| (self.keys.value(at), self.values.is_valid(at).then(|| self.values.value(at))))
    }

    fn to_owned(&self, row: usize) -> PartitionValues {
        self.entries(row).map(|(name, value)| (text(name), value.map(text))).collect()
    }
}

/// A value as the JSON that a commit would have for it. Types that no action has are null.
fn json_at(array: &ArrayRef, row: usize) -> Json {
    match array.data_type() {
        _ if array.is_null(row) => Json::Null,
        Arrow::Struct(fields) => fields
            .iter()
            .zip(array.as_struct().columns())
            .map(|(field, part)| (field.name().as_str(), json_at(part, row)))
            .collect(),
        Arrow::List(_) => {
            let elements = array.as_list::<i32>().value(row);
            (0..elements.len()).map(|at| json_at(&elements, at)).collect()
        }
        Arrow::Map(..) => {
            TextMaps::new(array.as_map()).map_or(Json::Null, |maps| maps.to_owned(row).into_iter().collect())
        }
        Arrow::Boolean => array.as_boolean().value(row).into(),
        _ => match value_at(array, row) {
            Some(Value::Int(number)) => number.into(),
            Some(Value::Bytes(bytes)) => text(&bytes).into(),
            _ => Json::Null,
        },
    }
}
