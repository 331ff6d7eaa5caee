//! `CacheKey` for the types of other crates.

/// Keys each type of one crate as that crate's tag, a number and one part. Stored keys rest on the
/// numbers, which tell the types apart.
#[allow(unused_macros, reason = "only optional features use it")]
macro_rules! numbered {
    ($tag:ident: $($number:literal $([$($generics:tt)*])? => $type:ty: |$value:pat_param| $part:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$($generics)*>)? $crate::key::CacheKey for $type {
            fn write_key(&self, key: &mut $crate::key::KeyWriter) {
                let $value = self;
                key.tag($crate::key::tag::Tag::$tag);
                <u8 as $crate::key::CacheKey>::write_key(&$number, key);
                key.part(&$part);
            }
        }
    )*};
}

/// The times over which two zones are compared, in seconds since 1970: the years 1800 to 2100.
#[cfg(any(feature = "chrono", feature = "jiff"))]
const ZONE_RULES_SPAN: std::ops::Range<i64> = -5_364_662_400..4_102_444_800;

mod collections;
mod pointers;
mod values;

#[cfg(feature = "arrow")]
mod arrow;
#[cfg(feature = "bytes")]
mod bytes;
#[cfg(feature = "chrono")]
mod chrono;
#[cfg(feature = "indexmap")]
mod indexmap;
#[cfg(feature = "jiff")]
mod jiff;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "serde_json")]
mod serde_json;
#[cfg(feature = "time")]
mod time;
#[cfg(feature = "uuid")]
mod uuid;

// `1.0` and `1.00` are `==`, yet print differently. The bytes hold the scale and the sign.
#[cfg(feature = "rust_decimal")]
numbered! { Decimal: 0 => rust_decimal::Decimal: |number| number.serialize(); }

#[cfg(feature = "url")]
numbered! { Url: 0 => url::Url: |url| url.as_str(); }
