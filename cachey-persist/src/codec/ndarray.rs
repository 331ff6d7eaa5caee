//! Gives a decoded `ndarray` the layout that it was stored in.

use std::{any::TypeId, mem, ptr};

use ndarray::{ArcArray, Array, ArrayD, Dimension, IxDyn, ShapeBuilder};

use cachey_core::walk::{for_each_dimension, for_each_number};

/// `value` holds its elements in the order of memory. `None` if it is no array or does not fit.
pub(super) fn restore<T>(value: &mut T, layout: &[[i64; 2]]) -> Option<()> {
    // SAFETY: the id is that of the pointer's target, which is borrowed mutably.
    unsafe { restore_erased(typeid::of::<T>(), ptr::from_mut(value).cast(), layout) }
}

/// Not generic, so that it is compiled once.
///
/// # Safety
///
/// `value` is a unique reference to a value of the type `id`, but for its lifetimes.
unsafe fn restore_erased(id: TypeId, value: *mut (), layout: &[[i64; 2]]) -> Option<()> {
    for_each_number!(N, _code => {
        for_each_dimension!(D => {
            if id == TypeId::of::<Array<N, D>>() {
                // SAFETY: the type has no lifetimes, so equal ids mean that it is the same.
                return lay_out(unsafe { &mut *value.cast::<Array<N, D>>() }, layout);
            } else if id == TypeId::of::<ArcArray<N, D>>() {
                // SAFETY: as above.
                let shared = unsafe { &mut *value.cast::<ArcArray<N, D>>() };
                let mut array = mem::take(shared).into_owned();
                let outcome = lay_out(&mut array, layout);
                *shared = array.into();
                return outcome;
            }
        });
    });
    None
}

fn lay_out<N: Default, D: Dimension>(array: &mut Array<N, D>, layout: &[[i64; 2]]) -> Option<()> {
    let (elements, _) = mem::take(array).into_raw_vec_and_offset();
    // A negative stride is given as the `usize` with the same bits.
    let [shape, strides] = [0, 1].map(|column| {
        IxDyn(
            &layout
                .iter()
                .map(|axis| axis[column] as usize)
                .collect::<Vec<_>>(),
        )
    });
    let laid_out = ArrayD::from_shape_vec(shape.strides(strides), elements).ok()?;
    *array = laid_out.into_dimensionality().ok()?;
    Some(())
}
