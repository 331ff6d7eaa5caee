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
            return match try_get(shared, function, key.padded(), is_direct) {
                Ok(value) => Begun::Hit(value),
                Err(Unfound::Absent) => Begun::Miss(miss_tiny(shared, function, key.moved())),
                Err(Unfound::Unsure) => resume_tiny(shared, function, key.moved(), is_direct),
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
    match arguments.and_then(|arguments| try_get(shared, function, arguments, is_direct)) {
        Ok(value) => {
            writer.recycle();
            Begun::Hit(value)
        }
        Err(why) => Begun::Miss(miss(shared, function, writer, why)),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn try_get<V: Value>(
    shared: &Shared,
    function: &'static Function,
    arguments: &[u8],
    is_direct: bool,
) -> Result<V, Unfound> {
    is_direct.then_some(()).ok_or(Unfound::Unsure)?;
    let accept = |record: &Arc<Record>| accept(shared, function, record);
    let (value, cost) = shared.memory.try_get(function.slot(arguments), accept)?;
    shared.emit_hit(function, Tier::Memory, cost);
    Ok(value)
}

/// After a first try that was unsure, as it is of a number with a record.
#[inline(never)]
fn resume_tiny<V: Value>(
    shared: &Arc<Shared>,
    function: &'static Function,
    key: Tiny,
    is_direct: bool,
) -> Begun<V, Box<Miss>> {
    let accept = |record: &Arc<Record>| accept(shared, function, record);
    if is_direct && let Some((value, cost)) = shared.memory.get(function.slot(key.padded()), accept)
    {
        shared.emit_hit(function, Tier::Memory, cost);
        return Begun::Hit(value);
    }
    Begun::Miss(Miss::new(shared, function, KeyWriter::from_tiny(key)))
}

/// Takes an entry if its record can be judged without a file, and passes that on to the callers.
#[cfg_attr(not(debug_assertions), inline(always))]
fn accept(shared: &Shared, function: &'static Function, record: &Record) -> bool {
    record.take_hit(&shared.clock)
        && (!context::is_followed() || note_record(shared, function, record))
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
fn miss_tiny(shared: &Arc<Shared>, function: &'static Function, key: Tiny) -> Box<Miss> {
    match function.is_explained() {
        false => Miss::absent(shared, function, || key.into_key()),
        true => Miss::new(shared, function, KeyWriter::from_tiny(key)),
    }
}

/// For a key that panicked.
#[cold]
fn miss_unkeyed(shared: &Arc<Shared>, function: &'static Function) -> Box<Miss> {
    let mut writer = KeyWriter::new();
    writer.uncacheable();
    miss(shared, function, &mut writer, Unfound::Unsure)
}
