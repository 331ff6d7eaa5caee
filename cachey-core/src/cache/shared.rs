//! A cache's state, and the changes that must keep its parts in step.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use super::builder::Settings;
use super::event::{self, Event, Listener};
use super::stored::StoredTiers;
use super::{Function, settings};
use crate::Error;
use crate::clock::Clock;
use crate::flight::{Flights, Leader};
use crate::key::{FunctionId, Key, Slot};
use crate::memory::{Absence, Memory, Released, Weight};
use crate::record::Record;
use crate::sync::Mutex;
use cachey_store::Tier;

const DEFAULT_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Shared {
    /// Tells it from the other caches of this process.
    pub(crate) id: u32,
    pub(crate) clock: Clock,
    pub(crate) memory: Memory,
    pub(crate) flights: Flights,
    pub(super) stored: StoredTiers,
    enabled: AtomicBool,
    min_cost: Duration,
    pub(crate) max_wait: Option<Duration>,
    listeners: Vec<Listener>,
    /// The names that `invalidate_function` is at work on.
    invalidating: Mutex<Vec<String>>,
}

impl Shared {
    pub(super) fn new(settings: Settings, stored: StoredTiers) -> Self {
        static CACHES: AtomicU32 = AtomicU32::new(0);
        Self {
            id: CACHES.fetch_add(1, Relaxed),
            clock: Clock,
            memory: Memory::new(settings.budget, settings.ranking, Clock),
            flights: Flights::new(),
            stored,
            enabled: AtomicBool::new(!*settings::DISABLED),
            min_cost: settings.min_cost,
            max_wait: settings.max_wait,
            listeners: settings.listeners,
            invalidating: Mutex::default(),
        }
    }

    #[inline]
    pub(crate) fn is_enabled(&self) -> bool {
        self.enabled.load(Relaxed)
    }

    pub(super) fn set_enabled(&self, enabled: bool) {
        self.enabled.store(enabled && !*settings::DISABLED, Relaxed);
    }

    /// How long the first waiter gives a run of `function`.
    pub(crate) fn patience(&self, function: &Function) -> Duration {
        self.max_wait
            .unwrap_or_else(|| DEFAULT_WAIT.max(function.typical_run() * 4))
    }

    pub(crate) fn is_worth_keeping(&self, cost: Duration) -> bool {
        cost >= self.min_cost
    }

    #[inline]
    pub(super) fn emit(&self, event: impl FnOnce() -> Event) {
        if !self.listeners.is_empty() {
            event::deliver(&self.listeners, &event());
        }
    }

