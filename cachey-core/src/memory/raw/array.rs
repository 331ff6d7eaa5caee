//! One shard's entries, by open addressing. Any thread may search while one thread edits.
//!
//! An entry never moves within an array, so a search cannot pass one that is present throughout.
//! A group counts the entries that overflowed past it, so removal leaves no tombstones.

use std::ptr;

use super::group::{
    CELLS, Cell, Group, HIGH_BITS, MAX_OVERFLOW, ONE_OVERFLOW, cells_in, matches, tag, usual_cell,
};
use super::prefetch::{prefetch, prefetch_all};
use super::sync::atomic::Ordering::Relaxed;
use super::sync::pause;
use crate::memory::entry::Entry;

/// A hash's highest bits choose its shard, the next its home group, and the lowest its tag.
pub(super) const SHARD_BITS: u32 = if cfg!(any(cachey_shuttle, cachey_loom)) {
    1
} else {
    6
};
pub(in crate::memory) const SHARDS: usize = 1 << SHARD_BITS;

#[inline]
pub(in crate::memory) fn shard_of(hash: u64) -> usize {
    (hash >> (u64::BITS - SHARD_BITS)) as usize
}

/// Why a guess found nothing.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Unfound {
    Absent,
    /// It is not at home, and others have overflowed from there.
    Away,
    Unsure,
}

/// Where an entry is in an array.
#[derive(Clone, Copy)]
pub(super) struct Position {
    group: usize,
    cell: usize,
}

pub(super) struct Array {
    /// Apart from the cells, so that a search that finds nothing reads little.
    groups: Box<[Group]>,
    cells: Box<[[Cell; CELLS]]>,
}

/// How many entries so many groups take. Any fuller, and too many would be away from home.
#[inline]
fn capacity(groups: usize) -> usize {
    groups * CELLS * 4 / 5
}

