//! Independent stages on rayon's pool.

use cachey::{Cache, Task, memoize};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::lab::{Lab, ROOMY, disabled, lab, lab_with, stage};

fn pool(threads: usize) -> ThreadPool {
    let builder = ThreadPoolBuilder::new().thread_name(|_| "pooled".to_owned());
    builder.num_threads(threads).build().unwrap()
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn meeting(lab: Lab, own: &'static str, other: &'static str, input: Task<u64>) -> u64 {
    lab.note(own);
    lab.wait_for(other);
    assert_eq!(std::thread::current().name(), Some("pooled"));
    *input.get()
}

#[test]
fn independent_stages_run_at_once_on_the_current_pool() {
    let lab = lab(0);
    let first = stage(&lab, "first", &[]);
    let left = meeting(lab.clone(), "left", "right", first.clone());
    let right = meeting(lab.clone(), "right", "left", first);
    let last = stage(&lab, "last", &[&left, &right]);
    assert_eq!(*pool(2).install(|| last.get()), 3);
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn spreading(lab: Lab, n: u64, input: Task<u64>) -> u64 {
    (0..64).into_par_iter().map(|_| *input.get()).sum::<u64>() + n
}

#[test]
fn parallel_gets_of_stages_that_use_the_pool_finish() {
    for (threads, budget) in [(1, ROOMY), (2, ROOMY), (4, ROOMY), (4, 0)] {
        let lab = lab_with(Cache::new(budget));
        let total = |_| {
            let first = stage(&lab, "first", &[]);
            let [a, b] = [1, 2].map(|n| spreading(lab.clone(), n, first.clone()));
            *stage(&lab, "last", &[&a, &b]).get()
        };
        let totals: Vec<_> = pool(threads).install(|| (0..32).into_par_iter().map(total).collect());
        assert_eq!(totals, [132; 32]);
    }
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn tiny(lab: Lab, n: u64) -> u64 {
    n
}

#[test]
fn long_stages_run_at_once_after_and_among_tiny_ones() {
    let pool = pool(2);
    for tiny_stages in [20, 500, 3000] {
        let lab = disabled();
        let mut inputs: Vec<_> = (0..tiny_stages).map(|n| tiny(lab.clone(), n)).collect();
        let first = stage(&lab, "first", &inputs.iter().collect::<Vec<_>>());
        inputs.insert(10, meeting(lab.clone(), "a", "b", Task::value(0)));
        inputs.push(meeting(lab.clone(), "b", "a", Task::value(0)));
        inputs.push(meeting(lab.clone(), "c", "d", first.clone()));
        inputs.push(meeting(lab.clone(), "d", "c", first));
        let last = stage(&lab, "last", &inputs.iter().collect::<Vec<_>>());
        let sum: u64 = (0..tiny_stages).sum();
        assert_eq!(*pool.install(|| last.get()), 3 * sum + 3);
    }
}
