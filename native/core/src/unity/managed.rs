//! One table whose commits Unity Catalog ratifies.

use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::connection::{BACKLOG, Reply};
use super::messages::{self, Loaded};
use super::names::name_taken;
use super::{Entry, Unity};
use crate::log::Proposal;
use crate::log::catalog::{Catalog, Ledger, Requirements, StagedCommit, Verdict};
use crate::{Error, ErrorClass, Result};

/// What [`Table::managed_by`](crate::Table::managed_by) takes for a table of Unity Catalog.
pub struct ManagedTable {
    /// The server.
    pub unity: Unity,
    /// The table, as it was found or staged.
    pub entry: Entry,
}

impl ManagedTable {
    fn update(&self, updates: Vec<Json>) -> Result<Reply> {
        let Entry { name, id, .. } = &self.entry;
        let request = json!({"requirements": [{"type": "assert-table-uuid", "uuid": id}], "updates": updates});
        self.unity.request(Method::POST, self.unity.in_schema(name, &["tables", &name.table], &[])?, Some(&request))
    }

    fn gone(&self) -> Error {
        let name = &self.entry.name;
        let message = format!("The table {name} was dropped or renamed while in use.");
        Error::invalid(ErrorClass::DELTA_TABLE_NOT_FOUND, message).about(&[&format!("`{name}`")])
    }

    /// Once the catalog has acted, an answer that cannot be read leaves the outcome to be found out.
    fn verdict(&self, reply: &Reply) -> Result<Verdict> {
        if reply.error_type == BACKLOG {
            return Ok(Verdict::Backlog);
        }
        let doing = format!("commit to {}", self.entry.name);
        reply.check(&doing)?;
        reply.parse(&doing).and_then(Loaded::ledger).map(Verdict::Ratified).map_err(Error::with_unknown_outcome)
    }

    fn create(&self, first: &Proposal) -> Result<Verdict> {
        let Entry { name, location, .. } = &self.entry;
        let request = messages::new_managed_table(&name.table, location, first);
        let reply = self.unity.request(Method::POST, self.unity.in_schema(name, &["tables"], &[])?, Some(&request))?;
        match reply.status {
            StatusCode::CONFLICT if self.load()?.latest.is_none() => Err(name_taken(name)),
            StatusCode::CONFLICT => Ok(Verdict::Taken),
            _ => self.verdict(&reply),
        }
    }
}

impl Catalog for ManagedTable {
    fn table_id(&self) -> &str {
        &self.entry.id
    }

    fn requirements(&self) -> Option<&Requirements> {
        self.entry.requirements.as_ref()
    }

    fn load(&self) -> Result<Ledger> {
        match self.unity.fetch(&self.entry.name)?.filter(|loaded| loaded.metadata.table_uuid == self.entry.id) {
            Some(loaded) => loaded.ledger(),
            None if self.entry.requirements.is_some() => Ok(Ledger::default()),
            None => Err(self.gone()),
        }
    }

    fn ratify(&self, proposal: &Proposal, commit: &StagedCommit, published: Option<i64>) -> Result<Verdict> {
        let Some(before) = proposal.before else { return self.create(proposal) };
        let mut updates = messages::updates(before, proposal, commit);
        updates.extend(published.map(messages::published));
        let reply = self.update(updates)?;
        match (reply.status, reply.error_type.as_str()) {
            (StatusCode::NOT_FOUND, _) | (StatusCode::CONFLICT, "UpdateRequirementConflictException") => {
                Err(self.gone())
            }
            (StatusCode::CONFLICT, _) => Ok(Verdict::Taken),
            _ => self.verdict(&reply),
        }
    }

    fn report_published(&self, version: i64) -> Result<()> {
        self.update(vec![messages::published(version)])?.check(&format!("update {}", self.entry.name))
    }
}