impl Array {
    /// With room for `len` entries. Sizes rise by halves, and at other moments in each shard, so that
    /// the whole table is always about two thirds full.
    pub(super) fn new(shard: usize, len: usize) -> Self {
        let mut parts = 2 * SHARDS + shard;
        while capacity(parts / (2 * SHARDS)) < len {
            parts += parts / 2;
        }
        let groups = 0..parts / (2 * SHARDS);
        Self {
            groups: groups.clone().map(|_| Group::default()).collect(),
            cells: groups.map(|_| Default::default()).collect(),
        }
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        capacity(self.groups.len())
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash << SHARD_BITS) * self.groups.len() as u128) >> 64) as usize
    }

    #[inline]
    fn after(&self, group: usize) -> usize {
        if group + 1 == self.groups.len() {
            0
        } else {
            group + 1
        }
    }

    #[inline]
    pub(super) fn cell(&self, at: Position) -> &Cell {
        &self.cells[at.group][at.cell]
    }

    /// Whether this entry is at this position.
    #[inline]
    pub(super) fn has(&self, at: Position, entry: &Entry) -> bool {
        let there = self.cell(at).load();
        self.groups[at.group].control.load(Relaxed) >> (8 * at.cell) & 0x80 != 0
            && there.has_identity(entry.identity)
            && there.word == entry.word
    }

    /// The first entry at home with this hash's tag. Usually it is the one wanted, and a loop would
    /// cost every hit some registers. `may_be` sees an identity that may be torn.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn guess(
        &self,
        hash: u64,
        may_be: impl FnOnce([u64; 3]) -> bool,
    ) -> Result<(&Cell, Entry), Unfound> {
        let home = self.home(hash);
        let (Some(group), Some(cells)) = (self.groups.get(home), self.cells.get(home)) else {
            return Err(Unfound::Unsure);
        };
        let usual = cells.as_ptr().wrapping_add(usual_cell(hash));
        prefetch(usual.addr() + size_of::<Cell>() / 2);
        let (version, control) = group.open();
        let cell = match matches(control, hash)
            .next()
            .and_then(|cell| cells.get(cell))
        {
            Some(cell) => cell,
            None if control < ONE_OVERFLOW => return Err(Unfound::Absent),
            None => return Err(Unfound::Away),
        };
        let identity = Some(cell.identity()).filter(|identity| may_be(*identity));
        let entry = cell.load_rest(identity.ok_or(Unfound::Unsure)?);
        (group.is_still(version).then_some((cell, entry))).ok_or(Unfound::Unsure)
    }

    /// Fetches the cells among which a new entry with this hash will find a place, or a victim.
    #[inline]
    pub(super) fn prefetch_home(&self, hash: u64) {
        let cells = &self.cells[self.home(hash)];
        prefetch_all(ptr::from_ref(cells).addr(), size_of_val(cells));
    }

    /// Offers `wanted` a whole copy of each entry that may have this hash.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn find(
        &self,
        hash: u64,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Option<(Position, Entry)> {
        let home = self.home(hash);
        let (mut group, mut turns) = (home, 0);
        'groups: loop {
            let (version, control) = self.groups[group].open();
            for cell in matches(control, hash) {
                let entry = self.cells[group][cell].load();
                if !self.groups[group].is_still(version) {
                    pause(&mut turns);
                    continue 'groups;
                }
                if wanted(&entry) {
                    return Some((Position { group, cell }, entry));
                }
            }
            group = self.after(group);
            if control < ONE_OVERFLOW || group == home {
                return None;
            }
        }
    }

    /// The entries in this hash's home group. They may be torn, unless the caller is the writer.
    #[inline]
    pub(super) fn neighbours(&self, hash: u64) -> impl Iterator<Item = Entry> {
        self.entries_of(self.home(hash))
    }

    /// The one of lowest rank, but for the last three bits, if there are several.
    #[inline]
    pub(super) fn lowest_neighbour(
        &self,
        hash: u64,
        rank: impl Fn(&Entry) -> u64,
    ) -> Option<(Position, Entry)> {
        let (group, mut lowest) = (self.home(hash), u64::MAX);
        let (control, cells) = (self.groups[group].control.load(Relaxed), &self.cells[group]);
        cells_in(control).nth(1)?;
        for cell in cells_in(control) {
            // In one word with its cell, a rank is compared without a branch.
            lowest = lowest.min(rank(&cells[cell].load()) & !7 | cell as u64);
        }
        let cell = lowest as usize & 7;
        Some((Position { group, cell }, cells[cell].load()))
    }

    /// Every entry. They may be torn, unless the caller is the writer.
    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        (0..self.groups.len()).flat_map(|group| self.entries_of(group))
    }

    #[inline]
    fn entries_of(&self, group: usize) -> impl Iterator<Item = Entry> {
        let cells = &self.cells[group];
        cells_in(self.groups[group].control.load(Relaxed)).map(|cell| cells[cell].load())
    }

    /// There must be room.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn insert(&self, hash: u64, entry: &Entry) {
        let mut index = self.home(hash);
        loop {
            let group = &self.groups[index];
            let control = group.control.load(Relaxed);
            let from_usual = !control & HIGH_BITS << (8 * usual_cell(hash)) & HIGH_BITS;
            let vacant = if from_usual == 0 {
                !control
            } else {
                from_usual
            };
            if let Some(cell) = cells_in(vacant).next() {
                let control = control | tag(hash) << (8 * cell);
                return group.write(&self.cells[index][cell], entry, control);
            }
            if control < MAX_OVERFLOW {
                group.control.store(control + ONE_OVERFLOW, Relaxed);
            }
            index = self.after(index);
        }
    }

    /// Overwrites an entry with one of the same hash, so that a reader finds one of them.
    #[inline]
    pub(super) fn replace(&self, at: Position, entry: &Entry) {
        let group = &self.groups[at.group];
        group.write(self.cell(at), entry, group.control.load(Relaxed));
    }

    #[inline]
    pub(super) fn remove(&self, hash: u64, at: Position) {
        let control = &self.groups[at.group].control;
        control.store(control.load(Relaxed) & !(0xff << (8 * at.cell)), Relaxed);
        let mut passed = self.home(hash);
        while passed != at.group {
            let control = self.groups[passed].control.load(Relaxed);
            if control < MAX_OVERFLOW {
                (self.groups[passed].control).store(control - ONE_OVERFLOW, Relaxed);
            }
            passed = self.after(passed);
        }
    }
}
