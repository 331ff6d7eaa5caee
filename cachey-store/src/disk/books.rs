//! The count of blocks in use, and the index from which eviction draws its samples.
//!
//! The length of the file `usage` is the count. A store appends to it and to the index, which needs
//! no turn and survives any crash. An entry that is removed or replaced keeps its record and its
//! blocks until eviction comes upon the record, so the count errs on the high side.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    path::PathBuf,
    thread,
    time::Duration,
};

use super::{
    folder::{self, EntryId, Folder, present},
    owner::unique_id,
};

/// Large entries have an index of their own, or a sample would seldom meet the few that hold most
/// of the bytes.
const INDEXES: [&str; 2] = ["index-small", "index-large"];
const LARGE_BLOCKS: u64 = 64;
/// Present once the index lists what the folder held before it.
const COMPLETE: &str = "index-complete";
const RECORD_LEN: u64 = 48;

/// What one store added.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Charge {
    pub(super) id: EntryId,
    /// The start of the envelope's checksum, which tells it from others of that name. Zero if unknown.
    pub(super) checksum: u64,
    pub(super) blocks: u64,
}

impl Charge {
    fn index(self) -> usize {
        usize::from(self.blocks >= LARGE_BLOCKS)
    }

    fn to_bytes(self) -> Vec<u8> {
        let numbers = [self.checksum, self.blocks].map(u64::to_le_bytes);
        [&self.id.to_bytes()[..], numbers.as_flattened()].concat()
    }

    fn read(file: &mut impl Read) -> io::Result<Self> {
        let mut record = [0; RECORD_LEN as usize];
        file.read_exact(&mut record)?;
        let (id, [checksum, blocks]): ([u8; 32], [[u8; 8]; 2]) = (
            std::array::from_fn(|at| record[at]),
            [32, 40].map(|start| std::array::from_fn(|at| record[start + at])),
        );
        Ok(Self {
            id: EntryId::from_bytes(id),
            checksum: u64::from_le_bytes(checksum),
            blocks: u64::from_le_bytes(blocks),
        })
    }
}

/// A charge, and its place in the index.
#[derive(Clone, Copy, Debug)]
pub(super) struct IndexedCharge {
    pub(super) charge: Charge,
    /// How many entries it stands for in a sample.
    pub(super) weight: f64,
    index: usize,
    offset: u64,
}

/// The lengths of the books at one moment.
pub(super) struct Lengths {
    used: u64,
    indexes: [u64; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Books<'a> {
    pub(super) folder: &'a Folder,
    /// A folder that holds few entries is simply scanned.
    pub(super) has_index: bool,
}

impl Books<'_> {
    /// In blocks. Zero when nobody has counted the folder, or the count was deleted.
    pub(super) fn used(self) -> u64 {
        self.len("usage")
    }

    /// The number of records, if the index is complete.
    pub(super) fn indexed(self) -> Option<u64> {
        let records = || INDEXES.iter().map(|name| self.len(name) / RECORD_LEN).sum();
        self.path(COMPLETE).exists().then(records)
    }

    pub(super) fn add(self, charge: Charge) -> io::Result<IndexedCharge> {
        let end = self.add_all(&[charge])?;
        Ok(IndexedCharge {
            charge,
            weight: 1.0,
            index: charge.index(),
            offset: end.saturating_sub(RECORD_LEN),
        })
    }

    /// Gives the new end of the last index that it added to.
    pub(super) fn add_all(self, charges: &[Charge]) -> io::Result<u64> {
        if charges.is_empty() {
            return Ok(0);
        }
        let _guard = self.guard(File::try_lock_shared);
        let append = |name| (self.folder.options().append(true).create(true)).open(self.path(name));
        let mut end = 0;
        for (index, name) in INDEXES.into_iter().enumerate().filter(|_| self.has_index) {
            let own = charges.iter().filter(|charge| charge.index() == index);
            let records: Vec<u8> = own.flat_map(|charge| charge.to_bytes()).collect();
            if records.is_empty() {
                continue;
            }
            let mut file = append(name)?;
            if let Err(error) = file.write_all(&records) {
                // Half a record would shift all that follow.
                file.set_len(file.metadata()?.len() / RECORD_LEN * RECORD_LEN)?;
                return Err(error);
            }
            end = file.stream_position()?;
        }
        let blocks = charges.iter().map(|charge| charge.blocks).sum();
        io::copy(&mut io::repeat(0).take(blocks), &mut append("usage")?)?;
        Ok(end)
    }

