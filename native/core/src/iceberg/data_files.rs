//! A data file or a deletion vector as a manifest describes it.

use serde_json::{Value as Json, json};

use super::avro::{Avro, field, nullable, optional_field, plain, record, record_type};
use super::conversion::Source;
use super::puffin;
use super::schema::{FIRST_PARTITION_ID, id_of};
use crate::protocol::actions::Add;
use crate::protocol::evolution::type_changes;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::protocol::{Column, Definition, partition, properties as property};
use crate::skipping::statistics::{is_wide, parse_json};
use crate::skipping::{EXACT_BOUNDS_TAG, needs_exact_tag};
use crate::storage::ParquetFile;
use crate::{Error, Result};

/// That of the column of a delete file which names the data file.
const FILE_PATH_ID: i32 = 2_147_483_546;

pub(super) fn avro_type(table: &Definition, format_version: u8) -> Json {
    let by_column = |name: &str, id: i64, key_id: i64, kind: &str| {
        let pair = vec![field("key", key_id, "int"), field("value", key_id + 1, kind)];
        let pair = record_type(&format!("k{key_id}_v{}", key_id + 1), pair);
        optional_field(name, id, json!({"type": "array", "logicalType": "map", "items": pair}))
    };
    let partition = table.partition_columns.iter().zip(FIRST_PARTITION_ID..);
    let partition =
        partition.map(|(column, id)| optional_field(&format!("p{id}"), id, partition_type(column.data_type(), id)));
    let mut fields = vec![
        field("content", 134, "int"),
        field("file_path", 100, "string"),
        field("file_format", 101, "string"),
        field("partition", 102, record_type("r102", partition.collect())),
        field("record_count", 103, "long"),
        field("file_size_in_bytes", 104, "long"),
        by_column("value_counts", 109, 119, "long"),
        by_column("null_value_counts", 110, 121, "long"),
        by_column("lower_bounds", 125, 126, "bytes"),
        by_column("upper_bounds", 128, 129, "bytes"),
    ];
    if format_version >= 3 {
        fields.extend([
            optional_field("first_row_id", 142, "long"),
            optional_field("referenced_data_file", 143, "string"),
            optional_field("content_offset", 144, "long"),
            optional_field("content_size_in_bytes", 145, "long"),
        ]);
    }
    record_type("r2", fields)
}

fn decimal_bytes(precision: u8) -> usize {
    (1..16).find(|bytes| 10u128.pow(precision.into()) <= 1 << (8 * bytes - 1)).unwrap_or(16)
}

fn partition_type(data_type: &DataType, id: i64) -> Json {
    use DataType::*;
    match data_type {
        Byte | Short | Integer => json!("int"),
        Binary => json!("bytes"),
        Date => json!({"type": "int", "logicalType": "date"}),
        Timestamp | TimestampNtz => {
            json!({"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": *data_type == Timestamp})
        }
        Decimal { precision, scale } => json!({
            "type": "fixed",
            "name": format!("decimal_{id}"),
            "size": decimal_bytes(*precision),
            "logicalType": "decimal",
            "precision": precision,
            "scale": scale,
        }),
        other => json!(other.to_string()),
    }
}

fn to_avro(data_type: &DataType, value: Value) -> Avro {
    use DataType::*;
    match (data_type, value) {
        (Boolean, Value::Int(flag)) => Avro::Boolean(flag != 0),
        (Long | Timestamp | TimestampNtz, Value::Int(number)) => Avro::Long(number),
        (_, Value::Int(number)) => Avro::Int(number as i32),
        (Float, Value::Float(number)) => Avro::Float(number as f32),
        (_, Value::Float(number)) => Avro::Double(number),
        (_, Value::Decimal(unscaled)) => {
            let size = if let Decimal { precision, .. } = data_type { decimal_bytes(*precision) } else { 16 };
            Avro::Fixed(size, unscaled.to_be_bytes()[16 - size..].into())
        }
        (String, Value::Bytes(bytes)) => Avro::String(std::string::String::from_utf8_lossy(&bytes).into()),
        (_, Value::Bytes(bytes)) => Avro::Bytes(bytes),
    }
}

