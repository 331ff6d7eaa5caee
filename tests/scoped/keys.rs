//! What is keyed and kept, as for any memoized function.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use cachey::{CacheKey, KeyWriter, memoize};

use crate::{count_run, with_runs};

/// Runs `calls` inside one scoped call, and counts the bodies.
fn in_one_call<T>(calls: impl FnOnce() -> T) -> (T, u64) {
    #[memoize(scoped, skip(calls))]
    fn outermost(calls: &mut dyn FnMut()) {
        calls();
    }

    let (mut calls, mut outcome) = (Some(calls), None);
    outermost(&mut || outcome = calls.take().map(with_runs));
    outcome.unwrap()
}

#[test]
fn a_state_of_any_type_or_length_runs_once() {
    #[derive(CacheKey)]
    struct Board(Vec<u8>);

    #[memoize(scoped)]
    fn last(board: Board, turn: (u8, Option<[bool; 2]>)) -> u8 {
        count_run();
        board.0.last().unwrap() + turn.0
    }

    for length in [1, 200, 100_000] {
        let call = |(fill, turn)| last(Board(vec![fill; length]), (turn, None));
        let states = [(1, 0), (2, 0), (1, 5), (2, 0), (1, 0), (1, 5)];
        assert_eq!(in_one_call(|| states.map(call)), ([1, 2, 6, 2, 1, 6], 3));
    }
}

#[test]
fn floats_are_keyed_by_their_bits() {
    #[memoize(scoped)]
    fn is_negative(x: f64) -> bool {
        count_run();
        x.is_sign_negative()
    }

    let calls = || [0.0, -0.0, f64::NAN.abs(), f64::NAN.abs()].map(is_negative);
    assert_eq!(in_one_call(calls), ([false, true, false, false], 3));
}

#[test]
fn type_and_const_parameters_are_keyed() {
    #[memoize(scoped)]
    fn size<T, const N: usize>() -> usize {
        size_of::<[T; N]>()
    }

    let calls = || [size::<u8, 1>(), size::<u8, 2>(), size::<u32, 1>()];
    assert_eq!(in_one_call(calls).0, [1, 2, 4]);
}

#[test]
fn a_key_part_that_is_no_argument_is_keyed() {
    thread_local!(static SCALE: Cell<u8> = const { Cell::new(1) });

    #[memoize(scoped, key(scale = SCALE.get().to_string().as_str()))]
    fn scaled(n: u8) -> u8 {
        count_run();
        n * SCALE.get()
    }

    let call = |scale| {
        SCALE.set(scale);
        scaled(3)
    };
    assert_eq!(in_one_call(|| [1, 2, 1].map(call)), ([3, 6, 3], 2));
}

#[test]
fn an_error_or_a_value_that_cache_if_refuses_is_not_kept() {
    #[memoize(scoped, cache_if = |number| *number > 0)]
    fn parse(text: String) -> Result<u8, std::num::ParseIntError> {
        count_run();
        text.parse()
    }

    let calls = || ["x", "x", "0", "0", "1", "y", "1"].map(|text| parse(text.into()).ok());
    let expected = [None, None, Some(0), Some(0), Some(1), None, Some(1)];
    assert_eq!(in_one_call(calls), (expected, 6));
}

#[test]
fn a_body_that_changes_a_cell_in_its_key_runs_each_time() {
    #[memoize(scoped)]
    fn add(total: &Cell<u8>, amount: u8) {
        count_run();
        total.set(total.get() + amount);
    }

    #[memoize(scoped)]
    fn push(items: Rc<RefCell<Vec<u8>>>) {
        items.borrow_mut().push(1);
    }

    let total_after = |amount| {
        let total = Cell::new(0);
        add(&total, amount);
        total.get()
    };
    assert_eq!(
        in_one_call(|| [1, 1, 0, 0].map(total_after)),
        ([1, 1, 0, 0], 3)
    );
    let length_after = |()| {
        let items = Rc::default();
        push(Rc::clone(&items));
        items.take().len()
    };
    assert_eq!(in_one_call(|| [(); 2].map(length_after)).0, [1, 1]);
}

#[test]
fn an_argument_that_cannot_be_keyed_fails_no_call() {
    struct Opaque(u8);

    impl CacheKey for Opaque {
        fn write_key(&self, key: &mut KeyWriter) {
            assert!(self.0 < 10, "no key");
            key.uncacheable();
        }
    }

    #[memoize(scoped)]
    fn inner(value: Opaque) -> u8 {
        value.0
    }

    let calls = || [1, 2, 11, 12].map(|number| inner(Opaque(number)));
    assert_eq!(in_one_call(calls).0, [1, 2, 11, 12]);
}
