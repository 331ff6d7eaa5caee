//! A cache's state, and the changes that must keep its parts in step.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use crate::terms::Tier;

use super::event::{self, Event, Listener};
use super::explain::{Histories, print_folded};
use super::function::Function;
use super::reports::{Reports, Warning};
use super::settings::{self, Settings, Spawner};
use super::stores::Stores;
use super::workers::Workers;
use crate::clock::{Clock, nanos};
use crate::context::Scope;
use crate::flight::Patience;
use crate::key::{FunctionId, Slot};
use crate::memory::{Finished, Kept, Memory, Released, Weight};
use crate::offload::offload;
use crate::policy::{Departure, Ranking};
use crate::record::{Invalidations, Record, Uncacheable};
use crate::sync::Mutex;

const DEFAULT_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Shared {
    /// Tells it from the other caches of this process. It is not zero.
    pub(crate) id: u32,
    pub(crate) clock: Clock,
    pub(crate) memory: Memory,
    pub(crate) invalidations: Arc<Invalidations>,
    pub(crate) are_manual_entries_read: AtomicBool,
    /// How many of others' invalidations it has heard of.
    pub(super) heard: AtomicU64,
    pub(crate) background: Workers,
    /// The errors in memory whose size is not known, oldest first.
    pub(crate) kept_errors: Mutex<VecDeque<KeptError>>,
    /// Its own handle, once it is known to be in a static.
    pub(crate) lasting: OnceLock<&'static Arc<Self>>,
    pub(super) this: Weak<Self>,
    /// Unset in the global cache until something needs them.
    pub(super) stores: OnceLock<Option<Box<dyn Stores>>>,
    pub(super) reports: Reports,
    pub(super) counts: Mutex<HashMap<(FunctionId, Count), u64>>,
    pub(super) histories: Mutex<Histories>,
    enabled: AtomicBool,
    half_life: Option<u64>,
    pub(crate) min_nanos: u64,
    pub(crate) max_wait: Option<Duration>,
    spawner: Option<Spawner>,
    listeners: Vec<Listener>,
}

type KeptError = (FunctionId, Box<[u8]>, Weak<Record>);

/// What is too rare for memory to count.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum Count {
    Error,
    Wait,
    StaleHit,
}

impl Shared {
    /// Its stores are yet to be connected.
    pub(super) fn new(settings: Settings, clock: Clock) -> Arc<Self> {
        static CACHES: AtomicU32 = AtomicU32::new(0);
        let ranking = (settings.half_life).map_or(Ranking::Learned, Ranking::HalfLife);
        let invalidations = Invalidations::new(settings.budget);
        Arc::new_cyclic(|this| Self {
            id: CACHES.fetch_add(1, Relaxed) % (u32::MAX - 1) + 1,
            memory: Memory::new(
                settings.budget,
                ranking,
                clock.clone(),
                invalidations.orphaned(),
                cfg!(feature = "metrics") || !settings.listeners.is_empty(),
            ),
            clock,
            invalidations,
            are_manual_entries_read: AtomicBool::new(false),
            heard: AtomicU64::new(0),
            background: Workers::default(),
            kept_errors: Mutex::default(),
            lasting: OnceLock::new(),
            this: this.clone(),
            stores: OnceLock::new(),
            reports: Reports::default(),
            counts: Mutex::default(),
            histories: Mutex::default(),
            enabled: AtomicBool::new(!*settings::DISABLED),
            half_life: settings.half_life,
            min_nanos: nanos(settings.min_cost),
            max_wait: settings.max_wait,
            spawner: settings.spawner,
            listeners: settings.listeners,
        })
    }

