//! What one item's code opens, and which other items it uses, in the order written.

use std::ops::Range;
use std::sync::Arc;

use super::bindings::{Bindings, BoundTo, handed_over, iterated, receiver};
use super::callees::Callees;
use super::openers::{self, Opener};
use crate::analysis::{Access, Slot};
use crate::harmless::lists;
use crate::program::grammar::after_item;
use crate::program::{ItemId, ItemKind, LexicalScope, Resolution};
use crate::reach::graph::Graph;
use crate::syntax::{Kind, Source, Sym, format, symbol as s};

/// Macros that only evaluate their arguments. Any other may quote them, or may not take Rust.
const EVALUATING_MACROS: &str = "assert_eq assert_ne eprint eprintln format format_args join matches panic \
    print println try_join vec write writeln";
/// Methods that run their argument once, and keep what it gave.
pub(super) const INITIALISERS: &str = "call_once call_once_force get_or_init get_or_try_init";
/// Calls through which the standard library runs a trait's constructor.
const CONVERSIONS: &[(&str, &str)] = &[
    ("collect", "from_iter"),
    ("into", "from"),
    ("parse", "from_str"),
    ("try_into", "try_from"),
    ("unwrap_or_default", "default"),
];

pub(super) struct Body {
    pub(super) steps: Vec<Step>,
    pub(super) bindings: Bindings,
    /// It makes or names an `InputFile`, or sets a tag.
    pub(super) declares: Option<Declaration>,
    /// The code that it gives to a pool, a thread or a task with no `CallContext`.
    pub(super) handed_over: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Declaration {
    InputFile,
    /// A `key`, a `ttl` or a tag, which may stand for anything.
    Anything,
}

pub(super) struct Step {
    /// Where the name of what it calls is.
    pub(super) at: usize,
    pub(super) setting: Setting,
    pub(super) action: Action,
}

/// What surrounds a step.
#[derive(Clone, Copy, Default)]
pub(super) struct Setting {
    /// It may have run before the call that gets its value.
    pub(super) is_once: bool,
    /// It is in the arguments of a macro, which must get them as written.
    pub(super) is_quoted: bool,
}

pub(super) enum Action {
    Opens(Access, Operand),
    /// A method that looks at the file system, if this receiver is a path.
    Probes(Range<usize>),
    ReadsVariable(&'static str),
    /// It makes an `InputFile` or sets a tag, which tells the call on its thread.
    Declares,
    /// The end of a sentence.
    Untrackable(&'static str),
    /// The operands are empty unless it is a call. A receiver is the first.
    Uses(Callees, Vec<Operand>),
}

#[derive(Clone, Default)]
pub(super) struct Operand {
    pub(super) tokens: Range<usize>,
    /// Where it can be wrapped, if the callee is sure to be the one that was found.
    pub(super) slot: Option<Slot>,
    /// The tokens are a collection, and the callee gets each element.
    pub(super) is_each: bool,
}

impl Graph {
    pub(super) fn body(&self, id: ItemId) -> Arc<Body> {
        let mut bodies = self.bodies.by_item.borrow_mut();
        Arc::clone(
            bodies
                .entry(id)
                .or_insert_with(|| Arc::new(Reader::read(self, id))),
        )
    }

    /// The tokens that run: a function's block, or what a constant or a static is set to.
    pub(in crate::reach) fn code(&self, id: ItemId) -> Range<usize> {
        let item = &self.program.items[id];
        let source = self.program.source(item);
        match item.kind {
            ItemKind::Function | ItemKind::Macro => source.inside(item.body),
            ItemKind::Constant | ItemKind::Static => {
                let end = item.tokens.end
                    - usize::from(source.sym_before(item.tokens.end) == s::SEMICOLON);
                let equals = source.find_outside_angles(item.head..end, |sym| sym == s::EQUALS);
                equals.map_or(end, |at| at + 1)..end
            }
            _ => item.head..item.head,
        }
    }
}

struct Reader<'a> {
    graph: &'a Graph,
    id: ItemId,
    source: &'a Source,
    scope: LexicalScope,
    body: Body,
    /// The settings in force, each with where it ends.
    settings: Vec<(usize, Setting)>,
}

impl<'a> Reader<'a> {
    fn read(graph: &'a Graph, id: ItemId) -> Body {
        let (item, code) = (&graph.program.items[id], graph.code(id));
        let source = graph.program.source(item);
        let names_input_file =
            (item.head..item.tokens.end).any(|at| source.spelling(at) == "InputFile");
        let bindings = Bindings::of(source, code.clone());
        let mut reader = Self {
            graph,
            id,
            source,
            scope: graph.program.lexical_scope(id),
            body: Body {
                steps: Vec::new(),
                declares: names_input_file.then_some(Declaration::InputFile),
                handed_over: handed_over(source, code.clone(), &bindings),
                bindings,
            },
            settings: Vec::new(),
        };
        let mut at = code.start;
        while at < code.end {
            reader.settings.retain(|&(end, _)| at < end);
            at = reader.token(at, code.end);
        }
        reader.body
    }

