use std::env;
use std::sync::LazyLock;

use cachey::memoize;

use crate::program::{Program, ran};

#[track_caller]
fn follows_the_variable(main: impl FnOnce() -> usize) {
    const SECRET: &str = "correct horse battery staple";
    let Some(mut program) = Program::new(main) else {
        return;
    };
    for (value, answer) in [
        (Some(SECRET), "28"),
        (Some(""), "0"),
        (None, "99"),
        (Some("ab"), "2"),
    ] {
        program.set("SCALE", value);
        program.runs_then_hits(answer);
        assert!(
            !program
                .stored()
                .windows(SECRET.len())
                .any(|bytes| bytes == SECRET.as_bytes())
        );
    }
    program.set("OTHER", Some("1"));
    program.hits("2");
}

fn length(name: &str) -> usize {
    env::var(name).map_or(99, |value| value.len())
}

#[test]
fn a_variable_counts_for_the_callers_too_and_is_not_stored() {
    fn scale() -> usize {
        length("SCALE")
    }
    #[memoize(persist)]
    fn inner() -> usize {
        ran();
        scale()
    }
    #[memoize(persist)]
    fn outer() -> usize {
        ran();
        inner()
    }
    follows_the_variable(outer);
}

#[test]
fn a_variable_whose_name_the_body_computes_counts() {
    #[memoize(persist)]
    fn setting(name: &str) -> usize {
        ran();
        length(&name.to_uppercase())
    }
    follows_the_variable(|| setting("scale"));
}

#[test]
fn a_variable_behind_a_static_counts() {
    static SCALE: LazyLock<usize> = LazyLock::new(|| length("SCALE"));
    #[memoize(persist)]
    fn scale() -> usize {
        ran();
        *SCALE
    }
    follows_the_variable(|| {
        LazyLock::force(&SCALE);
        scale()
    });
}

#[test]
fn a_variable_counts_for_a_stage() {
    #[memoize(lazy, persist)]
    fn scale() -> usize {
        ran();
        length("SCALE")
    }
    follows_the_variable(|| *scale().get());
}
