//! What a change hands back to its caller.

use std::mem::{self, ManuallyDrop};

use smallvec::SmallVec;

use super::raw::{Boxed, Content, Hazards};
use super::state::Memory;
use crate::flight::Flight;
use crate::key::FunctionId;
use crate::policy::Departure;

/// What left the cache. Dropping it drops the values and wakes the waiters, so hold no lock then.
/// A destructor may use the cache, and a panic in one goes no further.
#[must_use = "drop it once no lock is held"]
pub(crate) struct Released<'a> {
    hazards: &'a Hazards,
    /// `None` until something leaves, since the destructors of empty lists would be calls.
    left: ManuallyDrop<Option<Left>>,
}

#[derive(Default)]
struct Left {
    #[expect(clippy::vec_box, reason = "they were boxed in their cells")]
    flights: Vec<Box<Flight>>,
    /// If a waker panics, these leak and are not freed under a reader.
    boxes: ManuallyDrop<SmallVec<[Boxed; 2]>>,
    /// Each entry that was evicted or had expired, with its charge.
    departed: SmallVec<[(FunctionId, Departure, u64); 1]>,
}

impl<'a> Released<'a> {
    #[inline]
    pub(crate) fn new(memory: &'a Memory) -> Self {
        Self {
            hazards: &memory.tables.hazards,
            left: ManuallyDrop::new(None),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, content: Content) {
        match content {
            Content::Boxed(boxed) => self.left.get_or_insert_default().boxes.push(boxed),
            Content::Flight(flight) => self.left.get_or_insert_default().flights.push(flight),
            Content::Number(..) | Content::Running(_) => {}
        }
    }

    #[inline]
    pub(super) fn note_departure(&mut self, function: FunctionId, why: Departure, bytes: u64) {
        self.left
            .get_or_insert_default()
            .departed
            .push((function, why, bytes));
    }

    fn departed(&self) -> impl Iterator<Item = &(FunctionId, Departure, u64)> {
        self.left.iter().flat_map(|left| &left.departed)
    }

    /// The function and charge of each entry that left for want of room.
    pub(crate) fn evicted(&self) -> impl Iterator<Item = (FunctionId, u64)> {
        let evicted = self.departed().filter(|gone| gone.1 == Departure::Evicted);
        evicted.map(|&(function, _, bytes)| (function, bytes))
    }

    /// The function of each entry that left, or was replaced, after its expiry.
    #[cfg_attr(not(feature = "metrics"), allow(dead_code))]
    pub(crate) fn expired(&self) -> impl Iterator<Item = FunctionId> {
        let expired = self.departed().filter(|gone| gone.1 == Departure::Expired);
        expired.map(|gone| gone.0)
    }

    /// The waiters go first, since a value's destructor may be slow.
    #[inline(never)]
    fn free(&mut self) {
        let Some(left) = &mut *self.left else { return };
        left.flights.clear();
        if !left.boxes.is_empty() {
            self.hazards.free(mem::take(&mut *left.boxes));
        }
        *self.left = None;
    }
}

impl Drop for Released<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.left.is_some() {
            self.free();
        }
    }
}
