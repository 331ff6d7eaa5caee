//! One round for each contender: stores into an empty folder, then hits on what was stored.

use std::cell::Cell;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use cached::{ConcurrentCached, RedbCache, SerializeCached};
use cachey::{Cache, Disk, memoize};
use tempfile::TempDir;

use super::values::Value;

pub const ROOMY: u64 = 10 << 30;

/// Nanoseconds for each call.
pub struct Times {
    pub name: String,
    pub store: f64,
    pub hit: f64,
}

/// With no memory, so that every call goes to the disk.
pub fn open_ours(dir: &Path, budget: u64) -> Result<Cache> {
    Ok(Cache::builder(0).disk(Disk::open(dir, budget)?).build())
}

#[memoize(cache = cache, skip(cache, body), size = |_| 1, persist)]
pub fn stored<V: Value>(cache: &Cache, key: u64, body: &dyn Fn() -> V) -> V {
    body()
}

/// Like cachey it does not `fsync`, which is faster than its default.
pub fn open_cached<V: Value>(dir: &Path) -> Result<RedbCache<u64, V>> {
    Ok(RedbCache::builder("bench")
        .disk_dir(dir)
        .durable(false)
        .build()?)
}

/// A store is a whole memoized call that misses, less the time in its body.
pub fn ours<V: Value>(value: &V, calls: u64, cost: Duration) -> Result<Times> {
    let dir = TempDir::new()?;
    let cache = open_ours(dir.path(), ROOMY)?;
    let in_body = Cell::new(Duration::ZERO);
    let body = || {
        let start = Instant::now();
        thread::sleep(cost);
        let copy = value.clone();
        in_body.set(in_body.get() + start.elapsed());
        copy
    };
    // The first call also records the function's version.
    stored(&cache, u64::MAX, &|| None::<V>);
    let call = |key| Ok(stored(&cache, key, &body));
    let store = nanos_per_call(calls, call, |result| result == value)?;
    let hit = nanos_per_call(calls, call, |result| result == value)?;
    let disk = cache.stats().disk;
    ensure!(
        (disk.stores, disk.hits) == (calls + 1, calls),
        "cachey counted {disk:?}"
    );
    Ok(Times {
        name: "cachey".to_owned(),
        store: store - in_body.get().as_nanos() as f64 / calls as f64,
        hit,
    })
}

/// The store is used directly, from a borrowed value and with no lookup first.
pub fn cached<V: Value>(value: &V, calls: u64) -> Result<Times> {
    let dir = TempDir::new()?;
    let cache = open_cached(dir.path())?;
    Ok(Times {
        name: "cached (redb)".to_owned(),
        store: nanos_per_call(
            calls,
            |key| Ok(cache.cache_set_ref(&key, value)?),
            |()| true,
        )?,
        hit: nanos_per_call(
            calls,
            |key| Ok(cache.cache_get(&key)?),
            |it| it.as_ref() == Some(value),
        )?,
    })
}

pub fn joblib(python: &Path, bytes: usize, calls: u64) -> Result<Times> {
    let dir = TempDir::new()?;
    let output = Command::new(python)
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/src/disk/joblib_memory.py"
        ))
        .arg(dir.path())
        .args([bytes.to_string(), calls.to_string()])
        .output()
        .with_context(|| format!("running {}", python.display()))?;
    let printed = String::from_utf8(output.stdout)?;
    let [store, hit, version] = printed.split_whitespace().collect::<Vec<_>>()[..] else {
        let error = String::from_utf8_lossy(&output.stderr);
        bail!("the joblib script failed. Has `pip install joblib` been run?\n{error}");
    };
    Ok(Times {
        name: format!("joblib {version}"),
        store: store.parse()?,
        hit: hit.parse()?,
    })
}

/// The last result is checked, and dropped, off the clock.
fn nanos_per_call<T>(
    calls: u64,
    call: impl Fn(u64) -> Result<T>,
    is_right: impl Fn(&T) -> bool,
) -> Result<f64> {
    let start = Instant::now();
    for key in 1..calls {
        black_box(call(key)?);
    }
    let last = call(0)?;
    let elapsed = start.elapsed();
    ensure!(is_right(&last), "a call gave the wrong value");
    Ok(elapsed.as_nanos() as f64 / calls as f64)
}