    /// Reads what starts at `at`, and returns where to go on.
    fn token(&mut self, at: usize, end: usize) -> usize {
        let source = self.source;
        let before = source.sym_before(at);
        match source.sym(at) {
            s::HASH if source.sym(at + 1) == s::BRACKET => source.after(at + 1),
            // An item inside stands on its own.
            s::FN | s::STATIC | s::CONST | s::USE | s::MOD | s::MACRO_RULES => {
                after_item(source, at, end).unwrap_or(at + 1)
            }
            _ if source.is(at, Kind::Str) && self.is_formatted(at) => {
                let captured = format::captures(source.quoted(at)).into_iter();
                for name in captured.filter_map(|name| self.graph.program.symbols.find(name)) {
                    let found = self.graph.lookup(&self.scope, &[name], false);
                    self.uses(at, self.graph.callees(&[name], &found), Vec::new());
                }
                at + 1
            }
            _ if !source.starts_path(at) || before == s::DOLLAR && source.sym(at) != s::CRATE => {
                at + 1
            }
            _ if before == s::DOT => {
                self.method(at);
                at + 1
            }
            _ => self.path(at),
        }
    }

    fn is_formatted(&self, at: usize) -> bool {
        !self.settings.is_empty() && self.source.spelling(at).contains('{')
    }

    fn setting(&self) -> Setting {
        self.settings
            .last()
            .map(|&(_, setting)| setting)
            .unwrap_or_default()
    }

    fn add(&mut self, at: usize, action: Action) {
        let setting = self.setting();
        self.body.steps.push(Step {
            at,
            setting,
            action,
        });
    }

    fn uses(&mut self, at: usize, callees: Callees, operands: Vec<Operand>) {
        if callees.named.len() + callees.alike.len() > 0 {
            self.add(at, Action::Uses(callees, operands));
        }
    }

    /// Where the arguments open, if the name at `name` is called.
    fn call(&self, name: usize) -> Option<usize> {
        let source = self.source;
        let open = match source.sym(name + 1) {
            s::PATH_SEPARATOR => source.after_angles(name + 2, source.tokens.len()),
            _ => name + 1,
        };
        (source.sym(open) == s::PAREN).then_some(open)
    }

    fn arguments(&self, name: usize, is_sure: bool) -> Vec<Operand> {
        let Some(open) = self.call(name) else {
            let collection = iterated(self.source, receiver(self.source, name + 1).start);
            return Vec::from_iter(collection.map(|tokens| Operand {
                tokens,
                slot: None,
                is_each: true,
            }));
        };
        let parts = self.source.parts(self.source.inside(open));
        // With explicit type arguments, a wrapped argument could be coerced in another way.
        let is_sure = is_sure && self.source.sym(name + 1) == s::PAREN;
        let operand = |(index, tokens)| Operand {
            tokens,
            slot: is_sure.then_some(Slot::Argument(index)),
            is_each: false,
        };
        parts.into_iter().enumerate().map(operand).collect()
    }

    fn method(&mut self, at: usize) {
        let (graph, source) = (self.graph, self.source);
        let (Some(open), word) = (self.call(at), source.spelling(at)) else {
            return;
        };
        if lists(INITIALISERS, word) {
            let setting = Setting {
                is_once: true,
                ..self.setting()
            };
            self.settings.push((source.after(open), setting));
        }
        let takes_nothing = source.inside(open).is_empty();
        if takes_nothing && lists(openers::PROBES, word) {
            self.add(at, Action::Probes(receiver(source, at - 1)));
        } else if !takes_nothing && matches!(word, "open" | "from_path") {
            self.builder(at);
        }
        let converted = CONVERSIONS.iter().find(|(call, _)| *call == word);
        if let Some(name) = converted.and_then(|(_, name)| graph.program.symbols.find(name)) {
            let operand = Operand {
                tokens: receiver(source, at - 1),
                ..Operand::default()
            };
            self.uses(at, graph.members_of(None, name), vec![operand]);
        }
        if graph.members_named(source.sym(at)).is_empty() {
            return;
        }
        let tokens = receiver(source, at - 1);
        let is_self = tokens.len() == 1 && source.sym(tokens.start) == s::SELF;
        let mut callees =
            graph.members_of(graph.own_type(self.id).filter(|_| is_self), source.sym(at));
        callees.alike.retain(|&id| graph.takes_self(id));
        let mut operands = vec![Operand {
            tokens,
            ..Operand::default()
        }];
        operands.extend(self.arguments(at, self.is_sure(&callees)));
        self.uses(at, callees, operands);
    }

