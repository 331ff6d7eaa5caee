//! Arrays of numbers as little-endian bytes, which are handled whole instead of one by one.
//!
//! Serde offers no hook for this, so the types are recognised by their `TypeId`.

use std::{
    any::{Any, TypeId},
    ptr, slice,
    sync::Arc,
};

use bytes::Bytes;

/// An array of fewer bytes is a sequence like any other.
const LEAST_WHOLE: usize = 64;

/// Runs the statements once for each element type. The codes are part of the stored format.
#[doc(hidden)]
#[macro_export]
macro_rules! for_each_number {
    ($number:ident, $code:ident => $body:block) => {
        $crate::for_each_number!($number, $code => $body
            1 u8, 2 u16, 3 u32, 4 u64, 5 i8, 6 i16, 7 i32, 8 i64, 9 f32, 10 f64)
    };
    ($number:ident, $code:ident => $body:block $($value:literal $type:ty),+) => {
        $({
            type $number = $type;
            let $code: u8 = $value;
            $body
        })+
    };
}

pub use for_each_number;

#[derive(Clone, Copy, Default)]
pub struct Numbers<'a> {
    /// Names the element type.
    pub code: u8,
    pub bytes: &'a [u8],
    /// The same bytes, if they are a `Mapped`'s.
    pub owner: Option<&'a Bytes>,
    /// The length and stride of each axis, if they are an `ndarray`'s in other than C order.
    pub layout: &'a [[i64; 2]],
}

/// What a `Mapped` hands to `Serializer::collect_seq`: its bytes, and the same as numbers.
pub struct Shared<'a, N>(pub &'a Bytes, pub &'a [N]);

impl<'a, N> IntoIterator for Shared<'a, N> {
    type Item = &'a N;
    type IntoIter = slice::Iter<'a, N>;

    fn into_iter(self) -> Self::IntoIter {
        self.1.iter()
    }
}

/// A reference whose type is known only at run time, so that its users are compiled once.
#[derive(Clone, Copy)]
pub(super) struct Erased<'a> {
    /// Of the target's type, with `'static` for its lifetimes.
    id: TypeId,
    target: *const (),
    _borrow: std::marker::PhantomData<&'a ()>,
}

impl<'a> Erased<'a> {
    #[inline]
    pub(super) fn new<T: ?Sized>(target: &'a T) -> Self {
        Self {
            id: typeid::of::<T>(),
            target: ptr::from_ref(target).cast(),
            _borrow: std::marker::PhantomData,
        }
    }

    /// The target, if it is a `T` or a `&T`.
    ///
    /// # Safety
    ///
    /// `T` is covariant in any lifetime that it has, and names `'a` for each.
    #[inline]
    pub(super) unsafe fn get<T>(self) -> Option<&'a T> {
        // SAFETY: the ids show the target's type but for its lifetimes, which all outlast `'a`
        // since it is borrowed for that long.
        unsafe {
            if self.id == typeid::of::<T>() {
                Some(&*self.target.cast::<T>())
            } else if self.id == typeid::of::<&T>() {
                Some(*self.target.cast::<&T>())
            } else {
                None
            }
        }
    }
}

impl<'a> Numbers<'a> {
    /// For a whole value that is nothing but such an array.
    pub fn of_value(value: &'a dyn Any) -> Option<Self> {
        for_each_number!(N, code => {
            let slice = (value.downcast_ref::<Vec<N>>().map(Vec::as_slice))
                .or_else(|| value.downcast_ref::<Arc<Vec<N>>>().map(|it| it.as_slice()))
                .or_else(|| value.downcast_ref::<Arc<[N]>>().map(|it| &**it))
                .or_else(|| value.downcast_ref::<Box<[N]>>().map(|it| &**it));
            if let Some(slice) = slice {
                return Self::new(code, slice);
            }
        });
        None
    }

    /// For what a `Vec`, a slice or a `Mapped` hands to `Serializer::collect_seq`.
    #[inline]
    pub(super) fn of_sequence(sequence: Erased<'a>) -> Option<Self> {
        for_each_number!(N, code => {
            // SAFETY: all three are covariant.
            let (vec, slice, shared) = unsafe {
                (sequence.get::<Vec<N>>(), sequence.get::<&'a [N]>(), sequence.get::<Shared<'a, N>>())
            };
            let found = match (vec, slice, shared) {
                (Some(vec), ..) => Some((vec.as_slice(), None)),
                (_, Some(slice), _) => Some((*slice, None)),
                (.., Some(shared)) => Some((shared.1, Some(shared.0))),
                _ => None,
            };
            if let Some((slice, owner)) = found {
                let numbers = Self::new(code, slice).filter(|it| it.bytes.len() >= LEAST_WHOLE)?;
                return Some(Self { owner, ..numbers });
            }
        });
        None
    }

    pub(super) fn new<N: bytemuck::Pod>(code: u8, slice: &'a [N]) -> Option<Self> {
        // Elsewhere arrays are walked one number at a time.
        cfg!(target_endian = "little").then(|| Self::plain(code, bytemuck::cast_slice(slice)))
    }

    pub fn plain(code: u8, bytes: &'a [u8]) -> Self {
        Self {
            code,
            bytes,
            ..Self::default()
        }
    }
}
