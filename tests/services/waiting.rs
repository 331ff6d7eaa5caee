//! Many callers of one key, whose run is slow or fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use cachey::{Cache, memoize};
use rayon::prelude::*;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::support::{Call, SECOND, eventually, patient, settle};
use crate::upstream::{Reply, Upstream};

const CALLERS: u64 = 50;
/// Past a waiter's first patience and its next look. A longer run meets only more such looks.
const SLOW: Duration = Duration::from_millis(2300);

#[memoize(cache = cache, skip(cache, upstream), cache_if = |_| !refuses)]
fn fetch(cache: &Cache, upstream: &Upstream, refuses: bool) -> Reply {
    upstream.fetch()
}

#[memoize(cache = cache, skip(cache, upstream), cache_if = |_| !refuses)]
async fn fetch_async(cache: &Cache, upstream: &Upstream, refuses: bool) -> Reply {
    upstream.fetch_async().await
}

#[test]
fn no_thread_waits_through_more_than_two_runs_that_fail_or_are_refused() {
    for refuses in [false, true] {
        let (cache, upstream) = (patient().build(), Upstream::held());
        upstream.set_failing(!refuses);
        thread::scope(|scope| {
            for _ in 0..CALLERS {
                scope.spawn(|| assert_eq!(fetch(&cache, &upstream, refuses).is_ok(), refuses));
            }
            eventually(|| cache.stats().waits == CALLERS - 1);
            for runs in [1, 2] {
                upstream.await_requests(runs);
                assert_eq!(upstream.requests(), runs);
                upstream.hold();
            }
            upstream.await_requests(CALLERS);
            upstream.release();
        });
        assert_eq!(upstream.requests(), CALLERS);
    }
}

#[test]
fn no_future_waits_through_more_than_two_runs_that_fail_or_are_refused() {
    for refuses in [false, true] {
        let (cache, upstream) = (patient().build(), Upstream::held());
        upstream.set_failing(!refuses);
        let call = |_| Call::start(fetch_async(&cache, &upstream, refuses));
        let mut calls: Vec<_> = (0..CALLERS).map(call).collect();
        for runs in [1, 2, CALLERS] {
            assert_eq!(upstream.requests(), runs);
            upstream.hold();
            assert_eq!(settle(&mut calls).len() as u64, runs);
        }
    }
}

#[test]
fn after_one_failure_the_waiters_share_the_next_run() {
    let (cache, upstream) = (patient().build(), Upstream::held());
    let call = |_| Call::start(fetch_async(&cache, &upstream, false));
    let mut calls: Vec<_> = (0..CALLERS).map(call).collect();
    upstream.set_failing(true);
    upstream.hold();
    assert_eq!(settle(&mut calls), [Err(1)]);
    upstream.set_failing(false);
    upstream.release();
    assert_eq!(settle(&mut calls)[1..], [Ok(2); CALLERS as usize - 1]);
}

#[tokio::test(start_paused = true)]
async fn one_failure_makes_few_requests_miss_their_deadline() {
    #[memoize(cache = cache, skip(cache, upstream))]
    async fn slow(cache: &Cache, upstream: &Upstream) -> Reply {
        let request = upstream.fetch()?;
        sleep(Duration::from_millis(600)).await;
        if request == 1 { Err(1) } else { Ok(request) }
    }
    let (cache, upstream) = (Arc::new(patient().build()), Upstream::default());
    let mut requests = JoinSet::new();
    for _ in 0..200 {
        let (shared, upstream) = (Arc::clone(&cache), upstream.clone());
        requests.spawn(async move { timeout(SECOND, slow(&shared, &upstream)).await });
        sleep(Duration::from_millis(70)).await;
        if cache.stats().entries == 0 {
            // The cache tells one burst of arrivals from the next by the real clock.
            thread::sleep(Duration::from_millis(30));
        }
    }
    let outcomes = requests.join_all().await;
    let late = outcomes.iter().filter(|outcome| outcome.is_err()).count();
    assert!(late <= 4, "{late} timed out");
    assert_eq!(upstream.requests(), 2);
}

#[test]
fn threads_share_a_slow_first_call() {
    let (cache, upstream) = (Cache::new(1 << 20), Upstream::held());
    thread::scope(|scope| {
        for _ in 0..CALLERS {
            scope.spawn(|| assert_eq!(fetch(&cache, &upstream, false), Ok(1)));
        }
        eventually(|| cache.stats().waits == CALLERS - 1);
        thread::sleep(SLOW);
        upstream.release();
    });
    assert_eq!(upstream.requests(), 1);
}

#[test]
fn futures_share_a_slow_first_call() {
    let (cache, upstream) = (Cache::new(1 << 20), Upstream::held());
    let call = |_| Call::start(fetch_async(&cache, &upstream, false));
    let (mut calls, start): (Vec<_>, _) = ((0..CALLERS).map(call).collect(), Instant::now());
    eventually(|| !settle(&mut calls).is_empty() || start.elapsed() > SLOW);
    upstream.release();
    assert_eq!(settle(&mut calls), [Ok(1); CALLERS as usize]);
}

/// Other systems do not say whether a thread is using the processor.
#[cfg(target_os = "linux")]
#[test]
fn pool_workers_share_a_slow_first_call_that_computes() {
    #[memoize(cache = cache, skip(cache, runs))]
    fn compute(cache: &Cache, runs: &AtomicU64) -> u64 {
        let (run, start) = (runs.fetch_add(1, SeqCst), Instant::now());
        while start.elapsed() < SLOW {
            std::hint::spin_loop();
        }
        run
    }
    let (cache, runs) = (Cache::new(1 << 20), AtomicU64::new(0));
    assert_eq!(pool().broadcast(|_| compute(&cache, &runs)), [0; 8]);
}

#[test]
fn pool_workers_finish_when_the_run_they_wait_for_needs_the_pool() {
    #[memoize(cache = cache, skip(cache, runs))]
    fn total(cache: &Cache, runs: &AtomicU64, key: u64) -> u64 {
        runs.fetch_add(1, SeqCst);
        let part = |part| {
            thread::sleep(Duration::from_micros(200));
            key * part
        };
        (0..64_u64).into_par_iter().map(part).sum()
    }
    let (cache, runs) = (Cache::new(1 << 20), AtomicU64::new(0));
    let call = |call| total(&cache, &runs, call % 2 + 1);
    let sum: u64 = pool().install(|| (0..64_u64).into_par_iter().map(call).sum());
    assert_eq!(sum, 32 * 3 * (0..64).sum::<u64>());
    assert!(runs.into_inner() < 64);
}

fn pool() -> rayon::ThreadPool {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(8);
    builder.build().unwrap()
}

#[test]
fn a_parent_that_joins_calls_of_one_slow_key_costs_that_calls_time() {
    const RUN: Duration = Duration::from_millis(50);

    #[memoize(cache = cache, skip(cache, upstream))]
    async fn parent(cache: &Cache, upstream: &Upstream) -> bool {
        let call = || fetch_async(cache, upstream, false);
        tokio::try_join!(call(), call(), call(), call()).is_ok()
    }
    let (cache, upstream) = (patient().build(), Upstream::held());
    let first = Call::start(parent(&cache, &upstream));
    thread::sleep(RUN);
    upstream.release();
    assert!(first.finish());

    let before = cache.stats().time_saved;
    assert!(Call::start(parent(&cache, &upstream)).finish());
    assert!(cache.stats().time_saved - before >= RUN);
    assert_eq!(upstream.requests(), 1);
}
