//! `get` and `try_get` on one `Result`, and where its error can go.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, thread};

use anyhow::{Context, anyhow};
use cachey::{CacheSize, Task, TaskError, memoize};

use crate::lab::{Lab, ROOMY, lab};

type Boxed = Box<dyn Error + Send + Sync>;

#[derive(CacheSize, Debug, PartialEq)]
struct Unique(Vec<u8>);

/// It has no trait at all.
struct Bare;

type Outcome<T> = Result<T, Bare>;

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn unique(lab: Lab) -> Outcome<Unique> {
    lab.note("unique");
    Ok(Unique(vec![1, 2]))
}

#[test]
fn a_value_moves_between_get_and_try_get() {
    let lab = lab(ROOMY);
    let task = unique(lab.clone());
    let buffer = task.try_get().ok().unwrap().0.as_ptr();
    for _ in 0..2 {
        assert!(matches!(&*task.get(), Ok(value) if value.0.as_ptr() == buffer));
        assert_eq!(task.try_get().ok().unwrap().0.as_ptr(), buffer);
    }
    assert_eq!(lab.runs(), ["unique"]);
}

#[test]
fn holding_both_forms_of_a_value_without_clone_runs_its_stage_once_more() {
    let lab = lab(ROOMY);
    let task = unique(lab.clone());
    let whole = task.get();
    let (one, two) = (task.try_get().ok().unwrap(), task.try_get().ok().unwrap());
    assert!(matches!(&*whole, Ok(value) if *value == *one));
    assert!(Arc::ptr_eq(&one, &two));
    assert_eq!(lab.runs(), ["unique", "unique"]);
}

#[derive(CacheSize)]
struct Cloned(#[cache_size(skip)] Arc<AtomicUsize>);

impl Clone for Cloned {
    fn clone(&self) -> Self {
        self.0.fetch_add(1, SeqCst);
        Self(Arc::clone(&self.0))
    }
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn cloned(lab: Lab) -> io::Result<Cloned> {
    lab.note("cloned");
    Ok(Cloned(Arc::default()))
}

#[test]
fn a_value_is_cloned_only_while_both_forms_are_held() {
    let lab = lab(ROOMY);
    let task = cloned(lab.clone());
    drop(task.get());
    let (bare, _again) = (task.try_get().unwrap(), task.try_get().unwrap());
    assert_eq!(bare.0.load(SeqCst), 0);
    let (_whole, _again) = (task.get(), task.get());
    assert_eq!(bare.0.load(SeqCst), 1);
    let _bare = task.try_get();
    assert_eq!((bare.0.load(SeqCst), lab.runs().len()), (2, 1));
}

#[test]
fn threads_read_both_forms_at_once() {
    let task = unique(lab(ROOMY));
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..2000).for_each(|_| assert!(task.get().is_ok())));
            scope.spawn(|| (0..2000).for_each(|_| assert!(task.try_get().is_ok())));
        }
    });
}

#[test]
fn a_source_can_be_a_result() {
    let good = Task::value(Ok::<u8, String>(1));
    assert_eq!(*good.try_get().unwrap(), 1);
    assert_eq!(*good.get(), Ok(1));
    let bad = Task::value(Err::<u8, String>("bad".into()));
    let whole = bad.get();
    assert_eq!(*whole, Err(bad.try_get().unwrap_err().into()));
}

#[test]
#[should_panic = "drop what `get` returned"]
fn holding_both_forms_of_a_source_says_what_to_do() {
    let source = Task::value(Ok::<u8, String>(1));
    let _whole = source.get();
    let _ = source.try_get();
}

macro_rules! failing {
    ($($name:ident: $error:ty = $value:expr;)*) => {$(
        #[memoize(lazy)]
        fn $name() -> Result<u8, $error> {
            Err($value)
        }
    )*};
}

failing! {
    with_io: io::Error = io::Error::new(io::ErrorKind::NotFound, "gone");
    with_anyhow: anyhow::Error = anyhow!("gone");
    with_box: Boxed = "gone".into();
    with_string: String = "gone".into();
    with_task_error: TaskError<io::Error> = with_io().try_get().unwrap_err();
    with_context: anyhow::Error = Err::<(), _>(io::Error::from(io::ErrorKind::NotFound))
        .context("no table")
        .unwrap_err();
}

macro_rules! passes_into {
    ($task:expr => $($target:ty),*) => {$({
        let attempt = || -> Result<u8, $target> { Ok(*$task.try_get()?) };
        assert_eq!(attempt().unwrap_err().to_string(), "gone");
    })*};
}

#[test]
fn errors_pass_through_the_question_mark() {
    passes_into!(with_io() => io::Error, Box<dyn Error>, Boxed, anyhow::Error);
    passes_into!(with_anyhow() => io::Error, Box<dyn Error>, Boxed, anyhow::Error);
    passes_into!(with_box() => io::Error, Box<dyn Error>, Boxed, anyhow::Error);
    passes_into!(with_string() => io::Error, Box<dyn Error>, Boxed, anyhow::Error, String);
    passes_into!(with_task_error() => io::Error, Boxed, anyhow::Error, TaskError<io::Error>);
}

#[test]
fn an_error_keeps_its_kind_and_its_causes() {
    let error = with_io().try_get().unwrap_err();
    assert!(std::ptr::eq::<io::Error>(&*error, &*error.clone()));
    assert_eq!(io::Error::from(error).kind(), io::ErrorKind::NotFound);

    let error = anyhow::Error::from(with_context().try_get().unwrap_err());
    assert_eq!(format!("{error:#}"), "no table: entity not found");
}

#[memoize(lazy)]
fn passing_on(before: Task<anyhow::Result<u8>>) -> anyhow::Result<u8> {
    Ok(*before.try_get()?)
}

#[memoize(lazy)]
fn explaining(before: Task<anyhow::Result<u8>>) -> anyhow::Result<u8> {
    Ok(*before.try_get().context("no report")?)
}

#[test]
fn passing_an_error_on_adds_no_layer_and_loses_no_context() {
    let error = passing_on(passing_on(with_context()))
        .try_get()
        .unwrap_err();
    assert!(error.is::<io::Error>());
    let error = passing_on(explaining(with_context()))
        .try_get()
        .unwrap_err();
    assert_eq!(
        format!("{error:#}"),
        "no report: no table: entity not found"
    );
}
