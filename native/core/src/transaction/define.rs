//! Staging a new schema, partitioning or properties, and the protocol that they call for.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Settings, Transaction, iceberg_compat, schema_checks};
use crate::protocol::Definition;
use crate::protocol::actions::{Metadata, Properties, Protocol};
use crate::protocol::column_mapping::{self, Mode};
use crate::protocol::evolution::{Widening, date_type_changes};
use crate::protocol::features::{self, Feature};
use crate::protocol::properties::{self as property, FEATURE_PREFIX, TableProperties};
use crate::protocol::schema::StructType;
use crate::{Error, ErrorClass, Result};

const PREVIEW_SUFFIX: &str = "-preview";

/// A definition being edited. Its configuration may hold the properties that set the protocol.
#[derive(Clone)]
pub struct Draft {
    /// Its schema is ignored in favour of the draft's own.
    pub metadata: Metadata,
    /// The columns that the table is to have.
    pub schema: StructType,
    /// Features wanted beyond those that the schema and properties use.
    pub features: BTreeSet<Feature>,
    /// No file of the table outlives this commit.
    pub replaces_files: bool,
}

impl Transaction {
    /// The table's definition, to edit.
    pub fn draft(&self) -> Result<Draft> {
        let table = self.definition()?;
        Ok(Draft {
            metadata: table.metadata.clone(),
            schema: table.schema.clone(),
            features: BTreeSet::new(),
            replaces_files: false,
        })
    }

    /// A new table's definition. The session's default properties stand behind `properties`.
    pub fn new_draft(
        &self,
        schema: StructType,
        partition_columns: Vec<String>,
        properties: &Properties,
    ) -> Result<Draft> {
        let mut configuration = self.suggested_by_catalog();
        configuration.extend(self.validated(&self.settings.default_properties())?);
        configuration.extend(self.validated(properties)?);
        let id = self.table.log.environment.host.new_id().to_string();
        let metadata = Metadata {
            id,
            partition_columns,
            configuration,
            created_time: Some(self.table.now()),
            ..Metadata::default()
        };
        Ok(Draft { metadata, schema, features: BTreeSet::new(), replaces_files: true })
    }

    /// How far schema evolution widens the table's types.
    pub(crate) fn widening(&self) -> Result<Widening> {
        if self.definition()?.widens_types() { self.settings.widening() } else { Ok(Widening::None) }
    }

    /// Checks properties that a user gave.
    pub(crate) fn validated(&self, properties: &Properties) -> Result<Properties> {
        property::validate(properties, self.settings.flag("allowArbitraryProperties.enabled", false)?)
    }

    /// Checks a draft and stages it, with whatever protocol it needs.
    pub fn define(&mut self, mut draft: Draft) -> Result<()> {
        let previous = self.try_definition().cloned();
        let previous = previous.as_deref();
        if self.settings.flag("constraints.allowUnenforcedNotNull.enabled", false)? {
            schema_checks::drop_nested_not_null(&mut draft.schema);
        }
        self.check_keeps_required(&draft.metadata.configuration)?;
        iceberg_compat::add_what_it_needs(&mut draft);
        let protocol = protocol_for(&mut draft, previous, &self.settings)?;
        if protocol.feature_names().contains("typeWidening-preview") {
            date_type_changes(&mut draft.schema, self.base.as_ref().map_or(0, |base| base.version() + 1));
        }
        self.map_columns(&mut draft, previous)?;
        self.name_row_tracking_columns(&mut draft.metadata.configuration);
        for name in &mut draft.metadata.partition_columns {
            *name = draft.schema.field(name).map_or(name.as_str(), |field| &field.name).into();
        }
        // Another writer's spelling of an unchanged schema stays, so that nobody sees a change.
        if previous.is_none_or(|previous| previous.schema != draft.schema) || draft.metadata.schema_string.is_empty() {
            draft.metadata.schema_string = draft.schema.to_json();
        }
        self.keep_id_for_catalog(&mut draft.metadata);
        let table = Definition::new(protocol, draft.metadata)?;
        table.check_writable()?;
        schema_checks::check(&table, previous.filter(|_| !draft.replaces_files), &self.settings)?;
        self.check_fits_committer(&table)?;
        iceberg_compat::check_definition(&table, self.base.as_ref(), draft.replaces_files)?;
        self.stage(table);
        Ok(())
    }

