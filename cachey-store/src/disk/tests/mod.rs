//! What needs chosen costs, names or code versions. The rest is in `tests/stored`.

mod eviction;
mod expiring;
pub(crate) mod golden;
mod mapping;
mod namespaces;
mod owners;
mod runs;

use std::{fs, path::Path, time::Duration, time::SystemTime};

use tempfile::TempDir;

use super::{BLOCK, Disk, entry::EntryFile, folder, folder::EntryId, versions};
use crate::{Access, Address, Code, Digest, Encoded, Header, Lookup, Note, Stores};

const ITEMS: &str = "01 load\n02 parse_row\n";
const SECOND: Duration = Duration::from_secs(1);

pub(super) fn open(dir: &Path, blocks: u64) -> Stores {
    let mut stores = Stores::default();
    stores.set_disk(Disk::open(dir, blocks * BLOCK).unwrap());
    stores
}

fn digest(text: impl AsRef<[u8]>) -> Digest {
    blake3::hash(text.as_ref()).into()
}

fn code(items: &'static str) -> Code {
    Code {
        items,
        widened: None,
        needs_executable: false,
    }
}

fn address_with(function: &'static str, code: Code, call: u32) -> Address {
    let version = digest(format!("{code:?}"));
    Address {
        function,
        code,
        version,
        arguments: digest(format!("{function} {call}")),
        key: digest(format!("{function} {call} {version:?}")),
    }
}

pub(super) fn address(function: &'static str, call: u32) -> Address {
    address_with(function, code(ITEMS), call)
}

fn id(address: &Address) -> EntryId {
    folder::Folder::within(Path::new("")).id_of(address)
}

fn look(stores: &Stores, address: &Address) -> Lookup {
    stores.look(address, Access::Share, &mut |_, _| Ok(()), &mut Vec::new())
}

/// An entry of `blocks` blocks. Gives the number evicted for it.
fn store_until(
    stores: &Stores,
    at: &Address,
    blocks: u64,
    cost: Duration,
    expires: Option<SystemTime>,
) -> u64 {
    let Lookup::Miss(claim) = look(stores, at) else {
        panic!("it is there already");
    };
    let (value, mut notes) = (vec![0_u8; (blocks * BLOCK - 2000) as usize], Vec::new());
    let header = Header {
        expires,
        ..claim.header(cost)
    };
    stores.publish(
        claim,
        header,
        &mut |_| {
            Ok(Encoded {
                is_mapped: true,
                ..Encoded::from_bytes(1, &value)
            })
        },
        &mut notes,
    );
    match notes[..] {
        [Note::Stored(_)] => 0,
        [Note::Stored(_), Note::Evicted(_, count)] => count,
        _ => panic!("{notes:?}"),
    }
}

fn store(stores: &Stores, at: &Address, blocks: u64, cost: Duration) -> u64 {
    store_until(stores, at, blocks, cost, None)
}

fn hit(stores: &Stores, at: &Address) {
    assert!(matches!(look(stores, at), Lookup::Hit(_)));
}

#[test]
fn costly_small_and_often_used_entries_stay_across_runs() {
    let dir = TempDir::new().unwrap();
    let run = || open(dir.path(), 40);
    let [costly, used, unused, large] =
        ["costly", "used", "unused", "large"].map(|it| address(it, 0));
    store(&run(), &costly, 1, 8 * SECOND);
    store(&run(), &used, 1, SECOND / 2);
    store(&run(), &unused, 1, SECOND / 2);
    store(&run(), &large, 16, 8 * SECOND);
    (0..15).for_each(|_| hit(&run(), &used));
    for call in 0..40 {
        store(&run(), &address("filler", call), 1, SECOND);
    }
    let kept = [costly, used, unused, large].map(|it| run().contains(&it));
    assert_eq!(kept, [true, true, false, false]);
}

#[test]
fn a_costly_entry_ages_out_unless_it_is_used() {
    let dir = TempDir::new().unwrap();
    let stores = open(dir.path(), 20);
    let (idle, used) = (address("old", 0), address("old", 1));
    store(&stores, &idle, 1, 100 * SECOND);
    store(&stores, &used, 1, 100 * SECOND);
    for call in 0..250 {
        store(&stores, &address("new", call), 1, SECOND);
        hit(&stores, &used);
        // A hundredfold lead lasts for over six turnovers.
        assert!(call > 100 || stores.contains(&idle), "gone after {call}");
    }
    assert!(!stores.contains(&idle));
}

#[test]
fn a_large_newcomer_displaces_only_what_it_beats() {
    let dir = TempDir::new().unwrap();
    let stores = open(dir.path(), 100);
    for call in 0..40 {
        store(
            &stores,
            &address("small", call),
            1,
            SECOND * (call % 2 * 99 + 1),
        );
    }
    // It beats half of them, which is not enough to make room.
    let middling = address("large", 0);
    assert_eq!(store(&stores, &middling, 90, 900 * SECOND), 1);
    assert!(!stores.contains(&middling));
    let best = address("large", 1);
    assert_eq!(store(&stores, &best, 95, 99_000 * SECOND), 40);
    assert!(stores.contains(&best));
}

#[test]
fn expired_entries_go_first() {
    let dir = TempDir::new().unwrap();
    let stores = open(dir.path(), 40);
    let expired = address("brief", 0);
    store_until(
        &stores,
        &expired,
        30,
        9999 * SECOND,
        Some(SystemTime::now()),
    );
    fs::remove_dir_all(dir.path().join("cachey-v1/expiring")).unwrap();
    assert!((0..20).all(|call| store(&stores, &address("filler", call), 1, SECOND) == 0));
    assert_eq!(
        stores.explain(&expired).unwrap(),
        "the stored result expired"
    );
}

