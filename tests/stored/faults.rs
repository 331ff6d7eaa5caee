use std::fs;

use crate::support::{Folder, assert_warns_once, computes, never, outside};

#[cfg(unix)]
mod full {
    use super::*;
    use crate::child::{self, Child};
    use crate::support::{BUDGET, open};

    /// To the writer, a limit on the size of files looks like a disk that fills up.
    #[test]
    fn a_full_disk_still_gives_hits_and_keeps_no_scraps() {
        for blocks in [0, 16] {
            let folder = Folder::new();
            assert!(computes(&folder.cache(), 0, 50_000));
            let setup = format!("trap '' XFSZ; ulimit -f {blocks}");
            let test = "faults::full::child";
            Child::spawn(&mut child::command_after(&setup, test, folder.path(), "")).finish();
            assert_eq!(
                (folder.entries().len(), folder.running("tmp").len()),
                (1, 0)
            );
        }
    }

    #[test]
    #[ignore = "run by the test above"]
    fn child() {
        let Some((dir, _)) = child::assignment() else {
            return;
        };
        let cache = open(&dir, BUDGET);
        assert_warns_once("cannot write to", || {
            (1..4).for_each(|key| assert!(computes(&cache, key, 50_000)));
            assert!(!computes(&cache, 0, 50_000) && !computes(&cache, 1, 50_000));
        });
        assert_eq!((cache.stats().disk.faults, cache.stats().disk.hits), (3, 1));
    }
}

#[cfg(unix)]
mod read_only {
    use std::os::unix::fs::PermissionsExt;
    use std::thread;

    use super::*;
    use crate::support::{OUTSIDE, outside_entry, tree};

    /// Runs `work` on a thread that permissions bind, even as root.
    fn without_privileges(work: impl FnOnce() + Send) {
        thread::scope(|scope| {
            scope.spawn(|| {
                #[cfg(target_os = "linux")]
                {
                    let mut sets = rustix::thread::capabilities(None).unwrap();
                    sets.effective = rustix::thread::CapabilitySet::empty();
                    rustix::thread::set_capabilities(None, sets).unwrap();
                }
                work();
            });
        });
    }

    fn set_mode(folder: &Folder, mode: u32) {
        for path in tree(folder.path())
            .iter()
            .map(|it| &**it)
            .chain([folder.path()])
        {
            fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
        }
    }

    #[test]
    fn a_read_only_folder_still_gives_hits() {
        let folder = Folder::new();
        assert!(computes(&folder.cache(), 0, 20));
        set_mode(&folder, 0o500);
        without_privileges(|| {
            let cache = folder.cache();
            assert_warns_once("Permission denied", || {
                assert!(computes(&cache, 1, 20) && computes(&cache, 2, 20));
                assert!(!computes(&cache, 0, 20));
            });
            assert_eq!((cache.stats().disk.faults, cache.stats().disk.hits), (2, 1));
        });
        set_mode(&folder, 0o700);
    }

    #[test]
    fn an_empty_read_only_folder_opens_and_counts_faults() {
        let folder = Folder::new();
        set_mode(&folder, 0o500);
        without_privileges(|| {
            let cache = folder.cache();
            assert!(computes(&cache, 0, 20));
            assert_eq!(cache.stats().disk.faults, 1);
        });
    }

    #[test]
    fn a_lock_that_could_not_be_removed_is_not_waited_for() {
        let folder = Folder::new();
        without_privileges(|| {
            let cache = folder.cache();
            let freeze = || {
                set_mode(&folder, 0o500);
                1
            };
            assert_eq!(outside(&cache, 0, &freeze), 1);
            set_mode(&folder, 0o700);
            assert_eq!(folder.running("lock").len(), 1);

            cache.clear();
            let start = std::time::Instant::now();
            assert_eq!(outside(&cache, 0, &|| 2), 2);
            assert!(start.elapsed() < crate::support::PATIENCE);
            assert!(folder.running("lock").is_empty());
        });
    }

    #[test]
    fn an_unreadable_entry_is_a_miss_and_is_repaired() {
        let folder = Folder::new();
        assert!(computes(&folder.cache(), 0, 20));
        fs::set_permissions(folder.only_entry(), PermissionsExt::from_mode(0o0)).unwrap();
        without_privileges(|| {
            let cache = folder.cache();
            assert!(computes(&cache, 0, 20) && !computes(&folder.cache(), 0, 20));
            assert_eq!(cache.stats().disk.faults, 1);
        });
    }

    #[test]
    fn a_result_is_not_read_after_its_invalidation_failed() {
        let folder = Folder::new();
        (0..2).for_each(|key| assert_eq!(outside(&folder.cache(), key, &|| 1), 1));
        set_mode(&folder, 0o500);
        without_privileges(|| {
            let cache = folder.cache();
            let error = outside_entry(&cache, 0, &never).invalidate().unwrap_err();
            assert!(error.to_string().contains("Permission denied"), "{error}");
            assert_eq!(outside_entry(&cache, 0, &never).peek(), None);
            assert_eq!(
                (outside(&cache, 0, &|| 2), outside(&cache, 1, &never)),
                (2, 1)
            );

            assert!(cache.invalidate_function(OUTSIDE).is_err());
            assert_eq!(outside(&cache, 1, &|| 2), 2);

            set_mode(&folder, 0o700);
            cache.invalidate_function(OUTSIDE).unwrap();
            for key in 0..2 {
                assert_eq!(outside(&folder.cache(), key, &|| 3), 3);
                assert_eq!(outside(&cache, key, &never), 3);
            }
        });
    }

    #[test]
    fn a_result_is_not_read_after_a_refresh_could_not_replace_it() {
        let folder = Folder::new();
        assert_eq!(outside(&folder.cache(), 0, &|| 1), 1);
        set_mode(&folder, 0o500);
        without_privileges(|| {
            let cache = folder.cache();
            assert_eq!(cachey::refresh(|| outside(&cache, 0, &|| 2)), 2);
            cache.clear();
            assert_eq!(outside(&cache, 0, &|| 3), 3);
        });
        set_mode(&folder, 0o700);
    }
}

#[test]
fn a_folder_deleted_between_calls_is_made_again() {
    let folder = Folder::new();
    let cache = folder.cache();
    assert!(computes(&cache, 0, 20));
    fs::remove_dir_all(folder.path()).unwrap();
    assert_warns_once("deleted", || {
        assert!(computes(&cache, 1, 20) && computes(&cache, 2, 20))
    });
    assert_eq!(cache.stats().disk.faults, 1);
    assert!(!computes(&cache, 0, 20) && !computes(&folder.cache(), 1, 20));
}

#[test]
fn a_folder_deleted_while_the_body_runs_fails_no_call() {
    let folder = Folder::new();
    let cache = folder.cache();
    let delete = || fs::remove_dir_all(folder.path()).map(|()| 5).unwrap();
    assert_warns_once("deleted", || assert_eq!(outside(&cache, 0, &delete), 5));
    assert_eq!(
        (outside(&cache, 0, &never), cache.stats().disk.faults),
        (5, 1)
    );
    assert!(computes(&cache, 1, 20) && !computes(&folder.cache(), 1, 20));
}
