//! Every command, with `--bucket`.
//!
//! A bucket does not know when an object was last read, so its upload stands for its last use.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use cachey_store::{Bucket, BucketEntry, BucketInspector, inspect::CodeVersion};

use super::{Report, clear, ls, verify::Findings};
use crate::{
    arguments::{self, Clear, Command, Place, Prune, Verify},
    failure::Failure,
    names,
    removal::{self, Removed},
    terminal,
    usage::Usage,
};

/// A person can wait longer than a memoized call should.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A score halves this often, as in a folder.
const HALF_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Only `--bucket` names one. `CACHEY_BUCKET` must never point `clear` at what a team shares.
pub fn run(url: &str, place: &Place, command: &Command) -> Result<Report, Failure> {
    let bucket = Bucket::open(url)?.namespace(&place.namespace());
    let bucket = bucket.read_only(arguments::flag("CACHEY_BUCKET_READ_ONLY"));
    let bucket = &BucketInspector::new(&bucket.timeout(TIMEOUT));
    match command {
        Command::Ls(options) => {
            let usages: Vec<_> = by_function(&list(bucket)?).map(usage).collect();
            Ok(ls::report(&usages, &ls::nothing_shared(place), options))
        }
        Command::Prune(options) => prune(bucket, options),
        Command::Clear(options) => clear(bucket, place, options),
        Command::Verify(options) => verify(bucket, options),
        Command::Why(_) => Err(Failure::new(
            "a bucket keeps no record of code versions; run `why` on a folder",
        )),
    }
}

fn list(bucket: &BucketInspector) -> Result<Vec<BucketEntry>, Failure> {
    let spinner = terminal::spinner("Reading");
    Ok(bucket.entries(|| spinner.inc(1))?)
}

fn by_function(entries: &[BucketEntry]) -> impl Iterator<Item = &[BucketEntry]> {
    entries.chunk_by(|a, b| a.function == b.function)
}

fn usage(entries: &[BucketEntry]) -> Usage {
    let mut usage = Usage {
        function: entries[0].function.clone(),
        ..Usage::default()
    };
    for entry in entries {
        if entry.is_of_later_format {
            usage.later_format += 1;
            continue;
        }
        usage.count(
            entry.bytes,
            entry.header.map(|it| (it.cost, it.has_expired)),
        );
        usage.last_use = usage.last_use.max(Some(entry.uploaded));
        (usage.versions).extend(entry.header.map(|it| CodeVersion::from(it.version)));
    }
    usage.versions.sort_unstable();
    usage.versions.dedup();
    usage
}

fn prune(bucket: &BucketInspector, options: &Prune) -> Result<Report, Failure> {
    let now = SystemTime::now();
    let age = |entry: &BucketEntry| now.duration_since(entry.uploaded).unwrap_or_default();
    let version = |entry: &BucketEntry| entry.header.map(|it| it.version);
    let entries = list(bucket)?;
    let (mut going, mut staying) = (Vec::new(), Vec::new());
    for entries in by_function(&entries) {
        // Some providers give times to the second, and a tie must not cost the new code its results.
        let readable = entries.iter().filter(|it| it.header.is_some());
        let last = readable.clone().map(|it| it.uploaded).max();
        let latest = readable.filter(|it| Some(it.uploaded) == last);
        let mut latest: Vec<_> = latest.map(version).collect();
        latest.dedup();
        for entry in entries.iter().filter(|it| !it.is_of_later_format) {
            let is_outdated = (options.old_versions && !latest.contains(&version(entry)))
                || options.older_than.is_some_and(|limit| age(entry) > limit);
            if is_outdated {
                &mut going
            } else {
                &mut staying
            }
            .push(entry);
        }
    }
    if let Some(mut room) = options.max_size {
        let score = |entry: &BucketEntry| match entry.header {
            Some(header) if !header.has_expired => {
                let saving = header.cost.as_secs_f64() / entry.bytes as f64;
                saving * (-age(entry).div_duration_f64(HALF_LIFE)).exp2()
            }
            _ => -1.0,
        };
        staying.sort_by(|a, b| score(b).total_cmp(&score(a)));
        for entry in staying {
            match room.checked_sub(entry.bytes) {
                Some(left) => room = left,
                None => going.push(entry),
            }
        }
        going.sort_by_key(|entry| &entry.function);
    }
    remove(bucket, &going, options.dry_run)
}

fn clear(bucket: &BucketInspector, place: &Place, options: &Clear) -> Result<Report, Failure> {
    let must_ask = clear::must_ask(options)?;
    let entries = list(bucket)?;
    let functions: Vec<_> = by_function(&entries).collect();
    let typed = options.function.as_deref();
    let one = typed.map(|typed| names::find(typed, &functions, |all| &all[0].function));
    let one = one.transpose()?.copied();
    let going = one.unwrap_or(&entries).iter();
    let going: Vec<_> = going.filter(|it| !it.is_of_later_format).collect();
    if must_ask {
        clear::ask_of_shared(&tally(&going), place)?;
    }
    if !options.dry_run {
        bucket.invalidate(one.and_then(<[_]>::first))?;
    }
    remove(bucket, &going, options.dry_run)
}

fn verify(bucket: &BucketInspector, options: &Verify) -> Result<Report, Failure> {
    let entries = list(bucket)?;
    let bar = terminal::progress("Checking", entries.len());
    let mut findings = Findings::default();
    for entry in &entries {
        let remove = || bucket.remove(&[entry], || ()).map(|()| true);
        let remove = (options.repair && !options.dry_run).then_some(remove);
        let path = Path::new(entry.path());
        findings.add(&entry.function, path, bucket.verify(entry)?, remove)?;
        bar.inc(1);
    }
    Ok(findings.report(options))
}

/// `going` is in order of function.
fn remove(
    bucket: &BucketInspector,
    going: &[&BucketEntry],
    dry_run: bool,
) -> Result<Report, Failure> {
    if !dry_run {
        let bar = terminal::progress("Removing", going.len());
        bucket.remove(going, || bar.inc(1))?;
    }
    Ok(Report::done(removal::describe(tally(going), dry_run)))
}

fn tally(going: &[&BucketEntry]) -> Vec<Removed> {
    let functions = going.chunk_by(|a, b| a.function == b.function);
    let removed = functions.map(|entries| Removed {
        function: entries[0].function.clone(),
        entries: entries.len() as u64,
        bytes: entries.iter().map(|entry| entry.bytes).sum(),
    });
    removed.collect()
}
