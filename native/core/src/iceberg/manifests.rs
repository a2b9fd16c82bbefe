//! Reads and writes manifests and their list.

use serde_json::{Value as Json, json};

use super::avro::{self, Avro, Format, field, nullable, number, optional_field, part, record, record_type};
use super::conversion::Source;
use super::metadata::{Metadata, Snapshot};
use super::{data_files, directory};
use crate::protocol::actions::Add;
use crate::protocol::value::Value;
use crate::protocol::{Column, Location, to_json};
use crate::snapshot::Table;
use crate::{Error, Result};

/// A file's place in the order of the manifests: its modification time, and then a hash of its name.
pub(super) type Key = u128;

pub(super) fn key_of(modified: i64, file: &Location) -> Key {
    Key::from(modified.max(0).cast_unsigned()) << 32 | Key::from(crc32fast::hash(file.name().as_bytes()))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Data,
    Deletes,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Existing,
    Added,
    Deleted,
}

/// A manifest, as the list has it.
#[derive(Clone)]
pub(super) struct Listed {
    pub location: Location,
    pub content: Content,
    /// The lowest and highest that its files can have.
    pub keys: (Key, Key),
    pub live_files: i64,
    pub live_rows: i64,
    record: Avro,
}

impl Listed {
    fn of(record: Avro) -> Option<Self> {
        let location = avro::location(&record, "manifest_path")?;
        let mut keys = location.name().strip_suffix(".avro")?.rsplit('-').map(|key| Key::from_str_radix(key, 16).ok());
        let (highest, lowest) = (keys.next()??, keys.next()??);
        let live = |unit| {
            number(&record, &format!("added_{unit}_count"))?
                .checked_add(number(&record, &format!("existing_{unit}_count"))?)
        };
        let content = if number(&record, "content")? == 0 { Content::Data } else { Content::Deletes };
        Some(Self {
            content,
            keys: (lowest, highest),
            live_files: live("files")?,
            live_rows: live("rows")?,
            location,
            record,
        })
    }
}

/// A data file, or the deletion vector of one.
pub(super) struct Entry {
    pub status: Status,
    pub data_file: Location,
    snapshot_id: i64,
    sequence: i64,
    file: Avro,
}

fn malformed(file: &Location) -> Error {
    Error::corrupt(file, "it is not as Ochre writes it")
}

pub(super) fn read_list(table: &Table, list: &Location) -> Result<Vec<Listed>> {
    avro::read(table.storage(), list)?.into_iter().map(Listed::of).collect::<Option<_>>().ok_or_else(|| malformed(list))
}

/// The data files and Puffin files that a manifest keeps in use.
pub(super) fn files_in(table: &Table, manifest: &Listed) -> Result<Vec<Location>> {
    let entries = if manifest.live_files == 0 { Vec::new() } else { avro::read(table.storage(), &manifest.location)? };
    Ok(entries.iter().filter_map(|entry| avro::location(part(entry, "data_file"), "file_path")).collect())
}

/// Writes those of one snapshot.
pub(super) struct Writer<'a> {
    pub source: &'a Source<'a>,
    snapshot_id: i64,
    format_version: u8,
    format: Format,
    notes: Vec<(&'static str, String)>,
}

impl<'a> Writer<'a> {
    pub fn new(source: &'a Source<'a>, metadata: &Metadata, snapshot_id: i64) -> Result<Self> {
        let format_version = metadata.format_version;
        let fields = vec![
            field("status", 0, "int"),
            optional_field("snapshot_id", 1, "long"),
            optional_field("sequence_number", 3, "long"),
            optional_field("file_sequence_number", 4, "long"),
            field("data_file", 2, data_files::avro_type(source.definition, format_version)),
        ];
        let notes = vec![
            ("schema", to_json(metadata.schema())),
            ("schema-id", metadata.current_schema_id.to_string()),
            ("partition-spec", to_json(metadata.partition_fields())),
            ("partition-spec-id", "0".into()),
            ("format-version", format_version.to_string()),
        ];
        Ok(Self {
            source,
            snapshot_id,
            format_version,
            format: Format::new(record_type("manifest_entry", fields))?,
            notes,
        })
    }

