//! The arrays of `ndarray`.

use std::sync::{Arc, Mutex};

use cachey::CacheSize;
use ndarray::{Array, Array2, Array3, Dimension, arr0, s};
use serde::{Deserialize, Serialize};

use crate::{Folder, assert_held_once, noise, reread};

fn matrix(rows: usize) -> Array2<f32> {
    Array::from_shape_vec((rows, 512), noise(rows * 512)).unwrap()
}

#[test]
fn a_large_array_is_stored_and_read_as_a_vec_is() {
    #[derive(CacheSize, Clone, Deserialize, PartialEq, Serialize)]
    struct Model {
        layers: Vec<Arc<Array2<f32>>>,
    }
    assert_held_once(matrix(4096));
    assert_held_once(matrix(4096).reversed_axes());
    assert_held_once(Model {
        layers: vec![matrix(4096).into()],
    });
}

#[track_caller]
fn assert_same_layout<D: Dimension + Serialize + serde::de::DeserializeOwned + 'static>(
    array: Array<f32, D>,
) {
    let (copy, shared) = reread(&(array.clone(), array.clone().into_shared()));
    assert!(copy == array && shared == array);
    assert_eq!([copy.strides(), shared.strides()], [array.strides(); 2]);
    assert_eq!(copy.sum().to_bits(), array.sum().to_bits());
}

#[test]
fn an_array_comes_back_in_its_own_layout() {
    for rows in [2, 64] {
        assert_same_layout(matrix(rows));
        assert_same_layout(matrix(rows).reversed_axes());
        assert_same_layout(matrix(rows).slice_move(s![..;-1, ..]));
        assert_same_layout(matrix(rows).slice_move(s![.., 3..400;-7]));
        let cube: Array3<f32> = matrix(rows).into_shape_with_order((rows, 16, 32)).unwrap();
        assert_same_layout(cube.permuted_axes([1, 2, 0]).into_dyn());
    }
    assert_same_layout(ndarray::array![[1.0, 2.0], [3.0, 4.0]].reversed_axes());
    assert_same_layout(arr0(1.0));
    assert_eq!(reread(&matrix(0)), matrix(0));
}

#[test]
fn a_layout_that_cannot_be_kept_is_refused() {
    #[derive(CacheSize, Clone, Deserialize, Serialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Dense { array: Array2<f32> },
    }
    for is_transposed in [false, true] {
        let mut array = matrix(40);
        if is_transposed {
            array.reverse_axes();
        }
        assert_eq!(
            Folder::new().store(array.mapv(|it| it > 0.5)),
            !is_transposed
        );
        assert_eq!(
            Folder::new().store(Arc::new(Mutex::new(array.clone()))),
            !is_transposed
        );
        assert_eq!(Folder::new().store(Tagged::Dense { array }), !is_transposed);
    }
}

#[test]
fn a_write_through_a_mutable_view_is_never_skipped() {
    #[cachey::memoize]
    fn fill(mut view: ndarray::ArrayViewMut1<'_, u8>) {
        view.fill(1);
    }
    for _ in 0..2 {
        let mut array = Array::zeros(3);
        fill(array.view_mut());
        assert_eq!(array.sum(), 3);
    }
}
