//! What `#[derive(CacheSize)]` calls for a field that serde skips:
//! `(&&&Skipped(field)).note(part, seen)`. Method lookup picks the best way that its type allows.

use std::fmt::Debug;

use super::{CacheSize, Seen};

/// The field.
pub struct Skipped<'a, T: ?Sized>(pub &'a T);

/// The first choice.
pub trait ByDebug {
    /// Notes the field's state, if `seen` is taking notes.
    fn note(&self, part: &'static str, seen: &mut Seen);
}

impl<T: Debug + ?Sized> ByDebug for &&Skipped<'_, T> {
    #[inline]
    fn note(&self, part: &'static str, seen: &mut Seen) {
        seen.note_unserialized(part, || self.0);
    }
}

/// The second choice, which tells a filled collection from an empty one.
pub trait BySize {
    /// Notes the field's size, if `seen` is taking notes.
    fn note(&self, part: &'static str, seen: &mut Seen);
}

impl<T: CacheSize + ?Sized> BySize for &Skipped<'_, T> {
    #[inline]
    fn note(&self, part: &'static str, seen: &mut Seen) {
        seen.note_unserialized(part, || self.0.cache_size());
    }
}

/// The last choice.
pub trait Opaque {
    /// Notes nothing.
    #[inline]
    fn note(&self, _: &'static str, _: &mut Seen) {}
}

impl<T: ?Sized> Opaque for Skipped<'_, T> {}
