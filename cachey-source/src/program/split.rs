//! Splits files into items and scopes.

use std::ops::Range;
use std::sync::Arc;

use super::attributes::after_root;
use super::context::{Contents, Context};
use super::grammar::{self, ItemSpan};
use super::{Attributes, Item, ItemId, ItemKind, Program, Scope};
use crate::syntax::{Class, Kind, Source, symbol as s};

impl Program {
    /// Reads the inner attributes and the items of a module.
    pub(super) fn split_module(&mut self, place: &Context, range: Range<usize>) {
        let source = Arc::clone(&self.files[place.file].source);
        let start = grammar::after_inner_attributes(&source, range.start);
        let attributes = self.attributes(place, range.start..start);
        if attributes.significant {
            let item = Item::new(
                ItemKind::Attributes,
                place.scope,
                place.file,
                range.start..start,
            );
            self.items.push(item);
            self.scopes[place.scope].context.push(self.items.len() - 1);
        }
        if !attributes.disabled {
            self.split(place, start..range.end);
        }
    }

    pub(super) fn split(&mut self, place: &Context, range: Range<usize>) {
        let source = Arc::clone(&self.files[place.file].source);
        let mut at = grammar::after_inner_attributes(&source, range.start);
        while at < range.end {
            let start = grammar::after_attributes(&source, at);
            if let Some(shape) = grammar::item(&source, start..range.end) {
                let attributes = self.attributes(place, at..start);
                // A macro may do anything with a `cfg` that it is given.
                if !attributes.disabled || place.in_macro {
                    self.add(place, &source, at, &shape, attributes);
                }
                at = shape.end;
                continue;
            }
            let expects_item = matches!(place.holds, Contents::Items | Contents::Members);
            if expects_item && !place.in_macro && source.sym(start) != s::SEMICOLON {
                let file = self.files[place.file].path.file_name().unwrap_or_default();
                let reason = format!("{} has syntax that is not understood", file.display());
                return self.mark_unreliable(self.scopes[place.scope].krate, reason);
            }
            at = self.walk(place, &source, start..range.end, true);
        }
    }

    /// Looks for items inside expressions. Returns where it stopped: at the end of the first
    /// statement if `one_statement`.
    fn walk(
        &mut self,
        place: &Context,
        source: &Source,
        range: Range<usize>,
        one_statement: bool,
    ) -> usize {
        let mut at = range.start;
        while at < range.end {
            let token = source.tokens[at];
            match (token.kind, token.sym) {
                (Kind::Open, _) if place.holds == Contents::Anything => {
                    self.split(place, source.inside(at));
                }
                (Kind::Open, s::BRACE) => self.block(place, source, source.inside(at)),
                (Kind::Open, _) => drop(self.walk(place, source, source.inside(at), false)),
                (Kind::Ident, _) if source.calls_macro(at + 1) => {
                    at += 2;
                    self.expression_macro(place, source, at);
                }
                _ => {}
            }
            let ends = matches!(source.sym(at), s::SEMICOLON | s::BRACE)
                || matches!(token.sym, s::COMMA | s::FAT_ARROW)
                    && place.holds == Contents::Anything;
            at = source.after(at);
            if ends && one_statement {
                break;
            }
        }
        at
    }

    fn block(&mut self, place: &Context, source: &Source, range: Range<usize>) {
        let mut inner = Context {
            holds: Contents::Statements,
            ..place.clone()
        };
        // A formatter adds and removes the braces around the body of an arm or a closure.
        let is_body = matches!(
            source.sym(range.start.wrapping_sub(2)),
            s::FAT_ARROW | s::BAR | s::BARS
        );
        if is_body
            && self.rules.ignores_formatting
            && grammar::is_one_expression(source, range.clone())
        {
            self.walk(&inner, source, range, false);
            return;
        }
        if let Some(&owner) = place.within.last()
            && self.holds_items(source, range.clone())
        {
            inner.scope = self.scopes.len();
            self.scopes.push(Scope {
                krate: self.scopes[place.scope].krate,
                parent: Some(place.scope),
                block: Some((owner, self.items[owner].blocks.len())),
                prefix: format!("{}::", self.label(owner)),
                ..Scope::default()
            });
            for &item in &place.within {
                self.items[item].blocks.push(inner.scope);
            }
        }
        self.split(&inner, range);
    }

