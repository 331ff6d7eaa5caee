//! The folder's log of invalidations, which many processes append to with no lock.
//!
//! It is a series of numbered files of 64-byte records, of which the last two are kept, with a
//! summary of the rest. A full file is closed by appending one byte, so its length alone tells a
//! writer that its record came too late, and tells a reader that nothing is new.

mod flush;
mod read;
mod record;
mod segment;

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::PathBuf,
    time::SystemTime,
};

use self::{
    flush::{Flusher, flush_names},
    record::{LogRecord, RECORD_LEN},
    segment::{CLOSED, Segment, Summary},
};
use super::{
    BLOCK,
    folder::{self, Folder},
    id::unique_id,
};
use crate::{
    Error,
    invalidation::{Announcement, Batch, Cursor, Log, Memo},
    sync::Mutex,
};

const MAX_SEGMENT_LEN: u64 = 512 << 10;
/// How often an operation starts again because others moved the log on.
const ATTEMPTS: usize = 64;

#[derive(Debug)]
pub(super) struct DiskLog {
    folder: Folder,
    dir: PathBuf,
    /// The records in a full segment.
    pub(super) capacity: u64,
    opened: SystemTime,
    writer: Mutex<Option<Segment>>,
    flusher: Flusher,
    /// The open segment as it was last read, and its end.
    tail: Mutex<Option<(Segment, Cursor)>>,
}

/// What each of the two segments takes of `budget`. One that this makes empty still gets a block.
pub(super) fn segment_blocks(budget: u64) -> u64 {
    (budget / 128).min(MAX_SEGMENT_LEN) / BLOCK
}

/// The records that fit in such a segment. The closing byte must not take a block of its own.
pub(super) fn segment_capacity(budget: u64) -> u64 {
    segment_blocks(budget).max(1) * BLOCK / RECORD_LEN - 1
}

impl DiskLog {
    pub(super) fn new(folder: Folder, capacity: u64) -> Self {
        Self {
            dir: folder.own_dir().join("invalidations"),
            folder,
            capacity,
            opened: SystemTime::now(),
            writer: Mutex::default(),
            flusher: Flusher::default(),
            tail: Mutex::default(),
        }
    }

    fn fault(&self, action: &str, cause: &io::Error) -> Error {
        use ErrorKind::{NotADirectory, PermissionDenied, ReadOnlyFilesystem};
        let root = self.folder.root().display();
        let error = Error::io(format_args!("cannot {action} {root}"), cause);
        match cause.kind() {
            PermissionDenied | ReadOnlyFilesystem | NotADirectory => error.read_only(),
            _ => error,
        }
    }

    /// Latest first.
    fn numbers(&self) -> io::Result<Vec<u32>> {
        let mut numbers = folder::list::<u32>(&self.dir)?;
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        Ok(numbers)
    }

    /// With no records, it only sees that the log has begun. False if the folder is missing.
    fn write(&self, mut records: &[LogRecord]) -> io::Result<bool> {
        let mut writer = self.writer.lock();
        let mut attempts = 0;
        while attempts < ATTEMPTS {
            attempts += 1;
            let mut segment = match writer
                .take()
                .filter(|it| !records.is_empty() && self.room(it) > 0)
            {
                Some(segment) => segment,
                None if !self.folder.root().is_dir() => return Ok(false),
                None => match self.open_to_write()? {
                    Some(segment) => segment,
                    None => continue,
                },
            };
            let (now, later) = records.split_at(records.len().min(self.room(&segment) as usize));
            segment.append(&LogRecord::join(now))?;
            let Some(metadata) = segment.look() else {
                continue;
            };
            // A shorter one has been overwritten with an older copy, and may no longer be the latest.
            let has_grown =
                metadata.len() >= segment.metadata.len() + RECORD_LEN * now.len() as u64;
            segment.metadata = metadata;
            if segment.is_open() && has_grown {
                self.flusher.note(&segment.file);
                *writer = Some(segment);
                if later.is_empty() {
                    return Ok(true);
                }
                (records, attempts) = (later, 0);
            }
        }
        Err(keeps_changing())
    }

    fn room(&self, segment: &Segment) -> u64 {
        (self.capacity).saturating_sub(segment.metadata.len() / RECORD_LEN)
    }

