//! What depends on the environment, each in a process of its own.

use std::time::SystemTime;

use cachey::{Cache, memoize};

use crate::child::{self, Child};
use crate::expiry::{expire_at, hourly};
use crate::support::{Folder, assert_warns_once, computes, open, text_entry};

#[test]
#[ignore = "run by other tests"]
fn doubler() {
    #[memoize(persist)]
    fn double(n: u32) -> u32 {
        2 * n
    }
    if child::assignment().is_some() {
        assert_eq!(double(21), 42);
        let stats = cachey::GLOBAL.stats();
        child::say(format_args!(
            "{} run, {} fault",
            stats.misses, stats.disk.faults
        ));
    }
}

#[test]
#[cfg(unix)]
fn persist_needs_no_setup() {
    let home = Folder::new();
    let mut command = child::command("global::doubler", home.path(), "");
    command
        .env_remove("CACHEY_DIR")
        .env_remove("XDG_CACHE_HOME")
        .env("HOME", home.path());
    assert_eq!(Child::spawn(&mut command).hear(), "1 run, 0 fault");
    assert_eq!(Child::spawn(&mut command).hear(), "0 run, 0 fault");
    let is_tag = |file: &std::path::PathBuf| file.ends_with("cachey/cachey-v1/CACHEDIR.TAG");
    assert!(crate::support::files(home.path()).iter().any(is_tag));
}

#[test]
fn the_variables_choose_the_folder_and_the_budget() {
    let folder = Folder::new();
    let mut command = child::command("global::doubler", folder.path(), "");
    Child::spawn(command.env("CACHEY_DISK", "1kb")).finish();
    assert!(folder.entries().is_empty());
    Child::spawn(command.env("CACHEY_DISK", "1mb")).finish();

    let not_a_folder = folder.only_entry();
    assert_eq!(
        Child::spawn(command.env("CACHEY_DIR", not_a_folder)).hear(),
        "1 run, 1 fault"
    );
}

#[test]
fn a_bad_budget_gives_one_message_and_the_default() {
    let folder = Folder::new();
    let mut command = child::command("global::doubler", folder.path(), "");
    let errors = Child::spawn(command.env("CACHEY_DISK", "lots\u{1b}[2J")).finish();
    assert_eq!((errors.lines().count(), folder.entries().len()), (1, 1));
    assert!(errors.contains("CACHEY_DISK") && !errors.contains('\u{1b}'));
}

#[test]
#[cfg(unix)]
fn a_tilde_in_the_variable_is_the_home_folder() {
    let (home, elsewhere) = (Folder::new(), Folder::new());
    let mut command = child::command("global::doubler", "~/x".as_ref(), "");
    Child::spawn(
        command
            .env("HOME", home.path())
            .current_dir(elsewhere.path()),
    )
    .finish();
    assert!(home.path().join("x/cachey-v1/results").is_dir());
    assert!(crate::support::files(elsewhere.path()).is_empty());
}

#[test]
fn a_variable_that_names_a_file_gets_one_message() {
    let folder = Folder::new();
    let file = folder.path().join("data.csv");
    std::fs::write(&file, "mine").unwrap();
    let errors = Child::new("global::doubler", &file, "").finish();
    let lines: Vec<_> = errors.lines().collect();
    assert!(
        matches!(lines[..], [line] if line.contains("CACHEY_DIR") && line.contains("data.csv")),
        "{errors}"
    );
}

#[test]
fn a_cache_with_no_stored_tier_uses_memory_and_says_so_once() {
    let cache = Cache::new(1 << 20);
    assert_warns_once("no stored tier", || {
        assert!(computes(&cache, 0, 20) && computes(&cache, 1, 20) && !computes(&cache, 0, 20));
    });
}

