//! Putting results in place, and entering them in the books together.

use std::{any::Any, fs::File, io, sync::Arc};

use super::{
    blocks, books::Charge, entry, listing::short_checksum, mapped, owner::Owner, score,
    standing::Standing, store::DiskStore,
};
use crate::{
    Address, Digest, Error, Header,
    envelope::Envelope,
    store::{Offer, Published, Reservation},
};

pub(super) struct DiskReservation {
    pub(super) store: DiskStore,
    pub(super) address: Address,
    pub(super) run: Standing,
}

/// An entry that is in place, and not yet in the books.
struct Written<'a> {
    charge: Charge,
    header: &'a Header,
    owner: Arc<Owner>,
}

impl Reservation for DiskReservation {
    fn publish(self: Box<Self>, entry: &Envelope<'_>) -> Result<Published, Error> {
        let store = self.store.clone();
        let offer = Offer {
            reservation: self,
            entry: *entry,
        };
        store.write_all(vec![offer]).swap_remove(0)
    }
}

impl DiskReservation {
    /// `None` if it has been revoked. The first of a list also records their version.
    fn write<'a>(
        mut self,
        entry: Envelope<'a>,
        is_first: bool,
    ) -> Result<Option<Written<'a>>, Error> {
        let (store, run) = (&self.store, &mut self.run);
        let (mut len, mut checksum) = (0, Digest::default());
        let mut fill = |file: &mut File| {
            (len, checksum) = entry::write(file, &entry)?;
            if entry.value.is_mapped {
                mapped::backdate(file);
            }
            Ok(())
        };
        let needed = blocks(entry.value.len);
        let score = score::of_newcomer(entry.header.cost, needed);
        let published = store
            .with_room(needed, score, || run.publish(entry.header.made, &mut fill))
            .map_err(|cause| store.fault("write to", &cause))?;
        let owner = run.owner();
        if !published {
            return owner
                .path
                .exists()
                .then_some(None)
                .ok_or_else(|| store.deleted());
        }

        let record = || store.record_version(owner, &self.address);
        let recorded = if is_first {
            store.with_room(0, score, record)
        } else {
            Ok(0)
        };
        let recorded = recorded.map_err(|cause| store.survive(store.fault("write to", &cause)));
        let id = store.folder.id_of(&self.address);
        store.note_expiry(id, entry.header.expires);
        Ok(Some(Written {
            charge: Charge {
                id,
                checksum: short_checksum(checksum),
                blocks: blocks(len) + recorded.unwrap_or(0),
            },
            header: entry.header,
            owner: Arc::clone(owner),
        }))
    }
}

impl DiskStore {
    /// Entries that are sure to fit share the work on the books. Any other makes room for itself
    /// before the next is written.
    pub(super) fn write_all(&self, offers: Vec<Offer<'_>>) -> Vec<Result<Published, Error>> {
        let books = self.budget.books(&self.folder);
        let is_counted = |&used: &u64| used > 0 && (!books.has_index || books.indexed().is_some());
        let used = (offers.len() > 1).then(|| books.used()).filter(is_counted);
        let mut free = used.map_or(0, |used| self.budget.room().saturating_sub(used));
        let mut unbooked = Vec::new();
        let publish = |Offer { reservation, entry }| {
            let reservation = (reservation as Box<dyn Any>).downcast::<DiskReservation>();
            let reservation = reservation.expect("a store is offered its own reservations");
            let Some(written) = reservation.write(entry, unbooked.is_empty())? else {
                return Ok(Published::Superseded);
            };
            let is_full = written.charge.blocks > free;
            free = free.saturating_sub(written.charge.blocks);
            unbooked.push(written);
            if is_full {
                self.book(&mut unbooked);
            }
            Ok(Published::Stored { evicted: 0 })
        };
        let mut outcomes: Vec<_> = offers.into_iter().map(publish).collect();
        self.book(&mut unbooked);
        if let Some(Ok(Published::Stored { evicted })) =
            (outcomes.iter_mut()).rfind(|it| matches!(it, Ok(Published::Stored { .. })))
        {
            *evicted = self.take_evictions();
        }
        outcomes
    }

    /// The last is the newcomer for which room is made, if others have filled the folder meanwhile.
    fn book(&self, written: &mut Vec<Written<'_>>) {
        let Some(last) = written.pop() else { return };
        let others: Vec<_> = written.drain(..).map(|it| it.charge).collect();
        let books = self.budget.books(&self.folder);
        let book = || -> io::Result<()> {
            self.with_room(0, f64::INFINITY, || books.add_all(&others))?;
            self.charge(&last.owner, last.charge, last.header)
        };
        if let Err(cause) = book() {
            self.survive(self.fault("make room in", &cause));
        }
    }
}
