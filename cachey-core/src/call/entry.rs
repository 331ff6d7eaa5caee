//! A handle on one call's result.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::blocking::unboxed;
use super::miss::{Miss, Options, Value};
use super::shape::Shape;
use super::site::Instance;
use crate::Error;
use crate::cache::{Cache, Shared};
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
    options: Options,
}

/// Keys a call without making it.
pub fn entry<S: Shape<Value: Value>>(
    _shape: S,
    cache: &Cache,
    instance: &'static Instance,
    write_key: impl FnOnce(&mut KeyWriter),
    options: Options,
) -> Entry<'static, S::Return> {
    let shared = Arc::clone(cache.shared());
    let mut writer = KeyWriter::new();
    write_key(&mut writer);
    let key = shared.finish_key(instance.function, writer);
    Entry {
        target: Target {
            shared,
            instance,
            key,
            options,
        },
        peek: |target| target.peek().map(S::join),
        cache: PhantomData,
    }
}

impl Target {
    fn peek<V: Value>(&self) -> Option<V> {
        let (shared, function) = (&self.shared, self.instance.function);
        if !shared.is_enabled() || !self.key.is_cacheable() {
            return None;
        }
        let slot = function.slot(self.key.bytes());
        let in_memory = guarded(|| {
            shared
                .memory
                .peek(slot, |record| record.is_fresh(&shared.clock))
        })?;
        in_memory.map(|(value, _)| value).or_else(|| {
            let mut miss = Miss::new(shared, function, self.key.clone(), None);
            miss.options = self.options;
            miss.peek_stores().map(unboxed)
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
