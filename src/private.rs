//! What generated code needs. It may change in any release.

pub use cachey_core::__private::*;
pub use cachey_macros::keyed_closure;

pub use self::codecs::*;
pub use crate::environment::connect;

#[cfg(feature = "serde")]
mod codecs {
    use std::marker::PhantomData;
    use std::ops::Deref;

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

    /// Under `max_entries`, method lookup passes on to [`Unmeasured`] unless the value has a size.
    pub struct Measured<V>(Unmeasured<V>);

    /// What is left for a value with no size.
    pub struct Unmeasured<V>(PhantomData<V>);

    /// Where that lookup starts.
    pub fn codec_of<S: Shape>(_shape: S) -> Measured<S::Value> {
        Measured(Unmeasured(PhantomData))
    }

    impl<V: CacheSize> Measured<V> {
        /// See [`measured_codec`].
        pub fn codec(&self) -> Option<ValueCodec>
        where
            V: Serialize + DeserializeOwned + Send + Sync + 'static,
        {
            Some(ValueCodec(Format::measured::<V>()))
        }
    }

    impl<V> Unmeasured<V> {
        /// See [`codec`].
        pub fn codec(&self) -> Option<ValueCodec>
        where
            V: Serialize + DeserializeOwned + Send + Sync + 'static,
        {
            Some(ValueCodec(Format::serde::<V>()))
        }
    }

    impl<V> Deref for Measured<V> {
        type Target = Unmeasured<V>;

        fn deref(&self) -> &Unmeasured<V> {
            &self.0
        }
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

    /// With no store, a value's size makes no difference.
    pub struct Unmeasured;

    /// For `max_entries`.
    pub fn codec_of<S>(_shape: S) -> Unmeasured {
        Unmeasured
    }

    impl Unmeasured {
        /// See [`codec`].
        pub fn codec(&self) -> Option<ValueCodec> {
            codec(())
        }
    }
}
