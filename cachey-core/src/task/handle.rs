//! The handle on a lazy value. `cachey::Task` wraps it, and documents its methods.

use std::any::type_name;
use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::dot;
use super::error::TaskError;
use super::link::Link;
use super::node::{Node, Origin, Remake, Source};
use super::probe::{Abilities, Probe};
use super::product::Product;
use super::reader::{Maker, Reader};
use crate::key::{CacheKey, Fingerprint, KeyWriter};
use crate::record::Uncacheable;

/// The type in which a `lazy` function returns its handle.
pub trait WrapsTask<R> {
    /// Runs nothing.
    fn wrap(handle: TaskHandle<R>) -> Self;
}

/// A result that has a fingerprint before it has been computed.
pub struct TaskHandle<R> {
    node: Link<Node>,
    maker: Maker,
    result: PhantomData<fn() -> R>,
}

// A stage runs on a copy of its arguments, so a panic leaves the task as it was.
impl<R> UnwindSafe for TaskHandle<R> {}
impl<R> RefUnwindSafe for TaskHandle<R> {}

#[doc(hidden)]
impl<R> TaskHandle<R> {
    pub(super) fn new(node: Node) -> Self {
        Self {
            node: Link::new(node),
            maker: Maker::current().unwrap_or_default(),
            result: PhantomData,
        }
    }

    #[must_use]
    pub fn fingerprint(&self) -> Fingerprint {
        self.maker.note_fingerprint_read();
        self.node.fingerprint
    }

    #[must_use]
    pub fn to_dot(&self) -> String {
        dot::draw(&self.node)
    }
}

#[doc(hidden)]
impl<R: Send + Sync + 'static> TaskHandle<R> {
    pub fn value(value: R) -> Self
    where
        R: CacheKey,
    {
        let mut writer = KeyWriter::new();
        // A `Vec` and an array have the same key, but are not the same source.
        writer.part(&(PhantomData::<R>, &value));
        let key = writer.finish(None);
        let fingerprint = key.fingerprint();
        let abilities = Abilities::new(None, None, Probe::<R>::NEW.digester(), None);
        let product = Product::share(value, abilities);
        let source = Source::keyed(type_name::<R>(), product, key);
        Self::new(Node::source(fingerprint, source))
    }

    pub fn get(&self) -> Arc<R> {
        self.whole().0
    }

    fn whole(&self) -> (Arc<R>, Option<Uncacheable>) {
        let (Ok(value), uncacheable) =
            self.read(|product| product.whole().map(Ok::<_, Infallible>));
        (value, uncacheable)
    }

    /// The result, or else why the fingerprint does not stand for it.
    pub fn get_for_saving(&self) -> Result<Arc<R>, String> {
        match self.whole() {
            (_, Some(reason)) => Err(reason.to_string()),
            (value, None) => Ok(value),
        }
    }

    /// A part of its result that serde left out of `copy`.
    pub fn lost_in(&self, result: &R, copy: &R) -> Option<&'static str> {
        match &self.node.origin {
            Origin::Stage(stage) => stage.body.lost_in(result, copy),
            Origin::Source(source) => {
                let abilities = Product::<R>::of(&source.product).abilities;
                abilities.lost_in(result, copy)
            }
        }
    }

    /// A source that stands for a saved task. `decode` makes another copy of `value`.
    pub fn loaded(
        fingerprint: [u8; 32],
        value: R,
        decode: impl Fn() -> Option<R> + Send + Sync + 'static,
    ) -> Self {
        let name = type_name::<R>();
        // Only a `Result` can be wanted in two forms at once.
        let remake = name
            .starts_with("core::result::Result<")
            .then(|| Box::new(move || Some(Product::share(decode()?, Abilities::NONE))) as Remake);
        let source = Source::loaded(name, Product::share(value, Abilities::NONE), remake);
        Self::new(Node::source(Fingerprint(fingerprint), source))
    }

    /// What a saved task keeps.
    #[must_use]
    pub fn fingerprint_bytes(&self) -> [u8; 32] {
        self.fingerprint().0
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

#[doc(hidden)]
impl<T: Send + Sync + 'static, E: Send + Sync + 'static> TaskHandle<Result<T, E>> {
    pub fn try_get(&self) -> Result<Arc<T>, TaskError<E>> {
        self.read(Product::split).0
    }
}

impl<R> Clone for TaskHandle<R> {
    fn clone(&self) -> Self {
        Self {
            node: self.node.clone(),
            maker: Maker::current().unwrap_or_else(|| self.maker.clone()),
            result: PhantomData,
        }
    }
}

#[diagnostic::do_not_recommend]
impl<R> CacheKey for TaskHandle<R> {
    fn write_key(&self, key: &mut KeyWriter) {
        self.node.fingerprint.write_key(key);
        if !self.node.is_cacheable() {
            key.uncacheable();
        }
        key.add_task(Arc::new(self.node.clone()));
    }
}

impl<R> fmt::Debug for TaskHandle<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("name", &self.node.name())
            .field("fingerprint", &self.node.fingerprint)
            .finish()
    }
}
