//! Pointers, cells and locks.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::rc::{self, Rc};
use std::sync::{self, Arc, Mutex, OnceLock, RwLock, TryLockError, TryLockResult};

use super::cache_size::flat;
use super::layout::counted_block;
use super::{CacheSize, Seen};

// These keep no value alive.
flat! {
    [T: ?Sized] => &T;
    [T: ?Sized] => rc::Weak<T>;
    [T: ?Sized] => sync::Weak<T>;
}

#[diagnostic::do_not_recommend]
impl<T: CacheSize + ?Sized> CacheSize for Box<T> {
    #[inline]
    fn heap_size(&self, seen: &mut Seen) -> usize {
        seen.nested(|seen| {
            T::heap_size(self, seen).saturating_add(seen.block(size_of_val::<T>(self)))
        })
    }
}

macro_rules! shared {
    ($($pointer:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: CacheSize + ?Sized> CacheSize for $pointer<T> {
            fn heap_size(&self, seen: &mut Seen) -> usize {
                // The only pointer to a block cannot be met twice.
                if Self::strong_count(self) > 1 && !seen.is_first(Self::as_ptr(self)) {
                    return 0;
                }
                seen.nested(|seen| T::heap_size(self, seen).saturating_add(seen.block(counted_block::<T>(self))))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: CacheSize + ?Sized> CacheSize for Pin<$pointer<T>> {
            fn heap_size(&self, seen: &mut Seen) -> usize {
                if !seen.is_first::<T>(&**self) {
                    return 0;
                }
                seen.nested(|seen| T::heap_size(self, seen).saturating_add(seen.block(counted_block::<T>(self))))
            }
        }
    )*};
}

shared!(Rc Arc);

#[diagnostic::do_not_recommend]
impl<T: CacheSize + ?Sized> CacheSize for Pin<Box<T>> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        seen.nested(|seen| {
            seen.block(size_of_val::<T>(self))
                .saturating_add(T::heap_size(self, seen))
        })
    }
}

#[diagnostic::do_not_recommend]
impl<T: ToOwned<Owned: CacheSize> + ?Sized> CacheSize for Cow<'_, T> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        match self {
            Self::Borrowed(_) => 0,
            Self::Owned(value) => value.heap_size(seen),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheSize + ?Sized> CacheSize for ManuallyDrop<T> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        T::heap_size(self, seen)
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheSize + Copy> CacheSize for Cell<T> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        self.get().heap_size(seen)
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheSize + ?Sized> CacheSize for RefCell<T> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        match self.try_borrow() {
            Ok(value) => T::heap_size(&value, seen),
            Err(_) => seen.give_up(),
        }
    }
}

macro_rules! set_once {
    ($($cell:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: CacheSize> CacheSize for $cell<T> {
            fn heap_size(&self, seen: &mut Seen) -> usize {
                self.get().map_or(0, |value| value.heap_size(seen))
            }
        }
    )*};
}

set_once!(OnceCell OnceLock);

#[diagnostic::do_not_recommend]
impl<T: CacheSize + ?Sized> CacheSize for Mutex<T> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        behind_lock(self.try_lock(), seen)
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheSize + ?Sized> CacheSize for RwLock<T> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        behind_lock(self.try_read(), seen)
    }
}

/// Never waits: the caller of the memoized function may be the one that holds the lock.
fn behind_lock(
    attempt: TryLockResult<impl std::ops::Deref<Target: CacheSize>>,
    seen: &mut Seen,
) -> usize {
    match attempt {
        Ok(guard) => guard.heap_size(seen),
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner().heap_size(seen),
        Err(TryLockError::WouldBlock) => seen.give_up(),
    }
}
