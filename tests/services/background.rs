//! `background`: runs that go on apart from their callers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::thread;

use cachey::{Cache, Sandbox, memoize};

use crate::support::{
    Call, Executor, HOUR, MINUTE, SECOND, at_once, eventually, patient, settle, warnings_with,
};
use crate::upstream::{Reply, Upstream};

#[memoize(
    cache = cache,
    skip(cache, upstream),
    background,
    ttl = MINUTE,
    stale_while_revalidate = HOUR,
    entry = quote_entry,
)]
async fn quote(cache: &Cache, upstream: &Upstream, symbol: &str) -> Reply {
    assert_ne!(symbol, "", "no symbol");
    upstream.fetch_async().await
}

#[memoize(skip(upstream), background, ttl = MINUTE, stale_while_revalidate = HOUR)]
fn rate(upstream: &Upstream, currency: &str) -> Result<(u64, String), u64> {
    let request = upstream.fetch()?;
    assert!(currency != "lost" || request != 2, "the rate is lost");
    Ok((request, thread::current().name().unwrap_or("").to_owned()))
}

fn start() -> (Executor, Cache, Upstream) {
    let executor = Executor::default();
    let cache = executor.cache();
    (executor, cache, Upstream::held())
}

#[test]
fn a_run_outlives_every_caller_that_gives_up() {
    let (executor, cache, upstream) = start();
    for _ in 0..5 {
        let call = Call::start(quote(&cache, &upstream, "A"));
        assert_eq!((executor.run(), call.result), (1, None));
    }
    upstream.release();
    assert_eq!(executor.run(), 0);
    assert_eq!(at_once(quote(&cache, &upstream, "A")), Ok(1));
    assert_eq!(upstream.requests(), 1);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn with_no_spawner_a_run_goes_on_in_the_callers_runtime() {
    use std::time::Duration;
    use tokio::time::{sleep, timeout};

    #[memoize(cache = cache, skip(cache, upstream), background)]
    async fn slow(cache: &Cache, upstream: &Upstream) -> Reply {
        let reply = upstream.fetch();
        sleep(Duration::from_millis(300)).await;
        reply
    }
    let (cache, upstream) = (patient().build(), Upstream::default());
    let call = || timeout(Duration::from_millis(200), slow(&cache, &upstream));
    assert!(call().await.is_err());
    assert_eq!((call().await, call().await), (Ok(Ok(1)), Ok(Ok(1))));
    assert_eq!(upstream.requests(), 1);
}

#[test]
fn with_nowhere_to_spawn_it_runs_in_the_caller_and_that_is_logged_once() {
    #[memoize(cache = cache, skip(cache), background)]
    async fn homeless(cache: &Cache, key: u32) -> u32 {
        key
    }
    let (cache, warnings) = (patient().build(), || warnings_with("::homeless"));
    assert_eq!(warnings(), 0);
    for key in [1, 2, 1] {
        assert_eq!(at_once(homeless(&cache, key)), key);
    }
    assert_eq!((warnings(), cache.stats().hits), (1, 1));
}

#[test]
fn the_caller_and_its_waiters_get_what_the_spawned_run_returns() {
    let (executor, cache, upstream) = start();
    let mut calls = [(); 3].map(|()| Call::start(quote(&cache, &upstream, "A")));
    upstream.release();
    upstream.set_failing(true);
    assert_eq!((settle(&mut calls), upstream.requests()), (vec![], 0));
    executor.run();
    assert_eq!(settle(&mut calls), [Err(1)]);
    upstream.set_failing(false);
    executor.run();
    assert_eq!(settle(&mut calls), [Err(1), Ok(2), Ok(2)]);
}

#[test]
fn a_panic_in_a_spawned_run_reaches_its_caller() {
    let (executor, cache, upstream) = start();
    let call = Call::start(quote(&cache, &upstream, ""));
    assert_eq!(executor.run(), 0);
    let panic = catch_unwind(AssertUnwindSafe(|| call.finish())).unwrap_err();
    assert!(
        panic
            .downcast_ref::<String>()
            .unwrap()
            .contains("no symbol")
    );
}

#[test]
fn the_caller_finishes_a_run_that_its_executor_dropped() {
    for was_polled in [false, true] {
        let (executor, cache, upstream) = start();
        let call = Call::start(quote(&cache, &upstream, "A"));
        if was_polled {
            executor.run();
        }
        executor.shut_down();
        upstream.release();
        assert_eq!(call.finish(), Ok(1));
    }
}

#[test]
fn a_spawned_run_inside_its_own_keys_is_neither_waited_for_nor_kept() {
    #[memoize(cache = cache, skip(cache, depth), background)]
    async fn deepest(cache: &Arc<Cache>, depth: u8) -> u8 {
        match depth {
            0 => deeper(cache).await + 1,
            _ => 0,
        }
    }
    fn deeper(cache: &Arc<Cache>) -> Pin<Box<dyn Future<Output = u8> + Send + '_>> {
        Box::pin(deepest(cache, 1))
    }
    let (executor, cache, _) = start();
    let cache = Arc::new(cache);
    let call = Call::start(deepest(&cache, 0));
    assert!((0..5).any(|_| executor.run() == 0));
    assert_eq!((call.finish(), at_once(deepest(&cache, 0))), (1, 1));
}

#[test]
fn a_spawner_that_panics_fails_no_call() {
    let cache = patient().spawner(|_| panic!("no runtime")).build();
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    let call = || at_once(sandbox.run_async(quote(&cache, &upstream, "A")));
    assert_eq!(call(), Ok(1));
    sandbox.advance(MINUTE);
    assert_eq!(call(), Ok(1));
    sandbox.advance(HOUR);
    assert_eq!(call(), Ok(2));
}

