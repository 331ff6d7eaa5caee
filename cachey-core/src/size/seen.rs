//! The state of one measurement.

use std::collections::HashSet;
use std::fmt::Debug;

use super::unserialized::Unserialized;

/// How many pointers and collections may enclose a value. It keeps the walk well within a 2 MiB
/// stack, even in a debug build.
const MAX_DEPTH: u16 = 512;

/// The shared allocations that a measurement has already counted.
/// [`CacheSize`](crate::CacheSize) has an example.
#[derive(Debug, Default)]
pub struct Seen {
    /// Made on first use, since most values share nothing.
    addresses: Option<HashSet<usize, foldhash::fast::RandomState>>,
    depth: u16,
    gave_up: bool,
    /// What the allocator adds to the blocks met so far.
    pub(super) overhead: usize,
    /// Only while a value is checked for storing.
    unserialized: Option<Box<Unserialized>>,
}

impl Seen {
    #[cfg(feature = "ndarray")]
    pub(super) fn note_strided_array(&mut self) {
        if let Some(notes) = &mut self.unserialized {
            notes.strided_arrays += 1;
        }
    }

    #[inline]
    pub(super) fn note_unserialized<T: Debug>(
        &mut self,
        part: &'static str,
        state: impl FnOnce() -> T,
    ) {
        if let Some(notes) = &mut self.unserialized {
            notes.note(part, &state());
        }
    }

    /// Whether this is the first time that the allocation at `address` is met.
    pub(crate) fn is_first<T: ?Sized>(&mut self, address: *const T) -> bool {
        self.addresses
            .get_or_insert_default()
            .insert(address.addr())
    }

    /// Notes one allocation of so many bytes, and returns them. Allocators commonly add a word,
    /// round up to two, and give no less than four.
    #[inline]
    pub(super) fn block(&mut self, bytes: usize) -> usize {
        const WORD: usize = size_of::<usize>();
        if bytes > 0 {
            let rounding = bytes.wrapping_add(WORD).wrapping_neg() % (2 * WORD);
            self.overhead += (WORD + rounding).max((4 * WORD).saturating_sub(bytes));
        }
        bytes
    }

    /// Runs `measure` one level down. Every impl through which a type can contain itself uses it.
    #[inline]
    pub(crate) fn nested(&mut self, measure: impl FnOnce(&mut Self) -> usize) -> usize {
        if self.depth >= MAX_DEPTH || self.gave_up {
            return self.give_up();
        }
        self.depth += 1;
        let size = measure(self);
        self.depth -= 1;
        size
    }

    /// Marks the whole value as beyond measure. It returns zero rather than `usize::MAX`, which
    /// would overflow the plain `+` of a hand-written impl.
    pub(super) fn give_up(&mut self) -> usize {
        self.gave_up = true;
        0
    }

    pub(super) fn gave_up(&self) -> bool {
        self.gave_up
    }
}

/// Runs `measure`, and gives the notes that it took beside the size.
pub fn taking_notes(measure: impl FnOnce(&mut Seen) -> usize) -> (usize, Unserialized) {
    let mut seen = Seen {
        unserialized: Some(Box::default()),
        ..Seen::default()
    };
    let size = measure(&mut seen);
    (size, *seen.unserialized.unwrap_or_default())
}

/// For a `CacheSize` impl in another of our crates: whether the allocation is met for the first time.
pub fn is_first<T: ?Sized>(seen: &mut Seen, address: *const T) -> bool {
    seen.is_first(address)
}
