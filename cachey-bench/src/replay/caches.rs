//! Replays a trace through real caches. Each function returns the total cost of the misses.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use cachey::{Cache, CacheSize, Seen};
use fastrand::Rng;
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync::DefaultLifecycle};

use super::synthetic::log_uniform;
use super::trace::{Request, Trace};

/// Only `Cache` charges its bookkeeping to the budget. Scaling sizes and budget by this much
/// makes that charge negligible, so that policies alone are compared.
const SCALE: u64 = 4096;

/// A result that declares a size without occupying it.
#[derive(Clone)]
struct Declared(u64);

impl CacheSize for Declared {
    fn heap_size(&self, _: &mut Seen) -> usize {
        (self.0 * SCALE) as usize - size_of::<Self>()
    }
}

/// Serves a request and returns what that cost. The cache is told that it took `measured`.
fn serve(cache: &Cache, request: &Request, measured: impl FnOnce(Duration) -> Duration) -> f64 {
    if cache.get::<Declared>(&request.key).is_some() {
        return 0.0;
    }
    let cost = measured(Duration::from_nanos(request.cost_ns));
    cache.put(&request.key, Declared(request.bytes), cost);
    request.cost_ns as f64
}

fn serve_all(cache: &Cache, trace: &Trace) -> f64 {
    trace
        .requests
        .iter()
        .map(|request| serve(cache, request, |cost| cost))
        .sum()
}

pub fn learned(trace: &Trace, budget: u64) -> f64 {
    serve_all(&Cache::new(budget * SCALE), trace)
}

pub fn half_life(trace: &Trace, budget: u64) -> f64 {
    serve_all(
        &Cache::builder(budget * SCALE).half_life(1000).build(),
        trace,
    )
}

/// Each measurement is between half and twice the true cost, and one in a hundred is ten times
/// that again, as when a thread loses the processor. A miss still pays the true cost.
pub fn noisy(trace: &Trace, budget: u64) -> f64 {
    let cache = Cache::new(budget * SCALE);
    let mut rng = Rng::with_seed(1);
    let mut measure = |cost: Duration| {
        let stall = if rng.u8(..100) == 0 { 10.0 } else { 1.0 };
        cost.mul_f64(stall * log_uniform(&mut rng, 0.5, 2.0))
    };
    trace
        .requests
        .iter()
        .map(|request| serve(&cache, request, &mut measure))
        .sum()
}

/// Four threads each take the next request.
pub fn four_threads(trace: &Trace, budget: u64) -> f64 {
    let cache = Cache::new(budget * SCALE);
    let next = AtomicUsize::new(0);
    // Memoized calls of one key share a run; `get` and `put` alone would pay for it twice.
    let turns: Vec<Mutex<()>> = (0..trace.keys).map(|_| Mutex::default()).collect();
    let work = || {
        let mut total = 0.0;
        while let Some(request) = trace.requests.get(next.fetch_add(1, Ordering::Relaxed)) {
            let _turn = turns[request.key].lock();
            total += serve(&cache, request, |cost| cost);
        }
        total
    };
    thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(work));
        threads
            .into_iter()
            .map(|thread| thread.join().expect("the cache panicked"))
            .sum()
    })
}

/// Maintenance runs after every request, so that the policy is never behind.
pub fn moka(trace: &Trace, budget: u64) -> f64 {
    // Its weights are 32 bits, so very large results are weighed in coarser units.
    let largest = trace
        .requests
        .iter()
        .map(|request| request.bytes)
        .fold(1, u64::max);
    let unit = largest.div_ceil(u32::MAX.into());
    let cache = moka::sync::Cache::builder()
        .max_capacity(budget / unit)
        .weigher(move |_: &usize, bytes: &u64| bytes.div_ceil(unit) as u32)
        .build();
    cost_of_misses(trace, |request| {
        let missed = cache.get(&request.key).is_none();
        if missed {
            cache.insert(request.key, request.bytes);
        }
        cache.run_pending_tasks();
        missed
    })
}

/// With one shard, so that a large result may use the whole budget.
pub fn quick_cache(trace: &Trace, budget: u64) -> f64 {
    #[derive(Clone)]
    struct Bytes;
    impl Weighter<usize, u64> for Bytes {
        fn weight(&self, _: &usize, bytes: &u64) -> u64 {
            *bytes
        }
    }
    let options = OptionsBuilder::new()
        .shards(1)
        .weight_capacity(budget)
        .build()
        .expect("it has a capacity");
    let (hasher, lifecycle) = (DefaultHashBuilder::default(), DefaultLifecycle::default());
    let cache = quick_cache::sync::Cache::with_options(options, Bytes, hasher, lifecycle);
    cost_of_misses(trace, |request| {
        let missed = cache.get(&request.key).is_none();
        if missed {
            cache.insert(request.key, request.bytes);
        }
        missed
    })
}

fn cost_of_misses(trace: &Trace, misses: impl Fn(&Request) -> bool) -> f64 {
    let missed = trace.requests.iter().filter(|request| misses(request));
    missed.map(|request| request.cost_ns as f64).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::policy::Policy;

    #[test]
    fn every_policy_pays_once_with_room_and_always_without() {
        let rows = (0..300u64).map(|index| Ok((index % 30, 5 << 30, 7)));
        let trace = Trace::new("test", rows).unwrap();
        for (policy, replay) in Policy::REPLAYS {
            assert_eq!(replay(&trace, 2 * trace.unique_bytes), 210.0, "{policy:?}");
            assert_eq!(replay(&trace, 1 << 30), 2100.0, "{policy:?}");
        }
    }
}
