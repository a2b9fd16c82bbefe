//! The JVM as the core's host, and the one environment that all tables share.

use std::sync::{Arc, OnceLock};

use ochre_core::environment::{Environment, Host};
use ochre_core::{Error, Result};
use serde_json::json;

use crate::upcall::Upcall;
use crate::{logging, memory};

static ENVIRONMENT: OnceLock<Arc<Environment>> = OnceLock::new();

struct JvmHost(Upcall);

impl Host for JvmHost {
    fn is_interrupted(&self) -> bool {
        self.0.is_interrupted()
    }

    fn check_memory(&self) -> Result<()> {
        memory::check_limit()
    }

    fn instant_in_zone(&self, zone: &str, wall_clock_micros: i64) -> Result<i64> {
        self.0.json(&json!({"op": "instantInZone", "zone": zone, "micros": wall_clock_micros}), &[])
    }
}

pub fn install(host: Upcall) {
    logging::forward_to(host.clone());
    ENVIRONMENT.get_or_init(|| Environment::new(Arc::new(JvmHost(host))));
}

pub fn environment() -> Result<Arc<Environment>> {
    ENVIRONMENT.get().cloned().ok_or_else(|| Error::misuse("The native library has not been started."))
}
