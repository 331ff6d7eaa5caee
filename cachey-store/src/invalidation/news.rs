//! What a store has gained, and what it has lost, since its marks were last looked at.

use std::collections::{BTreeSet, HashMap};

use super::{Announcement, Heard, Mark, Marks, Slot, index::Index};

impl Index {
    /// Announcements that cover all that came after `known`. They are the log's own where it still
    /// has them, and have no id where one stands for a whole slot.
    pub(super) fn news(&self, known: &Marks) -> Vec<Announcement> {
        let is_first = known.get(Slot::Origin) == Mark::NONE;
        let (mut forgotten, mut since) = (Vec::new(), HashMap::new());
        for slot in self.marks.differences(known) {
            match (slot.cover(), self.place(slot, known.get(slot))) {
                (None, _) if slot == Slot::Origin && !is_first => forgotten.push(Heard::Gap),
                (None, _) => {}
                // It tells a table of marks from the one before, and there was none before.
                (Some(Heard::Everything), None) if is_first => {}
                (Some(cover), None) => forgotten.push(cover),
                (Some(_), Some(count)) => _ = since.insert(slot, count),
            }
        }
        let earliest = since.values().min().copied().unwrap_or(u64::MAX);
        let first = self.items.partition_point(|item| item.0.count <= earliest);
        let logged = self.items.range(first..).filter(|(mark, item)| {
            (since.get(&Slot::of(item.heard))).is_some_and(|&since| mark.count > since)
        });
        covering(forgotten).chain(logged.map(|it| it.1)).collect()
    }

    /// The same, for all that came after a count.
    pub(super) fn news_after(&self, count: u64) -> Vec<Announcement> {
        let forgotten = self.base.iter().filter(|(_, mark)| mark.count > count);
        let forgotten = forgotten.filter_map(|(slot, _)| slot.cover()).collect();
        let logged = self.items.iter().filter(|(mark, _)| mark.count > count);
        covering(forgotten).chain(logged.map(|it| it.1)).collect()
    }

    /// What must be announced again, because the store no longer has the marks that were `known`.
    /// Counts only decide how much is repeated, and a needless repeat only costs misses.
    pub(super) fn losses(&self, known: &Marks) -> Vec<Announcement> {
        let differs = |slot| known.get(slot) != self.marks.get(slot);
        let is_same_log = known.get(Slot::Origin).id == self.marks.get(Slot::Origin).id;
        let was_restored = differs(Slot::Origin) || differs(Slot::Gap);
        let is_lost = |slot, mark: Mark| {
            let has_moved_on = mark.count < self.base.get(slot).count && mark.count <= self.start;
            // A later mark covers the callers of a lost call, but not its entry, which is back.
            let is_covered = has_moved_on && !(was_restored && matches!(slot, Slot::Calls(_)));
            !is_same_log || (self.place(slot, mark).is_none() && !is_covered)
        };
        let remedy = |(slot, mark): (Slot, Mark)| {
            let remedy = match slot.cover().filter(|_| is_lost(slot, mark))? {
                // Another log has already put every volatile result in doubt.
                Heard::Tags(_) | Heard::Gap if !is_same_log => return None,
                Heard::Tags(_) => Heard::Gap,
                cover => cover,
            };
            let everything = self.marks.get(Slot::Everything);
            let is_remedied = self.marks.get(Slot::of(remedy)).count > mark.count
                || everything.count > mark.count
                || (!is_same_log && everything != Mark::NONE);
            (!is_remedied).then_some(remedy)
        };
        covering(known.iter().filter_map(remedy).collect()).collect()
    }

    /// The marks at a bookmark of release 0.1.1, or else some that make all of this log news.
    pub(super) fn marks_at(&self, bookmark: Mark) -> Marks {
        let is_held = self.head.is_some_and(|head| head.log == bookmark.id)
            && (bookmark.count == self.start
                || self.items.iter().any(|it| it.0.count == bookmark.count));
        let mut marks = Marks::default();
        if is_held {
            marks = self.base.clone();
            let copied = self.items.iter().filter(|it| it.0.count <= bookmark.count);
            copied.for_each(|(mark, item)| marks.apply(*mark, item));
        } else {
            marks.set(Slot::Origin, bookmark);
        }
        marks
    }
}

/// Without repeats, and without the tags if a gap covers them.
fn covering(mut all: Vec<Heard>) -> impl Iterator<Item = Announcement> {
    let (has_gap, mut slots) = (all.contains(&Heard::Gap), BTreeSet::new());
    all.retain(|&it| !(has_gap && matches!(it, Heard::Tags(_))) && slots.insert(Slot::of(it)));
    all.into_iter().map(|heard| Announcement {
        heard,
        ..Announcement::LOST
    })
}
