//! The parts of a labelled function's signature and options that go into a key or a store.

use std::borrow::Cow;
use std::ops::Range;

use super::names::Meaning;
use crate::harmless::lists;
use crate::program::{Item, ItemId, ItemKind, Program};
use crate::reach::types::Span;
use crate::syntax::{Kind, Source, Sym, symbol as s};

/// How many aliases are looked through for a `Result`.
const MAX_ALIASES: usize = 8;
/// Types whose keys start with a tag of their own.
const KEY_KINDS: &str = "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize \
    str Duration InputFile Option Path Vec";

/// Of a function as its macro received it, which starts with `#[memoize(..)]`.
pub(super) struct Signature<'a> {
    program: &'a Program,
    pub(super) id: ItemId,
    item: &'a Item,
    pub(super) source: &'a Source,
}

pub(super) struct Parameter {
    /// The variables that it binds.
    pub(super) names: Vec<Sym>,
    pub(super) types: Vec<Span>,
    pub(super) role: Role,
    /// Keys of two kinds are never equal. `None` if it may be of any.
    pub(super) key_kind: Option<String>,
}

#[derive(Eq, PartialEq)]
pub(super) enum Role {
    Keyed,
    /// An expression stands for it in the key.
    Replaced,
    Skipped,
}

impl Parameter {
    /// Whether the two could change places and leave every key as it was.
    pub(super) fn could_swap_with(&self, other: &Self) -> bool {
        let can_move = |it: &Self| it.role != Role::Skipped && it.names != [s::SELF];
        let kinds = self.key_kind.as_ref().zip(other.key_kind.as_ref());
        can_move(self) && can_move(other) && kinds.is_none_or(|(own, other)| own == other)
    }
}

impl<'a> Signature<'a> {
    pub(super) fn of(program: &'a Program, id: ItemId) -> Self {
        let item = &program.items[id];
        Self {
            program,
            id,
            item,
            source: program.source(item),
        }
    }

    /// The value of each option of this name: what is in its parentheses or after its `=`.
    pub(super) fn options(&self, name: &'a str) -> impl Iterator<Item = Range<usize>> {
        let source = self.source;
        let all = source.inside(self.item.tokens.start + 3);
        let is_start = move |&at: &usize| {
            source.spelling(at) == name && matches!(source.sym_before(at), s::PAREN | s::COMMA)
        };
        let starts = source.top_level(all.clone()).filter(is_start);
        starts.map(move |at| match source.sym(at + 1) {
            s::EQUALS => {
                let end = source.find_outside_angles(at..all.end, |sym| sym == s::COMMA);
                at + 2..end.unwrap_or(all.end)
            }
            _ => source.inside(at + 1),
        })
    }

    pub(super) fn has(&self, option: &'a str) -> bool {
        self.options(option).next().is_some()
    }

