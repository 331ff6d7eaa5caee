//! Large and foreign values on disk.

#![cfg(feature = "disk")]

mod arrays;
mod codecs;
mod mapped;
#[cfg(feature = "ndarray")]
mod ndarrays;
mod refusals;
#[path = "../rerun/mod.rs"]
mod rerun;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use cachey::{Cache, CacheSize, Disk, memoize};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::TempDir;

trait Storable: CacheSize + Clone + DeserializeOwned + Send + Serialize + Sync + 'static {}
impl<V: CacheSize + Clone + DeserializeOwned + Send + Serialize + Sync + 'static> Storable for V {}

#[memoize(cache = cache, skip(cache, make), persist, entry = made_entry)]
fn made<V: Storable>(cache: &Cache, make: &mut dyn FnMut() -> V) -> V {
    make()
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A cache as after a restart, whose memory takes nothing large.
    fn cache(&self) -> Cache {
        let disk = Disk::open(self.0.path(), 1 << 30).unwrap();
        Cache::builder(64 << 10).disk(disk).build()
    }

    /// Computes it slowly enough to be worth storing, and says whether it was stored.
    fn store<V: Storable>(&self, value: V) -> bool {
        let pause = Duration::from_millis(if value.cache_size() > 1 << 20 { 300 } else { 0 });
        let (cache, mut value) = (self.cache(), Some(value));
        made(&cache, &mut || {
            thread::sleep(pause);
            value.take().unwrap()
        });
        cache.stats().disk.stores == 1
    }

    #[track_caller]
    fn load<V: Storable>(&self) -> V {
        made(&self.cache(), &mut || panic!("it was not stored"))
    }

    fn only_entry(&self) -> PathBuf {
        let only = |folder: &Path| {
            let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
            let [path] = paths.collect::<Vec<_>>().try_into().unwrap();
            path
        };
        let layouts = fs::read_dir(self.0.path()).unwrap().flatten();
        let results = layouts.map(|it| it.path().join("results"));
        only(&only(&results.into_iter().find(|it| it.is_dir()).unwrap()))
    }
}

/// The copy that a later run reads.
#[track_caller]
fn reread<V: Storable>(value: &V) -> V {
    let folder = Folder::new();
    assert!(folder.store(value.clone()));
    folder.load()
}

/// What `work` gives, and the most heap bytes that it added at one time.
fn peak<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let mut outcome = None;
    let peak = allocation_counter::measure(|| outcome = Some(work())).bytes_max;
    (outcome.unwrap(), peak as usize)
}

/// Stores and reads it with no more than a tenth of its size, and a mebibyte of buffers, to spare.
#[track_caller]
fn assert_held_once<V: Storable + PartialEq>(value: V) {
    let (folder, size, copy) = (Folder::new(), value.cache_size(), value.clone());
    let spare = size / 10 + (1 << 20);
    let (is_stored, added) = peak(|| folder.store(copy));
    assert!(
        is_stored && added < spare,
        "a store added {added} to {size}"
    );
    let (copy, held) = peak(|| folder.load::<V>());
    assert!(
        copy == value && held < size + spare,
        "a hit took {held} for {size}"
    );
}

/// Numbers that do not compress.
fn noise(len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    let cycle: Vec<_> = (0..len.min(50_021)).map(|_| random.f32()).collect();
    let mut numbers = Vec::with_capacity(len);
    while numbers.len() < len {
        numbers.extend_from_slice(&cycle[..cycle.len().min(len - numbers.len())]);
    }
    numbers
}
