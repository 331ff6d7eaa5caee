//! Files and folders as arguments.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cachey::{Cache, Fingerprint, InputFile, memoize};
use tempfile::TempDir;

use crate::is_cacheable;

/// Long enough for a stamp to be trusted, where timestamps have fractions.
const SETTLING: Duration = Duration::from_millis(120);

#[memoize(cache = cache, skip(cache, meanwhile))]
fn read(cache: &Cache, file: &InputFile, meanwhile: &dyn Fn()) -> Option<String> {
    meanwhile();
    fs::read_to_string(file).ok()
}

fn setting(content: &str) -> (TempDir, PathBuf, Cache) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input");
    fs::write(&path, content).unwrap();
    (folder, path, Cache::new(1 << 20))
}

fn key(path: &Path) -> Fingerprint {
    assert!(is_cacheable(&InputFile::new(path)));
    Fingerprint::of(&InputFile::new(path))
}

fn rewrite_keeping_mtime(path: &Path, content: &str) {
    let modified = fs::metadata(path).unwrap().modified().unwrap();
    fs::write(path, content).unwrap();
    File::options()
        .write(true)
        .open(path)
        .unwrap()
        .set_modified(modified)
        .unwrap();
}

#[test]
fn a_rewrite_with_the_same_length_and_mtime_is_a_miss() {
    let (_folder, path, cache) = setting("");
    let file = InputFile::new(&path);
    for round in 100..300 {
        rewrite_keeping_mtime(&path, &round.to_string());
        if round % 100 == 50 {
            std::thread::sleep(SETTLING);
        }
        assert_eq!(read(&cache, &file, &|| ()), Some(round.to_string()));
    }
}

#[test]
fn writing_the_same_content_again_is_a_hit() {
    let (_folder, path, cache) = setting("a");
    read(&cache, &InputFile::new(&path), &|| ());
    fs::write(&path, "a").unwrap();
    read(&cache, &InputFile::new(&path), &|| ());
    assert_eq!(cache.stats().hits, 1);
}

#[test]
fn a_missing_file_runs_the_body_and_stores_nothing() {
    let (folder, _, cache) = setting("a");
    let file = InputFile::new(folder.path().join("absent"));
    assert_eq!(read(&cache, &file, &|| ()), None);
    assert_eq!(cache.stats().entries, 0);
    fs::write(&file, "b").unwrap();
    assert_eq!(read(&cache, &file, &|| ()).unwrap(), "b");
}

#[test]
fn a_file_that_changes_while_the_body_runs_stores_nothing() {
    for age in [Duration::ZERO, SETTLING] {
        let (_folder, path, cache) = setting("a");
        std::thread::sleep(age);
        let change = || rewrite_keeping_mtime(&path, "b");
        assert_eq!(read(&cache, &InputFile::new(&path), &change).unwrap(), "b");
        assert_eq!(cache.stats().entries, 0);
    }
}

#[test]
fn a_change_that_is_undone_while_the_body_runs_stores_nothing() {
    let (folder, path, cache) = setting("a");
    std::thread::sleep(SETTLING);
    let undone = || {
        ["b", "a"]
            .into_iter()
            .for_each(|content| fs::write(&path, content).unwrap())
    };
    read(&cache, &InputFile::new(&path), &undone);
    let passing = || drop(tempfile::NamedTempFile::new_in(&folder).unwrap());
    read(&cache, &InputFile::new(&folder), &passing);
    assert_eq!(cache.stats().entries, 0);
}

