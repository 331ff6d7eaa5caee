//! Graphs that recursion, or a walk of every path, would not survive.

use std::cell::RefCell;
use std::io;
use std::thread;

use cachey::{Task, memoize};

use crate::lab::{Lab, NOTHING, ROOMY, disabled, every_kind, lab, stage};

const LONG: u64 = 100_000;

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    let thread = thread::Builder::new().stack_size(256 << 10).spawn(test);
    thread.unwrap().join().unwrap();
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn next(lab: Lab, before: Task<u64>) -> u64 {
    *before.get() + 1
}

fn chain(lab: &Lab, length: u64) -> Task<u64> {
    (0..length).fold(Task::value(0), |before, _| next(lab.clone(), before))
}

#[test]
fn a_long_chain_builds_runs_draws_and_drops() {
    on_a_small_stack(|| {
        let lab = lab(0);
        let last = chain(&lab, LONG);
        assert_eq!(*last.get(), LONG);
        assert_eq!(lab.cache.stats().misses, LONG);
        assert_eq!(last.to_dot().matches("->").count() as u64, LONG);
    });
}

#[test]
fn a_chain_that_is_read_as_it_grows_is_never_walked_again() {
    let lab = lab(ROOMY);
    let mut last = Task::value(0);
    for length in 1..=20_000 {
        last = next(lab.clone(), last);
        assert_eq!(*last.get(), length);
    }
    let stats = lab.cache.stats();
    assert_eq!((stats.misses, stats.hits), (20_000, 19_999));
}

#[memoize(cache = lab.cache, skip(lab))]
fn read(lab: &Lab, task: &Task<u64>) -> u64 {
    lab.note("read");
    *task.get()
}

#[test]
fn an_ordinary_function_takes_a_long_chain() {
    on_a_small_stack(|| {
        let (lab, last) = (lab(ROOMY), chain(&disabled(), 20_000));
        assert_eq!((read(&lab, &last), read(&lab, &last)), (20_000, 20_000));
        assert_eq!(lab.runs(), ["read"]);
    });
}

#[memoize(lazy, cache = lab.cache, skip(lab, before))]
fn holding(lab: Lab, before: Task<u64>) -> u64 {
    *before.get()
}

#[test]
fn a_chain_of_skipped_arguments_drops_as_its_thread_ends() {
    thread_local!(static KEPT: RefCell<Option<Task<u64>>> = const { RefCell::new(None) });
    let lab = lab(0);
    let inside = lab.clone();
    on_a_small_stack(move || {
        let link = |before, _| holding(inside.clone(), before);
        KEPT.set(Some((0..20_000).fold(Task::value(0), link)));
    });
    assert_eq!(Lab::strong_count(&lab), 1);
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn passing(lab: Lab, before: Option<Task<io::Result<u64>>>) -> io::Result<u64> {
    Ok(*before.ok_or(io::ErrorKind::NotFound)?.try_get()?)
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn wrapping(lab: Lab, before: Option<Task<io::Result<u64>>>) -> io::Result<u64> {
    let outcome = before.ok_or(io::ErrorKind::NotFound)?.try_get();
    Ok(*outcome.map_err(|error| io::Error::other(io::Error::from(error)))?)
}

#[test]
fn an_error_passes_down_a_long_chain() {
    on_a_small_stack(|| {
        let lab = lab(0);
        let last = (0..20_000).fold(None, |before, _| Some(passing(lab.clone(), before)));
        let error = last.unwrap().try_get().unwrap_err();
        assert_eq!(error.to_string(), io::ErrorKind::NotFound.to_string());

        let last = (0..20_000).fold(None, |before, _| Some(wrapping(lab.clone(), before)));
        assert!(last.unwrap().try_get().is_err());
    });
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn join(lab: Lab, left: Task<u64>, right: Task<u64>) -> u64 {
    lab.note("join");
    *left.get() + *right.get()
}

#[test]
fn forty_stacked_diamonds_run_forty_stages() {
    for lab in every_kind() {
        let double = |below: Task<u64>, _| join(lab.clone(), below.clone(), below);
        let top = (0..40).fold(Task::value(1), double);
        assert_eq!(*top.get(), 1 << 40);
        assert_eq!(lab.runs().len(), 40);
    }
}

#[test]
fn diamonds_with_stages_for_sides_run_each_once() {
    for lab in every_kind() {
        let top = (0..40).fold(Task::value(0), |below, _| {
            let [left, right] = ["left", "right"].map(|side| stage(&lab, side, &[&below]));
            join(lab.clone(), left, right)
        });
        assert_eq!(top.to_dot().matches("->").count(), 160);
        assert_eq!(lab.runs(), NOTHING);
        assert_eq!(*top.get(), (1 << 41) - 2);
        assert_eq!(lab.runs().len(), 120);
    }
}

#[test]
fn a_stage_takes_thousands_of_inputs() {
    let lab = lab(0);
    let parts: Vec<_> = (0..10_000)
        .map(|n| next(lab.clone(), Task::value(n)))
        .collect();
    let total = stage(&lab, "total", &parts.iter().collect::<Vec<_>>());
    assert_eq!(*total.get(), 50_005_001);
    assert_eq!(lab.cache.stats().misses, 10_001);
}
