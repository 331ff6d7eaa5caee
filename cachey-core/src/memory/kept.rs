//! A result of any type, on its way into memory or out of it.

use std::any::{Any, TypeId};
use std::sync::Arc;

use super::entry::{ENTRY_BYTES, Entry, Identity};
use super::raw::{Boxed, Content, View};
use super::word::Kind;
use crate::policy::{Stamp, Usage};
use crate::record::Record;

/// A box's header, with the word and the rounding that allocators add.
const BOX_BYTES: u64 = 44;
/// An entry's share of the index of deadlines, whose tree nodes are about half full.
const DEADLINE_BYTES: u64 = 40;

/// What the policy needs to know of a value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weight {
    /// The value's own bytes and those that it owns. No budget admits `u64::MAX`.
    pub(crate) bytes: u64,
    /// What it took to compute.
    pub(crate) nanos: u64,
}

/// Its copies share the value. Dropping one may drop that, so hold no lock then.
#[derive(Clone)]
pub(crate) struct Kept {
    pub(super) content: Content,
    /// What it takes from the budget.
    pub(super) bytes: u64,
    pub(crate) nanos: u64,
}

pub(super) fn charge(key_len: usize, bytes: u64, record: Option<&Record>) -> u64 {
    let record = record.map_or(0, |record| {
        record.bytes() + record.expires().map_or(0, |_| DEADLINE_BYTES)
    });
    bytes.saturating_add(ENTRY_BYTES + BOX_BYTES + key_len as u64 + record)
}

impl Kept {
    #[inline]
    pub(crate) fn new<V: Send + Sync + 'static>(
        key: &[u8],
        value: V,
        Weight { bytes, nanos }: Weight,
        record: Option<&Arc<Record>>,
    ) -> Self {
        let kind = Kind::of(TypeId::of::<V>());
        let fits_cell = record.is_none() && bytes <= 8 && Identity::short(key).is_some();
        let (content, bytes) = match kind.pack(&value).filter(|_| fits_cell) {
            Some(word) => (Content::Number(kind, word), ENTRY_BYTES),
            None => {
                let bytes = bytes.max(size_of::<V>() as u64);
                let content = Content::Boxed(Boxed::new(key, value, record.cloned()));
                (content, charge(key.len(), bytes, record.map(Arc::as_ref)))
            }
        };
        Self {
            content,
            bytes,
            nanos,
        }
    }

    /// A result's, with its box if it has one.
    pub(super) fn of(entry: &Entry, view: Option<View<'_>>) -> Self {
        let number = Content::Number(entry.identity.kind(), entry.word);
        Self {
            content: view.map_or(number, |view| Content::Boxed(view.to_boxed())),
            bytes: entry.usage().bytes,
            nanos: entry.nanos,
        }
    }

    pub(super) fn usage(&self, stamp: Stamp) -> Usage {
        let Self { bytes, nanos, .. } = *self;
        Usage {
            bytes,
            nanos,
            stamp,
        }
    }

    pub(super) fn view(&self) -> Option<View<'_>> {
        match &self.content {
            Content::Boxed(boxed) => Some(boxed.view()),
            Content::Number(..) => None,
        }
    }

    pub(crate) fn record(&self) -> Option<&Arc<Record>> {
        self.view()?.header().record.as_ref()
    }

    /// For a type that is no number.
    pub(crate) fn is<V: 'static>(&self) -> bool {
        self.view().and_then(View::value::<V>).is_some()
    }

    /// `None` if the value is of another type. One that was erased before it was kept is found too.
    pub(crate) fn cloned<V: Clone + 'static>(&self) -> Option<V> {
        let mut value = None;
        match &self.content {
            Content::Number(kind, word) => kind.unpack(*word, &mut value),
            Content::Boxed(boxed) => {
                let erased =
                    || (boxed.view().value::<Box<dyn Any + Send + Sync>>()?).downcast_ref();
                value = boxed.view().value().or_else(erased).cloned();
            }
        }
        value
    }
}
