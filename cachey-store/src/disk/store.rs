//! One process's use of a folder: lookups, claims, stores and invalidations.

use std::{collections::HashSet, io, sync::Arc};

use super::{
    BLOCK, blocks,
    budget::Budget,
    entry::{self, EntryFile, USES_LEN},
    explain,
    folder::{self, EntryId, Folder, FunctionId, Id, VersionId},
    log::DiskLog,
    mapped,
    owner::Owner,
    parallel,
    removals::{self, Removal},
    running::{self, Lock, Target, TempFile},
    table::Table,
    versions::{self, VersionRecord},
};
use crate::{
    Access, Address, Digest, DigestStore, Error, Tier,
    envelope::{Checksum, Envelope},
    invalidation::Log,
    store::{Diagnostics, Fetched, Found, Leases, Published, Reservation, Store},
    sync::Mutex,
};

pub(super) const DIGESTS: &str = "digests";

#[derive(Clone, Debug)]
pub(super) struct DiskStore {
    pub(super) folder: Folder,
    pub(super) budget: Budget,
    log: Arc<DiskLog>,
    state: Arc<State>,
}

/// No two of these are locked at once, except `faults` within `owner`.
#[derive(Debug, Default)]
struct State {
    /// Made at the first miss, so a run of hits creates no file.
    owner: Mutex<Option<Arc<Owner>>>,
    /// The versions that this process has marked as in use.
    marked: Mutex<HashSet<(FunctionId, VersionId)>>,
    /// Faults that the operation survived.
    faults: Mutex<Vec<Error>>,
}

impl DiskStore {
    pub(super) fn new(folder: Folder, budget: Budget) -> Self {
        Self {
            log: Arc::new(DiskLog::new(folder.clone(), budget.bytes)),
            folder,
            budget,
            state: Arc::default(),
        }
    }

    /// Names the folder and never the file, so that one lasting fault has one message.
    fn fault(&self, action: &str, cause: &io::Error) -> Error {
        let root = self.folder.root().display();
        Error::io(format_args!("cannot {action} {root}"), cause)
    }

    fn survive(&self, fault: Error) {
        self.state.faults.lock().push(fault);
    }

    fn deleted(&self) -> Error {
        let root = self.folder.root().display();
        Error::new(format_args!("{root} was deleted while in use"))
    }

    fn owner(&self) -> io::Result<Arc<Owner>> {
        let mut slot = self.state.owner.lock();
        if let Some(owner) = slot.as_ref().filter(|owner| owner.is_serving()) {
            return Ok(owner.engage());
        }
        let was_deleted = !self.folder.exists();
        self.folder.create()?;
        if was_deleted {
            self.survive(self.deleted());
        }
        let _ = running::sweep(&self.folder);
        Ok(slot.insert(Owner::enter(&self.folder)?).engage())
    }

    /// True the first time that this process sees the entry's version.
    fn is_first_use(&self, id: EntryId) -> bool {
        self.state
            .marked
            .lock()
            .insert((id.function, id.name.version))
    }

    fn fetch(&self, file: EntryFile, is_use: bool) -> io::Result<Fetched> {
        if file.is_mapped() {
            return mapped::fetch(&self.folder, self.budget.bytes, file, is_use);
        }
        file.fetch(Checksum::Verify)
    }

    fn hit(&self, id: EntryId) -> Result<Option<Fetched>, Error> {
        let fault = |cause| self.fault("read from", &cause);
        let file = EntryFile::open_for_use(&self.folder.entry(id)).map_err(fault)?;
        let Some(mut file) = file.filter(|file| !file.has_expired()) else {
            return Ok(None);
        };
        if !file.is_mapped() {
            // A folder that cannot be written still gives hits.
            let _ = file.count_hit();
        }
        let envelope = self.fetch(file, true).map_err(fault)?;
        if self.is_first_use(id) {
            let _ = versions::touch(&self.folder, id);
        }
        Ok(Some(envelope))
    }

    /// `None` when another holds the key.
    fn reserve(&self, address: &Address, access: Access) -> io::Result<Option<DiskReservation>> {
        let id = EntryId::from(address);
        if access == Access::Overwrite {
            running::revoke(&self.folder, |other| other == id)?;
        }
        let owner = self.owner()?;
        let lock = Lock::take(&self.folder, &owner, Target::Entry(id));
        if lock.is_none() && access == Access::Share {
            return Ok(None);
        }
        Ok(Some(DiskReservation {
            store: self.clone(),
            address: address.clone(),
            draft: TempFile::begin(&self.folder, &owner, Target::Entry(id))?,
            lock,
        }))
    }

    /// Records the version of an entry just stored, if need be. Gives the blocks that took.
    fn record_version(&self, owner: &Arc<Owner>, address: &Address) -> io::Result<u64> {
        let (folder, id) = (&self.folder, EntryId::from(address));
        let is_recorded = if self.is_first_use(id) {
            VersionRecord::read(folder, id.function, id.name.version).is_some()
                && versions::touch(folder, id).is_ok()
        } else {
            folder.version(id.function, id.name.version).exists()
        };
        if is_recorded {
            return Ok(0);
        }
        versions::write(folder, owner, address)
    }

    /// Removes entries whose drafts have been revoked, and gives how many there were.
    fn remove(&self, ids: &[EntryId]) -> io::Result<u64> {
        let remove = |&id: &EntryId| {
            let was_there = folder::remove(&self.folder.entry(id))?;
            Ok(was_there.then_some((id, Removal::Invalidated)))
        };
        let outcomes = parallel::map(ids, remove).into_iter();
        let removed: Vec<_> = outcomes
            .filter_map(Result::transpose)
            .collect::<io::Result<_>>()?;
        let count = removed.len() as u64;
        removals::note(&self.folder, self.budget.bytes, removed);
        Ok(count)
    }
}

