//! An array that grows behind a shared reference, because its items never move.

use std::sync::OnceLock;
use std::{array, iter};

/// Enough for 2²⁴ items, which is the most functions that a program can have.
const SECTIONS: usize = 20;

/// An `N`.
pub(super) const fn inline(items: usize) -> usize {
    if crate::sync::IS_MODEL { 4 } else { items }
}

/// The first `N` items are inline. Each further section is as long as all before it.
pub(super) struct GrowingArray<T, const N: usize> {
    first: [T; N],
    sections: [OnceLock<Box<[T]>>; SECTIONS],
}

impl<T: Default, const N: usize> Default for GrowingArray<T, N> {
    fn default() -> Self {
        Self {
            first: array::from_fn(|_| T::default()),
            sections: Default::default(),
        }
    }
}

impl<T: Default, const N: usize> GrowingArray<T, N> {
    /// `None` if it has not grown to hold `index`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.first.get(index).or_else(|| self.get_later(index))
    }

    #[cold]
    fn get_later(&self, index: usize) -> Option<&T> {
        let section = self.sections.get((index / N).ilog2() as usize)?.get()?;
        section.get(index - section.len())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn reach(&self, index: usize) -> &T {
        self.first.get(index).unwrap_or_else(|| self.grow(index))
    }

    #[cold]
    fn grow(&self, index: usize) -> &T {
        assert!(index < 1 << 24, "a program has under 2^24 functions");
        let section = (index / N).ilog2() as usize;
        let len = N << section;
        let items = || iter::repeat_with(T::default).take(len).collect();
        &self.sections[section].get_or_init(items)[index - len]
    }

    /// The items that exist, with their indexes.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        let sections = self.sections.iter().filter_map(OnceLock::get);
        let later = sections.flat_map(|items| (items.len()..).zip(items));
        self.first.iter().enumerate().chain(later)
    }
}
