//! Searching and waiting for a batch's items, as a thread or as a future.
//!
//! A batch's steps are written once, as futures. A thread blocks in them, so one poll completes them.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context as Task, Poll, Waker};

use crate::call::miss::{Body, Call, Reach, Search, Sought, search_all};
use crate::call::pending::Miss;
use crate::call::table::ValueType;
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
        values: &'static ValueType,
        reach: Reach,
    ) -> Vec<Sought> {
        for sought in &mut all {
            sought.reopen();
            self.adopt(&mut sought.call);
        }
        let how = Search::new(values);
        let may_block = self.0.is_none();
        search_all(&mut all, Search { may_block, ..how }, reach);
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
        offloader.run(rest).await
    }

    /// Waits for the one who is computing it, as a plain call does.
    pub(super) async fn wait(
        &self,
        mut call: Call,
        place: usize,
        values: &'static ValueType,
    ) -> Sought {
        self.adopt(&mut call);
        let found = if self.0.is_some() {
            let (miss, found) = Box::new(Miss::of(call))
                .find_async(values, Body::Here)
                .await;
            call = miss.into_call();
            found
        } else {
            call.find(Search::new(values))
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
