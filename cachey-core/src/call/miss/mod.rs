//! A miss, apart from its value's type and from how its caller waits.
//!
//! A [`Call`] [searches](search) until it has an answer or the [claim] on its key. The body is then
//! [run], and its value [stored](store). A plain call is one claim and one run, a batch is many
//! claims and one run, and `Entry::set` is a claim with no run.

mod call;
mod claim;
mod run;
mod search;
mod stale;
mod store;
mod stores;
mod wait;
mod waiter;

pub(crate) use call::{Answer, Audience, Call};
pub(crate) use run::{Ran, Run};
pub(crate) use search::{Body, Obstacle, Outcome, Search};
pub(crate) use store::Sealed;
pub(crate) use stores::publish;
