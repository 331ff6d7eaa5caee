//! The items of a crate and of its path dependencies, and what their names refer to.

mod attributes;
pub(crate) mod cfg;
mod crates;
mod files;
pub(crate) mod grammar;
mod imports;
mod invocations;
pub(crate) mod outline;
mod resolve;
mod split;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use crate::build::{Build, Libraries, LibraryId, Manifest};
use crate::syntax::{Source, Sym, Symbols, symbol as s};

pub(crate) use attributes::Attributes;
pub(crate) use crates::is_rust;
pub(crate) use resolve::{Found, Lookup, Target, Viewpoint};

pub(crate) type CrateId = usize;
pub(crate) type FileId = usize;
/// Items are numbered in the order in which the compiler meets them.
pub(crate) type ItemId = usize;
pub(crate) type ScopeId = usize;

/// The crate being compiled.
pub(crate) const HOME: CrateId = 0;

pub(crate) struct Program {
    pub(crate) build: Build,
    pub(crate) libraries: Libraries,
    pub(crate) symbols: Symbols,
    pub(crate) crates: Vec<Crate>,
    pub(crate) files: Vec<File>,
    pub(crate) scopes: Vec<Scope>,
    pub(crate) items: Vec<Item>,
    /// The file behind each `include!` of an expression, by the position of its arguments.
    pub(crate) included: HashMap<(FileId, usize), FileId>,
    /// The crate of each path dependency. A procedural macro's crate has files but no items.
    pub(crate) crate_of: HashMap<LibraryId, CrateId>,
    /// The items that bind each name, in any scope.
    bindings: Vec<Vec<ItemId>>,
    /// Macro invocations whose macro has not been looked at yet.
    unexamined: Vec<(ItemId, Arc<files::Folder>)>,
}

#[derive(Default)]
pub(crate) struct Crate {
    pub(crate) name: String,
    pub(crate) root: ScopeId,
    pub(crate) library: Option<LibraryId>,
    pub(crate) package_folder: PathBuf,
    pub(crate) manifest: Manifest,
    /// Each `--cfg` that it was compiled with, if they are known.
    pub(crate) cfg: Option<Vec<String>>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) externs: Vec<(Sym, LibraryId)>,
    /// `macro_rules!` definitions, and invocations that make them, wherever they are in the crate.
    pub(crate) macros: HashMap<Sym, Vec<ItemId>>,
    pub(crate) extern_crates: Vec<ItemId>,
    /// Files that were or may have been compiled, although no visible code names them.
    pub(crate) unseen: Vec<PathBuf>,
    /// Why these sources may not be what was compiled.
    pub(crate) doubt: Option<String>,
    started: Option<SystemTime>,
    /// The files that were compiled, if they are known.
    inputs: Option<BTreeSet<PathBuf>>,
    seen: BTreeSet<PathBuf>,
}

pub(crate) struct File {
    pub(crate) source: Arc<Source>,
    /// As the compiler names it.
    pub(crate) path: PathBuf,
    pub(crate) canonical: PathBuf,
    pub(crate) krate: CrateId,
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
    pub(crate) expansion: Option<Box<invocations::Expansion>>,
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

impl Program {
    pub(crate) fn source(&self, item: &Item) -> &Source {
        &self.files[item.file].source
    }

    pub(crate) fn crate_id(&self, item: ItemId) -> CrateId {
        self.scopes[self.items[item].scope].krate
    }

    /// An item's parent, that one's parent, and so on.
    pub(crate) fn parents(&self, item: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(self.items[item].parent, |&outer| self.items[outer].parent)
    }

    /// An item and those whose attributes apply to it: its impl, its function, its modules.
    pub(crate) fn surroundings(&self, item: ItemId) -> impl Iterator<Item = &Item> {
        std::iter::successors(Some(&self.items[item]), |item| {
            let scope = &self.scopes[item.scope];
            let declaration = scope.parent.and(scope.context.first().copied());
            let outer = item
                .parent
                .or(scope.block.map(|(owner, _)| owner))
                .or(declaration);
            Some(&self.items[outer?])
        })
    }

