//! A change that removes many entries does not stop other threads' calls.

use std::thread;

use allocation_counter::measure;

use super::*;

const ENTRIES: u64 = 60_000;

fn full() -> Cache {
    let cache = Cache::new(u64::MAX);
    (0..ENTRIES).for_each(|key| _ = cache.put(&key, key, Duration::ZERO));
    cache.resize(cache.stats().bytes);
    cache
}

/// Whether misses, enough to need every lock, began and ended while `change` was part of the way through.
fn misses_go_on_during(change: impl Fn(&Cache) + Sync) -> bool {
    let cache = full();
    let is_under_way = || (ENTRIES / 5..ENTRIES * 9 / 10).contains(&cache.stats().entries);
    thread::scope(|scope| {
        let changing = scope.spawn(|| change(&cache));
        while !changing.is_finished() {
            if is_under_way() {
                (0..200).for_each(|key| _ = cache.get_or_compute(&("other", key), || key));
                return is_under_way();
            }
            thread::sleep(MILLISECOND);
        }
        false
    })
}

/// A busy machine may not run this thread in time, so it has several tries.
fn eventually(holds: impl Fn() -> bool) {
    assert!((0..10).any(|_| holds()));
}

#[test]
fn calls_go_on_during_a_resize() {
    eventually(|| misses_go_on_during(|cache| cache.resize(cache.stats().bytes / 10)));
}

#[test]
fn calls_go_on_during_a_large_put() {
    let put = |cache: &Cache| {
        let large = Claimed::bytes(cache.stats().budget as usize / 10 * 9);
        assert!(cache.put("large", large, Duration::MAX));
    };
    eventually(|| misses_go_on_during(put));
}

#[test]
fn clearing_lists_no_entries_and_drops_them_while_calls_go_on() {
    #[derive(Clone, CacheSize)]
    struct Caller(#[cache_size(skip)] Arc<Cache>);

    impl Drop for Caller {
        fn drop(&mut self) {
            assert_eq!(self.0.stats().entries, 0);
            thread::scope(|scope| _ = scope.spawn(|| self.0.get_or_compute("meanwhile", || 1)));
        }
    }

    let cache = Arc::new(full());
    assert!(cache.put("caller", Caller(Arc::clone(&cache)), MILLISECOND));
    let allocated = measure(|| cache.clear());
    assert!(
        allocated.bytes_total < ENTRIES && cache.contains("meanwhile"),
        "{allocated:?}"
    );
}
