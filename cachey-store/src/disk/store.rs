//! One process's use of a folder: lookups, claims, stores and invalidations.

use std::{
    collections::HashSet,
    io::{self, ErrorKind},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};

use super::{
    BLOCK,
    books::Charge,
    budget::Budget,
    entry::{EntryFile, USES_LEN},
    eviction::Evictions,
    expiring::Expiring,
    explain,
    folder::{EntryId, Folder, FunctionId, VersionId},
    inspect::Inspector,
    log::{DiskLog, segment_capacity},
    mapped,
    owner::Owner,
    parallel,
    publication::DiskReservation,
    refusals,
    removals::{self, Removal},
    running, score,
    standing::Standing,
    table::{DIGESTS, Table},
    versions::{self, VersionRecord},
};
use crate::{
    Access, Address, Digest, DigestStore, Error, Header, Outline, Tier,
    envelope::Checksum,
    invalidation::Log,
    store::{Ask, Diagnostics, Fetched, Found, Leases, Offer, Published, Store},
    sync::Mutex,
};

const OUTRANKED: &str = "the folder is full of results that save more time for their size";
/// A result of fewer blocks is as quick to write again as its refusal is to record.
const WORTH_REMEMBERING: u64 = 64;
/// For this long after a newcomer was outranked, those that are no better are turned away unseen.
const BAR_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(super) struct DiskStore {
    pub(super) folder: Folder,
    pub(super) budget: Budget,
    pub(super) log: Arc<DiskLog>,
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
    /// Evictions that are yet to be reported.
    evicted: AtomicU64,
    /// The score that a newcomer last needed, and when.
    bar: Mutex<Option<(f64, Instant)>>,
    expiring: Expiring,
}

impl DiskStore {
    pub(super) fn new(folder: Folder, budget: Budget) -> Self {
        Self::with_log(folder, budget, segment_capacity(budget.bytes))
    }

    pub(super) fn with_log(folder: Folder, budget: Budget, records: u64) -> Self {
        Self {
            log: Arc::new(DiskLog::new(folder.clone(), records)),
            folder,
            budget,
            state: Arc::default(),
        }
    }

    /// Names the folder and never the file, so that one lasting fault has one message.
    pub(super) fn fault(&self, action: &str, cause: &io::Error) -> Error {
        let root = self.folder.root().display();
        Error::io(format_args!("cannot {action} {root}"), cause)
    }

    /// The entry's place, if the folder may be used.
    fn locate(&self, address: &Address) -> Result<EntryId, Error> {
        self.folder.check_trust()?;
        Ok(self.folder.id_of(address))
    }

    pub(super) fn survive(&self, fault: Error) {
        self.state.faults.lock().push(fault);
    }

    pub(super) fn deleted(&self) -> Error {
        let root = self.folder.root().display();
        Error::new(format_args!("{root} was deleted while in use"))
    }

