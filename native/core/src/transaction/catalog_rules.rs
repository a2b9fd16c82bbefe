//! What a definition must have where a catalog manages the table, and must not have elsewhere.

use super::Transaction;
use crate::log::catalog::Requirements;
use crate::protocol::Definition;
use crate::protocol::actions::{Metadata, Properties, Protocol};
use crate::protocol::features::Feature;
use crate::protocol::properties::{self as property, CONSTRAINT_PREFIX, FEATURE_PREFIX, strip_prefix};
use crate::{Error, ErrorClass, Result};

/// The property in which Unity Catalog's id of a table is kept.
const TABLE_ID: &str = "io.unitycatalog.tableId";

/// Takes out of another table's properties what ties that to its catalog.
pub(crate) fn forget_catalog(properties: &mut Properties) {
    let is_feature =
        |key: &str| strip_prefix(key, FEATURE_PREFIX).and_then(Feature::from_name) == Some(Feature::CatalogManaged);
    properties.retain(|key, _| key != TABLE_ID && !is_feature(key));
}

impl Transaction {
    /// Those of the table that is there, or else those that the catalog gives a new one.
    fn catalog_properties(&self, is_kept: fn(&str) -> bool, of_new: fn(&Requirements) -> &Properties) -> Properties {
        let Some(committer) = self.table.log.catalog() else { return Properties::new() };
        match &self.base {
            None => committer.catalog.requirements().map(of_new).cloned().unwrap_or_default(),
            Some(base) => {
                let own = base.definition().metadata.configuration.iter();
                own.filter(|(key, _)| is_kept(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
            }
        }
    }

    fn required_by_catalog(&self) -> Properties {
        let is_kept = |key: &str| [TABLE_ID, property::ENABLE_IN_COMMIT_TIMESTAMPS.key].contains(&key);
        self.catalog_properties(is_kept, |asked| &asked.required)
    }

    /// What a new definition starts from. Suggestions that Ochre cannot follow are left out.
    pub(super) fn suggested_by_catalog(&self) -> Properties {
        // A catalog states its wishes only for a new table, so a replacement keeps the settings of the old one.
        let is_kept = |key: &str| {
            key.starts_with("delta.")
                && !key.starts_with(CONSTRAINT_PREFIX)
                && key != property::COLUMN_MAPPING_MAX_ID.key
        };
        let mut suggested = self.catalog_properties(is_kept, |asked| &asked.suggested);
        suggested.retain(|key, value| match strip_prefix(key, FEATURE_PREFIX) {
            Some(name) => Feature::from_name(name).is_some(),
            None => property::validate(&Properties::from([(key.clone(), value.clone())]), false).is_ok(),
        });
        suggested.extend(self.required_by_catalog());
        suggested
    }

    pub(super) fn check_keeps_required(&self, configuration: &Properties) -> Result<()> {
        let differs =
            |(key, value): &(String, String)| configuration.get(key).is_none_or(|own| !own.eq_ignore_ascii_case(value));
        let mut required =
            self.required_by_catalog().into_iter().filter(|(key, _)| strip_prefix(key, FEATURE_PREFIX).is_none());
        required.find(differs).map_or(Ok(()), |(key, value)| {
            let message = format!("The catalog manages this table, and needs its property {key} to be '{value}'.");
            Err(Error::invalid(ErrorClass::DELTA_CANNOT_MODIFY_CATALOG_MANAGED_DEPENDENCIES, message))
        })
    }

    /// Turns another table's definition into one for this table's catalog, or for none.
    pub(crate) fn fit_to_catalog(&self, protocol: &mut Protocol, metadata: &mut Metadata) {
        let mut features = protocol.features();
        if self.table.log.catalog().is_none() && features.remove(&Feature::CatalogManaged) {
            *protocol = protocol.with_exactly(&features);
        }
        forget_catalog(&mut metadata.configuration);
        let (of_features, others): (Properties, Properties) =
            self.required_by_catalog().into_iter().partition(|(key, _)| strip_prefix(key, FEATURE_PREFIX).is_some());
        *protocol =
            protocol.supporting(of_features.keys().filter_map(|key| Feature::from_name(&key[FEATURE_PREFIX.len()..])));
        metadata.configuration.extend(others);
        self.keep_id_for_catalog(metadata);
    }

    /// A table that is replaced is still the same one to its catalog.
    pub(super) fn keep_id_for_catalog(&self, metadata: &mut Metadata) {
        if let Some(base) = self.base.as_ref().filter(|_| self.table.log.catalog().is_some()) {
            metadata.id.clone_from(&base.definition().metadata.id);
        }
    }

    /// The last check of every commit.
    pub(super) fn check_fits_committer(&self, table: &Definition) -> Result<()> {
        let is_managed = table.supports(Feature::CatalogManaged);
        match self.table.log.catalog() {
            Some(_) if is_managed && table.in_commit_timestamps_since().is_some() => Ok(()),
            None if !is_managed => Ok(()),
            Some(_) => Err(Error::unsupported(
                ErrorClass::OCHRE_UNSUPPORTED,
                "Ochre commits through a catalog only to a table with catalogManaged and in-commit timestamps.",
            )),
            None => Err(Error::unsupported(
                ErrorClass::DELTA_UNSUPPORTED_CATALOG_MANAGED_TABLE_CREATION,
                "Only a catalog can give a table the feature catalogManaged. Create the table in one, with no LOCATION.",
            )),
        }
    }
}
