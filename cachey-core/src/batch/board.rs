//! The values that a batch has so far, and the calls that will give the rest.

use std::collections::{HashMap, VecDeque};
use std::hash::{Hash, Hasher};

use super::hooks::{OfItem, once};
use super::search::Sought;
use crate::Tier;
use crate::call::{Call, Hooks, Value, unboxed};
use crate::context::Source;
use crate::key::Key;

/// A `place` is an index into `gaps`.
pub(super) struct Board<V> {
    /// What the hit path gave, in order.
    hits: Vec<V>,
    /// The other items, in order.
    gaps: Vec<Gap<V>>,
    /// Those to be searched for next, with their places.
    pub(super) queue: VecDeque<(Call, usize)>,
    /// Those that someone else was computing.
    pub(super) deferred: Vec<(Call, usize)>,
    /// How many gaps have been given a value.
    pub(super) filled: usize,
    /// The body if it ran, or else the farthest tier that had an item.
    pub(super) source: Source,
}

struct Gap<V> {
    /// Its index among all the items.
    item: usize,
    fill: Fill<V>,
}

enum Fill<V> {
    Awaited,
    Value(V),
    /// The earlier item with this index has the same key.
    Repeat(usize),
}

/// The first item with each key.
#[derive(Default)]
pub(super) struct Firsts(HashMap<ByBytes, usize, foldhash::fast::RandomState>);

struct ByBytes(Key);

impl PartialEq for ByBytes {
    fn eq(&self, other: &Self) -> bool {
        self.0.bytes() == other.0.bytes()
    }
}

impl Eq for ByBytes {}

impl Hash for ByBytes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.bytes().hash(state);
    }
}

impl<V: Value> Board<V> {
    #[inline]
    pub(super) fn new(items: usize) -> Self {
        Self {
            hits: Vec::with_capacity(items),
            gaps: Vec::new(),
            queue: VecDeque::new(),
            deferred: Vec::new(),
            filled: 0,
            source: Source::Fresh(Tier::Memory),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.hits.len() + self.gaps.len()
    }

    pub(super) fn has_gaps(&self) -> bool {
        !self.gaps.is_empty()
    }

    #[inline]
    pub(super) fn push_hit(&mut self, value: V) {
        self.hits.push(value);
    }

    #[inline(never)]
    pub(super) fn push_gap(&mut self, call: Call) {
        self.queue.push_back((call, self.gaps.len()));
        self.gaps.push(Gap {
            item: self.len(),
            fill: Fill::Awaited,
        });
    }

    pub(super) fn item_at(&self, place: usize) -> usize {
        self.gaps[place].item
    }

    /// Takes up to `count` from the queue.
    pub(super) fn take(&mut self, count: usize) -> Vec<Sought> {
        let taken = self.queue.drain(..count.min(self.queue.len()));
        taken.map(|(call, at)| Sought::new(call, at)).collect()
    }

    /// Whether no earlier item has its key. If one has, it gets a copy of that one's value.
    pub(super) fn is_first(&mut self, sought: &Sought, firsts: &mut Firsts) -> bool {
        let gap = &mut self.gaps[sought.place];
        let first = *(firsts.0.entry(ByBytes(sought.call.key.clone()))).or_insert(gap.item);
        if first != gap.item {
            gap.fill = Fill::Repeat(first);
        }
        first == gap.item
    }

    /// Ends each call that has found its value, and leaves the others in `all`.
    pub(super) fn deliver(&mut self, all: &mut Vec<Sought>, hooks: &impl OfItem<V>) {
        all.retain_mut(|sought| {
            let Some(answer) = sought.outcome.as_mut().ok().and_then(Option::take) else {
                return true;
            };
            let source = answer.source;
            let answer = sought.call.take_in(answer, |it| once(hooks).measure(it));
            self.fill(sought.place, unboxed(sought.call.pass_on(answer)), source);
            false
        });
    }

    pub(super) fn fill(&mut self, place: usize, value: V, source: Source) {
        let distance = |source| match source {
            Source::Fresh(tier) | Source::Stale(tier) => tier as u8,
            Source::Body => u8::MAX,
        };
        if distance(source) > distance(self.source) {
            self.source = source;
        }
        self.gaps[place].fill = Fill::Value(value);
        self.filled += 1;
    }

    /// One for each item, in order.
    #[inline]
    pub(super) fn into_values(self) -> Vec<V> {
        match self.has_gaps() {
            true => self.merge(),
            false => self.hits,
        }
    }

    fn merge(self) -> Vec<V> {
        let mut values: Vec<V> = Vec::with_capacity(self.len());
        let mut hits = self.hits.into_iter();
        for Gap { item, fill } in self.gaps {
            values.extend(hits.by_ref().take(item - values.len()));
            values.push(match fill {
                Fill::Value(value) => value,
                Fill::Repeat(first) => values[first].clone(),
                Fill::Awaited => unreachable!("a batch ends once it has every value"),
            });
        }
        values.extend(hits);
        values
    }
}
