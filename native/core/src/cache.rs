//! One least-recently-used cache, capped in bytes, for everything kept between calls.

use std::any::Any;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

/// An owner's id, and the name it gives to one of its values.
pub(crate) type Key = (u64, String);

struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

struct State {
    entries: LruCache<Key, Entry>,
    used: usize,
    capacity: usize,
}

pub(crate) struct Cache(Mutex<State>);

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(State { entries: LruCache::unbounded(), used: 0, capacity }))
    }

    pub fn get<T: Any + Send + Sync>(&self, key: &Key) -> Option<Arc<T>> {
        let value = self.0.lock().entries.get(key)?.value.clone();
        value.downcast().ok()
    }

    pub fn insert<T: Any + Send + Sync>(&self, key: Key, value: Arc<T>, bytes: usize) {
        self.change(|state| {
            let replaced = state.take(&key);
            if bytes <= state.capacity {
                state.used += bytes;
                state.entries.put(key, Entry { value: value.clone(), bytes });
            }
            replaced
        });
    }

    /// Notes that a value has grown or shrunk in place. A key that has left the cache stays out.
    pub fn resize(&self, key: &Key, bytes: usize) {
        self.change(|state| {
            if let Some(entry) = state.entries.get_mut(key) {
                state.used = state.used - std::mem::replace(&mut entry.bytes, bytes) + bytes;
            }
        });
    }

    pub fn remove(&self, key: &Key) {
        self.change(|state| state.take(key));
    }

    pub fn set_capacity(&self, capacity: usize) {
        self.change(|state| state.capacity = capacity);
    }

    pub fn clear(&self) {
        self.change(|state| {
            state.used = 0;
            std::mem::replace(&mut state.entries, LruCache::unbounded())
        });
    }

    /// Applies `change`, then evicts what no longer fits. Dropping a value may call back into the
    /// cache, so the evicted entries and whatever `change` returns outlive the lock.
    fn change<Taken>(&self, change: impl FnOnce(&mut State) -> Taken) {
        let mut state = self.0.lock();
        let gone = (change(&mut state), state.evict());
        drop(state);
        drop(gone);
    }

    pub fn used_bytes(&self) -> usize {
        self.0.lock().used
    }
}

impl State {
    fn take(&mut self, key: &Key) -> Option<Entry> {
        let entry = self.entries.pop(key)?;
        self.used -= entry.bytes;
        Some(entry)
    }

    fn evict(&mut self) -> Vec<Entry> {
        let mut evicted = Vec::new();
        while self.used > self.capacity
            && let Some((_, entry)) = self.entries.pop_lru()
        {
            self.used -= entry.bytes;
            evicted.push(entry);
        }
        evicted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evicts_the_least_recently_used_and_never_passes_the_cap() {
        let key = |n: u64| (n, String::new());
        let cache = Cache::new(100);
        cache.insert(key(1), Arc::new(1), 40);
        cache.insert(key(2), Arc::new(2), 40);
        assert_eq!(cache.get::<i32>(&key(1)).as_deref(), Some(&1));
        cache.insert(key(3), Arc::new(3), 40);
        cache.insert(key(4), Arc::new(4), 101);
        let kept: Vec<bool> = (1..=4).map(|n| cache.get::<i32>(&key(n)).is_some()).collect();
        assert_eq!(kept, [true, false, true, false]);
        assert_eq!(cache.used_bytes(), 80);
        cache.resize(&key(2), 10);
        cache.resize(&key(1), 70);
        assert!(cache.get::<i32>(&key(2)).is_none() && cache.get::<i32>(&key(3)).is_none());
        assert_eq!(cache.used_bytes(), 70);
    }
}
