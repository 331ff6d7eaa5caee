//! All the code in sight, and simple questions about it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::context::Folder;
use super::grammar;
use super::item::{Item, ItemKind, Scope};
use super::krate::{Crate, CrateId, File, FileId, ItemId};
use super::rules::Rules;
use crate::build::{Build, Libraries, LibraryId};
use crate::external::ExternalIndex;
use crate::syntax::{Source, Sym, Symbols, symbol as s};

pub(crate) struct Program {
    pub(crate) rules: Rules,
    pub(crate) build: Build,
    pub(crate) libraries: Libraries,
    pub(crate) external: ExternalIndex,
    pub(crate) symbols: Symbols,
    pub(crate) crates: Vec<Crate>,
    pub(crate) files: Vec<File>,
    pub(crate) scopes: Vec<Scope>,
    pub(crate) items: Vec<Item>,
    /// How many items are in the sources. The rest are functions as their macros received them.
    pub(crate) written: usize,
    pub(crate) has_unversioned: bool,
    /// The file behind each `include!` of an expression, by the position of its arguments.
    pub(crate) included: HashMap<(FileId, usize), FileId>,
    /// The crate of each path dependency. A procedural macro's crate has files but no items.
    pub(crate) crate_of: HashMap<LibraryId, CrateId>,
    /// What may define an associated type of each name, once something has asked.
    pub(crate) associated_types: RefCell<HashMap<Sym, Vec<ItemId>>>,
    /// The items that bind each name, in any scope.
    pub(super) bindings: Vec<Vec<ItemId>>,
    /// Macro invocations whose macro has not been looked at yet.
    pub(super) unexamined: Vec<(ItemId, Arc<Folder>)>,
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

    /// Whether an item, or one that it is in, is marked as never affecting a result.
    pub(crate) fn is_unversioned(&self, item: ItemId) -> bool {
        self.has_unversioned
            && self
                .surroundings(item)
                .any(|item| item.attributes.unversioned)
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

    pub(super) fn bind(&mut self, name: Sym, item: ItemId) {
        let index = name.0 as usize;
        if self.bindings.len() <= index {
            self.bindings.resize_with(index + 1, Vec::new);
        }
        if self.bindings[index].last() != Some(&item) {
            self.bindings[index].push(item);
        }
    }
}
