//! Work on short-lived threads, none of which outlives its call.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;

use crate::Result;

/// Enough for the deepest schema that is accepted.
const STACK_BYTES: usize = 8 << 20;
/// How often a caller that waits is asked whether it still wants to.
pub(crate) const INTERRUPT_CHECK: Duration = Duration::from_millis(200);

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get().min(16)));

thread_local! {
    /// A host can only interrupt its own threads, so a caller passes that on to its helpers.
    static CALLER_LEFT: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

pub(crate) fn cores() -> usize {
    *CORES
}

pub(crate) fn thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(STACK_BYTES)
}

/// Whether this thread helps a caller that was interrupted.
pub(crate) fn is_abandoned() -> bool {
    CALLER_LEFT.with(|flag| flag.get().is_some_and(|flag| flag.load(Ordering::Relaxed)))
}

/// Runs `help` on up to `count` other threads while this one runs `own`, and waits for them.
pub(crate) fn with_helpers<R>(
    count: usize,
    is_interrupted: impl Fn() -> bool,
    help: &(dyn Fn() + Sync),
    own: impl FnOnce() -> R,
) -> R {
    let (caller_left, (running, all_ended)) = (Arc::new(AtomicBool::new(false)), channel::<()>());
    std::thread::scope(|scope| {
        for running in std::iter::repeat_n(running, count) {
            let caller_left = caller_left.clone();
            // A thread that cannot start only leaves more work to the others.
            let _ = thread().spawn_scoped(scope, move || {
                CALLER_LEFT.with(|flag| _ = flag.set(caller_left));
                help();
                drop(running);
            });
        }
        let result = own();
        while all_ended.recv_timeout(INTERRUPT_CHECK) == Err(RecvTimeoutError::Timeout) {
            caller_left.fetch_or(is_interrupted(), Ordering::Relaxed);
        }
        result
    })
}

/// Applies `work` to each item on up to `threads` threads, the caller's among them, keeping order.
/// The error returned is that of the first item that failed.
pub(crate) fn map<T: Send, R: Send>(
    threads: usize,
    is_interrupted: impl Fn() -> bool,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items: Vec<T> = items.into_iter().collect();
    let threads = threads.min(items.len());
    if threads <= 1 {
        return items.into_iter().map(work).collect();
    }
    let queue = Mutex::new(items.into_iter().enumerate());
    let results = Mutex::new(Vec::new());
    let failed = AtomicBool::new(false);
    let drain = || {
        while !failed.load(Ordering::Relaxed) {
            let Some((position, item)) = queue.lock().next() else { break };
            let result = work(item);
            failed.fetch_or(result.is_err(), Ordering::Relaxed);
            results.lock().push((position, result));
        }
    };
    with_helpers(threads - 1, is_interrupted, &drain, drain);
    let mut results = results.into_inner();
    results.sort_unstable_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
