//! Opens a table in a cloud store. Its settings come from a file, since other users can see arguments.

use std::path::Path;
use std::sync::Arc;

use ochre_core::environment::Environment;
use ochre_core::protocol::Location;
use ochre_core::snapshot::Table;
use ochre_core::storage::cloud::{CloudStorage, HadoopSettings};
use ochre_core::{Error, ErrorClass, Result};

pub fn open(environment: Arc<Environment>, table: &str, settings_file: &Path) -> Result<Table> {
    let text = std::fs::read_to_string(settings_file).map_err(|cause| {
        Error::invalid(ErrorClass::OCHRE_INVALID_SETTING, format!("{}: {cause}", settings_file.display()))
    })?;
    let root = Location::new(table);
    let storage = CloudStorage::new(environment.clone(), &root, &parse(&text), None).map_err(|reason| {
        Error::unsupported(ErrorClass::OCHRE_NO_NATIVE_ROUTE, format!("Cannot reach {root}: {reason}."))
    })?;
    Ok(Table::new(environment, Arc::new(storage), root))
}

fn parse(text: &str) -> HadoopSettings {
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let pairs = lines.filter_map(|line| line.split_once([' ', '\t', '=']));
    pairs
        .map(|(name, value)| {
            (name.trim_start_matches("spark.hadoop.").into(), value.trim_start_matches([' ', '\t', '=']).into())
        })
        .collect()
}
