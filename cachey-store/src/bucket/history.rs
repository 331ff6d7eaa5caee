//! A bucket's marks and its latest invalidations, as one value that can be merged with another.

use std::collections::HashSet;

use crate::encoding::{Input, put_count};
use crate::invalidation::{Announcement, Base, Batch, Cursor, Heard, Mark, Marks, Slot, prefix};

/// How many invalidations it keeps. Each of them rewrites all, which is then 48 KB.
const CAPACITY: usize = 1024;
const MAGIC: &[u8; 8] = b"cachey-m";

/// The id of each mark covers all that came before, so two histories that share a mark agree up to it.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(super) struct History {
    /// Zero for a bucket that has none.
    log: u64,
    /// The marks at `start`.
    base: Marks,
    /// That of the last item to be forgotten.
    start: Mark,
    items: Vec<(Mark, Announcement)>,
}

impl History {
    /// Every result rests on the mark of everything, so none outlasts the history that it knew.
    pub(super) fn new(log: u64) -> Self {
        let (log, mut base) = (log.max(1), Marks::default());
        let start = Mark { count: 0, id: log };
        base.set(Slot::Everything, start);
        Self {
            log,
            base,
            start,
            items: Vec::new(),
        }
    }

    /// Stands for an object that cannot be read, and so may have held anything.
    pub(super) fn unreadable(name: &str) -> Self {
        let mut history = Self::new(hash(&[name.as_bytes()]));
        history.start.count = 1;
        history
    }

    pub(super) fn exists(&self) -> bool {
        self.log != 0
    }

    pub(super) fn last(&self) -> Mark {
        self.items.last().map_or(self.start, |&(mark, _)| mark)
    }

    pub(super) fn push(&mut self, item: Announcement) {
        // A run that began earlier may upload its result after the old one was removed.
        self.push_as_is(Announcement {
            replaced: 0,
            ..item
        });
        if self.items.len() > CAPACITY {
            let (mark, item) = self.items.remove(0);
            self.base.apply(mark, &item);
            self.start = mark;
        }
    }

    fn push_as_is(&mut self, item: Announcement) {
        let last = self.last();
        let mark = Mark {
            count: last.count.saturating_add(1),
            id: hash(&[&last.to_bytes(), &item.to_bytes()]),
        };
        self.items.push((mark, item));
    }

    /// Adds what only `other` has. The same two always give the same marks.
    pub(super) fn merge(&mut self, other: &Self) {
        let missed = match other.items.iter().rposition(|it| self.has(it.0)) {
            Some(shared) => &other.items[shared + 1..],
            None if other.start.count == 0 || self.has(other.start) => &other.items[..],
            // There is no telling what it has forgotten.
            None => {
                return self.push(Announcement {
                    heard: Heard::Everything,
                    id: other.last().id,
                    ..Announcement::LOST
                });
            }
        };
        let known: HashSet<_> = self.items.iter().map(|it| it.1.id).collect();
        let is_new = |item: &Announcement| item.id == 0 || !known.contains(&item.id);
        (missed.iter().map(|it| it.1).filter(is_new)).for_each(|item| self.push(item));
    }

    fn has(&self, mark: Mark) -> bool {
        self.after(mark).is_some()
    }

    fn after(&self, mark: Mark) -> Option<&[(Mark, Announcement)]> {
        let skipped = usize::try_from(mark.count.checked_sub(self.start.count)?).ok()?;
        let (before, after) = self.items.split_at_checked(skipped)?;
        (before.last().map_or(self.start, |it| it.0) == mark).then_some(after)
    }

