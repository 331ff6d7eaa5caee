//! Choosing and removing a batch of entries.
//!
//! Among few entries it reads every header and counts afresh. Among many it draws samples from the
//! index, so that its time depends on what it must free and not on what the folder holds.

use std::{collections::HashSet, fs, io};

use super::{
    BLOCK,
    books::{Books, Charge, IndexedCharge},
    folder::{self, EntryId, Folder, FunctionId},
    listing::{Condition, Listed},
    parallel, prune,
    removals::{self, Removal},
    running,
    score::{self, Ageing},
    table, versions,
};

/// A folder of up to this many entries is scanned.
pub(super) const MOST_SCANNED: u64 = 512;
/// The small entries in a sample. It has up to as many large ones.
const SAMPLE: u64 = 256;
/// After a sample, this many blocks are free, so that not every store takes one.
pub(super) const SAMPLE_HEADROOM: u64 = 24;
/// After a scan, an eighth of what each kept entry takes is free, up to this many bytes.
const MOST_HEADROOM: u64 = 16 * BLOCK;
/// Headroom is not taken from an entry that outscores the newcomer by this many doublings.
const LEAD: f64 = 1.0;
/// A newcomer this many doublings below the lowest entry is not worth trying.
const HOPELESS: f64 = 6.0;

/// What came of making room.
#[derive(Debug, Default)]
pub(super) struct Evictions {
    pub(super) count: u64,
    /// Set if the newcomer itself had to leave: the score below which another would too.
    pub(super) bar: Option<f64>,
}

/// One attempt to bring the folder down to `room` blocks.
pub(super) struct Eviction<'a> {
    /// In bytes.
    budget: u64,
    folder: &'a Folder,
    books: Books<'a>,
    room: u64,
    /// `None` when the file system is full, and the newcomer is yet to be written.
    pub(super) newcomer: Option<IndexedCharge>,
    /// Entries with a higher score stay, whatever that leaves.
    pub(super) ceiling: f64,
    evictions: &'a mut Evictions,
}

impl<'a> Eviction<'a> {
    pub(super) fn new(
        budget: u64,
        books: Books<'a>,
        room: u64,
        evictions: &'a mut Evictions,
    ) -> Self {
        Self {
            budget,
            folder: books.folder,
            books,
            room,
            newcomer: None,
            ceiling: f64::INFINITY,
            evictions,
        }
    }

    pub(super) fn run(&mut self, mut must_count: bool) -> io::Result<()> {
        table::remove_oversized(self.folder, self.budget);
        // What others add meanwhile is theirs to make room for.
        let mut owed = self.books.used().saturating_sub(self.room);
        while !must_count && self.books.indexed().is_some_and(|it| it > MOST_SCANNED) {
            if owed == 0 || self.books.used() <= self.room {
                return Ok(());
            }
            match self.evict_from_sample(owed)? {
                Some(0) => return Ok(()),
                Some(freed) => owed = owed.saturating_sub(freed),
                None => must_count = true,
            }
        }
        self.evict_from_all()
    }

    /// Gives the blocks that it freed, or `None` if the index is damaged.
    fn evict_from_sample(&mut self, excess: u64) -> io::Result<Option<u64>> {
        let (ageing, used) = (Ageing::load(self.folder), self.books.used());
        let mut records = self.books.sample(SAMPLE)?;
        if records
            .iter()
            .any(|it| !(1..=used).contains(&it.charge.blocks))
        {
            return Ok(None);
        }
        if let Some(newcomer) = self.newcomer {
            records.retain(|it| it.charge != newcomer.charge);
            records.push(newcomer);
        }
        let read = |&record: &IndexedCharge| {
            let entry = Listed::read(self.folder, &ageing, record.charge.id);
            (
                record,
                entry.filter(|entry| is_charged(entry, record.charge)),
            )
        };
        let mut sample = parallel::map(&records, read);
        let rank = |entry: &Option<Listed>| entry.as_ref().map_or(f64::NEG_INFINITY, Listed::rank);
        sample.sort_unstable_by(|a, b| rank(&a.1).total_cmp(&rank(&b.1)));

        // Those below the score at which the whole folder would shed the excess, then some headroom.
        let protected = self.protected_above(sample.iter().filter_map(|it| it.1.as_ref()));
        let (mut blocks, mut folder_wide, mut lowest) = (0, 0.0, 0);
        for (record, entry) in &sample {
            let is_spare = blocks < SAMPLE_HEADROOM && rank(entry) <= protected;
            if rank(entry) > f64::NEG_INFINITY && folder_wide >= excess as f64 && !is_spare {
                break;
            }
            blocks += record.charge.blocks;
            folder_wide += record.charge.blocks as f64 * record.weight;
            lowest += 1;
        }
        let pool = sample[..lowest].iter().filter_map(|it| it.1).collect();
        let room = blocks.saturating_sub(excess + SAMPLE_HEADROOM) * BLOCK;
        let selection = self.select(pool, |entries| {
            prune::select(entries, room, |_| 0, |_| 0, f64::INFINITY)
        });
        let best_left = sample.get(lowest).and_then(|it| it.1);
        let kept: Vec<_> = selection.kept.into_iter().chain(best_left).collect();

        let (gone, outcome) = self.remove(&selection.victims, &kept, ageing);
        let functions: HashSet<_> = gone.iter().map(|id| id.function).collect();
        (functions.into_iter()).for_each(|function| forget_if_empty(self.folder, function));
        sample.retain(|(record, entry)| entry.is_none() || gone.contains(&record.charge.id));
        let freed = sample.iter().map(|it| it.0.charge.blocks).sum();
        self.books
            .remove(sample.into_iter().map(|it| it.0).collect())?;
        outcome.map(|()| Some(freed))
    }

