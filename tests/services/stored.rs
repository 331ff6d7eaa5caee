//! The options for services with a folder behind them. Each new cache stands for another process.

use std::error::Error as _;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use cachey::{Builder, Cache, Disk, Event, Sandbox, memoize};
use futures_lite::future::block_on;
use tempfile::{TempDir, tempdir};

use crate::support::{HOUR, eventually, patient};
use crate::upstream::{Reply, Upstream};

fn on(folder: &TempDir) -> Builder {
    patient().disk(Disk::open(folder.path(), 1 << 24).unwrap())
}

#[memoize(cache = cache, skip(cache, upstream), persist, error_ttl = HOUR, entry = account_entry)]
fn account(cache: &Cache, upstream: &Upstream) -> Reply {
    cachey::tag(&"accounts");
    upstream.fetch()
}

/// Only the second answer is fresh for any time.
fn ttl_of(request: u64) -> Duration {
    HOUR * u32::from(request == 2)
}

#[memoize(
    cache = cache,
    skip(cache, upstream),
    persist,
    ttl = |request| ttl_of(*request),
    stale_if_error = HOUR,
    entry = balance_entry,
)]
fn balance(cache: &Cache, upstream: &Upstream) -> Reply {
    upstream.fetch()
}

#[memoize(
    cache = cache,
    skip(cache, upstream),
    persist,
    background,
    ttl = |request| ttl_of(*request),
    stale_while_revalidate = HOUR,
    entry = news_entry,
)]
async fn news(cache: &Cache, upstream: &Upstream) -> Reply {
    upstream.fetch_async().await
}

#[test]
fn the_program_never_gets_the_result_of_a_tests_mock() {
    let (folder, real, mock) = (tempdir().unwrap(), Upstream::default(), Upstream::default());
    (0..99).for_each(|_| assert!(mock.fetch().is_ok()));
    let cache = on(&folder).build();
    assert_eq!(Sandbox::new().run(|| account(&cache, &mock)), Ok(100));
    assert_eq!(account(&on(&folder).build(), &real), Ok(1));
    assert_eq!(account(&cache, &real), Ok(1));

    Sandbox::new().run(|| {
        assert_eq!(account(&cache, &mock), Ok(101));
        account_entry(&cache, &mock).set(Ok(102)).unwrap();
        block_on(cache.invalidate_tag_async(&"accounts")).unwrap();
    });
    assert_eq!(account(&on(&folder).build(), &real), Ok(1));
}

#[test]
fn an_error_is_kept_in_memory_only() {
    let (folder, upstream) = (tempdir().unwrap(), Upstream::default());
    let cache = on(&folder).build();
    upstream.set_failing(true);
    assert_eq!([(); 2].map(|()| account(&cache, &upstream)), [Err(1); 2]);
    assert_eq!(account(&on(&folder).build(), &upstream), Err(2));
}

#[test]
fn a_stored_value_stands_in_for_an_error_after_a_restart_unless_it_was_invalidated() {
    let (folder, upstream) = (tempdir().unwrap(), Upstream::default());
    assert_eq!(balance(&on(&folder).build(), &upstream), Ok(1));
    upstream.set_failing(true);
    for budget in [1 << 20, 0] {
        let cache = on(&folder).build();
        cache.resize(budget);
        assert_eq!(balance(&cache, &upstream), Ok(1));
        assert_eq!((cache.stats().errors, cache.stats().stale_hits), (1, 1));
    }
    let entry = balance_entry(&on(&folder).build(), &upstream);
    assert!(entry.invalidate().unwrap());
    assert_eq!(balance(&on(&folder).build(), &upstream), Err(4));
}

#[test]
fn a_stored_value_stands_in_for_no_error_after_a_newer_one_that_cache_if_refused() {
    #[memoize(
        cache = cache,
        skip(cache, reply),
        persist,
        ttl = Duration::ZERO,
        stale_if_error = HOUR,
        cache_if = |number| *number == 1,
    )]
    async fn listed(cache: &Cache, reply: Reply) -> Reply {
        reply
    }
    let folder = tempdir().unwrap();
    let call = |reply| block_on(listed(&on(&folder).build(), reply));
    assert_eq!([Ok(1), Err(2), Ok(3)].map(call), [Ok(1), Ok(1), Ok(3)]);
    eventually(|| call(Err(4)) == Err(4));
}

