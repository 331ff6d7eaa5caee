//! Buffers are keyed as `[u8]`.

use bytes::{Bytes, BytesMut};

use crate::key::{CacheKey, KeyWriter};

#[diagnostic::do_not_recommend]
impl CacheKey for Bytes {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        <[u8]>::write_key(self, key);
    }
}

#[diagnostic::do_not_recommend]
impl CacheKey for BytesMut {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        <[u8]>::write_key(self, key);
    }
}
