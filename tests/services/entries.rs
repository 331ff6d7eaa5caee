//! `Entry::set`, and the async forms.

use std::thread;
use std::time::Duration;

use cachey::{Cache, memoize};

use crate::support::{Call, HOUR, at_once, patient, settle};
use crate::upstream::{Reply, Upstream};

#[memoize(cache = cache, skip(cache, upstream), cache_if = |role| *role != 0, entry = role_entry)]
async fn role(cache: &Cache, upstream: &Upstream, user: u32) -> Reply {
    cachey::tag(&("user", user));
    upstream.fetch_async().await
}

#[memoize(cache = cache, skip(cache, upstream))]
async fn page(cache: &Cache, upstream: &Upstream, user: u32) -> Reply {
    role(cache, upstream, user).await
}

#[test]
fn a_set_replaces_one_result_and_what_was_built_on_it() {
    let (cache, upstream) = (patient().build(), Upstream::default());
    let pages = || [7, 8].map(|user| at_once(page(&cache, &upstream, user)));
    assert_eq!(pages(), [Ok(1), Ok(2)]);
    role_entry(&cache, &upstream, 7).set(Ok(100)).unwrap();
    assert_eq!(pages(), [Ok(100), Ok(2)]);
    assert_eq!((upstream.requests(), cache.stats().misses), (2, 5));
}

#[test]
fn setting_what_would_not_be_stored_removes_the_old_result() {
    for reply in [Err(100), Ok(0)] {
        let (cache, upstream) = (patient().build(), Upstream::default());
        assert_eq!(at_once(page(&cache, &upstream, 7)), Ok(1));
        role_entry(&cache, &upstream, 7).set(reply).unwrap();
        assert_eq!(at_once(page(&cache, &upstream, 7)), Ok(2));
        assert_eq!(cache.stats().errors, 0);
    }
}

#[test]
fn waiters_get_the_value_that_was_set_and_the_earlier_run_stores_nothing() {
    let (cache, upstream) = (patient().build(), Upstream::held());
    let mut calls = [(); 3].map(|()| Call::start(role(&cache, &upstream, 7)));
    let entry = role_entry(&cache, &upstream, 7);
    entry.set(Ok(100)).unwrap();
    assert_eq!(settle(&mut calls), [Ok(100); 2]);
    upstream.release();
    assert_eq!(settle(&mut calls)[0], Ok(1));
    assert_eq!(entry.peek(), Some(Ok(100)));
}

#[test]
fn the_tag_that_the_body_would_have_set_invalidates_a_value_that_was_set() {
    let (cache, upstream) = (patient().build(), Upstream::default());
    role_entry(&cache, &upstream, 7).set(Ok(100)).unwrap();
    assert_eq!(at_once(page(&cache, &upstream, 7)), Ok(100));
    cache.invalidate_tag(&("user", 7_u32)).unwrap();
    assert_eq!(at_once(page(&cache, &upstream, 7)), Ok(1));
}

#[test]
fn a_value_that_is_set_is_worth_what_the_one_it_replaces_cost() {
    const RUN: Duration = Duration::from_millis(20);
    let (cache, upstream) = (patient().build(), Upstream::held());
    let call = Call::start(role(&cache, &upstream, 7));
    thread::sleep(RUN);
    upstream.release();
    assert_eq!(call.finish(), Ok(1));
    role_entry(&cache, &upstream, 7).set(Ok(100)).unwrap();
    assert_eq!(at_once(role(&cache, &upstream, 7)), Ok(100));
    assert!(cache.stats().time_saved >= RUN);
}

#[test]
fn min_cost_does_not_refuse_a_value_that_is_set() {
    let (cache, upstream) = (patient().min_cost(HOUR).build(), Upstream::default());
    role_entry(&cache, &upstream, 7).set(Ok(100)).unwrap();
    assert_eq!(at_once(role(&cache, &upstream, 7)), Ok(100));
}

#[test]
fn a_set_whose_options_borrow_an_argument_invalidates_and_says_why() {
    #[memoize(cache = cache, skip(cache), cache_if = |_| !name.is_empty(), entry = length_entry)]
    fn length(cache: &Cache, name: &str) -> usize {
        name.len()
    }
    let cache = patient().build();
    assert_eq!(length(&cache, "Ada"), 3);
    let entry = length_entry(&cache, "Ada");
    let error = entry.set(100).unwrap_err().to_string();
    assert!(error.contains("uses an argument"), "{error}");
    assert_eq!(entry.peek(), None);
}

#[test]
fn with_no_stored_tier_the_async_forms_end_in_one_poll() {
    let (cache, upstream) = (patient().build(), Upstream::default());
    let (entry, call) = (role_entry(&cache, &upstream, 7), || {
        at_once(page(&cache, &upstream, 7))
    });
    assert_eq!(at_once(entry.peek_async()), None);
    at_once(entry.set_async(Ok(100))).unwrap();
    assert_eq!(at_once(entry.peek_async()), Some(Ok(100)));
    assert_eq!(call(), Ok(100));
    assert!(at_once(entry.invalidate_async()).unwrap());
    assert_eq!(call(), Ok(1));
    at_once(cache.invalidate_tag_async(&("user", 7_u32))).unwrap();
    assert_eq!(call(), Ok(2));
    let removed = at_once(cache.invalidate_function_async("entries::role"));
    assert_eq!((removed.unwrap(), call()), (1, Ok(3)));
}
