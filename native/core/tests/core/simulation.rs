//! Several processes on one faulty store, all driven by one seed. Each is a thread that runs the
//! real core, but only one runs at a time, and the seed picks which at every request.
//!
//! `OCHRE_SIMULATION_SEEDS` sets how many seeds run, and `OCHRE_SIMULATION_FIRST_SEED` where they start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::RecordBatchIterator;
use ochre_core::client::{Found, NoQueries};
use ochre_core::operations::ddl::{Alteration, ColumnChange};
use ochre_core::operations::dml::Action;
use ochre_core::operations::write::WriteRequest;
use ochre_core::operations::{ddl, dml, maintenance, write};
use ochre_core::protocol::schema::DataType;
use ochre_core::transaction::Fate;
use ochre_core::{Client, Error, ErrorKind, Result, Table};
use parking_lot::Mutex;

use crate::cluster::overheard;
use crate::faulty_store::{Flaw, Process, World};
use crate::iceberg_reader;
use crate::memory::DAY;
use crate::rng::Rng;
use crate::scripted::{Scripted, merge};
use crate::serial_model::{Change, FEED, Journal, Outcome, State, VECTORS, verify};
use crate::support::*;
use crate::uniform::UNIFORM;

const PROCESSES: usize = 4;
/// Days pass between rounds, when nothing is running: retention assumes that no job outlasts it.
const ROUNDS: usize = 3;
const STEPS_PER_ROUND: usize = 3;

#[derive(Clone, Copy, Default)]
struct Setting {
    has_catalog: bool,
    keeps_iceberg: bool,
    flaw: Option<Flaw>,
}

const WITH_CATALOG: Setting = Setting { has_catalog: true, keeps_iceberg: false, flaw: None };

struct Actor<'a> {
    world: &'a World,
    keeps_iceberg: bool,
    process: Process,
    table: Table,
    rng: Rng,
    /// It mostly changes a few rows, so that statements meet in a file.
    is_crowded: bool,
    /// The version that this step has committed, or else 0.
    acknowledged: i64,
    journal: &'a Mutex<Journal>,
}

