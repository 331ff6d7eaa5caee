//! A shared pointer whose chains drop in a loop.
//!
//! A stage owns its inputs through the user's own types, which cannot be taken apart. So the first
//! link to drop on a thread collects those that drop inside it.

use std::any::Any;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

type Last = Arc<dyn Any + Send + Sync>;

crate::sync::thread_local! {
    /// `Some` while a link is dropping. It has no destructor, so it still works for a task that
    /// another thread-local holds.
    static WAITING: ManuallyDrop<RefCell<Option<Vec<Last>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

pub(super) struct Link<T: Any + Send + Sync>(Option<Arc<T>>);

impl<T: Any + Send + Sync> Link<T> {
    pub(super) fn new(target: T) -> Self {
        Self(Some(Arc::new(target)))
    }
}

impl<T: Any + Send + Sync> Clone for Link<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Any + Send + Sync> Deref for Link<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_ref().expect("only `drop` empties a link")
    }
}

impl<T: Any + Send + Sync> Drop for Link<T> {
    fn drop(&mut self) {
        // If two threads let go together, one drops the target directly. That adds one level.
        if let Some(last) = self.0.take_if(|target| Arc::strong_count(target) == 1) {
            drop_in_turn(last);
        }
    }
}

fn drop_in_turn(last: Last) {
    let first = WAITING.with(|waiting| match &mut *waiting.borrow_mut() {
        Some(queue) => {
            queue.push(last);
            None
        }
        idle => {
            *idle = Some(Vec::new());
            Some(last)
        }
    });
    if let Some(first) = first {
        let _after_a_panic = Drain;
        drop(first);
        drain();
    }
}

fn drain() {
    while let Some(next) = WAITING.with(|waiting| waiting.borrow_mut().as_mut()?.pop()) {
        drop(next);
    }
}

struct Drain;

impl Drop for Drain {
    fn drop(&mut self) {
        drain();
        WAITING.with(|waiting| waiting.take());
    }
}
