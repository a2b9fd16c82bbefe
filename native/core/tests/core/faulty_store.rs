//! The simulation's store: before each request it may switch process, and any request may fail.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use bytes::Bytes;
use ochre_core::log::Proposal;
use ochre_core::log::catalog::{Catalog, Ledger, Requirements, StagedCommit, Verdict};
use ochre_core::log::names::{self, Kind};
use ochre_core::protocol::Location;
use ochre_core::snapshot::Table;
use ochre_core::storage::{Created, FileInfo, Storage, Upload, Visibility};
use ochre_core::{Error, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::catalog::{ALL_UPKEEP, Books};
use crate::memory::{Memory, buffered, log_file, root};
use crate::rng::Rng;

/// A broken promise that the simulation has to notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// The same as a core without its `txnId` check.
    TxnIdIsUnreadable,
    CreateOverwrites,
    /// Each commit tells the catalog that the one before it is published, without making sure.
    PublicationIsReportedEarly,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// The request never arrives.
    Before,
    /// The request takes effect and its reply is lost.
    After,
    /// The same, and the client library sends it again.
    Resent,
    /// The request times out, and takes effect some time later.
    Late,
}

#[derive(Clone, Default)]
struct Health {
    met_fault: bool,
    has_crashed: bool,
    /// How many more requests fail.
    outage: usize,
    /// Its next read is to find out whether a commit is its own.
    is_in_doubt: bool,
}

type Effect = Box<dyn FnOnce(&World) + Send>;

struct State {
    rng: Rng,
    running: usize,
    unfinished: Vec<usize>,
    health: [Health; MAX_PROCESSES],
    in_flight: Vec<Effect>,
}

const MAX_PROCESSES: usize = 8;

pub struct World {
    pub memory: Memory,
    /// If there is one, it decides on the commits.
    pub catalog: Option<Arc<Books>>,
    /// One request in so many fails.
    odds: usize,
    flaw: Option<Flaw>,
    state: Mutex<State>,
    turns: [Condvar; MAX_PROCESSES],
    commits: Mutex<Vec<(i64, Bytes)>>,
    events: Mutex<Vec<&'static str>>,
}

fn commit_version(file: &Location) -> Option<i64> {
    names::parse(file.name()).filter(|(_, kind)| *kind == Kind::Commit).map(|(version, _)| version)
}

impl World {
    pub fn new(mut rng: Rng, odds: usize, flaw: Option<Flaw>, has_catalog: bool) -> Arc<Self> {
        let memory = Memory::default();
        let catalog = has_catalog.then(|| Arc::new(Books::new(&memory, rng.pick(&[2, 10]), &ALL_UPKEEP)));
        let state =
            State { rng, running: 0, unfinished: Vec::new(), health: Default::default(), in_flight: Vec::new() };
        let (turns, commits, events) = Default::default();
        Arc::new(Self { memory, catalog, odds, flaw, state: Mutex::new(state), turns, commits, events })
    }

    /// With no faults.
    pub fn open(&self) -> Table {
        self.catalog.iter().fold(self.memory.open(), |table, books| table.managed_by(books.clone()))
    }

    /// Runs the work of each process, in turns, until all are done and nothing is in flight.
    pub fn interleave(&self, processes: Vec<impl FnOnce() + Send>) {
        let mut state = self.state.lock();
        (state.running, state.unfinished) = (0, (0..processes.len()).collect());
        drop(state);
        std::thread::scope(|scope| {
            for (number, work) in processes.into_iter().enumerate() {
                scope.spawn(move || {
                    self.turns[number].wait_while(&mut self.state.lock(), |state| state.running != number);
                    let outcome = catch_unwind(AssertUnwindSafe(work));
                    let mut state = self.state.lock();
                    state.unfinished.retain(|other| *other != number);
                    self.pass_turn(&mut state);
                    outcome.map_err(resume_unwind)
                });
            }
        });
        self.state.lock().in_flight.drain(..).for_each(|effect| effect(self));
    }

    fn pass_turn(&self, state: &mut State) {
        if !state.unfinished.is_empty() {
            state.running = state.rng.pick(&state.unfinished);
            self.turns[state.running].notify_one();
        }
    }

