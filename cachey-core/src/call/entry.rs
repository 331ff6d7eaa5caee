//! A handle on one call's result.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::shape::Shape;
use super::{Instance, Value};
use crate::Error;
use crate::cache::{Cache, Shared};
use crate::codec::Codec;
use crate::guarded::guarded;
use crate::key::{Fingerprint, Key, KeyWriter};

/// The place of one call's result in a cache, from the function that `entry = NAME` defines.
///
/// It is keyed when it is made. For a `persist` function its methods wait for the disk and Redis.
pub struct Entry<'a, R> {
    target: Target,
    peek: fn(&Target) -> Option<R>,
    cache: PhantomData<&'a Cache>,
}

struct Target {
    shared: Arc<Shared>,
    instance: &'static Instance,
    key: Key,
    /// The `Codec` of the stored part of `R`, whose type `Entry` does not name.
    codec: Option<Box<dyn Any + Send + Sync>>,
}

/// Keys a call without making it.
pub fn entry<S: Shape<Value: Value>>(
    _shape: S,
    cache: &Cache,
    instance: &'static Instance,
    write_key: impl FnOnce(&mut KeyWriter),
    codec: Option<Codec<S::Value>>,
) -> Entry<'static, S::Return> {
    let shared = Arc::clone(cache.shared());
    let mut writer = KeyWriter::new();
    write_key(&mut writer);
    let key = shared.finish_key(instance.function, writer);
    let codec = codec.map(|codec| Box::new(codec) as Box<dyn Any + Send + Sync>);
    Entry {
        target: Target {
            shared,
            instance,
            key,
            codec,
        },
        peek: |target| target.peek().map(S::join),
        cache: PhantomData,
    }
}

impl Target {
    fn peek<V: Value>(&self) -> Option<V> {
        let function = self.instance.function;
        if !self.shared.is_enabled() || !self.key.is_cacheable() {
            return None;
        }
        guarded(|| self.shared.memory.peek(function.slot(self.key.bytes())))?.or_else(|| {
            let codec = *self.codec.as_ref()?.downcast_ref::<Codec<V>>()?;
            let stored = self
                .shared
                .peek_stored(function, &function.address(&self.key)?, codec)?;
            Some(stored.value)
        })
    }
}

impl<R> Entry<'_, R> {
    /// The result, if any tier has it. It never computes, and does not count as a use.
    #[must_use]
    pub fn peek(&self) -> Option<R> {
        (self.peek)(&self.target)
    }

    /// The digest of the function, its code and these arguments.
    #[must_use]
    pub fn fingerprint(&self) -> Fingerprint {
        self.target.instance.function.fingerprint(&self.target.key)
    }

    /// Removes the result from every tier, and says whether any had it. A run that has already
    /// begun stores nothing.
    ///
    /// # Errors
    ///
    /// If a tier cannot be reached. The other tiers are cleared all the same, and this cache does
    /// not read the result from that tier until the invalidation has been repeated.
    pub fn invalidate(&self) -> Result<bool, Error> {
        let Target {
            shared,
            instance,
            key,
            ..
        } = &self.target;
        if !key.is_cacheable() {
            Ok(false)
        } else if instance.is_exact {
            shared.invalidate(instance.function, key)
        } else {
            shared
                .invalidate_function(instance.function.name())
                .map(|removed| removed > 0)
        }
    }
}

impl<R> fmt::Debug for Entry<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("function", &self.target.instance.function.name())
            .field("fingerprint", &self.fingerprint())
            .finish()
    }
}
