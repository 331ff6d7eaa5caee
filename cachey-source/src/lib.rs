//! Finds and hashes the code that a function can reach.
//!
//! This is part of `cachey-rs`, whose macros call [`analyse`]. Its interface changes with every release.
//!
//! The work is done in layers, each using only those before it: `syntax` turns files into tokens,
//! `build` describes the compilation and its libraries, `external` says what a library's macros and
//! names are, `program` splits tokens into items and resolves names, and `reach` follows references
//! from a function. Each layer may take in too much, which costs a miss. None may take in too little,
//! which would give a stale result. `harmless` lists all that is left out on trust.

mod analysis;
mod build;
mod external;
mod harmless;
mod program;
mod reach;
mod syntax;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Mutex, PoisonError};

pub use analysis::{
    Access, Analysis, Behaviour, Label, Mark, Named, Outside, Position, Request, Slot, Version,
};
pub use build::Build;
pub use reach::{Analyser, ClosureAnalysis, Handover};

static ANALYSER: Mutex<Option<Result<Analyser, String>>> = Mutex::new(None);

/// [`Analyser::unlisted_inputs`], for the crate that this process is compiling.
#[must_use]
pub fn unlisted_inputs() -> Vec<std::path::PathBuf> {
    match &mut *ANALYSER.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(Ok(analyser)) => analyser.unlisted_inputs(),
        _ => Vec::new(),
    }
}

/// Analyses a function in the crate that this process is compiling.
///
/// The sources are read on the first call. A compiler's process builds one crate, so they stay valid.
/// An editor's macro server lives on, but has no compiler arguments and so never reads any.
#[must_use]
pub fn analyse(request: &Request) -> Analysis {
    ask(request, Analyser::function, Analysis::blind)
}

/// The same for the argument of `closure!`.
#[must_use]
pub fn analyse_closure(request: &Request) -> ClosureAnalysis {
    ask(request, Analyser::closure, ClosureAnalysis::blind)
}

/// [`Analyser::handover`], for the crate that this process is compiling. One that never mentions
/// threads is not analysed.
pub fn handover(request: impl FnOnce() -> Request) -> Option<Handover> {
    static USES_THREADS: LazyLock<bool> =
        LazyLock::new(|| Build::current().is_ok_and(|build| build.may_use_threads()));
    let request = USES_THREADS.then(request)?;
    ask(&request, Analyser::handover, |_, _| None)
}

fn ask<T>(
    request: &Request,
    analyse: fn(&mut Analyser, &Request) -> T,
    blind: fn(&Request, String) -> T,
) -> T {
    let mut state = ANALYSER.lock().unwrap_or_else(PoisonError::into_inner);
    let attempt = panic::catch_unwind(AssertUnwindSafe(|| {
        match state.get_or_insert_with(|| Build::current().map(Analyser::new)) {
            Ok(analyser) => analyse(analyser, request),
            Err(reason) => blind(request, reason.clone()),
        }
    }));
    attempt.unwrap_or_else(|_| {
        let reason = "the analysis failed, which is a bug in cachey".to_owned();
        *state = Some(Err(reason.clone()));
        blind(request, reason)
    })
}
