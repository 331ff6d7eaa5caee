//! When code that nothing names is reached all the same: impls, methods, and macros that make them.

use std::collections::HashSet;
use std::ops::Range;

use crate::build::Origin;
use crate::external::ForeignMacro;
use crate::program::macro_summary::MacroSummary;
use crate::program::{
    FileId, Item, ItemId, ItemKind, LexicalScope, Program, Resolution, ResolveOptions, Target,
};
use crate::syntax::{Kind, Sym, symbol as s};

/// An item that is reached once its trigger is and, if it has a `name`, once that name is used too.
#[derive(Clone, Copy)]
pub(super) struct ImplicitEdge {
    pub(super) item: ItemId,
    pub(super) name: Option<Sym>,
}

pub(super) struct ImplicitEdges {
    /// By trigger.
    edges_from: Vec<Vec<ImplicitEdge>>,
    /// By crate: the items that have no trigger, and are reached with any other item of the crate.
    pub(super) always: Vec<Vec<ItemId>>,
}

const TYPES: ResolveOptions = ResolveOptions {
    macros: false,
    import: false,
    root_may_be_generated: true,
    rest_may_be_generated: true,
    keeps_prelude: false,
};

impl ImplicitEdges {
    pub(super) fn new(program: &Program) -> Self {
        let mut implicit = Self {
            edges_from: vec![Vec::new(); program.items.len()],
            always: vec![Vec::new(); program.crates.len()],
        };
        for (id, item) in program.items.iter().enumerate() {
            let triggers = match item.kind {
                ItemKind::TraitImpl | ItemKind::InherentImpl => Some(program.impl_triggers(id)),
                ItemKind::Invocation | ItemKind::Expression => program.invocation_triggers(id),
                _ if item.attributes.opaque => program.attribute_triggers(id),
                _ => None,
            };
            let Some(triggers) = triggers else {
                continue;
            };
            let edges_from = edges_from(program, id);
            if triggers.is_empty() {
                let always = &mut implicit.always[program.crate_id(id)];
                always.extend(edges_from.iter().map(|edge| edge.item));
            }
            for trigger in triggers {
                implicit.edges_from[trigger].extend(&edges_from);
            }
        }
        implicit
    }

    pub(super) fn edges_from(&self, trigger: ItemId) -> &[ImplicitEdge] {
        self.edges_from.get(trigger).map_or(&[], Vec::as_slice)
    }
}

fn edges_from(program: &Program, id: ItemId) -> Vec<ImplicitEdge> {
    let item = &program.items[id];
    // A macro may read an impl that it is given in its own way, and add members to it.
    let is_given = || {
        item.parent
            .is_some_and(|parent| program.items[parent].kind == ItemKind::Invocation)
    };
    if item.kind != ItemKind::InherentImpl || program.rules.expects_made_items && is_given() {
        return vec![ImplicitEdge {
            item: id,
            name: None,
        }];
    }
    let of_member = |&id: &ItemId| {
        let member = &program.items[id];
        let is_plain =
            member.name != s::NONE && !member.attributes.opaque && !item.attributes.opaque;
        let names = [Some(member.name).filter(|_| is_plain)].into_iter();
        names
            .chain(member.attributes.entry.map(Some))
            .map(move |name| ImplicitEdge { item: id, name })
    };
    item.members.iter().flat_map(of_member).collect()
}

impl Program {
    /// An impl for a type that can be seen waits for that type. By the orphan rule any other impl
    /// names a trait or a type that can be seen, and waits for one of those.
    fn impl_triggers(&self, id: ItemId) -> Vec<ItemId> {
        let header = &self.items[id];
        let source = self.source(header);
        let from = self.lexical_scope(id);
        let (of_trait, of_type) = self.impl_parts(header);
        if self.has_pasted_name(header.file, header.head..header.body) {
            return Vec::new();
        }
        let is_prefix = |&at: &usize| {
            matches!(source.sym(at), s::AMPERSAND | s::MUT) || source.is(at, Kind::Lifetime)
        };
        let head = of_type
            .clone()
            .find(|at| !is_prefix(at))
            .unwrap_or(of_type.end);
        if source.starts_path(head)
            && !header.attributes.opaque
            && !self.type_parameters(header).contains(&source.sym(head))
            && !source.contains(of_type.clone(), s::BANG)
        {
            let found = self.resolve(&from, &source.path(head).0, TYPES);
            let kinds: Vec<ItemKind> = found.items().map(|item| self.items[item].kind).collect();
            if found.defined
                && kinds.len() == found.targets.len()
                && kinds.contains(&ItemKind::Type)
                && !kinds.contains(&ItemKind::Alias)
            {
                return found.items().collect();
            }
        }
        // An unknown attribute may put its own arguments in the header's place.
        let first = if header.attributes.opaque {
            &header.tokens
        } else {
            of_trait.as_ref().unwrap_or(&of_type)
        };
        let named = first.start..of_type.end;
        let is_written = |&id: &ItemId| self.items[id].kind != ItemKind::Invocation;
        // With only one impl of a library's trait to choose from, inference needs no name.
        let is_library = |target: &Target| matches!(target, Target::Library(_));
        if of_trait.is_some_and(|range| {
            self.targets_in(&from, header.file, range, TYPES)
                .iter()
                .any(is_library)
        }) && self
            .types_in(&from, header.file, of_type)
            .is_none_or(|types| !types.iter().any(is_written))
        {
            return Vec::new();
        }
        let types = self.types_in(&from, header.file, named.clone());
        let mut types = types
            .filter(|_| !self.may_hide_type(header, named))
            .unwrap_or_default();
        types.retain(|&other| other != id);
        types
    }

