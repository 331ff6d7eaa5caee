//! A result lasts no longer than those that it used.

use std::time::Duration;

use cachey::{Sandbox, memoize};

use crate::graph::{Step, price};
use crate::lab::{Lab, Source::Price, each_way};

const TTL: Duration = Duration::from_secs(10);
const SECOND: Duration = Duration::from_secs(1);

/// Runs `test` with 1 s left of the price's 10.
fn with_a_second_left(step: Step, test: impl Fn(&mut Lab, &Sandbox)) {
    each_way(&[step], |lab| {
        // A restart would get a stand-in of its own.
        let (sandbox, mut lab) = (Sandbox::new(), lab.in_memory());
        sandbox.run(|| {
            price(&lab, TTL);
            sandbox.advance(TTL - SECOND);
            lab.change(Price);
            lab.assert_runs(&[0]);
            test(&mut lab, &sandbox);
        });
    });
}

#[test]
fn a_caller_expires_with_the_result_that_it_used() {
    with_a_second_left(Step::Price(TTL), |lab, sandbox| {
        sandbox.advance(SECOND / 2);
        lab.assert_hits(0, &[0]);
        sandbox.advance(SECOND / 2);
        lab.assert_runs(&[1]);
    });
}

#[test]
fn a_caller_never_expires_for_an_untracked_result() {
    with_a_second_left(Step::Untracked(Step::Price(TTL).into()), |lab, sandbox| {
        sandbox.advance(TTL * 1000);
        lab.assert_hits(0, &[0]);
    });
}

#[test]
fn a_stored_caller_expires_too() {
    const SHORT: Duration = Duration::from_millis(100);
    let steps = [
        Step::Price(SHORT),
        Step::Untracked(Step::Price(SHORT).into()),
    ];
    each_way(&steps, |lab| {
        lab.ask(0);
        lab.ask(3);
        lab.change(Price);
        std::thread::sleep(SHORT);
        assert_eq!(lab.ask(0), (vec![1], vec![0, 1, 2]));
        lab.assert_hits(3, &[0]);
    });
}

#[memoize(skip(lab), ttl = TTL * 2)]
fn quote(lab: &Lab) -> u32 {
    price(lab, TTL).into_values().sum()
}

#[test]
fn a_caller_with_its_own_ttl_keeps_exactly_that() {
    let (sandbox, lab) = (Sandbox::new(), Lab::new(Vec::new(), false));
    assert_eq!(sandbox.run(|| quote(&lab)), 0);
    lab.change(Price);
    sandbox.advance(TTL * 2 - SECOND);
    assert_eq!(sandbox.run(|| quote(&lab)), 0);
    sandbox.advance(SECOND);
    assert_eq!(sandbox.run(|| quote(&lab)), 1);
}