#[test]
fn a_stored_value_is_served_after_a_restart_while_one_process_revalidates() {
    let (folder, upstream) = (tempdir().unwrap(), Upstream::default());
    let runs = Arc::new(Mutex::new(Vec::new()));
    let start = || {
        let runs = Arc::clone(&runs);
        let spawn = move |run| runs.lock().unwrap().push(thread::spawn(|| block_on(run)));
        on(&folder).spawner(spawn).build()
    };
    let join = || {
        let threads = std::mem::take(&mut *runs.lock().unwrap());
        threads.into_iter().for_each(|run| run.join().unwrap());
    };
    assert_eq!(block_on(news(&start(), &upstream)), Ok(1));
    upstream.hold();
    join();

    let (one, other) = (start(), start());
    assert_eq!(block_on(news(&one, &upstream)), Ok(1));
    upstream.await_requests(2);
    assert_eq!(block_on(news(&other, &upstream)), Ok(1));
    upstream.release();
    join();
    assert_eq!(news_entry(&start(), &upstream).peek(), Some(Ok(2)));
    eventually(|| block_on(news(&other, &upstream)) == Ok(2));
    join();
    assert_eq!(upstream.requests(), 2);
}

#[test]
fn a_revalidation_is_fresh_although_its_function_was_served_stale_meanwhile() {
    struct Repo(Cache, Upstream);

    impl Repo {
        /// Its code may spawn, and calls a method of its own name.
        #[memoize(
            cache = self.0,
            skip(self),
            persist,
            ttl = |request| ttl_of(*request),
            stale_while_revalidate = HOUR,
        )]
        fn fetch(&self) -> Reply {
            thread::scope(|scope| scope.spawn(|| self.1.fetch()).join().unwrap())
        }
    }
    let folder = tempdir().unwrap();
    let repo = Repo(on(&folder).build(), Upstream::default());
    assert_eq!(repo.fetch(), Ok(1));
    repo.1.hold();
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(repo.fetch(), Ok(2)));
        repo.1.await_requests(2);
        assert_eq!(repo.fetch(), Ok(1));
        repo.1.release();
    });
    assert_eq!((repo.fetch(), repo.1.requests()), (Ok(2), 2));
}

#[test]
fn a_run_that_another_process_overtook_does_not_replace_the_newer_result() {
    let (folder, slow, quick) = (tempdir().unwrap(), Upstream::held(), Upstream::default());
    assert_eq!(quick.fetch(), Ok(1));
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(account(&on(&folder).build(), &slow), Ok(1)));
        slow.await_requests(1);
        let impatient = on(&folder).max_wait(Duration::ZERO).build();
        assert_eq!(account(&impatient, &quick), Ok(2));
        slow.release();
    });
    assert_eq!(account(&on(&folder).build(), &quick), Ok(2));
}

#[test]
fn the_async_forms_reach_the_folder_from_another_thread() {
    let (folder, upstream) = (tempdir().unwrap(), Upstream::default());
    let threads = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&threads);
    let note = move |_: &Event| seen.lock().unwrap().push(thread::current().id());
    let cache = on(&folder).on_event(note).build();
    let (entry, after_restart) = (account_entry(&cache, &upstream), || {
        account(&on(&folder).build(), &upstream)
    });

    block_on(entry.set_async(Ok(100))).unwrap();
    assert_eq!(after_restart(), Ok(100));
    assert!(block_on(entry.invalidate_async()).unwrap());
    assert_eq!(after_restart(), Ok(1));
    assert_eq!(block_on(entry.peek_async()), Some(Ok(1)));
    block_on(cache.invalidate_tag_async(&"accounts")).unwrap();
    assert_eq!(after_restart(), Ok(2));
    let removed = block_on(cache.invalidate_function_async("stored::account"));
    assert_eq!((removed.unwrap(), after_restart()), (1, Ok(3)));

    let threads = threads.lock().unwrap();
    assert!(!threads.is_empty() && !threads.contains(&thread::current().id()));
}

#[test]
fn an_error_has_the_kind_and_source_of_its_cause() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("file");
    fs::write(&file, "").unwrap();
    let cause = fs::create_dir_all(file.join("cache")).unwrap_err();
    let error = Disk::open(file.join("cache"), 1 << 24).unwrap_err();
    assert_eq!(error.kind(), cause.kind());
    let source = error.source().and_then(|it| it.downcast_ref::<io::Error>());
    assert_eq!(source.map(io::Error::kind), Some(cause.kind()));
    assert_eq!(io::Error::from(error).kind(), cause.kind());
}

#[test]
fn a_result_that_is_set_while_the_cache_is_disabled_is_stored() {
    let (folder, upstream) = (tempdir().unwrap(), Upstream::default());
    let cache = on(&folder).build();
    assert_eq!(account(&cache, &upstream), Ok(1));
    cache.set_enabled(false);
    account_entry(&cache, &upstream).set(Ok(7)).unwrap();
    assert_eq!(account(&on(&folder).build(), &upstream), Ok(7));
    cache.set_enabled(true);
    assert_eq!(account(&cache, &upstream), Ok(7));
}
