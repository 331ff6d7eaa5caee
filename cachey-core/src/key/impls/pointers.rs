//! Pointers and cells, which are keyed as what they hold.
//!
//! Locks and atomics are left out: another thread could change one between the key and the body,
//! and the result would be stored under the wrong value.

use std::borrow::Cow;
use std::cell::{Cell, LazyCell, OnceCell, Ref, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, RwLockReadGuard};

use crate::key::number::Number;
use crate::key::{CacheKey, KeyWriter};

macro_rules! as_target {
    ($([$($generics:tt)*] $pointer:ty),* $(,)?) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> CacheKey for $pointer {
            #[inline]
            fn write_key(&self, key: &mut KeyWriter) {
                if key.descend() {
                    CacheKey::write_key(&**self, key);
                    key.ascend();
                }
            }

            #[inline]
            fn __as_number(&self) -> Option<Number> {
                CacheKey::__as_number(&**self)
            }
        }
    )*};
}

// Not `&mut T`, nor a guard that can write: a hit would silently skip the body's changes.
as_target! {
    [T: CacheKey + ?Sized] &T,
    [T: CacheKey + ?Sized] Box<T>,
    [T: CacheKey + ToOwned + ?Sized] Cow<'_, T>,
    [P: CacheKey + Deref<Target: CacheKey>] Pin<P>,
    [T: CacheKey + ?Sized] ManuallyDrop<T>,
    [T: CacheKey + ?Sized] Ref<'_, T>,
    [T: CacheKey + ?Sized] RwLockReadGuard<'_, T>,
    [T: CacheKey, F: FnOnce() -> T] LazyCell<T, F>,
    [T: CacheKey, F: FnOnce() -> T] LazyLock<T, F>,
}

macro_rules! counted {
    ($($pointer:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: CacheKey + ?Sized> CacheKey for $pointer<T> {
            #[inline]
            fn write_key(&self, key: &mut KeyWriter) {
                let write = |key: &mut KeyWriter| T::write_key(self, key);
                if Self::strong_count(self) > 1 { key.shared(write) } else { key.unshared(write) }
            }

            #[inline]
            fn __as_number(&self) -> Option<Number> {
                T::__as_number(self)
            }
        }
    )*};
}

counted!(Rc Arc);

#[diagnostic::do_not_recommend]
impl<T: CacheKey + Copy> CacheKey for Cell<T> {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        key.add_cells(1);
        self.get().write_key(key);
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey + ?Sized> CacheKey for RefCell<T> {
    fn write_key(&self, key: &mut KeyWriter) {
        key.add_cells(1);
        match self.try_borrow() {
            Ok(value) => T::write_key(&value, key),
            Err(_) => key.uncacheable(),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: CacheKey> CacheKey for OnceCell<T> {
    fn write_key(&self, key: &mut KeyWriter) {
        key.add_cells(1);
        self.get().write_key(key);
    }
}
