//! The types whose values convert to a word and back, and so can live in the table itself.
//!
//! They are recognised by type id, which an optimised build resolves as it compiles.

use std::any::{Any, TypeId};

/// What a cell holds: one of these types, a box, or a placeholder.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Kind(pub(super) u8);

impl Kind {
    pub(super) const BOXED: Self = Self(0);
    /// A thread runs the key, and nobody else has asked for it.
    pub(super) const RUNNING: Self = Self(254);
    /// Any other run.
    pub(super) const FLIGHT: Self = Self(255);

    #[inline]
    pub(super) fn is_result(self) -> bool {
        self.0 < Self::RUNNING.0
    }
}

macro_rules! words {
    ($($kind:literal $type:ty: $to:expr, $from:expr;)*) => {
        impl Kind {
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(super) fn of(id: TypeId) -> Self {
                $(if id == TypeId::of::<$type>() {
                    return Self($kind);
                })*
                Self::BOXED
            }

            /// `None` unless `value` is of this kind.
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(super) fn pack(self, value: &dyn Any) -> Option<u64> {
                match self.0 {
                    $($kind => value.downcast_ref::<$type>().copied().map($to),)*
                    _ => None,
                }
            }

            /// Fills `value`, if it is an `Option` of this kind.
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(super) fn unpack(self, word: u64, value: &mut dyn Any) {
                match self.0 {
                    $($kind => if let Some(value) = value.downcast_mut::<Option<$type>>() {
                        *value = Some(word).map($from);
                    })*
                    _ => {}
                }
            }
        }
    };
}

words! {
    1 u64: u64::from, u64::from;
    2 usize: |value| value as u64, |word| word as usize;
    3 u32: u64::from, |word| word as u32;
    4 u16: u64::from, |word| word as u16;
    5 u8: u64::from, |word| word as u8;
    6 i64: |value| value as u64, |word| word as i64;
    7 isize: |value| value as u64, |word| word as isize;
    8 i32: |value| value as u64, |word| word as i32;
    9 i16: |value| value as u64, |word| word as i16;
    10 i8: |value| value as u64, |word| word as i8;
    11 f64: f64::to_bits, f64::from_bits;
    12 f32: |value| value.to_bits().into(), |word| f32::from_bits(word as u32);
    13 bool: u64::from, |word| word != 0;
    14 (): |()| 0, |_| ();
}
