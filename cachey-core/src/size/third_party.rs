//! The types of other crates, each family behind its feature.

#[cfg(feature = "arrow")]
mod arrow {
    use arrow_array::{Array, RecordBatch};
    use arrow_data::ArrayData;
    use arrow_schema::{DataType, Field, Schema};

    use crate::size::{CacheSize, Seen};

    /// Each allocation counts once and whole. All the columns that were read from one file share one.
    fn buffers(data: &ArrayData, seen: &mut Seen) -> usize {
        let nulls = data.nulls().map(|nulls| nulls.buffer());
        let own = (data.buffers().iter().chain(nulls))
            .filter(|buffer| seen.is_first(buffer.data_ptr().as_ptr()))
            .map(|buffer| buffer.capacity())
            .sum();
        data.child_data().iter().fold(own, |sum, child| {
            sum + size_of::<ArrayData>() + seen.nested(|seen| buffers(child, seen))
        })
    }

    macro_rules! arrays {
        ($([$($generics:tt)*] $array:ty;)*) => {$(
            #[diagnostic::do_not_recommend]
            impl<$($generics)*> CacheSize for $array {
                fn heap_size(&self, seen: &mut Seen) -> usize {
                    buffers(&self.to_data(), seen)
                }
            }
        )*};
    }

    arrays! { [] dyn Array + '_; }
    crate::arrow_arrays::for_each_array!(arrays);

    macro_rules! by_own_count {
        ($($type:ty: |$value:ident| $bytes:expr;)*) => {$(
            #[diagnostic::do_not_recommend]
            impl CacheSize for $type {
                fn heap_size(&self, _: &mut Seen) -> usize {
                    let $value = self;
                    $bytes
                }
            }
        )*};
    }

    by_own_count! {
        Schema: |schema| schema.fields().size();
        Field: |field| field.size() - size_of::<Field>();
        DataType: |data_type| data_type.size() - size_of::<DataType>();
    }

    #[diagnostic::do_not_recommend]
    impl CacheSize for RecordBatch {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            let columns = size_of_val(self.columns()) + self.columns().heap_size(seen);
            self.schema_ref().heap_size(seen) + columns
        }
    }
}

#[cfg(feature = "bytes")]
mod bytes {
    use bytes::{Bytes, BytesMut};

    use crate::size::{CacheSize, Seen};

    /// Charged for the bytes in view, since the buffer behind them cannot be seen.
    #[diagnostic::do_not_recommend]
    impl CacheSize for Bytes {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            let (Some(first), Some(last)) = (self.first(), self.last()) else {
                return 0;
            };
            if seen.is_first(first) | seen.is_first(last) {
                self.len()
            } else {
                0
            }
        }
    }

    #[diagnostic::do_not_recommend]
    impl CacheSize for BytesMut {
        fn heap_size(&self, _: &mut Seen) -> usize {
            self.capacity()
        }
    }
}

#[cfg(feature = "chrono")]
mod chrono {
    use crate::size::cache_size::flat;

    flat!(
        chrono::NaiveDate,
        chrono::NaiveTime,
        chrono::NaiveDateTime,
        chrono::TimeDelta
    );
    flat!(chrono::Utc, chrono::Local, chrono::FixedOffset);
    flat!(
        chrono::Weekday,
        chrono::Month,
        chrono::Months,
        chrono::IsoWeek
    );
    flat! { [Tz: chrono::TimeZone] => chrono::DateTime<Tz>; }
}

#[cfg(feature = "indexmap")]
mod indexmap {
    use indexmap::{IndexMap, IndexSet};

    use crate::size::cache_size::heap_sizes;
    use crate::size::layout::indexed_table;
    use crate::size::{CacheSize, Seen};

    #[diagnostic::do_not_recommend]
    impl<K: CacheSize, V: CacheSize, S> CacheSize for IndexMap<K, V, S> {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            indexed_table::<K, V>(self.capacity())
                .saturating_add(heap_sizes(self.keys(), seen))
                .saturating_add(heap_sizes(self.values(), seen))
        }
    }

    #[diagnostic::do_not_recommend]
    impl<T: CacheSize, S> CacheSize for IndexSet<T, S> {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            indexed_table::<T, ()>(self.capacity()).saturating_add(heap_sizes(self, seen))
        }
    }
}

#[cfg(feature = "jiff")]
mod jiff {
    use jiff::{civil, tz};

    use crate::size::cache_size::flat;

    flat!(
        civil::Date,
        civil::DateTime,
        civil::ISOWeekDate,
        civil::Time,
        civil::Weekday
    );
    flat!(
        jiff::SignedDuration,
        jiff::Span,
        jiff::SpanFieldwise,
        jiff::Timestamp,
        jiff::Unit
    );
    // A zone's rules are shared with the database.
    flat!(jiff::ZonedDateTime, tz::Offset, tz::TimeZone);
}

