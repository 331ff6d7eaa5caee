//! The items of one run, from their claims to their being stored.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::search::{Sought, seal_all};
use crate::call::{Call, Failure, Ran, Run, Sealed, Value, Verdict, publish};

/// At least one call, whose body runs next. Dropping it leaves their keys to any waiters.
pub struct Chunk {
    pub(super) calls: Vec<Call>,
    pub(super) places: Vec<usize>,
    run: Option<Run>,
}

impl Chunk {
    pub(super) fn new(mut held: Vec<Sought>) -> Self {
        held.sort_unstable_by_key(|it| it.place);
        let (calls, places) = held.into_iter().map(|it| (it.call, it.place)).unzip();
        Self {
            calls,
            places,
            run: None,
        }
    }

    pub(super) fn start(&mut self, is_apart: bool) {
        self.calls.iter_mut().for_each(Call::note_miss);
        self.run = Some(Run::start(&mut self.calls, is_apart));
    }

    /// Polls the body inside the run.
    pub(super) async fn poll<F: Future>(&mut self, mut body: Pin<&mut F>) -> F::Output {
        poll_fn(|task| match &mut self.run {
            Some(run) => run.poll(&mut self.calls[0], body.as_mut(), task),
            None => body.as_mut().poll(task),
        })
        .await
    }

    pub(super) fn stop(&mut self) -> Ran {
        (self.run.take()).map_or_else(Ran::default, |run| run.stop(&mut self.calls))
    }

    /// Ends a run that returned an error.
    pub(super) fn fail(&mut self, ran: &Ran) {
        for call in &mut self.calls {
            call.fail(ran, Failure::default());
        }
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if let Some(run) = self.run.take() {
            run.abandon(&mut self.calls);
        }
    }
}

/// A run's values, one for each call, with the verdicts on them.
pub(super) struct Computed<V> {
    pub(super) chunk: Chunk,
    pub(super) ran: Ran,
    pub(super) values: Vec<V>,
    pub(super) verdicts: Vec<Verdict>,
}

/// The caller's copies of them, once they are stored.
pub(super) struct Kept<V> {
    pub(super) chunk: Chunk,
    pub(super) values: Vec<(V, Sealed)>,
}

impl<V: Value> Computed<V> {
    /// It may block.
    pub(super) fn store(self) -> Kept<V> {
        let Self {
            mut chunk,
            ran,
            values,
            verdicts,
        } = self;
        let calls = &mut chunk.calls;
        for (call, verdict) in calls.iter_mut().zip(&verdicts) {
            if verdict.bytes.is_none() {
                call.refuse();
            }
        }
        let sealed = seal_all(calls, &ran, verdicts.iter().map(|it| it.ttl));
        let results = calls.iter_mut().zip(&sealed).zip(&values);
        let results = results.map(|((call, sealed), value)| (call, sealed, value as _));
        publish(&mut results.collect::<Vec<_>>());

        let (mut kept, mut has_ended) = (Vec::with_capacity(values.len()), false);
        let results = values.into_iter().zip(verdicts).zip(sealed);
        for (call, ((value, verdict), sealed)) in calls.iter_mut().zip(results) {
            let (value, is_kept) = call.keep(value, verdict.bytes.unwrap_or(u64::MAX), &sealed);
            has_ended |= is_kept;
            kept.push((value, sealed));
        }
        // Whoever waits for one item waits for the whole run.
        if has_ended && ran.is_typical {
            calls[0].function.note_run(ran.cost);
        }
        Kept {
            chunk,
            values: kept,
        }
    }

    /// [`store`](Self::store), off the executor. If this future is dropped first, that stores the
    /// values in place: they have been paid for, and the program may be about to end.
    pub(super) async fn store_async(self) -> Kept<V> {
        let calls = &self.chunk.calls;
        if !calls.iter().any(|call| call.settling_blocks(&self.ran)) {
            return self.store();
        }
        let offloader = calls[0].offloader();
        let storing = Storing(Arc::new(Mutex::new(Stage::Due(self))));
        let helper = Storing(Arc::clone(&storing.0));
        offloader(move || drop(helper)).await;
        match mem::replace(&mut *storing.finish(), Stage::Taken) {
            Stage::Done(kept) => kept,
            _ => unreachable!("a panic while storing has passed through the await"),
        }
    }
}

/// Whichever handle drops first stores the values.
struct Storing<V: Value>(Arc<Mutex<Stage<V>>>);

enum Stage<V> {
    Due(Computed<V>),
    Done(Kept<V>),
    Taken,
}

impl<V: Value> Storing<V> {
    fn finish(&self) -> MutexGuard<'_, Stage<V>> {
        let mut stage = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *stage = match mem::replace(&mut *stage, Stage::Taken) {
            Stage::Due(computed) => Stage::Done(computed.store()),
            later => later,
        };
        stage
    }
}

impl<V: Value> Drop for Storing<V> {
    fn drop(&mut self) {
        drop(self.finish());
    }
}
