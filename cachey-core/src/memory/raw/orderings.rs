//! `loom` models of the tables, under memory orders weaker than any one processor's. Run with
//! `RUSTFLAGS="--cfg cachey_loom" cargo test -p cachey-core --lib orderings`.
//!
//! `.ci/full.d/loom` weakens each fence and ordering in turn, and requires one of these to fail.
//! A page has three cells here. Making or freeing one writes to memory that `loom` watches, and every
//! use of one reads that, so a page that is freed or reused under its reader fails a model.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::sync::Watched;
use super::{At, Boxed, Content, Locked, Tables, Unfound, Visitor};
use crate::key::{FunctionId, Slot};
use crate::memory::entry::{Entry, Handle, Identity};
use crate::memory::word::Kind;
use crate::policy::Stamp;

/// Memory that a boxed value's drop writes to, and how many such values are alive.
type Life = Arc<(Watched, AtomicUsize)>;

struct Witness(Life);

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.0.write();
        self.0.1.fetch_sub(1, Relaxed);
    }
}

/// One thread's view.
struct Actor<'a> {
    tables: &'a Tables<()>,
    visitor: &'a Visitor<()>,
    life: &'a Life,
}

impl Actor<'_> {
    /// Keys 0 and 1 belong in the upper half of a page that splits, and 2 and 3 in the lower.
    fn key(&self, key: usize) -> (Identity, Handle) {
        let hash = |number: u64| {
            let (function, arguments) = (FunctionId(0), &number.to_le_bytes());
            let key = self.tables.seeds.hash(Slot {
                function,
                arguments,
            });
            (key.identity, key.place)
        };
        let mut keys = (1..)
            .map(hash)
            .filter(|it| (it.1.0 >> 63 == 1) == (key < 2));
        keys.nth(key % 2).unwrap()
    }

    fn open(&self, key: usize) -> (Locked<'_>, Option<At>) {
        let (place, seeds) = (self.key(key).1, &self.tables.seeds);
        let page = self.tables.lock(self.visitor, place);
        let at = (page.chain(place)).find(|it| seeds.is_result_at(place, it.1.identity));
        (page, at.map(|it| it.0))
    }

    fn put(&self, key: usize, identity: Identity, nanos: u64, content: Content) {
        let (mut page, old) = self.open(key);
        let (place, old) = (self.key(key).1, old.map(|at| page.remove(at)));
        if page.is_full() {
            drop(page);
            page = self.tables.open(self.visitor, place);
        }
        page.push(place, Entry::new(identity, nanos, Stamp(0)), content);
        drop((page, old));
    }

    fn put_number(&self, key: usize, number: u64) {
        let content = Content::Number(Kind(1), number);
        self.put(key, self.key(key).0, number, content);
    }

    fn put_box(&self) {
        self.life.1.fetch_add(1, Relaxed);
        let content = Content::Boxed(Boxed::new(&[], Witness(Arc::clone(self.life)), None));
        self.put(0, Identity::hashed(self.key(0).1, 1), 0, content);
    }

    fn remove(&self, key: usize) {
        let (mut page, at) = self.open(key);
        let _old = at.map(|at| page.remove(at));
        self.tables.shrink(self.visitor, page);
    }

    fn clear(&self) {
        let mut old = Vec::new();
        let thin =
            &mut |page: &mut Locked<'_>| old.extend(page.places(0).map(|at| page.remove(at)));
        self.tables.sweep(self.visitor, &|_| true, thin);
    }

    /// Of the first key. With `keeps`, it becomes an owner of a box before it reads the value.
    fn read(&self, keeps: bool) -> Result<(), Unfound> {
        let (tables, place, held) = (self.tables, self.key(0).1, &mut None);
        let found = tables.find(self.visitor, place, |it| {
            tables.seeds.is_result_at(place, it)
        })?;
        if !found.entry.is_boxed() {
            assert!(
                found.entry.word == found.entry.nanos && found.entry.word > 0,
                "torn"
            );
            return Ok(());
        }
        *held = tables.hazards.hold(self.visitor.seat, &found);
        // Before the box is followed, so that a weakened table fails and does not crash.
        found.is_unchanged().then_some(()).ok_or(Unfound::Unsure)?;
        assert!(self.life.1.load(Relaxed) == 1, "freed too soon");
        let view = (held.as_ref().unwrap().view(&found, &[])).ok_or(Unfound::Unsure)?;
        let owned = keeps.then(|| view.to_boxed());
        drop((found, held.take_if(|_| owned.is_some())));
        self.life.0.read();
        Ok(())
    }
}

