//! The tables under one outermost scoped call.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Range;

use super::arguments::Identity;
use super::places::Anchors;
use crate::context;
use crate::guarded::discard;

/// How many of a function's tables a call looks through for its skipped objects. Two players that
/// change places find theirs, and a walk down a tree does not search its whole path.
const MAX_SEARCHED: usize = 8;

crate::sync::thread_local! {
    /// Always empty when its thread ends, so it needs no destructor.
    static CURRENT: ManuallyDrop<RefCell<Option<Session>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

pub(super) struct Session {
    /// The memoized run around it. Another run gets a session of its own, since a hit here would
    /// hide from it what the body read.
    run: u64,
    anchors: Anchors,
    /// By [`Lasts`].
    tables: [Vec<Slot>; 2],
    outer: Option<Box<Session>>,
}

struct Slot {
    function: TypeId,
    skipped: Box<[Identity]>,
    table: Box<dyn Any>,
}

/// Which call a table ends with.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Lasts {
    /// The outermost scoped call.
    Session,
    /// The call that made it.
    Call,
}

impl Session {
    /// Gives `None` inside another `action`, which a result's `Clone` or `Drop` could bring about.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn with<T>(action: impl FnOnce(&mut Option<Self>) -> Option<T>) -> Option<T> {
        // Unlike `with`, this is inlined.
        let outcome = CURRENT.try_with(
            #[cfg_attr(not(debug_assertions), inline(always))]
            |current| action(&mut *current.try_borrow_mut().ok()?),
        );
        outcome.ok()?
    }

    #[inline]
    pub(super) fn is_of_this_run(&self) -> bool {
        self.run == context::run_id()
    }

    #[cold]
    pub(super) fn open<'a>(
        current: &'a mut Option<Self>,
        anchors: &[Range<usize>],
    ) -> &'a mut Self {
        let session = Self {
            run: context::name_run(),
            anchors: Anchors::new(anchors),
            tables: Default::default(),
            outer: current.take().map(Box::new),
        };
        current.insert(session)
    }

    #[inline]
    pub(super) fn position(
        &self,
        lasts: Lasts,
        function: TypeId,
        skipped: &[Identity],
    ) -> Option<usize> {
        let slots = self.tables[lasts as usize].iter().enumerate().rev();
        let mut own = slots.filter(|(_, slot)| slot.function == function);
        let found = match lasts {
            Lasts::Session => own.next(),
            Lasts::Call => (own.take(MAX_SEARCHED)).find(|(_, slot)| *slot.skipped == *skipped),
        };
        found.map(|(at, _)| at)
    }

    /// Returns its position. `anchors` are those of the call that is being made.
    #[cold]
    pub(super) fn add(
        &mut self,
        lasts: Lasts,
        function: TypeId,
        skipped: &[Identity],
        anchors: &[Range<usize>],
        make: fn(Anchors) -> Box<dyn Any>,
    ) -> usize {
        let table = make(match lasts {
            Lasts::Session => self.anchors.clone(),
            Lasts::Call => Anchors::new(anchors),
        });
        let slots = &mut self.tables[lasts as usize];
        slots.push(Slot {
            function,
            skipped: skipped.into(),
            table,
        });
        slots.len() - 1
    }

    #[inline]
    pub(super) fn table<T: 'static>(&mut self, lasts: Lasts, at: usize) -> Option<&mut T> {
        self.tables[lasts as usize]
            .get_mut(at)?
            .table
            .downcast_mut()
    }

    /// Ends what the returning call began. Results are dropped once the session is free again.
    #[cold]
    pub(super) fn close(what: Lasts) {
        match what {
            Lasts::Call => discard(Self::with(|current| {
                current.as_mut()?.tables[Lasts::Call as usize].pop()
            })),
            Lasts::Session => discard(Self::with(|current| {
                let mut ended = current.take()?;
                *current = ended.outer.take().map(|outer| *outer);
                Some(ended)
            })),
        }
    }
}
