//! What a change hands back to its caller.

use smallvec::SmallVec;

use super::state::{Garbage, Indexes, Memory};
use crate::key::FunctionId;
use crate::policy::Departure;

/// What left the cache. Dropping it drops the values, so hold no lock then. A destructor may use the
/// cache, and a panic in one goes no further.
#[must_use = "drop it once no lock is held"]
pub(crate) struct Released<'a> {
    pub(super) garbage: Garbage<'a>,
    /// Each entry that was evicted or had expired, with its charge.
    pub(super) departed: SmallVec<[(FunctionId, Departure, u64); 1]>,
    /// After `clear`, when it can be large.
    pub(super) indexes: Option<Box<Indexes>>,
}

impl<'a> Released<'a> {
    #[inline]
    pub(crate) fn new(memory: &'a Memory) -> Self {
        Self {
            garbage: Garbage::new(&memory.table),
            departed: SmallVec::new(),
            indexes: None,
        }
    }

    /// The function and charge of each entry that left for want of room.
    pub(crate) fn evicted(&self) -> impl Iterator<Item = (FunctionId, u64)> {
        let evicted = self
            .departed
            .iter()
            .filter(|gone| gone.1 == Departure::Evicted);
        evicted.map(|&(function, _, bytes)| (function, bytes))
    }

    /// The function of each entry that left, or was replaced, after its expiry.
    #[cfg_attr(not(feature = "metrics"), allow(dead_code))]
    pub(crate) fn expired(&self) -> impl Iterator<Item = FunctionId> {
        let expired = self
            .departed
            .iter()
            .filter(|gone| gone.1 == Departure::Expired);
        expired.map(|gone| gone.0)
    }
}
