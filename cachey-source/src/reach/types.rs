//! What the values of a type can hold: a caller's code, or state that changes.

use std::collections::HashSet;
use std::ops::Range;

use crate::build::LibraryId;
use crate::external::Export;
use crate::harmless;
use crate::program::{Item, ItemId, ItemKind, Program, ResolveOptions, Target};
use crate::syntax::{Class, Kind, Source, Sym, symbol as s};

/// Some tokens of an item.
pub(super) type Span = (ItemId, Range<usize>);

struct ExternalType {
    /// As its library calls it.
    name: Sym,
    is_renamed: bool,
    /// What is between its angle brackets.
    arguments: Span,
    /// Those that it may come from and that are not known to be plain.
    libraries: Vec<LibraryId>,
}

const TYPES: ResolveOptions = ResolveOptions {
    macros: false,
    import: false,
    root_may_be_generated: true,
    rest_may_be_generated: true,
    keeps_prelude: true,
};

/// Parts of the names of types that change behind a shared reference.
const CELLS: &str = "Atomic Cell Dash Lock Mutex Once Swap";
const CHANNELS: &str = "Receiver Sender";
/// What actor libraries call the address of a worker.
const ADDRESSES: &str = "ActorRef Addr Recipient";

impl Program {
    /// The spans given, and the definition of every type that they name, directly or not.
    pub(super) fn types_within(&self, mut spans: Vec<Span>) -> Vec<Span> {
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some((id, range)) = spans.get(next).cloned() {
            next += 1;
            let item = &self.items[id];
            let targets = self.targets_in(&self.lexical_scope(id), item.file, range.clone(), TYPES);
            let named = targets.into_iter().filter_map(|target| match target {
                Target::Item(id) => Some(id),
                _ => None,
            });
            let definitions = item.expansion.iter().flat_map(|made| &made.definitions);
            for id in named
                .chain(definitions.copied())
                .chain(self.projected(id, range))
            {
                use ItemKind::{Alias, Invocation, Macro, Type};
                let item = &self.items[id];
                if matches!(item.kind, Type | Alias | Invocation | Macro)
                    && seen.insert(id)
                    && !self.is_unversioned(id)
                {
                    spans.push((id, item.head + 1..item.tokens.end));
                }
            }
        }
        spans
    }

    /// Whatever may define an associated type that is named in `range`, as in `T::Output`.
    pub(super) fn projected(&self, id: ItemId, range: Range<usize>) -> Vec<ItemId> {
        let source = self.source(&self.items[id]);
        let is_parameter = |name| {
            let mut owners = self.parents(id).chain([id]);
            owners.any(|owner| self.type_parameters(&self.items[owner]).contains(&name))
        };
        let mut names = Vec::new();
        for at in range.filter(|&at| source.sym_before(at) == s::PATH_SEPARATOR) {
            let owner = source.sym(at.wrapping_sub(2));
            if matches!(owner, s::GREATER | s::SELF_TYPE)
                || source.sym(at.wrapping_sub(3)) == s::DOLLAR && owner != s::CRATE
                || names.contains(&owner)
                || is_parameter(owner)
            {
                names.push(source.sym(at));
            }
        }
        names
            .into_iter()
            .flat_map(|name| self.definers(name))
            .collect()
    }

    /// The associated types of this name, and the macro calls that may make one.
    fn definers(&self, name: Sym) -> Vec<ItemId> {
        let mentions = |item: &Item| self.source(item).contains(item.tokens.clone(), name);
        let defines = |&id: &ItemId| match (&self.items[id], &self.items[id].expansion) {
            (item, None) => {
                item.name == name && item.kind == ItemKind::Alias && item.parent.is_some()
            }
            (item, Some(made)) => {
                let mut definitions = made.definitions.iter().map(|&id| &self.items[id]);
                item.kind == ItemKind::Invocation && (mentions(item) || definitions.any(mentions))
            }
        };
        let mut known = self.associated_types.borrow_mut();
        let find = || (0..self.written).filter(defines).collect();
        known.entry(name).or_insert_with(find).clone()
    }

    /// Each type in the spans that is not in sight.
    fn external_types(&self, spans: &[Span]) -> Vec<ExternalType> {
        let mut types = Vec::new();
        for (id, range) in spans {
            let (source, from) = (self.source(&self.items[*id]), self.lexical_scope(*id));
            let mut at = range.start;
            while at < range.end {
                if !source.starts_path(at) {
                    at += 1;
                    continue;
                }
                let path;
                (path, at) = source.path(at);
                let written = path[path.len() - 1];
                if !self.symbols.is(written, Class::CAPITAL) || source.sym(at) == s::COLON {
                    continue;
                }
                let found = self.resolve(&from, &path, ResolveOptions::default());
                let mut name = written;
                for import in found.via.iter().map(|&id| &self.items[id]) {
                    name = *import
                        .path
                        .last()
                        .filter(|_| import.name == name)
                        .unwrap_or(&name);
                }
                let is_unknown =
                    |&id: &LibraryId| !self.libraries.all[id].is_listed(harmless::PLAIN_LIBRARIES);
                let libraries = found.libraries().filter(is_unknown).collect();
                types.push(ExternalType {
                    name,
                    is_renamed: name != written,
                    arguments: (*id, at..source.after_angles(at, range.end)),
                    libraries,
                });
            }
        }
        types
    }

