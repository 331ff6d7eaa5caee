//! A closure that has a key.

mod captures;
mod identity;
mod names;

use std::fmt;
use std::ops::Deref;

pub use self::captures::{key_capture, list_every_capture_in_brackets_before_the_closure};
use self::identity::Identity;
pub use self::identity::{ClosureCode, ClosureSite};
pub(crate) use self::names::without_closures;
use crate::key::{CacheKey, KeyWriter};

/// A closure that can be the argument of a memoized function. `closure!` makes one.
///
/// It derefs to `F`. Call it as `keep(row)`, and write `&*keep` where an `impl Fn` is wanted.
///
/// ```
/// use cachey::{Closure, closure, memoize};
///
/// #[memoize]
/// fn count<F: Fn(u32) -> bool>(below: u32, keep: Closure<F>) -> usize {
///     (0..below).filter(|&n| keep(n)).count()
/// }
///
/// for (step, expected) in [(2, 50), (5, 20)] {
///     assert_eq!(count(100, closure!(|n: u32| n % step == 0)), expected);
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Closure<F> {
    function: F,
    identity: &'static Identity,
    write_captures: fn(&F, &mut KeyWriter),
}

impl<F> Deref for Closure<F> {
    type Target = F;

    #[inline]
    fn deref(&self) -> &F {
        self.identity.note_use();
        &self.function
    }
}

#[diagnostic::do_not_recommend]
impl<F> CacheKey for Closure<F> {
    fn write_key(&self, key: &mut KeyWriter) {
        self.identity.write_key(key);
        (self.write_captures)(&self.function, key);
    }
}

impl<F> fmt::Debug for Closure<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closure").finish_non_exhaustive()
    }
}
