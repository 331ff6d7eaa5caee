use std::fs;

use crate::{
    folder::Folder,
    forge,
    functions::{FILLED, SCALE, SQUARE, edited, padding, square, text},
    program::{Run, assert_says},
};

const PADDING: &str = "commands::functions::padding";

fn bytes(folder: &Folder) -> u64 {
    let listing = folder.cachey("ls --json").json();
    let functions = listing["functions"].as_array().unwrap().iter();
    functions.map(|it| it["bytes"].as_u64().unwrap()).sum()
}

#[test]
fn max_size_removes_the_lowest_scores_and_no_more_than_it_must() {
    let folder = Folder::new();
    for length in 0..6 {
        padding(&folder.cache(), length);
    }
    let entries = folder.entries(PADDING);
    for (entry, seconds) in entries.iter().zip([50, 10, 40, 20, 9000, 30]) {
        forge::set_cost(entry, seconds);
    }
    forge::expire(&entries[4]);

    let size = bytes(&folder);
    let prune_to = |size| folder.removes(&format!("prune --max-size {size}"));
    assert_eq!(prune_to(size), "Nothing to remove.\n");
    let report = prune_to(size - 2 * 4096 - 1);
    assert_says(&report, "Removed 3 entries (12.0 KiB).");
    let kept = [0, 2, 5].map(|index| entries[index].clone());
    assert_eq!(folder.entries(PADDING), kept);
}

#[test]
fn max_size_keeps_what_is_small_and_what_is_used() {
    let folder = Folder::new();
    let cache = folder.cache();
    for length in [1, 2, 2, 2, 100_000] {
        padding(&cache, length);
    }
    for entry in folder.entries(PADDING) {
        forge::set_cost(&entry, 1);
    }
    let records = folder.records(PADDING);
    let size = fs::metadata(&records[0]).unwrap().len() + 2 * 4096 - 1;
    folder.removes(&format!("prune --max-size {size}"));
    assert!(bytes(&folder) <= size);
    assert_eq!(folder.counts(), "padding=1");

    let cache = folder.cache();
    assert_eq!(padding(&cache, 2), "xx");
    assert_eq!(cache.stats().disk.hits, 1);
}

#[test]
fn a_function_that_loses_every_entry_frees_its_records_too() {
    let folder = Folder::new();
    square(&folder.cache(), 1);
    forge::set_cost(&folder.entries(SQUARE)[0], 100_000);
    let size = bytes(&folder);
    text::load(&folder.cache(), 1);
    folder.removes(&format!("prune --max-size {size}"));
    assert_eq!((&*folder.counts(), bytes(&folder)), ("square=1", size));
}

#[test]
fn older_than_goes_by_the_last_use() {
    let folder = Folder::new();
    let cache = folder.cache();
    for number in 0..3 {
        square(&cache, number);
    }
    drop(cache);
    for entry in folder.entries(SQUARE) {
        forge::set_days_unused(&entry, 31);
    }
    square(&folder.cache(), 1);

    for age in ["32d", "100000000000years"] {
        let report = folder.removes(&format!("prune --older-than {age}"));
        assert_eq!(report, "Nothing to remove.\n");
    }
    assert_says(&folder.removes("prune --older-than 30d"), "2 entries");
    let cache = folder.cache();
    square(&cache, 1);
    assert_eq!(cache.stats().disk.hits, 1);
}

#[test]
fn old_versions_keeps_the_version_that_ran_last() {
    let folder = Folder::filled();
    for (is_edited, number) in [(false, 1), (true, 1), (true, 2), (true, 3), (false, 1)] {
        edited(&folder.cache(), is_edited, number);
    }
    assert_says(&folder.removes("prune --old-versions"), "3 entries");
    let counts = FILLED.replace("square", "edited::scale=1 square");
    assert_eq!(folder.counts(), counts);
    assert_eq!(folder.records(SCALE).len(), 2, "`why` needs both");

    let cache = folder.cache();
    assert_eq!(edited(&cache, false, 1), 2);
    assert_eq!(cache.stats().disk.hits, 1);
}

#[test]
fn a_lingering_process_of_the_old_code_does_not_make_it_the_latest() {
    let folder = Folder::new();
    let lingering = folder.cache();
    edited(&lingering, false, 1);
    edited(&folder.cache(), true, 1);
    edited(&lingering, false, 2);
    drop(lingering);
    assert_says(&folder.removes("prune --old-versions"), "2 entries");
}

#[test]
fn max_size_counts_only_what_the_other_criteria_leave() {
    let folder = Folder::filled();
    let old = &folder.entries(SQUARE)[0];
    forge::set_cost(old, 100_000);
    forge::set_days_unused(old, 2);
    let size = bytes(&folder) - 4096;
    let report = folder.removes(&format!("prune --older-than 1d --max-size {size}"));
    assert_says(&report, "Removed 1 entry (4.0 KiB).");
    assert!(!old.exists());
}

#[test]
fn a_missing_or_unclear_criterion_removes_nothing() {
    let folder = Folder::filled();
    for (words, cause) in [
        ("prune", "--max-size"),
        ("prune --dry-run", "--old-versions"),
        ("prune --older-than 30", "a number with a unit"),
        ("prune --max-size lots", "a size such as"),
        ("prune --max-size 0 --older-than 1x", "a number with a unit"),
        ("prune --max-size 2 GB", "unexpected argument 'GB'"),
    ] {
        assert_says(&folder.cachey(words).fails(2), cause);
    }
    assert_eq!(folder.counts(), FILLED);
}
