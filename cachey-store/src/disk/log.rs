//! The folder's log of invalidations, which many processes append to with no lock.
//!
//! It is a series of numbered files of 64-byte records, of which the last two are kept. A full file
//! is closed by appending one byte, so its length alone tells a writer that its record came too
//! late, and tells a reader that nothing is new.

use std::{
    collections::HashMap,
    fs::{self, File, Metadata},
    io::{self, Read, Seek, SeekFrom, Write},
    path::PathBuf,
    time::SystemTime,
};

use super::{
    BLOCK,
    folder::{self, Folder, present},
    log_record::{RECORD_LEN, Record},
    owner::unique_id,
};
use crate::{
    Error, Heard, Position, Subject,
    invalidation::{Announcement, Batch, Bookmark, Log},
    sync::Mutex,
};

const CLOSED: u8 = 0xff;
const MAX_SEGMENT_LEN: u64 = 512 << 10;
/// How often an operation starts again because others moved the log on.
const ATTEMPTS: usize = 64;

#[derive(Debug)]
pub(super) struct DiskLog {
    folder: Folder,
    dir: PathBuf,
    /// The records in a full segment.
    capacity: u64,
    opened: SystemTime,
    writer: Mutex<Option<Segment>>,
    /// The open segment as it was last read, with what that gave.
    tail: Mutex<Option<(Segment, Batch)>>,
}

/// One file of the log. Holding it open keeps another from taking its inode.
#[derive(Debug)]
struct Segment {
    number: u32,
    path: PathBuf,
    file: File,
    metadata: Metadata,
    /// From its first record, if that is sound.
    log: Option<u64>,
}

/// What each of the two segments takes of `budget`. One that this makes empty still gets a block.
pub(super) fn segment_blocks(budget: u64) -> u64 {
    (budget / 128).min(MAX_SEGMENT_LEN) / BLOCK
}

impl DiskLog {
    pub(super) fn new(folder: Folder, budget: u64) -> Self {
        let len = segment_blocks(budget).max(1) * BLOCK;
        Self {
            dir: folder.own_dir().join("invalidations"),
            folder,
            // The closing byte must not take a block of its own.
            capacity: len / RECORD_LEN - 1,
            opened: SystemTime::now(),
            writer: Mutex::default(),
            tail: Mutex::default(),
        }
    }

    fn fault(&self, action: &str, cause: &io::Error) -> Error {
        let root = self.folder.root().display();
        Error::io(format_args!("cannot {action} {root}"), cause)
    }

    fn path(&self, number: u32) -> PathBuf {
        self.dir.join(number.to_string())
    }

    /// Latest first.
    fn numbers(&self) -> io::Result<Vec<u32>> {
        let mut numbers = folder::list::<u32>(&self.dir)?;
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        Ok(numbers)
    }

    fn open(&self, number: u32, options: &fs::OpenOptions) -> io::Result<Option<Segment>> {
        let path = self.path(number);
        let Some(file) = present(options.open(&path))? else {
            return Ok(None);
        };
        let metadata = file.metadata()?;
        let mut first = Vec::new();
        (&file).take(RECORD_LEN).read_to_end(&mut first)?;
        let log = match Record::parse(&first) {
            Some(Record::Begin { log }) => Some(log),
            _ => None,
        };
        Ok(Some(Segment {
            number,
            path,
            file,
            metadata,
            log,
        }))
    }

    /// With no records, it only sees that the log has begun. A missing folder stays missing.
    fn write(&self, mut records: &[Record]) -> io::Result<()> {
        let mut writer = self.writer.lock();
        let mut attempts = 0;
        while attempts < ATTEMPTS {
            attempts += 1;
            let mut segment = match writer
                .take()
                .filter(|it| !records.is_empty() && self.room(it) > 0)
            {
                Some(segment) => segment,
                None if !self.folder.root().is_dir() => return Ok(()),
                None => match self.open_to_write()? {
                    Some(segment) => segment,
                    None => continue,
                },
            };
            let (now, later) = records.split_at(records.len().min(self.room(&segment) as usize));
            segment.file.write_all(&Record::join(now))?;
            if let Some(metadata) = segment.look().filter(is_open) {
                *writer = Some(Segment {
                    metadata,
                    ..segment
                });
                if later.is_empty() {
                    return Ok(());
                }
                (records, attempts) = (later, 0);
            }
        }
        Err(io::Error::other("the log of invalidations keeps changing"))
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
        let numbers = self.numbers()?;
        let Some(&number) = numbers.first() else {
            self.folder.create_dir(&self.dir)?;
            return options.create(true).open(self.path(0)).map(|_| None);
        };
        let Some(mut segment) = self.open(number, &options)? else {
            return Ok(None);
        };
        if segment.metadata.len() == 0 {
            segment
                .file
                .write_all(&Record::join(&self.opening(number)?))?;
            for &old in numbers.iter().filter(|&&old| number - old > 1) {
                folder::remove(&self.path(old))?;
            }
        } else if segment.log.is_some() && is_open(&segment.metadata) && self.room(&segment) > 0 {
            return Ok(Some(segment));
        } else {
            if is_open(&segment.metadata) {
                segment.file.write_all(&[CLOSED])?;
            }
            match number.checked_add(1) {
                Some(next) => drop(options.create(true).open(self.path(next))?),
                None => fs::remove_dir_all(&self.dir)?,
            }
        }
        Ok(None)
    }