    /// The `open` of `OpenOptions`, and its like.
    fn builder(&mut self, at: usize) {
        let source = self.source;
        let chain = receiver(source, at - 1);
        let binding = self
            .body
            .bindings
            .find(source, source.sym(chain.start), chain.start);
        let start = match binding.map(|binding| &binding.bound_to) {
            Some(BoundTo::Value(made) | BoundTo::Other(made)) => made.start,
            _ => chain.start,
        };
        let is_set = |at: usize, word: &str| {
            source.spelling(at) == word && source.spelling(at + 2) != "false"
        };
        let has = |word: &str| source.top_level(start..at).any(|at| is_set(at, word));
        let Some(access) = openers::built_access(source.spelling(at), has) else {
            return;
        };
        let path = source.path(chain.start).0;
        let found = self.graph.lookup(&self.scope, &path, false);
        let is_sure = binding.is_none() && is_generic(&self.graph.spelled_out(&path, &found)[0]);
        if let [operand] = &self.arguments(at, is_sure)[..] {
            self.add(at, Action::Opens(access, operand.clone()));
        }
    }

    fn path(&mut self, at: usize) -> usize {
        let (graph, source) = (self.graph, self.source);
        let (mut path, end) = source.path(at);
        let (name, last) = (path[path.len() - 1], end - 1);
        if source.calls_macro(end) {
            let mut setting = self.setting();
            let found = graph.lookup(&self.scope, &path, true);
            let callees = graph.callees(&path, &found);
            setting.is_quoted |=
                !lists(EVALUATING_MACROS, source.spelling(last)) || !callees.named.is_empty();
            self.uses(last, callees, Vec::new());
            self.settings.push((source.after(end + 1), setting));
            return end + 1;
        }
        if source.sym_before(at) == s::PATH_SEPARATOR {
            let owner = source.sym(at.wrapping_sub(2));
            if matches!(owner, s::SELF_TYPE | s::GREATER) {
                let callees = graph.members_of(
                    graph.own_type(self.id).filter(|_| owner == s::SELF_TYPE),
                    name,
                );
                let operands = self.arguments(last, self.is_sure(&callees));
                self.uses(last, callees, operands);
                return end;
            }
            path.insert(0, s::PATH_SEPARATOR);
        }
        let is_declared = source.sym(end) == s::COLON
            || matches!(source.sym_before(at), s::LET | s::MUT | s::FOR)
            || source.sym_before(at) == s::BAR && source.sym(end) == s::BAR;
        if path.len() == 1 && (is_declared || name == s::SELF) {
            return end;
        }
        let found = graph.lookup(&self.scope, &path, false);
        let is_variable = || {
            self.body.bindings.find(source, name, at).is_some()
                || graph.parameter(self.id, name).is_some()
        };
        if path.len() == 1 && (found.targets.is_empty() && found.via.is_empty() || is_variable()) {
            return end;
        }
        let callees = graph.callees(&path, &found);
        if callees.named.is_empty()
            && let Some(next) = self.foreign(last, &path, &found)
        {
            return next;
        }
        let operands = self.arguments(last, self.is_sure(&callees));
        self.uses(last, callees, operands);
        end
    }

    /// If the path that ends at `at` is a known function of another crate, returns where to go on.
    fn foreign(&mut self, at: usize, path: &[Sym], found: &Resolution) -> Option<usize> {
        let spellings = self.graph.spelled_out(path, found);
        for spelling in &spellings {
            let &[.., owner, name] = &spelling[..] else {
                continue;
            };
            match (owner, name) {
                (_, "untracked" | "untracked_async") => {
                    return self.call(at).map(|open| self.source.after(open));
                }
                (_, "tag") if owner.starts_with("cachey") => {
                    self.body.declares = Some(Declaration::Anything);
                    self.add(at, Action::Declares);
                }
                ("InputFile", _) => self.add(at, Action::Declares),
                _ => {}
            }
            match openers::opener(owner, name) {
                None => continue,
                Some(Opener::Variable(name)) => self.add(at, Action::ReadsVariable(name)),
                Some(Opener::Untrackable(what)) => self.add(at, Action::Untrackable(what)),
                Some(Opener::Of(accesses)) => {
                    let is_sure =
                        is_generic(spelling) && owner != "Path" && found.items().next().is_none();
                    let mut operands = self.arguments(at, is_sure).into_iter();
                    for &access in accesses {
                        self.add(
                            at,
                            Action::Opens(access, operands.next().unwrap_or_default()),
                        );
                    }
                }
            }
            return Some(at + 1);
        }
        None
    }

    /// Whether the compiler can only mean this one function.
    fn is_sure(&self, callees: &Callees) -> bool {
        let program = &self.graph.program;
        let &[only] = &callees.named[..] else {
            return false;
        };
        let item = &program.items[only];
        let container = program.container(only).map(|id| program.items[id].kind);
        item.kind == ItemKind::Function
            && !item.attributes.opaque
            && container.is_none_or(|kind| kind == ItemKind::InherentImpl)
    }
}

fn is_generic(path: &[&str]) -> bool {
    path.first()
        .is_some_and(|name| lists(openers::GENERIC_CRATES, name))
}
