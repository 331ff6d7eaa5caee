//! The ordinary functions that generated code calls.
//!
//! A memoized function calls [`begin`], and on a miss hands its body to [`Miss::run`]. The miss owns
//! all that it needs, so the body is free to consume or change whatever the key and cache came from.

mod claim;
mod entry;
mod manual;
mod miss;
mod name;
mod offload;
mod run_async;
mod run_sync;
mod scope;
mod shape;
mod site;
mod stopwatch;

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use entry::{Entry, entry};
pub(crate) use miss::{Call, Routed};
pub(crate) use scope::Scope;
pub use scope::{bypass, bypass_async, refresh, refresh_async};
pub(crate) use shape::Shape;
pub use shape::{Returns, Whole};
pub use site::{Instance, Pair, Site, Source};
pub(crate) use stopwatch::{Lap, Stopwatch};

use crate::cache::{Cache, Function, Shared};
use crate::codec::Codec;
use crate::guarded::guarded;
use crate::key::{CacheKey, KeyWriter};
use crate::size::CacheSize;

/// What a cache can hold.
#[diagnostic::on_unimplemented(
    message = "a cache cannot hold `{Self}`",
    note = "a stored value is `Clone + Send + Sync + 'static`; return `Arc<T>` to share one that is large or not `Clone`"
)]
pub trait Value: Clone + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<V: Clone + Send + Sync + 'static> Value for V {}

/// How a call starts.
pub enum Begun<R, M> {
    /// Memory had the result.
    Hit(R),
    /// It did not.
    Miss(M),
}

/// A call that memory could not answer. Boxed, to keep recursive frames and futures small.
pub struct Miss<S>(Option<Box<Call>>, PhantomData<S>);

/// A [`Miss`] of an async function.
pub struct AsyncMiss<S>(Pending, PhantomData<S>);

enum Pending {
    Keyed(Option<Box<Call>>),
    /// The key names files, which must not be read on the executor.
    Unread(Box<Unread>),
}

impl From<Option<Box<Call>>> for Pending {
    fn from(call: Option<Box<Call>>) -> Self {
        Self::Keyed(call)
    }
}

struct Unread {
    shared: Arc<Shared>,
    function: &'static Function,
    writer: KeyWriter,
    scope: Option<Scope>,
}

/// The attribute's options that need no closure.
pub struct Keeping<V> {
    /// How long a result lasts.
    pub ttl: Option<Duration>,
    /// Present for `persist`.
    pub codec: Option<Codec<V>>,
}

/// Adds one argument to a key.
#[inline]
pub fn key_part<T: CacheKey + ?Sized>(writer: &mut KeyWriter, part: &T) {
    writer.part(part);
}

/// The default of the `size` option.
#[inline]
pub fn measure<S: Shape<Value: CacheSize>>(_shape: S) -> fn(&S::Value) -> usize {
    CacheSize::cache_size
}

/// The codec of a `persist` function.
#[must_use]
pub fn codec<S: Shape<Value: Serialize + DeserializeOwned + Send + Sync + 'static>>(
    _shape: S,
) -> Option<Codec<S::Value>> {
    Some(Codec::new())
}

/// Names a value's type without holding the value.
#[inline]
pub fn type_of<T>(_value: &T) -> PhantomData<T> {
    PhantomData
}

/// Keys a call and looks in memory.
#[inline]
pub fn begin<S: Shape<Value: Value>>(
    _shape: S,
    cache: &Cache,
    instance: &'static Instance,
    write_key: impl FnOnce(&mut KeyWriter),
) -> Begun<S::Return, Miss<S>> {
    match look(
        cache.shared(),
        instance.function,
        write_key,
        Call::route_written,
    ) {
        Some(Begun::Hit(value)) => Begun::Hit(S::join(value)),
        Some(Begun::Miss(call)) => Begun::Miss(Miss(call, PhantomData)),
        None => Begun::Miss(Miss(None, PhantomData)),
    }
}

/// [`begin`] for an async function. It borrows nothing past its return.
#[inline]
pub fn begin_async<S: Shape<Value: Value>>(
    _shape: S,
    cache: &Cache,
    instance: &'static Instance,
    write_key: impl FnOnce(&mut KeyWriter),
) -> Begun<S::Return, AsyncMiss<S>> {
    match look(cache.shared(), instance.function, write_key, route_async) {
        Some(Begun::Hit(value)) => Begun::Hit(S::join(value)),
        Some(Begun::Miss(pending)) => Begun::Miss(AsyncMiss(pending, PhantomData)),
        None => Begun::Miss(AsyncMiss(Pending::Keyed(None), PhantomData)),
    }
}

/// The hit path. `route` takes long keys and calls in a scope; `None` means to run the body uncached.
#[inline(always)]
fn look<V: Value, M: From<Option<Box<Call>>>>(
    shared: &Arc<Shared>,
    function: &'static Function,
    write_key: impl FnOnce(&mut KeyWriter),
    route: impl FnOnce(&Arc<Shared>, &'static Function, KeyWriter) -> Begun<V, M>,
) -> Option<Begun<V, M>> {
    let is_plain = Scope::is_absent();
    if !shared.is_enabled() || (!is_plain && Scope::is_bypass()) {
        return None;
    }
    let begun = guarded(|| {
        let mut writer = KeyWriter::new();
        write_key(&mut writer);
        let Some(arguments) = writer.short().filter(|_| is_plain) else {
            return route(shared, function, writer);
        };
        let begun = match shared.get(function, arguments) {
            Some(value) => Begun::Hit(value),
            None => Begun::Miss(Some(Call::of_short(shared, function, writer.short_key())).into()),
        };
        // A short key owns nothing, but its destructor would be a call.
        std::mem::forget(writer);
        begun
    });
    if begun.is_none() {
        note_panic(shared, function);
    }
    begun
}

#[cold]
fn note_panic(shared: &Shared, function: &'static Function) {
    shared.note_miss(function, || {
        "keying it, or cloning its result, panicked".to_owned()
    });
}

#[inline(never)]
fn route_async<V: Value>(
    shared: &Arc<Shared>,
    function: &'static Function,
    writer: KeyWriter,
) -> Begun<V, Pending> {
    if writer.reads_files() {
        let unread = Unread {
            shared: Arc::clone(shared),
            function,
            writer,
            scope: Scope::current(),
        };
        return Begun::Miss(Pending::Unread(Box::new(unread)));
    }
    let routed: Routed<V> = Call::route_written(shared, function, writer);
    match routed {
        Begun::Hit(value) => Begun::Hit(value),
        Begun::Miss(call) => Begun::Miss(Pending::Keyed(call)),
    }
}
