//! What a change hands back to its caller.

use smallvec::SmallVec;

use super::raw::{Boxed, Content};
use crate::key::FunctionId;
use crate::policy::Departure;

/// What left the cache. Dropping it drops the values and wakes the waiters, so hold no lock then.
/// A destructor may use the cache, and a panic in one goes no further.
#[derive(Default)]
#[must_use = "drop it once no lock is held"]
pub(crate) struct Released(Option<Box<Left>>);

/// The waiters go first, since a value's destructor may be slow.
#[derive(Default)]
struct Left {
    flights: SmallVec<[Boxed; 1]>,
    values: SmallVec<[Boxed; 1]>,
    departed: Vec<(FunctionId, Departure, u64)>,
}

impl Released {
    pub(super) fn add(&mut self, content: Content, is_result: bool) {
        match (content, is_result) {
            (Content::Boxed(it), true) => self.0.get_or_insert_default().values.push(it),
            (Content::Boxed(it), false) => self.0.get_or_insert_default().flights.push(it),
            (Content::Number(..), _) => {}
        }
    }

    pub(super) fn note_departure(&mut self, function: FunctionId, why: Departure, bytes: u64) {
        (self.0.get_or_insert_default().departed).push((function, why, bytes));
    }

    /// The function and charge of each entry that left for this reason, if the cache is observed.
    pub(crate) fn departed(&self, why: Departure) -> impl Iterator<Item = (FunctionId, u64)> {
        let all = self.0.iter().flat_map(|left| &left.departed);
        all.filter_map(move |gone| (gone.1 == why).then_some((gone.0, gone.2)))
    }
}