    fn holds_items(&self, source: &Source, range: Range<usize>) -> bool {
        let mut at = grammar::after_inner_attributes(source, range.start);
        let mut starts_statement = true;
        while at < range.end {
            if starts_statement {
                at = grammar::after_attributes(source, at);
                if grammar::item(source, at..range.end)
                    .is_some_and(|shape| !self.is_std_macro(source, &shape))
                {
                    return true;
                }
            }
            starts_statement = matches!(source.sym(at), s::SEMICOLON | s::BRACE);
            at = source.after(at);
        }
        false
    }

    fn is_std_macro(&self, source: &Source, shape: &ItemSpan) -> bool {
        let root = after_root(source, shape.head);
        shape.kind == ItemKind::Invocation
            && self
                .symbols
                .is(source.sym(shape.body - 2), Class::STD_MACRO)
            && (root == shape.body - 2 || self.symbols.is(source.sym(root), Class::STD_CRATE))
    }

    /// A macro call whose arguments open at `body`.
    fn expression_macro(&mut self, place: &Context, source: &Source, body: usize) {
        let mut head = body - 2;
        while source.sym_before(head) == s::PATH_SEPARATOR
            && source.starts_path(head.wrapping_sub(2))
        {
            head -= 2;
        }
        let (kind, visibility) = (ItemKind::Invocation, super::Visibility::Private);
        let mut shape = ItemSpan {
            kind,
            visibility,
            head,
            body,
            end: source.after(body),
        };
        if !self.is_std_macro(source, &shape) {
            shape.kind = ItemKind::Expression;
            return self.add(place, source, head, &shape, Attributes::default());
        }
        if source.sym(body - 2) == s::INCLUDE
            && let Some(inner) = self.include(place, body)
        {
            self.included.insert((place.file, body), inner.file);
            let included = Arc::clone(&self.files[inner.file].source);
            self.walk(&inner, &included, included.all(), false);
        }
        self.walk(place, source, source.inside(body), false);
    }

    fn add(
        &mut self,
        place: &Context,
        source: &Source,
        start: usize,
        shape: &ItemSpan,
        attributes: Attributes,
    ) {
        let &ItemSpan {
            kind,
            visibility,
            head,
            body,
            end,
        } = shape;
        let item = |tokens| Item {
            head,
            body,
            visibility,
            attributes: attributes.clone(),
            ..Item::new(kind, place.scope, place.file, tokens)
        };
        let named = |at, tokens| Item {
            name: source.sym(at),
            ..item(tokens)
        };
        match kind {
            ItemKind::Import => self.add_imports(place, source, head..end, || item(start..head)),
            ItemKind::Module => {
                let end = if attributes.opaque { end } else { body };
                let id = self.register(place, named(head + 1, start..end));
                self.add_module(place, id);
            }
            ItemKind::Trait | ItemKind::TraitImpl | ItemKind::InherentImpl => {
                let name = if kind == ItemKind::Trait {
                    source.sym(head + 1)
                } else {
                    s::NONE
                };
                let id = self.register(
                    place,
                    Item {
                        name,
                        ..item(start..body)
                    },
                );
                let inner = Context {
                    holds: Contents::Members,
                    parent: Some(id),
                    ..place.clone()
                };
                self.split(&inner, source.inside(body));
            }
            ItemKind::Macro => {
                let id = self.register(place, named(head + 2, start..end));
                let krate = &mut self.crates[self.scopes[place.scope].krate];
                krate
                    .macros
                    .entry(source.sym(head + 2))
                    .or_default()
                    .push(id);
            }
            ItemKind::ExternBlock => {
                let id = self.register(place, item(start..end));
                for at in source.inside(body) {
                    if matches!(source.sym_before(at), s::FN | s::STATIC | s::MUT | s::TYPE)
                        && matches!(
                            source.sym(at + 1),
                            s::PAREN | s::LESS | s::COLON | s::SEMICOLON
                        )
                    {
                        self.bind(source.sym(at), id);
                    }
                }
                self.scopes[place.scope].generators.push(id);
            }
            ItemKind::Invocation if self.is_std_macro(source, shape) => {
                if source.sym(body - 2) == s::INCLUDE && place.holds != Contents::Statements {
                    self.include_items(place, item(start..head));
                } else {
                    self.expression_macro(place, source, body);
                }
            }
            ItemKind::Invocation | ItemKind::Expression => {
                let path = source.path(after_root(source, head)).0;
                let id = self.register(
                    place,
                    Item {
                        path,
                        ..item(start..end)
                    },
                );
                self.add_invocation(place, source, id);
            }
            _ => {
                let name = head + 1 + usize::from(matches!(source.sym(head + 1), s::MUT | s::REF));
                let id = self.register(place, named(name, start..end));
                self.walk(&self.inside(place, id), source, head..end, false);
            }
        }
    }

