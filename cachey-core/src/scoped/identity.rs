//! Which object a skipped argument points at.

use std::hash::{Hash, Hasher};
use std::rc::{self, Rc};
use std::sync::{self, Arc};

/// An address, and a length or vtable.
pub type Identity = [usize; 2];

/// Of a value, and of an argument that `key` replaces.
pub const NO_IDENTITY: Identity = [0; 2];

/// An argument that stands for an object.
pub trait Pointer {
    /// What [`reserve`](Self::reserve) gives.
    type Reservation;

    /// Equal for two pointers to live objects only if those are the same.
    fn identity(&self) -> Identity;

    /// Keeps the address from any other object, even if the body frees this one.
    fn reserve(&self) -> Self::Reservation;
}

macro_rules! pointers {
    ($($pointer:ty => $reservation:ty, $reserve:expr;)*) => {$(
        impl<T: ?Sized> Pointer for $pointer {
            type Reservation = $reservation;

            #[inline]
            fn identity(&self) -> Identity {
                // Hashing is the one stable way to a vtable, and closures that capture nothing
                // differ in nothing else.
                let mut words = Words(NO_IDENTITY);
                std::ptr::from_ref::<T>(self).hash(&mut words);
                words.0
            }

            #[inline]
            fn reserve(&self) -> $reservation {
                $reserve(self)
            }
        }
    )*};
}

pointers! {
    &T => (), |_| ();
    &mut T => (), |_| ();
    Rc<T> => rc::Weak<T>, Rc::downgrade;
    Arc<T> => sync::Weak<T>, Arc::downgrade;
}

impl<P: Pointer> Pointer for Option<P> {
    type Reservation = Option<P::Reservation>;

    #[inline]
    fn identity(&self) -> Identity {
        self.as_ref().map_or(NO_IDENTITY, P::identity)
    }

    #[inline]
    fn reserve(&self) -> Self::Reservation {
        self.as_ref().map(P::reserve)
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
