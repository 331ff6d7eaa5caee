//! A `ttl` that is chosen from the value, and `idle`.

use std::sync::Arc;

use cachey::{Sandbox, memoize};

use crate::support::{HOUR, MINUTE, SECOND, at_once, eventually};
use crate::upstream::{Reply, Upstream};

/// The nth answer lasts n minutes.
#[memoize(skip(upstream), ttl = |request| MINUTE * *request as u32, entry = token_entry)]
fn token(upstream: &Upstream) -> Reply {
    upstream.fetch()
}

#[memoize(skip(upstream), ttl = |request| MINUTE * *request as u32)]
async fn token_async(upstream: &Upstream) -> Reply {
    upstream.fetch_async().await
}

#[memoize(skip(upstream), ttl = HOUR, idle = MINUTE, entry = session_entry)]
fn session(upstream: &Upstream) -> Reply {
    upstream.fetch()
}

#[test]
fn each_value_chooses_its_ttl() {
    let forms: [fn(&Upstream) -> Reply; 2] = [token, |upstream| at_once(token_async(upstream))];
    for call in forms {
        let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
        for request in 1..4 {
            assert_eq!(sandbox.run(|| call(&upstream)), Ok(request));
            sandbox.advance(MINUTE * request as u32 - SECOND);
            assert_eq!(sandbox.run(|| call(&upstream)), Ok(request));
            sandbox.advance(SECOND);
        }
    }
}

#[test]
fn a_value_that_is_set_chooses_its_ttl() {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    sandbox.run(|| {
        token_entry(&upstream).set(Ok(60)).unwrap();
        sandbox.advance(HOUR - SECOND);
        assert_eq!(token(&upstream), Ok(60));
        sandbox.advance(SECOND);
        assert_eq!(token(&upstream), Ok(1));
    });
}

#[test]
fn a_ttl_that_panics_fails_no_call_and_stores_nothing() {
    #[memoize(skip(upstream), ttl = |request| SECOND - MINUTE * *request as u32)]
    fn overdue(upstream: &Upstream) -> Reply {
        upstream.fetch()
    }
    let upstream = Upstream::default();
    let replies = Sandbox::new().run(|| [overdue(&upstream), overdue(&upstream)]);
    assert_eq!(replies, [Ok(1), Ok(2)]);
}

#[test]
fn a_result_expires_once_it_goes_unused_and_a_peek_is_no_use() {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    sandbox.run(|| {
        for _ in 0..5 {
            assert_eq!(session(&upstream), Ok(1));
            sandbox.advance(MINUTE - SECOND);
        }
        assert_eq!(session_entry(&upstream).peek(), Some(Ok(1)));
        sandbox.advance(SECOND);
        assert_eq!(session(&upstream), Ok(2));
    });
}

#[test]
fn use_does_not_keep_a_result_past_its_ttl() {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    sandbox.run(|| {
        for _ in 0..120 {
            assert_eq!(session(&upstream), Ok(1));
            sandbox.advance(MINUTE / 2);
        }
        assert_eq!(session(&upstream), Ok(2));
    });
}

#[test]
fn expired_results_of_an_idle_cache_are_freed_two_with_each_later_store() {
    #[memoize(skip(value), ttl = MINUTE, size = |_| 8)]
    fn brief(key: u32, value: &Arc<()>) -> Arc<()> {
        Arc::clone(value)
    }
    #[memoize]
    fn lasting(key: u32) -> u32 {
        key
    }
    let (sandbox, value) = (Sandbox::new(), Arc::new(()));
    sandbox.run(|| {
        (0..100).for_each(|key| drop(brief(key, &value)));
        sandbox.advance(HOUR);
        assert_eq!(Arc::strong_count(&value), 101);
        (0..50).for_each(|key| assert_eq!(lasting(key), key));
    });
    let stats = sandbox.stats();
    assert_eq!((stats.expirations, stats.entries), (100, 50));
    eventually(|| Arc::strong_count(&value) == 1);
}

#[test]
fn invalidating_an_expired_result_gives_false() {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::default());
    sandbox.run(|| {
        assert_eq!(token(&upstream), Ok(1));
        sandbox.advance(MINUTE);
        assert!(!token_entry(&upstream).invalidate().unwrap());
    });
}
