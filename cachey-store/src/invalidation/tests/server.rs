//! A farther store in this process, which can be cut off and emptied.

use std::{collections::HashMap, sync::Arc};

use crate::{
    Access, Address, Digest, Error, Tier,
    envelope::Envelope,
    invalidation::{Announcement, Base, Batch, Cursor, Log, Mark},
    store::{Diagnostics, Fetched, Found, Leases, Published, Reservation, Store},
    sync::Mutex,
};

#[derive(Clone, Default)]
pub(super) struct Server(pub(super) Arc<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    pub(super) is_down: bool,
    emptied: u64,
    entries: HashMap<Digest, Vec<u8>>,
    items: Vec<Announcement>,
}

impl Server {
    pub(super) fn empty(&self) {
        let state = &mut *self.0.lock();
        *state = State {
            emptied: state.emptied + 1,
            ..State::default()
        };
    }

    fn ask<T>(&self, request: impl FnOnce(&mut State) -> T) -> Result<T, Error> {
        match &mut *self.0.lock() {
            state if state.is_down => Err(Error::new("it is down")),
            state => Ok(request(state)),
        }
    }
}

impl Store for Server {
    fn tier(&self) -> Tier {
        Tier::Redis
    }

    fn max_entry_size(&self) -> u64 {
        u64::MAX
    }

    fn read(&self, address: &Address) -> Result<Option<Fetched>, Error> {
        self.ask(|state| state.entries.get(&address.key).cloned().map(Fetched::from))
    }

    fn contains(&self, address: &Address) -> Result<bool, Error> {
        self.ask(|state| state.entries.contains_key(&address.key))
    }

    fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        self.ask(|state| state.entries.remove(&address.key).is_some())
    }

    fn invalidate_function(&self, _: &str) -> Result<u64, Error> {
        self.ask(|_| 0)
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(self)
    }
}

impl Leases for Server {
    fn look(&self, address: &Address, access: Access) -> Result<Found, Error> {
        let entry = Store::read(self, address)?;
        entry.map_or_else(|| self.claim(address, access), |it| Ok(Found::Entry(it)))
    }

    fn claim(&self, _: &Address, _: Access) -> Result<Found, Error> {
        self.ask(|_| Found::Absent(Some(Box::new(self.clone()))))
    }
}

impl Diagnostics for Server {}

impl Reservation for Server {
    fn publish(self: Box<Self>, entry: &Envelope<'_>) -> Result<Published, Error> {
        let bytes = entry.to_vec().unwrap();
        self.ask(|state| state.entries.insert(entry.header.key, bytes))?;
        Ok(Published::Stored { evicted: 0 })
    }
}

impl Log for Server {
    fn append(&self, items: &[Announcement]) -> Result<(), Error> {
        self.ask(|state| state.items.extend(items))
    }

    fn read(&self, after: Option<Cursor>, _: bool) -> Result<Option<Batch>, Error> {
        self.ask(|state| {
            let (log, count) = (state.emptied + 1, state.items.len() as u64);
            let after = after.filter(|after| after.log == log);
            let mark = |(count, &item): (u64, &Announcement)| (Mark { count, id: item.id }, item);
            let items = (1..).zip(&state.items).map(mark);
            let base = Base {
                opened_at: count,
                ..Base::default()
            };
            Some(Batch {
                head: Cursor {
                    log,
                    count,
                    check: 0,
                },
                base: after.is_none().then_some(base),
                items: (items.skip(after.map_or(0, |it| it.count as usize))).collect(),
                memos: Vec::new(),
            })
        })
    }

    fn source(&self) -> u64 {
        7
    }
}
