//! One function's results.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};

pub(super) struct Table<K, V> {
    /// Calls whose keys have no content, laid out as a hand-written table would be.
    short: HashMap<K, V, RandomState>,
    long: HashTable<(K, Range<usize>, V)>,
    /// The content of the long keys, end to end, so that none needs an allocation.
    contents: Vec<u8>,
}

/// The key of a call that missed.
pub(super) struct Key<K> {
    bits: K,
    /// In [`Table::contents`]. Empty for a short key.
    content: Range<usize>,
}

impl<K: Eq + Hash, V> Table<K, V> {
    pub(super) fn new() -> Self {
        Self {
            short: HashMap::default(),
            long: HashTable::new(),
            contents: Vec::new(),
        }
    }

    /// A miss copies the content at once, since the body may consume the arguments.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn get(&mut self, bits: K, content: &[u8]) -> Result<&V, Key<K>> {
        if content.is_empty() {
            let content = 0..0;
            return self.short.get(&bits).ok_or(Key { bits, content });
        }
        let is_it = |(other, at, _): &(K, Range<usize>, V)| {
            *other == bits && self.contents.get(at.clone()) == Some(content)
        };
        if let Some(entry) = (self.long).find(hash(self.short.hasher(), &bits, content), is_it) {
            return Ok(&entry.2);
        }
        let start = self.contents.len();
        self.contents.extend_from_slice(content);
        let content = start..self.contents.len();
        Err(Key { bits, content })
    }

    /// For a key that gets no value.
    #[inline]
    pub(super) fn release(&mut self, key: &Key<K>) {
        if key.content.end == self.contents.len() {
            self.contents.truncate(key.content.start);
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

#[cfg_attr(not(debug_assertions), inline(always))]
fn hash(state: &RandomState, bits: &impl Hash, content: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write(content);
    // As in `Hash for [u8]`, which puts a word through the hasher too.
    (bits, content.len()).hash(&mut hasher);
    hasher.finish()
}
