//! Sequences, sets, maps and tuples.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};

use crate::key::tag::Tag;
use crate::key::{CacheKey, KeyWriter};

/// Writes a slice as [`write_ordered`] would, handing numbers over in bulk.
#[inline]
pub(super) fn write_slice<T: CacheKey>(tag: Tag, items: &[T], key: &mut KeyWriter) {
    match T::__as_numbers(items) {
        Some(numbers) if !items.is_empty() => {
            key.tag(tag);
            key.count(items.len());
            key.raw(&[Tag::Packed as u8, numbers.tag as u8]);
            key.raw(numbers.bytes);
        }
        _ => write_ordered(tag, items.iter(), key),
    }
}

/// Writes the items in order: packed if all are numbers of one type, and otherwise as parts.
#[inline]
pub(super) fn write_ordered<'a, T: CacheKey + 'a>(
    tag: Tag,
    items: impl ExactSizeIterator<Item = &'a T> + Clone,
    key: &mut KeyWriter,
) {
    key.tag(tag);
    key.count(items.len());
    if let Some(number_tag) = shared_number_tag(items.clone()) {
        key.raw(&[Tag::Packed as u8, number_tag as u8]);
        items
            .filter_map(T::__as_number)
            .for_each(|number| key.raw(number.bytes()));
    } else if key.descend() {
        for item in items {
            key.part(item);
        }
        key.ascend();
    }
}

#[inline]
fn shared_number_tag<'a, T: CacheKey + 'a>(items: impl Iterator<Item = &'a T>) -> Option<Tag> {
    let mut tags = items.map(|item| T::__as_number(item).map(|number| number.tag));
    let first = tags.next()??;
    tags.all(|tag| tag == Some(first)).then_some(first)
}

pub(super) fn write_map<'a, K: CacheKey + 'a, V: CacheKey + 'a>(
    entries: impl ExactSizeIterator<Item = (&'a K, &'a V)>,
    key: &mut KeyWriter,
) {
    key.tag(Tag::Map);
    key.count(entries.len());
    key.nested(|key| {
        for (name, value) in entries {
            key.part(name);
            key.part(value);
        }
    });
}

/// Encodes each item by itself, and writes the encodings sorted.
fn write_unordered(tag: Tag, items: impl ExactSizeIterator<Item: CacheKey>, key: &mut KeyWriter) {
    key.tag(tag);
    key.count(items.len());
    let mut encodings = Vec::new();
    let mut spans = Vec::with_capacity(items.len());
    if key.descend() {
        for item in items {
            let start = encodings.len();
            key.apart(&item, &mut encodings);
            spans.push(start..encodings.len());
        }
        key.ascend();
    }
    spans.sort_unstable_by_key(|span| &encodings[span.clone()]);
    spans.into_iter().for_each(|span| key.raw(&encodings[span]));
}

/// Two parts, without the level of nesting that a tuple of references would add.
struct Pair<'a, K, V>(&'a K, &'a V);

#[diagnostic::do_not_recommend]
impl<K: CacheKey, V: CacheKey> CacheKey for Pair<'_, K, V> {
    fn write_key(&self, key: &mut KeyWriter) {
        key.part(self.0);
        self.1.write_key(key);
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey> CacheKey for [T] {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        write_slice(Tag::Sequence, self, key);
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey, const N: usize> CacheKey for [T; N] {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        write_slice(Tag::Sequence, self, key);
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey> CacheKey for Vec<T> {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        write_slice(Tag::Sequence, self, key);
    }
}

#[cfg(feature = "smallvec")]
#[diagnostic::do_not_recommend]
impl<A: smallvec::Array<Item: CacheKey>> CacheKey for smallvec::SmallVec<A> {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        write_slice(Tag::Sequence, self, key);
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey> CacheKey for VecDeque<T> {
    fn write_key(&self, key: &mut KeyWriter) {
        match self.as_slices() {
            (all, []) => write_slice(Tag::Sequence, all, key),
            _ => write_ordered(Tag::Sequence, self.iter(), key),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey> CacheKey for LinkedList<T> {
    fn write_key(&self, key: &mut KeyWriter) {
        write_ordered(Tag::Sequence, self.iter(), key);
    }
}

/// Keyed as laid out, since that decides which of two tied items is popped first.
#[diagnostic::do_not_recommend]
impl<T: CacheKey> CacheKey for BinaryHeap<T> {
    fn write_key(&self, key: &mut KeyWriter) {
        write_slice(Tag::Heap, self.as_slice(), key);
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey> CacheKey for BTreeSet<T> {
    fn write_key(&self, key: &mut KeyWriter) {
        write_ordered(Tag::Set, self.iter(), key);
    }
}

#[diagnostic::do_not_recommend]
impl<K: CacheKey, V: CacheKey> CacheKey for BTreeMap<K, V> {
    fn write_key(&self, key: &mut KeyWriter) {
        write_map(self.iter(), key);
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey, S> CacheKey for HashSet<T, S> {
    fn write_key(&self, key: &mut KeyWriter) {
        write_unordered(Tag::UnorderedSet, self.iter(), key);
    }
}

#[diagnostic::do_not_recommend]
impl<K: CacheKey, V: CacheKey, S> CacheKey for HashMap<K, V, S> {
    fn write_key(&self, key: &mut KeyWriter) {
        write_unordered(
            Tag::UnorderedMap,
            self.iter().map(|(name, value)| Pair(name, value)),
            key,
        );
    }
}

macro_rules! tuples {
    () => {
        tuples!(@one);
    };
    ($first:ident $first_value:ident $($item:ident $value:ident)*) => {
        tuples!(@one $first $first_value $($item $value)*);
        tuples!($($item $value)*);
    };
    (@one $($item:ident $value:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($item: CacheKey),*> CacheKey for ($($item,)*) {
            #[inline]
            fn write_key(&self, key: &mut KeyWriter) {
                let ($($value,)*) = self;
                key.tag(Tag::Tuple);
                key.count(<[&str]>::len(&[$(stringify!($item)),*]));
                $(key.part($value);)*
            }
        }
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p);
