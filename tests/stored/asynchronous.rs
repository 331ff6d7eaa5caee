use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use cachey::{Cache, memoize};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::support::{Folder, eventually};

/// Advanced by a task on the same thread as the calls.
static TICKS: AtomicU64 = AtomicU64::new(0);

/// Holds its thread until the executor has moved on, which it cannot if that is its thread.
#[derive(Clone, Debug, PartialEq)]
struct Stubborn(u32);

fn block_until_a_tick() {
    let before = TICKS.load(SeqCst);
    eventually("the executor moves on", || TICKS.load(SeqCst) > before);
}

impl Serialize for Stubborn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        block_until_a_tick();
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Stubborn {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        block_until_a_tick();
        u32::deserialize(deserializer).map(Self)
    }
}

#[memoize(cache = cache, skip(cache, now), size = |_| 4, persist)]
async fn stubborn(cache: &Cache, now: u32) -> Stubborn {
    Stubborn(now)
}

#[tokio::test(flavor = "current_thread")]
async fn storing_and_reading_leave_the_executor_free() {
    tokio::spawn(async {
        loop {
            TICKS.fetch_add(1, SeqCst);
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    });
    let folder = Folder::new();
    assert_eq!(stubborn(&folder.cache(), 1).await, Stubborn(1));
    assert_eq!(stubborn(&folder.cache(), 2).await, Stubborn(1));
}

#[memoize(cache = cache, skip(cache, now, started), persist)]
async fn unhurried(cache: &Cache, now: u32, started: &tokio::sync::Notify) -> u32 {
    started.notify_one();
    tokio::time::sleep(Duration::from_millis(200)).await;
    now
}

#[tokio::test(flavor = "current_thread")]
async fn waiting_for_a_holder_leaves_the_executor_free() {
    let folder = Folder::new();
    let (holder, waiter, started) = (folder.cache(), folder.cache(), tokio::sync::Notify::new());
    let wait = async {
        started.notified().await;
        unhurried(&waiter, 2, &started).await
    };
    assert_eq!(tokio::join!(unhurried(&holder, 1, &started), wait), (1, 1));
}

#[tokio::test(flavor = "current_thread")]
async fn a_cancelled_call_gives_up_its_lock() {
    let folder = Folder::new();
    let (cache, started) = (folder.cache(), tokio::sync::Notify::new());
    tokio::select! {
        biased;
        () = started.notified() => {}
        _ = unhurried(&cache, 1, &started) => unreachable!(),
    }
    assert_eq!(unhurried(&folder.cache(), 2, &started).await, 2);
}
