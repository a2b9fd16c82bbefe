//! What some commits have done to each file, taken together.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::conversion::Source;
use crate::Result;
use crate::protocol::Location;
use crate::protocol::actions::{Action, Add};
use crate::skipping::Filter;

/// What tells whether a file's entry in a manifest is still true.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Identity {
    pub modified: i64,
    size: i64,
    base_row_id: Option<i64>,
}

impl Identity {
    pub fn of(add: &Add) -> Self {
        Self { modified: add.modification_time, size: add.size, base_row_id: add.base_row_id }
    }
}

#[derive(Default)]
pub(super) struct Change {
    /// Set if the file is known to have been live.
    pub before: Option<Identity>,
    pub after: Option<Arc<Add>>,
}

impl Change {
    /// As when only its deletion vector is new.
    pub fn keeps_data(&self) -> bool {
        self.before.is_some() && self.before == self.after.as_deref().map(Identity::of)
    }
}

#[derive(Default)]
pub(super) struct Changes {
    pub files: BTreeMap<Location, Change>,
    /// False if rows only moved between files.
    pub changes_rows: bool,
}

impl Changes {
    /// Those after the version `converted`, through the source's.
    pub fn since(source: &Source, converted: i64) -> Result<Self> {
        let (mut changes, root) = (Self::default(), &source.table.root);
        if let Some(base) = source.base {
            let mut only_appends = true;
            for actions in source.table.log.read_commits(converted + 1..=base.version()) {
                let actions = actions?;
                only_appends &= actions.iter().any(
                    |it| matches!(it, Action::CommitInfo(info) if info.0.get("isBlindAppend") == Some(&true.into())),
                );
                changes.apply(root, &actions);
            }
            // The log's `remove` does not tell in which manifest to look.
            if !only_appends && !changes.files.is_empty() {
                for files in base.at_version(converted)?.scan(&Filter::all())? {
                    for file in files? {
                        changes
                            .files
                            .get_mut(&root.resolve(&file.add.path))
                            .into_iter()
                            .for_each(|it| it.before = Some(Identity::of(&file.add)));
                    }
                }
            }
        }
        changes.apply(root, source.pending);
        changes.files.retain(|_, change| change.before.is_some() || change.after.is_some());
        Ok(changes)
    }

    /// Within a commit, an `add` wins over a `remove`.
    fn apply(&mut self, root: &Location, actions: &[Action]) {
        for action in actions {
            if let Action::Remove(remove) = action {
                let before = remove.modification_time.zip(remove.size);
                let before =
                    before.map(|(modified, size)| Identity { modified, size, base_row_id: remove.base_row_id });
                self.files.entry(root.resolve(&remove.path)).or_insert(Change { before, after: None }).after = None;
                self.changes_rows |= remove.data_change;
            }
        }
        for action in actions {
            if let Action::Add(add) = action {
                self.files.entry(root.resolve(&add.path)).or_default().after = Some(add.clone());
                self.changes_rows |= add.data_change;
            }
        }
    }
}
