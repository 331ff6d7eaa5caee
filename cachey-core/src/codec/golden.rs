//! `golden/v1` was written by the first release. Every later one must read it, so it never changes.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use tempfile::TempDir;

use super::{
    entry::USES_LEN,
    folder::Folder,
    tests::{address, open},
    versions::Record,
};
use crate::{
    key::Fingerprint,
    tier::{Access, Codec, Lookup},
};

const COST: Duration = Duration::from_millis(1500);
/// In the year 2500.
const EXPIRY: Duration = Duration::from_secs(16_725_225_600);
const STAMP: Fingerprint = Fingerprint([1; 32]);
const CONTENT: Fingerprint = Fingerprint([2; 32]);

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Row {
    name: String,
    id: u128,
    weight: Option<f32>,
    shapes: Vec<Shape>,
    by_pair: BTreeMap<(u8, char), i64>,
    few: Vec<u16>,
    many: Vec<f64>,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
enum Shape {
    Empty,
    Wrapped(Unit),
    Pair(bool, ()),
    Named { side: i8 },
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Unit;

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("golden/v1")
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for child in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if child.path().is_dir() {
            copy(&child.path(), &to.join(child.file_name()));
        } else {
            fs::copy(child.path(), to.join(child.file_name())).unwrap();
        }
    }
}

/// Reads the golden entry from `old`, and expects the same envelope when it is stored in `new`.
fn check<V>(old: &Path, new: &Path, call: u32, value: V)
where
    V: Debug + DeserializeOwned + PartialEq + Send + Serialize + Sync + 'static,
{
    let (at, codec, notes) = (
        address("golden::load", call),
        Codec::<V>::new(),
        &mut Vec::new(),
    );
    let expires = (call == 0).then(|| UNIX_EPOCH + EXPIRY);
    let fresh = open(new, 256);
    let Lookup::Miss(claim) = fresh.look(&at, codec, Access::Share, notes) else {
        panic!("two entries share the number {call}");
    };
    fresh.publish(claim, &value, codec, COST, expires, notes);

    let Lookup::Hit(stored) = open(old, 256).look(&at, codec, Access::Share, notes) else {
        panic!("golden entry {call} is not read: {notes:?}");
    };
    assert_eq!(
        (stored.value, stored.cost, stored.expires),
        (value, COST, expires)
    );
    let file = |dir| fs::read(Folder::within(dir).entry((&at).into())).unwrap();
    if cfg!(target_endian = "little") {
        assert_eq!(file(new)[USES_LEN..], file(old)[USES_LEN..], "entry {call}");
    }
}

#[test]
fn the_golden_folder_is_read_and_its_entries_are_written_alike() {
    let (old, new) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (old, new) = (old.path(), new.path());
    copy(&golden(), old);

    check(old, new, 0, "héllo".to_owned());
    let row = Row {
        name: "row".to_owned(),
        id: u128::MAX - 1,
        weight: Some(0.5),
        shapes: vec![
            Shape::Empty,
            Shape::Wrapped(Unit),
            Shape::Pair(true, ()),
            Shape::Named { side: -3 },
        ],
        by_pair: BTreeMap::from([((1, 'a'), i64::MIN)]),
        few: vec![1, 300],
        many: (0..8).map(f64::from).collect(),
    };
    check(old, new, 1, row);
    check(
        old,
        new,
        2,
        (0..40).fold(json!(null), |inner, _| json!([inner])),
    );
    check(old, new, 3, vec![1_u8, 255]);
    check(old, new, 4, vec![1_u16, 256]);
    check(old, new, 5, vec![1_u32, 256]);
    check(old, new, 6, vec![1_u64, 256]);
    check(old, new, 7, vec![1_i8, -2]);
    check(old, new, 8, vec![1_i16, -2]);
    check(old, new, 9, vec![1_i32, -2]);
    check(old, new, 10, vec![1_i64, -2]);
    check(old, new, 11, vec![1.0_f32, -2.5]);
    check(old, new, 12, vec![1.0_f64, -2.5]);

    let at = address("golden::load", 0);
    let id = super::folder::EntryId::from(&at);
    let record = Record::read(&Folder::within(old), id.function, id.name.version).unwrap();
    assert_eq!(record.items, at.code.items);
    let tiers = open(old, 256);
    assert_eq!(tiers.digests().unwrap().recall(&STAMP), Some(CONTENT));
    assert_eq!(tiers.invalidate_function("golden::load").unwrap(), 13);
}
