//! The files and variables that a function reads when it runs, with no `InputFile` to say so.
//!
//! `body` lists what one item does, `openers` knows the calls that open something, and `values` traces
//! what they are given. `follow` carries that up through the callers, and `plan` decides how each read
//! becomes a dependency, or that it cannot. None of this is part of a digest.

mod bindings;
mod body;
mod callees;
mod follow;
mod openers;
mod plan;
mod values;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use crate::program::ItemId;
use crate::syntax::Sym;

/// What has been worked out so far, for all functions.
#[derive(Default)]
pub(super) struct Bodies {
    by_item: RefCell<HashMap<ItemId, Arc<body::Body>>>,
    keepers: RefCell<HashMap<ItemId, follow::Keeper>>,
    /// The functions and constants of impls and traits, by name.
    members: OnceCell<HashMap<Sym, Vec<ItemId>>>,
}
