//! An `ndarray` of numbers as it lies in memory. Its own `Serialize` shows one element at a time,
//! in logical order.

use std::{borrow::Cow, sync::Arc};

use ndarray::{ArcArray, Array, ArrayRef, ArrayViewD, Dimension};

use super::event::{Step, Stop};
use super::numbers::{Erased, Numbers, for_each_number};

/// Runs the statements once for each number of axes.
#[doc(hidden)]
#[macro_export]
macro_rules! for_each_dimension {
    ($dimension:ident => $body:block) => {
        $crate::for_each_dimension!($dimension => $body Ix0 Ix1 Ix2 Ix3 Ix4 Ix5 Ix6 IxDyn)
    };
    ($dimension:ident => $body:block $($type:ident)+) => {
        $({
            type $dimension = ::ndarray::$type;
            $body
        })+
    };
}

pub use for_each_dimension;

/// Receives an array's shape, its number of elements in memory, and those.
type Show<'s> = &'s mut dyn FnMut(&[usize], usize, Numbers<'_>) -> Step;

/// `None` if `value` is no such array.
pub(super) fn show(value: Erased<'_>, to: Show<'_>) -> Option<Step> {
    for_each_number!(N, code => {
        for_each_dimension!(D => {
            if let Some(view) = view_of::<N, D>(value) {
                return show_view(code, &view, to);
            }
        });
    });
    None
}

fn view_of<N: 'static, D: Dimension + 'static>(value: Erased<'_>) -> Option<ArrayViewD<'_, N>> {
    // SAFETY: these types have no lifetimes.
    let array: &ArrayRef<N, D> = unsafe {
        if let Some(array) = value.get::<Array<N, D>>() {
            array
        } else if let Some(array) = value.get::<Arc<Array<N, D>>>() {
            array
        } else if let Some(array) = value.get::<Box<Array<N, D>>>() {
            array
        } else {
            value.get::<ArcArray<N, D>>()?
        }
    };
    Some(array.view().into_dyn())
}

fn show_view<N: bytemuck::Pod>(code: u8, view: &ArrayViewD<'_, N>, to: Show<'_>) -> Option<Step> {
    let elements = match view.as_slice().or_else(|| view.as_slice_memory_order()) {
        Some(elements) => Cow::Borrowed(elements),
        None => match with_gaps(view) {
            Some(elements) => Cow::Owned(elements),
            None => return Some(Err(Stop::OutOfMemory.into())),
        },
    };
    let axes = view.shape().iter().zip(view.strides());
    let axes = axes.map(|(&len, &stride)| [len as i64, stride as i64]);
    let layout: Vec<_> = axes.filter(|_| !view.is_standard_layout()).collect();
    let numbers = Numbers {
        layout: &layout,
        ..Numbers::new(code, &elements)?
    };
    Some(to(view.shape(), elements.len(), numbers))
}

/// The memory that a sliced array spans, with zeros where it has no element.
fn with_gaps<N: bytemuck::Pod>(view: &ArrayViewD<'_, N>) -> Option<Vec<N>> {
    let axes = view.shape().iter().zip(view.strides());
    let reaches = axes.map(|(&len, &stride)| (len as isize - 1) * stride);
    let last: usize = reaches.clone().map(isize::unsigned_abs).sum();
    let lowest = view
        .as_ptr()
        .wrapping_offset(reaches.map(|reach| reach.min(0)).sum());
    let mut memory = bytemuck::try_zeroed_vec(last + 1).ok()?;
    for element in view {
        memory[(std::ptr::from_ref(element).addr() - lowest.addr()) / size_of::<N>()] = *element;
    }
    Some(memory)
}
