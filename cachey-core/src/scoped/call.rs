//! One call of a scoped function, as generated code makes it.

use std::cell::RefCell;
use std::hash::Hash;
use std::ops::Range;
use std::rc::Rc;

use super::content::{Collected, Content};
use super::identity::Identity;
use super::places::Anchors;
use super::session::{Began, Scope};
use super::table::{Key, Table};
use crate::call::{Shape, survey};
use crate::context;
use crate::guarded::guarded;
use crate::key::{CacheKey, Fingerprint, KeyWriter};

/// Lives in the function's frame, at every level of a recursion, so it is small.
///
/// `K` is what the table holds of the arguments beside their `Content`, and `SKIPPED` counts
/// those that are skipped or replaced.
pub struct Call<S: Shape, K, const SKIPPED: usize> {
    /// Dropped first, so that a table's last owner is its session.
    scope: Option<Held<K, S::Value, SKIPPED>>,
    /// Present while a result is wanted.
    key: Option<Key<K>>,
    /// How many cells its key holds.
    cells: u32,
    began: Ending,
}

type Held<K, V, const SKIPPED: usize> = Rc<Scope<Table<K, V>, SKIPPED>>;

struct Ending(Option<Began>);

impl Drop for Ending {
    #[inline]
    fn drop(&mut self) {
        if let Some(began) = self.0 {
            began.end();
        }
    }
}

/// Copies of the arguments that hold cells, and their fingerprint before the body ran.
type Watch<T> = Option<Box<(T, Fingerprint)>>;

/// Has a body's closure inferred as `FnOnce`, so that it can be called with no frame in between.
#[inline]
pub fn body<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

impl<S, K, const SKIPPED: usize> Call<S, K, SKIPPED>
where
    S: Shape<Value: Clone + 'static>,
    K: Eq + Hash + 'static,
{
    /// One that has not looked yet.
    #[inline]
    pub fn new(_shape: S) -> Self {
        Self {
            scope: None,
            key: None,
            cells: 0,
            began: Ending(None),
        }
    }

    /// Looks for the result. `search` calls [`enter`](Self::enter), and then one of the lookups.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn find(
        &mut self,
        search: impl FnOnce(&mut Self) -> Option<S::Value>,
    ) -> Option<S::Return> {
        let found = guarded(
            #[cfg_attr(not(debug_assertions), inline(always))]
            || search(self),
        );
        found?.map(S::join)
    }

    /// Chooses the table. The type of `_function`, a closure declared in the function, differs with
    /// `Self` and every generic argument. `anchors` gives the memory that cannot change in this call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn enter<F: FnOnce() + 'static, const ANCHORS: usize>(
        &mut self,
        _function: F,
        skipped: [Identity; SKIPPED],
        anchors: impl FnOnce() -> [Range<usize>; ANCHORS],
    ) {
        let scope = match Scope::recent::<F>(&skipped) {
            Some(scope) => scope,
            None => {
                let (scope, began) = Scope::find::<F>(skipped, &anchors(), Table::new);
                self.began.0 = began;
                scope
            }
        };
        self.scope = Some(scope);
    }

    /// Keys the call, and asks its table.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn look<'a>(
        &mut self,
        key: impl FnOnce(&Anchors, &mut Content<'_, 'a>) -> K,
    ) -> Option<S::Value> {
        let found;
        (found, self.cells) = look_keyed(self.scope.as_ref()?, key);
        found.map_err(|key| self.key = key).ok()
    }

    /// The same for a key of slices, which is most likely short. Inlined, the way to key them by
    /// content would take the usual way's registers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn look_by_place<'a>(
        &mut self,
        key: impl Fn(&Anchors, &mut Content<'_, 'a>) -> K,
    ) -> Option<S::Value> {
        let (scope, mut trial) = (self.scope.as_ref()?, Content::new(None));
        let bits = key(&scope.anchors, &mut trial);
        let found;
        (found, self.cells) = match trial.is_absent() {
            true => (look(&scope.table, bits, &[]), 0),
            false => look_keyed_apart(scope, key),
        };
        found.map_err(|key| self.key = key).ok()
    }

    /// Before the body. One that changes a cell in its key must run each time, or the change is lost.
    #[inline]
    pub fn watch<T: CacheKey>(&mut self, copies: impl FnOnce() -> T) -> Watch<T> {
        if self.cells == 0 {
            return None;
        }
        let copies = copies();
        let (before, cells) = survey(&copies)?;
        (cells.count >= self.cells).then(|| Box::new((copies, before)))
    }

    /// After the body. Lets the result be kept if the cells are as they were.
    #[inline]
    pub fn compare<T: CacheKey>(&mut self, watch: Watch<T>) {
        if watch.is_some_and(|it| survey(&it.0).is_some_and(|(after, _)| after == it.1)) {
            self.cells = 0;
        }
    }

    /// Puts what the body returned in the table.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn keep(&mut self, returned: &S::Return, cache_if: impl FnOnce(&S::Value) -> bool) {
        let (Some(key), Some(scope)) = (self.key.take(), &self.scope) else {
            return;
        };
        let value = S::stored(returned).filter(|_| self.cells == 0);
        let value = value.and_then(|value| guarded(|| cache_if(value).then(|| value.clone()))?);
        if let Ok(mut table) = scope.table.try_borrow_mut() {
            match value {
                Some(value) => table.insert(key, value),
                None => table.release(&key),
            }
        }
    }
}

