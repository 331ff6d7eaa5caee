//! How a batch starts: keying each item and looking in memory.

use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;

use super::board::Board;
use super::results::{Answers, Results};
use crate::Tier;
use crate::cache::Cache;
use crate::call::{self, Begun, Call, Instance, Miss, Pending, Value, Whole};
use crate::context::{Source, Watcher};
use crate::guarded::guarded;
use crate::key::KeyWriter;

/// Takes the items through the hit path.
pub struct Keyer<'a, T, V> {
    cache: &'a Cache,
    instance: &'static Instance,
    items: &'a [T],
    board: Board<V>,
}

/// A batch of which memory lacked some items, or could not tell at once.
pub struct Incomplete<'a, T, R, V> {
    pub(super) items: &'a [T],
    pub(super) board: Board<V>,
    pub(super) watcher: Option<Arc<Watcher>>,
    returned: PhantomData<fn() -> R>,
}

/// `key` evaluates what all keys share, and then calls `Keyer::each`.
#[inline]
pub fn begin<'a, T, R, V>(
    _returned: PhantomData<R>,
    cache: &Cache,
    instance: &'static Instance,
    items: &'a [T],
    key: impl FnOnce(&mut Keyer<'_, T, V>),
) -> Begun<R, Incomplete<'a, T, R, V>>
where
    R: Results<Collection: Answers<T, Stored = V>>,
    V: Value,
{
    let watcher = Watcher::take();
    let mut keyer = Keyer {
        cache,
        instance,
        items,
        board: Board::new(items.len()),
    };
    if guarded(|| key(&mut keyer)).is_none() {
        keyer.leave_unkeyed();
    }
    let board = keyer.board;
    if board.has_gaps() {
        return Begun::Miss(Incomplete {
            items,
            board,
            watcher,
            returned: PhantomData,
        });
    }
    watcher.inspect(|it| it.tell(Source::Fresh(Tier::Memory)));
    Begun::Hit(R::join(Answers::gather(
        items,
        board.into_values(),
        Vec::new(),
    )))
}

impl<T, V: Value> Keyer<'_, T, V> {
    /// Looks for each item under the key that `write_key` gives it.
    #[inline]
    pub fn each(&mut self, write_key: impl Fn(&mut KeyWriter, &T)) {
        let (cache, instance) = (self.cache, self.instance);
        for item in self.items {
            let begun = call::begin(
                Whole::<V>::SHAPE,
                cache,
                instance,
                #[cfg_attr(not(debug_assertions), inline(always))]
                |writer| write_key(writer, item),
            );
            match begun {
                Begun::Hit(value) => self.board.push_hit(value),
                Begun::Miss(Pending(Some(miss), _)) => self.board.push_gap(miss.into_call()),
                // Even with no cache, the items go to the body once each, and in chunks.
                Begun::Miss(Pending(None, _)) => self.push_call(&|writer| write_key(writer, item)),
            }
        }
    }

    #[cold]
    fn leave_unkeyed(&mut self) {
        (self.board.len()..self.items.len()).for_each(|_| self.push_call(&KeyWriter::uncacheable));
    }

    #[cold]
    fn push_call(&mut self, write_key: &dyn Fn(&mut KeyWriter)) {
        let mut writer = KeyWriter::new();
        if guarded(|| write_key(&mut writer)).is_none() {
            writer.uncacheable();
        }
        let (shared, function) = (self.cache.shared(), self.instance.function);
        (self.board).push_gap(Call::unkeyed(shared, function, writer));
    }
}

impl Miss {
    /// For one that is not running.
    #[inline(never)]
    pub(super) fn into_call(mut self: Box<Self>) -> Call {
        let Call {
            shared, function, ..
        } = &self.call;
        let idle = Call::absent(shared, function, KeyWriter::new().short_key());
        mem::replace(&mut self.call, idle)
    }
}
