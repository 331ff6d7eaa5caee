//! The table's atomics and locks: the crate's, or `loom`'s under `--cfg cachey_loom`.

#[cfg(cachey_loom)]
pub(super) use loom::{sync::atomic, thread};

#[cfg(not(cachey_loom))]
pub(super) use crate::sync::{Mutex, atomic, thread};

/// Atomics that `loom` does not see. It tries every stale value of every load, so its models would
/// never finish if they had all six words of a cell. Four are enough to show a torn copy.
pub(super) use crate::sync::atomic as unmodelled;

#[cfg(cachey_loom)]
#[derive(Default)]
pub(super) struct Mutex<T>(loom::sync::Mutex<T>);

#[cfg(cachey_loom)]
impl<T> Mutex<T> {
    pub(super) fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// Runs an atomic write that has this ordering. `loom` takes `SeqCst` for `AcqRel` except in a
/// fence, so there a fence stands for it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn ordered<R>(order: atomic::Ordering, write: impl FnOnce(atomic::Ordering) -> R) -> R {
    let result = write(order);
    if cfg!(cachey_loom) && order == atomic::Ordering::SeqCst {
        atomic::fence(order);
    }
    result
}

/// Has the processor fetch it, and does not wait.
#[allow(unsafe_code)]
pub(in crate::memory) fn prefetch<T>(_item: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, which changes nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch(std::ptr::from_ref(_item).cast(), 3);
    }
}

/// One turn of a wait that lasts nanoseconds, unless the other thread has lost the processor.
#[cold]
pub(in crate::memory) fn pause(turns: u32) -> u32 {
    match turns < 200 && !crate::sync::IS_MODEL {
        true => std::hint::spin_loop(),
        false => thread::yield_now(),
    }
    turns.saturating_add(1)
}

/// Memory that `loom` watches: it fails a model in which two uses, one a write, are not ordered.
#[derive(Default)]
pub(super) struct Watched(#[cfg(cachey_loom)] loom::cell::UnsafeCell<()>);

// SAFETY: the cell holds nothing, and no pointer to it is followed.
#[cfg(cachey_loom)]
#[allow(unsafe_code)]
unsafe impl Sync for Watched {}

impl Watched {
    #[inline(always)]
    pub(super) fn read(&self) {
        #[cfg(cachey_loom)]
        self.0.with(|_| ());
    }

    pub(super) fn write(&self) {
        #[cfg(cachey_loom)]
        self.0.with_mut(|_| ());
    }
}
