//! Several processes on one faulty store, all driven by one seed. Each is a thread that runs the
//! real core, but only one runs at a time, and the seed picks which at every request.
//!
//! `OCHRE_SIMULATION_SEEDS` sets how many seeds run, and `OCHRE_SIMULATION_FIRST_SEED` where they start.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use ochre_core::Client;
use ochre_core::log::parse_actions;
use ochre_core::operations::maintenance;
use ochre_core::operations::maintenance::VacuumRequest;
use ochre_core::protocol::actions::Action;
use ochre_core::skipping::Filter;
use ochre_core::snapshot::Table;
use ochre_core::transaction::{Settings, Transaction};
use ochre_core::{ErrorKind, Result};
use parking_lot::Mutex;

use crate::faulty_store::{Flaw, Process, World};
use crate::memory::{DAY, root};
use crate::support::*;

const PROCESSES: usize = 4;
/// Days pass between rounds, when nothing is running: retention assumes that no job outlasts it.
const ROUNDS: usize = 3;
const STEPS_PER_ROUND: usize = 3;

#[derive(Clone, Debug, Default)]
struct Change {
    /// The range that it read, and the ids that it found there.
    read: Option<(RangeInclusive<i64>, Vec<i64>)>,
    deletes_what_it_read: bool,
    inserted: Vec<i64>,
    application_version: Option<i64>,
    outcome: Outcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Outcome {
    Acknowledged(i64),
    #[default]
    Failed,
    Unknown,
}

/// What the processes did and were told.
#[derive(Debug, Default)]
struct Journal {
    unused_ids: Vec<i64>,
    /// A change's commit is named after its position here.
    changes: Vec<Change>,
    newest_acknowledged: i64,
    reads: Vec<(i64, Vec<i64>)>,
    violations: Vec<String>,
}

struct Actor<'a> {
    process: Process,
    table: Table,
    rng: Rng,
    journal: &'a Mutex<Journal>,
}

impl Actor<'_> {
    fn step(&mut self) {
        let kind = self.rng.below(13);
        let outcome = match kind {
            0 | 1 => self.read(),
            2 | 3 => self.table.latest().and_then(|snapshot| snapshot.checkpoint()),
            4 => self.vacuum(),
            _ => self.write(),
        };
        let (met_fault, has_crashed) = self.process.recover();
        if let Some(error) = outcome.err().filter(|error| !met_fault && error.kind != ErrorKind::Conflict) {
            self.journal
                .lock()
                .violations
                .push(format!("a step of kind {kind} failed though the store worked: {error}"));
        }
        if has_crashed {
            self.table = self.process.open();
        }
    }

    fn read(&self) -> Result<()> {
        let acknowledged = self.journal.lock().newest_acknowledged;
        let snapshot = self.table.latest()?;
        let ids = ids_where(&snapshot, &Filter::all())?;
        let mut journal = self.journal.lock();
        journal.violations.extend((snapshot.version() < acknowledged).then(|| "a read missed a commit".into()));
        journal.reads.push((snapshot.version(), ids));
        Ok(())
    }

    /// It commits nothing here, so that every commit is one of the journal's changes.
    fn vacuum(&mut self) -> Result<()> {
        let mut settings = Settings::default();
        settings.delta.0.insert("vacuum.logging.enabled".into(), "false".into());
        maintenance::vacuum(&Client { settings, ..Client::new(self.table.clone()) }, &VacuumRequest::default())
            .map(drop)
    }

    fn write(&mut self) -> Result<()> {
        let mut transaction = Transaction::begin(self.table.clone(), Settings::default())?;
        let mut change = Change::default();
        let low = self.rng.below(200) as i64;
        let range = low..=low + self.rng.pick(&[5, 30, 200]);
        let kind = self.rng.below(7);
        match kind {
            0 => compact(&mut transaction, low / 100)?,
            1 | 2 => {
                change.read = Some((range.clone(), delete(&mut transaction, low, *range.end())?));
                change.deletes_what_it_read = true;
            }
            3 => {
                let filter = between(low, *range.end());
                let mut found = ids_where(transaction.snapshot()?, &filter)?;
                found.retain(|id| range.contains(id));
                transaction.record_read(filter);
                change.read = Some((range, found));
            }
            4 if !transaction.claim("job", low / 40)? => return Ok(()),
            4 => change.application_version = Some(low / 40),
            _ => {}
        }
        if kind != 0 {
            let count = 1 + self.rng.below(3);
            change.inserted = self.journal.lock().unused_ids.drain(..count).collect();
            insert(&mut transaction, &change.inserted)?;
        }
        let position = self.journal.lock().changes.len();
        self.journal.lock().changes.push(change);
        transaction.describe(&position.to_string(), serde_json::json!({}));
        let committed = transaction.commit();
        let mut journal = self.journal.lock();
        journal.changes[position].outcome = match &committed {
            Ok(committed) => Outcome::Acknowledged(committed.version),
            Err(error) if error.kind == ErrorKind::UnknownOutcome || self.process.has_crashed() => Outcome::Unknown,
            Err(_) => Outcome::Failed,
        };
        journal.newest_acknowledged = journal.newest_acknowledged.max(committed?.version);
        Ok(())
    }
}

