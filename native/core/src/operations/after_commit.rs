//! What a table's properties ask for after each commit: manifests and auto-compaction.

use super::partitions::Among;
use super::upkeep::Upkeep;
use crate::protocol::actions::Action;
use crate::protocol::{Definition, properties as property};
use crate::transaction::Settings;
use crate::{Error, ErrorClass, ErrorKind, Result};

pub(super) fn hook_failure(version: i64, cause: &Error) -> Error {
    let message = format!(
        "Version {version} is committed, so do not run the statement again, but what follows a commit failed. \
         If the table has manifests, run GENERATE. {cause}"
    );
    Error::new(ErrorKind::Storage, ErrorClass::DELTA_POST_COMMIT_HOOK_FAILED, message)
        .about(&[&version, &"after commit"])
}

fn compacts(table: &Definition, settings: &Settings) -> Result<bool> {
    let properties = table.properties();
    let switch =
        [property::AUTO_COMPACT, property::AUTO_OPTIMIZE].into_iter().find(|own| properties.get(own).is_some());
    settings.flag("autoCompact.enabled", switch.is_some_and(|switch| properties.flag(&switch)))
}

impl Upkeep {
    /// Whether a commit that leaves the table so defined calls for [`Upkeep::after_commit`].
    pub fn is_due(table: &Definition, settings: &Settings) -> bool {
        table.properties().flag(&property::SYMLINK_MANIFEST) || compacts(table, settings).unwrap_or(true)
    }

    /// Call it after a commit by anything but upkeep.
    pub fn after_commit(&self, version: i64) -> Result<()> {
        let latest = self.table.latest().map_err(|cause| hook_failure(version, &cause))?;
        self.update_manifests(latest.definition(), version)?;
        // The write has succeeded, and the next one will try again.
        self.table.log.environment.tolerate(self.compact_after(latest.definition(), version), || {
            format!("Auto-compaction of {} did not finish.", self.table.root)
        });
        Ok(())
    }

    fn compact_after(&self, table: &Definition, version: i64) -> Result<()> {
        if !compacts(table, &self.settings)? {
            return Ok(());
        }
        let actions = self.table.log.read_commit(version)?;
        let written = actions.iter().filter_map(|action| match action {
            Action::Add(add) if add.data_change => Some(&add.partition_values),
            _ => None,
        });
        match written.clone().next() {
            Some(_) => self.compact_automatically(&Among::filter(table, written)),
            None => Ok(()),
        }
    }
}