    /// The first records of a segment: the log's identity, and what outlives the segment before.
    ///
    /// Results that are not volatile survive a gap, so the functions that were invalidated are kept.
    fn opening(&self, number: u32) -> io::Result<Vec<Record>> {
        let previous = number
            .checked_sub(1)
            .map(|it| self.open(it, File::options().read(true)));
        let Some(previous @ Segment { log: Some(log), .. }) = previous.transpose()?.flatten()
        else {
            let log = u64::from_le_bytes(unique_id().0).max(1);
            return Ok(vec![Record::Begin { log }]);
        };
        let (mut bookmarks, mut functions) = (HashMap::new(), HashMap::new());
        for (place, record) in previous.records(0)? {
            let (count, item) = match record {
                Some(Record::Announced { item, .. }) => (place, item),
                Some(Record::Carried { item, count }) => (count, item),
                Some(Record::Bookmark(it)) => {
                    bookmarks.insert(it.source, Record::Bookmark(it));
                    continue;
                }
                _ => continue,
            };
            if let Heard::Subject(function @ Subject::Function(_)) = item.heard {
                let latest = functions.entry(function).or_insert((count, item));
                *latest = std::cmp::max_by_key(*latest, (count, item), |it| it.0);
            }
        }
        let mut functions: Vec<_> = functions.into_values().collect();
        functions.sort_unstable_by_key(|&(count, _)| std::cmp::Reverse(count));
        let functions =
            (functions.into_iter()).map(|(count, item)| Record::Carried { item, count });
        let kept = bookmarks.into_values().chain(functions);
        let kept = kept.take(self.capacity as usize / 4);
        Ok([Record::Begin { log }].into_iter().chain(kept).collect())
    }

    /// The one or two segments of the log, oldest first.
    fn segments(&self) -> io::Result<Vec<Segment>> {
        'listing: for _ in 0..ATTEMPTS {
            let mut segments: Vec<Segment> = Vec::new();
            for number in self.numbers()? {
                let Some(segment) = self.open(number, File::options().read(true))? else {
                    continue 'listing;
                };
                match segments.first() {
                    // It is about to be begun.
                    None if segment.metadata.len() == 0 => {}
                    None if segment.log.is_some() => segments.push(segment),
                    Some(next) if (next.number, next.log) == (number + 1, segment.log) => {
                        return Ok(vec![segment, segments.remove(0)]);
                    }
                    _ => break,
                }
            }
            return Ok(segments);
        }
        Err(io::Error::other("the log of invalidations keeps changing"))
    }

    fn read_segments(&self, after: Option<Position>) -> io::Result<Option<Batch>> {
        let mut segments = self.segments()?;
        let (Some(first), Some(last @ &Segment { log: Some(log), .. })) =
            (segments.first(), segments.last())
        else {
            return Ok(None);
        };
        let start = first.count(0);
        let known = start..=last.count(last.metadata.len() / RECORD_LEN);
        let after = after.filter(|after| after.log == log && known.contains(&after.count));
        let mut head = after.map_or(start, |after| after.count);
        // With news and no history in sight, `opened_at` is zero, since some news may have been dropped.
        let (mut items, mut history, mut has_news) = (Vec::new(), 0, false);
        for segment in &segments {
            for (place, record) in segment.records(head)? {
                head = place;
                match record {
                    Some(Record::Announced { item, time }) => {
                        items.push((place, item));
                        has_news |= time >= self.opened;
                        if !has_news {
                            history = place;
                        }
                    }
                    Some(Record::Carried { item, count }) if after.is_none() && count <= start => {
                        items.push((count, item));
                    }
                    Some(_) => {}
                    None => items.push((place, Announcement::LOST)),
                }
            }
        }
        items.sort_by_key(|&(count, _)| count);
        let idle = Batch {
            head: Position { log, count: head },
            start,
            continues: true,
            items: Vec::new(),
            first: 0,
            opened_at: if has_news { history } else { head },
        };
        let last = segments.pop().filter(|last| is_open(&last.metadata));
        *self.tail.lock() = last.map(|last| (last, idle.clone()));
        Ok(Some(Batch {
            continues: after.is_some(),
            items,
            ..idle
        }))
    }

    /// The answer when nothing is new, for one `stat`.
    fn unchanged(&self, after: Option<Position>) -> Option<Batch> {
        let tail = self.tail.lock();
        let (segment, idle) = tail.as_ref().filter(|it| Some(it.1.head) == after)?;
        (segment.look()?.len() == segment.metadata.len()).then(|| idle.clone())
    }
}

