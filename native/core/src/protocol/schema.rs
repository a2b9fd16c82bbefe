//! Table schemas, and their JSON form.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json, json};

use super::json::{depth, from_json, to_json};
use crate::{Error, Result};

/// How many structs, arrays and maps may nest. Every walk over a schema recurses, so this bound is
/// what keeps the native stack safe.
pub const MAX_SCHEMA_DEPTH: usize = 100;
/// A struct takes three levels of JSON; the rest is room for field metadata.
const MAX_JSON_DEPTH: usize = 3 * MAX_SCHEMA_DEPTH + 16;

/// The type of a column.
#[derive(Clone, Debug, PartialEq)]
pub enum DataType {
    /// Always null, and stored in no file.
    Void,
    /// True or false.
    Boolean,
    /// A signed integer of 8 bits.
    Byte,
    /// One of 16 bits.
    Short,
    /// One of 32 bits.
    Integer,
    /// One of 64 bits.
    Long,
    /// A floating-point number of 32 bits.
    Float,
    /// One of 64 bits.
    Double,
    /// An exact number.
    Decimal {
        /// How many digits it has in all, at most 38.
        precision: u8,
        /// How many of them follow the point.
        scale: u8,
    },
    /// Text in UTF-8.
    String,
    /// Any bytes.
    Binary,
    /// A day in the Gregorian calendar.
    Date,
    /// An instant, to the microsecond.
    Timestamp,
    /// A wall-clock time with no zone, to the microsecond.
    TimestampNtz,
    /// A semi-structured value in Parquet's variant encoding.
    Variant,
    /// Named fields.
    Struct(StructType),
    /// A list of any length.
    Array {
        /// The type of its elements.
        element: Box<DataType>,
        /// Whether they may be null.
        contains_null: bool,
    },
    /// Keys with a value each.
    Map {
        /// The type of its keys, which are never null.
        key: Box<DataType>,
        /// The type of its values.
        value: Box<DataType>,
        /// Whether they may be null.
        value_contains_null: bool,
    },
    /// An engine's own type, kept as written and stored as `stored`.
    UserDefined {
        /// The type as the log spells it, to be written back unchanged.
        json: Box<Json>,
        /// The type that files hold.
        stored: Box<DataType>,
    },
    /// A type that Delta does not have. It parses, so that the refusal can name its column.
    Unknown(String),
}

/// The columns of a table, or the fields of a struct.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StructType {
    /// In order.
    pub fields: Vec<Field>,
}

/// A column, or a field of a struct.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Names match ignoring case.
    pub name: String,
    /// The type of its values.
    pub data_type: DataType,
    /// False for NOT NULL.
    pub nullable: bool,
    /// Its comment, and what table features record of it.
    pub metadata: Map<String, Json>,
}

const NAMES: [(&str, DataType); 14] = [
    ("void", DataType::Void),
    ("boolean", DataType::Boolean),
    ("byte", DataType::Byte),
    ("short", DataType::Short),
    ("integer", DataType::Integer),
    ("long", DataType::Long),
    ("float", DataType::Float),
    ("double", DataType::Double),
    ("string", DataType::String),
    ("binary", DataType::Binary),
    ("date", DataType::Date),
    ("timestamp", DataType::Timestamp),
    ("timestamp_ntz", DataType::TimestampNtz),
    ("variant", DataType::Variant),
];

/// Column names match ignoring case.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || (!a.is_ascii() && a.to_lowercase() == b.to_lowercase())
}

pub(crate) fn same_names(a: &[String], b: &[String]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_name(a, b))
}

/// Spells a column path for people and for table properties, quoting parts that need it.
pub fn quote_path(path: &[impl AsRef<str>]) -> String {
    let quote = |part: &str| match part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        true => part.to_string(),
        false => format!("`{}`", part.replace('`', "``")),
    };
    path.iter().map(|part| quote(part.as_ref())).collect::<Vec<_>>().join(".")
}

