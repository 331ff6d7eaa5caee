mod agreement;
mod claims;
mod ranking;
mod threads;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::counts::Tally;
use super::entry::ENTRY_BYTES;
use super::kept::charge;
use super::*;
use crate::clock::Clock;
use crate::key::{FunctionId, Slot};
use crate::policy::{Departure, Ranking};
use crate::record::Record;

const FUNCTION: FunctionId = FunctionId(0);

fn slot(arguments: &[u8]) -> Slot<'_> {
    Slot {
        function: FUNCTION,
        arguments,
    }
}

fn weight(bytes: u64, nanos: u64) -> Weight {
    Weight { bytes, nanos }
}

fn learned(budget: u64) -> Memory {
    Memory::ranked(budget, Ranking::Learned)
}

fn put<V: Send + Sync + 'static>(memory: &Memory, key: u64, value: V, weight: Weight) -> bool {
    memory
        .insert(slot(&key.to_le_bytes()), value, weight, None)
        .0
}

fn get<V: Clone + 'static>(memory: &Memory, key: u64) -> Option<V> {
    Some(memory.hit(slot(&key.to_le_bytes()))?.0)
}

fn tally(memory: &Memory) -> Tally {
    let tally = memory.sums().pop().map(|(_, tally)| tally);
    tally.unwrap_or_default()
}

/// Runs a closure when it is cloned or dropped.
struct Hooked {
    on_clone: Arc<dyn Fn() + Send + Sync>,
    on_drop: Option<Box<dyn Fn() + Send + Sync>>,
}

impl Hooked {
    fn new(
        on_clone: impl Fn() + Send + Sync + 'static,
        on_drop: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self {
            on_clone: Arc::new(on_clone),
            on_drop: Some(Box::new(on_drop)),
        }
    }
}

impl Clone for Hooked {
    /// The copy does nothing when dropped.
    fn clone(&self) -> Self {
        (self.on_clone)();
        Self {
            on_clone: Arc::clone(&self.on_clone),
            on_drop: None,
        }
    }
}

impl Drop for Hooked {
    fn drop(&mut self) {
        self.on_drop.iter().for_each(|on_drop| on_drop());
    }
}

/// A count, and a closure that adds to it.
fn counter() -> (Arc<AtomicUsize>, impl Fn() + Clone + Send + Sync) {
    let count = Arc::new(AtomicUsize::new(0));
    let shared = Arc::clone(&count);
    (count, move || _ = shared.fetch_add(1, SeqCst))
}

#[test]
fn a_value_of_another_type_is_a_miss() {
    let memory = learned(1 << 20);
    put(&memory, 1, 7_u64, weight(8, 1));
    assert_eq!(get::<i64>(&memory, 1), None);
    assert_eq!(get::<u64>(&memory, 1), Some(7));
    assert_eq!(tally(&memory).hits, 1);
}

#[test]
fn values_of_any_alignment_follow_keys_of_any_length() {
    #[derive(Clone, Debug, PartialEq)]
    #[repr(align(256))]
    struct Wide(u8);

    fn check<V: Clone + PartialEq + Send + Sync + 'static>(make: fn(u8) -> V) {
        let memory = learned(1 << 20);
        let keys = || (0..=255).map(|len| (len, vec![0; len.into()]));
        for (len, key) in keys() {
            assert!(memory.insert(slot(&key), make(len), weight(0, 1), None).0);
        }
        assert!(keys().all(
            |(len, key)| memory.find(slot(&key)).and_then(|it| it.cloned()) == Some(make(len))
        ));
        assert!(memory.bytes() > 256 * size_of::<V>() as u64);
    }
    check(|_| ());
    check(|len| len);
    check(u128::from);
    check(Wide);
    check(|len| len.to_string());
}

#[test]
fn a_small_entry_is_charged_96_bytes() {
    let memory = learned(96);
    assert!(memory.insert(slot(&[0; 16]), 1_u64, weight(8, 1), None).0);
    assert_eq!(memory.bytes(), 96);
}

