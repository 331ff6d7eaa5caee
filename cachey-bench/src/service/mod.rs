//! One upstream that is slow, then failing, then well, behind each cache in turn.

mod contenders;
mod upstream;

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use tokio::task::JoinSet;

use self::contenders::{Call, TTL};
use self::upstream::{PHASES, Upstream};
use crate::measure::quantile;
use crate::table::{Table, time};
use crate::zipf::Zipf;

#[derive(clap::Args)]
pub struct Options {
    /// How long each of the three phases lasts
    #[arg(long, default_value = "5")]
    seconds: NonZeroU32,
    /// Requests in a second. They arrive whether or not earlier ones have been answered
    #[arg(long, default_value = "1000")]
    rate: NonZeroU32,
    /// How many keys the requests choose from, with a skew
    #[arg(long, default_value = "50")]
    keys: NonZeroUsize,
}

/// What one request met.
struct Answer {
    took: Duration,
    /// `None` for an error.
    age: Option<Duration>,
}

pub fn run(options: &Options) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_time()
        .build()?;
    let mut table = Table::new([
        "Cache",
        "Upstream calls",
        "Errors",
        "Median",
        "99th percentile",
        "Slowest",
        "Oldest answer",
    ]);
    for (name, call) in contenders::ALL {
        let (calls, answers) = runtime.block_on(drive(call, options));
        let nanos = |duration: Duration| duration.as_nanos() as f64;
        let took: Vec<f64> = answers.iter().map(|answer| nanos(answer.took)).collect();
        let ages = || answers.iter().filter_map(|answer| answer.age);
        table.row([
            name.to_owned(),
            calls.to_string(),
            (answers.len() - ages().count()).to_string(),
            time(quantile(&took, 0.5)),
            time(quantile(&took, 0.99)),
            time(quantile(&took, 1.0)),
            time(ages().max().map_or(0.0, nanos)),
        ]);
    }
    let phases = PHASES.map(|phase| format!("{} ({:?})", phase.name, phase.delay));
    println!(
        "{} requests a second over {} keys, each fetched once beforehand, with a time to live of \
         {TTL:?}. For {} s each, the upstream is {}.\n\n{table}",
        options.rate,
        options.keys,
        options.seconds,
        phases.join(", then "),
    );
    Ok(())
}

/// Makes the same requests for every cache. Also gives the number of upstream calls.
async fn drive(call: Call, options: &Options) -> (u64, Vec<Answer>) {
    let upstream: &Upstream = Box::leak(Box::new(Upstream::new()));
    let keys = options.keys.get();
    let warming: JoinSet<_> = (0..keys).map(|key| call(upstream, key)).collect();
    warming.join_all().await;
    let warm = upstream.calls();

    let (zipf, mut rng) = (Zipf::new(keys), Rng::with_seed(1));
    let mut arrivals = tokio::time::interval(
        (Duration::from_secs(1) / options.rate.get()).max(Duration::from_nanos(1)),
    );
    let mut requests = JoinSet::new();
    for phase in 0..PHASES.len() {
        upstream.enter(phase);
        for _ in 0..u64::from(options.seconds.get()) * u64::from(options.rate.get()) {
            arrivals.tick().await;
            let key = zipf.sample(&mut rng);
            requests.spawn(async move {
                let start = Instant::now();
                let reply = call(upstream, key).await;
                Answer {
                    took: start.elapsed(),
                    age: reply.ok().map(|asked| asked.elapsed()),
                }
            });
        }
    }
    let answers = requests.join_all().await;
    // Background runs that the last requests began count too.
    tokio::time::sleep(PHASES[PHASES.len() - 1].delay * 2).await;
    (upstream.calls() - warm, answers)
}
