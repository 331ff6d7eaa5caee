//! Large entries that are read in place.

use std::{
    fs::{self, File},
    io::{Seek, SeekFrom, Write},
    path::PathBuf,
};

use tempfile::TempDir;

use super::{SECOND, address, id, open, store};
use crate::{
    Access, Bytes,
    disk::{folder::Folder, inspect::Inspector},
};

fn stored() -> (TempDir, PathBuf) {
    let dir = TempDir::new().unwrap();
    store(&open(dir.path(), 9999), &address("f", 0), 1024, SECOND);
    let path = Folder::within(dir.path()).entry(id(&address("f", 0)));
    (dir, path)
}

/// As a new process would.
fn read(dir: &TempDir) -> Option<Bytes> {
    let mut bytes = None;
    let accept = &mut |_: &_, payload: crate::Payload| {
        bytes = payload.bytes(0..payload.len).ok();
        Ok(())
    };
    open(dir.path(), 9999).look(&address("f", 0), Access::Share, accept, &mut Vec::new());
    bytes
}

#[test]
#[cfg(target_os = "linux")]
fn a_mapped_entry_is_hashed_once_and_never_copied() {
    let bytes_read = || {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let (dir, _) = stored();
    let megabytes = [(); 3].map(|()| {
        let before = bytes_read();
        let heap = allocation_counter::measure(|| {
            assert_eq!(read(&dir).unwrap().as_ptr().addr() % 64, 0);
        });
        assert!(heap.bytes_total < 200_000, "{heap:?}");
        (bytes_read() - before) / 1_000_000
    });
    assert_eq!(megabytes, [4, 0, 0]);
}

#[test]
fn its_hits_are_tallied_without_touching_its_file() {
    let (dir, path) = stored();
    let before = fs::read(&path).unwrap();
    (0..3).for_each(|_| assert!(read(&dir).is_some()));
    let entry = Inspector::open(dir.path())
        .unwrap()
        .inspect(id(&address("f", 0)));
    assert_eq!(entry.unwrap().stats().unwrap().hits, 3);
    assert!(fs::read(&path).unwrap() == before);
}

#[test]
fn a_verified_entry_that_is_then_changed_or_cut_short_is_a_miss() {
    let damages: [fn(&mut File); 2] = [
        |file| file.write_all(&[1]).unwrap(),
        |file| file.set_len(2 << 20).unwrap(),
    ];
    for damage in damages {
        let (dir, path) = stored();
        assert!(read(&dir).is_some() && read(&dir).is_some());
        let mut file = File::options().write(true).open(path).unwrap();
        file.seek(SeekFrom::Start(3 << 20)).unwrap();
        damage(&mut file);
        assert!(read(&dir).is_none());
    }
}

#[test]
fn a_mapping_outlasts_its_entry() {
    let (dir, path) = stored();
    let (bytes, stores) = (read(&dir).unwrap(), open(dir.path(), 9999));
    assert!(stores.invalidate(&address("f", 0)).unwrap() && !path.exists());
    store(&stores, &address("f", 0), 1, SECOND);
    assert!(bytes.len() > 4_000_000 && bytes == vec![0; bytes.len()]);
}
