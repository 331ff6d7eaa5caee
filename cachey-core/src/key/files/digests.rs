//! Remembers the digests of files, so that an unchanged one is not read again.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{self, Path};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub(crate) use crate::terms::DigestStore;

use super::file_system::expose_mapped_writes;
use super::stamp::Stamp;
use crate::clock::time_of_day;
use crate::key::Fingerprint;

/// Bounds the table at about 17 MB.
const MAX_REMEMBERED: usize = 100_000;

/// A file's digest.
pub(super) struct Digest {
    pub(super) content: Fingerprint,
    /// The stamp alone will show any later write.
    pub(super) follows_stamp: bool,
}

/// The digest of the regular file at `path`, which had `stamp` a moment ago.
pub(super) fn digest(
    path: &Path,
    stamp: Stamp,
    settled: bool,
    store: Option<&dyn DigestStore>,
) -> io::Result<Digest> {
    // Files under /proc claim to be empty and change without a new stamp.
    if !settled || stamp.length() == 0 {
        return Ok(Digest {
            content: read(&File::open(path)?, stamp)?.0,
            follows_stamp: false,
        });
    }
    let name = Fingerprint::of(&("file", path::absolute(path)?, stamp));
    let (content, follows_stamp) = match recall(name, store) {
        Some(content) => (content, true),
        None => {
            let file = File::open(path)?;
            let shows_writes = expose_mapped_writes(&file, stamp.age(time_of_day()));
            let (content, length) = read(&file, stamp)?;
            // Files under /sys claim a whole page, and also change without a new stamp.
            let follows_stamp = shows_writes && length == stamp.length();
            if follows_stamp {
                remember(name, content, store);
            }
            (content, follows_stamp)
        }
    };
    Ok(Digest {
        content,
        follows_stamp,
    })
}

/// The digest that goes with the stamps that `name` covers. Memory and the store learn from each other.
pub(super) fn recall(name: Fingerprint, store: Option<&dyn DigestStore>) -> Option<Fingerprint> {
    let known = remembered().get(&name);
    match known {
        Some((content, false)) if store.is_some() => {
            remember(name, content, store);
            Some(content)
        }
        Some((content, _)) => Some(content),
        None => {
            let content = Fingerprint(store?.recall(&name.0)?);
            remembered().insert(name, content, true);
            Some(content)
        }
    }
}

pub(super) fn remember(name: Fingerprint, content: Fingerprint, store: Option<&dyn DigestStore>) {
    if let Some(store) = store {
        store.remember(&name.0, &content.0);
    }
    remembered().insert(name, content, store.is_some());
}

/// Returns the digest and the number of bytes read.
fn read(file: &File, stamp: Stamp) -> io::Result<(Fingerprint, u64)> {
    /// How far a file may outrun its stated length, so that a growing one is not chased for ever.
    const MAX_EXCESS: u64 = 16 << 20;

    let mut reader = file.take(stamp.length().saturating_add(MAX_EXCESS));
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(&mut reader)?;
    if reader.limit() == 0 || Stamp::of(&file.metadata()?)? != stamp {
        return Err(io::Error::other("it changed while it was read"));
    }
    Ok((Fingerprint(hasher.finalize().into()), hasher.count()))
}

fn remembered() -> MutexGuard<'static, Remembered> {
    static REMEMBERED: LazyLock<Mutex<Remembered>> =
        LazyLock::new(|| Mutex::new(Remembered::new(MAX_REMEMBERED)));
    REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Digests by stamp, each with whether a store has it too.
struct Remembered {
    digests: HashMap<Fingerprint, (Fingerprint, bool)>,
    limit: usize,
}

impl Remembered {
    fn new(limit: usize) -> Self {
        Self {
            digests: HashMap::new(),
            limit,
        }
    }

    fn get(&self, stamp: &Fingerprint) -> Option<(Fingerprint, bool)> {
        self.digests.get(stamp).copied()
    }

