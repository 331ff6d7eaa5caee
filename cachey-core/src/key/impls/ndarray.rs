//! An array is keyed by its shape, its elements and its layout, which decides the order of a `sum`.

use ndarray::{ArrayBase, ArrayRef, Data, Dimension, ViewRepr};

use super::collections::{write_ordered, write_slice};
use crate::key::tag::Tag;
use crate::key::{CacheKey, KeyWriter};

#[diagnostic::do_not_recommend]
impl<A: CacheKey, D: Dimension> CacheKey for ArrayRef<A, D> {
    fn write_key(&self, key: &mut KeyWriter) {
        key.tag(Tag::Array);
        self.shape().write_key(key);
        if !self.is_standard_layout() {
            self.strides().write_key(key);
        }
        match self.as_slice_memory_order() {
            Some(elements) => write_slice(Tag::Sequence, elements, key),
            None => write_ordered(Tag::Sequence, self.iter(), key),
        }
        key.tag(Tag::End);
    }
}

#[diagnostic::do_not_recommend]
impl<S: Data<Elem: CacheKey>, D: Dimension> CacheKey for ArrayBase<S, D> {
    fn write_key(&self, key: &mut KeyWriter) {
        // Like a cell, a mutable view lets the body write to what its caller holds.
        if typeid::of::<S>() == typeid::of::<ViewRepr<&mut S::Elem>>() {
            key.add_cells(1);
        }
        ArrayRef::write_key(self, key);
    }
}
