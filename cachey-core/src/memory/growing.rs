//! An array that grows behind a shared reference, because its items never move.

use std::sync::OnceLock;
use std::{array, iter};

/// The first `N` items are inline. Each further section is twice as long as the last.
pub(super) struct GrowingArray<T, const N: usize> {
    first: [T; N],
    more: Link<T>,
}

type Link<T> = OnceLock<Box<Section<T>>>;

struct Section<T> {
    items: Box<[T]>,
    more: Link<T>,
}

impl<T: Default, const N: usize> Default for GrowingArray<T, N> {
    fn default() -> Self {
        Self {
            first: array::from_fn(|_| T::default()),
            more: OnceLock::new(),
        }
    }
}

impl<T: Default, const N: usize> GrowingArray<T, N> {
    /// `None` past the end.
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.first.get(index).or_else(|| self.get_later(index))
    }

    #[cold]
    fn get_later(&self, index: usize) -> Option<&T> {
        let (mut index, mut section) = (index - N, self.more.get()?);
        while index >= section.items.len() {
            index -= section.items.len();
            section = section.more.get()?;
        }
        Some(&section.items[index])
    }

    /// Grows as far as `index`.
    #[inline]
    pub(super) fn reach(&self, index: usize) -> &T {
        self.first
            .get(index)
            .unwrap_or_else(|| self.reach_later(index))
    }

    #[cold]
    fn reach_later(&self, index: usize) -> &T {
        let (mut index, mut link, mut len) = (index - N, &self.more, N);
        loop {
            let section = link.get_or_init(|| {
                Box::new(Section {
                    items: iter::repeat_with(T::default).take(len).collect(),
                    more: OnceLock::new(),
                })
            });
            if index < len {
                return &section.items[index];
            }
            (index, link, len) = (index - len, &section.more, len * 2);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        let sections = iter::successors(self.more.get(), |section| section.more.get());
        (self.first.iter()).chain(sections.flat_map(|section| &section.items))
    }
}
