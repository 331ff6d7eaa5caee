//! A cache's settings, and the `CACHEY_*` environment variables.

use std::fmt::Display;
use std::io::Write;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::event::Listener;
use crate::guarded::guarded;

/// What `Builder::spawner` is given.
pub type Spawner = Arc<dyn Fn(Pin<Box<dyn Future<Output = ()> + Send>>) + Send + Sync>;

/// What a `Builder` has collected, but for the stores. Its methods describe the fields.
#[allow(missing_docs)]
pub struct Settings {
    pub budget: u64,
    pub half_life: Option<u64>,
    pub min_cost: Duration,
    pub max_wait: Option<Duration>,
    pub spawner: Option<Spawner>,
    pub listeners: Vec<Listener>,
}

impl Settings {
    /// The defaults.
    #[must_use]
    pub fn new(budget: u64) -> Self {
        Self {
            budget,
            half_life: None,
            min_cost: Duration::ZERO,
            max_wait: None,
            spawner: None,
            listeners: Vec::new(),
        }
    }
}

/// `CACHEY_DISABLE`, for every cache.
pub(super) static DISABLED: LazyLock<bool> = LazyLock::new(|| flag("CACHEY_DISABLE"));

/// `CACHEY_LOG`, for every cache.
pub(super) static LOG: LazyLock<bool> = LazyLock::new(|| flag("CACHEY_LOG"));

/// `CACHEY_VERIFY`, for every cache.
pub(super) static VERIFY: LazyLock<f64> = LazyLock::new(|| {
    let parse = |text: &str| {
        let share = text
            .parse()
            .ok()
            .filter(|share| (0.0..=1.0).contains(share));
        share.ok_or_else(|| format!("{text:?} is not a share from 0 to 1, such as 0.1"))
    };
    read("CACHEY_VERIFY", parse).unwrap_or(0.0)
});

/// The default leaves most of what the process may have to the program.
pub(super) fn memory_budget() -> u64 {
    const MOST: u64 = 1 << 30;
    let default = || crate::limits::memory().map_or(MOST, |limit| MOST.min(limit / 4));
    size("CACHEY_MEMORY").unwrap_or_else(default)
}

/// Prints a line on standard error. Unlike `eprintln!`, it survives a closed one.
pub fn print(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("cachey: {message}\n").as_bytes());
}

/// Through the `log` crate, and under `CACHEY_LOG` on standard error too.
pub(super) fn warn(message: std::fmt::Arguments<'_>) {
    guarded(|| log::warn!(target: "cachey", "{message}"));
    if *LOG {
        print(message);
    }
}

/// A variable that holds a number of bytes.
pub fn size(variable: &str) -> Option<u64> {
    read(variable, |text| {
        super::units::parse(text)
            .ok_or_else(|| format!("{text:?} is not a size such as 512MB or 1.5 GiB"))
    })
}

/// A variable that turns something on.
pub fn flag(variable: &str) -> bool {
    let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("{text:?} is neither 1 nor 0")),
    };
    read(variable, parse).unwrap_or(false)
}

/// `None` if the variable is unset, empty or, after a message, unusable.
pub fn read<T, E: Display>(variable: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
    let value = std::env::var_os(variable)?;
    let text = value.to_string_lossy();
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    parse(text)
        .map_err(|why| print(format_args!("ignoring {variable}: {why}")))
        .ok()
}