type Job = fn(&Actor<'_>);

/// Prepares a table, then runs each job on a thread of its own.
fn model(prepare: Job, jobs: &'static [Job]) {
    // The model's own first thread has too small a stack.
    fn spawn(job: impl FnOnce() + Send + 'static) -> loom::thread::JoinHandle<()> {
        let builder = loom::thread::Builder::new().stack_size(1 << 15);
        builder.spawn(job).unwrap()
    }
    let whole = move || {
        let scene = (Arc::new(Tables::new()), Life::default());
        // `loom` cannot see the standard lock that makes a visitor.
        (0..jobs.len()).for_each(|seat| _ = scene.0.admit(seat));
        let act = |(tables, life): &(Arc<Tables<()>>, Life), seat, job: Job| {
            let visitor = tables.visitors.get(seat).unwrap();
            job(&Actor {
                tables,
                visitor,
                life,
            });
        };
        act(&scene, 0, prepare);
        let others = Vec::from_iter((1..jobs.len()).map(|seat| {
            let scene = scene.clone();
            spawn(move || act(&scene, seat, jobs[seat]))
        }));
        act(&scene, 0, jobs[0]);
        others.into_iter().for_each(|other| other.join().unwrap());
        drop(scene.0);
        // The table contains a panic in a value's drop, so a race there shows only in this count.
        assert_eq!(scene.1.1.load(Relaxed), 0, "a box was never freed");
    };
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(2), 4000);
    builder.check(move || spawn(whole).join().unwrap());
}

const PUT_ONE: Job = |it| it.put_number(0, 1);
const PUT_BOX: Job = |it| it.put_box();
const REMOVE: Job = |it| it.remove(0);
const CLEAR: Job = |it| it.clear();
const READ: Job = |it| _ = it.read(false);
const FIND: Job = |it| assert!(it.read(false) != Err(Unfound::Absent), "lost");
const FILL: Job = |it| (0..3).for_each(|key| it.put_number(key, 1));
const SPLIT: Job = |it| it.put_number(3, 1);
/// Leaves two pages that the removal of the last key will join.
const SPLIT_AND_THIN: Job = |it| {
    [FILL, SPLIT, |it| it.remove(1)]
        .iter()
        .for_each(|job| job(it))
};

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
        assert!(it.open(key).1.is_some());
    };
    model(PUT_ONE, &[|it| PUT(it, 1), |it| PUT(it, 2)]);
}

#[test]
fn a_key_is_found_while_its_page_splits() {
    model(FILL, &[SPLIT, FIND]);
    // This directory has a slot for the new page already.
    let refill: Job = |it| {
        [SPLIT_AND_THIN, |it| it.remove(3), FILL]
            .iter()
            .for_each(|job| job(it))
    };
    model(refill, &[SPLIT, FIND]);
}

#[test]
fn a_key_is_found_while_its_page_is_joined_and_freed() {
    model(SPLIT_AND_THIN, &[|it| it.remove(3), FIND]);
}

#[test]
fn a_page_that_is_freed_and_made_anew_is_not_read_under_its_old_address() {
    const REFILL: Job = |it| [CLEAR, FILL, SPLIT].iter().for_each(|job| job(it));
    model(SPLIT_AND_THIN, &[REFILL, READ]);
    model(SPLIT_AND_THIN, &[CLEAR, |it| it.put_number(1, 1)]);
}

#[test]
fn a_page_is_freed_after_a_visit_that_another_has_followed() {
    const READ_AND_VISIT: Job = |it| _ = (it.read(false), it.visitor.visit(Handle(u64::MAX)));
    model(SPLIT_AND_THIN, &[|it| it.remove(3), READ_AND_VISIT]);
}

#[test]
fn a_box_is_freed_only_after_its_reader() {
    model(PUT_BOX, &[REMOVE, READ]);
    model(PUT_BOX, &[READ, PUT_ONE]);
    model(PUT_BOX, &[CLEAR, |it| _ = it.read(true)]);
}
