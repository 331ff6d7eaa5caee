//! The tables under one outermost scoped call.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::rc::Rc;

use super::identity::Identity;
use super::places::Anchors;
use crate::context;
use crate::guarded::discard;

/// How many of a function's tables a call looks through for its skipped objects. Two players that
/// change places find theirs, and a walk down a tree does not search its whole path.
const MAX_SEARCHED: usize = 8;

crate::sync::thread_local! {
    /// Innermost last. Always empty when its thread ends, so it needs no destructor.
    static SESSIONS: ManuallyDrop<RefCell<Vec<Session>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static RECENT: Cell<Recent> = const { Cell::new(Recent::NONE) };
}

struct Session {
    /// The memoized run around it. Another run gets a session of its own, since a hit here would
    /// hide from it what the body read.
    run: u64,
    anchors: Anchors,
    /// Of functions that key every argument.
    lasting: Vec<Slot>,
    /// Of the others, innermost last. Each ends with the call that made it.
    stacked: Vec<Slot>,
}

struct Slot {
    function: TypeId,
    scope: Rc<dyn Any>,
}

/// A table, and what it is for.
pub(super) struct Scope<T, const SKIPPED: usize> {
    skipped: [Identity; SKIPPED],
    pub(super) anchors: Anchors,
    pub(super) table: RefCell<T>,
}

/// The last scope that was asked for. Searching and downcasting would take as long as the lookup.
#[derive(Clone, Copy)]
struct Recent {
    /// Of the function and the scope's type, as a pair.
    kind: Option<TypeId>,
    run: u64,
    /// From `Rc::as_ptr` of a [`Slot`] that is still in `SESSIONS`.
    scope: *const (),
}

impl Recent {
    const NONE: Self = Self {
        kind: None,
        run: 0,
        scope: std::ptr::null(),
    };
}

/// What a call began, and so has to end.
#[derive(Clone, Copy)]
pub(super) enum Began {
    Session,
    Scope,
}

impl<T: 'static, const SKIPPED: usize> Scope<T, SKIPPED> {
    /// The scope of the function `F`, if that was the last to be asked for.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[allow(unsafe_code, reason = "a checked downcast is a virtual call")]
    pub(super) fn recent<F: 'static>(skipped: &[Identity; SKIPPED]) -> Option<Rc<Self>> {
        // Unlike `with`, this is inlined.
        let recent = RECENT.try_with(Cell::get).ok()?;
        if recent.kind != Some(TypeId::of::<(F, Self)>()) || recent.run != context::run_id() {
            return None;
        }
        // SAFETY: `find` set `kind` together with the pointer of an `Rc<Self>` that a slot owns, on
        // this thread. Only `end` drops a slot, and it clears `RECENT` first.
        let scope = unsafe {
            Rc::increment_strong_count(recent.scope.cast::<Self>());
            Rc::from_raw(recent.scope.cast::<Self>())
        };
        (scope.skipped == *skipped).then_some(scope)
    }

    /// Finds or makes it. `anchors` are those of the call that is being made.
    #[cold]
    pub(super) fn find<F: 'static>(
        skipped: [Identity; SKIPPED],
        anchors: &[Range<usize>],
        new_table: fn() -> T,
    ) -> (Rc<Self>, Option<Began>) {
        let (function, run) = (TypeId::of::<(F, Self)>(), context::name_run());
        let (scope, began) = with_session(run, anchors, |session| {
            let slots = match SKIPPED {
                0 => &mut session.lasting,
                _ => &mut session.stacked,
            };
            let own = slots.iter().rev().filter(|slot| slot.function == function);
            let own = own.filter_map(|slot| Rc::clone(&slot.scope).downcast::<Self>().ok());
            if let Some(scope) = own.take(MAX_SEARCHED).find(|it| it.skipped == skipped) {
                return (scope, None);
            }
            let scope = Rc::new(Self {
                skipped,
                anchors: match SKIPPED {
                    0 => session.anchors.clone(),
                    _ => Anchors::new(anchors),
                },
                table: RefCell::new(new_table()),
            });
            slots.push(Slot {
                function,
                scope: Rc::clone(&scope) as _,
            });
            (scope, (SKIPPED > 0).then_some(Began::Scope))
        });
        let recent = Recent {
            kind: Some(function),
            run,
            scope: Rc::as_ptr(&scope).cast(),
        };
        RECENT.with(|it| it.set(recent));
        (scope, began)
    }
}

/// Runs `action` in the session of `run`, which it begins if there is none.
fn with_session<T>(
    run: u64,
    anchors: &[Range<usize>],
    action: impl FnOnce(&mut Session) -> (T, Option<Began>),
) -> (T, Option<Began>) {
    SESSIONS.with(|sessions| {
        let mut sessions = sessions.borrow_mut();
        if let Some(session) = sessions.last_mut().filter(|session| session.run == run) {
            return action(session);
        }
        let mut session = Session {
            run,
            anchors: Anchors::new(anchors),
            lasting: Vec::new(),
            stacked: Vec::new(),
        };
        let (found, _) = action(&mut session);
        sessions.push(session);
        (found, Some(Began::Session))
    })
}

impl Began {
    /// Results are dropped once `SESSIONS` is free again, since a `Drop` may make a scoped call.
    #[cold]
    pub(super) fn end(self) {
        RECENT.with(|recent| recent.set(Recent::NONE));
        let ended = SESSIONS.with(|sessions| {
            let mut sessions = sessions.borrow_mut();
            match self {
                Self::Scope => (None, sessions.last_mut().and_then(|it| it.stacked.pop())),
                Self::Session if sessions.len() > 1 => (sessions.pop(), None),
                Self::Session => (std::mem::take(&mut *sessions).pop(), None),
            }
        });
        discard(ended);
    }
}
