//! The commonest miss: a thread runs a key that nobody else wants, and keeps it in memory alone.
//!
//! These take the machine's own steps without its dispatch, which costs more than a small body.
//! Where one gives up, it leaves the miss in a state from which the machine goes on.

use super::state::{Miss, State};
use crate::cache::Shared;

impl Miss {
    /// Whether it got from `Join` to `Run`.
    #[inline]
    pub(crate) fn skip_to_run(&mut self) -> bool {
        // Only a miss that the hit path has looked up starts at `Join`.
        let is_plain = matches!(self.state, State::Join)
            && self.options.codec.is_none()
            && self.progress.is_none()
            && !self.only_looks
            && !Shared::logs_misses();
        if !is_plain {
            return false;
        }
        let Some(leader) = self.shared.flights.lead_if_idle(self.slot()) else {
            return false;
        };
        self.leader = Some(leader);
        self.is_noted = !self.function.has_entry();
        // An earlier run may have ended between the lookup and now.
        let is_absent = self.shared.note_miss_if_absent(self.function, self.slot());
        self.state = if is_absent { State::Run } else { State::Recall };
        is_absent
    }

    /// Whether it got from `Seal` to `Keep`.
    #[inline]
    pub(crate) fn skip_to_keep(&mut self) -> bool {
        if !matches!(self.state, State::Seal) || self.extras.is_some() || self.may_read_files() {
            return false;
        }
        self.seal();
        self.state = self.after_sealing();
        matches!(self.state, State::Keep)
    }
}
