//! A service whose requests end when the test says so.

use std::future::poll_fn;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use crate::support::{AGES, eventually};

/// The number of the request, from 1, whether it succeeded or failed.
pub type Reply = Result<u64, u64>;

/// It answers at once until it is held. Clones are the same service.
#[derive(Clone, Default)]
pub struct Upstream(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    requests: u64,
    /// Later requests than this wait.
    last_to_end: Option<u64>,
    is_failing: bool,
    wakers: Vec<Waker>,
}

impl State {
    fn reply(&self, request: u64) -> Option<Reply> {
        let may_end = self.last_to_end.is_none_or(|last| request <= last);
        may_end.then_some(if self.is_failing {
            Err(request)
        } else {
            Ok(request)
        })
    }
}

impl Upstream {
    pub fn held() -> Self {
        let upstream = Self::default();
        upstream.hold();
        upstream
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    fn begin(&self) -> u64 {
        let mut state = self.state();
        state.requests += 1;
        state.requests
    }

    pub fn fetch(&self) -> Reply {
        let request = self.begin();
        let is_held = |state: &mut State| state.reply(request).is_none();
        let waited = self.0.1.wait_timeout_while(self.state(), AGES, is_held);
        let reply = waited.unwrap().0.reply(request);
        reply.expect("the request was never let through")
    }

    pub async fn fetch_async(&self) -> Reply {
        let request = self.begin();
        poll_fn(|task| {
            let mut state = self.state();
            state.wakers.push(task.waker().clone());
            state.reply(request).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    pub fn requests(&self) -> u64 {
        self.state().requests
    }

    #[track_caller]
    pub fn await_requests(&self, count: u64) {
        eventually(|| self.requests() >= count);
    }

    pub fn set_failing(&self, is_failing: bool) {
        self.state().is_failing = is_failing;
    }

    /// Ends the requests so far, and holds later ones.
    pub fn hold(&self) {
        self.end_up_to(Some(self.requests()));
    }

    pub fn release(&self) {
        self.end_up_to(None);
    }

    fn end_up_to(&self, last: Option<u64>) {
        let mut state = self.state();
        state.last_to_end = last;
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        self.0.1.notify_all();
        wakers.into_iter().for_each(Waker::wake);
    }
}
