//! Times misses, and calls at a million entries.

use std::hint::black_box;
use std::num::NonZeroUsize;

use anyhow::Result;

use super::bounded::{Library, RESIDENT, Subject, full_cached_macros, full_of_costly};
use super::functions::QUICK_CACHE;
use super::workload::{Hits, KEYS, expect_runs, number, numbers};
use crate::measure::{Contender, Ratio, Series, interleave, nanos_per, quantile};
use crate::table::{Comparisons, Table, figure, spread, time, verdict};

const MILLION: usize = 1_000_000;
const MISSES: usize = 100_000;

pub fn evicting(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    let mut subjects = Vec::from(full_cached_macros()?);
    for (place, library) in Library::ALL.into_iter().enumerate() {
        subjects.insert(place, library.full(RESIDENT)?);
    }
    let series = interleave(rounds, subjects.into_iter().map(missing).collect())?;
    table.rows(
        "Miss that evicts, 100,000 entries",
        &series,
        &[(QUICK_CACHE, 2.2)],
    );
    let subjects = [full_of_costly()?, Library::QuickCache.full(RESIDENT)?];
    let series = interleave(rounds, subjects.map(missing).into())?;
    table.rows(
        "The same by `get` and `put`, of costly results",
        &series,
        &[],
    );
    Ok(())
}

pub fn two_threads(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    let sharing = |mut subject: Subject| {
        Contender::new(subject.name, move || {
            subject.evicting(MISSES, |subject| subject.time_shared_misses(MISSES))
        })
    };
    let mut alone = Library::Cachey.full(RESIDENT)?;
    alone.name = "cachey, one thread";
    let contenders = vec![
        sharing(Library::Cachey.full(RESIDENT)?),
        missing(alone),
        sharing(Library::QuickCache.full(RESIDENT)?),
    ];
    let series = interleave(rounds, contenders)?;
    let work = "Misses that evict, shared by two threads";
    table.rows(work, &series, &[(&series[1].name, 0.7)]);
    Ok(())
}

fn missing(mut subject: Subject) -> Contender<'static> {
    Contender::new(subject.name, move || {
        subject.evicting(MISSES, |subject| nanos_per(MISSES, || subject.miss(MISSES)))
    })
}

/// How much slower calls get from 100,000 entries to a million, against `quick_cache`.
pub fn growth(rounds: NonZeroUsize) -> Result<Table> {
    let mut table = Table::new([
        "From 100,000 entries to a million",
        "cachey",
        QUICK_CACHE,
        "Ratio of growths",
        "Spread",
        "Target",
    ]);
    let mut row = |work: &str, contender: &dyn Fn(Library, usize) -> Result<Contender<'static>>| {
        let mut contenders = Vec::new();
        for library in [Library::Cachey, Library::QuickCache] {
            contenders.extend([contender(library, RESIDENT)?, contender(library, MILLION)?]);
        }
        let series = interleave(rounds, contenders)?;
        let [(our_times, ours), (peer_times, peer)] = [&series[..2], &series[2..]].map(|pair| {
            let times = format!("{} → {}", time(pair[0].median()), time(pair[1].median()));
            (times, Series::new("growth", pair[1].ratios_to(&pair[0])))
        });
        let ratio = Ratio::of(&ours.ratios_to(&peer));
        let (median, target) = (figure(ratio.median), verdict(ratio.median, 1.25));
        table.row([
            work,
            &our_times,
            &peer_times,
            &median,
            &spread(ratio),
            &target,
        ]);
        anyhow::Ok(())
    };
    row("Hit, 10,000 skewed keys", &|library, entries| {
        let keys = (0..entries).step_by(entries / KEYS).map(number).collect();
        Ok(hitting(library.holding(entries), keys))
    })?;
    row("Hit, skewed over every entry", &|library, entries| {
        Ok(hitting(library.holding(entries), numbers(entries)))
    })?;
    row("Miss that evicts", &|library, entries| {
        library.full(entries).map(missing)
    })?;
    Ok(table)
}

fn hitting(subject: Subject, keys: Vec<u64>) -> Contender<'static> {
    let hits = Hits::skewed(keys, MILLION, 1);
    Contender::new(subject.name, move || {
        let store = black_box(&*subject.store);
        hits.time(|key| store.call(key))
    })
}

/// The slowest misses, each timed alone. The times include one reading of the clock.
pub fn pauses(rounds: NonZeroUsize) -> Result<Table> {
    let mut table = Table::new([
        "Miss",
        "Cache",
        "Median",
        "99.9th percentile",
        "Worst of a typical round",
        "Worst of all",
    ]);
    let mut full = Vec::new();
    for library in Library::ALL {
        full.push(library.full(RESIDENT)?);
    }
    pause_rows(&mut table, "Evicting, 100,000 entries", rounds, |library| {
        full[library as usize].evicting(MISSES, |subject| time_each_miss(subject, MISSES))
    })?;
    // A table that grows pauses to rehash. These rounds are ten times as long, so there are fewer.
    let rounds = rounds.div_ceil(NonZeroUsize::new(5).expect("five is not zero"));
    pause_rows(&mut table, "Filling to a million", rounds, |library| {
        expect_runs(MILLION, || {
            time_each_miss(&mut library.empty(2 * MILLION), MILLION)
        })
    })?;
    Ok(table)
}

fn time_each_miss(subject: &mut Subject, calls: usize) -> Vec<f64> {
    (0..calls)
        .map(|_| nanos_per(1, || subject.miss(1)))
        .collect()
}

fn pause_rows(
    table: &mut Table,
    work: &str,
    rounds: NonZeroUsize,
    mut round: impl FnMut(Library) -> Result<Vec<f64>>,
) -> Result<()> {
    let mut times = Library::ALL.map(|_| Vec::new());
    for _ in 0..rounds.get() {
        for (library, times) in Library::ALL.into_iter().zip(&mut times) {
            times.push(round(library)?);
        }
    }
    for (library, rounds) in Library::ALL.into_iter().zip(times) {
        let all = rounds.concat();
        // The worst of all is often the operating system's doing; the median round's seldom is.
        let worst: Vec<_> = rounds
            .iter()
            .map(|round| round.iter().copied().fold(0.0, f64::max))
            .collect();
        let figures = [(&all, 0.5), (&all, 0.999), (&worst, 0.5), (&worst, 1.0)]
            .map(|(times, fraction)| time(quantile(times, fraction)));
        table.row(
            [work, library.name()]
                .map(String::from)
                .into_iter()
                .chain(figures),
        );
    }
    Ok(())
}
