//! How each argument is keyed, which method lookup chooses by its type.
//!
//! Each wrapper here derefs to the next, so a method's first impl whose bounds hold is the one used.
//! `part` gives what a table holds of an argument beside the [`Content`], `anchor` the memory that
//! cannot change during the call, `identity` which object a skipped argument points at, `reserve`
//! a hold on that object's address, and `skipped` what the key needs of one all the same.

use std::hash::Hash;
use std::ops::{Deref, Range};

use super::content::Content;
use super::identity::{Identity, NO_IDENTITY, Pointer};
use super::places::{Anchors, Frozen, Place, addresses};
use crate::key::CacheKey;

/// A value that a table holds as it is.
pub trait Exact: Copy {
    /// Itself, but for a float.
    type Bits: Copy + Eq + Hash + 'static;

    /// Equal only for values that no function can tell apart.
    fn bits(self) -> Self::Bits;
}

macro_rules! exact {
    ($([$($generics:tt)*] $exact:ty => $bits:ty, |$value:pat_param| $expression:expr;)*) => {$(
        impl<$($generics)*> Exact for $exact {
            type Bits = $bits;

            #[inline]
            fn bits(self) -> $bits {
                let $value = self;
                $expression
            }
        }
    )*};
    ($($plain:ty)*) => { exact! { $([] $plain => Self, |value| value;)* } };
}

exact!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize bool char);
exact! {
    [] () => (), |()| ();
    [] f32 => u32, |value| value.to_bits();
    [] f64 => u64, |value| value.to_bits();
    [T: Exact] Option<T> => Option<T::Bits>, |value| value.map(T::bits);
    [T: Exact, const N: usize] [T; N] => [T::Bits; N], |items| items.map(T::bits);
    [A: Exact, B: Exact] (A, B) => (A::Bits, B::Bits), |(a, b)| (a.bits(), b.bits());
    [A: Exact, B: Exact, C: Exact] (A, B, C) => (A::Bits, B::Bits, C::Bits),
        |(a, b, c)| (a.bits(), b.bits(), c.bits());
}

/// Where lookup starts for an argument.
pub struct First<'a, T: ?Sized>(Second<'a, T>);
/// Tried after [`First`].
pub struct Second<'a, T: ?Sized>(Third<'a, T>);
/// Where lookup starts for a `key` expression, whose value is gone before the table is asked.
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

/// An argument.
#[inline]
pub fn argument<T>(value: &T) -> First<'_, T> {
    First(Second(expression(value)))
}

/// The value of a `key` expression.
#[inline]
pub fn expression<T: ?Sized>(value: &T) -> Third<'_, T> {
    Third(Last(value))
}

impl<'a, T: Frozen + ?Sized> First<'a, &T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn part(&self, anchors: &Anchors, content: &mut Content<'_, 'a>) -> Place {
        let value: &'a T = self.value();
        match anchors.find(addresses(value)) {
            Some(place) if T::HAS_A_PLACE => place,
            _ => {
                content.add(value);
                Place::NONE
            }
        }
    }

    #[inline]
    pub fn anchor(&self) -> Range<usize> {
        addresses::<T>(self.value())
    }
}

impl<'a, T: Frozen> First<'a, Vec<T>> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn part(&self, _: &Anchors, content: &mut Content<'_, 'a>) {
        content.add(self.value());
    }
}

impl<'a> First<'a, String> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn part(&self, _: &Anchors, content: &mut Content<'_, 'a>) {
        content.add(self.value());
    }
}

impl<T: Pointer> First<'_, T> {
    #[inline]
    pub fn identity(&self) -> Identity {
        self.value().identity()
    }

    #[inline]
    pub fn reserve(&self) -> T::Reservation {
        self.value().reserve()
    }

    #[inline]
    pub fn skipped(&self, _: &mut Content<'_, '_>) {}
}

/// A slice of a type parameter, which may turn out to be a number.
impl<T: CacheKey> Second<'_, &[T]> {
    #[inline]
    fn numbers(&self) -> Option<Range<usize>> {
        let items: &[T] = self.value();
        T::__as_numbers(items).map(|_| addresses(items))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn part(&self, anchors: &Anchors, content: &mut Content<'_, '_>) -> Place {
        let place = self.numbers().and_then(|numbers| anchors.find(numbers));
        if place.is_none() {
            content.write(*self.value());
        }
        place.unwrap_or(Place::NONE)
    }

    #[inline]
    pub fn anchor(&self) -> Range<usize> {
        self.numbers().unwrap_or_default()
    }
}

impl<T: CacheKey + Copy> Second<'_, T> {
    /// A value has no identity. A pool's worker that waits for a job runs other callers' jobs, whose
    /// calls look like nested ones, so there it is keyed after all.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn skipped(&self, content: &mut Content<'_, '_>) {
        if crate::pool::may_be_worker() {
            content.write(self.value());
        }
    }
}

impl<T: Exact> Third<'_, T> {
    #[inline]
    pub fn part(&self, _: &Anchors, _: &mut Content<'_, '_>) -> T::Bits {
        self.value().bits()
    }
}

impl<'a, T: ?Sized> Last<'a, T> {
    #[inline]
    fn value(&self) -> &'a T {
        self.0
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn part(&self, _: &Anchors, content: &mut Content<'_, '_>)
    where
        T: CacheKey,
    {
        content.write(self.0);
    }

    #[inline]
    pub fn anchor(&self) -> Range<usize> {
        0..0
    }

    #[inline]
    pub fn identity(&self) -> Identity {
        NO_IDENTITY
    }

    #[inline]
    pub fn reserve(&self) {}

    #[inline]
    pub fn skipped(&self, _: &mut Content<'_, '_>) {}
}
