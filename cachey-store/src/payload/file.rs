//! Reads and maps an open file that is replaced or deleted whole, and never cut short.

use std::{
    collections::BTreeMap,
    fs::{File, Metadata},
    io::{self, ErrorKind, Read},
    ops::Range,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::SystemTime,
};

use bytes::Bytes;
use memmap2::{Mmap, MmapOptions};

use crate::sync::Mutex;

/// Linux allows a process 65,530 mappings by default, and one that has no more aborts at its next
/// large allocation.
const MOST_MAPPINGS: usize = 30_000;

static MAPPINGS: Mappings = Mappings::new(MOST_MAPPINGS);

#[derive(Debug)]
pub(crate) struct OpenFile {
    file: File,
    identity: Option<Identity>,
    is_download: bool,
}

/// The device and the inode, which a mapping keeps from being used again, and the last write.
type Identity = (u64, u64, Option<SystemTime>);
type Part = (Identity, u64, u64);

impl OpenFile {
    pub(crate) fn new(file: File, metadata: &Metadata) -> Arc<Self> {
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            Some((metadata.dev(), metadata.ino()))
        };
        #[cfg(not(unix))]
        let inode = None;
        let identity = inode.map(|(device, inode)| (device, inode, metadata.modified().ok()));
        Arc::new(Self {
            file,
            identity,
            is_download: false,
        })
    }

    /// For bytes from another machine, in a file that nobody else can open.
    #[cfg(feature = "bucket")]
    pub(crate) fn downloaded(file: File) -> Arc<Self> {
        Arc::new(Self {
            file,
            identity: None,
            is_download: true,
        })
    }

    /// Any number of readers can be at work at once.
    pub(crate) fn reader(&self, offset: u64) -> impl Read {
        ReaderAt(&self.file, offset)
    }

    /// Whether it is an entry, and not a download, of a folder that no other machine writes to.
    pub(super) fn is_local_entry(&self) -> bool {
        !self.is_download && !may_vanish(&self.file)
    }

    /// `None` when the range had better be copied.
    pub(super) fn map(&self, range: Range<u64>) -> io::Result<Option<Bytes>> {
        MAPPINGS.get(self, range)
    }
}

struct ReaderAt<'a>(&'a File, u64);

impl Read for ReaderAt<'_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(self.0, target, self.1)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_read(self.0, target, self.1)?;
        #[cfg(not(any(unix, windows)))]
        let len = {
            io::Seek::seek(&mut self.0, io::SeekFrom::Start(self.1))?;
            self.0.read(target)?
        };
        self.1 += len as u64;
        Ok(len)
    }
}

/// The process's mappings. Hits of one entry share theirs.
struct Mappings {
    limit: usize,
    count: AtomicUsize,
    shared: Mutex<BTreeMap<Part, Weak<Mapping>>>,
}

struct Mapping {
    bytes: Mmap,
    part: Option<Part>,
    all: &'static Mappings,
}

struct Share(Arc<Mapping>);

impl Mappings {
    const fn new(limit: usize) -> Self {
        Self {
            limit,
            count: AtomicUsize::new(0),
            shared: Mutex::new(BTreeMap::new()),
        }
    }

    fn get(&'static self, file: &OpenFile, range: Range<u64>) -> io::Result<Option<Bytes>> {
        let part = file.identity.map(|file| (file, range.start, range.end));
        let known = part.and_then(|part| self.shared.lock().get(&part)?.upgrade());
        let mapping = match known {
            Some(mapping) => mapping,
            None if self.count.load(Relaxed) >= self.limit || may_vanish(&file.file) => {
                return Ok(None);
            }
            None => {
                let bytes = map(&file.file, range)?;
                self.count.fetch_add(1, Relaxed);
                let all = self;
                let mapping = Arc::new(Mapping { bytes, part, all });
                (self.shared.lock()).extend(part.map(|part| (part, Arc::downgrade(&mapping))));
                mapping
            }
        };
        Ok(Some(Bytes::from_owner(Share(mapping))))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.all.count.fetch_sub(1, Relaxed);
        let mut shared = self.all.shared.lock();
        // Another thread may have mapped the part meanwhile.
        if let Some(part) = &self.part
            && shared.get(part).is_some_and(|it| it.strong_count() == 0)
        {
            shared.remove(part);
        }
    }
}

impl AsRef<[u8]> for Share {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes
    }
}

#[allow(unsafe_code, reason = "mapping a file has no safe form")]
fn map(file: &File, range: Range<u64>) -> io::Result<Mmap> {
    let len = usize::try_from(range.end - range.start).map_err(|_| ErrorKind::OutOfMemory)?;
    // SAFETY: the range is within the envelope, which no release changes once its file is in place.
    // Removing or replacing the file leaves the mapping whole. The manual says that others who can
    // write to the folder are trusted likewise.
    unsafe { MmapOptions::new().offset(range.start).len(len).map(file) }
}

/// Whether another machine could delete the file from under a mapping, which ends the process.
#[cfg(target_os = "linux")]
fn may_vanish(file: &File) -> bool {
    // From statfs(2): NFS, SMB, CIFS, SMB2, FUSE, 9P and AFS.
    const REMOTE: [u32; 7] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x6573_5546,
        0x0102_1997,
        0x5346_414f,
    ];
    rustix::fs::fstatfs(file).map_or(true, |system| REMOTE.contains(&(system.f_type as u32)))
}

#[cfg(target_os = "macos")]
fn may_vanish(file: &File) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::fstatfs(file).map_or(true, |system| system.f_flags & MNT_LOCAL == 0)
}

/// A Windows server keeps a file for as long as any machine has it open.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn may_vanish(_file: &File) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(file: &File) -> Arc<OpenFile> {
        OpenFile::new(file.try_clone().unwrap(), &file.metadata().unwrap())
    }

    fn zeros() -> File {
        let file = tempfile::tempfile().unwrap();
        file.set_len(1 << 20).unwrap();
        file
    }

    #[test]
    #[cfg(unix)]
    fn seventy_thousand_hits_of_one_entry_share_a_mapping() {
        static MAPPINGS: Mappings = Mappings::new(MOST_MAPPINGS);
        let file = zeros();
        let hit = |file| MAPPINGS.get(&open(file), 0..1 << 20).unwrap().unwrap();
        let hits: Vec<_> = (0..70_000).map(|_| hit(&file)).collect();
        assert!(hits.iter().all(|hit| hit.as_ptr() == hits[0].as_ptr()));
        assert_ne!(hit(&zeros()).as_ptr(), hits[0].as_ptr());
        drop(hits);
        assert!(MAPPINGS.shared.lock().is_empty());
    }

    #[test]
    fn past_the_limit_parts_are_left_to_be_copied_until_a_mapping_is_dropped() {
        static MAPPINGS: Mappings = Mappings::new(MOST_MAPPINGS);
        let file = open(&zeros());
        let part = |start| MAPPINGS.get(&file, start..start + 64).unwrap();
        let mut parts: Vec<_> = (0..70_000).filter_map(part).collect();
        assert_eq!(parts.len(), MOST_MAPPINGS);
        parts.pop();
        assert!(part(70_000).is_some());
    }
}
