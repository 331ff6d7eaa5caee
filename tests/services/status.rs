//! `with_status`, and a `stale_if_error` that is chosen from the error.

use std::time::Duration;

use cachey::{Sandbox, Status, Tier, memoize, with_status, with_status_async};

use crate::support::{Call, HOUR, MINUTE, SECOND, at_once, patient};
use crate::upstream::{Reply, Upstream};

const RAN: (bool, bool, Option<Tier>) = (false, false, None);
const FRESH: (bool, bool, Option<Tier>) = (true, false, Some(Tier::Memory));
const STALE: (bool, bool, Option<Tier>) = (true, true, Some(Tier::Memory));

fn parts<T>((_, status): (T, Status)) -> (bool, bool, Option<Tier>) {
    (status.is_hit(), status.is_stale(), status.tier())
}

#[memoize]
fn square(n: u64) -> u64 {
    n * n
}

#[memoize(skip(upstream), ttl = MINUTE, stale_if_error = HOUR)]
async fn price(upstream: &Upstream) -> Reply {
    upstream.fetch_async().await
}

#[test]
fn the_status_is_that_of_the_first_call_and_not_of_those_inside_or_after_it() {
    #[memoize]
    fn sum(n: u64) -> u64 {
        square(n) + square(n)
    }
    Sandbox::new().run(|| {
        assert_eq!(parts(with_status(|| square(2))), RAN);
        assert_eq!(parts(with_status(|| (square(2), square(3)))), FRESH);
        assert_eq!(parts(with_status(|| (sum(2), square(2)))), RAN);
        assert_eq!(parts(with_status(|| with_status(|| sum(2)))), FRESH);
        assert_eq!(
            parts(with_status(|| (cachey::bypass(|| sum(2)), sum(2)))),
            RAN
        );
        assert_eq!(parts(with_status(|| ())), RAN);
    });
}

#[test]
fn a_status_inside_a_recursion_leaves_its_results_and_counts_alone() {
    #[memoize(cache = cache, skip(cache))]
    fn hits_below(cache: &cachey::Cache, n: u64) -> u64 {
        let Some(below) = n.checked_sub(1) else {
            return 0;
        };
        let ask = || with_status(|| hits_below(cache, below));
        let ((_, first), (hits, second)) = (ask(), ask());
        hits + u64::from(!first.is_hit() && second.is_hit())
    }
    let cache = patient().build();
    assert_eq!(hits_below(&cache, 5), 5);
    assert_eq!((cache.stats().hits, cache.stats().misses), (5, 6));
}

#[test]
fn a_future_says_whether_it_ran_waited_or_was_stale() {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::held());
    let call = || sandbox.run_async(with_status_async(price(&upstream)));
    let (leader, waiter) = (Call::start(call()), Call::start(call()));
    upstream.release();
    assert_eq!([leader.finish(), waiter.finish()].map(parts), [RAN, FRESH]);
    sandbox.advance(MINUTE);
    upstream.set_failing(true);
    assert_eq!([at_once(call()), at_once(call())].map(parts), [STALE; 2]);
}

#[cfg(feature = "disk")]
#[test]
fn a_stored_hit_names_its_tier() {
    #[memoize(cache = cache, skip(cache), persist)]
    fn answer(cache: &cachey::Cache) -> u64 {
        42
    }
    let folder = tempfile::tempdir().unwrap();
    let disk = || cachey::Disk::open(folder.path(), 1 << 24).unwrap();
    let [first, second] = [(); 2].map(|()| patient().disk(disk()).build());
    let tiers = [&first, &second, &second].map(|cache| with_status(|| answer(cache)).1.tier());
    assert_eq!(tiers, [None, Some(Tier::Disk), Some(Tier::Memory)]);
}

fn unless_forbidden(code: u16) -> Duration {
    if code == 403 { Duration::ZERO } else { HOUR }
}

#[test]
fn an_error_chooses_whether_the_stale_value_hides_it() {
    #[memoize(skip(reply), ttl = MINUTE, stale_if_error = |code| unless_forbidden(*code))]
    fn page(reply: Result<u32, u16>) -> Result<u32, u16> {
        reply
    }
    let sandbox = Sandbox::new();
    sandbox.run(|| {
        assert_eq!(page(Ok(1)), Ok(1));
        sandbox.advance(MINUTE);
        assert_eq!([page(Err(403)), page(Err(504))], [Err(403), Ok(1)]);
        sandbox.advance(SECOND);
        assert_eq!(page(Err(403)), Err(403));
        sandbox.advance(HOUR);
        assert_eq!([page(Err(504)), page(Ok(2))], [Err(504), Ok(2)]);
    });
}

#[test]
fn an_error_that_is_let_through_is_kept_under_error_ttl() {
    #[memoize(
        skip(reply),
        ttl = MINUTE,
        error_ttl = SECOND,
        stale_if_error = |code| unless_forbidden(*code),
    )]
    async fn page(reply: Result<u32, u16>) -> Result<u32, u16> {
        reply
    }
    let sandbox = Sandbox::new();
    let call = |reply| at_once(sandbox.run_async(page(reply)));
    assert_eq!(call(Ok(1)), Ok(1));
    sandbox.advance(MINUTE);
    assert_eq!([call(Err(403)), call(Ok(2))], [Err(403); 2]);
}
