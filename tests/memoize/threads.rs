//! One computation per key, among threads.

use std::sync::Barrier;
use std::thread::{self, sleep};
use std::time::Duration;

use cachey::{Cache, memoize};
use rayon::prelude::*;

use crate::support::{Gate, Runs, patient_cache, without_hanging};

#[test]
fn many_threads_run_each_fresh_key_once() {
    const KEYS: u64 = 3_000;
    #[memoize(cache = cache, skip(cache, runs))]
    fn square(cache: &Cache, runs: &Runs, n: u64) -> u64 {
        runs.next();
        thread::yield_now();
        n * n
    }
    let (cache, runs, start) = (patient_cache(1 << 24), Runs::new(), Barrier::new(32));
    thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| {
                start.wait();
                (0..KEYS).for_each(|n| assert_eq!(square(&cache, &runs, n), n * n));
            });
        }
    });
    assert_eq!(runs.count(), KEYS);
    let stats = cache.stats();
    assert_eq!((stats.misses, stats.hits), (KEYS, 31 * KEYS));
}

#[test]
fn different_keys_overlap_in_time() {
    let cache = patient_cache(1 << 20);
    let gates = [Gate::new(), Gate::new()];
    thread::scope(|scope| {
        for own in 0..2 {
            let (cache, gates) = (&cache, &gates);
            scope.spawn(move || {
                cache.get_or_compute(&own, || {
                    gates[own].open();
                    gates[1 - own].wait();
                });
            });
        }
    });
    assert_eq!(cache.stats().entries, 2);
}

#[test]
fn two_threads_that_wait_for_each_other_finish() {
    static CACHE: Cache = Cache::new(1 << 20);
    static INSIDE: [Gate; 2] = [Gate::new(), Gate::new()];

    #[memoize(cache = CACHE, skip(calls_other))]
    fn f(calls_other: bool) -> u8 {
        if calls_other {
            INSIDE[0].open();
            INSIDE[1].wait();
            assert_eq!(g(false), 2);
        }
        1
    }
    #[memoize(cache = CACHE, skip(calls_other))]
    fn g(calls_other: bool) -> u8 {
        if calls_other {
            INSIDE[1].open();
            INSIDE[0].wait();
            assert_eq!(f(false), 1);
        }
        2
    }
    let results = without_hanging(|| {
        let other = thread::spawn(|| g(true));
        (f(true), other.join().unwrap())
    });
    assert_eq!(results, (1, 2));
}

#[test]
fn a_thread_that_meets_its_own_run_computes_again() {
    let nested = without_hanging(|| {
        let cache = patient_cache(1 << 20);
        cache.get_or_compute("k", || cache.get_or_compute("k", || 1) + 1)
    });
    assert_eq!(nested, 2);
}

#[test]
fn nested_parallel_loops_finish_with_default_settings() {
    static CACHE: Cache = Cache::new(1 << 20);
    #[memoize(cache = CACHE)]
    fn total(n: u64) -> u64 {
        (0..64_u64)
            .into_par_iter()
            .inspect(|_| sleep(Duration::from_micros(200)))
            .map(|at| at * n)
            .sum()
    }
    without_hanging(|| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(4)
            .build()
            .unwrap();
        for n in 7..12 {
            pool.install(|| {
                (0..64)
                    .into_par_iter()
                    .for_each(|_| assert_eq!(total(n), 2016 * n))
            });
        }
    });
}

#[test]
fn each_leader_that_panics_is_followed_by_one_waiter() {
    let (cache, runs, start) = (patient_cache(1 << 20), Runs::new(), Barrier::new(8));
    let call = || {
        start.wait();
        cache.get_or_compute("k", || {
            let run = runs.next();
            sleep(Duration::from_millis(30));
            assert!(run > 2, "the first two leaders fail");
            run
        })
    };
    let results: Vec<Option<u64>> = thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(call)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().ok())
            .collect()
    });
    assert_eq!(results.iter().flatten().collect::<Vec<_>>(), [&3; 6]);
    assert_eq!(runs.count(), 3);
}

#[test]
fn a_run_that_began_before_an_invalidation_is_neither_shared_nor_stored() {
    #[memoize(cache = cache, skip(cache, read), entry = load_entry)]
    fn load(cache: &Cache, read: &(dyn Fn() -> u8 + Sync)) -> u8 {
        read()
    }
    let invalidations: [fn(&Cache); 3] = [
        |cache| assert!(!load_entry(cache, &|| 0).invalidate().unwrap()),
        |cache| {
            assert_eq!(
                cache
                    .invalidate_function(&cache.stats().functions[0].name)
                    .unwrap(),
                0
            )
        },
        Cache::clear,
    ];
    for invalidate in invalidations {
        for newer_caller in [false, true] {
            let (cache, has_read, resume) = (patient_cache(1 << 20), Gate::new(), Gate::new());
            let read_and_pause = || {
                has_read.open();
                resume.wait();
                1
            };
            thread::scope(|scope| {
                let early = scope.spawn(|| load(&cache, &read_and_pause));
                has_read.wait();
                invalidate(&cache);
                if newer_caller {
                    assert_eq!(load(&cache, &|| 2), 2);
                }
                resume.open();
                assert_eq!(early.join().unwrap(), 1);
            });
            assert_eq!(load_entry(&cache, &|| 0).peek(), newer_caller.then_some(2));
        }
    }
}

#[test]
fn a_put_is_not_overwritten_by_a_run_that_began_before_it() {
    let cache = Cache::new(1 << 20);
    let computed = cache.get_or_compute("k", || {
        cache.put("k", 2, Duration::ZERO);
        1
    });
    assert_eq!((computed, cache.get("k")), (1, Some(2)));
}

#[test]
fn nothing_built_from_old_entries_outlives_their_removal() {
    const KEYS: u64 = 20_000;
    /// A key above `KEYS` copies the entry of one below.
    #[memoize(cache = cache, skip(cache, data))]
    fn read(cache: &Cache, data: &Runs, key: u64) -> u64 {
        if key < KEYS {
            data.count()
        } else {
            read(cache, data, key % KEYS)
        }
    }
    let removals: [fn(&Cache); 2] = [Cache::clear, |cache| {
        cache
            .invalidate_function(&cache.stats().functions[0].name)
            .unwrap();
    }];
    for remove in removals {
        let (cache, data, next, started) = (
            patient_cache(1 << 28),
            Runs::new(),
            Runs::new(),
            Gate::new(),
        );
        (0..KEYS).for_each(|key| _ = read(&cache, &data, key));
        data.next();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    started.open();
                    (0..KEYS / 4).for_each(|_| _ = read(&cache, &data, KEYS + next.next()));
                });
            }
            started.wait();
            remove(&cache);
        });
        assert!((0..=2 * KEYS).all(|key| read(&cache, &data, key) == 1));
    }
}

#[test]
fn waiting_is_not_counted_as_cost_at_any_level() {
    const WAIT: Duration = Duration::from_secs(1);
    let builder = Cache::builder(1 << 20).max_wait(Duration::MAX);
    let (cache, started) = (builder.min_cost(WAIT).build(), Barrier::new(2));
    let slow = || {
        started.wait();
        sleep(WAIT * 3 / 2);
    };
    thread::scope(|scope| {
        scope.spawn(|| cache.get_or_compute("slow", slow));
        started.wait();
        let inner = || cache.get_or_compute("inner", || cache.get_or_compute("slow", || ()));
        cache.get_or_compute("outer", inner);
    });
    let kept = ["slow", "inner", "outer"].map(|key| cache.contains(key));
    assert_eq!(kept, [true, false, false]);
}
