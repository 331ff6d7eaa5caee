//! Placeholders.

use super::*;
use crate::flight::{Ending, Flight, Leader, Patience, Runner};

/// Also says whether the key had a result.
fn claim(memory: &Memory, key: &[u8], refresh: Option<u64>) -> Option<(Leader, bool)> {
    match memory.claim(slot(key), Runner::this_thread(), refresh) {
        Claimed::Led { leader, has_result } => Some((leader, has_result)),
        Claimed::Taken(_) => None,
    }
}

fn lead(memory: &Memory, key: &[u8]) -> Option<Leader> {
    Some(claim(memory, key, None)?.0)
}

fn finish(memory: &Memory, leader: Leader, key: &[u8], value: u64) -> Finished {
    let offer = &mut Offer {
        kept: Some(Kept::new(key, value, weight(8, 1), None)),
        leader: Some(&leader),
        ..Offer::default()
    };
    memory.store(slot(key), offer).0
}

fn value(memory: &Memory, key: &[u8]) -> Option<u64> {
    memory.find(slot(key))?.cloned()
}

const KEYS: [&[u8]; 2] = [&[1; 8], &[1; 40]];

#[test]
fn a_run_that_was_called_off_cannot_fill_its_successors_cell() {
    let call_offs: [fn(&Memory, &[u8]); 3] = [
        |memory, key| drop(memory.remove(slot(key), true)),
        |memory, _| drop(memory.remove_functions(&|it| it == FUNCTION, None)),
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
        let (failing, has_result) = claim(&memory, key, None).unwrap();
        assert!(has_result && memory.is_running(slot(key)));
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
    let leaders = Vec::from_iter(keys.iter().map(|key| claim(&memory, key, None).unwrap()));
    for (at, (key, (leader, has_result))) in keys.iter().zip(leaders).enumerate() {
        assert!(!has_result);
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
    let (refresher, _) = claim(&memory, &keys[0], Some(7)).unwrap();
    drop(memory.remove_functions(&|it| it == FUNCTION, Some(7)));
    assert_eq!(memory.bytes(), 0);
    assert!(!memory.is_current(&leaders[1].0));
    assert_eq!(finish(&memory, refresher, &keys[0], 1), Finished::Admitted);
}

#[test]
fn a_caller_that_falls_back_on_a_stale_value_does_not_end_a_refresh() {
    let (memory, key) = (learned(1 << 20), KEYS[0]);
    let (refresher, _) = claim(&memory, key, Some(7)).unwrap();
    let (ticket, patience) = (refresher.ticket, Some(Patience::Exactly(Duration::ZERO)));
    let future = Runner::Future(Arc::default());
    let admit = |it: &mut Flight| it.admit(ticket, &future, None, patience);
    let overtaker = memory.with_flight(ticket, admit).flatten().unwrap();
    memory.with_flight(ticket, |it| it.dismiss(&overtaker));
    assert_eq!(finish(&memory, refresher, key, 1), Finished::Admitted);
}
