//! What a cache keeps, and what that really costs in memory.

mod admission;
mod allocations;
mod costly_work;
mod extremes;
mod long_changes;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[path = "../rerun/mod.rs"]
mod rerun;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod resident_set;
mod time_saved;

use std::sync::Arc;
use std::time::Duration;

use cachey::{Cache, CacheSize, Seen};

const MIB: usize = 1 << 20;
const MILLISECOND: Duration = Duration::from_millis(1);

/// A cache with each ranking.
fn caches(budget: usize) -> [Cache; 2] {
    let budget = budget as u64;
    [
        Cache::new(budget),
        Cache::builder(budget).half_life(1000).build(),
    ]
}

/// A value that claims any size, and whose living copies can be counted.
#[derive(Clone, Default)]
struct Claimed {
    bytes: usize,
    _alive: Arc<()>,
}

impl Claimed {
    fn bytes(bytes: usize) -> Self {
        Self {
            bytes,
            ..Self::default()
        }
    }
}

impl CacheSize for Claimed {
    fn heap_size(&self, _: &mut Seen) -> usize {
        self.bytes
    }

    fn cache_size(&self) -> usize {
        self.bytes
    }
}

/// How many of `keys` are in `cache`.
fn resident(cache: &Cache, keys: impl IntoIterator<Item = u64>) -> usize {
    keys.into_iter().filter(|key| cache.contains(key)).count()
}

/// Asks for `key`, and offers a value if there is none. Returns whether it hit.
fn request(cache: &Cache, key: u64, cost: Duration) -> bool {
    let hit = cache.get::<u64>(&key).is_some();
    if !hit {
        cache.put(&key, key, cost);
    }
    hit
}
