//! Arrays of numbers as little-endian bytes, which are handled whole instead of one by one.
//!
//! Serde offers no hook for this, so the types are recognised by their `TypeId`.

use std::{
    any::{Any, TypeId},
    ptr,
    sync::Arc,
};

/// Runs the statements once for each element type. The codes are part of the stored format.
macro_rules! for_each_number {
    ($number:ident, $code:ident => $body:block) => {
        for_each_number!($number, $code => $body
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

pub(crate) use for_each_number;

#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    /// Names the element type.
    pub(crate) code: u8,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Numbers<'a> {
    /// For a whole value that is nothing but such an array.
    pub(crate) fn of_value(value: &'a dyn Any) -> Option<Self> {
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

    /// For what a `Vec` or a slice hands to `Serializer::collect_seq`, if it is worth one
    /// MessagePack extension and fits in one.
    pub(crate) fn of_sequence<I>(sequence: &'a I) -> Option<Self> {
        // SAFETY: the id is that of the pointer's target, which is borrowed for `'a`.
        let numbers = unsafe { Self::of_erased(typeid::of::<I>(), ptr::from_ref(sequence).cast()) };
        numbers.filter(|numbers| (64..=u32::MAX as usize).contains(&numbers.bytes.len()))
    }

    /// Not generic, so that it is compiled once.
    ///
    /// # Safety
    ///
    /// `value` points to a value that is valid for `'a`, of the type `id` but for its lifetimes.
    #[inline]
    unsafe fn of_erased(id: TypeId, value: *const ()) -> Option<Self> {
        for_each_number!(N, code => {
            if id == TypeId::of::<&Vec<N>>() {
                // SAFETY: it is a `&Vec<N>`, whose one lifetime outlasts `'a`.
                return Self::new(code, unsafe { *value.cast::<&Vec<N>>() });
            } else if id == TypeId::of::<&[N]>() {
                // SAFETY: it is a `&[N]`, whose one lifetime outlasts `'a`.
                return Self::new(code, unsafe { *value.cast::<&[N]>() });
            }
        });
        None
    }

    fn new<N: bytemuck::Pod>(code: u8, slice: &'a [N]) -> Option<Self> {
        let bytes = bytemuck::cast_slice(slice);
        // Elsewhere arrays are walked one number at a time.
        cfg!(target_endian = "little").then_some(Self { code, bytes })
    }
}
