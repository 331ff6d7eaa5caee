//! Costly work is never dropped for cheap, whatever the cache has learned so far.

use super::*;

/// A tenth of a million, to be quick in a debug build. The fault that this guards against grew with
/// the entries, so the newcomers below are made costlier to match.
const RESULTS: u64 = 100_000;

#[test]
fn a_large_cheap_value_does_not_displace_costly_ones_that_await_their_first_reuse() {
    let cache = Cache::new(u64::MAX);
    (0..RESULTS).for_each(|key| _ = cache.put(&key, key, MILLISECOND));
    let budget = cache.stats().bytes * 10 / 9;
    cache.resize(budget);
    // Its victims would have cost 44 s.
    for (key, millis) in [1, 10, 1000, 10_000].into_iter().enumerate() {
        let large = Claimed::bytes(budget as usize / 2);
        assert!(
            !cache.put(&("large", key), large, MILLISECOND * millis),
            "{millis} ms"
        );
    }
    assert_eq!(cache.stats().entries, RESULTS);
    assert!(cache.put(
        "worth it",
        Claimed::bytes(budget as usize / 2),
        MILLISECOND * 1_000_000
    ));
}

#[test]
fn a_slow_scalar_outlasts_a_flood_of_quick_results() {
    // The row in full has 1 MiB and 3 million results, which a release build gets through in seconds.
    let (budget, flood) = if cfg!(debug_assertions) {
        (MIB / 16, 200_000)
    } else {
        (MIB, 3_500_000_u64)
    };
    let cache = Cache::new(budget as u64);
    cache.put("slow", 1_u64, Duration::from_secs(2));
    cache.put("less slow", 1_u64, MILLISECOND * 10);
    (0..flood).for_each(|key| _ = request(&cache, key, Duration::from_micros(1)));
    assert!(cache.contains("slow") && cache.contains("less slow"));
}