    /// Whether a type is computed by a macro or a projection, rather than named.
    fn may_hide_type(&self, item: &Item, range: Range<usize>) -> bool {
        let source = self.source(item);
        range
            .into_iter()
            .any(|at| source.sym(at) == s::AS || source.calls_macro(at))
    }

    /// The types, traits and triggers that some tokens name, through aliases too; `None` if an alias
    /// hides what it stands for.
    fn types_in(
        &self,
        from: &LexicalScope,
        file: FileId,
        range: Range<usize>,
    ) -> Option<Vec<ItemId>> {
        let mut pending = self.targets_in(from, file, range, TYPES);
        let (mut types, mut seen) = (Vec::new(), HashSet::new());
        while let Some(target) = pending.pop() {
            let Target::Item(id) = target else {
                continue;
            };
            let item = &self.items[id];
            let is_value = matches!(item.kind, ItemKind::Function | ItemKind::Constant);
            if is_value && !item.attributes.opaque || !seen.insert(id) {
                continue;
            }
            types.push(id);
            if item.kind == ItemKind::Alias {
                let aliased = item.head + 2..item.tokens.end;
                if self.may_hide_type(item, aliased.clone()) {
                    return None;
                }
                pending.extend(self.targets_in(&self.lexical_scope(id), item.file, aliased, TYPES));
            }
        }
        Some(types)
    }

    /// Whether `[<..>]` joins words in `range`, so that they may be any type's name.
    fn has_pasted_name(&self, file: FileId, mut range: Range<usize>) -> bool {
        let source = &self.files[file].source;
        self.rules.expects_made_items
            && range.any(|at| source.sym(at) == s::BRACKET && source.sym(at + 1) == s::LESS)
    }

    /// Whether a macro from a library may give the call `id` an effect on code that does not name it.
    fn may_implement(&self, id: ItemId, call: &ForeignMacro) -> bool {
        let item = &self.items[id];
        let owner = self.scopes[item.scope]
            .block
            .map(|(owner, _)| &self.items[owner]);
        let is_statement = item.kind == ItemKind::Invocation;
        let is_item = is_statement
            && owner.is_none_or(|owner| {
                self.rules.expects_made_items
                    && owner.kind == ItemKind::Constant
                    && self.symbols.text(owner.name) == "_"
            });
        let name = self.symbols.text(item.path[item.path.len() - 1]);
        let says_so = name.contains("impl") || name.contains("derive");
        if says_so {
            return true;
        }
        let effects = || self.external.effects(&self.libraries, call);
        if is_item {
            return self.is_editable(call)
                || effects().is_none_or(|effects| effects.acts_unnamed || effects.reads_outside);
        }
        // In a body, an impl matters only if it is for a type that is named there.
        let names_type = || {
            let types = self.types_in(
                &self.lexical_scope(id),
                item.file,
                item.body..item.tokens.end,
            );
            types.is_none_or(|types| {
                types
                    .iter()
                    .any(|&id| self.items[id].kind == ItemKind::Type)
            })
        };
        is_statement
            && names_type()
            && effects().is_some_and(|effects| {
                effects.implements && (!effects.is_procedural || self.is_editable(call))
            })
    }

    fn is_editable(&self, call: &ForeignMacro) -> bool {
        (call.libraries.iter()).any(|&id| self.libraries.all[id].origin == Origin::Editable)
    }

