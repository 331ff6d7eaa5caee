//! The public handle on a lazy value.

use std::fmt;
use std::sync::Arc;

use cachey_core::{TaskHandle, WrapsTask};

use crate::{CacheKey, Fingerprint, KeyWriter, TaskError};

/// A result that has a fingerprint before it has been computed.
///
/// A `#[memoize(lazy)]` function returns one at once. As an argument, a task adds only its
/// fingerprint to the key, however large its value is. Stages must be deterministic, since their
/// fingerprints stand for their results.
///
/// ```
/// use cachey::{Task, memoize};
///
/// #[memoize(lazy)]
/// fn total(values: Task<Vec<u64>>) -> u64 {
///     values.get().iter().sum()
/// }
///
/// let task = total(Task::value(vec![1, 2, 3])); // runs nothing
/// assert_eq!(*task.get(), 6);
/// ```
///
/// The module `cachey::manual::pipelines` has an example of each method.
#[must_use = "a task runs nothing until `get` is called"]
pub struct Task<R>(TaskHandle<R>);

impl<R> Task<R> {
    /// The digest of this stage's code and arguments, and so of every stage before it. It runs
    /// nothing.
    #[must_use]
    pub fn fingerprint(&self) -> Fingerprint {
        self.0.fingerprint()
    }

    /// The graph in Graphviz's DOT language, with each stage's name and whether it is cached. It
    /// runs nothing, and does not count as a use.
    #[must_use]
    pub fn to_dot(&self) -> String {
        self.0.to_dot()
    }
}

impl<R: Send + Sync + 'static> Task<R> {
    /// A source that holds `value`. It is hashed here, once.
    pub fn value(value: R) -> Self
    where
        R: CacheKey,
    {
        Self(TaskHandle::value(value))
    }

    /// The result. It runs the stages that the caches cannot supply, each at most once.
    ///
    /// # Panics
    ///
    /// If a stage panics. See also [`try_get`](Self::try_get).
    pub fn get(&self) -> Arc<R> {
        self.0.get()
    }
}

#[cfg(feature = "serde")]
impl<R: serde::Serialize + serde::de::DeserializeOwned + Send + Sync + 'static> Task<R> {
    /// Writes the result and its fingerprint to a file, replacing it in one step. No cache touches
    /// the file, and this works with caching off.
    ///
    /// # Errors
    ///
    /// If the file cannot be written or the value would not come back the same. Also if the
    /// fingerprint does not stand for the result: a stage failed, an input file changed, or an
    /// argument cannot be keyed. A file that was there stays as it was.
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<(), crate::Error> {
        cachey_persist::saved::write(path.as_ref(), &self.0)
    }

    /// A source that holds what [`save`](Self::save) wrote. It has the fingerprint of the task
    /// that was saved, so stages after it still hit.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or is damaged, or if `R` does not give back the same value.
    pub fn load(path: impl AsRef<std::path::Path>) -> Result<Self, crate::Error> {
        cachey_persist::saved::read(path.as_ref()).map(Self)
    }
}

impl<T: Send + Sync + 'static, E: Send + Sync + 'static> Task<Result<T, E>> {
    /// The `Ok` value, or the error in a form that `?` can pass on.
    ///
    /// One value cannot lie in both this `Arc` and the one from [`get`](Self::get), so it moves
    /// between them. Only while the other is still held is a second value needed: a clone if `T`
    /// is `Clone`, and otherwise the result of running this one stage again.
    ///
    /// # Errors
    ///
    /// If the stage returned one.
    ///
    /// # Panics
    ///
    /// If a stage panics. Also if both forms of a [`Task::value`] are held at once, since it has
    /// no way to make a second value.
    pub fn try_get(&self) -> Result<Arc<T>, TaskError<E>> {
        self.0.try_get()
    }
}

#[doc(hidden)]
impl<R> WrapsTask<R> for Task<R> {
    fn wrap(handle: TaskHandle<R>) -> Self {
        Self(handle)
    }
}

impl<R> Clone for Task<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<R> CacheKey for Task<R> {
    fn write_key(&self, key: &mut KeyWriter) {
        self.0.write_key(key);
    }
}

impl<R> fmt::Debug for Task<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
