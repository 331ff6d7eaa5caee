//! A cache's settings, and the `CACHEY_*` environment variables.

use std::fmt::Display;
use std::io::Write;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use once_cell::sync::Lazy;

use super::event::Listener;
use crate::guarded::guarded;
use crate::policy::Ranking;

pub(crate) type Spawner = Arc<dyn Fn(Pin<Box<dyn Future<Output = ()> + Send>>) + Send + Sync>;

pub(super) struct Settings {
    pub(super) budget: u64,
    pub(super) ranking: Ranking,
    pub(super) min_cost: Duration,
    pub(super) max_wait: Option<Duration>,
    pub(super) spawner: Option<Spawner>,
    pub(super) listeners: Vec<Listener>,
}

impl Settings {
    pub(super) fn new(budget: u64) -> Self {
        Self {
            budget,
            ranking: Ranking::Learned,
            min_cost: Duration::ZERO,
            max_wait: None,
            spawner: None,
            listeners: Vec::new(),
        }
    }
}

const DEFAULT_MEMORY: u64 = 1 << 30;

/// `CACHEY_DISABLE`, for every cache.
pub(super) static DISABLED: Lazy<bool> = Lazy::new(|| flag("CACHEY_DISABLE"));

/// `CACHEY_LOG`, for every cache.
pub(super) static LOG: Lazy<bool> = Lazy::new(|| flag("CACHEY_LOG"));

/// `CACHEY_VERIFY`, for every cache.
pub(super) static VERIFY: Lazy<f64> = Lazy::new(|| {
    let parse = |text: &str| {
        let share = text
            .parse()
            .ok()
            .filter(|share| (0.0..=1.0).contains(share));
        share.ok_or_else(|| format!("{text:?} is not a share from 0 to 1, such as 0.1"))
    };
    read("CACHEY_VERIFY", parse).unwrap_or(0.0)
});

pub(super) fn memory_budget() -> u64 {
    size("CACHEY_MEMORY").unwrap_or(DEFAULT_MEMORY)
}

#[cfg(feature = "disk")]
pub(super) fn disk_budget() -> u64 {
    const DEFAULT_DISK: u64 = 10 << 30;
    size("CACHEY_DISK").unwrap_or(DEFAULT_DISK)
}

#[cfg(feature = "redis")]
pub(super) fn redis() -> Option<crate::Redis> {
    let redis = read("CACHEY_REDIS", crate::Redis::open)?;
    let redis = match read::<_, &str>("CACHEY_NAMESPACE", |name| Ok(name.to_owned())) {
        Some(namespace) => redis.namespace(&namespace),
        None => redis,
    };
    Some(redis.read_only(flag("CACHEY_REDIS_READ_ONLY")))
}

#[cfg(not(feature = "redis"))]
pub(super) fn warn_of_unusable_redis() {
    read::<(), _>("CACHEY_REDIS", |_| {
        Err("this program was built without cachey's `redis` feature")
    });
}

/// Prints a line on standard error. Unlike `eprintln!`, it survives a closed one.
pub(super) fn print(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("cachey: {message}\n").as_bytes());
}

/// Through the `log` crate, and under `CACHEY_LOG` on standard error too.
pub(super) fn warn(message: std::fmt::Arguments<'_>) {
    guarded(|| log::warn!(target: "cachey", "{message}"));
    if *LOG {
        print(message);
    }
}

fn size(variable: &str) -> Option<u64> {
    read(variable, |text| {
        parse_size::parse_size(text)
            .map_err(|_| format!("{text:?} is not a size such as 512MB or 1.5 GiB"))
    })
}

fn flag(variable: &str) -> bool {
    let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("{text:?} is neither 1 nor 0")),
    };
    read(variable, parse).unwrap_or(false)
}

/// `None` if the variable is unset, empty or, after a message, unusable.
fn read<T, E: Display>(variable: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
    let value = std::env::var_os(variable)?;
    let text = value.to_string_lossy();
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    parse(text)
        .map_err(|why| print(format_args!("ignoring {variable}: {why}")))
        .ok()
}
