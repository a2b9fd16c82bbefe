//! Where a table is, and the settings to reach and change it with. They come from a file, since other users can see arguments.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use java_properties::PropertiesIter;
use ochre_core::environment::Environment;
use ochre_core::protocol::Location;
use ochre_core::storage::cloud::{CloudStorage, Variables};
use ochre_core::{Client, Error, ErrorClass, Result, Snapshot, Table};

const DELTA_PREFIX: &str = "spark.databricks.delta.";

#[derive(Args)]
pub struct Place {
    /// The table's directory
    table: String,
    /// A file such as spark-defaults.conf, with Hadoop's settings for a cloud store and spark.databricks.delta.*
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Ask the metadata service of this machine or container for credentials, if nothing else has any
    #[arg(long)]
    instance_credentials: bool,
}

#[derive(Args)]
pub struct TableVersion {
    #[command(flatten)]
    place: Place,
    /// Look at this version, not the latest
    #[arg(long)]
    version: Option<i64>,
}

impl Place {
    pub fn open(&self, environment: &Arc<Environment>) -> Result<Client> {
        let settings = self.settings.as_deref().map(read_settings).transpose()?.unwrap_or_default();
        let mut client = Client::new(match self.table.contains("://") && !self.table.starts_with("file:") {
            true => self.in_cloud(environment, &settings)?,
            false => Table::open_in(environment.clone(), &self.table)?,
        });
        client.settings.delta =
            settings.iter().filter_map(|(name, value)| Some((name.strip_prefix(DELTA_PREFIX)?, value))).collect();
        Ok(client)
    }

    fn in_cloud(&self, environment: &Arc<Environment>, settings: &BTreeMap<String, String>) -> Result<Table> {
        let root = Location::new(&self.table);
        let hadoop =
            settings.iter().map(|(name, value)| (name.trim_start_matches("spark.hadoop.").into(), value.clone()));
        let values =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let variables = Variables { values: values.collect(), asks_metadata_service: self.instance_credentials };
        let storage = variables
            .complete(&root, hadoop.collect())
            .and_then(|(hadoop, source)| CloudStorage::new(environment.clone(), &root, &hadoop, source));
        let storage = storage.map_err(|reason| {
            let message = format!("Cannot reach {root}: {reason}. See --settings and --instance-credentials.");
            Error::unsupported(ErrorClass::OCHRE_NO_NATIVE_ROUTE, message)
        })?;
        Ok(Table::new(environment.clone(), Arc::new(storage), root))
    }
}

impl TableVersion {
    pub fn snapshot(&self, environment: &Arc<Environment>) -> Result<Snapshot> {
        let latest = self.place.open(environment)?.table.latest()?;
        latest.at_version(self.version.unwrap_or(latest.version()))
    }
}

/// As Spark reads it: in UTF-8, and without the space around values.
fn read_settings(file: &Path) -> Result<BTreeMap<String, String>> {
    let invalid =
        |cause: String| Error::invalid(ErrorClass::OCHRE_INVALID_SETTING, format!("{}: {cause}", file.display()));
    let (content, mut settings) = (File::open(file).map_err(|cause| invalid(cause.to_string()))?, BTreeMap::new());
    PropertiesIter::new_with_encoding(content, encoding_rs::UTF_8)
        .read_into(|name, value| _ = settings.insert(name, value.trim().to_string()))
        .map_err(|cause| invalid(cause.to_string()))?;
    Ok(settings)
}
