//! One computation per key, among futures that the tests poll by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use cachey::{Cache, memoize};
use futures_lite::future::{block_on, yield_now};

use crate::support::{Runs, patient_cache, without_hanging};

struct Scene {
    cache: Cache,
    runs: Runs,
}

impl Scene {
    fn with(cache: Cache) -> Self {
        Self {
            cache,
            runs: Runs::new(),
        }
    }

    /// Takes two polls, and gives the number of its run.
    #[memoize(cache = self.cache, skip(self, succeeds), entry = load_entry)]
    async fn load(&self, succeeds: bool) -> Result<u64, ()> {
        let run = self.runs.next();
        yield_now().await;
        if succeeds { Ok(run) } else { Err(()) }
    }

    #[memoize(cache = self.cache, skip(self))]
    async fn around_load(&self) -> Result<u64, ()> {
        self.load(true).await
    }

    /// A call that has been polled once.
    fn start(&self, succeeds: bool) -> Polled<'_> {
        Polled::once(self.load(succeeds))
    }
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

struct Polled<'a> {
    future: Pin<Box<dyn Future<Output = Result<u64, ()>> + 'a>>,
    flag: Arc<Flag>,
}

impl<'a> Polled<'a> {
    fn once(future: impl Future<Output = Result<u64, ()>> + 'a) -> Self {
        let mut polled = Self {
            future: Box::pin(future),
            flag: Arc::default(),
        };
        assert!(polled.poll().is_pending());
        polled
    }

    /// With a new waker each time.
    fn poll(&mut self) -> Poll<Result<u64, ()>> {
        self.flag = Arc::default();
        let waker = Waker::from(Arc::clone(&self.flag));
        self.future.as_mut().poll(&mut Context::from_waker(&waker))
    }

    fn was_woken(&self) -> bool {
        self.flag.0.load(SeqCst)
    }
}

#[test]
fn waiters_get_a_value_too_large_to_admit() {
    let scene = Scene::with(patient_cache(0));
    let calls = [(); 5].map(|()| scene.start(true));
    assert_eq!(calls.map(|mut call| call.poll()), [Poll::Ready(Ok(1)); 5]);
    let stats = scene.cache.stats();
    assert_eq!(
        (stats.misses, stats.hits, stats.rejections, stats.entries),
        (1, 4, 1, 0)
    );
}

#[test]
fn a_waiter_is_woken_through_its_latest_waker() {
    let scene = Scene::with(patient_cache(1 << 20));
    let [mut leader, mut waiter] = [(); 2].map(|()| scene.start(true));
    assert!(waiter.poll().is_pending());
    assert!(!waiter.was_woken());
    assert_eq!(leader.poll(), Poll::Ready(Ok(1)));
    assert!(waiter.was_woken());
    assert_eq!(waiter.poll(), Poll::Ready(Ok(1)));
}

#[test]
fn one_waiter_takes_over_from_each_leader_that_is_cancelled_or_fails() {
    let scene = Scene::with(patient_cache(1 << 20));
    let [first, second, mut third, mut fourth, mut fifth] =
        [true, true, false, true, true].map(|succeeds| scene.start(succeeds));

    drop(first);
    assert!(second.was_woken() && !third.was_woken());
    drop(second);
    assert!(
        third.was_woken() && !fourth.was_woken(),
        "a cancelled successor promotes the next"
    );
    assert!(third.poll().is_pending());
    assert_eq!(third.poll(), Poll::Ready(Err(())));
    assert!(fourth.was_woken() && !fifth.was_woken());
    assert!(fourth.poll().is_pending());
    assert_eq!(fourth.poll(), Poll::Ready(Ok(3)));
    assert_eq!(fifth.poll(), Poll::Ready(Ok(3)));
}

#[test]
fn a_run_that_everyone_left_holds_up_nobody() {
    let scene = Scene::with(patient_cache(1 << 20));
    drop([(); 3].map(|()| scene.start(true)));
    assert_eq!(scene.start(true).poll(), Poll::Ready(Ok(2)));
}

#[test]
fn others_finish_when_the_leader_is_kept_but_not_polled() {
    const WAIT: Duration = Duration::from_millis(50);
    without_hanging(|| {
        let scene = Scene::with(Cache::builder(1 << 20).max_wait(WAIT).build());
        let mut kept = scene.start(true);
        let since = Instant::now();
        assert_eq!(block_on(scene.load(true)), Ok(2));
        assert!(since.elapsed() >= WAIT);
        assert_eq!(kept.poll(), Poll::Ready(Ok(1)));
        assert_eq!(block_on(scene.load(true)), Ok(2));
    });
}

#[test]
fn only_one_waiter_starts_its_own_run_when_the_wait_is_over() {
    const WAIT: Duration = Duration::from_secs(1);
    let scene = Scene::with(Cache::builder(1 << 20).max_wait(WAIT).build());
    let [_kept, mut second, mut third] = [(); 3].map(|()| scene.start(true));
    std::thread::sleep(WAIT);
    assert!(second.poll().is_pending() && third.poll().is_pending());
    assert_eq!(scene.runs.count(), 2);
    assert_eq!([second.poll(), third.poll()], [Poll::Ready(Ok(2)); 2]);
}

#[test]
fn an_invalidation_sends_waiters_to_a_fresh_run() {
    let scene = Scene::with(patient_cache(1 << 20));
    let [mut leader, mut waiter] = [(); 2].map(|()| scene.start(true));
    scene.load_entry(true).invalidate().unwrap();
    assert!(waiter.was_woken() && waiter.poll().is_pending());
    assert_eq!(
        [leader.poll(), waiter.poll()],
        [Poll::Ready(Ok(1)), Poll::Ready(Ok(2))]
    );
    assert_eq!(scene.load_entry(true).peek(), Some(Ok(2)));
}

#[test]
fn waiting_is_not_counted_as_cost() {
    const WAIT: Duration = Duration::from_secs(1);
    let scene = Scene::with(
        Cache::builder(1 << 20)
            .max_wait(Duration::MAX)
            .min_cost(WAIT)
            .build(),
    );
    let mut leader = scene.start(true);
    let mut outer = Polled::once(scene.around_load());
    std::thread::sleep(WAIT);
    assert_eq!([leader.poll(), outer.poll()], [Poll::Ready(Ok(1)); 2]);
    let stats = scene.cache.stats();
    let kept: Vec<_> = stats
        .functions
        .iter()
        .map(|row| (row.name.rsplit("::").next(), row.entries))
        .collect();
    assert_eq!(kept, [(Some("around_load"), 0), (Some("load"), 1)]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn spawned_tasks_share_one_run() {
    let scene = Arc::new(Scene::with(patient_cache(1 << 20)));
    let mut tasks = tokio::task::JoinSet::new();
    for _ in 0..200 {
        let scene = Arc::clone(&scene);
        tasks.spawn(async move { scene.load(true).await });
    }
    assert_eq!(tasks.join_all().await, [Ok(1); 200]);
}
