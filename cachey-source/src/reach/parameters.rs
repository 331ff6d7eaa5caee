//! A function's parameters, and which of them can bring code that affects its result.

use std::ops::Range;

use super::types::Span;
use crate::harmless::lists;
use crate::program::{Item, ItemId, ItemKind, Program, ResolveOptions, Target};
use crate::syntax::{Kind, Sym, symbol as s};

/// Bounds that give a value no method with a result of its own.
const MARKERS: &str = "Clone Copy Send Sized Sync Unpin UnwindSafe RefUnwindSafe";
/// Types that only hold or guard their one argument.
const HOLDERS: &str = "Arc Box BufWriter Mutex Option Rc RefCell";

impl Program {
    pub(super) fn parameters(&self, function: &Item) -> Range<usize> {
        let source = self.source(function);
        source.inside(source.after_angles(function.head + 2, function.body))
    }

    /// The parameters through which something can flow into the result, and the types of the rest.
    fn inputs_and_sinks(&self, id: ItemId) -> (Vec<Range<usize>>, Vec<Range<usize>>) {
        let item = &self.items[id];
        let source = self.source(item);
        let parameters = source.split_outside_angles(self.parameters(item), s::COMMA);
        parameters.into_iter().partition(|parameter| {
            let colon = source.find_outside_angles(parameter.clone(), |sym| sym == s::COLON);
            !colon.is_some_and(|colon| {
                item.attributes.skipped.contains(&source.sym(colon - 1))
                    && self.only_receives(id, colon + 1..parameter.end, 0)
            })
        })
    }

    /// The types of a function's inputs, `self` included.
    pub(super) fn input_types(&self, id: ItemId) -> Vec<Span> {
        let source = self.source(&self.items[id]);
        let (inputs, _) = self.inputs_and_sinks(id);
        let is_self = |at| matches!(source.sym(at), s::SELF | s::SELF_TYPE);
        let takes_self = inputs.iter().cloned().flatten().any(is_self);
        let mut spans: Vec<Span> = inputs.into_iter().map(|range| (id, range)).collect();
        for outer in self.parents(id).filter(|_| takes_self) {
            let members = self.items[outer].members.iter().copied();
            let aliases = members.filter(|&member| self.items[member].kind == ItemKind::Alias);
            let span = |id: ItemId| (id, self.items[id].head..self.items[id].tokens.end);
            spans.extend(aliases.chain([outer]).map(span));
        }
        spans
    }

    /// Whether a function's inputs have type parameters, or may have where a macro puts it.
    pub(super) fn may_be_generic(&self, id: ItemId) -> bool {
        let item = &self.items[id];
        let source = self.source(item);
        let by_parent = |parent: &Item| match parent.kind {
            ItemKind::TraitImpl | ItemKind::InherentImpl => {
                !self.type_parameters(parent).is_empty()
            }
            ItemKind::Trait => true,
            _ => parent.expansion.as_ref().is_some_and(|made| {
                made.is_foreign || made.summary.has_trait || !made.summary.impl_headers.is_empty()
            }),
        };
        let (inputs, sinks) = self.inputs_and_sinks(id);
        let is_only_sink = |name| {
            // Its bounds aside, it may be written only as the type of a sink.
            let is_use = |&at: &usize| source.sym(at) == name && source.sym(at + 1) != s::COLON;
            let generics = item.head + 2..self.parameters(item).start;
            let is_declared = |at| {
                generics.contains(&at)
                    && matches!(source.sym(at + 1), s::COMMA | s::GREATER)
                    && source.find_outside_angles(generics.start + 1..at + 1, |sym| sym == name)
                        == Some(at)
            };
            let mut uses = (item.head..item.tokens.end)
                .filter(is_use)
                .filter(|&at| !is_declared(at))
                .peekable();
            uses.peek().is_some() && uses.all(|at| sinks.iter().any(|sink| sink.contains(&at)))
        };
        !self.type_parameters(item).into_iter().all(is_only_sink)
            || inputs
                .into_iter()
                .any(|input| source.contains(input, s::IMPL))
            || self.parents(id).any(|outer| by_parent(&self.items[outer]))
    }

    /// The bounds on a type parameter, in the generics and after `where`.
    pub(super) fn bounds_of(&self, item: &Item, name: Sym) -> Vec<Range<usize>> {
        let source = self.source(item);
        let starts = source.top_level(item.head..item.body);
        let starts = starts.filter(|&at| source.sym(at) == name && source.sym(at + 1) == s::COLON);
        let bounds = |at: usize| {
            let mut depth = 0_i32;
            let end = source.top_level(at + 2..item.body).find(|&at| {
                depth +=
                    i32::from(source.sym(at) == s::LESS) - i32::from(source.sym(at) == s::GREATER);
                depth < 0 || depth == 0 && source.sym(at) == s::COMMA
            });
            source.split_outside_angles(at + 2..end.unwrap_or(item.body), s::PLUS)
        };
        starts.flat_map(bounds).collect()
    }

