//! The JVM as the core's host, and the one environment that all tables share.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use ochre_core::environment::{Environment, Host, Warning};
use ochre_core::{Error, Result};

use crate::object::JvmObject;
use crate::{memory, wire};

static ENVIRONMENT: OnceLock<Arc<Environment>> = OnceLock::new();

impl Host for wire::Host {
    fn warn(&self, warning: &Warning) {
        // If the JVM cannot log, the warning still waits in the environment.
        let _ = wire::Host::warn(self, wire::Warning { text: warning.to_string(), has_cause: warning.cause.is_some() });
    }

    fn is_interrupted(&self) -> bool {
        self.0.is_interrupted()
    }

    fn check_memory(&self) -> Result<()> {
        memory::check_limit()
    }

    fn scratch_directory(&self) -> Result<PathBuf> {
        Ok(self.find_scratch_directory(wire::Empty {})?.value.into())
    }

    fn awaits_background(&self) -> bool {
        true
    }

    fn instant_in_zone(&self, zone: &str, micros: i64) -> Result<i64> {
        Ok(self.place_in_zone(wire::WallClock { micros, zone: zone.into() })?.value)
    }
}

pub fn install(host: JvmObject) {
    let host = wire::Host(host.for_any_thread());
    ENVIRONMENT.get_or_init(|| Environment::new(Arc::new(host.clone())));
    // A panic reaches the caller as an exception, and need not be printed as well.
    std::panic::set_hook(Box::new(move |panic| drop(host.note_panic(wire::Text { value: panic.to_string() }))));
}

pub fn environment() -> Result<Arc<Environment>> {
    ENVIRONMENT.get().cloned().ok_or_else(|| Error::misuse("The native library has not been started."))
}

/// For what a `Drop` cannot return.
pub fn tolerate<T>(outcome: Result<T>, consequence: &str) {
    ENVIRONMENT.get().map(|environment| environment.tolerate(outcome, || consequence.into()));
}
