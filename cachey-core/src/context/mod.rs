//! The running call: the one thread-local that nested calls see.

mod call_context;
mod current;
mod input_file;
mod refresh;
mod scopes;
mod status;
mod tag;
mod undeclared;
mod watch;

pub use call_context::CallContext;
pub(crate) use current::{
    Context, Cycles, Frame, InnerTime, Outer, Scope, has_noted, is_followed, name_run, note_cycles,
    note_time, reads, run_id, scope, set_noted,
};
pub(crate) use refresh::Refresh;
pub use scopes::{bypass, bypass_async, refresh, refresh_async, untracked, untracked_async};
pub(crate) use status::{Source, Watcher};
pub use status::{Status, with_status, with_status_async};
pub use tag::tag;
pub(crate) use tag::tag_subject;
pub use undeclared::code_of;
pub(crate) use undeclared::{note_read, note_untracked, note_variable, note_write};
pub(crate) use watch::{Subscription, Topic, adopters, for_readers, subscribers_of};
