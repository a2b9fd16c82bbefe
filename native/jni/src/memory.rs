//! Counts the library's memory, which the JVM cannot see, and holds the limit on it.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::MiMalloc;
use ochre_core::{Error, Result};

/// The system allocator keeps what each of Spark's many threads has freed, and is slower.
#[global_allocator]
static ALLOCATOR: Counting = Counting;

const STRIPES: usize = 32;

/// On a cache line of its own.
#[repr(align(128))]
struct Stripe(AtomicUsize);

static USED: [Stripe; STRIPES] = [const { Stripe(AtomicUsize::new(0)) }; STRIPES];
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

pub fn used_bytes() -> usize {
    USED.iter().map(|stripe| stripe.0.load(Relaxed)).sum()
}

pub fn set_limit(bytes: usize) {
    LIMIT.store(bytes, Relaxed);
}

/// mimalloc otherwise keeps what is freed for a second, which counts against a container's limit.
pub fn keep_none_freed() {
    /// `mi_option_purge_delay`, for which the bindings have no name.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: it only stores a number, and other threads may go on with either value.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, 0) }
}

/// Asked between the steps of long work. An allocation that failed would end the whole JVM.
pub fn check_limit() -> Result<()> {
    let (used, limit) = (used_bytes(), LIMIT.load(Relaxed));
    if used <= limit {
        return Ok(());
    }
    Err(Error::limit(format!(
        "Ochre holds {} MiB of native memory, and spark.ochre.native.maxBytes allows {} MiB. \
         Raise it, or lower spark.ochre.cache.maxBytes or the number of tasks that run at once.",
        used >> 20,
        limit >> 20
    )))
}

/// Each thread takes its blocks from 64 KiB pages of its own, so threads seldom share a counter.
fn counter(block: *mut u8) -> &'static AtomicUsize {
    &USED[(block.addr() >> 16) % STRIPES].0
}

fn counted(block: *mut u8, size: usize) -> *mut u8 {
    if !block.is_null() {
        counter(block).fetch_add(size, Relaxed);
    }
    block
}

struct Counting;

// SAFETY: every call goes to mimalloc unchanged, and counting never allocates.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract of `alloc`.
        counted(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract of `alloc_zeroed`.
        counted(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        counter(block).fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps the contract of `dealloc`.
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the contract of `realloc`.
        let moved = counted(unsafe { MiMalloc.realloc(block, layout, size) }, size);
        if !moved.is_null() {
            counter(block).fetch_sub(layout.size(), Relaxed);
        }
        moved
    }
}