    /// For files that are new to the manifests.
    pub fn entries(&self, content: Content, adds: &[&Add]) -> Result<Vec<Entry>> {
        let (source, is_data) = (self.source, content == Content::Data);
        let files = if is_data { data_files::of_data(source, adds)? } else { data_files::of_vectors(source, adds)? };
        let entry = |(add, file): (&&Add, Avro)| Entry {
            status: Status::Added,
            data_file: source.table.root.resolve(&add.path),
            snapshot_id: self.snapshot_id,
            sequence: match content {
                // In the third format, this is the version that last changed the rows which do not store one.
                Content::Data => add.default_row_commit_version.unwrap_or(source.version).min(source.version),
                // Iceberg's Java reader ignores deletes with the number 0, which a clone's first version can have.
                Content::Deletes => source.version.max(1),
            },
            file,
        };
        Ok(adds.iter().zip(files).map(entry).collect())
    }

    /// Its live entries.
    pub fn read(&self, manifest: &Listed) -> Result<Vec<Entry>> {
        let entry = |record: Avro| {
            let (file, snapshot_id) = (part(&record, "data_file"), number(&record, "snapshot_id")?);
            Some(Entry {
                status: if snapshot_id == self.snapshot_id { Status::Added } else { Status::Existing },
                data_file: avro::location(file, "referenced_data_file")
                    .or_else(|| avro::location(file, "file_path"))?,
                snapshot_id,
                sequence: number(&record, "sequence_number")?,
                file: file.clone(),
            })
        };
        let entries = avro::read(self.source.table.storage(), &manifest.location)?
            .into_iter()
            .map(entry)
            .collect::<Option<Vec<_>>>();
        entries
            .filter(|entries| entries.len() as i64 == manifest.live_files)
            .ok_or_else(|| malformed(&manifest.location))
    }

    pub fn write(&self, content: Content, (lowest, highest): (Key, Key), entries: Vec<Entry>) -> Result<Listed> {
        let table = self.source.table;
        table.log.environment.check_interrupt()?;
        let file =
            directory(table).join(&format!("{}-{lowest:x}-{highest:x}.avro", table.log.environment.host.new_id()));
        let with = |status| entries.iter().filter(move |entry| entry.status == status);
        let files = |status| Avro::Int(with(status).count() as i32);
        let rows = |status| {
            Avro::Long(
                with(status).filter_map(|entry| number(&entry.file, "record_count")).fold(0, i64::saturating_add),
            )
        };
        let first_row_id = entries.iter().filter_map(|entry| number(&entry.file, "first_row_id")).min();
        let mut listed = vec![
            ("manifest_path", file.to_string().into()),
            ("partition_spec_id", 0.into()),
            ("content", (content as i32).into()),
            ("sequence_number", self.source.version.into()),
            ("min_sequence_number", entries.iter().map(|entry| entry.sequence).min().unwrap_or(0).into()),
            ("added_snapshot_id", self.snapshot_id.into()),
            ("added_files_count", files(Status::Added)),
            ("existing_files_count", files(Status::Existing)),
            ("deleted_files_count", files(Status::Deleted)),
            ("added_rows_count", rows(Status::Added)),
            ("existing_rows_count", rows(Status::Existing)),
            ("deleted_rows_count", rows(Status::Deleted)),
            ("partitions", nullable(Some(Avro::Array(self.partition_ranges(&entries))))),
            ("first_row_id", nullable(first_row_id)),
        ];
        let as_record = |Entry { status, snapshot_id, sequence, file, .. }| {
            record([
                ("status", (status as i32).into()),
                ("snapshot_id", nullable(Some(if status == Status::Deleted { self.snapshot_id } else { snapshot_id }))),
                ("sequence_number", nullable(Some(sequence))),
                ("file_sequence_number", nullable(Some(sequence))),
                ("data_file", file),
            ])
        };
        let records: Vec<Avro> = entries.into_iter().map(as_record).collect();
        let notes = [&self.notes[..], &[("content", if content == Content::Data { "data" } else { "deletes" }.into())]]
            .concat();
        listed.push(("manifest_length", self.format.write(table.storage(), &file, &notes, &records)?.into()));
        Listed::of(record(listed)).ok_or_else(|| malformed(&file))
    }

