//! Times hits.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::pin::{Pin, pin};

use anyhow::Result;
use futures_lite::future::block_on;

use super::functions::{
    CACHED, CONCURRENT_CACHED, LOCKED, MOKA, OURS, QUICK_CACHE, asynchronous, of_number, of_slice,
    of_string, to_shared,
};
use super::workload::{Argument, Hits, KEYS, numbers, on_two_threads, strings};
use crate::measure::{Contender, Series, interleave, nanos_per};
use crate::table::Comparisons;

const CALLS: usize = 200_000;

pub fn one_thread(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    let series = time_each(
        &of_number::ALL,
        &Hits::skewed(numbers(KEYS), CALLS, 1),
        rounds,
    )?;
    let targets = [(CACHED, 1.1), (QUICK_CACHE, 0.75)];
    table.rows("Hit, `u64`", &series, &targets);
    Ok(())
}

pub fn two_threads(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    // Long enough that the threads' start and end hardly count.
    let workloads = [1, 2].map(|seed| Hits::skewed(numbers(KEYS), 2 * CALLS, seed));
    let workloads = &workloads;
    let contenders = of_number::ALL
        .map(|(name, function)| Contender::new(name, move || time_together(workloads, function)));
    let series = interleave(rounds, contenders.into())?;
    table.rows("Hit, `u64`, two threads", &series, &[(QUICK_CACHE, 0.4)]);
    Ok(())
}

/// Runs each workload on a thread of its own, and returns the slower thread's time per call.
fn time_together(workloads: &[Hits<u64>; 2], function: fn(u64) -> u64) -> Result<f64> {
    let [first, second] = on_two_threads(
        |index| workloads[index].warm(function),
        |index| workloads[index].time(black_box(function)),
    );
    Ok(first?.max(second?))
}

pub fn shared_strings(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    let hits = Hits::skewed(numbers(KEYS), CALLS, 1);
    let series = time_each(&to_shared::ALL, &hits, rounds)?;
    table.rows(
        "Hit that returns an `Arc<String>`",
        &series,
        &[(QUICK_CACHE, 1.1)],
    );
    Ok(())
}

pub fn asynchronous(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    let hits = Hits::skewed(numbers(KEYS), CALLS, 1);
    let contenders = vec![
        awaiting(OURS, &hits, asynchronous::ours),
        awaiting(CACHED, &hits, asynchronous::cached_default),
        awaiting(CONCURRENT_CACHED, &hits, asynchronous::cached_sharded),
        awaiting(QUICK_CACHE, &hits, asynchronous::with_quick_cache),
        awaiting(MOKA, &hits, asynchronous::with_moka),
    ];
    table.rows("Hit, `u64`, async", &interleave(rounds, contenders)?, &[]);
    Ok(())
}

fn awaiting<'a, F: Future<Output = u64> + 'a>(
    name: &str,
    hits: &'a Hits<u64>,
    function: fn(u64) -> F,
) -> Contender<'a> {
    let call_all = move |keys: &[u64]| {
        block_on(async {
            let mut sum = 0u64;
            for &key in keys {
                // Polled through a pointer, so that the body is not inlined into this loop.
                let call: Pin<&mut dyn Future<Output = u64>> = pin!(function(key));
                sum = sum.wrapping_add(black_box(call).await);
            }
            sum
        })
    };
    Contender::new(name, move || {
        call_all(hits.keys());
        hits.time_loop(call_all)
    })
}

pub fn short_strings(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    let series = time_strings(40, CALLS, rounds)?;
    table.rows(
        "Hit, 40-byte `&str`",
        &series,
        &[(&fastest_macro(&series).name, 0.8)],
    );
    Ok(())
}

pub fn long_strings(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    for (work, bytes) in [("Hit, 256-byte `&str`", 256), ("Hit, 4 KiB `&str`", 4096)] {
        let series = time_strings(bytes, 2 * KEYS, rounds)?;
        let fastest = &fastest_macro(&series).name;
        for peer in series
            .iter()
            .filter(|peer| [fastest, QUICK_CACHE].contains(&&*peer.name))
        {
            table.row(
                work,
                &series[0],
                peer,
                (peer.name == QUICK_CACHE).then_some(1.3),
            );
        }
    }
    Ok(())
}

fn time_strings(bytes: usize, calls: usize, rounds: NonZeroUsize) -> Result<Vec<Series>> {
    let strings = strings(bytes);
    let hits = Hits::skewed(strings.iter().map(String::as_str).collect(), calls, 1);
    time_each(&of_string::ALL, &hits, rounds)
}

fn fastest_macro(series: &[Series]) -> &Series {
    series
        .iter()
        .filter(|peer| ![OURS, QUICK_CACHE, MOKA, LOCKED].contains(&&*peer.name))
        .min_by(|a, b| a.median().total_cmp(&b.median()))
        .expect("there are macro peers")
}

pub fn slice(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    const CALLS: usize = 8;
    let values: Vec<f64> = (0..1 << 20).map(f64::from).collect();
    let bytes: Vec<u8> = values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    let hits = Hits::skewed(vec![values.as_slice()], CALLS, 1);
    let hash = || black_box(blake3::hash(black_box(&bytes)));
    let contenders = vec![
        calling(OURS, &hits, of_slice),
        Contender::new("BLAKE3 alone", || {
            hash();
            Ok(nanos_per(CALLS, || [(); CALLS].map(|()| hash())))
        }),
    ];
    let series = interleave(rounds, contenders)?;
    table.row("Hit, 8 MiB `&[f64]`", &series[0], &series[1], Some(1.15));
    Ok(())
}

fn time_each<A: Argument>(
    functions: &[(&str, impl Fn(A) -> u64 + Copy)],
    hits: &Hits<A>,
    rounds: NonZeroUsize,
) -> Result<Vec<Series>> {
    let contenders = functions
        .iter()
        .map(|&(name, function)| calling(name, hits, function));
    interleave(rounds, contenders.collect())
}

fn calling<'a, A: Argument>(
    name: &str,
    hits: &'a Hits<A>,
    function: impl Fn(A) -> u64 + Copy + 'a,
) -> Contender<'a> {
    Contender::new(name, move || {
        // Each round, because the other contenders have since taken the processor's caches.
        hits.warm(function);
        hits.time(black_box(function))
    })
}
