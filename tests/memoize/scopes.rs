//! `bypass`, `refresh` and the off switch.

use std::sync::Arc;
use std::thread;

use cachey::{Cache, bypass, bypass_async, memoize, refresh, refresh_async};
use futures_lite::future::{block_on, poll_once, yield_now, zip};

use crate::support::{Gate, Runs, patient_cache};

struct Scene {
    cache: Cache,
    runs: Runs,
}

impl Scene {
    fn new() -> Self {
        Self {
            cache: patient_cache(1 << 20),
            runs: Runs::new(),
        }
    }

    #[memoize(cache = self.cache, skip(self))]
    fn inner(&self) -> u64 {
        self.runs.next()
    }

    #[memoize(cache = self.cache, skip(self))]
    fn outer(&self) -> u64 {
        self.inner() * 10
    }

    #[memoize(cache = self.cache, skip(self))]
    async fn later(&self) -> u64 {
        yield_now().await;
        self.runs.next()
    }

    #[memoize(cache = self.cache, skip(self))]
    fn fib(&self, n: u64) -> u64 {
        self.runs.next();
        if n < 2 {
            n
        } else {
            self.fib(n - 1) + self.fib(n - 2)
        }
    }
}

#[test]
fn bypass_neither_reads_nor_stores_even_in_nested_calls() {
    let scene = Scene::new();
    assert_eq!(scene.outer(), 10);
    let before = scene.cache.stats();
    assert_eq!(bypass(|| [scene.outer(), scene.outer()]), [20, 30]);
    assert_eq!(scene.cache.stats(), before);
    assert_eq!((scene.outer(), scene.inner()), (10, 1));
}

#[test]
fn refresh_recomputes_and_stores_each_key_once() {
    let scene = Scene::new();
    assert_eq!(scene.outer(), 10);
    assert_eq!(
        refresh(|| [scene.outer(), scene.outer(), scene.inner()]),
        [20, 20, 2]
    );
    assert_eq!((scene.outer(), scene.inner()), (20, 2));

    let other = Scene::new();
    assert_eq!(other.inner(), 1);
    assert_eq!(
        refresh(|| [scene.inner(), other.inner()]),
        [3, 2],
        "once in each cache"
    );
}

#[test]
fn recursion_finishes_with_and_without_refresh() {
    let scene = Scene::new();
    assert_eq!(scene.fib(90), 2_880_067_194_370_816_120);
    assert_eq!(scene.runs.count(), 91);
    assert_eq!(refresh(|| scene.fib(90)), 2_880_067_194_370_816_120);
    assert_eq!(scene.runs.count(), 182);
}

#[test]
fn a_level_that_was_running_on_the_old_result_of_a_refresh_is_not_kept() {
    #[memoize(cache = cache, skip(cache, bottom, pause))]
    fn sum(cache: &Cache, level: u64, bottom: u64, pause: &dyn Fn()) -> u64 {
        let below = level
            .checked_sub(1)
            .map(|it| sum(cache, it, bottom, &|| ()));
        pause();
        below.unwrap_or(bottom) + level
    }
    let cache = patient_cache(1 << 20);
    assert_eq!(sum(&cache, 1, 100, &|| ()), 101);
    let elsewhere = || {
        let change = || refresh(|| sum(&cache, 0, 200, &|| ()));
        assert_eq!(thread::scope(|it| it.spawn(change).join().unwrap()), 200);
    };
    assert_eq!(sum(&cache, 2, 100, &elsewhere), 103);
    assert_eq!(sum(&cache, 2, 200, &|| ()), 203);
}

#[test]
fn a_failed_refresh_leaves_the_old_result() {
    #[memoize(cache = cache, skip(cache, outcome))]
    fn fetch(cache: &Cache, outcome: Result<u8, ()>) -> Result<u8, ()> {
        outcome
    }
    let cache = Cache::new(1 << 20);
    assert_eq!(fetch(&cache, Ok(1)), Ok(1));
    assert_eq!(refresh(|| fetch(&cache, Err(()))), Err(()));
    assert_eq!(fetch(&cache, Ok(2)), Ok(1));
}

