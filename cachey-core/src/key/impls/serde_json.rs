//! An object is keyed in the order that it iterates: sorted, or as inserted if `serde_json` has
//! its `preserve_order` feature, in which case a function can see that order.

use serde_json::{Map, Number, Value};

use super::collections::write_map;
use crate::key::tag::Tag;
use crate::key::{CacheKey, KeyWriter, Serde};

#[diagnostic::do_not_recommend]
impl CacheKey for Value {
    fn write_key(&self, key: &mut KeyWriter) {
        match self {
            Self::Null => key.labelled(Tag::Json, &()),
            Self::Bool(flag) => key.labelled(Tag::Json, flag),
            Self::Number(number) => key.labelled(Tag::Json, number),
            Self::String(text) => key.labelled(Tag::Json, text),
            Self::Array(items) => key.labelled(Tag::Json, items),
            Self::Object(entries) => key.labelled(Tag::Json, entries),
        }
    }
}

/// Through `Serialize`, which stays exact under the `arbitrary_precision` feature.
#[diagnostic::do_not_recommend]
impl CacheKey for Number {
    fn write_key(&self, key: &mut KeyWriter) {
        Serde(self).write_key(key);
    }
}

#[diagnostic::do_not_recommend]
impl CacheKey for Map<String, Value> {
    fn write_key(&self, key: &mut KeyWriter) {
        write_map(self.iter(), key);
    }
}
