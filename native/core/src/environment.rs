//! What the core takes from the outside world, so that a test can supply all of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use uuid::Uuid;

use crate::cache::Cache;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::{Error, ErrorKind, Result};

/// The clock, the source of ids, and the caller's wish to stop.
pub trait Host: Send + Sync {
    fn now_millis(&self) -> i64 {
        millis_since_epoch(SystemTime::now())
    }

    fn new_id(&self) -> Uuid {
        Uuid::new_v4()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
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
        Err(Error::unsupported("OCHRE_UNSUPPORTED", "Only Spark can place a timestamp that has no zone."))
    }
}

/// The real clock and random ids.
pub struct SystemHost;

impl Host for SystemHost {}

/// How often the core did something itself, and how often it left it to the engine.
#[derive(Default, Serialize)]
pub struct Choices {
    taken: AtomicU64,
    declined: AtomicU64,
}

impl Choices {
    pub(crate) fn count(&self, is_taken: bool) {
        if is_taken { &self.taken } else { &self.declined }.fetch_add(1, Ordering::Relaxed);
    }
}

/// A host and the cache that all its tables share.
pub struct Environment {
    pub host: Arc<dyn Host>,
    pub(crate) cache: Cache,
    /// Of data files that were read for a rewrite, and of those that were written.
    pub reads: Choices,
    pub writes: Choices,
}

impl Environment {
    pub const DEFAULT_CACHE_BYTES: usize = 1 << 30;

    pub fn new(host: Arc<dyn Host>) -> Arc<Self> {
        Arc::new(Self {
            host,
            cache: Cache::new(Self::DEFAULT_CACHE_BYTES),
            reads: Choices::default(),
            writes: Choices::default(),
        })
    }

    pub fn system() -> Arc<Self> {
        Self::new(Arc::new(SystemHost))
    }

    /// Sets the cap on cached metadata over all tables, evicting down to it.
    pub fn set_cache_capacity(&self, bytes: usize) {
        self.cache.set_capacity(bytes);
    }

    pub fn cached_bytes(&self) -> usize {
        self.cache.used_bytes()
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
            return Err(Error::new(ErrorKind::Interrupted, "OCHRE_INTERRUPTED", "The call was interrupted."));
        }
        self.host.check_memory()
    }
}

pub(crate) fn millis_since_epoch(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}