impl Log for DiskLog {
    fn append(&self, item: Announcement) -> Result<(), Error> {
        let time = SystemTime::now();
        (self.write(&[Record::Announced { item, time }]))
            .map_err(|cause| self.fault("record an invalidation in", &cause))
    }

    fn read(&self, after: Option<Position>, begin: bool) -> Result<Option<Batch>, Error> {
        if let Some(idle) = self.unchanged(after) {
            return Ok(Some(idle));
        }
        let read = || (self.read_segments(after)).map_err(|cause| self.fault("read from", &cause));
        match read()? {
            None if begin => {
                (self.write(&[])).map_err(|cause| self.fault("write to", &cause))?;
                read()
            }
            batch => Ok(batch),
        }
    }

    fn copy(&self, items: &[Announcement], bookmark: Bookmark) -> Result<(), Error> {
        let time = SystemTime::now();
        let records = items.iter().map(|&item| Record::Announced { item, time });
        let records: Vec<_> = records.chain([Record::Bookmark(bookmark)]).collect();
        (self.write(&records)).map_err(|cause| self.fault("record an invalidation in", &cause))
    }

    fn bookmark(&self, source: u64) -> Option<Bookmark> {
        if !self.folder.root().is_dir() {
            return None;
        }
        let segments = self.segments().unwrap_or_default();
        let records = segments
            .iter()
            .flat_map(|it| it.records(0).unwrap_or_default());
        let position = records.rev().find_map(|(_, record)| match record {
            Some(Record::Bookmark(it)) if it.source == source => Some(it.position),
            _ => None,
        });
        Some(Bookmark {
            source,
            position: position.flatten(),
        })
    }
}

impl Segment {
    /// The count of the log once it has this many of the segment's records.
    fn count(&self, records: u64) -> u64 {
        (u64::from(self.number) << 32) + records
    }

    /// Its metadata now, unless it has been deleted.
    fn look(&self) -> Option<Metadata> {
        #[cfg(unix)]
        let identity = std::os::unix::fs::MetadataExt::ino;
        #[cfg(not(unix))]
        let identity = |metadata: &Metadata| metadata.created().ok();
        (fs::metadata(&self.path).ok()).filter(|now| identity(now) == identity(&self.metadata))
    }

    /// The records with a count over `after`, as of when it was opened. `None` is a damaged one.
    fn records(&self, after: u64) -> io::Result<Vec<(u64, Option<Record>)>> {
        let skipped = after.saturating_sub(self.count(0));
        let len = self.metadata.len().saturating_sub(skipped * RECORD_LEN);
        let mut bytes = Vec::new();
        (&self.file).seek(SeekFrom::Start(skipped * RECORD_LEN))?;
        (&self.file)
            .take(len.min(4 * MAX_SEGMENT_LEN))
            .read_to_end(&mut bytes)?;
        // What follows the closing byte was written again in the next segment.
        let records = (bytes.chunks_exact(RECORD_LEN as usize))
            .take_while(|record| record[0] != CLOSED || is_open(&self.metadata));
        Ok((self.count(skipped + 1)..)
            .zip(records.map(Record::parse))
            .collect())
    }
}

fn is_open(segment: &Metadata) -> bool {
    segment.len().is_multiple_of(RECORD_LEN)
}
