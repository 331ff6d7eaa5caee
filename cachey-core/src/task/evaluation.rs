//! The results of one `get`, which the `get`s inside its stages share.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use foldhash::fast::RandomState;

use super::cost::{RebuildCost, RebuildTotal};
use super::product::AnyProduct;
use crate::context::Scope;
use crate::key::Fingerprint;
use crate::record::{Record, Uncacheable};
use crate::sync::Mutex;

/// What memory keeps for a stage.
#[derive(Clone)]
pub(super) struct StageValue {
    pub(super) product: AnyProduct,
    /// See [`RebuildCost::elsewhere`].
    pub(super) cost_elsewhere: Duration,
}

/// A task's result, and how it came about.
#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) value: StageValue,
    /// See [`RebuildCost::here`].
    cost_here: Duration,
    pub(super) record: Option<Arc<Record>>,
    /// A revision at which it held.
    pub(super) since: u64,
}

impl Outcome {
    pub(super) fn new(
        product: AnyProduct,
        cost: RebuildCost,
        record: Option<Arc<Record>>,
        since: u64,
    ) -> Self {
        Self {
            value: StageValue {
                product,
                cost_elsewhere: cost.elsewhere,
            },
            cost_here: cost.here,
            record,
            since,
        }
    }

    pub(super) fn of_hit(value: StageValue, record: Option<Arc<Record>>, since: u64) -> Self {
        Self {
            value,
            cost_here: Duration::ZERO,
            record,
            since,
        }
    }

    pub(super) fn cost(&self) -> RebuildCost {
        RebuildCost {
            here: self.cost_here,
            elsewhere: self.value.cost_elsewhere,
        }
    }

    pub(super) fn uncacheable(&self) -> Option<Uncacheable> {
        self.record.as_ref()?.uncacheable.as_deref().cloned()
    }
}

/// Where one stage's outcome goes. Each consumer holds it until it has finished, and the last to
/// let go releases the value.
pub(super) type Cell = Arc<OnceLock<Outcome>>;

pub(super) struct Evaluation {
    /// The `bypass` or `refresh` around the `get`.
    pub(super) scope: Option<Scope>,
    cells: Mutex<HashMap<Fingerprint, Weak<OnceLock<Outcome>>, RandomState>>,
    pub(super) unkept: RebuildTotal,
}

impl Evaluation {
    pub(super) fn new(scope: Option<Scope>) -> Arc<Self> {
        Arc::new(Self {
            scope,
            cells: Mutex::default(),
            unkept: RebuildTotal::default(),
        })
    }

    /// The same cell for everyone who holds it at one time.
    pub(super) fn cell(&self, task: Fingerprint) -> Cell {
        let mut cells = self.cells.lock();
        if let Some(cell) = cells.get(&task).and_then(Weak::upgrade) {
            return cell;
        }
        sweep(&mut cells, |cell| cell.strong_count() > 0);
        let cell = Cell::default();
        cells.insert(task, Arc::downgrade(&cell));
        cell
    }

    pub(super) fn finished(&self, task: Fingerprint) -> Option<Outcome> {
        let cell = self.cells.lock().get(&task)?.upgrade()?;
        cell.get().cloned()
    }

    pub(super) fn note_hit(&self, outcome: Outcome) -> Outcome {
        self.unkept.note_hit(outcome.value.cost_elsewhere);
        outcome
    }
}

/// A stage whose body is running.
pub(super) struct RunningStage {
    pub(super) evaluation: Arc<Evaluation>,
    /// Results that its own `get`s obtained. While the body holds one, it can read it again.
    obtained: Mutex<HashMap<Fingerprint, Lent, RandomState>>,
    /// Its result may then differ for inputs that are equal.
    pub(super) has_read_a_fingerprint: AtomicBool,
}

/// A value as `get` or `try_get` gave it out, with its record.
pub(super) type Lent = (Weak<dyn Any + Send + Sync>, Option<Arc<Record>>);

impl RunningStage {
    pub(super) fn new(evaluation: &Arc<Evaluation>) -> Arc<Self> {
        Arc::new(Self {
            evaluation: Arc::clone(evaluation),
            obtained: Mutex::default(),
            has_read_a_fingerprint: AtomicBool::new(false),
        })
    }

    pub(super) fn lent(&self, task: Fingerprint) -> Option<Lent> {
        self.obtained.lock().get(&task).cloned()
    }

    pub(super) fn note_lent(&self, task: Fingerprint, lent: Lent) {
        let mut obtained = self.obtained.lock();
        sweep(&mut obtained, |(value, _)| value.strong_count() > 0);
        obtained.insert(task, lent);
    }
}

/// A body may make any number of `get`s. Sweeping only when full keeps this linear.
fn sweep<T>(map: &mut HashMap<Fingerprint, T, RandomState>, is_live: impl Fn(&T) -> bool) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_live(value));
        map.reserve(map.len());
    }
}