#[test]
fn evictions_come_in_batches_that_grow_with_the_folder() {
    for blocks in [100, 400] {
        let dir = TempDir::new().unwrap();
        let stores = open(dir.path(), blocks);
        let evictions =
            (0..2 * blocks as u32).map(|call| store(&stores, &address("f", call), 1, SECOND));
        let batches = evictions.filter(|&count| count > 0).count();
        assert!((8..=11).contains(&batches), "{batches} for {blocks} blocks");
    }
}

#[test]
fn any_text_is_a_function_name() {
    let dir = TempDir::new().unwrap();
    let stores = open(&dir.path().join("inner"), 1000);
    let long = "x".repeat(1000).leak();
    let names = [
        "",
        ".",
        "../../up",
        "/etc/x",
        "a\0b",
        "CON",
        "f",
        "F",
        "<a as b>::*\n\x1b",
        long,
    ];
    for name in names {
        store(&stores, &address(name, 0), 1, SECOND);
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    let listed = stores.function_names();
    assert!(names.iter().all(|name| listed.contains(&name.to_string())));
    for name in names {
        hit(&stores, &address(name, 0));
        assert_eq!(stores.invalidate_function(name).unwrap(), 1);
    }
}

#[test]
fn hits_are_tallied_and_peeks_are_not() {
    let dir = TempDir::new().unwrap();
    let (stores, at) = (open(dir.path(), 100), address("f", 0));
    store(&stores, &at, 1, SECOND);
    let before = SystemTime::now();
    (0..3).for_each(|_| hit(&stores, &at));
    assert!(
        stores
            .peek(&at, &mut |_, _| Ok(()), &mut Vec::new())
            .is_some()
    );
    let path = folder::Folder::within(dir.path()).entry(id(&at));
    let uses = EntryFile::open(&path)
        .unwrap()
        .unwrap()
        .summary()
        .unwrap()
        .uses;
    assert!(uses.hits == 3 && uses.last >= before, "{uses:?}");
}

#[test]
fn a_miss_after_an_edit_names_what_changed() {
    let dir = TempDir::new().unwrap();
    let stores = open(dir.path(), 1000);
    let reason = |code, call| stores.explain(&address_with("load", code, call));
    let explain = |code, call| reason(code, call).unwrap();
    for call in 0..2 {
        store(&stores, &address("load", call), 1, SECOND);
    }
    assert_eq!(reason(code(ITEMS), 2), None);

    let edited = || code("01 load\n03 parse_row\n");
    assert_eq!(explain(edited(), 0), "`parse_row` changed");
    store(&stores, &address_with("load", edited(), 0), 1, SECOND);
    assert_eq!(explain(edited(), 1), "`parse_row` changed");
    assert_eq!(reason(edited(), 2), None);

    assert_eq!(
        explain(code("05 a\n05 b\n05 c\n09 load\n"), 1),
        "`load` changed, `a` is now reached, `b` is now reached, `c` is now reached, and 1 more"
    );
    assert_eq!(
        explain(code("01 load\n02 parse_row\n07 the dependency csv\n"), 1),
        "the dependency csv is now reached"
    );
    let widened = Code {
        widened: Some("`T` may be any type"),
        needs_executable: true,
        ..code(ITEMS)
    };
    assert_eq!(
        explain(widened, 1),
        "the program was rebuilt (the analysis widened: `T` may be any type)"
    );
}

#[test]
fn version_records_are_bounded_and_leave_with_their_function() {
    let dir = TempDir::new().unwrap();
    let (stores, folder) = (open(dir.path(), 60), folder::Folder::within(dir.path()));
    let version = |n: u32| address_with("edited", code(format!("{n} item\n").leak()), 0);
    for n in 0..20 {
        store(&stores, &version(n), 1, SECOND);
    }
    let recorded = || versions::list(&folder, id(&version(0)).function);
    assert_eq!(recorded().len(), 8);
    assert_eq!(recorded()[0].1, id(&version(19)).name.version);

    hit(&open(dir.path(), 60), &version(15));
    assert_eq!(recorded()[0].1, id(&version(15)).name.version);
    hit(&stores, &version(0));

    for call in 0..70 {
        store(&stores, &address("other", call), 1, 999 * SECOND);
    }
    assert_eq!(fs::read_dir(folder.versions()).unwrap().count(), 1);
    assert_eq!(fs::read_dir(folder.results()).unwrap().count(), 1);
    assert_eq!(
        stores.explain(&version(0)).unwrap(),
        "the stored result was evicted"
    );
}

#[test]
fn digests_are_bounded_and_never_wrong() {
    let dir = TempDir::new().unwrap();
    let stores = open(dir.path(), 1024);
    let digests = stores.digests().unwrap();
    let pair = |n: u32| (digest(format!("stamp {n}")), digest(format!("content {n}")));
    let recalled = |n| {
        let content = digests.recall(&pair(n).0);
        content
            .inspect(|&content| assert_eq!(content, pair(n).1))
            .is_some()
    };
    assert!(!recalled(0));
    (0..2000)
        .map(pair)
        .for_each(|(stamp, content)| digests.remember(&stamp, &content));
    assert!(recalled(1999) && (200..300).contains(&(0..3000).filter(|&n| recalled(n)).count()));

    let path = dir.path().join("cachey-v1/digests");
    let mut bytes = fs::read(&path).unwrap();
    assert_eq!(bytes.len() as u64, 4 * BLOCK);
    bytes
        .iter_mut()
        .skip(20)
        .step_by(56)
        .for_each(|byte| *byte ^= 1);
    fs::write(path, bytes).unwrap();
    assert!(!(0..2000).any(recalled));
}
