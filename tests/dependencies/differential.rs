//! Random graphs of memoized calls, compared with a model that caches nothing.
//!
//! `CACHEY_TEST_OPERATIONS` sets how many operations are made, and `CACHEY_TEST_SEED` which.

use std::collections::HashMap;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use futures_lite::future::block_on;

use crate::graph::{Kind, Node, ROW_NOTICES, Step, Versions, call, is_odd, merge, see};
use crate::lab::{BUDGET, Lab, Source};

const NODES: usize = 14;
/// Of each kind.
const SOURCES: u8 = 5;
const TTL: Duration = Duration::from_millis(15);
const OPERATIONS_PER_GRAPH: u64 = 250;

/// A node calls only later ones, so there is no cycle.
fn random_step(rng: &mut Rng, node: usize) -> Step {
    let source = rng.u8(..SOURCES);
    match rng.u8(..if node + 1 < NODES { 40 } else { 24 }) {
        0..4 => Step::Read(source),
        4..8 => Step::Load(source),
        8..13 => Step::Row(source),
        13..17 => Step::Tagged(source),
        17 => Step::Price(TTL),
        18..22 => Step::IfOdd(random_step(rng, node).into()),
        22 => Step::OnThread(random_step(rng, node).into()),
        23 => Step::InTask(random_step(rng, node).into()),
        24..27 => Step::Pipe(rng.usize(node + 1..NODES)),
        _ => Step::Call(rng.usize(node + 1..NODES)),
    }
}

fn random_lab(rng: &mut Rng) -> Lab {
    let node = |node| Node {
        kind: [Kind::Sync, Kind::Async, Kind::Lazy][rng.usize(..3)],
        persist: rng.bool(),
        steps: (0..rng.u8(1..4)).map(|_| random_step(rng, node)).collect(),
    };
    Lab::new((0..NODES).map(node).collect(), true)
}

fn model(lab: &Lab, node: usize) -> Versions {
    let mut seen = Versions::new();
    for step in &lab.world.nodes[node].steps {
        if !matches!(step, Step::IfOdd(_)) || is_odd(&seen) {
            merge(&mut seen, model_step(lab, step));
        }
    }
    seen
}

fn model_step(lab: &Lab, step: &Step) -> Versions {
    match step {
        Step::Call(node) | Step::Pipe(node) => model(lab, *node),
        Step::Read(file) | Step::Load(file) => see(lab, Source::File(*file)),
        Step::Row(number) => see(lab, Source::Row(*number)),
        Step::Tagged(number) => see(lab, Source::Tagged(*number)),
        Step::Price(_) => see(lab, Source::Price),
        Step::IfOdd(step) | Step::OnThread(step) | Step::InTask(step) => model_step(lab, step),
        Step::Untracked(_) | Step::Custom(_) => unreachable!("no random graph has one"),
    }
}

fn change_something(lab: &Lab, rng: &mut Rng) {
    let number = rng.u8(..SOURCES);
    match rng.u8(..3) {
        0 => lab.change(Source::File(number)),
        1 => {
            lab.change(Source::Row(number));
            ROW_NOTICES[rng.usize(..ROW_NOTICES.len())](lab, number);
        }
        _ => {
            lab.change(Source::Tagged(number));
            lab.cache.invalidate_tag(&number).unwrap();
        }
    }
}

/// Two threads call while this one makes a change. Neither may see less than held when it began.
fn race(lab: &Lab, rng: &mut Rng) {
    let sources = (0..SOURCES).flat_map(|n| [Source::File(n), Source::Row(n), Source::Tagged(n)]);
    let before: Versions = (sources.chain([Source::Price]))
        .flat_map(|source| see(lab, source))
        .collect();
    thread::scope(|scope| {
        for node in [rng.usize(..NODES / 2), rng.usize(..NODES / 2)] {
            let before = &before;
            scope.spawn(move || {
                let seen = block_on(call(lab.clone(), node));
                let is_current = |(source, version): (&u32, &u32)| before[source] <= *version;
                assert!(seen.iter().all(is_current), "{seen:?} after {before:?}");
            });
        }
        thread::sleep(Duration::from_micros(rng.u64(..500)));
        change_something(lab, rng);
    });
}

#[derive(Debug, Default)]
struct Tally {
    answers: u64,
    runs: u64,
    /// Runs whose last result was still right, had not expired, and had not been evicted.
    needless_runs: u64,
}

fn exercise(seed: u64, tally: &mut Tally) {
    let mut rng = Rng::with_seed(seed);
    let mut lab = random_lab(&mut rng);
    let mut kept = HashMap::<usize, Versions>::new();
    for operation in 0..OPERATIONS_PER_GRAPH {
        let choice = rng.u8(..100);
        match choice {
            0..70 => {
                let node = rng.usize(..NODES);
                let answer = block_on(call(lab.clone(), node));
                assert_eq!(answer, model(&lab, node), "seed {seed}, step {operation}");
                tally.answers += 1;
            }
            70..87 => change_something(&lab, &mut rng),
            87..92 => race(&lab, &mut rng),
            92 => {
                lab.change(Source::Price);
                thread::sleep(TTL);
            }
            93..96 => {
                lab.cache.resize(rng.u64(..lab.cache.stats().bytes + 1));
                lab.cache.resize(BUDGET);
            }
            _ => lab.restart(),
        }
        for (node, seen) in std::mem::take(&mut *lab.world.runs.lock().unwrap()) {
            let can_expire = seen.contains_key(&Source::Price.number());
            let is_repeat = kept.insert(node, seen.clone()) == Some(seen);
            tally.runs += 1;
            tally.needless_runs += u64::from(is_repeat && !can_expire);
        }
        if choice >= 93 {
            kept.retain(|node, _| lab.world.nodes[*node].persist);
        }
    }
}

#[test]
fn no_answer_is_stale_whatever_is_interleaved() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let graphs = setting("CACHEY_TEST_OPERATIONS", 3000_u64) / OPERATIONS_PER_GRAPH;
    let (first, mut tally) = (setting("CACHEY_TEST_SEED", 0), Tally::default());
    (first..first + graphs).for_each(|seed| exercise(seed, &mut tally));
    println!("{tally:?}");
    assert!(tally.needless_runs * 2 < tally.runs, "{tally:?}");
}
