//! Renews the leases of runs under way.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;

use super::client::{Client, IfDown};
use super::per_process::PerProcess;
use super::scripts::{RENEWAL_PERIOD, Ticket, Token};

/// One thread serves all of a tier's runs, and only while there are any.
pub(super) struct Heartbeat {
    client: Arc<Client>,
    state: PerProcess<State>,
}

#[derive(Default)]
struct State {
    runs: HashMap<Token, Arc<Ticket>>,
    beating: bool,
}

impl Heartbeat {
    pub(super) fn new(client: Arc<Client>) -> Arc<Self> {
        Arc::new(Self {
            client,
            state: PerProcess::default(),
        })
    }

    pub(super) fn begin(self: &Arc<Self>, run: &Arc<Ticket>) {
        let mut state = self.state.lock();
        state.runs.insert(run.token, Arc::clone(run));
        if !state.beating {
            let this = Arc::clone(self);
            let thread = thread::Builder::new().name("cachey-redis-lease".into());
            // Without a thread the lease lapses, and at worst somebody else computes too.
            state.beating = thread.spawn(move || this.beat()).is_ok();
        }
    }

    /// False if it had ended already.
    pub(super) fn end(&self, run: &Ticket) -> bool {
        self.state.lock().runs.remove(&run.token).is_some()
    }

    fn beat(&self) {
        loop {
            thread::sleep(RENEWAL_PERIOD);
            let mut state = self.state.lock();
            if state.runs.is_empty() {
                state.beating = false;
                return;
            }
            let runs: Vec<_> = state.runs.values().cloned().collect();
            drop(state);

            let renewals: Vec<_> = runs.iter().map(|run| run.renew()).collect();
            // A failure only lets a lease lapse. The run's own requests report the fault.
            self.client.pipeline(&renewals, IfDown::Skip);
        }
    }
}
