//! Decides how each read becomes a dependency, or says why it cannot.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::body::{Action, Declaration, Step};
use super::follow::{Follower, Opening, Place, Visit};
use super::values::Origin;
use crate::analysis::{Access, Mark, Named, Outside, Slot};
use crate::program::{ItemId, ItemKind};
use crate::reach::graph::Graph;
use crate::reach::traversal::Traversal;

/// With none of these in a program, its variables are the same from start to end.
const SETS_VARIABLES: [&str; 5] = ["dotenv", "dotenvy", "remove_var", "set_var", "temp_env"];

/// A read that cannot be made a dependency.
struct Loose {
    place: Place,
    /// The end of a sentence about the item.
    what: String,
    fix: Fix,
}

enum Fix {
    InputFile,
    Key,
    /// This item keeps what was read, so the file may have changed since.
    ReadAgain(ItemId),
}

struct Planner<'a> {
    graph: &'a Graph,
    follower: Follower<'a>,
    root: ItemId,
    /// The macro can rewrite the root's code, and name its parameters.
    is_function: bool,
    /// The items whose arguments come from calls in sight.
    called: HashSet<ItemId>,
    plan: Outside,
    loose: Vec<Loose>,
}

impl Traversal<'_> {
    /// What a memoized function or a closure reads, and a sentence for each read that goes unnoticed.
    pub(in crate::reach) fn outside(&self, root: ItemId) -> (Outside, BTreeSet<String>) {
        let (graph, program) = (self.graph, &self.graph.program);
        let is_function = program.items[root].attributes.memoized;
        let holds_input_file = |&id: &ItemId| {
            matches!(program.items[id].kind, ItemKind::Type | ItemKind::Alias)
                && graph.runtime_use(id).names_input_file
        };
        let mut declared = match is_function && graph.declares_by_option(root) {
            true => Some(Declaration::Anything),
            false => self
                .reached
                .iter()
                .any(holds_input_file)
                .then_some(Declaration::InputFile),
        };
        let mut planner = Planner {
            graph,
            follower: Follower::new(self),
            root,
            is_function,
            called: HashSet::new(),
            plan: Outside::default(),
            loose: Vec::new(),
        };
        if self
            .reached
            .iter()
            .chain([&root])
            .any(|&id| graph.runtime_use(id).may_read)
        {
            let (visits, in_code) = planner.follower.walk(root);
            declared = declared.max(in_code);
            planner.follower.learn(&visits);
            planner.called = visits
                .iter()
                .flat_map(|visit| planner.follower.calls(visit))
                .collect();
            visits.iter().for_each(|visit| planner.visit(visit));
            let all = planner.called.iter().copied().chain([root]);
            planner.plan.declares_elsewhere = planner.follower.declares_elsewhere(all);
        }
        let Planner {
            mut plan,
            mut loose,
            ..
        } = planner;
        if declared.is_some() {
            // The path is taken to come from the `InputFile`, or to name what the `key` covers.
            loose.retain(|it| {
                declared == Some(Declaration::Anything) || !matches!(it.fix, Fix::InputFile)
            });
        }
        let is_covered = |it: &Loose| match it.fix {
            Fix::ReadAgain(_) => declared == Some(Declaration::Anything),
            Fix::InputFile | Fix::Key => declared.is_some(),
        };
        plan.untracked = loose
            .iter()
            .find(|it| !is_covered(it))
            .map(|it| graph.advice(it));
        plan.is_declared = declared.is_some();
        plan.may_be_stolen = self
            .libraries
            .iter()
            .any(|&id| program.libraries.all[id].name.starts_with("rayon"));
        let unnoticed = loose.iter().filter(|_| plan.untracked.is_none());
        let sentences = unnoticed
            .map(|it| format!("`{}` {}", program.label(it.place.item), it.what))
            .collect();
        (plan, sentences)
    }
}