/// A partition's value, as it was written or as it is read back.
pub(super) fn from_avro(value: &Avro) -> Option<Value> {
    let decimal = |bytes: &[u8]| {
        let sign = -i128::from(*bytes.first()? >> 7);
        Some(Value::Decimal(bytes.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte))))
    };
    match plain(value) {
        Avro::Boolean(flag) => Some(Value::Int((*flag).into())),
        Avro::Int(number) | Avro::Date(number) => Some(Value::Int((*number).into())),
        Avro::Long(number) | Avro::TimestampMicros(number) => Some(Value::Int(*number)),
        Avro::Float(number) => Some(Value::Float((*number).into())),
        Avro::Double(number) => Some(Value::Float(*number)),
        Avro::String(text) => Some(Value::Bytes(text.clone().into())),
        Avro::Bytes(bytes) => Some(Value::Bytes(bytes.clone())),
        Avro::Fixed(_, bytes) => decimal(bytes),
        Avro::Decimal(number) => decimal(&Vec::try_from(number).ok()?),
        _ => None,
    }
}

/// Iceberg's binary form of one value.
pub(super) fn bound(data_type: &DataType, value: Value) -> Vec<u8> {
    match to_avro(data_type, value) {
        Avro::Boolean(flag) => vec![flag.into()],
        Avro::Int(number) => number.to_le_bytes().into(),
        Avro::Long(number) => number.to_le_bytes().into(),
        Avro::Float(number) => number.to_le_bytes().into(),
        Avro::Double(number) => number.to_le_bytes().into(),
        Avro::Fixed(_, bytes) => {
            let repeats_sign = |pair: &&[u8]| matches!(pair, [0, ..0x80] | [0xFF, 0x80..=0xFF]);
            bytes[bytes.windows(2).take_while(repeats_sign).count()..].into()
        }
        Avro::String(text) => text.into(),
        Avro::Bytes(bytes) => bytes,
        _ => Vec::new(),
    }
}

/// Iceberg's readers answer MIN and MAX from bounds, so one that Ochre would widen or doubt is left out.
fn is_exact(table: &Definition, column: &Column, add: &Add, ends: [&Value; 2]) -> bool {
    let is_trusted = |end| add.tag(EXACT_BOUNDS_TAG).is_some() || !needs_exact_tag(column.data_type(), end);
    match (column.data_type(), ends) {
        // They are cut to milliseconds.
        (DataType::Timestamp | DataType::TimestampNtz, _) => false,
        (_, [_, Value::Bytes(highest)]) => {
            let whole = table.properties().number(&property::STATS_PREFIX_LENGTH) > highest.len() as i64;
            whole && !highest.ends_with("\u{FFFD}".as_bytes())
        }
        // Iceberg tells the two zeros apart.
        (_, [Value::Float(low), Value::Float(high)])
            if !(low.is_normal() && high.is_normal() && type_changes(&column.field).is_empty()) =>
        {
            false
        }
        _ => ends.into_iter().all(is_trusted),
    }
}

#[derive(Default)]
struct Described {
    vector: Option<puffin::Blob>,
    rows: i64,
    /// Counts of values and of nulls, and then the lower and upper bounds.
    by_column: [Vec<Avro>; 4],
}

impl Described {
    fn note(&mut self, id: i32, figures: [Option<Avro>; 4]) {
        for (pairs, figure) in self.by_column.iter_mut().zip(figures) {
            pairs.extend(figure.map(|figure| record([("key", id.into()), ("value", figure)])));
        }
    }