    /// The place of the code inside an item.
    fn inside(&self, place: &Context, id: ItemId) -> Context {
        let item = &self.items[id];
        // An item in a function stands on its own, unless a `cfg` or a macro around it may decide
        // whether it exists.
        let stands_alone = item.kind == ItemKind::Function
            && item
                .parent
                .is_none_or(|parent| !self.items[parent].attributes.significant)
            && !place.in_macro
            && !item.attributes.opaque
            && !has_cfg(self.source(item), item.tokens.clone());
        let mut inner = place.clone();
        inner.holds = Contents::Statements;
        inner.parent = Some(id).filter(|_| !stands_alone);
        inner.within.push(id);
        inner
    }

    fn add_invocation(&mut self, place: &Context, source: &Source, id: ItemId) {
        self.unexamined.push((id, Arc::clone(&place.folder)));
        let arguments = source.inside(self.items[id].body);
        let inner = Context {
            in_macro: true,
            ..self.inside(place, id)
        };
        if self.items[id].kind == ItemKind::Expression || place.holds == Contents::Members {
            self.block(&inner, source, arguments);
        } else {
            self.split(
                &Context {
                    holds: Contents::Anything,
                    ..inner
                },
                arguments,
            );
        }
    }

    fn add_imports(
        &mut self,
        place: &Context,
        source: &Source,
        tokens: Range<usize>,
        item: impl Fn() -> Item,
    ) {
        let is_crate = source.sym(tokens.start) == s::EXTERN;
        let (start, root) = match source.sym(tokens.start + 2) {
            s::SELF if is_crate => (tokens.start + 2, vec![s::CRATE]),
            _ if is_crate => (tokens.start + 2, vec![s::PATH_SEPARATOR]),
            _ => (tokens.start + 1, Vec::new()),
        };
        let mut imports = Vec::new();
        grammar::use_tree(source, start..tokens.end, root, &mut imports);
        for (path, name) in imports {
            let id = self.register(
                place,
                Item {
                    name,
                    path,
                    ..item()
                },
            );
            if is_crate {
                self.crates[self.scopes[place.scope].krate]
                    .extern_crates
                    .push(id);
            }
        }
    }

    fn include_items(&mut self, place: &Context, mut call: Item) {
        let Some(mut inner) = self.include(place, call.body) else {
            let reason = "the file of an `include!` was not found".to_owned();
            if !call.attributes.conditional {
                return self.mark_unreliable(self.scopes[place.scope].krate, reason);
            }
            call.kind = ItemKind::Missing;
            call.path = vec![s::INCLUDE];
            let id = self.register(place, call);
            return self.scopes[place.scope].generators.push(id);
        };
        if call.attributes.significant {
            call.kind = ItemKind::Attributes;
            inner.parent = Some(self.register(place, call));
        }
        self.split(&inner, self.files[inner.file].source.all());
    }

    pub(super) fn register(&mut self, place: &Context, mut item: Item) -> ItemId {
        let id = self.items.len();
        item.parent = place.parent;
        if let Some(parent) = place.parent
            && matches!(place.holds, Contents::Members | Contents::Anything)
        {
            self.items[parent].members.push(id);
        }
        if place.holds != Contents::Members && item.kind != ItemKind::Expression {
            let scope = &mut self.scopes[place.scope];
            scope.items.push(id);
            if item.attributes.opaque {
                scope.generators.push(id);
            }
            if item.name != s::NONE && item.kind != ItemKind::Macro {
                self.bind(item.name, id);
            }
            if let Some(entry) = item.attributes.entry {
                self.bind(entry, id);
            }
        }
        self.items.push(item);
        id
    }

    fn attributes(&self, place: &Context, run: Range<usize>) -> Attributes {
        if run.is_empty() {
            return Attributes::default();
        }
        let file = &self.files[place.file];
        Attributes::read(&self.crates[file.krate], &self.symbols, &file.source, run)
    }
}

fn has_cfg(source: &Source, range: Range<usize>) -> bool {
    source.contains(range.clone(), s::CFG)
        && range
            .into_iter()
            .any(|at| source.sym(at) == s::CFG && source.sym_before(at) == s::BRACKET)
}
