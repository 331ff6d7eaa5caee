use std::collections::HashMap;
use std::hash::BuildHasher;
use std::iter;
use std::rc::Rc;

use super::recency::{BUCKETS, Recency, bucket};
use super::*;

const RANKINGS: [Ranking; 2] = [Ranking::Learned, Ranking::HalfLife(1000)];
const MILLISECOND: u64 = 1_000_000;

struct Item {
    key: u64,
    usage: Usage,
    row: AtomicU32,
}

impl Resident for Rc<Item> {
    fn usage(&self) -> &Usage {
        &self.usage
    }

    fn row(&self) -> &AtomicU32 {
        &self.row
    }
}

/// The least that makes a cache of a policy.
struct Simulation {
    clock: Ticks,
    uses: Uses,
    policy: Policy<Rc<Item>>,
    items: HashMap<u64, Rc<Item>>,
    budget: u64,
}

fn hash(key: u64) -> u64 {
    foldhash::quality::FixedState::default().hash_one(key)
}

impl Simulation {
    fn new(ranking: Ranking, budget: u64) -> Self {
        let clock = Ticks::new(ranking);
        Self {
            policy: Policy::new(&clock),
            clock,
            uses: Uses::default(),
            items: HashMap::new(),
            budget,
        }
    }

    /// Whether it hit.
    fn request(&mut self, key: u64, bytes: u64, nanos: u64) -> bool {
        if let Some(item) = self.items.get(&key) {
            self.clock.note_hit(&item.usage, &self.uses);
            return true;
        }
        let usage = Usage::new(bytes, nanos);
        let stamp = (self.policy).note_miss(&self.clock, hash(key), None, iter::once(&self.uses));
        usage.set_stamp(stamp);
        let score = self.policy.score(&usage);
        assert!(score.is_finite() && score >= 0.0);
        let shortfall = (self.policy.bytes() + bytes).saturating_sub(self.budget);
        let mut victims = Vec::new();
        if !self.policy.take_victims(shortfall, score, &mut victims) {
            assert!(victims.is_empty());
            self.policy.remember(hash(key), stamp, Departure::Rejected);
            return false;
        }
        for victim in victims {
            assert!(self.policy.score(&victim.usage) <= score);
            self.items.remove(&victim.key);
            (self.policy).remember(hash(victim.key), victim.usage.stamp(), Departure::Evicted);
        }
        let row = AtomicU32::new(0);
        let item = Rc::new(Item { key, usage, row });
        self.items.insert(key, Rc::clone(&item));
        self.policy.add(item);
        false
    }

    fn resident(&self, keys: impl IntoIterator<Item = u64>) -> usize {
        (keys.into_iter().filter(|key| self.items.contains_key(key))).count()
    }

    fn score(&self, key: u64) -> f64 {
        self.policy.score(&self.items[&key].usage)
    }
}

#[test]
fn small_costly_entries_outlast_a_stream_of_large_cheap_ones() {
    for ranking in RANKINGS {
        let mut cache = Simulation::new(ranking, 100_000);
        (0..100).for_each(|key| _ = cache.request(key, 100, 1000 * MILLISECOND));
        (100..5000).for_each(|key| _ = cache.request(key, 1000, MILLISECOND));
        assert_eq!(cache.resident(0..100), 100, "{ranking:?}");
    }
}

#[test]
fn entries_in_use_outlast_a_scan() {
    for ranking in RANKINGS {
        let mut cache = Simulation::new(ranking, 200);
        let mut round = |round: u64| {
            (0..400).for_each(|key| _ = cache.request(1000 + round * 400 + key, 1, MILLISECOND));
            let hits = (0..300).filter(|key| cache.request(key % 100, 1, MILLISECOND));
            hits.count()
        };
        (0..20).for_each(|early| _ = round(early));
        assert!(round(20) >= 295, "{ranking:?}");
    }
}

#[test]
fn the_learned_ranking_keeps_part_of_a_loop_that_does_not_fit() {
    let mut cache = Simulation::new(Ranking::Learned, 500);
    let mut lap = || {
        (0..1000)
            .filter(|&key| cache.request(key, 1, MILLISECOND))
            .count()
    };
    (0..30).for_each(|_| _ = lap());
    // Least-recently-used would hit nothing, and the best possible is 500.
    assert!(lap() > 400);
}

#[test]
fn one_large_entry_is_found_among_many_small_ones() {
    for ranking in RANKINGS {
        let mut cache = Simulation::new(ranking, 20_000);
        (1..=10_000).for_each(|key| _ = cache.request(key, 1, MILLISECOND));
        cache.request(0, 10_000, MILLISECOND);
        cache.policy.shortlist.clear();
        cache.request(10_001, 1, MILLISECOND);
        assert_eq!((cache.resident([0]), cache.items.len()), (0, 10_001));
    }
}

#[test]
fn a_newcomer_that_loses_to_one_of_its_victims_evicts_nothing() {
    for ranking in RANKINGS {
        let mut cache = Simulation::new(ranking, 200);
        (0..100).for_each(|key| _ = cache.request(key, 1, 1));
        (100..200).for_each(|key| _ = cache.request(key, 1, 1000 * MILLISECOND));
        cache.request(200, 150, MILLISECOND);
        assert_eq!((cache.resident(0..200), cache.policy.bytes()), (200, 200));
    }
}

