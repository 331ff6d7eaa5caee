//! What the policy keeps.

use super::*;
use crate::memory::entry::Handle;
use crate::policy::{Ghosts, Usage};

const RANKINGS: [Ranking; 2] = [Ranking::Learned, Ranking::HalfLife(1000)];
const MILLISECOND: u64 = 1_000_000;
/// Results that cost so many nanoseconds evict their neighbours.
const CHEAP: u64 = 100;
/// Sizes are in these units, each of which is more than an entry's overhead.
const UNIT: u64 = 201;

struct Simulation(Memory);

impl Simulation {
    fn new(ranking: Ranking, units: u64) -> Self {
        Self(Memory::ranked(units.saturating_mul(UNIT), ranking))
    }

    /// Whether it hit.
    fn request(&mut self, key: u64, units: u64, nanos: u64) -> bool {
        let hit = get::<()>(&self.0, key).is_some();
        if !hit {
            let overhead = charge(8, 0, None);
            put(&self.0, key, (), weight(units * UNIT - overhead, nanos));
        }
        hit
    }

    fn usage(&self, key: u64) -> Option<Usage> {
        let (key, tables) = (key.to_le_bytes(), &self.0.tables);
        let key = tables.seeds.hash(slot(&key));
        let page = tables.lock(&self.0.visitor(), key.place);
        Some(page.entry(key.cells(&page).0?).usage())
    }

    fn resident(&self, keys: impl IntoIterator<Item = u64>) -> usize {
        keys.into_iter().filter_map(|key| self.usage(key)).count()
    }

    fn score(&self, key: u64) -> f64 {
        (self.0.policy).score(&self.usage(key).unwrap(), self.0.policy.now(0))
    }

    fn ghost_capacity(&self) -> usize {
        let bytes =
            |hash| (self.0).with_ghosts(&self.0.visitor(), Handle(hash), |it| Some(it.bytes()));
        Ghosts::every_part().filter_map(bytes).sum::<usize>() / 8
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
        cache.0.visitor().local.sampler.lock().shortlist = Default::default();
        cache.request(10_001, 1, MILLISECOND);
        assert_eq!((cache.resident([0]), tally(&cache.0).entries), (0, 10_001));
    }
}

#[test]
fn cheap_entries_in_use_outlast_a_cheap_scan() {
    for ranking in RANKINGS {
        let mut cache = Simulation::new(ranking, 2000);
        let mut round = |round: u64| {
            (0..1000).for_each(|key| _ = cache.request(1000 + round * 1000 + key, 1, CHEAP));
            (0..300).filter(|&key| cache.request(key, 1, CHEAP)).count()
        };
        (0..20).for_each(|early| _ = round(early));
        let hits = round(20);
        assert!(hits >= 270, "{ranking:?}: {hits}");
    }
}

#[test]
fn among_cheap_newcomers_a_costly_one_still_takes_a_cheap_ones_place() {
    let mut cache = Simulation::new(Ranking::Learned, 2000);
    (0..1000).for_each(|key| _ = cache.request(key, 1, MILLISECOND));
    for costly in 1000..1300 {
        (0..50).for_each(|key| _ = cache.request(costly * 50 + key, 1, CHEAP));
        cache.request(costly, 1, 2 * MILLISECOND);
    }
    assert_eq!(cache.resident(0..1300), 1300);
}

#[test]
fn cheap_newcomers_soon_find_one_large_entry() {
    let mut cache = Simulation::new(Ranking::Learned, 2000);
    (1..20_000).for_each(|key| _ = cache.request(key, 1, CHEAP));
    drop(cache.0.resize(4000 * UNIT));
    cache.request(0, 2000, CHEAP);
    assert_eq!(cache.resident([0]), 1);
    (20_000..21_000).for_each(|key| _ = cache.request(key, 1, CHEAP));
    assert_eq!(cache.resident([0]), 0);
}

#[test]
fn the_policy_knows_the_number_of_entries_to_a_few_in_a_hundred() {
    let memory = learned(u64::MAX);
    let known = || memory.residents() as u64;
    for key in 1..=20_000 {
        put(&memory, key, key, weight(8, 1));
        assert!(known().abs_diff(key) <= key / 32);
    }
    for left in (0..20_000).rev() {
        drop(memory.remove(slot(&u64::to_le_bytes(left + 1)), true));
        assert!(known().abs_diff(left) <= left / 32);
    }
    (0..5000).for_each(|key| _ = put(&memory, key, key, weight(8, 1)));
    drop(memory.clear());
    assert_eq!(known(), 0);
}

