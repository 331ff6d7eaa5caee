//! A cache folder to test in, and ways to watch what happens there.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::thread;
use std::time::{Duration, Instant};

use cachey::{Cache, Disk, memoize};
use tempfile::TempDir;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);
pub const BUDGET: u64 = 1 << 30;

// Offsets in an entry's file, from docs/format.md.
pub const CHECKSUM: usize = 24 + 6;
pub const FORMAT: usize = 24 + 38;
pub const COST: usize = 24 + 105;
pub const EXPIRY: usize = 24 + 113;
pub const MADE: usize = 24 + 137;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn root(&self) -> PathBuf {
        self.path().join("cachey-v1")
    }

    /// A cache with empty memory, as after a restart.
    pub fn cache(&self) -> Cache {
        open(self.path(), BUDGET)
    }

    pub fn entries(&self) -> Vec<PathBuf> {
        files(&self.root().join("results"))
    }

    #[track_caller]
    pub fn only_entry(&self) -> PathBuf {
        let [entry] = self.entries().try_into().unwrap();
        entry
    }

    /// The files of work in progress with this extension.
    pub fn running(&self, extension: &str) -> Vec<PathBuf> {
        let mut files = files(&self.root().join("running"));
        files.retain(|file| file.extension().unwrap() == extension);
        files
    }
}

pub fn open(dir: &Path, budget: u64) -> Cache {
    let disk = Disk::open(dir, budget).unwrap();
    Cache::builder(64 << 20).disk(disk).build()
}

/// Everything under `dir`, folders too.
pub fn tree(dir: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(dir).into_iter().flatten();
    let mut paths: Vec<_> = children.map(|child| child.unwrap().path()).collect();
    paths.extend(paths.clone().iter().flat_map(|path| tree(path)));
    paths.sort();
    paths
}

pub fn files(dir: &Path) -> Vec<PathBuf> {
    tree(dir).into_iter().filter(|it| it.is_file()).collect()
}

/// Overwrites a field of an entry, and gives it a checksum to match.
pub fn rewrite(entry: &Path, offset: usize, field: &[u8]) {
    let mut bytes = fs::read(entry).unwrap();
    bytes[offset..][..field.len()].copy_from_slice(field);
    let checksum = blake3::hash(&bytes[FORMAT..]);
    bytes[CHECKSUM..FORMAT].copy_from_slice(checksum.as_bytes());
    fs::write(entry, bytes).unwrap();
}

thread_local! {
    static RUNS: Cell<u32> = const { Cell::new(0) };
    static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub fn count_run() {
    RUNS.set(RUNS.get() + 1);
}

/// How many bodies have run on this thread since it last asked.
pub fn runs() -> u32 {
    RUNS.take()
}

pub fn expected(key: u32, len: usize) -> String {
    format!("{key:0>8}").chars().cycle().take(len).collect()
}

#[memoize(cache = cache, skip(cache), persist, entry = text_entry)]
pub fn text(cache: &Cache, key: u32, len: usize) -> String {
    count_run();
    expected(key, len)
}

pub const TEXT: &str = "stored::support::text";

/// Calls [`text`], checks its answer, and says whether the body ran.
#[track_caller]
pub fn computes(cache: &Cache, key: u32, len: usize) -> bool {
    runs();
    assert_eq!(text(cache, key, len), expected(key, len));
    runs() > 0
}

/// Its result comes from outside the key, so a test can tell whose run it is.
#[memoize(cache = cache, skip(cache, body), persist, entry = outside_entry)]
pub fn outside(cache: &Cache, key: u32, body: &dyn Fn() -> u32) -> u32 {
    body()
}

pub const OUTSIDE: &str = "stored::support::outside";

pub fn never() -> u32 {
    panic!("the result should have been stored")
}

/// What `work` logs on this thread at the level of a warning.
pub fn warnings(work: impl FnOnce()) -> Vec<String> {
    struct Logger;

    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            WARNINGS.with_borrow_mut(|lines| lines.push(record.args().to_string()));
        }

        fn flush(&self) {}
    }

    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        log::set_logger(&Logger).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
    });
    WARNINGS.take();
    work();
    WARNINGS.take()
}

#[track_caller]
pub fn assert_warns_once(phrase: &str, work: impl FnOnce()) {
    let warnings = warnings(work);
    assert!(
        matches!(&warnings[..], [only] if only.contains(phrase)),
        "expected one warning with {phrase:?}: {warnings:?}"
    );
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