#[test]
fn the_log_gives_the_reason_for_each_miss() {
    let folder = Folder::new();
    let mut command = child::command("global::misser", folder.path(), "");
    let log = Child::spawn(command.env("CACHEY_LOG", "1")).finish();
    let reasons = [
        "no other result",
        "the arguments are new",
        "invalidated",
        "no other result",
        "expired",
        "evicted",
    ];
    let mut lines = log.lines();
    for reason in reasons {
        assert!(
            lines.any(|line| line.contains(reason)),
            "no {reason:?} in its turn:\n{log}"
        );
    }
}

#[test]
#[ignore = "run by the test above"]
fn misser() {
    let Some((dir, _)) = child::assignment() else {
        return;
    };
    let cache = || open(&dir, 32 << 10);
    assert!(computes(&cache(), 0, 20) && computes(&cache(), 1, 20));
    text_entry(&cache(), 0, 20).invalidate().unwrap();
    assert!(computes(&cache(), 0, 20));

    let folder = Folder::new();
    hourly(&folder.cache());
    expire_at(&folder, SystemTime::now());
    hourly(&folder.cache());

    (2..12).for_each(|key| assert!(computes(&cache(), key, 20)));
    assert!((0..12).any(|key| computes(&cache(), key, 20)));
}

#[cfg(target_os = "linux")]
mod input_file {
    use std::fs;

    use cachey::InputFile;

    use super::*;
    use crate::support::eventually;

    const LEN: u64 = 8 << 20;

    #[memoize(persist)]
    fn first_byte(file: &InputFile) -> u8 {
        let mut byte = [0];
        std::io::Read::read_exact(&mut fs::File::open(file).unwrap(), &mut byte).unwrap();
        byte[0]
    }

    fn bytes_read() -> u64 {
        let counts = fs::read_to_string("/proc/self/io").unwrap();
        counts.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    #[test]
    #[ignore = "run by the test below"]
    fn reader() {
        let Some((dir, _)) = child::assignment() else {
            return;
        };
        // Whatever a first call reads besides its argument is read here.
        first_byte(&InputFile::new(dir.join("small")));
        let before = bytes_read();
        let byte = first_byte(&InputFile::new(dir.join("large")));
        let how = if bytes_read() - before < LEN / 8 {
            "unread"
        } else {
            "read"
        };
        child::say(format_args!("{byte} {how}"));
    }

    #[test]
    fn a_rerun_does_not_read_an_unchanged_large_file() {
        let folder = Folder::new();
        let run = || Child::new("global::input_file::reader", folder.path(), "").hear();
        let large = folder.path().join("large");
        fs::write(folder.path().join("small"), [0]).unwrap();
        fs::write(&large, vec![1; LEN as usize]).unwrap();
        assert_eq!(run(), "1 read");
        // A file's timestamps are trusted once they are a moment old.
        eventually("the file is no longer read", || run() == "1 unread");

        let modified = fs::metadata(&large).unwrap().modified().unwrap();
        fs::write(&large, vec![2; LEN as usize]).unwrap();
        fs::File::open(&large)
            .unwrap()
            .set_modified(modified)
            .unwrap();
        assert_eq!(run(), "2 read");
    }
}

#[test]
#[ignore = "run by the test below"]
fn setter() {
    #[memoize(persist, entry = seven_entry)]
    fn seven() -> u32 {
        7
    }
    let Some((_, job)) = child::assignment() else {
        return;
    };
    match &*job {
        "set" => seven_entry().set(8).unwrap(),
        "invalidate" => assert!(seven_entry().invalidate().unwrap()),
        _ => {}
    }
    child::say(seven());
}

#[test]
fn a_disabled_program_still_sets_and_invalidates() {
    let folder = Folder::new();
    for (job, is_disabled, answer) in [
        ("", "0", "7"),
        ("set", "1", "7"),
        ("", "0", "8"),
        ("invalidate", "1", "7"),
        ("", "0", "7"),
    ] {
        let mut command = child::command("global::setter", folder.path(), job);
        command.env("CACHEY_DISABLE", is_disabled);
        assert_eq!(Child::spawn(&mut command).hear(), answer, "{job}");
    }
}
