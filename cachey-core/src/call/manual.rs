//! Using a cache without the attribute.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::callers::Callers;
use super::hit::{Begun, look};
use super::options::{OfValue, always, no_ttl};
use super::shape::Whole;
use crate::Tier;
use crate::cache::{Cache, Function, Shared};
use crate::clock::nanos;
use crate::guarded::{discard, guarded};
use crate::key::{CacheKey, Key, KeyWriter};
use crate::memory::{Finished, Kept, Offer, Weight};
use crate::record::Record;
use crate::size::{CacheSize, footprint};

fn cacheable(key: &(impl CacheKey + ?Sized)) -> Option<Key> {
    let mut writer = KeyWriter::new();
    writer.part(key);
    Some(writer.finish(None)).filter(Key::is_cacheable)
}

/// Call it before reading an entry. Until a memoized body has read one, changes need tell nobody.
fn readers(shared: &Shared) -> Callers<'_> {
    let callers = Callers::of(shared, Function::manual());
    if callers.exist() {
        shared.are_manual_entries_read.store(true, SeqCst);
    }
    callers
}

/// Reaches the results that were built on an entry which has just changed.
fn note_change(shared: &Shared, key: &Key) {
    if shared.are_manual_entries_read.load(SeqCst) {
        let subject = Function::manual().subject(key);
        drop(shared.invalidations.begin(subject, 0));
    }
}

/// Entries under keys of your own. They live in memory, and share the budget with all others.
impl Cache {
    /// Offers a value that took `cost` to make, and returns whether it was admitted.
    ///
    /// The key's earlier value is gone either way.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let cache = cachey::Cache::new(1 << 20);
    /// assert!(cache.put("answer", 42_u64, Duration::from_secs(2)));
    /// assert!(cache.contains("answer"));
    /// assert_eq!(cache.get::<u64>("answer"), Some(42));
    /// assert!(cache.remove("answer"));
    /// ```
    pub fn put<V>(&self, key: &(impl CacheKey + ?Sized), value: V, cost: Duration) -> bool
    where
        V: Clone + CacheSize + Send + Sync + 'static,
    {
        let shared = self.active();
        let Some(key) = cacheable(key) else {
            return false;
        };
        let slot = Function::manual().slot(key.bytes());
        let is_admitted = if shared.is_enabled() {
            let bytes = guarded(|| footprint(&value) as u64).unwrap_or(u64::MAX);
            let (nanos, mut offer) = (nanos(cost), Offer::default());
            match Some(Weight { bytes, nanos }).filter(|it| shared.might_keep(*it)) {
                Some(weight) => offer.kept = Some(Kept::new(key.bytes(), value, weight, None)),
                None => discard(value),
            }
            let (finished, released) = shared.memory.store(slot, &mut offer);
            shared.announce(Function::manual(), finished, released);
            finished == Finished::Admitted
        } else {
            shared.forget(slot);
            false
        };
        note_change(&shared, &key);
        is_admitted
    }

    /// The value under `key`, or `None` if there is none or it has another type.
    pub fn get<V>(&self, key: &(impl CacheKey + ?Sized)) -> Option<V>
    where
        V: Clone + Send + Sync + 'static,
    {
        let shared = Some(self.active()).filter(|shared| shared.is_enabled())?;
        let (key, readers) = (cacheable(key)?, readers(&shared));
        readers.note_call(Some(&key));
        let holds = |record: &Arc<Record>| {
            readers.note_result(&[], Some(record), false);
            shared.holds(record)
        };
        let slot = Function::manual().slot(key.bytes());
        let Some((value, cost)) = guarded(|| shared.memory.get(slot, holds)).flatten() else {
            if Shared::logs_misses() {
                shared.log_miss(Function::manual(), &key, None);
            }
            shared.note_miss(Function::manual());
            return None;
        };
        shared.emit_hit(Function::manual(), Tier::Memory, cost);
        Some(value)
    }

    /// The value under `key`, or else what `compute` gives, timed and offered to the cache.
    ///
    /// It behaves as a memoized call does: callers of one key share one run, and
    /// [`bypass`](crate::bypass) and [`refresh`](crate::refresh) apply. A `Result` is stored whole.
    ///
    /// ```
    /// let cache = cachey::Cache::new(1 << 20);
    /// assert_eq!(cache.get_or_compute("answer", || 42), 42);
    /// assert_eq!(cache.get_or_compute("answer", || 0), 42);
    /// ```
    pub fn get_or_compute<V>(
        &self,
        key: &(impl CacheKey + ?Sized),
        compute: impl FnOnce() -> V,
    ) -> V
    where
        V: Clone + CacheSize + Send + Sync + 'static,
    {
        readers(&self.active());
        match look::<Whole<V>>(self.shared(), Function::manual(), |writer| writer.part(key)) {
            Begun::Hit(value) => value,
            Begun::Miss(pending) => {
                pending.run(compute, OfValue(footprint::<V>, always::<V>, no_ttl::<V>))
            }
        }
    }

    /// Whether `key` has a value. This does not count as a use.
    pub fn contains(&self, key: &(impl CacheKey + ?Sized)) -> bool {
        let shared = self.active();
        cacheable(key)
            .filter(|_| shared.is_enabled())
            .is_some_and(|key| {
                readers(&shared).note_call(Some(&key));
                shared.fresh(Function::manual().slot(key.bytes())).is_some()
            })
    }

    /// Removes the value under `key`, and returns whether there was one. A run of that key that has
    /// already begun stores nothing.
    pub fn remove(&self, key: &(impl CacheKey + ?Sized)) -> bool {
        let (shared, Some(key)) = (self.active(), cacheable(key)) else {
            return false;
        };
        let was_there = shared.forget(Function::manual().slot(key.bytes()));
        note_change(&shared, &key);
        was_there
    }
}
