//! What the memory tier is made of.

use std::collections::BTreeSet;

use super::counts::{Counts, Tally};
use super::pace::Pace;
use super::raw::{self, SHARDS, prefetch, shard_of};
use crate::clock::{Clock, Time};
use crate::policy::{Ghosts, GhostsHint, Learner, Policy, Ranking, Shortlist, SizeClasses, Uses};
use crate::sync::Mutex;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicIsize, AtomicU64};

pub(super) type Editor<'a> = raw::Editor<'a, ShardState, Local>;
pub(super) type Garbage<'a> = raw::Garbage<'a, ShardState, Local>;
pub(super) type Guard<'a> = raw::Guard<'a, ShardState, Local>;
pub(super) type Held<'a> = raw::Held<'a, ShardState, Local>;
pub(super) type Search<'a> = raw::Search<'a, ShardState, Local>;

/// The memory tier.
pub(crate) struct Memory {
    pub(super) table: raw::Table<ShardState, Local>,
    pub(super) policy: Policy,
    pub(super) totals: Totals,
    pub(super) learner: Mutex<Box<Learner>>,
    pub(super) indexes: Mutex<Indexes>,
    pub(super) ghost_hints: [GhostsHint; SHARDS],
    pub(super) clock: Clock,
}

/// In a full cache a newcomer usually takes its victim's place, and only reads these.
#[repr(align(128))]
pub(super) struct Totals {
    /// Changed only with every shard locked.
    pub(super) budget: AtomicU64,
    /// The entries' charges, and the room that writers have made and not yet used.
    pub(super) bytes: AtomicU64,
    /// The sum of each shard's `reported`, as of each writer's last change.
    pub(super) entries: AtomicIsize,
    /// The first of the indexed deadlines.
    pub(super) next_deadline: AtomicU64,
}

/// What a shard's lock covers besides its entries.
#[derive(Default)]
pub(super) struct ShardState {
    pub(super) bytes: u64,
    /// Its number of entries, give or take a few in a hundred.
    pub(super) reported: usize,
    pub(super) ghosts: Ghosts,
}

/// The hashes of the entries that must be found without their keys. Small ones that last are in neither.
#[derive(Default)]
pub(super) struct Indexes {
    pub(super) deadlines: BTreeSet<(Time, u64)>,
    pub(super) sizes: SizeClasses,
}

/// What belongs to the thread that has a hazard.
#[derive(Default)]
#[repr(C)]
pub(super) struct Local {
    pub(super) counts: Counts,
    pub(super) pace: Pace,
    pub(super) uses: Uses,
    /// Nobody else asks for this lock.
    pub(super) sampler: Mutex<Sampler>,
}

/// What a thread carries from one choice of victims to the next.
#[derive(Default)]
pub(super) struct Sampler {
    pub(super) shortlist: Shortlist,
    pub(super) choices_until_survey: u64,
    /// Where the last survey ended, as a hash.
    pub(super) hand: u64,
    /// Seeded on first use.
    pub(super) random: Option<fastrand::Rng>,
}

impl Memory {
    pub(crate) fn new(budget: u64, ranking: Ranking, clock: Clock) -> Self {
        Self {
            table: raw::Table::new(),
            policy: Policy::new(ranking),
            totals: Totals {
                budget: AtomicU64::new(budget),
                bytes: AtomicU64::new(0),
                entries: AtomicIsize::new(0),
                next_deadline: AtomicU64::new(Time::NEVER.0),
            },
            learner: Mutex::default(),
            indexes: Mutex::default(),
            ghost_hints: std::array::from_fn(|_| GhostsHint::default()),
            clock,
        }
    }

    #[inline]
    pub(crate) fn budget(&self) -> u64 {
        self.totals.budget.load(Relaxed)
    }

    /// What the resident entries are charged.
    #[inline]
    pub(crate) fn bytes(&self) -> u64 {
        self.totals.bytes.load(Relaxed)
    }

    #[inline]
    pub(super) fn prefetch_ghosts(&self, hash: u64) {
        let sets = self.ghost_hints[shard_of(hash)].addresses(hash);
        sets.into_iter().flatten().for_each(prefetch);
    }

    pub(super) fn lock_all(&self) -> Vec<Editor<'_>> {
        (0..SHARDS).map(|shard| self.table.lock(shard)).collect()
    }

    /// By function. With every shard locked, entries and bytes are those of one instant.
    pub(super) fn sum_counts(&self, _locked: &[Editor<'_>]) -> Vec<Tally> {
        let mut tallies = Vec::new();
        (self.table.locals()).for_each(|local| local.counts.add_to(&mut tallies));
        tallies
    }

    pub(super) fn change_indexes(&self, change: impl FnOnce(&mut Indexes)) {
        let mut indexes = self.indexes.lock();
        change(&mut indexes);
        let next = indexes
            .deadlines
            .first()
            .map_or(Time::NEVER, |first| first.0);
        if self.totals.next_deadline.load(Relaxed) != next.0 {
            self.totals.next_deadline.store(next.0, Relaxed);
        }
    }
}
