//! A handle on one call's result.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::blocking::unboxed;
use super::miss::{Miss, Value};
use super::options::Options;
use super::pending::{Pending, Way};
use super::shape::Shape;
use super::site::Instance;
use crate::Error;
use crate::cache::{Cache, Shared};
use crate::context::{Refresh, Scope};
use crate::guarded::guarded;
use crate::key::{Fingerprint, Key, KeyWriter};
use crate::record::Record;

/// The place of one call's result in a cache, from the function that `entry = NAME` defines.
///
/// It is keyed when it is made. Its methods wait for the disk and Redis, and each has a form that
/// does not block an executor.
///
/// ```
/// static CACHE: cachey::Cache = cachey::Cache::new(1 << 20);
///
/// #[cachey::memoize(cache = CACHE, entry = role_entry)]
/// fn role(user: u64) -> String {
///     "reader".to_owned()
/// }
///
/// assert_eq!(role_entry(7).peek(), None);
/// role_entry(7).set("editor".to_owned())?;
/// assert_eq!(role(7), "editor");
/// assert!(role_entry(7).invalidate()?);
/// assert_eq!(role(7), "reader");
/// # Ok::<(), cachey::Error>(())
/// ```
pub struct Entry<'a, R> {
    target: Arc<Target>,
    peek: fn(&Target) -> Option<R>,
    /// Ends a miss with this result. `None` if the function's options cannot be kept for that.
    store: Option<Store<R>>,
    cache: PhantomData<&'a Cache>,
}

type Store<R> = Arc<dyn Fn(&Target, Box<Miss>, R) + Send + Sync>;

struct Target {
    shared: Arc<Shared>,
    instance: &'static Instance,
    key: Key,
    options: Options,
}

/// A call that has been keyed, whose options come next since they may consume its arguments.
pub struct Keyed<S>(Target, PhantomData<S>);

/// Keys a call without making it.
pub fn entry<S: Shape<Value: Value>>(
    _shape: S,
    cache: &Cache,
    instance: &'static Instance,
    write_key: impl FnOnce(&mut KeyWriter),
) -> Keyed<S> {
    let shared = cache.active().into_owned();
    let mut writer = KeyWriter::new();
    write_key(&mut writer);
    writer.keep_arguments();
    let digests = writer
        .reads_files()
        .then(|| shared.digests(instance.function))
        .flatten();
    let key = writer.finish(digests);
    Keyed(
        Target {
            shared,
            instance,
            key,
            options: Options::NONE,
        },
        PhantomData,
    )
}

impl<S: Shape<Value: Value>> Keyed<S> {
    /// `run` goes on with a miss as the function would, given a result in place of the body.
    pub fn with(
        self,
        options: &Options,
        run: impl Fn(Pending<S>, &Options, S::Return) -> S::Return + Send + Sync + 'static,
        can_set: bool,
    ) -> Entry<'static, S::Return> {
        let store: Store<S::Return> = Arc::new(move |target, mut miss, result| {
            miss.cost = target.usual_cost::<S::Value>();
            let options = &target.options;
            drop(run(Pending(Way::Full(miss), PhantomData), options, result))
        });
        Entry {
            target: Arc::new(Target {
                options: *options,
                ..self.0
            }),
            peek: |target| target.peek().map(S::join),
            store: can_set.then_some(store),
            cache: PhantomData,
        }
    }
}

impl Target {
    fn miss(&self, scope: Option<Scope>) -> Box<Miss> {
        let mut miss = Miss::new(
            &self.shared,
            self.instance.function,
            self.key.clone(),
            scope,
        );
        (miss.options, miss.only_looks) = (self.options, true);
        miss
    }

    fn peek<V: Value>(&self) -> Option<V> {
        let (shared, function) = (&self.shared, self.instance.function);
        if !shared.is_enabled() || !self.key.is_cacheable() {
            return None;
        }
        let (mut miss, mut seen) = (self.miss(None), None);
        let holds = |record: &Arc<Record>| {
            seen = Some(Arc::clone(record));
            shared.holds(record)
        };
        let value = match guarded(|| shared.memory.peek(function.slot(self.key.bytes()), holds))? {
            Some((value, _)) => {
                miss.record = seen;
                Some(value)
            }
            None => miss.peek_stores().map(unboxed),
        };
        // A body that peeks depends on what it saw.
        miss.tell_callers(miss.record.as_deref().filter(|_| value.is_some()), false);
        value
    }

