//! A hash table in a file of fixed size, which forgets at random when it is full.
//!
//! Processes share it with no lock: a slot that was torn by two writers fails its check.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use super::{
    BLOCK,
    folder::{self, Folder},
};

// The tables' names.
pub(super) const DIGESTS: &str = "digests";
pub(super) const REFUSALS: &str = "refusals";
pub(super) const REMOVALS: &str = "removals";
pub(super) const VERIFIED: &str = "verified";

const WAYS: usize = 8;
const TAG_LEN: usize = 8;
const CHECK_LEN: usize = 16;

/// Removes the tables that were made for a much larger budget than this one.
pub(super) fn remove_oversized(folder: &Folder, budget: u64) {
    for name in [DIGESTS, REFUSALS, REMOVALS, VERIFIED] {
        let path = folder.root().join(name);
        if fs::metadata(&path).is_ok_and(|table| table.len() > BLOCK.max(budget / 32)) {
            let _ = folder::remove(&path);
        }
    }
}

/// Maps any bytes to values of `N` bytes.
pub(super) struct Table<const N: usize> {
    file: File,
    buckets: u64,
}

impl<const N: usize> Table<N> {
    const SLOT_LEN: usize = TAG_LEN + N + CHECK_LEN;
    const BUCKET_LEN: u64 = (WAYS * Self::SLOT_LEN) as u64;

    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Self::new(File::open(path)?)
    }

    /// Makes the table `len` bytes long, unless it is over half of that already.
    pub(super) fn open_to_write(folder: &Folder, path: &Path, len: u64) -> io::Result<Self> {
        let file = folder.options().create(true).open(path)?;
        if file.metadata()?.len() <= len / 2 {
            file.set_len(len)?;
        }
        Self::new(file)
    }

    fn new(file: File) -> io::Result<Self> {
        let buckets = (file.metadata()?.len() / Self::BUCKET_LEN).max(1);
        Ok(Self { file, buckets })
    }

    pub(super) fn get(&mut self, key: &[u8]) -> io::Result<Option<[u8; N]>> {
        let (tag, _, bucket) = self.bucket(key)?;
        let mut slots = bucket.chunks_exact(Self::SLOT_LEN);
        Ok(slots.find(|slot| slot.starts_with(&tag)).and_then(|slot| {
            let value = *slot[TAG_LEN..].first_chunk()?;
            (Self::slot(tag, key, &value) == slot).then_some(value)
        }))
    }

    pub(super) fn put(&mut self, key: &[u8], value: &[u8; N]) -> io::Result<()> {
        let (tag, offset, bucket) = self.bucket(key)?;
        let way_of = |tag: [u8; TAG_LEN]| {
            let mut slots = bucket.chunks_exact(Self::SLOT_LEN);
            slots.position(|slot| slot.starts_with(&tag))
        };
        let way = way_of(tag).or_else(|| way_of([0; TAG_LEN]));
        let way = way.unwrap_or_else(|| usize::from(super::owner::unique_id().0[0]) % WAYS);
        self.file
            .seek(SeekFrom::Start(offset + (way * Self::SLOT_LEN) as u64))?;
        self.file.write_all(&Self::slot(tag, key, value))
    }

    /// The key's tag, and its bucket's offset and content.
    fn bucket(&mut self, key: &[u8]) -> io::Result<([u8; TAG_LEN], u64, Vec<u8>)> {
        let digest = blake3::hash(key);
        let tag = std::array::from_fn(|index| digest.as_bytes()[index]);
        let offset = u64::from_le_bytes(tag) % self.buckets * Self::BUCKET_LEN;
        let mut bucket = vec![0; Self::BUCKET_LEN as usize];
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(&mut bucket)?;
        Ok((tag, offset, bucket))
    }

    fn slot(tag: [u8; TAG_LEN], key: &[u8], value: &[u8; N]) -> Vec<u8> {
        let check = blake3::Hasher::new().update(key).update(value).finalize();
        [&tag, &value[..], &check.as_bytes()[..CHECK_LEN]].concat()
    }
}
