//! Avro files whose schemas carry Iceberg's field ids.

use std::collections::HashMap;
use std::sync::LazyLock;

pub(super) use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{Reader, Schema, Writer};
use serde_json::{Value as Json, json};

use crate::protocol::{Location, to_json};
use crate::storage::{Storage, Visibility};
use crate::{Error, Result};

/// Any sixteen bytes will do, since no reader splits these files.
const SYNC_MARKER: [u8; 16] = *b"ochre-sync-point";

static HEADER: LazyLock<Schema> = LazyLock::new(|| Schema::map(Schema::Bytes).build());

pub(super) fn field(name: &str, id: i64, kind: impl Into<Json>) -> Json {
    json!({"name": name, "field-id": id, "type": kind.into()})
}

pub(super) fn optional_field(name: &str, id: i64, kind: impl Into<Json>) -> Json {
    json!({"name": name, "field-id": id, "type": ["null", kind.into()], "default": null})
}

pub(super) fn record_type(name: &str, fields: Vec<Json>) -> Json {
    json!({"type": "record", "name": name, "fields": fields})
}

pub(super) fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Avro)>) -> Avro {
    Avro::Record(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// The value of an [`optional_field`].
pub(super) fn nullable(value: Option<impl Into<Avro>>) -> Avro {
    value.map_or(Avro::Union(0, Box::new(Avro::Null)), |value| Avro::Union(1, Box::new(value.into())))
}

pub(super) fn plain(value: &Avro) -> &Avro {
    if let Avro::Union(_, inner) = value { inner } else { value }
}

/// It is null if the record has no such field.
pub(super) fn part<'a>(record: &'a Avro, name: &str) -> &'a Avro {
    let Avro::Record(fields) = record else { return &Avro::Null };
    fields.iter().find(|(own, _)| own == name).map_or(&Avro::Null, |(_, value)| plain(value))
}

pub(super) fn number(record: &Avro, name: &str) -> Option<i64> {
    match part(record, name) {
        Avro::Int(number) => Some((*number).into()),
        Avro::Long(number) => Some(*number),
        _ => None,
    }
}

pub(super) fn location(record: &Avro, name: &str) -> Option<Location> {
    if let Avro::String(text) = part(record, name) { Some(text.clone().into()) } else { None }
}

/// A schema as Iceberg spells it, and as the library has parsed it.
pub(super) struct Format {
    text: String,
    schema: Schema,
}

impl Format {
    pub fn new(schema: Json) -> Result<Self> {
        Ok(Self { text: to_json(&schema), schema: Schema::parse(schema).map_err(Error::misuse)? })
    }

    /// Gives the file's size. It is not compressed, so that a search for an erased value finds bounds.
    pub fn write(
        &self,
        storage: &dyn Storage,
        file: &Location,
        notes: &[(&str, String)],
        records: &[Avro],
    ) -> Result<i64> {
        let content = self.encode(notes, records).map_err(|cause| Error::storage("write", file, cause))?;
        let mut upload = storage.upload(file, Visibility::Unlisted)?;
        upload.write(&content)?;
        upload.finish().map(|_| content.len() as i64)
    }

    /// The library's own header would lose those of the schema's attributes that it does not know.
    fn encode(&self, notes: &[(&str, String)], records: &[Avro]) -> apache_avro::AvroResult<Vec<u8>> {
        let own = [("avro.schema", self.text.clone()), ("avro.codec", "null".into())];
        let header: HashMap<_, _> =
            notes.iter().chain(&own).map(|(name, text)| ((*name).into(), Avro::Bytes(text.clone().into()))).collect();
        let header = GenericDatumWriter::builder(&HEADER).build()?.write_value_to_vec(Avro::Map(header))?;
        let mut writer =
            Writer::append_to(&self.schema, [b"Obj\x01", &header[..], &SYNC_MARKER].concat(), SYNC_MARKER)?;
        records.iter().try_for_each(|record| writer.unvalidated_append_value_ref(record).map(drop))?;
        writer.into_inner()
    }
}

pub(super) fn read(storage: &dyn Storage, file: &Location) -> Result<Vec<Avro>> {
    let content = storage.read(file)?;
    Reader::new(&content[..]).and_then(Iterator::collect).map_err(|cause| Error::corrupt(file, cause))
}
