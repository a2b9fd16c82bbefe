//! What the core takes from the outside world, so that a test can supply all of it.

mod writers;

use std::collections::VecDeque;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::{Condvar, Mutex};
use uuid::Uuid;

pub(crate) use self::writers::Presence;
use self::writers::Writers;
use crate::cache::Cache;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::{Error, ErrorClass, ErrorKind, Result, parallel};

/// How many warnings wait to be taken. Older ones give way.
const MAX_WARNINGS: usize = 256;
const MAX_BACKGROUND_THREADS: usize = 32;

/// Something that the caller should know of, although the call succeeded.
#[derive(Clone, Debug)]
pub struct Warning {
    /// What it means for the table or the caller.
    pub message: String,
    /// The failure that the call went on from, such as that of a checkpoint after a commit.
    pub cause: Option<Error>,
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        self.cause.iter().try_for_each(|cause| write!(out, " {cause}"))
    }
}

/// The clock, the source of ids, the log, and the caller's wish to stop.
pub trait Host: Send + Sync {
    /// Milliseconds since 1970.
    fn now_millis(&self) -> i64 {
        millis_since_epoch(SystemTime::now())
    }

    /// For the names of files, tables and commits. It must never repeat.
    fn new_id(&self) -> Uuid {
        Uuid::new_v4()
    }

    /// Waits before another attempt.
    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    /// Hears of each warning as it arises, on any thread.
    fn warn(&self, warning: &Warning) {
        tracing::warn!("{warning}");
    }

    /// Hears how much of a job that runs in this process is done, from none to all, on any thread.
    fn note_progress(&self, _job: &str, _done: u64, _total: u64) {}

    /// Asked between the steps of a long call.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Asked between the steps of a long call, which ends with this error.
    fn check_memory(&self) -> Result<()> {
        Ok(())
    }

    /// Where rows and pages wait that do not fit in memory.
    fn scratch_directory(&self) -> Result<PathBuf> {
        Ok(std::env::temp_dir())
    }

    /// Whether it calls [`Environment::await_background`] before it ends. If not, no work outlives a call.
    fn awaits_background(&self) -> bool {
        false
    }

    /// The instant, in microseconds, that a wall-clock time is in `zone`. Old tables have partition
    /// values without a zone, which engines read in their session's.
    fn instant_in_zone(&self, _zone: &str, _wall_clock_micros: i64) -> Result<i64> {
        Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, "Only Spark can place a timestamp that has no zone."))
    }
}

/// The real clock and random ids.
pub struct SystemHost;

impl Host for SystemHost {}

/// How often the core did something itself, and how often it left it to the engine.
#[derive(Default)]
pub struct Choices {
    taken: AtomicU64,
    declined: AtomicU64,
}

impl Choices {
    /// How often the core did it itself.
    pub fn taken(&self) -> u64 {
        self.taken.load(Ordering::Relaxed)
    }

    /// How often it left it to the engine.
    pub fn declined(&self) -> u64 {
        self.declined.load(Ordering::Relaxed)
    }

    pub(crate) fn count(&self, is_taken: bool) {
        if is_taken { &self.taken } else { &self.declined }.fetch_add(1, Ordering::Relaxed);
    }
}

/// A host and the cache that all its tables share.
pub struct Environment {
    /// Where the time and ids come from, and where warnings go.
    pub host: Arc<dyn Host>,
    pub(crate) cache: Cache,
    /// Of data files that were read for a rewrite.
    pub reads: Choices,
    /// Of the splits of data files that queries read.
    pub scans: Choices,
    /// Of data files that were written.
    pub writes: Choices,
    /// Of the files of a rewrite, or their row groups that lost no row: whether any column was copied as bytes.
    pub copies: Choices,
    /// Of statements that update rows: whether only the assigned columns left the engine.
    pub patches: Choices,
    /// Of conflicts over files: whether the rows showed that the statement could commit.
    pub row_conflicts: Choices,
    pub(crate) writers: Writers,
    warnings: Mutex<VecDeque<Warning>>,
    background_threads: Mutex<usize>,
    background_ended: Condvar,
}

impl Environment {
    /// The cap on cached metadata until [`Environment::set_cache_capacity`] sets another.
    pub const DEFAULT_CACHE_BYTES: usize = 1 << 30;