    /// Whether a value of this type can be told things, and can tell nothing back.
    fn only_receives(&self, id: ItemId, mut range: Range<usize>, depth: usize) -> bool {
        const MAX_ALIASES: usize = 8;
        let item = &self.items[id];
        let source = self.source(item);
        while matches!(source.sym(range.start), s::AMPERSAND | s::MUT)
            || source.is(range.start, Kind::Lifetime)
        {
            range.start += 1;
        }
        let all_receive = |bounds: Vec<Range<usize>>| {
            bounds
                .into_iter()
                .all(|bound| self.bound_only_receives(id, bound))
        };
        match source.sym(range.start) {
            _ if range.is_empty() || depth == MAX_ALIASES => false,
            s::IMPL | s::DYN => {
                all_receive(source.split_outside_angles(range.start + 1..range.end, s::PLUS))
            }
            s::FN => self.call_only_receives(id, range.start + 1..range.end),
            s::PAREN
                if source.after(range.start) == range.end
                    && source.sym(range.start + 1) == s::DYN =>
            {
                self.only_receives(id, source.inside(range.start), depth)
            }
            name if range.len() == 1 && self.type_parameters(item).contains(&name) => {
                all_receive(self.bounds_of(item, name))
            }
            _ => {
                let (path, end) = source.path(range.start);
                let found = self.resolve(&self.lexical_scope(id), &path, ResolveOptions::default());
                match found.items().next().map(|id| (id, &self.items[id])) {
                    Some((id, alias))
                        if alias.kind == ItemKind::Alias && found.targets.len() == 1 =>
                    {
                        let rest = alias.head..alias.tokens.end;
                        let equals = self
                            .source(alias)
                            .find_outside_angles(rest, |sym| sym == s::EQUALS);
                        self.type_parameters(alias).is_empty()
                            && equals.is_some_and(|at| {
                                self.only_receives(id, at + 1..alias.tokens.end - 1, depth + 1)
                            })
                    }
                    Some(_) => false,
                    None => {
                        lists(HOLDERS, source.spelling(end - 1))
                            && source.sym(end) == s::LESS
                            && self.only_receives(id, end + 1..range.end - 1, depth)
                    }
                }
            }
        }
    }

    fn bound_only_receives(&self, id: ItemId, bound: Range<usize>) -> bool {
        let source = self.source(&self.items[id]);
        if source.is(bound.start, Kind::Lifetime) || source.sym(bound.start) == s::QUESTION {
            return true;
        }
        let (path, end) = source.path(bound.start);
        let found = self.resolve(&self.lexical_scope(id), &path, ResolveOptions::default());
        let is_std = found
            .targets
            .iter()
            .all(|target| matches!(target, Target::Std(_)));
        match source.spelling(end - 1) {
            _ if !is_std => {
                end == bound.end
                    && found.targets.len() == 1
                    && found.items().any(|id| self.trait_only_receives(id))
            }
            "Fn" | "FnMut" | "FnOnce" => self.call_only_receives(id, end..bound.end),
            "Write" => !found.targets.is_empty(),
            name => lists(MARKERS, name),
        }
    }

    /// Whether a trait has only methods that return nothing, as one for progress has.
    fn trait_only_receives(&self, id: ItemId) -> bool {
        let header = &self.items[id];
        let source = self.source(header);
        let is_marker = |name| lists(MARKERS, self.symbols.text(name));
        let method_only_receives = |&id: &ItemId| {
            let method = &self.items[id];
            method.kind == ItemKind::Function
                && self.call_only_receives(id, method.head + 2..method.body)
        };
        header.kind == ItemKind::Trait
            && !header.attributes.opaque
            && source.names(header.head + 2..header.body).all(is_marker)
            && header.members.iter().all(method_only_receives)
    }

    /// Whether `(A, B)` is followed by no result, and takes nothing that the callee could change.
    fn call_only_receives(&self, id: ItemId, signature: Range<usize>) -> bool {
        let source = self.source(&self.items[id]);
        let result = source.after(signature.start)..signature.end;
        let returns_unit = result.len() == 3 && source.sym(result.start + 1) == s::PAREN;
        if source.sym(signature.start) != s::PAREN || !result.is_empty() && !returns_unit {
            return false;
        }
        let owners = self.parents(id).chain([id]);
        let generic: Vec<Sym> = owners
            .flat_map(|id| self.type_parameters(&self.items[id]))
            .collect();
        let arguments = self.types_within(vec![(id, source.inside(signature.start))]);
        let can_answer = |(id, range): &Span| {
            let source = self.source(&self.items[*id]);
            range.clone().any(|at| match source.sym(at) {
                s::MUT => source.sym(at + 1) != s::SELF,
                s::IMPL | s::SELF_TYPE => true,
                name => generic.contains(&name),
            })
        };
        !arguments.iter().any(can_answer)
            && self.count_mutable(&arguments) == 0
            && !self.holds_code(&arguments)
    }
}
