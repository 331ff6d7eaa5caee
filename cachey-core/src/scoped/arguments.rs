//! How each argument is keyed, which method lookup chooses by its type.
//!
//! Each wrapper here derefs to the next, so a method's first impl whose bounds hold is the one used.

use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::rc::Rc;
use std::sync::Arc;

use super::places::{Anchors, Found, Frozen, Place, addresses};
use crate::key::{CacheKey, KeyWriter};

/// The parts of a key that fit no word, in the encoding of every other key.
pub struct Content(pub(super) Option<KeyWriter>);

impl Content {
    #[inline]
    fn write<T: CacheKey + ?Sized>(&mut self, value: &T) {
        self.0.get_or_insert_with(KeyWriter::new).part(value);
    }
}

/// A part of a key, or a pair of them.
pub trait Part {
    /// What a table holds of it, beside the [`Content`].
    type Bits: Copy + Eq + Hash + 'static;

    /// Completes it, once the table is known.
    fn bits(self, anchors: &Anchors, content: &mut Content) -> Self::Bits;
}

/// A value that a table holds as it is.
pub trait Exact: Part + Copy {}

macro_rules! exact {
    ($($value:ident: $plain:ty => $bits:ty = $expression:expr;)*) => {$(
        impl Exact for $plain {}

        impl Part for $plain {
            type Bits = $bits;

            #[inline]
            fn bits(self, _: &Anchors, _: &mut Content) -> $bits {
                let $value = self;
                $expression
            }
        }
    )*};
    ($($plain:ty)*) => { exact! { $(value: $plain => $plain = value;)* } };
}

exact!(() u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize bool char);
exact! {
    value: f32 => u32 = value.to_bits();
    value: f64 => u64 = value.to_bits();
}

macro_rules! tuples {
    ($(($($item:ident $index:tt)*))*) => {$(
        impl<$($item: Exact),*> Exact for ($($item,)*) {}

        impl<$($item: Part),*> Part for ($($item,)*) {
            type Bits = ($($item::Bits,)*);

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn bits(self, anchors: &Anchors, content: &mut Content) -> Self::Bits {
                ($(self.$index.bits(anchors, content),)*)
            }
        }
    )*};
}

tuples!((A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3));

impl<T: Exact, const N: usize> Exact for [T; N] {}

impl<T: Exact, const N: usize> Part for [T; N] {
    type Bits = [T::Bits; N];

    #[inline]
    fn bits(self, anchors: &Anchors, content: &mut Content) -> Self::Bits {
        self.map(|item| item.bits(anchors, content))
    }
}

impl<T: Exact> Exact for Option<T> {}

impl<T: Exact> Part for Option<T> {
    type Bits = Option<T::Bits>;

    #[inline]
    fn bits(self, anchors: &Anchors, content: &mut Content) -> Self::Bits {
        self.map(|value| value.bits(anchors, content))
    }
}

/// A reference to frozen data, or `None` for other data, which is written already.
pub struct Placed<'a, T: ?Sized>(Option<&'a T>);

impl<'a, T: CacheKey + ?Sized> Placed<'a, T> {
    #[inline]
    fn new(value: &'a T, may_be_placed: bool, content: &mut Content) -> Self {
        if !may_be_placed {
            content.write(value);
        }
        Self(may_be_placed.then_some(value))
    }
}

impl<T: CacheKey + ?Sized> Part for Placed<'_, T> {
    type Bits = Place;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bits(self, anchors: &Anchors, content: &mut Content) -> Place {
        #[inline(never)]
        fn write<T: CacheKey + ?Sized>(value: &T, is_far: bool, content: &mut Content) {
            content.write(&is_far);
            match is_far {
                true => content.write(&addresses(value)),
                false => content.write(value),
            }
        }

        if let Some(value) = self.0 {
            match anchors.find(addresses(value)) {
                Found::At(place) => return place,
                found => write(value, matches!(found, Found::Far), content),
            }
        }
        Place::WRITTEN
    }
}

/// Which object a skipped argument points at: its address, and its length or vtable.
pub type Identity = [usize; 2];

/// In the place of an argument that `key` replaces. As with `skip`, it ends the table with the
/// function's own outermost call, within which `key(text = text.len())` can be exact.
pub const KEYED_BY_EXPRESSION: Identity = [0; 2];