fn simulate(seed: u64, flaw: Option<Flaw>) -> (Arc<World>, Journal) {
    let rng = &mut Rng(seed);
    let world = World::new(Rng(rng.next()), rng.pick(&[1_000_000, 60, 15]), flaw);
    let flag = |rng: &mut Rng| rng.pick(&["true", "false"]);
    let properties = [
        ("logRetentionDuration", "2 days"),
        ("deletedFileRetentionDuration", "1 day"),
        ("checkpointPolicy", rng.pick(&["classic", "v2"])),
        ("enableDeletionVectors", flag(rng)),
        ("enableInCommitTimestamps", flag(rng)),
        ("enableRowTracking", flag(rng)),
    ];
    create(&world.memory.open(), &properties);
    let mut unused_ids: Vec<i64> = (0..200).collect();
    unused_ids.sort_by_cached_key(|_| rng.next());
    let journal = Mutex::new(Journal { unused_ids, ..Journal::default() });
    let actor = |number| {
        let process = Process::new(&world, number);
        let table = process.open();
        table.log.environment.set_cache_capacity(rng.pick(&[0, 20_000, 1 << 20, 1 << 20]));
        Actor { process, table, rng: Rng(rng.next()), journal: &journal }
    };
    let mut actors: Vec<Actor> = (0..PROCESSES).map(actor).collect();
    for _ in 0..ROUNDS {
        // A process that sits a round out comes back with a cache of a log that has moved on.
        let steps = |actor: &mut Actor| (0..actor.rng.pick(&[0, 1, 1, 1]) * STEPS_PER_ROUND).for_each(|_| actor.step());
        world.interleave(actors.iter_mut().map(|actor| move || steps(actor)).collect());
        world.memory.pass(rng.pick(&[1, 2, 4]) * DAY);
    }
    drop(actors);
    (world, journal.into_inner())
}

fn require(holds: bool, violation: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(violation()) }
}

/// Replays every commit that ever landed, one at a time, on a plain set of ids.
fn verify(world: &World, journal: &Journal) -> Result<(), String> {
    require(journal.violations.is_empty(), || journal.violations.join("; "))?;
    let (mut states, mut versions, mut application_version) = (vec![BTreeSet::new()], BTreeMap::new(), None);
    for (version, content) in world.landed_commits() {
        require(version == states.len() as i64, || format!("version {version} landed out of turn"))?;
        let Action::CommitInfo(info) = &parse_actions(&root(), &content, true).unwrap()[0] else { panic!("no info") };
        let position: usize = info.text("operation").unwrap().parse().unwrap();
        let (change, mut ids) = (&journal.changes[position], states[states.len() - 1].clone());
        require(versions.insert(position, version).is_none(), || format!("committed twice: {change:?}"))?;
        if let Some((range, found)) = &change.read {
            require(ids.range(range.clone()).eq(found), || format!("not serializable at {version}: {change:?}"))?;
            ids.retain(|id| !(change.deletes_what_it_read && range.contains(id)));
        }
        if change.application_version.is_some() {
            require(change.application_version > application_version, || format!("not idempotent: {change:?}"))?;
            application_version = change.application_version;
        }
        ids.extend(&change.inserted);
        states.push(ids);
    }
    for (position, change) in journal.changes.iter().enumerate() {
        let actual = versions.get(&position).map_or(Outcome::Failed, |version| Outcome::Acknowledged(*version));
        require([Outcome::Unknown, actual].contains(&change.outcome), || format!("in truth {actual:?}: {change:?}"))?;
    }
    let last = world.memory.open().latest().and_then(|snapshot| ids_where(&snapshot, &Filter::all()));
    let last = (states.len() as i64 - 1, last.map_err(|error| format!("unreadable at the end: {error}"))?);
    journal.reads.iter().chain([&last]).try_for_each(|(version, ids)| {
        require(states[*version as usize].iter().eq(ids), || format!("wrong rows at version {version}: {ids:?}"))
    })
}

#[test]
fn every_run_equals_a_serial_order_of_its_acknowledged_commits() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, seeds) = (number("OCHRE_SIMULATION_FIRST_SEED", 0), number("OCHRE_SIMULATION_SEEDS", 300));
    let (mut seen, mut violations) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for seed in first..first + seeds {
        let (world, journal) = simulate(seed, None);
        violations.extend(verify(&world, &journal).err().map(|violation| format!("seed {seed}: {violation}")));
        let outcomes = journal.changes.iter().map(|change| match change.outcome {
            Outcome::Acknowledged(_) => "acknowledged",
            Outcome::Failed => "failed",
            Outcome::Unknown => "unknown",
        });
        outcomes.chain(world.events()).for_each(|event| *seen.entry(event).or_default() += 1);
    }
    println!("{seeds} seeds: {seen:?}");
    assert!(violations.is_empty(), "{}", violations.join("\n"));
    let expected = ["acknowledged", "failed", "unknown", "crash", "landed late", "log cleaned", "data deleted"];
    assert!(expected.iter().all(|event| seen.contains_key(event)), "{seen:?}");
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in 0..10 {
        let requests = || simulate(seed, None).0.memory.take_requests();
        assert_eq!(requests(), requests());
    }
}

#[test]
fn planted_faults_are_caught() {
    for (flaw, symptom) in [(Flaw::TxnIdIsUnreadable, "committed twice"), (Flaw::CreateOverwrites, "out of turn")] {
        let violation = |seed| {
            let (world, journal) = simulate(seed, Some(flaw));
            verify(&world, &journal).err()
        };
        assert!((0..100).filter_map(violation).any(|violation| violation.contains(symptom)), "{flaw:?}");
    }
}
