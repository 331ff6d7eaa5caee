//! What a body opens with no `InputFile`. The macro passes each such path or name through here.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::context::{self, CallContext, note_read, note_untracked, note_variable, note_write};
use crate::record::Reads;

/// For code that surely runs on its body's thread.
pub static THIS_THREAD: Observer = Observer::new(false);

/// The running calls of one function.
///
/// A closure in its body may run on any thread, and cannot be made to capture its call without
/// changing its type. So a read there counts for them all, unless the thread shows whose it is.
pub struct Observer {
    running: Mutex<Vec<(Arc<Reads>, CallContext)>>,
    /// A thread that is inside one call may take over a job of another, as those of `rayon` do.
    may_be_stolen: bool,
}

/// Lasts for one run of a body.
pub struct Entered {
    observer: &'static Observer,
    reads: Arc<Reads>,
}

impl Observer {
    /// No call is running yet.
    #[must_use]
    pub const fn new(may_be_stolen: bool) -> Self {
        Self {
            running: Mutex::new(Vec::new()),
            may_be_stolen,
        }
    }

    /// Adds this thread's call, if it is in one.
    pub fn enter(&'static self) -> Option<Entered> {
        let reads = context::reads()?;
        let call = (Arc::clone(&reads), CallContext::current());
        self.running().push(call);
        Some(Entered {
            observer: self,
            reads,
        })
    }

    /// Notes a path that is about to be read.
    pub fn reads<P: AsRef<Path>>(&self, path: P) -> P {
        self.note(&|| note_read(path.as_ref()));
        path
    }

    /// Notes a path that is about to be written.
    pub fn writes<P: AsRef<Path>>(&self, path: P) -> P {
        self.note(&|| note_write(path.as_ref()));
        path
    }

    /// Notes a variable that is about to be read.
    pub fn reads_variable<N: AsRef<OsStr>>(&self, name: N) -> N {
        self.note(&|| note_variable(name.as_ref()));
        name
    }

    fn note(&self, note: &dyn Fn()) {
        let own = context::reads().filter(|_| !self.may_be_stolen);
        let running = self.running();
        let is_own = |(reads, _): &(_, _)| own.as_ref().is_some_and(|own| Arc::ptr_eq(own, reads));
        if running.is_empty() || running.iter().rev().any(is_own) {
            drop(running);
            return note();
        }
        let calls: Vec<_> = running.iter().map(|(_, call)| call.clone()).collect();
        drop(running);
        calls.iter().for_each(|call| call.run(note));
    }

    fn running(&self) -> MutexGuard<'_, Vec<(Arc<Reads>, CallContext)>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        let mut running = self.observer.running();
        let at = running
            .iter()
            .rposition(|(reads, _)| Arc::ptr_eq(reads, &self.reads));
        let call = at.map(|at| running.swap_remove(at));
        drop(running);
        drop(call);
    }
}

/// Notes a read that cannot be tracked. `advice` names the place and the fix.
pub fn untracked_read(advice: &'static str) {
    note_untracked(advice);
}

/// The receiver of a method such as `exists`, whose type only the compiler knows.
pub struct Receiver<'a, T: ?Sized>(&'a T);

/// Goes before such a method, whatever its receiver is.
pub trait MayBePath {
    /// The name is one that no user's method has.
    fn __cachey_receiver(&self) -> Receiver<'_, Self> {
        Receiver(self)
    }
}

impl<T: ?Sized> MayBePath for T {}

impl<'a, T: AsRef<Path> + ?Sized> Receiver<'a, T> {
    /// The compiler prefers this to [`NoPath::probed`].
    #[must_use]
    pub fn probed(self, observer: &Observer) -> &'a T {
        observer.reads(self.0)
    }
}

/// For a receiver that is no path.
pub trait NoPath<R> {
    /// Gives it back.
    fn probed(self, observer: &Observer) -> R;
}

impl<'a, T: ?Sized> NoPath<&'a T> for Receiver<'a, T> {
    fn probed(self, _: &Observer) -> &'a T {
        self.0
    }
}
