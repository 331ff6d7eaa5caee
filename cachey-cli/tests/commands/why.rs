use serde_json::json;

use crate::{
    folder::Folder,
    forge,
    functions::{SCALE, SQUARE, edited},
    program::{Run, assert_says, fields},
};

#[test]
fn a_single_version_has_nothing_to_compare() {
    let folder = Folder::filled();
    assert_says(
        &folder.cachey("why square").succeeds(),
        "nothing to compare",
    );
    let why = folder.cachey("why square --json").json();
    assert_eq!(fields(&why), "changes function latest previous");
    assert_eq!(
        fields(&why["latest"]),
        "last_run version whole_program widened"
    );
    assert_eq!(why["function"], SQUARE);
    assert_eq!(
        [&why["previous"], &why["changes"]],
        [&json!(null), &json!([])]
    );
}

#[test]
fn the_version_that_ran_last_is_the_latest() {
    let folder = Folder::new();
    let versions_after = |is_edited| {
        edited(&folder.cache(), is_edited, 1);
        let why = folder.cachey("why scale --json").json();
        ["latest", "previous"].map(|role| why[role]["version"].clone())
    };
    let [original, _] = versions_after(false);
    let [changed, previous] = versions_after(true);
    assert_ne!(changed, original);
    assert_eq!(previous, original);
    assert_eq!(versions_after(false), [original, changed]);
}

#[test]
fn a_damaged_record_is_an_error_and_not_a_guess() {
    let folder = Folder::new();
    edited(&folder.cache(), false, 1);
    let earlier = folder.records(SCALE);
    edited(&folder.cache(), true, 1);
    let mut records = folder.records(SCALE).into_iter();
    forge::flip_last_bit(&records.find(|it| !earlier.contains(it)).unwrap());
    assert_says(&folder.cachey("why scale").fails(1), "no readable record");
}

#[test]
fn an_unclear_name_lists_the_candidates() {
    let folder = Folder::filled();
    assert_says(&folder.cachey("why load").fails(1), "text::load\n");
    assert_says(&folder.cachey("why squared --json").fails(1), SQUARE);
}
