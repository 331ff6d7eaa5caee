//! How a call starts: keying it and looking in memory.

use std::marker::PhantomData;
use std::sync::Arc;

use super::callers::Callers;
use super::pending::{Miss, Pending};
use super::shape::{Shape, Value};
use super::site::Instance;
use crate::Tier;
use crate::cache::{Cache, Function, Shared};
use crate::context;
use crate::guarded::guarded;
use crate::key::{KeyWriter, Tiny};
use crate::memory::Unfound;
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
    move |writer| {
        if let Some(write_key) = write_key.take() {
            write_key(writer);
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn look<S: Shape<Value: Value>>(
    shared: &Arc<Shared>,
    function: &'static Function,
    mut write_key: impl FnMut(&mut KeyWriter),
) -> Begun<S::Return, Pending<S>> {
    let is_direct = (shared.is_enabled() && context::has_noted(shared.callee(function)))
        || note_call(shared, function);
    if !is_direct && !Miss::is_needed(shared, function) {
        return Begun::Miss(Pending(None, PhantomData));
    }
    let begun = guarded(|| {
        let mut writer = KeyWriter::new();
        write_key(&mut writer);
        // For a few numbers this is settled at compile time, and the writer never reaches the stack.
        if let Some(key) = writer.tiny() {
            std::mem::forget(writer);
            return match get(shared, function, key.padded(), is_direct) {
                Ok(value) => Begun::Hit(value),
                Err(why) => Begun::Miss(miss_tiny(shared, function, key.moved(), why)),
            };
        }
        let begun = get_or_miss(shared, function, &mut writer, is_direct);
        // It owns nothing now, but its destructor would be a call.
        std::mem::forget(writer);
        begun
    });
    match begun {
        Some(Begun::Hit(value)) => Begun::Hit(S::join(value)),
        Some(Begun::Miss(miss)) => Begun::Miss(Pending(Some(miss), PhantomData)),
        None => Begun::Miss(Pending(Some(miss_unkeyed(shared, function)), PhantomData)),
    }
}

/// For a longer key, compiled once for each type. It leaves `writer` owning nothing.
#[inline(never)]
fn get_or_miss<V: Value>(
    shared: &Arc<Shared>,
    function: &'static Function,
    writer: &mut KeyWriter,
    is_direct: bool,
) -> Begun<V, Box<Miss>> {
    let arguments = writer.plain().ok_or(Unfound::Unsure);
    match arguments.and_then(|arguments| get(shared, function, arguments, is_direct)) {
        Ok(value) => {
            writer.recycle();
            Begun::Hit(value)
        }
        Err(why) => Begun::Miss(miss(shared, function, writer, why)),
    }
}

/// The lookup. It takes an entry if its record can be judged without a file, and passes that on to
/// the callers.
#[cfg_attr(not(debug_assertions), inline(always))]
fn get<V: Value>(
    shared: &Shared,
    function: &'static Function,
    arguments: &[u8],
    is_direct: bool,
) -> Result<V, Unfound> {
    is_direct.then_some(()).ok_or(Unfound::Unsure)?;
    let (value, cost) = shared.memory.try_get(function.slot(arguments), |record| {
        record.take_hit(&shared.clock)
            && (!context::is_followed() || note_record(shared, function, record))
    })?;
    shared.emit_hit(function, Tier::Memory, cost);
    Ok(value)
}

/// Whether the call may take the hit path, once its callers know of it.
#[inline(never)]
fn note_call(shared: &Shared, function: &'static Function) -> bool {
    shared.is_enabled() && Callers::of(shared, function).note_function()
}

#[inline(never)]
fn note_record(shared: &Shared, function: &'static Function, record: &Record) -> bool {
    Callers::of(shared, function).note_result(&[], Some(record), false);
    true
}

#[inline(never)]
fn miss(
    shared: &Arc<Shared>,
    function: &'static Function,
    writer: &mut KeyWriter,
    why: Unfound,
) -> Box<Miss> {
    if why == Unfound::Absent && writer.is_short() && !function.is_explained() {
        return Miss::absent(shared, function, || writer.short_key());
    }
    Miss::new(
        shared,
        function,
        std::mem::replace(writer, KeyWriter::new()),
    )
}

#[inline(never)]
fn miss_tiny(
    shared: &Arc<Shared>,
    function: &'static Function,
    key: Tiny,
    why: Unfound,
) -> Box<Miss> {
    if why == Unfound::Absent && !function.is_explained() {
        return Miss::absent(shared, function, || key.into_key());
    }
    miss(shared, function, &mut KeyWriter::from_tiny(key), why)
}

/// For a key that panicked.
#[cold]
fn miss_unkeyed(shared: &Arc<Shared>, function: &'static Function) -> Box<Miss> {
    let mut writer = KeyWriter::new();
    writer.uncacheable();
    miss(shared, function, &mut writer, Unfound::Unsure)
}
