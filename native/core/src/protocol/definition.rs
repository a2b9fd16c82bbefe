//! A table's protocol and metadata, parsed and checked once.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::actions::{Metadata, PartitionValues, Protocol};
use super::column_mapping::{self, Mode};
use super::evolution::{is_widening, type_changes};
use super::features::{Feature, marker};
use super::partition;
use super::properties::{self as property, TableProperties, parse_column_list};
use super::schema::{DataType, Field, StructType, quote_path, same_name};
use crate::{Error, ErrorClass, Result};

/// What a table is at some version, apart from its files.
#[derive(Debug)]
pub struct Definition {
    /// What clients need to use the table.
    pub protocol: Protocol,
    /// As the log holds it.
    pub metadata: Metadata,
    /// Under logical names, with the partition columns.
    pub schema: StructType,
    /// How those columns are found in files.
    pub mapping: Mode,
    /// In the order of the partitioning.
    pub partition_columns: Vec<Column>,
    features: BTreeSet<Feature>,
    /// Top-level positions by lower-case name, since tables may have thousands of columns.
    positions: HashMap<String, usize>,
}

/// A field that is reached through structs alone, so that it has one value a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The path as users spell it.
    pub logical: Vec<String>,
    /// The path in files, statistics and partition values.
    pub physical: Vec<String>,
    /// The field at the end of the path.
    pub field: Field,
}

impl Column {
    /// That of the field at the end of the path.
    pub fn data_type(&self) -> &DataType {
        &self.field.data_type
    }

    pub(crate) fn physical_name(&self) -> &str {
        self.physical.last().map_or("", String::as_str)
    }
}

/// A definition travels as the two actions that it is made from.
impl Serialize for Definition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.protocol, &self.metadata).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Definition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (protocol, metadata) = Deserialize::deserialize(deserializer)?;
        Self::new(protocol, metadata).map_err(serde::de::Error::custom)
    }
}

impl Definition {
    /// The text of each partition column, in the table's order. `None` is NULL.
    pub fn partition_tuple(&self, values: &PartitionValues) -> Vec<Option<String>> {
        self.partition_columns
            .iter()
            .map(|column| partition::text(values, column.physical_name()).map(String::from))
            .collect()
    }

    pub(crate) fn new(protocol: Protocol, metadata: Metadata) -> Result<Self> {
        protocol.check_readable()?;
        let schema = match metadata.schema_string.as_str() {
            "" => StructType::default(),
            text => StructType::parse(text)?,
        };
        let features = protocol.features();
        let mapping = match features.contains(&Feature::ColumnMapping) || protocol.min_reader_version == 2 {
            true => Mode::parse(TableProperties(&metadata.configuration).text(&property::COLUMN_MAPPING_MODE))?,
            false => Mode::None,
        };
        let positions = schema.fields.iter().enumerate().map(|(at, field)| (field.name.to_lowercase(), at)).collect();
        let mut definition =
            Self { protocol, metadata, schema, mapping, partition_columns: Vec::new(), features, positions };
        definition.partition_columns = definition.resolve_partition_columns()?;
        definition.check_readable()?;
        Ok(definition)
    }