#[test]
fn numbers_come_back_bit_for_bit_and_only_as_their_own_type() {
    let memory = learned(1 << 20);
    macro_rules! check {
        ($($type:ty),*) => {$(
            for value in [<$type>::MIN, <$type>::MAX] {
                put(&memory, 1, value, weight(size_of::<$type>() as u64, 1));
                assert_eq!((get(&memory, 1), memory.bytes()), (Some(value), ENTRY_BYTES));
                assert_eq!(get::<bool>(&memory, 1), None);
            }
        )*};
    }
    check!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);
    let nan = f32::from_bits(0xffc0_1234);
    put(&memory, 1, nan, weight(4, 1));
    assert_eq!(get(&memory, 1).map(f32::to_bits), Some(nan.to_bits()));
}

#[test]
fn keys_that_differ_in_one_byte_or_in_length_are_apart() {
    let memory = learned(1 << 20);
    let keys = (0..=40).flat_map(|len| {
        (0..=len).map(move |set| Vec::from_iter((0..len).map(|at| u8::from(at == set))))
    });
    let keys: Vec<_> = keys.enumerate().collect();
    for (value, key) in &keys {
        assert!(memory.insert(slot(key), *value, weight(8, 1), None).0);
    }
    for (value, key) in &keys {
        assert_eq!(memory.hit(slot(key)).map(|found| found.0), Some(*value));
    }
}

#[test]
fn a_number_and_a_box_replace_each_other() {
    let memory = learned(1 << 20);
    for _ in 0..2 {
        put(&memory, 1, 7_u64, weight(8, 1));
        assert_eq!(
            (get(&memory, 1), get::<&str>(&memory, 1)),
            (Some(7_u64), None)
        );
        put(&memory, 1, "seven", weight(16, 1));
        assert_eq!(
            (get::<u64>(&memory, 1), get(&memory, 1)),
            (None, Some("seven"))
        );
        assert_eq!(tally(&memory).entries, 1);
    }
}

#[test]
fn entries_that_leave_after_their_expiry_are_counted() {
    let memory = learned(1 << 20);
    let expired = |key: &[u8]| {
        memory
            .insert(
                slot(key),
                (),
                weight(0, 1),
                Some(Record::expiring(Clock::System.now())),
            )
            .1
    };
    assert_eq!(expired(b"one").departed(Departure::Expired).count(), 0);
    let gone = Vec::from_iter(expired(b"two").departed(Departure::Expired));
    assert!(matches!(gone[..], [(FUNCTION, _)]));
    assert!(!memory.remove(slot(b"two"), true).0);
    let tally = tally(&memory);
    assert_eq!(
        (tally.expirations, tally.evictions, tally.entries),
        (2, 0, 0)
    );
}

#[test]
fn sizes_near_the_largest_integer_do_not_overflow() {
    let memory = learned(u64::MAX);
    assert!(!put(&memory, 0, 0_u8, weight(u64::MAX, 1)));
    for key in 1..100 {
        assert!(put(&memory, key, 0_u8, weight(u64::MAX / 2, key << 50)));
    }
    assert_eq!(tally(&memory).entries, 1);
}

#[test]
fn time_saved_is_exact_past_64_bits_of_nanoseconds() {
    let memory = learned(1 << 20);
    let cost = u64::MAX / 3 + 12_345;
    put(&memory, 1, (), weight(0, cost));
    (0..10).for_each(|_| get::<()>(&memory, 1).unwrap());
    assert_eq!(tally(&memory).time_saved, Duration::from_nanos(cost) * 10);
}

#[test]
fn an_absence_is_explained() {
    let expired = Some(Record::expiring(Clock::System.now()));
    // Room for any one of these entries, and no two.
    let bytes = charge(8, 0, expired.as_deref()) - charge(8, 0, None);
    let memory = learned(charge(8, bytes, None));
    let why = |key: u64| memory.absence(slot(&key.to_le_bytes()));
    assert!(
        memory
            .insert(slot(&1_u64.to_le_bytes()), (), weight(0, 1), expired)
            .0
    );
    assert_eq!([why(1), why(2)], [Some(Departure::Expired), None]);
    put(&memory, 2, (), weight(bytes, 1_000));
    put(&memory, 3, (), weight(bytes, 1_000_000));
    put(&memory, 4, (), weight(bytes, 1));
    let expected = [Departure::Expired, Departure::Evicted, Departure::Rejected].map(Some);
    assert_eq!([why(1), why(2), why(4)], expected);
}

