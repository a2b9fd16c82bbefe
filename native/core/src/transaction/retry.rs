//! When a statement that lost a race, or its source, runs again.

use std::time::Duration;

use super::Settings;
use crate::{ErrorClass, Result};

/// Whether a statement starts again that has failed for the `failures`th time because rows of its source were lost.
pub(crate) fn outlives_loss(failures: u32, settings: &Settings) -> Result<bool> {
    Ok(failures < settings.number("merge.materializeSource.maxAttempts", 4)?)
}

/// How long to wait before running a statement again on a newer snapshot, after it failed with
/// an error of `class` for the `failures`th time. `None` if it must not run again: only a definite conflict over
/// data says that nothing was committed and that the same statement still means the same.
pub(crate) fn rerun_delay(class: ErrorClass, failures: u32, settings: &Settings, random: u64) -> Option<Duration> {
    let is_over_data = [
        ErrorClass::DELTA_CONCURRENT_APPEND__WITHOUT_HINT,
        ErrorClass::DELTA_CONCURRENT_DELETE_READ__WITHOUT_HINT,
        ErrorClass::DELTA_CONCURRENT_DELETE_DELETE__WITHOUT_HINT,
    ]
    .contains(&class);
    let longest = 50u64 << failures.min(6);
    (is_over_data && failures <= settings.max_reruns.unwrap_or(10)).then(|| Duration::from_millis(random % longest))
}
