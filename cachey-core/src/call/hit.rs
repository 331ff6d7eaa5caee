//! How a call starts: keying it and looking in memory.

use std::marker::PhantomData;
use std::sync::Arc;

use super::miss::{Miss, Value};
use super::shape::Shape;
use super::site::Instance;
use crate::cache::{Cache, Function, Shared};
use crate::context::{self, Scope};
use crate::guarded::guarded;
use crate::key::KeyWriter;

/// How a call starts.
pub enum Begun<R, M> {
    /// Memory had the result.
    Hit(R),
    /// It did not, or could not tell at once.
    Miss(M),
}

/// A call that has yet to get its result. Boxed, to keep recursive frames and futures small. With
/// no miss inside, it just runs the body.
pub struct Pending<S>(pub(super) Option<Box<Miss>>, pub(super) PhantomData<S>);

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
    let is_plain = !context::is_scoped();
    if !shared.is_enabled() || (!is_plain && is_bypassed()) {
        return Begun::Miss(Pending(None, PhantomData));
    }
    let begun = guarded(|| {
        let mut writer = KeyWriter::new();
        write_key(&mut writer);
        let Some(arguments) = writer.short().filter(|_| is_plain) else {
            return Begun::Miss(defer(shared, function, writer));
        };
        let begun = match shared.get(function, arguments) {
            Some(value) => Begun::Hit(value),
            None => Begun::Miss(Miss::after_lookup(shared, function, writer.short_key())),
        };
        // A short key owns nothing, but its destructor would be a call.
        std::mem::forget(writer);
        begun
    });
    match begun {
        Some(Begun::Hit(value)) => Begun::Hit(S::join(value)),
        Some(Begun::Miss(miss)) => Begun::Miss(Pending(Some(miss), PhantomData)),
        None => Begun::Miss(Pending(after_panic(shared, function), PhantomData)),
    }
}

#[cold]
fn is_bypassed() -> bool {
    matches!(context::scope(), Some(Scope::Bypass))
}

/// Leaves a long key, or a call in a scope, to the miss.
#[inline(never)]
fn defer(shared: &Arc<Shared>, function: &'static Function, writer: KeyWriter) -> Box<Miss> {
    Miss::unkeyed(shared, function, writer, context::scope())
}

#[cold]
fn after_panic(shared: &Shared, function: &'static Function) -> Option<Box<Miss>> {
    shared.note_miss(function, || {
        "keying it, or cloning its result, panicked".to_owned()
    });
    None
}
