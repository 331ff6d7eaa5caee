//! Which pattern a variable in a body comes from.

use std::ops::Range;

use crate::syntax::{Kind, Source, Sym, symbol as s};

pub(super) struct Binding {
    pattern: Range<usize>,
    /// Where its names are in force.
    scope: Range<usize>,
    pub(super) bound_to: BoundTo,
}

pub(super) enum BoundTo {
    /// The pattern is one name that cannot be assigned to, and this is its value.
    Value(Range<usize>),
    /// The same for each element of this collection.
    Element(Range<usize>),
    /// Something that comes from these tokens, if any are known.
    Other(Range<usize>),
}

#[derive(Default)]
pub(super) struct Bindings {
    all: Vec<Binding>,
    /// The closures and async blocks, which may run on another thread.
    deferred: Vec<Range<usize>>,
}

impl Bindings {
    pub(super) fn of(source: &Source, range: Range<usize>) -> Self {
        let mut bindings = Self::default();
        let mut groups = vec![range];
        while let Some(group) = groups.pop() {
            let tokens: Vec<usize> = source.top_level(group.clone()).collect();
            groups.extend(
                tokens
                    .iter()
                    .map(|&at| source.inside(at))
                    .filter(|it| !it.is_empty()),
            );
            bindings.add_group(source, &tokens, group.end);
        }
        bindings.all.sort_by_key(|binding| binding.scope.start);
        bindings
    }

    /// `tokens` are the top level of a group that ends at `end`.
    fn add_group(&mut self, source: &Source, tokens: &[usize], end: usize) {
        let mut arm_start = tokens.first().copied().unwrap_or(end);
        let mut parameters_end = 0;
        for (index, &at) in tokens.iter().enumerate() {
            let next = |from: usize, words: &[&str]| {
                let mut rest = tokens[index..].iter().copied();
                let found = rest.find(|&at| at >= from && words.contains(&source.spelling(at)));
                found.unwrap_or(end)
            };
            let mut add = |pattern: Range<usize>, scope, value, simple: fn(_) -> BoundTo| {
                let is_simple = pattern.len() == 1;
                let bound_to = if is_simple {
                    simple(value)
                } else {
                    BoundTo::Other(value)
                };
                self.all.push(Binding {
                    pattern,
                    scope,
                    bound_to,
                });
            };
            match source.sym(at) {
                s::LET if matches!(source.spelling(at.wrapping_sub(1)), "if" | "while" | "&&") => {
                    let equals = next(at, &["="]);
                    let block = next(equals, &["{"]);
                    add(
                        at + 1..equals,
                        equals..source.after(block),
                        equals..block,
                        BoundTo::Other,
                    );
                }
                s::LET => {
                    let (equals, last) = (next(at, &["=", ";"]), next(at, &[";"]));
                    let pattern = at + 1..next(at, &[":", "=", ";"]);
                    add(
                        pattern,
                        last..end,
                        (equals + 1).min(last)..last,
                        BoundTo::Value,
                    );
                }
                s::FOR if source.sym(at + 1) != s::LESS => {
                    let keyword = next(at, &["in", ";"]);
                    let block = next(keyword, &["{"]);
                    let collection = (keyword + 1).min(block)..block;
                    add(
                        at + 1..keyword,
                        source.inside(block),
                        collection,
                        BoundTo::Element,
                    );
                }
                s::BAR | s::BARS if at > parameters_end && starts_expression(source, at) => {
                    parameters_end = if source.sym(at) == s::BAR {
                        next(at + 1, &["|"])
                    } else {
                        at
                    };
                    let code = parameters_end..closure_end(source, parameters_end + 1..end);
                    match iterated(source, at) {
                        Some(collection) => add(
                            at + 1..parameters_end,
                            code.clone(),
                            collection,
                            BoundTo::Element,
                        ),
                        None => add(at + 1..parameters_end, code.clone(), at..at, BoundTo::Other),
                    }
                    self.deferred.push(code);
                }
                s::ASYNC => self.deferred.push(source.inside(next(at, &["{"]))),
                s::FAT_ARROW => {
                    let guard = (arm_start..at)
                        .find(|&at| source.spelling(at) == "if")
                        .unwrap_or(at);
                    let last = match source.sym(at + 1) {
                        s::BRACE => source.after(at + 1),
                        _ => next(at + 1, &[",", "=>"]),
                    };
                    add(arm_start..guard, guard..last, at..at, BoundTo::Other);
                    arm_start = if source.sym(at + 1) == s::BRACE {
                        last
                    } else {
                        at
                    };
                }
                s::COMMA => arm_start = at,
                _ => {}
            }
        }
    }