    /// A use of the entry in memory. Runs the value's `Clone`.
    #[inline(always)]
    pub(crate) fn get<V>(&self, function: &'static Function, arguments: &[u8]) -> Option<V>
    where
        V: Clone + Send + Sync + 'static,
    {
        let (value, saved) = self.memory.get(function.slot(arguments), |record| {
            record.is_fresh(&self.clock)
        })?;
        self.emit_hit(function, Tier::Memory, saved);
        Some(value)
    }

    #[inline]
    pub(crate) fn emit_hit(
        &self,
        function: &'static Function,
        tier: Tier,
        saved: impl Into<Duration>,
    ) {
        self.emit(|| Event::Hit {
            function: function.name(),
            tier,
            saved: saved.into(),
        });
    }

    /// Counts a hit that memory did not see.
    pub(crate) fn note_hit(&self, function: &'static Function, tier: Tier, saved: Duration) {
        self.memory.count_hit(function.id, saved);
        self.stored.count(function, tier, |counts| counts.hits += 1);
        self.emit_hit(function, tier, saved);
    }

    pub(crate) fn logs_misses() -> bool {
        *settings::LOG
    }

    pub(crate) fn note_miss(&self, function: &'static Function, reason: impl FnOnce() -> String) {
        self.memory.count_miss(function.id);
        if Self::logs_misses() {
            settings::print(format_args!(
                "`{}` recomputed: {}",
                function.name(),
                reason()
            ));
        }
        self.emit(|| Event::Miss {
            function: function.name(),
        });
    }

    /// Why memory does not hold `slot`, as far as it remembers.
    pub(crate) fn explain_absence(&self, slot: Slot<'_>) -> String {
        match self.memory.absence(slot) {
            Absence::New => "the arguments are new",
            Absence::Expired => "the entry expired",
            Absence::Evicted => "the entry was evicted",
            Absence::Rejected => "the last result was not worth its size",
        }
        .to_owned()
    }

    /// Whether a result should be offered to memory at all.
    pub(crate) fn might_keep(&self, weight: Weight) -> bool {
        self.is_worth_keeping(weight.cost) && weight.bytes <= self.memory.budget()
    }

    /// Evicts for a large result, which would keep other calls waiting if done under the flight lock.
    #[inline]
    pub(crate) fn prepare(&self, slot: Slot<'_>, weight: Weight, record: Option<&Record>) {
        if let Some(released) = self.memory.prepare(slot, weight, record) {
            self.announce_evictions(released);
        }
    }

    /// Not a use. It runs no user code.
    pub(crate) fn contains(&self, slot: Slot<'_>) -> bool {
        let record = self.memory.record(slot);
        record.is_some_and(|record| record.is_none_or(|record| record.is_fresh(&self.clock)))
    }

    /// Reports what offering a value did, once no lock is held. Returns whether it was admitted.
    pub(crate) fn announce(
        &self,
        function: &'static Function,
        (admitted, released): (bool, Released),
    ) -> bool {
        self.announce_evictions(released);
        let tier = Tier::Memory;
        self.emit(|| match admitted {
            true => Event::Store {
                function: function.name(),
                tier,
            },
            false => Event::Rejection {
                function: function.name(),
                tier,
            },
        });
        admitted
    }

    fn announce_evictions(&self, released: Released) {
        if self.listeners.is_empty() {
            return;
        }
        for (function, bytes) in released.evicted() {
            self.emit(|| Event::Eviction {
                function: Function::by_id(function).name(),
                bytes,
            });
        }
    }

    /// Removes `slot` from memory and calls off its run.
    pub(crate) fn forget(&self, slot: Slot<'_>) -> bool {
        self.flights.call_off(slot, || self.memory.remove(slot)).0
    }

    /// Stored tiers go first, so that a value being read from one cannot land in memory afterwards.
    pub(crate) fn invalidate(&self, function: &'static Function, key: &Key) -> Result<bool, Error> {
        let stored = function.address(key).map_or(Ok(false), |address| {
            self.invalidate_stored(|tiers| tiers.invalidate(&address))
        });
        let in_memory = self.forget(function.slot(key.bytes()));
        Ok(stored? || in_memory)
    }

    pub(crate) fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        self.invalidating.lock().push(name.to_owned());
        let removed = self.remove_function(name);
        let mut invalidating = self.invalidating.lock();
        if let Some(at) = invalidating.iter().position(|other| other == name) {
            invalidating.swap_remove(at);
        }
        removed
    }

    /// Whether `lead` may write to the stored tiers. Those are invalidated before memory, so a
    /// recursive run that begins in between has a valid claim and reads stale entries.
    pub(crate) fn may_publish(&self, function: &Function, lead: &Leader) -> bool {
        let is_invalidating = self
            .invalidating
            .lock()
            .iter()
            .any(|name| name == function.name());
        !is_invalidating && self.flights.is_current(lead)
    }

    fn remove_function(&self, name: &str) -> Result<u64, Error> {
        let known = Function::named(name);
        // A function that has not run yet may still have results from an earlier process.
        let stored = if known.is_empty() || known.iter().any(|function| function.is_persisted()) {
            self.invalidate_stored(|tiers| tiers.invalidate_function(name))
        } else {
            Ok(0)
        };
        // Asked again, since a first call may have read a stored tier meanwhile.
        let ids: Vec<FunctionId> = Function::named(name)
            .iter()
            .map(|function| function.id)
            .collect();
        let (in_memory, _released) = self.flights.call_off_functions(
            |id| ids.contains(&id),
            || self.memory.remove_functions(&ids),
        );
        Ok(stored?.max(in_memory))
    }

    pub(super) fn clear(&self) {
        drop(
            self.flights
                .call_off_functions(|_| true, || self.memory.clear()),
        );
    }

    pub(super) fn resize(&self, budget: u64) {
        self.announce_evictions(self.memory.resize(budget));
    }
}