#[cfg(feature = "ndarray")]
mod ndarray {
    use ndarray::{ArcArray, Array, ArrayRef, ArrayView, CowArray, Dimension};

    use crate::size::cache_size::{flat, heap_sizes};
    use crate::size::{CacheSize, Seen};

    /// An array sliced in place keeps its whole buffer, of which the strides show all but the ends.
    fn buffer<A: CacheSize, D: Dimension>(array: &ArrayRef<A, D>, seen: &mut Seen) -> usize {
        if !array.is_standard_layout() {
            seen.note_strided_array();
        }
        let axes = array.shape().iter().zip(array.strides());
        let spanned = axes.map(|(length, stride)| length.saturating_mul(stride.unsigned_abs()));
        let elements = spanned.fold(array.len(), usize::max);
        elements
            .saturating_mul(size_of::<A>())
            .saturating_add(heap_sizes(array.iter(), seen))
    }

    #[diagnostic::do_not_recommend]
    impl<A: CacheSize, D: Dimension> CacheSize for Array<A, D> {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            buffer(self, seen)
        }
    }

    #[diagnostic::do_not_recommend]
    impl<A: CacheSize, D: Dimension> CacheSize for ArcArray<A, D> {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            if seen.is_first(self.as_ptr()) {
                buffer(self, seen)
            } else {
                0
            }
        }
    }

    #[diagnostic::do_not_recommend]
    impl<A: CacheSize, D: Dimension> CacheSize for CowArray<'_, A, D> {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            if self.is_owned() {
                buffer(self, seen)
            } else {
                0
            }
        }
    }

    flat! { [A, D] => ArrayView<'_, A, D>; }
}

#[cfg(feature = "rust_decimal")]
mod rust_decimal {
    use crate::size::cache_size::flat;

    flat!(rust_decimal::Decimal);
}

#[cfg(feature = "serde_json")]
mod serde_json {
    use std::collections::BTreeMap;

    use serde_json::{Map, Number, Value};

    use crate::size::cache_size::{flat, heap_sizes};
    use crate::size::layout::{b_tree, indexed_table};
    use crate::size::{CacheSize, Seen};

    flat!(Number);

    #[diagnostic::do_not_recommend]
    impl CacheSize for Value {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            match self {
                Self::Null | Self::Bool(_) | Self::Number(_) => 0,
                Self::String(text) => text.heap_size(seen),
                Self::Array(items) => items.heap_size(seen),
                Self::Object(entries) => entries.heap_size(seen),
            }
        }
    }

    #[diagnostic::do_not_recommend]
    impl CacheSize for Map<String, Value> {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            // Any crate in the build can turn on `preserve_order`, which makes this an `IndexMap`.
            let table = if size_of::<Self>() == size_of::<BTreeMap<String, Value>>() {
                b_tree::<String, Value>(self.keys())
            } else {
                indexed_table::<String, Value>(grown_capacity(self.len()))
            };
            table
                .saturating_add(heap_sizes(self.keys(), seen))
                .saturating_add(heap_sizes(self.values(), seen))
        }
    }

    /// The capacity of a hash table after `length` insertions.
    fn grown_capacity(length: usize) -> usize {
        match length {
            0 => 0,
            1..=3 => 3,
            _ => (length + length.div_ceil(7)).next_power_of_two() / 8 * 7,
        }
    }
}

#[cfg(feature = "smallvec")]
mod smallvec {
    use smallvec::{Array, SmallVec};

    use crate::size::cache_size::heap_sizes;
    use crate::size::{CacheSize, Seen};

    #[diagnostic::do_not_recommend]
    impl<A: Array<Item: CacheSize>> CacheSize for SmallVec<A> {
        fn heap_size(&self, seen: &mut Seen) -> usize {
            let spilled = if self.spilled() { self.capacity() } else { 0 };
            heap_sizes(self, seen).saturating_add(spilled * size_of::<A::Item>())
        }
    }
}

#[cfg(feature = "time")]
#[allow(
    deprecated,
    reason = "the newer names are not in every release that is supported"
)]
mod time {
    use crate::size::cache_size::flat;

    flat!(
        time::Date,
        time::Duration,
        time::Month,
        time::Time,
        time::Weekday
    );
    flat!(
        time::OffsetDateTime,
        time::PrimitiveDateTime,
        time::UtcDateTime,
        time::UtcOffset
    );
}

#[cfg(feature = "url")]
mod url {
    use crate::size::{CacheSize, Seen};

    #[diagnostic::do_not_recommend]
    impl CacheSize for url::Url {
        fn heap_size(&self, _: &mut Seen) -> usize {
            self.as_str().len()
        }
    }
}

#[cfg(feature = "uuid")]
mod uuid {
    use crate::size::cache_size::flat;

    flat!(uuid::Uuid);
}