    /// With an empty cache of its own.
    pub fn new(host: Arc<dyn Host>) -> Arc<Self> {
        Arc::new(Self {
            host,
            cache: Cache::new(Self::DEFAULT_CACHE_BYTES),
            reads: Choices::default(),
            scans: Choices::default(),
            writes: Choices::default(),
            copies: Choices::default(),
            patches: Choices::default(),
            row_conflicts: Choices::default(),
            writers: Writers::default(),
            warnings: Mutex::default(),
            background_threads: Mutex::default(),
            background_ended: Condvar::new(),
        })
    }

    /// A new one with the real clock and random ids.
    pub fn system() -> Arc<Self> {
        Self::new(Arc::new(SystemHost))
    }

    /// Sets the cap on cached metadata over all tables, evicting down to it.
    pub fn set_cache_capacity(&self, bytes: usize) {
        self.cache.set_capacity(bytes);
    }

    /// Drops all that is cached, of every table.
    pub fn clear_cache(&self) {
        self.cache.clear();
    }

    /// About how much memory the cache holds now.
    pub fn cached_bytes(&self) -> usize {
        self.cache.used_bytes()
    }

    /// The oldest warning that has not been taken. The last 256 are kept.
    pub fn take_warning(&self) -> Option<Warning> {
        self.warnings.lock().pop_front()
    }

    pub(crate) fn warn(&self, message: impl Into<String>) {
        self.raise(Warning { message: message.into(), cause: None });
    }

    /// Turns the failure of work that the caller's result does not depend on into a warning.
    pub fn tolerate<T>(&self, outcome: Result<T>, consequence: impl FnOnce() -> String) -> Option<T> {
        outcome.map_err(|cause| self.raise(Warning { message: consequence(), cause: Some(cause) })).ok()
    }

    fn raise(&self, warning: Warning) {
        self.host.warn(&warning);
        let mut warnings = self.warnings.lock();
        if warnings.len() == MAX_WARNINGS {
            warnings.pop_front();
        }
        warnings.push_back(warning);
    }

    /// `None` if the text is no value of this type. A timestamp that has no zone is taken to be in `zone`.
    pub(crate) fn partition_value(&self, data_type: &DataType, text: &str, zone: &str) -> Result<Option<Value>> {
        Ok(match (Value::parse(data_type, text), Value::parse(&DataType::TimestampNtz, text)) {
            (None, Some(Value::Int(wall_clock))) if *data_type == DataType::Timestamp => {
                Some(Value::Int(self.host.instant_in_zone(zone, wall_clock)?))
            }
            (value, _) => value,
        })
    }

    /// Applies `work` to each item on up to `threads` threads, the caller's among them, keeping order.
    /// The error returned is that of the first item that failed.
    pub fn map<T: Send, R: Send>(
        &self,
        threads: usize,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        parallel::map(threads, || self.is_interrupted(), items, work)
    }

    /// Runs `other` on another thread while the caller's runs `own`.
    pub(crate) fn beside<A: Send, B>(&self, other: impl Fn() -> A + Sync, own: impl FnOnce() -> B) -> (A, B) {
        let theirs = Mutex::new(None);
        let ours = parallel::with_helpers(1, || self.is_interrupted(), &|| *theirs.lock() = Some(other()), own);
        (theirs.into_inner().unwrap_or_else(other), ours)
    }

    /// Lets the caller go on without waiting for `work`, if the host allows.
    pub(crate) fn in_background(self: &Arc<Self>, work: impl Fn() + Clone + Send + 'static) {
        struct Running(Arc<Environment>);
        impl Drop for Running {
            fn drop(&mut self) {
                *self.0.background_threads.lock() -= 1;
                self.0.background_ended.notify_all();
            }
        }
        let mut threads = self.background_threads.lock();
        *threads += 1;
        let may_start = *threads <= MAX_BACKGROUND_THREADS && self.host.awaits_background();
        drop(threads);
        let (running, copy) = (Running(self.clone()), work.clone());
        let run = move || {
            copy();
            drop(running);
        };
        if !(may_start && parallel::thread().name("ochre-background".into()).spawn(run).is_ok()) {
            work();
        }
    }

    /// Waits for what earlier calls have left running, such as the checksum file of a commit.
    pub fn await_background(&self, at_most: Duration) {
        self.background_ended.wait_while_for(&mut self.background_threads.lock(), |threads| *threads > 0, at_most);
    }

    fn is_interrupted(&self) -> bool {
        parallel::is_abandoned() || self.host.is_interrupted()
    }

    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.is_interrupted() {
            return Err(Error::new(ErrorKind::Interrupted, ErrorClass::OCHRE_INTERRUPTED, "The call was interrupted."));
        }
        self.host.check_memory()
    }
}

pub(crate) fn millis_since_epoch(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}