#[cfg(target_os = "linux")]
#[test]
fn an_unchanged_file_is_not_read_again() {
    fn bytes_read_by_this_thread() -> usize {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    let (_folder, path, _) = setting(&"a".repeat(100_000));
    // Long enough for any file system.
    std::thread::sleep(Duration::from_millis(2_200));
    let reads = [(); 2].map(|()| {
        let before = bytes_read_by_this_thread();
        key(&path);
        (bytes_read_by_this_thread() - before) / 100_000
    });
    assert_eq!(reads, [1, 0]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_changes_without_a_new_stamp_is_always_read() {
    let counts = InputFile::new("/proc/thread-self/io");
    Fingerprint::of(&counts);
    std::thread::sleep(SETTLING);
    assert_ne!(Fingerprint::of(&counts), Fingerprint::of(&counts));
}

#[test]
fn a_folder_stands_for_every_name_and_byte_under_it() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let edits: [&dyn Fn() -> std::io::Result<()>; 5] = [
        &|| fs::create_dir_all(at("a/b")),
        &|| fs::write(at("a/b/c"), ""),
        &|| fs::write(at("a/b/c"), "1"),
        &|| fs::rename(at("a/b/c"), at("a/b/d")),
        &|| fs::rename(at("a/b/d"), at("a/d")),
    ];
    let mut keys = vec![key(folder.path())];
    for edit in edits {
        edit().unwrap();
        assert!(!keys.contains(&key(folder.path())));
        keys.push(key(folder.path()));
    }
    fs::remove_dir_all(at("a")).unwrap();
    assert_eq!(key(folder.path()), keys[0]);
}

#[test]
fn files_count_inside_an_unordered_collection() {
    let (folder, first, _) = setting("a");
    let second = folder.path().join("second");
    fs::write(&second, "b").unwrap();
    let key = || {
        Fingerprint::of(&HashMap::from([
            (1, InputFile::new(&first)),
            (2, InputFile::new(&second)),
        ]))
    };
    let before = key();
    assert!((0..10).all(|_| key() == before));
    fs::write(&first, "b").unwrap();
    fs::write(&second, "a").unwrap();
    assert_ne!(key(), before);
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_loops_end() {
    use std::os::unix::fs::symlink;

    let (_outside, target, _) = setting("a");
    let folder = tempfile::tempdir().unwrap();
    for (name, target) in [
        ("file", &*target),
        ("loop", ".".as_ref()),
        ("again", ".".as_ref()),
        ("dangling", "absent".as_ref()),
    ] {
        symlink(target, folder.path().join(name)).unwrap();
    }
    let keys = || (key(folder.path()), key(&folder.path().join("file")));
    let before = keys();
    fs::write(&target, "b").unwrap();
    assert!(keys().0 != before.0 && keys().1 != before.1);

    symlink("itself", folder.path().join("itself")).unwrap();
    assert!(!is_cacheable(&InputFile::new(folder.path().join("itself"))));
}

#[cfg(unix)]
#[test]
fn a_link_that_loops_or_passes_through_a_file_is_as_good_as_a_dangling_one() {
    use std::os::unix::fs::symlink;

    let (folder, path, _) = setting("a");
    symlink("itself", folder.path().join("itself")).unwrap();
    symlink("input/below", folder.path().join("through")).unwrap();
    let before = key(folder.path());
    assert_eq!(key(folder.path()), before);
    fs::remove_file(&path).unwrap();
    fs::create_dir(&path).unwrap();
    fs::write(path.join("below"), "b").unwrap();
    assert_ne!(key(folder.path()), before);
}

/// Resolving a folder's path asks `readlink` of every folder above it, which is cubic in all.
/// Here the resolved paths are too long for Linux, so a walk that asked for them would fail.
#[cfg(target_os = "linux")]
#[test]
fn a_deep_folder_is_walked_without_resolving_each_path() {
    let folder = tempfile::tempdir().unwrap();
    let far = folder.path().join(format!("{:099}/", 0).repeat(38));
    let root = folder.path().join("link");
    fs::create_dir_all(&far).unwrap();
    std::os::unix::fs::symlink(far, &root).unwrap();
    let deepest = root.join("d/".repeat(300));
    fs::create_dir_all(&deepest).unwrap();
    assert!(fs::canonicalize(&deepest).is_err());
    fs::write(deepest.join("file"), "a").unwrap();
    let before = key(&root);
    fs::write(deepest.join("file"), "b").unwrap();
    assert_ne!(key(&root), before);
}

#[test]
fn a_narrowed_folder_stands_for_the_files_that_match() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let tables = InputFile::new(&folder).matching("*.csv").unwrap();
    let edits: [(bool, &dyn Fn() -> std::io::Result<()>); 8] = [
        (true, &|| fs::write(at("a.csv"), "1")),
        (false, &|| fs::write(at("run.log"), "1")),
        (false, &|| fs::create_dir(at("old"))),
        (true, &|| fs::write(at("a.csv"), "2")),
        (true, &|| fs::rename(at("a.csv"), at("old/a.csv"))),
        (false, &|| fs::rename(at("run.log"), at("old/run.log"))),
        (true, &|| fs::write(at("old/a.csv"), "3")),
        (true, &|| fs::remove_file(at("old/a.csv"))),
    ];
    for (step, (counts, edit)) in edits.into_iter().enumerate() {
        let before = Fingerprint::of(&tables);
        edit().unwrap();
        assert_eq!(Fingerprint::of(&tables) != before, counts, "{step}");
    }
    assert_ne!(Fingerprint::of(&tables), key(folder.path()));
}

#[cfg(unix)]
#[test]
fn a_pattern_follows_links_and_ends_in_a_loop() {
    use std::os::unix::fs::symlink;

    let ((outside, target, _), folder) = (setting("a"), tempfile::tempdir().unwrap());
    symlink(&outside, folder.path().join("first")).unwrap();
    symlink(&outside, folder.path().join("second")).unwrap();
    symlink(".", folder.path().join("loop")).unwrap();
    let narrowed = |glob| InputFile::new(&folder).matching(glob).unwrap();
    let keys = || ["input", "second/*", "*.csv"].map(|glob| Fingerprint::of(&narrowed(glob)));
    let before = keys();
    fs::write(target, "b").unwrap();
    assert!(keys()[0] != before[0] && keys()[1] != before[1] && keys()[2] == before[2]);
}

#[test]
fn a_body_may_write_beside_the_files_that_match() {
    let (folder, _, cache) = setting("a");
    let inputs = InputFile::new(&folder).matching("in*").unwrap();
    let log = || fs::write(folder.path().join("log"), "ran").unwrap();
    read(&cache, &inputs, &log);
    read(&cache, &inputs, &log);
    assert_eq!(cache.stats().hits, 1);
}

#[test]
fn a_bad_pattern_is_an_error_that_names_the_cause() {
    let error = InputFile::new("data").matching("../*.csv").unwrap_err();
    assert!(error.to_string().contains("stay inside"), "{error}");
    let narrowed = InputFile::new("data").matching("*.csv").unwrap();
    let error = narrowed.matching("a*").unwrap_err();
    assert!(error.to_string().contains("already narrowed"), "{error}");
}

#[test]
fn an_input_file_converts_as_its_path_does() {
    let file = InputFile::new("data/a.csv");
    assert_eq!(file.path(), Path::new("data/a.csv"));
    assert_eq!(InputFile::from(PathBuf::from("data/a.csv")), file);
    assert_eq!("data/a.csv".parse(), Ok(file.clone()));
    assert_ne!(file.matching("*").unwrap(), file);
    let json = serde_json::to_string(&file).unwrap();
    assert_eq!(json, r#""data/a.csv""#);
    assert_eq!(serde_json::from_str::<InputFile>(&json).unwrap(), file);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_uncacheable_and_is_not_opened() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    assert!(!is_cacheable(&InputFile::new(&pipe)));
    assert!(!is_cacheable(&InputFile::new(&folder)));
}

/// Runs in a process of its own, since the working directory is shared by all tests.
#[test]
fn a_relative_path_follows_the_working_directory() {
    if crate::rerun::stderr_of_child().is_some() {
        return;
    }

    let [(first, _, cache), (second, ..), (copy, ..)] = ["a", "b", "a"].map(setting);
    std::thread::sleep(SETTLING);
    let file = InputFile::new("input");
    let enter = |folder: &TempDir| std::env::set_current_dir(folder).unwrap();

    enter(&first);
    assert_eq!(read(&cache, &file, &|| enter(&second)).unwrap(), "b");
    assert_eq!(cache.stats().entries, 0);
    for (folder, content) in [(&first, "a"), (&second, "b"), (&copy, "a")] {
        enter(folder);
        assert_eq!(read(&cache, &file, &|| ()).unwrap(), content);
    }
    assert_eq!(cache.stats().hits, 1);
}

#[test]
fn a_file_inside_a_serde_key_is_keyed_by_its_content_and_glob() {
    use cachey::{Fingerprint, Serde};

    let folder = tempfile::tempdir().unwrap();
    let key = |glob| {
        let file = InputFile::new(&folder).matching(glob).unwrap();
        Fingerprint::of(&Serde(std::collections::HashMap::from([("input", file)])))
    };
    fs::write(folder.path().join("a.csv"), "1").unwrap();
    let before = key("*.csv");
    fs::write(folder.path().join("b.log"), "1").unwrap();
    assert_eq!(key("*.csv"), before);
    assert_ne!(key("a.*"), before);
    fs::write(folder.path().join("a.csv"), "2").unwrap();
    assert_ne!(key("*.csv"), before);
}

#[test]
fn a_commit_in_a_databases_write_ahead_log_is_a_change() {
    let (folder, database, _) = setting(&"p".repeat(4096));
    let log = folder.path().join("input-wal");
    let narrowed = InputFile::new(folder.path()).matching("input").unwrap();
    let keys = || [key(&database), Fingerprint::of(&narrowed)];
    let mut earlier = keys();
    // A reader leaves an empty log.
    fs::write(&log, "").unwrap();
    assert_eq!(keys(), earlier);
    for commit in ["one", "two"] {
        fs::write(&log, commit).unwrap();
        std::thread::sleep(SETTLING);
        let now = keys();
        assert!(now[0] != earlier[0] && now[1] != earlier[1]);
        assert_eq!(keys(), now);
        earlier = now;
    }
}

#[test]
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "mapping a file has no safe form")]
fn a_second_write_through_one_memory_map_is_a_change() {
    for place in [std::env::temp_dir(), "/dev/shm".into()] {
        let file = tempfile::NamedTempFile::new_in(place).unwrap();
        fs::write(&file, "0").unwrap();
        // SAFETY: nothing else changes the file.
        let mut map = unsafe { memmap2::MmapMut::map_mut(file.as_file()) }.unwrap();
        let (path, cache) = (file.into_temp_path(), Cache::new(1 << 20));
        for text in ["1", "2"] {
            map.copy_from_slice(text.as_bytes());
            std::thread::sleep(SETTLING);
            assert_eq!(read(&cache, &InputFile::new(&path), &|| ()).unwrap(), text);
        }
    }
}