    fn resolve_partition_columns(&self) -> Result<Vec<Column>> {
        let resolve = |name: &String| {
            self.column(&[name]).ok_or_else(|| {
                let message = format!("The partition column `{name}` is not in the schema ({}).", self.schema);
                Error::invalid(ErrorClass::DELTA_PARTITION_COLUMN_NOT_FOUND, message).about(&[
                    &format!("`{name}`"),
                    &self.schema.fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", "),
                ])
            })
        };
        self.metadata.partition_columns.iter().map(resolve).collect()
    }

    fn check_readable(&self) -> Result<()> {
        if !self.metadata.format.provider.eq_ignore_ascii_case("parquet") {
            let message = format!("The table's files are {}, not Parquet.", self.metadata.format.provider);
            return Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message));
        }
        if self.mapping != Mode::None {
            column_mapping::check(&self.schema)?;
        }
        Ok(())
    }

    /// Asked before rows are read or written, so that earlier versions stay in reach.
    pub(crate) fn check_types_are_readable(&self) -> Result<()> {
        let unreadable = |field: &Field| type_changes(field).iter().any(|(from, to)| !is_widening(from, to));
        match self.schema.find(unreadable) {
            None => Ok(()),
            Some(column) => Err(Error::unsupported(
                ErrorClass::DELTA_UNSUPPORTED_TYPE_CHANGE_IN_SCHEMA,
                format!("The column {column} records a change of type that is no widening."),
            )
            .about(&[&column])),
        }
    }

    /// Refuses, by name, a table that puts a duty on its writers which Ochre does not carry out.
    pub fn check_writable(&self) -> Result<()> {
        self.protocol.check_writable()?;
        self.check_types_are_readable()?;
        match self.properties().universal_formats().find(|format| *format != "iceberg") {
            None => Ok(()),
            Some(format) => Err(Error::unsupported(
                ErrorClass::DELTA_UNSUPPORTED_FEATURES_FOR_WRITE,
                format!(
                    "Ochre cannot write a table whose {} has '{format}'. It keeps only 'iceberg'.",
                    property::UNIVERSAL_FORMATS.key
                ),
            )
            .about(&[&self.metadata.id, &property::UNIVERSAL_FORMATS.key])),
        }
    }

    /// For reading properties by their type, with their defaults.
    pub fn properties(&self) -> TableProperties<'_> {
        TableProperties(&self.metadata.configuration)
    }

    /// Whether the protocol allows a feature. A property may still have to switch it on.
    pub fn supports(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Old Spark versions copied a column's markers into tables that never enforced them, so each
    /// counts only with its feature.
    pub(crate) fn generation_expression<'a>(&self, field: &'a Field) -> Option<&'a str> {
        field.metadata_text(marker::GENERATION_EXPRESSION).filter(|_| self.supports(Feature::GeneratedColumns))
    }

    pub(crate) fn is_identity(&self, field: &Field) -> bool {
        field.metadata.contains_key(marker::IDENTITY_START) && self.supports(Feature::IdentityColumns)
    }

    /// Whether the table makes this column's values, so that a write may leave it out.
    pub fn is_computed(&self, field: &Field) -> bool {
        self.generation_expression(field).is_some() || self.is_identity(field)
    }

    pub(crate) fn writes_deletion_vectors(&self) -> bool {
        self.supports(Feature::DeletionVectors) && self.properties().flag(&property::ENABLE_DELETION_VECTORS)
    }

    pub(crate) fn widens_types(&self) -> bool {
        self.supports(Feature::TypeWidening) && self.properties().flag(&property::ENABLE_TYPE_WIDENING)
    }

    /// The top-level columns that older files hold, wholly or in part, in a narrower type.
    pub fn widened_columns(&self) -> impl Iterator<Item = &str> {
        let mut names = BTreeSet::new();
        self.schema.visit(&mut |path, field| {
            names.extend(path.first().filter(|_| field.metadata.contains_key(marker::TYPE_CHANGES)).copied());
        });
        names.into_iter()
    }

    /// The names of the features that bring a column's type. An engine that lacks one cannot read the table.
    pub fn type_features(&self) -> impl Iterator<Item = &'static str> {
        let has_variants = self.schema.contains(&|data_type| *data_type == DataType::Variant);
        let has_collations = self.schema.find(Field::is_collated).is_some();
        has_variants.then(|| Feature::VariantType.name()).into_iter().chain(has_collations.then_some("collations"))
    }

    /// The first version whose commit holds its own time, if any does.
    pub(crate) fn in_commit_timestamps_since(&self) -> Option<i64> {
        let properties = self.properties();
        (self.supports(Feature::InCommitTimestamp) && properties.flag(&property::ENABLE_IN_COMMIT_TIMESTAMPS))
            .then(|| properties.number(&property::IN_COMMIT_TIMESTAMPS_SINCE_VERSION))
    }

    /// Whether new files get row ids. They do before row tracking is enabled, so that it can be.
    pub(crate) fn assigns_row_ids(&self) -> bool {
        self.supports(Feature::RowTracking) && !self.properties().flag(&property::ROW_TRACKING_SUSPENDED)
    }

    /// The hidden columns in which rewritten rows keep their id and commit version.
    pub(crate) fn row_tracking_columns(&self) -> Option<[&str; 2]> {
        let properties = self.properties();
        let names = [properties.get(&property::ROW_ID_COLUMN)?, properties.get(&property::ROW_COMMIT_VERSION_COLUMN)?];
        (self.assigns_row_ids() && properties.flag(&property::ENABLE_ROW_TRACKING)).then_some(names)
    }

    /// The schema under the names that files use.
    pub fn physical_schema(&self) -> StructType {
        column_mapping::physical_schema(&self.schema, self.mapping)
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(&name.to_lowercase()).copied()
    }

    pub(crate) fn is_partition_column(&self, name: &str) -> bool {
        self.metadata.partition_columns.iter().any(|column| same_name(column, name))
    }

    /// The column at a path of logical names through structs, ignoring case.
    pub fn column(&self, path: &[impl AsRef<str>]) -> Option<Column> {
        let (first, rest) = path.split_first()?;
        let mut fields = vec![self.schema.fields.get(self.position(first.as_ref())?)?];
        for name in rest {
            let DataType::Struct(inner) = &fields.last()?.data_type else { return None };
            fields.push(inner.field(name.as_ref())?);
        }
        self.column_of(&fields)
    }

    pub(crate) fn require_column(&self, path: &[impl AsRef<str>]) -> Result<Column> {
        self.column(path).ok_or_else(|| {
            let message = format!("The column {} is not in the schema ({}).", quote_path(path), self.schema);
            Error::invalid(ErrorClass::DELTA_COLUMN_NOT_FOUND_IN_SCHEMA, message)
                .about(&[&quote_path(path), &self.schema])
        })
    }

    fn column_of(&self, fields: &[&Field]) -> Option<Column> {
        Some(Column {
            logical: fields.iter().map(|field| field.name.clone()).collect(),
            physical: fields.iter().map(|field| self.mapping.physical_name(field).into()).collect(),
            field: (*fields.last()?).clone(),
        })
    }

    /// Every column that is not a struct, depth first, partition columns aside.
    pub(crate) fn data_leaves(&self) -> Vec<Column> {
        fn collect<'a>(fields: &'a [Field], path: &mut Vec<&'a Field>, leaf: &mut impl FnMut(&[&Field])) {
            for field in fields {
                path.push(field);
                match &field.data_type {
                    DataType::Struct(inner) => collect(&inner.fields, path, leaf),
                    _ => leaf(path),
                }
                path.pop();
            }
        }
        let mut leaves = Vec::new();
        collect(&self.schema.fields, &mut Vec::new(), &mut |path| leaves.extend(self.column_of(path)));
        leaves.retain(|leaf| !self.is_partition_column(&leaf.logical[0]));
        leaves
    }

    /// The columns for which new files record statistics.
    pub fn stats_columns(&self) -> Vec<Column> {
        let properties = self.properties();
        let mut leaves = self.data_leaves();
        match properties.get(&property::STATS_COLUMNS).and_then(parse_column_list) {
            Some(listed) => leaves.retain(|leaf| listed.iter().any(|path| path_starts_with(&leaf.logical, path))),
            None => leaves
                .truncate(usize::try_from(properties.number(&property::INDEXED_COLUMN_COUNT)).unwrap_or(usize::MAX)),
        }
        leaves
    }
}

/// Whether `path` is the column `prefix` or lies inside it.
pub(crate) fn path_starts_with(path: &[String], prefix: &[String]) -> bool {
    path.len() >= prefix.len() && path.iter().zip(prefix).all(|(a, b)| same_name(a, b))
}
