//! The types whose values convert to a word and back, and so can live in the table itself.
//!
//! They are recognised by type id, which an optimised build resolves as it compiles.

use std::any::{Any, TypeId};

/// What a cell holds: a box, or one of these types.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Kind(pub(super) u8);

macro_rules! words {
    ($($kind:literal $type:ty,)*) => {
        impl Kind {
            pub(super) const BOXED: Self = Self(0);

            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(super) fn of(id: TypeId) -> Self {
                $(if id == TypeId::of::<$type>() { Self($kind) } else)* { Self::BOXED }
            }

            /// `None` unless `value` is of this kind.
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(super) fn pack(self, value: &dyn Any) -> Option<u64> {
                let bytes = match self.0 {
                    $($kind => bytemuck::bytes_of(value.downcast_ref::<$type>()?),)*
                    _ => return None,
                };
                let mut word = [0; 8];
                word[..bytes.len()].copy_from_slice(bytes);
                Some(u64::from_ne_bytes(word))
            }

            /// Fills `value`, if it is an `Option` of this kind.
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(super) fn unpack(self, word: u64, value: &mut dyn Any) {
                match self.0 {
                    $($kind => if let Some(value) = value.downcast_mut::<Option<$type>>() {
                        let bytes = &word.to_ne_bytes()[..size_of::<$type>()];
                        *value = bytemuck::checked::try_pod_read_unaligned(bytes).ok();
                    })*
                    _ => {}
                }
            }
        }
    };
}

words! {
    1 u64, 2 usize, 3 u32, 4 u16, 5 u8, 6 i64, 7 isize, 8 i32, 9 i16, 10 i8, 11 f64, 12 f32, 13 bool, 14 (),
}
