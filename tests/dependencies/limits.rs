//! Records and invalidations stay within bounds.

use cachey::{Cache, memoize};

use crate::lab::BUDGET;

#[memoize(cache = cache, skip(cache))]
fn with_tags(cache: &Cache, count: u32) -> u32 {
    (0..count).for_each(|tag| cachey::tag(&tag));
    count
}

#[memoize(cache = cache, skip(cache), entry = leaf_entry)]
fn leaf(cache: &Cache, number: u32) -> u32 {
    number
}

#[memoize(cache = cache, skip(cache))]
fn with_calls(cache: &Cache, count: u32) -> u32 {
    (0..count).map(|number| leaf(cache, number)).sum()
}

#[memoize(cache = cache, skip(cache))]
fn depth(cache: &Cache, levels: u32) -> u32 {
    levels
        .checked_sub(1)
        .map_or(0, |rest| depth(cache, rest) + 1)
}

#[memoize(cache = cache, skip(cache))]
fn above_leaf(cache: &Cache, levels: u32) -> u32 {
    match levels {
        0 => 0,
        // By now the function is known to recurse.
        1 => above_leaf(cache, 0) + leaf(cache, 0),
        _ => above_leaf(cache, levels - 1),
    }
}

fn runs(cache: &Cache, call: impl Fn() -> u32) -> bool {
    let before = cache.stats().misses;
    call();
    cache.stats().misses > before
}

#[test]
fn a_record_is_charged_to_the_budget_and_a_recursion_has_none() {
    let bytes = |call: fn(&Cache, u32) -> u32, number| {
        let cache = Cache::new(BUDGET);
        call(&cache, number);
        cache.stats().bytes / cache.stats().entries
    };
    assert_eq!(bytes(depth, 50), bytes(depth, 0));
    assert!(bytes(with_tags, 1000) >= bytes(with_tags, 0) + 1000 * 16);
}

#[test]
fn a_recursion_rests_on_what_its_deepest_level_calls() {
    let cache = Cache::new(BUDGET);
    above_leaf(&cache, 9);
    leaf_entry(&cache, 0).invalidate().unwrap();
    let before = cache.stats().misses;
    above_leaf(&cache, 9);
    assert_eq!(cache.stats().misses - before, 9 + 1);
}

#[test]
fn past_the_limit_a_result_rests_on_every_tag() {
    for (count, rests_on_all) in [(4096, false), (4097, true), (20_000, true)] {
        let cache = Cache::new(BUDGET);
        with_tags(&cache, count);
        assert!(cache.stats().bytes < 1 << 20);
        cache.invalidate_tag("another").unwrap();
        assert_eq!(runs(&cache, || with_tags(&cache, count)), rests_on_all);
        cache.invalidate_tag(&(count - 1)).unwrap();
        assert!(runs(&cache, || with_tags(&cache, count)));
    }
}

#[test]
fn past_the_limit_a_result_rests_on_every_call_of_the_function() {
    for (count, rests_on_all) in [(256, false), (257, true)] {
        let cache = Cache::new(BUDGET);
        with_calls(&cache, count);
        leaf_entry(&cache, count).invalidate().unwrap();
        assert_eq!(runs(&cache, || with_calls(&cache, count)), rests_on_all);
        leaf_entry(&cache, count - 1).invalidate().unwrap();
        assert!(runs(&cache, || with_calls(&cache, count)));
    }
}

#[test]
fn a_million_invalidated_tags_take_little_memory_and_none_is_lost() {
    let cache = Cache::new(1 << 20);
    with_tags(&cache, 1);
    with_tags(&cache, 0);
    let heap = allocation_counter::measure(|| {
        (0..1_000_000_u32).for_each(|tag| cache.invalidate_tag(&tag).unwrap());
    });
    assert!(heap.bytes_max < 256 << 10, "{heap:?}");
    assert!(runs(&cache, || with_tags(&cache, 1)));
    assert!(!runs(&cache, || with_tags(&cache, 0)));
}
