//! The simulation's model: every commit that ever landed, replayed one at a time on a plain table.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ochre_core::skipping::Filter;
use ochre_core::{Result, Snapshot};
use serde_json::Value as Json;

use crate::faulty_store::World;
use crate::support::ids_where;

pub const VECTORS: &str = "delta.enableDeletionVectors";
pub const FEED: &str = "delta.enableChangeDataFeed";

/// What one operation meant to do, and what it was told.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub kind: &'static str,
    /// The version that it read, where the operation shows that. Otherwise its commit says.
    pub read_version: Option<i64>,
    /// The range that it read, and the ids that it found there.
    pub read: Option<(RangeInclusive<i64>, Vec<i64>)>,
    pub deleted: Option<RangeInclusive<i64>>,
    pub deleted_count: Option<u64>,
    /// The ids in whose place it put the inserted ones.
    pub updated: Vec<i64>,
    pub inserted: Vec<i64>,
    pub application_version: Option<i64>,
    pub properties: Vec<(String, String)>,
    pub column: Option<String>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Outcome {
    Acknowledged(i64),
    /// It succeeded, and had nothing to commit.
    Needless,
    #[default]
    Failed,
    Unknown,
}

/// What the processes did and were told.
#[derive(Debug, Default)]
pub struct Journal {
    /// The versions from before the processes began.
    pub earlier: Vec<State>,
    pub unused_ids: Vec<i64>,
    /// A change's commit has its position here as its `userMetadata`.
    pub changes: Vec<Change>,
    pub newest_acknowledged: i64,
    pub reads: Vec<(i64, State)>,
    pub vacuumed_files: usize,
    pub violations: Vec<String>,
}

/// The table at one version.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Sorted.
    ids: Vec<i64>,
    columns: Vec<String>,
    properties: BTreeMap<String, String>,
}

impl State {
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        let table = snapshot.definition();
        Ok(Self {
            ids: ids_where(snapshot, &Filter::all())?,
            columns: table.schema.fields.iter().map(|field| field.name.clone()).collect(),
            properties: table.metadata.configuration.clone().into_iter().collect(),
        })
    }

    fn within(&self, range: &RangeInclusive<i64>) -> Vec<i64> {
        self.ids.iter().copied().filter(|id| range.contains(id)).collect()
    }

    fn after(&self, change: &Change) -> Self {
        let mut next = self.clone();
        next.ids.retain(|id| !change.deleted.as_ref().is_some_and(|range| range.contains(id)));
        next.ids.retain(|id| !change.updated.contains(id));
        next.ids.extend(&change.inserted);
        next.ids.sort_unstable();
        next.columns.extend(change.column.clone());
        if let Some(highest) = next.properties.get_mut("delta.columnMapping.maxColumnId") {
            *highest = next.columns.len().to_string();
        }
        next.properties.extend(change.properties.clone());
        next
    }

    /// The metadata that a commit must have seen. Switching vectors on does no harm to rows written without them.
    fn binding_metadata(&self) -> (&[String], Vec<(&String, &String)>) {
        (&self.columns, self.properties.iter().filter(|(key, _)| *key != VECTORS).collect())
    }

    fn is_on(&self, property: &str) -> bool {
        self.properties.get(property).is_some_and(|value| value == "true")
    }
}

fn require(holds: bool, violation: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(violation()) }
}

/// The kind of each commit that changed the table and what else was notable, or the first broken promise.
pub fn verify(world: &World, journal: &Journal) -> Result<Vec<&'static str>, String> {
    let of_catalog: Vec<String> = world.catalog.iter().flat_map(|books| books.violations.lock().clone()).collect();
    require(of_catalog.is_empty(), || of_catalog.join("; "))?;
    require(journal.violations.is_empty(), || journal.violations.join("; "))?;
    let (mut states, mut versions, mut application_version) = (journal.earlier.clone(), BTreeMap::new(), None);
    let (mut events, mut last_added) = (Vec::new(), BTreeMap::<String, (i64, &str)>::new());
    for (version, content) in world.landed_commits() {
        require(version == states.len() as i64, || format!("version {version} landed out of turn"))?;
        let lines: Vec<Json> = serde_json::Deserializer::from_slice(&content).into_iter().map(Result::unwrap).collect();
        let info = &lines[0]["commitInfo"];
        let position: usize = info["userMetadata"].as_str().unwrap().parse().unwrap();
        let (change, before) = (&journal.changes[position], &states[states.len() - 1]);
        let check = |holds, fault: &str| require(holds, || format!("{fault} at version {version}: {change:?}"));
        check(versions.insert(position, version).is_none(), "committed twice")?;

        let read_version = change.read_version.or(info["readVersion"].as_i64()).unwrap();
        check(read_version < version, "landed before the version that it read")?;
        let seen = &states[read_version as usize];
        check(seen.binding_metadata() == before.binding_metadata(), "landed over metadata that it did not see")?;
        let found = change.read.iter().all(|(range, found)| before.within(range) == *found);
        let deleted = change.deleted.as_ref().map_or(0, |range| before.within(range).len() as u64);
        check(found && change.deleted_count.is_none_or(|count| count == deleted), "not serializable")?;
        if change.application_version.is_some() {
            check(change.application_version > application_version, "not idempotent")?;
            application_version = change.application_version;
        }
        let has_change_file = lines.iter().any(|line| line["cdc"].is_object());
        let has_vector = lines.iter().any(|line| line["add"]["deletionVector"].is_object());
        check(
            has_change_file == (before.is_on(FEED) && (deleted > 0 || !change.updated.is_empty())),
            "a wrong change feed",
        )?;
        check(!has_vector || before.is_on(VECTORS), "a vector that the table does not allow")?;

        let paths = |action: &str| {
            lines.iter().filter_map(|line| Some(line[action]["path"].as_str()?.to_string())).collect::<Vec<_>>()
        };
        let overtakers = paths("remove").into_iter().filter_map(|path| last_added.get(&path).copied());
        let overtakers: Vec<&str> = overtakers.filter(|(at, _)| *at > read_version).map(|(_, kind)| kind).collect();
        last_added.extend(paths("add").into_iter().map(|path| (path, (version, change.kind))));

        let after = before.after(change);
        let notable = [
            (after != *before || change.kind == "optimize", change.kind),
            (has_change_file, "change file written"),
            (has_vector, "vector written"),
            (overtakers.contains(&"optimize"), "compaction followed"),
            (overtakers.iter().any(|kind| *kind != "optimize"), "vectors merged"),
            (seen.is_on(VECTORS) != before.is_on(VECTORS), "landed over vectors on"),
        ];
        events.extend(notable.into_iter().filter_map(|(happened, event)| happened.then_some(event)));
        states.push(after);
    }
    for (position, change) in journal.changes.iter().enumerate() {
        let landed = versions.get(&position);
        let is_true = match change.outcome {
            Outcome::Acknowledged(version) => landed == Some(&version),
            Outcome::Needless | Outcome::Failed => landed.is_none(),
            Outcome::Unknown => true,
        };
        require(is_true, || format!("in truth it landed at {landed:?}: {change:?}"))?;
    }
    let last = world.open().latest().and_then(|snapshot| State::of(&snapshot));
    let last = (states.len() as i64 - 1, last.map_err(|error| format!("unreadable at the end: {error}"))?);
    for (version, state) in journal.reads.iter().chain([&last]) {
        require(states[*version as usize] == *state, || format!("a wrong table at version {version}: {state:?}"))?;
    }
    Ok(events)
}
