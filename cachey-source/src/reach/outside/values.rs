//! Where the value of an expression comes from, as far as its tokens show.

use std::ops::Range;

use super::bindings::BoundTo;
use super::body::Operand;
use crate::analysis::Access;
use crate::harmless::lists;
use crate::program::{ItemId, ItemKind};
use crate::reach::graph::Graph;
use crate::syntax::{Kind, Source, Sym, symbol as s};

/// Methods that give the same text or path in another type.
const SAME_VALUE: &str =
    "as_os_str as_path as_ref as_str clone into to_owned to_path_buf to_string";
const SAME_ELEMENTS: &str = "into_iter into_par_iter iter par_iter";
const NEW_PATH: &str = "join with_extension with_file_name";
const PATHS: &str = "Path PathBuf";
const TEXTS: &str = "OsStr OsString String str";
/// How many variables and constants a value is traced through.
const MAX_STEPS: usize = 16;

#[derive(Clone, Eq, PartialEq)]
pub(super) enum Origin {
    Text(String),
    Parameter(usize),
    /// A field or an element of this parameter, which its key covers.
    Inside(usize),
    Computed,
    /// Computed, and most likely no path at all.
    Unknown,
}

pub(super) struct Value {
    pub(super) origin: Origin,
    /// It is a `Path` or a `PathBuf`, or holds them.
    pub(super) is_path: bool,
}

const COMPUTED: Value = Value {
    origin: Origin::Computed,
    is_path: false,
};

pub(super) struct Parameter {
    /// Unless it is a pattern, or can be assigned to.
    pub(super) name: Option<Sym>,
    pub(super) ty: Range<usize>,
    tokens: Range<usize>,
}

impl Graph {
    pub(super) fn parameters(&self, id: ItemId) -> Vec<Parameter> {
        let item = &self.program.items[id];
        let source = self.program.source(item);
        if item.kind != ItemKind::Function {
            return Vec::new();
        }
        let all = source.inside(source.after_angles(item.head + 2, item.body));
        let parameter = |tokens: Range<usize>| {
            let colon = source.find_outside_angles(tokens.clone(), |sym| sym == s::COLON);
            let end = colon.unwrap_or(tokens.end);
            let name = source.sym_before(end);
            let is_plain = source.starts_path(end.wrapping_sub(1))
                && source.sym(end.wrapping_sub(2)) != s::MUT
                && (name == s::SELF || end == tokens.start + 1);
            Parameter {
                name: is_plain.then_some(name),
                ty: (end + 1).min(tokens.end)..tokens.end,
                tokens: tokens.start..end,
            }
        };
        source
            .split_outside_angles(all, s::COMMA)
            .into_iter()
            .map(parameter)
            .collect()
    }

    /// The parameter that binds `name`, with its position.
    pub(super) fn parameter(&self, id: ItemId, name: Sym) -> Option<(usize, Parameter)> {
        let source = self.program.source(&self.program.items[id]);
        let mut all = self.parameters(id).into_iter().enumerate();
        all.find(|(_, parameter)| source.contains(parameter.tokens.clone(), name))
    }

    pub(super) fn takes_self(&self, id: ItemId) -> bool {
        self.parameter(id, s::SELF).is_some()
    }

    pub(super) fn takes_path(&self, id: ItemId) -> bool {
        let source = self.program.source(&self.program.items[id]);
        self.parameters(id)
            .into_iter()
            .any(|parameter| holds_paths(source, parameter.ty))
    }

    /// Whether a parameter's type surely has the `AsRef` that noting this access needs.
    pub(super) fn can_name(&self, id: ItemId, index: usize, access: Access) -> bool {
        let (program, item) = (&self.program, &self.program.items[id]);
        let source = program.source(item);
        let mut ty = self.parameters(id).swap_remove(index).ty;
        while source.sym(ty.start) == s::AMPERSAND || source.is(ty.start, Kind::Lifetime) {
            ty.start += 1;
        }
        let target = if access == Access::Variable {
            "OsStr"
        } else {
            "Path"
        };
        let is_bound = |bound: Range<usize>| {
            source.spelling(bound.start) == "AsRef"
                && source.spelling(bound.end.wrapping_sub(2)) == target
        };
        let (path, end) = source.path(ty.start.min(ty.end.saturating_sub(1)));
        let (name, word) = (path[path.len() - 1], source.spelling(end - 1));
        match source.sym(ty.start) {
            s::IMPL => source
                .split_outside_angles(ty.start + 1..ty.end, s::PLUS)
                .into_iter()
                .any(is_bound),
            _ if end != ty.end => false,
            _ if program.type_parameters(item).contains(&name) => {
                program.bounds_of(item, name).into_iter().any(is_bound)
            }
            _ => {
                let is_ours = || {
                    self.lookup(&program.lexical_scope(id), &path, false)
                        .items()
                        .next()
                        .is_some()
                };
                (lists(PATHS, word) || lists(TEXTS, word)) && !is_ours()
            }
        }
    }

    pub(super) fn value(&self, id: ItemId, operand: &Operand) -> Value {
        match operand.is_each {
            true => self.element(id, operand.tokens.clone(), MAX_STEPS),
            false => self.trace(id, operand.tokens.clone(), MAX_STEPS),
        }
    }

    fn element(&self, id: ItemId, mut collection: Range<usize>, steps: usize) -> Value {
        let source = self.program.source(&self.program.items[id]);
        let dot = collection.end.wrapping_sub(4);
        if source.sym(dot) == s::DOT && lists(SAME_ELEMENTS, source.spelling(dot + 1)) {
            collection.end = dot;
        }
        let all = self.trace(id, collection, steps);
        Value {
            origin: all.origin.inside(),
            ..all
        }
    }