    /// Every commit that a process created, in the order that they landed, cleaned or not.
    pub fn landed_commits(&self) -> Vec<(i64, Bytes)> {
        self.commits.lock().clone()
    }

    pub fn events(&self) -> Vec<&'static str> {
        self.events.lock().clone()
    }

    fn create(&self, file: &Location, content: &Bytes) -> Result<Option<Created>> {
        if self.flaw == Some(Flaw::CreateOverwrites) {
            self.memory.delete(file)?;
        }
        let created = self.memory.create_if_absent(file, content.clone())?;
        match (commit_version(file).filter(|_| created.is_some()), &self.catalog) {
            (Some(version), None) => self.commits.lock().push((version, content.clone())),
            (Some(version), Some(books)) => {
                let is_in_order = self.memory.info(&log_file(&names::commit(version - 1))).is_ok();
                let is_ratified = self.commits.lock().contains(&(version, content.clone()));
                books.violations.lock().extend(
                    (!is_in_order || !is_ratified).then(|| format!("version {version} was published out of turn")),
                );
                self.events.lock().extend((books.load()?.latest > Some(version)).then_some("published late"));
            }
            (None, _) => {}
        }
        Ok(created)
    }
}

#[derive(Clone)]
pub struct Process {
    world: Arc<World>,
    number: usize,
}

impl Process {
    pub fn new(world: &Arc<World>, number: usize) -> Self {
        Self { world: world.clone(), number }
    }

    pub fn open(&self) -> Table {
        let table = self.world.memory.open_through(Arc::new(self.clone()));
        self.world.catalog.iter().fold(table, |table, _| table.managed_by(Arc::new(self.clone())))
    }

    /// After a crash no request arrives, and what the core goes on to say was heard by nobody.
    pub fn has_crashed(&self) -> bool {
        self.world.state.lock().health[self.number].has_crashed
    }

    /// Whether it met a fault, and whether it crashed, since this was last asked.
    pub fn recover(&self) -> (bool, bool) {
        let health = std::mem::take(&mut self.world.state.lock().health[self.number]);
        (health.met_fault, health.has_crashed)
    }

    fn wait_for_turn(&self) -> MutexGuard<'_, State> {
        let mut state = self.world.state.lock();
        if state.rng.one_in(3) {
            self.world.pass_turn(&mut state);
            self.world.turns[self.number].wait_while(&mut state, |state| state.running != self.number);
        }
        if !state.in_flight.is_empty() && state.rng.one_in(6) {
            self.world.events.lock().push("landed late");
            state.in_flight.remove(0)(&self.world);
        }
        self.world.memory.pass(1);
        state
    }

    /// Commits are what is being tested, so they fail more often.
    fn next_fault(&self, state: &mut State, is_commit: bool) -> Option<Fault> {
        let State { rng, health, .. } = state;
        let health = &mut health[self.number];
        if health.has_crashed || health.outage > 0 {
            health.outage = health.outage.saturating_sub(1);
            return Some(Fault::Before);
        }
        if !rng.one_in(if is_commit { self.world.odds / 5 } else { self.world.odds }) {
            return None;
        }
        (health.met_fault, health.has_crashed, health.outage) = (true, rng.one_in(6), rng.pick(&[0, 0, 0, 2, 20]));
        self.world.events.lock().extend(health.has_crashed.then_some("crash"));
        Some(rng.pick(&[Fault::Before, Fault::After, Fault::Resent, Fault::Late]))
    }

    fn request<T>(
        &self,
        file: &Location,
        effect: impl Fn(&World, &Location) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.send(file, false, effect)
    }

    fn send<T>(
        &self,
        file: &Location,
        is_commit: bool,
        effect: impl Fn(&World, &Location) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut state = self.wait_for_turn();
        match self.next_fault(&mut state, is_commit) {
            None => return effect(&self.world, file),
            Some(Fault::Before) => {}
            Some(Fault::After) => drop(effect(&self.world, file)),
            Some(Fault::Resent) => return effect(&self.world, file).and_then(|_| effect(&self.world, file)),
            Some(Fault::Late) => {
                let file = file.clone();
                state.in_flight.push(Box::new(move |world| drop(effect(world, &file))));
            }
        }
        Err(Error::storage("reach", file, "an injected fault"))
    }
}

