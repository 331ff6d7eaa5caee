//! Memoized functions that do what a graph of steps says.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use cachey::{CallContext, InputFile, Task, memoize};
use futures_lite::future::{block_on, yield_now};

use crate::lab::{Lab, Source};

/// The oldest version that was seen of each source.
pub type Versions = BTreeMap<u32, u32>;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Sync,
    Async,
    Lazy,
}

pub struct Node {
    pub kind: Kind,
    pub persist: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
#[cfg_attr(
    not(feature = "disk"),
    expect(dead_code, reason = "some are for the differential test")
)]
pub enum Step {
    Call(usize),
    /// The same through a task that is another stage's argument.
    Pipe(usize),
    /// Reads a file, or finds it absent.
    Read(u8),
    /// Has a memoized function read it, which fails if it is absent.
    Load(u8),
    Row(u8),
    Tagged(u8),
    Price(Duration),
    /// Takes the step only while the oldest version so far is odd.
    IfOdd(Box<Step>),
    OnThread(Box<Step>),
    InTask(Box<Step>),
    Untracked(Box<Step>),
    Custom(Arc<dyn Fn(&Lab) -> Versions + Send + Sync>),
}

impl Step {
    pub fn custom(step: impl Fn(&Lab) -> Versions + Send + Sync + 'static) -> Self {
        Self::Custom(Arc::new(step))
    }
}

pub fn see(lab: &Lab, source: Source) -> Versions {
    [(source.number(), lab.version(source.number()))].into()
}

pub fn merge(all: &mut Versions, more: Versions) {
    for (source, version) in more {
        let oldest = all.entry(source).or_insert(version);
        *oldest = version.min(*oldest);
    }
}

pub fn is_odd(so_far: &Versions) -> bool {
    so_far.values().min().is_some_and(|oldest| oldest % 2 == 1)
}

type Boxed = Pin<Box<dyn Future<Output = Versions> + Send>>;

async fn body(lab: Lab, node: usize) -> Versions {
    let mut seen = Versions::new();
    for step in lab.world.nodes[node].steps.clone() {
        match step {
            Step::IfOdd(_) if !is_odd(&seen) => {}
            step => merge(&mut seen, take(lab.clone(), step).await),
        }
        yield_now().await;
    }
    lab.world.runs.lock().unwrap().push((node, seen.clone()));
    seen
}

fn take(lab: Lab, step: Step) -> Boxed {
    Box::pin(async move {
        let of_file = |file: u8, version: Option<u32>| [(file.into(), version.unwrap_or(0))].into();
        match step {
            Step::Call(node) => call(lab, node).await,
            Step::Pipe(node) => (*pipe(lab.clone(), persisted::lazy(lab, node)).get()).clone(),
            Step::Read(file) => of_file(file, read(&InputFile::new(lab.path(file)))),
            Step::Load(file) => of_file(file, load(&lab, &InputFile::new(lab.path(file))).ok()),
            Step::Row(number) if number % 2 == 0 => row(&lab, number),
            Step::Row(number) => stored_row(&lab, number),
            Step::Tagged(number) => {
                cachey::tag(&number);
                see(&lab, Source::Tagged(number))
            }
            Step::Price(ttl) => price(&lab, ttl),
            Step::IfOdd(step) => take(lab, *step).await,
            Step::OnThread(step) => {
                let context = CallContext::current();
                let work = move || context.run(|| block_on(take(lab, *step)));
                thread::spawn(work).join().unwrap()
            }
            Step::InTask(step) => {
                let task = CallContext::current().run_async(take(lab, *step));
                thread::spawn(|| block_on(task)).join().unwrap()
            }
            Step::Untracked(step) => cachey::untracked_async(take(lab, *step)).await,
            Step::Custom(step) => step(&lab),
        }
    })
}

pub fn call(lab: Lab, node: usize) -> Boxed {
    match lab.world.nodes[node].persist {
        true => Box::pin(persisted::call(lab, node)),
        false => Box::pin(in_memory::call(lab, node)),
    }
}

macro_rules! functions {
    ($module:ident $(, $($option:tt)*)?) => {
        mod $module {
            use super::*;

            #[memoize(cache = lab.cache, skip(lab), $($($option)*)?)]
            fn sync(lab: &Lab, node: usize) -> Versions {
                block_on(body(lab.clone(), node))
            }

            #[memoize(cache = lab.cache, skip(lab), $($($option)*)?)]
            async fn future(lab: &Lab, node: usize) -> Versions {
                body(lab.clone(), node).await
            }

            #[memoize(lazy, cache = lab.cache, skip(lab), $($($option)*)?)]
            pub fn lazy(lab: Lab, node: usize) -> Versions {
                block_on(body(lab, node))
            }

            pub async fn call(lab: Lab, node: usize) -> Versions {
                match lab.world.nodes[node].kind {
                    Kind::Sync => sync(&lab, node),
                    Kind::Async => future(&lab, node).await,
                    Kind::Lazy => (*lazy(lab, node).get()).clone(),
                }
            }
        }
    };
}

functions!(in_memory);
functions!(persisted, persist);

#[memoize(lazy, persist, cache = lab.cache, skip(lab))]
fn pipe(lab: Lab, input: Task<Versions>) -> Versions {
    (*input.get()).clone()
}

fn read(file: &InputFile) -> Option<u32> {
    Some(fs::read_to_string(file).ok()?.parse().unwrap())
}

#[memoize(persist, cache = lab.cache, skip(lab))]
pub fn load(lab: &Lab, file: &InputFile) -> Result<u32, ()> {
    read(file).ok_or(())
}

/// The even rows.
#[memoize(cache = lab.cache, skip(lab), entry = row_entry)]
pub fn row(lab: &Lab, number: u8) -> Versions {
    see(lab, Source::Row(number))
}

/// The odd ones.
#[memoize(persist, cache = lab.cache, skip(lab), entry = stored_row_entry)]
pub fn stored_row(lab: &Lab, number: u8) -> Versions {
    see(lab, Source::Row(number))
}

#[memoize(persist, cache = lab.cache, skip(lab), ttl = ttl)]
pub fn price(lab: &Lab, ttl: Duration) -> Versions {
    see(lab, Source::Price)
}

/// The ways of telling the cache that a row has changed.
pub const ROW_NOTICES: [fn(&Lab, u8); 4] = [
    |lab, number| _ = entry(lab, number).invalidate().unwrap(),
    |lab, number| {
        let now = see(lab, Source::Row(number));
        entry(lab, number).set(now).unwrap();
    },
    |lab, number| _ = cachey::refresh(|| block_on(take(lab.clone(), Step::Row(number)))),
    |lab, number| {
        let name = ["graph::row", "graph::stored_row"][usize::from(number % 2)];
        lab.cache.invalidate_function(name).unwrap();
    },
];

fn entry(lab: &Lab, number: u8) -> cachey::Entry<'static, Versions> {
    [row_entry, stored_row_entry][usize::from(number % 2)](lab, number)
}
