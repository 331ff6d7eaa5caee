//! What `CACHEY_LOG` says about misses.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::terms::{Outdated, Outline};

use super::function::Function;
use super::settings;
use super::shared::Shared;
use crate::clock::Instant;
use crate::key::{Fingerprint, FunctionId, Key};
use crate::policy::Departure;
use crate::record::revision;

/// How many calls of one function are remembered.
const MAX_CALLS: usize = 4096;
/// Once there have been that many, a call is compared only with the latest.
const LATEST_CALLS: usize = 16;
const MAX_LINES: usize = 1024;
const FOLDING_TIME: Duration = Duration::from_secs(10);

/// The earlier misses of each function. It stays empty unless they are logged.
pub(super) type Histories = HashMap<FunctionId, History>;

pub(super) struct History {
    /// Oldest first.
    outlines: VecDeque<Outline>,
    /// The revision at each key's last miss.
    keys: HashMap<Fingerprint, u64>,
}

impl Shared {
    /// Logs a miss. `reason` is what the lookup found wrong with an earlier result, if anything.
    pub(crate) fn log_miss(&self, function: &'static Function, key: &Key, reason: Option<String>) {
        let address = function.address(key);
        let stored = || self.stores().explain(address.as_ref()?);
        let reason = reason
            .or_else(stored)
            .or_else(|| self.explain_absence(function, key));

        let is_first = !self.histories.lock().contains_key(&function.id);
        let earlier = address.iter().filter(|_| is_first);
        let outlines = earlier.flat_map(|it| self.stores().outlines(it)).collect();
        let (outline, keys) = (function.outline(key), HashMap::new());
        let mut histories = self.histories.lock();
        let history = histories
            .entry(function.id)
            .or_insert(History { outlines, keys });
        let (difference, last_miss) = history.add(outline, key.fingerprint());
        drop(histories);

        let is_invalidated =
            |since| (self.invalidations).has_changed(function.subject(key), since, 0);
        let reason = reason.unwrap_or_else(|| match last_miss {
            Some(since) if is_invalidated(since) => Outdated::Itself.to_string(),
            Some(_) => "the last result was not kept".to_owned(),
            None => difference,
        });
        print_folded(format!("`{}` recomputed: {reason}", function.name()));
    }

    fn explain_absence(&self, function: &Function, key: &Key) -> Option<String> {
        let reason = match self.memory.absence(function.slot(key.bytes()))? {
            Departure::Expired => "the entry expired",
            Departure::Evicted => "the entry was evicted",
            Departure::Rejected => "the last result was not worth its size",
        };
        Some(reason.to_owned())
    }
}

impl History {
    /// Says how the call differs from the nearest earlier one, and when it last missed.
    fn add(&mut self, outline: Outline, key: Fingerprint) -> (String, Option<u64>) {
        let is_full = self.outlines.len() >= MAX_CALLS;
        let compared = if is_full { LATEST_CALLS } else { MAX_CALLS };
        let difference = outline
            .difference_from_nearest(self.outlines.iter().rev().take(compared))
            .map_or_else(|| "the arguments are new".to_owned(), |it| it.to_string());
        if is_full {
            self.outlines.pop_front();
        }
        self.outlines.push_back(outline);
        if self.keys.len() >= MAX_CALLS {
            self.keys.clear();
        }
        (difference, self.keys.insert(key, revision()))
    }
}

/// For each line, its repeats since it was last printed, and when that was.
type Lines = HashMap<String, (u64, Instant)>;

fn lines() -> MutexGuard<'static, Lines> {
    static LINES: LazyLock<Mutex<Lines>> = LazyLock::new(|| {
        flush_at_exit();
        Mutex::default()
    });
    LINES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prints a line the first time, and afterwards how often it was repeated.
pub(super) fn print_folded(line: String) {
    let mut lines = lines();
    if let Some((repeats, printed)) = lines.get_mut(&line) {
        *repeats += 1;
        if printed.elapsed() >= FOLDING_TIME {
            print_repeats(&line, *repeats);
            (*repeats, *printed) = (0, Instant::now());
        }
        return;
    }
    if lines.len() >= MAX_LINES {
        flush(&mut lines);
    }
    settings::print(&line);
    lines.insert(line, (0, Instant::now()));
}

fn print_repeats(line: &str, repeats: u64) {
    match repeats {
        0 => {}
        1 => settings::print(line),
        _ => settings::print(format_args!("{line} ({repeats} more times)")),
    }
}

fn flush(lines: &mut Lines) {
    let oldest_first = |(line, (repeats, printed))| Reverse((printed, line, repeats));
    // A sort would add ten kilobytes to every program.
    let mut all: BinaryHeap<_> = lines.drain().map(oldest_first).collect();
    while let Some(Reverse((_, line, repeats))) = all.pop() {
        print_repeats(&line, repeats);
    }
}

#[allow(
    unsafe_code,
    reason = "the standard library has no hook for a program's exit"
)]
fn flush_at_exit() {
    #[cfg(any(unix, windows))]
    {
        // SAFETY: this is the C standard's signature, and it accepts any such function.
        unsafe extern "C" {
            safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
        }
        extern "C" fn at_exit() {
            flush(&mut lines());
        }
        atexit(at_exit);
    }
}
