//! A log over time: what each step asks of the store, cleanup, and a table that is created anew.

use ochre_core::ErrorClass;
use ochre_core::log::names;
use ochre_core::storage::Storage;

use crate::memory::{DAY, Memory, log_file};
use crate::support::*;

/// Ids 1 to 6, each in the version of its number, ten days apart, with checkpoints at 2, 4 and 6.
fn aged(properties: &[(&str, &str)]) -> Memory {
    let memory = Memory::default();
    let table = memory.open();
    create(&table, properties);
    for id in 1..=6 {
        memory.pass(10 * DAY);
        if append(&table, &[id]) % 2 == 0 {
            table.latest().unwrap().write_checkpoint().unwrap();
        }
    }
    memory
}

fn oldest_version(memory: &Memory) -> i64 {
    memory.log_names().iter().filter_map(|name| names::parse(name)).map(|(version, _)| version).min().unwrap()
}

#[test]
fn an_open_a_refresh_and_a_commit_make_few_requests() {
    let memory = aged(&[]);
    append(&memory.open(), &[7]);
    let table = memory.open();
    memory.take_requests();
    table.latest().unwrap();
    let open = ["read _last_checkpoint", "list _delta_log", "read 0006.checkpoint.parquet", "read 0007.json"];
    assert_eq!(memory.take_requests(), open);
    let mut transaction = begin(&table);
    assert_eq!(memory.take_requests(), ["list _delta_log"]);
    insert(&mut transaction, &[8]).unwrap();
    assert_eq!(memory.take_requests().len(), 1);
    transaction.commit().unwrap();
    assert_eq!(memory.take_requests(), ["info 0007.json", "create 0008.json", "read 0007.crc", "create 0008.crc"]);
    table.latest().unwrap();
    assert_eq!(memory.take_requests(), ["list _delta_log", "read 0008.json"]);
}

#[test]
fn cleanup_keeps_every_version_within_the_retention() {
    for policy in ["classic", "v2"] {
        let memory = aged(&[("checkpointPolicy", policy)]);
        let (table, bystander) = (memory.open(), memory.open());
        let early = bystander.latest().unwrap().at_version(3).unwrap();
        table.latest().unwrap().checkpoint().unwrap();
        assert_eq!(oldest_version(&memory), 3);
        assert_eq!(ids_where(&table.latest().unwrap().at_version(3).unwrap(), &between(0, 9)).unwrap(), [1, 2, 3]);
        assert_eq!(class_of(table.latest().unwrap().at_version(2)), Some(ErrorClass::DELTA_VERSION_NOT_FOUND));
        memory.pass(40 * DAY);
        table.latest().unwrap().checkpoint().unwrap();
        assert_eq!(oldest_version(&memory), 6);
        assert!([&table, &bystander, &memory.open()].iter().all(|table| ids(table) == [1, 2, 3, 4, 5, 6]));
        // Version 4 is free again, and a commit there would be acknowledged and never seen.
        let late = ochre_core::transaction::Transaction::begin_at(bystander, Some(early), Default::default());
        assert_eq!(class_of(late.unwrap().commit()), Some(ErrorClass::DELTA_METADATA_CHANGED));
    }
}

#[test]
fn cleanup_never_leans_on_a_damaged_checkpoint() {
    type Damage = fn(&[u8]) -> Vec<u8>;
    let damages: [Damage; 2] = [|whole| whole[..99].into(), |whole| [&[0xFF; 400], &whole[400..]].concat()];
    for damage in damages {
        let memory = aged(&[("logRetentionDuration", "15 days")]);
        let file = log_file(&names::classic_checkpoint(4));
        memory.put(&file, damage(&memory.read(&file).unwrap()));
        memory.open().latest().unwrap().checkpoint().unwrap();
        assert_eq!(oldest_version(&memory), 2);
    }
}

#[test]
fn cleanup_can_be_switched_off() {
    let memory = aged(&[("enableExpiredLogCleanup", "false")]);
    memory.open().latest().unwrap().checkpoint().unwrap();
    assert_eq!(oldest_version(&memory), 0);
}

#[test]
fn a_table_created_anew_is_never_mistaken_for_the_cached_one() {
    for appends in [0, 1, 2] {
        let memory = Memory::default();
        let table = memory.open();
        create(&table, &[]);
        append(&table, &[1]);
        let (old, mut transaction) = (table.latest().unwrap(), begin(&table));
        insert(&mut transaction, &[2]).unwrap();
        memory.clear();
        create(&memory.open(), &[]);
        let new_ids: Vec<i64> = (5..5 + appends).collect();
        for id in &new_ids {
            append(&memory.open(), &[*id]);
        }
        assert_eq!(class_of(transaction.commit()), Some(ErrorClass::DELTA_METADATA_CHANGED));
        assert_eq!(class_of(old.write_checkpoint()), Some(ErrorClass::DELTA_METADATA_CHANGED));
        assert_eq!(ids(&table), new_ids);
        assert!(table.pinned(1, &old.definition().metadata.id).is_err());
    }
}

#[test]
fn the_cache_keeps_its_cap_and_answers_do_not_depend_on_it() {
    let memory = aged(&[]);
    for capacity in [0, 3_000, 100_000] {
        let table = memory.open();
        table.log.environment.set_cache_capacity(capacity);
        assert_eq!(ids_where(&table.latest().unwrap(), &between(2, 3)).unwrap(), [2, 3]);
        assert!(table.log.environment.cached_bytes() <= capacity);
    }
}