impl DataType {
    pub(crate) fn from_name(name: &str) -> Self {
        if let Some((_, known)) = NAMES.into_iter().find(|(known, _)| *known == name) {
            return known;
        }
        let decimal = || {
            let (precision, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
            ((1..=38).contains(&precision) && scale <= precision).then_some(Self::Decimal { precision, scale })
        };
        match name {
            "decimal" => Self::Decimal { precision: 10, scale: 0 },
            "null" => Self::Void,
            _ if name.starts_with("char(") || name.starts_with("varchar(") => Self::String,
            _ => decimal().unwrap_or_else(|| Self::Unknown(name.into())),
        }
    }

    fn from_json(json: &Json, depth: usize) -> Result<Self> {
        if let Some(name) = json.as_str() {
            return Ok(Self::from_name(name));
        }
        if depth > MAX_SCHEMA_DEPTH {
            return Err(too_deep());
        }
        let child = |key: &str| Self::from_json(&json[key], depth + 1).map(Box::new);
        let flag = |key: &str| json[key].as_bool().unwrap_or(true);
        Ok(match json["type"].as_str() {
            Some("struct") => {
                let fields = json["fields"].as_array().ok_or_else(|| malformed("a struct has no fields"))?;
                let fields = fields.iter().map(|field| Field::from_json(field, depth + 1));
                Self::Struct(StructType { fields: fields.collect::<Result<_>>()? })
            }
            Some("array") => Self::Array { element: child("elementType")?, contains_null: flag("containsNull") },
            Some("map") => Self::Map {
                key: child("keyType")?,
                value: child("valueType")?,
                value_contains_null: flag("valueContainsNull"),
            },
            Some("udt") => Self::UserDefined { json: Box::new(json.clone()), stored: child("sqlType")? },
            Some(other) => Self::Unknown(other.into()),
            None => return Err(malformed("a type has no name")),
        })
    }

    fn to_json(&self) -> Json {
        // Built by moving: `json!` would copy each subtree once for every level above it.
        let object = |entries: Vec<(&str, Json)>| entries.into_iter().collect();
        match self {
            Self::Struct(inner) => inner.to_json_value(),
            Self::Array { element, contains_null } => object(vec![
                ("type", json!("array")),
                ("elementType", element.to_json()),
                ("containsNull", json!(contains_null)),
            ]),
            Self::Map { key, value, value_contains_null } => object(vec![
                ("type", json!("map")),
                ("keyType", key.to_json()),
                ("valueType", value.to_json()),
                ("valueContainsNull", json!(value_contains_null)),
            ]),
            Self::UserDefined { json, .. } => (**json).clone(),
            named => Json::String(named.to_string()),
        }
    }

    /// The type as it is stored: a user-defined type gives way to the one beneath it.
    pub fn stored(&self) -> &Self {
        match self {
            Self::UserDefined { stored, .. } => stored.stored(),
            other => other,
        }
    }

    /// Whether values are single and ordered, as partition values and bounds must be.
    pub(crate) fn is_primitive(&self) -> bool {
        use DataType::*;
        !matches!(self, Void | Variant | Struct(_) | Array { .. } | Map { .. } | UserDefined { .. } | Unknown(_))
    }

    /// The types directly inside an array or a map, under the names that column paths give them.
    pub(crate) fn elements(&self) -> Vec<(&'static str, &Self)> {
        match self {
            Self::Array { element, .. } => vec![("element", element)],
            Self::Map { key, value, .. } => vec![("key", key), ("value", value)],
            _ => Vec::new(),
        }
    }

    pub(crate) fn elements_mut(&mut self) -> Vec<(&'static str, &mut Self)> {
        match self {
            Self::Array { element, .. } => vec![("element", element)],
            Self::Map { key, value, .. } => vec![("key", key), ("value", value)],
            _ => Vec::new(),
        }
    }

    /// Whether this type or any inside it passes `test`.
    pub(crate) fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Struct(inner) => inner.contains(test),
                Self::UserDefined { stored, .. } => stored.contains(test),
                other => other.elements().iter().any(|(_, element)| element.contains(test)),
            }
    }

    /// Lets every field, element and map value at any depth be null.
    pub(crate) fn make_nullable(&mut self) {
        match self {
            Self::Struct(inner) => inner.make_nullable(),
            Self::Array { contains_null: flag, .. } | Self::Map { value_contains_null: flag, .. } => *flag = true,
            _ => {}
        }
        self.elements_mut().into_iter().for_each(|(_, element)| element.make_nullable());
    }

    fn visit<'a>(&'a self, path: &mut Vec<&'a str>, visitor: &mut impl FnMut(&[&'a str], &'a Field)) {
        if let Self::Struct(inner) = self {
            inner.visit_below(path, visitor);
        }
        for (name, element) in self.elements() {
            path.push(name);
            element.visit(path, visitor);
            path.pop();
        }
    }

    fn visit_mut(&mut self, visitor: &mut impl FnMut(&mut Field)) {
        if let Self::Struct(inner) = self {
            inner.visit_mut(visitor);
        }
        self.elements_mut().into_iter().for_each(|(_, element)| element.visit_mut(visitor));
    }
}

