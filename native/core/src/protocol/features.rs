//! Table features: which a protocol supports, which a table needs, and which Ochre implements.

use std::collections::BTreeSet;

use super::actions::Protocol;
use super::properties::{self as property, TableProperties};
use super::schema::{DataType, StructType};
use crate::{Error, ErrorClass, Result};

/// A table feature that Ochre implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// A property can forbid updates and deletes.
    AppendOnly,
    /// Columns can have conditions in their metadata, and can be NOT NULL.
    Invariants,
    /// The table can have named conditions on its rows.
    CheckConstraints,
    /// Commits can record which rows they changed.
    ChangeDataFeed,
    /// Columns can be computed from others.
    GeneratedColumns,
    /// Columns have physical names, so that they can be renamed and dropped.
    ColumnMapping,
    /// Columns can number their rows.
    IdentityColumns,
    /// Columns can have a value for the writes that leave them out.
    AllowColumnDefaults,
    /// Rows can be deleted without rewriting their file.
    DeletionVectors,
    /// Columns can hold timestamps that have no zone.
    TimestampNtz,
    /// The log can hold named pieces of configuration.
    DomainMetadata,
    /// Checkpoints can keep their file actions in sidecar files.
    V2Checkpoint,
    /// Rows keep an id, and the version that last changed them.
    RowTracking,
    /// OPTIMIZE orders rows by columns that the table names.
    Clustering,
    /// A column's type can widen without a rewrite.
    TypeWidening,
    /// Columns can hold semi-structured values.
    VariantType,
    /// Files can store parts of those values as columns.
    VariantShredding,
    /// Commits hold their own time, so that file times do not matter.
    InCommitTimestamp,
    /// VACUUM must check the writers' protocol too.
    VacuumProtocolCheck,
    /// Old checkpoints must stay until all history before some version can go.
    CheckpointProtection,
    /// Data files store the partition columns too.
    MaterializePartitionColumns,
    /// A catalog decides which writer gets each version.
    CatalogManaged,
    /// The files and the schema are such that Iceberg metadata can describe them. It has no arrays or maps.
    IcebergCompatV1,
    /// The same with arrays and maps.
    IcebergCompatV2,
    /// The same for Iceberg's third format, with deletion vectors and row tracking.
    IcebergCompatV3,
}

use Feature::*;

/// Each feature's name and the lowest reader and writer versions that can hold it. Writer versions
/// below 7 imply all the features up to them.
const FEATURES: [(Feature, &str, i32, i32); 25] = [
    (AppendOnly, "appendOnly", 1, 2),
    (Invariants, "invariants", 1, 2),
    (CheckConstraints, "checkConstraints", 1, 3),
    (ChangeDataFeed, "changeDataFeed", 1, 4),
    (GeneratedColumns, "generatedColumns", 1, 4),
    (ColumnMapping, "columnMapping", 2, 5),
    (IdentityColumns, "identityColumns", 1, 6),
    (AllowColumnDefaults, "allowColumnDefaults", 1, 7),
    (DeletionVectors, "deletionVectors", 3, 7),
    (TimestampNtz, "timestampNtz", 3, 7),
    (DomainMetadata, "domainMetadata", 1, 7),
    (V2Checkpoint, "v2Checkpoint", 3, 7),
    (RowTracking, "rowTracking", 1, 7),
    (Clustering, "clustering", 1, 7),
    (TypeWidening, "typeWidening", 3, 7),
    (VariantType, "variantType", 3, 7),
    (VariantShredding, "variantShredding", 3, 7),
    (InCommitTimestamp, "inCommitTimestamp", 1, 7),
    (VacuumProtocolCheck, "vacuumProtocolCheck", 3, 7),
    (CheckpointProtection, "checkpointProtection", 1, 7),
    (MaterializePartitionColumns, "materializePartitionColumns", 1, 7),
    (CatalogManaged, "catalogManaged", 3, 7),
    (IcebergCompatV1, "icebergCompatV1", 1, 7),
    (IcebergCompatV2, "icebergCompatV2", 1, 7),
    (IcebergCompatV3, "icebergCompatV3", 1, 7),
];

const LISTING_READER: i32 = 3;
const LISTING_WRITER: i32 = 7;

