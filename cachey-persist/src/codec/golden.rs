//! `golden/v1` was written by the first release. Every later one must read it, so it never changes.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use cachey_store::{
    Access, Address, Code, Digest, Disk, Header, Lookup, Stores, inspect::Inspector,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use tempfile::TempDir;

use super::Format;

const COST: Duration = Duration::from_millis(1500);
/// In the year 2500.
const EXPIRY: Duration = Duration::from_secs(16_725_225_600);
const STAMP: Digest = [1; 32];
const CONTENT: Digest = [2; 32];
const ITEMS: &str = "01 load\n02 parse_row\n";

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

fn open(dir: &Path) -> Stores {
    let mut stores = Stores::default();
    stores.set_disk(Disk::open(dir, 1 << 20).unwrap());
    stores
}

fn address(call: u32) -> Address {
    let (function, version) = ("golden::load", blake3::hash(ITEMS.as_bytes()));
    let digest = |text: String| blake3::hash(text.as_bytes()).into();
    Address {
        function,
        code: Code {
            items: ITEMS,
            ..Code::default()
        },
        version: version.into(),
        arguments: digest(format!("{function} {call}")),
        key: digest(format!("{function} {call} {version}")),
    }
}

/// With its encoding.
fn payload(dir: &Path, at: &Address) -> (u8, Vec<u8>) {
    let arguments = &blake3::Hash::from(at.arguments).to_hex()[..32];
    let name = format!("cachey-v1/results/491e99c18b6dfca1/02d10d7a934f8ec3-{arguments}");
    let file = fs::read(dir.join(name)).unwrap();
    let (_, payload) = cachey_store::envelope::open(file[24..].to_vec()).unwrap();
    (
        payload.encoding,
        payload.bytes(0..payload.len).unwrap().into(),
    )
}

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../cachey-core/golden/v1")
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

/// Reads the golden entry from `old`, and expects the same payload when it is stored in `new`.
fn check<V>(old: &Path, new: &Path, call: u32, value: V)
where
    V: Debug + DeserializeOwned + PartialEq + Send + Serialize + Sync + 'static,
{
    let (at, codec, notes) = (address(call), Format::serde::<V>(), &mut Vec::new());
    let expires = (call == 0).then(|| UNIX_EPOCH + EXPIRY);
    let fresh = open(new);
    let Lookup::Miss(claim) = fresh.look(&at, Access::Share, &mut |_, _| Ok(()), notes) else {
        panic!("two entries share the number {call}");
    };
    let header = Header {
        expires,
        ..claim.header(COST)
    };
    fresh.publish(
        claim,
        header,
        &mut |limit| Ok(codec.encode(&value, COST, limit).unwrap()),
        notes,
    );

    let accept = &mut |header: &Header, payload| {
        let stored = codec.decode(&payload).unwrap();
        assert_eq!(
            (stored.downcast_ref(), header.cost, header.expires),
            (Some(&value), COST, expires)
        );
        Ok(())
    };
    let Lookup::Hit(_) = open(old).look(&at, Access::Share, accept, notes) else {
        panic!("golden entry {call} is not read: {notes:?}");
    };
    if cfg!(target_endian = "little") {
        assert_eq!(payload(new, &at), payload(old, &at), "entry {call}");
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

    let record = |dir| {
        let inspector = Inspector::open(dir).unwrap();
        inspector.read_record(&inspector.functions().unwrap()[0].records[0])
    };
    assert_eq!(
        record(old).unwrap().changes_since(&record(new).unwrap()),
        []
    );
    let tiers = open(old);
    assert_eq!(tiers.digests().unwrap().recall(&STAMP), Some(CONTENT));
    assert_eq!(tiers.invalidate_function("golden::load").unwrap(), 13);
}