#[test]
fn a_newcomer_that_loses_to_one_of_its_victims_evicts_nothing() {
    for ranking in RANKINGS {
        let mut cache = Simulation::new(ranking, 200);
        (0..100).for_each(|key| _ = cache.request(key, 1, 1));
        (100..200).for_each(|key| _ = cache.request(key, 1, 1000 * MILLISECOND));
        cache.request(200, 150, MILLISECOND);
        assert_eq!((cache.resident(0..200), cache.0.bytes()), (200, 200 * UNIT));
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
        let mut cache = Simulation::new(Ranking::HalfLife(half_life), 1 << 55);
        for access in 0..5000 {
            let bytes = [1, 1 << 54, 1 << 55][access % 3];
            cache.request(access as u64 % 11, bytes, [0, u64::MAX][access % 2]);
        }
        assert!((0..11).all(|key| cache.usage(key).is_none() || cache.score(key).is_finite()));
    }
}

#[test]
fn an_idle_entry_leaves_once_its_room_could_have_saved_about_what_it_cost() {
    const ROOM: u64 = 50;
    for ratio in [50, 500] {
        let mut cache = Simulation::new(Ranking::Learned, ROOM);
        cache.request(0, 1, ratio * MILLISECOND);
        let outlasted = (1..).find(|&key| {
            // Each newcomer is used again, so one entry's room saves a millisecond in `ROOM` misses or fewer.
            cache.request(key, 1, MILLISECOND);
            cache.request(key.saturating_sub(ROOM / 2).max(1), 1, MILLISECOND);
            cache.resident([0]) == 0
        });
        let could_have_saved = outlasted.unwrap() / ROOM;
        assert!(
            (ratio / 32..ratio * 4).contains(&could_have_saved),
            "{could_have_saved} of {ratio}"
        );
    }
}

#[test]
fn ages_stay_in_misses_when_ticks_grow_longer() {
    let mut cache = Simulation::new(Ranking::Learned, u64::MAX);
    (0..20_000).for_each(|key| _ = cache.request(key, 1, 1));
    let last = |key| cache.usage(key).unwrap().stamp.0 as u32;
    assert_eq!(last(19_999) - last(0), 19_999);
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
        let (policy, ghosts) = (&cache.0.policy, Ghosts::new(0, None));
        for mut usage in (0..4096).filter_map(|key| cache.usage(key)) {
            let before = policy.score(&usage, policy.now(0));
            ghosts.remember(u64::MAX, policy.shorten(usage.stamp), Departure::Evicted);
            usage.stamp = policy.restore(ghosts.recall(u64::MAX).unwrap(), policy.now(0));
            assert!(
                (policy.score(&usage, policy.now(0)) - before).abs() <= before * 1e-4,
                "{ranking:?}"
            );
        }
    }
}

#[test]
fn remembered_keys_grow_and_shrink_with_the_residents() {
    let mut cache = Simulation::new(Ranking::Learned, 5000);
    (0..15_000).for_each(|key| _ = cache.request(key, 1, MILLISECOND));
    assert!((7500..=12_800).contains(&cache.ghost_capacity()));
    drop(cache.0.remove_functions(&|it| it == FUNCTION, None));
    assert_eq!(cache.ghost_capacity(), 512);
}

#[test]
fn a_victim_is_found_among_many_functions() {
    let memory = learned(10_200 * ENTRY_BYTES);
    let put = |function, key: u64, nanos| {
        let (function, arguments) = (FunctionId(function), &key.to_le_bytes());
        (memory.insert(
            Slot {
                function,
                arguments,
            },
            key,
            weight(8, nanos),
            None,
        ))
        .0
    };
    (1..=200)
        .for_each(|function| (0..50).for_each(|key| _ = put(function, key, 100 * MILLISECOND)));
    (0..200).for_each(|key| _ = put(300, key, 10_000));
    (0..5000).for_each(|key| _ = put(0, key, MILLISECOND));
    let tallies = memory.sums();
    assert!(tallies[1..=200].iter().all(|(_, it)| it.entries == 50));
    assert!(tallies[201].1.entries < 20, "{:?}", tallies[201]);
}

#[test]
fn a_function_at_its_limit_admits_each_newcomer_in_place_of_its_own_lowest() {
    for most in [1, 10, 500] {
        let memory = learned(1 << 20);
        let put = |key: u64, nanos| {
            let key = key.to_le_bytes();
            let kept = Kept::new(&key, (), weight(0, nanos), None);
            memory.insert_among(slot(&key), kept, Some(most)).0
        };
        assert!(put(0, 1000 * MILLISECOND));
        for key in 1..2000 {
            assert!(put(key, MILLISECOND / key) && tally(&memory).entries == most.min(key + 1));
        }
        assert_eq!(get::<()>(&memory, 0).is_some(), most > 1);
    }
}