    /// `None` for a call that makes no impl, and so matters only to code that names what it makes.
    fn invocation_triggers(&self, id: ItemId) -> Option<Vec<ItemId>> {
        let item = &self.items[id];
        let expansion = item
            .expansion
            .as_ref()
            .filter(|_| self.container(id).is_none())?;
        let arguments = self.source(item).inside(item.body);
        let may_implement = expansion
            .foreign
            .iter()
            .any(|call| self.may_implement(id, call));
        let is_read = !expansion.definitions.is_empty()
            || expansion.is_foreign && self.rules.expects_made_items;
        let passes_impl = is_read && !self.macro_summary(id).impl_headers.is_empty();
        if !may_implement && !passes_impl && expansion.summary.impl_headers.is_empty() {
            return None;
        }
        let is_pasted =
            |(file, header): &(FileId, Range<usize>)| self.has_pasted_name(*file, header.clone());
        if expansion.summary.impl_headers.iter().any(is_pasted)
            || expansion.summary.splices
                && expansion.summary.impl_headers.iter().any(|(file, header)| {
                    let source = &self.files[*file].source;
                    header.clone().any(|at| {
                        source.sym(at) == s::PATH_SEPARATOR && source.sym(at + 1) == s::DOLLAR
                    })
                })
        {
            return Some(Vec::new());
        }
        let MacroSummary {
            impl_headers,
            passed_on,
            ..
        } = &expansion.summary;
        let own = [(item.file, arguments)];
        let named = self.types_in_expansion(id, impl_headers.iter().chain(&own));
        let (Some(mut triggers), Some(passed)) = (named, self.types_in_expansion(id, passed_on))
        else {
            return Some(Vec::new());
        };
        // A foreign macro that names nothing of ours may be doing anything.
        let is_call = |&trigger: &ItemId| self.items[trigger].kind == ItemKind::Invocation;
        if triggers.is_empty()
            || expansion.is_foreign && item.members.is_empty() && triggers.iter().all(is_call)
        {
            return Some(Vec::new());
        }
        triggers.extend(passed);
        Some(triggers)
    }

    /// Like `types_in`, for parts of a call and of the definitions that it goes through.
    fn types_in_expansion<'a>(
        &self,
        call: ItemId,
        parts: impl IntoIterator<Item = &'a (FileId, Range<usize>)>,
    ) -> Option<Vec<ItemId>> {
        let has_import = |&id: &ItemId| {
            let definition = &self.items[id];
            self.source(definition)
                .contains(definition.tokens.clone(), s::USE)
        };
        let expansion = self.items[call].expansion.as_ref()?;
        let imports = expansion.definitions.iter().any(has_import);
        let mut from = self.lexical_scope(call);
        let mut types = Vec::new();
        for (file, range) in parts {
            from.defined_in = self.files[*file].krate;
            types.extend(self.types_in(&from, *file, range.clone())?);
            // After a definition's own `use`, a word may be any item of that name.
            if imports {
                let mut found = Resolution::default();
                for name in self.files[*file].source.names(range.clone()) {
                    self.look_anywhere(self.crate_id(call), name, &mut found);
                }
                types.extend(found.items());
            }
        }
        Some(types)
    }

    /// What an unknown attribute may attach its item to: a static, as `linkme`'s does, or a type.
    fn attribute_triggers(&self, id: ItemId) -> Option<Vec<ItemId>> {
        let item = &self.items[id];
        let mut triggers = self.types_in(
            &self.lexical_scope(id),
            item.file,
            item.tokens.start..item.head,
        )?;
        triggers.retain(|&other| self.items[other].kind == ItemKind::Static);
        if self.rules.expects_made_items {
            triggers.extend(self.types_given_to_attributes(id));
        }
        (!triggers.is_empty()).then_some(triggers)
    }

    /// The types and traits that an item's unknown attributes may make an impl of.
    fn types_given_to_attributes(&self, id: ItemId) -> Vec<ItemId> {
        let item = &self.items[id];
        let (source, from) = (self.source(item), self.lexical_scope(id));
        let mut targets = Vec::new();
        for open in source
            .top_level(item.tokens.start..item.head)
            .filter(|&at| source.sym(at) == s::BRACKET)
        {
            let (path, arguments) = source.path(open + 1);
            if self.symbols.is_plain_attribute(&path) {
                continue;
            }
            // One of the project's own may also take them from the signature.
            let call = self.foreign_macro(
                &path,
                &self.resolve(&from, &path, ResolveOptions::default()),
                true,
            );
            let range = if self.is_editable(&call) {
                arguments..item.body
            } else {
                source.inside(arguments)
            };
            targets.extend(self.targets_in(&from, item.file, range, ResolveOptions::default()));
        }
        let is_type = |&other: &ItemId| {
            other != id
                && matches!(
                    self.items[other].kind,
                    ItemKind::Type | ItemKind::Trait | ItemKind::Alias
                )
        };
        let items = targets.into_iter().filter_map(|target| match target {
            Target::Item(id) => Some(id),
            _ => None,
        });
        items.filter(is_type).collect()
    }
}
