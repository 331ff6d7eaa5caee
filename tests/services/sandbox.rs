//! `Sandbox`.

use std::sync::Barrier;
use std::thread;

use cachey::{Cache, CallContext, Sandbox, memoize};

use crate::support::{HOUR, MINUTE};

#[memoize(cache = cache, skip(cache, mock), ttl = MINUTE)]
fn price(cache: &Cache, mock: &dyn Fn() -> u32) -> u32 {
    mock()
}

#[test]
fn parallel_tests_each_get_their_own_mocks_result() {
    let (cache, both) = (Cache::new(1 << 20), Barrier::new(2));
    let test = |answer| {
        // Both bodies must be running at once, so neither can have waited for the other.
        let mock = || {
            both.wait();
            answer
        };
        let results = Sandbox::new().run(|| [price(&cache, &mock), price(&cache, &|| 0)]);
        assert_eq!(results, [answer; 2]);
    };
    thread::scope(|scope| {
        scope.spawn(|| test(1));
        test(2);
    });
}

#[test]
fn nothing_passes_between_a_sandbox_and_the_real_cache() {
    let (cache, sandbox) = (Cache::new(1 << 20), Sandbox::new());
    assert_eq!([price(&cache, &|| 1), price(&cache, &|| 0)], [1, 1]);
    let real = cache.stats();
    sandbox.run(|| {
        assert_eq!([price(&cache, &|| 2), price(&cache, &|| 0)], [2, 2]);
        assert_eq!(Sandbox::new().run(|| price(&cache, &|| 3)), 3);
        assert_eq!(cache.stats(), sandbox.stats());
        assert_eq!(cache.invalidate_function("sandbox::price").unwrap(), 1);
        cache.clear();
    });
    sandbox.advance(HOUR);
    assert_eq!(cache.stats(), real);
    assert_eq!(price(&cache, &|| 0), 1);
    assert_eq!((sandbox.stats().hits, sandbox.stats().misses), (1, 1));
}

#[test]
fn two_caches_stay_apart_inside_and_are_counted_together() {
    let (one, other, sandbox) = (Cache::new(1 << 20), Cache::new(1 << 20), Sandbox::new());
    let results = sandbox.run(|| [price(&one, &|| 1), price(&other, &|| 2)]);
    assert_eq!((results, sandbox.stats().misses), ([1, 2], 2));
}

#[test]
fn its_clock_moves_only_when_advanced() {
    const INSTANT: std::time::Duration = std::time::Duration::from_nanos(1);

    #[memoize(skip(answer), ttl = INSTANT)]
    fn fleeting(answer: u32) -> u32 {
        answer
    }
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(|| [1, 2].map(fleeting)), [1, 1]);
    sandbox.advance(INSTANT);
    assert_eq!(sandbox.run(|| fleeting(3)), 3);
}

#[test]
fn a_call_context_carries_it_to_another_thread() {
    let cache = Cache::new(1 << 20);
    Sandbox::new().run(|| {
        assert_eq!(price(&cache, &|| 1), 1);
        let context = CallContext::current();
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!(context.run(|| price(&cache, &|| 2)), 1));
            scope.spawn(|| assert_eq!(price(&cache, &|| 3), 3));
        });
    });
}

#[tokio::test]
async fn tasks_on_one_thread_keep_to_their_own_sandboxes() {
    #[memoize(skip(answer))]
    async fn stock(answer: u32) -> u32 {
        tokio::task::yield_now().await;
        answer
    }
    let test = |answer| {
        let calls = async move { [stock(answer).await, stock(0).await] };
        tokio::spawn(Sandbox::new().run_async(calls))
    };
    let (one, other) = tokio::try_join!(test(1), test(2)).unwrap();
    assert_eq!((one, other), ([1, 1], [2, 2]));
}

#[test]
fn a_lazy_stage_runs_in_the_sandbox_that_asks_for_it() {
    #[memoize(lazy)]
    fn double(number: u32) -> u32 {
        number * 2
    }
    for _ in 0..2 {
        let sandbox = Sandbox::new();
        let get = || *double(21).get();
        assert_eq!(sandbox.run(|| [get(), get()]), [42; 2]);
        assert_eq!((sandbox.stats().misses, sandbox.stats().hits), (1, 1));
    }
}
