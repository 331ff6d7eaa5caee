//! A result that all its readers share.
//!
//! `get` lends an `Arc<Result<T, E>>` and `try_get` an `Arc<T>`, and one `T` cannot lie in both.
//! It lies in the one that was last asked for, and moves when nobody else holds that.

use std::any::Any;
use std::mem;
use std::sync::{Arc, OnceLock};

use super::error::TaskError;
use super::probe::Abilities;
use crate::key::Fingerprint;
use crate::sync::Mutex;

type AnyValue = Arc<dyn Any + Send + Sync>;

/// A [`Product`] of the type that its task names.
pub(super) type AnyProduct = Arc<dyn Any + Send + Sync>;

pub(super) struct Product<R> {
    /// The only user code that runs under this lock is what digests the value.
    form: Mutex<Form<R>>,
    digest: OnceLock<Option<Box<Fingerprint>>>,
    pub(super) abilities: Abilities<R>,
}

enum Form<R> {
    Whole(Arc<R>),
    /// The `T` of an `Ok`, and how to put it back if nobody else holds it.
    Bare(AnyValue, fn(AnyValue) -> Result<R, AnyValue>),
    Moving,
}

impl<R: Send + Sync + 'static> Product<R> {
    /// What is allocated around an `R`: this, and the counts of two `Arc`s.
    pub(super) const OVERHEAD: usize = size_of::<Self>() + 4 * size_of::<usize>();

    pub(super) fn share(result: R, abilities: Abilities<R>) -> AnyProduct {
        Arc::new(Self {
            form: Mutex::new(Form::Whole(Arc::new(result))),
            digest: OnceLock::new(),
            abilities,
        })
    }

    pub(super) fn of(product: &AnyProduct) -> &Self {
        product
            .downcast_ref()
            .expect("a function's instance has one result type")
    }

    /// `None` while the bare value is lent out and cannot be cloned.
    pub(super) fn whole(&self) -> Option<Arc<R>> {
        let mut form = self.form.lock();
        if let Form::Whole(whole) = &*form {
            return Some(Arc::clone(whole));
        }
        let Form::Bare(bare, rejoin) = mem::replace(&mut *form, Form::Moving) else {
            unreachable!("a value moves only under the lock");
        };
        match rejoin(bare) {
            Ok(result) => {
                let whole = Arc::new(result);
                *form = Form::Whole(Arc::clone(&whole));
                Some(whole)
            }
            Err(lent) => {
                *form = Form::Bare(Arc::clone(&lent), rejoin);
                drop(form);
                let whole = Arc::new(self.abilities.copy(&*lent)?);
                self.set(Form::Whole(Arc::clone(&whole)));
                Some(whole)
            }
        }
    }

    /// Digests the stored part once, where it lies. Holding it instead would make a reader that
    /// wants its other form copy it.
    pub(super) fn digest<V: Send + Sync + 'static>(
        &self,
        stored: fn(&R) -> Option<&V>,
        digest: impl FnOnce(&(dyn Any + Send + Sync)) -> Option<Fingerprint>,
    ) -> Option<Fingerprint> {
        let compute = || match &*self.form.lock() {
            Form::Whole(whole) => digest(stored(whole)?),
            Form::Bare(bare, _) => digest(bare.downcast_ref::<V>()?),
            Form::Moving => None,
        };
        self.digest
            .get_or_init(|| compute().map(Box::new))
            .as_deref()
            .copied()
    }

    /// Keeps `second`'s value from now on, so that later readers need no third.
    pub(super) fn take_over(&self, second: &Self) {
        let form = mem::replace(&mut *second.form.lock(), Form::Moving);
        self.set(form);
    }

    fn set(&self, form: Form<R>) {
        let earlier = mem::replace(&mut *self.form.lock(), form);
        drop(earlier);
    }
}

impl<T: Send + Sync + 'static, E: Send + Sync + 'static> Product<Result<T, E>> {
    /// `None` while the whole is lent out and its value cannot be cloned.
    pub(super) fn split(&self) -> Option<Result<Arc<T>, TaskError<E>>> {
        let mut form = self.form.lock();
        let whole = match &*form {
            Form::Bare(bare, _) => return Arc::clone(bare).downcast().ok().map(Ok),
            Form::Whole(whole) => Arc::clone(whole),
            Form::Moving => unreachable!("a value moves only under the lock"),
        };
        if whole.is_err() {
            drop(form);
            return Some(Err(TaskError::new(whole, self.abilities.inspect)));
        }
        *form = Form::Moving;
        match Arc::try_unwrap(whole) {
            Ok(result) => {
                let bare = Arc::new(result.ok()?);
                *form = Self::bare(&bare);
                Some(Ok(bare))
            }
            Err(lent) => {
                *form = Form::Whole(Arc::clone(&lent));
                drop(form);
                let bare = Arc::new(self.abilities.copy((*lent).as_ref().ok()?)?.ok()?);
                self.set(Self::bare(&bare));
                Some(Ok(bare))
            }
        }
    }

    fn bare(value: &Arc<T>) -> Form<Result<T, E>> {
        Form::Bare(Arc::<T>::clone(value), |bare| {
            match Arc::try_unwrap(bare.downcast::<T>()?) {
                Ok(value) => Ok(Ok(value)),
                Err(lent) => Err(lent),
            }
        })
    }
}
