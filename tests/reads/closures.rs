//! What a `Closure` argument reads.

use std::{env, fs, thread};

use cachey::{Closure, closure, memoize};

use crate::program::{Program, follows_the_file, ran};

#[memoize(persist)]
fn elsewhere<F: Fn(char) -> String + Sync>(read: Closure<F>) -> String {
    ran();
    thread::scope(|scope| scope.spawn(|| read('a')).join().unwrap())
}

#[test]
fn a_file_that_a_closure_names_counts() {
    follows_the_file(|| elsewhere(closure!(|_: char| fs::read_to_string("data/a.txt").unwrap())));
}

#[test]
fn a_variable_that_a_closure_reads_counts() {
    let read = closure!(|_: char| env::var("SCALE").unwrap());
    let Some(mut program) = Program::new(|| elsewhere(read)) else {
        return;
    };
    for value in ["1", "2"] {
        program.set("SCALE", Some(value));
        program.runs_then_hits(value);
    }
}

#[test]
fn a_path_that_a_closure_computes_is_not_reused_by_another_process() {
    let read = closure!(|name: char| fs::read_to_string(format!("data/{name}.txt")).unwrap());
    let Some(program) = Program::new(|| elsewhere(read) + &elsewhere(read)) else {
        return;
    };
    for text in ["1", "2"] {
        program.write("data/a.txt", text);
        let run = program.run();
        assert_eq!((run.answer, run.bodies), (text.repeat(2), 1));
    }
}

#[test]
fn a_memoized_call_in_a_closure_on_another_thread_counts() {
    #[memoize]
    fn text() -> String {
        fs::read_to_string(cachey::InputFile::new("data/a.txt")).unwrap()
    }
    follows_the_file(|| elsewhere(closure!(|_: char| text())));
}
