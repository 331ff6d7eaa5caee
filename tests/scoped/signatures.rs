//! The forms of function that can be scoped, in a crate that allows no lint.

#![deny(warnings, clippy::pedantic, clippy::nursery, unused_qualifications)]
#![forbid(
    unsafe_code,
    unused_variables,
    unused_mut,
    unused_parens,
    unreachable_code
)]

use std::rc::Rc;

use cachey::memoize;

use crate::{count_run, with_runs};

struct Solver {
    costs: Vec<u32>,
    visits: u32,
}

struct Route {
    cost: u32,
    rest: Option<Rc<Self>>,
}

impl Solver {
    #[memoize(scoped, skip(self))]
    fn cheapest(&mut self, from: usize) -> Option<Rc<Route>> {
        self.visits += 1;
        let cost = *self.costs.get(from)?;
        let rests = [self.cheapest(from + 1), self.cheapest(from + 2)];
        let total = |rest: &Option<Rc<Route>>| rest.as_ref().map_or(0, |rest| rest.cost);
        let rest = rests.into_iter().min_by_key(total)?;
        let cost = cost + total(&rest);
        Some(Rc::new(Route { cost, rest }))
    }
}

#[test]
fn two_solvers_share_no_answer_and_a_result_may_hold_an_rc() {
    for (costs, expected) in [(vec![1, 9, 1, 9], 2), (vec![2, 1, 9, 1], 4)] {
        let mut solver = Solver { costs, visits: 0 };
        let route = solver.cheapest(0).unwrap();
        assert!(route.rest.is_some());
        assert_eq!((route.cost, solver.visits), (expected, 6));
    }
}

#[test]
fn a_trait_method_has_a_table_for_each_type() {
    trait Base {
        const BASE: u64;

        #[memoize(scoped)]
        fn power(n: u32) -> u64 {
            if n == 0 {
                1
            } else {
                Self::BASE * Self::power(n - 1)
            }
        }
    }

    impl Base for u8 {
        const BASE: u64 = 2;
    }

    impl Base for u16 {
        const BASE: u64 = 3;
    }

    #[memoize(scoped)]
    fn both() -> (u64, u64) {
        (u8::power(3), u16::power(3))
    }

    assert_eq!(both(), (8, 27));
}

#[test]
fn arguments_may_be_patterns_unused_conditional_or_closures() {
    #[memoize(scoped, skip(weight, _note), crate = cachey)]
    fn paths(
        (row, column): (u8, u8),
        _unused: &str,
        #[cfg(false)] absent: &str,
        weight: &impl Fn(u8) -> u64,
        _note: String,
    ) -> u64 {
        count_run();
        if row == 0 || column == 0 {
            return weight(row + column);
        }
        let from = |cell| paths(cell, "", weight, String::new());
        from((row - 1, column)) + from((row, column - 1))
    }

    let call = || paths((8, 8), "", &|_| 1, String::new());
    assert_eq!(with_runs(call), (12_870, 80));
}

#[test]
fn an_error_may_borrow_and_a_result_may_be_opaque() {
    #[memoize(scoped)]
    fn digits(text: &str) -> Result<u32, &str> {
        let Some(first) = text.chars().next() else {
            return Ok(0);
        };
        Ok(first.to_digit(10).ok_or(text)? + digits(&text[1..])?)
    }

    #[memoize(scoped)]
    fn below(n: u8) -> impl Iterator<Item = u8> + Clone {
        0..n
    }

    assert_eq!([digits("123"), digits("1x3")], [Ok(6), Err("x3")]);
    assert_eq!(below(4).sum::<u8>(), 6);
}
