//! One call of a scoped function, as generated code makes it.

use std::any::TypeId;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Range;

use super::arguments::{Content, Identity, Part};
use super::session::{Lasts, Session};
use super::table::{Key, Table};
use crate::call::{Shape, survey};
use crate::context;
use crate::guarded::guarded;
use crate::key::{CacheKey, Fingerprint, KeyWriter};

/// What a call's arguments say.
pub struct Arguments<P, const SKIPPED: usize, const ANCHORS: usize> {
    /// Its key, apart from what was written as content.
    pub parts: P,
    /// One for each argument that is not keyed as it is.
    pub skipped: [Identity; SKIPPED],
    /// The memory that cannot change until it returns.
    pub anchors: [Range<usize>; ANCHORS],
}

/// Lives in the function's frame, at every level of a recursion, so it is small.
pub struct Call<S, K, const SKIPPED: usize> {
    /// Present while a result is wanted.
    key: Option<Key<K>>,
    table: u32,
    /// How many cells its key holds.
    cells: u32,
    /// What it began, and so has to end.
    began: Option<Lasts>,
    shape: PhantomData<S>,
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
    K: Copy + Eq + Hash + 'static,
{
    const LASTS: Lasts = match SKIPPED {
        0 => Lasts::Session,
        _ => Lasts::Call,
    };

    /// One that has not looked yet.
    #[inline]
    pub fn new(_shape: S) -> Self {
        Self {
            key: None,
            table: 0,
            cells: 0,
            began: None,
            shape: PhantomData,
        }
    }

    /// Looks for the result. The type of `_function`, a closure declared in the function, differs
    /// with `Self` and every generic argument.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn find<F: FnOnce() + 'static, P: Part<Bits = K>, const ANCHORS: usize>(
        &mut self,
        _function: F,
        describe: impl FnOnce(&mut Content) -> Arguments<P, SKIPPED, ANCHORS>,
    ) -> Option<S::Return> {
        let found = guarded(
            #[cfg_attr(not(debug_assertions), inline(always))]
            || {
                let mut content = Content(None);
                let arguments = describe(&mut content);
                Session::with(
                    #[cfg_attr(not(debug_assertions), inline(always))]
                    |current| self.look(current, TypeId::of::<F>(), arguments, &mut content),
                )
            },
        );
        found?.map(S::join)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn look<P: Part<Bits = K>, const ANCHORS: usize>(
        &mut self,
        current: &mut Option<Session>,
        function: TypeId,
        arguments: Arguments<P, SKIPPED, ANCHORS>,
        content: &mut Content,
    ) -> Option<S::Value> {
        let (skipped, anchors) = (&arguments.skipped, &arguments.anchors);
        let session = match current {
            Some(session) if session.is_of_this_run() => session,
            _ => {
                self.began = Some(Lasts::Session);
                Session::open(current, anchors)
            }
        };
        let at = match session.position(Self::LASTS, function, skipped) {
            Some(at) => at,
            None => {
                self.began = self.began.or((SKIPPED > 0).then_some(Lasts::Call));
                session.add(Self::LASTS, function, skipped, anchors, |anchors| {
                    Box::new(Table::<K, S::Value>::new(anchors))
                })
            }
        };
        self.table = u32::try_from(at).ok()?;
        let table: &mut Table<K, S::Value> = session.table(Self::LASTS, at)?;
        let bits = arguments.parts.bits(&table.anchors, content);
        let Some(writer) = &mut content.0 else {
            let found = table.get_short(&bits).cloned();
            self.key = Some(Key {
                bits,
                content: 0..0,
            });
            return found;
        };
        let Some(content) = writer.plain() else {
            let (cells, key) = finish(writer)?;
            self.cells = cells;
            return self.look_long(table, bits, key.bytes());
        };
        let found = self.look_long(table, bits, content);
        writer.recycle();
        found
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn look_long(
        &mut self,
        table: &mut Table<K, S::Value>,
        bits: K,
        content: &[u8],
    ) -> Option<S::Value> {
        if let Some(value) = table.get_long(&bits, content) {
            return Some(value.clone());
        }
        let content = table.hold(content);
        self.key = Some(Key { bits, content });
        None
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
        let Some(key) = self.key.take() else {
            return;
        };
        let value = S::stored(returned).filter(|_| self.cells == 0);
        let value = value.and_then(|value| guarded(|| cache_if(value).then(|| value.clone()))?);
        Session::with(
            #[cfg_attr(not(debug_assertions), inline(always))]
            |current| {
                let table: &mut Table<K, S::Value> =
                    current.as_mut()?.table(Self::LASTS, self.table as usize)?;
                match value {
                    Some(value) => table.insert(key, value),
                    None => table.release(key.content),
                }
                Some(())
            },
        );
    }
}

/// Ends a key that is very long, or holds a cell or a file. Gives the number of cells too.
#[cold]
fn finish(writer: &mut KeyWriter) -> Option<(u32, crate::key::Key)> {
    let cells = writer.cells().count;
    let key = std::mem::replace(writer, KeyWriter::new()).finish(None);
    if key.reads_files() {
        context::reads().inspect(|reads| reads.add_files(key.files()));
    }
    key.is_cacheable().then_some((cells, key))
}

impl<S, K, const SKIPPED: usize> Drop for Call<S, K, SKIPPED> {
    #[inline]
    fn drop(&mut self) {
        if let Some(what) = self.began {
            Session::close(what);
        }
    }
}
