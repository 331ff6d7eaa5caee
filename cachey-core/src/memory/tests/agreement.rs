//! Random operations against a map. The map cannot know what the policy will evict, so it learns
//! that after each step, and checks that the evictions were the ones reported.

use std::collections::{BTreeMap, HashMap};

use super::*;

/// Far enough apart to reach each part of a set of counts.
const FUNCTIONS: [FunctionId; 3] = [FunctionId(0), FunctionId(33), FunctionId(200)];

type Name = (FunctionId, Vec<u8>);

struct Model {
    memory: Memory,
    /// Each value, with its cost and charge.
    entries: HashMap<Name, (Arc<u64>, u64, u64)>,
    tallies: BTreeMap<FunctionId, Tally>,
    /// Every value made, to see when it is dropped.
    values: Vec<std::sync::Weak<u64>>,
}

fn slot_of((function, arguments): &Name) -> Slot<'_> {
    Slot {
        function: *function,
        arguments,
    }
}

impl Model {
    fn tally(&mut self, function: FunctionId) -> &mut Tally {
        self.tallies.entry(function).or_default()
    }

    fn get(&mut self, name: &Name) {
        let expected = self.entries.get(name).cloned();
        let expected = expected.map(|(value, cost, _)| (value, cost));
        let found = self.memory.hit(slot_of(name));
        assert_eq!(found, expected);
        if let Some((_, cost)) = expected {
            self.tally(name.0).hits += 1;
            self.tally(name.0).time_saved += Duration::from_nanos(cost);
        } else {
            self.memory.count_miss(name.0);
            self.tally(name.0).misses += 1;
        }
    }

    fn insert(&mut self, name: Name, weight: Weight, record: Option<Arc<Record>>) {
        let value = Arc::new(self.values.len() as u64);
        self.values.push(Arc::downgrade(&value));
        let charge = charge(name.1.len(), weight.bytes.max(8), record.as_deref());
        self.entries.remove(&name);
        let had_room = self.bytes() + charge <= self.memory.budget();

        let (admitted, released) =
            (self.memory).insert(slot_of(&name), value.clone(), weight, record);
        assert!(admitted || !had_room, "rejected with room to spare");
        let reported = Vec::from_iter({ released }.departed(Departure::Evicted));
        let evicted = self.follow(reported);
        assert!(
            evicted == 0 || (admitted && !had_room),
            "a needless eviction"
        );
        if admitted {
            self.entries.insert(name, (value, weight.nanos, charge));
        } else {
            assert!(self.memory.find(slot_of(&name)).is_none());
            self.tally(name.0).rejections += 1;
        }
    }

    /// Forgets what was evicted, and returns how many entries that was.
    fn follow(&mut self, mut reported: Vec<(FunctionId, u64)>) -> usize {
        let gone = (self.entries).extract_if(|name, _| self.memory.find(slot_of(name)).is_none());
        let mut gone: Vec<_> = gone.map(|(name, (.., charge))| (name.0, charge)).collect();
        gone.sort_unstable();
        reported.sort_unstable();
        assert_eq!(gone, reported);
        for &(function, _) in &gone {
            self.tally(function).evictions += 1;
        }
        gone.len()
    }

    fn bytes(&self) -> u64 {
        self.entries.values().map(|(.., charge)| charge).sum()
    }

    fn step(&mut self, random: &mut fastrand::Rng, budget: u64) {
        let key = random.u8(..100);
        let function = FUNCTIONS[random.usize(..FUNCTIONS.len())];
        let name = (function, vec![key; 1 + usize::from(key % 40)]);
        match random.u32(..1000) {
            0..400 => self.get(&name),
            400..900 => {
                let bytes = random.u64(..1 << 16) >> random.u32(..16);
                let nanos = random.u64(..1 << 40) >> random.u32(..41);
                let expires = Clock::System.now().after(Duration::from_secs(86_400));
                let record = Some(Record::expiring(expires)).filter(|_| random.bool());
                self.insert(name, weight(bytes, nanos), record);
            }
            900..970 => {
                let was_there = self.entries.remove(&name).is_some();
                assert_eq!(self.memory.remove(slot_of(&name), true).0, was_there);
            }
            970..990 => {
                drop(self.memory.store(slot_of(&name), &mut Offer::default()));
                self.entries.remove(&name);
                self.tally(function).rejections += 1;
            }
            990..997 => {
                let reported = self
                    .memory
                    .resize(random.u64(..=2 * budget))
                    .departed(Departure::Evicted)
                    .collect();
                self.follow(reported);
            }
            997..999 => {
                let removed = self
                    .entries
                    .extract_if(|name, _| name.0 == function)
                    .count();
                assert_eq!(
                    self.memory.remove_functions(&|it| it == function, None).0,
                    removed as u64
                );
            }
            _ => {
                drop(self.memory.clear());
                self.entries.clear();
            }
        }
        assert_eq!(self.memory.bytes(), self.bytes());
        assert!(self.memory.bytes() <= self.memory.budget());
    }

    fn check_books(&self) {
        let mut expected = self.tallies.clone();
        for ((function, _), (.., charge)) in &self.entries {
            let tally = expected.entry(*function).or_default();
            tally.entries += 1;
            tally.bytes += charge;
        }
        assert_eq!(self.memory.sums(), Vec::from_iter(expected));
        let alive = self.values.iter().filter(|value| value.strong_count() > 0);
        assert_eq!(alive.count(), self.entries.len());
    }
}

#[test]
fn random_operations_agree_with_a_map_and_keep_to_the_budget() {
    let rankings = [
        Ranking::Learned,
        Ranking::HalfLife(1),
        Ranking::HalfLife(1000),
    ];
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let budget = [500, 5_000, 50_000, 500_000][seed as usize % 4];
        let mut model = Model {
            memory: Memory::ranked(budget, rankings[seed as usize % 3]),
            entries: HashMap::new(),
            tallies: BTreeMap::new(),
            values: Vec::new(),
        };
        println!("seed {seed}");
        for _ in 0..20 {
            (0..100).for_each(|_| model.step(&mut random, budget));
            model.check_books();
        }
    }
}

#[test]
fn every_key_is_found_as_the_table_grows_and_shrinks() {
    const KEYS: u64 = 30_000;
    let memory = learned(u64::MAX);
    for key in 0..KEYS {
        put(&memory, key, key, weight(8, 1));
    }
    for stride in [1, 2, 16, 1024] {
        for key in (0..KEYS).filter(|key| key % stride != 0) {
            drop(memory.remove(slot(&key.to_le_bytes()), true));
        }
        assert!((0..KEYS).all(|key| get(&memory, key) == (key % stride == 0).then_some(key)));
        // A page holds 64, and two become one once they hold 56.
        assert!(pages(&memory) <= 1 + KEYS / stride / 24, "{stride}");
    }
}

fn pages(memory: &Memory) -> u64 {
    let mut pages = 0;
    (memory.tables).for_each_page(&memory.visitor(), FUNCTION, |_| pages += 1);
    pages
}

#[test]
fn keys_chosen_to_collide_cannot_make_the_table_grow() {
    let memory = learned(u64::MAX);
    let hash = |key: &u64| memory.tables.seeds.hash(slot(&key.to_le_bytes())).place.0;
    let keys = Vec::from_iter((0..).filter(|key| hash(key) >> 52 == 0).take(100));
    let admitted = (keys.iter()).filter(|&&key| put(&memory, key, key, weight(8, 1)));
    assert_eq!(admitted.count(), 64);
    assert!(pages(&memory) <= 10);
    assert!((keys.iter().take(64)).all(|&key| get(&memory, key) == Some(key)));
}
