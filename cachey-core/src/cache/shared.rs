//! A cache's state, and the changes that must keep its parts in step.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use cachey_store::Tier;

use super::event::{self, Event, Listener};
use super::explain::{Histories, print_folded};
use super::function::Function;
use super::settings::{self, Settings, Spawner};
use super::stored_tiers::{StoredTiers, Warning};
use super::workers::Workers;
use crate::clock::Clock;
use crate::flight::{Flights, Patience};
use crate::key::{FunctionId, Slot};
use crate::memory::{Memory, Released, Weight};
use crate::offload::offload;
use crate::policy::Ranking;
use crate::record::{Invalidations, Record, Uncacheable};
use crate::sync::Mutex;

const DEFAULT_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Shared {
    /// Tells it from the other caches of this process. It is not zero.
    pub(crate) id: u32,
    pub(crate) clock: Clock,
    pub(crate) memory: Memory,
    pub(crate) flights: Flights,
    pub(crate) invalidations: Arc<Invalidations>,
    pub(crate) are_manual_entries_read: AtomicBool,
    /// How many of others' invalidations it has heard of.
    pub(super) heard: AtomicU64,
    pub(crate) background: Workers,
    pub(super) stored: StoredTiers,
    pub(super) counts: Mutex<HashMap<(FunctionId, Count), u64>>,
    pub(super) histories: Mutex<Histories>,
    enabled: AtomicBool,
    ranking: Ranking,
    pub(crate) min_cost: Duration,
    pub(crate) max_wait: Option<Duration>,
    spawner: Option<Spawner>,
    listeners: Vec<Listener>,
}

/// What is too rare for memory to count.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum Count {
    Error,
    Wait,
    StaleHit,
}

impl Shared {
    pub(super) fn new(settings: Settings, stored: StoredTiers, clock: Clock) -> Arc<Self> {
        static CACHES: AtomicU32 = AtomicU32::new(0);
        let shared = Arc::new(Self {
            id: CACHES.fetch_add(1, Relaxed) % (u32::MAX - 1) + 1,
            memory: Memory::new(settings.budget, settings.ranking, clock.clone()),
            clock,
            flights: Flights::new(),
            invalidations: Invalidations::new(settings.budget),
            are_manual_entries_read: AtomicBool::new(false),
            heard: AtomicU64::new(0),
            background: Workers::default(),
            stored,
            counts: Mutex::default(),
            histories: Mutex::default(),
            enabled: AtomicBool::new(!*settings::DISABLED),
            ranking: settings.ranking,
            min_cost: settings.min_cost,
            max_wait: settings.max_wait,
            spawner: settings.spawner,
            listeners: settings.listeners,
        });
        if shared.is_enabled() {
            let hearer = Arc::downgrade(&shared);
            shared.stores().subscribe(Box::new(move |heard| {
                _ = Weak::upgrade(&hearer).map(|shared| shared.hear(heard))
            }));
        }
        shared
    }

    /// An empty cache with the same settings, and no stores or listeners.
    pub(super) fn emptied(&self, clock: Clock) -> Arc<Self> {
        let settings = Settings {
            ranking: self.ranking,
            min_cost: self.min_cost,
            max_wait: self.max_wait,
            spawner: self.spawner.clone(),
            ..Settings::new(self.memory.budget())
        };
        Self::new(settings, StoredTiers::silent(), clock)
    }

    /// A function in this cache, as one number.
    #[inline]
    pub(crate) fn callee(&self, function: &Function) -> u64 {
        u64::from(self.id) << 32 | u64::from(function.id.0)
    }

    pub(crate) fn owns(&self, callee: u64) -> bool {
        callee >> 32 == u64::from(self.id)
    }

    /// What runs `function`'s futures apart from their callers. Without one, that is logged once.
    pub(crate) fn spawner(&self, function: &Function) -> Option<Spawner> {
        let spawner = self.spawner.clone();
        #[cfg(feature = "tokio")]
        let spawner = spawner.or_else(|| {
            let runtime = tokio::runtime::Handle::try_current().ok()?;
            Some(Arc::new(move |run| drop(runtime.spawn(run))))
        });
        if spawner.is_none() {
            let name = function.name();
            let why = format_args!(
                "`{name}` is `background`, but runs in its caller: give the cache a `spawner`, or use the `tokio` feature"
            );
            self.stored.warn_once(Warning::NoSpawner, why);
        }
        spawner
    }

