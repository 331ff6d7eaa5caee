//! Reads that a body makes on a thread which knows nothing of its context.
//!
//! A run subscribes to the tasks in its key. One that may hand work to other threads also adopts
//! calls of the memoized functions that its code reaches. Too much can only cost a miss.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::current::{Context, reads};
use crate::key::TaskId;
use crate::pool;
use crate::record::Reads;

static ADOPTERS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum Topic {
    Task(TaskId),
    /// Calls of any function with this bare name.
    Function(&'static str),
    /// Calls of any other function in this cache, for a body whose code is not all in sight.
    Cache(u32),
    /// The `InputFile`s and tags of threads that are in no call.
    Declarations,
}

type Runs = SmallVec<[(u64, Arc<Reads>); 1]>;

#[derive(Default)]
struct Subscribers {
    by_topic: HashMap<Topic, Runs, RandomState>,
    adopting: usize,
    adoptions: u64,
}

/// Never locked together with anything else.
fn subscribers() -> MutexGuard<'static, Subscribers> {
    static SUBSCRIBERS: LazyLock<Mutex<Subscribers>> = LazyLock::new(Mutex::default);
    SUBSCRIBERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Zero while no run adopts calls, and otherwise a number that changes with each new one.
///
/// Handing work to a thread orders it after this, so a relaxed load is enough.
#[inline]
pub(crate) fn adopters() -> u64 {
    ADOPTERS.load(Relaxed)
}

/// Lasts for one run.
pub(crate) struct Subscription {
    topics: Vec<Topic>,
    reads: Arc<Reads>,
}

impl Subscription {
    pub(crate) fn new(topics: Vec<Topic>, callee: u64, reads: Arc<Reads>) -> Self {
        let subscription = Self { topics, reads };
        let mut all = subscribers();
        for topic in &subscription.topics {
            let (runs, reads) = (all.by_topic.entry(*topic).or_default(), &subscription.reads);
            // A topic may be given twice.
            if runs
                .last()
                .is_none_or(|(_, last)| !Arc::ptr_eq(last, reads))
            {
                runs.push((callee, Arc::clone(reads)));
            }
        }
        if subscription.adopts() {
            all.adopting += 1;
            all.adoptions += 1;
            ADOPTERS.store(all.adoptions, Relaxed);
        }
        subscription
    }

    fn adopts(&self) -> bool {
        self.topics.iter().any(|it| !matches!(it, Topic::Task(_)))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut all = subscribers();
        for topic in &self.topics {
            let others = all.by_topic.entry(*topic).or_default();
            // From the end, where the innermost run of a recursion is.
            if let Some(at) = others
                .iter()
                .rposition(|(_, reads)| Arc::ptr_eq(reads, &self.reads))
            {
                others.swap_remove(at);
            }
            if others.is_empty() {
                all.by_topic.remove(topic);
            }
        }
        all.adopting -= usize::from(self.adopts());
        if all.adopting == 0 {
            ADOPTERS.store(0, Relaxed);
        }
    }
}

/// The runs that subscribe to `topic`, each with its callee's number.
pub(crate) fn subscribers_of(topic: Topic) -> Runs {
    let found = subscribers().by_topic.get(&topic).cloned();
    found.unwrap_or_default()
}

/// Tells the runs that have `task` in their keys.
pub(crate) fn for_readers(task: TaskId, add: &dyn Fn(&Reads)) {
    let readers = subscribers_of(Topic::Task(task));
    readers.iter().for_each(|(_, reads)| add(reads));
}

/// The runs for which this thread may be making an `InputFile` or setting a tag.
pub(super) fn declarers() -> impl Iterator<Item = Arc<Reads>> {
    // A pool's worker takes on others' jobs while its own body waits for the pool.
    let is_helping = |context: &Context| {
        context.sandbox.is_none()
            && (context.run.as_ref()).is_none_or(|run| run.may_spawn && pool::may_be_worker())
    };
    let others = (adopters() != 0 && Context::with(|it| is_helping(it)))
        .then(|| subscribers_of(Topic::Declarations));
    let others = others.into_iter().flatten().map(|(_, reads)| reads);
    reads().into_iter().chain(others)
}
