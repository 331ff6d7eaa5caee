//! Finds the function that a person means by the end of its path.

use crate::failure::Failure;

/// How many names to offer for one that matches nothing.
const SUGGESTIONS: usize = 5;

/// The one function whose name is `typed`, or else ends in it.
pub fn find<'a, T>(
    typed: &str,
    functions: &'a [T],
    name: impl Fn(&'a T) -> &'a str,
) -> Result<&'a T, Failure> {
    if let Some(exact) = functions.iter().find(|&function| name(function) == typed) {
        return Ok(exact);
    }
    let wanted = segments(typed);
    let matches = |&function: &&'a T| ends_in(&segments(name(function)), &wanted);
    match functions.iter().filter(matches).collect::<Vec<_>>()[..] {
        [function] => Ok(function),
        [] => Err(unknown(typed, functions.iter().map(name).collect())),
        ref several => Err(Failure::listing(
            format_args!("`{typed}` is ambiguous; name one of these:"),
            several.iter().map(|&function| name(function)),
        )),
    }
}

fn unknown(typed: &str, mut names: Vec<&str>) -> Failure {
    let cause = format!("no function named `{typed}` has stored results");
    if names.is_empty() {
        return Failure::new(format_args!("{cause}, nor has any other"));
    }
    let length = segments(typed).len();
    names.sort_by_cached_key(|name| {
        let path = segments(name);
        let end = path[path.len().saturating_sub(length)..].join("::");
        strsim::osa_distance(typed, &end)
    });
    names.truncate(SUGGESTIONS);
    Failure::listing(format_args!("{cause}; the closest are:"), names)
}

/// A segment such as `<app::Table as app::Load>` also answers to its type and to its trait.
fn ends_in(path: &[&str], wanted: &[&str]) -> bool {
    let (mut path, mut wanted) = (path.iter().rev(), wanted);
    while let Some((&last, before)) = wanted.split_last() {
        let Some(&segment) = path.next() else {
            return false;
        };
        if segment != last {
            let Some(block) = ImplBlock::parse(segment) else {
                return false;
            };
            match ImplBlock::parse(last) {
                Some(shortened) if block.is_named_by(shortened) => {}
                Some(_) => return false,
                None => return block.parts().any(|part| segments(part).ends_with(wanted)),
            }
        }
        wanted = before;
    }
    true
}

/// `<Type as Trait>`, `<impl Trait for Type>` or `<impl Type>`, as the compiler writes them.
#[derive(Clone, Copy)]
struct ImplBlock<'a> {
    self_type: &'a str,
    of_trait: Option<&'a str>,
}

impl<'a> ImplBlock<'a> {
    fn parse(segment: &'a str) -> Option<Self> {
        let inner = segment.strip_prefix('<')?.strip_suffix('>')?;
        let (self_type, of_trait) = match inner.strip_prefix("impl ") {
            Some(header) => match header.split_once(" for ") {
                Some((of_trait, self_type)) => (self_type, Some(of_trait)),
                None => (header, None),
            },
            None => match inner.rsplit_once(" as ") {
                Some((self_type, of_trait)) => (self_type, Some(of_trait)),
                None => (inner, None),
            },
        };
        Some(Self {
            self_type,
            of_trait,
        })
    }

    fn parts(self) -> impl Iterator<Item = &'a str> {
        [self.self_type].into_iter().chain(self.of_trait)
    }

    fn is_named_by(self, shortened: Self) -> bool {
        let mut pairs = self.parts().zip(shortened.parts());
        self.of_trait.is_some() == shortened.of_trait.is_some()
            && pairs.all(|(whole, end)| segments(whole).ends_with(&segments(end)))
    }
}

/// Splits at each `::` that no brackets enclose.
fn segments(path: &str) -> Vec<&str> {
    let (mut segments, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, character) in path.char_indices() {
        match character {
            '>' if path[..at].ends_with('-') => {}
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            ':' if depth == 0 && at >= start && path[at..].starts_with("::") => {
                segments.push(&path[start..at]);
                start = at + 2;
            }
            _ => {}
        }
    }
    segments.push(&path[start..]);
    segments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(typed: &str, names: &[&str]) -> Result<String, String> {
        let found = find(typed, names, |name| name);
        found.map(|&name| name.into()).map_err(|it| it.to_string())
    }

    #[track_caller]
    fn answers_to(name: &str, accepted: &[&str], refused: &[&str]) {
        for typed in accepted {
            assert_eq!(found(typed, &[name]).as_deref(), Ok(name), "{typed}");
        }
        for typed in refused {
            assert!(found(typed, &[name]).is_err(), "{typed}");
        }
    }

    #[test]
    fn a_name_is_cut_only_at_path_separators() {
        answers_to(
            "app::io::load",
            &["load", "io::load", "app::io::load"],
            &["oad", "o::load", "app::load", "io", "x::app::io::load"],
        );
        answers_to("app::load", &[], &["", "::", ":load", "load::", ":::", "*"]);
    }

    #[test]
    fn a_trait_method_answers_to_its_type_and_its_trait() {
        answers_to(
            "<app::Table as app::Load>::load",
            &[
                "load",
                "Table::load",
                "app::Load::load",
                "<Table as Load>::load",
            ],
            &[
                "Load>::load",
                "able::load",
                "app::load",
                "<Load as Table>::load",
                "<Table>::load",
                "app::<Table as Load>::load",
            ],
        );
        answers_to(
            "<fn() -> app::Row as app::Load>::load::inner",
            &["inner", "load::inner", "Load::load::inner"],
            &["load", "Load>::load::inner"],
        );
    }

    #[test]
    fn a_method_defined_away_from_its_type_answers_to_the_type() {
        answers_to(
            "app::io::<impl app::Table>::load",
            &["Table::load", "app::Table::load", "io::<impl Table>::load"],
            &["io::load", "Table>::load"],
        );
        answers_to(
            "app::io::<impl app::Load for u8>::load",
            &["u8::load", "Load::load", "<u8 as Load>::load"],
            &["u16::load"],
        );
    }

    #[test]
    fn a_whole_name_wins_over_a_longer_one_that_ends_in_it() {
        let names = ["tool::app::load", "app::load"];
        assert_eq!(found("app::load", &names).as_deref(), Ok("app::load"));
        assert_eq!(
            found("load", &names).unwrap_err(),
            "error: `load` is ambiguous; name one of these:\n  tool::app::load\n  app::load\n"
        );
    }

    #[test]
    fn the_closest_name_is_offered_first() {
        let message = found("laod", &["app::clean", "app::deep::load"]).unwrap_err();
        assert_eq!(message.lines().nth(1), Some("  app::deep::load"));
    }
}