    /// The latest segment if it has room. Otherwise it takes one step towards that.
    ///
    /// Only the highest number is ever written to, so a slow process that creates a segment which
    /// has already come and gone does no harm.
    fn open_to_write(&self) -> io::Result<Option<Segment>> {
        let mut options = self.folder.options();
        options.append(true);
        let Some(&number) = self.numbers()?.first() else {
            self.folder.create_dir(&self.dir)?;
            return options.create(true).open(self.dir.join("0")).map(|_| None);
        };
        let Some(segment) = Segment::open(&self.dir, number, &options)? else {
            return Ok(None);
        };
        if segment.metadata.len() == 0 {
            let log = self.identity_before(number)?;
            segment.append(&LogRecord::join(&[LogRecord::Begin { log }]))?;
            // If this fails the log is only longer, until the next segment is begun.
            let _ = self.forget_before(number.saturating_sub(1));
        } else if segment.log.is_some() && segment.is_open() && self.room(&segment) > 0 {
            return Ok(Some(segment));
        } else {
            if segment.is_open() {
                segment.append(&[CLOSED])?;
            }
            match number.checked_add(1) {
                Some(next) => drop(options.create(true).open(self.dir.join(next.to_string()))?),
                None => fs::remove_dir_all(&self.dir)?,
            }
        }
        Ok(None)
    }

    /// That of the log which segment `number` continues, or else a new one.
    fn identity_before(&self, number: u32) -> io::Result<u64> {
        let open = |it| Segment::open(&self.dir, it, File::options().read(true));
        let previous = number.checked_sub(1).map(open).transpose()?.flatten();
        let new = || u64::from_le_bytes(unique_id().0).max(1);
        Ok(previous.and_then(|it| it.log).unwrap_or_else(new))
    }

    /// Sums up the segments before `number`, and deletes them.
    fn forget_before(&self, number: u32) -> io::Result<()> {
        let mut chain = self.chain()?;
        let kept = chain.segments.iter().position(|it| it.number >= number);
        let kept = chain.segments.split_off(kept.unwrap_or(0));
        if let Some(Batch {
            base: Some(base),
            items,
            memos,
            ..
        }) = self.read_whole(&mut chain)?
        {
            let mut marks = base.marks;
            (items.iter()).for_each(|(mark, item)| marks.apply(*mark, item));
            kept[0].write_summary(&self.folder, &Summary { marks, memos })?;
            flush_names(&self.dir);
        }
        let is_old = |name: &String| {
            let own = name.split('.').next().and_then(|it| it.parse::<u32>().ok());
            own.is_some_and(|own| own < number)
        };
        let mut names = folder::list::<String>(&self.dir)?;
        names.retain(is_old);
        // A segment comes before its summary.
        names.sort();
        (names.iter()).try_for_each(|name| folder::remove(&self.dir.join(name)).map(drop))
    }

    fn record(&self, items: &[Announcement], memos: &[Memo]) -> io::Result<bool> {
        let time = SystemTime::now();
        let items = (items.iter()).map(|&item| LogRecord::Announced { item, time });
        let memos = memos.iter().map(|&memo| LogRecord::Memo(memo));
        self.write(&items.chain(memos).collect::<Vec<_>>())
    }
}

impl Log for DiskLog {
    fn append(&self, items: &[Announcement]) -> Result<(), Error> {
        let append = || {
            self.record(items, &[])?;
            if items.iter().all(|it| it.cause != 0) && self.flusher.is_in_burst() {
                return Ok(());
            }
            self.flusher.flush(&self.dir)
        };
        append().map_err(|cause| self.fault("record an invalidation in", &cause))
    }

    fn read(&self, after: Option<Cursor>, fresh: bool) -> Result<Option<Batch>, Error> {
        let read = || (self.read_after(after)).map_err(|cause| self.fault("read from", &cause));
        match read()? {
            None if fresh => {
                (self.write(&[])).map_err(|cause| self.fault("write to", &cause))?;
                read()
            }
            batch => Ok(batch),
        }
    }

    fn capacity(&self) -> usize {
        2 * self.capacity as usize
    }

    /// A power cut that takes the items takes the memos after them too, so they are copied again.
    fn copy(&self, items: &[Announcement], memos: &[Memo]) -> Result<bool, Error> {
        let copy = || {
            if matches!(memos, [Memo::Owed(..), ..]) && !self.folder.root().is_dir() {
                self.folder.create()?;
            }
            self.record(items, memos)
        };
        copy().map_err(|cause| self.fault("record an invalidation in", &cause))
    }
}

fn keeps_changing() -> io::Error {
    io::Error::other("the log of invalidations keeps changing")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Heard, Subject};

    #[test]
    fn an_invalidation_is_on_the_device_when_it_returns() {
        let dir = tempfile::tempdir().unwrap();
        let folder = Folder::within(dir.path());
        folder.create().unwrap();
        let log = DiskLog::new(folder, 3);
        let item = Announcement::anonymous(Heard::Subject(Subject::Tag([1; 16])));
        // A refresh comes first, and the last of these are in later segments.
        for cause in [7, 0, 0, 0, 0, 0] {
            log.append(&[Announcement { cause, ..item }]).unwrap();
            assert!(log.flusher.is_flushed());
        }
        log.copy(&[item], &[]).unwrap();
        assert!(!log.flusher.is_flushed(), "a copy can be made again");
    }
}
