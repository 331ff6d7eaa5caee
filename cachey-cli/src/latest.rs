//! A function's latest stored result: why it was computed, and what it rests on.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use cachey_store::{
    Header, Outline, Subject,
    inspect::{CodeVersion, Inspector, StoredFunction},
};
use serde::Serialize;

use crate::{holdings::Holding, text};

/// The text lists this many of each kind. The JSON has them all.
const LISTED: usize = 20;

/// Scripts rely on these fields.
#[derive(Default, Serialize)]
pub struct LatestResult {
    /// Why it was computed, if that was not its own code or arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Which arguments were new, or that the function was, if that was all.
    #[serde(skip)]
    pub new_arguments: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rests_on: Vec<Dependency>,
}

#[derive(Serialize)]
struct Dependency {
    kind: &'static str,
    name: String,
}

/// How well an earlier result explains the latest. The least is the best.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
enum Nearness {
    SameArguments(Reverse<Option<SystemTime>>),
    /// How many differ, whether the code does, and how many inputs do. Of equals the oldest is taken:
    /// after `model` changes, the last call differs in `text`, but an older one shows that it is not new.
    OtherArguments(usize, bool, usize, Option<SystemTime>),
}

impl LatestResult {
    /// Of the results of `version`.
    pub fn read(
        inspector: &Inspector,
        holding: &Holding<'_>,
        functions: &[StoredFunction],
        version: CodeVersion,
    ) -> Self {
        let mut entries: Vec<_> = holding.entries.iter().map(|entry| entry.id).collect();
        entries.retain(|&id| id.version() == version);
        let headers = entries
            .iter()
            .filter_map(|&id| Some((id, inspector.header(id)?)));
        let Some((id, latest)) = headers.max_by_key(|(_, header)| header.made) else {
            return Self::default();
        };
        let mut result = Self {
            rests_on: dependencies(&latest),
            ..Self::default()
        };
        let Some(outline) = &latest.outline else {
            return result;
        };
        // If the last call with these arguments had other code, then that edit was the cause.
        let earlier = (holding.entries.iter())
            .filter_map(|entry| inspector.header(entry.id))
            .filter(|header| header.key != latest.key && header.made <= latest.made);
        let differences = earlier.filter_map(|header| {
            let difference = outline.difference(header.outline.as_ref()?);
            Some((difference, header.version == latest.version, header.made))
        });
        let nearest = differences.min_by_key(|&(ref it, is_same_code, made)| match it.distance() {
            (0, _) => Nearness::SameArguments(Reverse(made)),
            distance => Nearness::OtherArguments(distance.0, !is_same_code, distance.1, made),
        });
        let reason = outline.reason.as_deref().or(inspector.earlier_removal(id));
        match (reason, nearest) {
            (Some(reason), _) => result.cause = Some(reason.to_owned()),
            (None, Some((it, true, _))) if it.is_in_inputs() => result.cause = Some(it.to_string()),
            (None, Some((it, true, _))) => result.new_arguments = Some(it.to_string()),
            (None, _) => {}
        }
        if result.cause.is_none()
            && let Some(old) = former_name(inspector, holding, functions, outline)
        {
            result.new_arguments = Some(format!(
                "the function is new. `{old}` has a result for the same arguments and has not run \
                 since, so it may have been renamed or moved"
            ));
        }
        result
    }

    /// What it rests on.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for kind in self.rests_on.chunk_by(|a, b| a.kind == b.kind) {
            let listed = kind.iter().take(LISTED);
            lines.extend(listed.map(|Dependency { kind, name }| format!("  {kind:<8}  {name}")));
            if kind.len() > LISTED {
                lines.push(format!("  {:<8}  and {} more", "", kind.len() - LISTED));
            }
        }
        if !lines.is_empty() {
            lines.splice(
                ..0,
                [String::new(), "The latest result rests on:".to_owned()],
            );
        }
        lines
    }
}

/// A function that last ran before this one first did, and has a result for the same arguments.
fn former_name<'a>(
    inspector: &Inspector,
    holding: &Holding<'_>,
    functions: &'a [StoredFunction],
    outline: &Outline,
) -> Option<&'a str> {
    let StoredFunction {
        namespace, records, ..
    } = holding.function;
    // An edit since then is the later cause.
    let [_] = records[..] else { return None };
    let headers = holding
        .entries
        .iter()
        .filter_map(|it| inspector.header(it.id));
    let first_made = headers.map(|header| header.made).min()??;
    let is_abandoned = |other: &&StoredFunction| {
        other.name != holding.function.name
            && other.namespace == *namespace
            && other.records.iter().all(|it| it.last_run < first_made)
    };
    let has_the_call = |other: &&StoredFunction| {
        let entries = inspector.entries(other).unwrap_or_default().into_iter();
        let names = |it: &Outline| {
            it.arguments
                .iter()
                .map(|it| it.name.clone())
                .collect::<Vec<_>>()
        };
        (entries.filter_map(|id| inspector.header(id)?.outline))
            .take_while(|theirs| names(theirs) == names(outline))
            .any(|theirs| theirs.arguments == outline.arguments)
    };
    let is_telling = outline.arguments.iter().any(|it| it.digest.is_some());
    let mut others = functions.iter().filter(|_| is_telling).filter(is_abandoned);
    others.find(has_the_call).map(|other| &*other.name)
}

fn dependencies(header: &Header) -> Vec<Dependency> {
    // Calls of one function, and tags that were set in one place, share a name.
    let mut counts = BTreeMap::<_, u64>::new();
    for file in &header.dependencies.files {
        let path = file.path.display();
        let name = match &file.glob {
            Some(glob) => format!("{path} matching {glob}"),
            None => path.to_string(),
        };
        counts.insert((file.content.map_or("absent", |_| "file"), name), 1);
    }
    if let Some(Outline { files, stages, .. }) = &header.outline {
        counts.extend(files.iter().map(|(name, _)| (("file", name.clone()), 1)));
        counts.extend(stages.iter().map(|it| (("stage", it.name.clone()), 1)));
    }
    let subjects = &header.dependencies.subjects;
    let calls = subjects
        .iter()
        .filter(|it| matches!(it.subject, Subject::Call(..)));
    let called: BTreeSet<_> = calls.map(|it| &it.label).collect();
    for it in subjects {
        let (kind, name) = match it.subject {
            Subject::Function(_) if it.label == header.name || called.contains(&it.label) => {
                continue;
            }
            Subject::Function(_) if counts.contains_key(&("stage", it.label.clone())) => continue,
            Subject::Function(_) => ("function", it.label.clone()),
            Subject::Call(..) => ("call", it.label.clone()),
            // Its function is always listed too.
            Subject::AnyCall(_) => continue,
            Subject::Tag(_) => ("tag", format!("set at {}", it.label)),
            Subject::AnyTag => ("tag", "(any)".to_owned()),
            Subject::Unknown(_) => ("call", "(any)".to_owned()),
        };
        *counts.entry((kind, name)).or_default() += 1;
    }
    let expiry = header.fresh_until.or(header.expires);
    counts.extend(expiry.map(|time| (("expiry", text::timestamp(time)), 1)));
    let describe = |((kind, name), count)| Dependency {
        kind,
        name: match count {
            1 => name,
            _ => format!("{name} ({count} of them)"),
        },
    };
    counts.into_iter().map(describe).collect()
}
