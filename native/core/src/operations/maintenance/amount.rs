//! A count of files and of their bytes, as commands report it.

use crate::jobs::total_size;
use crate::protocol::actions::Add;

/// Some files, summed up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    /// How many there are.
    pub files: i64,
    /// Their size together.
    pub bytes: i64,
}

impl Amount {
    pub(crate) fn of<'a>(files: impl IntoIterator<Item = &'a Add> + Clone) -> Self {
        Self { files: files.clone().into_iter().count() as i64, bytes: total_size(files) }
    }
}
