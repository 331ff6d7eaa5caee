//! One file of the log, and the file beside it that says what came before.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    MAX_SEGMENT_LEN,
    record::{LogRecord, RECORD_LEN},
};
use crate::{
    disk::{
        folder::{Folder, present},
        id::unique_id,
    },
    encoding::Input,
    invalidation::{Mark, Marks, Memo, Memos},
};

pub(super) const CLOSED: u8 = 0xff;

/// Holding it open keeps another file from taking its inode.
#[derive(Debug)]
pub(super) struct Segment {
    pub(super) number: u32,
    path: PathBuf,
    pub(super) file: Arc<File>,
    pub(super) metadata: Metadata,
    /// From its first record, if that is sound.
    pub(super) log: Option<u64>,
}

/// What the segments before one came to.
pub(super) struct Summary {
    pub(super) marks: Marks,
    pub(super) memos: Vec<Memo>,
}

impl Segment {
    pub(super) fn open(dir: &Path, number: u32, options: &OpenOptions) -> io::Result<Option<Self>> {
        let path = dir.join(number.to_string());
        let Some(file) = present(options.open(&path))? else {
            return Ok(None);
        };
        let metadata = file.metadata()?;
        let mut first = Vec::new();
        (&file).take(RECORD_LEN).read_to_end(&mut first)?;
        let log = match LogRecord::parse(&first) {
            Some(LogRecord::Begin { log }) => Some(log),
            _ => None,
        };
        Ok(Some(Self {
            number,
            path,
            file: Arc::new(file),
            metadata,
            log,
        }))
    }

    /// The count of the log once it has this many of the segment's records.
    pub(super) fn count(&self, records: u64) -> u64 {
        (u64::from(self.number) << 32) + records
    }

    pub(super) fn is_open(&self) -> bool {
        self.metadata.len().is_multiple_of(RECORD_LEN)
    }

    pub(super) fn append(&self, bytes: &[u8]) -> io::Result<()> {
        (&*self.file).write_all(bytes)
    }

    /// Its metadata now, unless it has been deleted or replaced.
    pub(super) fn look(&self) -> Option<Metadata> {
        #[cfg(unix)]
        let identity = std::os::unix::fs::MetadataExt::ino;
        #[cfg(not(unix))]
        let identity = |metadata: &Metadata| metadata.created().ok();
        (fs::metadata(&self.path).ok()).filter(|now| identity(now) == identity(&self.metadata))
    }

    /// The records with a count over `after`, as of its `metadata`. `None` is a damaged one.
    pub(super) fn records(&self, after: u64) -> io::Result<Vec<(Mark, Option<LogRecord>)>> {
        let skipped = after.saturating_sub(self.count(0));
        let len = self.metadata.len().saturating_sub(skipped * RECORD_LEN);
        let (mut file, mut bytes) = (&*self.file, Vec::new());
        file.seek(SeekFrom::Start(skipped * RECORD_LEN))?;
        (file.take(len.min(4 * MAX_SEGMENT_LEN))).read_to_end(&mut bytes)?;
        // What follows the closing byte was written again in the next segment.
        let records = (bytes.chunks_exact(RECORD_LEN as usize))
            .take_while(|record| record[0] != CLOSED || self.is_open());
        let parse = |(count, bytes)| {
            let id = LogRecord::id(bytes);
            (Mark { count, id }, LogRecord::parse(bytes))
        };
        Ok((self.count(skipped + 1)..)
            .zip(records)
            .map(parse)
            .collect())
    }

    fn summary_path(&self) -> PathBuf {
        self.path.with_extension("marks")
    }

    /// `None` if it is missing, damaged or another log's.
    pub(super) fn summary(&self) -> io::Result<Option<Summary>> {
        let parse = |bytes: Vec<u8>| {
            let mut input = Input(&bytes);
            let checksum = input.array::<32>()?;
            if blake3::hash(input.0) != checksum || input.number() != self.log {
                return None;
            }
            let (marks, memos) = (Marks::read(&mut input)?, Memos::read(&mut input)?);
            Some(Summary { marks, memos })
        };
        Ok(present(fs::read(self.summary_path()))?.and_then(parse))
    }

    /// Every process would write the same, so it does not matter who is last.
    pub(super) fn write_summary(&self, folder: &Folder, summary: &Summary) -> io::Result<()> {
        let log = self.log.unwrap_or(0).to_le_bytes().to_vec();
        let memos = Memos::of(&summary.memos).encode();
        let content = [log, summary.marks.encode(), memos].concat();
        let temporary = self.path.with_extension(format!("{}.tmp", unique_id()));
        let mut file = folder.options().create_new(true).open(&temporary)?;
        (file.write_all(&[blake3::hash(&content).as_bytes(), &content[..]].concat()))
            .and_then(|()| file.sync_data())
            .and_then(|()| fs::rename(&temporary, self.summary_path()))
            .inspect_err(|_| _ = fs::remove_file(&temporary))
    }
}