    fn owner(&self) -> io::Result<Arc<Owner>> {
        let mut slot = self.state.owner.lock();
        match slot.as_ref().filter(|owner| owner.is_serving()) {
            Some(owner) if Owner::has_room(owner) => return Ok(owner.engage()),
            Some(_) => return Ok(slot.insert(Owner::enter(&self.folder)?).engage()),
            None => {}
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

    fn unseal(&self, file: EntryFile, is_use: bool) -> io::Result<Fetched> {
        if file.is_mapped() {
            return mapped::fetch(&self.folder, self.budget.bytes, file, is_use);
        }
        file.fetch(Checksum::Verify)
    }

    fn hit(&self, id: EntryId) -> Result<Option<Fetched>, Error> {
        let fault = |cause| self.fault("read from", &cause);
        let file = EntryFile::open_for_use(&self.folder.entry(id)).map_err(fault)?;
        let Some(mut file) = file else {
            return Ok(None);
        };
        if file.has_expired() {
            // It is about to be replaced, and `cachey why` will want to know why.
            removals::note(&self.folder, self.budget.bytes, [(id, Removal::Expired)]);
            return Ok(None);
        }
        if !file.is_mapped() {
            // A folder that cannot be written still gives hits.
            let _ = file.count_hit();
        }
        let envelope = self.unseal(file, true).map_err(fault)?;
        if self.is_first_use(id) {
            let _ = versions::touch(&self.folder, id);
        }
        Ok(Some(envelope))
    }

    /// Tries `write` again after making room, if the file system is full.
    ///
    /// It needs `blocks`, and is worth more than the entries whose score is below `score`.
    pub(super) fn with_room<T>(
        &self,
        blocks: u64,
        score: f64,
        mut write: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        match write() {
            Err(full)
                if matches!(
                    full.kind(),
                    ErrorKind::StorageFull | ErrorKind::QuotaExceeded
                ) =>
            {
                let mut evictions = Evictions::default();
                // It may have removed entries even if there was then no room for its books.
                let _ = self
                    .budget
                    .free(&self.folder, blocks, score, &mut evictions);
                self.state.evicted.fetch_add(evictions.count, Relaxed);
                write()
            }
            outcome => outcome,
        }
    }

    /// Enters a new entry in the books, and makes room for it.
    pub(super) fn charge(
        &self,
        owner: &Arc<Owner>,
        charge: Charge,
        header: &Header,
    ) -> io::Result<()> {
        let (folder, books) = (&self.folder, self.budget.books(&self.folder));
        let was_counted = books.used() > 0;
        let record = self.with_room(0, f64::INFINITY, || books.add(charge))?;
        let mut evictions = Evictions::default();
        let outcome = self
            .budget
            .admit(folder, owner, record, was_counted, &mut evictions);
        self.state.evicted.fetch_add(evictions.count, Relaxed);
        if let Some(bar) = evictions.bar {
            *self.state.bar.lock() = Some((bar, Instant::now()));
            if charge.blocks >= WORTH_REMEMBERING {
                refusals::remember(folder, self.budget, header, OUTRANKED, Some(charge.blocks));
            }
        }
        outcome
    }

    /// The evictions since this was last asked.
    pub(super) fn take_evictions(&self) -> u64 {
        self.state.evicted.swap(0, Relaxed)
    }

    /// Lists an entry just stored, and removes a few that have expired. What this misses is left to
    /// eviction.
    pub(super) fn note_expiry(&self, id: EntryId, expires: Option<SystemTime>) {
        let _ = self.state.expiring.remove_some(&self.folder, self.budget);
        if let Some(expires) = expires {
            let _ = (self.state.expiring).add(&self.folder, self.budget, id, expires);
        }
    }

    /// Records the version of an entry just stored, if need be. Gives the blocks that took.
    pub(super) fn record_version(&self, owner: &Arc<Owner>, address: &Address) -> io::Result<u64> {
        let (folder, id) = (&self.folder, self.folder.id_of(address));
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

    /// Removes entries whose temporary files have been revoked, and gives how many there were.
    fn remove(&self, ids: &[EntryId]) -> io::Result<u64> {
        let remove = |&id: &EntryId| {
            let was_there = self.folder.remove_entry(id)?;
            Ok(was_there.then_some((id, Removal::Invalidated)))
        };
        let outcomes = parallel::map(ids, remove).into_iter();
        let removed: Vec<_> = outcomes
            .filter_map(Result::transpose)
            .collect::<io::Result<_>>()?;
        let count = removed.len() as u64;
        refusals::forget_all(&self.folder);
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
        EntryFile::open(&self.folder.entry(self.locate(address)?))
            .and_then(|file| file.map(|file| self.unseal(file, false)).transpose())
            .map_err(|cause| self.fault("read from", &cause))
    }

    fn contains(&self, address: &Address) -> Result<bool, Error> {
        let file = EntryFile::open(&self.folder.entry(self.locate(address)?));
        let file = file.map_err(|cause| self.fault("read from", &cause))?;
        Ok(file.is_some_and(|file| file.summary().is_ok() && !file.has_expired()))
    }

    fn publish_all(&self, offers: Vec<Offer<'_>>) -> Vec<Result<Published, Error>> {
        self.write_all(offers)
    }

    fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        let id = self.locate(address)?;
        let has_expired = || {
            let file = EntryFile::open(&self.folder.entry(id));
            file.is_ok_and(|file| file.is_some_and(|file| file.has_expired()))
        };
        // The marks outdate the other versions too. This frees their space.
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
        self.folder.check_trust()?;
        let function = self.folder.namespace().function(name);
        running::revoke(&self.folder, |id| id.function == function)
            .and_then(|()| self.remove(&self.folder.entries_of(function)?))
            .map_err(|cause| self.fault("remove results from", &cause))
    }

    fn log(&self) -> Option<&dyn Log> {
        self.folder.check_trust().ok()?;
        Some(&*self.log)
    }

    fn known_refusal(&self, header: &Header) -> Option<String> {
        let is_barred = self.state.bar.lock().is_some_and(|(bar, since)| {
            score::of_newcomer(header.cost, 1) < bar && since.elapsed() < BAR_LIFETIME
        });
        if is_barred && self.budget.books(&self.folder).used() >= self.budget.room() {
            return Some(OUTRANKED.to_owned());
        }
        refusals::recall(&self.folder, self.budget, header)
    }

    fn remember_refusal(&self, header: &Header, reason: &str) {
        refusals::remember(&self.folder, self.budget, header, reason, None);
    }

    fn digests(&self) -> Option<&dyn DigestStore> {
        self.folder.check_trust().ok()?;
        Some(self)
    }
}

impl Leases for DiskStore {
    fn fetch(&self, address: &Address) -> Result<Found, Error> {
        let entry = self.hit(self.locate(address)?)?;
        Ok(entry.map_or(Found::Absent(None), Found::Entry))
    }

    fn ask_all(&self, asks: &[Ask<'_>]) -> Vec<Result<Found, Error>> {
        parallel::map(asks, |ask| self.ask(ask))
    }

    fn look(&self, address: &Address, access: Access) -> Result<Found, Error> {
        let id = self.locate(address)?;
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
        let id = self.locate(address)?;
        let begin = || Standing::begin(&self.folder, &self.owner()?, id, access);
        match self.with_room(0, f64::INFINITY, begin) {
            Ok(Some(run)) => Ok(Found::Absent(Some(Box::new(DiskReservation {
                store: self.clone(),
                address: address.clone(),
                run,
            })))),
            Ok(None) => Ok(Found::Busy(None)),
            Err(cause) => Err(self.fault("write to", &cause)),
        }
    }
}

impl Diagnostics for DiskStore {
    fn take_faults(&self) -> Vec<Error> {
        std::mem::take(&mut self.state.faults.lock())
    }

    fn function_names(&self) -> Vec<String> {
        let functions = Inspector::of(self.folder.clone()).functions();
        let functions = functions.into_iter().flatten();
        let ours = functions.filter(|it| it.namespace_id() == self.folder.namespace());
        ours.map(|it| it.name).collect()
    }

    fn outlines(&self, address: &Address) -> Vec<Outline> {
        explain::outlines(&self.folder, address)
    }

    fn explain(&self, address: &Address) -> Option<String> {
        explain::miss(&self.folder, address)
    }
}

/// A digest that cannot be kept or found is simply computed again.
impl DigestStore for DiskStore {
    fn recall(&self, stamp: &Digest) -> Option<Digest> {
        let mut table = Table::open(&self.folder.root().join(DIGESTS)).ok()?;
        table.get(&self.folder.namespace().mix(*stamp)).ok()?
    }

    fn remember(&self, stamp: &Digest, content: &Digest) {
        let len = (self.budget.bytes / 256).clamp(BLOCK, 32 << 20);
        let _ = Table::open_to_write(&self.folder, &self.folder.root().join(DIGESTS), len)
            .and_then(|mut table| table.put(&self.folder.namespace().mix(*stamp), content));
    }
}
