//! Sums up what a function's code does when it runs, for the runtime and for `cachey why`.

use std::collections::BTreeSet;

use super::traversal::Traversal;
use crate::analysis::Behaviour;
use crate::build::Origin;
use crate::harmless;
use crate::program::{ItemId, ItemKind};

impl Traversal<'_> {
    /// `roots` are the items that stand for the function.
    pub(super) fn behaviour(&self, roots: &[ItemId]) -> Behaviour {
        let (graph, program) = (self.graph, &self.graph.program);
        let libraries = || self.libraries.iter().map(|&id| &program.libraries.all[id]);
        let is_cachey = |&id: &usize| program.libraries.all[id].origin == Origin::Cachey;
        let mut sees_all_calls = self.widening.is_none()
            && !libraries().any(|library| {
                library.origin != Origin::Editable && library.below.iter().any(is_cachey)
            });
        let mut may_spawn =
            libraries().any(|library| !library.is_listed(harmless::PLAIN_LIBRARIES));
        let mut calls = BTreeSet::new();
        let (mut outside, mut unnoticed) = self.outside(roots[0]);
        for &id in &self.reached {
            let (item, uses) = (&program.items[id], graph.runtime_use(id));
            may_spawn |= uses.may_spawn;
            sees_all_calls &= !uses.hides_calls;
            // An unknown attribute may be `memoize` under another name.
            if item.kind == ItemKind::Function
                && (item.attributes.memoized || item.attributes.opaque)
                && (!roots.contains(&id) || self.is_used(id))
            {
                calls.insert(
                    program
                        .symbols
                        .text(item.name)
                        .trim_start_matches("r#")
                        .to_owned(),
                );
            }
            let is_state = item.kind == ItemKind::Static && self.reads_state(id);
            if (is_state || uses.reads_clock) && !program.is_unversioned(id) {
                let label = program.label(id);
                unnoticed.extend(
                    uses.reads_clock
                        .then(|| format!("`{label}` reads the clock")),
                );
                unnoticed
                    .extend(is_state.then(|| format!("`{label}` is a static that can change")));
            }
        }
        let line = |sentence: String| sentence.replace(char::is_control, " ") + "\n";
        outside.unnoticed = unnoticed.into_iter().map(line).collect();
        Behaviour {
            calls: sees_all_calls.then(|| calls.into_iter().collect()),
            may_spawn: may_spawn || !sees_all_calls,
            outside,
        }
    }

    /// Whether reached code uses a function's name other than to define it.
    fn is_used(&self, id: ItemId) -> bool {
        let (graph, name) = (self.graph, self.graph.program.items[id].name);
        self.reached.iter().any(|&user| {
            let references = graph.whole_references(user);
            references.items.binary_search(&id).is_ok()
                || graph.program.container(id).is_some() && references.members.contains(&name)
        })
    }
}
