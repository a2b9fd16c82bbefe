//! Commits through a log store, which keeps its own record of who has won a version.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use ochre_core::protocol::Location;
use ochre_core::storage::{FileInfo, LogStore, Storage};
use ochre_core::transaction::{Settings, Transaction};
use ochre_core::{ErrorClass, Result, Table};
use parking_lot::Mutex;

use crate::memory::Memory;
use crate::support::*;

/// Each writer dies between winning its version and putting the file in place.
struct Ledger(Memory, Mutex<BTreeMap<Location, Bytes>>);

impl LogStore for Ledger {
    fn commit(&self, file: &Location, content: Bytes) -> Result<bool> {
        Ok(*self.1.lock().entry(file.clone()).or_insert(content.clone()) == content)
    }

    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>> {
        self.1
            .lock()
            .iter()
            .try_for_each(|(file, content)| self.0.create_if_absent(file, content.clone()).map(drop))?;
        self.0.list(directory, from)
    }
}

fn through(ledger: &Arc<Ledger>) -> Table {
    let mut table = ledger.0.open();
    table.log.log_store = Some(ledger.clone());
    table
}

#[test]
fn a_version_that_only_the_log_store_knows_is_taken() {
    let ledger = Arc::new(Ledger(Memory::default(), Mutex::default()));
    create(&through(&ledger), &[]);
    let mut slower = begin(&through(&ledger));
    insert(&mut slower, &[2]).unwrap();
    assert_eq!(append(&through(&ledger), &[1]), 1);
    assert_eq!(slower.commit().unwrap().version, 2);
    assert_eq!((ids(&through(&ledger)), ledger.1.lock().len()), (vec![1, 2], 3));
}

#[test]
fn a_log_store_that_is_named_and_needed_is_never_bypassed() {
    let ledger = Arc::new(Ledger(Memory::default(), Mutex::default()));
    let begins = |table: Table, setting, class| {
        class_of(Transaction::begin(
            table,
            Settings { log_stores: [(setting, class)].into_iter().collect(), ..Settings::default() },
        ))
    };
    assert_eq!(begins(ledger.0.open(), "class", "my.Ledger"), Some(ErrorClass::OCHRE_UNSAFE_COMMIT));
    assert_eq!(begins(through(&ledger), "class", "my.Ledger"), None);
    assert_eq!(begins(ledger.0.open(), "s3.impl", "my.Ledger"), None);
    assert_eq!(begins(ledger.0.open(), "memory.impl", "io.delta.storage.HDFSLogStore"), None);
}
