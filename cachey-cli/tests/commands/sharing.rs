//! The folder also belongs to running programs, later releases and its user.

use std::{
    fs,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use crate::{
    folder::Folder,
    forge,
    functions::{SQUARE, edited, padding, square},
    program::{Run, assert_says},
};

#[test]
fn commands_that_only_read_change_nothing() {
    let folder = Folder::filled();
    // A program would put this back, and would sweep the draft of a dead process.
    fs::remove_file(folder.root().join("usage")).unwrap();
    fs::write(folder.root().join("running/upkeep.lock"), [1; 8]).unwrap();
    let before = folder.contents();
    for words in ["ls", "ls --json", "why square", "verify"] {
        folder.cachey(words).succeeds();
    }
    assert!(folder.contents() == before);
}

#[test]
fn a_users_files_and_later_formats_outlive_every_command() {
    for words in [
        "clear --yes",
        "clear square",
        "prune --max-size 0",
        "prune --older-than 0s --old-versions",
        "verify --repair",
    ] {
        let folder = Folder::filled();
        let later_entry = folder.entries(SQUARE).remove(0);
        forge::make_later_entry(&later_entry);
        let later_record = folder.records("commands::functions::text::load").remove(0);
        forge::edit(&later_record, |bytes| forge::make_later(bytes));

        let mut kept = vec![later_entry, later_record];
        let like_an_entry = format!("{:016}-{:032}", 0, 0);
        for file in [
            folder.path().join("notes"),
            folder.path().join("cachey-v2/results/0000000000000000/a"),
            folder.root().join("notes"),
            folder.root().join("running/notes.tmp"),
            folder.root().join("results/0000000000000000"),
            folder.dir_of("results", SQUARE).join("notes"),
            folder.dir_of("results", SQUARE).join(like_an_entry + "/a"),
            folder.dir_of("versions", SQUARE).join("notes"),
        ] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, "mine").unwrap();
            kept.push(file);
        }
        let before = folder.contents();
        folder.removes(words);
        let after = folder.contents();
        for file in kept {
            assert_eq!(after.get(&file), Some(&before[&file]), "{words}: {file:?}");
        }
        let report = folder.cachey("verify").succeeds();
        assert_says(&report, "0 damaged, 2 of a later format.");
    }
}

#[test]
fn removing_also_sweeps_up_after_dead_processes() {
    let folder = Folder::filled();
    let draft = format!("running/upkeep.{:016}.{:016}.tmp", 1, 2);
    let draft = folder.root().join(draft);
    fs::write(&draft, "half").unwrap();
    folder.removes("prune --older-than 1y");
    assert!(!draft.exists());
}

/// Lets the scope end even when an assertion fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn programs_and_commands_can_use_a_folder_at_once() {
    let folder = Folder::new();
    square(&folder.cache(), 1);
    let (stop, calls) = (AtomicBool::new(false), AtomicU64::new(0));
    let program = |is_edited: bool| {
        let cache = folder.cache();
        for number in (0..8).cycle().take_while(|_| !stop.load(Relaxed)) {
            let scale = if is_edited { 3 } else { 2 };
            assert_eq!(edited(&cache, is_edited, number), number * scale);
            let length = number as usize * 3000;
            assert_eq!(padding(&cache, length), "x".repeat(length));
            calls.fetch_add(1, Relaxed);
        }
        cache.stats().disk
    };
    thread::scope(|scope| {
        let stopper = StopOnDrop(&stop);
        let programs = [false, true].map(|is_edited| scope.spawn(move || program(is_edited)));
        let commands = [
            "ls",
            "verify",
            "prune --old-versions",
            "verify --repair",
            "prune --max-size 40KB",
            "clear --yes",
        ];
        for words in commands.repeat(8) {
            let enough = calls.load(Relaxed) + 20;
            while calls.load(Relaxed) < enough && !programs.iter().any(|it| it.is_finished()) {
                thread::sleep(Duration::from_millis(1));
            }
            let report = folder.cachey(words).succeeds();
            if words.starts_with("verify") {
                assert_says(&report, ": 0 damaged.");
            }
        }
        drop(stopper);
        let stats = programs.map(|program| program.join().unwrap());
        assert_eq!(stats.map(|disk| disk.faults), [0, 0]);
        assert!(stats.iter().any(|disk| disk.hits > 0), "{stats:?}");
        assert!(stats.iter().any(|disk| disk.stores > 16), "{stats:?}");
    });
}
