//! The few things that a miss does with a value, which are all that is compiled for each type.

use std::any::Any;
use std::sync::Arc;

use crate::guarded::{discard, guarded, has_room_for};
use crate::key::Slot;
use crate::memory::{Cost, Memory, Released, Weight};
use crate::record::Record;

/// What a cache can hold.
#[diagnostic::on_unimplemented(
    message = "a cache cannot hold `{Self}`",
    note = "a stored value is `Clone + Send + Sync + 'static`; return `Arc<T>` to share one that is large or not `Clone`"
)]
pub trait Value: Clone + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<V: Clone + Send + Sync + 'static> Value for V {}

pub(crate) type AnyValue = Box<dyn Any + Send + Sync>;

/// An `Err` that is kept under `error_ttl`, in the place of a value.
#[derive(Clone)]
pub struct SharedError(pub(crate) Arc<dyn Any + Send + Sync>);

impl SharedError {
    /// An error has no `CacheSize`, so it is charged as one with a line of text.
    pub(super) const BYTES: u64 = 256;
}

pub(super) type Accept<'a> = &'a mut dyn FnMut(&Arc<Record>) -> bool;

/// The place of a call's value. A `Clone` that panics leaves it as it was.
pub(crate) trait Output {
    /// Fills it from memory, which counts a hit.
    fn recall(&mut self, memory: &Memory, slot: Slot<'_>, accept: Accept<'_>) -> Option<Cost>;

    /// A value of its type from memory, which counts nothing.
    fn peek(&self, memory: &Memory, slot: Slot<'_>, accept: Accept<'_>)
    -> Option<(AnyValue, Cost)>;

    /// Gives `action` a second place, with a clone of `value`.
    fn with_clone_of(&self, value: &dyn Any, action: &mut dyn FnMut(&mut dyn Output));

    /// Fills it with a clone of another call's value.
    fn clone_from_any(&mut self, value: &dyn Any) -> bool;

    fn boxed_clone(&self) -> Option<AnyValue>;

    fn has_room_for_clone(&self, bytes: u64) -> bool;

    /// Gives `action` this place, and a second. If `is_wanted`, the second holds the value and this
    /// a clone, so that the cache keeps the one that was measured.
    fn split(&mut self, is_wanted: bool, action: &mut dyn FnMut(&dyn Output, &mut dyn Output));

    /// Moves the value into memory, as [`Memory::offer`] does.
    fn offer<'a>(
        &mut self,
        memory: &'a Memory,
        slot: Slot<'_>,
        weight: Weight,
        record: Option<&Arc<Record>>,
        released: &mut Released<'a>,
    ) -> bool;
}

impl<V: Value> Output for Option<V> {
    fn recall(&mut self, memory: &Memory, slot: Slot<'_>, accept: Accept<'_>) -> Option<Cost> {
        let (value, cost) = guarded(|| memory.get(slot, accept))??;
        *self = Some(value);
        Some(cost)
    }

    fn peek(
        &self,
        memory: &Memory,
        slot: Slot<'_>,
        accept: Accept<'_>,
    ) -> Option<(AnyValue, Cost)> {
        let (value, cost) = guarded(|| memory.peek::<V>(slot, accept))??;
        Some((Box::new(value), cost))
    }

    fn with_clone_of(&self, value: &dyn Any, action: &mut dyn FnMut(&mut dyn Output)) {
        let mut clone = None::<V>;
        clone.clone_from_any(value);
        action(&mut clone);
        discard(clone);
    }

    fn clone_from_any(&mut self, value: &dyn Any) -> bool {
        *self = value.downcast_ref().and_then(guarded_clone);
        self.is_some()
    }

    fn has_room_for_clone(&self, bytes: u64) -> bool {
        !std::mem::needs_drop::<V>() || usize::try_from(bytes).is_ok_and(has_room_for)
    }

    fn boxed_clone(&self) -> Option<AnyValue> {
        Some(Box::new(guarded_clone(self.as_ref()?)?))
    }

    fn split(&mut self, is_wanted: bool, action: &mut dyn FnMut(&dyn Output, &mut dyn Output)) {
        let clone = self.as_ref().filter(|_| is_wanted).and_then(guarded_clone);
        let mut original = clone.and_then(|clone| self.replace(clone));
        action(self, &mut original);
        discard(original);
    }

    fn offer<'a>(
        &mut self,
        memory: &'a Memory,
        slot: Slot<'_>,
        weight: Weight,
        record: Option<&Arc<Record>>,
        released: &mut Released<'a>,
    ) -> bool {
        memory.offer(slot, self.take(), weight, record, released)
    }
}

fn guarded_clone<V: Clone>(value: &V) -> Option<V> {
    guarded(|| value.clone())
}
