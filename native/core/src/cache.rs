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

// Dropping a value may call back into the cache, so values always outlive the lock.
impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(State { entries: LruCache::unbounded(), used: 0, capacity }))
    }

    pub fn get<T: Any + Send + Sync>(&self, key: &Key) -> Option<Arc<T>> {
        let value = self.0.lock().entries.get(key)?.value.clone();
        value.downcast().ok()
    }

    pub fn insert<T: Any + Send + Sync>(&self, key: Key, value: Arc<T>, bytes: usize) {
        let mut state = self.0.lock();
        let replaced = state.take(&key);
        let entry = Entry { value, bytes };
        if bytes <= state.capacity {
            state.used += bytes;
            state.entries.put(key, entry);
        }
        let evicted = state.evict();
        drop(state);
        drop((replaced, evicted));
    }

    /// Notes that a value has grown or shrunk in place. A key that has left the cache stays out.
    pub fn resize(&self, key: &Key, bytes: usize) {
        let mut state = self.0.lock();
        let Some(entry) = state.entries.get_mut(key) else { return };
        let before = std::mem::replace(&mut entry.bytes, bytes);
        state.used = state.used - before + bytes;
        let evicted = state.evict();
        drop(state);
        drop(evicted);
    }

    pub fn remove(&self, key: &Key) {
        let removed = self.0.lock().take(key);
        drop(removed);
    }

    pub fn set_capacity(&self, capacity: usize) {
        let mut state = self.0.lock();
        state.capacity = capacity;
        let evicted = state.evict();
        drop(state);
        drop(evicted);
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
