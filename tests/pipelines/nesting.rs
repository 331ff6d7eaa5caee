//! Tasks that a stage reads without their being in its key, or on other threads.

use std::sync::Arc;
use std::{fs, thread};

use cachey::{InputFile, Task, memoize};

use crate::files::{file_holding, number};
use crate::lab::{Lab, ROOMY, disabled, every_kind, lab, stage};

#[memoize(lazy, cache = lab.cache, skip(lab), key(hidden = hidden.fingerprint()))]
fn twice(lab: Lab, hidden: Task<u64>) -> u64 {
    *hidden.get() + *hidden.get()
}

#[test]
fn a_task_outside_the_key_runs_when_the_body_asks() {
    for lab in every_kind() {
        let hidden = stage(&lab, "b", &[&stage(&lab, "a", &[])]);
        assert_eq!(*twice(lab.clone(), hidden).get(), 4);
        assert_eq!(lab.runs(), ["a", "b"]);
    }
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn building(lab: Lab, input: Task<u64>) -> u64 {
    let equal = stage(&lab, "a", &[]);
    *stage(&lab, "inner", &[&input, &equal]).get()
}

#[test]
fn a_task_built_in_a_body_shares_with_the_graph_around_it() {
    for lab in every_kind() {
        let outer = building(lab.clone(), stage(&lab, "a", &[]));
        let planned = stage(
            &lab,
            "inner",
            &[&stage(&lab, "a", &[]), &stage(&lab, "a", &[])],
        );
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
        let last = stage(&lab, "last", &[&outer, &planned]);
        assert_eq!(*pool.unwrap().install(|| last.get()), 7);
        assert_eq!(lab.runs(), ["a", "inner", "last"]);
    }
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn fibonacci(lab: Lab, n: u64) -> u64 {
    match n {
        0 | 1 => n,
        _ => *fibonacci(lab.clone(), n - 1).get() + *fibonacci(lab, n - 2).get(),
    }
}

#[test]
fn a_lazy_function_calls_itself() {
    assert_eq!(*fibonacci(lab(ROOMY), 50).get(), 12_586_269_025);
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn on_threads(lab: Lab, inputs: Vec<Task<u64>>) -> u64 {
    let readers = inputs
        .into_iter()
        .map(|input| thread::spawn(move || *input.get()));
    let readers: Vec<_> = readers.collect();
    readers
        .into_iter()
        .map(|reader| reader.join().unwrap())
        .sum()
}

#[test]
fn a_body_reads_its_inputs_on_threads_of_its_own_without_rerunning_them() {
    for lab in [lab(0), disabled()] {
        let inputs = vec![stage(&lab, "a", &[]), stage(&lab, "b", &[])];
        assert_eq!(*on_threads(lab.clone(), inputs).get(), 2);
        assert_eq!(lab.runs(), ["a", "b"]);
    }
}

#[memoize(lazy)]
fn failing() -> Result<u64, ()> {
    Err(())
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn swallowing(lab: Lab, elsewhere: bool) -> bool {
    let inner = failing();
    match elsewhere {
        true => thread::spawn(move || inner.get().is_ok()).join().unwrap(),
        false => inner.get().is_ok(),
    }
}

#[test]
fn a_failure_inside_a_body_keeps_its_stage_from_being_stored() {
    let lab = lab(ROOMY);
    for elsewhere in [false, true] {
        assert!(!*swallowing(lab.clone(), elsewhere).get());
    }
    assert_eq!(lab.entries(), 0);
}

type Parts = Task<Vec<Task<u64>>>;

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn first_on_a_thread(lab: Lab, parts: Parts) -> u64 {
    let parts = parts.get();
    thread::spawn(move || *parts[0].get()).join().unwrap()
}

#[memoize(cache = lab.cache, skip(lab))]
fn first(lab: &Lab, parts: &Parts) -> u64 {
    *parts.get()[0].get()
}

#[test]
fn a_changed_file_behind_a_task_in_a_source_stops_all_storing() {
    let as_stage = |lab: &Lab, parts: &Parts| *first_on_a_thread(lab.clone(), parts.clone()).get();
    for read in [as_stage, first] {
        let (lab, (_folder, path)) = (lab(ROOMY), file_holding("1"));
        let build = || Task::value(vec![number(lab.clone(), InputFile::new(&path))]);
        let parts = build();
        fs::write(&path, "2").unwrap();
        assert_eq!((read(&lab, &parts), lab.entries()), (2, 0));
        fs::write(&path, "1").unwrap();
        assert_eq!((read(&lab, &build()), lab.entries()), (1, 2));
    }
}

type Reading = Arc<dyn Fn(&Task<u64>) -> u64 + Send + Sync>;

#[memoize(lazy, cache = lab.cache, skip(lab, read))]
fn through_arc(lab: Lab, read: Reading, input: Arc<Task<u64>>) -> u64 {
    thread::spawn(move || read(&input)).join().unwrap()
}

#[test]
fn an_input_that_runs_again_on_another_thread_from_a_changed_file_stops_all_storing() {
    for is_direct in [true, false] {
        let (no_room, lab, (_folder, path)) = (lab(0), lab(ROOMY), file_holding("1"));
        let input = Arc::new(number(no_room.clone(), InputFile::new(&path)));
        let read = Arc::new(move |input: &Task<u64>| {
            fs::write(&path, "2").unwrap();
            match is_direct {
                true => *input.get(),
                false => *stage(&no_room, "later", &[input]).get() - 1,
            }
        });
        assert_eq!(*through_arc(lab.clone(), read, input).get(), 2);
        assert_eq!(lab.entries(), 0);
    }
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn blob(lab: Lab, number: usize) -> Vec<u8> {
    vec![number as u8; 1000]
}

/// How many of the blobs that it has dropped are still alive at its end.
#[memoize(lazy, cache = lab.cache, skip(lab))]
fn read_blobs(lab: Lab) -> usize {
    let read = |number| std::sync::Arc::downgrade(&blob(lab.clone(), number).get());
    let blobs: Vec<_> = (0..100).map(read).collect();
    blobs.iter().filter(|blob| blob.strong_count() > 0).count()
}

#[test]
fn a_result_that_a_body_asked_for_is_released_when_the_body_drops_it() {
    assert_eq!(*read_blobs(lab(0)).get(), 0);
}
