//! Settles what every import stands for. Imports can lead through one another, in cycles too, so
//! their targets are added to until nothing changes.

use super::{Glob, ItemId, ItemKind, Program, ResolveOptions, ScopeId, Target};
use crate::syntax::symbol as s;

impl ResolveOptions {
    pub(crate) fn import(made: bool) -> Self {
        Self {
            macros: true,
            import: true,
            root_may_be_generated: made,
            rest_may_be_generated: made,
            keeps_prelude: false,
        }
    }
}

impl Program {
    /// With `made`, a name that is defined nowhere is taken to come from a macro.
    pub(super) fn resolve_imports(&mut self, made: bool) {
        let is_import = |&id: &ItemId| self.items[id].kind == ItemKind::Import;
        let imports: Vec<ItemId> = (0..self.items.len()).filter(is_import).collect();
        let mut globs = vec![Vec::new(); self.scopes.len()];
        for &id in imports.iter().filter(|&&id| self.items[id].name == s::STAR) {
            globs[self.items[id].scope].push(id);
        }
        let mut changed = true;
        while changed {
            changed = false;
            let mut globs_changed = false;
            for &id in &imports {
                let found = self.resolve(
                    &self.lexical_scope(id),
                    &self.items[id].path,
                    ResolveOptions::import(made),
                );
                let item = &mut self.items[id];
                for target in found.targets {
                    if !item.targets.contains(&target) {
                        item.targets.push(target);
                        changed = true;
                        globs_changed |= item.name == s::STAR;
                    }
                }
            }
            for scope in
                (0..self.scopes.len()).filter(|&scope| globs_changed && !globs[scope].is_empty())
            {
                self.scopes[scope].globs = self.follow_globs(scope, &globs);
            }
        }
    }

    fn follow_globs(&self, scope: ScopeId, imports: &[Vec<ItemId>]) -> Vec<Glob> {
        let mut globs = vec![Glob {
            target: Target::Module(scope),
            via: Vec::new(),
            sees_private: true,
        }];
        let mut next = 0;
        while let Some(from) = globs.get(next).cloned() {
            next += 1;
            let Target::Module(importer) = from.target else {
                continue;
            };
            for &id in imports[importer]
                .iter()
                .filter(|&&id| from.sees_private || self.is_shared(id))
            {
                for &target in &self.items[id].targets {
                    let mut around =
                        std::iter::successors(Some(importer), |&scope| self.scopes[scope].parent);
                    let sees_private = around.any(|scope| target == Target::Module(scope));
                    let same = |glob: &&mut Glob| {
                        glob.target == target && glob.sees_private >= sees_private
                    };
                    match globs.iter_mut().find(same) {
                        // Which way is open depends on the configuration, so both count.
                        Some(glob) if self.items[id].attributes.conditional => glob.via.push(id),
                        Some(_) => {}
                        None if self.has_no_names(target) => {}
                        None => globs.push(Glob {
                            target,
                            via: [&from.via[..], &[id]].concat(),
                            sees_private,
                        }),
                    }
                }
            }
        }
        globs.split_off(1)
    }

    /// A function or a macro may share its name with the module that a path means.
    pub(crate) fn has_no_names(&self, target: Target) -> bool {
        use ItemKind::{Constant, Function, Macro, Static};
        let Target::Item(id) = target else {
            return false;
        };
        let item = &self.items[id];
        matches!(item.kind, Function | Macro | Constant | Static)
            && !item.attributes.opaque
            && item.parent.is_none()
    }
}
