//! What a folder remembers about farther stores, for the processes that come later.

use std::collections::{BTreeMap, HashMap};

use super::{Announcement, Heard, Mark, Marks, Slot};
use crate::encoding::{Input, put_count};

/// Each begins with the farther log's [`source`](super::Log::source).
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Memo {
    /// The folder has copied this slot's announcements, up to this mark.
    Seen(u64, Slot, Mark),
    /// This could not be delivered.
    Owed(u64, Announcement),
    /// Now it has been.
    Paid(u64, Announcement),
}

/// What a series of memos comes to.
#[derive(Default)]
pub(crate) struct Memos {
    seen: BTreeMap<u64, Marks>,
    owed: HashMap<(u64, Heard), Announcement>,
}

impl Memos {
    pub(crate) fn of(memos: &[Memo]) -> Self {
        let mut all = Self::default();
        for &memo in memos {
            match memo {
                Memo::Seen(source, slot, mark) => {
                    all.seen.entry(source).or_default().set(slot, mark)
                }
                Memo::Owed(source, item) => _ = all.owed.insert((source, item.heard), item),
                Memo::Paid(source, item) => {
                    let key = (source, item.heard);
                    if all.owed.get(&key).is_some_and(|owed| owed.id == item.id) {
                        all.owed.remove(&key);
                    }
                }
            }
        }
        all
    }

    pub(super) fn seen(&self, source: u64) -> Marks {
        self.seen.get(&source).cloned().unwrap_or_default()
    }

    pub(super) fn owed(&self, source: u64) -> impl Iterator<Item = Announcement> {
        let owed = self.owed.iter().filter(move |(key, _)| key.0 == source);
        owed.map(|(_, &item)| item)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        put_count(&mut bytes, self.seen.len());
        for (source, marks) in &self.seen {
            bytes.extend(source.to_le_bytes());
            bytes.extend(marks.encode());
        }
        put_count(&mut bytes, self.owed.len());
        for ((source, _), item) in &self.owed {
            bytes.extend(source.to_le_bytes());
            bytes.extend(item.to_bytes());
        }
        bytes
    }

    /// A series that comes to what was encoded.
    pub(crate) fn read(input: &mut Input<'_>) -> Option<Vec<Memo>> {
        let seen = input.list(usize::MAX, |it| Some((it.number()?, Marks::read(it)?)))?;
        let owed = input.list(usize::MAX, |input| {
            let (source, item) = (input.number()?, input.array::<{ Announcement::LEN }>()?);
            Some(Memo::Owed(source, Announcement::from_bytes(&item)))
        })?;
        let seen = seen.iter().flat_map(|(source, marks)| {
            (marks.iter()).map(|(slot, mark)| Memo::Seen(*source, slot, mark))
        });
        Some(seen.chain(owed).collect())
    }
}