#[test]
fn small_victims_are_spared_when_a_large_one_is_enough() {
    let mut cache = Simulation::new(Ranking::Learned, 110);
    cache.request(0, 10, 1);
    cache.request(1, 100, MILLISECOND);
    cache.request(2, 100, 1000 * MILLISECOND);
    assert_eq!((cache.resident([0, 2]), cache.resident([1])), (2, 0));
}

#[test]
fn a_rejected_key_earns_its_place_by_coming_back() {
    for ranking in RANKINGS {
        let mut cache = Simulation::new(ranking, 1);
        cache.request(0, 1, 3 * MILLISECOND);
        let misses = (0..20)
            .take_while(|_| !cache.request(1, 1, MILLISECOND))
            .count();
        assert!((2..10).contains(&misses), "{ranking:?}: {misses}");
    }
}

#[test]
fn a_half_life_scores_by_the_stated_formula() {
    let mut cache = Simulation::new(Ranking::HalfLife(10), u64::MAX);
    let mut sums = [0.0; 3];
    let mut random = fastrand::Rng::with_seed(1);
    for access in 1..200 {
        let key = random.usize(..3);
        let (bytes, nanos) = [(1001, 5_000_001), (33, 70_001), (501, 901)][key];
        cache.request(key as u64, bytes, nanos);
        sums[key] += nanos as f64 / bytes as f64 * (1.0 + 2_f64.ln() / 10.0).powi(access);
    }
    for key in 1..3 {
        let expected = (sums[key] / sums[0]).log2();
        assert!((cache.score(key as u64) - cache.score(0) - expected).abs() < 1e-9);
    }
}

#[test]
fn extreme_costs_and_half_lives_give_finite_scores() {
    for half_life in [0, 1, u64::MAX] {
        let mut cache = Simulation::new(Ranking::HalfLife(half_life), 1 << 62);
        for access in 0..5000 {
            let bytes = [1, 1 << 61, 1 << 62][access % 3];
            cache.request(access as u64 % 11, bytes, [0, u64::MAX][access % 2]);
        }
        assert!(cache.items.keys().all(|&key| cache.score(key).is_finite()));
    }
}

#[test]
fn an_entry_that_is_idle_long_enough_is_worth_nothing() {
    let mut cache = Simulation::new(Ranking::Learned, 1);
    cache.request(0, 1, u64::MAX);
    cache.request(1, 1, 0);
    assert_eq!(cache.resident([0]), 1);
    let last = 0_u32.wrapping_sub(3_000_000);
    cache.items[&0]
        .usage
        .set_stamp(Recency { last, uses: 20.0 }.into());
    cache.request(1, 1, 0);
    assert_eq!(cache.resident([0]), 0);
}

#[test]
fn ages_stay_in_misses_when_ticks_grow_longer() {
    let mut cache = Simulation::new(Ranking::Learned, u64::MAX);
    (0..20_000).for_each(|key| _ = cache.request(key, 1, 1));
    let last = |key| Recency::from(cache.items[&key].usage.stamp()).last;
    assert_eq!(last(19_999) - last(0), 19_999);
}

#[test]
fn classes_and_buckets_have_the_stated_bounds() {
    let class = |uses| Recency { last: 0, uses }.class();
    let uses = [1.0, 1.01, 2.0, 2.01, 4.0, 8.0, 16.0, 16.01, 20.0];
    assert_eq!(uses.map(class), [0, 1, 1, 2, 2, 3, 4, 5, 5]);
    assert_eq!(
        [0, 1, 2, 3, 1023, u32::MAX].map(bucket),
        [0, 2, 3, 4, 20, BUCKETS - 1]
    );
}

#[test]
fn a_remembered_history_keeps_its_score() {
    for ranking in [
        Ranking::Learned,
        Ranking::HalfLife(1),
        Ranking::HalfLife(1000),
    ] {
        let mut cache = Simulation::new(ranking, u64::MAX);
        let mut random = fastrand::Rng::with_seed(2);
        (0..5000).for_each(|_| _ = cache.request(random.u64(..4096) >> random.u32(..12), 1, 1));
        for (&key, item) in &cache.items {
            let before = cache.score(key);
            cache
                .policy
                .remember(hash(key), item.usage.stamp(), Departure::Evicted);
            let history = cache.policy.ghosts.recall(hash(key)).unwrap();
            item.usage.set_stamp(cache.policy.scorer.restore(history));
            assert!(
                (cache.score(key) - before).abs() <= before * 1e-4,
                "{ranking:?}"
            );
        }
    }
}

#[test]
fn remembered_keys_grow_and_shrink_with_the_residents() {
    let mut cache = Simulation::new(Ranking::Learned, 5000);
    (0..50_000).for_each(|key| _ = cache.request(key, 1, MILLISECOND));
    assert!((7500..=12_800).contains(&cache.policy.ghosts.capacity()));
    cache.policy.take_where(|_| true);
    cache.policy.trim();
    assert_eq!(cache.policy.ghosts.capacity(), 256);
}
