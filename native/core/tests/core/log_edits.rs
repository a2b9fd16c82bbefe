//! Changes to a log by other hands than the core's.

use ochre_core::Result;
use ochre_core::log::names;
use ochre_core::operations::maintenance;
use ochre_core::operations::maintenance::{VacuumRequest, Vacuumed};
use ochre_core::skipping::Filter;
use ochre_core::snapshot::Table;
use ochre_core::storage::Storage;
use serde_json::{Value as Json, json};

use crate::memory::{Memory, log_file};
use crate::support::*;

impl Memory {
    pub fn commit_lines(&self, version: i64) -> Vec<Json> {
        let content = self.read(&log_file(&names::commit(version))).unwrap();
        serde_json::Deserializer::from_slice(&content).into_iter().map(Result::unwrap).collect()
    }

    pub fn put_lines(&self, name: &str, lines: &[Json]) {
        self.put(&log_file(name), lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    }

    /// A commit of another writer, with no checksum file.
    pub fn put_commit(&self, version: i64, actions: &[Json]) {
        let info = json!({"commitInfo": {"engineInfo": "Other/1", "txnId": format!("other-{version}")}});
        self.put_lines(&names::commit(version), &[&[info], actions].concat());
    }

    pub fn keep_lines(&self, version: i64, count: usize) {
        self.put_lines(&names::commit(version), &self.commit_lines(version)[..count]);
    }

    /// Makes one of our commits look like another writer's. Its checksum file stays its own.
    pub fn disown(&self, version: i64) {
        let mut lines = self.commit_lines(version);
        lines[0] = json!({"commitInfo": {"engineInfo": "Other/1", "txnId": lines[0]["commitInfo"]["txnId"]}});
        self.put_lines(&names::commit(version), &lines);
    }

    pub fn checksum(&self, version: i64) -> Option<Json> {
        self.read(&log_file(&names::checksum(version))).ok().map(|content| serde_json::from_slice(&content).unwrap())
    }

    pub fn put_checksum(&self, version: i64, from_version: i64, edit: impl FnOnce(&mut Json)) {
        let mut checksum = self.checksum(from_version).unwrap();
        edit(&mut checksum);
        self.put_lines(&names::checksum(version), &[checksum]);
    }

    pub fn delete_from_log(&self, name: &str) {
        assert!(self.delete(&log_file(name)).unwrap(), "{name}");
    }
}

/// A table with each id in the version of its number.
pub fn counting_to(last: i64, properties: &[(&str, &str)]) -> (Memory, Table) {
    let memory = Memory::default();
    let table = memory.open();
    create(&table, properties);
    (1..=last).for_each(|id| assert_eq!(append(&table, &[id]), id));
    (memory, table)
}

pub fn try_ids(table: &Table) -> Result<Vec<i64>> {
    ids_where(&table.latest()?, &Filter::all())
}

pub fn vacuum_unchecked(table: &Table, request: VacuumRequest) -> Result<Vacuumed> {
    maintenance::vacuum(&client(table, &[("retentionDurationCheck.enabled", "false")]), &request)
}

pub fn retaining(hours: f64) -> VacuumRequest {
    VacuumRequest { retain_hours: Some(hours), ..Default::default() }
}
