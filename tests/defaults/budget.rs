//! The default memory budget.

use cachey::{GLOBAL, memoize};

use crate::{answer, ask};

const LIMIT_KIB: u64 = 600_000;

#[memoize]
fn block(number: u32) -> Vec<u8> {
    // Zeros count toward a limit on addresses, and take no time to make.
    let mut block = vec![0; 1 << 20];
    block[0] = number as u8;
    block
}

#[test]
#[ignore = "run by the tests below"]
fn make_800_megabytes() {
    answer(|| {
        (0..800).for_each(|number| assert_eq!(block(number)[0], number as u8));
        let stats = GLOBAL.stats();
        assert!(stats.entries > 0 && stats.entries < 800);
        stats.budget.to_string()
    });
}

#[test]
fn under_a_limit_the_budget_is_a_quarter_of_it_and_the_program_goes_on() {
    for kind in ["-v", "-d"] {
        let limit = format!("ulimit {kind} {LIMIT_KIB}");
        let budget = ask("budget::make_800_megabytes", Some(&limit), &[]);
        assert_eq!(budget, (LIMIT_KIB * 1024 / 4).to_string(), "{limit}");
    }
}

#[test]
fn a_budget_that_was_asked_for_is_kept_under_a_limit() {
    let limit = format!("ulimit -v {LIMIT_KIB}");
    let variables = [("CACHEY_MEMORY", "200MB")];
    let budget = ask("budget::make_800_megabytes", Some(&limit), &variables);
    assert_eq!(budget, "200000000");
}
