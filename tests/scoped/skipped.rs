//! No result crosses from one skipped argument to another.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use cachey::memoize;

use crate::{count_run, with_runs};

/// Has no key.
struct Steps(Vec<u64>);

#[memoize(scoped, skip(steps))]
fn ways(steps: &Steps, n: u64) -> u64 {
    count_run();
    let rests = steps.0.iter().filter_map(|step| n.checked_sub(*step));
    u64::from(n == 0) + rests.map(|rest| ways(steps, rest)).sum::<u64>()
}

#[test]
fn calls_from_outside_share_nothing() {
    assert_eq!(with_runs(|| ways(&Steps(vec![1, 2]), 10)), (89, 11));
    assert_eq!(with_runs(|| ways(&Steps(vec![1]), 10)), (1, 11));
}

#[test]
fn calls_from_another_scoped_function_share_nothing_even_at_one_address() {
    #[memoize(scoped)]
    fn both() -> [u64; 2] {
        let mut steps = Steps(vec![1, 2]);
        let first = ways(&steps, 10);
        steps.0.pop();
        [first, ways(&steps, 10)]
    }

    assert_eq!(with_runs(both), ([89, 1], 22));
}

#[test]
fn calls_with_different_skipped_or_replaced_values_share_nothing() {
    #[memoize(scoped, skip(base))]
    fn power(base: u64, n: u32) -> u64 {
        if n == 0 { 1 } else { base * power(base, n - 1) }
    }

    #[memoize(scoped, key(text = text.len()))]
    fn capitals(text: &str) -> usize {
        let first = text.starts_with(char::is_uppercase);
        text.get(1..).map_or(0, capitals) + usize::from(first)
    }

    #[memoize(scoped)]
    fn all() -> ([u64; 2], [usize; 2]) {
        (
            [power(2, 3), power(3, 3)],
            [capitals("abC"), capitals("ABC")],
        )
    }

    assert_eq!(all(), ([8, 27], [1, 3]));
}

#[test]
fn a_skipped_value_may_change_as_the_recursion_goes() {
    #[memoize(scoped, skip(indent))]
    fn fibonacci(n: u64, indent: usize) -> u64 {
        count_run();
        if n < 2 {
            n
        } else {
            fibonacci(n - 1, indent + 1) + fibonacci(n - 2, indent + 1)
        }
    }

    assert_eq!(with_runs(|| fibonacci(30, 0)), (832_040, 31));
}

#[test]
fn a_nested_call_with_another_object_gets_a_table_that_ends_with_it() {
    #[memoize(scoped, skip(base))]
    fn scaled(base: &u64, n: u64) -> u64 {
        if n == 0 {
            return *base;
        }
        // Each of these lies where the one before did.
        let others: u64 = (1..=3).map(|other| scaled(&other, 0)).sum();
        scaled(base, 0) + others + scaled(base, 0)
    }

    assert_eq!(scaled(&100, 1), 206);
}

#[test]
fn objects_at_one_address_are_told_apart_by_length_and_by_type() {
    #[memoize(scoped, skip(items))]
    fn sum(items: &[u64]) -> u64 {
        items
            .split_last()
            .map_or(0, |(last, rest)| sum(&[]) + sum(rest) + last)
    }

    #[memoize(scoped, skip(rule))]
    fn apply(rule: &dyn Fn() -> u8, is_nested: bool) -> u8 {
        static RULES: [&(dyn Fn() -> u8 + Sync); 2] = [&|| 1, &|| 2];
        match is_nested {
            true => rule(),
            false => apply(rule, true) + apply(RULES[0], true) + apply(RULES[1], true),
        }
    }

    assert_eq!(sum(&[1, 2, 3]), 6);
    assert_eq!(apply(&|| 40, false), 43);
}

#[test]
fn a_counted_pointer_stands_for_its_object() {
    #[memoize(scoped, skip(base))]
    fn twice(base: Option<Rc<u8>>, n: u8) -> u64 {
        count_run();
        match n {
            0 => base.map_or(0, |base| (*base).into()),
            _ => twice(base.clone(), n - 1) + twice(base.clone(), n - 1) + twice(None, 0),
        }
    }

    assert_eq!(with_runs(|| twice(Some(Rc::new(1)), 10)), (1024, 21));
}

#[test]
fn a_new_object_is_not_taken_for_one_that_the_body_has_freed() {
    #[memoize(scoped, skip(base))]
    fn local(base: Rc<u64>, is_nested: bool) -> u64 {
        match is_nested {
            true => *base,
            false => local(base, true) + local(Rc::new(20), true),
        }
    }

    #[memoize(scoped, skip(base))]
    fn shared(base: Option<Arc<u64>>, is_nested: bool) -> u64 {
        match is_nested {
            true => base.map_or(0, |base| *base),
            false => shared(base, true) + shared(Some(Arc::new(20)), true),
        }
    }

    assert_eq!(local(Rc::new(1), false), 21);
    assert_eq!(shared(Some(Arc::new(1)), false), 21);
}

#[test]
fn two_players_that_change_places_keep_their_tables() {
    #[memoize(scoped, skip(mover, other))]
    fn wins(mover: &Steps, other: &Steps, n: u64) -> bool {
        count_run();
        let rests = mover.0.iter().filter_map(|step| n.checked_sub(*step));
        rests.filter(|rest| !wins(other, mover, *rest)).count() > 0
    }

    let (won, runs) = with_runs(|| wins(&Steps(vec![1, 2]), &Steps(vec![1, 2]), 40));
    assert!(won && runs <= 3 * 40, "{runs} runs");
}

#[test]
fn a_cycle_guard_keeps_the_outermost_result() {
    #[memoize(scoped, skip(seen))]
    fn visit(node: u8, seen: &mut HashSet<u8>) -> bool {
        match node {
            0 => visit(1, seen) && visit(1, seen),
            _ => seen.insert(node) && !visit(node, seen),
        }
    }

    assert!(visit(0, &mut HashSet::new()));
}

#[test]
fn a_job_that_rayon_runs_inside_a_call_gets_none_of_its_results() {
    #[memoize(scoped, skip(base))]
    fn by_reference(base: &u64, n: u64) -> u64 {
        let below = if n == 0 { 1 } else { by_reference(base, n - 1) };
        if n == 2 {
            rayon::yield_now();
        }
        below * base
    }

    #[memoize(scoped, skip(base))]
    fn by_value(base: u64, n: u64) -> u64 {
        let below = if n == 0 { 1 } else { by_value(base, n - 1) };
        if n == 2 {
            rayon::yield_now();
        }
        below * base
    }

    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    let pool = pool.build().unwrap();
    for cube in [|base| by_reference(&base, 2), |base| by_value(base, 2)] {
        let (mut stolen, mut own) = (0, 0);
        pool.scope(|scope| {
            scope.spawn(|_| {
                count_run();
                stolen = cube(3);
            });
            let jobs;
            (own, jobs) = with_runs(|| cube(2));
            assert_eq!(jobs, 1, "the job ran inside the call");
        });
        assert_eq!((own, stolen), (8, 27));
    }
}
