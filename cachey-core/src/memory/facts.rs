//! What is known of an entry besides its key and value, and what it is charged.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::raw::{Boxed, Linked};
use crate::policy::{Resident, Usage};
use crate::record::Record;

/// The deadline of an entry with no time to live.
pub(super) const NEVER: u64 = u64::MAX;

/// An entry's usual share of the hash table (20 to 30 bytes), of the policy's list (12) and of the
/// remembered keys (8 to 16). All three shrink when entries leave.
const SHARE_OF_TABLES: u64 = 48;
/// Its share of the index of deadlines, whose tree nodes are about half full.
const SHARE_OF_DEADLINES: u64 = 40;

pub(super) struct Metadata {
    pub(super) usage: Usage,
    pub(super) record: Option<Arc<Record>>,
}

impl Metadata {
    pub(super) fn deadline(&self) -> u64 {
        self.record
            .as_ref()
            .and_then(|record| record.expires())
            .map_or(NEVER, |time| time.0)
    }
}

/// What an entry takes from the budget, or `None` if that is more than any budget.
#[inline]
pub(super) fn charge<V>(key_len: usize, value_bytes: u64, record: Option<&Record>) -> Option<u64> {
    // Allocators commonly add a word and round to two.
    let node = (Boxed::size::<V>(key_len) as u64 + 8).next_multiple_of(16);
    let record = record.map_or(0, |record| record.bytes() + SHARE_OF_DEADLINES);
    let outside_node = value_bytes.saturating_sub(size_of::<V>() as u64);
    outside_node.checked_add(node + SHARE_OF_TABLES + record)
}

impl Resident for Linked {
    #[inline]
    fn usage(&self) -> &Usage {
        &self.view().facts().usage
    }

    #[inline]
    fn row(&self) -> &AtomicU32 {
        self.view().row()
    }

    #[inline]
    fn prefetch(&self) {
        self.view().prefetch();
    }
}
