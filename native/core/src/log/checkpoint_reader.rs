//! Opens a checkpoint of any kind, reading all but its file actions.

use std::sync::Arc;

use super::checkpoint_rows::RowGroup;
use super::{CheckpointFiles, Log, names};
use crate::protocol::Location;
use crate::protocol::actions::{Action, Sidecar};
use crate::storage::ParquetFile;
use crate::{Error, Result};

const TABLE_ACTIONS: [&str; 5] = ["protocol", "metaData", "txn", "domainMetadata", "sidecar"];

pub(crate) struct Checkpoint {
    /// All that is not a file action, and the file actions of a checkpoint in JSON.
    pub actions: Vec<Action>,
    /// Where the other file actions are.
    pub row_groups: Vec<RowGroup>,
}

impl Log {
    pub(crate) fn open_checkpoint(&self, checkpoint: &CheckpointFiles) -> Result<Checkpoint> {
        let (mut actions, mut row_groups) = self.read_top_level(checkpoint)?;
        let lacks =
            |what: &str| Error::corrupt(self.file(&checkpoint.files[0].name), format!("it has no {what} action"));
        actions.iter().find(|action| matches!(action, Action::Protocol(_))).ok_or_else(|| lacks("protocol"))?;
        actions.iter().find(|action| matches!(action, Action::Metadata(_))).ok_or_else(|| lacks("metaData"))?;
        let sidecars = actions.extract_if(.., |action| matches!(action, Action::Sidecar(_)));
        let sidecars =
            sidecars.filter_map(|action| if let Action::Sidecar(sidecar) = action { Some(sidecar) } else { None });
        row_groups.extend(
            self.open_all(sidecars.map(|sidecar| (self.sidecar_file(&sidecar), sidecar.size_in_bytes.max(0) as u64)))?,
        );
        Ok(Checkpoint { actions, row_groups })
    }

    /// The checkpoint's own files, without following its sidecars.
    pub(super) fn read_top_level(&self, checkpoint: &CheckpointFiles) -> Result<(Vec<Action>, Vec<RowGroup>)> {
        if let [file] = &checkpoint.files[..]
            && file.name.ends_with(".json")
        {
            return Ok((self.read_actions(&file.name, false)?, Vec::new()));
        }
        let row_groups = self.open_all(checkpoint.files.iter().map(|file| (self.file(&file.name), file.size)))?;
        let busy = row_groups.iter().filter(|group| TABLE_ACTIONS.iter().any(|kind| group.may_hold(kind)));
        let actions = self
            .environment
            .map(self.storage.threads(), busy, |group| group.actions(&*self.storage, &TABLE_ACTIONS))?;
        Ok((actions.concat(), row_groups))
    }

    pub(super) fn sidecar_file(&self, sidecar: &Sidecar) -> Location {
        self.file(names::SIDECAR_DIRECTORY).resolve(&sidecar.path)
    }

    fn open_all(&self, files: impl Iterator<Item = (Location, u64)>) -> Result<Vec<RowGroup>> {
        let open = |(file, size): (Location, u64)| {
            // Some writers record a sidecar's size wrongly, so a failure is retried with the true one.
            let with_true_size = |cause: Error| match self.storage.info(&file)?.size {
                true_size if true_size != size && cause.is_damage() => {
                    ParquetFile::open(&*self.storage, &file, true_size)
                }
                _ => Err(cause),
            };
            ParquetFile::open(&*self.storage, &file, size).or_else(with_true_size).map(Arc::new)
        };
        let files: Vec<_> = files.collect();
        let files = self.environment.map(self.storage.threads_for_requests(files.len()), files, open)?;
        Ok(files.iter().flat_map(|file| file.row_groups().map(|index| RowGroup::new(file.clone(), index))).collect())
    }
}