    fn partition_ranges(&self, entries: &[Entry]) -> Vec<Avro> {
        let range = |(at, column): (usize, &Column)| {
            let value = |entry: &Entry| match part(&entry.file, "partition") {
                Avro::Record(values) => data_files::from_avro(&values.get(at)?.1),
                _ => None,
            };
            let is_nan = |value: &Value| value.as_float().is_some_and(f64::is_nan);
            let values: Vec<Value> = entries.iter().filter_map(value).collect();
            let mut ordered: Vec<&Value> = values.iter().filter(|value| !is_nan(value)).collect();
            ordered.sort_by(|a, b| match a.as_float().zip(b.as_float()) {
                Some((a, b)) => a.total_cmp(&b),
                None => a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal),
            });
            let bound = |end: Option<&&Value>| {
                nullable(end.map(|end| Avro::Bytes(data_files::bound(column.data_type(), Value::clone(end)))))
            };
            record([
                ("contains_null", (values.len() < entries.len()).into()),
                ("contains_nan", nullable(Some(ordered.len() < values.len()))),
                ("lower_bound", bound(ordered.first())),
                ("upper_bound", bound(ordered.last())),
            ])
        };
        self.source.definition.partition_columns.iter().enumerate().map(range).collect()
    }

    pub fn write_list(&self, snapshot: &Snapshot, manifests: Vec<Listed>) -> Result<Location> {
        let table = self.source.table;
        let file =
            directory(table).join(&format!("snap-{}-{}.avro", self.snapshot_id, table.log.environment.host.new_id()));
        let notes = [
            ("snapshot-id", Some(self.snapshot_id)),
            ("parent-snapshot-id", snapshot.parent_snapshot_id),
            ("sequence-number", Some(snapshot.sequence_number)),
            ("first-row-id", snapshot.first_row_id),
            ("format-version", Some(self.format_version.into())),
        ];
        let notes: Vec<_> = notes.into_iter().filter_map(|(name, number)| Some((name, number?.to_string()))).collect();
        let records: Vec<Avro> = manifests.into_iter().map(|manifest| manifest.record).collect();
        Format::new(list_type(self.format_version))?.write(table.storage(), &file, &notes, &records).map(|_| file)
    }
}

fn list_type(format_version: u8) -> Json {
    let range = vec![
        field("contains_null", 509, "boolean"),
        optional_field("contains_nan", 518, "boolean"),
        optional_field("lower_bound", 510, "bytes"),
        optional_field("upper_bound", 511, "bytes"),
    ];
    let mut fields = vec![
        field("manifest_path", 500, "string"),
        field("manifest_length", 501, "long"),
        field("partition_spec_id", 502, "int"),
        field("content", 517, "int"),
        field("sequence_number", 515, "long"),
        field("min_sequence_number", 516, "long"),
        field("added_snapshot_id", 503, "long"),
        field("added_files_count", 504, "int"),
        field("existing_files_count", 505, "int"),
        field("deleted_files_count", 506, "int"),
        field("added_rows_count", 512, "long"),
        field("existing_rows_count", 513, "long"),
        field("deleted_rows_count", 514, "long"),
        optional_field(
            "partitions",
            507,
            json!({"type": "array", "element-id": 508, "items": record_type("r508", range)}),
        ),
    ];
    fields.extend((format_version >= 3).then(|| optional_field("first_row_id", 520, "long")));
    record_type("manifest_file", fields)
}
