//! Estimates a size through `Serialize`.

use serde::Serialize;

use super::Seen;
use crate::walk::{Group, Kind, MAX_DEPTH, Numbers, Scalar, Sink, Step, Text, walk};

/// Estimates the bytes that a value takes in memory from what it serializes, for a type that has no
/// [`CacheSize`](super::CacheSize). Write `size = cachey::serde_size` in `#[memoize]`.
///
/// It cannot see spare capacity, padding or what `Serialize` leaves out, and it counts a shared
/// part each time. It is `usize::MAX`, which no cache admits, if `Serialize` fails.
///
/// ```
/// let names = vec!["a".repeat(1000); 10];
/// assert!((10_000..11_000).contains(&cachey_core::serde_size(&names)));
/// ```
pub fn serde_size<T: Serialize + ?Sized>(value: &T) -> usize {
    walk(value, Estimate(0), MAX_DEPTH).map_or(usize::MAX, |it| it.0.max(size_of_val(value)))
}

/// The heap bytes of a field that has `#[cache_size(serde)]`.
pub fn serde_heap_size<T: Serialize + ?Sized>(value: &T, seen: &mut Seen) -> usize {
    match serde_size(value) {
        usize::MAX => seen.give_up(),
        size => size - size_of_val(value),
    }
}

/// Takes each text for a `String`, each sequence for a `Vec` and each map for a `HashMap`.
struct Estimate(usize);

impl Estimate {
    fn add(&mut self, bytes: usize) -> Step {
        self.0 = self.0.saturating_add(bytes);
        Ok(())
    }
}

impl Sink for Estimate {
    type Open = ();

    fn scalar(&mut self, scalar: Scalar, _: u128) -> Step {
        self.add(scalar.width())
    }

    fn text(&mut self, _: Text, bytes: &[u8]) -> Step {
        self.add(size_of::<String>() + bytes.len())
    }

    fn field(&mut self, _: &'static str) -> Step {
        Ok(())
    }

    fn numbers(&mut self, numbers: Numbers<'_>) -> Step<bool> {
        self.text(Text::Bytes, numbers.bytes).map(|()| true)
    }

    #[cfg(feature = "ndarray")]
    #[inline]
    fn takes_arrays(&self) -> bool {
        true
    }

    fn open(&mut self, group: &Group) -> Step {
        self.add(match group.kind {
            Kind::Sequence => size_of::<Vec<()>>(),
            Kind::Map => size_of::<std::collections::HashMap<(), ()>>(),
            Kind::Option if group.len == Some(0) => size_of::<usize>(),
            _ => usize::from(group.variant.is_some()),
        })
    }

    fn close(&mut self, (): (), _: usize) -> Step {
        Ok(())
    }
}
