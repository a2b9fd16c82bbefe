//! Which failures of a request pass, how long to wait for that, and which prove that it had no effect.

use std::error::Error as StdError;
use std::time::Duration;

use object_store::Error as StoreError;
use object_store::client::{HttpError, HttpErrorKind};
use uuid::Uuid;

use super::transport::Refusal;

/// S3 can take this long to split a busy prefix.
const THROTTLING_PATIENCE: Duration = Duration::from_secs(10 * 60);
const FAULT_PATIENCE: Duration = Duration::from_secs(60);
/// One timeout can use up all patience.
const MIN_SENDS: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(10);
const LONGEST_ASKED_DELAY: Duration = Duration::from_secs(60);

/// With these codes, a store turns a request away before it acts on it.
const THROTTLED: [&str; 5] = ["SlowDown", "SlowDownRead", "SlowDownWrite", "ServerBusy", "RequestLimitExceeded"];
const STALLED: [&str; 4] = ["RequestTimeout", "IncompleteBody", "ConditionalRequestConflict", "OperationAborted"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlook {
    Throttled,
    Passing,
    /// Newer credentials may help.
    Denied,
    Lasting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Diagnosis {
    pub outlook: Outlook,
    pub may_have_acted: bool,
    asked_delay: Option<Duration>,
}

pub(super) fn cause<T: StdError + 'static>(failure: &StoreError) -> Option<&T> {
    std::iter::successors(Some(failure as &dyn StdError), |error| (*error).source())
        .find_map(|error| error.downcast_ref())
}

impl Diagnosis {
    pub fn of(failure: &StoreError) -> Self {
        use Outlook::*;
        let refusal = cause::<Refusal>(failure);
        let (outlook, may_have_acted) = match (refusal, cause::<HttpError>(failure).map(HttpError::kind), failure) {
            (Some(refusal), ..) => of_answer(refusal.status.as_u16(), &refusal.code),
            // The source of credentials failed, so nothing was sent.
            _ if cause::<crate::Error>(failure).is_some() => (Lasting, false),
            (_, Some(kind), _) => (Passing, kind != HttpErrorKind::Connect),
            (.., StoreError::NotFound { .. } | StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) => {
                (Lasting, false)
            }
            _ => (Lasting, true),
        };
        Self { outlook, may_have_acted, asked_delay: refusal.and_then(|refusal| refusal.retry_after) }
    }

    /// How long to wait before another send, after so many over so much time. `None` is to give up.
    pub fn delay(self, sends: u32, elapsed: Duration) -> Option<Duration> {
        let patience = match self.outlook {
            Outlook::Throttled => THROTTLING_PATIENCE,
            Outlook::Passing => FAULT_PATIENCE,
            Outlook::Denied | Outlook::Lasting => return None,
        };
        let longest = FIRST_DELAY.saturating_mul(1 << sends.min(16)).min(LONGEST_DELAY);
        // Tasks that were turned away together must not come back together.
        let jittered = longest.mul_f64(0.5 + f64::from(Uuid::new_v4().as_bytes()[0]) / 512.0);
        let asked = self.asked_delay.unwrap_or_default().min(LONGEST_ASKED_DELAY);
        (sends < MIN_SENDS || elapsed < patience).then(|| jittered.max(asked))
    }
}

fn of_answer(status: u16, code: &str) -> (Outlook, bool) {
    match status {
        // An error in the body of a 200 comes after the work has begun.
        503 | 500 if THROTTLED.contains(&code) => (Outlook::Throttled, status == 500),
        429 => (Outlook::Throttled, false),
        // A gateway may give this after it has passed the request on.
        503 => (Outlook::Throttled, true),
        501 | 505 => (Outlook::Lasting, false),
        500.. => (Outlook::Passing, true),
        408 => (Outlook::Passing, false),
        400 | 409 if STALLED.contains(&code) => (Outlook::Passing, false),
        400 | 401 | 403 => (Outlook::Denied, false),
        _ => (Outlook::Lasting, false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diagnosis(status: u16, code: &str) -> Diagnosis {
        let (outlook, may_have_acted) = of_answer(status, code);
        Diagnosis { outlook, may_have_acted, asked_delay: None }
    }

    /// How long a request that always gets this answer is tried.
    fn patience(answer: Diagnosis) -> Duration {
        (1..)
            .scan(Duration::ZERO, |elapsed, sends| answer.delay(sends, *elapsed).inspect(|delay| *elapsed += *delay))
            .sum()
    }

    #[test]
    fn throttling_is_outlasted_for_minutes_and_leaves_no_doubt() {
        for (status, code) in [(503, "SlowDown"), (503, "ServerBusy"), (429, "")] {
            let answer = diagnosis(status, code);
            assert!(patience(answer) >= THROTTLING_PATIENCE && !answer.may_have_acted, "{code}");
        }
    }

    #[test]
    fn only_a_servers_fault_leaves_the_outcome_open() {
        for (status, code, is_retried, is_open) in [
            (400, "RequestTimeout", true, false),
            (409, "ConditionalRequestConflict", true, false),
            (500, "OperationTimedOut", true, true),
            (502, "", true, true),
            (400, "InvalidArgument", false, false),
            (403, "AccessDenied", false, false),
            (501, "NotImplemented", false, false),
            (301, "PermanentRedirect", false, false),
        ] {
            let answer = diagnosis(status, code);
            assert_eq!((patience(answer) >= FAULT_PATIENCE, answer.may_have_acted), (is_retried, is_open), "{status}");
        }
    }

    #[test]
    fn a_store_may_ask_for_a_longer_wait_but_not_an_endless_one() {
        let asking = |seconds| Diagnosis { asked_delay: Some(Duration::from_secs(seconds)), ..diagnosis(429, "") };
        assert_eq!(asking(20).delay(1, Duration::ZERO), Some(Duration::from_secs(20)));
        assert_eq!(asking(9999).delay(1, Duration::ZERO), Some(LONGEST_ASKED_DELAY));
    }
}
