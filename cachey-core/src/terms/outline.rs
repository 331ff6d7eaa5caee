//! What went into a call's key, in just enough detail to say how two calls differ. It holds no
//! argument's value, and no result depends on it.

use std::fmt;

/// Changes of one kind beyond these are only counted.
const NAMED: usize = 4;

/// The parts of one call's key.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Outline {
    /// In order.
    pub arguments: Vec<ArgumentOutline>,
    /// The input files in its key and those of earlier stages: a path, and a digest of its content.
    pub files: Vec<(String, u64)>,
    /// The earlier stages, nearest first, with all the calls of one function taken together.
    pub stages: Vec<StageOutline>,
    /// Why an earlier result of this very call was no use, if there was one.
    pub reason: Option<String>,
}

/// One argument, or one `key` option.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct ArgumentOutline {
    /// As in the signature.
    pub name: String,
    /// `None` for one so large that hashing it again would slow the call.
    pub digest: Option<u32>,
    /// Its digest then also changes with an earlier stage.
    pub holds_task: bool,
}

/// The calls of one `lazy` function that a key rests on.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct StageOutline {
    /// The function's.
    pub name: String,
    /// A digest of its code version.
    pub code: u64,
    /// The sum of digests of the calls' fingerprints.
    pub calls: u64,
    /// The places in [`Outline::stages`] of the stages that it reads.
    pub inputs: Vec<usize>,
}

/// How a call differs from an earlier one. It prints as the reason for a miss.
#[derive(Debug)]
pub struct Difference<'a> {
    /// Those where a change began, and whether it was in their code.
    stages: Vec<(&'a str, bool)>,
    files: Vec<&'a str>,
    arguments: Vec<&'a str>,
    /// Those that cannot be compared.
    large_arguments: Vec<&'a str>,
}

impl Outline {
    /// The most files that it lists.
    pub const MAX_FILES: usize = 256;

    /// How it differs from the most alike of `earlier`. Of equals, the first is taken.
    pub fn difference_from_nearest<'a, 'b>(
        &'a self,
        earlier: impl IntoIterator<Item = &'b Self>,
    ) -> Option<Difference<'a>> {
        let differences = earlier.into_iter().map(|earlier| self.difference(earlier));
        differences.min_by_key(Difference::distance)
    }

    /// How it differs from `earlier`.
    pub fn difference(&self, earlier: &Self) -> Difference<'_> {
        let stages = self.changed_stages(earlier);
        let has_changed = |(path, content): &&(String, u64)| {
            (earlier.files.iter()).any(|before| before.0 == *path && before.1 != *content)
        };
        let (mut arguments, mut large_arguments) = (Vec::new(), Vec::new());
        for (now, before) in self.arguments.iter().zip(&earlier.arguments) {
            if now.holds_task && !stages.is_empty() {
                continue;
            }
            match (now.digest, before.digest) {
                (Some(one), Some(other)) => arguments.extend((one != other).then_some(&*now.name)),
                _ => large_arguments.push(&*now.name),
            }
        }
        Difference {
            stages,
            files: (self.files.iter().filter(has_changed))
                .map(|it| &*it.0)
                .collect(),
            arguments,
            large_arguments,
        }
    }

    /// Leaves out a stage that only changed because one before it did.
    fn changed_stages(&self, earlier: &Self) -> Vec<(&str, bool)> {
        // For each that changed, whether its code did.
        let change = |now: &StageOutline| match earlier.stages.iter().find(|it| it.name == now.name)
        {
            Some(before) => (before.calls != now.calls).then_some(before.code != now.code),
            None => Some(false),
        };
        let changes: Vec<_> = self.stages.iter().map(change).collect();
        let changed = (self.stages.iter().enumerate())
            .filter_map(|(at, stage)| Some((at, stage, changes[at]?)));
        let is_origin = |&(at, stage, is_code): &(usize, &StageOutline, bool)| {
            let has_changed =
                |&input: &usize| input != at && matches!(changes.get(input), Some(Some(_)));
            is_code || !stage.inputs.iter().any(has_changed)
        };
        // Functions that read one another in turn have no first.
        let has_origin = changed.clone().any(|it| is_origin(&it));
        let named = changed.filter(|it| !has_origin || is_origin(it));
        named
            .map(|(_, stage, is_code)| (&*stage.name, is_code))
            .collect()
    }
}

impl Difference<'_> {
    /// A call with the same arguments is nearer than any other.
    pub fn distance(&self) -> (usize, usize) {
        (self.arguments.len(), self.stages.len() + self.files.len())
    }

    /// Whether a file or an earlier stage changed.
    pub fn is_in_inputs(&self) -> bool {
        self.distance().1 > 0
    }

    /// Whether the outlines show no difference at all.
    pub fn is_empty(&self) -> bool {
        self.distance() == (0, 0)
    }
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |names: &[&str], joint| {
            let names: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
            names.join(joint)
        };
        let mut parts = Vec::new();
        let stages = self.stages.iter().map(|&(name, is_code)| match is_code {
            true => format!("the code of the earlier stage `{name}` changed"),
            false => format!("the input of the earlier stage `{name}` changed"),
        });
        extend_with_few(&mut parts, stages, "stages");
        let files = self.files.iter().map(|path| format!("{path:?} changed"));
        extend_with_few(&mut parts, files, "files");
        let arguments = match &self.arguments[..] {
            [] if parts.is_empty() => quoted(&self.large_arguments, " or "),
            names => quoted(names, " and "),
        };
        if !arguments.is_empty() {
            parts.push(format!("the arguments are new ({arguments} changed)"));
        } else if parts.is_empty() {
            parts.push("the arguments are new".to_owned());
        }
        f.write_str(&parts.join(", "))
    }
}

fn extend_with_few(
    parts: &mut Vec<String>,
    all: impl ExactSizeIterator<Item = String>,
    kind: &str,
) {
    let rest = all.len().saturating_sub(NAMED);
    parts.extend(all.take(NAMED));
    parts.extend((rest > 0).then(|| format!("and {rest} more {kind}")));
}
