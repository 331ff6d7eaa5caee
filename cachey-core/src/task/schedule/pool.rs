//! Takes steps on rayon's pool.
//!
//! No job waits for another, since a step starts only when its inputs are ready. Tiny steps take
//! longer on two threads, which spend their time on each other's locks, than on one. So while
//! steps are tiny one worker takes them, and a second stands by in case the next is long.

use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::Schedule;
use crate::call::Scope;
use crate::task::frame::Frame;

const TINY_STEP: Duration = Duration::from_micros(20);
/// After this many tiny steps in a row, a worker expects more.
const STREAK: usize = 8;
/// How long no step may start before the standby joins in.
const STALL: Duration = Duration::from_micros(100);

/// The jobs of one schedule.
#[derive(Default)]
pub(super) struct Crew {
    /// Those that take steps, or will once the pool starts them.
    workers: usize,
    has_standby: bool,
    /// The standby's thread, once it has one.
    sleeper: Option<Thread>,
    steps_started: u64,
}

impl Schedule<'_> {
    pub(super) fn run_on_pool(&self) {
        self.state.lock().crew.workers = 1;
        // A thread of the pool takes on unrelated jobs while it waits here.
        Frame::enter(None, || {
            Scope::enter(None, || rayon::scope(|pool| self.work(pool)));
        });
    }

    fn work<'pool>(&'pool self, pool: &rayon::Scope<'pool>) {
        Scope::enter(self.board.scope.clone(), || self.take_steps(pool));
    }

    fn take_steps<'pool>(&'pool self, pool: &rayon::Scope<'pool>) {
        let threads = rayon::current_num_threads();
        let (mut tiny_steps, mut own_last, mut clock) = (0, 0, Instant::now());
        let mut state = self.state.lock();
        loop {
            let is_brisk = tiny_steps >= STREAK;
            let is_crowded = state.crew.workers > 1 && state.crew.steps_started != own_last;
            let turn = (!(is_brisk && is_crowded)).then(|| state.next()).flatten();
            let waiting = state.ready.len() * usize::from(state.halt.is_none());
            let crew = &mut state.crew;
            match turn {
                Some(_) => crew.steps_started += 1,
                None => crew.workers -= 1,
            }
            own_last = crew.steps_started;

            let wanted = waiting.min(threads.saturating_sub(crew.workers));
            let helpers = if is_brisk { 0 } else { wanted };
            let needs_standby = wanted > helpers && !crew.has_standby;
            crew.workers += helpers;
            crew.has_standby |= needs_standby;
            let sleeper = crew.sleeper.take_if(|_| crew.workers == 0);
            drop(state);

            (0..helpers).for_each(|_| pool.spawn(|pool| self.work(pool)));
            if needs_standby {
                pool.spawn(|pool| self.stand_by(pool));
            }
            sleeper.iter().for_each(Thread::unpark);
            let Some(turn) = turn else { return };
            state = self.take(turn);
            let began = std::mem::replace(&mut clock, Instant::now());
            tiny_steps = if clock - began < TINY_STEP {
                tiny_steps + 1
            } else {
                0
            };
        }
    }

    fn stand_by<'pool>(&'pool self, pool: &rayon::Scope<'pool>) {
        let mut state = self.state.lock();
        state.crew.sleeper = Some(thread::current());
        while state.crew.workers > 0 {
            let before = state.crew.steps_started;
            drop(state);
            thread::park_timeout(STALL);
            state = self.state.lock();
            if state.crew.steps_started == before {
                break;
            }
        }
        state.crew.has_standby = false;
        state.crew.workers += 1;
        state.crew.sleeper = None;
        drop(state);
        self.work(pool);
    }
}
