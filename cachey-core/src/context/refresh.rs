//! One call of `refresh`.

use std::collections::HashSet;
use std::sync::Arc;

use crate::key::{Fingerprint, FunctionId, Slot};
use crate::sync::Mutex;

type Call = (u32, FunctionId, Box<[u8]>);

pub(crate) struct Refresh {
    /// Tells it from any other, on any machine.
    pub(crate) id: u64,
    callees: Mutex<HashSet<u64>>,
    /// The calls recomputed so far, each with its cache's number. Locked after a flight's lock.
    done: Mutex<HashSet<Call>>,
}

impl Refresh {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            id: Fingerprint::token(),
            callees: Mutex::default(),
            done: Mutex::default(),
        })
    }

    /// True once for each function of each cache.
    pub(crate) fn is_first(&self, callee: u64) -> bool {
        self.callees.lock().insert(callee)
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
