//! Expired entries in a folder that is far from full.

use std::{
    fs, thread,
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

use super::{SECOND, address, hit, id, open, store, store_until};
use crate::disk::folder::Folder;

#[test]
fn later_stores_remove_expired_entries_a_few_at_a_time() {
    let dir = TempDir::new().unwrap();
    let (stores, folder) = (open(dir.path(), 100_000), Folder::within(dir.path()));
    let soon = SystemTime::now() + SECOND;
    for call in 0..30 {
        store_until(&stores, &address("brief", call), 1, SECOND, Some(soon));
    }
    let (renewed, lasting) = (address("brief", 0), address("lasting", 0));
    store_until(&stores, &lasting, 1, SECOND, Some(soon + 3600 * SECOND));
    stores.invalidate(&renewed).unwrap();
    store(&stores, &renewed, 1, SECOND);
    let left = soon.duration_since(SystemTime::now()).unwrap_or_default();
    thread::sleep(left + Duration::from_millis(130));

    let held = || folder.entries_of(id(&renewed).function).unwrap().len();
    for call in 0..4 {
        let before = held();
        store(&open(dir.path(), 100_000), &address("f", call), 1, SECOND);
        assert!(before - held() <= 8);
    }
    assert_eq!(held(), 1);
    [renewed, lasting].iter().for_each(|at| hit(&stores, at));
    let reason = stores.explain(&address("brief", 1)).unwrap();
    assert_eq!(reason, "the stored result expired");
    let lists = fs::read_dir(folder.root().join("expiring"));
    assert_eq!(lists.unwrap().count(), 1);
}

#[test]
fn a_process_removes_what_it_stored_itself_once_that_expires() {
    let dir = TempDir::new().unwrap();
    let (stores, folder) = (open(dir.path(), 100_000), Folder::within(dir.path()));
    store(&stores, &address("lasting", 0), 1, SECOND);
    for call in 0..20 {
        let now = Some(SystemTime::now());
        store_until(&stores, &address("brief", call), 1, SECOND, now);
    }
    let last = id(&address("brief", 19));
    assert_eq!(folder.entries_of(last.function).unwrap(), [last]);
}
