//! A value's own code, or a listener, may panic or use the cache.

use std::sync::LazyLock;
use std::time::Duration;

use cachey::{Cache, CacheKey, CacheSize, KeyWriter, Seen, memoize};

use crate::support::{Runs, without_hanging};

#[derive(CacheKey, Clone, Copy, Debug, PartialEq)]
enum Hook {
    Clone,
    Size,
    Drop,
}

/// Runs `action` at `hook`.
struct Hooked {
    hook: Hook,
    action: fn(),
}

impl Hooked {
    fn at(&self, hook: Hook) {
        if self.hook == hook {
            (self.action)();
        }
    }
}

impl Clone for Hooked {
    fn clone(&self) -> Self {
        self.at(Hook::Clone);
        Self { ..*self }
    }
}

impl CacheSize for Hooked {
    fn heap_size(&self, _: &mut Seen) -> usize {
        self.at(Hook::Size);
        1_000
    }
}

impl Drop for Hooked {
    fn drop(&mut self) {
        self.at(Hook::Drop);
    }
}

#[memoize(cache = cache, skip(cache, action))]
fn hooked(cache: &Cache, hook: Hook, _key: u8, action: fn()) -> Hooked {
    Hooked { hook, action }
}

/// Hits, misses, evictions and overwrites with every hook, then checks the books.
fn exercise(cache: &Cache, action: fn()) {
    for hook in [Hook::Clone, Hook::Size, Hook::Drop] {
        for key in (0..40).flat_map(|key| [key, key]) {
            let value = hooked(cache, hook, key, action);
            assert_eq!(value.hook, hook);
            std::mem::forget(value);
            cache.put(&(key % 2), Hooked { hook, action }, Duration::from_secs(1));
            assert!(cache.stats().bytes <= cache.stats().budget);
        }
    }
    cache.clear();
    cache.clear();
    let stats = cache.stats();
    assert_eq!(stats.entries, 0);
    assert_eq!(stats.functions.iter().map(|row| row.bytes).sum::<u64>(), 0);
    assert_eq!(
        [
            cache.get_or_compute("after", || 1),
            cache.get_or_compute("after", || 2)
        ],
        [1, 1]
    );
}

#[test]
fn a_panic_in_clone_size_or_drop_fails_no_call() {
    // Unlike `panic!`, this prints nothing.
    without_hanging(|| {
        exercise(&Cache::new(16 << 10), || {
            std::panic::resume_unwind(Box::new(()))
        })
    });
}

#[test]
fn clone_size_and_drop_may_call_memoized_functions() {
    static CACHE: Cache = Cache::new(16 << 10);
    static CALLS: Runs = Runs::new();
    #[memoize(cache = CACHE)]
    fn double(n: u64) -> u64 {
        n * 2
    }
    without_hanging(|| exercise(&CACHE, || _ = double(CALLS.next() % 7)));
    assert!(CALLS.count() > 100);
}

#[test]
fn a_listener_may_call_memoized_functions_and_panic() {
    static EVENTS: Runs = Runs::new();
    static CACHE: LazyLock<Cache> = LazyLock::new(|| {
        let listener = |_: &cachey::Event| {
            assert_eq!(double(1), 2);
            EVENTS.next();
            std::panic::resume_unwind(Box::new(()));
        };
        Cache::builder(1 << 20).on_event(listener).build()
    });
    #[memoize(cache = CACHE)]
    fn double(n: u64) -> u64 {
        n * 2
    }
    assert_eq!(
        without_hanging(|| [double(5), double(5), double(1)]),
        [10, 10, 2]
    );
    assert_eq!(EVENTS.count(), 4, "a miss, a store and two hits");
}

#[test]
fn an_argument_that_cannot_be_keyed_runs_the_body_and_stores_nothing() {
    struct Unkeyed(fn(&mut KeyWriter));
    impl CacheKey for Unkeyed {
        fn write_key(&self, key: &mut KeyWriter) {
            self.0(key);
        }
    }
    #[memoize(cache = cache, skip(cache, runs))]
    fn numbered(cache: &Cache, runs: &Runs, _argument: Unkeyed) -> u64 {
        runs.next()
    }
    let (cache, runs) = (Cache::new(1 << 20), Runs::new());
    let panics: fn(&mut KeyWriter) = |_| std::panic::resume_unwind(Box::new(()));
    let ways = [
        KeyWriter::uncacheable,
        KeyWriter::uncacheable,
        panics,
        panics,
    ];
    assert_eq!(
        ways.map(|way| numbered(&cache, &runs, Unkeyed(way))),
        [1, 2, 3, 4]
    );
    assert_eq!((cache.stats().entries, cache.stats().misses), (0, 4));
}
