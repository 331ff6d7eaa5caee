//! `loom` models of the table, under memory orders weaker than any one processor's. Run with
//! `RUSTFLAGS="--cfg cachey_loom" cargo test -p cachey-core --lib orderings`.
//!
//! `.ci/full.d/loom` weakens each fence and ordering in turn, and requires one of these to fail.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use loom::cell::UnsafeCell;
use loom::thread;

use super::{Boxed, Garbage, Table, Value, shard_of};
use crate::key::{FunctionId, Slot};
use crate::memory::entry::{Entry, Probe};
use crate::memory::word::Kind;
use crate::policy::Stamp;

/// Memory that `loom` watches: it fails a model in which two accesses, one a write, are not ordered.
#[derive(Default)]
struct Watched(UnsafeCell<()>);

// SAFETY: the cell holds nothing, and no pointer to it is followed.
#[allow(unsafe_code)]
unsafe impl Sync for Watched {}

/// A boxed value, whose drop is a write to memory that outlives it.
struct Witness(Arc<(Watched, AtomicUsize)>);

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.0.0.with_mut(|_| ());
        self.0.1.fetch_add(1, Relaxed);
    }
}

struct Scene {
    table: Table<(), Watched>,
    /// The first box, and how often it has been dropped.
    first: Arc<(Watched, AtomicUsize)>,
}

const KEY: Slot<'static> = Slot {
    function: FunctionId(0),
    arguments: &[1; 8],
};

impl Scene {
    /// `loom` cannot see the standard lock that makes a hazard, so two are made beforehand.
    fn new() -> Self {
        let table = Table::new();
        drop([table.guard(), table.guard()]);
        Self {
            table,
            first: Arc::default(),
        }
    }

    fn probe(&self) -> Probe<'static> {
        self.table.seeds.probe(KEY)
    }

    fn change(&self, new: Option<([u64; 3], u64, Value)>) {
        let (probe, mut garbage) = (self.probe(), Garbage::new(&self.table));
        let mut shard = self.table.lock(shard_of(probe.hash));
        let old = shard.find(&probe);
        let Some((identity, nanos, value)) = new else {
            return shard.remove(&old.unwrap(), &mut garbage);
        };
        let entry = Entry {
            identity,
            word: 0,
            nanos,
            stamp: Stamp(0),
        };
        shard.put(probe.hash, entry, value, old.as_ref(), &mut garbage);
    }

    fn put_number(&self, number: u64) {
        let identity = Entry::inline_identity(self.probe().short.unwrap(), Kind(1));
        self.change(Some((identity, number, Value::Word(number))));
    }

    fn put_box(&self) {
        let boxed = Boxed::new(KEY.arguments, Witness(Arc::clone(&self.first)), None);
        self.change(Some((
            Entry::boxed_identity(&self.probe(), 1),
            0,
            Value::Boxed(boxed),
        )));
    }

    fn clear(&self) {
        let mut garbage = Garbage::new(&self.table);
        self.table
            .lock(shard_of(self.probe().hash))
            .clear(&mut garbage);
    }

    fn read(&self) {
        let probe = self.probe();
        let search = self.table.search(probe.hash);
        search.local().0.with_mut(|_| ());
        // Before the box is touched, so that a weakened table fails here and does not crash.
        if search
            .guess(probe.hash)
            .is_some_and(|(_, entry)| entry.is_boxed())
        {
            self.first.0.0.with(|_| ());
            assert_eq!(self.first.1.load(Relaxed), 0, "found after it was freed");
        }
        if let Some(held) = search.hold(&probe, |_, _, _| ()) {
            match held.parts() {
                (_, Some(_), _) => self.first.0.0.with(|_| ()),
                (entry, None, _) => assert_eq!(entry.word, entry.nanos, "torn"),
            }
        }
    }

    fn sample(&self) {
        let mut guard = self.table.guard();
        guard.sample(self.probe().hash, |_| ());
        guard.entry(self.probe().hash);
    }
}

fn model(prepare: fn(&Scene), reader: fn(&Scene), writer: fn(&Scene)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || {
        // The model's own first thread has too small a stack.
        let spawn = |job: Box<dyn FnOnce() + Send>| {
            thread::Builder::new()
                .stack_size(1 << 17)
                .spawn(job)
                .unwrap()
        };
        let whole = move || {
            let scene = Arc::new(Scene::new());
            prepare(&scene);
            let other = Arc::clone(&scene);
            let reading = spawn(Box::new(move || reader(&other)));
            writer(&scene);
            reading.join().unwrap();
            scene.clear();
            assert_eq!(Arc::strong_count(&scene.first), 1, "a box was never freed");
        };
        spawn(Box::new(whole)).join().unwrap();
    });
}

#[test]
fn a_number_that_is_being_replaced_is_read_whole() {
    model(
        |scene| scene.put_number(1),
        Scene::read,
        |scene| scene.put_number(2),
    );
}

#[test]
fn a_first_entry_is_read_whole_or_not_at_all() {
    model(|_| (), Scene::read, |scene| scene.put_number(1));
}

#[test]
fn a_removed_box_is_freed_only_after_its_reader() {
    model(Scene::put_box, Scene::read, |scene| scene.change(None));
}

#[test]
fn a_replaced_box_is_freed_only_after_its_reader() {
    model(Scene::put_box, Scene::read, |scene| scene.put_number(1));
}

#[test]
fn an_array_is_freed_only_after_its_reader() {
    model(Scene::put_box, Scene::read, Scene::clear);
}

#[test]
fn an_array_is_freed_only_after_a_writer_has_sampled_it() {
    model(|scene| scene.put_number(1), Scene::sample, Scene::clear);
}

#[test]
fn a_hazard_passes_its_counts_from_one_thread_to_the_next() {
    model(|scene| scene.put_number(1), Scene::read, Scene::read);
}

#[test]
fn a_hazard_that_is_opened_or_closed_still_protects() {
    let read_nested = |scene: &Scene| {
        let _first = scene.table.guard();
        scene.read();
    };
    model(Scene::put_box, read_nested, |scene| {
        drop(scene.table.guard());
        scene.put_number(1);
        scene.clear();
    });
}
