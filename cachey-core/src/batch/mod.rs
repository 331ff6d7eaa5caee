//! `batch`: one call that stands for a call of each of its items.
//!
//! [`begin`] keys the items and asks memory. If it lacks any, [`Batch::survey`] asks the stores.
//! The generated function then runs its body for each chunk that [`Batch::next`] has claimed.
//!
//! A batch claims without waiting, and waits only when it holds nothing. So two batches never wait
//! for each other.

mod arguments;
mod board;
mod caller;
mod chunk;
mod driver;
mod hooks;
mod lookup;
mod results;
mod search;

pub use arguments::{Common, again, key_item};
pub use driver::{Batch, no_progress};
pub use hooks::{ItemHooks, hooks};
pub use lookup::{Incomplete, begin};
pub use results::{Collection, One, Results, SeenOf, StoredOf, ValueOf};
