use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    folder::Folder,
    forge,
    functions::{FILLED, SQUARE, fill},
    program::{Run, assert_says},
};

fn findings(folder: &Folder, words: &str, code: i32) -> Value {
    let (output, _) = folder.cachey(words).arg("--json").exits(code);
    serde_json::from_str(&output).unwrap()
}

#[test]
fn a_sound_folder_passes() {
    let folder = Folder::filled();
    let report = folder.removes("verify --repair");
    assert_eq!(report, "Checked 9 files: 0 damaged.\n");
    assert_eq!(
        findings(&folder, "verify", 0),
        json!({"checked": 9, "later_format": 0, "damaged": [], "unreadable": []})
    );
}

#[test]
fn every_kind_of_damage_is_found_and_repaired() {
    let kinds: [fn(&Path); 7] = [
        forge::flip_last_bit,
        forge::damage_format_number,
        |file| forge::edit(file, |bytes| bytes[3] ^= 1),
        |file| forge::edit(file, |bytes| bytes[25] ^= 1),
        |file| forge::edit(file, |bytes| bytes.truncate(bytes.len() - 1)),
        |file| forge::edit(file, |bytes| bytes.push(0)),
        |file| forge::edit(file, Vec::clear),
    ];
    let folder = Folder::filled();
    let files = [&folder.entries(SQUARE)[1], &folder.records(SQUARE)[0]].map(Clone::clone);
    for (file, damage) in files.iter().flat_map(|it| kinds.map(|kind| (it, kind))) {
        let sound = fs::read(file).unwrap();
        damage(file);
        let found = |removed| json!([{"function": SQUARE, "path": file, "removed": removed}]);
        assert_eq!(findings(&folder, "verify", 3)["damaged"], found(false));
        let repaired = findings(&folder, "verify --repair", 0);
        assert_eq!(repaired["damaged"], found(true));
        assert_eq!(findings(&folder, "verify", 0)["checked"], 8);
        fs::write(file, sound).unwrap();
    }
}

#[test]
fn a_sound_entry_in_the_wrong_place_is_damage() {
    let folder = Folder::filled();
    let other = &folder.entries("commands::functions::text::load")[0];
    let misplaced = &folder.entries(SQUARE)[0];
    fs::copy(other, misplaced).unwrap();
    let findings = findings(&folder, "verify", 3);
    assert_eq!(findings["damaged"][0]["path"], json!(misplaced));
}

#[test]
fn only_a_real_repair_removes_and_the_result_is_then_stored_again() {
    let folder = Folder::filled();
    let damaged = &folder.entries(SQUARE)[0];
    forge::flip_last_bit(damaged);
    let before = folder.contents();

    let (report, _) = folder.cachey("verify").exits(3);
    assert_says(&report, &format!("damaged: {}\n", damaged.display()));
    assert_says(&report, "Add --repair");
    let (predicted, _) = folder.cachey("verify --repair --dry-run").exits(3);
    assert_says(&predicted, "Would remove 1 file.");
    assert!(folder.contents() == before);

    let report = folder.cachey("verify --repair").succeeds();
    assert_eq!(predicted.replace("Would remove", "Removed"), report);
    assert_eq!(folder.counts(), FILLED.replace("square=3", "square=2"));
    fill(&folder.cache());
    assert_eq!(folder.counts(), FILLED);
}

/// A link to itself cannot be opened even by the superuser.
#[cfg(unix)]
#[test]
fn a_file_that_cannot_be_read_is_reported_and_kept() {
    let folder = Folder::filled();
    let entry = &folder.entries(SQUARE)[0];
    fs::remove_file(entry).unwrap();
    std::os::unix::fs::symlink(entry, entry).unwrap();
    let findings = findings(&folder, "verify --repair", 1);
    let file = &findings["unreadable"][0];
    assert_eq!(crate::program::fields(file), "error function path");
    assert_eq!(file["path"], json!(entry));
    assert!(entry.is_symlink());
}
