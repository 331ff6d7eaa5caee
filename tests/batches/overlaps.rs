//! Batches that want the same items at the same time.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Once};
use std::thread;
use std::time::Duration;

use cachey::{Cache, memoize};
use futures_lite::future::{block_on, poll_once, yield_now, zip};

use crate::support::{Service, eventually, expected, list, memory, stored_async, triple};

type Ask = fn(&Cache, &Service<'_>, &[u32]) -> Result<Vec<u64>, String>;

/// Asks for 0..60 upward and for 20..80 downward, with both in a run at the same moment.
pub fn assert_each_runs_once(caches: [&Cache; 2], ask: Ask) {
    let barrier = Barrier::new(2);
    let work = |cache, items: Vec<u32>| {
        let first = Once::new();
        let service = Service::with(7, |_| {
            first.call_once(|| _ = barrier.wait());
            thread::yield_now();
            Ok(())
        });
        assert_eq!(ask(cache, &service, &items), Ok(expected(&items)));
        service.items()
    };
    let mut ran = thread::scope(|scope| {
        let other = scope.spawn(|| work(caches[1], list((20..80).rev())));
        [work(caches[0], list(0..60)), other.join().unwrap()].concat()
    });
    ran.sort_unstable();
    assert_eq!(ran, list(0..80));
}

#[test]
fn threads_in_opposite_orders_run_each_item_once() {
    for _ in 0..20 {
        let cache = memory();
        assert_each_runs_once([&cache, &cache], triple);
    }
}

#[test]
fn futures_in_opposite_orders_run_each_item_once() {
    for (lanes, max) in [(1, 7), (3, 4), (1, 100)] {
        let (cache, service) = (memory(), Service::taking(max));
        let (up, down) = (list(0..60), list((20..80).rev()));
        let ask = |items: &Vec<u32>| stored_async(&cache, &service, lanes, items.clone());
        let both = block_on(zip(ask(&up), ask(&down)));
        assert_eq!(both, (Ok(expected(&up)), Ok(expected(&down))));
        assert_eq!(service.items(), list(0..80));
    }
}

#[test]
fn a_batch_runs_what_it_can_claim_before_it_waits_and_takes_over_after_a_failure() {
    let (cache, second) = (memory(), Service::taking(9));
    thread::scope(|scope| {
        let first = Service::with(9, |_| {
            scope.spawn(|| {
                assert_eq!(
                    triple(&cache, &second, &[3, 4, 1, 5, 2]),
                    Ok(vec![9, 12, 3, 15, 6])
                )
            });
            eventually("the second batch waits", || cache.stats().waits > 0);
            Err("refused".to_owned())
        });
        assert!(triple(&cache, &first, &[1, 2, 3]).is_err());
    });
    // It may take over one item before the first batch has let go of the rest.
    let runs = second.runs();
    let mut rest = runs[1..].concat();
    rest.sort_unstable();
    assert_eq!((&runs[0][..], &rest[..]), (&[4, 5][..], &[1, 2, 3][..]));
}

#[test]
fn a_stalled_chunk_is_taken_over_whole() {
    let cache = Cache::builder(1 << 20)
        .max_wait(Duration::from_millis(20))
        .build();
    let service = Service::taking(50);
    let mut stalled = Box::pin(stored_async(&cache, &service, 1, list(0..50)));
    eventually("its run begins", || {
        assert!(block_on(poll_once(&mut stalled)).is_none());
        cache.stats().misses > 0
    });
    block_on(stored_async(&cache, &service, 1, list(0..50))).unwrap();
    assert_eq!(service.runs(), [list(0..50)]);
}

#[test]
fn concurrency_bounds_the_runs_in_progress() {
    #[memoize(cache = cache, skip(cache, now, most), batch(items, max = 2, concurrency = 3))]
    async fn slow(cache: &Cache, now: &AtomicUsize, most: &AtomicUsize, items: &[u32]) -> Vec<u64> {
        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        for _ in 0..=items[0] % 3 {
            yield_now().await;
        }
        now.fetch_sub(1, SeqCst);
        expected(items)
    }

    let (now, most, items) = (AtomicUsize::new(0), AtomicUsize::new(0), list(0..21));
    assert_eq!(
        block_on(slow(&memory(), &now, &most, &items)),
        expected(&items)
    );
    assert_eq!(most.into_inner(), 3);
}

#[cfg(feature = "disk")]
mod on_disk {
    use tempfile::TempDir;

    use super::*;
    use crate::child::{Child, assignment, pause, say};
    use crate::support::{on_disk, stored};

    #[test]
    fn caches_that_share_a_folder_run_each_item_once() {
        let folder = TempDir::new().unwrap();
        assert_each_runs_once([&on_disk(&folder), &on_disk(&folder)], stored);
    }

    #[test]
    #[ignore = "run by another test"]
    fn downward() {
        let Some((folder, _)) = assignment() else {
            return;
        };
        let service = Service::with(10, |_| {
            say("running");
            pause();
            Ok(())
        });
        let items = list((0..30).rev());
        assert_eq!(
            stored(&on_disk(folder), &service, &items),
            Ok(expected(&items))
        );
        assert_eq!(service.items(), list(20..30));
    }

    #[test]
    fn processes_in_opposite_orders_run_each_item_once() {
        let folder = TempDir::new().unwrap();
        let mut child = Child::new("overlaps::on_disk::downward", folder.path(), "");
        child.hear();
        let (cache, service, items) = (on_disk(&folder), Service::taking(10), list(0..30));
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!(stored(&cache, &service, &items), Ok(expected(&items))));
            eventually("only the child's items are left", || {
                cache.stats().waits > 0
            });
            child.proceed();
        });
        assert_eq!(service.items(), list(0..20));
        child.finish();
    }
}

#[test]
fn a_body_may_ask_for_other_items_of_its_own_run() {
    #[memoize(cache = cache, skip(cache, computed), batch(places))]
    fn fibonacci(cache: &Cache, computed: &AtomicUsize, places: &[u64]) -> Vec<u64> {
        assert!(computed.fetch_add(places.len(), SeqCst) < 200);
        let one = |&place: &u64| match place {
            0 | 1 => place,
            _ => (fibonacci(cache, computed, &[place - 1, place - 2]).iter()).sum(),
        };
        places.iter().map(one).collect()
    }
    let (cache, computed, places) = (memory(), AtomicUsize::new(0), Vec::from_iter(0..=50));
    assert_eq!(fibonacci(&cache, &computed, &places)[50], 12_586_269_025);
}
