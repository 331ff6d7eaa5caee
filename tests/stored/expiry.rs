use std::fs;
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cachey::{Cache, memoize};

use crate::support::{COST, EXPIRY, Folder, MADE, computes, count_run, rewrite, runs};

const HOUR: Duration = Duration::from_secs(3600);

#[memoize(cache = cache, skip(cache), persist, ttl = HOUR, entry = hourly_entry)]
pub fn hourly(cache: &Cache) -> u8 {
    count_run();
    1
}

/// Ages the folder's only entry.
pub fn expire_at(folder: &Folder, at: SystemTime) {
    let nanos = at.duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64;
    rewrite(&folder.only_entry(), EXPIRY, &nanos.to_le_bytes());
}

#[test]
fn a_promoted_result_keeps_its_expiry_and_its_cost() {
    let folder = Folder::new();
    let before = SystemTime::now();
    hourly(&folder.cache());
    let bytes = fs::read(folder.only_entry()).unwrap();
    let nanos = u64::from_le_bytes(*bytes[EXPIRY..].first_chunk().unwrap());
    let stored_at = UNIX_EPOCH + Duration::from_nanos(nanos) - HOUR;
    assert!((before - HOUR / 60..=SystemTime::now()).contains(&stored_at));

    let cost = Duration::from_secs(77);
    rewrite(
        &folder.only_entry(),
        COST,
        &(cost.as_nanos() as u64).to_le_bytes(),
    );
    let expiry = SystemTime::now() + Duration::from_secs(4);
    expire_at(&folder, expiry);
    let cache = folder.cache();
    assert_eq!((hourly(&cache), hourly(&cache), runs()), (1, 1, 1));
    let stats = cache.stats();
    assert_eq!(
        (stats.hits, stats.disk.hits, stats.time_saved),
        (2, 1, 2 * cost)
    );

    let left = expiry.duration_since(SystemTime::now()).unwrap_or_default();
    thread::sleep(left + Duration::from_millis(50));
    assert_eq!((hourly(&cache), runs()), (1, 1));
}

#[test]
fn an_expired_entry_is_replaced_and_is_no_fault() {
    let folder = Folder::new();
    hourly(&folder.cache());
    expire_at(&folder, SystemTime::now());
    let cache = folder.cache();
    assert_eq!(hourly_entry(&cache).peek(), None);
    assert_eq!((hourly(&cache), hourly(&folder.cache()), runs()), (1, 1, 2));
    assert_eq!(cache.stats().disk.faults, 0);
}

#[test]
fn invalidating_an_expired_entry_gives_false() {
    let folder = Folder::new();
    for has_expired in [false, true] {
        hourly(&folder.cache());
        if has_expired {
            expire_at(&folder, SystemTime::now());
        }
        assert_eq!(
            hourly_entry(&folder.cache()).invalidate().unwrap(),
            !has_expired
        );
        assert!(folder.entries().is_empty());
    }
}

#[test]
fn an_entry_stored_with_the_clock_ahead_has_expired_if_it_has_a_ttl() {
    let ahead = SystemTime::now() + HOUR * 24 * 365;
    let made = (ahead.duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64).to_le_bytes();
    let folder = Folder::new();
    hourly(&folder.cache());
    rewrite(&folder.only_entry(), MADE, &made);
    expire_at(&folder, ahead + HOUR);
    assert_eq!(hourly_entry(&folder.cache()).peek(), None);
    assert_eq!((hourly(&folder.cache()), runs()), (1, 2));

    let folder = Folder::new();
    assert!(computes(&folder.cache(), 0, 20));
    rewrite(&folder.only_entry(), MADE, &made);
    assert!(!computes(&folder.cache(), 0, 20));
}

#[test]
fn a_ttl_beyond_the_calendar_never_expires() {
    #[memoize(cache = cache, skip(cache), persist, ttl = HOUR * 24 * 365 * years)]
    fn lasting(cache: &Cache, years: u32) {
        count_run();
    }
    let folder = Folder::new();
    for years in [1000, u32::MAX, 1000, u32::MAX] {
        lasting(&folder.cache(), years);
    }
    assert_eq!(runs(), 2);
}
