//! A body that changes a `Cell` or `RefCell` in its key must run each time, or the change is lost.
//!
//! The body may consume its arguments, so copies of them are keyed before and after it.

use std::ops::Deref;

use super::pending::Pending;
use crate::context::Context;
use crate::guarded::guarded;
use crate::key::{CacheKey, Cells, Fingerprint, KeyWriter};

/// An argument. Method lookup passes on to `NoCopy` unless it is `Clone`.
pub struct Argument<'a, T: ?Sized>(pub &'a T);

/// What is left for an argument that cannot be copied.
pub struct NoCopy;

impl<T: CacheKey + Clone> Argument<'_, T> {
    /// A copy, if it holds a cell. The body could see that an `Rc` had gained a second owner.
    pub fn copy_with_cells(&self, is_reference: bool) -> Option<T> {
        let (_, cells) = survey(self.0)?;
        (cells.count > 0 && (is_reference || !cells.has_sole_owner))
            .then(|| guarded(|| self.0.clone()))?
    }
}

impl NoCopy {
    /// Its cells go unchecked, so the result is not stored.
    pub fn copy_with_cells(&self, _is_reference: bool) -> Option<()> {
        None
    }
}

impl<T: ?Sized> Deref for Argument<'_, T> {
    type Target = NoCopy;

    fn deref(&self) -> &NoCopy {
        &NoCopy
    }
}

/// Lives in the body, and compares the copies when that ends.
pub struct CellGuard<T: CacheKey>(Box<(T, Fingerprint)>);

impl<S> Pending<S> {
    /// Whether the key holds a cell.
    #[inline]
    pub fn has_cells(&self) -> bool {
        (self.0.as_ref()).is_some_and(|miss| miss.call.has_unguarded_cells())
    }

    /// Lets the result be stored, if `copies` hold every cell of the key.
    pub fn guard_cells<T: CacheKey>(&mut self, copies: T) -> Option<CellGuard<T>> {
        let (miss, (before, cells)) = (self.0.as_mut()?, survey(&copies)?);
        let unguarded = &mut miss.call.notes().cells;
        *unguarded = unguarded.saturating_sub(cells.count);
        Some(CellGuard(Box::new((copies, before))))
    }
}

impl<T: CacheKey> Drop for CellGuard<T> {
    fn drop(&mut self) {
        let (copies, before) = &*self.0;
        if survey(copies).is_none_or(|(after, _)| after != *before) {
            Context::with(|it| it.run.iter_mut().for_each(|run| run.changed_a_cell = true));
        }
    }
}

pub(crate) fn survey(value: &impl CacheKey) -> Option<(Fingerprint, Cells)> {
    guarded(|| {
        let mut writer = KeyWriter::new();
        writer.part(value);
        let cells = writer.cells();
        (writer.finish(None).fingerprint(), cells)
    })
}
