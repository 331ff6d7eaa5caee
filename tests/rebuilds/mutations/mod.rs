//! The differential test: after any edit, the cached run prints what an uncached run prints.
//!
//! `CACHEY_TEST_MUTATIONS` sets how many edits must compile, and `CACHEY_TEST_SEED` which they are.
//! `CACHEY_TEST_SECONDS` ends the run early.

mod edit;
mod structure;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};

use crate::project::{Execution, Project, files_in};
use edit::{Edit, Kind};

/// Most tokens are names, and few edits to a name compile, so each kind gets a fixed share of turns.
const TURNS: [Kind; 16] = {
    use Kind::*;
    [
        Number,
        Attribute,
        Operator,
        Format,
        Name,
        AddedItem,
        Number,
        Manifest,
        Text,
        RemovedItem,
        Name,
        Attribute,
        Operator,
        Number,
        Name,
        Comment,
    ]
};

/// The fixture, with more functions and settings to edit.
fn project() -> Project {
    let project = Project::fixture("mutations");
    let append = |file, text| project.write(file, &(project.read(file) + text));
    project.write("src/extras.rs", include_str!("extras.txt"));
    project.edit("src/main.rs", "mod stock;", "mod extras;\nmod stock;");
    project.edit(
        "src/main.rs",
        "    show(\"parcel\"",
        "    extras::show_all();\n    show(\"parcel\"",
    );
    project.edit(
        "Cargo.toml",
        "name = \"ledger\"",
        "name = \"ledger\"\ndescription = 'books'",
    );
    append(
        "geometry/Cargo.toml",
        "[features]\ndefault = []\nmetric = []\n",
    );
    append(
        "geometry/src/lib.rs",
        "pub fn settings() -> (bool, bool) { (cfg!(feature = \"metric\"), cfg!(debug_assertions)) }\n",
    );
    project
}

/// How often an edit left a function's result alone, and how often the function then hit.
#[derive(Default)]
struct Tally {
    edits: u32,
    changed: u32,
    unchanged: u32,
    kept: u32,
    harmless_edits: u32,
    fully_kept_edits: u32,
}

impl Tally {
    /// The fixture prints one `function: result` line for each memoized function.
    fn count(&mut self, original: &Execution, edited: &Execution) {
        self.edits += 1;
        let recomputed = edited.recomputed();
        let after: Vec<&str> = edited.output.lines().collect();
        for (index, (function, result)) in original
            .output
            .lines()
            .filter_map(|line| line.split_once(": "))
            .enumerate()
        {
            if after
                .get(index)
                .and_then(|line| line.split_once(": "))
                .is_some_and(|(_, now)| now == result)
            {
                self.unchanged += 1;
                self.kept += u32::from(!recomputed.contains(function));
            } else {
                self.changed += 1;
            }
        }
        if edited.output == original.output {
            self.harmless_edits += 1;
            self.fully_kept_edits += u32::from(recomputed.is_empty());
        }
    }

    fn print(&self, label: &str) {
        let Self {
            edits,
            changed,
            unchanged,
            kept,
            harmless_edits,
            fully_kept_edits,
        } = *self;
        let share = f64::from(kept) * 100.0 / f64::from(unchanged.max(1));
        println!(
            "| {label} | {edits} | {changed} | {unchanged} | {kept} ({share:.1}%) | {harmless_edits} | {fully_kept_edits} |"
        );
    }
}

#[test]
fn no_single_token_edit_gives_a_stale_result() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let wanted = setting("CACHEY_TEST_MUTATIONS", 12);
    let (start, seconds) = (
        std::time::Instant::now(),
        setting("CACHEY_TEST_SECONDS", u64::MAX),
    );
    let random = &mut fastrand::Rng::with_seed(setting("CACHEY_TEST_SEED", 1));

    let project = project();
    let original = project.run();
    let files = files_in(&project.folder)
        .into_iter()
        .filter(|file| file != "Cargo.lock");
    let sources: BTreeMap<String, String> = files
        .map(|file| (file.clone(), project.read(&file)))
        .collect();
    let code = sources.iter().filter(|(file, _)| !file.ends_with(".toml"));
    let tokens: Vec<_> = code
        .flat_map(|(file, source)| tokens::tokens(file, source))
        .collect();
    let mut structural: Vec<_> = (sources.iter())
        .flat_map(|(file, source)| structure::edits(file, source))
        .collect();
    random.shuffle(&mut structural);
    let mut choose = |kind| {
        if let Some(at) = structural.iter().position(|edit| edit.kind == kind) {
            return Some(structural.swap_remove(at));
        }
        let of_kind: Vec<_> = tokens.iter().filter(|token| token.kind == kind).collect();
        let token = random.choice(of_kind)?;
        let new = token.replacement(&tokens, random)?;
        Some(Edit {
            file: token.file,
            range: token.range.clone(),
            new,
            kind,
        })
    };

    let mut tried = BTreeSet::new();
    let mut stale = Vec::new();
    let (mut all, mut by_kind) = (Tally::default(), BTreeMap::<Kind, Tally>::new());
    for kind in TURNS.into_iter().cycle().take(100 * wanted as usize) {
        if u64::from(all.edits) == wanted || start.elapsed().as_secs() >= seconds {
            break;
        }
        let is_new = |edit: &Edit<'_>| {
            tried.insert((edit.file.to_owned(), edit.range.start, edit.new.clone()))
        };
        let Some(Edit {
            file, range, new, ..
        }) = choose(kind).filter(is_new)
        else {
            continue;
        };
        let source = &sources[file];
        project.write(
            file,
            &format!("{}{new}{}", &source[..range.start], &source[range.end..]),
        );
        if project.cargo(&["build"]).succeeded {
            let (cached, plain) = (project.execute(true), project.execute(false));
            if (&cached.output, cached.succeeded) != (&plain.output, plain.succeeded) {
                let line = source[..range.start].matches('\n').count() + 1;
                stale.push(format!("{file}:{line}: `{}` to `{new}`", &source[range]));
            }
            all.count(&original, &cached);
            by_kind.entry(kind).or_default().count(&original, &cached);
            if all.edits % 25 == 0 {
                all.print(&format!("So far, with {} stale", stale.len()));
            }
        }
        project.write(file, source);
    }

    println!(
        "{} of {} edits compiled; {} gave a stale result\n",
        all.edits,
        tried.len(),
        stale.len()
    );
    println!(
        "| Edit | Edits | Results changed | Results unchanged | Of those, hits | Edits that changed nothing | Of those, all hits |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    by_kind
        .iter()
        .for_each(|(kind, tally)| tally.print(&format!("{kind:?}")));
    all.print("All");
    assert_eq!(stale, [""; 0]);
    if seconds == u64::MAX {
        assert_eq!(u64::from(all.edits), wanted);
    }
    assert!(all.changed > 0 && all.kept > 0, "the edits tested nothing");
    project.run().expect_recomputed(&[]);
}
