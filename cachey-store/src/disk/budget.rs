//! Keeps the folder within its budget, across processes and runs.

use std::{io, sync::Arc};

use super::{
    BLOCK,
    books::{Books, IndexedCharge},
    eviction::{Eviction, Evictions, MOST_SCANNED, SAMPLE_HEADROOM},
    folder::Folder,
    log,
    owner::Owner,
    running::{Lock, Target},
};

/// How often one call evicts again because others kept storing meanwhile.
const ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub(super) bytes: u64,
}

impl Budget {
    /// The blocks for entries and version records. The rest covers directories, tables and the log.
    pub(super) fn room(self) -> u64 {
        (self.bytes - self.bytes / 32) / BLOCK - 2 * log::segment_blocks(self.bytes)
    }

    pub(super) fn books(self, folder: &Folder) -> Books<'_> {
        let has_index = self.room() > MOST_SCANNED;
        Books { folder, has_index }
    }

    /// Makes room for an entry that was just added to the books, unless another is doing so.
    pub(super) fn admit(
        self,
        folder: &Folder,
        owner: &Arc<Owner>,
        newcomer: IndexedCharge,
        was_counted: bool,
        evictions: &mut Evictions,
    ) -> io::Result<()> {
        let books = self.books(folder);
        let mut must_count = !was_counted || (books.has_index && books.indexed().is_none());
        for _ in 0..ROUNDS {
            if !must_count && books.used() <= self.room() {
                break;
            }
            // Its holder looks again after letting go, so what was just added is not missed.
            let Some(_lock) = Lock::take(folder, owner, Target::Upkeep) else {
                break;
            };
            let mut eviction = Eviction::new(self.bytes, books, self.room(), evictions);
            eviction.newcomer = Some(newcomer);
            eviction.run(must_count)?;
            must_count = false;
        }
        Ok(())
    }

    /// For a full file system: gets within the budget, and then frees `blocks` and some more at the
    /// expense of entries that score no more than `ceiling`.
    ///
    /// It takes no lock, since there may be no room for one. At worst, others evict as well.
    pub(super) fn free(
        self,
        folder: &Folder,
        blocks: u64,
        ceiling: f64,
        evictions: &mut Evictions,
    ) -> io::Result<()> {
        let books = self.books(folder);
        if books.used() > self.room() || books.used() == 0 {
            Eviction::new(self.bytes, books, self.room(), evictions).run(books.used() == 0)?;
        }
        let room = books.used().saturating_sub(blocks + SAMPLE_HEADROOM);
        let mut eviction = Eviction::new(self.bytes, books, room, evictions);
        eviction.ceiling = ceiling;
        eviction.run(false)
    }
}
