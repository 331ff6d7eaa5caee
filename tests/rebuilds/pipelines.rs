//! Editing one stage of a lazy pipeline.

use crate::project::Project;

const PROGRAM: &str = "
use cachey::{Task, memoize};

fn offset() -> u64 { 10 }

#[memoize(lazy)] fn one(seed: u64) -> u64 { seed + offset() }
#[memoize(lazy, persist)] fn two(input: Task<u64>) -> u64 { *input.get() + 2 }
#[memoize(lazy, persist)] fn three(input: Task<u64>) -> u64 { *input.get() * 3 }
#[memoize(lazy, persist)] fn four(input: Task<u64>) -> u64 { *input.get() + 4 }
#[memoize(lazy, persist)] fn five(input: Task<u64>) -> u64 { *input.get() * 5 }
#[memoize(persist)] fn report(input: &Task<u64>) -> String { input.get().to_string() }

fn main() {
    let third = three(two(one(1)));
    println!(\"{} {}\", five(four(third.clone())).get(), report(&third));
}";

#[test]
fn an_edit_reruns_its_stage_and_the_later_ones() {
    let project = Project::package("stages", "");
    project.write("src/main.rs", PROGRAM);
    let all = ["one", "two", "three", "four", "five", "report"];
    project.run().expect_recomputed(&all);
    project.run().expect_recomputed(&[]);

    project.edit("src/main.rs", "+ 4", "+ 40");
    project.run().expect_recomputed(&["four", "five"]);

    // The first stage is not persisted, and no other reaches its helper.
    project.edit("src/main.rs", "{ 10 }", "{ 20 }");
    project.run().expect_recomputed(&all);
}

#[test]
fn a_version_label_stands_for_a_stage_that_is_not_persisted() {
    let project = Project::package("labelled_stage", "");
    let labelled = PROGRAM.replace("(lazy)]", "(lazy, version = \"test/one-1\")]");
    project.write("src/main.rs", &labelled);
    project.run();
    project.edit("src/main.rs", "seed + offset()", "offset() + seed");
    project.run().expect_recomputed(&[]);
    project.edit("src/main.rs", "one-1", "one-2");
    // Its result is equal, and only an ordinary function is keyed by the fingerprint alone.
    project.run().expect_recomputed(&["one", "report"]);
    project.edit("src/main.rs", "one-2", "one-3");
    project.edit("src/main.rs", "{ 10 }", "{ 20 }");
    assert_eq!(project.run().recomputed().len(), 6);
}
