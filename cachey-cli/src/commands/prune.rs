//! `cachey prune`

use std::{collections::HashSet, time::SystemTime};

use cachey_store::inspect::{Listed, Removal};

use super::Report;
use crate::{
    arguments::{Place, Prune},
    failure::Failure,
    history::History,
    holdings,
    removal::{self, Plan},
};

pub fn run(place: &Place, options: &Prune) -> Result<Report, Failure> {
    let now = SystemTime::now();
    let cutoff = options.older_than.and_then(|age| now.checked_sub(age));
    let inspector = place.open()?;
    let functions = place.functions(&inspector)?;
    let holdings = holdings::scan(&inspector, &functions)?;

    let (mut going, mut staying) = (HashSet::new(), Vec::new());
    for holding in &holdings {
        let history = (options.old_versions).then(|| History::read(&inspector, holding));
        for &entry in &holding.entries {
            if is_outdated(&entry, history.as_ref(), cutoff) {
                going.insert(entry.id);
            } else {
                staying.push(entry);
            }
        }
    }
    if let Some(max_size) = options.max_size {
        let victims = inspector.choose_victims(staying, max_size);
        going.extend(victims.iter().map(|entry| entry.id));
    }
    let plans = holdings.iter().map(|holding| {
        let entries = holding.entries.iter().filter(|it| going.contains(&it.id));
        Plan::new(&inspector, holding, entries.copied().collect())
    });
    let plans: Vec<_> = plans.collect();
    let removed = if options.dry_run {
        plans.iter().map(Plan::prediction).collect()
    } else {
        removal::carry_out(&inspector, &plans, Removal::Evicted)?
    };
    Ok(Report::done(removal::describe(removed, options.dry_run)))
}

/// Whether its version is not current in `history`, or it was last used before `cutoff`.
fn is_outdated(entry: &Listed, history: Option<&History>, cutoff: Option<SystemTime>) -> bool {
    let last_use = entry.stats().map(|stats| stats.last_use);
    history.is_some_and(|history| history.current.iter().all(|it| it.id != entry.id.version()))
        || last_use.zip(cutoff).is_some_and(|(used, by)| used < by)
}
