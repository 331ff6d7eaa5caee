//! An entry's file: a tally of its uses, then its envelope.

use std::{
    fs::{File, Metadata, OpenOptions},
    io::{self, Read, Seek, Write},
    path::Path,
    time::SystemTime,
};

use super::folder::present;
use crate::{
    Bytes, Digest, Header,
    envelope::{self, Checksum, Envelope, Fields, Flaw, PREFIX_LEN, Prefix},
    payload::{OpenFile, Source, allocate},
    store::Fetched,
};

/// A shorter file is read into memory at once.
const LARGE: u64 = 1 << 20;
/// The first read of a file that is to be used takes this much, which is all of most entries.
const FIRST_READ: u64 = 16 << 10;
pub(super) const USES_LEN: usize = 24;

/// Each hit rewrites this in place, unless the entry is mapped. Two hits at the same moment may count as one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Uses {
    pub(super) hits: u64,
    /// The last hit, or else the store.
    pub(super) last: SystemTime,
}

impl Uses {
    pub(super) fn after_hit(self) -> Self {
        Self {
            hits: self.hits.saturating_add(1),
            last: SystemTime::now(),
        }
    }

    pub(super) fn to_bytes(self) -> [u8; USES_LEN] {
        let mut bytes = [0; USES_LEN];
        bytes[..8].copy_from_slice(&self.hits.to_le_bytes());
        bytes[8..16].copy_from_slice(&envelope::timestamp(self.last).to_le_bytes());
        let check = blake3::hash(&bytes[..16]);
        bytes[16..].copy_from_slice(&check.as_bytes()[..8]);
        bytes
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        let mut fields = Fields(bytes);
        let (hits, last, check) = (fields.number()?, fields.number()?, fields.array::<8>()?);
        if !blake3::hash(&bytes[..16]).as_bytes().starts_with(&check) {
            return Err(Flaw::Damaged);
        }
        let last = envelope::time(last);
        Ok(Self { hits, last })
    }
}

/// What the start of a file says. The envelope's checksum has not been verified.
#[derive(Clone, Debug)]
pub(super) struct Summary {
    pub(super) uses: Uses,
    pub(super) header: Prefix,
}

/// An open entry, whose start has been read.
pub(super) struct EntryFile {
    file: File,
    pub(super) len: u64,
    pub(super) metadata: Metadata,
    start: Bytes,
    uses: Result<Uses, Flaw>,
}

impl EntryFile {
    pub(super) fn open(path: &Path) -> io::Result<Option<Self>> {
        let new = |file| Self::new(file, (USES_LEN + PREFIX_LEN) as u64);
        present(File::open(path))?.map(new).transpose()
    }

    /// So that [`Self::count_hit`] works, where the folder allows it.
    pub(super) fn open_for_use(path: &Path) -> io::Result<Option<Self>> {
        match present(OpenOptions::new().read(true).write(true).open(path)) {
            Ok(file) => file.map(|file| Self::new(file, FIRST_READ)).transpose(),
            Err(_) => Self::open(path),
        }
    }

    fn new(mut file: File, first_read: u64) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let len = metadata.len();
        let read = |file: &mut File| allocate(len.min(first_read), 0, |it| file.read_exact(it));
        let mut start = read(&mut file)?;
        let mut uses = Uses::parse(&start);
        // A read can overlap another process's hit and see half of its tally.
        for _ in 0..3 {
            if uses.is_err() {
                std::thread::yield_now();
                file.rewind()?;
                start = read(&mut file)?;
                uses = Uses::parse(&start);
            }
        }
        Ok(Self {
            file,
            len,
            metadata,
            start,
            uses,
        })
    }

    pub(super) fn summary(&self) -> Result<Summary, Flaw> {
        let uses = self.uses?;
        let header = Prefix::parse(&self.start[USES_LEN..])?;
        if header.envelope_len() != self.len - USES_LEN as u64 {
            return Err(Flaw::Damaged);
        }
        Ok(Summary { uses, header })
    }

    pub(super) fn has_expired(&self) -> bool {
        self.summary()
            .is_ok_and(|summary| summary.header.has_expired())
    }

    /// Whether its payload is large and is read in place.
    pub(super) fn is_mapped(&self) -> bool {
        self.len >= LARGE && self.summary().is_ok_and(|it| it.header.is_mapped)
    }

    /// Reads the whole file when its format number is high, to tell that from damage.
    pub(super) fn confirm_later_format(self) -> io::Result<bool> {
        Ok(matches!(self.summary(), Err(Flaw::LaterFormat(_)))
            && matches!(self.fetch(Checksum::Verify)?.0, Err(Flaw::LaterFormat(_))))
    }

    /// Opens the envelope.
    pub(super) fn fetch(mut self, checksum: Checksum) -> io::Result<Fetched> {
        if let Err(flaw) = self.uses {
            return Ok(Fetched(Err(flaw)));
        }
        let source = if self.len >= LARGE {
            Source::File(OpenFile::new(self.file, &self.metadata))
        } else if self.len == self.start.len() as u64 {
            Source::Memory(self.start)
        } else {
            self.file.rewind()?;
            Source::Memory(allocate(self.len, 0, |all| self.file.read_exact(all))?)
        };
        envelope::read(source, USES_LEN as u64..self.len, checksum).map(Fetched)
    }

    /// The header alone, taken on trust.
    pub(super) fn header(self) -> Option<Header> {
        self.summary().ok()?;
        let source = Source::File(OpenFile::new(self.file, &self.metadata));
        let opened = envelope::read(source, USES_LEN as u64..self.len, Checksum::Trust);
        Some(opened.ok()?.ok()?.0)
    }

    /// Writes through the open handle, so it cannot bring back an entry that was just removed.
    pub(super) fn count_hit(&mut self) -> io::Result<()> {
        if let Ok(Summary { uses, .. }) = self.summary() {
            let uses = uses.after_hit().to_bytes();
            #[cfg(unix)]
            std::os::unix::fs::FileExt::write_all_at(&self.file, &uses, 0)?;
            #[cfg(not(unix))]
            self.file
                .rewind()
                .and_then(|()| self.file.write_all(&uses))?;
        }
        Ok(())
    }

    /// Another handle on the same file.
    pub(super) fn handle(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

/// Gives the length of the file, and the checksum of its envelope.
pub(super) fn write(mut file: &File, entry: &Envelope<'_>) -> io::Result<(u64, Digest)> {
    let last = SystemTime::now();
    let uses = Uses { hits: 0, last }.to_bytes();
    // One system call in place of six. A length of zero is unknown.
    if (1..FIRST_READ).contains(&entry.value.len) {
        let (envelope, checksum) = entry.to_vec_at(USES_LEN as u64)?;
        file.write_all(&[&uses[..], &envelope].concat())?;
        return Ok(((USES_LEN + envelope.len()) as u64, checksum));
    }
    file.write_all(&uses)?;
    let (len, checksum) = entry.write_to(file)?;
    Ok((USES_LEN as u64 + len, checksum))
}
