//! Searching and waiting for a batch's items, as a thread or as a future.
//!
//! A batch's steps are written once, as futures. A thread blocks in them, so one poll completes them.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context as Task, Poll, Waker};

use super::search::{Reach, Sought, search_all};
use crate::call::{Call, Miss, Search};
use crate::flight::Progress;

/// Who will run what is claimed: this thread, or a future that others can watch.
pub(super) struct Caller(Option<Arc<Progress>>);

impl Caller {
    pub(super) const THREAD: Self = Self(None);

    pub(super) fn future() -> Self {
        Self(Some(Arc::default()))
    }

    fn adopt(&self, call: &mut Call) {
        if self.0.is_some() {
            call.progress.clone_from(&self.0);
            call.begin_async();
        }
    }

    pub(super) async fn search(
        &self,
        mut all: Vec<Sought>,
        how: Search,
        reach: Reach,
    ) -> Vec<Sought> {
        for sought in &mut all {
            sought.reopen();
            self.adopt(&mut sought.call);
        }
        search_all(&mut all, how.blocking(self.0.is_none()), reach);
        let Some(offloader) = all
            .iter()
            .find(|it| it.is_open())
            .map(|it| it.call.offloader())
        else {
            return all;
        };
        let rest = move || {
            search_all(&mut all, how, reach);
            all
        };
        offloader(rest).await
    }

    /// Waits for the one who is computing it, as a plain call does.
    pub(super) async fn wait(&self, mut call: Call, place: usize, how: Search) -> Sought {
        self.adopt(&mut call);
        let found = if self.0.is_some() {
            let (miss, found) = Miss::of(|| call).find_async(how).await;
            call = miss.into_call();
            found
        } else {
            call.find(how)
        };
        Sought {
            call,
            place,
            outcome: Ok(found),
        }
    }
}

/// Completes a step that blocks in place of waiting.
pub(super) fn now<T>(step: impl Future<Output = T>) -> T {
    match pin!(step).poll(&mut Task::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => unreachable!("a thread's steps never yield"),
    }
}
