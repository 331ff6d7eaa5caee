//! A cache that stands for one process on one machine, and the functions that the tests call on it.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use cachey::{Bucket, Builder, Cache, Disk, Event, TierStats, memoize};
use tempfile::TempDir;

/// Long enough to be worth an upload.
pub const COST: Duration = Duration::from_millis(25);
pub const LOOKUP: &str = "bucket::machine::lookup";

/// The body is not part of the key, so a test can tell whose result it was given.
#[memoize(cache = cache, skip(cache, body), persist, entry = lookup_entry)]
pub fn lookup(cache: &Cache, key: u32, body: &dyn Fn() -> String) -> String {
    thread::sleep(COST);
    body()
}

/// It has no `entry`, tag or `ttl`.
#[memoize(cache = cache, skip(cache, answer), persist)]
pub fn plain(cache: &Cache, answer: &str) -> String {
    thread::sleep(COST);
    answer.to_owned()
}

#[memoize(cache = cache, skip(cache, body), persist)]
pub fn report(cache: &Cache, body: &dyn Fn() -> String) -> String {
    thread::sleep(COST);
    format!("report of {}", body())
}

#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < crate::server::PATIENCE);
        thread::sleep(COST);
    }
}

pub struct Machine {
    pub cache: Cache,
    faults: Arc<Mutex<Vec<String>>>,
}

impl Machine {
    /// It has no memory and no folder, so every call goes to the bucket.
    pub fn new(bucket: Bucket) -> Self {
        Self::build(Cache::builder(0).bucket(bucket))
    }

    pub fn with_folder(bucket: Bucket, folder: &TempDir) -> Self {
        let disk = Disk::open(folder, 16 << 30).unwrap();
        Self::build(Cache::builder(0).disk(disk).bucket(bucket))
    }

    pub fn build(builder: Builder) -> Self {
        let faults = Arc::<Mutex<Vec<String>>>::default();
        let heard = Arc::clone(&faults);
        let builder = builder.on_event(move |event| {
            if let Event::TierFault { error, .. } = event {
                heard.lock().unwrap().push(error.to_string());
            }
        });
        let cache = builder.build();
        Self { cache, faults }
    }

    /// Gives `answer` unless a result is stored.
    pub fn ask(&self, key: u32, answer: &str) -> String {
        lookup(&self.cache, key, &|| answer.to_owned())
    }

    pub fn counts(&self) -> TierStats {
        self.cache.stats().bucket
    }

    /// Each different message.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = self.faults.lock().unwrap().clone();
        faults.dedup();
        faults
    }

    #[track_caller]
    pub fn assert_fault(&self, words: &str) {
        let faults = self.faults();
        assert!(
            matches!(&faults[..], [only] if only.contains(words)),
            "{faults:?}"
        );
    }

    #[track_caller]
    pub fn assert_no_fault(&self) {
        assert_eq!(self.faults(), [""; 0]);
    }
}
