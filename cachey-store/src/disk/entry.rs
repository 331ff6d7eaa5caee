//! An entry's file: a tally of its uses, then its envelope.

use std::{
    fs::{File, OpenOptions},
    io::{self, Read, Seek, Write},
    path::Path,
    time::SystemTime,
};

use super::folder::present;
use crate::envelope::{self, Envelope, Fields, Flaw, PREFIX_LEN, Prefix};

pub(super) const USES_LEN: usize = 24;

/// Each hit rewrites this in place. Two hits at the same moment may count as one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Uses {
    pub(super) hits: u64,
    /// The last hit, or else the store.
    pub(super) last: SystemTime,
}

impl Uses {
    fn now(hits: u64) -> [u8; USES_LEN] {
        let mut bytes = [0; USES_LEN];
        bytes[..8].copy_from_slice(&hits.to_le_bytes());
        bytes[8..16].copy_from_slice(&envelope::timestamp(SystemTime::now()).to_le_bytes());
        let check = blake3::hash(&bytes[..16]);
        bytes[16..].copy_from_slice(&check.as_bytes()[..8]);
        bytes
    }

    fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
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
    start: Vec<u8>,
    uses: Result<Uses, Flaw>,
}

impl EntryFile {
    pub(super) fn open(path: &Path) -> io::Result<Option<Self>> {
        present(File::open(path))?.map(Self::new).transpose()
    }

    /// So that [`Self::count_hit`] works, where the folder allows it.
    pub(super) fn open_for_use(path: &Path) -> io::Result<Option<Self>> {
        match present(OpenOptions::new().read(true).write(true).open(path)) {
            Ok(file) => file.map(Self::new).transpose(),
            Err(_) => Self::open(path),
        }
    }

    fn new(mut file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        let mut start = vec![0; len.min((USES_LEN + PREFIX_LEN) as u64) as usize];
        file.read_exact(&mut start)?;
        let mut uses = Uses::parse(&start);
        // A read can overlap another process's hit and see half of its tally.
        for _ in 0..3 {
            if uses.is_err() {
                std::thread::yield_now();
                file.rewind()?;
                file.read_exact(&mut start)?;
                uses = Uses::parse(&start);
            }
        }
        Ok(Self {
            file,
            len,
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

    /// Reads the whole file when its format number is high, to tell that from damage.
    pub(super) fn is_of_later_format(&mut self) -> io::Result<bool> {
        Ok(matches!(self.summary(), Err(Flaw::LaterFormat(_)))
            && matches!(envelope::open(self.envelope()?), Err(Flaw::LaterFormat(_))))
    }

    /// Reads the rest of the file. Gives no bytes where its start is plainly damaged.
    pub(super) fn envelope(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Ok(_) | Err(Flaw::LaterFormat(_)) = self.summary() {
            let len = self.len - USES_LEN as u64;
            bytes.try_reserve_exact(len.try_into().unwrap_or(usize::MAX))?;
            bytes.extend(&self.start[USES_LEN..]);
            let rest = len - bytes.len() as u64;
            (&self.file).take(rest).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    /// Writes through the open store, so it cannot bring back an entry that was just removed.
    pub(super) fn count_hit(mut self) -> io::Result<()> {
        if let Ok(Summary { uses, .. }) = self.summary() {
            self.file.rewind()?;
            self.file
                .write_all(&Uses::now(uses.hits.saturating_add(1)))?;
        }
        Ok(())
    }
}

pub(super) fn write(file: &mut File, entry: &Envelope<'_>) -> io::Result<()> {
    let mut file = io::BufWriter::new(file);
    file.write_all(&Uses::now(0))?;
    entry.write_to(&mut file)?;
    file.flush()
}
