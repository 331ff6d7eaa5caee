//! `loom` models of the tables, under memory orders weaker than any one processor's. Run with
//! `RUSTFLAGS="--cfg cachey_loom" cargo test -p cachey-core --lib orderings`.
//!
//! `.ci/full.d/loom` weakens each fence and ordering in turn, and requires one of these to fail.
//! A page has three cells here. Making or freeing one writes to memory that `loom` watches, and every
//! use of one reads that, so a page that is freed or reused under its reader fails a model.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use loom::thread;

use super::sync::Watched;
use super::{Boxed, Content, Locked, Tables, Unfound, Visitor};
use crate::key::{FunctionId, Slot};
use crate::memory::entry::{Entry, HashedSlot, Identity};
use crate::memory::word::Kind;
use crate::policy::Stamp;

const FUNCTION: FunctionId = FunctionId(0);
const NUMBER: Kind = Kind(1);

/// A boxed value, whose drop is a write to memory that outlives it.
struct Witness(Arc<(Watched, AtomicUsize)>);

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.0.write();
        self.0.1.fetch_add(1, Relaxed);
    }
}

struct Scene {
    tables: Tables<()>,
    /// The first two belong in the upper half of a page that splits, and the others in the lower.
    keys: [[u8; 8]; 4],
    /// The box, and how often it has been dropped.
    first: Arc<(Watched, AtomicUsize)>,
    boxes: AtomicUsize,
}

/// One thread's view.
struct Actor<'a>(&'a Scene, &'a Visitor<()>);

impl Scene {
    fn new() -> Self {
        let tables = Tables::new();
        let half = |half| {
            let hash = |arguments: &[u8; 8]| tables.seeds.hash(slot(arguments)).hash;
            let mut keys = (1..)
                .map(u64::to_le_bytes)
                .filter(|key| hash(key) >> 63 == half);
            [(); 2].map(|()| keys.next().unwrap())
        };
        let ([a, b], [c, d]) = (half(1), half(0));
        Self {
            tables,
            keys: [a, b, c, d],
            first: Arc::default(),
            boxes: AtomicUsize::new(0),
        }
    }
}

fn slot(arguments: &[u8]) -> Slot<'_> {
    Slot {
        function: FUNCTION,
        arguments,
    }
}

impl Actor<'_> {
    fn key(&self, key: usize) -> HashedSlot<'_> {
        self.0.tables.seeds.hash(slot(&self.0.keys[key]))
    }

    fn free(&self, contents: impl IntoIterator<Item = Content>) {
        let boxes = contents.into_iter().filter_map(|content| match content {
            Content::Boxed(boxed) => Some(boxed),
            _ => None,
        });
        let boxes = Vec::from_iter(boxes);
        if !boxes.is_empty() {
            self.0.tables.hazards.free(boxes);
        }
    }

    fn place(&self, page: &Locked<'_>, key: usize) -> Option<super::At> {
        let (handle, seeds) = (self.key(key).handle(), &self.0.tables.seeds);
        let found = page
            .chain(handle.0)
            .find(|it| seeds.is_result_of(handle, it.1));
        found.map(|(at, _)| at)
    }

    fn put(&self, key: usize, identity: Identity, nanos: u64, content: Content) {
        let (tables, handle) = (&self.0.tables, self.key(key).handle());
        let entry = Entry {
            identity,
            word: 0,
            nanos,
            stamp: Stamp(0),
        };
        let old = loop {
            let mut page = tables.open(self.1, handle);
            match self.place(&page, key) {
                Some(at) => break Some(page.replace(at, entry, content)),
                None if page.is_full() => drop(page),
                None => {
                    page.push(handle.0, entry, content);
                    break None;
                }
            }
            assert!(tables.split(self.1, handle));
        };
        self.free(old);
    }

    fn put_number(&self, key: usize, number: u64) {
        let identity = self.key(key).short.unwrap();
        self.put(key, identity, number, Content::Number(NUMBER, number));
    }

    fn put_box(&self) {
        self.0.boxes.fetch_add(1, Relaxed);
        let boxed = Boxed::new(&[], Witness(Arc::clone(&self.0.first)), None);
        self.put(
            0,
            Identity::hashed(self.key(0).hash, 1),
            0,
            Content::Boxed(boxed),
        );
    }

    fn remove(&self, key: usize) {
        let handle = self.key(key).handle();
        let mut page = self.0.tables.open(self.1, handle);
        let old = self.place(&page, key).map(|at| page.remove(at));
        self.0.tables.shrink(self.1, page, handle);
        self.free(old);
    }

    fn clear(&self) {
        let mut old = Vec::new();
        let empty = |_, page: &mut Locked<'_>| old.extend(page.places().map(|at| page.remove(at)));
        self.0.tables.detach(self.1, |_| true, empty);
        self.free(old);
    }

    /// Of the first key. It follows no box's address, so that a weakened table fails and does not crash.
    fn read(&self) -> Result<(), Unfound> {
        let (tables, handle) = (&self.0.tables, self.key(0).handle());
        let visit = self.1.visit(handle.0);
        let is_wanted = |found| tables.seeds.is_result_of(handle, found);
        let found = tables.find(&visit, FUNCTION, handle.0, is_wanted)?;
        let entry = *found.entry();
        if !entry.is_boxed() {
            assert!(entry.word == entry.nanos && entry.word > 0, "torn");
            return Ok(());
        }
        let held = tables.hazards.hold(self.1.seat, &found);
        let view = held.view(&found);
        drop(visit);
        view.ok_or(Unfound::Unsure)?;
        self.0.first.0.read();
        assert_eq!(self.0.first.1.load(Relaxed), 0, "found after it was freed");
        Ok(())
    }
}

