//! The memory tier alone, and with it every `unsafe` block.

use std::sync::Arc;
use std::time::Duration;

use super::{explore, together};
use crate::key::{FunctionId, Slot};
use crate::memory::{Kept, Memory, Weight};
use crate::policy::Ranking;
use crate::sync::thread;

/// A value that checks that it is not dropped while it is being cloned.
struct Witness {
    key: u8,
    version: u8,
    /// Shared only by stored values and the scenario, which counts them by it.
    _stored: Option<Arc<()>>,
}

impl Clone for Witness {
    fn clone(&self) -> Self {
        let read = || std::hint::black_box((self.key, self.version));
        let (key, version) = read();
        thread::sleep(Duration::ZERO);
        assert_eq!(read(), (key, version), "freed during a clone");
        Self {
            key,
            version,
            _stored: None,
        }
    }
}

struct Scene {
    memory: Memory,
    stored: Arc<()>,
}

fn slot(key: &u8) -> Slot<'_> {
    Slot {
        function: FunctionId(0),
        arguments: std::slice::from_ref(key),
    }
}

impl Scene {
    fn new(entries: u64) -> Self {
        Self {
            memory: Memory::ranked(entries * 1200, Ranking::Learned),
            stored: Arc::new(()),
        }
    }

    /// Higher keys are worth more.
    fn put(&self, key: u8, version: u8) -> bool {
        let stored = Some(Arc::clone(&self.stored));
        let worth = Weight {
            bytes: 1000,
            nanos: 1000 << key,
        };
        let value = Witness {
            key,
            version,
            _stored: stored,
        };
        self.memory.insert(slot(&key), value, worth, None).0
    }

    /// The version found.
    fn get(&self, key: u8) -> Option<u8> {
        let (value, _) = self.memory.hit::<Witness>(slot(&key))?;
        assert_eq!(value.key, key);
        Some(value.version)
    }

    fn hits(&self, keys: &[u8]) -> u64 {
        keys.iter().filter_map(|&key| self.get(key)).count() as u64
    }

    /// With every thread finished, nothing that left the cache is still alive.
    fn check_books(&self, hits: u64) {
        let (_, tally) = self.memory.sums().remove(0);
        assert_eq!(tally.hits, hits);
        assert_eq!(tally.entries + 1, Arc::strong_count(&self.stored) as u64);
        assert_eq!(tally.bytes, self.memory.bytes());
        assert!(tally.bytes <= self.memory.budget());
    }
}

#[test]
fn readers_of_a_key_being_replaced_always_find_it_and_never_go_back() {
    explore(1500, || {
        let scene = Scene::new(1);
        scene.put(0, 0);
        let read = || {
            let (first, second) = (scene.get(0).unwrap(), scene.get(0).unwrap());
            assert!(first <= second && second <= 2);
        };
        let write = || (1..=2).for_each(|version| assert!(scene.put(0, version)));
        together([&read, &read, &write]);
        scene.check_books(4);
    });
}

#[test]
fn eviction_and_clearing_free_nothing_in_use_and_everything_else() {
    explore(1500, || {
        let scene = Scene::new(2);
        scene.put(0, 0);
        scene.put(1, 0);
        let read = || scene.hits(&[0, 1, 5]);
        let evict = || {
            scene.put(5, 0);
            scene.put(9, 0);
            0
        };
        let clear = || {
            drop(scene.memory.remove(slot(&1), true));
            assert!(scene.memory.find(slot(&1)).is_none());
            drop(scene.memory.clear());
            scene.hits(&[9])
        };
        scene.check_books(together([&read, &read, &evict, &clear]).iter().sum());
    });
}

#[test]
fn a_resident_key_is_found_while_pages_split_join_and_are_freed() {
    explore(400, || {
        let scene = Scene::new(100);
        (0..8).for_each(|key| _ = scene.put(key, 0));
        let read = || (0..4).for_each(|_| assert_eq!(scene.hits(&[0, 1, 2]), 3));
        let churn = || {
            (8..26).for_each(|key| _ = scene.put(key, 0));
            (3..26).for_each(|key| drop(scene.memory.remove(slot(&key), true)));
        };
        together([&read, &read, &churn]);
        scene.check_books(24);
    });
}

#[test]
fn more_readers_than_hazards_lose_no_count() {
    explore(300, || {
        let scene = Scene::new(1);
        scene.put(0, 0);
        let read = || {
            assert_eq!(scene.hits(&[0, 0]), 2);
            scene.memory.count_hit(FunctionId(0), 0);
        };
        let write = || assert!(scene.put(0, 1));
        let mut jobs: [&(dyn Fn() + Sync); 12] = [&read; 12];
        jobs[6] = &write;
        together(jobs);
        scene.check_books(33);
    });
}

#[test]
fn writers_share_one_budget_with_each_other_and_with_a_resize() {
    explore(1000, || {
        let scene = Scene::new(3);
        (0..3).for_each(|key| _ = scene.put(key, 0));
        let budget = scene.memory.budget();
        let write = |key| {
            scene.put(key, 0);
            scene.put(1, 1);
            assert!(scene.memory.bytes() <= budget);
        };
        let shrink = || {
            drop(scene.memory.resize(budget / 2));
            assert!(scene.memory.bytes() <= budget / 2);
        };
        together([&|| write(5), &|| write(6), &shrink]);
        scene.check_books(0);
    });
}

/// The allocator hands a freed page out again, to another function.
#[test]
fn a_page_that_is_reused_gives_no_other_functions_number() {
    explore(1000, || {
        let memory = Memory::ranked(1 << 20, Ranking::Learned);
        let slot = |function| Slot {
            function: FunctionId(function),
            arguments: &[1; 8],
        };
        let put = |function| {
            drop(memory.insert(
                slot(function),
                function,
                Weight { bytes: 4, nanos: 1 },
                None,
            ))
        };
        put(0);
        let read = || {
            for function in [0, 1, 0] {
                let found = memory.hit::<u32>(slot(function));
                assert!(found.is_none_or(|(value, _)| value == function));
            }
        };
        let reuse = || {
            for function in 0..3 {
                drop(memory.remove_functions(&|it| it == FunctionId(function % 2), None));
                put(1 - function % 2);
            }
        };
        together([&read, &read, &reuse]);
    });
}

#[test]
fn writers_keep_a_function_to_its_most_entries() {
    explore(500, || {
        let scene = Scene::new(100);
        let write = |first: u8| {
            for key in first..first + 3 {
                let kept = Kept::new(&[key], key, Weight { bytes: 1, nanos: 1 }, None);
                assert!(scene.memory.insert_among(slot(&key), kept, Some(2)).0);
                assert!(scene.memory.sums()[0].1.entries <= 2);
            }
        };
        together([&|| write(0), &|| write(10), &|| write(20)]);
    });
}
