use super::*;

fn new_hot_keys_win_after_ten_million_hits(cache: &Cache) {
    const KEYS: u64 = 50;
    (0..KEYS).for_each(|key| _ = request(cache, key, MILLISECOND));
    cache.resize(cache.stats().bytes);
    for hit in 0..10_000_000 {
        cache.get_or_compute::<u64>(&(hit % KEYS), || unreachable!("it is resident"));
    }
    for access in 0..200 * KEYS {
        request(cache, KEYS + access % KEYS, MILLISECOND);
    }
    assert_eq!(resident(cache, KEYS..2 * KEYS), KEYS as usize);
}

#[test]
fn new_hot_keys_win_under_the_learned_ranking() {
    new_hot_keys_win_after_ten_million_hits(&Cache::new(MIB as u64));
}

#[test]
fn new_hot_keys_win_under_a_half_life_of_one() {
    new_hot_keys_win_after_ten_million_hits(&Cache::builder(MIB as u64).half_life(1).build());
}

#[test]
fn entries_of_no_size_and_no_cost_still_use_the_budget_and_leave() {
    for cache in caches(10_000) {
        for key in 0..2000_u64 {
            cache.put(&key, Claimed::bytes(0), Duration::ZERO);
        }
        assert!((1..100).contains(&cache.stats().entries));
        for key in 2000..4000 {
            request(&cache, key, MILLISECOND);
        }
        assert_eq!(resident(&cache, 0..2000), 0);
    }
}

#[test]
fn a_zero_budget_holds_nothing_and_still_answers() {
    for cache in caches(0) {
        assert!(!cache.put("key", (), Duration::MAX));
        assert_eq!(cache.get_or_compute("key", || 7), 7);
        let stats = cache.stats();
        assert_eq!((stats.entries, stats.bytes, stats.rejections), (0, 0, 2));
    }
}

#[test]
fn a_few_hundred_bytes_hold_small_entries() {
    for cache in caches(400) {
        (0..3).for_each(|key| _ = request(&cache, key, MILLISECOND));
        assert_eq!(resident(&cache, 0..3), 3);
    }
}

#[test]
fn the_largest_size_is_rejected_by_the_largest_budget() {
    for cache in caches(usize::MAX) {
        assert!(cache.put("small", 1, MILLISECOND));
        assert!(!cache.put("huge", Claimed::bytes(usize::MAX), Duration::MAX));
        assert!(cache.contains("small"));
    }
}

#[test]
fn the_largest_cost_is_counted_and_can_leave() {
    for cache in caches(1000) {
        for key in 0..100 {
            request(&cache, key, Duration::MAX);
            request(&cache, key, Duration::MAX);
        }
        let stats = cache.stats();
        assert!(stats.evictions > 0 && stats.time_saved > Duration::from_secs(1 << 34));
        cache.resize(0);
        assert_eq!(cache.stats().entries, 0);
    }
}

#[test]
fn the_largest_cost_fades_under_a_half_life() {
    let cache = Cache::builder(1000).half_life(10).build();
    request(&cache, 0, Duration::MAX);
    (1..2000).for_each(|key| _ = request(&cache, key, Duration::ZERO));
    assert!(!cache.contains(&0_u64));
}

#[test]
fn costs_too_small_to_measure_do_not_keep_newcomers_out() {
    for cache in caches(10_000) {
        (0..2000).for_each(|key| _ = request(&cache, key, Duration::from_nanos(200)));
        for key in (0..5).flat_map(|_| 2000..2010) {
            request(&cache, key, Duration::ZERO);
        }
        assert_eq!(resident(&cache, 2000..2010), 10);
    }
}
