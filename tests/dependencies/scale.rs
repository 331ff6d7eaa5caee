//! Dependencies and invalidations cost in proportion to what they are about.

use std::fs;
use std::path::Path;

use cachey::{Cache, InputFile, memoize};
use tempfile::TempDir;

use crate::lab::BUDGET;

/// Each level has its own file in `folder`, or else its own tag.
#[memoize(cache = cache, skip(cache, folder))]
fn chain(cache: &Cache, folder: Option<&Path>, level: u32) -> u32 {
    match folder {
        Some(folder) => _ = InputFile::new(folder.join(level.to_string())),
        None => cachey::tag(&level),
    }
    (level.checked_sub(1)).map_or(0, |below| chain(cache, folder, below) + 1)
}

#[memoize(cache = cache, skip(cache), entry = many_tags_entry)]
fn many_tags(cache: &Cache) {
    (0..4000).for_each(|tag| cachey::tag(&tag));
}

#[memoize(cache = cache, skip(cache))]
fn caller(cache: &Cache, number: u32) {
    cachey::tag(&("caller", number));
    many_tags(cache);
}

fn misses<T>(cache: &Cache, call: impl FnOnce() -> T) -> u64 {
    let before = cache.stats().misses;
    call();
    cache.stats().misses - before
}

fn on_a_large_stack(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(128 << 20);
    thread.spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_chain_takes_bytes_in_proportion_to_its_length() {
    // Each invalidation by another test would have the chain checked again.
    if crate::rerun::stderr_of_child().is_some() {
        return;
    }
    on_a_large_stack(|| {
        let folder = TempDir::new().unwrap();
        for folder in [None, Some(folder.path())] {
            let cache = Cache::new(BUDGET);
            let heap = allocation_counter::measure(|| _ = chain(&cache, folder, 3999));
            let stats = cache.stats();
            // A copy of the list at each level would be 128 KB on average. All that was ever
            // allocated stands for the time too.
            assert_eq!(stats.entries, 4000);
            assert!(stats.bytes < 4000 * 2048, "{stats:?}");
            assert!(heap.bytes_total < 4000 * 12_000, "{heap:?}");
        }
    });
}

#[test]
fn a_change_in_a_chain_reruns_the_levels_above_it_and_no_other() {
    on_a_large_stack(|| {
        let folder = TempDir::new().unwrap();
        for folder in [None, Some(folder.path())] {
            let cache = Cache::new(BUDGET);
            let runs = || misses(&cache, || chain(&cache, folder, 499));
            assert_eq!([runs(), runs()], [500, 0]);
            for level in [490, 250, 17, 0] {
                match folder {
                    Some(folder) => fs::write(folder.join(level.to_string()), "").unwrap(),
                    None => cache.invalidate_tag(&level).unwrap(),
                }
                assert_eq!([runs(), runs()], [500 - level, 0]);
            }
        }
    });
}

#[test]
fn the_callers_of_a_result_share_its_tags() {
    let cache = Cache::new(BUDGET);
    let all = || {
        misses(&cache, || {
            (0..500).for_each(|number| caller(&cache, number))
        })
    };
    many_tags(&cache);
    let heap = allocation_counter::measure(|| assert_eq!(all(), 500));
    assert!(heap.bytes_total < 500 * 4096, "{heap:?}");
    cache.invalidate_tag(&("caller", 7)).unwrap();
    cache.invalidate_tag(&4000).unwrap();
    assert_eq!(all(), 1);
    cache.invalidate_tag(&3999).unwrap();
    assert_eq!(all(), 501);
}

#[test]
fn shared_tags_count_against_the_budget_until_their_last_holder_goes() {
    #[memoize(cache = cache, skip(cache))]
    fn large(cache: &Cache, number: u32) {
        (0..1000).for_each(|tag| cachey::tag(&(number, tag)));
    }
    #[memoize(cache = cache, skip(cache))]
    fn small(cache: &Cache, number: u32) {
        large(cache, number);
    }
    let cache = Cache::new(1 << 20);
    let heap = allocation_counter::measure(|| (0..100).for_each(|number| small(&cache, number)));
    assert!(heap.bytes_current < 3 << 19, "{heap:?}");
    cache.clear();
    let again = || misses(&cache, || (0..5).for_each(|number| small(&cache, number)));
    assert_eq!([again(), again()], [10, 0]);
}

#[cfg(feature = "disk")]
mod on_disk {
    use cachey::Disk;

    use super::*;

    fn open(folder: &TempDir) -> Cache {
        let disk = Disk::open(folder.path(), BUDGET).unwrap();
        Cache::builder(BUDGET).disk(disk).build()
    }

    #[memoize(persist, cache = cache, skip(cache))]
    fn stored(cache: &Cache, number: u32) -> u32 {
        number
    }

    #[memoize(cache = cache, skip(cache))]
    fn unstored(cache: &Cache, number: u32) -> u32 {
        number
    }

    #[test]
    fn a_stored_caller_does_not_list_thousands_of_inherited_tags() {
        #[memoize(persist, cache = cache, skip(cache))]
        fn above(cache: &Cache) {
            many_tags(cache);
        }
        let folder = TempDir::new().unwrap();
        above(&open(&folder));
        let cache = open(&folder);
        assert_eq!(misses(&cache, || above(&cache)), 0);
        assert!(cache.stats().bytes < 4096);
        cache.invalidate_tag(&17).unwrap();
        let cache = open(&folder);
        assert_eq!(misses(&cache, || above(&cache)), 2);
    }

    #[test]
    fn anothers_refresh_costs_only_its_own_key() {
        for function in [stored, unstored] {
            let folder = TempDir::new().unwrap();
            let (ours, theirs) = (open(&folder), open(&folder));
            let mut unused_keys = 1000..;
            let mut keys_lost_to_refresh = |key| {
                let all = || (0..50).for_each(|key| _ = function(&ours, key));
                all();
                stored(&theirs, 999);
                cachey::refresh(|| function(&theirs, key));
                // A lookup in the folder brings the news.
                stored(&ours, unused_keys.next().unwrap());
                let lookups = || ours.stats().misses + ours.stats().disk.hits;
                let before = lookups();
                all();
                lookups() - before
            };
            // Until the first, results carry nothing by which one call could be found.
            assert!(keys_lost_to_refresh(3) > 0);
            assert_eq!([3, 4, 3, 77].map(keys_lost_to_refresh), [1, 1, 1, 0]);
        }
    }
}