    /// Up to `count` records of small entries and as many of large ones, at random.
    pub(super) fn sample(self, count: u64) -> io::Result<Vec<IndexedCharge>> {
        let (mut records, mut random) = (
            Vec::new(),
            fastrand::Rng::with_seed(u64::from_le_bytes(unique_id().0)),
        );
        for (index, name) in INDEXES.into_iter().enumerate() {
            let Some(mut file) = present(File::open(self.path(name)))? else {
                continue;
            };
            let len = file.metadata()?.len() / RECORD_LEN;
            let places: BTreeSet<u64> = if len <= count {
                (0..len).collect()
            } else {
                (0..count).map(|_| random.u64(..len)).collect()
            };
            for offset in places.iter().map(|place| place * RECORD_LEN) {
                records.push(IndexedCharge {
                    charge: Charge::read(at(&mut file, offset)?)?,
                    weight: len as f64 / places.len() as f64,
                    index,
                    offset,
                });
            }
        }
        Ok(records)
    }

    /// Strikes out the records that are still in their places, and frees their blocks.
    pub(super) fn remove(self, mut records: Vec<IndexedCharge>) -> io::Result<()> {
        let _guard = self.guard(File::try_lock);
        // From the end, since the last record moves into each hole.
        records.sort_unstable_by_key(|record| std::cmp::Reverse((record.index, record.offset)));
        let mut freed = 0;
        for records in records.chunk_by(|a, b| a.index == b.index) {
            let mut file = self.open(INDEXES[records[0].index])?;
            let mut len = file.metadata()?.len() / RECORD_LEN * RECORD_LEN;
            for &IndexedCharge { charge, offset, .. } in records {
                if offset < len && Charge::read(at(&mut file, offset)?)? == charge {
                    len -= RECORD_LEN;
                    let last = Charge::read(at(&mut file, len)?)?;
                    at(&mut file, offset)?.write_all(&last.to_bytes())?;
                    freed += charge.blocks;
                }
            }
            file.set_len(len)?;
        }
        self.open("usage")?
            .set_len(self.used().saturating_sub(freed))
    }

    pub(super) fn lengths(self) -> Lengths {
        Lengths {
            used: self.used(),
            indexes: INDEXES.map(|name| self.len(name)),
        }
    }

    /// Puts what a scan found in place of all that was the books held `before` it.
    pub(super) fn replace(self, before: &Lengths, charges: &[Charge], used: u64) -> io::Result<()> {
        let _guard = self.guard(File::try_lock);
        let added_meanwhile = self.used().saturating_sub(before.used);
        self.open("usage")?.set_len(used + added_meanwhile)?;
        folder::remove(&self.path(COMPLETE))?;
        if !self.has_index {
            return (INDEXES.iter())
                .try_for_each(|name| folder::remove(&self.path(name)).map(drop));
        }
        let scanned: HashSet<_> = charges.iter().map(|it| (it.id, it.checksum)).collect();
        for (index, name) in INDEXES.into_iter().enumerate() {
            let mut file = self.open(name)?;
            at(&mut file, before.indexes[index])?;
            let later = std::iter::from_fn(|| Charge::read(&mut file).ok())
                .filter(|it| !scanned.contains(&(it.id, it.checksum)));
            let ours = charges.iter().copied().filter(|it| it.index() == index);
            let bytes: Vec<u8> = ours.chain(later).flat_map(Charge::to_bytes).collect();
            at(&mut file, 0)?.write_all(&bytes)?;
            file.set_len(bytes.len() as u64)?;
        }
        self.open(COMPLETE).map(drop)
    }

    /// Keeps an append from being lost to a truncation. That would only leave one entry uncounted,
    /// so a holder that has stopped is not waited for.
    fn guard(self, lock: fn(&File) -> Result<(), TryLockError>) -> Option<File> {
        let file = File::open(self.folder.tag()).ok()?;
        for _ in 0..50 {
            match lock(&file) {
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_micros(200)),
                _ => break,
            }
        }
        Some(file)
    }

    fn open(self, name: &str) -> io::Result<File> {
        self.folder.options().create(true).open(self.path(name))
    }

    fn len(self, name: &str) -> u64 {
        fs::metadata(self.path(name)).map_or(0, |file| file.len())
    }

    fn path(self, name: &str) -> PathBuf {
        self.folder.root().join(name)
    }
}

fn at(file: &mut File, offset: u64) -> io::Result<&mut File> {
    file.seek(SeekFrom::Start(offset))?;
    Ok(file)
}
