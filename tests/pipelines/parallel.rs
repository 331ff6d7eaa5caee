//! Independent stages on rayon's pool.

use cachey::{Cache, Task, memoize};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::lab::{Lab, ROOMY, lab, lab_with, stage};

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
