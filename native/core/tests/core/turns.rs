//! Statements that have lost a race go before new ones.

use ochre_core::Client;
use ochre_core::client::Found;
use ochre_core::environment::Host;
use ochre_core::log::names::QUEUE_DIRECTORY;
use ochre_core::operations::dml::{self, Action};
use ochre_core::storage::Storage;
use ochre_core::transaction::Fate;

use crate::memory::{Memory, log_file};
use crate::scripted::{Scripted, merge};
use crate::support::*;

fn tickets(memory: &Memory) -> usize {
    memory.list(&log_file(QUEUE_DIRECTORY), "").unwrap().len()
}

#[test]
fn a_loser_holds_a_ticket_until_it_has_committed() {
    let memory = Memory::default();
    let table = memory.open();
    create(&table, &[]);
    append(&table, &[1, 2, 3]);
    let mut seen = Vec::new();
    let mut queries = Scripted::new(&table, |search| {
        let (hit, mut marks) = (search.rows(2..=2)?[0], search.marks.clone());
        seen.push(tickets(&memory));
        if seen.len() == 1 {
            commit_delete(&table, 1, 1);
        }
        marks.mark(hit.file, hit.position, Fate::Deleted, Some(0))?;
        Ok(Found::Rows { marks: vec![marks], written: Default::default() })
    });
    dml::change_rows(&Client::new(table.clone()), &merge(&[(None, Action::Delete)]), &mut queries).unwrap();
    assert_eq!((seen, tickets(&memory), ids(&table)), (vec![0, 1], 0, vec![3]));
}

#[test]
fn a_new_statement_waits_for_a_ticket_but_no_longer_than_its_lease() {
    let memory = Memory::default();
    let table = memory.open();
    create(&table, &[]);
    append(&table, &[1, 2, 3]);
    let waited = |id| {
        let before = memory.now_millis();
        commit_delete(&table, id, id);
        memory.now_millis() - before
    };
    memory.put(&log_file(QUEUE_DIRECTORY).join("1_dead_7000.turn"), "");
    append(&table, &[4]);
    assert!((7000..8000).contains(&waited(1)));
    assert_eq!((waited(2), tickets(&memory), ids(&table)), (0, 0, vec![3, 4]));
}
