//! A cache of one test's own, and stages that note their runs.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use cachey::{Cache, Task, memoize};

pub const ROOMY: u64 = 1 << 28;
/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Bench {
    pub cache: Cache,
    runs: Mutex<Vec<String>>,
    has_run: Condvar,
}

pub type Lab = Arc<Bench>;

pub fn lab(budget: u64) -> Lab {
    lab_with(Cache::builder(budget).max_wait(PATIENCE).build())
}

pub fn lab_with(cache: Cache) -> Lab {
    Arc::new(Bench {
        cache,
        runs: Mutex::default(),
        has_run: Condvar::new(),
    })
}

pub fn disabled() -> Lab {
    let lab = lab(ROOMY);
    lab.cache.set_enabled(false);
    lab
}

/// One that keeps everything, one with no room, and one that is off.
pub fn every_kind() -> [Lab; 3] {
    [lab(ROOMY), lab(0), disabled()]
}

impl Bench {
    pub fn note(&self, stage: impl ToString) {
        self.runs.lock().unwrap().push(stage.to_string());
        self.has_run.notify_all();
    }

    /// What has run since it was last asked, in order of name.
    pub fn runs(&self) -> Vec<String> {
        let mut runs = std::mem::take(&mut *self.runs.lock().unwrap());
        runs.sort();
        runs
    }

    pub fn wait_for(&self, stage: &str) {
        let runs = self.runs.lock().unwrap();
        let is_absent = |runs: &mut Vec<String>| !runs.iter().any(|run| run == stage);
        let (_runs, wait) = self
            .has_run
            .wait_timeout_while(runs, PATIENCE, is_absent)
            .unwrap();
        assert!(!wait.timed_out(), "`{stage}` never ran");
    }

    pub fn entries(&self) -> u64 {
        self.cache.stats().entries
    }
}

pub const NOTHING: [&str; 0] = [];

/// The sum of its inputs, plus one.
#[memoize(lazy, cache = lab.cache, skip(lab))]
pub fn step(lab: Lab, name: &'static str, inputs: Vec<Task<u64>>) -> u64 {
    lab.note(name);
    let values = inputs.iter().map(|input| *input.get());
    values.fold(1, u64::wrapping_add)
}

pub fn stage(lab: &Lab, name: &'static str, inputs: &[&Task<u64>]) -> Task<u64> {
    step(lab.clone(), name, inputs.iter().copied().cloned().collect())
}
