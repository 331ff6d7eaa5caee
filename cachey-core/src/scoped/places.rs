//! Keys a slice by where it lies.
//!
//! What a shared reference to [`Frozen`] data points at cannot change or be freed while the call
//! that was given it runs. A table ends with that call, so a place inside such an argument is an exact
//! key. Any other address may be a buffer that is reused.

use std::ops::Range;

use crate::key::CacheKey;

/// A type that nothing can change through a shared reference, at any depth.
pub trait Frozen: CacheKey {
    /// Whether its addresses say all about it. Slices of items with no size differ in length alone.
    const HAS_A_PLACE: bool = true;

    /// Its memory, if that is all there is to it.
    #[inline]
    fn bytes(&self) -> Option<&[u8]> {
        None
    }

    /// The same for a slice.
    #[inline]
    fn bytes_of(_items: &[Self]) -> Option<&[u8]>
    where
        Self: Sized,
    {
        None
    }
}

macro_rules! scalars {
    ($($scalar:ty)*) => {$(
        impl Frozen for $scalar {
            #[inline]
            fn bytes_of(items: &[Self]) -> Option<&[u8]> {
                Some(bytemuck::cast_slice(items))
            }
        }
    )*};
}

scalars!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char);

macro_rules! sequences {
    ($([$($generics:tt)*] $sequence:ty, |$items:ident| $bytes:expr;)*) => {$(
        impl<$($generics)*> Frozen for $sequence {
            #[inline]
            fn bytes(&self) -> Option<&[u8]> {
                let $items = self;
                $bytes
            }
        }
    )*};
}

sequences! {
    [] str, |text| Some(text.as_bytes());
    [] String, |text| Some(text.as_bytes());
    [T: Frozen] Vec<T>, |items| T::bytes_of(items);
    [T: Frozen, const N: usize] [T; N], |items| T::bytes_of(items);
}

impl<T: Frozen> Frozen for [T] {
    const HAS_A_PLACE: bool = size_of::<T>() > 0;

    #[inline]
    fn bytes(&self) -> Option<&[u8]> {
        T::bytes_of(self)
    }
}

impl<T: Frozen + ?Sized> Frozen for &T {}
impl<T: Frozen> Frozen for Option<T> {}
impl<A: Frozen, B: Frozen> Frozen for (A, B) {}
impl<A: Frozen, B: Frozen, C: Frozen> Frozen for (A, B, C) {}

/// The addresses of a value's own bytes.
#[inline]
pub(super) fn addresses<T: ?Sized>(value: &T) -> Range<usize> {
    let start = std::ptr::from_ref(value).addr();
    start..start + size_of_val(value)
}

/// An offset and a length in one word, which keeps an entry as small as a hand-written table's.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Place(u64);

impl Place {
    /// Of all empty slices, wherever they point.
    const EMPTY: Self = Self(0);
    /// Of a value that is keyed by its content. No other place has an offset and no length.
    pub(super) const NONE: Self = Self(1 << 32);
}

/// The frozen arguments of the call that a table ends with, as if laid end to end.
#[derive(Clone, Default)]
pub struct Anchors([Anchor; 8]);

#[derive(Clone, Default)]
struct Anchor {
    addresses: Range<usize>,
    offset: u32,
}

impl Anchors {
    /// Leaves out those past the eighth, and what would take them past 4 GiB.
    pub(super) fn new(arguments: &[Range<usize>]) -> Self {
        let mut total: u32 = 0;
        let anchor = |addresses: &Range<usize>| {
            let end = total.checked_add(addresses.len().try_into().ok()?)?;
            Some(Anchor {
                addresses: addresses.clone(),
                offset: std::mem::replace(&mut total, end),
            })
        };
        let with_bytes = arguments.iter().filter(|argument| !argument.is_empty());
        let mut anchors = with_bytes.filter_map(anchor);
        Self(std::array::from_fn(|_| anchors.next().unwrap_or_default()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn find(&self, slice: Range<usize>) -> Option<Place> {
        let length = slice.end - slice.start;
        if length == 0 {
            return Some(Place::EMPTY);
        }
        let holds_it =
            |it: &&Anchor| it.addresses.start <= slice.start && slice.end <= it.addresses.end;
        let anchor = self.0.iter().find(holds_it)?;
        let offset = u64::from(anchor.offset) + (slice.start - anchor.addresses.start) as u64;
        Some(Place(offset << 32 | length as u64))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_slice_inside_an_anchor_has_a_place_of_its_own() {
        let arguments = [10..16, 16..20, 0..0, 12..18, 30..33];
        let (anchors, mut places) = (Anchors::new(&arguments), HashSet::new());
        for (start, end) in (0..40).flat_map(|start| (start + 1..40).map(move |end| (start, end))) {
            let is_inside = (arguments.iter()).any(|it| it.start <= start && end <= it.end);
            let place = anchors.find(start..end);
            assert_eq!(place.is_some_and(|place| places.insert(place)), is_inside);
        }
        assert!(!places.contains(&Place::EMPTY) && !places.contains(&Place::NONE));
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn no_place_lies_past_4_gib() {
        const GIB: usize = 1 << 30;
        let anchors = Anchors::new(&[GIB..4 * GIB, 4 * GIB..6 * GIB, 8 * GIB..16 * GIB, 8..16]);
        let has_place = |start| anchors.find(start..start + 1).is_some();
        assert_eq!(
            [GIB, 4 * GIB, 8 * GIB, 8].map(has_place),
            [true, false, false, true]
        );
    }
}
