//! `error_ttl`.

use std::thread;
use std::time::Duration;

use cachey::{Sandbox, memoize};

use crate::support::{Call, HOUR, MINUTE, SECOND, at_once, eventually, settle};
use crate::upstream::{Reply, Upstream};

#[memoize(skip(upstream), error_ttl = SECOND, entry = fetch_entry)]
fn fetch(upstream: &Upstream) -> Reply {
    cachey::tag(&"prices");
    upstream.fetch()
}

#[memoize(skip(upstream), ttl = HOUR, error_ttl = error_ttl)]
async fn fetch_async(upstream: &Upstream, error_ttl: Duration) -> Reply {
    upstream.fetch_async().await
}

fn failing(upstream: Upstream) -> (Sandbox, Upstream) {
    upstream.set_failing(true);
    (Sandbox::new(), upstream)
}

#[test]
fn threads_share_one_run_that_fails() {
    let (sandbox, upstream) = failing(Upstream::held());
    thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| assert_eq!(sandbox.run(|| fetch(&upstream)), Err(1)));
        }
        eventually(|| sandbox.stats().waits == 49);
        upstream.release();
    });
    assert_eq!((upstream.requests(), sandbox.stats().errors), (1, 1));
}

#[test]
fn futures_share_one_run_that_fails_even_if_its_error_is_not_kept() {
    for (error_ttl, next) in [(SECOND, Err(1)), (Duration::ZERO, Err(2))] {
        let (sandbox, upstream) = failing(Upstream::held());
        let call = || sandbox.run_async(fetch_async(&upstream, error_ttl));
        let mut calls: Vec<_> = (0..50).map(|_| Call::start(call())).collect();
        upstream.release();
        assert_eq!(settle(&mut calls), [Err(1); 50]);
        assert_eq!(at_once(call()), next);
    }
}

#[test]
fn an_error_lasts_for_its_own_time_and_a_value_for_the_ttl() {
    let (sandbox, upstream) = failing(Upstream::default());
    let call = || at_once(sandbox.run_async(fetch_async(&upstream, MINUTE)));
    assert_eq!(call(), Err(1));
    upstream.set_failing(false);
    sandbox.advance(MINUTE - SECOND);
    assert_eq!(call(), Err(1));
    sandbox.advance(SECOND);
    assert_eq!(call(), Ok(2));
    sandbox.advance(HOUR - SECOND);
    assert_eq!(call(), Ok(2));
}

#[test]
fn a_kept_error_gives_way_to_an_invalidation_a_refresh_or_a_set() {
    let ways: [fn(&Upstream); 5] = [
        |upstream| assert!(fetch_entry(upstream).invalidate().unwrap()),
        |_| cachey::GLOBAL.invalidate_tag(&"prices").unwrap(),
        |_| {
            assert_eq!(
                cachey::GLOBAL.invalidate_function("errors::fetch").unwrap(),
                1
            )
        },
        |upstream| assert_eq!(cachey::refresh(|| fetch(upstream)), Ok(2)),
        |upstream| fetch_entry(upstream).set(Ok(2)).unwrap(),
    ];
    for way in ways {
        let (sandbox, upstream) = failing(Upstream::default());
        sandbox.run(|| {
            assert_eq!(fetch(&upstream), Err(1));
            upstream.set_failing(false);
            way(&upstream);
            assert_eq!([fetch(&upstream), fetch(&upstream)], [Ok(2); 2]);
        });
    }
}

#[test]
fn a_refresh_that_fails_leaves_the_value() {
    let upstream = Upstream::default();
    Sandbox::new().run(|| {
        assert_eq!(fetch(&upstream), Ok(1));
        upstream.set_failing(true);
        assert_eq!(cachey::refresh(|| fetch(&upstream)), Err(2));
        assert_eq!(fetch(&upstream), Ok(1));
    });
}

#[test]
fn an_error_of_a_run_that_was_invalidated_is_not_kept() {
    let (sandbox, upstream) = failing(Upstream::held());
    let call = || sandbox.run_async(fetch_async(&upstream, MINUTE));
    let first = Call::start(call());
    let invalidate = || cachey::GLOBAL.invalidate_function("errors::fetch_async");
    sandbox.run(invalidate).unwrap();
    upstream.release();
    assert_eq!((first.finish(), at_once(call())), (Err(1), Err(2)));
}

#[test]
fn a_caller_that_used_a_kept_error_expires_with_it() {
    #[memoize(skip(upstream))]
    fn or_default(upstream: &Upstream) -> u64 {
        fetch(upstream).unwrap_or(0)
    }
    for was_kept_before in [false, true] {
        let (sandbox, upstream) = failing(Upstream::default());
        if was_kept_before {
            assert_eq!(sandbox.run(|| fetch(&upstream)), Err(1));
        }
        assert_eq!(sandbox.run(|| or_default(&upstream)), 0);
        upstream.set_failing(false);
        sandbox.advance(SECOND);
        assert_eq!(sandbox.run(|| or_default(&upstream)), 2);
    }
}

/// Counts its copies, each of which stands for 10 KB.
#[derive(Clone)]
struct Opaque(#[expect(dead_code)] std::sync::Arc<()>);

#[test]
fn errors_of_100_000_keys_are_measured_or_held_to_a_count() {
    #[memoize(cache = cache, skip(cache), error_ttl = HOUR)]
    fn measured(cache: &cachey::Cache, key: u32) -> Result<u32, String> {
        Err("x".repeat(10_000))
    }
    #[memoize(cache = cache, skip(cache, error), error_ttl = HOUR)]
    fn unmeasured(cache: &cachey::Cache, error: &Opaque, key: u32) -> Result<u32, Opaque> {
        Err(error.clone())
    }
    let cache = cachey::Cache::new(4 << 20);
    (0..1_000).for_each(|key| assert!(measured(&cache, key).is_err()));
    assert!((300..420).contains(&cache.stats().entries));

    let (cache, copies) = (cachey::Cache::new(64 << 20), std::sync::Arc::new(()));
    let error = Opaque(copies.clone());
    (0..100_000).for_each(|key| assert!(unmeasured(&cache, &error, key).is_err()));
    assert_eq!(cache.stats().entries, 1024);
    assert!(std::sync::Arc::strong_count(&copies) < 2_000);
    assert!(unmeasured(&cache, &error, 99_999).is_err());
    assert_eq!(cache.stats().hits, 1);
}
