//! `cachey clear`

use std::slice;

use cachey_store::{
    Redis, clear_redis,
    inspect::{Inspector, Removal},
};

use super::Report;
use crate::{
    arguments::{Clear, Place},
    failure::Failure,
    holdings::{self, Holding},
    names,
    removal::{self, Plan, Removed},
    terminal,
    usage::Usage,
};

pub fn run(place: &Place, options: &Clear) -> Result<Report, Failure> {
    let removed = match options.server.open(place)? {
        Some(redis) => on_server(&redis, place, options)?,
        None => in_folder(place, options)?,
    };
    Ok(Report::done(removal::describe(removed, options.dry_run)))
}

fn in_folder(place: &Place, options: &Clear) -> Result<Vec<Removed>, Failure> {
    let inspector = place.open()?;
    let all = place.functions(&inspector)?;
    let typed = options.function.as_deref();
    let one = typed.map(|typed| place.find(typed, &all));
    let one = one.transpose()?;

    if options.dry_run || must_ask(options)? {
        let holdings = holdings::scan(&inspector, one.map_or(&all, slice::from_ref))?;
        let plans = plan(&inspector, &holdings);
        let predicted: Vec<_> = plans.iter().map(Plan::prediction).collect();
        if options.dry_run {
            return Ok(predicted);
        }
        ask(&predicted, &place.dir()?.display().to_string())?;
    }

    // A run that began before this has by now either stored its result or lost the right to,
    // so only a listing made afterwards is complete.
    inspector.revoke_runs(one)?;
    let functions = match one {
        Some(one) => vec![one.clone()],
        None => place.functions(&inspector)?,
    };
    let announce = || functions.iter().try_for_each(|it| inspector.announce(it));
    let announced = announce();
    let holdings = holdings::scan(&inspector, &functions)?;
    let plans = plan(&inspector, &holdings);
    let removed = removal::carry_out(&inspector, &plans, Removal::Invalidated)?;
    if one.is_none() {
        inspector.forget_digests()?;
    }
    // Only now, since clearing must free a file system that is too full for the announcement.
    if announced.is_err() {
        announce()?;
    }
    Ok(removed)
}

fn plan<'a>(inspector: &Inspector, holdings: &'a [Holding<'a>]) -> Vec<Plan<'a>> {
    let whole = |it: &'a Holding<'a>| Plan::new(inspector, it, it.entries.clone());
    holdings.iter().map(whole).collect()
}

/// The server reports no sizes as it removes, so what is printed is what was there just before.
fn on_server(redis: &Redis, place: &Place, options: &Clear) -> Result<Vec<Removed>, Failure> {
    let must_ask = must_ask(options)?;
    let all = Usage::on_server(redis)?;
    let typed = options.function.as_deref();
    let one = typed.map(|typed| names::find(typed, &all, |it| &it.function));
    let one = one.transpose()?;

    let chosen = one.map_or(&all[..], slice::from_ref).iter();
    let removed = chosen.map(|usage| Removed {
        function: usage.function.clone(),
        entries: usage.entries,
        bytes: usage.bytes,
    });
    let removed: Vec<_> = removed.collect();
    if must_ask {
        ask_of_shared(&removed, place)?;
    }
    if !options.dry_run {
        let _spinner = terminal::spinner("Removing");
        clear_redis(redis, one.map(|usage| usage.function.as_str()))?;
    }
    Ok(removed)
}

/// Fails when a person must be asked and there is none.
pub(super) fn must_ask(options: &Clear) -> Result<bool, Failure> {
    let must_ask = options.function.is_none() && !options.yes && !options.dry_run;
    if must_ask && !terminal::can_ask() {
        return Err(Failure::new(
            "there is no terminal to ask on; add --yes to clear every function",
        ));
    }
    Ok(must_ask)
}

pub(super) fn ask_of_shared(predicted: &[Removed], place: &Place) -> Result<(), Failure> {
    let namespace = place.namespace();
    ask(predicted, &format!("the shared namespace `{namespace}`"))
}

fn ask(predicted: &[Removed], place: &str) -> Result<(), Failure> {
    let amount = removal::amount(predicted);
    terminal::confirm(&format!("Remove {amount} from {place}?"))
}
