//! `max_entries`.

use std::sync::Arc;
use std::thread;

use cachey::{Cache, memoize, with_status};

use crate::support::{MINUTE, at_once, patient};

/// Has no `CacheSize`, like another crate's type.
#[derive(Clone, Debug, PartialEq)]
struct Foreign(Vec<u8>);

#[memoize(cache = cache, skip(cache), max_entries = 3, entry = square_entry)]
fn square(cache: &Cache, n: u64) -> u64 {
    n * n
}

#[test]
fn memory_holds_that_many_of_one_function_and_any_number_of_another() {
    #[memoize(cache = cache, skip(cache))]
    fn double(cache: &Cache, n: u64) -> u64 {
        2 * n
    }
    let cache = patient().build();
    for n in 0..100 {
        assert_eq!((square(&cache, n), double(&cache, n)), (n * n, 2 * n));
        assert_eq!(cache.stats().entries, (n + 1).min(3) + n + 1);
    }
}

#[test]
fn a_new_result_takes_an_old_ones_place() {
    let cache = patient().build();
    for n in 0..100 {
        square(&cache, n);
        assert!(with_status(|| square(&cache, n)).1.is_hit(), "{n}");
    }
    assert_eq!(cache.stats().evictions, 97);
}

#[test]
fn the_count_holds_for_values_that_are_set_and_after_removals() {
    let cache = patient().build();
    let fill = || {
        (0..10).for_each(|n| square_entry(&cache, n).set(n).unwrap());
        cache.stats().entries
    };
    assert_eq!(fill(), 3);
    cache.clear();
    assert_eq!(fill(), 3);
    cache.invalidate_function("square").unwrap();
    assert_eq!(fill(), 3);
    assert!(square_entry(&cache, 9).invalidate().unwrap());
    assert_eq!((cache.stats().entries, fill()), (2, 3));
}

#[test]
fn the_count_holds_while_threads_store_at_once() {
    let cache = patient().build();
    let ask = |n: u64| assert_eq!(square(&cache, n % 50), (n % 50).pow(2));
    thread::scope(|scope| {
        for start in 0..4 {
            scope.spawn(move || (start * 7..1000).for_each(ask));
        }
    });
    assert_eq!(cache.stats().entries, 3);
}

#[test]
fn a_recursion_deeper_than_the_count_ends_within_it() {
    #[memoize(cache = cache, skip(cache), max_entries = 2)]
    fn sum(cache: &Cache, n: u64) -> u64 {
        if n == 0 { 0 } else { n + sum(cache, n - 1) }
    }
    let cache = patient().build();
    assert_eq!((sum(&cache, 100), cache.stats().entries), (5050, 2));
}

#[test]
fn a_result_with_no_size_is_charged_its_own_bytes_and_any_other_all_that_it_owns() {
    const LENGTH: usize = 100_000;

    #[memoize(cache = cache, skip(cache), max_entries = 2)]
    async fn foreign(cache: &Cache, byte: u8) -> Result<Arc<Foreign>, String> {
        Ok(Arc::new(Foreign(vec![byte; LENGTH])))
    }

    #[memoize(cache = cache, skip(cache), max_entries = 2)]
    fn measured(cache: &Cache) -> Vec<u8> {
        vec![0; LENGTH]
    }

    let cache = patient().build();
    let last = [1, 2, 3, 3].map(|byte| at_once(foreign(&cache, byte)).unwrap());
    assert!(Arc::ptr_eq(&last[2], &last[3]));
    assert_eq!(cache.stats().entries, 2);
    assert!(cache.stats().bytes < LENGTH as u64);
    measured(&cache);
    assert!(cache.stats().bytes > LENGTH as u64);
}

#[test]
fn each_instance_of_a_generic_function_has_a_count_which_may_be_zero() {
    #[memoize(cache = cache, skip(cache, most), max_entries = most)]
    fn default<T: Clone + Default + Send + Sync + 'static>(cache: &Cache, most: usize) -> T {
        T::default()
    }
    let cache = patient().build();
    assert_eq!((default::<u8>(&cache, 0), cache.stats().entries), (0, 0));
    assert_eq!((default::<u8>(&cache, 1), cache.stats().entries), (0, 1));
    assert_eq!((default::<i8>(&cache, 1), cache.stats().entries), (0, 2));
}

#[test]
fn a_lower_count_holds_from_the_next_result_on() {
    #[memoize(cache = cache, skip(cache, most), max_entries = most)]
    fn same(cache: &Cache, n: u64, most: usize) -> u64 {
        n
    }
    let cache = patient().build();
    (0..10).for_each(|n| _ = same(&cache, n, 10));
    assert_eq!((same(&cache, 10, 3), cache.stats().entries), (10, 3));
}

#[test]
fn kept_errors_count_too() {
    #[memoize(cache = cache, skip(cache), max_entries = 2, error_ttl = MINUTE)]
    fn even(cache: &Cache, n: u64) -> Result<u64, u64> {
        if n.is_multiple_of(2) { Ok(n) } else { Err(n) }
    }
    let cache = patient().build();
    let failures = (0..10).filter(|n| even(&cache, *n).is_err()).count();
    assert_eq!((failures, cache.stats().entries), (5, 2));
}

#[cfg(feature = "disk")]
#[test]
fn the_disk_keeps_every_result_and_those_read_back_are_counted() {
    #[derive(Clone, serde::Deserialize, serde::Serialize)]
    struct Row(u64);

    #[memoize(cache = cache, skip(cache), persist, max_entries = 2)]
    fn row(cache: &Cache, n: u64) -> Row {
        Row(n)
    }
    let folder = tempfile::tempdir().unwrap();
    let disk = cachey::Disk::open(folder.path(), 1 << 24).unwrap();
    let cache = patient().disk(disk).build();
    let total = || (0..6).map(|n| row(&cache, n).0).sum::<u64>();
    assert_eq!([total(), total()], [15; 2]);
    assert_eq!((cache.stats().misses, cache.stats().entries), (6, 2));
}

#[cfg(feature = "disk")]
#[test]
fn a_size_still_shows_a_field_that_serde_would_lose() {
    #[derive(cachey::CacheSize, Clone, serde::Deserialize, serde::Serialize)]
    struct Index(u8, #[serde(skip)] Vec<u8>);

    #[memoize(cache = cache, skip(cache), persist, max_entries = 2)]
    fn index(cache: &Cache) -> Index {
        Index(1, vec![2; 100])
    }
    let folder = tempfile::tempdir().unwrap();
    let disk = || cachey::Disk::open(folder.path(), 1 << 24).unwrap();
    let lengths = [(); 2].map(|()| index(&patient().disk(disk()).build()).1.len());
    assert_eq!(lengths, [100; 2]);
}
