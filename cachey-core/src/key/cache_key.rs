//! The trait of arguments.

use super::KeyWriter;
use super::number::{Number, Numbers};

// Impls in this crate are `do_not_recommend`, or each error would list a dozen of them.
/// A value that can be part of a key.
///
/// Values that a function could tell apart must write different keys. Derive it, or call
/// `write_key` on each part that matters:
///
/// ```
/// # use cachey_core::{CacheKey, KeyWriter};
/// struct Search {
///     words: Vec<String>,
///     exact: bool,
/// }
///
/// impl CacheKey for Search {
///     fn write_key(&self, key: &mut KeyWriter) {
///         ("Search", &self.words, self.exact).write_key(key);
///     }
/// }
/// ```
///
/// Tuples, collections, derived impls and the cache mark where each value ends, so an impl that
/// loops over items cannot run into its neighbour.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a cache key",
    label = "no `CacheKey` impl",
    note = "add `#[derive(CacheKey)]` to the type or to what it holds, or key it by `Serialize` with `cachey::Serde(&value)`",
    note = "for an argument `a`, `#[memoize]` takes `key(a = EXPR)`, or `skip(a)` if the result does not depend on it",
    note = "for a recursion in which `a` stays the same, write `scoped, skip(a)`",
    note = "for a field, write `#[cache_key(serde)]` or `#[cache_key(skip)]`",
    note = "a hit would skip the writes through a `&mut`, a lock's guard or a `RefMut`, so pass `&*guard` instead"
)]
pub trait CacheKey {
    /// Writes everything about this value that a result could depend on.
    fn write_key(&self, key: &mut KeyWriter);

    // The next two let sequences of numbers be packed. Their types cannot be named outside this
    // crate, so nobody else overrides them.

    #[doc(hidden)]
    #[inline]
    fn __as_number(&self) -> Option<Number> {
        None
    }

    #[doc(hidden)]
    #[inline]
    fn __as_numbers(_items: &[Self]) -> Option<Numbers<'_>>
    where
        Self: Sized,
    {
        None
    }
}
