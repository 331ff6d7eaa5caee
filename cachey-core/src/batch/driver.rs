//! Finding and claiming a batch's missing items, a chunk at a time.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use super::board::{Board, Firsts};
use super::caller::{Caller, now};
use super::chunk::{Chunk, Computed, Kept};
use super::hooks::{OfItem, once};
use super::lookup::Incomplete;
use super::results::{Answers, Results, Scattered};
use super::search::{Reach, Sought};
use crate::call::{Body, Call, Hooks, Options, Search, Value};
use crate::context::{Source, Watcher};
use crate::flight::Ending;
use crate::guarded::guarded;

/// How many items are claimed at once, only to be read from the stores.
const WINDOW: usize = 1024;

/// A batch whose missing items are known. `C` is the collection in `R`, and `V` what is stored of it.
pub struct Batch<'a, T, R, C, V, H, P> {
    items: &'a [T],
    max: usize,
    /// Only one task uses it. The lock is there so that its runs can share it and stay `Send`.
    state: Mutex<State<C, V, H, P>>,
    watcher: Option<Arc<Watcher>>,
    returned: PhantomData<fn() -> R>,
}

struct State<C, V, H, P> {
    board: Board<V>,
    /// What runs returned for items that they were not given.
    unasked: Vec<C>,
    hooks: H,
    progress: P,
    /// How many gaps were filled by the survey, and how many items it left.
    surveyed: usize,
    missing: usize,
    /// The last number that `progress` was given.
    reported: Option<usize>,
}

/// The default of the `progress` setting.
pub fn no_progress(_done: usize, _total: usize) {}

impl<'a, T, R, V: Value> Incomplete<'a, T, R, V> {
    /// Gives the batch its options.
    pub fn with<H: OfItem<V>, P: FnMut(usize, usize)>(
        mut self,
        options: &Options,
        max: usize,
        hooks: H,
        progress: P,
    ) -> Batch<'a, T, R, R::Collection, V, H, P>
    where
        R: Results,
    {
        let options = Arc::new(*options);
        for (call, _) in &mut self.board.queue {
            call.options = Some(Arc::clone(&options));
        }
        Batch {
            items: self.items,
            max: max.max(1),
            state: Mutex::new(State {
                board: self.board,
                unasked: Vec::new(),
                hooks,
                progress,
                surveyed: 0,
                missing: 0,
                reported: None,
            }),
            watcher: self.watcher,
            returned: PhantomData,
        }
    }
}