    fn insert(&mut self, stamp: Fingerprint, content: Fingerprint, stored: bool) {
        // Forgets an arbitrary quarter. Forgetting the oldest would make every walk of a folder
        // just over the limit read all of it.
        if self.digests.len() >= self.limit {
            let mut position = 0_usize;
            self.digests.retain(|_, _| {
                position += 1;
                position % 4 != 1
            });
        }
        self.digests.insert(stamp, (content, stored));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Store(Mutex<HashMap<[u8; 32], [u8; 32]>>);

    impl DigestStore for Store {
        fn recall(&self, stamp: &[u8; 32]) -> Option<[u8; 32]> {
            self.0.lock().unwrap().get(stamp).copied()
        }

        fn remember(&self, stamp: &[u8; 32], content: &[u8; 32]) {
            self.0.lock().unwrap().insert(*stamp, *content);
        }
    }

    fn file() -> (tempfile::NamedTempFile, Stamp) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "rows").unwrap();
        let stamp = Stamp::of(&file.as_file().metadata().unwrap()).unwrap();
        (file, stamp)
    }

    #[test]
    fn a_settled_file_is_read_once() {
        let (file, stamp) = file();
        let path = file.path().to_owned();
        let first = digest(&path, stamp, true, None).unwrap();
        drop(file);
        assert_eq!(
            digest(&path, stamp, true, None).unwrap().content,
            first.content
        );
    }

    #[test]
    fn an_unsettled_digest_is_remembered_nowhere() {
        let (file, stamp) = file();
        let (path, store) = (file.path().to_owned(), Store::default());
        assert!(
            !digest(&path, stamp, false, Some(&store))
                .unwrap()
                .follows_stamp
        );
        drop(file);
        assert!(digest(&path, stamp, true, Some(&store)).is_err());
    }

    #[test]
    fn a_store_learns_what_memory_knew_and_answers_once_memory_forgets() {
        let (file, stamp) = file();
        let (path, store) = (file.path().to_owned(), Store::default());
        let content = digest(&path, stamp, true, None).unwrap().content;
        drop(file);
        digest(&path, stamp, true, Some(&store)).unwrap();
        let name = *store.0.lock().unwrap().keys().next().unwrap();
        remembered().digests.remove(&Fingerprint(name));
        assert_eq!(
            digest(&path, stamp, true, Some(&store)).unwrap().content,
            content
        );
    }

    #[cfg(unix)]
    #[test]
    fn an_unchanged_folder_needs_one_digest_however_many_files_it_holds() {
        use super::super::Snapshot;

        let (folder, store) = (tempfile::tempdir().unwrap(), Store::default());
        for number in 0..50 {
            std::fs::write(folder.path().join(number.to_string()), "a".repeat(number)).unwrap();
        }
        let take = |store: &dyn DigestStore| {
            let snapshot = Snapshot::take(folder.path(), None, Some(store));
            snapshot.unwrap().content().unwrap()
        };
        // The 49 that are not empty, and the folder, once their stamps have settled.
        while store.0.lock().unwrap().len() < 50 {
            std::thread::sleep(std::time::Duration::from_millis(60));
            take(&store);
        }
        let content = take(&store);
        let mut known = store.0.lock().unwrap();
        for name in known.keys() {
            remembered().digests.remove(&Fingerprint(*name));
        }
        known.retain(|_, digest| *digest == content.0);
        drop(known);
        assert_eq!(take(&store), content);
        assert_eq!(store.0.lock().unwrap().len(), 1, "files were read again");
    }

    #[test]
    fn the_table_stays_within_its_limit() {
        let mut table = Remembered::new(100);
        for number in 0..1_000 {
            let name = Fingerprint::of(&number);
            table.insert(name, name, false);
            assert!(table.digests.len() <= 100);
            assert_eq!(table.get(&name), Some((name, false)));
        }
    }
}
