//! One call of `refresh`.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::key::{FunctionId, Slot};
use crate::sync::Mutex;

type Call = (u32, FunctionId, Box<[u8]>);

pub(crate) struct Refresh {
    pub(crate) id: u64,
    /// The calls recomputed so far, each with its cache's number. Locked after a flight's lock.
    done: Mutex<HashSet<Call>>,
}

impl Refresh {
    pub(crate) fn new() -> Arc<Self> {
        static ROUNDS: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            id: ROUNDS.fetch_add(1, Relaxed),
            done: Mutex::default(),
        })
    }

    pub(crate) fn is_done(&self, cache: u32, slot: Slot<'_>) -> bool {
        self.done
            .lock()
            .contains(&(cache, slot.function, slot.arguments.into()))
    }

    pub(crate) fn mark_done(&self, cache: u32, slot: Slot<'_>) {
        self.done
            .lock()
            .insert((cache, slot.function, slot.arguments.into()));
    }
}