impl Actor<'_> {
    fn step(&mut self) {
        let kind = self.rng.below(15);
        let outcome = match kind {
            0 | 1 => self.read(),
            2 | 3 => self.table.latest().and_then(|snapshot| snapshot.checkpoint()).map(drop),
            4 => self.vacuum(),
            _ => self.change(),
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
        if self.keeps_iceberg {
            let least = if met_fault { 0 } else { self.acknowledged };
            self.journal
                .lock()
                .violations
                .extend(self.check_iceberg(least).err().map(|error| format!("Iceberg: {error}")));
        }
        self.acknowledged = 0;
    }

    /// Its readers see a whole version. A slow writer can set the hint back, but the newest is no older than `least`.
    fn check_iceberg(&self, least: i64) -> Result<()> {
        let memory = &self.world.memory;
        let (found, newest) = match &self.world.catalog {
            Some(books) => books.ledger.lock().iceberg.clone().map(|it| (it.location.clone(), it.location)).unwrap(),
            None => (iceberg_reader::hinted(memory)?, iceberg_reader::newest(memory)?),
        };
        for (file, least) in [(found, 0), (newest, least)] {
            let (version, files) = iceberg_reader::read(memory, &file)?;
            // The log of a version that is far behind may have been cleaned.
            let same = self.world.open().latest()?.at_version(version).ok();
            if version < least
                || same.map(|it| iceberg_reader::of_delta(&it)).transpose()?.is_some_and(|it| it != files)
            {
                return Err(Error::misuse(format!("{file} has version {version} wrong, or lacks {least}")));
            }
        }
        Ok(())
    }

    fn read(&self) -> Result<()> {
        let acknowledged = self.journal.lock().newest_acknowledged;
        let snapshot = self.table.latest()?;
        let state = State::of(&snapshot)?;
        let mut journal = self.journal.lock();
        journal.violations.extend((snapshot.version() < acknowledged).then(|| "a read missed a commit".into()));
        journal.reads.push((snapshot.version(), state));
        Ok(())
    }

    /// It commits nothing here, so that every commit is one of the journal's changes.
    fn vacuum(&mut self) -> Result<()> {
        let client = client(&self.table, &[("vacuum.logging.enabled", "false")]);
        let vacuumed = maintenance::vacuum(&client, &Default::default())?;
        self.journal.lock().vacuumed_files += vacuumed.paths.len();
        Ok(())
    }

    /// Runs one operation that may commit, and notes what it was told.
    fn change(&mut self) -> Result<()> {
        let position = self.journal.lock().changes.len();
        self.journal.lock().changes.push(Change::default());
        let (mut client, versions) =
            overheard(client(&self.table, &[("commitInfo.userMetadata", &position.to_string())]));
        client.settings.max_reruns = Some(self.rng.pick(&[0, 2]));
        let mut change = Change::default();
        let result = match self.rng.one_in(if self.is_crowded { 20 } else { 5 }) {
            true => self.alter(&client, position, &mut change),
            false => self.write(&client, &mut change),
        };
        let mut journal = self.journal.lock();
        change.outcome = match (&result, versions.lock().last()) {
            (Ok(()), Some(version)) => {
                journal.newest_acknowledged = journal.newest_acknowledged.max(*version);
                self.acknowledged = *version;
                Outcome::Acknowledged(*version)
            }
            (Ok(()), None) => Outcome::Needless,
            (Err(error), _) if error.kind == ErrorKind::UnknownOutcome || self.process.has_crashed() => {
                Outcome::Unknown
            }
            (Err(_), _) => Outcome::Failed,
        };
        journal.changes[position] = change;
        result
    }

    fn alter(&mut self, client: &Client, position: usize, change: &mut Change) -> Result<()> {
        change.kind = self.rng.pick(&["property", "column", "vectors on", "feed on"]);
        change.properties = match change.kind {
            "property" => vec![(format!("own.{position}"), "set".into()), ("own.last".into(), position.to_string())],
            "vectors on" => vec![(VECTORS.into(), "true".into())],
            "feed on" => vec![(FEED.into(), "true".into())],
            _ => Vec::new(),
        };
        change.column = (change.kind == "column").then(|| format!("column{position}"));
        let alteration = match &change.column {
            Some(name) => {
                let field = schema([(name.as_str(), DataType::String)]);
                Alteration::Columns { changes: vec![ColumnChange::Add { parent: Vec::new(), field, position: None }] }
            }
            None => Alteration::SetProperties { properties: change.properties.iter().cloned().collect() },
        };
        ddl::alter_table(client, vec![alteration], &mut NoQueries)
    }

    fn write(&mut self, client: &Client, change: &mut Change) -> Result<()> {
        let low = self.rng.below(200) as i64;
        let range = low..=low + self.rng.pick(if self.is_crowded { &[5, 10, 20] } else { &[5, 30, 200] });
        change.kind =
            self.rng.pick(&["optimize", "optimize", "delete", "merge", "update", "copy", "batch", "append", "append"]);
        if self.is_crowded {
            change.kind = self.rng.pick(&["optimize", "delete", "delete", "merge", "update", "update"]);
        }
        if !["optimize", "delete", "update"].contains(&change.kind) {
            let count = 1 + self.rng.below(3);
            change.inserted = self.journal.lock().unused_ids.drain(..count).collect();
        }
        match change.kind {
            "optimize" => maintenance::optimize(client, &in_hundred(low / 100), &Default::default()).map(drop),
            "delete" => {
                change.deleted = Some(range.clone());
                delete(client, low, *range.end()).map(|count| change.deleted_count = Some(count))
            }
            "merge" => {
                change.deleted = Some(range.clone());
                let mut queries = Scripted::new(&client.table, |search| {
                    let (hits, mut marks) = (search.rows(range.clone())?, search.marks.clone());
                    hits.iter().try_for_each(|hit| marks.mark(hit.file, hit.position, Fate::Deleted, Some(0)))?;
                    change.read = Some((range.clone(), hits.iter().map(|hit| hit.id).collect()));
                    Ok(Found::Rows { marks: vec![marks], written: Default::default() })
                });
                queries.inserts = change.inserted.clone();
                let counts = dml::change_rows(client, &merge(&[(None, Action::Delete)]), &mut queries);
                change.read_version = queries.attempts.pop();
                counts.map(|counts| change.deleted_count = counts.unwrap().deleted)
            }
            "update" => {
                let new_id = self.journal.lock().unused_ids.remove(0);
                // It reads every row of the range, and changes the first.
                let mut queries = Scripted::new(&client.table, |search| {
                    let (hits, mut marks) = (search.rows(range.clone())?, search.marks.clone());
                    for (at, hit) in hits.iter().enumerate() {
                        marks.mark(
                            hit.file,
                            hit.position,
                            if at == 0 { Fate::Patched } else { Fate::Kept },
                            Some(0),
                        )?;
                    }
                    search
                        .patch(&mut marks, &hits.first().map(|hit| (*hit, new_id)).into_iter().collect::<Vec<_>>())?;
                    (change.updated, change.inserted) = hits.first().map(|hit| (hit.id, new_id)).into_iter().unzip();
                    change.read = Some((range.clone(), hits.iter().map(|hit| hit.id).collect()));
                    Ok(Found::Rows { marks: vec![marks], written: Default::default() })
                });
                queries.assigns = Some(vec!["id".into()]);
                let counts = dml::change_rows(client, &merge(&[(Some("is_first"), Action::Update)]), &mut queries);
                change.read_version = queries.attempts.pop();
                counts.map(drop)
            }
            "copy" => {
                let (mut transaction, filter) = (client.begin()?, between(low, *range.end()));
                let mut found = ids_where(transaction.snapshot()?, &filter)?;
                found.retain(|id| range.contains(id));
                transaction.record_read(filter);
                (change.read, change.read_version) = (Some((range, found)), Some(transaction.snapshot()?.version()));
                insert(&mut transaction, &change.inserted)?;
                client.commit(transaction).map(drop)
            }
            kind => {
                change.application_version = (kind == "batch").then_some(low / 40);
                let batch = change.application_version.map(|version| ("job".into(), version));
                let (request, rows) = (WriteRequest { batch, ..Default::default() }, id_batch(&change.inserted));
                write::write_batches(client, &request, RecordBatchIterator::new([Ok(rows.clone())], rows.schema()))
                    .map(drop)
            }
        }
    }
}

