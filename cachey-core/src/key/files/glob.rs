//! Patterns that pick files out of a folder, matched one name at a time.

use std::ffi::OsStr;
use std::path::Path;

use ::glob::Pattern;

/// Each pair of braces multiplies the alternatives.
const MAX_ALTERNATIVES: usize = 1_024;
const MAX_LEN: usize = 4_096;

/// The steps of every alternative, one alternative after another.
pub(crate) struct Glob {
    steps: Vec<Step>,
}

enum Step {
    Name(Pattern),
    /// `**`
    AnyFolders,
    Matched,
}

/// How much of a path is picked.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) enum Selection {
    /// The path and everything under it.
    Whole,
    /// What these steps go on to match under it. With none, nothing.
    Part(Vec<usize>),
}

impl Glob {
    /// The error says what is wrong with `text`.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LEN {
            return Err(format!("it is longer than {MAX_LEN} bytes"));
        } else if text.starts_with('!') {
            return Err("a pattern cannot exclude files".into());
        }
        let mut steps = Vec::new();
        for alternative in alternatives(text)? {
            let path = alternative.trim_end_matches('/');
            let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
            if path.is_empty() {
                return Err("it is empty".into());
            } else if path.starts_with('/') || names.clone().any(|name| name == "..") {
                return Err("it must be relative to the folder, and stay inside it".into());
            } else if !path.contains('/') {
                steps.push(Step::AnyFolders);
            }
            for name in names {
                steps.push(match name {
                    "**" => Step::AnyFolders,
                    _ => Step::Name(Pattern::new(name).map_err(|error| error.msg)?),
                });
            }
            steps.push(Step::Matched);
        }
        Ok(Self { steps })
    }

    /// What is picked of the folder itself.
    pub(super) fn start(&self) -> Selection {
        let is_first = |&at: &usize| at == 0 || matches!(self.steps[at - 1], Step::Matched);
        self.select((0..self.steps.len()).filter(is_first))
    }

    /// What is picked of `name`, in a folder that is at these steps.
    pub(super) fn descend(&self, steps: &[usize], name: &OsStr) -> Selection {
        let name = name.to_string_lossy();
        self.select(steps.iter().filter_map(|&at| match &self.steps[at] {
            Step::Name(pattern) => pattern.matches(&name).then_some(at + 1),
            Step::AnyFolders => Some(at),
            Step::Matched => None,
        }))
    }

    fn select(&self, reached: impl Iterator<Item = usize>) -> Selection {
        let mut steps = Vec::new();
        for mut at in reached {
            // `**` also stands for no folder at all.
            while matches!(self.steps[at], Step::AnyFolders) {
                steps.push(at);
                at += 1;
            }
            if matches!(self.steps[at], Step::Matched) {
                return Selection::Whole;
            }
            steps.push(at);
        }
        steps.sort_unstable();
        steps.dedup();
        Selection::Part(steps)
    }
}

/// Whether an input that is narrowed to `glob` is, or takes in, what lies at `rest` under it.
pub(crate) fn glob_picks(glob: Option<&str>, rest: &Path) -> bool {
    let Some(glob) = glob.filter(|_| !rest.as_os_str().is_empty()) else {
        return true;
    };
    Glob::parse(glob).is_ok_and(|glob| {
        let descend = |selection, name| match selection {
            Selection::Part(steps) => glob.descend(&steps, name),
            Selection::Whole => Selection::Whole,
        };
        rest.iter().fold(glob.start(), descend) == Selection::Whole
    })
}

/// Spells out `{a,b}`, which the `glob` crate would take for a name and so match nothing.
fn alternatives(text: &str) -> Result<Vec<String>, String> {
    let mut spelt = vec![String::new()];
    let mut rest = text;
    loop {
        let open = find_outside_classes(rest, '{');
        let plain = &rest[..open.unwrap_or(rest.len())];
        spelt.iter_mut().for_each(|start| start.push_str(plain));
        let Some(open) = open else {
            return Ok(spelt);
        };
        let close = open + find_outside_classes(&rest[open..], '}').ok_or("a `{` is not closed")?;
        let choices = &rest[open + 1..close];
        if find_outside_classes(choices, '{').is_some() {
            return Err("braces cannot be nested".into());
        } else if spelt.len() * choices.split(',').count() > MAX_ALTERNATIVES {
            return Err(format!("it has over {MAX_ALTERNATIVES} alternatives"));
        }
        spelt = (spelt.iter())
            .flat_map(|start| choices.split(',').map(move |end| format!("{start}{end}")))
            .collect();
        rest = &rest[close + 1..];
    }
}

fn find_outside_classes(text: &str, wanted: char) -> Option<usize> {
    let mut is_in_class = false;
    text.find(|letter| {
        is_in_class = letter == '[' || (is_in_class && letter != ']');
        letter == wanted && !is_in_class
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picks(glob: &str, path: &str) -> bool {
        let glob = Glob::parse(glob).unwrap();
        let descend = |selection, name: &str| match selection {
            Selection::Part(steps) => glob.descend(&steps, name.as_ref()),
            Selection::Whole => Selection::Whole,
        };
        path.split('/').fold(glob.start(), descend) == Selection::Whole
    }

    #[test]
    fn patterns_pick_what_they_do_in_a_gitignore() {
        for (glob, picked, left) in [
            ("*.csv", "a/b/.c.csv", "a.csv.log"),
            ("./*.csv", "a.csv", "a/b.csv"),
            ("raw/*.csv", "raw/a.csv", "raw/a/b.csv"),
            ("raw/**/*.csv", "raw/a.csv", "old/raw/a.csv"),
            ("**/raw/?.csv", "old/raw/a.csv", "raw/ab.csv"),
            ("raw/", "old/raw/a/b", "raws/a"),
            ("{a,b}.{csv,tsv}", "b.tsv", "c.csv"),
            ("[{]a[}]", "{a}", "a"),
        ] {
            assert!(picks(glob, picked) && !picks(glob, left), "{glob}");
        }
    }

    #[test]
    fn a_pattern_that_could_never_match_is_refused() {
        let many = "{a,b}".repeat(11);
        for glob in ["", "/a", "../a", "!a", "a[", "a**", "{a", "{a,{b}}", &many] {
            assert!(Glob::parse(glob).is_err(), "{glob}");
        }
    }
}
