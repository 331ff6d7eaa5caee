//! The trait of stored values.

use std::cell::Cell;

use super::Seen;

thread_local! {
    /// What `cache_size` has left out. It cannot return that, and users may override it.
    static OVERHEAD: Cell<usize> = const { Cell::new(0) };
}

/// What a value is charged: its `cache_size()`, and what the allocator adds to each of its blocks.
/// For many small strings, that is as much again.
pub(crate) fn footprint<T: CacheSize>(value: &T) -> usize {
    let before = OVERHEAD.get();
    let size = value.cache_size();
    size.saturating_add(OVERHEAD.replace(before).wrapping_sub(before))
}

/// A value whose memory can be measured, so that it can be charged to a cache's budget.
///
/// Derive it, or add up the parts:
///
/// ```
/// # use cachey_core::{CacheSize, Seen};
/// struct Image {
///     width: u32,
///     pixels: Vec<u8>,
/// }
///
/// impl CacheSize for Image {
///     fn heap_size(&self, seen: &mut Seen) -> usize {
///         self.pixels.heap_size(seen)
///     }
/// }
///
/// let image = Image { width: 10, pixels: vec![0; 100] };
/// assert_eq!(image.cache_size(), size_of::<Image>() + 100);
/// ```
#[diagnostic::on_unimplemented(
    message = "the cache cannot measure `{Self}`",
    label = "no `CacheSize` impl",
    note = "add `#[derive(CacheSize)]` to the type or to what it holds",
    note = "for another crate's type, give `#[memoize]` the option `max_entries = COUNT`, or `size = cachey::serde_size` if it is `Serialize`, or `size = |value| BYTES`",
    note = "for a field, write `#[cache_size(with = PATH)]` or `#[cache_size(skip)]`"
)]
pub trait CacheSize {
    /// The bytes that this value owns outside itself, spare capacity included.
    ///
    /// Pass `seen` on to each part, so that a shared allocation counts once.
    fn heap_size(&self, seen: &mut Seen) -> usize;

    /// The value's own bytes plus its [`heap_size`](Self::heap_size).
    ///
    /// It is `usize::MAX`, which no cache admits, for a value that is nested too deeply or that
    /// holds a lock which is taken.
    fn cache_size(&self) -> usize {
        let mut seen = Seen::default();
        let heap = self.heap_size(&mut seen);
        OVERHEAD.set(OVERHEAD.get().wrapping_add(seen.overhead));
        if seen.gave_up() {
            usize::MAX
        } else {
            size_of_val(self).saturating_add(heap)
        }
    }

    // Lets a collection skip its items. The type cannot be named outside this crate, so nobody
    // else overrides it.
    #[doc(hidden)]
    #[inline]
    fn __flat() -> Option<Flat>
    where
        Self: Sized,
    {
        None
    }
}

/// Says that no value of a type owns anything.
pub struct Flat;

/// The heap size of all the items.
#[inline]
pub(super) fn heap_sizes<'a, T: CacheSize + 'a>(
    items: impl IntoIterator<Item = &'a T>,
    seen: &mut Seen,
) -> usize {
    if T::__flat().is_some() {
        return 0;
    }
    seen.nested(|seen| {
        let mut total = 0_usize;
        for item in items {
            total = total.saturating_add(item.heap_size(seen));
        }
        total
    })
}

/// Implements `CacheSize` for types that own nothing.
macro_rules! flat {
    ($($([$($generics:tt)*])? => $type:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$($generics)*>)? $crate::size::CacheSize for $type {
            #[inline]
            fn heap_size(&self, _: &mut $crate::size::Seen) -> usize {
                0
            }

            #[inline]
            fn __flat() -> Option<$crate::size::cache_size::Flat> {
                Some($crate::size::cache_size::Flat)
            }
        }
    )*};
    ($($type:ty),* $(,)?) => {
        flat! { $(=> $type;)* }
    };
}

pub(super) use flat;
