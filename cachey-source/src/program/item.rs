//! Items, and the scopes that hold them.

use std::cell::OnceCell;
use std::ops::Range;

use super::attributes::Attributes;
use super::krate::{CrateId, FileId, ItemId, ScopeId};
use super::macro_summary::MacroSummary;
use crate::build::LibraryId;
use crate::external::ForeignMacro;
use crate::syntax::{Sym, symbol as s};

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Target {
    Module(ScopeId),
    Item(ItemId),
    /// Something in a library whose items are not read.
    Library(LibraryId),
    /// Something of this name in the standard library.
    Std(Sym),
}

#[derive(Default)]
pub(crate) struct Expansion {
    /// The `macro_rules!` definitions that it may go through.
    pub(crate) definitions: Vec<ItemId>,
    /// Of all those definitions together.
    pub(crate) summary: MacroSummary,
    /// It may go through a macro that cannot be read and is not well known.
    pub(crate) is_foreign: bool,
    /// Those macros.
    pub(crate) foreign: Vec<ForeignMacro>,
}

/// A module, or a block that holds items.
#[derive(Default)]
pub(crate) struct Scope {
    pub(crate) krate: CrateId,
    pub(crate) parent: Option<ScopeId>,
    /// For a block, the item that it is in and how many such blocks precede it there.
    pub(crate) block: Option<(ItemId, usize)>,
    /// What the names of its items start with.
    pub(crate) prefix: String,
    /// A module's declaration and inner attributes, which apply to everything in it.
    pub(crate) context: Vec<ItemId>,
    pub(crate) items: Vec<ItemId>,
    /// Items whose macros may define names that are not written anywhere.
    pub(crate) generators: Vec<ItemId>,
    /// Everything that its glob imports lead to, directly or not.
    pub(crate) globs: Vec<Glob>,
}

#[derive(Clone)]
pub(crate) struct Glob {
    pub(crate) target: Target,
    /// The imports that lead there.
    pub(crate) via: Vec<ItemId>,
    pub(crate) sees_private: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum ItemKind {
    Function,
    Constant,
    Static,
    /// A struct, an enum or a union.
    Type,
    Alias,
    /// The header alone; what is inside are its members. So for both kinds of impl.
    Trait,
    TraitImpl,
    InherentImpl,
    Module,
    /// One name or glob of a `use`, or an `extern crate`.
    Import,
    Macro,
    /// A macro call where an item or a statement can be.
    Invocation,
    /// A macro call inside an expression.
    Expression,
    ExternBlock,
    Attributes,
    /// A module or an `include!` whose file was not found.
    Missing,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Visibility {
    Private,
    Restricted,
    Public,
}

pub(crate) struct Item {
    pub(crate) kind: ItemKind,
    /// `*` for a glob import.
    pub(crate) name: Sym,
    pub(crate) scope: ScopeId,
    pub(crate) file: FileId,
    /// Its own tokens, from its first attribute.
    pub(crate) tokens: Range<usize>,
    /// Where its keyword is, or its macro's path.
    pub(crate) head: usize,
    /// Where its body or its macro's arguments open; otherwise the end of its tokens.
    pub(crate) body: usize,
    pub(crate) visibility: Visibility,
    pub(crate) attributes: Attributes,
    /// What it means nothing without: its impl or trait, or the macro call that it is written in.
    pub(crate) parent: Option<ItemId>,
    pub(crate) members: Vec<ItemId>,
    /// The blocks inside it that hold items.
    pub(crate) blocks: Vec<ScopeId>,
    /// What an import or an invocation names.
    pub(crate) path: Vec<Sym>,
    /// What an import or a module declaration stands for.
    pub(crate) targets: Vec<Target>,
    /// What an invocation may expand to.
    pub(crate) expansion: Option<Box<Expansion>>,
    /// The hash of its own tokens, once something has asked for it.
    pub(crate) own_hash: OnceCell<blake3::Hash>,
}

impl Item {
    pub(crate) fn new(kind: ItemKind, scope: ScopeId, file: FileId, tokens: Range<usize>) -> Self {
        Self {
            kind,
            name: s::NONE,
            scope,
            file,
            head: tokens.start,
            body: tokens.end,
            tokens,
            visibility: Visibility::Private,
            attributes: Attributes::default(),
            parent: None,
            members: Vec::new(),
            blocks: Vec::new(),
            path: Vec::new(),
            targets: Vec::new(),
            expansion: None,
            own_hash: OnceCell::new(),
        }
    }
}
