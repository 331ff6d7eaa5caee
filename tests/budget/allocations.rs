//! Under an allocator that counts for each thread.

use allocation_counter::measure;
use cachey::memoize;

use super::*;

/// The most that `fill` has allocated at once, over the budget, with the cache's fixed parts.
fn peak_over_budget(fill: impl Fn(&Cache)) -> f64 {
    let allocated = measure(|| fill(&Cache::new(MIB as u64)));
    allocated.bytes_max as f64 / MIB as f64
}

#[test]
fn a_million_empty_results_stay_near_the_budget() {
    #[memoize(cache = cache, skip(cache))]
    fn nothing(cache: &Cache, _key: u64) {}

    let peak = peak_over_budget(|cache| (0..1_000_000).for_each(|key| nothing(cache, key)));
    assert!((0.75..=1.25).contains(&peak), "{peak}");
}

#[test]
fn long_keys_and_deadlines_are_charged() {
    #[memoize(cache = cache, skip(cache), ttl = Duration::from_secs(86_400))]
    fn nothing(cache: &Cache, _key: [u64; 10]) {}

    let peak = peak_over_budget(|cache| (0..30_000).for_each(|key| nothing(cache, [key; 10])));
    assert!((0.75..=1.25).contains(&peak), "{peak}");
}

#[test]
fn tables_shrink_when_one_large_value_replaces_many_small_ones() {
    let cache = Cache::new(MIB as u64);
    let allocated = measure(|| {
        (0..30_000).for_each(|key| _ = request(&cache, key, MILLISECOND));
        assert!(cache.put("large", vec![0_u8; MIB - 1000], Duration::MAX));
    });
    assert!(
        allocated.bytes_current < (MIB + MIB / 20) as i64,
        "{allocated:?}"
    );
}

#[test]
fn an_empty_cache_is_small_and_a_dropped_one_leaves_nothing() {
    let fill = |cache: &Cache| (0..20_000).for_each(|key| _ = request(cache, key, MILLISECOND));
    fill(&Cache::new(0));
    let dropped = measure(|| caches(MIB).iter().for_each(fill));
    assert_eq!(dropped.bytes_current, 0);

    let cache = Cache::new(MIB as u64);
    let cleared = measure(|| {
        fill(&cache);
        cache.clear();
    });
    assert!(cleared.bytes_current < 32 << 10, "{cleared:?}");
}

#[test]
fn a_hit_allocates_nothing() {
    #[memoize(cache = cache, skip(cache))]
    fn square(cache: &Cache, number: u64) -> u64 {
        number * number
    }

    #[memoize(cache = cache, skip(cache), ttl = Duration::from_secs(86_400))]
    fn length(cache: &Cache, text: &str) -> usize {
        text.len()
    }

    #[memoize(cache = cache, skip(cache))]
    async fn double(cache: &Cache, number: u64) -> u64 {
        number * 2
    }

    for cache in caches(MIB) {
        cache.put("manual", 5_u8, MILLISECOND);
        let calls = || {
            for number in 0..100 {
                assert_eq!(square(&cache, number), number * number);
                assert_eq!(
                    futures_lite::future::block_on(double(&cache, number)),
                    number * 2
                );
            }
            assert_eq!(length(&cache, "a key of about forty bytes, all in all"), 38);
            assert_eq!(cache.get("manual"), Some(5_u8));
        };
        assert!(measure(calls).count_total > 0);
        assert_eq!(measure(|| (0..100).for_each(|_| calls())).count_total, 0);
        assert_eq!(cache.stats().misses, 201);
    }
}

#[test]
fn a_long_key_is_kept_whole_and_charged_and_a_very_long_one_is_digested() {
    #[memoize(cache = cache, skip(cache))]
    fn middle(cache: &Cache, text: &str) -> u8 {
        text.as_bytes()[text.len() / 2]
    }

    for (len, charge) in [
        (101, 100..300),
        (102, 100..300),
        (256, 256..500),
        (4096, 4096..4300),
        (9000, 100..300),
    ] {
        let cache = Cache::new(MIB as u64);
        let texts = ["a", "b"].map(|letter| {
            let mut text = "-".repeat(len);
            text.replace_range(len / 2..=len / 2, letter);
            text
        });
        let calls = || {
            assert_eq!(
                [middle(&cache, &texts[0]), middle(&cache, &texts[1])],
                *b"ab"
            )
        };
        (0..2).for_each(|_| calls());
        let allocations = measure(calls).count_total;
        let stats = cache.stats();
        assert_eq!((stats.misses, stats.hits), (2, 4));
        assert!(charge.contains(&(stats.bytes / 2)), "{len}: {stats}");
        assert!(allocations == 0 || len > 8192, "{len}");
    }
}

#[test]
fn two_caches_used_in_turn_allocate_nothing_and_count_apart() {
    let caches = caches(MIB);
    let in_turn = || {
        caches
            .iter()
            .for_each(|cache| _ = request(cache, 1, MILLISECOND))
    };
    in_turn();
    assert_eq!(measure(|| (0..100).for_each(|_| in_turn())).count_total, 0);
    assert!(caches.iter().all(|cache| cache.stats().hits == 100));
}