    /// What binds the name at `at`, unless that is a parameter or an item.
    pub(super) fn find(&self, source: &Source, name: Sym, at: usize) -> Option<&Binding> {
        let begun = self
            .all
            .partition_point(|binding| binding.scope.start <= at);
        self.all[..begun].iter().rev().find(|binding| {
            at < binding.scope.end
                && (binding.pattern.clone())
                    .any(|at| source.sym(at) == name && source.sym(at + 1) != s::PAREN)
        })
    }

    pub(super) fn is_deferred(&self, at: usize) -> bool {
        self.deferred.iter().any(|code| code.contains(&at))
    }
}

/// The rest of each statement, from a word that starts work elsewhere, and the closures that it names.
pub(super) fn handed_over(
    source: &Source,
    code: Range<usize>,
    bindings: &Bindings,
) -> Vec<Range<usize>> {
    let starts = |&at: &usize| {
        let word = source.spelling(at);
        source.is(at, Kind::Ident)
            && ["into_par_", "par_", "rayon", "spawn"]
                .iter()
                .any(|start| word.starts_with(start))
    };
    let rest = |at: usize| {
        let ends = |&at: &usize| source.sym(at) == s::SEMICOLON || source.is(at, Kind::Close);
        at..source
            .top_level(at..code.end)
            .find(ends)
            .unwrap_or(code.end)
    };
    if code.clone().any(|at| source.spelling(at) == "CallContext") {
        return Vec::new();
    }
    let mut pending: Vec<_> = code.clone().filter(starts).map(rest).collect();
    let mut found = Vec::new();
    while let Some(part) = pending.pop() {
        if found.contains(&part) {
            continue;
        }
        for at in part.clone().filter(|&at| source.is(at, Kind::Ident)) {
            let binding = bindings.find(source, source.sym(at), at);
            if let Some(BoundTo::Value(value)) = binding.map(|it| &it.bound_to)
                && matches!(source.spelling(value.start), "|" | "||" | "async" | "move")
            {
                pending.push(value.clone());
            }
        }
        found.push(part);
    }
    found
}

/// Tells the bar that opens a closure from an operator.
fn starts_expression(source: &Source, at: usize) -> bool {
    let before = at.wrapping_sub(1);
    source.is(before, Kind::Open)
        || matches!(
            source.spelling(before),
            "," | "=" | ";" | "=>" | "&" | ":" | "move" | "async" | "return" | "mut"
        )
}

/// Where the body that starts `rest` ends.
fn closure_end(source: &Source, rest: Range<usize>) -> usize {
    let mut at = rest.start;
    while at < rest.end && !matches!(source.sym(at), s::COMMA | s::SEMICOLON) {
        at = match (source.sym(at), source.sym(at + 1)) {
            (s::PATH_SEPARATOR, s::LESS) => source.after_angles(at + 1, rest.end),
            (s::ARROW, _) => source
                .find_outside_angles(at..rest.end, |sym| sym == s::BRACE)
                .unwrap_or(rest.end),
            _ => source.after(at),
        };
    }
    at.min(rest.end)
}

/// The `paths.iter()` of `paths.iter().map(function)`, where the function starts at `at`.
pub(super) fn iterated(source: &Source, at: usize) -> Option<Range<usize>> {
    let dot = at.checked_sub(3)?;
    let is_adapter = source.sym(dot) == s::DOT
        && matches!(
            source.spelling(dot + 1),
            "map" | "filter_map" | "flat_map" | "for_each" | "try_for_each" | "filter"
        );
    is_adapter.then(|| receiver(source, dot))
}

/// The expression before the `.` at `dot`.
pub(super) fn receiver(source: &Source, dot: usize) -> Range<usize> {
    let mut start = dot;
    while let Some(last) = start.checked_sub(1) {
        let token = source.tokens[last];
        start = last.min(token.pair as usize);
        let before = start.wrapping_sub(1);
        let goes_on = match token.kind {
            Kind::Close => {
                source.is(before, Kind::Ident)
                    || matches!(source.sym(before), s::PAREN_END | s::BRACKET_END)
            }
            _ if matches!(token.sym, s::DOT | s::PATH_SEPARATOR | s::QUESTION) => true,
            _ => matches!(source.sym(before), s::DOT | s::PATH_SEPARATOR),
        };
        if !goes_on {
            break;
        }
    }
    start..dot
}
