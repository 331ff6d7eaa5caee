//! What an item's attributes say about it.

use std::ops::Range;

use super::cfg;
use super::krate::Crate;
use crate::syntax::{Class, Kind, Source, Sym, Symbols, symbol as s};

#[derive(Clone, Default)]
pub(crate) struct Attributes {
    /// A `cfg` is known to be false.
    pub(crate) disabled: bool,
    /// There is a `cfg`.
    pub(crate) conditional: bool,
    /// Something here may change what the item or its contents mean.
    pub(crate) significant: bool,
    /// An attribute or derive that is not well known, and so may define anything.
    pub(crate) opaque: bool,
    /// An attribute other than `memoize`, which may be a macro that rewrites the item.
    pub(crate) rewrites: bool,
    pub(crate) macro_use: bool,
    pub(crate) unversioned: bool,
    pub(crate) memoized: bool,
    /// `#[memoize(skip(..))]`
    pub(crate) skipped: Vec<Sym>,
    /// `#[memoize(version = ..)]`
    pub(crate) labelled: bool,
    /// `#[memoize(entry = ..)]`
    pub(crate) entry: Option<Sym>,
    /// Each `#[path]` that may apply, and whether it surely does.
    pub(crate) paths: Vec<(Option<String>, bool)>,
}

impl Attributes {
    /// Reads a run of outer or inner attributes.
    pub(crate) fn read(
        krate: &Crate,
        symbols: &Symbols,
        source: &Source,
        run: Range<usize>,
    ) -> Self {
        let mut attributes = Self::default();
        let brackets = source
            .top_level(run)
            .filter(|&at| source.sym(at) == s::BRACKET);
        let mut pending: Vec<_> = brackets.map(|at| (source.inside(at), true)).collect();
        pending.reverse();
        while let Some((attribute, certain)) = pending.pop() {
            let (path, arguments) = source.path(after_root(source, attribute.start));
            if path == [s::CFG_ATTR] {
                let parts = source.parts(source.inside(arguments));
                if let [predicate, conditional @ ..] = parts.as_slice() {
                    let value = cfg::evaluate(krate, source, predicate.clone());
                    let applied = conditional.iter().rev().filter(|_| value != Some(false));
                    pending.extend(applied.map(|part| (part.clone(), certain && value.is_some())));
                }
            } else if path == [s::CFG] {
                let value = cfg::evaluate(krate, source, source.inside(arguments));
                attributes.disabled |= certain && value == Some(false);
                attributes.conditional = true;
                attributes.significant = true;
            } else if is_unversioned(source, attribute.start) {
                attributes.unversioned |= certain;
            } else if !is_inert(symbols, source, attribute.start) {
                attributes.opaque |= !symbols.is_plain_attribute(&path);
                attributes.note(symbols, source, path[path.len() - 1], arguments, certain);
            }
        }
        attributes
    }

    fn note(&mut self, symbols: &Symbols, source: &Source, name: Sym, at: usize, certain: bool) {
        self.significant |= name != s::MEMOIZE;
        self.rewrites |= !matches!(name, s::MEMOIZE | s::PATH | s::MACRO_USE);

        match name {
            s::PATH => self.paths.push((source.string(at + 1), certain)),
            s::MACRO_USE => self.macro_use = true,
            s::DERIVE => self.opaque |= !are_plain_derives(symbols, source, at),
            s::MEMOIZE => {
                self.memoized = true;
                for option in source.parts(source.inside(at)) {
                    let value = option.start + 2;
                    match source.spelling(option.start) {
                        "version" => self.labelled = certain && source.is(value, Kind::Str),
                        "skip" if certain => self.skipped.extend(source.names(option)),
                        "entry" => self.entry = Some(source.sym(value)),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}

/// Whether the attribute whose path starts at `at` is one that the compiler alone reads.
pub(crate) fn is_inert(symbols: &Symbols, source: &Source, at: usize) -> bool {
    // `diagnostic::on_unimplemented` is the compiler's, and `diagnostic(..)` is some macro's.
    let is_tool = matches!(source.spelling(at), "clippy" | "diagnostic" | "rustfmt");
    symbols.is(source.sym(at), Class::INERT) && is_tool == (source.sym(at + 1) == s::PATH_SEPARATOR)
}

/// Whether the attribute whose path starts at `at` is `cachey::unversioned`.
pub(crate) fn is_unversioned(source: &Source, at: usize) -> bool {
    let at = after_root(source, at);
    let name = at
        + if source.spelling(at).starts_with("cachey") {
            2
        } else {
            0
        };
    source.sym(name) == s::UNVERSIONED && source.sym(name + 1) != s::PATH_SEPARATOR
}

/// The options of the `memoize` whose arguments open at `open`, as far as they can change a result.
///
/// A comma between a closure's parameters parts them too.
pub(crate) fn counted_options(source: &Source, open: usize) -> Vec<Range<usize>> {
    let counted = |option: Range<usize>| match source.spelling(option.start) {
        "max_entries" if source.sym(option.start + 1) == s::EQUALS => None,
        // After the argument's name comes only how its items are shared out among runs.
        "batch" if source.sym(option.start + 1) == s::PAREN => Some(option.start..option.start + 3),
        _ => Some(option),
    };
    let options = source.parts(source.inside(open)).into_iter();
    options.filter_map(counted).collect()
}

/// Whether every derive in the list that opens at `open` is well known.
pub(super) fn are_plain_derives(symbols: &Symbols, source: &Source, open: usize) -> bool {
    let is_plain = |path: &Range<usize>| symbols.is(source.sym(path.end - 1), Class::PLAIN_DERIVE);
    source.parts(source.inside(open)).iter().all(is_plain)
}

/// Skips the `::` that may start a path.
pub(super) fn after_root(source: &Source, at: usize) -> usize {
    at + usize::from(source.sym(at) == s::PATH_SEPARATOR)
}