impl Planner<'_> {
    fn visit(&mut self, visit: &Visit) {
        let body = self.graph.body(visit.item);
        let step = &body.steps[visit.step];
        let place = Place {
            item: visit.item,
            at: step.at,
        };
        if let Action::Untrackable(what) = step.action {
            self.loose.push(Loose {
                place,
                what: what.to_owned(),
                fix: Fix::Key,
            });
        }
        for id in self.follower.calls(visit) {
            if self.follower.may_open_unseen(id) {
                let place = Place {
                    item: id,
                    at: self.graph.program.items[id].head,
                };
                self.loose.push(Loose {
                    place,
                    what: "may open the path that it is given".to_owned(),
                    fix: Fix::ReadAgain(id),
                });
            }
        }
        for opening in self.follower.openings(visit.item, step) {
            let fix = match (visit.kept_by, opening.access) {
                (Some(_), Access::Write) => continue,
                (Some(keeper), Access::Read) => Some(Fix::ReadAgain(keeper)),
                (Some(_), Access::Variable) if self.variables_can_change() => Some(Fix::Key),
                // A label stands for the body.
                _ if self.is_function && self.graph.option(self.root, "version").is_some() => {
                    Some(Fix::Key)
                }
                _ => None,
            };
            match fix {
                Some(fix) if opening.place == place => self.lose(&opening, fix),
                Some(_) => {}
                None => self.track(visit.item, step, &opening),
            }
        }
    }

    fn variables_can_change(&self) -> bool {
        let program = &self.graph.program;
        let mut words = SETS_VARIABLES
            .iter()
            .filter_map(|word| program.symbols.find(word));
        !program.build.is_program
            || words.any(|word| self.graph.mentions().of(word).next().is_some())
    }

    fn track(&mut self, item: ItemId, step: &Step, opening: &Opening) {
        let graph = self.graph;
        let is_own = item == self.root && self.is_function;
        let is_deferred = is_own && graph.body(item).bindings.is_deferred(step.at);
        let slot = opening.slot.filter(|_| is_own && !step.setting.is_quoted);
        match (&opening.origin, slot) {
            (&Origin::Parameter(index), _) if is_own && self.is_keyed_as_text(index) => {}
            // On another thread a mark cannot tell whose call it is in, so it is the last resort.
            (Origin::Text(_) | Origin::Parameter(_), Some(slot)) if !is_deferred => {
                self.mark(step, slot, opening.access, false)
            }
            (Origin::Text(text), _) => self.name(opening.access, Named::Text(text.clone())),
            (&Origin::Parameter(index), _) if is_own => {
                self.name(opening.access, Named::Parameter(self.parameter_name(index)))
            }
            (&Origin::Inside(index), _)
                if is_own && (is_deferred || slot.is_none()) && self.is_keyed(index) => {}
            (_, Some(slot)) => self.mark(step, slot, opening.access, is_deferred),
            (Origin::Parameter(_) | Origin::Inside(_), None)
                if item != self.root && self.called.contains(&item) => {}
            _ if opening.access == Access::Variable => self.lose(opening, Fix::Key),
            _ => self.lose(opening, Fix::InputFile),
        }
    }

    fn parameter_name(&self, index: usize) -> String {
        let name = self.graph.parameters(self.root)[index].name;
        name.map_or("", |name| self.graph.program.symbols.text(name))
            .to_owned()
    }

    /// The expression that `key(..)` gives for a parameter.
    fn replacement(&self, index: usize) -> Option<Range<usize>> {
        let source = self
            .graph
            .program
            .source(&self.graph.program.items[self.root]);
        let parts = source.parts(source.inside(self.graph.option(self.root, "key")?.start + 1));
        parts
            .into_iter()
            .find(|part| source.spelling(part.start) == self.parameter_name(index))
    }

    fn is_keyed(&self, index: usize) -> bool {
        let source = self
            .graph
            .program
            .source(&self.graph.program.items[self.root]);
        let mut skipped = self.graph.option(self.root, "skip").unwrap_or_default();
        self.replacement(index).is_none()
            && !skipped.any(|at| source.spelling(at) == self.parameter_name(index))
    }

    /// `key(path = path.as_os_str())` says that only the name counts.
    fn is_keyed_as_text(&self, index: usize) -> bool {
        let source = self
            .graph
            .program
            .source(&self.graph.program.items[self.root]);
        self.replacement(index)
            .is_some_and(|mut tokens| tokens.any(|at| source.spelling(at) == "as_os_str"))
    }

    fn name(&mut self, access: Access, named: Named) {
        let read = (access, named);
        if !self.plan.at_start.contains(&read) {
            self.plan.at_start.push(read);
        }
    }

    fn mark(&mut self, step: &Step, slot: Slot, access: Access, is_deferred: bool) {
        let source = self
            .graph
            .program
            .source(&self.graph.program.items[self.root]);
        let word = source.spelling(step.at);
        let earlier =
            (self.graph.code(self.root).start..step.at).filter(|&at| source.spelling(at) == word);
        let mark = Mark {
            word: word.to_owned(),
            occurrence: earlier.count(),
            slot,
            access,
            is_deferred,
        };
        // The first use of a file decides whether it is an input or an output.
        let is_same_file = |other: &Mark| {
            (&other.word, other.occurrence, other.slot) == (&mark.word, mark.occurrence, slot)
                && (other.access == Access::Variable) == (access == Access::Variable)
        };
        if !self.plan.marks.iter().any(is_same_file) {
            self.plan.marks.push(mark);
        }
    }

    fn lose(&mut self, opening: &Opening, fix: Fix) {
        let what = match (opening.access, &opening.origin) {
            // Like any other side effect, it is skipped by a hit.
            (Access::Write, _) | (_, Origin::Unknown) => return,
            (Access::Read, Origin::Text(path)) => format!("opens the file {path:?}"),
            (Access::Read, _) => "opens a file".to_owned(),
            (Access::Variable, Origin::Text(name)) => format!("reads the variable {name:?}"),
            (Access::Variable, _) => "reads a variable".to_owned(),
        };
        self.loose.push(Loose {
            place: opening.place,
            what,
            fix,
        });
    }
}

impl Graph {
    /// Names the place and the fix.
    fn advice(&self, Loose { place, what, fix }: &Loose) -> String {
        let program = &self.program;
        let file = &program.files[program.items[place.item].file];
        let path = file
            .path
            .strip_prefix(&program.crates[file.krate].package_folder)
            .unwrap_or(&file.path);
        // A function that a macro made has no lines of its own.
        let line = (place.item < program.written)
            .then(|| format!(":{}", file.source.position(place.at).0));
        let rest = match fix {
            Fix::InputFile => {
                " by a path that is computed. Open `InputFile::new(path)` there".to_owned()
            }
            Fix::Key => ". Pass the value as an argument or with `key(name = EXPR)`".to_owned(),
            Fix::ReadAgain(keeper) => format!(
                ", and `{}` may keep what it read earlier. Read it through `InputFile::new(path)` in a memoized function",
                program.label(*keeper)
            ),
        };
        let advice = format!(
            "`{}` ({}{}) {what}{rest}, or put the read in `cachey::untracked` if it cannot change the result",
            program.label(place.item),
            path.display(),
            line.unwrap_or_default(),
        );
        advice.replace(char::is_control, " ")
    }
}
