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
    /// The box, and how often it has been dropped.
    first: Arc<(Watched, AtomicUsize)>,
    boxes: AtomicUsize,
}

const KEY: Slot<'static> = Slot {
    function: FunctionId(0),
    arguments: &[1; 8],
};

impl Scene {
    /// `loom` cannot see the standard lock that makes a hazard, so two are made beforehand. The
    /// second is closed, since a writer that closed it would acquire more than it otherwise does.
    fn new() -> Self {
        let table = Table::new();
        drop([table.guard(), table.guard()]);
        table.hazards.settle(0);
        Self {
            table,
            first: Arc::default(),
            boxes: AtomicUsize::new(0),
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
        self.boxes.fetch_add(1, Relaxed);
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

    /// It touches no box, so that a weakened table fails here and does not crash.
    fn guess(&self) {
        let hash = self.probe().hash;
        let search = self.table.search(hash);
        search.local().0.with_mut(|_| ());
        _ = (search.guess(hash, |_| true)).inspect(|(_, entry)| self.check(entry));
    }

    fn read(&self) {
        let probe = self.probe();
        if let Some(held) = self.table.search(probe.hash).hold(&probe, |_, _, _| ()) {
            self.check(held.parts().0);
        }
    }

    fn check(&self, entry: &Entry) {
        if entry.is_boxed() {
            self.first.0.0.with(|_| ());
            assert_eq!(self.first.1.load(Relaxed), 0, "found after it was freed");
        } else {
            assert!(entry.word == entry.nanos && entry.word > 0, "torn");
        }
    }

    fn read_nested(&self) {
        let _outer = self.table.guard();
        self.guess();
    }

    /// As a writer does once it has looked at the extra hazards often enough.
    fn close_hazards(&self) {
        self.table.hazards.settle(0);
    }

    fn remove(&self) {
        self.change(None);
    }

    fn sample(&self) {
        let mut guard = self.table.guard();
        guard.sample(self.probe().hash, |_| ());
    }
}

/// Prepares a table, then runs each job on a thread of its own.
fn model(prepare: fn(&Scene), jobs: &'static [fn(&Scene)]) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || {
        // The model's own first thread has too small a stack.
        let spawn = |job: Box<dyn FnOnce() + Send>| {
            let builder = thread::Builder::new().stack_size(1 << 15);
            builder.spawn(job).unwrap()
        };
        let whole = move || {
            let scene = Arc::new(Scene::new());
            prepare(&scene);
            let others = Vec::from_iter(jobs[1..].iter().map(|job| {
                let scene = Arc::clone(&scene);
                spawn(Box::new(move || job(&scene)))
            }));
            jobs[0](&scene);
            others.into_iter().for_each(|other| other.join().unwrap());
            scene.clear();
            // The table contains a panic in a value's drop, so a race there shows only in this count.
            let (made, freed) = (scene.boxes.load(Relaxed), scene.first.1.load(Relaxed));
            assert_eq!(made, freed, "a box was never freed, or freed too soon");
        };
        spawn(Box::new(whole)).join().unwrap();
    });
}

fn put_one(scene: &Scene) {
    scene.put_number(1);
}

#[test]
fn a_number_that_is_being_replaced_is_read_whole() {
    model(put_one, &[|scene| scene.put_number(2), Scene::guess]);
    model(put_one, &[|scene| scene.put_number(2), Scene::read]);
}

#[test]
fn a_first_entry_is_read_whole_or_not_at_all() {
    model(|_| (), &[put_one, Scene::guess]);
}

#[test]
fn a_new_array_is_sampled_only_once_it_is_made() {
    model(|_| (), &[put_one, Scene::sample]);
}

#[test]
fn a_removed_box_is_freed_only_after_its_reader() {
    model(Scene::put_box, &[Scene::remove, Scene::guess]);
    model(Scene::put_box, &[Scene::remove, Scene::read]);
}

#[test]
fn a_replaced_box_is_freed_only_after_its_reader() {
    model(Scene::put_box, &[put_one, Scene::guess]);
    model(Scene::put_box, &[put_one, Scene::read]);
}

#[test]
fn an_array_is_freed_only_after_its_reader() {
    model(Scene::put_box, &[Scene::clear, Scene::guess]);
    model(put_one, &[Scene::clear, Scene::read]);
}

#[test]
fn an_array_is_freed_only_after_a_writer_has_sampled_it() {
    model(put_one, &[Scene::clear, Scene::sample]);
}

#[test]
fn a_hazard_passes_its_counts_from_one_thread_to_the_next() {
    model(put_one, &[Scene::guess, Scene::guess]);
}

#[test]
fn a_hazard_that_is_being_opened_protects() {
    model(Scene::put_box, &[Scene::remove, Scene::read_nested]);
}

#[test]
fn a_hazard_that_is_being_closed_has_finished_its_reads() {
    model(
        Scene::put_box,
        &[Scene::read_nested, Scene::close_hazards, Scene::remove],
    );
}

#[test]
fn an_orphan_is_freed_only_after_its_reader() {
    model(Scene::put_box, &[Scene::read, Scene::remove]);
}
