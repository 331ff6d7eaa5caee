//! A call inside a run of its own key, as a cycle guard makes.

use std::collections::HashSet;

use cachey::{Cache, InputFile, memoize};
use futures_lite::future::block_on;

use crate::support::{patient_cache, without_hanging};

/// Nodes 0 and 1 lead to each other, and 0 also leads to the goal, 2.
const EDGES: [&[usize]; 3] = [&[1, 2], &[0], &[]];

#[memoize(cache = cache, skip(cache, seen))]
fn reaches(cache: &Cache, node: usize, seen: &mut HashSet<usize>) -> bool {
    seen.insert(node) && (node == 2 || EDGES[node].iter().any(|&to| reaches(cache, to, seen)))
}

#[test]
fn only_the_outermost_run_of_a_cycle_is_kept() {
    let cache = patient_cache(1 << 20);
    let ask = |node| reaches(&cache, node, &mut HashSet::new());
    assert!(ask(0));
    let misses = cache.stats().misses;
    assert!(ask(0) && ask(2));
    assert_eq!(cache.stats().misses, misses);
    assert!(ask(1), "it was built on the inner call's answer");
}

#[test]
fn a_future_in_a_cycle_does_not_wait_for_itself() {
    #[memoize(cache = cache, skip(cache, seen))]
    async fn reaches(cache: &Cache, node: usize, seen: &mut HashSet<usize>) -> bool {
        if !seen.insert(node) {
            return false;
        }
        let mut is_reached = node == 2;
        for &to in EDGES[node] {
            is_reached |= Box::pin(reaches(cache, to, seen)).await;
        }
        is_reached
    }
    let answers = without_hanging(|| {
        let cache = patient_cache(1 << 20);
        [0, 0, 1].map(|node| block_on(reaches(&cache, node, &mut HashSet::new())))
    });
    assert_eq!(answers, [true; 3]);
}

#[test]
fn a_pools_worker_does_not_keep_the_inner_calls_answer() {
    let cache = patient_cache(1 << 20);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    let ask = |node| reaches(&cache, node, &mut HashSet::new());
    assert!(pool.unwrap().install(|| ask(0) && ask(0) && ask(1)));
}

#[test]
fn nor_does_a_future_whose_key_is_finished_on_another_thread() {
    #[memoize(cache = cache, skip(cache, depth))]
    async fn deepest(cache: &Cache, file: &InputFile, depth: u8) -> u8 {
        match depth {
            0 => Box::pin(deepest(cache, file, 1)).await + 1,
            _ => 0,
        }
    }
    let answers = without_hanging(|| {
        let (cache, file) = (patient_cache(1 << 20), InputFile::new(file!()));
        [0; 2].map(|depth| block_on(deepest(&cache, &file, depth)))
    });
    assert_eq!(answers, [1, 1]);
}
