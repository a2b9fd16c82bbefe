//! When a statement that lost a race, or its source, runs again.

use super::Settings;
use crate::{ErrorClass, Result};

/// Whether a statement starts again that has failed for the `failures`th time because rows of its source were lost.
pub(crate) fn outlives_loss(failures: u32, settings: &Settings) -> Result<bool> {
    Ok(failures < settings.number("merge.materializeSource.maxAttempts", 4)?)
}

/// Whether a statement runs again on a newer snapshot, after it failed with an error of `class` for the
/// `failures`th time. Only a definite conflict over data says that nothing was committed and that the same
/// statement still means the same.
pub(crate) fn runs_again(class: ErrorClass, failures: u32, settings: &Settings) -> bool {
    let is_over_data = [
        ErrorClass::DELTA_CONCURRENT_APPEND__WITHOUT_HINT,
        ErrorClass::DELTA_CONCURRENT_DELETE_READ__WITHOUT_HINT,
        ErrorClass::DELTA_CONCURRENT_DELETE_DELETE__WITHOUT_HINT,
    ]
    .contains(&class);
    is_over_data && failures <= settings.max_reruns.unwrap_or(10)
}
