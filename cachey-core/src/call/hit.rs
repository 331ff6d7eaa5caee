//! How a call starts: keying it and looking in memory.

use std::marker::PhantomData;
use std::sync::Arc;

use super::callers::Callers;
use super::miss::{Miss, Value};
use super::shape::Shape;
use super::site::Instance;
use crate::cache::{Cache, Function, Shared};
use crate::context::{self, Scope};
use crate::guarded::guarded;
use crate::key::KeyWriter;
use crate::record::Record;

/// How a call starts.
pub enum Begun<R, M> {
    /// Memory had the result.
    Hit(R),
    /// It did not, or could not tell at once.
    Miss(M),
}

/// A call that has yet to get its result. Boxed, to keep recursive frames and futures small. With
/// no miss inside, it just runs the body.
pub struct Pending<S>(
    pub(super) Option<Box<Miss>>,
    pub(super) PhantomData<fn() -> S>,
);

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
    if !(shared.is_enabled() && context::has_noted(shared.callee(function)))
        && !note_call(shared, function)
    {
        return Begun::Miss(Pending(
            defer(shared, function, &mut write_key),
            PhantomData,
        ));
    }
    let begun = guarded(|| {
        let mut writer = KeyWriter::new();
        write_key(&mut writer);
        let Some(arguments) = writer.short() else {
            return look_long(shared, function, writer);
        };
        let mut has_record = false;
        let accept = acceptor(shared, function, &mut has_record);
        let begun = match shared.get(function, arguments, accept) {
            Some(value) => Begun::Hit(value),
            None if function.is_explained() => {
                return Begun::Miss(Miss::unkeyed(shared, function, writer, None));
            }
            None => {
                let mut miss = Miss::after_lookup(shared, function, writer.short_key());
                if has_record {
                    miss.ask_memory();
                }
                Begun::Miss(miss)
            }
        };
        // A short key owns nothing, but its destructor would be a call.
        std::mem::forget(writer);
        begun
    });
    match begun {
        Some(Begun::Hit(value)) => Begun::Hit(S::join(value)),
        Some(Begun::Miss(miss)) => Begun::Miss(Pending(Some(miss), PhantomData)),
        None => Begun::Miss(Pending(
            defer(shared, function, &mut KeyWriter::uncacheable),
            PhantomData,
        )),
    }
}

/// For a key that has outgrown its writer, or may not be looked up as it is.
#[inline(never)]
fn look_long<V: Value>(
    shared: &Arc<Shared>,
    function: &'static Function,
    mut writer: KeyWriter,
) -> Begun<V, Box<Miss>> {
    if let Some(arguments) = writer.long()
        && let Some(value) = shared.get(function, arguments, acceptor(shared, function, &mut false))
    {
        writer.recycle();
        return Begun::Hit(value);
    }
    Begun::Miss(Miss::unkeyed(shared, function, writer, None))
}

/// Judges an entry's record, if that needs no file, and passes it on to the callers.
#[inline]
fn acceptor(
    shared: &Shared,
    function: &'static Function,
    has_record: &mut bool,
) -> impl FnOnce(&Arc<Record>) -> bool {
    move |record| {
        *has_record = true;
        record.take_hit(&shared.clock)
            && (!context::is_followed() || note_record(shared, function, record))
    }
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

/// Leaves everything to the miss. A call that uses no cache needs one only if it has callers.
#[cold]
#[inline(never)]
fn defer(
    shared: &Arc<Shared>,
    function: &'static Function,
    write_key: &mut dyn FnMut(&mut KeyWriter),
) -> Option<Box<Miss>> {
    let (shared, scope) = (shared.active(), context::scope());
    let uses_cache = shared.is_enabled() && !matches!(scope, Some(Scope::Bypass));
    if !uses_cache && !Callers::of(&shared, function).exist() {
        return None;
    }
    let mut writer = KeyWriter::new();
    if guarded(|| write_key(&mut writer)).is_none() {
        writer.uncacheable();
    }
    Some(Miss::unkeyed(&shared, function, writer, scope))
}
