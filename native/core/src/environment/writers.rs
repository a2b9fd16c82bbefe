//! The transactions that this process has open on each table, so that upkeep can commit between them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Clone, Default)]
pub(crate) struct Writers(Arc<Tables>);

#[derive(Default)]
struct Tables {
    users: Mutex<HashMap<String, Users>>,
    one_left: Condvar,
}

#[derive(PartialEq)]
enum Users {
    Transactions(usize),
    Upkeep,
}

/// It lasts until it is dropped.
pub(crate) struct Presence {
    tables: Arc<Tables>,
    table: String,
}

impl Writers {
    /// For a transaction. It only ever waits for the commit of upkeep.
    pub fn join(&self, table: String) -> Presence {
        let mut users = self.0.users.lock();
        self.0.one_left.wait_while(&mut users, |users| users.get(&table) == Some(&Users::Upkeep));
        if let Users::Transactions(count) = users.entry(table.clone()).or_insert(Users::Transactions(0)) {
            *count += 1;
        }
        Presence { tables: self.0.clone(), table }
    }

    /// Waits until no transaction is open, and keeps new ones from beginning. `None` if that takes too long.
    pub fn alone(&self, table: String, patience: Duration) -> Option<Presence> {
        let mut users = self.0.users.lock();
        self.0.one_left.wait_while_for(&mut users, |users| users.contains_key(&table), patience);
        (!users.contains_key(&table)).then(|| {
            users.insert(table.clone(), Users::Upkeep);
            Presence { tables: self.0.clone(), table }
        })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let mut users = self.tables.users.lock();
        match users.get_mut(&self.table) {
            Some(Users::Transactions(count @ 2..)) => *count -= 1,
            _ => {
                users.remove(&self.table);
                self.tables.one_left.notify_all();
            }
        }
    }
}
