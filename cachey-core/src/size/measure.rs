//! Calls the function of `#[cache_size(with = PATH)]`.

use super::Seen;

/// A function that gives the heap bytes of a `T`. `Arguments` tells its two forms apart.
#[diagnostic::on_unimplemented(
    message = "`with` needs a `fn(&T) -> usize` or a `fn(&T, &mut Seen) -> usize`",
    label = "must return the bytes that the field owns on the heap"
)]
pub trait Measure<T: ?Sized, Arguments> {
    /// Calls the function.
    fn measure(self, value: &T, seen: &mut Seen) -> usize;
}

impl<T: ?Sized, F: FnOnce(&T) -> usize> Measure<T, ()> for F {
    fn measure(self, value: &T, _: &mut Seen) -> usize {
        self(value)
    }
}

impl<T: ?Sized, F: FnOnce(&T, &mut Seen) -> usize> Measure<T, Seen> for F {
    fn measure(self, value: &T, seen: &mut Seen) -> usize {
        seen.nested(|seen| self(value, seen))
    }
}