impl Store for DiskStore {
    fn tier(&self) -> Tier {
        Tier::Disk
    }

    fn max_entry_size(&self) -> u64 {
        // One block is for the record of its version.
        (self.budget.room() * BLOCK).saturating_sub(BLOCK + USES_LEN as u64)
    }

    fn read(&self, address: &Address) -> Result<Option<Fetched>, Error> {
        EntryFile::open(&self.folder.entry(address.into()))
            .and_then(|file| file.map(|file| self.fetch(file, false)).transpose())
            .map_err(|cause| self.fault("read from", &cause))
    }

    fn contains(&self, address: &Address) -> Result<bool, Error> {
        let file = EntryFile::open(&self.folder.entry(address.into()));
        let file = file.map_err(|cause| self.fault("read from", &cause))?;
        Ok(file.is_some_and(|file| file.summary().is_ok() && !file.has_expired()))
    }

    fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        let id = EntryId::from(address);
        let has_expired = || {
            let file = EntryFile::open(&self.folder.entry(id));
            file.is_ok_and(|file| file.is_some_and(|file| file.has_expired()))
        };
        // The log outdates the other versions too, but only while it lasts and for those who read it.
        let versions = versions::list(&self.folder, id.function).into_iter();
        let others = versions.map(|(_, version)| id.with_version(version));
        let others: Vec<_> = others.filter(|&other| other != id).collect();
        running::revoke(&self.folder, |other| other == id)
            .and_then(|()| self.remove(&others))
            .map(|_| has_expired())
            .and_then(|had_expired| Ok(self.remove(&[id])? > 0 && !had_expired))
            .map_err(|cause| self.fault("remove a result from", &cause))
    }

    fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        let function = Id::of_name(name);
        running::revoke(&self.folder, |id| id.function == function)
            .and_then(|()| self.remove(&self.folder.entries_of(function)?))
            .map_err(|cause| self.fault("remove results from", &cause))
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(&*self.log)
    }

    fn digests(&self) -> Option<&dyn DigestStore> {
        Some(self)
    }
}

impl Leases for DiskStore {
    fn look(&self, address: &Address, access: Access) -> Result<Found, Error> {
        let id = address.into();
        match self.hit(id) {
            Ok(Some(envelope)) => return Ok(Found::Entry(envelope)),
            Ok(None) => {}
            // Storing the result afresh may repair it.
            Err(fault) => {
                let found = self.claim(address, access).map_err(|_| fault.clone())?;
                self.survive(fault);
                return Ok(found);
            }
        }
        match self.claim(address, access)? {
            // The last holder may have published between the look and the claim.
            Found::Absent(reservation) => Ok(self
                .hit(id)?
                .map_or(Found::Absent(reservation), Found::Entry)),
            found => Ok(found),
        }
    }

    fn claim(&self, address: &Address, access: Access) -> Result<Found, Error> {
        match self.reserve(address, access) {
            Ok(Some(reservation)) => Ok(Found::Absent(Some(Box::new(reservation)))),
            Ok(None) => Ok(Found::Busy),
            Err(cause) => Err(self.fault("write to", &cause)),
        }
    }
}

impl Diagnostics for DiskStore {
    fn take_faults(&self) -> Vec<Error> {
        std::mem::take(&mut self.state.faults.lock())
    }

    fn explain(&self, address: &Address) -> Option<String> {
        Some(explain::miss(&self.folder, address))
    }
}

/// A digest that cannot be kept or found is simply computed again.
impl DigestStore for DiskStore {
    fn recall(&self, stamp: &Digest) -> Option<Digest> {
        let mut table = Table::open(&self.folder.root().join(DIGESTS)).ok()?;
        table.get(stamp).ok()?
    }

    fn remember(&self, stamp: &Digest, content: &Digest) {
        let len = (self.budget.bytes / 256).clamp(BLOCK, 32 << 20);
        let _ = Table::open_to_write(&self.folder, &self.folder.root().join(DIGESTS), len)
            .and_then(|mut table| table.put(stamp, content));
    }
}

struct DiskReservation {
    store: DiskStore,
    address: Address,
    draft: TempFile,
    lock: Option<Lock>,
}

impl Reservation for DiskReservation {
    fn publish(mut self: Box<Self>, entry: &Envelope<'_>) -> Result<Published, Error> {
        let store = &self.store;
        let folder = &store.folder;
        let target = folder.entry((&self.address).into());
        let mut len = 0;
        let fill = |file: &mut std::fs::File| {
            (len, _) = entry::write(file, entry)?;
            if entry.value.is_mapped {
                mapped::backdate(file);
            }
            Ok(())
        };
        let published = self
            .draft
            .publish(folder, &target, fill)
            .map_err(|cause| store.fault("write to", &cause))?;
        let owner = self.draft.owner();
        if !published {
            let is_intact = owner.path.exists();
            return is_intact
                .then_some(Published::Superseded)
                .ok_or_else(|| store.deleted());
        }
        // Waiters need not sit through an eviction.
        drop(self.lock.take());

        let survive = |action, outcome: io::Result<u64>| {
            let outcome = outcome.map_err(|cause| store.survive(store.fault(action, &cause)));
            outcome.unwrap_or(0)
        };
        let added = blocks(len) + survive("write to", store.record_version(owner, &self.address));
        let evicted = survive("make room in", store.budget.charge(folder, owner, added));
        Ok(Published::Stored { evicted })
    }
}
