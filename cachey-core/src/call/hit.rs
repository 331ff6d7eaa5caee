//! How a call starts: keying it and looking in memory.

use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;

use super::callers::Callers;
use super::miss::Call;
use super::pending::{Miss, Pending};
use super::shape::{Shape, Value};
use super::site::Instance;
use crate::Tier;
use crate::cache::{Cache, Function, Shared};
use crate::context::{self, Context, Scope, Watcher};
use crate::guarded::guarded;
use crate::key::{KeyWriter, Tiny};
use crate::memory::Unfound::{self, Absent, Unsure};
use crate::record::Record;

/// How a call starts.
pub enum Begun<R, M> {
    /// Memory had the result.
    Hit(R),
    /// It did not, or could not tell at once.
    Miss(M),
}

/// Keys a call and looks in memory. It borrows nothing past its return.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn begin<S: Shape<Value: Value>>(
    _shape: S,
    cache: &Cache,
    instance: &'static Instance,
    write_key: impl FnMut(&mut KeyWriter),
) -> Begun<S::Return, Pending<S>> {
    // An unoptimised build compiles one lookup for each type, and not one for each function.
    #[cfg(debug_assertions)]
    let write_key: &mut dyn FnMut(&mut KeyWriter) = &mut { write_key };
    look(cache.shared(), instance.function, write_key)
}

/// Lets `begin` take a key whose expressions consume something.
pub fn once(write_key: impl FnOnce(&mut KeyWriter)) -> impl FnMut(&mut KeyWriter) {
    let mut write_key = Some(write_key);
    move |writer| write_key.take().map_or((), |write_key| write_key(writer))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn look<S: Shape<Value: Value>>(
    shared: &Arc<Shared>,
    function: &'static Function,
    mut write_key: impl FnMut(&mut KeyWriter),
) -> Begun<S::Return, Pending<S>> {
    // Read once, since every atomic operation would have it read again.
    let (handle, shared) = (shared, &**shared);
    let is_direct = (shared.is_enabled() && context::has_noted(shared.callee(function)))
        || note_call(shared, function);
    if !is_direct && !is_miss_needed(handle, function) {
        return Begun::Miss(Pending(None, PhantomData));
    }
    let outcome = guarded(|| {
        let mut writer = KeyWriter::new();
        write_key(&mut writer);
        // For a few numbers this is settled at compile time, and the writer never reaches the stack.
        let outcome = match writer.tiny() {
            Some(key) => match try_get(shared, function, is_direct.then_some(key.padded())) {
                Ok(value) => Ok(value),
                Err(why) => Err(miss_tiny(handle, function, key.moved(), why)),
            },
            None => get_or_miss(handle, function, &mut writer, is_direct),
        };
        // It owns nothing now, but its destructor would be a call.
        mem::forget(writer);
        outcome
    });
    // The key or the value's `Clone` may have panicked.
    match outcome.unwrap_or_else(|| Err(miss_unkeyed(handle, function))) {
        Ok(value) => Begun::Hit(S::join(value)),
        Err(miss) => Begun::Miss(Pending(Some(miss), PhantomData)),
    }
}

/// For a longer key, compiled once for each type. It leaves `writer` owning nothing.
#[inline(never)]
fn get_or_miss<V: Value>(
    shared: &Arc<Shared>,
    function: &'static Function,
    writer: &mut KeyWriter,
    is_direct: bool,
) -> Result<V, Box<Miss>> {
    match try_get(shared, function, writer.plain().filter(|_| is_direct)) {
        Ok(value) => {
            writer.recycle();
            Ok(value)
        }
        Err(why) => Err(miss(shared, function, writer, why)),
    }
}

/// Takes a result if its record can be judged without a file, and passes that on to the callers.
#[cfg_attr(not(debug_assertions), inline(always))]
fn try_get<V: Value>(
    shared: &Shared,
    function: &'static Function,
    key: Option<&[u8]>,
) -> Result<V, Unfound> {
    let accept = |record: &Record| take_record(shared, function, record);
    let slot = function.slot(key.ok_or(Unsure)?);
    let (value, cost) = shared.memory.try_get(slot, accept)?;
    shared.emit_hit(function, Tier::Memory, cost);
    Ok(value)
}

#[inline(never)]
fn take_record(shared: &Shared, function: &'static Function, record: &Record) -> bool {
    let is_taken = record.take_hit(&shared.clock);
    if is_taken && context::is_followed() {
        Callers::of(shared, function).note_result(&[], Some(record), false);
    }
    is_taken
}

/// Whether the call may take the hit path, once its callers know of it.
#[cold]
fn note_call(shared: &Shared, function: &'static Function) -> bool {
    shared.is_enabled() && Callers::of(shared, function).note_function()
}

/// A call that uses no cache needs a miss only if someone is to hear of it.
#[cold]
fn is_miss_needed(shared: &Arc<Shared>, function: &'static Function) -> bool {
    let shared = shared.active();
    !matches!(shared.scope(context::scope()), Some(Scope::Bypass))
        || Callers::of(&shared, function).exist()
        || Context::with(|context| context.watcher.as_ref().is_some_and(|it| it.is_waiting()))
}

#[cold]
#[inline(never)]
fn miss_tiny(
    cache: &Arc<Shared>,
    function: &'static Function,
    key: Tiny,
    why: Unfound,
) -> Box<Miss> {
    match why == Absent && !function.is_explained() {
        true => Miss::of(|| Call::absent(cache, function, key.into_key())),
        false => miss(cache, function, &mut KeyWriter::from_tiny(key), why),
    }
}

/// Inlined, its writer would take room at each level of a recursion.
#[cold]
#[inline(never)]
fn miss_unkeyed(shared: &Arc<Shared>, function: &'static Function) -> Box<Miss> {
    miss(shared, function, &mut KeyWriter::failed(), Unsure)
}

/// It leaves `writer` owning nothing.
#[inline(never)]
fn miss(
    shared: &Arc<Shared>,
    function: &'static Function,
    writer: &mut KeyWriter,
    why: Unfound,
) -> Box<Miss> {
    if why == Absent && writer.is_short() && !function.is_explained() {
        return Miss::of(|| Call::absent(shared, function, writer.short_key()));
    }
    let mut call = Call::unkeyed(shared, function, mem::replace(writer, KeyWriter::new()));
    if let Some(watcher) = Watcher::take() {
        call.notes().watcher = Some(watcher);
    }
    Miss::of(|| call)
}
