//! Arrays and tables are keyed by their IPC encoding, which holds names, types, metadata and nulls,
//! and only their own rows.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch, make_array};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema};

use crate::arrow_rows::own_rows;
use crate::key::tag::Tag;
use crate::key::{CacheKey, Fingerprint, KeyWriter};

/// Uncacheable if IPC cannot hold it.
struct Ipc(Result<RecordBatch, ArrowError>);

impl Ipc {
    fn of_array(array: &dyn Array) -> Self {
        Self(RecordBatch::try_from_iter([(
            "",
            make_array(array.to_data()),
        )]))
    }

    fn of_schema(schema: Schema) -> Self {
        Self(Ok(RecordBatch::new_empty(Arc::new(schema))))
    }
}

impl CacheKey for Ipc {
    fn write_key(&self, key: &mut KeyWriter) {
        let digest = |batch: &RecordBatch| {
            let mut writer =
                StreamWriter::try_new(blake3::Hasher::new(), batch.schema_ref()).ok()?;
            writer.write(&own_rows(batch).ok()?).ok()?;
            Some(Fingerprint(writer.get_ref().finalize().into()))
        };
        match self.0.as_ref().ok().and_then(digest) {
            Some(digest) => key.labelled(Tag::Arrow, &digest),
            None => key.uncacheable(),
        }
    }
}

numbered! { Arrow:
    0 => RecordBatch: |batch| Ipc(Ok(batch.clone()));
    1 => Schema: |schema| Ipc::of_schema(schema.clone());
    2 => Field: |field| Schema::new([Arc::new(field.clone())]);
    3 => DataType: |data_type| Field::new("", data_type.clone(), true);
    4 => dyn Array + '_: |array| Ipc::of_array(array);
}

macro_rules! arrays {
    ($([$($generics:tt)*] $array:ty;)*) => {
        numbered! { Arrow: $(4 [$($generics)*] => $array: |array| Ipc::of_array(array);)* }
    };
}

crate::arrow_arrays::for_each_array!(arrays);
