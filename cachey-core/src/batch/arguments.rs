//! The arguments beside the batch, which go into every key and every run.

use crate::key::{CacheKey, Fingerprint, KeyWriter};

/// An argument with a longer encoding is keyed by its digest. Stored keys depend on this number.
const LONGEST_REPEATED: usize = 256;

/// A part of every item's key.
pub enum Common<'a, T: ?Sized> {
    /// It is written for each.
    Whole(&'a T),
    /// It was written once, or time and memory would go by its size times the number of items.
    Digest(Fingerprint),
}

impl<'a, T: CacheKey + ?Sized> Common<'a, T> {
    /// A key must hold its own files, paths, tasks and cells, so a value with any stays whole.
    pub fn of(value: &'a T) -> Self {
        let mut writer = KeyWriter::new();
        writer.__collect_paths();
        writer.part(value);
        match writer.into_digest_if_over(LONGEST_REPEATED) {
            Some(digest) => Self::Digest(digest),
            None => Self::Whole(value),
        }
    }

    /// Adds it to one item's key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn add_to(&self, writer: &mut KeyWriter) {
        match self {
            Self::Whole(value) => writer.argument(*value),
            Self::Digest(digest) => writer.argument(digest),
        }
    }
}

impl KeyWriter {
    fn into_digest_if_over(self, length: usize) -> Option<Fingerprint> {
        if self.is_short() || self.reads_files() || self.cells().count > 0 {
            return None;
        }
        let key = self.finish(None);
        let is_long = key.encoding().is_none_or(|bytes| bytes.len() > length);
        (is_long && key.is_cacheable() && !key.names_inputs()).then(|| key.fingerprint())
    }
}

/// What each run of the body can be given.
#[diagnostic::on_unimplemented(
    message = "each run of a batch needs its own `{Self}`, which is not `Clone`",
    label = "take this by reference"
)]
pub trait Repeatable: Sized {
    /// Another of it.
    fn again(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Repeatable for T {
    fn again(&self) -> Self {
        self.clone()
    }
}

/// One run's copy of an argument.
pub fn again<T: Repeatable>(argument: &T) -> T {
    argument.again()
}

/// What a batch can be made of.
#[diagnostic::on_unimplemented(
    message = "the missing items of a batch are copied into a list, and `{Self}` is not `Clone`",
    label = "derive `Clone` for the items, or take references to them"
)]
pub trait Item: Clone {}

#[diagnostic::do_not_recommend]
impl<T: Clone> Item for T {}

/// Adds the item to its key.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn key_item<T: CacheKey + Item>(writer: &mut KeyWriter, item: &T) {
    writer.argument(item);
}