    /// Where the spans have a trait object or a function pointer; `None` if a library's type has one.
    pub(super) fn code_in(&self, spans: &[Span]) -> Option<Vec<(ItemId, usize)>> {
        let has_code = |external: &ExternalType| {
            let name = self.symbols.text(external.name);
            (external.libraries.iter()).any(|&library| self.export_has_code(library, name, 0))
        };
        if self.external_types(spans).iter().any(has_code) {
            return None;
        }
        let all = spans
            .iter()
            .flat_map(|(id, range)| range.clone().map(|at| (*id, at)));
        Some(
            all.filter(|&(id, at)| is_code(self.source(&self.items[id]), at))
                .collect(),
        )
    }

    /// Whether a value can pass work to code on another thread or task, and hear back from it.
    pub(super) fn leads_to_worker(&self, spans: &[Span]) -> bool {
        self.external_types(spans).into_iter().any(|external| {
            let (name, length) = (self.symbols.text(external.name), external.arguments.1.len());
            let message = || self.types_within(vec![external.arguments.clone()]);
            let (id, range) = &external.arguments;
            let is_signal = self.source(&self.items[*id]).sym(range.start + 2) == s::PAREN_END;
            match name {
                "Condvar" => true,
                _ if length == 0 || is_signal => false,
                // A sender alone only reports, as one for progress does.
                _ if name.ends_with("Sender") => {
                    self.count_mutable(&message()) > 0
                        || self.holds_code(&message())
                        || self.count_named(spans, CELLS) > 0
                }
                _ => name.ends_with("Receiver") || harmless::lists(ADDRESSES, name),
            }
        })
    }

    pub(super) fn holds_code(&self, spans: &[Span]) -> bool {
        self.code_in(spans).is_none_or(|places| !places.is_empty())
    }

    fn export_has_code(&self, library: LibraryId, name: &str, depth: usize) -> bool {
        const MAX_DEPTH: usize = 4;
        let declarations = self.external.declarations(&self.libraries, library, name);
        declarations.into_iter().any(|declaration| {
            let text = match declaration {
                Export::Callback => return true,
                Export::Alias(text) => text,
                _ => return false,
            };
            let mut words = text.split(|letter: char| letter != '_' && !letter.is_alphanumeric());
            words.any(|word| match word {
                "dyn" | "fn" => true,
                _ if word == name
                    || depth == MAX_DEPTH
                    || !word.starts_with(char::is_uppercase) =>
                {
                    false
                }
                _ => self.export_has_code(library, word, depth + 1),
            })
        })
    }

    /// How many of the types in the spans are named like cells or locks.
    fn count_named(&self, spans: &[Span], parts: &str) -> usize {
        let is_named = |word: &&str| {
            !word.starts_with("Lazy") && parts.split(' ').any(|part| word.contains(part))
        };
        let count = |(id, range): &Span| {
            let source = self.source(&self.items[*id]);
            let names = range.clone().filter(|&at| source.is(at, Kind::Ident));
            names.map(|at| source.spelling(at)).filter(is_named).count()
        };
        spans.iter().map(count).sum()
    }

    /// How many things in the spans may change behind a shared reference.
    pub(super) fn count_mutable(&self, spans: &[Span]) -> usize {
        let objects = spans.iter().filter(|(id, range)| {
            self.source(&self.items[*id])
                .contains(range.clone(), s::DYN)
        });
        let may_change = |external: &&ExternalType| {
            let name = self.symbols.text(external.name);
            !external.libraries.is_empty()
                || external.is_renamed && CELLS.split(' ').any(|part| name.contains(part))
        };
        self.count_named(spans, CELLS)
            + self.count_named(spans, CHANNELS)
            + self.external_types(spans).iter().filter(may_change).count()
            + objects.count()
    }

    /// The type of a static, with all that is within it.
    pub(super) fn static_type(&self, id: ItemId) -> Vec<Span> {
        let item = &self.items[id];
        let rest = item.head..item.tokens.end;
        let end = self
            .source(item)
            .find_outside_angles(rest, |sym| sym == s::EQUALS);
        self.types_within(vec![(id, item.head + 2..end.unwrap_or(item.tokens.end))])
    }

    pub(super) fn is_static_mut(&self, id: ItemId) -> bool {
        self.source(&self.items[id]).sym(self.items[id].head + 1) == s::MUT
    }

    /// Whether a static can be given a trait object or a function pointer at run time.
    pub(super) fn is_hook(&self, id: ItemId) -> bool {
        let spans = self.static_type(id);
        (self.is_static_mut(id) || self.count_named(&spans, CELLS) > 0) && self.holds_code(&spans)
    }
}

fn is_code(source: &Source, at: usize) -> bool {
    match source.sym(at) {
        s::DYN => true,
        s::FN => {
            source.sym(at + 1) == s::PAREN && source.spelling(at.wrapping_sub(2)) != "PhantomData"
        }
        _ => false,
    }
}
