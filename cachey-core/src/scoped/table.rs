//! One function's results.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};

use super::places::Anchors;

pub(super) struct Table<K, V> {
    pub(super) anchors: Anchors,
    /// Calls whose keys have no content, laid out as a hand-written table would be.
    short: HashMap<K, V, RandomState>,
    long: HashTable<(K, Range<usize>, V)>,
    /// The content of the long keys, end to end, so that none needs an allocation.
    contents: Vec<u8>,
}

/// The key of a call that missed.
pub(super) struct Key<K> {
    pub(super) bits: K,
    /// In [`Table::contents`]. Empty for a short key.
    pub(super) content: Range<usize>,
}

impl<K: Eq + Hash, V> Table<K, V> {
    pub(super) fn new(anchors: Anchors) -> Self {
        Self {
            anchors,
            short: HashMap::default(),
            long: HashTable::new(),
            contents: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn get_short(&self, bits: &K) -> Option<&V> {
        self.short.get(bits)
    }

    #[inline]
    pub(super) fn get_long(&self, bits: &K, content: &[u8]) -> Option<&V> {
        let is_it = |(other, at, _): &(K, Range<usize>, V)| {
            other == bits && self.contents[at.clone()] == *content
        };
        let entry = (self.long).find(hash(self.short.hasher(), bits, content), is_it)?;
        Some(&entry.2)
    }

    /// Keeps the content of a key while its body runs, which may consume the arguments.
    #[inline]
    pub(super) fn hold(&mut self, content: &[u8]) -> Range<usize> {
        let start = self.contents.len();
        self.contents.extend_from_slice(content);
        start..self.contents.len()
    }

    /// For a key that gets no value.
    #[inline]
    pub(super) fn release(&mut self, content: Range<usize>) {
        if !content.is_empty() && content.end == self.contents.len() {
            self.contents.truncate(content.start);
        }
    }

    /// Replaces the result of an inner call with the same key, such as a cycle guard makes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn insert(&mut self, key: Key<K>, value: V) {
        if key.content.is_empty() {
            self.short.insert(key.bits, value);
        } else {
            self.insert_long(key, value);
        }
    }

    fn insert_long(&mut self, key: Key<K>, value: V) {
        let (hasher, contents) = (self.short.hasher(), &self.contents);
        let content = &contents[key.content.clone()];
        let entry = self.long.entry(
            hash(hasher, &key.bits, content),
            |(bits, at, _)| *bits == key.bits && contents[at.clone()] == *content,
            |(bits, at, _)| hash(hasher, bits, &contents[at.clone()]),
        );
        entry.insert((key.bits, key.content, value));
    }
}

#[inline]
fn hash(state: &RandomState, bits: &impl Hash, content: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    bits.hash(&mut hasher);
    hasher.write(content);
    hasher.finish()
}