    /// Does work that may reach a store, off the executor.
    pub(crate) async fn apart<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if !self.has_stores() {
            return work();
        }
        let context = crate::context::CallContext::current();
        offload(move || context.run(work)).await
    }

    #[inline]
    pub(crate) fn is_enabled(&self) -> bool {
        self.enabled.load(Relaxed)
    }

    pub(super) fn set_enabled(&self, enabled: bool) {
        self.enabled.store(enabled && !*settings::DISABLED, Relaxed);
    }

    /// How long the first waiter gives a run of `function`.
    pub(crate) fn patience(&self, function: &Function) -> Patience {
        let default = || Patience::AtLeast(DEFAULT_WAIT.max(function.typical_run() * 4));
        self.max_wait.map_or_else(default, Patience::Exactly)
    }

    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        cfg!(feature = "metrics") || !self.listeners.is_empty()
    }

    pub(crate) fn count(&self, function: &'static Function, count: Count) {
        *self.counts.lock().entry((function.id, count)).or_default() += 1;
        #[cfg(feature = "metrics")]
        super::metrics::increment(
            match count {
                Count::Error => "cachey_errors_total",
                Count::Wait => "cachey_waits_total",
                Count::StaleHit => "cachey_stale_hits_total",
            },
            function.name(),
        );
    }

    #[inline]
    pub(super) fn emit(&self, event: impl FnOnce() -> Event) {
        if self.is_observed() {
            event::deliver(&self.listeners, &event());
        }
    }

    /// A use of the entry in memory. Runs the value's `Clone`.
    #[inline(always)]
    pub(crate) fn get<V>(
        &self,
        function: &'static Function,
        arguments: &[u8],
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<V>
    where
        V: Clone + Send + Sync + 'static,
    {
        let (value, saved) = self.memory.get(function.slot(arguments), accept)?;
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

    pub(crate) fn note_miss(&self, function: &'static Function) {
        self.memory.count_miss(function.id);
        self.emit(|| Event::Miss {
            function: function.name(),
        });
    }

    /// [`note_miss`](Self::note_miss), if memory lacks the slot.
    #[inline]
    pub(crate) fn note_miss_if_absent(&self, function: &'static Function, slot: Slot<'_>) -> bool {
        let is_absent = self.memory.count_miss_if_empty(slot);
        if is_absent {
            self.emit(|| Event::Miss {
                function: function.name(),
            });
        }
        is_absent
    }

    pub(crate) fn note_unstored(&self, function: &Function, reason: &Uncacheable) {
        if Self::logs_misses() {
            print_folded(format!("`{}` was not stored: {reason}", function.name()));
        }
    }

    /// Whether `CACHEY_VERIFY` picks the next stored hit.
    pub(crate) fn wants_verifying() -> bool {
        *settings::VERIFY > 0.0
            && (crate::key::Fingerprint::token() >> 11) as f64 / (1_u64 << 53) as f64
                <= *settings::VERIFY
    }

    pub(crate) fn report_difference(function: &Function) {
        settings::print(format_args!(
            "`{}` gave a result that differs from the stored one: it reads something outside its key, or is not deterministic",
            function.name()
        ));
    }

    pub(crate) fn report_unrepeatable(&self, function: &Function) {
        if self.stored.is_first(Warning::Unrepeatable(function.id)) {
            settings::print(format_args!(
                "`{}` gave a result that differs from an earlier run's, so the stored stages after it may not agree with it: make it deterministic, then `refresh` them",
                function.name()
            ));
        }
    }

    /// Whether a result should be offered to memory at all.
    pub(crate) fn might_keep(&self, weight: Weight) -> bool {
        weight.cost >= self.min_cost && weight.bytes <= self.memory.budget()
    }

    /// Evicts for a large result, which would keep other calls waiting if done under the flight lock.
    #[inline]
    pub(crate) fn prepare(&self, slot: Slot<'_>, weight: Weight, record: Option<&Record>) {
        if let Some(released) = self.memory.prepare(slot, weight, record) {
            self.announce_evictions(&released);
        }
    }

    /// Not a use.
    pub(crate) fn contains(&self, slot: Slot<'_>) -> bool {
        let record = self.memory.record(slot);
        record.is_some_and(|record| record.is_none_or(|record| self.holds(&record)))
    }

    /// Whether a result is fresh. It may read files, and is no use of it.
    pub(crate) fn holds(&self, record: &Record) -> bool {
        record.is_valid() && record.is_fresh(&self.clock) && record.changed_file(None).is_none()
    }

    /// Reports what offering a value did, once no lock is held.
    #[inline]
    pub(crate) fn announce(
        &self,
        function: &'static Function,
        admitted: bool,
        released: &Released,
    ) {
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
    }

    #[inline]
    pub(super) fn announce_evictions(&self, released: &Released) {
        if !self.is_observed() {
            return;
        }
        #[cfg(feature = "metrics")]
        for function in released.expired() {
            super::metrics::increment("cachey_expirations_total", Function::by_id(function).name());
        }
        for (function, bytes) in released.evicted() {
            self.emit(|| Event::Eviction {
                function: Function::by_id(function).name(),
                bytes,
            });
        }
    }

    pub(super) fn clear(&self) {
        drop(
            self.flights
                .call_off_functions(|_| true, || self.memory.clear()),
        );
    }

    pub(super) fn resize(&self, budget: u64) {
        self.announce_evictions(&self.memory.resize(budget));
    }
}
