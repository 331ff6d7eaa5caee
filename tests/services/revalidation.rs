//! Revalidations that hang, are cut short or need their caller's runtime.

use cachey::{Cache, Sandbox, memoize};

use crate::support::{Call, Executor, HOUR, MINUTE, SECOND, at_once, eventually};
use crate::upstream::{Reply, Upstream};

#[memoize(skip(upstream), background, ttl = MINUTE, stale_while_revalidate = HOUR)]
fn rate(upstream: &Upstream, currency: u32) -> Reply {
    upstream.fetch()
}

#[test]
fn a_revalidation_that_never_returns_is_overtaken_within_30_seconds() {
    let (sandbox, hung, healthy) = (Sandbox::new(), Upstream::default(), Upstream::default());
    (0..9).for_each(|_| assert!(healthy.fetch().is_ok()));
    sandbox.run(|| {
        assert_eq!(rate(&hung, 0), Ok(1));
        hung.hold();
        sandbox.advance(MINUTE);
        assert_eq!(rate(&hung, 0), Ok(1));
        hung.await_requests(2);
        sandbox.advance(10 * SECOND);
        assert_eq!((rate(&healthy, 0), healthy.requests()), (Ok(1), 9));
        sandbox.advance(19 * SECOND);
        eventually(|| rate(&healthy, 0) == Ok(10));
    });
    assert_eq!(healthy.requests(), 10);
    hung.release();
}

#[test]
fn hung_revalidations_hold_up_no_other_function() {
    #[memoize(skip(upstream), background, ttl = MINUTE, stale_while_revalidate = HOUR)]
    fn weather(upstream: &Upstream) -> Reply {
        upstream.fetch()
    }
    let (sandbox, hung, healthy) = (Sandbox::new(), Upstream::default(), Upstream::default());
    sandbox.run(|| {
        let ask_all = || (0..40).for_each(|currency| assert!(rate(&hung, currency).is_ok()));
        ask_all();
        assert_eq!(weather(&healthy), Ok(1));
        hung.hold();
        sandbox.advance(MINUTE);
        ask_all();
        hung.await_requests(40 + 32);
        eventually(|| weather(&healthy) == Ok(2));
    });
    hung.release();
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn a_sync_revalidation_has_its_callers_runtime() {
    #[memoize(skip(upstream), background, ttl = MINUTE, stale_while_revalidate = HOUR)]
    fn blocking(upstream: &Upstream) -> Reply {
        drop(tokio::runtime::Handle::current());
        upstream.fetch()
    }
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    sandbox.run(|| {
        assert_eq!(blocking(&upstream), Ok(1));
        sandbox.advance(MINUTE);
        eventually(|| blocking(&upstream) == Ok(2));
    });
}

#[test]
fn an_async_background_function_can_call_itself() {
    #[memoize(cache = cache, skip(cache), background)]
    async fn spell(cache: &'static Cache, word: &str, times: u32) -> String {
        match times {
            0 => String::new(),
            _ => Box::pin(spell(cache, word, times - 1)).await + word,
        }
    }
    let executor = Executor::default();
    let cache: &'static Cache = Box::leak(Box::new(executor.cache()));
    let call = Call::start(spell(cache, "ab", 3));
    while executor.run() > 0 {}
    assert_eq!(call.finish(), "ababab");
    assert_eq!(at_once(spell(cache, "ab", 2)), "abab");
}

/// Each new cache stands for another process.
#[cfg(feature = "disk")]
mod stored {
    use cachey::Disk;
    use futures_lite::future::block_on;
    use tempfile::{TempDir, tempdir};

    use super::*;
    use crate::support::patient;

    fn on(folder: &TempDir) -> cachey::Builder {
        patient().disk(Disk::open(folder.path(), 1 << 24).unwrap())
    }

    /// The first answer is stale at once.
    #[memoize(
        cache = cache,
        skip(cache, upstream),
        persist,
        background,
        ttl = |request| HOUR * u32::from(*request > 1),
        stale_while_revalidate = HOUR,
    )]
    async fn release(cache: &Cache, upstream: &Upstream) -> Reply {
        upstream.fetch()
    }

    /// A program that exits before anything that it spawned has run.
    fn short_program(folder: &TempDir, upstream: &Upstream) -> Reply {
        block_on(release(&on(folder).spawner(drop).build(), upstream))
    }

    #[test]
    fn a_program_that_exits_before_its_revalidation_gets_a_new_value_next_time() {
        let (folder, upstream) = (tempdir().unwrap(), Upstream::default());
        let runs = [(); 4].map(|()| short_program(&folder, &upstream));
        assert_eq!(runs, [1, 1, 2, 2].map(Ok));
    }

    #[test]
    fn it_keeps_the_stale_value_if_that_revalidation_fails() {
        let (folder, upstream) = (tempdir().unwrap(), Upstream::default());
        assert_eq!(short_program(&folder, &upstream), Ok(1));
        upstream.set_failing(true);
        let runs = [(); 2].map(|()| short_program(&folder, &upstream));
        assert_eq!((runs, upstream.requests()), ([Ok(1); 2], 2));
    }

    #[test]
    fn no_caller_gets_the_old_value_after_a_new_one_that_was_refused() {
        #[memoize(
            cache = cache,
            skip(cache, upstream),
            persist,
            ttl = std::time::Duration::ZERO,
            stale_while_revalidate = HOUR,
            cache_if = |request| *request == 1,
        )]
        async fn headline(cache: &Cache, upstream: &Upstream, round: u32) -> Reply {
            upstream.fetch()
        }
        let folder = tempdir().unwrap();
        let cache = on(&folder).build();
        for round in 0..20 {
            let upstream = Upstream::default();
            let answers = [(); 4].map(|()| block_on(headline(&cache, &upstream, round)));
            assert_eq!(answers, [1, 2, 3, 4].map(Ok));
        }
    }
}