#[test]
fn values_are_dropped_by_whoever_drops_released() {
    let (drops, count_drop) = counter();
    let memory = learned(300);
    put(&memory, 1, Hooked::new(|| (), count_drop), weight(100, 1));
    let charge = memory.bytes();
    let (admitted, released) = memory.insert(slot(b"other"), (), weight(100, 1_000_000), None);
    assert!(admitted);
    assert_eq!(
        released.departed(Departure::Evicted).collect::<Vec<_>>(),
        [(FUNCTION, charge)]
    );
    assert_eq!(drops.load(SeqCst), 0);
    drop(released);
    assert_eq!(drops.load(SeqCst), 1);
}

#[test]
fn panicking_destructors_all_run_and_fail_nobody() {
    let (drops, count_drop) = counter();
    let memory = learned(1 << 20);
    for key in 0..3 {
        let count_drop = count_drop.clone();
        let explode = move || {
            count_drop();
            panic!("in drop");
        };
        put(&memory, key, Hooked::new(|| (), explode), weight(0, 1));
    }
    drop(memory);
    assert_eq!(drops.load(SeqCst), 3);
}

#[test]
fn a_panicking_clone_is_no_hit_and_pins_nothing() {
    let (drops, count_drop) = counter();
    let memory = learned(1 << 20);
    put(
        &memory,
        1,
        Hooked::new(|| panic!("in clone"), count_drop),
        weight(0, 1),
    );
    let read = std::panic::AssertUnwindSafe(|| get::<Hooked>(&memory, 1));
    assert!(std::panic::catch_unwind(read).is_err());
    drop(memory.clear());
    assert_eq!((drops.load(SeqCst), tally(&memory).hits), (1, 0));
}

#[test]
fn a_value_that_removes_itself_while_cloned_lasts_until_the_clone_ends() {
    let (drops, count_drop) = counter();
    let memory = Arc::new(learned(1 << 20));
    let (inner, drops_inside) = (Arc::clone(&memory), Arc::clone(&drops));
    let on_clone = move || {
        assert_eq!(get(&inner, 2), Some(2_u8));
        drop(inner.clear());
        assert_eq!(drops_inside.load(SeqCst), 0);
    };
    put(&memory, 1, Hooked::new(on_clone, count_drop), weight(0, 1));
    put(&memory, 2, 2_u8, weight(0, 1));
    assert!(get::<Hooked>(&memory, 1).is_some());
    assert_eq!((drops.load(SeqCst), tally(&memory).hits), (1, 2));
}

#[test]
fn a_result_that_was_found_outlasts_its_entry() {
    let (drops, count_drop) = counter();
    let memory = learned(1 << 20);
    put(&memory, 1, Hooked::new(|| (), count_drop), weight(0, 1));
    let kept = memory.find(slot(&1_u64.to_le_bytes())).unwrap();
    drop(memory);
    assert!(kept.cloned::<Hooked>().is_some() && kept.cloned::<u64>().is_none());
    assert_eq!(drops.load(SeqCst), 0);
    drop(kept);
    assert_eq!(drops.load(SeqCst), 1);
}

#[test]
fn keys_with_one_handle_are_apart() {
    let memory = learned(1 << 20);
    let mut seen = std::collections::HashMap::new();
    let mut keys = (0_u64..).map(|key| {
        (
            key,
            memory.tables.seeds.hash(slot(&key.to_le_bytes())).place,
        )
    });
    let pair = keys
        .find_map(|(key, place)| Some([seen.insert(place.0, key)?, key]))
        .unwrap();
    (pair.iter()).for_each(|&key| _ = put(&memory, key, key.to_string(), weight(0, 1)));
    assert_eq!(
        pair.map(|key| get(&memory, key)),
        pair.map(|key| Some(key.to_string()))
    );
}

#[test]
fn lookups_nest_through_clone_to_any_depth() {
    let memory = Arc::new(learned(1 << 20));
    for key in 0..100 {
        let inner = Arc::downgrade(&memory);
        let read_next = move || drop(get::<Hooked>(&inner.upgrade().unwrap(), key + 1));
        put(&memory, key, Hooked::new(read_next, || ()), weight(0, 1));
    }
    assert!(get::<Hooked>(&memory, 0).is_some());
    assert_eq!(tally(&memory).hits, 100);
}
