//! `cachey prune`

use std::time::SystemTime;

use cachey_store::inspect::Inspector;

use super::Report;
use crate::{
    arguments::{Place, Prune},
    failure::Failure,
    history::History,
    holdings::{self, Entry, Holding, has_expired},
    removal::{self, Plan},
};

/// One function's entries, divided.
struct Choice<'a> {
    holding: &'a Holding<'a>,
    going: Vec<&'a Entry>,
    staying: Vec<&'a Entry>,
}

pub fn run(place: &Place, options: &Prune) -> Result<Report, Failure> {
    let now = SystemTime::now();
    let cutoff = options.older_than.and_then(|age| now.checked_sub(age));
    let inspector = place.open()?;
    let functions = inspector.functions()?;
    let holdings = holdings::scan(&inspector, &functions)?;

    let choose = |holding| {
        let history = options
            .old_versions
            .then(|| History::read(&inspector, holding));
        choose_outdated(holding, history, cutoff)
    };
    let mut choices: Vec<_> = holdings.iter().map(choose).collect();
    if let Some(max_size) = options.max_size {
        choose_lowest(&mut choices, max_size);
    }
    let plan = |Choice { holding, going, .. }| Plan::new(&inspector, holding, going);
    let plans: Vec<_> = choices.into_iter().map(plan).collect();
    let removed = if options.dry_run {
        plans.iter().map(Plan::prediction).collect()
    } else {
        removal::carry_out(&inspector, &plans, Inspector::note_evicted)?
    };
    Ok(Report::done(removal::describe(removed, options.dry_run)))
}

/// Gives up the entries that are not current in `history`, or were last used before `cutoff`.
fn choose_outdated<'a>(
    holding: &'a Holding<'a>,
    history: Option<History>,
    cutoff: Option<SystemTime>,
) -> Choice<'a> {
    let (going, staying) = holding.entries.iter().partition(|entry| {
        let last_use = entry.facts.as_ref().map(|facts| facts.last_use);
        let is_old = |history: &History| {
            history
                .current
                .iter()
                .all(|it| it.id != entry.file.version())
        };
        history.as_ref().is_some_and(is_old)
            || last_use.zip(cutoff).is_some_and(|(used, by)| used < by)
    });
    Choice {
        holding,
        going,
        staying,
    }
}

/// Gives up more entries, lowest score first, until the rest and their records fit.
fn choose_lowest(choices: &mut [Choice<'_>], max_size: u64) {
    let (mut ranked, mut size) = (Vec::new(), 0);
    let mut entries_left = Vec::new();
    for (index, choice) in choices.iter_mut().enumerate() {
        entries_left.push(choice.staying.len());
        if !choice.staying.is_empty() {
            size += choice.holding.record_bytes();
        }
        for entry in choice.staying.drain(..) {
            size += entry.bytes;
            ranked.push((score(entry), index, entry));
        }
    }
    ranked.sort_by(|(a, ..), (b, ..)| a.total_cmp(b));
    for (_, index, entry) in ranked {
        let choice = &mut choices[index];
        if size <= max_size {
            choice.staying.push(entry);
            continue;
        }
        choice.going.push(entry);
        size -= entry.bytes;
        entries_left[index] -= 1;
        if entries_left[index] == 0 {
            size -= choice.holding.record_bytes();
        }
    }
}

fn score(entry: &Entry) -> f64 {
    let usable = entry.facts.as_ref().filter(|it| !has_expired(it.expires));
    usable.map_or(f64::NEG_INFINITY, |facts| facts.score)
}