    /// The impl or trait that an item is a member of.
    pub(crate) fn container(&self, item: ItemId) -> Option<ItemId> {
        use ItemKind::{InherentImpl, Trait, TraitImpl};
        let parent = self.items[item].parent;
        parent.filter(|&parent| matches!(self.items[parent].kind, Trait | TraitImpl | InherentImpl))
    }

    /// The items that bind a name, in any scope.
    pub(crate) fn bindings(&self, name: Sym) -> &[ItemId] {
        self.bindings
            .get(name.0 as usize)
            .map_or(&[], Vec::as_slice)
    }

    /// A name for an item that its author would recognise.
    pub(crate) fn label(&self, id: ItemId) -> String {
        let item = &self.items[id];
        let prefix = &self.scopes[item.scope].prefix;
        let path = || {
            let words = item.path.iter().map(|&segment| self.symbols.text(segment));
            words.collect::<Vec<_>>().join("::")
        };
        let placed = |text: String| match prefix.strip_suffix("::") {
            Some(module) => format!("{text} in {module}"),
            None => text,
        };
        let own = match item.kind {
            ItemKind::Import if item.name == s::STAR => {
                return placed(format!("use {}::*", path()));
            }
            ItemKind::Import => return placed(format!("use {}", path())),
            ItemKind::TraitImpl | ItemKind::InherentImpl => {
                return placed(format!("impl {}", self.impl_label(item)));
            }
            ItemKind::ExternBlock => return placed("an extern block".to_owned()),
            ItemKind::Attributes => return placed("an attribute".to_owned()),
            ItemKind::Module => return format!("mod {prefix}{}", self.symbols.text(item.name)),
            ItemKind::Macro => format!("{}!", self.symbols.text(item.name)),
            _ if item.path.is_empty() => self.symbols.text(item.name).to_owned(),
            _ => {
                let source = self.source(item);
                let first = source.names(source.inside(item.body)).next();
                format!(
                    "{}!({})",
                    path(),
                    self.symbols.text(first.unwrap_or(s::NONE))
                )
            }
        };
        let Some(container) = self.container(id).map(|container| &self.items[container]) else {
            return format!("{prefix}{own}");
        };
        match self.impl_label(container).split_once(" for ") {
            Some((of_trait, of_type)) => format!("<{prefix}{of_type} as {of_trait}>::{own}"),
            None => format!("{prefix}{}::{own}", self.impl_label(container)),
        }
    }

    fn impl_label(&self, header: &Item) -> String {
        if header.kind == ItemKind::Trait {
            return self.symbols.text(header.name).to_owned();
        }
        let source = self.source(header);
        let spell = |range: Range<usize>| -> String {
            let spaced = |at| match source.sym(at) {
                s::DYN | s::MUT => format!("{} ", source.spelling(at)),
                _ => source.spelling(at).replace(char::is_control, " "),
            };
            range.map(spaced).collect()
        };
        match self.impl_parts(header) {
            (Some(of_trait), of_type) => format!("{} for {}", spell(of_trait), spell(of_type)),
            (None, of_type) => spell(of_type),
        }
    }

    /// The trait and the type in an impl's header.
    pub(crate) fn impl_parts(&self, header: &Item) -> (Option<Range<usize>>, Range<usize>) {
        grammar::impl_parts(self.source(header), header.head..header.body)
    }

    /// The names of an item's own type parameters.
    pub(crate) fn type_parameters(&self, item: &Item) -> Vec<Sym> {
        let is_impl = matches!(item.kind, ItemKind::TraitImpl | ItemKind::InherentImpl);
        let at = item.head + if is_impl { 1 } else { 2 };
        grammar::type_parameters(self.source(item), at..item.body)
    }

    fn bind(&mut self, name: Sym, item: ItemId) {
        let index = name.0 as usize;
        if self.bindings.len() <= index {
            self.bindings.resize_with(index + 1, Vec::new);
        }
        if self.bindings[index].last() != Some(&item) {
            self.bindings[index].push(item);
        }
    }
}
