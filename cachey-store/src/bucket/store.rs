//! The tier, in terms of bytes. It has no leases, and cannot revoke a reservation.

use std::collections::BTreeSet;
use std::sync::Arc;

use object_store::{ObjectStoreExt, path::Path};

use super::client::{Client, Direction, present};
use super::demand::{Demand, ROUND_TRIP};
use super::{Bucket, download::download, spool::Spool, upload::upload};
use super::{layout::Layout, log::BucketLog};
use crate::envelope::Envelope;
use crate::invalidation::{Log, Mark};
use crate::store::{Diagnostics, Fetched, Found, Leases, Published, Reservation, Store};
use crate::{Access, Address, Error, Header, Tier};

/// Every provider takes an object of this size.
const MAX_ENTRY_SIZE: u64 = 1 << 40;

pub(super) struct BucketStore {
    pub(super) client: Arc<Client>,
    pub(super) layout: Layout,
    pub(super) spool: Arc<Spool>,
    pub(super) log: Arc<BucketLog>,
    demand: Demand,
    pub(super) settings: Bucket,
}

impl BucketStore {
    pub(super) fn new(bucket: &Bucket, spool: Spool) -> Self {
        let client = Arc::new(Client::new(bucket));
        Self {
            log: BucketLog::new(bucket, Arc::clone(&client)),
            client,
            layout: Layout::new(bucket),
            spool: Arc::new(spool),
            demand: Demand::default(),
            settings: bucket.clone(),
        }
    }

    fn path(&self, address: &Address) -> Path {
        self.layout.result(address.function, &address.key)
    }

    fn exists(&self, path: Path) -> Result<bool, Error> {
        let store = self.client.store();
        let head = async move { present(store.head(&path).await) };
        Ok(self.client.ask(Direction::Read, head)?.is_some())
    }
}

impl Store for BucketStore {
    fn tier(&self) -> Tier {
        Tier::Bucket
    }

    fn max_entry_size(&self) -> u64 {
        MAX_ENTRY_SIZE
    }

    fn read(&self, address: &Address) -> Result<Option<Fetched>, Error> {
        self.client.check(Direction::Read)?;
        let entry = download(&self.client, &self.spool, &self.path(address))?;
        // It may have marks that are newer than the last reading.
        self.log.allow_fresh_reading();
        Ok(entry)
    }

    fn contains(&self, address: &Address) -> Result<bool, Error> {
        if !self.demand.is_worth_asking(address.function) {
            return Ok(false);
        }
        self.client.check(Direction::Read)?;
        self.exists(self.path(address))
    }

    fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        self.settings.check_writable()?;
        let was_there = self.exists(self.path(address))?;
        if was_there {
            self.client.remove(&[self.path(address)], || ())?;
        }
        Ok(was_there)
    }

    fn discard(&self, address: &Address) -> Result<bool, Error> {
        self.client.check(Direction::Write)?;
        self.invalidate(address)
    }

    fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        self.settings.check_writable()?;
        let mut paths = self.client.list(self.layout.results(Some(name)))?;
        paths.retain(|path| self.layout.parse(path).is_some());
        self.client.remove(&paths, || ())?;
        Ok(paths.len() as u64)
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(&*self.log)
    }

    fn known_refusal(&self, header: &Header) -> Option<String> {
        self.demand.note_run(&header.name, header.cost);
        (header.cost < ROUND_TRIP).then(|| "it is quicker to compute than to fetch".to_owned())
    }
}

impl Leases for BucketStore {
    fn look(&self, address: &Address, access: Access) -> Result<Found, Error> {
        if self.demand.is_worth_asking(address.function)
            && let Some(entry) = self.read(address)?
        {
            if let Ok((header, _)) = &entry.0 {
                self.demand.note_hit(address.function, header.cost);
            }
            return Ok(Found::Entry(entry));
        }
        self.claim(address, access)
    }

    fn claim(&self, address: &Address, access: Access) -> Result<Found, Error> {
        if access.replaces() || self.demand.is_worth_asking(address.function) {
            self.log.allow_fresh_reading();
        }
        Ok(Found::Absent((!self.settings.read_only).then(|| {
            Box::new(Upload {
                client: Arc::clone(&self.client),
                spool: Arc::clone(&self.spool),
                path: self.path(address),
            }) as _
        })))
    }
}

impl Diagnostics for BucketStore {
    fn function_names(&self) -> Vec<String> {
        let list = |()| self.client.list(self.layout.results(None));
        let paths = self.client.check(Direction::Read).and_then(list);
        let named = paths
            .iter()
            .flatten()
            .filter_map(|it| self.layout.parse(it));
        let names: BTreeSet<_> = named.map(|named| named.function).collect();
        names.into_iter().collect()
    }
}

struct Upload {
    client: Arc<Client>,
    spool: Arc<Spool>,
    path: Path,
}

impl Reservation for Upload {
    fn publish(self: Box<Self>, entry: &Envelope<'_>) -> Result<Published, Error> {
        self.client.check(Direction::Write)?;
        // It would be taken for valid whenever the bucket had lost its marks.
        if (entry.header.dependencies.marks.iter()).all(|&mark| mark == Mark::NONE) {
            return Err(Error::new(
                "a result was not uploaded, since the bucket's marks were unknown",
            ));
        }
        upload(&self.client, &self.spool, &self.path, entry)?;
        Ok(Published::Stored { evicted: 0 })
    }
}