/// An argument that stands for an object.
pub trait Pointer {
    /// Equal for two pointers to live objects only if those are the same.
    fn identity(&self) -> Identity;
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T: ?Sized> Pointer for $pointer {
            #[inline]
            fn identity(&self) -> Identity {
                // Hashing is the one stable way to a vtable, and closures that capture nothing
                // differ in nothing else.
                let mut words = Words([0; 2]);
                std::ptr::from_ref::<T>(self).hash(&mut words);
                words.0
            }
        }
    )*};
}

pointers!(&T, &mut T, Rc<T>, Arc<T>);

impl<P: Pointer> Pointer for Option<P> {
    #[inline]
    fn identity(&self) -> Identity {
        self.as_ref().map_or([0; 2], P::identity)
    }
}

/// Keeps the last two words that it is given.
struct Words(Identity);

impl Hasher for Words {
    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.0 = [word, self.0[0]];
    }

    fn write(&mut self, bytes: &[u8]) {
        let words = bytes.as_chunks().0.iter().copied();
        words.for_each(|word| self.write_usize(usize::from_ne_bytes(word)));
    }

    fn finish(&self) -> u64 {
        self.0[0] as u64
    }
}

/// Where lookup starts for an argument.
pub struct First<'a, T: ?Sized>(Second<'a, T>);
/// Tried after [`First`].
pub struct Second<'a, T: ?Sized>(Third<'a, T>);
/// Where lookup starts for a `key` expression, whose value is gone before the table is known.
pub struct Third<'a, T: ?Sized>(Last<'a, T>);
/// What any type gets.
pub struct Last<'a, T: ?Sized>(&'a T);

macro_rules! chain {
    ($($outer:ident => $inner:ident),*) => {$(
        impl<'a, T: ?Sized> Deref for $outer<'a, T> {
            type Target = $inner<'a, T>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}

chain!(First => Second, Second => Third, Third => Last);

/// An argument, to call `part`, `anchor` or `skipped` on.
#[inline]
pub fn argument<T>(value: &T) -> First<'_, T> {
    First(Second(expression(value)))
}

/// The value of a `key` expression, to call `part` on.
#[inline]
pub fn expression<T: ?Sized>(value: &T) -> Third<'_, T> {
    Third(Last(value))
}

impl<T: ?Sized> Last<'_, T> {
    #[inline]
    fn value(&self) -> &T {
        self.0
    }

    /// Keys it by its content.
    #[inline]
    pub fn part(&self, content: &mut Content)
    where
        T: CacheKey,
    {
        content.write(self.0);
    }

    /// It holds no memory that is known to stay as it is.
    #[inline]
    pub fn anchor(&self) -> Range<usize> {
        0..0
    }

    /// Nothing tells it from another.
    #[inline]
    pub fn skipped(&self, _content: &mut Content) -> Identity {
        [0; 2]
    }
}

impl<'a, T: Frozen + ?Sized> First<'_, &'a T> {
    /// Keys it by its place, if it has one.
    #[inline]
    pub fn part(&self, content: &mut Content) -> Placed<'a, T> {
        Placed::new(self.value(), T::HAS_A_PLACE, content)
    }

    /// The memory that stays as it is during the call.
    #[inline]
    pub fn anchor(&self) -> Range<usize> {
        addresses::<T>(self.value())
    }
}

/// A slice of a type parameter, which may turn out to be a number.
impl<'a, T: CacheKey> Second<'_, &'a [T]> {
    #[inline]
    fn numbers(&self) -> Option<&'a [T]> {
        let items = *self.value();
        T::__as_numbers(items).map(|_| items)
    }

    /// Keys numbers by their place, if they have one.
    #[inline]
    pub fn part(&self, content: &mut Content) -> Placed<'a, [T]> {
        Placed::new(self.value(), self.numbers().is_some(), content)
    }

    /// The memory that stays as it is during the call.
    #[inline]
    pub fn anchor(&self) -> Range<usize> {
        self.numbers().map_or(0..0, addresses)
    }
}

impl<T: Exact> Third<'_, T> {
    /// Keys it as it is.
    #[inline]
    pub fn part(&self, _content: &mut Content) -> T {
        *self.value()
    }
}

impl<T: Pointer> First<'_, T> {
    /// Another object gets another table.
    #[inline]
    pub fn skipped(&self, _content: &mut Content) -> Identity {
        self.value().identity()
    }
}

impl<T: CacheKey + Copy> Second<'_, T> {
    /// A value has no identity. A pool's worker that waits for a job runs other callers' jobs, whose
    /// calls look like nested ones, so there it is keyed after all.
    #[inline]
    pub fn skipped(&self, content: &mut Content) -> Identity {
        if crate::flight::is_pool_worker() {
            content.write(self.value());
        }
        [0; 2]
    }
}
