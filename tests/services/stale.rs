//! `stale_while_revalidate` and `stale_if_error`.

use std::thread;
use std::time::Duration;

use cachey::{GLOBAL, Sandbox, memoize};

use crate::support::{Call, HOUR, MINUTE, SECOND, at_once, settle};
use crate::upstream::{Reply, Upstream};

#[derive(Clone, Copy)]
struct Windows {
    revalidate: Duration,
    error: Duration,
}

const REVALIDATES: Windows = Windows {
    revalidate: HOUR,
    error: Duration::ZERO,
};
const IF_ERROR: Windows = Windows {
    revalidate: Duration::ZERO,
    error: HOUR,
};

#[memoize(
    skip(upstream, windows),
    ttl = MINUTE,
    stale_while_revalidate = windows.revalidate,
    stale_if_error = windows.error,
    entry = price_entry,
)]
async fn price(upstream: &Upstream, windows: Windows) -> Reply {
    cachey::tag(&"prices");
    upstream.fetch_async().await
}

/// A sandbox in which `price` is `Ok(1)`, and has just passed its `ttl`.
struct Shop {
    sandbox: Sandbox,
    upstream: Upstream,
    windows: Windows,
}

impl Shop {
    fn new(windows: Windows) -> Self {
        let shop = Self {
            sandbox: Sandbox::new(),
            upstream: Upstream::default(),
            windows,
        };
        assert_eq!(shop.call().finish(), Ok(1));
        shop.sandbox.advance(MINUTE);
        shop
    }

    fn call(&self) -> Call<'_, Reply> {
        Call::start(self.sandbox.run_async(price(&self.upstream, self.windows)))
    }

    fn entry(&self) -> cachey::Entry<'static, Reply> {
        self.sandbox
            .run(|| price_entry(&self.upstream, self.windows))
    }
}

const INVALIDATIONS: [fn(&Shop); 3] = [
    |shop| assert!(shop.entry().invalidate().unwrap()),
    |shop| {
        shop.sandbox
            .run(|| GLOBAL.invalidate_tag(&"prices").unwrap())
    },
    |shop| {
        let invalidate = || GLOBAL.invalidate_function("stale::price");
        assert_eq!(shop.sandbox.run(invalidate).unwrap(), 1);
    },
];

#[test]
fn one_future_revalidates_and_the_others_get_the_old_value_at_once() {
    let shop = Shop::new(REVALIDATES);
    shop.upstream.hold();
    let first = shop.call();
    for _ in 0..10 {
        assert_eq!(shop.call().finish(), Ok(1));
    }
    shop.upstream.release();
    assert_eq!([first.finish(), shop.call().finish()], [Ok(2); 2]);
    let stats = shop.sandbox.stats();
    assert_eq!(
        (stats.stale_hits, stats.hits, stats.misses, stats.waits),
        (10, 11, 2, 0)
    );
}

#[test]
fn one_thread_revalidates_and_the_others_get_the_old_value_at_once() {
    #[memoize(skip(upstream), ttl = MINUTE, stale_while_revalidate = HOUR)]
    fn rate(upstream: &Upstream) -> Reply {
        upstream.fetch()
    }
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    let call = || sandbox.run(|| rate(&upstream));
    assert_eq!(call(), Ok(1));
    sandbox.advance(MINUTE);
    upstream.hold();
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(call(), Ok(2)));
        upstream.await_requests(2);
        assert_eq!(call(), Ok(1));
        upstream.release();
    });
    assert_eq!(call(), Ok(2));
}

#[test]
fn past_the_window_callers_wait_for_the_new_value() {
    let shop = Shop::new(REVALIDATES);
    shop.upstream.hold();
    let first = shop.call();
    shop.sandbox.advance(HOUR - SECOND);
    assert_eq!(shop.call().finish(), Ok(1));
    shop.sandbox.advance(SECOND);
    let mut calls = [first, shop.call()];
    shop.upstream.release();
    assert_eq!(settle(&mut calls), [Ok(2); 2]);
}

#[test]
fn the_next_call_takes_up_a_revalidation_that_was_cancelled() {
    let shop = Shop::new(REVALIDATES);
    shop.upstream.hold();
    drop(shop.call());
    shop.upstream.release();
    assert_eq!(shop.call().finish(), Ok(3));
}

#[test]
fn only_its_own_caller_sees_a_revalidation_fail() {
    let shop = Shop::new(REVALIDATES);
    shop.upstream.set_failing(true);
    assert_eq!(shop.call().finish(), Err(2));
    assert_eq!(shop.call().finish(), Ok(1));
}

#[test]
fn the_old_value_is_not_served_after_a_newer_one_that_cache_if_refused() {
    #[memoize(
        skip(upstream),
        ttl = MINUTE,
        stale_while_revalidate = HOUR,
        cache_if = |request| *request == 1,
    )]
    async fn listed(upstream: &Upstream) -> Reply {
        upstream.fetch_async().await
    }
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    let call = || Call::start(sandbox.run_async(listed(&upstream)));
    assert_eq!(call().finish(), Ok(1));
    sandbox.advance(MINUTE);
    assert_eq!(call().finish(), Ok(2));
    upstream.hold();
    assert_eq!(settle(&mut [call(), call()]), []);
}