    pub(super) fn label(&self) -> Cow<'a, str> {
        let value = self.options("version").next();
        value.map_or("".into(), |value| self.source.unescaped(value.start))
    }

    pub(super) fn parameters(&self) -> Vec<Parameter> {
        let source = self.source;
        let all = source.split_outside_angles(self.program.parameters(self.item), s::COMMA);
        let parameter = |whole: Range<usize>| {
            let start = crate::program::grammar::after_attributes(source, whole.start);
            let colon = source.find_outside_angles(start..whole.end, |sym| sym == s::COLON);
            let is_name = |&at: &usize| source.is(at, Kind::Ident) || source.sym(at) == s::SELF;
            let pattern = (start..colon.unwrap_or(whole.end)).filter(is_name);
            let names: Vec<Sym> = pattern.map(|at| source.sym(at)).collect();
            let is_listed = |option, next: &[Sym]| {
                let mut listed = self.options(option).flat_map(|it| source.parts(it));
                listed.any(|it| {
                    names == [source.sym(it.start)] && next.contains(&source.sym(it.start + 1))
                })
            };
            let role = if is_listed("skip", &[s::COMMA, s::PAREN_END]) {
                Role::Skipped
            } else if is_listed("key", &[s::EQUALS]) {
                Role::Replaced
            } else {
                Role::Keyed
            };
            let types = self.with_own_type(vec![(self.id, start..whole.end)]);
            let written = colon.filter(|_| role == Role::Keyed);
            Parameter {
                key_kind: written.and_then(|colon| self.key_kind(colon + 1)),
                names,
                types,
                role,
            }
        };
        all.into_iter().map(parameter).collect()
    }

    /// Of the type that starts at `at`.
    fn key_kind(&self, mut at: usize) -> Option<String> {
        let (program, source) = (self.program, self.source);
        while source.sym(at) == s::AMPERSAND || source.is(at, Kind::Lifetime) {
            at += 1;
        }
        if !source.starts_path(at) {
            return (source.sym(at) == s::BRACKET).then(|| "Vec".to_owned());
        }
        let (path, end) = source.path(at);
        let meaning = Meaning::of(program, self.id, &path);
        if let &[id] = meaning.items.as_slice() {
            let (item, source) = (&program.items[id], program.source(&program.items[id]));
            let is_derived =
                (item.tokens.start..item.head).any(|at| source.spelling(at) == "CacheKey");
            return (is_derived && path.last() == Some(&item.name)).then(|| format!("#{id}"));
        }
        let kind = match source.spelling(end - 1) {
            "String" => "str",
            "PathBuf" => "Path",
            name => name,
        };
        (meaning.items.is_empty() && lists(KEY_KINDS, kind)).then(|| kind.to_owned())
    }

    /// The tokens that say which type is stored: no `Result` around it, and of a batch, one item's.
    pub(super) fn stored_type(&self) -> Vec<Span> {
        let (program, source) = (self.program, self.source);
        let arrow = program.parameters(self.item).end + 1;
        if source.sym(arrow) != s::ARROW {
            return Vec::new();
        }
        let end = source.find_outside_angles(arrow..self.item.body, |sym| sym == s::WHERE);
        let mut returned = arrow + 1..end.unwrap_or(self.item.body);
        // `async_trait` has already turned the result into a boxed future.
        let is_output = |&at: &usize| {
            ["Future", "<", "Output", "="] == [0, 1, 2, 3].map(|ahead| source.spelling(at + ahead))
        };
        if let Some(future) = returned.clone().find(is_output) {
            returned = future + 4..source.after_angles(future + 1, returned.end) - 1;
        }
        let mut spans = (program.ok_side(self.id, returned.clone(), 0))
            .unwrap_or_else(|| vec![(self.id, returned)]);
        if let Some((id, map)) = spans.first_mut().filter(|_| self.has("batch")) {
            let source = program.source(&program.items[*id]);
            let end = source.path(map.start).1;
            if source.spelling(end - 1).ends_with("Map")
                && let Some(value) = type_arguments(source, end..map.end).get(1)
            {
                // With the comma before it, which tells it from an item of a `Vec`.
                *map = value.start - 1..value.end;
            }
        }
        self.with_own_type(spans)
    }

    /// Adds the type that `Self` stands for, if the spans have it.
    fn with_own_type(&self, mut spans: Vec<Span>) -> Vec<Span> {
        let is_impl = |&id: &ItemId| {
            let kind = self.program.items[id].kind;
            matches!(kind, ItemKind::InherentImpl | ItemKind::TraitImpl)
        };
        if self.mentions(&spans, &[s::SELF, s::SELF_TYPE])
            && let Some(header) = self.program.parents(self.id).find(is_impl)
        {
            spans.push((
                header,
                self.program.impl_parts(&self.program.items[header]).1,
            ));
        }
        spans
    }

    pub(super) fn mentions(&self, spans: &[Span], words: &[Sym]) -> bool {
        spans.iter().any(|(id, range)| {
            let source = self.program.source(&self.program.items[*id]);
            let is_word = |at| {
                words.contains(&source.sym(at))
                    && (source.sym(at) != s::SELF || source.sym(at + 1) != s::PATH_SEPARATOR)
            };
            range.clone().any(is_word)
        })
    }

    /// Whether the spans name a type that the callers choose.
    fn is_generic(&self, spans: &[Span]) -> bool {
        let program = self.program;
        let mut words = program.parameters_in_scope(self.id);
        words.push(s::IMPL);
        if program.parents(self.id).any(|id| {
            matches!(
                program.items[id].kind,
                ItemKind::Trait | ItemKind::Invocation
            )
        }) {
            words.extend([s::SELF, s::SELF_TYPE]);
        }
        let is_own = |(id, _): &&Span| program.items[*id].kind != ItemKind::Alias;
        self.mentions(
            &Vec::from_iter(spans.iter().filter(is_own).cloned()),
            &words,
        )
    }

    pub(super) fn stores_a_type_parameter(&self) -> bool {
        self.has("persist") && self.is_generic(&self.stored_type())
    }

    pub(super) fn keys_a_type_parameter(&self) -> bool {
        let mut keyed = (self.parameters().into_iter()).filter(|it| it.role == Role::Keyed);
        keyed.any(|parameter| self.is_generic(&parameter.types))
    }
}

