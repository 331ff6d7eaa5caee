//! What one process knows of a store's marks and log.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use super::{Announcement, Base, Cursor, Heard, Mark, Marks, Slot, Subject};

#[derive(Default)]
pub(super) struct Index {
    /// `None` while there is no log, or none has been read.
    pub(super) head: Option<Cursor>,
    /// The marks at `head`. A run keeps those that it began with.
    pub(super) marks: Arc<Marks>,
    /// The marks at `start`, after which no item is missing.
    pub(super) base: Marks,
    pub(super) start: u64,
    pub(super) items: VecDeque<(Mark, Announcement)>,
    ids: HashSet<u64>,
    latest: HashMap<Heard, Latest>,
}

/// The counts at which something was announced.
#[derive(Clone, Copy, Default)]
struct Latest {
    count: u64,
    cause: u64,
    of_another_cause: u64,
}

impl Index {
    /// One that has yet to be given its items.
    pub(super) fn starting(log: u64, base: &Base) -> Self {
        let mut marks = base.marks.clone();
        let count = marks.get(Slot::Origin).count;
        marks.set(Slot::Origin, Mark { count, id: log });
        Self {
            marks: Arc::new(marks.clone()),
            base: marks,
            start: base.start,
            ..Self::default()
        }
    }

    /// Takes in the items up to `head`, and keeps the last `capacity`.
    pub(super) fn extend(&mut self, head: Cursor, items: &[(Mark, Announcement)], capacity: usize) {
        self.head = Some(head);
        for &(mark, item) in items {
            Arc::make_mut(&mut self.marks).apply(mark, &item);
            self.items.push_back((mark, item));
            self.ids.insert(item.id);
            for heard in names(item.heard) {
                let latest = self.latest.entry(heard).or_default();
                if latest.cause != item.cause {
                    latest.of_another_cause = latest.count;
                }
                (latest.count, latest.cause) = (mark.count, item.cause);
            }
        }
        while self.items.len() > capacity
            && let Some((mark, item)) = self.items.pop_front()
        {
            self.base.apply(mark, &item);
            self.start = mark.count;
            self.ids.remove(&item.id);
            for heard in names(item.heard) {
                if (self.latest.get(&heard)).is_some_and(|it| it.count == mark.count) {
                    self.latest.remove(&heard);
                }
            }
        }
    }

    /// Whether the log holds the announcement with this id.
    pub(super) fn has(&self, id: u64) -> bool {
        id != 0 && self.ids.contains(&id)
    }

    /// The count after which the log has all that moved `slot` on from `mark`, if there is one.
    pub(super) fn place(&self, slot: Slot, mark: Mark) -> Option<u64> {
        if self.base.get(slot) == mark {
            return Some(self.start);
        }
        let at = (self.items).binary_search_by_key(&mark.count, |item| item.0.count);
        (self.items[at.ok()?].0 == mark).then_some(mark.count)
    }

    /// Whether the log names `heard` after the count `since`, other than by `cause`.
    pub(super) fn names(&self, heard: Heard, since: u64, cause: u64) -> bool {
        let names = |heard| {
            self.latest.get(&heard).is_some_and(|latest| {
                match cause != 0 && cause == latest.cause {
                    true => latest.of_another_cause > since,
                    false => latest.count > since,
                }
            })
        };
        let group = match heard {
            Heard::Subject(subject) => subject.tag_group(),
            _ => None,
        };
        names(heard) || group.is_some_and(|group| names(Heard::Tags(group)))
    }
}

/// What an announcement is found under.
fn names(heard: Heard) -> impl Iterator<Item = Heard> {
    let wider = match heard {
        Heard::Subject(subject) => Heard::Subject(subject.coarsened()),
        Heard::Tags(_) => Heard::Subject(Subject::AnyTag),
        Heard::Gap | Heard::Everything => heard,
    };
    std::iter::once(heard).chain((wider != heard).then_some(wider))
}
