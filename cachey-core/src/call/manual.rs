//! Using a cache without the attribute.

use std::time::Duration;

use once_cell::sync::Lazy;

use super::hit::{Begun, look};
use super::miss::{Options, Output};
use super::shape::Whole;
use crate::cache::{Cache, Definition, Function};
use crate::guarded::{discard, guarded};
use crate::key::{CacheKey, Fingerprint, Key, KeyWriter};
use crate::memory::Weight;
use crate::size::CacheSize;

/// Owns every entry made here, so that none can collide with a memoized function's.
static MANUAL: Lazy<&'static Function> = Lazy::new(|| {
    Function::register(Definition {
        name: "(manual)".to_owned(),
        identity: Fingerprint([0; 32]),
        version: Fingerprint([0; 32]),
        persisted: None,
    })
});

fn cacheable(key: &(impl CacheKey + ?Sized)) -> Option<Key> {
    let mut writer = KeyWriter::new();
    writer.part(key);
    Some(writer.finish(None)).filter(Key::is_cacheable)
}

/// Entries under keys of your own. They live in memory, and share the budget with all others.
impl Cache {
    /// Offers a value that took `cost` to make, and returns whether it was admitted.
    ///
    /// The key's earlier value is gone either way.
    pub fn put<V>(&self, key: &(impl CacheKey + ?Sized), value: V, cost: Duration) -> bool
    where
        V: Clone + CacheSize + Send + Sync + 'static,
    {
        let shared = self.shared();
        let Some(key) = cacheable(key) else {
            return false;
        };
        let slot = MANUAL.slot(key.bytes());
        if !shared.is_enabled() {
            shared.forget(slot);
            return false;
        }
        let bytes = guarded(|| value.cache_size() as u64).unwrap_or(u64::MAX);
        let weight = Weight { bytes, cost };
        let mut value = Some(value);
        let mut kept = value.take_if(|_| shared.might_keep(weight));
        if kept.is_some() {
            shared.prepare(slot, weight, None);
        }
        let offered =
            (shared.flights).call_off(slot, || kept.offer(&shared.memory, slot, weight, None));
        discard(value);
        shared.announce(*MANUAL, offered)
    }

    /// The value under `key`, or `None` if there is none or it has another type.
    pub fn get<V>(&self, key: &(impl CacheKey + ?Sized)) -> Option<V>
    where
        V: Clone + Send + Sync + 'static,
    {
        let shared = Some(self.shared()).filter(|shared| shared.is_enabled())?;
        let key = cacheable(key)?;
        let value = guarded(|| shared.get(*MANUAL, key.bytes())).flatten();
        if value.is_none() {
            shared.note_miss(*MANUAL, || shared.explain_absence(MANUAL.slot(key.bytes())));
        }
        value
    }

    /// The value under `key`, or else what `compute` gives, timed and offered to the cache.
    ///
    /// It behaves as a memoized call does: callers of one key share one run, and
    /// [`bypass`](crate::bypass) and [`refresh`](crate::refresh) apply. A `Result` is stored whole.
    pub fn get_or_compute<V>(
        &self,
        key: &(impl CacheKey + ?Sized),
        compute: impl FnOnce() -> V,
    ) -> V
    where
        V: Clone + CacheSize + Send + Sync + 'static,
    {
        match look::<Whole<V>>(self.shared(), *MANUAL, |writer| writer.part(key)) {
            Begun::Hit(value) => value,
            Begun::Miss(pending) => pending.run(Options::NONE, compute, V::cache_size, |_| true),
        }
    }

    /// Whether `key` has a value. This does not count as a use.
    pub fn contains(&self, key: &(impl CacheKey + ?Sized)) -> bool {
        let shared = self.shared();
        shared.is_enabled()
            && cacheable(key).is_some_and(|key| shared.contains(MANUAL.slot(key.bytes())))
    }

    /// Removes the value under `key`, and returns whether there was one. A run of that key that has
    /// already begun stores nothing.
    pub fn remove(&self, key: &(impl CacheKey + ?Sized)) -> bool {
        cacheable(key).is_some_and(|key| self.shared().forget(MANUAL.slot(key.bytes())))
    }
}