    /// What a reader lacks who has come as far as `cursor`. With `is_late`, a first reader is told
    /// that any of it may be news.
    pub(super) fn since(&self, cursor: Option<Cursor>, is_late: bool) -> Batch {
        let Mark { count, id: check } = self.last();
        let log = self.log;
        let mut batch = Batch::idle(Cursor { log, count, check });
        let read = cursor.map(
            |Cursor {
                 count, check: id, ..
             }| Mark { count, id },
        );
        let unread = read.and_then(|mark| self.after(mark));
        batch.items = unread.unwrap_or(&self.items).to_vec();
        batch.base = unread.is_none().then(|| Base {
            marks: self.base.clone(),
            start: self.start.count,
            opened_at: if is_late { 0 } else { count },
            is_late,
        });
        batch
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend(self.log.to_le_bytes());
        bytes.extend(self.start.to_bytes());
        bytes.extend(self.base.encode());
        put_count(&mut bytes, self.items.len());
        bytes.extend(self.items.iter().flat_map(|it| it.1.to_bytes()));
        let checksum = blake3::hash(&bytes);
        [&bytes[..], checksum.as_bytes()].concat()
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (bytes, checksum) = bytes.split_last_chunk::<32>()?;
        let mut input = Input(bytes.strip_prefix(MAGIC)?);
        (blake3::hash(bytes) == *checksum).then_some(())?;
        let mut history = Self {
            log: input.number().filter(|&log| log != 0)?,
            start: Mark::from_bytes(input.array()?),
            base: Marks::read(&mut input)?,
            items: Vec::new(),
        };
        for item in input.list(CAPACITY, Input::array::<{ Announcement::LEN }>)? {
            history.push_as_is(Announcement::from_bytes(&item));
        }
        input.0.is_empty().then_some(history)
    }
}

pub(super) fn hash(parts: &[&[u8]]) -> u64 {
    u64::from_le_bytes(prefix(blake3::hash(&parts.concat()).as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Subject;

    fn item(id: u64) -> Announcement {
        Announcement {
            heard: Heard::Subject(Subject::Tag(u128::from(id).to_le_bytes())),
            id,
            ..Announcement::LOST
        }
    }

    fn with(history: &History, ids: impl IntoIterator<Item = u64>) -> History {
        let mut history = history.clone();
        ids.into_iter().for_each(|id| history.push(item(id)));
        history
    }

    fn merged(history: &History, other: &History) -> History {
        let mut history = history.clone();
        history.merge(other);
        history
    }

    #[test]
    fn writers_that_did_not_see_each_other_lose_nothing() {
        for shared in [0, 3, 2 * CAPACITY as u64] {
            let parent = with(&History::new(7), 100..100 + shared);
            let (one, other) = (with(&parent, [1, 2]), with(&parent, [3]));
            let both = merged(&one, &other);
            assert_eq!(both, with(&parent, [1, 2, 3]));
            assert!(!both.has(other.last()));
            for earlier in [&parent, &one, &other] {
                assert_eq!(merged(&both, earlier), both);
            }
        }
    }

    #[test]
    fn two_first_writers_lose_nothing() {
        let (one, other) = (with(&History::new(7), [1]), with(&History::new(8), [2]));
        assert_eq!(merged(&one, &other), with(&one, [2]));
    }

    #[test]
    fn a_history_that_cannot_be_compared_outdates_everything() {
        let ours = with(&History::new(7), [1]);
        let stranger = with(&History::new(8), 2..CAPACITY as u64 + 3);
        for other in [stranger, History::unreadable("name")] {
            let last = merged(&ours, &other).items.pop().unwrap();
            assert_eq!(last.1.heard, Heard::Everything);
        }
    }

    #[test]
    fn a_reader_goes_on_only_from_a_mark_that_is_still_there() {
        let parent = with(&History::new(7), [1]);
        let cursor = |history: &History| Some(history.since(None, false).head);
        let batch = with(&parent, [2]).since(cursor(&parent), false);
        assert!(batch.base.is_none() && matches!(batch.items[..], [(_, it)] if it == item(2)));
        for changed in [
            with(&History::new(7), [3, 4]),
            with(&History::new(8), [1]),
            with(&parent, 2..CAPACITY as u64 + 3),
            History::default(),
        ] {
            assert!(changed.since(cursor(&parent), false).base.is_some());
        }
    }

    #[test]
    fn it_is_read_back_whole_or_not_at_all() {
        let history = with(&History::new(7), 1..CAPACITY as u64 + 9);
        let mut bytes = history.encode();
        assert_eq!(History::decode(&bytes), Some(history));
        assert_eq!(History::decode(&bytes[..bytes.len() - 1]), None);
        bytes[40] ^= 1;
        assert_eq!(History::decode(&bytes), None);
    }
}
