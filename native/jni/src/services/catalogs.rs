//! Unity Catalog's names and credentials.

use ochre_core::protocol::to_json;
use ochre_core::unity::{Entry, ManagedTable, TableName, Unity};
use ochre_core::{Error, Result};

use crate::decode::{Call, catalog_table, unity};
use crate::encode;
use crate::wire::{self, Empty};

fn named(wire::CatalogName { connection, catalog, schema, table }: wire::CatalogName) -> Result<(Unity, TableName)> {
    Ok((unity(connection)?, TableName { catalog, schema, table }))
}

fn entry(entry: Entry, latest_version: Option<i64>) -> wire::CatalogEntry {
    wire::CatalogEntry {
        packed: to_json(&entry),
        location: entry.location,
        is_managed: entry.is_managed,
        latest_version,
    }
}

impl wire::Catalogs for Call {
    fn find_table(&self, name: wire::CatalogName) -> Result<wire::OptionalCatalogEntry> {
        let (unity, name) = named(name)?;
        Ok(wire::OptionalCatalogEntry { entry: unity.find(name)?.map(|(found, latest)| entry(found, latest)) })
    }

    fn stage_table(&self, name: wire::CatalogName) -> Result<wire::CatalogEntry> {
        let (unity, name) = named(name)?;
        Ok(entry(unity.stage(name)?, None))
    }

    fn plan_external_table(&self, wire::NameAndText { name, text }: wire::NameAndText) -> Result<wire::CatalogEntry> {
        Ok(entry(Entry::planned(named(name)?.1, text), None))
    }

    fn register_external_table(&self, snapshot: wire::SnapshotRef) -> Result<Empty> {
        let planned = snapshot.store.in_catalog.clone().ok_or_else(|| Error::misuse("The table has no catalog."))?;
        let (ManagedTable { unity, entry }, snapshot) = (catalog_table(planned)?, self.snapshot(snapshot)?);
        unity.register(&entry, snapshot.definition(), snapshot.timestamp()?).map(|()| Empty {})
    }

    fn drop_table(&self, name: wire::CatalogName) -> Result<wire::Flag> {
        let (unity, name) = named(name)?;
        Ok(wire::Flag { value: unity.drop_table(&name)? })
    }

    fn rename_table(&self, wire::NameAndText { name, text }: wire::NameAndText) -> Result<Empty> {
        let (unity, name) = named(name)?;
        unity.rename(&name, &text).map(|()| Empty {})
    }

    fn list_names(
        &self,
        wire::ListNamesRequest { connection, catalog, schema }: wire::ListNamesRequest,
    ) -> Result<wire::Texts> {
        Ok(wire::Texts { values: unity(connection)?.list(&catalog, schema.as_deref())? })
    }

    fn vend_credential(&self, table: wire::CatalogTable) -> Result<wire::VendedCredential> {
        let ManagedTable { unity, entry } = catalog_table(table)?;
        let (config, expires) =
            unity.credential(&entry)?.map(|it| (it.config, it.expiration_time_ms)).unwrap_or_default();
        let parts = encode::entries(config.into_iter().filter_map(|(name, value)| Some((name, value?))));
        Ok(wire::VendedCredential { parts, expires })
    }
}
