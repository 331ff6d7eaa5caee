//! Whole calls: one run for each key, invalidation and eviction together.

use std::time::Duration;

use super::{explore, together};
use crate::Cache;
use crate::call::{Begun, Returns, Site, Source, begin};
use crate::settings::Settings;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::SeqCst;

/// Nobody gives up waiting, so a lost wake-up is a deadlock.
fn patient_cache(budget: u64) -> Cache {
    let settings = Settings {
        max_wait: Some(Duration::MAX),
        ..Settings::new(budget)
    };
    Cache::with(settings, None)
}

/// Room for two entries.
fn small_cache() -> Cache {
    patient_cache(200)
}

/// Displaces whatever was computed, since no run takes a day.
fn crowd(cache: &Cache) {
    for key in ["a", "b"] {
        cache.put(key, 0_u64, Duration::from_secs(86_400));
    }
}

fn check_books(cache: &Cache, calls: u64, runs: &AtomicU64) {
    let (stats, runs) = (cache.stats(), runs.load(SeqCst));
    assert_eq!((stats.hits, stats.misses), (calls - runs, runs));
    assert!(stats.bytes <= stats.budget);
    assert_eq!(stats.bytes, stats.entries * 96);
    assert!(!cache.shared().memory.has_placeholders());
}

/// Data changes and `invalidate` is called, while callers compute from it and entries are evicted.
fn no_call_sees_data_from_before(invalidate: fn(&Cache)) {
    let cache = small_cache();
    let [data, invalidated, runs] = [0; 3].map(AtomicU64::new);
    let call = || {
        let oldest_allowed = invalidated.load(SeqCst);
        let seen = cache.get_or_compute(&1_u64, || {
            runs.fetch_add(1, SeqCst);
            data.load(SeqCst)
        });
        assert!(seen >= oldest_allowed, "a stale result");
    };
    let change = || {
        data.store(1, SeqCst);
        invalidate(&cache);
        invalidated.store(1, SeqCst);
        call();
    };
    together([&call, &|| (0..2).for_each(|_| call()), &change, &|| {
        crowd(&cache)
    }]);
    call();
    check_books(&cache, 5, &runs);
}

#[test]
fn no_call_sees_data_from_before_a_removal() {
    explore(700, || {
        no_call_sees_data_from_before(|cache| _ = cache.remove(&1_u64))
    });
}

#[test]
fn no_call_sees_data_from_before_a_clear() {
    explore(400, || no_call_sees_data_from_before(Cache::clear));
}

#[test]
fn no_call_sees_data_from_before_a_refresh() {
    explore(400, || {
        let cache = small_cache();
        let data = AtomicU64::new(0);
        let call = || cache.get_or_compute(&1_u64, || data.load(SeqCst));
        let refresh = || {
            data.store(1, SeqCst);
            assert_eq!(crate::refresh(call), 1);
            assert_eq!(call(), 1);
        };
        together([&|| _ = call(), &|| _ = call(), &refresh, &|| crowd(&cache)]);
        assert_eq!(call(), 1);
    });
}

#[test]
fn callers_of_one_key_share_one_run() {
    explore(500, || {
        let (cache, runs) = (small_cache(), AtomicU64::new(0));
        let call = || cache.get_or_compute(&1_u64, || runs.fetch_add(1, SeqCst));
        assert_eq!(together([&call, &call, &call]), [0; 3]);
        check_books(&cache, 3, &runs);
    });
}

/// What the attribute generates for a function that returns a `Result`.
fn fallible(cache: &Cache, body: impl FnOnce() -> Result<u64, ()>) -> Result<u64, ()> {
    static SITE: Site = Site::new(Source {
        arguments: &[],
        name: "fallible",
        inner_type: std::any::type_name::<Site>,
        body: [0; 32],
        code: None,
        persist: false,
        connect: None,
        is_given_its_cache: true,
        may_guard_cycles: false,
        may_be_mocked: (false, false),
    });
    let shape = Returns::<Result<u64, ()>>::PROBE.shape();
    match begin(shape, cache, SITE.instance(|| (), None), |key| {
        key.part(&1_u64)
    }) {
        Begun::Hit(value) => value,
        Begun::Miss(miss) => {
            let hooks = miss.hooks(|_| 8, |_| true, |_| Duration::MAX);
            miss.run(body, hooks)
        }
    }
}

#[test]
fn a_leader_that_fails_hands_over_to_one_waiter() {
    explore(500, || {
        let (cache, runs) = (small_cache(), AtomicU64::new(0));
        let second_succeeds = || {
            Some(runs.fetch_add(1, SeqCst))
                .filter(|&run| run >= 1)
                .ok_or(())
        };
        let call = || fallible(&cache, second_succeeds);
        let mut results = together([&call, &call, &call, &call]);
        results.sort_unstable();
        assert_eq!(results, [Ok(1), Ok(1), Ok(1), Err(())]);
        check_books(&cache, 4, &runs);
    });
}

#[test]
fn callers_of_a_body_that_always_fails_all_finish() {
    explore(500, || {
        let (cache, runs) = (small_cache(), AtomicU64::new(0));
        let call = || fallible(&cache, || Err(_ = runs.fetch_add(1, SeqCst)));
        assert_eq!(together([&call, &call, &call, &call]), [Err(()); 4]);
        check_books(&cache, 4, &runs);
    });
}

/// Data changes and `invalidate` is called, while a caller is built on an inner call that read it.
fn no_caller_sees_data_from_before(invalidate: fn(&Cache)) {
    let cache = patient_cache(1 << 20);
    let [data, invalidated] = [0; 2].map(AtomicU64::new);
    let inner = || {
        let read = data.load(SeqCst);
        crate::tag("data");
        read
    };
    let call = || {
        let oldest_allowed = invalidated.load(SeqCst);
        let seen = fallible(&cache, || Ok(cache.get_or_compute(&1_u64, inner)));
        assert!(seen >= Ok(oldest_allowed), "a stale result");
    };
    let change = || {
        data.store(1, SeqCst);
        invalidate(&cache);
        invalidated.store(1, SeqCst);
        call();
    };
    together([&call, &|| (0..2).for_each(|_| call()), &change]);
    call();
}

#[test]
fn an_invalidation_that_races_a_callers_run_reaches_it() {
    explore(400, || {
        no_caller_sees_data_from_before(|cache| cache.invalidate_tag("data").unwrap())
    });
    explore(400, || {
        no_caller_sees_data_from_before(|cache| _ = cache.remove(&1_u64))
    });
    explore(300, || {
        no_caller_sees_data_from_before(|cache| _ = cache.invalidate_function("(manual)"))
    });
}
