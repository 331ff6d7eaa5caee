//! The running call: the one thread-local that nested calls see.

mod current;
mod refresh;
mod scopes;
mod watch;

pub(crate) use current::{Context, Run, Scope, is_scoped, note_wait, reads, scope};
pub(crate) use refresh::Refresh;
pub use scopes::{bypass, bypass_async, refresh, refresh_async};
pub(crate) use watch::{Watch, for_watchers};