    fn trace(&self, id: ItemId, mut tokens: Range<usize>, steps: usize) -> Value {
        let source = self.program.source(&self.program.items[id]);
        while !tokens.is_empty() && matches!(source.sym(tokens.start), s::AMPERSAND | s::STAR) {
            tokens.start += 1;
        }
        let (Some(steps), false) = (steps.checked_sub(1), tokens.is_empty()) else {
            return COMPUTED;
        };
        let (start, last) = (tokens.start, tokens.end - 1);
        let inner = |tokens| self.trace(id, tokens, steps);
        let text = || match self
            .program
            .constant(self.program.crate_id(id), source, tokens.clone())
        {
            Some(text) => Value {
                origin: Origin::Text(text),
                is_path: false,
            },
            None => COMPUTED,
        };
        if source.sym(last) != s::PAREN_END {
            let is_named = source.starts_path(start) || source.sym(start) == s::SELF_TYPE;
            return match source.sym_before(last) {
                _ if start == last && source.is(last, Kind::Str) => text(),
                s::DOT if start < last => self.field(inner(start..last - 1), source.sym(last)),
                _ if is_named && source.path(start).1 == tokens.end => {
                    self.named(id, tokens, steps)
                }
                _ => COMPUTED,
            };
        }
        let open = source.tokens[last].pair as usize;
        let (word, before) = (source.spelling(open.wrapping_sub(1)), open.wrapping_sub(2));
        let is_whole_path = source.starts_path(start) && source.path(start).1 == open;
        match source.sym(before) {
            _ if open == start => inner(source.inside(open)),
            _ if word == "!" && source.path(start).1 == open - 1 => text(),
            s::DOT if open + 1 == last && lists(SAME_VALUE, word) => inner(start..before),
            s::DOT if lists(NEW_PATH, word) => Value {
                is_path: true,
                ..COMPUTED
            },
            s::PATH_SEPARATOR if is_whole_path && matches!(word, "new" | "from") => {
                let owner = source.spelling(before - 1);
                match inner(source.inside(open)) {
                    value if lists(TEXTS, owner) => value,
                    // Text inside an argument is no `Path` to its key.
                    Value {
                        origin: Origin::Inside(_),
                        is_path: false,
                    } if lists(PATHS, owner) => Value {
                        is_path: true,
                        ..COMPUTED
                    },
                    value if lists(PATHS, owner) => Value {
                        is_path: true,
                        ..value
                    },
                    _ => COMPUTED,
                }
            }
            _ => COMPUTED,
        }
    }

    /// A variable, a parameter or a constant.
    fn named(&self, id: ItemId, tokens: Range<usize>, steps: usize) -> Value {
        let program = &self.program;
        let source = program.source(&program.items[id]);
        let path = source.path(tokens.start).0;
        if let [name] = path[..] {
            let body = self.body(id);
            match body
                .bindings
                .find(source, name, tokens.start)
                .map(|it| &it.bound_to)
            {
                Some(BoundTo::Value(value)) => return self.trace(id, value.clone(), steps),
                Some(BoundTo::Element(all)) => return self.element(id, all.clone(), steps),
                Some(BoundTo::Other(_)) => return COMPUTED,
                None => {}
            }
            if let Some((index, parameter)) = self.parameter(id, name) {
                return Value {
                    origin: parameter
                        .name
                        .map_or(Origin::Computed, |_| Origin::Parameter(index)),
                    is_path: holds_paths(source, parameter.ty),
                };
            }
        }
        let callees = match path[..] {
            [s::SELF_TYPE, name] => self.members_of(self.own_type(id), name),
            _ => self.callees(
                &path,
                &self.lookup(&program.lexical_scope(id), &path, false),
            ),
        };
        match callees.named[..] {
            [only]
                if program.items[only].kind != ItemKind::Function
                    && !program.is_static_mut(only) =>
            {
                self.trace(only, self.code(only), steps)
            }
            _ => COMPUTED,
        }
    }

    /// Types are not known, so every struct with a field of this name must agree.
    fn field(&self, owner: Value, name: Sym) -> Value {
        let program = &self.program;
        let (mut is_path, mut is_keyed) = (None, true);
        for mention in self.mentions().of(name) {
            let item = &program.items[mention.item];
            let source = program.source(item);
            if item.kind != ItemKind::Type || source.sym(mention.at + 1) != s::COLON {
                continue;
            }
            let fields = source.split_outside_angles(source.inside(item.body), s::COMMA);
            let Some(field) = fields.into_iter().find(|field| field.contains(&mention.at)) else {
                continue;
            };
            let has = |mut tokens: Range<usize>, word| tokens.any(|at| source.spelling(at) == word);
            is_keyed &=
                has(item.tokens.start..item.head, "CacheKey") && !has(field.clone(), "cache_key");
            *is_path.get_or_insert(true) &= holds_paths(source, field);
        }
        match is_path {
            Some(is_path) if is_keyed => Value {
                origin: owner.origin.inside(),
                is_path,
            },
            _ => Value {
                is_path: is_path == Some(true),
                ..COMPUTED
            },
        }
    }
}

impl Origin {
    pub(super) fn inside(self) -> Self {
        match self {
            Self::Parameter(index) | Self::Inside(index) => Self::Inside(index),
            Self::Text(_) | Self::Computed | Self::Unknown => Self::Computed,
        }
    }
}

fn holds_paths(source: &Source, mut ty: Range<usize>) -> bool {
    ty.any(|at| source.is(at, Kind::Ident) && lists(PATHS, source.spelling(at)))
}
