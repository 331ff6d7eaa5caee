//! Placeholders.

use super::*;
use crate::flight::{Caller, Ending, Leader, Role, Runner};

fn lead(memory: &Memory, key: &[u8]) -> Option<Leader> {
    let caller = Caller {
        runner: Runner::this_thread(),
        refresh: None,
        patience: None,
    };
    match memory.join(slot(key), caller) {
        Role::Lead(leader) => Some(leader),
        Role::Wait(_) | Role::Declined => None,
    }
}

fn finish(memory: &Memory, leader: Leader, key: &[u8], value: u64) -> Finished {
    let offer = Ended::Offering(Offer::new(slot(key), value, weight(8, 1), None));
    let released = &mut Released::new(memory);
    memory.finish(
        &leader,
        slot(key),
        offer,
        &mut || None,
        &mut || (),
        released,
    )
}

fn value(memory: &Memory, key: &[u8]) -> Option<u64> {
    Some(memory.peek(slot(key), |_| true)?.0)
}

const KEYS: [&[u8]; 2] = [&[1; 8], &[1; 40]];

#[test]
fn a_run_that_was_called_off_cannot_fill_its_successors_cell() {
    let call_offs: [fn(&Memory, &[u8]); 3] = [
        |memory, key| drop(memory.remove(slot(key))),
        |memory, _| drop(memory.remove_functions(&[FUNCTION])),
        |memory, _| drop(memory.clear()),
    ];
    for (key, call_off) in KEYS
        .into_iter()
        .flat_map(|key| call_offs.map(|it| (key, it)))
    {
        let memory = learned(1 << 20);
        let first = lead(&memory, key).unwrap();
        assert!(lead(&memory, key).is_none());
        call_off(&memory, key);
        let second = lead(&memory, key).unwrap();
        assert_eq!(finish(&memory, first, key, 1), Finished::Late);
        assert_eq!(value(&memory, key), None);
        assert_eq!(finish(&memory, second, key, 2), Finished::Admitted);
        assert_eq!(value(&memory, key), Some(2));
        assert!(!memory.has_placeholders());
    }
}

#[test]
fn an_old_result_is_served_until_its_keys_run_replaces_it() {
    for key in KEYS {
        let memory = learned(1 << 20);
        drop(memory.insert(slot(key), 1_u64, weight(8, 1), None));
        let failing = lead(&memory, key).unwrap();
        assert!(failing.may_have_result && memory.is_running(slot(key)));
        memory.give_up(&failing, Ending::Failed);
        let leader = lead(&memory, key).unwrap();
        assert_eq!(value(&memory, key), Some(1));
        assert_eq!(finish(&memory, leader, key, 2), Finished::Admitted);
        assert_eq!((value(&memory, key), tally(&memory).entries), (Some(2), 1));
    }
}

#[test]
fn runs_outlast_splits_and_evictions() {
    let memory = learned(2000 * ENTRY_BYTES);
    let keys = Vec::from_iter((0..10_000_u64).map(u64::to_le_bytes));
    let leaders = Vec::from_iter(keys.iter().map(|key| lead(&memory, key).unwrap()));
    for (at, (key, leader)) in keys.iter().zip(leaders).enumerate() {
        assert!(!leader.may_have_result);
        let is_admitted = finish(&memory, leader, key, at as u64) == Finished::Admitted;
        assert_eq!(value(&memory, key), is_admitted.then_some(at as u64));
    }
    assert_eq!(tally(&memory).entries, 2000);
    assert!(!memory.has_placeholders());
}

#[test]
fn a_sweep_leaves_only_the_runs_of_its_refresh() {
    let memory = learned(2000 * ENTRY_BYTES);
    let keys = Vec::from_iter((0..1000_u64).map(u64::to_le_bytes));
    let mut leaders = Vec::from_iter(keys.iter().map(|key| (lead(&memory, key).unwrap(), key)));
    for (leader, key) in leaders.drain(2..) {
        finish(&memory, leader, key, 0);
    }
    let caller = Caller {
        runner: Runner::this_thread(),
        refresh: Some(7),
        patience: None,
    };
    let Role::Lead(refresher) = memory.join(slot(&keys[0]), caller) else {
        panic!("a refresh leads");
    };
    drop(memory.remove_results(FUNCTION, 7));
    assert_eq!(memory.bytes(), 0);
    assert!(!memory.is_current(&leaders[1].0));
    assert_eq!(finish(&memory, refresher, &keys[0], 1), Finished::Admitted);
}
