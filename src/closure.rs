//! A declarative macro, since only that kind knows where `cachey` is when the dependency is renamed.

/// Makes a [`Closure`](crate::Closure), whose key is its code and its captures.
///
/// ```
/// use cachey::{Fingerprint, closure};
///
/// let longer = |least: usize| closure!(move |word: &str| word.len() > least);
///
/// assert!(longer(4)("whale"));
/// assert_ne!(Fingerprint::of(&longer(4)), Fingerprint::of(&longer(5)));
/// ```
///
/// Each parameter needs its type, and each capture needs `CacheKey`. Where the macro cannot tell a
/// variable from a function, list the captures, as in `closure!([a, b] move |n: u32| a(n) + b)`.
/// The module `cachey::manual::closures` has the rest.
#[macro_export]
macro_rules! closure {
    ($($closure:tt)*) => {
        $crate::__private::keyed_closure!(($crate) $($closure)*)
    };
}
