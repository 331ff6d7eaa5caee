//! How long an invalidation takes to reach a second process, beside a bare `PUBLISH`.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader};
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};
use cachey::{Cache, Redis, memoize};

use super::server::Server;
use crate::measure::quantile;
use crate::table::{Table, figure};

const SAMPLES: usize = 2000;
const TOPIC: &str = "roles";
/// Lets both processes fall asleep, as they would between real invalidations.
const PAUSE: Duration = Duration::from_millis(2);

#[derive(clap::Args)]
pub struct Options {
    url: String,
}

#[memoize(cache = cache, skip(cache, has_run))]
fn role(cache: &Cache, has_run: &Cell<bool>) -> u32 {
    cachey::tag(&TOPIC);
    has_run.set(true);
    1
}

/// The second process. It prints a line when it is ready, and then one for each message and for each
/// time that it has had to compute its result again.
pub fn listen(options: &Options) -> Result<()> {
    let cache = Cache::builder(1 << 20).redis(Redis::open(&options.url)?);
    let cache = cache.build();
    let mut connection = redis::Client::open(&*options.url)?.get_connection()?;
    let mut messages = connection.as_pubsub();
    messages.subscribe(TOPIC)?;
    thread::spawn(|| {
        let _ = io::stdin().read_line(&mut String::new());
        process::exit(0);
    });
    thread::spawn(move || {
        let has_run = Cell::new(false);
        loop {
            role(&cache, &has_run);
            if has_run.take() {
                println!();
            }
            thread::sleep(Duration::from_micros(20));
        }
    });
    loop {
        messages.get_message()?;
        println!();
    }
}

/// Each time runs from just before the invalidation until the second process has said that it heard.
pub fn measure(server: &Server, cache: &Cache) -> Result<Table> {
    let mut listener = Command::new(env::current_exe()?)
        .args(["redis-listener", &server.url])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(listener.stdout.take().context("no pipe")?).lines();
    let mut millis = |send: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        thread::sleep(PAUSE);
        let start = Instant::now();
        send()?;
        lines.next().context("the second process has ended")??;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    millis(&mut || Ok(()))?;

    let mut connection = server.connect()?;
    let mut publish = || {
        Ok(redis::cmd("PUBLISH")
            .arg((TOPIC, 1))
            .exec(&mut connection)?)
    };
    let (mut ours, mut bare) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        ours.push(millis(&mut || Ok(cache.invalidate_tag(&TOPIC)?))?);
        bare.push(millis(&mut publish)?);
    }
    listener.wait()?;

    let mut table = Table::new([
        "Reaching a second process",
        "`invalidate_tag`, ms",
        "A bare `PUBLISH`, ms",
        "Ratio",
    ]);
    for (name, fraction) in [("Median", 0.5), ("99th percentile", 0.99), ("Slowest", 1.0)] {
        let (ours, bare) = (quantile(&ours, fraction), quantile(&bare, fraction));
        table.row([name.into(), figure(ours), figure(bare), figure(ours / bare)]);
    }
    Ok(table)
}
