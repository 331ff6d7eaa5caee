//! Functions of every kind that can be invalidated, whose results say when their sources were read.

use std::fs;
use std::path::Path;

use cachey::{Cache, Disk, Redis, memoize};
use tempfile::TempDir;

/// The functions that read a source. Only `Price` is not volatile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Price,
    Role,
    Stock,
    Rate,
}

/// Each source and key that went into a result, with the `now` of the call that read it.
pub type Readings = Vec<(u8, u32, u64)>;

pub fn reading(source: Source, key: u32, now: u64) -> Readings {
    vec![(source as u8, key, now)]
}

pub const PRICE: &str = "shared_tier::shop::price";
pub const STOCK: &str = "shared_tier::shop::stock";

#[memoize(cache = cache, skip(cache, now), persist)]
pub fn price(cache: &Cache, key: u32, now: u64) -> Readings {
    reading(Source::Price, key, now)
}

#[memoize(cache = cache, skip(cache, now), persist)]
pub fn role(cache: &Cache, key: u32, now: u64) -> Readings {
    cachey::tag(&("user", key));
    reading(Source::Role, key, now)
}

#[memoize(cache = cache, skip(cache, now), persist, entry = stock_entry)]
pub fn stock(cache: &Cache, key: u32, now: u64) -> Readings {
    reading(Source::Stock, key, now)
}

#[memoize(cache = cache, skip(cache, now), entry = rate_entry)]
pub fn rate(cache: &Cache, key: u32, now: u64) -> Readings {
    reading(Source::Rate, key, now)
}

#[memoize(cache = cache, skip(cache, now), persist)]
pub fn quote(cache: &Cache, key: u32, now: u64) -> Readings {
    [price(cache, key, now), price(cache, key ^ 1, now)].concat()
}

#[memoize(cache = cache, skip(cache, now), persist)]
pub fn order(cache: &Cache, key: u32, now: u64) -> Readings {
    [role, stock, rate].map(|it| it(cache, key, now)).concat()
}

#[memoize(cache = cache, skip(cache, now))]
pub fn receipt(cache: &Cache, key: u32, now: u64) -> Readings {
    [quote, order].map(|it| it(cache, key, now)).concat()
}

/// Nothing invalidates it.
#[memoize(cache = cache, skip(cache, now), persist)]
pub fn constant(cache: &Cache, key: u32, now: u64) -> u64 {
    now
}

#[memoize(cache = cache, skip(cache, now), persist, ttl = std::time::Duration::from_secs(3600))]
pub fn weather(cache: &Cache, now: u64) -> u64 {
    now
}

/// Always a miss, so it reads every log. False if the server was skipped.
pub fn look_around(cache: &Cache) -> bool {
    #[memoize(cache = cache, skip(cache), persist, cache_if = |_| false)]
    fn nothing(cache: &Cache) -> u8 {
        0
    }
    let before = cache.stats().redis.faults;
    nothing(cache);
    cache.stats().redis.faults == before
}

/// The oldest reading.
pub fn age(readings: Readings) -> u64 {
    readings.iter().map(|it| it.2).min().unwrap()
}

/// A cache as a new process has it, with logs of a few entries.
pub fn process(redis: Option<Redis>, folder: Option<&Path>) -> Cache {
    let mut builder = Cache::builder(1 << 20);
    if let Some(redis) = redis {
        builder = builder.redis(redis.log_length(6));
    }
    if let Some(folder) = folder {
        builder = builder.disk(Disk::open(folder, 1 << 26).unwrap().log_length(12));
    }
    builder.build()
}

/// Makes every log forget all that it holds.
pub fn flood(cache: &Cache) {
    (0..30_u32).for_each(|key| cache.invalidate_tag(&("flood", key)).unwrap());
}

/// In memory where that can be had, since every invalidation is flushed.
pub fn scratch() -> TempDir {
    (tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())).unwrap()
}

/// Leaves out the work in progress, and any file that goes meanwhile.
pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    fs::set_permissions(to, fs::metadata(from).unwrap().permissions()).unwrap();
    for child in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (source, target) = (child.path(), to.join(child.file_name()));
        if source.is_dir() {
            copy_folder(&source, &target);
        } else if !from.ends_with("running") {
            let _ = fs::copy(source, target);
        }
    }
}

/// Puts a copy of `backup` in the place of `folder`.
pub fn restore_folder(backup: &Path, folder: &Path) {
    let spare = scratch();
    let [new, old] = ["new", "old"].map(|name| spare.path().join(name));
    let root = folder.join("cachey-v1");
    copy_folder(&backup.join("cachey-v1"), &new);
    fs::rename(&root, old).unwrap();
    fs::rename(new, root).unwrap();
}
