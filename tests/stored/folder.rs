use std::fs;

use cachey::Disk;

use crate::support::{BUDGET, Folder, TEXT, computes, files, open, tree};

#[test]
fn eviction_and_clearing_leave_a_users_files() {
    let folder = Folder::new();
    let cache = open(folder.path(), 64 << 10);
    assert!(computes(&cache, 0, 20));
    let entry = folder.only_entry();

    // One in each of our own folders too, and a whole entry outside them.
    let dirs = tree(folder.path()).into_iter().filter(|path| path.is_dir());
    let mut theirs: Vec<_> = dirs
        .chain([folder.path().to_owned()])
        .flat_map(|dir| ["notes.txt", "old.tmp", "Cargo.lock"].map(|name| dir.join(name)))
        .collect();
    theirs.push(folder.path().join(entry.file_name().unwrap()));
    theirs.push(entry.with_extension("backup"));
    let content = fs::read(&entry).unwrap();
    theirs
        .iter()
        .for_each(|file| fs::write(file, &content).unwrap());

    let cache = open(folder.path(), 64 << 10);
    (1..60).for_each(|key| assert!(computes(&cache, key, 20)));
    assert!(cache.stats().disk.evictions > 0);
    assert!(cache.invalidate_function(TEXT).unwrap() > 0);
    assert!(folder.entries().iter().all(|file| theirs.contains(file)));
    for file in theirs {
        assert_eq!(fs::read(&file).ok().as_ref(), Some(&content), "{file:?}");
    }
}

#[test]
#[cfg(unix)]
fn our_files_are_private_and_the_users_folder_keeps_its_permissions() {
    use std::os::unix::fs::PermissionsExt;

    let folder = Folder::new();
    fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let cache = open(folder.path(), 64 << 10);
    (0..30).for_each(|key| assert!(computes(&cache, key, 20)));
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(folder.path()), 0o755);
    assert!(files(folder.path()).len() > 10);
    for path in tree(folder.path()) {
        assert_eq!(mode(&path) & 0o077, 0, "{path:?}");
    }
}

#[test]
#[cfg(unix)]
fn a_subfolder_opened_to_a_group_passes_that_on() {
    use std::os::unix::fs::PermissionsExt;

    use crate::child::{Child, command_after};

    let folder = Folder::new();
    fs::create_dir(folder.root()).unwrap();
    fs::set_permissions(folder.root(), PermissionsExt::from_mode(0o770)).unwrap();
    let mut command = command_after("umask 0", "global::doubler", folder.path(), "");
    Child::spawn(&mut command).finish();
    assert_eq!(folder.entries().len(), 1);
    for path in tree(&folder.root()) {
        let mode = fs::metadata(&path).unwrap().permissions().mode();
        assert_eq!(mode & 0o667, 0o660, "{path:?}");
    }
}

#[test]
#[cfg(unix)]
fn a_subfolder_that_anyone_can_write_is_not_used_and_one_line_says_how_to_mend_it() {
    use std::os::unix::fs::PermissionsExt;

    use crate::child::Child;

    let folder = Folder::new();
    let run = || {
        let mut child = Child::new("global::doubler", folder.path(), "");
        (child.hear(), child.finish())
    };
    let set_mode = |mode| fs::set_permissions(folder.root(), PermissionsExt::from_mode(mode));
    run();
    set_mode(0o1777).unwrap();
    let before = tree(folder.path());
    let (outcome, errors) = run();
    assert!(outcome.starts_with("1 run") && tree(folder.path()) == before);
    assert!(errors.lines().count() == 1 && errors.contains("chmod -R o-w"));
    let refusal = Disk::open(folder.path(), BUDGET).unwrap_err();
    assert_eq!(refusal.kind(), std::io::ErrorKind::PermissionDenied);

    set_mode(0o700).unwrap();
    assert_eq!(run().0, "0 run, 0 fault");
}

#[test]
fn a_moved_folder_still_hits() {
    let folder = Folder::new();
    let (old, new) = (folder.path().join("a/b"), folder.path().join("elsewhere"));
    assert!(computes(&open(&old, BUDGET), 0, 20));
    fs::rename(old, &new).unwrap();
    assert!(!computes(&open(&new, BUDGET), 0, 20));
}

#[test]
fn a_path_that_cannot_be_a_folder_is_refused_by_name() {
    let folder = Folder::new();
    let file = folder.path().join("data.csv");
    fs::write(&file, "mine").unwrap();
    for path in [file.clone(), file.join("below"), "".into()] {
        let error = Disk::open(&path, BUDGET).unwrap_err().to_string();
        assert!(error.contains(&format!("{path:?}")), "{error}");
    }
    assert_eq!(files(folder.path()), [file]);
}

#[test]
#[cfg(unix)]
fn an_error_gives_the_kind_and_the_source_of_its_cause() {
    use std::error::Error;
    use std::io;

    let folder = Folder::new();
    fs::write(folder.path().join("file"), "").unwrap();
    let error = Disk::open(folder.path().join("file/below"), BUDGET).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::NotADirectory);
    let source: &io::Error = error.source().unwrap().downcast_ref().unwrap();
    assert!(source.kind() == error.kind() && source.raw_os_error().is_some());
}

#[test]
fn a_result_that_shrinks_is_stored_compressed() {
    #[cachey::memoize(cache = cache, skip(cache), persist)]
    fn rows(cache: &cachey::Cache) -> String {
        "one row of many\n".repeat(1 << 14)
    }
    let folder = Folder::new();
    let (computed, cache) = (rows(&folder.cache()), folder.cache());
    assert!(fs::metadata(folder.only_entry()).unwrap().len() < 10_000);
    assert!(rows(&cache) == computed && cache.stats().disk.hits == 1);
}

#[test]
fn finished_calls_leave_no_lock_or_draft() {
    let folder = Folder::new();
    let cache = folder.cache();
    (0..50).for_each(|key| assert!(computes(&cache, key, 20)));
    assert_eq!(files(&folder.root().join("running")).len(), 1);
    drop(cache);
    crate::support::eventually("the owner file goes", || folder.running("owner").is_empty());
}