fn simulate(seed: u64, Setting { has_catalog, keeps_iceberg, flaw }: Setting) -> (Arc<World>, Journal) {
    let rng = &mut Rng(seed);
    let world = World::new(Rng(rng.next()), rng.pick(&[1_000_000, 60, 15]), flaw, has_catalog);
    let flag = |rng: &mut Rng| rng.pick(&["true", "false"]);
    let is_crowded = rng.one_in(3);
    let mut properties = vec![
        ("logRetentionDuration", "2 days"),
        ("deletedFileRetentionDuration", "1 day"),
        ("checkpointPolicy", rng.pick(&["classic", "v2"])),
        ("enableDeletionVectors", if is_crowded { "true" } else { flag(rng) }),
        ("enableInCommitTimestamps", flag(rng)),
        ("enableRowTracking", flag(rng)),
    ];
    properties.extend(has_catalog.then_some(("enableInCommitTimestamps", "true")));
    properties.extend(UNIFORM.into_iter().chain([("enableRowTracking", "true")]).filter(|_| keeps_iceberg));
    let table = world.open();
    create(&table, &properties);
    if rng.one_in(4) {
        world.memory.find_by_name();
    }
    let mut unused_ids: Vec<i64> = (0..200).collect();
    unused_ids.sort_by_cached_key(|_| rng.next());
    // Files of several rows, so that statements can meet in one.
    let mut earlier = vec![State::of(&table.latest().unwrap()).unwrap()];
    for _ in 0..2 {
        append(&table, &unused_ids.drain(..16).collect::<Vec<_>>());
        earlier.push(State::of(&table.latest().unwrap()).unwrap());
    }
    let journal = Mutex::new(Journal { earlier, unused_ids, ..Journal::default() });
    let actor = |number| {
        let process = Process::new(&world, number);
        let table = process.open();
        table.log.environment.set_cache_capacity(rng.pick(&[0, 20_000, 1 << 20, 1 << 20]));
        Actor {
            world: &world,
            keeps_iceberg,
            acknowledged: 0,
            process,
            table,
            rng: Rng(rng.next()),
            is_crowded,
            journal: &journal,
        }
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

#[test]
fn every_run_equals_a_serial_order_of_its_acknowledged_commits() {
    run_seeds(|_| Setting::default(), &[]);
}

#[test]
fn so_does_every_run_through_a_catalog() {
    run_seeds(|_| WITH_CATALOG, &["taken", "backlog", "refused", "published late"]);
}

#[test]
fn iceberg_readers_always_see_a_whole_version() {
    run_seeds(|seed| Setting { has_catalog: seed.is_multiple_of(3), keeps_iceberg: true, flaw: None }, &[]);
}

fn run_seeds(setting: impl Fn(u64) -> Setting, more_events: &[&str]) {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, seeds) = (number("OCHRE_SIMULATION_FIRST_SEED", 0), number("OCHRE_SIMULATION_SEEDS", 300));
    let (mut seen, mut violations) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for seed in first..first + seeds {
        let (world, journal) = simulate(seed, setting(seed));
        let landed = verify(&world, &journal).map_err(|violation| violations.push(format!("seed {seed}: {violation}")));
        let outcomes = journal.changes.iter().map(|change| match change.outcome {
            Outcome::Acknowledged(_) => "acknowledged",
            Outcome::Needless => "needless",
            Outcome::Failed => "failed",
            Outcome::Unknown => "unknown",
        });
        let vacuumed = (journal.vacuumed_files > 0).then_some("vacuumed");
        let events = outcomes.chain(world.events()).chain(vacuumed).chain(landed.unwrap_or_default());
        events.for_each(|event| *seen.entry(event).or_default() += 1);
    }
    println!("{seeds} seeds: {seen:?}");
    assert!(violations.is_empty(), "{}", violations.join("\n"));
    let expected = [
        &["acknowledged", "failed", "unknown", "crash", "landed late", "log cleaned", "data deleted", "vacuumed"][..],
        &["append", "batch", "copy", "delete", "merge", "optimize", "property", "column", "vectors on", "feed on"],
        &["vector written", "change file written", "landed over vectors on"],
        &["update", "vectors merged", "compaction followed", "turn taken"],
        more_events,
    ];
    let unseen: BTreeSet<_> = expected.concat().into_iter().filter(|event| !seen.contains_key(event)).collect();
    assert!(unseen.is_empty(), "these never happened: {unseen:?}");
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in 0..10 {
        let requests = || simulate(seed, Setting::default()).0.memory.take_requests();
        assert_eq!(requests(), requests());
    }
}

#[test]
fn planted_faults_are_caught() {
    for (setting, flaw, symptom) in [
        (Setting::default(), Flaw::TxnIdIsUnreadable, "committed twice"),
        (Setting::default(), Flaw::CreateOverwrites, "out of turn"),
        (WITH_CATALOG, Flaw::PublicationIsReportedEarly, "reported before it was published"),
    ] {
        let violation = |seed| {
            let (world, journal) = simulate(seed, Setting { flaw: Some(flaw), ..setting });
            verify(&world, &journal).err()
        };
        assert!((0..2000).filter_map(violation).any(|violation| violation.contains(symptom)), "{flaw:?}");
    }
}