impl DataType {
    /// As Spark's SQL spells it.
    pub(crate) fn sql(&self) -> String {
        match self {
            Self::Byte => "TINYINT".into(),
            Self::Short => "SMALLINT".into(),
            Self::Integer => "INT".into(),
            Self::Long => "BIGINT".into(),
            Self::Struct(inner) => {
                let fields = inner.fields.iter().map(|field| format!("{}: {}", field.name, field.data_type.sql()));
                format!("STRUCT<{}>", fields.collect::<Vec<_>>().join(", "))
            }
            Self::Array { element, .. } => format!("ARRAY<{}>", element.sql()),
            Self::Map { key, value, .. } => format!("MAP<{}, {}>", key.sql(), value.sql()),
            other => other.to_string().to_uppercase(),
        }
    }
}

impl DataType {
    /// Whether two types are the same but for what may be null and for their fields' metadata.
    pub(crate) fn has_shape_of(&self, other: &Self) -> bool {
        match (self.stored(), other.stored()) {
            (Self::Struct(own), Self::Struct(other)) => {
                let is_alike = |(own, other): (&Field, &Field)| {
                    own.name == other.name && own.data_type.has_shape_of(&other.data_type)
                };
                own.fields.len() == other.fields.len() && own.fields.iter().zip(&other.fields).all(is_alike)
            }
            (own @ Self::Array { .. }, other @ Self::Array { .. })
            | (own @ Self::Map { .. }, other @ Self::Map { .. }) => {
                own.elements().iter().zip(other.elements()).all(|((_, own), (_, other))| own.has_shape_of(other))
            }
            (own, other) => own == other,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(out, "decimal({precision},{scale})"),
            Self::Struct(inner) => write!(out, "struct<{inner}>"),
            Self::Array { element, .. } => write!(out, "array<{element}>"),
            Self::Map { key, value, .. } => write!(out, "map<{key},{value}>"),
            Self::UserDefined { stored, .. } => stored.fmt(out),
            Self::Unknown(name) => out.write_str(name),
            named => out.write_str(NAMES.iter().find(|(_, known)| known == named).map_or("", |(name, _)| name)),
        }
    }
}

impl fmt::Display for StructType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields: Vec<_> = self.fields.iter().map(|field| format!("{}: {}", field.name, field.data_type)).collect();
        out.write_str(&fields.join(", "))
    }
}

/// Where Spark keeps the length of a CHAR or VARCHAR column, whose type is `string`.
pub(crate) const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

impl Field {
    /// Whether it is or holds a CHAR, which engines pad as they read it.
    pub(crate) fn has_fixed_length(&self) -> bool {
        self.metadata_text(DECLARED_TYPE).is_some_and(|declared| declared.replace("varchar(", "").contains("char("))
    }

