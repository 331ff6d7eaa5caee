//! Sequences, sets, maps and tuples.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};

use super::cache_size::{Flat, heap_sizes};
use super::layout::{b_tree, hash_table};
use super::{CacheSize, Seen};

#[diagnostic::do_not_recommend]
impl<T: CacheSize> CacheSize for [T] {
    #[inline]
    fn heap_size(&self, seen: &mut Seen) -> usize {
        heap_sizes(self, seen)
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheSize, const N: usize> CacheSize for [T; N] {
    #[inline]
    fn heap_size(&self, seen: &mut Seen) -> usize {
        heap_sizes(self, seen)
    }

    #[inline]
    fn __flat() -> Option<Flat> {
        T::__flat()
    }
}

macro_rules! of_items {
    ($($([$extra:ident])? $collection:ident: |$items:ident| $own:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: CacheSize $(, $extra)?> CacheSize for $collection<T $(, $extra)?> {
            #[inline]
            fn heap_size(&self, seen: &mut Seen) -> usize {
                let $items = self;
                heap_sizes(self, seen).saturating_add(seen.block($own))
            }
        }
    )*};
}

of_items! {
    Vec: |items| items.capacity() * size_of::<T>();
    VecDeque: |items| items.capacity() * size_of::<T>();
    BinaryHeap: |items| items.capacity() * size_of::<T>();
    LinkedList: |items| items.len() * size_of::<([usize; 2], T)>();
    BTreeSet: |items| b_tree::<T, ()>(items.iter());
    [S] HashSet: |items| hash_table::<T>(items.capacity());
}

#[diagnostic::do_not_recommend]
impl<K: CacheSize, V: CacheSize> CacheSize for BTreeMap<K, V> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        b_tree::<K, V>(self.keys())
            .saturating_add(heap_sizes(self.keys(), seen))
            .saturating_add(heap_sizes(self.values(), seen))
    }
}

#[diagnostic::do_not_recommend]
impl<K: CacheSize, V: CacheSize, S> CacheSize for HashMap<K, V, S> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        seen.block(hash_table::<(K, V)>(self.capacity()))
            .saturating_add(heap_sizes(self.keys(), seen))
            .saturating_add(heap_sizes(self.values(), seen))
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_value:ident $($item:ident $value:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$first: CacheSize, $($item: CacheSize),*> CacheSize for ($first, $($item,)*) {
            #[inline]
            fn heap_size(&self, seen: &mut Seen) -> usize {
                let ($first_value, $($value,)*) = self;
                $first::heap_size($first_value, seen)$(.saturating_add($item::heap_size($value, seen)))*
            }

            #[inline]
            fn __flat() -> Option<Flat> {
                $first::__flat()$(.and($item::__flat()))*
            }
        }

        tuples!($($item $value)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p);
