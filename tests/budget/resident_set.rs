//! Memory as the system sees it. Each case has a process of its own.

use std::fs;

use super::*;

const BUDGET: usize = 16 * MIB;

fn resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    1024 * line
        .unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse::<usize>()
        .unwrap()
}

fn stays_near_the_budget<V: CacheSize + Clone + Send + Sync + 'static>(make: fn(usize) -> V) {
    if rerun::stderr_of_child().is_some() {
        return;
    }
    let (before, cache) = (resident_bytes(), Cache::new(BUDGET as u64));
    for key in 0..2 * BUDGET / make(0).cache_size() {
        cache.get_or_compute(&key, || make(key));
    }
    let share = (resident_bytes() - before) as f64 / BUDGET as f64;
    assert!((0.8..=1.3).contains(&share), "{share}");
}

#[test]
fn many_short_strings_are_charged_what_the_allocator_gives_them() {
    let words = |key| Vec::from_iter((key..key + 500).map(|at| "x".repeat(2 + at % 9)));
    assert_eq!(
        vec!["word".to_owned()].cache_size(),
        2 * size_of::<String>() + 4
    );
    stays_near_the_budget(words);
}

#[test]
fn many_short_vectors_are_charged_what_the_allocator_gives_them() {
    stays_near_the_budget(|key| Vec::from_iter((key..key + 500).map(|at| vec![0_u32; 1 + at % 3])));
}
