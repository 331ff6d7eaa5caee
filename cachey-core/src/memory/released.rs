//! What a change hands back to its caller.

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
    #[expect(clippy::vec_box, reason = "they were boxed in their cells")]
    flights: Vec<Box<Flight>>,
    boxes: SmallVec<[Boxed; 2]>,
    /// Each entry that was evicted or had expired, with its charge.
    pub(super) departed: SmallVec<[(FunctionId, Departure, u64); 1]>,
}

impl<'a> Released<'a> {
    #[inline]
    pub(crate) fn new(memory: &'a Memory) -> Self {
        Self {
            hazards: &memory.tables.hazards,
            flights: Vec::new(),
            boxes: SmallVec::new(),
            departed: SmallVec::new(),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, content: Content) {
        match content {
            Content::Boxed(boxed) => self.boxes.push(boxed),
            Content::Flight(flight) => self.flights.push(flight),
            Content::Number(..) | Content::Running(_) => {}
        }
    }

    /// The function and charge of each entry that left for want of room.
    pub(crate) fn evicted(&self) -> impl Iterator<Item = (FunctionId, u64)> {
        let evicted = (self.departed.iter()).filter(|gone| gone.1 == Departure::Evicted);
        evicted.map(|&(function, _, bytes)| (function, bytes))
    }

    /// The function of each entry that left, or was replaced, after its expiry.
    #[cfg_attr(not(feature = "metrics"), allow(dead_code))]
    pub(crate) fn expired(&self) -> impl Iterator<Item = FunctionId> {
        let expired = (self.departed.iter()).filter(|gone| gone.1 == Departure::Expired);
        expired.map(|gone| gone.0)
    }

    /// The waiters go first, since a value's destructor may be slow.
    #[inline(never)]
    fn free(&mut self) {
        // If a waker panics, the boxes leak and are not freed under a reader.
        let mut boxes = std::mem::ManuallyDrop::new(std::mem::take(&mut self.boxes));
        self.flights.clear();
        self.hazards.free(std::mem::take(&mut *boxes));
    }
}

impl Drop for Released<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.boxes.is_empty() {
            self.free();
        }
    }
}
