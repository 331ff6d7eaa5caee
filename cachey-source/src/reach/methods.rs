//! Paths that say whose method they mean, as `Vec::new` does.

use super::scan::{Scan, Tokens};
use crate::program::{ItemId, ItemKind, ResolveOptions, Target};
use crate::syntax::{Class, Source, Sym, symbol as s};

impl Scan<'_> {
    /// If what comes before the last segment of the path at `at` is known, adds just the methods that
    /// the path can mean, and returns true.
    pub(super) fn add_qualified(&mut self, text: Tokens<'_>, at: usize, path: &[Sym]) -> bool {
        let source = text.source;
        let goes_on = source.sym_before(at) == s::PATH_SEPARATOR;
        if path.len() == 1 && !goes_on
            || !self.program.rules.takes_names_exactly
            || text.is_definition
        {
            return false;
        }
        let owner = match path {
            [owner @ .., _] if !goes_on => Some(owner.to_vec()),
            [_] => owner_before(source, at - 1),
            _ => None,
        };
        let Some(types) = owner.and_then(|owner| self.known_types(&owner)) else {
            return false;
        };
        let name = path[path.len() - 1];
        self.qualified.push(name);
        for id in types {
            let edges_from = self.graph.implicit.edges_from(id).iter();
            let methods = edges_from.filter(|edge| edge.name == Some(name));
            self.found.items.extend(methods.map(|edge| edge.item));
        }
        true
    }

    /// The types in sight that a path stands for, if it can be no alias, trait or type parameter.
    fn known_types(&self, path: &[Sym]) -> Option<Vec<ItemId>> {
        let program = self.program;
        if path == [s::SELF_TYPE] {
            // An impl inside a body has a `Self` of its own.
            let item = &program.items[self.id];
            let header = &program.items[program.container(self.id)?];
            let has_impl = program
                .source(item)
                .contains(item.body..item.tokens.end, s::IMPL);
            if header.kind == ItemKind::Trait || header.attributes.opaque || has_impl {
                return None;
            }
            let (source, of_type) = (program.source(header), program.impl_parts(header).1);
            let path = source.path(of_type.start).0;
            return source
                .starts_path(of_type.start)
                .then(|| self.known_types(&path))?;
        }
        let lookup = ResolveOptions {
            import: true,
            rest_may_be_generated: true,
            ..ResolveOptions::default()
        };
        let mut types = Vec::new();
        // Each segment before the type must be a module: `T::Item` may be any type.
        for end in 1..=path.len() {
            let found = program.resolve(&self.from, &path[..end], lookup);
            let is_prelude = end == 1 && program.symbols.is(path[0], Class::PRELUDE);
            let is_root = matches!(path[end - 1], s::CRATE | s::SELF | s::SUPER);
            if !is_prelude && (found.targets.is_empty() || end == 1 && !found.defined && !is_root) {
                return None;
            }
            for target in found.targets {
                match target {
                    Target::Item(id)
                        if program.items[id].kind == ItemKind::Type && end == path.len() =>
                    {
                        types.push(id)
                    }
                    Target::Item(_) if program.has_no_names(target) => {}
                    Target::Item(_) => return None,
                    Target::Module(_) | Target::Library(_) | Target::Std(_) => {}
                }
            }
        }
        Some(types)
    }
}

/// The path in `Vec::<u8>::` or `Self::`, whose last `::` is at `separator`.
fn owner_before(source: &Source, separator: usize) -> Option<Vec<Sym>> {
    let mut at = separator.checked_sub(1)?;
    if source.sym(at) == s::SELF_TYPE {
        return Some(vec![s::SELF_TYPE]);
    }
    let mut depth = 0;
    loop {
        match source.sym(at) {
            s::GREATER => depth += 1,
            s::LESS => depth -= 1,
            s::SEMICOLON | s::BRACE | s::PAREN | s::BRACKET => return None,
            _ => at = at.min(source.tokens[at].pair as usize),
        }
        if depth <= 0 {
            break;
        }
        at = at.checked_sub(1)?;
    }
    let mut start = at;
    while source.sym_before(start) == s::PATH_SEPARATOR && source.starts_path(start.wrapping_sub(2))
    {
        start -= 2;
    }
    let is_whole =
        source.sym(at) == s::LESS && start < at && source.sym_before(start) != s::PATH_SEPARATOR;
    is_whole.then(|| source.path(start).0)
}
