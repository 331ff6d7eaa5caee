//! A service that is slow, then failing, then well.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// When it was asked, which shows how old a cached answer is.
pub type Reply = Result<Instant, Unavailable>;

#[derive(Clone, Debug)]
pub struct Unavailable;

pub struct Phase {
    pub name: &'static str,
    pub delay: Duration,
    fails: bool,
}

pub const PHASES: [Phase; 3] = [
    Phase {
        name: "slow",
        delay: Duration::from_millis(300),
        fails: false,
    },
    Phase {
        name: "failing",
        delay: Duration::from_millis(200),
        fails: true,
    },
    Phase {
        name: "well",
        delay: Duration::from_millis(10),
        fails: false,
    },
];

pub struct Upstream {
    phase: AtomicUsize,
    calls: AtomicU64,
}

impl Upstream {
    /// It begins well.
    pub fn new() -> Self {
        Self {
            phase: AtomicUsize::new(PHASES.len() - 1),
            calls: AtomicU64::new(0),
        }
    }

    pub fn enter(&self, phase: usize) {
        self.phase.store(phase, Relaxed);
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    pub async fn fetch(&self, _key: usize) -> Reply {
        self.calls.fetch_add(1, Relaxed);
        let (phase, asked) = (&PHASES[self.phase.load(Relaxed)], Instant::now());
        tokio::time::sleep(phase.delay).await;
        if phase.fails {
            Err(Unavailable)
        } else {
            Ok(asked)
        }
    }
}
