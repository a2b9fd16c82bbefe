//! What the core takes from the outside world, so that a test can supply all of it.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use uuid::Uuid;

use crate::cache::Cache;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::{Error, ErrorClass, ErrorKind, Result};

/// How many warnings wait to be taken. Older ones give way.
const MAX_WARNINGS: usize = 256;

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

    /// Asked between the steps of a long call.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Asked between the steps of a long call, which ends with this error.
    fn check_memory(&self) -> Result<()> {
        Ok(())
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
    /// Of data files that were written.
    pub writes: Choices,
    warnings: Mutex<VecDeque<Warning>>,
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
            writes: Choices::default(),
            warnings: Mutex::default(),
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

    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.host.is_interrupted() {
            return Err(Error::new(ErrorKind::Interrupted, ErrorClass::OCHRE_INTERRUPTED, "The call was interrupted."));
        }
        self.host.check_memory()
    }
}

pub(crate) fn millis_since_epoch(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}