impl Program {
    /// The type parameters of an item and of the impl or trait that it is in.
    pub(super) fn parameters_in_scope(&self, id: ItemId) -> Vec<Sym> {
        let owners = self.parents(id).chain([id]);
        (owners.flat_map(|owner| self.type_parameters(&self.items[owner]))).collect()
    }

    /// If a type is surely a `Result`, its `Ok` side, followed by what its parameters stand for.
    fn ok_side(&self, id: ItemId, written: Range<usize>, depth: usize) -> Option<Vec<Span>> {
        let source = self.source(&self.items[id]);
        let start = written.start + usize::from(source.sym(written.start) == s::PATH_SEPARATOR);
        if depth == MAX_ALIASES || !source.starts_path(start) {
            return None;
        }
        let (path, end) = source.path(start);
        let arguments = type_arguments(source, end..written.end);
        let meaning = Meaning::of(self, id, &path);
        if meaning.is_result(self) {
            return Some(vec![(id, arguments.first()?.clone())]);
        }
        let &[alias] = meaning.items.as_slice() else {
            return None;
        };
        let (item, text) = (&self.items[alias], self.source(&self.items[alias]));
        let generics = item.head + 2..text.after_angles(item.head + 2, item.tokens.end);
        if item.kind != ItemKind::Alias || text.contains(generics.clone(), s::CONST) {
            return None;
        }
        let parameters = self.type_parameters(item);
        let given = |name| {
            let index = parameters.iter().position(|&parameter| parameter == name)?;
            let default = (alias, generics.clone());
            Some(arguments.get(index).map_or(default, |it| (id, it.clone())))
        };
        let mut spans = Vec::new();
        for (owner, range) in
            self.ok_side(alias, generics.end + 1..item.tokens.end - 1, depth + 1)?
        {
            let names = (owner == alias).then(|| text.names(range.clone()));
            let filled: Vec<Span> = names.into_iter().flatten().filter_map(given).collect();
            if filled.is_empty() || range.len() > 1 {
                spans.push((owner, range));
            }
            spans.extend(filled);
        }
        Some(spans)
    }
}

/// What is between the angle brackets that start `range`, lifetimes apart.
fn type_arguments(source: &Source, range: Range<usize>) -> Vec<Range<usize>> {
    let end = source.after_angles(range.start, range.end);
    let mut arguments = source.split_outside_angles(range.start + 1..end - 1, s::COMMA);
    arguments.retain(|argument| !source.is(argument.start, Kind::Lifetime));
    arguments
}
