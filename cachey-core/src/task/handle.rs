//! The public handle on a lazy value.

use std::any::type_name;
use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::TaskError;
use super::link::Link;
use super::node::{Node, Source};
use super::probe::Abilities;
use super::product::Product;
use super::reader::{Maker, Reader};
use super::{dot, saved};
use crate::Error;
use crate::key::{CacheKey, Fingerprint, KeyWriter};
use crate::record::Uncacheable;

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
pub struct Task<R> {
    node: Link<Node>,
    maker: Maker,
    result: PhantomData<fn() -> R>,
}

// A stage runs on a copy of its arguments, so a panic leaves the task as it was.
impl<R> UnwindSafe for Task<R> {}
impl<R> RefUnwindSafe for Task<R> {}

impl<R> Task<R> {
    pub(super) fn new(node: Node) -> Self {
        Self {
            node: Link::new(node),
            maker: Maker::current().unwrap_or_default(),
            result: PhantomData,
        }
    }

    /// The digest of this stage's code and arguments, and so of every stage before it. It runs
    /// nothing.
    #[must_use]
    pub fn fingerprint(&self) -> Fingerprint {
        self.maker.note_fingerprint_read();
        self.node.fingerprint
    }

    /// The graph in Graphviz's DOT language, with each stage's name and whether it is cached. It
    /// runs nothing, and does not count as a use.
    #[must_use]
    pub fn to_dot(&self) -> String {
        dot::draw(&self.node)
    }
}

impl<R: Send + Sync + 'static> Task<R> {
    /// A source that holds `value`. It is hashed here, once.
    pub fn value(value: R) -> Self
    where
        R: CacheKey,
    {
        let mut writer = KeyWriter::new();
        // A `Vec` and an array have the same key, but are not the same source.
        writer.part(&(PhantomData::<R>, &value));
        let key = writer.finish(None);
        let fingerprint = key.fingerprint();
        let product = Product::share(value, Abilities::NONE);
        let source = Source::keyed(type_name::<R>(), product, key);
        Self::new(Node::source(fingerprint, source))
    }

    /// The result. It runs the stages that the caches cannot supply, each at most once.
    ///
    /// # Panics
    ///
    /// If a stage panics. See also [`try_get`](Self::try_get).
    pub fn get(&self) -> Arc<R> {
        self.whole().0
    }

    fn whole(&self) -> (Arc<R>, Option<Uncacheable>) {
        let (Ok(value), uncacheable) =
            self.read(|product| product.whole().map(Ok::<_, Infallible>));
        (value, uncacheable)
    }

    /// Writes the result and its fingerprint to a file, replacing it in one step. No cache touches
    /// the file, and this works with caching off.
    ///
    /// # Errors
    ///
    /// If the file cannot be written or the value would not come back the same. Also if the
    /// fingerprint does not stand for the result: a stage failed, an input file changed, or an
    /// argument cannot be keyed. A file that was there stays as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error>
    where
        R: Serialize + DeserializeOwned,
    {
        let path = path.as_ref();
        match self.whole() {
            (_, Some(reason)) => Err(saved::unsaved(path, reason)),
            (value, None) => saved::write(path, self.fingerprint(), &*value),
        }
    }

    /// A source that holds what [`save`](Self::save) wrote. It has the fingerprint of the task
    /// that was saved, so stages after it still hit.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or is damaged, or if `R` does not give back the same value.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error>
    where
        R: Serialize + DeserializeOwned,
    {
        saved::read::<R>(path.as_ref()).map(Self::new)
    }

    /// `view` gives `None` while the result is lent out in another form.
    fn read<T: Send + Sync + 'static, E>(
        &self,
        view: impl Fn(&Product<R>) -> Option<Result<Arc<T>, E>>,
    ) -> (Result<Arc<T>, E>, Option<Uncacheable>) {
        let reader = Reader::new(&self.maker);
        if let Some((value, uncacheable)) = reader.still_held(&self.node) {
            return (Ok(value), uncacheable);
        }
        let outcome = reader.obtain(&self.node);
        let product = Product::of(&outcome.value.product);
        if let Some(value) = view(product) {
            value
                .iter()
                .for_each(|value| reader.note_lent(&self.node, value, &outcome));
            return (value, outcome.uncacheable());
        }
        let (second, uncacheable) = reader.make_again(&self.node).expect(
            "a `Task::value` holds one copy of its `Result`: drop what `get` returned before \
             calling `try_get`, and the other way round",
        );
        let second = Product::of(&second);
        let value = view(second).expect("nobody else has seen a new result");
        if uncacheable.is_none() {
            product.take_over(second);
        }
        (value, outcome.uncacheable().or(uncacheable))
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
        self.read(Product::split).0
    }
}

impl<R> Clone for Task<R> {
    fn clone(&self) -> Self {
        Self {
            node: self.node.clone(),
            maker: Maker::current().unwrap_or_else(|| self.maker.clone()),
            result: PhantomData,
        }
    }
}

#[diagnostic::do_not_recommend]
impl<R> CacheKey for Task<R> {
    fn write_key(&self, key: &mut KeyWriter) {
        self.node.fingerprint.write_key(key);
        if !self.node.is_cacheable() {
            key.uncacheable();
        }
        key.add_task(Arc::new(self.node.clone()));
    }
}

impl<R> fmt::Debug for Task<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("name", &self.node.name())
            .field("fingerprint", &self.node.fingerprint)
            .finish()
    }
}
