//! Errors that are shared and kept under `error_ttl`.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::miss::{Call, Ran};
use super::shape::{AnyValue, Value};
use crate::context::Source;
use crate::guarded::guarded;
use crate::key::Slot;
use crate::record::{Lifetimes, Record};

/// An error whose size is not known is charged as one with a line of text.
const UNMEASURED_BYTES: u64 = 256;
/// It may be far larger, so a cache holds only this many.
const MOST_UNMEASURED: usize = 1024;

pub(super) type ErrorSize = fn(&dyn Any) -> usize;

/// An `Err` in the place of a value.
pub struct SharedError {
    pub(super) error: AnyValue,
    copy: fn(&dyn Any) -> AnyValue,
    bytes: Option<u64>,
}

impl SharedError {
    pub(super) fn new<E: Value>(error: &E, size: Option<ErrorSize>) -> Self {
        let copy: fn(&dyn Any) -> AnyValue = |error| {
            let error = error.downcast_ref::<E>();
            Box::new(error.expect("an error keeps its type").clone())
        };
        let bytes = size.and_then(|size| guarded(|| size(error) + size_of::<Self>()));
        Self {
            error: copy(error),
            copy,
            bytes: bytes.map(|bytes| bytes as u64),
        }
    }
}

impl Clone for SharedError {
    fn clone(&self) -> Self {
        Self {
            error: (self.copy)(&*self.error),
            ..*self
        }
    }
}

impl Call {
    /// Ends a run with its error, for memory and the waiters. It may read files.
    pub(super) fn keep_error(&mut self, ran: &Ran, error: SharedError) {
        let lifetimes = Lifetimes {
            ttl: self.options().error_ttl,
            idle: self.options().idle,
            stale: Duration::ZERO,
        };
        let mut sealed = self.seal(ran, lifetimes);
        // Its cost is what a retry would take, and `min_cost` is not about errors.
        sealed.cost = sealed.cost.max(self.shared.min_nanos);
        let bytes = error.bytes;
        let (_, is_kept) = self.keep(error, bytes.unwrap_or(UNMEASURED_BYTES), &sealed);
        if let (None, true, Some(record)) = (bytes, is_kept, &sealed.record) {
            self.count_unmeasured(record);
        }
        self.tell(sealed.record.as_deref(), Source::Body);
    }

    /// Removes the oldest such error, if this is one too many.
    fn count_unmeasured(&self, record: &Arc<Record>) {
        let (memory, mut kept) = (&self.shared.memory, self.shared.kept_errors.lock());
        kept.push_back((
            self.function.id,
            self.key.bytes().into(),
            Arc::downgrade(record),
        ));
        let oldest = (kept.len() > MOST_UNMEASURED).then(|| kept.pop_front());
        drop(kept);
        if let Some((function, ref arguments, record)) = oldest.flatten() {
            let slot = Slot {
                function,
                arguments,
            };
            if record.upgrade().is_some_and(|it| memory.has(slot, &it)) {
                drop(memory.remove(slot, false));
            }
        }
    }
}
