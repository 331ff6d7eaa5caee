//! The list of Arrow's array types, for their keys and their sizes.

/// Calls a macro with `[GENERICS] TYPE;` for each.
macro_rules! for_each_array {
    ($callback:ident) => {
        $callback! {
            [] arrow_array::BooleanArray;
            [] arrow_array::FixedSizeBinaryArray;
            [] arrow_array::FixedSizeListArray;
            [] arrow_array::MapArray;
            [] arrow_array::NullArray;
            [] arrow_array::StructArray;
            [] arrow_array::UnionArray;
            [T: arrow_array::types::ArrowDictionaryKeyType] arrow_array::DictionaryArray<T>;
            [T: arrow_array::types::ArrowPrimitiveType] arrow_array::PrimitiveArray<T>;
            [T: arrow_array::types::ByteArrayType] arrow_array::GenericByteArray<T>;
            [T: arrow_array::types::ByteViewType + ?Sized] arrow_array::GenericByteViewArray<T>;
            [T: arrow_array::types::RunEndIndexType] arrow_array::RunArray<T>;
            [T: arrow_array::OffsetSizeTrait] arrow_array::GenericListArray<T>;
            [T: arrow_array::OffsetSizeTrait] arrow_array::GenericListViewArray<T>;
        }
    };
}

pub(crate) use for_each_array;
