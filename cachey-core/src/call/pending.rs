//! A call between its lookup and its result.

use std::marker::PhantomData;

use super::miss::{Miss, Shortcut};

/// A call that has yet to get its result.
pub struct Pending<S>(pub(super) Way, pub(super) PhantomData<fn() -> S>);

/// How it goes on. Boxed, to keep recursive frames and futures small.
#[derive(Default)]
pub(super) enum Way {
    /// It just runs the body.
    #[default]
    Uncached,
    Short(Box<Shortcut>),
    Full(Box<Miss>),
}

impl Way {
    /// Leaves any shortcut.
    #[inline]
    pub(super) fn miss(&mut self) -> Option<&mut Miss> {
        if let Self::Short(_) = self {
            self.leave_shortcut();
        }
        match self {
            Self::Full(miss) => Some(miss),
            _ => None,
        }
    }

    pub(super) fn take(&mut self) -> Option<Box<Miss>> {
        match std::mem::take(self) {
            Self::Uncached => None,
            Self::Short(mut shortcut) => Some(shortcut.hand_over()),
            Self::Full(miss) => Some(miss),
        }
    }

    pub(super) fn put(&mut self, miss: Box<Miss>) -> &mut Miss {
        *self = Self::Full(miss);
        self.miss().expect("it was just put there")
    }

    #[inline(never)]
    fn leave_shortcut(&mut self) {
        *self = self.take().map_or(Self::Uncached, Self::Full);
    }
}
