//! Arrow arrays with nothing in them but their own rows.
//!
//! A slice or a filter of some kinds of array keeps all the data of the whole, and IPC writes it.

use std::sync::Arc;

use arrow_array::builder::GenericByteViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{
    Array, ArrayRef, GenericByteViewArray, GenericListViewArray, OffsetSizeTrait, RecordBatch,
    RecordBatchOptions, UInt64Array, make_array,
};
use arrow_schema::{ArrowError, DataType, UnionMode};
use arrow_select::take::take;

type Trimmed = Result<ArrayRef, ArrowError>;

/// An equal batch. A column that can hide nothing is not copied. A dictionary stays whole, since a
/// function may read its codes.
///
/// # Errors
///
/// When Arrow cannot rebuild a column.
pub fn own_rows(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().map(trim);
    RecordBatch::try_new_with_options(
        batch.schema(),
        columns.collect::<Result<_, _>>()?,
        &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
    )
}

fn can_hide_rows(data_type: &DataType) -> bool {
    use DataType as Type;

    match data_type {
        Type::Utf8View | Type::BinaryView | Type::ListView(_) | Type::LargeListView(_) => true,
        Type::Union(_, UnionMode::Dense) => true,
        Type::Union(fields, _) => fields
            .iter()
            .any(|(_, field)| can_hide_rows(field.data_type())),
        Type::Struct(fields) => fields.iter().any(|field| can_hide_rows(field.data_type())),
        Type::Dictionary(_, values) => can_hide_rows(values),
        Type::List(field)
        | Type::LargeList(field)
        | Type::FixedSizeList(field, _)
        | Type::Map(field, _)
        | Type::RunEndEncoded(_, field) => can_hide_rows(field.data_type()),
        _ => false,
    }
}

fn trim(array: &ArrayRef) -> Trimmed {
    match array.data_type() {
        plain if !can_hide_rows(plain) => Ok(Arc::clone(array)),
        DataType::Utf8View => Ok(views(array.as_string_view())),
        DataType::BinaryView => Ok(views(array.as_binary_view())),
        DataType::ListView(_) => list_views(array.as_list_view::<i32>()),
        DataType::LargeListView(_) => list_views(array.as_list_view::<i64>()),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            Ok(dictionary.with_values(trim(dictionary.values())?))
        }
        _ => {
            // Taking every row cuts the children down to those rows.
            let rows = UInt64Array::from_iter_values(0..array.len() as u64);
            let data = take(array, &rows, None)?.to_data();
            let children = (data.child_data().iter())
                .map(|child| Ok(trim(&make_array(child.clone()))?.to_data()))
                .collect::<Result<_, ArrowError>>()?;
            Ok(make_array(
                data.into_builder().child_data(children).build()?,
            ))
        }
    }
}

/// Many rows may show one long text, which is still written once.
fn views<T: ByteViewType + ?Sized>(array: &GenericByteViewArray<T>) -> ArrayRef {
    let mut builder =
        GenericByteViewBuilder::<T>::with_capacity(array.len()).with_deduplicate_strings();
    builder.extend(array);
    Arc::new(builder.finish())
}

/// Lists that overlap still do.
fn list_views<O: OffsetSizeTrait>(array: &GenericListViewArray<O>) -> Trimmed {
    let (field, offsets, sizes, values, nulls) = array.clone().into_parts();
    let mut rows: Vec<usize> = (0..array.len()).collect();
    rows.retain(|&row| array.is_valid(row) && sizes[row].as_usize() > 0);
    rows.sort_unstable_by_key(|&row| offsets[row].as_usize());

    let [mut new_offsets, mut new_sizes] = [(); 2].map(|()| vec![O::usize_as(0); array.len()]);
    let (mut kept, mut kept_to) = (Vec::new(), 0_usize);
    for row in rows {
        let start = offsets[row].as_usize();
        let end = start + sizes[row].as_usize();
        new_offsets[row] = O::usize_as(kept.len() - kept_to.saturating_sub(start));
        new_sizes[row] = sizes[row];
        kept.extend(start.max(kept_to) as u64..end as u64);
        kept_to = kept_to.max(end);
    }
    let values = trim(&take(&values, &UInt64Array::from(kept), None)?)?;
    let (offsets, sizes) = (new_offsets.into(), new_sizes.into());
    let array = GenericListViewArray::try_new(field, offsets, sizes, values, nulls)?;
    Ok(Arc::new(array))
}
