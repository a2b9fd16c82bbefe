//! Native objects that the JVM holds by number. Numbers are never reused, so a stale one is an
//! error and never another object.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use ochre_core::{Error, Result};
use parking_lot::Mutex;

use crate::wire::Handle;

static NEXT: AtomicI64 = AtomicI64::new(1);
static OBJECTS: Mutex<BTreeMap<i64, Arc<dyn Any + Send + Sync>>> = Mutex::new(BTreeMap::new());

fn closed(handle: Handle) -> Error {
    Error::misuse(format!("The native object {} is closed.", handle.id))
}

pub fn register<T: Send + 'static>(object: T) -> Handle {
    let id = NEXT.fetch_add(1, Ordering::Relaxed);
    OBJECTS.lock().insert(id, Arc::new(Mutex::new(Some(object))));
    Handle { id }
}

fn find<T: Send + 'static>(handle: Handle) -> Result<Arc<Mutex<Option<T>>>> {
    let object = OBJECTS.lock().get(&handle.id).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or_else(|| closed(handle))
}

/// Calls on one object take turns; calls on different ones do not wait for each other.
pub fn with<T: Send + 'static, R>(handle: Handle, body: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
    body(find::<T>(handle)?.lock().as_mut().ok_or_else(|| closed(handle))?)
}

/// Closes a handle and gives its object to the caller.
pub fn take<T: Send + 'static>(handle: Handle) -> Result<T> {
    let object = find::<T>(handle)?.lock().take();
    close(handle);
    object.ok_or_else(|| closed(handle))
}

/// Closing twice is harmless.
pub fn close(handle: Handle) {
    // Dropped outside the lock, because dropping a writer deletes files.
    let object = OBJECTS.lock().remove(&handle.id);
    drop(object);
}
