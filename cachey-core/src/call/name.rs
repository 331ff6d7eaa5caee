//! A function's name, read from the compiler's name for a closure inside it.

const CLOSURE: &str = "::{{closure}}";

/// A function's path, as instantiated.
#[derive(Debug, PartialEq)]
pub(super) struct Name<'a> {
    /// The module, type or trait that holds it, such as `app::Table<u8>`.
    pub(super) parent: &'a str,
    /// Its own generic arguments with their brackets, or nothing.
    pub(super) generics: &'a str,
}

impl<'a> Name<'a> {
    /// From the `type_name` of a closure declared directly in the function.
    pub(super) fn around_closure(closure: &'a str) -> Self {
        let path = closure.trim_end_matches(CLOSURE);
        let separator = brackets(path)
            .filter(|&(at, _, depth)| depth == 0 && path[at..].starts_with("::"))
            .last()
            .map_or(0, |(at, ..)| at);
        let (parent, own) = path.split_at(separator);
        Self {
            parent,
            generics: own.find('<').map_or("", |at| &own[at..]),
        }
    }

    /// From the `type_name` of a type declared directly in the function.
    pub(super) fn around_type(name: &'a str) -> Self {
        Self::around_closure(
            name.rsplit_once("::")
                .map_or(name, |(function, _)| function),
        )
    }

    /// The same for every instantiation.
    pub(super) fn display(&self, function: &str) -> String {
        let mut shown = String::new();
        // The depth at which a list of generic arguments opened.
        let mut hidden_from = None;
        for (_, character, depth) in brackets(self.parent) {
            let follows_name = shown.ends_with(|last: char| last.is_alphanumeric() || last == '_');
            match hidden_from {
                None if character == '<' && follows_name => hidden_from = Some(depth),
                None => shown.push(character),
                Some(opened) if opened == depth => hidden_from = None,
                Some(_) => {}
            }
        }
        format!("{shown}::{function}")
    }
}

/// Whether `instance` fills in a type whose name another type could share: two closures, two types
/// local to one function, or one type from two versions of a crate.
pub(super) fn has_ambiguous_type(instance: &str, declared: &str) -> bool {
    let mut written: Vec<&str> = paths(declared).collect();
    paths(instance).any(
        |path| match written.iter().position(|other| *other == path) {
            Some(at) => {
                written.swap_remove(at);
                false
            }
            None => {
                let is_standard = ["core::", "alloc::", "std::"]
                    .iter()
                    .any(|root| path.starts_with(root));
                !is_standard || path.contains('{')
            }
        },
    )
}

fn paths(name: &str) -> impl Iterator<Item = &str> {
    name.split(|character: char| !(character.is_alphanumeric() || "_:{}#".contains(character)))
        .filter(|word| word.contains('{') || (word.contains("::") && !word.starts_with("::")))
}

/// Each character with its offset and the number of `<..>` around it.
fn brackets(name: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let mut depth = 0_usize;
    name.char_indices().map(move |(at, character)| {
        let is_literal =
            name[..at].ends_with('\'') && name[at + character.len_utf8()..].starts_with('\'');
        if character == '>' && !is_literal && !name[..at].ends_with('-') {
            depth = depth.saturating_sub(1);
        }
        let around = depth;
        if character == '<' && !is_literal {
            depth += 1;
        }
        (at, character, around)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_at_the_function_whatever_its_generics_hold() {
        for (closure, parent, generics) in [
            ("app::f::{{closure}}", "app", ""),
            ("app::f::{{closure}}::{{closure}}", "app", ""),
            (
                "app::T<a::B>::f<fn() -> a::C>::{{closure}}",
                "app::T<a::B>",
                "<fn() -> a::C>",
            ),
            (
                "<a::T as a::U>::f<'>', a::V>::{{closure}}",
                "<a::T as a::U>",
                "<'>', a::V>",
            ),
            (
                "app::f<app::g::{{closure}}>::{{closure}}",
                "app",
                "<app::g::{{closure}}>",
            ),
        ] {
            assert_eq!(
                Name::around_closure(closure),
                Name { parent, generics },
                "{closure}"
            );
        }
    }

    #[test]
    fn shows_no_generic_arguments() {
        for (parent, shown) in [
            ("app::T<alloc::vec::Vec<u8>>", "app::T::f"),
            (
                "<app::T<u8> as app::U<fn() -> u8>>",
                "<app::T as app::U>::f",
            ),
            ("app::m::<impl app::T<'<'>>", "app::m::<impl app::T>::f"),
        ] {
            assert_eq!(
                Name {
                    parent,
                    generics: "<u8>"
                }
                .display("f"),
                shown
            );
        }
    }

    #[test]
    fn trusts_only_written_and_standard_names() {
        assert!(!has_ambiguous_type(
            "<app::T as app::U>",
            "<app::T as app::U>"
        ));
        assert!(!has_ambiguous_type(
            "app::T<alloc::vec::Vec<u8>, 3>",
            "app::T<_, _>"
        ));
        assert!(has_ambiguous_type("app::T<app::Row>", "app::T<_>"));
        assert!(has_ambiguous_type("app::T<app::T<u8>>", "app::T<_>"));
        assert!(has_ambiguous_type("<core::f<u8>::{{closure}}>", ""));
    }
}
