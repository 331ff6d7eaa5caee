//! Errors, panics and arguments without a key: nothing that derives from them is stored.

use std::panic::catch_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{io, thread};

use cachey::{CacheKey, KeyWriter, Task, memoize};

use crate::lab::{Lab, ROOMY, every_kind, lab, stage};

type Switch = Arc<AtomicBool>;

fn broken() -> Switch {
    Arc::new(AtomicBool::new(true))
}

#[memoize(lazy, cache = lab.cache, skip(lab, is_broken))]
fn fetch(lab: Lab, is_broken: Switch) -> io::Result<u64> {
    lab.note("fetch");
    if is_broken.load(SeqCst) {
        return Err(io::Error::new(io::ErrorKind::TimedOut, "no answer"));
    }
    Ok(7)
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn times(lab: Lab, input: Task<io::Result<u64>>, factor: u64) -> io::Result<u64> {
    Ok(*input.try_get()? * factor)
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn or_zero(lab: Lab, input: Task<io::Result<u64>>) -> u64 {
    input.try_get().map_or(0, |value| *value)
}

#[test]
fn an_error_reaches_the_caller_and_is_not_stored() {
    let (lab, is_broken) = (lab(ROOMY), broken());
    let last = times(lab.clone(), fetch(lab.clone(), is_broken.clone()), 2);
    let error = last.try_get().unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    assert_eq!((error.to_string(), lab.entries()), ("no answer".into(), 0));

    is_broken.store(false, SeqCst);
    assert_eq!((*last.try_get().unwrap(), lab.entries()), (14, 2));
}

#[test]
fn what_swallows_an_error_is_not_stored_and_other_branches_are() {
    let (lab, is_broken) = (lab(ROOMY), broken());
    let swallowed = or_zero(lab.clone(), fetch(lab.clone(), is_broken.clone()));
    let last = stage(&lab, "last", &[&swallowed, &stage(&lab, "other", &[])]);
    assert_eq!((*last.get(), lab.entries()), (2, 1));
    is_broken.store(false, SeqCst);
    assert_eq!((*last.get(), lab.entries()), (9, 4));
}

#[test]
fn a_failing_stage_runs_once_for_all_its_consumers() {
    for lab in every_kind() {
        let branch = |factor| {
            let input = fetch(lab.clone(), broken());
            or_zero(lab.clone(), times(lab.clone(), input, factor))
        };
        assert_eq!(*stage(&lab, "last", &[&branch(2), &branch(3)]).get(), 1);
        assert_eq!(lab.runs(), ["fetch", "last"]);
    }
}

#[memoize(cache = lab.cache, skip(lab))]
fn read_elsewhere(lab: &Lab, task: &Task<u64>) -> u64 {
    lab.note("read");
    thread::scope(|scope| *scope.spawn(|| task.get()).join().unwrap())
}

#[memoize(cache = lab.cache, skip(lab))]
fn extend_and_read(lab: &Lab, task: Task<io::Result<u64>>) -> u64 {
    *or_zero(lab.clone(), task).get()
}

#[test]
fn an_ordinary_function_does_not_store_what_derives_from_a_failure() {
    let (lab, is_broken) = (lab(ROOMY), broken());
    let fetched = times(lab.clone(), fetch(lab.clone(), is_broken.clone()), 11);
    let swallowed = or_zero(lab.clone(), fetched.clone());
    assert_eq!(read_elsewhere(&lab, &swallowed), 0);
    assert_eq!(extend_and_read(&lab, fetched.clone()), 0);
    assert_eq!(lab.entries(), 0);

    is_broken.store(false, SeqCst);
    assert_eq!(extend_and_read(&lab, fetched), 77);
    assert_eq!(read_elsewhere(&lab, &swallowed), 77);
    assert_eq!(lab.entries(), 5);
}

#[memoize(lazy, cache = lab.cache, skip(lab, is_broken))]
fn explode(lab: Lab, is_broken: Switch) -> u64 {
    assert!(!is_broken.load(SeqCst), "the stage broke");
    1
}

#[test]
fn a_panic_reaches_the_caller_and_leaves_the_cache_usable() {
    let (lab, is_broken) = (lab(ROOMY), broken());
    let risky = explode(lab.clone(), is_broken.clone());
    let last = stage(&lab, "last", &[&stage(&lab, "other", &[]), &risky]);
    let panic = catch_unwind(|| last.get()).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"the stage broke"));

    is_broken.store(false, SeqCst);
    assert_eq!(*last.get(), 3);
    assert_eq!(lab.runs(), ["last", "other"]);
}

#[memoize(lazy, cache = lab.cache, skip(lab, is_broken))]
fn catch_inside(lab: Lab, is_broken: Switch) -> u64 {
    let inner = explode(lab, is_broken);
    catch_unwind(|| *inner.get()).unwrap_or(0)
}

#[memoize(cache = lab.cache, skip(lab))]
fn catch_outside(lab: &Lab, task: &Task<u64>) -> u64 {
    let later = stage(lab, "later", &[task]);
    catch_unwind(|| *later.get()).unwrap_or(0)
}

#[test]
fn what_catches_a_panic_is_not_stored() {
    let lab = lab(ROOMY);
    assert_eq!(*catch_inside(lab.clone(), broken()).get(), 0);
    let middle = stage(&lab, "middle", &[&explode(lab.clone(), broken())]);
    assert_eq!(catch_outside(&lab, &middle), 0);
    assert_eq!(lab.entries(), 0);
}

#[derive(Clone)]
enum Keyless {
    Declines,
    Panics,
}

impl CacheKey for Keyless {
    fn write_key(&self, key: &mut KeyWriter) {
        assert!(matches!(self, Self::Declines), "no key");
        key.uncacheable();
    }
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn taking<A: CacheKey + Clone + Send + Sync + 'static>(lab: Lab, input: Task<u64>, _: A) -> u64 {
    lab.note("taking");
    *input.get()
}

#[test]
fn an_argument_without_a_key_stops_storing_from_there_on() {
    let lab = lab(ROOMY);
    let first = stage(&lab, "first", &[]);
    assert_eq!((*first.get(), lab.runs().len()), (1, 1));
    for middle in [
        taking(lab.clone(), first.clone(), Keyless::Declines),
        taking(lab.clone(), first.clone(), Keyless::Panics),
        taking(lab.clone(), first.clone(), Task::value(Keyless::Declines)),
    ] {
        let last = stage(&lab, "last", &[&middle, &middle]);
        for _ in 0..2 {
            assert_eq!(read_elsewhere(&lab, &last), 3);
            assert_eq!(lab.runs(), ["last", "read", "taking"]);
        }
    }
    assert_eq!(lab.entries(), 1);
}

#[test]
fn a_stage_that_gives_an_error_another_kind_keeps_it() {
    #[memoize(lazy)]
    fn recast(input: Task<io::Result<u64>>) -> io::Result<u64> {
        let recast = |error| io::Error::new(io::ErrorKind::InvalidData, error);
        Ok(*input.try_get().map_err(recast)?)
    }
    let error = recast(fetch(lab(ROOMY), broken())).try_get().unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidData);
}

#[test]
fn a_panicking_clone_does_not_fail_a_read() {
    #[derive(cachey::CacheSize)]
    struct Touchy(u64);

    impl Clone for Touchy {
        fn clone(&self) -> Self {
            panic!("on purpose")
        }
    }

    #[memoize(lazy)]
    fn touchy() -> Result<Touchy, ()> {
        Ok(Touchy(7))
    }
    let task = touchy();
    let whole = task.get();
    assert_eq!(task.try_get().unwrap().0, 7);
    assert!(whole.is_ok());
}
