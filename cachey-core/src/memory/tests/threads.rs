//! With real threads. The model tests explore the orders that these meet only by luck.

use std::cell::RefCell;
use std::sync::Barrier;
use std::thread;

use super::*;

#[test]
fn readers_and_writers_see_right_values_and_lose_no_count() {
    const THREADS: u64 = 6;
    let memory = learned(200_000);
    let alive = Arc::new(());
    let work = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut hits = 0;
        for _ in 0..30_000 {
            let key = random.u64(..4096) >> random.u32(..12);
            match random.u32(..5000) {
                0 => drop(memory.clear()),
                1..5 => drop(memory.resize(random.u64(..400_000))),
                5..300 => drop(memory.remove(slot(&key.to_le_bytes()), true)),
                300..2000 => {
                    let value = (vec![key; 20], Arc::clone(&alive));
                    put(&memory, key, value, weight(200, random.u64(..10_000)));
                }
                _ => {
                    if let Some((keys, _)) = get::<(Vec<u64>, Arc<()>)>(&memory, key) {
                        assert_eq!(keys, [key; 20]);
                        hits += 1;
                    }
                }
            }
        }
        hits
    };
    let hits: u64 = thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS)
            .map(|seed| scope.spawn(move || work(seed)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    assert!(hits > 0);
    assert_eq!(tally(&memory).hits, hits);
    assert!(memory.bytes() <= memory.budget());
    drop(memory.clear());
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn a_stalled_clone_pins_only_its_own_value_and_blocks_nobody() {
    let (drops, count_drop) = counter();
    let memory = learned(1 << 20);
    let meeting = Arc::new(Barrier::new(2));
    let inside = Arc::clone(&meeting);
    let stall = move || (0..2).for_each(|_| _ = inside.wait());
    put(
        &memory,
        1,
        Hooked::new(stall, count_drop.clone()),
        weight(0, 1),
    );
    let dropped_meanwhile = thread::scope(|scope| {
        scope.spawn(|| get::<Hooked>(&memory, 1).is_some());
        meeting.wait();
        for _ in 0..100 {
            put(
                &memory,
                1,
                Hooked::new(|| (), count_drop.clone()),
                weight(0, 1),
            );
        }
        drop(memory.clear());
        let dropped = drops.load(SeqCst);
        meeting.wait();
        dropped
    });
    assert_eq!((dropped_meanwhile, drops.load(SeqCst)), (100, 101));
}

#[test]
fn short_lived_threads_are_counted_and_leave_nothing_behind() {
    thread_local! {
        static LAST_WORDS: RefCell<Option<Hooked>> = const { RefCell::new(None) };
    }
    let memory = Arc::new(learned(1 << 20));
    put(&memory, 1, (), weight(0, 5));
    for _ in 0..100 {
        let memory = Arc::clone(&memory);
        let hit = move || get::<()>(&memory, 1).unwrap();
        let thread = thread::spawn(move || {
            LAST_WORDS.set(Some(Hooked::new(|| (), hit.clone())));
            hit();
        });
        thread.join().unwrap();
    }
    let tally = tally(&memory);
    assert_eq!((tally.hits, tally.time_saved.as_nanos()), (200, 1000));
    // Other tests' threads come and go too, and move these from seat to seat.
    assert!(memory.tables.visitors.iter().count() <= 50);
}

#[test]
fn more_readers_than_hazards_keep_a_value_alive() {
    const THREADS: usize = 200;
    let memory = learned(1 << 20);
    let (drops, count_drop) = counter();
    let meeting = Arc::new(Barrier::new(THREADS + 1));
    let (inside, drops_inside) = (Arc::clone(&meeting), Arc::clone(&drops));
    let meet = move || {
        (0..2).for_each(|_| _ = inside.wait());
        assert_eq!(drops_inside.load(SeqCst), 0);
    };
    put(&memory, 1, Hooked::new(meet, count_drop), weight(0, 1));
    thread::scope(|scope| {
        for _ in 0..THREADS {
            let reader = thread::Builder::new().stack_size(128 << 10);
            (reader.spawn_scoped(scope, || get::<Hooked>(&memory, 1).is_some())).unwrap();
        }
        meeting.wait();
        drop(memory.clear());
        meeting.wait();
    });
    assert_eq!(drops.load(SeqCst), 1);
    assert_eq!(tally(&memory).hits, THREADS as u64);
}

#[test]
fn numbers_are_never_torn_and_the_budget_is_never_passed() {
    race_numbers(200, |value| value);
    // These are many and cheap, so they evict their neighbours.
    race_numbers(1200, |value| value % 997);
}

fn race_numbers(entries: u64, nanos_of: fn(u64) -> u64) {
    let budget = entries * ENTRY_BYTES;
    let memory = learned(budget);
    let work = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..10_000 {
            let (key, version) = (random.u64(..2 * entries), random.u64(..1000));
            match memory.hit::<u64>(slot(&key.to_le_bytes())) {
                Some((value, cost)) if version > 100 => {
                    assert_eq!((value / 1000, nanos_of(value)), (key, cost));
                }
                _ => {
                    let value = key * 1000 + version;
                    put(&memory, key, value, weight(8, nanos_of(value)));
                }
            }
            assert!(memory.bytes() <= budget);
        }
    };
    thread::scope(|scope| (0..4).for_each(|seed| _ = scope.spawn(move || work(seed))));
    assert_eq!(tally(&memory).entries * ENTRY_BYTES, memory.bytes());
}

#[test]
fn resident_keys_are_found_while_pages_split_join_and_are_freed() {
    let memory = learned(u64::MAX);
    (0..50).for_each(|key| _ = put(&memory, key, key, weight(8, 1)));
    let churn = |first: u64| {
        for _ in 0..5 {
            (first..first + 3000).for_each(|key| _ = put(&memory, key, key, weight(8, 1)));
            (first..first + 3000)
                .for_each(|key| assert!(memory.remove(slot(&key.to_le_bytes()), true).0));
        }
    };
    thread::scope(|scope| {
        let writers = [1000, 10_000].map(|first| scope.spawn(move || churn(first)));
        while !writers.iter().all(|writer| writer.is_finished()) {
            assert!((0..50).all(|key| get(&memory, key) == Some(key)));
        }
    });
    assert_eq!(tally(&memory).entries, 50);
}
