//! What one process concludes from another's file in `running/`.

use std::{
    fs::{self, File},
    path::PathBuf,
    time::SystemTime,
};

use tempfile::TempDir;

use super::{SECOND, address, id, look, open, store};
use crate::{Lookup, disk::folder::Folder};

fn running(dir: &TempDir, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(dir.path().join("cachey-v1/running")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    (paths.filter(|path| path.extension().unwrap() == extension)).collect()
}

#[test]
fn nobody_waits_for_an_owner_whose_file_is_cut_short_or_damaged() {
    for content in [&[][..], &[7; 8], &[7; 25]] {
        let dir = TempDir::new().unwrap();
        let (stores, other) = (open(dir.path(), 100), open(dir.path(), 100));
        let claims = [0, 1].map(|call| look(&stores, &address("f", call)));
        fs::write(&running(&dir, "owner")[0], content).unwrap();
        store(&other, &address("f", 0), 1, SECOND);
        drop(claims);
        assert!(running(&dir, "lock").is_empty());
        for _ in 0..2 {
            assert!(matches!(look(&stores, &address("f", 1)), Lookup::Miss(_)));
        }
    }
}

/// Where locks are local to each host, another host's file is one that nobody has locked.
#[test]
fn another_hosts_run_is_judged_by_its_heartbeat_and_not_by_its_lock() {
    for (silent_seconds, has_heartbeat, is_waited_for, is_kept) in [
        (0, true, true, true),
        (60, true, false, true),
        (700, true, false, false),
        (700, false, false, true),
    ] {
        let (dir, at) = (TempDir::new().unwrap(), address("f", 0));
        let stores = open(dir.path(), 100);
        let (owner, entry) = ("01".repeat(8), id(&at));
        let path = |name: String| Folder::within(dir.path()).running().join(name);
        let mut identity = [&[1; 8][..], b"far away", &[has_heartbeat.into()]].concat();
        identity.extend(&blake3::hash(&identity).as_bytes()[..8]);
        let file = path(format!("{owner}.owner"));
        let draft = path(format!("{entry}.{owner}.{owner}.tmp"));
        fs::write(&file, identity).unwrap();
        fs::write(&draft, "").unwrap();
        fs::hard_link(&file, path(format!("{entry}.lock"))).unwrap();
        let beat = SystemTime::now() - silent_seconds * SECOND;
        let handle = File::options().write(true).open(&file).unwrap();
        handle.set_modified(beat).unwrap();

        let is_busy = matches!(look(&stores, &at), Lookup::Busy(_));
        assert_eq!(
            (is_busy, draft.exists(), file.exists()),
            (is_waited_for, is_kept, is_kept),
            "after {silent_seconds} s"
        );
    }
}