    /// What a result that is set is taken to have cost, so that it is not the first to be evicted.
    fn usual_cost<V: Value>(&self) -> Duration {
        let (shared, function) = (&self.shared, self.instance.function);
        let slot = function.slot(self.key.bytes());
        let replaced = guarded(|| Some(shared.memory.peek::<V>(slot, |_| true)?.1)).flatten();
        let cost = replaced.map_or_else(|| function.typical_run(), Duration::from);
        cost.max(shared.min_cost)
    }

    fn invalidate(&self) -> Result<bool, Error> {
        let function = self.instance.function;
        if !self.key.is_cacheable() {
            Ok(false)
        } else if self.instance.is_exact {
            self.shared.invalidate(function, &self.key)
        } else {
            self.shared
                .invalidate_named(function.name())
                .map(|removed| removed > 0)
        }
    }

    /// A refresh of this one call. Unless that leaves the result in every tier, the old one goes.
    fn set<R>(&self, store: Option<&Store<R>>, result: R) -> Result<(), Error> {
        let outcome = Arc::new(OnceLock::new());
        let refusal = match store {
            None => {
                Some("its `ttl`, `size` or `cache_if` uses an argument that an entry cannot keep")
            }
            Some(_) if !self.instance.is_exact => {
                Some("its entry cannot tell which type it is for: add `where Self: Sized`")
            }
            Some(store) => {
                let mut miss = self.miss(Some(Scope::Refresh(Refresh::new())));
                miss.tells_callers = false;
                miss.extras().set = Some(Arc::clone(&outcome));
                store(self, miss, result);
                None
            }
        };
        match (outcome.get().cloned(), refusal) {
            (Some(Ok(())), _) => Ok(()),
            (Some(Err(fault)), _) => self.invalidate().and(Err(fault)),
            (None, None) => self.invalidate().map(drop),
            (None, Some(why)) => {
                let name = self.instance.function.name();
                self.invalidate().and(Err(Error::new(format_args!(
                    "cannot set a result of `{name}`, so it was invalidated: {why}"
                ))))
            }
        }
    }

    async fn apart<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        Arc::clone(&self.shared).apart(move || work(&self)).await
    }
}

impl<R> Entry<'_, R> {
    /// The result, if any tier has it fresh. It never computes, and does not count as a use.
    #[must_use]
    pub fn peek(&self) -> Option<R> {
        (self.peek)(&self.target)
    }

    /// The digest of the function, its code and these arguments.
    #[must_use]
    pub fn fingerprint(&self) -> Fingerprint {
        self.target.instance.function.fingerprint(&self.target.key)
    }

    /// Stores `result` in every tier, as if the body had just returned it. Results that were built
    /// on the old one are invalidated, and a run that has already begun stores nothing.
    ///
    /// What the body's result would not have stored, such as an `Err`, only removes the old result.
    /// The body's tags are not known, so invalidating any tag removes this result.
    ///
    /// # Errors
    ///
    /// If a tier cannot be reached. Also if `ttl`, `size` or `cache_if` is a closure that uses an
    /// argument other than a number or a `Duration`. Either way the entry is invalidated.
    pub fn set(&self, result: R) -> Result<(), Error> {
        self.target.set(self.store.as_ref(), result)
    }

    /// Removes the result from every tier, with all that was built on it, and says whether any tier
    /// had it. A run that has already begun stores nothing.
    ///
    /// # Errors
    ///
    /// If a tier cannot be reached. The other tiers are cleared all the same, and this cache does
    /// not read the result from that tier until the invalidation has been repeated.
    pub fn invalidate(&self) -> Result<bool, Error> {
        self.target.invalidate()
    }

    /// [`invalidate`](Self::invalidate), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As for `invalidate`.
    pub async fn invalidate_async(&self) -> Result<bool, Error> {
        Arc::clone(&self.target).apart(Target::invalidate).await
    }
}

impl<R: Send + 'static> Entry<'_, R> {
    /// [`peek`](Self::peek), without blocking the executor.
    pub async fn peek_async(&self) -> Option<R> {
        Arc::clone(&self.target).apart(self.peek).await
    }

    /// [`set`](Self::set), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As for `set`.
    pub async fn set_async(&self, result: R) -> Result<(), Error> {
        let store = self.store.clone();
        Arc::clone(&self.target)
            .apart(move |target| target.set(store.as_ref(), result))
            .await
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