impl Storage for Process {
    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>> {
        let from = from.to_string();
        self.request(directory, move |world, directory| world.memory.list(directory, &from))
    }

    fn info(&self, file: &Location) -> Result<FileInfo> {
        self.request(file, |world, file| world.memory.info(file))
    }

    fn read(&self, file: &Location) -> Result<Bytes> {
        let is_in_doubt = std::mem::take(&mut self.world.state.lock().health[self.number].is_in_doubt);
        let content = self.request(file, |world, file| world.memory.read(file))?;
        Ok(match self.world.flaw {
            Some(Flaw::TxnIdIsUnreadable) if is_in_doubt => {
                String::from_utf8_lossy(&content).replace("txnId", "other").into()
            }
            _ => content,
        })
    }

    fn read_range(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        self.request(file, move |world, file| world.memory.read_range(file, range.clone()))
    }

    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<Option<Created>> {
        let create = move |world: &World, file: &Location| world.create(file, &content);
        let is_commit = commit_version(file).is_some();
        let outcome = self.send(file, is_commit, create);
        self.world.state.lock().health[self.number].is_in_doubt = is_commit && !matches!(outcome, Ok(Some(_)));
        outcome.map_err(Error::with_unknown_outcome)
    }

    fn upload(&self, file: &Location, _: Visibility) -> Result<Box<dyn Upload>> {
        let (process, file) = (self.clone(), file.clone());
        Ok(buffered(move |content| process.request(&file, move |world, file| world.memory.replace(file, &content))))
    }

    fn delete(&self, file: &Location) -> Result<bool> {
        let is_in_log = file.path().contains(names::LOG_DIRECTORY);
        let event = if is_in_log { "log cleaned" } else { "data deleted" };
        self.world.events.lock().push(if file.path().contains(names::QUEUE_DIRECTORY) { "turn taken" } else { event });
        self.request(file, |world, file| world.memory.delete(file))
    }

    fn finds_sooner_by_name(&self, directory: &Location) -> bool {
        self.world.memory.finds_sooner_by_name(directory)
    }

    fn threads(&self) -> usize {
        1
    }
}

/// The catalog's requests meet the same faults as the store's. One that is refused outright stands for an expired
/// token, or for throttling that outlasts the client's retries.
impl Catalog for Process {
    fn table_id(&self) -> &str {
        "the-table"
    }

    fn requirements(&self) -> Option<&Requirements> {
        None
    }

    fn load(&self) -> Result<Ledger> {
        self.request(&root(), |world, _| world.catalog.as_ref().unwrap().load())
    }

    fn ratify(&self, proposal: &Proposal, commit: &StagedCommit, published: Option<i64>) -> Result<Verdict> {
        let mut state = self.wait_for_turn();
        if state.rng.one_in(self.world.odds / 2) {
            state.health[self.number].met_fault = true;
            self.world.events.lock().push("refused");
            return Err(Error::storage("reach", root(), "an injected refusal"));
        }
        drop(state);
        let is_hasty = self.world.flaw == Some(Flaw::PublicationIsReportedEarly);
        let (commit, iceberg) = (commit.clone(), proposal.iceberg.clone());
        let judge = move |world: &World, _: &Location| {
            let books = world.catalog.as_ref().unwrap();
            let verdict =
                books.judge(&commit, iceberg.clone(), if is_hasty { Some(commit.version - 1) } else { published })?;
            match verdict {
                Verdict::Ratified(_) => world.commits.lock().push((commit.version, books.content(&commit)?)),
                Verdict::Taken => world.events.lock().push("taken"),
                Verdict::Backlog => world.events.lock().push("backlog"),
            }
            Ok(verdict)
        };
        self.send(&root(), true, judge).map_err(Error::with_unknown_outcome)
    }

    fn report_published(&self, version: i64) -> Result<()> {
        let report = move |world: &World, _: &Location| world.catalog.as_ref().unwrap().report_published(version);
        self.request(&root(), report).map_err(Error::with_unknown_outcome)
    }
}
