//! Reads that a body makes on a thread which knows nothing of its context.
//!
//! A run watches the tasks in its key, and whoever obtains one of them tells it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use crate::key::Fingerprint;
use crate::record::Reads;

type Watchers = HashMap<Fingerprint, SmallVec<[Arc<Reads>; 1]>, RandomState>;

/// Never locked together with anything else.
fn watchers() -> MutexGuard<'static, Watchers> {
    static WATCHERS: LazyLock<Mutex<Watchers>> = LazyLock::new(Mutex::default);
    WATCHERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lasts for one run.
pub(crate) struct Watch {
    tasks: Vec<Fingerprint>,
    reads: Arc<Reads>,
}

impl Watch {
    pub(crate) fn new(mut tasks: Vec<Fingerprint>, reads: Arc<Reads>) -> Self {
        tasks.sort_unstable();
        tasks.dedup();
        let mut all = watchers();
        for task in &tasks {
            all.entry(*task).or_default().push(Arc::clone(&reads));
        }
        Self { tasks, reads }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut all = watchers();
        for task in &self.tasks {
            let others = all.entry(*task).or_default();
            others.retain(|reads| !Arc::ptr_eq(reads, &self.reads));
            if others.is_empty() {
                all.remove(task);
            }
        }
    }
}

pub(crate) fn for_watchers(task: Fingerprint, add: impl Fn(&Reads)) {
    let found = watchers().get(&task).cloned();
    found.iter().flatten().for_each(|reads| add(reads));
}
