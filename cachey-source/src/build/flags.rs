//! The compiler's flags, and which of them can change what code computes.

use std::collections::BTreeMap;

use crate::harmless::{self, any_lists, lists};

const TAKE_A_VALUE: &str = "--allow --cap-lints --cfg --check-cfg --codegen --color --crate-name \
    --crate-type --deny --diagnostic-width --edition --emit --error-format --extern --forbid \
    --force-warn --json --out-dir --remap-path-prefix --sysroot --target --warn \
    -A -C -D -F -L -W -Z -l -o";

/// Pairs each flag with its value. An argument that is not a flag has the flag `""`.
///
/// An option of `-C` or `-Z` is part of its flag, in one spelling: `-Ctarget-feature`.
pub(super) fn parse(arguments: &[String]) -> Vec<(String, &str)> {
    let mut pairs = Vec::new();
    let mut arguments = arguments.iter().map(String::as_str);
    while let Some(argument) = arguments.next() {
        let (flag, value) = if lists(TAKE_A_VALUE, argument) {
            (argument, arguments.next().unwrap_or(""))
        } else if argument.starts_with("--") {
            argument.split_once('=').unwrap_or((argument, ""))
        } else if argument.starts_with('-') {
            argument.split_at_checked(2).unwrap_or((argument, ""))
        } else {
            ("", argument)
        };
        let (name, setting) = value.split_once('=').unwrap_or((value, "on"));
        pairs.push(match flag {
            "-C" | "--codegen" => (format!("-C{}", name.replace('_', "-")), setting),
            "-Z" => (format!("-Z{}", name.replace('_', "-")), setting),
            "-O" => ("-Copt-level".to_owned(), "3"),
            _ => (flag.to_owned(), value),
        });
    }
    pairs
}

/// One line for each flag that is not known to be harmless.
pub(super) fn describe(flags: &[(String, &str)]) -> String {
    let mut values = BTreeMap::<&str, Vec<&str>>::new();
    for (flag, value) in flags {
        let chooses_linker = flag.starts_with("-Clink-arg")
            && !value.contains(' ')
            && (harmless::LINKER_CHOICES.iter()).any(|start| value.starts_with(start));
        if !chooses_linker && !value.ends_with(".rs") {
            values.entry(flag).or_default().push(value);
        }
    }
    // These two follow from the level of optimisation unless they are given.
    let unoptimised = (values.get("-Copt-level")).is_none_or(|levels| levels.ends_with(&["0"]));
    let mut switch = |flag| {
        let last = values.remove(flag)?.pop()?;
        Some(matches!(last, "y" | "yes" | "on" | "true"))
    };
    let assertions = switch("-Cdebug-assertions").unwrap_or(unoptimised);
    let overflow = switch("-Coverflow-checks").unwrap_or(assertions);
    let mut text = format!("debug-assertions={assertions} overflow-checks={overflow}\n");
    for (flag, values) in values {
        if !any_lists(harmless::FLAGS, flag) {
            text += &format!("{flag}={values:?}\n");
        }
    }
    text
}

/// The values of one flag.
pub(super) fn values_of<'a>(
    flags: &'a [(String, &str)],
    wanted: &'a str,
) -> impl Iterator<Item = &'a str> {
    let given = flags.iter().filter(move |(flag, _)| flag == wanted);
    given.map(|&(_, value)| value)
}
