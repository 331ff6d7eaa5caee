use std::sync::{Barrier, atomic::AtomicBool, atomic::Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use cachey::{Cache, Disk, memoize, refresh};
use serde::{Deserialize, Deserializer, Serialize};

use crate::child::Child;
use crate::processes::HOLDER;
use crate::support::{BUDGET, Folder, OUTSIDE, TEXT, computes, never, outside, outside_entry};

#[test]
fn an_invalidation_outlives_the_process_and_spares_the_rest() {
    let folder = Folder::new();
    assert!(computes(&folder.cache(), 0, 20));
    (0..3).for_each(|key| assert_eq!(outside(&folder.cache(), key, &|| 1), 1));
    let invalidate = || {
        outside_entry(&folder.cache(), 0, &never)
            .invalidate()
            .unwrap()
    };
    assert!(invalidate() && !invalidate());
    assert_eq!(
        [0, 1].map(|key| outside(&folder.cache(), key, &|| 2)),
        [2, 1]
    );

    assert_eq!(folder.cache().invalidate_function(OUTSIDE).unwrap(), 3);
    assert_eq!(outside(&folder.cache(), 1, &|| 3), 3);
    assert!(!computes(&folder.cache(), 0, 20));
    for name in ["", "..", "../results", "*", &TEXT.to_uppercase()] {
        assert_eq!(folder.cache().invalidate_function(name).unwrap(), 0);
    }
}

#[test]
fn a_value_invalidated_during_its_read_does_not_come_back() {
    static PAUSE: AtomicBool = AtomicBool::new(false);
    static MEET: Barrier = Barrier::new(2);

    #[derive(Clone, Deserialize, Serialize)]
    struct Slow(#[serde(deserialize_with = "pausing")] u32);

    fn pausing<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
        if PAUSE.swap(false, SeqCst) {
            MEET.wait();
            MEET.wait();
        }
        u32::deserialize(deserializer)
    }

    #[memoize(cache = cache, skip(cache, now), size = |_| 4, persist, entry = slow_entry)]
    fn slow(cache: &Cache, now: u32) -> Slow {
        Slow(now)
    }

    let folder = Folder::new();
    slow(&folder.cache(), 1);
    let cache = folder.cache();
    PAUSE.store(true, SeqCst);
    let removed = thread::scope(|scope| {
        scope.spawn(|| slow(&cache, 1));
        MEET.wait();
        let removed = slow_entry(&cache, 0).invalidate();
        MEET.wait();
        removed
    });
    assert!(removed.unwrap());
    assert!(slow_entry(&cache, 0).peek().is_none());
    assert_eq!(slow(&folder.cache(), 2).0, 2);
}

/// Runs `meanwhile` while another process is computing 1 for key 0.
fn during_a_run(meanwhile: impl FnOnce(&Cache)) -> Option<u32> {
    let folder = Folder::new();
    let mut holder = Child::new(HOLDER, folder.path(), "");
    holder.hear();
    meanwhile(&folder.cache());
    holder.proceed();
    holder.finish();
    outside_entry(&folder.cache(), 0, &never).peek()
}

#[test]
fn a_run_in_another_process_does_not_publish_after_an_invalidation() {
    let invalidate = |cache: &Cache, key| outside_entry(cache, key, &never).invalidate().unwrap();
    assert_eq!(during_a_run(|cache| assert!(!invalidate(cache, 0))), None);
    assert_eq!(
        during_a_run(|cache| assert!(!invalidate(cache, 1))),
        Some(1)
    );
    let clear = |cache: &Cache, name| assert_eq!(cache.invalidate_function(name).unwrap(), 0);
    assert_eq!(during_a_run(|cache| clear(cache, OUTSIDE)), None);
    assert_eq!(during_a_run(|cache| clear(cache, TEXT)), Some(1));
}

#[test]
fn a_call_after_an_invalidation_does_not_wait_for_the_old_run_or_lose_to_it() {
    let stored = during_a_run(|cache| {
        outside_entry(cache, 0, &never).invalidate().unwrap();
        assert_eq!(outside(cache, 0, &|| 2), 2);
    });
    assert_eq!(stored, Some(2));
}

#[test]
fn a_refresh_wins_over_an_earlier_run() {
    let stored = during_a_run(|cache| assert_eq!(refresh(|| outside(cache, 0, &|| 2)), 2));
    assert_eq!(stored, Some(2));
}

#[test]
fn a_refresh_is_stored_although_a_caller_that_tired_of_waiting_for_it_failed() {
    let folder = Folder::new();
    outside(&folder.cache(), 0, &|| 1);
    let disk = Disk::open(folder.path(), BUDGET).unwrap();
    let impatient = Cache::builder(1 << 20).max_wait(Duration::from_millis(1));
    let cache = impatient.disk(disk).build();
    let overtaken = || {
        let failing = || outside(&cache, 0, &|| panic!("on purpose"));
        assert!(thread::scope(|scope| scope.spawn(failing).join()).is_err());
        2
    };
    assert_eq!(refresh(|| outside(&cache, 0, &overtaken)), 2);
    assert_eq!(outside(&cache, 0, &never), 2);
    assert_eq!(outside(&folder.cache(), 0, &never), 2);
}

#[test]
fn a_panic_in_serde_leaves_no_old_result_behind() {
    static OLD_PANICS: AtomicBool = AtomicBool::new(false);

    #[derive(Clone, Deserialize, Serialize)]
    struct Touchy(#[serde(deserialize_with = "touchy")] u32);

    fn touchy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
        let number = u32::deserialize(deserializer)?;
        let panics = number == 2 || (number == 3 && OLD_PANICS.load(SeqCst));
        assert!(!panics, "on purpose");
        Ok(number)
    }

    #[memoize(cache = cache, skip(cache, now), size = |_| 4, persist)]
    fn read(cache: &Cache, now: u32) -> Touchy {
        Touchy(now)
    }

    let folder = Folder::new();
    read(&folder.cache(), 1);
    assert_eq!(refresh(|| read(&folder.cache(), 2)).0, 2);
    assert_eq!(read(&folder.cache(), 3).0, 3);

    OLD_PANICS.store(true, SeqCst);
    let cache = folder.cache();
    assert_eq!((read(&cache, 4).0, cache.stats().disk.faults), (4, 1));
    assert_eq!(read(&folder.cache(), 5).0, 4);
}