/// Field metadata that makes a feature active.
pub(crate) mod marker {
    pub(crate) const INVARIANT: &str = "delta.invariants";
    pub(crate) const GENERATION_EXPRESSION: &str = "delta.generationExpression";
    pub(crate) const IDENTITY_START: &str = "delta.identity.start";
    pub(crate) const IDENTITY_STEP: &str = "delta.identity.step";
    pub(crate) const IDENTITY_MARK: &str = "delta.identity.highWaterMark";
    pub(crate) const IDENTITY_ALLOWS_EXPLICIT: &str = "delta.identity.allowExplicitInsert";
    pub(crate) const DEFAULT: &str = "CURRENT_DEFAULT";
    pub(crate) const TYPE_CHANGES: &str = "delta.typeChanges";
}

impl Feature {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let (stable, is_preview) = name.strip_suffix("-preview").map_or((name, false), |stable| (stable, true));
        let feature = FEATURES.iter().find(|(_, known, ..)| known.eq_ignore_ascii_case(stable))?.0;
        (!is_preview || matches!(feature, TypeWidening | VariantType | VariantShredding)).then_some(feature)
    }

    pub(crate) fn name(self) -> &'static str {
        FEATURES[self as usize].1
    }

    fn reader_version(self) -> i32 {
        FEATURES[self as usize].2
    }

    fn writer_version(self) -> i32 {
        FEATURES[self as usize].3
    }

    pub(crate) fn binds_readers(self) -> bool {
        self.reader_version() > 1
    }

    pub(crate) fn dependency(self) -> Option<Self> {
        match self {
            RowTracking | Clustering => Some(DomainMetadata),
            VariantShredding => Some(VariantType),
            CatalogManaged => Some(InCommitTimestamp),
            IcebergCompatV1 | IcebergCompatV2 | IcebergCompatV3 => Some(ColumnMapping),
            _ => None,
        }
    }
}

/// The features that a table with this schema and these properties uses.
pub(crate) fn needed_by(schema: &StructType, properties: TableProperties<'_>) -> BTreeSet<Feature> {
    let marked = |key: &str| schema.find(|field| field.metadata.contains_key(key)).is_some();
    let holds = |wanted: DataType| schema.contains(&|data_type| *data_type == wanted);
    let uses = [
        (AppendOnly, properties.flag(&property::APPEND_ONLY)),
        (Invariants, marked(marker::INVARIANT) || schema.find(|field| !field.nullable).is_some()),
        (CheckConstraints, properties.constraints().next().is_some()),
        (ChangeDataFeed, properties.change_data_feed()),
        (GeneratedColumns, marked(marker::GENERATION_EXPRESSION)),
        (ColumnMapping, !properties.text(&property::COLUMN_MAPPING_MODE).eq_ignore_ascii_case("none")),
        (IdentityColumns, marked(marker::IDENTITY_START)),
        (AllowColumnDefaults, marked(marker::DEFAULT)),
        (DeletionVectors, properties.flag(&property::ENABLE_DELETION_VECTORS)),
        (TimestampNtz, holds(DataType::TimestampNtz)),
        (V2Checkpoint, properties.text(&property::CHECKPOINT_POLICY).eq_ignore_ascii_case("v2")),
        (RowTracking, properties.flag(&property::ENABLE_ROW_TRACKING)),
        (TypeWidening, properties.flag(&property::ENABLE_TYPE_WIDENING)),
        (VariantType, holds(DataType::Variant)),
        (VariantShredding, properties.flag(&property::ENABLE_VARIANT_SHREDDING)),
        (InCommitTimestamp, properties.flag(&property::ENABLE_IN_COMMIT_TIMESTAMPS)),
        (MaterializePartitionColumns, properties.flag(&property::MATERIALIZE_PARTITION_COLUMNS)),
        (IcebergCompatV1, properties.flag(&property::ENABLE_ICEBERG_V1)),
        (IcebergCompatV2, properties.flag(&property::ENABLE_ICEBERG_V2)),
        (IcebergCompatV3, properties.flag(&property::ENABLE_ICEBERG_V3)),
    ];
    uses.into_iter().filter_map(|(feature, used)| used.then_some(feature)).collect()
}

impl Protocol {
    pub(crate) fn legacy(reader: i32, writer: i32) -> Self {
        Self { min_reader_version: reader, min_writer_version: writer, reader_features: None, writer_features: None }
    }

    /// The names of the supported features, whether listed or implied by a version number.
    pub(crate) fn feature_names(&self) -> BTreeSet<&str> {
        let (reader, writer) = (self.min_reader_version, self.min_writer_version);
        let implied = FEATURES
            .iter()
            .filter(|(_, _, r, w)| writer < LISTING_WRITER && *w <= writer && *r <= reader)
            .map(|(_, name, ..)| *name);
        let listed = self.reader_features.iter().chain(&self.writer_features).flatten();
        implied.chain(listed.map(String::as_str)).collect()
    }