    fn evict_from_all(&mut self) -> io::Result<()> {
        let (folder, before) = (self.folder, self.books.lengths());
        let _ = running::sweep(folder);
        let ageing = Ageing::load(folder);
        let mut entries = scan(folder, &ageing)?;
        let record_bytes = |function| versions::blocks_of(folder, function) * BLOCK;
        let headroom = |entry: &Listed| (entry.bytes / 8).min(MOST_HEADROOM);
        let protected = self.protected_above(entries.iter());
        let selection = self.select(entries.clone(), |entries| {
            prune::select(
                entries,
                self.room * BLOCK,
                record_bytes,
                headroom,
                protected,
            )
        });
        let (gone, outcome) = self.remove(&selection.victims, &selection.kept, ageing);

        entries.retain(|entry| !gone.contains(&entry.id));
        let kept: HashSet<_> = entries.iter().map(|entry| entry.id.function).collect();
        let functions = [folder.results(), folder.versions()].into_iter();
        (functions.flat_map(|dir| folder::list(&dir).unwrap_or_default()))
            .filter(|function| !kept.contains(function))
            .for_each(|function| forget_if_empty(folder, function));
        let charge = |entry: &Listed| Charge {
            id: entry.id,
            checksum: entry.stats().map_or(0, |stats| stats.checksum),
            blocks: (entry.bytes / BLOCK).max(1),
        };
        let charges: Vec<_> = entries.iter().map(charge).collect();
        let used = charges.iter().map(|it| it.blocks).sum::<u64>()
            + kept.into_iter().map(record_bytes).sum::<u64>() / BLOCK;
        self.books.replace(&before, &charges, used).and(outcome)
    }

    /// Lets `choose` divide the entries that are of use. The others leave in any case.
    fn select(
        &self,
        entries: Vec<Listed>,
        choose: impl FnOnce(Vec<Listed>) -> prune::Selection,
    ) -> prune::Selection {
        let (usable, useless): (_, Vec<_>) = entries.into_iter().partition(Listed::is_usable);
        let mut selection = choose(usable);
        selection.victims.retain(|it| it.rank() <= self.ceiling);
        selection.victims.extend(useless);
        selection
    }

    fn protected_above<'e>(&self, mut entries: impl Iterator<Item = &'e Listed>) -> f64 {
        let newcomer = entries.find(|entry| self.is_newcomer(entry.id));
        newcomer.map_or(f64::INFINITY, |entry| entry.rank() + LEAD)
    }

    fn is_newcomer(&self, id: EntryId) -> bool {
        self.newcomer.is_some_and(|it| it.charge.id == id)
    }

    /// Gives the victims that are gone, and the last failure.
    fn remove(
        &mut self,
        victims: &[Listed],
        kept: &[Listed],
        ageing: Ageing,
    ) -> (HashSet<EntryId>, io::Result<()>) {
        let (mut gone, mut reasons, mut displaced) = (HashSet::new(), Vec::new(), 0.0);
        let mut outcome = Ok(());
        let remove = |&victim: &Listed| (self.folder.remove_entry(victim.id), victim);
        for (removal, victim) in parallel::map(victims, remove) {
            match removal {
                Ok(true) if victim.is_usable() => {
                    reasons.push((victim.id, Removal::Evicted));
                    self.evictions.count += 1;
                    let cost = victim.stats().map(|it| it.cost).unwrap_or_default();
                    displaced += score::displaced_bytes(cost, victim.bytes);
                    if self.is_newcomer(victim.id) {
                        let lowest = kept.iter().map(Listed::rank).reduce(f64::min);
                        self.evictions.bar = Some(lowest.unwrap_or(f64::MIN) - HOPELESS);
                    }
                }
                Ok(true) if victim.stats().is_some() => reasons.push((victim.id, Removal::Expired)),
                Ok(_) => {}
                Err(error) => {
                    outcome = Err(error);
                    continue;
                }
            }
            gone.insert(victim.id);
        }
        // The table of removals is sparse, and would fill the room that was just made.
        if self.newcomer.is_some() {
            removals::note(self.folder, self.budget, reasons);
        }
        if displaced > 0.0 {
            let _ = ageing.advance(self.folder, displaced / (self.room.max(1) * BLOCK) as f64);
        }
        (gone, outcome)
    }
}

/// Whether `entry` is the one for which `charge` was made, and not a later one of that name.
fn is_charged(entry: &Listed, charge: Charge) -> bool {
    match entry.condition {
        Condition::Readable(stats) => [0, stats.checksum].contains(&charge.checksum),
        Condition::Damaged | Condition::Unreadable => true,
        Condition::LaterFormat => false,
    }
}

/// Reads the header of every entry. Those of a later format are left out.
fn scan(folder: &Folder, ageing: &Ageing) -> io::Result<Vec<Listed>> {
    let mut ids = Vec::new();
    for function in folder::list(&folder.results())? {
        ids.extend(folder.entries_of(function)?);
    }
    let entries = parallel::map(&ids, |&id| Listed::read(folder, ageing, id));
    let is_ours = |entry: &Listed| !matches!(entry.condition, Condition::LaterFormat);
    Ok(entries.into_iter().flatten().filter(is_ours).collect())
}

/// Removes the records and the folders of a function that has no entry left.
fn forget_if_empty(folder: &Folder, function: FunctionId) {
    // This fails, as it should, if an entry or somebody's file is in there.
    if folder::present(fs::remove_dir(folder.results_of(function))).is_ok() {
        versions::forget(folder, function);
    }
}
