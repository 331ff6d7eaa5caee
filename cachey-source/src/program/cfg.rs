//! Conditional compilation. Code is left out only when it is known not to have been compiled.

use std::ops::Range;

use super::krate::Crate;
use crate::syntax::{Kind, Source, symbol as s};

/// The value of a `cfg` predicate, if it is known.
pub(crate) fn evaluate(krate: &Crate, source: &Source, predicate: Range<usize>) -> Option<bool> {
    let at = predicate.start;
    if source.sym(at + 1) != s::PAREN || predicate.len() < 2 {
        return option(krate, source, at);
    }
    let parts = source.parts(source.inside(at + 1)).into_iter();
    let values: Vec<_> = parts.map(|part| evaluate(krate, source, part)).collect();
    let decided_by = |decisive| {
        if values.contains(&Some(decisive)) {
            Some(decisive)
        } else {
            (!values.contains(&None)).then_some(!decisive)
        }
    };
    match (source.spelling(at), values.as_slice()) {
        ("all", _) => decided_by(false),
        ("any", _) => decided_by(true),
        ("not", [value]) => value.map(|value| !value),
        _ => None,
    }
}

/// The value of the single option at `at`, such as `test` or `feature = "x"`, if it is known.
pub(crate) fn option(krate: &Crate, source: &Source, at: usize) -> Option<bool> {
    let name = source.spelling(at);
    if !source.is(at, Kind::Ident) {
        return name.parse().ok();
    }
    if is_set_by_compiler(name) {
        return None;
    }
    let Some(set) = &krate.cfg else {
        return (name == "test").then_some(false);
    };
    let wanted = match source.sym(at + 1) {
        s::EQUALS => format!("{name}=\"{}\"", source.string(at + 2)?),
        _ => name.to_owned(),
    };
    Some(set.iter().any(|option| {
        let pair = option.split_once('=');
        pair.map_or(option.clone(), |(name, value)| {
            format!("{}={}", name.trim(), value.trim())
        }) == wanted
    }))
}

/// Whether an option follows from the target and the compiler's settings.
pub(crate) fn is_set_by_compiler(name: &str) -> bool {
    const NAMES: &str = "clippy contract_checks debug_assertions doc doctest fmt_debug miri \
        overflow_checks panic proc_macro relocation_model sanitize ub_checks unix windows";
    name.starts_with("target_") || NAMES.split(' ').any(|known| known == name)
}
