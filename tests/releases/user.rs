//! A user's program, which `.ci/full.d/store` builds against the first release and against this one.
//!
//! It checks every answer, and prints how many bodies ran and how many faults there were.

use cachey::{GLOBAL, Task, memoize};

fn expected(key: u32) -> (String, Vec<u32>) {
    // Every fifth is long enough to be compressed.
    let len = if key % 5 == 4 { 70_000 } else { 10 };
    (format!("result {key}"), vec![key; len])
}

#[memoize(persist, version = "1", entry = labelled_entry)]
fn labelled(key: u32) -> (String, Vec<u32>) {
    expected(key)
}

#[memoize(persist)]
fn unlabelled(key: u32) -> (String, Vec<u32>) {
    expected(key)
}

#[memoize(persist)]
fn costly(key: u32) -> Vec<u64> {
    std::thread::sleep(std::time::Duration::from_millis(200));
    (1..10_000_u64).map(|it| it * u64::from(key)).collect()
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let keys = || arguments[1].parse::<u32>().unwrap()..arguments[2].parse().unwrap();
    match &*arguments[0] {
        "labelled" => keys().for_each(|key| assert_eq!(labelled(key), expected(key))),
        "unlabelled" => keys().for_each(|key| assert_eq!(unlabelled(key), expected(key))),
        "costly" => keys().for_each(|key| assert_eq!(costly(key)[1], 2 * u64::from(key))),
        "invalidate" => keys().for_each(|key| assert!(labelled_entry(key).invalidate().unwrap())),
        "save" => Task::value(expected(4)).save(&arguments[1]).unwrap(),
        _ => match Task::<(String, Vec<u32>)>::load(&arguments[1]) {
            Ok(task) => assert_eq!(*task.get(), expected(4)),
            Err(error) => return println!("{error}"),
        },
    }
    let stats = GLOBAL.stats();
    println!("{} runs, {} faults", stats.misses, stats.disk.faults);
}
