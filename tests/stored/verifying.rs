//! What is said about results that do not repeat. Each test has child processes run a function.

use std::collections::HashSet;
use std::env;

use cachey::{Task, memoize};

use crate::child::{self, Child};
use crate::support::Folder;

#[memoize(persist)]
fn greeting() -> String {
    cachey::untracked(|| env::var("GREETING").unwrap())
}

#[memoize(lazy)]
fn vocabulary(is_sorted: bool) -> Vec<u32> {
    let mut words: Vec<u32> = (0..100).collect::<HashSet<_>>().into_iter().collect();
    if is_sorted {
        words.sort_unstable();
    }
    words
}

#[memoize(lazy, persist)]
fn encode(vocabulary: Task<Vec<u32>>) -> Option<usize> {
    vocabulary.get().iter().position(|word| *word == 7)
}

#[test]
#[ignore = "run by the tests below"]
fn caller() {
    let Some((_, script)) = child::assignment() else {
        return;
    };
    let vocabulary = vocabulary(script.contains("sorted"));
    for word in script.split(' ') {
        match word {
            "greeting" => child::say(greeting()),
            "vocabulary" => _ = vocabulary.get(),
            "encode" => _ = encode(vocabulary.clone()).get(),
            _ => {}
        }
    }
}

#[test]
fn verifying_reports_a_stale_result_and_replaces_it() {
    let folder = Folder::new();
    let greet = |greeting, share| {
        let mut command = child::command("verifying::caller", folder.path(), "greeting");
        let mut child = Child::spawn(
            command
                .env("GREETING", greeting)
                .env("CACHEY_VERIFY", share),
        );
        (child.hear(), child.finish())
    };
    assert_eq!(greet("hello", "0"), ("hello".into(), String::new()));
    assert_eq!(greet("hello", "1"), ("hello".into(), String::new()));
    assert_eq!(greet("hallo", "0"), ("hello".into(), String::new()));
    let (answer, report) = greet("hallo", "1");
    assert_eq!(answer, "hallo");
    assert!(
        report.contains("greeting` gave a result that differs"),
        "{report}"
    );
    assert_eq!(greet("hola", "0"), ("hallo".into(), String::new()));
    assert!(greet("hola", "2").1.contains("not a share from 0 to 1"));
}

#[test]
fn a_stage_that_no_longer_agrees_with_a_stored_one_is_reported() {
    for script in ["vocabulary encode", "encode vocabulary"] {
        let reports = |script: &str| {
            let folder = Folder::new();
            [(); 2].map(|()| Child::new("verifying::caller", folder.path(), script).finish())
        };
        let [first, second] = reports(script);
        assert_eq!(first, "");
        assert!(
            second.contains("vocabulary` gave a result that differs"),
            "{second}"
        );
        assert_eq!(reports(&format!("sorted {script}")), ["", ""]);
    }
}
