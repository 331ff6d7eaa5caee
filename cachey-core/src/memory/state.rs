//! What the memory tier is made of.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use super::counts::{Counter, FunctionCounts, Holding, Tally};
use super::entry::Handle;
use super::growing::{GrowingArray, inline};
use super::pace::Pace;
use super::raw::{self, Published, Tables};
use super::seat::{self, Seat};
use crate::clock::{Clock, Time};
use crate::key::FunctionId;
use crate::policy::{Ghosts, Learner, Policy, Ranking, Shortlist, SizeClasses, Uses};
use crate::sync::Mutex;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicIsize, AtomicU64};

pub(super) type Visitor = raw::Visitor<Local>;

/// The memory tier.
pub(crate) struct Memory {
    pub(super) tables: Tables<Local>,
    pub(super) policy: Policy,
    pub(super) totals: Totals,
    pub(super) holdings: GrowingArray<Holding, { inline(32) }>,
    pub(super) ghosts: [Published<Ghosts>; Ghosts::PARTS],
    pub(super) learner: Mutex<Box<Learner>>,
    pub(super) indexes: Mutex<Indexes>,
    pub(super) resizing: Mutex<()>,
    /// What records hold beyond their own charges. So much of the budget is kept free.
    pub(super) uncharged: Arc<std::sync::atomic::AtomicU64>,
    pub(super) clock: Clock,
    /// Whether anyone listens for the entries that leave.
    pub(crate) is_observed: bool,
}

/// In a full cache a newcomer usually takes its victim's place, and only reads these.
#[repr(align(128))]
pub(super) struct Totals {
    pub(super) budget: AtomicU64,
    /// What neither an entry nor a writer has taken of the budget.
    pub(super) free: AtomicU64,
    /// The sum of each function's entries, rounded down by a few in a hundred.
    pub(super) residents: AtomicIsize,
    /// The first of the indexed deadlines.
    pub(super) next_deadline: AtomicU64,
}

/// The entries that must be found without their keys. Small ones that last are in neither.
#[derive(Default)]
pub(super) struct Indexes {
    pub(super) deadlines: BTreeSet<(Time, Handle)>,
    pub(super) sizes: SizeClasses,
}

/// What belongs to the thread on one seat.
#[derive(Default)]
#[repr(C)]
pub(super) struct Local {
    pub(super) pace: Pace,
    pub(super) claims: Counter,
    counts: GrowingArray<FunctionCounts, { inline(64) }>,
    pub(super) uses: Uses,
    /// Nobody else asks for this lock.
    pub(super) sampler: Mutex<Sampler>,
}

impl Local {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn counts(&self, function: FunctionId) -> &FunctionCounts {
        self.counts.reach(function.0 as usize)
    }
}

/// What a thread carries from one choice of victims to the next.
#[derive(Default)]
pub(super) struct Sampler {
    pub(super) shortlist: Shortlist,
    pub(super) choices_until_survey: u64,
    /// Where the last survey ended, as a hash.
    pub(super) hand: u64,
    pub(super) draws: u64,
    /// Each function that had entries, with those of all up to it, and how many more draws it serves.
    pub(super) census: (Vec<(u64, FunctionId)>, usize),
}

/// This thread's visitor for one operation, with any seat that it borrowed for that.
pub(super) struct Seated<'a>(&'a Visitor, #[expect(dead_code)] Option<Seat>);

impl Deref for Seated<'_> {
    type Target = Visitor;

    #[inline]
    fn deref(&self) -> &Visitor {
        self.0
    }
}

impl Memory {
    pub(crate) fn new(
        budget: u64,
        ranking: Ranking,
        clock: Clock,
        uncharged: Arc<std::sync::atomic::AtomicU64>,
        is_observed: bool,
    ) -> Self {
        Self {
            tables: Tables::new(),
            policy: Policy::new(ranking),
            totals: Totals {
                budget: AtomicU64::new(budget),
                free: AtomicU64::new(budget),
                residents: AtomicIsize::new(0),
                next_deadline: AtomicU64::new(Time::NEVER.0),
            },
            holdings: GrowingArray::default(),
            ghosts: std::array::from_fn(|_| Published::default()),
            learner: Mutex::default(),
            indexes: Mutex::default(),
            resizing: Mutex::default(),
            uncharged,
            clock,
            is_observed,
        }
    }

    #[inline]
    pub(crate) fn budget(&self) -> u64 {
        self.totals.budget.load(Relaxed)
    }

    /// What the resident entries are charged.
    #[inline]
    pub(crate) fn bytes(&self) -> u64 {
        self.budget().saturating_sub(self.totals.free.load(Relaxed))
    }

    #[inline]
    pub(super) fn residents(&self) -> usize {
        self.totals.residents.load(Relaxed).max(0) as usize
    }

    #[inline]
    pub(super) fn holding(&self, function: FunctionId) -> &Holding {
        self.holdings.reach(function.0 as usize)
    }

    /// Each function that has entries, with their number.
    pub(super) fn holders(&self) -> impl Iterator<Item = (FunctionId, u64)> {
        let all =
            (self.holdings.iter()).map(|(id, it)| (FunctionId(id as u32), it.tally().entries));
        all.filter(|(_, entries)| *entries > 0)
    }

    /// `None` before this thread's first use of the cache, and while it exits.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn known_visitor(&self) -> Option<&Visitor> {
        self.tables.visitors.get(seat::current())
    }

    #[inline]
    pub(super) fn visitor(&self) -> Seated<'_> {
        (self.known_visitor()).map_or_else(|| self.new_visitor(), |it| Seated(it, None))
    }

    #[cold]
    fn new_visitor(&self) -> Seated<'_> {
        let (seat, borrowed) = seat::take();
        let visitor = (self.tables.visitors.get(seat)).unwrap_or_else(|| self.tables.admit(seat));
        Seated(visitor, borrowed)
    }

    /// Runs `read` on the ghosts of this handle's part, if it has any.
    #[inline]
    pub(super) fn with_ghosts<R>(
        &self,
        visitor: &Visitor,
        place: Handle,
        read: impl FnOnce(&Ghosts) -> Option<R>,
    ) -> Option<R> {
        read(self.ghosts[Ghosts::part_of(place.0)].get(&visitor.visit(place))?)
    }

    pub(super) fn change_indexes(&self, change: impl FnOnce(&mut Indexes)) {
        let mut indexes = self.indexes.lock();
        change(&mut indexes);
        let next = (indexes.deadlines.first()).map_or(Time::NEVER, |first| first.0);
        if self.totals.next_deadline.load(Relaxed) != next.0 {
            self.totals.next_deadline.store(next.0, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn count_miss(&self, function: FunctionId) {
        self.visitor().local.counts(function).misses.add(1);
    }

    /// For a call that was answered from elsewhere.
    pub(crate) fn count_hit(&self, function: FunctionId, nanos_saved: u64) {
        self.visitor().local.counts(function).count_hit(nanos_saved);
    }

    /// Each function's counts, in parts that add up to them.
    pub(crate) fn tallies(&self) -> impl Iterator<Item = (FunctionId, Tally)> {
        let done = (self.tables.visitors.iter()).flat_map(|it| it.local.counts.iter());
        let held = self.holdings.iter().map(|(id, it)| (id, it.tally()));
        let parts = held.chain(done.map(|(id, it)| (id, it.tally())));
        parts.filter_map(|(id, it)| (it != Tally::default()).then_some((FunctionId(id as u32), it)))
    }
}
