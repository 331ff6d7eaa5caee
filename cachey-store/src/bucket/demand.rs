//! Which functions are worth a request.

use std::collections::HashMap;
use std::time::Duration;

use crate::{NameHash, sync::Mutex};

/// A request to a provider takes about this long, so a quicker result is not uploaded.
pub(super) const ROUND_TRIP: Duration = Duration::from_millis(20);
/// How many quick results a function may have before it is no longer looked up.
const FIRST_CREDIT: u32 = 8;
const MOST_CREDIT: u32 = 1_000;

/// A function spends a lookup on each quick result, and earns as many as a slow one is worth.
#[derive(Default)]
pub(super) struct Demand(Mutex<HashMap<NameHash, u32>>);

impl Demand {
    pub(super) fn is_worth_asking(&self, function: &str) -> bool {
        self.0.lock().get(&NameHash::of(function)) != Some(&0)
    }

    /// Takes note of a result that was computed.
    pub(super) fn note_run(&self, function: &str, cost: Duration) {
        self.update(function, |credit| match worth(cost) {
            0 => credit.saturating_sub(1),
            worth => credit.saturating_add(worth),
        });
    }

    /// A result that was `set` has no cost, and is worth finding all the same.
    pub(super) fn note_hit(&self, function: &str, cost: Duration) {
        self.update(function, |credit| credit.saturating_add(worth(cost).max(1)));
    }

    fn update(&self, function: &str, change: impl FnOnce(u32) -> u32) {
        let mut credits = self.0.lock();
        let credit = credits.entry(NameHash::of(function));
        let credit = credit.or_insert(FIRST_CREDIT);
        *credit = change(*credit).min(MOST_CREDIT);
    }
}

fn worth(cost: Duration) -> u32 {
    cost.div_duration_f64(ROUND_TRIP) as u32
}