#[test]
fn an_error_is_answered_with_the_old_value_until_the_window_ends() {
    let shop = Shop::new(IF_ERROR);
    shop.upstream.set_failing(true);
    shop.sandbox.advance(HOUR - SECOND / 2);
    assert_eq!(shop.call().finish(), Ok(1));
    shop.sandbox.advance(SECOND / 2);
    assert_eq!(shop.call().finish(), Err(3));
    let stats = shop.sandbox.stats();
    assert_eq!((stats.errors, stats.stale_hits), (2, 1));
}

#[test]
fn retries_are_spaced_out_and_nobody_waits_for_one() {
    let shop = Shop::new(IF_ERROR);
    shop.upstream.set_failing(true);
    for requests in 2..5 {
        for _ in 0..10 {
            assert_eq!(shop.call().finish(), Ok(1));
        }
        assert_eq!(shop.upstream.requests(), requests);
        shop.sandbox.advance(SECOND);
    }
    shop.upstream.hold();
    let retry = shop.call();
    assert_eq!(shop.call().finish(), Ok(1));
    shop.upstream.set_failing(false);
    shop.upstream.release();
    assert_eq!([retry.finish(), shop.call().finish()], [Ok(5); 2]);
}

#[test]
fn every_waiter_for_a_run_that_fails_is_woken_to_the_old_value() {
    let shop = Shop::new(IF_ERROR);
    shop.upstream.hold();
    let calls: Vec<_> = (0..50).map(|_| shop.call()).collect();
    shop.upstream.set_failing(true);
    shop.upstream.hold();
    // The last waiter comes second, so none can rely on another to pass the news on.
    let mut calls = calls.into_iter();
    for call in calls.next().into_iter().chain(calls.rev()) {
        assert_eq!(call.finish(), Ok(1));
    }
    assert_eq!(shop.upstream.requests(), 2);
}

#[test]
fn waiters_do_not_retry_in_turn_when_retries_are_not_spaced() {
    #[memoize(skip(upstream), ttl = MINUTE, stale_if_error = HOUR, error_ttl = Duration::ZERO)]
    async fn eager(upstream: &Upstream) -> Reply {
        upstream.fetch_async().await
    }
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    let call = |_| Call::start(sandbox.run_async(eager(&upstream)));
    assert_eq!(call(0).finish(), Ok(1));
    sandbox.advance(MINUTE);
    upstream.set_failing(true);
    upstream.hold();
    let mut calls: Vec<_> = (0..50).map(call).collect();
    upstream.hold();
    assert_eq!(settle(&mut calls), [Ok(1); 49]);
    assert_eq!(upstream.requests(), 3);
}

#[test]
fn a_stale_value_is_not_peeked_and_does_not_hide_a_refreshs_error() {
    let shop = Shop::new(IF_ERROR);
    shop.upstream.set_failing(true);
    assert_eq!(shop.entry().peek(), None);
    let refresh = cachey::refresh_async(price(&shop.upstream, IF_ERROR));
    assert_eq!(at_once(shop.sandbox.run_async(refresh)), Err(2));
}

#[test]
fn an_invalidated_value_is_never_served_as_stale() {
    for invalidate in INVALIDATIONS {
        for is_during_the_run in [false, true] {
            let shop = Shop::new(Windows {
                revalidate: HOUR,
                error: HOUR,
            });
            shop.upstream.set_failing(true);
            shop.upstream.hold();
            let first = is_during_the_run.then(|| shop.call());
            invalidate(&shop);
            let mut calls = [first.unwrap_or_else(|| shop.call()), shop.call()];
            shop.upstream.release();
            assert_eq!(settle(&mut calls), [Err(2), Err(3)]);
        }
    }
}

#[test]
fn a_revalidation_is_dropped_when_its_entry_is_invalidated() {
    for invalidate in INVALIDATIONS {
        let shop = Shop::new(REVALIDATES);
        shop.upstream.hold();
        let revalidation = shop.call();
        invalidate(&shop);
        shop.upstream.release();
        assert_eq!(revalidation.finish(), Ok(2));
        assert_eq!(shop.call().finish(), Ok(3));
    }
}

#[test]
fn a_revalidation_is_dropped_when_its_entry_is_set() {
    let shop = Shop::new(REVALIDATES);
    shop.upstream.hold();
    let revalidation = shop.call();
    shop.entry().set(Ok(100)).unwrap();
    shop.upstream.release();
    assert_eq!(revalidation.finish(), Ok(2));
    assert_eq!(shop.call().finish(), Ok(100));
}

#[test]
fn a_caller_is_no_fresher_than_the_stale_value_that_it_used() {
    #[memoize(skip(upstream))]
    async fn basket(upstream: &Upstream) -> Reply {
        price(upstream, IF_ERROR).await
    }
    #[memoize(skip(upstream), ttl = HOUR)]
    async fn page(upstream: &Upstream) -> Reply {
        basket(upstream).await
    }
    let shop = Shop::new(IF_ERROR);
    let call = || at_once(shop.sandbox.run_async(page(&shop.upstream)));
    shop.upstream.set_failing(true);
    // The first gets it after a failed run, and the second with no run.
    assert_eq!([call(), call()], [Ok(1); 2]);
    shop.upstream.set_failing(false);
    shop.sandbox.advance(SECOND);
    assert_eq!(call(), Ok(3));
}
