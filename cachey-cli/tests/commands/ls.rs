use std::{fs, time::SystemTime};

use serde_json::json;

use crate::{
    folder::Folder,
    forge,
    functions::{FILLED, SQUARE, SQUARE_COST, edited, square},
    program::{Run, assert_says, fields},
};

#[test]
fn every_function_is_listed_with_its_entries() {
    assert_eq!(Folder::filled().counts(), FILLED);
}

#[test]
fn the_figures_are_those_of_the_calls_made() {
    let folder = Folder::new();
    let start = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    for _ in 0..4 {
        square(&folder.cache(), 2);
    }
    let listing = folder.cachey("ls --json").json();
    assert_eq!(fields(&listing), "functions");
    let function = &listing["functions"][0];
    assert_eq!(
        fields(function),
        "bytes compute_seconds damaged entries expired last_use later_format name saved_seconds \
         versions"
    );
    let compute = function["compute_seconds"].as_f64().unwrap();
    assert!(compute >= SQUARE_COST.as_secs_f64());
    assert!((function["saved_seconds"].as_f64().unwrap() - 3.0 * compute).abs() < 1e-9);
    assert!(*function["last_use"].as_str().unwrap() >= *start);

    let files = [folder.entries(SQUARE), folder.records(SQUARE)].concat();
    let blocks = |path| fs::metadata(path).unwrap().len().next_multiple_of(4096);
    assert_eq!(function["bytes"], files.iter().map(blocks).sum::<u64>());
    let version = folder.records(SQUARE).remove(0);
    let version = version.file_name().unwrap().to_str();
    assert_eq!(function["versions"], json!([version]));
}

#[test]
fn the_table_has_a_row_for_each_function_and_a_total() {
    let folder = Folder::new();
    for number in [1, 2, 2] {
        square(&folder.cache(), number);
    }
    for entry in folder.entries(SQUARE) {
        forge::set_cost(&entry, 45);
        forge::set_days_unused(&entry, 3);
    }
    fs::remove_dir_all(folder.dir_of("versions", SQUARE)).unwrap();
    assert_eq!(
        folder.cachey("ls").succeeds(),
        "\
function                     entries     size  compute held  time saved   last use  versions
commands::functions::square        2  8.0 KiB        1m 30s       45.0s  3days ago         1
total                              2  8.0 KiB        1m 30s       45.0s  3days ago         1
"
    );
}

#[test]
fn code_versions_are_listed_latest_first() {
    let folder = Folder::new();
    let versions = || folder.cachey("ls --json").json()["functions"][0]["versions"].take();
    edited(&folder.cache(), false, 1);
    let first = versions()[0].take();
    edited(&folder.cache(), true, 1);
    let both = versions();
    assert_eq!((both.as_array().unwrap().len(), &both[1]), (2, &first));
    edited(&folder.cache(), false, 1);
    assert_eq!(versions(), json!([first, both[0]]));
}

#[test]
fn entries_that_cannot_be_used_hold_no_compute_time() {
    let folder = Folder::new();
    for number in 0..4 {
        square(&folder.cache(), number);
    }
    let entries = folder.entries(SQUARE);
    entries.iter().for_each(|entry| forge::set_cost(entry, 10));
    forge::expire(&entries[0]);
    forge::edit(&entries[1], |bytes| bytes.truncate(30));
    forge::make_later_entry(&entries[2]);

    let function = &folder.cachey("ls --json").json()["functions"][0];
    let counts = ["entries", "expired", "damaged", "later_format"].map(|it| &function[it]);
    assert_eq!(counts, [3, 1, 1, 1]);
    assert_eq!(function["compute_seconds"], 10.0);
    assert_says(
        &folder.cachey("ls").succeeds(),
        "Expired: 1 entry\nDamaged or unreadable: 1 entry\n\
         Of a later format, and not counted: 1 entry\n",
    );
}

#[test]
fn an_empty_cache_is_no_error() {
    let folder = Folder::new();
    drop(folder.cache());
    assert_says(&folder.cachey("ls").succeeds(), "Nothing is stored in");
    assert_eq!(folder.cachey("ls --json").json(), json!({"functions": []}));
}

#[test]
fn a_function_whose_name_is_lost_can_still_be_cleared() {
    let folder = Folder::new();
    square(&folder.cache(), 1);
    for file in [folder.entries(SQUARE), folder.records(SQUARE)].concat() {
        forge::flip_last_bit(&file);
    }
    let listing = folder.cachey("ls --json").json();
    let name = listing["functions"][0]["name"].as_str().unwrap();
    assert!(name.starts_with("unnamed-"), "{name}");
    folder.removes(&format!("clear {name}"));
    assert_eq!(folder.counts(), "");
}
