//! A UUID is keyed as its 128 bits.

use crate::key::tag::Tag;
use crate::key::{CacheKey, KeyWriter};

#[diagnostic::do_not_recommend]
impl CacheKey for uuid::Uuid {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        key.labelled(Tag::Uuid, &self.as_u128());
    }
}
