//! The edges of the graph: what one item, or one macro definition, refers to.

use std::cell::OnceCell;

use super::layout::Observed;
use super::summary::{Component, Widening};
use crate::build::LibraryId;
use crate::program::{ItemId, ScopeId};
use crate::syntax::Sym;

#[derive(Default)]
pub(super) struct References {
    /// Sorted.
    pub(super) items: Vec<ItemId>,
    /// The traits and imports that it may use without naming them.
    pub(super) in_scope: Vec<ItemId>,
    pub(super) libraries: Vec<LibraryId>,
    /// The names that it may use as methods or associated items.
    pub(super) members: Vec<Sym>,
    /// The item itself, and the files, variables and options that it reads.
    pub(super) components: Vec<Component>,
    pub(super) widening: Widening,
    /// It asks for `Location::caller()`.
    pub(super) reads_caller: bool,
    /// Where the item is, once something has asked.
    pub(super) position: OnceCell<Component>,
    /// A labelled body or an unversioned item was passed over.
    pub(super) has_stopped: bool,
    /// The same with nothing passed over, once something has asked.
    pub(super) whole: OnceCell<Box<References>>,
}

/// A definition, the scopes that a call sees, and whether it may be in a module that a macro makes.
pub(super) type MacroCallSite = (ItemId, Vec<ScopeId>, bool);

/// What one definition refers to from one place. A large macro may be called by most of a module.
pub(super) struct MacroReferences {
    pub(super) items: Vec<ItemId>,
    pub(super) libraries: Vec<LibraryId>,
    pub(super) members: Vec<Sym>,
    pub(super) given: Vec<Sym>,
    pub(super) definitions: Vec<ItemId>,
    pub(super) shadowable: Vec<ItemId>,
    pub(super) observed: Observed,
    pub(super) reads_caller: bool,
    pub(super) has_module: bool,
    /// A word in the call may mean an item that is not in scope there.
    pub(super) splices: bool,
    /// A word in the call may be the name of a macro.
    pub(super) calls_given: bool,
}

pub(super) fn distinct<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort_unstable();
    values.dedup();
    values
}
