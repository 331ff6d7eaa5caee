//! A value on its way into memory, and what it is charged.

use std::any::TypeId;
use std::sync::Arc;

use super::entry::{ENTRY_BYTES, Entry, Identity};
use super::raw::{Boxed, Content};
use super::word::Kind;
use crate::key::Slot;
use crate::policy::Stamp;
use crate::record::Record;

/// An entry's share of the index of deadlines, whose tree nodes are about half full.
const DEADLINE_BYTES: u64 = 40;

/// What the policy needs to know of a value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weight {
    /// The value's own bytes and those that it owns.
    pub(crate) bytes: u64,
    /// What it took to compute.
    pub(crate) nanos: u64,
}

/// Dropping it drops the value, so hold no lock then.
pub(crate) struct Offer {
    pub(super) content: Option<Content>,
    /// What it takes from the budget. It saturates at a charge that no budget admits.
    pub(super) bytes: u64,
    pub(super) nanos: u64,
    /// How many results its function may have.
    pub(super) most_entries: u64,
}

pub(super) fn charge(key_len: usize, bytes: u64, record: Option<&Record>) -> u64 {
    let record = record.map_or(0, |record| {
        record.bytes() + record.expires().map_or(0, |_| DEADLINE_BYTES)
    });
    bytes.saturating_add(ENTRY_BYTES + Boxed::overhead(key_len) as u64 + record)
}

impl Offer {
    /// It counts as a rejection, and removes the key's old value.
    pub(crate) const NOTHING: Self = Self {
        content: None,
        bytes: u64::MAX,
        nanos: u64::MAX,
        most_entries: u64::MAX,
    };

    #[inline]
    pub(crate) fn new<V: Send + Sync + 'static>(
        slot: Slot<'_>,
        value: V,
        weight: Weight,
        record: Option<&Arc<Record>>,
    ) -> Self {
        let kind = Kind::of(TypeId::of::<V>());
        let fits_cell = record.is_none()
            && weight.bytes <= size_of::<u64>() as u64
            && Identity::short(slot.arguments).is_some();
        let (content, bytes) = match kind.pack(&value).filter(|_| fits_cell) {
            Some(word) => (Content::Number(kind, word), ENTRY_BYTES),
            None => {
                let bytes = weight.bytes.max(size_of::<V>() as u64);
                let bytes = charge(slot.arguments.len(), bytes, record.map(Arc::as_ref));
                let boxed = Boxed::new(slot.arguments, value, record.cloned());
                (Content::Boxed(boxed), bytes)
            }
        };
        Self {
            content: Some(content),
            bytes,
            nanos: weight.nanos,
            most_entries: u64::MAX,
        }
    }

    /// The cell for `content`, which has been taken from it.
    #[inline]
    pub(super) fn entry(
        &self,
        content: &Content,
        short: Option<Identity>,
        hash: u64,
        stamp: Stamp,
    ) -> Entry {
        Entry {
            identity: match (content, short) {
                (Content::Number(..), Some(short)) => short,
                _ => Identity::hashed(hash, self.bytes),
            },
            word: 0,
            nanos: self.nanos,
            stamp,
        }
    }

    /// For `max_entries`.
    #[inline]
    pub(crate) fn among_at_most(mut self, entries: Option<u64>) -> Self {
        self.most_entries = entries.unwrap_or(u64::MAX);
        self
    }
}
