//! The results of one `get`, which the `get`s inside its stages share.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use foldhash::fast::RandomState;

use super::cost::{Debt, Unkept};
use super::lapse::Lapse;
use super::product::AnyProduct;
use crate::call::Scope;
use crate::key::Fingerprint;
use crate::sync::Mutex;

/// What the memory tier keeps for a stage.
#[derive(Clone)]
pub(super) struct Held {
    pub(super) product: AnyProduct,
    /// See [`Debt::elsewhere`].
    pub(super) debt_elsewhere: Duration,
}

/// A task's result, and how it came about.
#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) held: Held,
    /// See [`Debt::here`].
    pub(super) debt_here: Duration,
    pub(super) lapse: Option<Lapse>,
}

impl Outcome {
    pub(super) fn new(product: AnyProduct, debt: Debt, lapse: Option<Lapse>) -> Self {
        Self {
            held: Held {
                product,
                debt_elsewhere: debt.elsewhere,
            },
            debt_here: debt.here,
            lapse,
        }
    }

    pub(super) fn debt(&self) -> Debt {
        Debt {
            here: self.debt_here,
            elsewhere: self.held.debt_elsewhere,
        }
    }
}

impl From<Held> for Outcome {
    fn from(held: Held) -> Self {
        Self {
            held,
            debt_here: Duration::ZERO,
            lapse: None,
        }
    }
}

/// The place of one stage's outcome. Each consumer holds it until it has finished, and the last
/// to let go releases the value.
pub(super) type Place = Arc<OnceLock<Outcome>>;

pub(super) struct Board {
    /// The `bypass` or `refresh` around the `get`.
    pub(super) scope: Option<Scope>,
    places: Mutex<HashMap<Fingerprint, Weak<OnceLock<Outcome>>, RandomState>>,
    pub(super) unkept: Unkept,
}

impl Board {
    pub(super) fn new(scope: Option<Scope>) -> Arc<Self> {
        Arc::new(Self {
            scope,
            places: Mutex::default(),
            unkept: Unkept::default(),
        })
    }

    /// The same place for everyone who holds it at one time.
    pub(super) fn place(&self, task: Fingerprint) -> Place {
        let mut places = self.places.lock();
        if let Some(place) = places.get(&task).and_then(Weak::upgrade) {
            return place;
        }
        // A body may make any number of `get`s. Sweeping only when full keeps this linear.
        if places.len() == places.capacity() {
            places.retain(|_, place| place.strong_count() > 0);
            let live = places.len();
            places.reserve(live);
        }
        let place = Place::default();
        places.insert(task, Arc::downgrade(&place));
        place
    }

    pub(super) fn finished(&self, task: Fingerprint) -> Option<Outcome> {
        let place = self.places.lock().get(&task)?.upgrade()?;
        place.get().cloned()
    }

    /// The outcome of a hit.
    pub(super) fn recalled(&self, held: Held) -> Outcome {
        self.unkept.note_hit(held.debt_elsewhere);
        held.into()
    }
}