#[test]
fn a_caller_depends_on_what_a_spawned_run_read() {
    #[memoize(cache = cache, skip(cache, upstream))]
    async fn portfolio(cache: &Cache, upstream: &Upstream) -> Reply {
        quote(cache, upstream, "A").await
    }
    let ((executor, cache, upstream), sandbox) = (start(), Sandbox::new());
    upstream.release();
    let call = || {
        let call = Call::start(sandbox.run_async(portfolio(&cache, &upstream)));
        executor.run();
        call.finish()
    };
    assert_eq!([call(), call()], [Ok(1); 2]);
    let entry = sandbox.run(|| quote_entry(&cache, &upstream, "A"));
    entry.invalidate().unwrap();
    assert_eq!(call(), Ok(2));
    sandbox.advance(MINUTE);
    assert_eq!([call(), call()], [Ok(2), Ok(3)]);
}

/// Leaves a stale `Ok(1)`, whose revalidation is spawned and held.
fn revalidating() -> (Executor, Cache, Upstream, Sandbox) {
    let ((executor, cache, upstream), sandbox) = (start(), Sandbox::new());
    let call = || Call::start(sandbox.run_async(quote(&cache, &upstream, "A")));
    drop(call());
    upstream.release();
    executor.run();
    upstream.hold();
    sandbox.advance(MINUTE);
    for _ in 0..10 {
        assert_eq!((call().finish(), executor.run()), (Ok(1), 1));
    }
    (executor, cache, upstream, sandbox)
}

#[test]
fn no_future_waits_for_a_revalidation() {
    let (executor, cache, upstream, sandbox) = revalidating();
    upstream.release();
    executor.run();
    assert_eq!(
        sandbox.run(|| at_once(quote(&cache, &upstream, "A"))),
        Ok(2)
    );
    let stats = sandbox.stats();
    assert_eq!((stats.stale_hits, stats.waits), (10, 0));
}

#[test]
fn a_revalidation_that_fails_unseen_is_retried_after_a_pause() {
    let (executor, cache, upstream, sandbox) = revalidating();
    upstream.set_failing(true);
    upstream.release();
    executor.run();
    for requests in [2, 3] {
        for _ in 0..5 {
            assert_eq!(
                sandbox.run(|| at_once(quote(&cache, &upstream, "A"))),
                Ok(1)
            );
            executor.run();
        }
        assert_eq!(upstream.requests(), requests);
        sandbox.advance(SECOND);
    }
}

#[test]
fn a_spawned_revalidation_is_dropped_when_its_entry_is_invalidated_or_set() {
    for set in [None, Some(Ok(100))] {
        let (executor, cache, upstream, sandbox) = revalidating();
        let entry = sandbox.run(|| quote_entry(&cache, &upstream, "A"));
        match set {
            Some(reply) => entry.set(reply).unwrap(),
            None => assert!(entry.invalidate().unwrap()),
        }
        upstream.release();
        assert_eq!((executor.run(), entry.peek()), (0, set));
    }
}

#[test]
fn a_sync_body_revalidates_on_a_thread_of_the_caches() {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    let call = || sandbox.run(|| rate(&upstream, "EUR")).unwrap();
    let first = call();
    assert_eq!(first.1, thread::current().name().unwrap());
    sandbox.advance(MINUTE);
    upstream.hold();
    for _ in 0..10 {
        assert_eq!(call(), first);
    }
    upstream.release();
    eventually(|| call() != first);
    assert_eq!(call(), (2, "cachey-background".to_owned()));
}

#[test]
fn a_thread_waits_for_the_revalidation_it_began_once_the_old_value_is_gone() {
    const KEYS: u64 = 40;
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    let call = |key: u64| sandbox.run(|| rate(&upstream, &key.to_string())).unwrap().0;
    (1..=KEYS).for_each(|key| assert_eq!(call(key), key));
    sandbox.advance(MINUTE);
    upstream.hold();
    // There are more of them than threads, so the last has not begun.
    (1..=KEYS).for_each(|key| assert_eq!(call(key), key));
    sandbox.advance(HOUR);
    thread::scope(|scope| {
        scope.spawn(|| {
            eventually(|| sandbox.stats().waits == 1);
            upstream.release();
        });
        assert!(call(KEYS) > KEYS);
    });
    eventually(|| sandbox.stats().misses >= 2 * KEYS);
    assert_eq!(sandbox.stats().misses, 2 * KEYS);
}

#[test]
fn a_panic_in_a_revalidation_reaches_no_caller() {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    let call = || sandbox.run(|| rate(&upstream, "lost")).unwrap().0;
    assert_eq!(call(), 1);
    sandbox.advance(MINUTE);
    eventually(|| call() == 3);
}

#[test]
fn a_method_revalidates_with_copies_of_its_receiver_and_slices() {
    #[derive(Clone)]
    struct Client(Upstream);

    impl Client {
        #[memoize(skip(self), background, ttl = MINUTE, stale_while_revalidate = HOUR)]
        fn total(&self, parts: &[u64], extra: u64) -> Reply {
            Ok(self.0.fetch()? + parts.iter().sum::<u64>() + extra)
        }
    }
    let (sandbox, client) = (Sandbox::new(), Client(Upstream::default()));
    let call = || sandbox.run(|| client.total(&[10, 20], 100));
    assert_eq!(call(), Ok(131));
    sandbox.advance(MINUTE);
    assert_eq!(call(), Ok(131));
    eventually(|| call() == Ok(132));
}
