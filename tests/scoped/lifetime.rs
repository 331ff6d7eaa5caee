//! How long a table lasts, and what leaves it alone.

use std::panic::catch_unwind;
use std::process::Command;
use std::rc::Rc;
use std::{env, thread};

use cachey::{GLOBAL, Sandbox, memoize};

use crate::{count_run, with_runs};

#[memoize(scoped)]
fn fibonacci(n: u64) -> u64 {
    count_run();
    if n < 2 {
        n
    } else {
        fibonacci(n - 1) + fibonacci(n - 2)
    }
}

#[test]
fn each_state_runs_once_in_each_outermost_call() {
    for _ in 0..2 {
        assert_eq!(with_runs(|| fibonacci(30)), (832_040, 31));
    }
}

#[test]
fn a_table_is_in_no_cache() {
    if crate::rerun::stderr_of_child().is_none() {
        fibonacci(30);
        let stats = GLOBAL.stats();
        assert_eq!((stats.entries, stats.hits, stats.misses), (0, 0, 0));
    }
}

#[test]
fn bypass_refresh_and_a_sandbox_leave_a_table_alone() {
    #[memoize(scoped)]
    fn bypassing(n: u64) -> u64 {
        count_run();
        if n < 2 {
            n
        } else {
            cachey::bypass(|| bypassing(n - 1)) + cachey::refresh(|| bypassing(n - 2))
        }
    }

    let call = || with_runs(|| fibonacci(30));
    for outcome in [
        cachey::bypass(call),
        cachey::refresh(call),
        Sandbox::new().run(call),
        with_runs(|| bypassing(30)),
    ] {
        assert_eq!(outcome, (832_040, 31));
    }
}

#[test]
fn a_recursion_runs_as_often_under_cachey_disable() {
    let child = Command::new(env::current_exe().unwrap())
        .args(["each_state_runs_once_in_each_outermost_call"])
        .env("CACHEY_DISABLE", "1")
        .output()
        .unwrap();
    let printed = String::from_utf8(child.stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

#[test]
fn results_last_until_the_outermost_scoped_call_returns() {
    #[memoize(scoped)]
    fn total(up_to: u64) -> u64 {
        (0..=up_to).map(fibonacci).sum()
    }

    assert_eq!(with_runs(|| total(20)), (17_710, 21));
}

#[test]
fn functions_that_call_each_other_run_each_state_once() {
    #[memoize(scoped)]
    fn female(n: u32) -> u32 {
        count_run();
        if n == 0 { 1 } else { n - male(female(n - 1)) }
    }

    #[memoize(scoped)]
    fn male(n: u32) -> u32 {
        count_run();
        if n == 0 { 0 } else { n - female(male(n - 1)) }
    }

    // Hofstadter's sequences. `female` is asked for 0 to 20, and `male` for 0 to 12.
    assert_eq!(with_runs(|| female(20)), (13, 21 + 13));
}

thread_local! {
    static SHARED: Rc<()> = Rc::new(());
}

fn owners() -> usize {
    SHARED.with(Rc::strong_count)
}

#[memoize(scoped)]
fn share(n: u32, panics_at: u32) -> Rc<()> {
    if n > 0 {
        share(n - 1, panics_at);
        assert_eq!(owners(), 1 + n as usize, "the table holds each result");
    }
    assert_ne!(n, panics_at);
    SHARED.with(Rc::clone)
}

#[test]
fn a_table_is_freed_when_its_call_returns_or_panics() {
    share(9, u32::MAX);
    assert_eq!(owners(), 1);
    for panics_at in [0, 5, 9] {
        assert!(catch_unwind(|| share(9, panics_at)).is_err());
        assert_eq!(owners(), 1);
    }
    assert_eq!(with_runs(|| fibonacci(10)), (55, 11));
}

#[test]
fn a_panic_that_the_recursion_catches_costs_no_result() {
    #[memoize(scoped, skip(_step))]
    fn fail(_step: &u8, n: u64) -> u64 {
        panic!("at {}", fibonacci(n))
    }

    #[memoize(scoped)]
    fn survive() -> u64 {
        assert!(catch_unwind(|| fail(&1, 20)).is_err());
        fibonacci(20)
    }

    assert_eq!(with_runs(survive), (6_765, 21));
}

#[test]
fn a_result_whose_clone_or_drop_misbehaves_fails_no_call() {
    struct Odd(bool);

    impl Clone for Odd {
        fn clone(&self) -> Self {
            assert!(!self.0, "cannot be cloned");
            assert_eq!(fibonacci(5), 5);
            Self(false)
        }
    }

    impl Drop for Odd {
        fn drop(&mut self) {
            assert_eq!(fibonacci(5), 5);
        }
    }

    #[memoize(scoped)]
    fn make(panics: bool) -> Odd {
        Odd(panics)
    }

    #[memoize(scoped)]
    fn all() -> [bool; 4] {
        [false, false, true, true].map(|panics| make(panics).0)
    }

    assert_eq!(all(), [false, false, true, true]);
}

#[test]
fn futures_that_take_turns_on_a_thread_share_no_table() {
    let caller = || async {
        let first = with_runs(|| fibonacci(10));
        futures_lite::future::yield_now().await;
        [first, with_runs(|| fibonacci(10))]
    };
    let both = futures_lite::future::block_on(futures_lite::future::zip(caller(), caller()));
    assert_eq!(both, ([(55, 11); 2], [(55, 11); 2]));
}

#[test]
fn a_recursion_three_quarters_as_deep_as_cached_allows_fits_a_2_mib_stack() {
    /// `#[cached]` reaches 13,050 in a debug build.
    const LEVELS: u64 = 9_800;

    #[memoize(scoped)]
    fn depth(n: u64) -> u64 {
        if n == 0 { 0 } else { depth(n - 1) + 1 }
    }

    let thread = thread::Builder::new().stack_size(2 << 20);
    let reached = thread.spawn(|| depth(LEVELS)).unwrap().join().unwrap();
    assert_eq!(reached, LEVELS);
}
