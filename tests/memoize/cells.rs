//! A body that changes a cell in its key is not stored.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use cachey::{CacheKey, Sandbox, memoize};
use futures_lite::future::block_on;

fn advance(state: u32) -> u32 {
    state * 5 + 3
}

#[memoize]
fn next(state: &Cell<u32>) -> u32 {
    state.set(advance(state.get()));
    state.get()
}

#[memoize]
async fn next_async(state: &Cell<u32>) -> u32 {
    state.set(advance(state.get()));
    state.get()
}

#[memoize]
fn next_shared(state: Rc<RefCell<u32>>) -> u32 {
    state.replace_with(|state| advance(*state));
    *state.borrow()
}

/// Not `Clone`.
#[derive(CacheKey)]
struct Generator<'a>(&'a Cell<u32>);

impl Generator<'_> {
    #[memoize]
    fn into_next(self) -> u32 {
        self.0.set(advance(self.0.get()));
        self.0.get()
    }
}

#[test]
fn a_change_to_a_cell_is_never_skipped() {
    for _ in 0..2 {
        let calls: [fn(&Cell<u32>) -> u32; 3] = [
            next,
            |it| block_on(next_async(it)),
            |it| Generator(it).into_next(),
        ];
        for call in calls {
            let state = Cell::new(1);
            assert_eq!([(); 3].map(|()| call(&state)), [8, 43, 218]);
        }
        let state = Rc::new(RefCell::new(1));
        assert_eq!([(); 3].map(|()| next_shared(state.clone())), [8, 43, 218]);
    }
}

#[memoize]
fn sum(one: &Cell<u32>, other: Rc<RefCell<u32>>) -> u32 {
    one.get() + *other.borrow()
}

#[memoize]
fn third_number(seed: u32) -> u32 {
    let state = Cell::new(seed);
    [(); 3].map(|()| next(&state))[2]
}

#[test]
fn a_body_that_only_reads_cells_or_changes_its_own_is_stored() {
    let (sandbox, other) = (Sandbox::new(), Rc::new(RefCell::new(2)));
    for _ in 0..2 {
        assert_eq!(sandbox.run(|| sum(&Cell::new(1), other.clone())), 3);
        assert_eq!(sandbox.run(|| third_number(1)), 218);
    }
    assert_eq!(sandbox.stats().hits, 2);
}

#[memoize]
fn is_sole_owner(state: Rc<RefCell<u32>>) -> bool {
    Rc::try_unwrap(state).is_ok()
}

#[test]
fn the_check_adds_no_owner_to_an_unshared_pointer() {
    assert!(is_sole_owner(Rc::default()));
}