    /// Stages a definition as it is, which is the only way to lower the protocol.
    pub(crate) fn stage(&mut self, table: Definition) {
        let is_unchanged = |base: &Definition| base.protocol == table.protocol && base.metadata == table.metadata;
        self.staged_definition =
            (!self.base.as_ref().is_some_and(|base| is_unchanged(base.definition()))).then(|| Arc::new(table));
    }

    fn map_columns(&self, draft: &mut Draft, previous: Option<&Definition>) -> Result<()> {
        let mode = Mode::parse(TableProperties(&draft.metadata.configuration).text(&property::COLUMN_MAPPING_MODE))?;
        let before = previous.map_or(Mode::None, |previous| previous.mapping);
        if !draft.replaces_files && mode != before && (before, mode) != (Mode::None, Mode::Name) {
            let [before, mode] = [before, mode].map(|mode| format!("{mode:?}").to_lowercase());
            let message = format!("Changing column mapping mode from '{before}' to '{mode}' is not supported.");
            return Err(Error::unsupported(ErrorClass::DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE, message)
                .about(&[&before, &mode]));
        }
        let highest = TableProperties(&draft.metadata.configuration).number(&property::COLUMN_MAPPING_MAX_ID);
        let highest =
            highest.max(previous.map_or(0, |previous| previous.properties().number(&property::COLUMN_MAPPING_MAX_ID)));
        let keeps_names = before == Mode::None && !draft.replaces_files;
        if keeps_names || (mode == Mode::None && draft.replaces_files) {
            // Whatever mapping the fields speak of is not the one that the files were written with.
            column_mapping::strip(&mut draft.schema);
        }
        if mode != Mode::None {
            let highest = column_mapping::assign(&mut draft.schema, highest, keeps_names, || {
                self.table.log.environment.host.new_id()
            });
            let has_nested_ids = TableProperties(&draft.metadata.configuration).iceberg_compat() >= Some(2);
            let highest =
                if has_nested_ids { column_mapping::assign_nested(&mut draft.schema, highest) } else { highest };
            draft.metadata.configuration.insert(property::COLUMN_MAPPING_MAX_ID.key.into(), highest.to_string());
        }
        Ok(())
    }

    fn name_row_tracking_columns(&self, configuration: &mut Properties) {
        if TableProperties(configuration).flag(&property::ENABLE_ROW_TRACKING) {
            for (name, prefix) in [
                (property::ROW_ID_COLUMN, "_row-id-col"),
                (property::ROW_COMMIT_VERSION_COLUMN, "_row-commit-version-col"),
            ] {
                configuration
                    .entry(name.key.into())
                    .or_insert_with(|| format!("{prefix}-{}", self.table.log.environment.host.new_id()));
            }
        }
    }
}