    /// An empty cache with the same settings, and no stores or listeners.
    pub(super) fn emptied(&self, clock: Clock) -> Arc<Self> {
        let settings = Settings {
            half_life: self.half_life,
            min_cost: Duration::from_nanos(self.min_nanos),
            max_wait: self.max_wait,
            spawner: self.spawner.clone(),
            ..Settings::new(self.memory.budget())
        };
        let emptied = Self::new(settings, clock);
        emptied.connect(|| None);
        // It has none on purpose.
        emptied.reports.is_first(Warning::NoStoredTier);
        emptied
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
            self.reports.warn_once(Warning::NoSpawner, why);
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

    /// With caching off, every call is as if under `bypass`.
    pub(crate) fn scope(&self, scope: Option<Scope>) -> Option<Scope> {
        if self.is_enabled() {
            scope
        } else {
            Some(Scope::Bypass)
        }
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
        self.memory.is_observed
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

    #[inline]
    pub(crate) fn emit_hit(&self, function: &'static Function, tier: Tier, nanos_saved: u64) {
        if self.is_observed() {
            self.deliver_hit(function, tier, nanos_saved);
        }
    }

    #[cold]
    fn deliver_hit(&self, function: &'static Function, tier: Tier, nanos_saved: u64) {
        self.emit(|| Event::Hit {
            function: function.name(),
            tier,
            saved: Duration::from_nanos(nanos_saved),
        });
    }

    /// Counts a hit that memory did not see.
    pub(crate) fn note_hit(&self, function: &'static Function, tier: Tier, nanos_saved: u64) {
        self.memory.count_hit(function.id, nanos_saved);
        self.reports
            .count(function, tier, |counts| counts.hits += 1);
        self.emit_hit(function, tier, nanos_saved);
    }

    #[inline]
    pub(crate) fn logs_misses() -> bool {
        *settings::LOG
    }

    #[inline]
    pub(crate) fn note_miss(&self, function: &'static Function) {
        self.memory.count_miss(function.id);
        self.emit(|| Event::Miss {
            function: function.name(),
        });
    }

    pub(crate) fn note_unstored(&self, function: &Function, reason: &Uncacheable) {
        if Self::logs_misses() {
            print_folded(format!("`{}` was not stored: {reason}", function.name()));
        }
    }

    pub(crate) fn report_untracked(&self, function: &Function, note: &str) {
        if self.reports.is_first(Warning::Untracked(function.id)) {
            let name = function.name();
            settings::print(format_args!(
                "results of `{name}` are kept in memory only: {note}"
            ));
        }
    }

    pub(crate) fn report_undelivered(&self, function: &Function, error: &crate::Error) {
        let name = function.name();
        self.reports.warn_once(
            Warning::Undelivered(function.id),
            format_args!("a refresh of `{name}` has yet to reach every store: {error}"),
        );
    }

    pub(crate) fn report_unrepeatable(&self, function: &Function) {
        if self.reports.is_first(Warning::Unrepeatable(function.id)) {
            settings::print(format_args!(
                "`{}` gave a result that differs from an earlier run's, so the stored stages after it may not agree with it: make it deterministic, then `refresh` them",
                function.name()
            ));
        }
    }

    /// Whether a result should be offered to memory at all.
    #[inline]
    pub(crate) fn might_keep(&self, weight: Weight) -> bool {
        weight.nanos >= self.min_nanos && weight.bytes <= self.memory.budget()
    }

    /// Memory's result, if it [holds](Self::holds).
    pub(crate) fn fresh(&self, slot: Slot<'_>) -> Option<Kept> {
        (self.memory.find(slot)).filter(|kept| kept.record().is_none_or(|it| self.holds(it)))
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
        finished: Finished,
        released: Released,
    ) {
        if self.is_observed() {
            self.deliver_offer(function, finished, &released);
        }
    }

    #[inline(never)]
    fn deliver_offer(&self, function: &'static Function, finished: Finished, released: &Released) {
        self.announce_evictions(released);
        let (function, tier) = (function.name(), Tier::Memory);
        match finished {
            Finished::Admitted => self.emit(|| Event::Store { function, tier }),
            Finished::Rejected => self.emit(|| Event::Rejection { function, tier }),
            Finished::Late => {}
        }
    }

    pub(super) fn announce_evictions(&self, released: &Released) {
        #[cfg(feature = "metrics")]
        for (function, _) in released.departed(Departure::Expired) {
            super::metrics::increment("cachey_expirations_total", Function::by_id(function).name());
        }
        for (function, bytes) in released.departed(Departure::Evicted) {
            self.emit(|| Event::Eviction {
                function: Function::by_id(function).name(),
                bytes,
            });
        }
    }

    pub(super) fn clear(&self) {
        drop(self.memory.clear());
    }

    pub(super) fn resize(&self, budget: u64) {
        self.announce_evictions(&self.memory.resize(budget));
    }
}
