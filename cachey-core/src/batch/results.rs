//! Between what a batch function returns and one stored value for each item.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;

use crate::call::{Returns, Whole};

/// The return type of a batch function.
#[diagnostic::on_unimplemented(
    message = "a `batch` function cannot return `{Self}`",
    note = "return a `Vec` in the items' order, or a `HashMap` or `BTreeMap` from item to value, bare or in a `Result`"
)]
pub trait Results: Sized {
    /// It, or its `Ok` side.
    type Collection: Collection;

    /// Gives back an error.
    fn split(self) -> Result<Self::Collection, Self>;
    /// The return value for a collection.
    fn join(collection: Self::Collection) -> Self;
}

/// One item's value, as the options see it.
pub type ValueOf<R> = <<R as Results>::Collection as Collection>::Value;
/// One item's value, as the cache holds it.
pub type StoredOf<R> = <<R as Results>::Collection as Collection>::Stored;
/// One item's value, as its `Entry` shows it.
pub type SeenOf<R> = <<R as Results>::Collection as Collection>::Seen;

#[diagnostic::do_not_recommend]
impl<C: Collection> Results for C {
    type Collection = C;

    fn split(self) -> Result<C, C> {
        Ok(self)
    }

    fn join(collection: C) -> C {
        collection
    }
}

#[diagnostic::do_not_recommend]
impl<C: Collection, E> Results for Result<C, E> {
    type Collection = C;

    fn split(self) -> Result<C, Self> {
        self.map_err(Err)
    }

    fn join(collection: C) -> Self {
        Ok(collection)
    }
}

/// The values of many items.
pub trait Collection: Sized {
    /// What it holds for an item.
    type Value;
    /// That, or the fact that the item was left out.
    type Stored;
    /// The same, for users.
    type Seen;

    /// `None` if the item was left out.
    fn value(stored: &Self::Stored) -> Option<&Self::Value>;
    /// `None` if it cannot leave an item out.
    fn stored(value: Option<Self::Value>) -> Option<Self::Stored>;
    /// For `Entry::peek`.
    fn show(stored: Self::Stored) -> Self::Seen;
    /// For `Entry::set`.
    fn accept(seen: Self::Seen) -> Self::Stored;
}

/// A collection that can answer for items of type `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not map the batch's items, of type `{T}`, to values",
    note = "give the map the items' own type as its key, or return a `Vec` in their order"
)]
pub trait Answers<T>: Collection {
    /// Takes apart what a run returned for `items`.
    fn scatter(self, items: &[&T]) -> Scattered<Self>;
    /// Puts one value for each item together, with what runs returned unasked.
    fn gather(items: &[T], values: Vec<Self::Stored>, unasked: Vec<Self>) -> Self;
}

/// What a run returned, by item.
pub enum Scattered<C: Collection> {
    /// A value for each.
    Exact(Vec<C::Stored>),
    /// The items' values and the rest, from a body that does not answer item by item.
    Inexact(Vec<C::Stored>, C),
    /// This many values, so nothing says whose they are.
    WrongLength(usize),
}

impl<R> Collection for Vec<R> {
    type Value = R;
    type Stored = R;
    type Seen = R;

    fn value(stored: &R) -> Option<&R> {
        Some(stored)
    }

    fn stored(value: Option<R>) -> Option<R> {
        value
    }

    fn show(stored: R) -> R {
        stored
    }

    fn accept(seen: R) -> R {
        seen
    }
}

impl<T, R> Answers<T> for Vec<R> {
    fn scatter(self, items: &[&T]) -> Scattered<Self> {
        match self.len() == items.len() {
            true => Scattered::Exact(self),
            false => Scattered::WrongLength(self.len()),
        }
    }

    #[inline]
    fn gather(_: &[T], values: Self, _: Vec<Self>) -> Self {
        values
    }
}

macro_rules! map {
    ($map:ident<T, R $(, $hasher:ident)?> where $($bounds:tt)*) => {
        impl<T, R $(, $hasher)?> Collection for $map<T, R $(, $hasher)?> {
            type Value = R;
            // No `Option`, since serde cannot tell `Some(None)` from `None`.
            type Stored = Result<R, ()>;
            type Seen = Option<R>;

            fn value(stored: &Result<R, ()>) -> Option<&R> {
                stored.as_ref().ok()
            }

            fn stored(value: Option<R>) -> Option<Result<R, ()>> {
                Some(value.ok_or(()))
            }

            fn show(stored: Result<R, ()>) -> Option<R> {
                stored.ok()
            }

            fn accept(seen: Option<R>) -> Result<R, ()> {
                seen.ok_or(())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T, R $(, $hasher)?> Answers<T> for $map<T, R $(, $hasher)?> where $($bounds)* {
            fn scatter(mut self, items: &[&T]) -> Scattered<Self> {
                // Two items with different keys may be equal to the map, which has one value for both.
                let answered = items.iter().filter(|item| self.contains_key(**item)).count();
                let is_exact = answered == self.len();
                let values = items.iter().map(|item| self.remove(*item).ok_or(())).collect();
                match is_exact && self.is_empty() {
                    true => Scattered::Exact(values),
                    false => Scattered::Inexact(values, self),
                }
            }

            fn gather(items: &[T], values: Vec<Result<R, ()>>, unasked: Vec<Self>) -> Self {
                let pair = |(item, value): (&T, Result<R, ()>)| value.ok().map(|it| (item.clone(), it));
                let pairs = items.iter().zip(values).filter_map(pair);
                unasked.into_iter().flatten().chain(pairs).collect()
            }
        }
    };
}

map!(HashMap<T, R, S> where T: Clone + Eq + Hash, S: BuildHasher + Default);
map!(BTreeMap<T, R> where T: Clone + Ord);

/// Stands for a return type of which all of a `V` is stored, even if that is a `Result`.
pub struct One<V>(PhantomData<fn() -> V>);

impl<V> Returns<One<V>> {
    /// The shape of one item.
    #[inline]
    pub fn shape(&self) -> Whole<V> {
        Whole::SHAPE
    }
}