    pub(crate) fn features(&self) -> BTreeSet<Feature> {
        self.feature_names().into_iter().filter_map(Feature::from_name).collect()
    }

    pub(crate) fn supports(&self, feature: Feature) -> bool {
        self.features().contains(&feature)
    }

    pub(crate) fn check_readable(&self) -> Result<()> {
        self.check("read", self.min_reader_version, LISTING_READER, &self.reader_features)
    }

    /// Checkpoints, log cleanup and vacuum count as writes.
    pub(crate) fn check_writable(&self) -> Result<()> {
        self.check_readable()?;
        self.check("write", self.min_writer_version, LISTING_WRITER, &self.writer_features)
    }

    fn check(&self, access: &str, version: i32, highest: i32, listed: &Option<Vec<String>>) -> Result<()> {
        if version > highest {
            let (reader, writer) = (self.min_reader_version, self.min_writer_version);
            return Err(Error::unsupported(
                ErrorClass::DELTA_INVALID_PROTOCOL_VERSION,
                format!("Ochre cannot {access} a table with reader version {reader} and writer version {writer}."),
            )
            .about(&[&"", &reader, &writer]));
        }
        let unknown = listed.iter().flatten().filter(|name| Feature::from_name(name).is_none());
        let unknown: Vec<&str> = unknown.map(String::as_str).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let class = match access {
            "read" => ErrorClass::DELTA_UNSUPPORTED_FEATURES_FOR_READ,
            _ => ErrorClass::DELTA_UNSUPPORTED_FEATURES_FOR_WRITE,
        };
        let message = format!("Ochre cannot {access} a table that has these features: {}.", unknown.join(", "));
        Err(Error::unsupported(class, message).about(&[&"", &unknown.join(", ")]))
    }

    /// This protocol if it supports all of `wanted`, or else the lowest one that also does.
    pub(crate) fn supporting(&self, wanted: impl IntoIterator<Item = Feature>) -> Self {
        let current = self.features();
        let mut all = current.clone();
        all.extend(wanted.into_iter().flat_map(|feature| feature.dependency().into_iter().chain([feature])));
        if all == current { self.clone() } else { self.with_exactly(&all) }
    }

    /// The lowest protocol with just these features: a pair of numbers if one implies them, or else
    /// lists. A feature that this protocol lists under its preview name keeps that name.
    pub(crate) fn with_exactly(&self, features: &BTreeSet<Feature>) -> Self {
        let reader = features.iter().map(|feature| feature.reader_version()).max().unwrap_or(1);
        let writer = features.iter().map(|feature| feature.writer_version()).max().unwrap_or(1);
        if writer < LISTING_WRITER && Self::legacy(reader, writer).features() == *features {
            return Self::legacy(reader, writer);
        }
        let current = self.feature_names();
        let names = |wanted: fn(Feature) -> bool| {
            let spelled = |feature: &Feature| {
                let listed = current.iter().copied().find(|name| Feature::from_name(name) == Some(*feature));
                listed.unwrap_or(feature.name()).to_string()
            };
            features.iter().filter(|feature| wanted(**feature)).map(spelled).collect()
        };
        Self {
            min_reader_version: reader,
            min_writer_version: LISTING_WRITER,
            reader_features: (reader == LISTING_READER).then(|| names(Feature::binds_readers)),
            writer_features: Some(names(|_| true)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_of_features_follows_the_enum() {
        assert!(FEATURES.iter().enumerate().all(|(position, (feature, ..))| *feature as usize == position));
    }

    #[test]
    fn a_protocol_rises_no_further_than_it_must() {
        let raised = |feature| {
            let protocol = Protocol::legacy(1, 2).supporting([feature]);
            (protocol.min_reader_version, protocol.min_writer_version, protocol.feature_names().len())
        };
        assert_eq!(raised(AppendOnly), (1, 2, 2));
        assert_eq!(raised(CheckConstraints), (1, 3, 3));
        assert_eq!(raised(ChangeDataFeed), (1, 7, 3));
        assert_eq!(raised(ColumnMapping), (2, 7, 3));
        assert_eq!(raised(DeletionVectors), (3, 7, 3));
        assert_eq!(raised(RowTracking), (1, 7, 4));
    }

    #[test]
    fn an_unknown_writer_feature_stops_writers_only_and_is_named() {
        let protocol =
            Protocol { writer_features: Some(vec!["icebergWriterCompatV1".into()]), ..Protocol::legacy(1, 7) };
        assert!(protocol.check_readable().is_ok());
        assert!(protocol.check_writable().unwrap_err().message.contains("icebergWriterCompatV1"));
    }
}
