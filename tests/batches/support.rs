//! A service that remembers what it was asked, and batch functions that call it.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use cachey::{Cache, memoize};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

type Hook<'a> = Box<dyn Fn(&[u32]) -> Result<(), String> + Send + Sync + 'a>;

/// Triples numbers.
pub struct Service<'a> {
    pub max: usize,
    runs: Mutex<Vec<Vec<u32>>>,
    hook: Hook<'a>,
}

impl<'a> Service<'a> {
    pub fn taking(max: usize) -> Self {
        Self::with(max, |_| Ok(()))
    }

    /// `hook` is called in each request, and may fail it.
    pub fn with(
        max: usize,
        hook: impl Fn(&[u32]) -> Result<(), String> + Send + Sync + 'a,
    ) -> Self {
        Self {
            max,
            runs: Mutex::default(),
            hook: Box::new(hook),
        }
    }

    pub fn ask(&self, items: &[u32]) -> Result<Vec<u64>, String> {
        assert!((1..=self.max).contains(&items.len()));
        self.runs.lock().unwrap().push(items.to_vec());
        (self.hook)(items).map(|()| expected(items))
    }

    /// The requests since this was last asked.
    pub fn runs(&self) -> Vec<Vec<u32>> {
        std::mem::take(&mut self.runs.lock().unwrap())
    }

    /// Their items, sorted.
    pub fn items(&self) -> Vec<u32> {
        let mut items = self.runs().concat();
        items.sort_unstable();
        items
    }
}

pub fn expected(items: &[u32]) -> Vec<u64> {
    items.iter().map(|&item| u64::from(item) * 3).collect()
}

pub fn list(items: impl IntoIterator<Item = u32>) -> Vec<u32> {
    items.into_iter().collect()
}

pub fn memory() -> Cache {
    Cache::builder(1 << 30).max_wait(PATIENCE).build()
}

/// A cache with empty memory, as after a restart.
#[cfg(feature = "disk")]
pub fn on_disk(folder: impl AsRef<std::path::Path>) -> Cache {
    let disk = cachey::Disk::open(folder, 1 << 30).unwrap();
    Cache::builder(1 << 30)
        .disk(disk)
        .max_wait(PATIENCE)
        .build()
}

#[memoize(cache = cache, skip(cache, service), batch(items, max = service.max))]
pub fn triple(cache: &Cache, service: &Service<'_>, items: &[u32]) -> Result<Vec<u64>, String> {
    service.ask(items)
}

#[memoize(cache = cache, skip(cache, service), persist, entry = stored_entry, batch(items, max = service.max))]
#[cfg(feature = "disk")]
pub fn stored(cache: &Cache, service: &Service<'_>, items: &[u32]) -> Result<Vec<u64>, String> {
    service.ask(items)
}

/// It yields before each request.
#[memoize(cache = cache, skip(cache, service, lanes), persist, batch(items, max = service.max, concurrency = lanes))]
pub async fn stored_async(
    cache: &Cache,
    service: &Service<'_>,
    lanes: usize,
    items: Vec<u32>,
) -> Result<Vec<u64>, String> {
    futures_lite::future::yield_now().await;
    service.ask(&items)
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// The text of the panic with which `work` ends.
#[track_caller]
pub fn panic_of<T>(work: impl FnOnce() -> T) -> String {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    *outcome.err().expect("a panic").downcast().unwrap()
}