type Job = fn(&Actor<'_>);

/// Prepares a table, then runs each job on a thread of its own.
fn model(prepare: Job, jobs: &'static [Job]) {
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
            // `loom` cannot see the standard lock that makes a visitor.
            (0..jobs.len()).for_each(|seat| _ = scene.tables.admit(seat));
            let act = |scene: &Scene, seat, job: Job| {
                job(&Actor(scene, scene.tables.visitors.get(seat).unwrap()));
            };
            act(&scene, 0, prepare);
            let others = Vec::from_iter((1..jobs.len()).map(|seat| {
                let scene = Arc::clone(&scene);
                spawn(Box::new(move || act(&scene, seat, jobs[seat])))
            }));
            act(&scene, 0, jobs[0]);
            others.into_iter().for_each(|other| other.join().unwrap());
            act(&scene, 0, |it| it.clear());
            let Scene {
                tables,
                first,
                boxes,
                ..
            } = Arc::into_inner(scene).unwrap();
            drop(tables);
            // The table contains a panic in a value's drop, so a race there shows only in this count.
            let (made, freed) = (boxes.load(Relaxed), first.1.load(Relaxed));
            assert_eq!(made, freed, "a box was never freed, or freed too soon");
        };
        spawn(Box::new(whole)).join().unwrap();
    });
}

const PUT_ONE: Job = |it| it.put_number(0, 1);
const PUT_BOX: Job = |it| it.put_box();
const REMOVE: Job = |it| it.remove(0);
const CLEAR: Job = |it| it.clear();
const READ: Job = |it| _ = it.read();
const FIND: Job = |it| assert!(it.read() != Err(Unfound::Absent), "lost");
const FILL: Job = |it| (0..3).for_each(|key| it.put_number(key, 1));
const SPLIT: Job = |it| it.put_number(3, 1);

#[test]
fn a_number_that_is_being_replaced_is_read_whole() {
    model(PUT_ONE, &[|it| it.put_number(0, 2), FIND]);
}

#[test]
fn a_first_entry_is_read_whole_or_not_at_all() {
    model(|_| (), &[PUT_ONE, READ]);
}

#[test]
fn writers_of_one_page_lose_no_cell() {
    const PUT: fn(&Actor<'_>, usize) = |it, key| {
        it.put_number(key, 1);
        assert!(
            it.place(&it.0.tables.open(it.1, it.key(key).handle()), key)
                .is_some()
        );
    };
    model(PUT_ONE, &[|it| PUT(it, 1), |it| PUT(it, 2)]);
}

#[test]
fn a_key_is_found_while_its_page_splits() {
    model(FILL, &[SPLIT, FIND]);
    // This directory has a slot for the new page already.
    let refill: Job = |it| {
        SPLIT_AND_THIN(it);
        it.remove(3);
        FILL(it);
    };
    model(refill, &[SPLIT, FIND]);
}

/// Leaves two pages that the removal of the last key will join.
const SPLIT_AND_THIN: Job = |it| {
    FILL(it);
    SPLIT(it);
    it.remove(1);
};

#[test]
fn a_key_is_found_while_its_page_is_joined_and_freed() {
    model(SPLIT_AND_THIN, &[|it| it.remove(3), FIND]);
}

#[test]
fn a_page_that_is_freed_and_made_anew_is_not_read_under_its_old_address() {
    const CLEAR_AND_REFILL: Job = |it| {
        it.clear();
        it.put_number(2, 2);
    };
    model(PUT_ONE, &[CLEAR_AND_REFILL, READ]);
    model(PUT_ONE, &[CLEAR, |it| it.put_number(1, 1)]);
}

#[test]
fn a_page_is_freed_after_a_visit_that_another_has_followed() {
    model(
        PUT_ONE,
        &[CLEAR, |it| {
            READ(it);
            drop(it.1.visit(u64::MAX));
        }],
    );
}

#[test]
fn a_box_is_freed_only_after_its_reader() {
    model(PUT_BOX, &[REMOVE, READ]);
    model(PUT_BOX, &[READ, PUT_ONE]);
    model(PUT_BOX, &[CLEAR, READ]);
}

#[test]
fn a_box_is_freed_only_after_a_reader_whose_hazard_was_taken() {
    const READ_WITHOUT_HAZARD: Job = |it| {
        it.0.tables.hazards.occupy(it.1.seat);
        READ(it);
    };
    model(PUT_BOX, &[REMOVE, READ_WITHOUT_HAZARD]);
}
