//! The columns that a table is clustered by, which live in a domain under their physical names.

use serde_json::Value as Json;

use super::Snapshot;
use crate::protocol::Column;
use crate::protocol::actions::CLUSTERING_DOMAIN;
use crate::protocol::features::Feature;
use crate::{Error, Result};

impl Snapshot {
    /// `None` unless this is a clustered table, which may still have no columns.
    pub fn clustering_columns(&self) -> Result<Option<Vec<Column>>> {
        let table = self.definition();
        // The feature without the domain is a table that was never clustered.
        let Some(domain) = self.domain(CLUSTERING_DOMAIN).filter(|_| table.supports(Feature::Clustering)) else {
            return Ok(None);
        };
        let domain: Json =
            serde_json::from_str(&domain.configuration).map_err(|cause| Error::corrupt(CLUSTERING_DOMAIN, cause))?;
        let leaves = table.data_leaves();
        let resolve = |name: &Json| {
            let path = serde_json::from_value(name.clone())
                .unwrap_or_else(|_| vec![name.as_str().unwrap_or_default().to_string()]);
            leaves
                .iter()
                .find(|leaf| leaf.physical == path)
                .cloned()
                .ok_or_else(|| Error::corrupt(CLUSTERING_DOMAIN, format!("{name} is no column")))
        };
        domain["clusteringColumns"].as_array().into_iter().flatten().map(resolve).collect::<Result<_>>().map(Some)
    }
}