/// The result, or else the key to keep one under, if there is one.
type Found<K, V> = Result<V, Option<Key<K>>>;

/// The table is in use if a result's `Clone` or `Drop` has made this call.
#[cfg_attr(not(debug_assertions), inline(always))]
fn look<K: Eq + Hash, V: Clone>(
    table: &RefCell<Table<K, V>>,
    bits: K,
    content: &[u8],
) -> Found<K, V> {
    let mut table = table.try_borrow_mut().map_err(|_| None)?;
    table.get(bits, content).cloned().map_err(Some)
}

/// Gives the number of cells in the key too.
#[cfg_attr(not(debug_assertions), inline(always))]
fn look_keyed<'a, K: Eq + Hash, V: Clone, const SKIPPED: usize>(
    scope: &Scope<Table<K, V>, SKIPPED>,
    key: impl FnOnce(&Anchors, &mut Content<'_, 'a>) -> K,
) -> (Found<K, V>, u32) {
    let mut writer = None;
    let mut content = Content::new(Some(&mut writer));
    let bits = key(&scope.anchors, &mut content);
    match content.collected() {
        Collected::Bytes(bytes) => (look(&scope.table, bits, bytes), 0),
        Collected::Written(writer) => look_written(&scope.table, bits, writer),
    }
}

#[inline(never)]
fn look_keyed_apart<'a, K: Eq + Hash, V: Clone, const SKIPPED: usize>(
    scope: &Scope<Table<K, V>, SKIPPED>,
    key: impl FnOnce(&Anchors, &mut Content<'_, 'a>) -> K,
) -> (Found<K, V>, u32) {
    look_keyed(scope, key)
}

#[inline(never)]
fn look_written<K: Eq + Hash, V: Clone>(
    table: &RefCell<Table<K, V>>,
    bits: K,
    writer: &mut KeyWriter,
) -> (Found<K, V>, u32) {
    if let Some(content) = writer.plain() {
        let found = look(table, bits, content);
        writer.recycle();
        return (found, 0);
    }
    let cells = writer.cells().count;
    let key = std::mem::replace(writer, KeyWriter::new()).finish(None);
    if key.reads_files() {
        context::reads().inspect(|reads| reads.add_files(key.files()));
    }
    match key.is_cacheable() {
        true => (look(table, bits, key.bytes()), cells),
        false => (Err(None), cells),
    }
}
