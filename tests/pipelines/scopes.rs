//! `bypass` and `refresh` reach every stage, and the calls inside it, on whichever thread.

use cachey::{Task, bypass, memoize, refresh};

use crate::lab::{Lab, NOTHING, ROOMY, lab, stage};

const ALL: [&str; 6] = ["a", "b", "helper", "helper", "last", "shared"];

#[memoize(cache = lab.cache, skip(lab))]
fn helper(lab: &Lab, name: &str) -> u64 {
    lab.note("helper");
    name.len() as u64
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn branch(lab: Lab, name: &'static str, input: Task<u64>) -> u64 {
    lab.note(name);
    helper(&lab, name) + *input.get()
}

fn graph(lab: &Lab) -> Task<u64> {
    let [a, b] = ["a", "b"].map(|name| branch(lab.clone(), name, stage(lab, "shared", &[])));
    stage(lab, "last", &[&a, &b])
}

#[test]
fn bypass_neither_reads_nor_stores() {
    let lab = lab(ROOMY);
    assert_eq!((*bypass(|| graph(&lab).get()), lab.entries()), (5, 0));
    assert_eq!(lab.runs(), ALL);
    assert_eq!((*graph(&lab).get(), lab.runs().len()), (5, 6));
    assert_eq!(*bypass(|| graph(&lab).get()), 5);
    assert_eq!(lab.runs(), ALL);
}

#[test]
fn refresh_recomputes_and_stores_each_stage_once() {
    let lab = lab(ROOMY);
    let old = graph(&lab).get();
    lab.runs();
    let new = refresh(|| [graph(&lab).get(), graph(&lab).get()]);
    assert_eq!(lab.runs(), ALL);
    assert!(!std::sync::Arc::ptr_eq(&old, &new[0]));
    assert!(std::sync::Arc::ptr_eq(&graph(&lab).get(), &new[0]));
}

#[test]
fn the_scope_of_the_get_counts_and_not_that_of_the_call() {
    let lab = lab(ROOMY);
    let task = bypass(|| graph(&lab));
    assert_eq!((*task.get(), lab.runs().len()), (5, 6));
    assert_eq!(*task.get(), 5);
    assert_eq!(lab.runs(), NOTHING);
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn bypassing(lab: Lab, input: Task<u64>) -> u64 {
    *bypass(|| input.get())
}

#[test]
fn a_scope_inside_a_body_applies_to_its_gets() {
    let lab = lab(ROOMY);
    assert_eq!(*bypassing(lab.clone(), stage(&lab, "a", &[])).get(), 1);
    assert_eq!(lab.runs(), ["a", "a"]);
}
