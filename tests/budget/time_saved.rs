//! What `Stats::time_saved` sums.

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn each_hit_saves_what_its_own_run_took_and_not_what_hits_inside_that_run_saved() {
    let cache = Cache::new(MIB as u64);
    cache.put("inner", 1_u64, HOUR);
    let twice = || cache.get::<u64>("inner").unwrap() + cache.get::<u64>("inner").unwrap();
    let saved_by_outer = || {
        let before = cache.stats().time_saved;
        assert_eq!(cache.get_or_compute("outer", twice), 2);
        cache.stats().time_saved - before
    };
    assert_eq!(saved_by_outer(), 2 * HOUR);
    let own_run = saved_by_outer();
    assert!(own_run < HOUR && saved_by_outer() == own_run);
}

#[test]
fn a_hit_on_a_recursion_saves_the_runs_inside_it_too() {
    #[cachey::memoize(cache = cache, skip(cache))]
    fn depth(cache: &Cache, levels: u32) -> u32 {
        levels
            .checked_sub(1)
            .map_or(0, |rest| depth(cache, rest) + 1)
    }

    let cache = Cache::new(MIB as u64);
    depth(&cache, 10);
    assert_eq!(cache.stats().time_saved, Duration::ZERO);
    let saved = (0..=10).map(|levels| {
        let before = cache.stats().time_saved;
        depth(&cache, levels);
        cache.stats().time_saved - before
    });
    let saved = Vec::from_iter(saved);
    assert!(saved.is_sorted() && saved[0] < saved[10], "{saved:?}");
}
