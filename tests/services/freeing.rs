//! `Cache::remove_expired`.

use std::sync::Arc;
use std::time::Duration;

use cachey::{GLOBAL, Sandbox, memoize};

use crate::support::{HOUR, MINUTE, SECOND};

/// What memory holds once `time` has passed and the expired results are gone.
fn entries_after(sandbox: &Sandbox, time: Duration) -> u64 {
    sandbox.advance(time);
    sandbox.run(|| GLOBAL.remove_expired());
    sandbox.stats().entries
}

#[test]
fn every_expired_value_is_dropped_and_no_other() {
    #[memoize(skip(value), ttl = ttl)]
    fn hold(value: &Arc<u8>, _id: u64, ttl: Duration) -> Arc<u8> {
        Arc::clone(value)
    }
    let (sandbox, value) = (Sandbox::new(), Arc::new(0));
    for id in 0..500 {
        sandbox.run(|| [MINUTE, HOUR].map(|ttl| hold(&value, id, ttl)));
    }
    assert_eq!(entries_after(&sandbox, MINUTE / 2), 1000);
    assert_eq!(entries_after(&sandbox, MINUTE), 500);
    assert_eq!(Arc::strong_count(&value), 501);
    assert_eq!(entries_after(&sandbox, HOUR), 0);
    assert_eq!(Arc::strong_count(&value), 1);
    assert_eq!(sandbox.stats().expirations, 1000);
}

#[test]
fn a_result_in_use_stays_and_an_idle_one_goes() {
    #[memoize(idle = MINUTE)]
    fn session(user: u8) -> u8 {
        user
    }
    let sandbox = Sandbox::new();
    sandbox.run(|| [1, 2, 3].map(session));
    sandbox.advance(40 * SECOND);
    sandbox.run(|| session(1));
    assert_eq!(entries_after(&sandbox, 40 * SECOND), 1);
    assert_eq!(entries_after(&sandbox, 40 * SECOND), 0);
}

#[test]
fn a_value_stays_while_it_can_stand_in_for_an_error() {
    #[memoize(skip(reply), ttl = MINUTE, stale_if_error = HOUR)]
    fn page(reply: Result<u8, ()>) -> Result<u8, ()> {
        reply
    }
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(|| page(Ok(1))), Ok(1));
    assert_eq!(entries_after(&sandbox, 2 * MINUTE), 1);
    assert_eq!(sandbox.run(|| page(Err(()))), Ok(1));
    assert_eq!(entries_after(&sandbox, HOUR), 0);
}
