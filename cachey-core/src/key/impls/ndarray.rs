//! An array is keyed by its shape and its elements in logical order, whatever its layout.

use ndarray::{ArrayBase, ArrayRef, Data, Dimension};

use super::collections::{write_ordered, write_slice};
use crate::key::tag::Tag;
use crate::key::{CacheKey, KeyWriter};

#[diagnostic::do_not_recommend]
impl<A: CacheKey, D: Dimension> CacheKey for ArrayRef<A, D> {
    fn write_key(&self, key: &mut KeyWriter) {
        key.tag(Tag::Array);
        self.shape().write_key(key);
        match self.as_slice() {
            Some(elements) => write_slice(Tag::Sequence, elements, key),
            None => write_ordered(Tag::Sequence, self.iter(), key),
        }
        key.tag(Tag::End);
    }
}

#[diagnostic::do_not_recommend]
impl<S: Data<Elem: CacheKey>, D: Dimension> CacheKey for ArrayBase<S, D> {
    fn write_key(&self, key: &mut KeyWriter) {
        ArrayRef::write_key(self, key);
    }
}
