//! What generated code needs. It may change in any release.

pub use cachey_core::__private::*;

pub use self::codecs::*;
pub use crate::environment::connect;

#[cfg(feature = "serde")]
mod codecs {
    use cachey_core::stored::ValueCodec;
    use cachey_persist::Format;
    pub use cachey_persist::ItemCodec;
    use serde::{Serialize, de::DeserializeOwned};

    use super::Shape;
    use crate::{CacheSize, Codec};

    /// The codec of a `persist` function.
    #[must_use]
    pub fn codec<S: Shape<Value: Serialize + DeserializeOwned + Send + Sync + 'static>>(
        _shape: S,
    ) -> Option<ValueCodec> {
        Some(ValueCodec(Format::serde::<S::Value>()))
    }

    /// The same for one with no `size` option.
    #[must_use]
    pub fn measured_codec<S>(_shape: S) -> Option<ValueCodec>
    where
        S: Shape<Value: CacheSize + Serialize + DeserializeOwned + Send + Sync + 'static>,
    {
        Some(ValueCodec(Format::measured::<S::Value>()))
    }

    /// The same for one with `codec = C`.
    #[must_use]
    pub fn custom_codec<C, S>(_shape: S) -> Option<ValueCodec>
    where
        C: Codec<S::Value>,
        S: Shape<Value: Send + Sync + 'static>,
    {
        Some(ValueCodec(Format::custom::<C, S::Value>()))
    }
}

#[cfg(not(feature = "serde"))]
mod codecs {
    use cachey_core::stored::ValueCodec;

    pub use self::codec as measured_codec;

    /// No store will look into it.
    #[must_use]
    pub fn codec<S>(_shape: S) -> Option<ValueCodec> {
        Some(ValueCodec(&()))
    }
}
