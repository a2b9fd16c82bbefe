//! Finding, entering, renaming and dropping tables by name.

use reqwest::{Method, StatusCode, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::Unity;
use super::messages::{self, Loaded, Staged};
use crate::log::CatalogCommitter;
use crate::log::catalog::Requirements;
use crate::protocol::Definition;
use crate::{Error, ErrorClass, Result};

/// The three parts of a table's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableName {
    /// The catalog within the server.
    pub catalog: String,
    /// The schema within that.
    pub schema: String,
    /// The table within that.
    pub table: String,
}

impl std::fmt::Display for TableName {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}.{}.{}", self.catalog, self.schema, self.table)
    }
}

/// What stays the same of a table for as long as it has its name. It holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// By which it was found.
    pub name: TableName,
    /// Empty for an external table that is yet to be entered.
    pub id: String,
    /// As the catalog spells it.
    pub location: String,
    /// Whether the catalog chose the location, and deletes it with the table.
    pub is_managed: bool,
    /// Whether the catalog decides on its commits, so that it must be used as a [`ManagedTable`](super::ManagedTable).
    pub has_managed_commits: bool,
    /// Set for a managed table that the first commit is to create.
    pub requirements: Option<Requirements>,
}

impl Entry {
    /// For an external table that is about to be made.
    pub fn planned(name: TableName, location: String) -> Self {
        Self { name, id: String::new(), location, is_managed: false, has_managed_commits: false, requirements: None }
    }
}

pub(super) fn name_taken(name: &TableName) -> Error {
    Error::invalid(ErrorClass::DELTA_TABLE_ALREADY_EXISTS, format!("Table {name} already exists.")).about(&[name])
}

impl Unity {
    pub(super) fn in_schema(&self, name: &TableName, rest: &[&str], query: &[(&str, &str)]) -> Result<Url> {
        self.url(&[&["delta", "v1", "catalogs", &name.catalog, "schemas", &name.schema], rest].concat(), query)
    }

    pub(super) fn fetch(&self, name: &TableName) -> Result<Option<Loaded>> {
        let reply = self.request(Method::GET, self.in_schema(name, &["tables", &name.table], &[])?, None)?;
        (reply.status != StatusCode::NOT_FOUND).then(|| reply.parse(&format!("load {name}"))).transpose()
    }

    /// The table with this name, if there is one, and its latest version if the catalog decides on that.
    /// [`Table::at_least`](crate::Table::at_least) then needs no further request for that version.
    pub fn find(&self, name: TableName) -> Result<Option<(Entry, Option<i64>)>> {
        let Some(loaded) = self.fetch(&name)? else { return Ok(None) };
        let entry = Entry {
            name,
            id: loaded.metadata.table_uuid.clone(),
            location: loaded.metadata.location.clone(),
            is_managed: loaded.is_managed(),
            has_managed_commits: loaded.has_managed_commits(),
            requirements: None,
        };
        let ledger = entry.has_managed_commits.then(|| loaded.ledger()).transpose()?;
        let latest = ledger.as_ref().and_then(|ledger| ledger.latest);
        ledger.into_iter().for_each(|ledger| CatalogCommitter::remember(&self.environment, &entry.id, ledger));
        Ok(Some((entry, latest)))
    }

    /// Gets an id and a location for a managed table. Its first commit creates it.
    pub fn stage(&self, name: TableName) -> Result<Entry> {
        let url = self.in_schema(&name, &["staging-tables"], &[])?;
        let reply = self.request(Method::POST, url, Some(&json!({"name": name.table})))?;
        if reply.status == StatusCode::CONFLICT {
            return Err(name_taken(&name));
        }
        let staged: Staged = reply.parse(&format!("create {name}"))?;
        let (id, location) = (staged.table_id.clone(), staged.location.clone());
        Ok(Entry {
            name,
            id,
            location,
            is_managed: true,
            has_managed_commits: true,
            requirements: Some(staged.requirements()),
        })
    }

    /// Enters an external table whose log is there.
    pub fn register(&self, Entry { name, location, .. }: &Entry, table: &Definition, timestamp: i64) -> Result<()> {
        let request = messages::new_table(&name.table, location, "EXTERNAL", table, timestamp);
        let reply = self.request(Method::POST, self.in_schema(name, &["tables"], &[])?, Some(&request))?;
        if reply.status == StatusCode::CONFLICT {
            Err(name_taken(name))
        } else {
            reply.check(&format!("create {name}"))
        }
    }

    /// Returns whether there was such a table.
    pub fn drop_table(&self, name: &TableName) -> Result<bool> {
        let reply = self.request(Method::DELETE, self.in_schema(name, &["tables", &name.table], &[])?, None)?;
        if reply.status == StatusCode::NOT_FOUND {
            Ok(false)
        } else {
            reply.check(&format!("drop {name}")).map(|()| true)
        }
    }

    /// Gives a table another name within its schema.
    pub fn rename(&self, name: &TableName, to: &str) -> Result<()> {
        let url = self.in_schema(name, &["tables", &name.table, "rename"], &[])?;
        self.request(Method::POST, url, Some(&json!({"new-name": to})))?.check(&format!("rename {name}"))
    }

    /// The names of a catalog's schemas, or of the tables in one of them.
    pub fn list(&self, catalog: &str, schema: Option<&str>) -> Result<Vec<String>> {
        let (kind, mut names, mut page) =
            (if schema.is_some() { "tables" } else { "schemas" }, Vec::new(), None::<String>);
        loop {
            let query = [("catalog_name", Some(catalog)), ("schema_name", schema), ("page_token", page.as_deref())];
            let query: Vec<_> = query.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
            let listed: Json =
                self.request(Method::GET, self.url(&[kind], &query)?, None)?.parse(&format!("list {kind}"))?;
            names.extend(
                listed[kind].as_array().into_iter().flatten().filter_map(|it| Some(it["name"].as_str()?.to_string())),
            );
            match listed["next_page_token"].as_str().filter(|next| !next.is_empty() && page.as_deref() != Some(next)) {
                Some(next) => page = Some(next.into()),
                None => return Ok(names),
            }
        }
    }
}