/// Takes the protocol's properties out of the draft, where they are never stored.
fn protocol_for(draft: &mut Draft, previous: Option<&Definition>, settings: &Settings) -> Result<Protocol> {
    let configuration = &mut draft.metadata.configuration;
    let version = |property| TableProperties(configuration).number(property) as i32;
    let asked = Protocol::legacy(version(&property::MIN_READER_VERSION), version(&property::MIN_WRITER_VERSION));
    let gave_writer = configuration.shift_remove(property::MIN_WRITER_VERSION.key).is_some();
    let gave_reader = configuration.shift_remove(property::MIN_READER_VERSION.key).is_some();
    let (mut wanted, mut previews) = (draft.features.clone(), BTreeSet::new());
    for (key, status) in configuration.extract_if(.., |key, _| property::strip_prefix(key, FEATURE_PREFIX).is_some()) {
        let feature = named_feature(&key[FEATURE_PREFIX.len()..], &status)?;
        wanted.insert(feature);
        previews.extend(key.ends_with(PREVIEW_SUFFIX).then_some(feature));
    }
    match previous {
        None => wanted.extend(asked.features()),
        Some(Definition { protocol, .. }) if gave_writer || gave_reader => {
            let writer = if gave_writer { asked.min_writer_version } else { protocol.min_writer_version };
            wanted
                .extend(Protocol::legacy(asked.min_reader_version.max(protocol.min_reader_version), writer).features());
        }
        Some(_) => {}
    }
    let current = previous.map_or(Protocol::legacy(1, 1), |previous| previous.protocol.clone());
    let mut needed = features::needed_by(&draft.schema, TableProperties(configuration));
    // What another writer left without its feature is not ours to make binding.
    if let Some(previous) = previous.filter(|_| !draft.replaces_files) {
        let before = features::needed_by(&previous.schema, previous.properties());
        needed.retain(|feature| !before.contains(feature));
    }
    let is_absent = |feature| needed.contains(&feature) && !wanted.contains(&feature) && !current.supports(feature);
    if is_absent(Feature::AllowColumnDefaults) {
        return Err(manual(
            ErrorClass::WRONG_COLUMN_DEFAULTS_FOR_DELTA_FEATURE_NOT_ENABLED,
            Feature::AllowColumnDefaults,
        )
        .about(&[&if previous.is_some() { "ALTER TABLE" } else { "CREATE TABLE" }]));
    }
    if is_absent(Feature::TimestampNtz) && previous.is_some_and(|previous| previous.metadata.id == draft.metadata.id) {
        return Err(manual(ErrorClass::DELTA_FEATURES_REQUIRE_MANUAL_ENABLEMENT, Feature::TimestampNtz).about(&[
            &Feature::TimestampNtz.name(),
            &current.feature_names().into_iter().collect::<Vec<_>>().join(", "),
        ]));
    }
    // More readers know this feature by its preview's name.
    previews.extend(is_absent(Feature::VariantShredding).then_some(Feature::VariantShredding));
    previews.extend((settings.previews_widening && is_absent(Feature::TypeWidening)).then_some(Feature::TypeWidening));
    let mut protocol = current.supporting(wanted.into_iter().chain(needed));
    for name in protocol.reader_features.iter_mut().chain(&mut protocol.writer_features).flatten() {
        if previews.iter().any(|feature| name == feature.name() && !current.supports(*feature)) {
            name.push_str(PREVIEW_SUFFIX);
        }
    }
    Ok(protocol)
}

fn named_feature(name: &str, status: &str) -> Result<Feature> {
    if !["supported", "enabled"].iter().any(|allowed| allowed.eq_ignore_ascii_case(status)) {
        let message = format!("The status of the table feature {name} must be \"supported\", not \"{status}\".");
        return Err(Error::invalid(ErrorClass::DELTA_UNSUPPORTED_FEATURE_STATUS, message)
            .about(&[&name.to_lowercase(), &status]));
    }
    Feature::from_name(name).ok_or_else(|| {
        Error::unsupported(
            ErrorClass::DELTA_UNSUPPORTED_FEATURES_IN_CONFIG,
            format!("Ochre cannot write tables with the feature {name}."),
        )
        .about(&[&format!("{FEATURE_PREFIX}{}", name.to_lowercase())])
    })
}

fn manual(class: ErrorClass, feature: Feature) -> Error {
    let name = feature.name();
    Error::invalid(
        class,
        format!(
            "This change needs the table feature {name}. Set the table property delta.feature.{name} to supported first."
        ),
    )
}
