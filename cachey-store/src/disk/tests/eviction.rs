//! Folders that are full.

use std::{cell::Cell, fs, io, path::Path, time::Duration};

use tempfile::TempDir;

use super::{SECOND, address, hit, id, look, open, store};
use crate::{
    Address, Declined, Disk, Encoded, Lookup, Note, Stores,
    disk::{BLOCK, folder, score},
};

const NANO: Duration = Duration::from_nanos(1);

/// The blocks in all entries.
fn held(dir: &Path) -> u64 {
    let children = |dir| {
        fs::read_dir(dir)
            .unwrap()
            .map(|child| child.unwrap().path())
    };
    let entries = children(dir.join("cachey-v1/results")).flat_map(children);
    entries
        .map(|it| fs::metadata(it).unwrap().len().div_ceil(BLOCK))
        .sum()
}

/// Gives what the store had to say.
fn offer(
    stores: &Stores,
    at: &Address,
    cost: Duration,
    encode: impl Fn() -> Result<Vec<u8>, Declined>,
) -> Vec<Note> {
    let Lookup::Miss(claim) = look(stores, at) else {
        panic!("it is there already");
    };
    let (header, mut notes) = (claim.header(cost), Vec::new());
    let encode = &mut |_| {
        Ok(Encoded {
            is_mapped: true,
            ..Encoded::from_bytes(1, encode()?)
        })
    };
    stores.publish(claim, header, encode, &mut notes);
    notes
}

/// A folder of 1,000 blocks with 1,000 small entries stored, of which every tenth was costly.
fn indexed_folder() -> (TempDir, Stores) {
    let dir = TempDir::new().unwrap();
    let stores = open(dir.path(), 1000);
    for call in 0..1000 {
        let cost = if call % 10 == 0 {
            1000 * SECOND
        } else {
            SECOND
        };
        store(&stores, &address("f", call), 1, cost);
    }
    (dir, stores)
}

fn costly_ones_stay(stores: &Stores) -> bool {
    (0..1000)
        .step_by(10)
        .all(|call| stores.contains(&address("f", call)))
}

#[test]
fn a_large_folder_is_kept_to_its_budget_without_a_scan() {
    let (dir, stores) = indexed_folder();
    // A scan would remove this, and no sample can meet it.
    let planted = folder::Folder::within(dir.path()).entry(id(&address("f", 9999)));
    fs::write(&planted, "").unwrap();
    for call in 1000..1400 {
        let evicted = store(&open(dir.path(), 1000), &address("f", call), 1, SECOND);
        assert!(evicted <= 30, "{evicted}");
    }
    assert!(
        (920..=954).contains(&held(dir.path())),
        "{}",
        held(dir.path())
    );
    assert!(planted.exists() && costly_ones_stay(&stores));

    // A large newcomer displaces only what it beats, and an old large entry goes before small ones.
    assert_eq!(store(&stores, &address("large", 0), 200, SECOND), 1);
    assert!(store(&stores, &address("large", 1), 200, 1000 * SECOND) > 150);
    assert!(stores.contains(&address("large", 1)) && costly_ones_stay(&stores));

    // Lowered, the budget holds from the next store on.
    store(&open(dir.path(), 600), &address("f", 2000), 1, SECOND);
    assert!((500..=573).contains(&held(dir.path())) && costly_ones_stay(&stores));
}

#[test]
fn entries_that_were_replaced_or_removed_cost_no_live_one_its_place() {
    let dir = TempDir::new().unwrap();
    let stores = open(dir.path(), 1000);
    (0..100).for_each(|call| assert_eq!(store(&stores, &address("kept", call), 1, SECOND), 0));
    let path = folder::Folder::within(dir.path()).entry(id(&address("busy", 0)));
    for _ in 0..1500 {
        assert_eq!(store(&stores, &address("busy", 0), 1, 9 * SECOND), 0);
        fs::remove_file(&path).unwrap();
    }
}

