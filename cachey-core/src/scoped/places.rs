//! Keys a slice by where it lies.
//!
//! What a shared reference to [`Frozen`] data points at cannot change or be freed while the call
//! that was given it runs. A table ends with that call, so a place inside such an argument is an exact
//! key. Any other address may be a buffer that is reused.

use std::ops::Range;

use crate::key::CacheKey;

/// A type that nothing can change through a shared reference, at any depth.
pub trait Frozen: CacheKey {
    /// Whether its bytes say all about it. Slices whose items have no size differ in length alone.
    const HAS_A_PLACE: bool = true;
}

impl<T: Frozen> Frozen for [T] {
    const HAS_A_PLACE: bool = size_of::<T>() > 0;
}

macro_rules! frozen {
    ($($plain:ty)*; $([$($generics:tt)*] $compound:ty,)*) => {
        $(impl Frozen for $plain {})*
        $(impl<$($generics)*> Frozen for $compound {})*
    };
}

frozen! {
    u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char str String;
    [T: Frozen, const N: usize] [T; N],
    [T: Frozen] Vec<T>,
    [T: Frozen] Option<T>,
    [T: Frozen + ?Sized] &T,
    [A: Frozen, B: Frozen] (A, B),
    [A: Frozen, B: Frozen, C: Frozen] (A, B, C),
}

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
    /// Of a value that is told apart by what it writes. No other place has this offset and no length.
    pub(super) const WRITTEN: Self = Self(1 << 32);
}

/// The frozen arguments of the call that a table ends with, as if laid end to end.
#[derive(Clone)]
pub struct Anchors(Box<[Range<usize>]>);

/// Where a slice lies.
pub(super) enum Found {
    At(Place),
    /// Inside an anchor, but too far in for a [`Place`].
    Far,
    Outside,
}

impl Anchors {
    pub(super) fn new(arguments: &[Range<usize>]) -> Self {
        let with_bytes = arguments.iter().filter(|argument| !argument.is_empty());
        Self(with_bytes.cloned().collect())
    }

    #[inline]
    pub(super) fn find(&self, slice: Range<usize>) -> Found {
        let length = (slice.end - slice.start) as u64;
        if length == 0 {
            return Found::At(Place::EMPTY);
        }
        let mut earlier = 0;
        for anchor in &self.0 {
            if anchor.start <= slice.start && slice.end <= anchor.end {
                let offset = earlier + (slice.start - anchor.start) as u64;
                return match (offset | length) >> 32 {
                    0 => Found::At(Place(offset << 32 | length)),
                    _ => Found::Far,
                };
            }
            earlier += (anchor.end - anchor.start) as u64;
        }
        Found::Outside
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
            match anchors.find(start..end) {
                Found::At(place) => assert!(is_inside && places.insert(place)),
                _ => assert!(!is_inside),
            }
        }
        assert!(!places.contains(&Place::EMPTY) && !places.contains(&Place::WRITTEN));
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn an_offset_or_length_past_4_gib_is_not_cut_short() {
        let anchors = Anchors::new(&[8..16, 16..1 << 40]);
        assert!(matches!(anchors.find(16..17 + (1 << 32)), Found::Far));
        assert!(matches!(anchors.find(1 << 33..1 + (1 << 33)), Found::Far));
    }
}
