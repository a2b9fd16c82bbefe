//! REORG … APPLY (UPGRADE UNIFORM …): makes any table one that Iceberg readers can read.

use super::alter::Alteration;
use super::alter_table::alter_table;
use crate::client::{Client, NoQueries};
use crate::log::catalog::Upkeep;
use crate::operations::maintenance::{Optimized, rewrite_files};
use crate::protocol::actions::Properties;
use crate::protocol::column_mapping::Mode;
use crate::protocol::properties::{self as property, ICEBERG_COMPAT, Property};
use crate::transaction::iceberg_compat::{check_columns, is_compatible};
use crate::{Error, ErrorClass, Result};

/// Sets those of the properties that are not so already.
fn set(client: &Client, wanted: &[(&Property, &str)]) -> Result<()> {
    let table = client.table.latest()?.definition().clone();
    let changed =
        wanted.iter().filter(|(property, value)| !table.properties().text(property).eq_ignore_ascii_case(value));
    let properties: Properties = changed.map(|(property, value)| (property.key.into(), (*value).into())).collect();
    if properties.is_empty() {
        Ok(())
    } else {
        alter_table(client, vec![Alteration::SetProperties { properties }], &mut NoQueries)
    }
}

/// Turns on `icebergCompat` of this version, rewrites the files that were not written under it, and turns on the
/// Iceberg metadata. Each step leaves a sound table, so a run that was stopped can be repeated.
pub fn upgrade_uniform(client: &Client, version: i64) -> Result<Optimized> {
    let Some(version) = u8::try_from(version).ok().filter(|version| (1..=3).contains(version)) else {
        let message = format!("There is no version {version} of icebergCompat. The versions are 1, 2 and 3.");
        let class = ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__COMPAT_VERSION_NOT_SUPPORTED;
        return Err(Error::unsupported(class, message).about(&[&version, &3]));
    };
    let table = client.begin()?.definition()?.clone();
    client.table.log.check_allows(Upkeep::Reorganize, "REORG")?;
    // A statement that is going to be refused must change nothing.
    check_columns(&table, version)?;
    if version < 3 && table.properties().iceberg_compat() != Some(3) {
        set(client, &[(&property::ENABLE_DELETION_VECTORS, "false")])?;
        rewrite_files(client, |add| add.deletion_vector.is_some())?;
    }
    let mut wanted: Vec<_> =
        (1..).zip(&ICEBERG_COMPAT).map(|(of, switch)| (switch, if version == of { "true" } else { "false" })).collect();
    wanted.extend((table.mapping == Mode::None).then_some((&property::COLUMN_MAPPING_MODE, "name")));
    wanted.extend((version == 3).then_some((&property::ENABLE_ROW_TRACKING, "true")));
    wanted.extend(
        (table.properties().iceberg_compat() == Some(1) && version > 1).then_some((&property::UNIVERSAL_FORMATS, "")),
    );
    set(client, &wanted)?;
    let rewritten = rewrite_files(client, |add| !is_compatible(add, version))?;
    set(client, &[(&property::UNIVERSAL_FORMATS, "iceberg")]).map(|()| rewritten)
}