    /// One that may be null and has no metadata.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type, nullable: true, metadata: Map::new() }
    }

    fn from_json(json: &Json, depth: usize) -> Result<Self> {
        Ok(Self {
            name: json["name"].as_str().ok_or_else(|| malformed("a field has no name"))?.into(),
            data_type: DataType::from_json(&json["type"], depth)?,
            nullable: json["nullable"].as_bool().unwrap_or(true),
            metadata: json["metadata"].as_object().cloned().unwrap_or_default(),
        })
    }

    pub(crate) fn to_json_value(&self) -> Json {
        let entries = [
            ("name", json!(self.name)),
            ("type", self.data_type.to_json()),
            ("nullable", json!(self.nullable)),
            ("metadata", Json::Object(self.metadata.clone())),
        ];
        entries.into_iter().collect()
    }

    pub(crate) fn metadata_text(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.as_str()
    }

    /// Whether strings in this field compare by anything other than their UTF-8 bytes.
    pub(crate) fn is_collated(&self) -> bool {
        let collations = self.metadata.get("__COLLATIONS").and_then(Json::as_object);
        collations.is_some_and(|all| all.values().any(|name| name.as_str() != Some("spark.UTF8_BINARY")))
    }
}

impl StructType {
    /// Reads the JSON that the log and Spark use for a schema.
    pub fn parse(text: &str) -> Result<Self> {
        if depth(text.as_bytes()) > MAX_JSON_DEPTH {
            return Err(too_deep());
        }
        let json: Json = from_json(text.as_bytes(), MAX_JSON_DEPTH).map_err(malformed)?;
        match DataType::from_json(&json, 0)? {
            DataType::Struct(schema) => Ok(schema),
            _ => Err(malformed("it is not a struct")),
        }
    }

    /// The JSON that [`StructType::parse`] reads.
    pub fn to_json(&self) -> String {
        to_json(&self.to_json_value())
    }

    fn to_json_value(&self) -> Json {
        let fields = self.fields.iter().map(Field::to_json_value).collect();
        [("type", json!("struct")), ("fields", fields)].into_iter().collect()
    }

    /// The index of the field with this name, ignoring case.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| same_name(&field.name, name))
    }

    /// The field with this name, ignoring case.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.get(self.position(name)?)
    }

    pub(crate) fn contains(&self, test: &impl Fn(&DataType) -> bool) -> bool {
        self.fields.iter().any(|field| field.data_type.contains(test))
    }

    pub(crate) fn make_nullable(&mut self) {
        for field in &mut self.fields {
            field.nullable = true;
            field.data_type.make_nullable();
        }
    }

    /// Calls `visitor` with every field at any depth and its path, parents first.
    pub(crate) fn visit<'a>(&'a self, visitor: &mut impl FnMut(&[&'a str], &'a Field)) {
        self.visit_below(&mut Vec::new(), visitor);
    }

    fn visit_below<'a>(&'a self, path: &mut Vec<&'a str>, visitor: &mut impl FnMut(&[&'a str], &'a Field)) {
        for field in &self.fields {
            path.push(&field.name);
            visitor(path, field);
            field.data_type.visit(path, visitor);
            path.pop();
        }
    }

    pub(crate) fn visit_mut(&mut self, visitor: &mut impl FnMut(&mut Field)) {
        for field in &mut self.fields {
            visitor(field);
            field.data_type.visit_mut(visitor);
        }
    }

    /// The path of the first field at any depth that passes `test`.
    pub(crate) fn find(&self, test: impl Fn(&Field) -> bool) -> Option<String> {
        let mut found = None;
        self.visit(&mut |path, field| {
            if found.is_none() && test(field) {
                found = Some(quote_path(path));
            }
        });
        found
    }
}

/// A schema travels as a JSON string, as it does in the log, so that its depth is bounded alone.
impl Serialize for StructType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_json())
    }
}

impl<'de> serde::Deserialize<'de> for StructType {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn too_deep() -> Error {
    Error::limit(format!("The schema nests structs, arrays and maps more than {MAX_SCHEMA_DEPTH} levels deep."))
}

fn malformed(cause: impl Into<crate::error::Cause>) -> Error {
    Error::corrupt("the schema", cause)
}
