//! A stage is offered at what it would cost to get back.

use std::thread::sleep;
use std::time::{Duration, Instant};

use cachey::{Task, memoize};

use crate::lab::{Lab, ROOMY, lab, stage};

const SLOW: Duration = Duration::from_millis(50);

#[memoize(lazy, cache = lab.cache, skip(lab))]
pub fn slow(lab: Lab) -> u64 {
    lab.note("slow");
    sleep(SLOW);
    0
}

/// Runs `task`, and gives the cost at which `lab` took it and the time that the run took.
fn cost_and_time(lab: &Lab, task: &Task<u64>) -> (Duration, Duration) {
    let start = Instant::now();
    task.get();
    let (took, before) = (start.elapsed(), lab.cache.stats().time_saved);
    task.get();
    (lab.cache.stats().time_saved - before, took)
}

#[test]
fn inputs_that_were_not_kept_count() {
    let (roomy, full) = (lab(ROOMY), lab(0));
    let middle = stage(&full, "middle", &[&slow(full.clone())]);
    let (cost, _) = cost_and_time(&roomy, &stage(&roomy, "last", &[&middle]));
    assert!(cost >= SLOW, "{cost:?}");
}

#[test]
fn inputs_that_were_kept_do_not_count() {
    let lab = lab(ROOMY);
    let (cost, took) = cost_and_time(&lab, &stage(&lab, "last", &[&slow(lab.clone())]));
    assert!(cost + SLOW <= took, "{cost:?} of {took:?}");
}

#[test]
fn an_ancestor_counts_once_however_many_paths_lead_to_it() {
    let (roomy, full) = (lab(ROOMY), lab(0));
    let top = (0..80).fold(slow(full.clone()), |below, _| {
        let [left, right] = ["left", "right"].map(|side| stage(&full, side, &[&below]));
        stage(&full, "join", &[&left, &right])
    });
    let (cost, took) = cost_and_time(&roomy, &stage(&roomy, "last", &[&top]));
    // At most two stages run at a time.
    assert!(SLOW <= cost && cost <= took * 2, "{cost:?} of {took:?}");
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn zeros(lab: Lab, length: usize) -> Result<Vec<u8>, ()> {
    Ok(vec![0; length])
}

#[test]
fn a_result_is_charged_its_size() {
    let lab = lab(1 << 20);
    zeros(lab.clone(), 2 << 20).get();
    assert_eq!((lab.entries(), lab.cache.stats().rejections), (0, 1));
    zeros(lab.clone(), 500_000).get();
    assert!((500_000..510_000).contains(&lab.cache.stats().bytes));
}
