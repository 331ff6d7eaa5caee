//! The options that look at one item's value, and its `Entry`.

use std::marker::PhantomData;
use std::time::Duration;

use super::results::{Collection, Results, ValueOf};
use crate::Error;
use crate::call::{Entry, Hooks, Keyed, OfValue, Options, Setter, Shape, Value, Whole};

/// `size`, `cache_if` and `ttl`, for the items of a `C`. None of them is asked about an item that
/// a map left out.
pub struct ItemHooks<C, S, Size, CacheIf, Ttl> {
    size: Size,
    cache_if: CacheIf,
    ttl: Ttl,
    types: PhantomData<fn() -> (C, S)>,
}

/// `S` is the shape of one value, so that an item's own `Err` is not stored.
pub fn hooks<R, S, Size, CacheIf, Ttl>(
    _returned: PhantomData<R>,
    _shape: S,
    size: Size,
    cache_if: CacheIf,
    ttl: Ttl,
) -> ItemHooks<R::Collection, S, Size, CacheIf, Ttl>
where
    R: Results,
    Size: Fn(&ValueOf<R>) -> usize,
    CacheIf: Fn(&ValueOf<R>) -> bool,
    Ttl: Fn(&ValueOf<R>) -> Duration,
{
    ItemHooks {
        size,
        cache_if,
        ttl,
        types: PhantomData,
    }
}

/// The same questions about a stored `V`.
pub trait OfItem<V> {
    /// `size`.
    fn size(&self, stored: &V) -> usize;
    /// `cache_if`.
    fn is_wanted(&self, stored: &V) -> bool;
    /// A `ttl` that is chosen.
    fn ttl(&self, stored: &V) -> Duration;
}

impl<C, S, Size, CacheIf, Ttl> OfItem<C::Stored> for ItemHooks<C, S, Size, CacheIf, Ttl>
where
    C: Collection,
    S: Shape<Return = C::Value>,
    Size: Fn(&C::Value) -> usize,
    CacheIf: Fn(&C::Value) -> bool,
    Ttl: Fn(&C::Value) -> Duration,
{
    fn size(&self, stored: &C::Stored) -> usize {
        C::value(stored).map_or(size_of_val(stored), &self.size)
    }

    fn is_wanted(&self, stored: &C::Stored) -> bool {
        C::value(stored).is_none_or(|it| S::stored(it).is_some() && (self.cache_if)(it))
    }

    fn ttl(&self, stored: &C::Stored) -> Duration {
        C::value(stored).map_or(Duration::ZERO, &self.ttl)
    }
}

/// The hooks for one question, as a plain call has them.
pub(super) fn once<V>(hooks: &impl OfItem<V>) -> impl Hooks<Whole<V>> {
    OfValue(
        |stored: &V| hooks.size(stored),
        |stored: &V| hooks.is_wanted(stored),
        |stored: &V| hooks.ttl(stored),
    )
}

impl<V: Value> Keyed<Whole<V>> {
    /// [`with`](Self::with), for one item of a function that returns an `R`.
    pub fn with_item<R, C>(
        self,
        _returned: PhantomData<R>,
        options: &Options,
        set: impl Fn(Setter<Whole<V>>, V) -> Result<bool, Error> + Send + Sync + 'static,
        can_set: bool,
    ) -> Entry<'static, C::Seen>
    where
        R: Results<Collection = C>,
        C: Collection<Stored = V, Seen: 'static>,
    {
        let accept: fn(C::Seen) -> V = C::accept;
        let set = move |setter, seen| set(setter, accept(seen));
        self.entry(options, |target| target.peek().map(C::show), set, can_set)
    }
}

impl<V: Value> Setter<Whole<V>> {
    /// [`set`](Self::set), for one item.
    pub fn set_item(self, stored: V, hooks: &impl OfItem<V>) -> Result<bool, Error> {
        self.set(
            stored,
            |it| hooks.size(it),
            |it| hooks.is_wanted(it),
            |it| hooks.ttl(it),
        )
    }
}
