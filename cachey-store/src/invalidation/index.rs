//! What one process knows of a store's log.

use std::collections::{HashMap, VecDeque};

use super::{Announcement, Batch, Heard, Position, Subject};

/// No log keeps many more. It bounds an index at about 3 MB.
const MAX_ITEMS: usize = 16_384;

#[derive(Default)]
pub(super) struct Index {
    /// How far the subscriber has been told. `None` while there is no log, or none has been read.
    head: Option<Position>,
    /// Nothing with a higher count is missing.
    start: u64,
    /// The position before `items`.
    first: u64,
    items: VecDeque<(u64, Announcement)>,
    latest: HashMap<Subject, Latest>,
}

/// The counts at which a subject was announced.
#[derive(Clone, Copy, Default)]
struct Latest {
    count: u64,
    cause: u64,
    of_another_cause: u64,
}

impl Index {
    pub(super) fn head(&self) -> Option<Position> {
        self.head
    }

    /// Takes in what was read after `asked`. False if another thread has meanwhile put the index
    /// where the batch does not fit.
    pub(super) fn apply(&mut self, asked: Option<Position>, batch: Option<Batch>) -> bool {
        let reached = match (self.head, &batch) {
            (Some(head), Some(batch)) if batch.continues && head.log == batch.head.log => {
                head.count
            }
            _ if self.head != asked => return false,
            _ => {
                *self = Self::default();
                self.first = batch.as_ref().map_or(0, |batch| batch.first);
                0
            }
        };
        let Some(batch) = batch else {
            return true;
        };
        self.head = Some(Position {
            count: batch.head.count.max(reached),
            ..batch.head
        });
        for (count, item) in batch.items.into_iter().filter(|item| item.0 > reached) {
            self.add(count, item);
        }
        self.start = self.start.max(batch.start);
        while let Some(&(count, item)) = self.items.front()
            && self.items.len() > MAX_ITEMS
        {
            self.items.pop_front();
            self.first = count;
            self.start = self.start.max(count);
            // Results that are not volatile rest on functions too, so those are kept longest.
            if let Heard::Subject(subject) = item.heard
                && (!matches!(subject, Subject::Function(_)) || self.latest.len() > 2 * MAX_ITEMS)
                && self
                    .latest
                    .get(&subject)
                    .is_some_and(|it| it.count == count)
            {
                self.latest.remove(&subject);
            }
        }
        true
    }

    fn add(&mut self, count: u64, item: Announcement) {
        self.items.push_back((count, item));
        let Heard::Subject(subject) = item.heard else {
            self.start = self.start.max(count);
            return;
        };
        for subject in [subject, subject.coarsened()] {
            let latest = self.latest.entry(subject).or_default();
            if latest.cause != item.cause {
                latest.of_another_cause = latest.count;
            }
            (latest.count, latest.cause) = (count, item.cause);
        }
    }

    /// Whether every announcement since `stamp` is known.
    pub(super) fn covers(&self, stamp: Option<Position>) -> bool {
        self.count_of(stamp)
            .is_some_and(|count| count >= self.start)
    }

    /// Whether `subject` is known to have been announced after `stamp`, other than by `cause`.
    pub(super) fn is_announced(
        &self,
        subject: Subject,
        stamp: Option<Position>,
        cause: u64,
    ) -> bool {
        self.latest.get(&subject).is_some_and(|latest| {
            let is_spared = cause != 0 && cause == latest.cause;
            let count = if is_spared {
                latest.of_another_cause
            } else {
                latest.count
            };
            // The whole of this log came after a stamp of another, or none.
            count > self.count_of(stamp).unwrap_or(0)
        })
    }

    /// What a store that has copied this log up to `position` lacks.
    pub(super) fn since(&self, position: Option<Position>) -> Vec<Announcement> {
        let has_gap = match position {
            Some(known) => !self.covers(position) || !self.holds(known.count),
            None => self.start > 0,
        };
        let copied = self.count_of(position).unwrap_or(0);
        let first = self.items.partition_point(|&(count, _)| count <= copied);
        let items = self.items.range(first..).map(|&(_, item)| item);
        let gap = has_gap.then_some(Announcement::LOST);
        gap.into_iter().chain(items).collect()
    }

    /// False for a position that a rollback took out of the log.
    fn holds(&self, count: u64) -> bool {
        count == self.first || (self.items.binary_search_by_key(&count, |item| item.0)).is_ok()
    }

    fn count_of(&self, position: Option<Position>) -> Option<u64> {
        let (head, position) = self.head.zip(position)?;
        (head.log == position.log).then_some(position.count)
    }
}
