//! A handle on one call's result.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::miss::{Audience, Body, Call, Ran, Search, publish};
use super::options::{Hooks, OfValue, Options, Verdict};
use super::shape::{Shape, Value, unboxed};
use super::site::Instance;
use crate::Error;
use crate::cache::{Cache, Shared};
use crate::clock::nanos;
use crate::context::{Refresh, Scope, Source};
use crate::guarded::guarded;
use crate::key::{Fingerprint, Key, KeyWriter};
use crate::record::{Label, Reads, revision};
use crate::terms::Subject;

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
    /// Says whether it stored this result. `None` if the function's options cannot be kept for that.
    store: Option<Store<R>>,
    cache: PhantomData<&'a Cache>,
}

type Store<R> = Arc<dyn Fn(Call, R) -> Result<bool, Error> + Send + Sync>;

pub(crate) struct Target {
    shared: Arc<Shared>,
    instance: &'static Instance,
    key: Key,
    options: Arc<Options>,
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
    let digests = (writer.reads_files()).then(|| shared.digests(instance.function));
    let target = Target {
        key: writer.finish(digests.flatten()),
        shared,
        instance,
        options: Arc::new(Options::NONE),
    };
    Keyed(target, PhantomData)
}

impl<S: Shape<Value: Value>> Keyed<S> {
    /// `set` gives a result to [`Setter::set`], with the function's hooks.
    pub fn with(
        self,
        options: &Options,
        set: impl Fn(Setter<S>, S::Return) -> Result<bool, Error> + Send + Sync + 'static,
        can_set: bool,
    ) -> Entry<'static, S::Return> {
        self.entry(options, |target| target.peek().map(S::join), set, can_set)
    }

    pub(crate) fn entry<R>(
        self,
        options: &Options,
        peek: fn(&Target) -> Option<R>,
        set: impl Fn(Setter<S>, R) -> Result<bool, Error> + Send + Sync + 'static,
        can_set: bool,
    ) -> Entry<'static, R> {
        let store: Store<R> = Arc::new(move |call, result| set(Setter(call, PhantomData), result));
        Entry {
            target: Arc::new(Target {
                options: Arc::new(*options),
                ..self.0
            }),
            peek,
            store: can_set.then_some(store),
            cache: PhantomData,
        }
    }
}

/// A refresh of one call, whose result is given and not computed.
pub struct Setter<S>(Call, PhantomData<S>);

impl<S: Shape<Value: Value>> Setter<S> {
    /// Says whether the result was stored.
    pub fn set(
        self,
        result: S::Return,
        size: impl FnOnce(&S::Value) -> usize,
        cache_if: impl FnOnce(&S::Value) -> bool,
        ttl: impl FnOnce(&S::Value) -> Duration,
    ) -> Result<bool, Error> {
        let Ok(value) = S::split(result) else {
            return Ok(false);
        };
        let hooks = OfValue(size, cache_if, ttl);
        let verdict = Hooks::<S>::judge(hooks, self.0.options(), true, &value);
        self.0.set(value, verdict)
    }
}

impl Call {
    /// A claim with no run.
    fn set<V: Value>(mut self, value: V, verdict: Verdict) -> Result<bool, Error> {
        // It takes on the cost of what it replaces, so that it is not the first to be evicted.
        let replaced = self.shared.memory.find(self.slot()).map(|it| it.nanos);
        let cost = replaced.unwrap_or_else(|| nanos(self.function.typical_run()));
        let is_claimed = |_: &u64| self.find(Search::of::<V>(Body::Here)).is_none();
        let Some(bytes) = verdict.bytes.filter(is_claimed) else {
            return Ok(false);
        };
        self.since = revision();
        let reads = Reads::default();
        if self.key.names_paths() {
            reads.add_key(&self.key);
        }
        // Nothing says which tags the body would have set.
        reads.add_tag(Subject::AnyTag, Label::Function(self.function.name()));
        let ran = Ran {
            cost: cost.max(self.shared.min_nanos),
            is_typical: false,
            reads: Some(Arc::new(reads)),
        };
        let sealed = self.seal(&ran, self.lifetimes(verdict.ttl));
        let fault = publish(&mut [(&mut self, &sealed, &value)]);
        let (_, is_stored) = self.keep(value, bytes, &sealed);
        fault.map_or(Ok(is_stored), Err)
    }
}

impl Target {
    fn call(&self, scope: Option<Scope>) -> Call {
        let (function, key) = (self.instance.function, self.key.clone());
        let mut call = Call::new(&self.shared, function, key, scope);
        call.options = Some(Arc::clone(&self.options));
        call
    }

    pub(crate) fn peek<V: Value>(&self) -> Option<V> {
        if !self.shared.is_enabled() || !self.key.is_cacheable() {
            return None;
        }
        let mut call = self.call(None);
        let kept = self.shared.fresh(call.slot());
        let found = kept.and_then(|it| Some((guarded(|| it.cloned())??, it.record().cloned())));
        let load =
            || (call.peek_stores(self.key.fingerprint())).map(|it| (unboxed(it.value), it.record));
        let (value, record) = found.or_else(load).unzip();
        // A body that peeks depends on what it saw.
        call.tell(record.flatten().as_deref(), Source::Body);
        value
    }

    fn invalidate(&self) -> Result<bool, Error> {
        let function = self.instance.function;
        if !self.key.is_cacheable() {
            Ok(false)
        } else if self.instance.is_exact {
            self.shared.invalidate(function, &self.key)
        } else {
            Ok(self.shared.invalidate_named(function.name())? > 0)
        }
    }

    /// A refresh of this one call. Unless that leaves the result in every tier, the old one goes.
    fn set<R>(&self, store: Option<&Store<R>>, result: R) -> Result<(), Error> {
        let refusal = match store {
            None => "its `ttl`, `size` or `cache_if` uses an argument that an entry cannot keep",
            Some(_) if !self.instance.is_exact => {
                "its entry cannot tell which type it is for: add `where Self: Sized`"
            }
            Some(store) => {
                let mut call = self.call(Some(Scope::Refresh(Refresh::new())));
                call.audience = Audience::Nobody;
                return match store(call, result) {
                    Ok(true) => Ok(()),
                    outcome => self.invalidate().and(outcome).map(drop),
                };
            }
        };
        let name = self.instance.function.name();
        self.invalidate().and(Err(Error::new(format_args!(
            "cannot set a result of `{name}`, so it was invalidated: {refusal}"
        ))))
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
    /// The body's tags are not known, so invalidating any tag removes this result. It is stored even
    /// while the cache is disabled.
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