#[test]
fn refresh_does_not_share_a_run_that_began_before_it() {
    let cache = patient_cache(1 << 20);
    let (started, resume) = (Gate::new(), Gate::new());
    thread::scope(|scope| {
        let early = scope.spawn(|| {
            cache.get_or_compute("k", || {
                started.open();
                resume.wait();
                "old"
            })
        });
        started.wait();
        assert_eq!(refresh(|| cache.get_or_compute("k", || "new")), "new");
        resume.open();
        assert_eq!(early.join().unwrap(), "old");
    });
    assert_eq!(cache.get("k"), Some("new"));
}

#[test]
fn a_scope_ends_with_a_panic_and_stays_on_its_thread() {
    let scene = Scene::new();
    assert_eq!(scene.inner(), 1);
    assert!(std::panic::catch_unwind(|| bypass(|| panic!("inside"))).is_err());
    assert_eq!(scene.inner(), 1);
    assert_eq!(
        bypass(|| thread::scope(|scope| scope.spawn(|| scene.inner()).join().unwrap())),
        1
    );
    assert_eq!(
        bypass(|| [refresh(|| scene.inner()), scene.inner()]),
        [2, 3],
        "the innermost applies"
    );
    assert_eq!(scene.inner(), 2);
}

#[test]
fn an_async_scope_follows_its_future_and_no_other() {
    let scene = Arc::new(Scene::new());
    assert_eq!(block_on(scene.later()), 1);
    assert_eq!(
        block_on(zip(bypass_async(scene.later()), scene.later())),
        (2, 1)
    );
    assert_eq!(
        block_on(refresh_async(zip(scene.later(), scene.later()))),
        (3, 3)
    );

    let shared = Arc::clone(&scene);
    let mut moved = Box::pin(refresh_async(async move {
        yield_now().await;
        shared.later().await
    }));
    assert_eq!(block_on(poll_once(&mut moved)), None);
    assert_eq!(thread::spawn(|| block_on(moved)).join().unwrap(), 4);
    assert_eq!(block_on(scene.later()), 4);
}

#[test]
fn a_disabled_cache_runs_every_call_and_keeps_its_entries() {
    let scene = Scene::new();
    assert_eq!(scene.inner(), 1);
    scene.cache.set_enabled(false);
    assert_eq!([scene.inner(), scene.inner()], [2, 3]);
    assert!(!scene.cache.put("k", 1_u8, std::time::Duration::ZERO));
    scene.cache.set_enabled(true);
    assert_eq!(scene.inner(), 1);
    assert_eq!(scene.cache.stats().misses, 1);
}

#[test]
fn a_cache_that_is_disabled_during_a_run_does_not_store_it() {
    let cache = Cache::new(1 << 20);
    cache.get_or_compute("k", || cache.set_enabled(false));
    cache.set_enabled(true);
    assert!(!cache.contains("k"));
}

#[test]
fn overlapping_refreshes_each_store_unless_a_later_one_has() {
    let scene = Scene::new();
    assert_eq!(block_on(scene.later()), 1);
    let start = || {
        let mut future = Box::pin(refresh_async(scene.later()));
        assert_eq!(block_on(poll_once(&mut future)), None);
        future
    };
    // Runs are numbered in the order that they end.
    let [second, third, fourth, fifth, sixth] = [(); 5].map(|()| start());
    assert_eq!((block_on(second), block_on(scene.later())), (2, 2));
    assert_eq!((block_on(fourth), block_on(scene.later())), (3, 3));
    assert_eq!((block_on(third), block_on(scene.later())), (4, 3));
    assert_eq!((block_on(sixth), block_on(scene.later())), (5, 5));
    assert_eq!((block_on(fifth), block_on(scene.later())), (6, 5));
}

#[test]
#[cfg(feature = "disk")]
fn a_refresh_cheaper_than_min_cost_still_replaces_the_stored_result() {
    use std::time::Duration;

    #[memoize(cache = cache, skip(cache, takes, value), persist)]
    fn stored(cache: &Cache, takes: Duration, value: u8) -> u8 {
        std::thread::sleep(takes);
        value
    }
    const MIN_COST: Duration = Duration::from_millis(200);
    let folder = tempfile::tempdir().unwrap();
    let disk = cachey::Disk::open(&folder, 1 << 20).unwrap();
    let cache = Cache::builder(1 << 20)
        .min_cost(MIN_COST)
        .disk(disk)
        .build();
    assert_eq!(stored(&cache, MIN_COST, 1), 1);
    assert_eq!(refresh(|| stored(&cache, Duration::ZERO, 2)), 2);
    assert_eq!(stored(&cache, Duration::ZERO, 2), 2);
}