#[test]
fn a_lost_or_damaged_index_is_made_afresh() {
    let (dir, stores) = indexed_folder();
    let root = dir.path().join("cachey-v1");
    let damages: [&dyn Fn(); 3] = [
        &|| fs::write(root.join("index-small"), [0xa5; 40_000]).unwrap(),
        &|| fs::write(root.join("index-small"), "").unwrap(),
        &|| fs::remove_file(root.join("index-complete")).unwrap(),
    ];
    for (round, damage) in (1..).zip(damages) {
        damage();
        for call in round * 1000..round * 1000 + 150 {
            store(&stores, &address("f", call), 1, SECOND);
        }
        let records = fs::metadata(root.join("index-small")).unwrap().len() / 48;
        assert!(
            records == held(dir.path()) && records <= 954,
            "{round}: {records}"
        );
    }
    assert!(costly_ones_stay(&stores));
}

#[test]
fn a_flood_of_cheap_results_does_not_age_a_costly_one() {
    // As many turnovers as 14,000 results make in 2 MB.
    let dir = TempDir::new().unwrap();
    let (stores, costly) = (open(dir.path(), 32), address("costly", 0));
    store(&stores, &costly, 1, 2 * SECOND);
    for call in 0..32 * 30 {
        offer(&stores, &address("cheap", call), 60 * NANO, || Ok(vec![1]));
    }
    hit(&stores, &costly);
}

#[test]
fn a_cheap_result_takes_no_room_from_costly_ones() {
    let dir = TempDir::new().unwrap();
    let stores = open(dir.path(), 64);
    // With the record of their version, they fill the folder.
    (0..61).for_each(|call| assert_eq!(store(&stores, &address("f", call), 1, SECOND), 0));
    for call in 100..200 {
        offer(&stores, &address("f", call), 60 * NANO, || Ok(vec![1]));
    }
    assert!((0..61).all(|call| stores.contains(&address("f", call))));
}

#[test]
fn later_runs_do_not_encode_what_was_refused_or_evicted_at_once() {
    let dir = TempDir::new().unwrap();
    (0..2).for_each(|call| {
        assert_eq!(
            store(
                &open(dir.path(), 200),
                &address("f", call),
                90,
                900 * SECOND
            ),
            0
        )
    });
    let too_slow = || Err(Declined::TooLarge("it is too slow".to_owned()));
    let outranked = || Ok(vec![0; 80 * BLOCK as usize]);
    let cases: [(&dyn Fn() -> _, _); 2] = [(&too_slow, "too slow"), (&outranked, "is full")];
    for (call, (value, reason)) in (2..).zip(cases) {
        let encodings = Cell::new(0);
        let run = |blocks, cost| {
            offer(&open(dir.path(), blocks), &address("f", call), cost, || {
                encodings.set(encodings.get() + 1);
                value()
            })
        };
        run(200, 100 * SECOND);
        let notes = run(200, 150 * SECOND);
        assert!(
            matches!(&notes[..], [Note::NotStored(_, it)] if it.contains(reason)),
            "{notes:?}"
        );
        assert_eq!(encodings.get(), 1);
        // A costlier run tries again, and so does one with another budget.
        run(200, 300 * SECOND);
        run(201, 100 * SECOND);
        assert_eq!(encodings.get(), 3);
    }
}

#[test]
fn a_value_that_was_unfit_is_tried_again() {
    let dir = TempDir::new().unwrap();
    let (stores, at) = (open(dir.path(), 200), address("f", 0));
    offer(&stores, &at, SECOND, || {
        Err(Declined::Unfit("no".to_owned()))
    });
    offer(&stores, &at, SECOND, || Ok(vec![1]));
    hit(&stores, &at);
}

#[test]
fn a_full_file_system_makes_room_at_the_expense_of_cheaper_entries() {
    let dir = TempDir::new().unwrap();
    let stores = open(dir.path(), 100_000);
    for call in 0..100 {
        store(
            &stores,
            &address("f", call),
            1,
            SECOND * (call % 2 * 999 + 1),
        );
    }
    let disk = Disk::open(dir.path(), 100_000 * BLOCK).unwrap().0;
    // The file system holds 100 blocks.
    let write = |blocks, cost| {
        disk.with_room(blocks, score::of_newcomer(cost, blocks), || {
            let fits = held(dir.path()) + blocks <= 100;
            fits.then_some(()).ok_or(io::ErrorKind::StorageFull.into())
        })
    };
    assert!(write(10, SECOND).is_err() && held(dir.path()) == 100);
    assert!(write(10, 100 * SECOND).is_ok());
    assert!(
        (1..100)
            .step_by(2)
            .all(|call| stores.contains(&address("f", call)))
    );
}
