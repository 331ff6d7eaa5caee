//! Reads the compiler's names for types that hold closures.

use std::any::type_name;

use super::Closure;

/// The crates whose code every version covers.
const KNOWN_CRATES: [&str; 6] = [
    "alloc",
    "cachey",
    "cachey_core",
    "cachey_persist",
    "core",
    "std",
];

/// The name of a function's instantiation, without the `F` of the `Closure<F>` in each of `arguments`;
/// `None` unless each holds exactly one.
pub(crate) fn without_closures(instance: &str, arguments: &[&str]) -> Option<String> {
    let only = |argument| Some(<[&str; 1]>::try_from(closures_in(argument)).ok()?[0]);
    let closures: Option<Vec<_>> = arguments.iter().copied().map(only).collect();
    Some(erase(instance, &closures?))
}

/// The `F` of each `Closure<F>` that is not within another's.
pub(super) fn closures_in(mut name: &str) -> Vec<&str> {
    let opening = type_name::<Closure<()>>().trim_end_matches("()>");
    let mut found = Vec::new();
    while let Some((_, rest)) = name.split_once(opening) {
        let inside;
        (inside, name) = rest.split_at(closing_bracket(rest));
        found.push(inside);
    }
    found
}

/// Takes each out only once, since a bare closure beside it can have the same name.
pub(super) fn erase(name: &str, closures: &[&str]) -> String {
    let mut closures = closures.to_vec();
    // One name may be the start of another.
    closures.sort_by_key(|closure| usize::MAX - closure.len());
    (closures.iter()).fold(name.to_owned(), |name, closure| {
        name.replacen(closure, "_", 1)
    })
}

/// All that a path has in angle brackets.
pub(super) fn generic_arguments(mut path: &str) -> String {
    let mut arguments = String::new();
    while let Some((_, rest)) = path.split_once('<') {
        let inside;
        (inside, path) = rest.split_at(closing_bracket(rest));
        arguments.extend([inside, ";"]);
    }
    arguments
}

/// Where the bracket that opened just before `rest` closes.
fn closing_bracket(rest: &str) -> usize {
    let mut depth = 1_usize;
    let closes = |&(at, bracket): &(usize, &str)| {
        let is_literal = rest[..at].ends_with('\'') && rest[at + 1..].starts_with('\'');
        match bracket {
            _ if is_literal || rest[..at].ends_with('-') => {}
            "<" => depth += 1,
            _ => depth -= 1,
        }
        depth == 0
    };
    let mut brackets = rest.match_indices(['<', '>']);
    brackets.find(closes).map_or(rest.len(), |(at, _)| at)
}

/// The crate and the last word of each type that is not a standard one; `None` if one can hold any code.
pub(super) fn own_types(types: &str) -> Option<Vec<(&str, &str)>> {
    if types.contains("dyn ") || types.contains("fn(") {
        return None;
    }
    let mut found = Vec::new();
    for path in types.split(|it: char| !it.is_alphanumeric() && !"_:{}#".contains(it)) {
        let (Some((krate, _)), Some((_, name))) = (path.split_once("::"), path.rsplit_once("::"))
        else {
            continue;
        };
        if name.contains('{') {
            return None;
        } else if !KNOWN_CRATES.contains(&krate) {
            found.push((krate, name));
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_closure_of_the_same_name_stays() {
        let name = "app::f<'>', fn() -> u8>::{{closure}}";
        let argument = format!("&{}", type_name::<Closure<()>>().replace("()", name));
        assert_eq!(
            without_closures(&format!("app::g<{name}, {name}>"), &[&argument]),
            Some(format!("app::g<_, {name}>"))
        );
        assert_eq!(without_closures("app::g<u8>", &["app::Closure<u8>"]), None);
    }

    #[test]
    fn the_arguments_of_an_impl_and_of_its_function_are_both_found() {
        let name = "app::Table<alloc::vec::Vec<u8>>::scale<3>::{{closure}}";
        assert_eq!(generic_arguments(name), "alloc::vec::Vec<u8>;3;");
    }
}
