//! The schemas that a query has read its source with, in delta-spark's files.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::log::parse_actions;
use crate::protocol::actions::{Action, Metadata, Properties, Protocol};
use crate::protocol::schema::StructType;
use crate::protocol::{Definition, Location, to_json};
use crate::storage::Storage;
use crate::{Error, ErrorClass, Result};

const HEADER: &str = "v1\n";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    table_id: String,
    delta_commit_version: i64,
    data_schema_json: String,
    partition_schema_json: String,
    source_metadata_path: String,
    table_configurations: Option<Properties>,
    protocol_json: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_metadata_seq_num: Option<i64>,
}

/// A schema that applies from `version` on.
pub struct TrackedSchema {
    /// A version of the table.
    pub version: i64,
    /// The table as it was defined there.
    pub definition: Arc<Definition>,
    pub(super) previous: i64,
}

/// The schemas that a stream has taken on, by which it can get past a column that was renamed or dropped.
pub struct SchemaLog {
    storage: Arc<dyn Storage>,
    pub(super) directory: Location,
}

impl SchemaLog {
    /// The log below `location`, the option `schemaTrackingLocation`. `tracking_id` tells apart two sources of one
    /// table.
    pub fn new(storage: Arc<dyn Storage>, location: &Location, table_id: &str, tracking_id: Option<&str>) -> Self {
        let suffix = tracking_id.map(|id| format!("_{id}")).unwrap_or_default();
        Self { storage, directory: location.join(&format!("_schema_log_{table_id}{suffix}")) }
    }

    fn last_number(&self) -> Result<Option<i64>> {
        Ok(self.storage.list(&self.directory, "")?.iter().filter_map(|file| file.name.parse().ok()).max())
    }

    /// The newest entry, unless there is none yet.
    pub fn current(&self) -> Result<Option<TrackedSchema>> {
        self.last_number()?.map(|number| self.read(number)).transpose()
    }

    pub(super) fn read(&self, number: i64) -> Result<TrackedSchema> {
        let file = self.directory.join(&number.to_string());
        let content = self.storage.read(&file)?;
        let json =
            content.strip_prefix(HEADER.as_bytes()).ok_or_else(|| Error::corrupt(&file, "its version is unknown"))?;
        let entry: Entry = serde_json::from_slice(json).map_err(|cause| Error::corrupt(&file, cause))?;
        let protocol = match entry
            .protocol_json
            .map(|json| parse_actions(&file, json.as_bytes(), false))
            .transpose()?
            .and_then(|mut actions| actions.pop())
        {
            Some(Action::Protocol(protocol)) => protocol,
            _ => Protocol::legacy(2, 5),
        };
        let metadata = Metadata {
            id: entry.table_id,
            schema_string: entry.data_schema_json,
            partition_columns: StructType::parse(&entry.partition_schema_json)?
                .fields
                .into_iter()
                .map(|field| field.name)
                .collect(),
            configuration: entry.table_configurations.unwrap_or_default(),
            ..Metadata::default()
        };
        let previous = entry.previous_metadata_seq_num.unwrap_or(number - 1);
        Ok(TrackedSchema {
            version: entry.delta_commit_version,
            definition: Arc::new(Definition::new(protocol, metadata)?),
            previous,
        })
    }

    pub(super) fn append(&self, version: i64, table: &Definition, source: &Location) -> Result<()> {
        let entry = Entry {
            table_id: table.metadata.id.clone(),
            delta_commit_version: version,
            data_schema_json: table.schema.to_json(),
            partition_schema_json: StructType {
                fields: table.partition_columns.iter().map(|column| column.field.clone()).collect(),
            }
            .to_json(),
            source_metadata_path: source.to_string(),
            table_configurations: Some(table.metadata.configuration.clone()),
            protocol_json: Some(to_json(&Action::Protocol(table.protocol.clone()))),
            previous_metadata_seq_num: None,
        };
        let file = self.directory.join(&self.last_number()?.map_or(0, |number| number + 1).to_string());
        match self.storage.create_if_absent(&file, format!("{HEADER}{}", to_json(&entry)).into())?.is_some() {
            true => Ok(()),
            false => {
                Err(Error::conflict(ErrorClass::OCHRE_SCHEMA_LOG_CONFLICT, format!("Another query wrote {file}.")))
            }
        }
    }
}