impl<T, R, C, V, H, P> Batch<'_, T, R, C, V, H, P>
where
    T: Clone,
    R: Results<Collection = C>,
    C: Answers<T, Stored = V>,
    V: Value,
    H: OfItem<V>,
    P: FnMut(usize, usize),
{
    /// Takes all that any tier has, so that the rest can be counted and packed into full runs.
    pub fn survey(&self) {
        now(self.take_stored(Caller::THREAD));
    }

    /// The same for a future.
    pub async fn survey_async(&self) {
        self.take_stored(Caller::future()).await;
    }

    /// Claims the next items, and starts their run. `None` once there is no more to claim.
    pub fn next(&self) -> Option<(Chunk, Vec<T>)> {
        let (mut chunk, items) = now(self.claim(Caller::THREAD))?;
        chunk.start(false);
        Some((chunk, items))
    }

    /// The same for a future, whose run starts in [`run_async`](Self::run_async).
    pub async fn next_async(&self) -> Option<(Chunk, Vec<T>)> {
        self.claim(Caller::future()).await
    }

    /// Ends the run with what its body returned, and stores that. Gives back an error.
    pub fn finish(&self, chunk: Chunk, returned: R) -> Option<R> {
        (self
            .judge(chunk, returned)
            .map(|it| self.record(it.store())))
        .err()
    }

    /// Runs what `body` makes, and stores its values. Gives back an error, which lives across no
    /// `await`, since it need not be `Send`.
    pub async fn run_async<F: Future<Output = R>>(
        &self,
        mut chunk: Chunk,
        body: impl FnOnce() -> F,
    ) -> Option<R> {
        chunk.start(true);
        let computed = {
            let returned = chunk.poll(pin!(body())).await;
            match self.judge(chunk, returned) {
                Ok(computed) => computed,
                Err(failed) => return Some(failed),
            }
        };
        self.record(computed.store_async().await);
        None
    }

    /// Polls up to `count` of the loops that `runs` makes, until all end or one gives an error.
    pub async fn overlap<F: Future<Output = Option<R>>>(
        &self,
        count: usize,
        runs: impl Fn() -> F,
    ) -> Option<R> {
        let count = count.max(1).min(self.lock().missing.div_ceil(self.max));
        let mut loops: Vec<_> = (0..count).map(|_| Box::pin(runs())).collect();
        poll_fn(|task| {
            let mut at = 0;
            while let Some(runs) = loops.get_mut(at) {
                match runs.as_mut().poll(task) {
                    Poll::Ready(None) => drop(loops.remove(at)),
                    Poll::Ready(failed) => return Poll::Ready(failed),
                    Poll::Pending => at += 1,
                }
            }
            match loops.is_empty() {
                true => Poll::Ready(None),
                false => Poll::Pending,
            }
        })
        .await
    }

    /// What the call returns, once no run is left.
    pub fn result(self) -> R {
        let mut state = self
            .state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        // Others may have computed the last items.
        if state.reported.is_some_and(|done| done < state.missing) {
            state.report();
        }
        self.watcher.inspect(|it| it.tell(state.board.source));
        R::join(C::gather(
            self.items,
            state.board.into_values(),
            state.unasked,
        ))
    }

    fn lock(&self) -> MutexGuard<'_, State<C, V, H, P>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn take_stored(&self, caller: Caller) {
        let (mut firsts, how) = (Firsts::default(), Search::of::<V>(Body::Here));
        let mut left = self.lock().board.queue.len();
        while left > 0 {
            let mut window = self.lock().board.take(left.min(WINDOW));
            left -= window.len();
            window = caller.search(window, how, Reach::Memory).await;
            self.lock().deliver(&mut window);
            window.retain(|it| self.lock().board.is_first(it, &mut firsts));
            if window
                .first()
                .is_some_and(|it| it.call.options().codec.is_some())
            {
                window = caller.search(window, how, Reach::Stores).await;
                self.lock().deliver(&mut window);
            }
            let missing = window.into_iter().map(|it| (it.call, it.place));
            self.lock().board.queue.extend(missing);
        }
        let mut state = self.lock();
        (state.surveyed, state.missing) = (state.board.filled, state.board.queue.len());
    }

    async fn claim(&self, caller: Caller) -> Option<(Chunk, Vec<T>)> {
        let (mut held, mut reach, how) = (Vec::new(), Reach::Claim, Search::of::<V>(Body::Here));
        loop {
            let mut sought = self.lock().board.take(self.max - held.len());
            if !sought.is_empty() {
                sought = caller.search(sought, how, reach).await;
            } else if held.is_empty() {
                // The last to be claimed is likely the last to end.
                let (call, place) = self.lock().board.deferred.pop()?;
                let awaited = caller.wait(call, place, how).await;
                // A leader that has stalled on one item has stalled on its whole chunk.
                if awaited.call.has_overtaken() {
                    reach = Reach::Overtake;
                }
                sought.push(awaited);
                let board = &mut self.lock().board;
                board.queue.extend(board.deferred.drain(..));
            } else {
                break;
            }
            let mut state = self.lock();
            state.deliver(&mut sought);
            for it in sought {
                match it.outcome {
                    Ok(_) => held.push(it),
                    Err(_) => state.board.deferred.push((it.call, it.place)),
                }
            }
        }
        let (chunk, mut state) = (Chunk::new(held), self.lock());
        if state.reported.is_none() {
            state.report_as(0);
        }
        let items = self.items_of(&chunk, &state.board).cloned().collect();
        Some((chunk, items))
    }

    fn items_of(&self, chunk: &Chunk, board: &Board<V>) -> impl Iterator<Item = &T> {
        (chunk.places.iter()).map(|&place| &self.items[board.item_at(place)])
    }

    fn judge(&self, mut chunk: Chunk, returned: R) -> Result<Computed<V>, R> {
        let ran = chunk.stop();
        let collection = returned.split().inspect_err(|_| chunk.fail(&ran))?;
        let mut state = self.lock();
        let items: Vec<_> = self.items_of(&chunk, &state.board).collect();
        let (name, given) = (chunk.calls[0].function.name(), items.len());
        let values = match collection.scatter(&items) {
            Scattered::Exact(values) => values,
            Scattered::Inexact(values, rest) => {
                log::warn!(target: "cachey", "a run of `{name}` was not stored: the keys of its map are not the items that it was given");
                (chunk.calls.iter_mut()).for_each(|call| call.give_up(Ending::Failed));
                state.unasked.push(rest);
                values
            }
            Scattered::WrongLength(len) => {
                (chunk.calls.iter_mut()).for_each(|call| call.end_unstored(&ran));
                panic!(
                    "`{name}` returned {len} values for {given} items, and a batch needs one for each, in order"
                );
            }
        };
        let judge = |(call, value): (&Call, &V)| {
            once(&state.hooks).judge(call.options(), call.is_claimed(), value)
        };
        Ok(Computed {
            verdicts: chunk.calls.iter().zip(&values).map(judge).collect(),
            chunk,
            ran,
            values,
        })
    }

    fn record(&self, Kept { chunk, values }: Kept<V>) {
        let mut state = self.lock();
        for ((call, &place), (value, sealed)) in chunk.calls.iter().zip(&chunk.places).zip(values) {
            call.tell(sealed.record.as_deref(), Source::Body);
            state.board.fill(place, value, Source::Body);
        }
        state.report();
    }
}

impl<C, V: Value, H: OfItem<V>, P: FnMut(usize, usize)> State<C, V, H, P> {
    fn deliver(&mut self, all: &mut Vec<Sought>) {
        self.board.deliver(all, &self.hooks);
    }

    fn report(&mut self) {
        self.report_as(self.board.filled - self.surveyed);
    }

    fn report_as(&mut self, done: usize) {
        self.reported = Some(done);
        guarded(|| (self.progress)(done, self.missing));
    }
}
