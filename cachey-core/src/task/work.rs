//! What a `lazy` function calls, and the part of a stage that knows its types.

use std::any::Any;
use std::sync::Arc;

use super::evaluation::StageValue;
use super::handle::{TaskHandle, WrapsTask};
use super::node::{Body, Digest, Node, Origin, Stage};
use super::probe::Abilities;
use super::product::{AnyProduct, Product};
use crate::cache::{Cache, Function, Shared, ValueCodec};
use crate::call::{AnyValue, Callers, Instance, Options, Shape};
use crate::guarded::guarded;
use crate::key::{Fingerprint, Key, KeyWriter};

struct Typed<S: Shape, B, Z> {
    body: B,
    size: Z,
    abilities: Abilities<S::Return>,
}

impl<S: Shape<Return: Send + Sync + 'static>, B, Z> Typed<S, B, Z> {
    fn with_value<T>(product: &AnyProduct, read: impl FnOnce(&S::Value) -> T) -> Option<T> {
        let whole = Product::<S::Return>::of(product).whole()?;
        S::stored(&whole).map(read)
    }
}

impl<S, B, Z> Body for Typed<S, B, Z>
where
    S: Shape<Return: Send + Sync + 'static, Value: Send + Sync + 'static>,
    B: FnOnce() -> S::Return + Clone + Send + Sync,
    Z: Fn(&S::Value) -> usize + Send + Sync,
{
    fn compute(&self) -> (AnyProduct, bool) {
        let returned = self.body.clone()();
        let has_succeeded = S::stored(&returned).is_some();
        (Product::share(returned, self.abilities), has_succeeded)
    }

    fn size(&self, product: &AnyProduct) -> usize {
        let wrapping = size_of::<S::Return>().saturating_sub(size_of::<S::Value>());
        let around = size_of::<StageValue>() + Product::<S::Return>::OVERHEAD + wrapping;
        Self::with_value(product, &self.size).map_or(usize::MAX, |size| size.saturating_add(around))
    }

    fn digest(&self, product: &AnyProduct, as_stored: Digest<'_>) -> Option<Fingerprint> {
        Product::<S::Return>::of(product).digest(S::stored, |value| {
            guarded(|| self.abilities.digest?(value))?.or_else(|| as_stored(value))
        })
    }

    fn lost_in(&self, result: &dyn Any, copy: &dyn Any) -> Option<&'static str> {
        let [value, copy] = [result, copy].map(|whole| S::stored(whole.downcast_ref()?));
        self.abilities.lost_in(value?, copy?)
    }

    fn wrap(&self, value: AnyValue) -> AnyProduct {
        let value = value
            .downcast()
            .expect("a function's instance has one result type");
        Product::share(S::join(*value), self.abilities)
    }

    fn with_stored(&self, product: &AnyProduct, read: &mut dyn FnMut(&(dyn Any + Send + Sync))) {
        Self::with_value(product, |value| read(value));
    }
}

/// A call of a `lazy` function whose arguments have yet to move into its body.
pub struct KeyedStage {
    shared: Arc<Shared>,
    function: &'static Function,
    key: Key,
}

/// Keys a call of a `lazy` function. This binds the content of its input files.
pub fn key_stage(
    cache: &Cache,
    instance: &'static Instance,
    write_key: impl FnOnce(&mut KeyWriter),
) -> KeyedStage {
    let mut writer = KeyWriter::new();
    if guarded(|| write_key(&mut writer)).is_none() {
        writer.uncacheable();
    }
    let (shared, function) = (cache.active().into_owned(), instance.function);
    if function.is_explained() {
        writer.keep_arguments();
    }
    let digests = writer
        .reads_files()
        .then(|| shared.digests(function))
        .flatten();
    let key = writer.finish(digests);
    Callers::of(&shared, function).note_result(key.files(), None, false);
    KeyedStage {
        shared,
        function,
        key,
    }
}

impl KeyedStage {
    /// Each run calls a clone of `body`, and so of the arguments that it holds.
    pub fn task<S, T: WrapsTask<S::Return>>(
        self,
        _shape: S,
        body: impl FnOnce() -> S::Return + Clone + Send + Sync + 'static,
        size: impl Fn(&S::Value) -> usize + Send + Sync + 'static,
        codec: Option<ValueCodec>,
        abilities: Abilities<S::Return>,
    ) -> T
    where
        S: Shape<Return: Send + Sync + 'static, Value: Send + Sync + 'static> + 'static,
    {
        T::wrap(TaskHandle::new(self.into_node(
            Box::new(Typed::<S, _, _> {
                body,
                size,
                abilities,
            }),
            codec,
        )))
    }

    fn into_node(self, body: Box<dyn Body>, codec: Option<ValueCodec>) -> Node {
        let mut adopters = Vec::new();
        Callers::of(&self.shared, self.function)
            .for_adopters(None, &mut |reads| adopters.push(Arc::downgrade(reads)));
        let earlier_fingerprint = self.function.earlier_version().and_then(|version| {
            Some((self.function).fingerprint_under(version, self.key.earlier_fingerprint()?))
        });
        Node {
            fingerprint: self.function.fingerprint(&self.key),
            origin: Origin::Stage(Stage {
                shared: self.shared,
                function: self.function,
                key: self.key,
                earlier_fingerprint,
                options: Options {
                    codec,
                    ..Options::NONE
                },
                body,
                adopters,
            }),
        }
    }
}

/// The body of a `lazy` function that has a compile error, so that no other error follows from it.
pub fn refused<R, T: WrapsTask<R>>(_body: impl FnOnce() -> R) -> T {
    unreachable!("a program with a refused function does not compile")
}
