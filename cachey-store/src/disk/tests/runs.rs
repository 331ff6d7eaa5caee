//! Runs of one entry that overlap.

use std::fs;

use tempfile::TempDir;

use super::{SECOND, address, open};
use crate::{Access, Claim, Encoded, Lookup, Payload, Refusal, Stores};

fn begin(stores: &Stores, access: Access) -> Claim {
    let refuse = &mut |_: &_, _| Err(Refusal::Outdated);
    match stores.look(&address("f", 0), access, refuse, &mut Vec::new()) {
        Lookup::Miss(claim) => claim,
        _ => panic!("it was not allowed to run"),
    }
}

fn finish(stores: &Stores, claim: Claim, value: u8) -> bool {
    let header = claim.header(SECOND);
    let encode = &mut |_| Ok(Encoded::from_bytes(1, [value]));
    stores.publish(claim, header, encode, &mut Vec::new())
}

fn value(stores: &Stores) -> u8 {
    let mut value = [0];
    let accept = &mut |_: &_, payload: Payload| {
        payload.copy_to(0, &mut value).unwrap();
        Ok(())
    };
    stores
        .peek(&address("f", 0), accept, &mut Vec::new())
        .unwrap();
    value[0]
}

/// Each stands for a process.
fn processes() -> (TempDir, [Stores; 3]) {
    let dir = TempDir::new().unwrap();
    let stores = [(); 3].map(|()| open(dir.path(), 100));
    (dir, stores)
}

#[test]
fn the_run_that_began_later_stays_whichever_ends_first() {
    for slow_ends_last in [true, false] {
        let (dir, [a, b, _]) = processes();
        let (slow, newer) = (begin(&a, Access::Share), begin(&b, Access::Alone));
        if slow_ends_last {
            assert!(finish(&b, newer, 2) && !finish(&a, slow, 1));
        } else {
            assert!(finish(&a, slow, 1) && finish(&b, newer, 2));
        }
        assert_eq!(value(&a), 2);
        // Only the two owners' files are left.
        let running = fs::read_dir(dir.path().join("cachey-v1/running"));
        assert_eq!(running.unwrap().count(), 2);
    }
}

#[test]
fn a_slow_run_still_stores_if_the_one_that_overtook_it_fails() {
    let (_dir, [a, b, _]) = processes();
    let slow = begin(&a, Access::Share);
    drop(begin(&b, Access::Alone));
    assert!(finish(&a, slow, 1));
    assert_eq!(value(&b), 1);
}

#[test]
fn a_run_that_holds_no_lock_is_overtaken_and_revoked_all_the_same() {
    for access in [Access::Share, Access::Overwrite] {
        let (_dir, [a, b, c]) = processes();
        let (holder, lockless) = (begin(&a, Access::Share), begin(&b, Access::Alone));
        drop(holder);
        assert!(finish(&c, begin(&c, access), 3) && !finish(&b, lockless, 2));
        assert_eq!(value(&a), 3);
    }
}

#[test]
fn a_refresh_does_no_more_work_for_the_runs_that_surround_it() {
    let (_dir, [stores, ..]) = processes();
    let refresh = |call| {
        let at = address("f", call);
        stores.look(&at, Access::Overwrite, &mut |_, _| Ok(()), &mut Vec::new())
    };
    // Each file that is listed takes an allocation.
    let work = |call| allocation_counter::measure(|| drop(refresh(call))).count_total;
    work(0);
    let shallow = work(1);
    let _callers: Vec<_> = (2..300).map(refresh).collect();
    assert!(work(300) < shallow + 100);
}
