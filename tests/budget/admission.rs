use std::thread;

use cachey::memoize;

use super::*;

#[test]
fn a_costly_40_mib_value_enters_a_full_100_mib_cache() {
    for cache in caches(100 * MIB) {
        for key in 0..12_000_u64 {
            cache.put(&key, Claimed::bytes(10_000), MILLISECOND / 10);
        }
        assert!(cache.put("large", Claimed::bytes(40 * MIB), Duration::from_secs(60)));
        let stats = cache.stats();
        assert!(cache.contains("large"));
        assert!((stats.budget - 20_000..=stats.budget).contains(&stats.bytes));
    }
}

#[test]
fn a_value_over_the_budget_is_returned_and_rejected_and_evicts_nothing() {
    #[memoize(cache = cache, skip(cache))]
    fn zeros(cache: &Cache, bytes: usize) -> Vec<u8> {
        vec![0; bytes]
    }

    for cache in caches(100 * MIB) {
        zeros(&cache, MIB);
        assert_eq!(zeros(&cache, 101 * MIB).len(), 101 * MIB);
        let stats = cache.stats();
        assert_eq!(
            (stats.entries, stats.rejections, stats.evictions),
            (1, 1, 0)
        );
    }
}

#[test]
fn a_cheap_large_value_evicts_nothing() {
    for cache in caches(MIB) {
        for key in 0..1000_u64 {
            cache.put(&key, Claimed::bytes(800), MILLISECOND);
        }
        assert!(!cache.put("large", Claimed::bytes(MIB / 2), MILLISECOND));
        assert_eq!(resident(&cache, 0..1000), 1000);
    }
}

#[test]
fn a_key_overwritten_10_000_times_leaves_nothing_after_clear() {
    for cache in caches(MIB) {
        let alive = Arc::new(());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let bytes = random.usize(..2 * MIB) >> random.u32(..20);
            let _alive = Arc::clone(&alive);
            let admitted = cache.put("key", Claimed { bytes, _alive }, MILLISECOND);
            assert_eq!(Arc::strong_count(&alive), 1 + usize::from(admitted));
        }
        assert!(cache.put(
            "key",
            Claimed {
                bytes: 1,
                _alive: Arc::clone(&alive)
            },
            MILLISECOND
        ));
        cache.clear();
        let stats = cache.stats();
        assert_eq!((stats.entries, stats.bytes, stats.evictions), (0, 0, 0));
        assert_eq!(Arc::strong_count(&alive), 1);
    }
}

#[test]
fn a_rejected_overwrite_removes_the_old_value() {
    let too_large = (2 * MIB, Duration::from_secs(60));
    let too_cheap = (MIB / 2, Duration::ZERO);
    for (bytes, cost) in [too_large, too_cheap] {
        for cache in caches(MIB) {
            cache.put("other", Claimed::bytes(MIB * 3 / 4), MILLISECOND);
            assert!(cache.put("key", Claimed::bytes(1), MILLISECOND));
            assert!(!cache.put("key", Claimed::bytes(bytes), cost));
            assert!(!cache.contains("key") && cache.contains("other"));
        }
    }
}

#[test]
fn expired_entries_make_room_before_any_live_one() {
    const TTL: Duration = Duration::from_millis(200);

    /// Worth far more for each byte than the live entries.
    #[memoize(cache = cache, skip(cache), ttl = TTL)]
    fn fleeting(cache: &Cache, key: u64) -> Claimed {
        thread::sleep(MILLISECOND / 10);
        Claimed::bytes(10_000 + key as usize)
    }

    for cache in caches(MIB) {
        for key in 0..40_u64 {
            cache.put(&key, Claimed::bytes(10_000), Duration::ZERO);
        }
        (0..50).for_each(|key| drop(fleeting(&cache, key)));
        thread::sleep(TTL);
        assert!(cache.put("large", Claimed::bytes(400_000), Duration::ZERO));
        for key in 40..60_u64 {
            assert!(cache.put(&key, Claimed::bytes(10_000), Duration::ZERO));
        }
        let stats = cache.stats();
        assert_eq!(resident(&cache, 0..60), 60);
        assert_eq!((stats.entries, stats.evictions), (61, 0));
    }
}

#[test]
fn shrinking_keeps_the_costliest_entries() {
    for cache in caches(MIB) {
        for key in 0..1000_u64 {
            let cost = if key % 10 == 0 { 1000 } else { 1 };
            cache.put(&key, key, MILLISECOND * cost);
        }
        let fifth = cache.stats().bytes / 5;
        cache.resize(fifth);
        let stats = cache.stats();
        assert_eq!(
            (stats.bytes, stats.entries, stats.evictions),
            (fifth, 200, 800)
        );
        assert_eq!(resident(&cache, (0..1000).step_by(10)), 100);
    }
}
