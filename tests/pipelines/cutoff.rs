//! A stage that runs again and gives an equal result leaves the stored stages after it in use.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use cachey::{CacheSize, InputFile, Task, memoize};
use serde::{Deserialize, Serialize};
use tempfile::tempdir;

use crate::lab::{Lab, NOTHING, ROOMY};
use crate::stored::open;

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn parity(lab: Lab, number: u64) -> u64 {
    lab.note("parity");
    number % 2
}

#[memoize(lazy, persist, cache = lab.cache, skip(lab))]
fn plus(lab: Lab, name: &'static str, input: Task<u64>, amount: u64) -> u64 {
    lab.note(name);
    *input.get() + amount
}

/// Gives the result, the stages that ran and the entries that were read, as after a restart.
fn run(folder: &Path, build: impl Fn(Lab) -> Task<u64>) -> (u64, Vec<String>, u64) {
    let lab = open(folder, ROOMY);
    (
        *build(lab.clone()).get(),
        lab.runs(),
        lab.cache.stats().disk.hits,
    )
}

#[test]
fn stored_stages_hit_after_an_equal_result_and_then_only_the_last_is_read() {
    let folder = tempdir().unwrap();
    let sum = |number, amount| {
        let (sum, runs, reads) = run(folder.path(), |lab| {
            let first = plus(lab.clone(), "a", parity(lab.clone(), number), 10);
            plus(lab, "b", first, amount)
        });
        (sum, runs.join(" "), reads)
    };
    assert_eq!(sum(1, 100), (111, "a b parity".into(), 0));
    assert_eq!(sum(3, 100), (111, "parity".into(), 2));
    assert_eq!(sum(3, 100), (111, String::new(), 1));
    assert_eq!(sum(5, 200), (211, "b parity".into(), 1));
    assert_eq!(sum(4, 100), (110, "a b parity".into(), 0));
}

/// It has no key.
#[derive(CacheSize, Deserialize, Serialize)]
struct Words(Vec<String>);

#[memoize(lazy, persist, cache = lab.cache, skip(lab))]
fn words(lab: Lab, file: InputFile) -> Result<Words, String> {
    let text = fs::read_to_string(file).map_err(|error| error.to_string())?;
    Ok(Words(text.split_whitespace().map(Into::into).collect()))
}

#[memoize(lazy, persist, cache = lab.cache, skip(lab))]
fn score(lab: Lab, words: Task<Result<Words, String>>, weight: PathBuf) -> u64 {
    lab.note("score");
    let weight = fs::read(InputFile::new(weight)).unwrap().len();
    (words.try_get().unwrap().0.len() * weight) as u64
}

#[test]
fn a_result_that_was_taken_over_still_rests_on_its_own_files() {
    let folder = tempdir().unwrap();
    let [text, weight] = ["text", "weight"].map(|name| folder.path().join(name));
    let after_writing = |path: &Path, content| {
        fs::write(path, content).unwrap();
        let (score, runs, _) = run(folder.path(), |lab| {
            score(
                lab.clone(),
                words(lab, InputFile::new(&text)),
                weight.clone(),
            )
        });
        (score, runs.len())
    };
    fs::write(&weight, "x").unwrap();
    assert_eq!(after_writing(&text, "a b"), (2, 1));
    assert_eq!(after_writing(&text, "a   b\n"), (2, 0));
    assert_eq!(after_writing(&weight, "xx"), (4, 1));
    assert_eq!(after_writing(&text, "a b c"), (6, 1));
}

#[memoize(lazy, persist, cache = lab.cache, skip(lab))]
fn difference(lab: Lab, inputs: HashMap<bool, Task<u64>>) -> u64 {
    lab.note("difference");
    10 + *inputs[&true].get() - *inputs[&false].get()
}

#[test]
fn inputs_that_trade_results_are_not_equal() {
    let folder = tempdir().unwrap();
    for (left, right) in (0..6).flat_map(|left| (0..6).map(move |right| (left, right))) {
        let (found, ..) = run(folder.path(), |lab| {
            let inputs = [(true, left), (false, right)];
            let inputs = inputs.map(|(side, number)| (side, parity(lab.clone(), number)));
            difference(lab, inputs.into())
        });
        assert_eq!(found, 10 + left % 2 - right % 2);
    }
}

#[memoize(lazy, persist, cache = lab.cache, skip(lab))]
fn label(lab: Lab, input: Task<u64>) -> String {
    input.fingerprint().to_string()
}

#[test]
fn a_stage_that_reads_a_fingerprint_runs_again() {
    let folder = tempdir().unwrap();
    for number in [1, 3] {
        let lab = open(folder.path(), ROOMY);
        let input = parity(lab.clone(), number);
        assert_eq!(
            *label(lab, input.clone()).get(),
            input.fingerprint().to_string()
        );
    }
}

#[test]
fn refresh_runs_every_stage() {
    let folder = tempdir().unwrap();
    let lab = open(folder.path(), ROOMY);
    let task = |number| plus(lab.clone(), "a", parity(lab.clone(), number), 1);
    task(1).get();
    lab.runs();
    cachey::refresh(|| task(3).get());
    assert_eq!(lab.runs(), ["a", "parity"]);
    task(3).get();
    assert_eq!(lab.runs(), NOTHING);
}

#[memoize(lazy, persist, cache = lab.cache, skip(lab))]
fn odd_numbers(lab: Lab, listed: Vec<Task<u64>>, named: HashMap<u64, Task<u64>>) -> u64 {
    lab.note("odd_numbers");
    let inputs = listed.iter().chain(named.values());
    inputs.map(|input| *input.get()).sum()
}

#[test]
fn a_stage_with_thousands_of_inputs_hits_after_one_gives_an_equal_result() {
    // One key is shorter than what is hashed at once, and the other longer.
    for count in [500, 5_000] {
        let folder = tempdir().unwrap();
        let with = |first, last| {
            let (total, runs, _) = run(folder.path(), |lab| {
                let numbers = [first].into_iter().chain(1..count - 1).chain([last]);
                let mut listed: Vec<_> = numbers.map(|it| parity(lab.clone(), it)).collect();
                let named = (0..).zip(listed.split_off(count as usize * 4 / 5));
                odd_numbers(lab, listed, named.collect())
            });
            (total - count / 2, runs.contains(&"odd_numbers".to_owned()))
        };
        assert_eq!(with(0, 10_001), (0, true));
        assert_eq!(with(10_000, 10_001), (0, false));
        assert_eq!(with(10_000, 10_003), (0, false));
        assert_eq!(with(10_005, 10_003), (1, true));
    }
}
