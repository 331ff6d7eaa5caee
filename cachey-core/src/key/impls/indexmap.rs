//! These keep their order, though `==` ignores it.

use indexmap::{IndexMap, IndexSet};

use super::collections::{write_map, write_ordered};
use crate::key::tag::Tag;
use crate::key::{CacheKey, KeyWriter};

#[diagnostic::do_not_recommend]
impl<K: CacheKey, V: CacheKey, S> CacheKey for IndexMap<K, V, S> {
    fn write_key(&self, key: &mut KeyWriter) {
        write_map(self.iter(), key);
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey, S> CacheKey for IndexSet<T, S> {
    fn write_key(&self, key: &mut KeyWriter) {
        write_ordered(Tag::Set, self.iter(), key);
    }
}
