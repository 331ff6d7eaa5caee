//! `Cache`'s own methods, its events and its statistics.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use cachey::{Cache, Event, Tier, memoize};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn values_are_put_got_and_removed_by_key_and_type() {
    let cache = Cache::new(1 << 20);
    assert!(cache.put("k", 7_u32, SECOND));
    assert!(cache.contains(&String::from("k")) && !cache.contains("other"));
    assert_eq!(
        (cache.get::<u32>("k"), cache.get::<u64>("k")),
        (Some(7), None)
    );
    assert_eq!(cache.get_or_compute("k", || 8_u32), 7);
    assert_eq!(cache.get_or_compute("k", || "another type"), "another type");
    assert!(cache.remove("k") && !cache.remove("k"));

    let stats = cache.stats();
    assert_eq!(
        (stats.hits, stats.misses, stats.entries, stats.time_saved),
        (2, 2, 0, 2 * SECOND)
    );
}

#[test]
fn a_result_cheaper_than_min_cost_is_rejected() {
    let cache = Cache::builder(1 << 20).min_cost(SECOND).build();
    assert!(cache.put("k", 1, SECOND));
    assert!(!cache.put("k", 2, SECOND / 2));
    assert_eq!((cache.get::<i32>("k"), cache.stats().rejections), (None, 1));
}

#[test]
fn events_report_each_step() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&log);
    let listener = move |event: &Event| {
        sink.lock().unwrap().push(match *event {
            Event::Hit {
                function: "(manual)",
                tier: Tier::Memory,
                saved: SECOND,
                ..
            } => "hit",
            Event::Miss { .. } => "miss",
            Event::Store {
                tier: Tier::Memory, ..
            } => "store",
            Event::Rejection {
                tier: Tier::Memory, ..
            } => "rejection",
            Event::Eviction {
                bytes: 60_000.., ..
            } => "eviction",
            _ => "unexpected",
        });
    };
    let cache = Cache::builder(100_000).on_event(listener).build();
    cache.get::<Vec<u8>>("a");
    cache.put("a", vec![0_u8; 60_000], SECOND);
    cache.get::<Vec<u8>>("a");
    cache.put("huge", vec![0_u8; 200_000], SECOND);
    cache.put("b", vec![0_u8; 60_000], 1_000 * SECOND);
    cache.resize(1_000);
    assert_eq!(
        *log.lock().unwrap(),
        [
            "miss",
            "store",
            "hit",
            "rejection",
            "eviction",
            "store",
            "eviction"
        ]
    );
    assert_eq!((cache.stats().evictions, cache.stats().budget), (2, 1_000));
}

#[memoize(cache = cache, skip(cache))]
fn größe(cache: &Cache, n: u8) -> u8 {
    n
}

#[test]
fn statistics_print_as_an_aligned_table() {
    let cache = Cache::new(1 << 20);
    cache.put("k", 1_u8, 3 * SECOND / 2);
    assert_eq!(cache.get("k"), Some(1_u8));
    größe(&cache, 1);

    let table = cache.stats().to_string();
    let lines: Vec<&str> = table.lines().collect();
    let cells = |line: usize| lines[line].split_whitespace().collect::<Vec<_>>();
    assert_eq!(cells(0)[..3], ["function", "hits", "misses"]);
    assert_eq!(cells(1)[..6], ["(manual)", "1", "0", "0", "0", "1"]);
    assert_eq!(cells(2)[..3], ["memoize::cache_api::größe", "0", "1"]);
    assert_eq!((cells(3)[0], cells(3)[8]), ("total", "1.5s"));
    assert!(
        lines[..4]
            .iter()
            .all(|line| line.chars().count() == lines[0].len()),
        "{table}"
    );
    assert_eq!(lines[4], "memory budget: 1.0 MiB");
}
