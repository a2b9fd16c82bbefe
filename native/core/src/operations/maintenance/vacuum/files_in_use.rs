//! A set of a table's files, as its log spells them, to hold a listing against.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::Result;
use crate::data::deletion_vector;
use crate::protocol::Location;
use crate::protocol::actions::{DeletionVector, Remove};
use crate::skipping::Filter;
use crate::snapshot::Snapshot;

pub(super) struct InUse<'a> {
    root: &'a Location,
    below_root: HashSet<String>,
    /// Of files that are not where their path seems to say, such as `s3://` in a table opened as
    /// `s3a://`, or behind a link. Whatever has such a name may be that file.
    names: HashSet<String>,
}

impl<'a> InUse<'a> {
    /// The live files, and those removed since `horizon`. `listed` has all the table's files, if they are known.
    pub fn of<'p>(snapshot: &'a Snapshot, horizon: i64, listed: Option<impl Iterator<Item = &'p str>>) -> Result<Self> {
        let mut in_use = Self { root: &snapshot.table.root, below_root: HashSet::new(), names: HashSet::new() };
        let mut scan = snapshot.scan(&Filter::all())?;
        for files in &mut scan {
            files?.iter().try_for_each(|file| in_use.keep(&file.add.path, file.add.deletion_vector.as_deref()))?;
        }
        if let Some(listed) = listed.map(|listed| listed.map(without_trailing_dots).collect::<HashSet<_>>()) {
            let unseen = in_use.below_root.iter().filter(|path| !listed.contains(path.as_str()));
            in_use.names.extend(unseen.map(|path| last_name(path).to_string()));
        }
        for removes in scan.snapshot().tombstones() {
            for remove in removes?.iter().filter(|remove| remove.deletion_timestamp.unwrap_or(0) >= horizon) {
                in_use.keep_removed(remove)?;
            }
        }
        Ok(in_use)
    }

    pub fn keep(&mut self, path: &str, vector: Option<&DeletionVector>) -> Result<()> {
        let vector = vector.map(|vector| deletion_vector::location(vector, self.root)).transpose()?.flatten();
        for file in vector.into_iter().chain([self.root.resolve(path)]) {
            match file.relative_to(self.root) {
                Some(relative) => self.below_root.insert(without_trailing_dots(relative).into()),
                None => self.names.insert(file.name().into()),
            };
        }
        Ok(())
    }

    pub fn keep_removed(&mut self, remove: &Remove) -> Result<()> {
        self.keep(&remove.path, remove.deletion_vector.as_deref())
    }

    pub fn holds(&self, relative: &str) -> bool {
        self.below_root.contains(&*without_trailing_dots(relative)) || self.names.contains(last_name(relative))
    }
}

/// Azure stores `p=Inc./file` as `p=Inc/file`, and serves it under both names.
fn without_trailing_dots(path: &str) -> Cow<'_, str> {
    match path.contains("./") || path.ends_with('.') {
        true => path.split('/').map(|name| name.trim_end_matches('.')).collect::<Vec<_>>().join("/").into(),
        false => path.into(),
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