    fn into_record(self, source: &Source, add: &Add) -> Result<Avro> {
        let (table, data_file) = (source.table, source.table.root.resolve(&add.path).to_string());
        let value = |(column, id): (&Column, i64)| {
            let parse = |text| {
                let value = table.log.environment.partition_value(column.data_type(), text, source.zone)?;
                value.ok_or_else(|| {
                    Error::corrupt(&data_file, format!("its value of {} is malformed", column.field.name))
                })
            };
            let value = partition::text(&add.partition_values, column.physical_name()).map(parse).transpose()?;
            Ok((format!("p{id}"), nullable(value.map(|value| to_avro(column.data_type(), value)))))
        };
        let partition =
            source.definition.partition_columns.iter().zip(FIRST_PARTITION_ID..).map(value).collect::<Result<_>>()?;
        let (vector, by_column) =
            (self.vector.as_ref(), self.by_column.map(|pairs| nullable(Some(Avro::Array(pairs)))));
        let names = ["value_counts", "null_value_counts", "lower_bounds", "upper_bounds"];
        let fields = [
            ("content", i32::from(vector.is_some()).into()),
            ("file_path", vector.map_or(data_file.clone(), |blob| blob.file.to_string()).into()),
            ("file_format", if vector.is_some() { "PUFFIN" } else { "PARQUET" }.into()),
            ("partition", Avro::Record(partition)),
            ("record_count", self.rows.into()),
            ("file_size_in_bytes", vector.map_or(add.size, |blob| blob.file_size).into()),
            ("first_row_id", nullable(add.base_row_id.filter(|_| vector.is_none()))),
            ("referenced_data_file", nullable(vector.map(|_| data_file.clone()))),
            ("content_offset", nullable(vector.map(|blob| blob.offset))),
            ("content_size_in_bytes", nullable(vector.map(|blob| blob.length))),
        ];
        Ok(record(fields.into_iter().chain(names.into_iter().zip(by_column))))
    }
}

pub(super) fn of_data(source: &Source, adds: &[&Add]) -> Result<Vec<Avro>> {
    let (table, mut columns) = (source.definition, source.definition.stats_columns());
    columns.retain(|column| column.data_type().is_primitive());
    let (counts, stats) = parse_json(adds.iter().map(|add| add.stats.as_ref().map(String::as_bytes)), &columns);
    let describe = |(at, add): (usize, &&Add)| {
        let counted = || {
            ParquetFile::open(source.table.storage(), &source.table.root.resolve(&add.path), add.size as u64)
                .map(|it| it.metadata().file_metadata().num_rows())
        };
        let mut file = Described { rows: counts[at].map_or_else(counted, Ok)?, ..Described::default() };
        // Tight statistics leave out the deleted rows, which a RESTORE can bring back.
        let covers_all_rows =
            add.deletion_vector.is_none() || add.stats.as_ref().is_some_and(|stats| is_wide(stats.as_bytes()));
        for (column, stats) in columns.iter().zip(&stats).filter(|_| covers_all_rows) {
            let ends = stats.min[at]
                .as_ref()
                .zip(stats.max[at].as_ref())
                .filter(|(low, high)| is_exact(table, column, add, [low, high]));
            let encoded = |end: &Value| Avro::Bytes(bound(column.data_type(), end.clone()));
            let nulls = stats.null_count[at];
            let figures = [
                nulls.map(|_| file.rows.into()),
                nulls.map(Avro::Long),
                ends.map(|it| encoded(it.0)),
                ends.map(|it| encoded(it.1)),
            ];
            file.note(id_of(&column.field)? as i32, figures);
        }
        file.into_record(source, add)
    };
    adds.iter().enumerate().map(describe).collect()
}

/// It copies their vectors into a Puffin file.
pub(super) fn of_vectors(source: &Source, adds: &[&Add]) -> Result<Vec<Avro>> {
    let describe = |(add, blob): (&&Add, puffin::Blob)| {
        let mut file = Described { vector: Some(blob), rows: add.deleted_rows(), ..Described::default() };
        let path = Some(Avro::Bytes(source.table.root.resolve(&add.path).to_string().into()));
        file.note(FILE_PATH_ID, [None, None, path.clone(), path]);
        file.into_record(source, add)
    };
    adds.iter().zip(puffin::write(source.table, adds)?).map(describe).collect()
}
