//! How a call starts: keying it and looking in memory.

use std::marker::PhantomData;
use std::sync::Arc;

use super::callers::Callers;
use super::miss::{Miss, Shortcut, Value};
use super::pending::{Pending, Way};
use super::shape::Shape;
use super::site::Instance;
use crate::cache::{Cache, Function, Shared};
use crate::context::{self, Scope};
use crate::guarded::guarded;
use crate::key::{KeyWriter, Tiny};
use crate::memory::{Memory, Unfound};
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
    if !is_direct && !needs_miss(shared, function) {
        return Begun::Miss(Pending(Way::Uncached, PhantomData));
    }
    let begun = guarded(|| {
        let mut writer = KeyWriter::new();
        write_key(&mut writer);
        // For a few numbers this is settled at compile time, and the writer never reaches the stack.
        if let Some(key) = writer.tiny() {
            std::mem::forget(writer);
            if !Memory::is_word::<S::Value>() {
                return look_tiny(shared, function, key, is_direct);
            }
            if !is_direct || shared.is_observed() {
                return look_tiny_apart(shared, function, key.moved(), is_direct);
            }
            return match shared.memory.guess(function.slot(key.padded())) {
                Ok(value) => Begun::Hit(value),
                Err(Unfound::Absent) => {
                    Begun::Miss(miss_tiny(shared, function, key.moved(), Some(false)))
                }
                Err(Unfound::Away) => look_further(shared, function, key.moved()),
                Err(Unfound::Unsure) => look_tiny_apart(shared, function, key.moved(), true),
            };
        }
        let begun = look_apart(shared, function, &mut writer, is_direct);
        // It owns nothing now, but its destructor would be a call.
        std::mem::forget(writer);
        begun
    });
    match begun {
        Some(Begun::Hit(value)) => Begun::Hit(S::join(value)),
        Some(Begun::Miss(way)) => Begun::Miss(Pending(way, PhantomData)),
        None => Begun::Miss(Pending(miss_unkeyed(shared, function), PhantomData)),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn look_tiny<V: Value>(
    shared: &Arc<Shared>,
    function: &'static Function,
    key: Tiny,
    is_direct: bool,
) -> Begun<V, Way> {
    let mut has_record = false;
    if is_direct && let Some(value) = get(shared, function, key.padded(), &mut has_record) {
        return Begun::Hit(value);
    }
    Begun::Miss(miss_tiny(
        shared,
        function,
        key.moved(),
        is_direct.then_some(has_record),
    ))
}

/// After a guess has failed. Out of line, it leaves the guess all the registers.
#[inline(never)]
fn look_further<V: Value>(
    shared: &Arc<Shared>,
    function: &'static Function,
    key: Tiny,
) -> Begun<V, Way> {
    match shared.memory.find_word(function.slot(key.padded())) {
        Ok(value) => Begun::Hit(value),
        Err(Unfound::Absent) => Begun::Miss(miss_tiny(shared, function, key, Some(false))),
        Err(_) => look_tiny_apart(shared, function, key, true),
    }
}

#[inline(never)]
fn look_tiny_apart<V: Value>(
    shared: &Arc<Shared>,
    function: &'static Function,
    key: Tiny,
    is_direct: bool,
) -> Begun<V, Way> {
    look_tiny(shared, function, key, is_direct)
}

/// The lookup of any key, compiled once for each type. It leaves `writer` owning nothing.
#[inline(never)]
fn look_apart<V: Value>(
    shared: &Arc<Shared>,
    function: &'static Function,
    writer: &mut KeyWriter,
    is_direct: bool,
) -> Begun<V, Way> {
    let mut has_record = false;
    if is_direct
        && let Some(arguments) = writer.plain()
        && let Some(value) = get(shared, function, arguments, &mut has_record)
    {
        writer.recycle();
        return Begun::Hit(value);
    }
    Begun::Miss(miss(
        shared,
        function,
        writer,
        is_direct.then_some(has_record),
    ))
}

/// Takes an entry if its record can be judged without a file, and passes that on to the callers.
#[cfg_attr(not(debug_assertions), inline(always))]
fn get<V: Value>(
    shared: &Shared,
    function: &'static Function,
    arguments: &[u8],
    has_record: &mut bool,
) -> Option<V> {
    shared.get(function, arguments, move |record| {
        *has_record = true;
        record.take_hit(&shared.clock)
            && (!context::is_followed() || note_record(shared, function, record))
    })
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

/// A call that uses no cache needs a miss only if it has callers.
#[cold]
fn needs_miss(shared: &Arc<Shared>, function: &'static Function) -> bool {
    let shared = shared.active();
    (shared.is_enabled() && !matches!(context::scope(), Some(Scope::Bypass)))
        || Callers::of(&shared, function).exist()
}

/// `asked` says, if memory was asked, whether it had a record that was not accepted.
#[inline(never)]
fn miss(
    shared: &Arc<Shared>,
    function: &'static Function,
    writer: &mut KeyWriter,
    asked: Option<bool>,
) -> Way {
    if asked == Some(false) && writer.is_short() && !function.is_explained() {
        return Way::Short(Shortcut::new(shared, function, || writer.short_key()));
    }
    let writer = std::mem::replace(writer, KeyWriter::new());
    Way::Full(match asked {
        Some(_) => Miss::unkeyed(shared, function, writer, None),
        None => Miss::unkeyed(&shared.active(), function, writer, context::scope()),
    })
}

#[inline(never)]
fn miss_tiny(
    shared: &Arc<Shared>,
    function: &'static Function,
    key: Tiny,
    asked: Option<bool>,
) -> Way {
    if asked == Some(false) && !function.is_explained() {
        return Way::Short(Shortcut::new(shared, function, || key.into_key()));
    }
    miss(shared, function, &mut KeyWriter::from_tiny(key), asked)
}

/// For a key that panicked.
#[cold]
fn miss_unkeyed(shared: &Arc<Shared>, function: &'static Function) -> Way {
    let mut writer = KeyWriter::new();
    writer.uncacheable();
    miss(shared, function, &mut writer, None)
}
