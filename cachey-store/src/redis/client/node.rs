//! One server: its idle connections, and whether it is known to be down.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use redis::{ServerErrorKind, Value};

use super::super::per_process::PerProcess;
use super::IfDown;
use super::connection::Connection;
use super::connector::Connector;
use super::endpoint::Location;
use crate::Error;

const MAX_IDLE_CONNECTIONS: usize = 64;

/// How long an outage lasts at least, and the time between retries.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// A server that passes the retry and then times out again is left alone for longer each time.
const RELAPSE_WINDOW: Duration = Duration::from_secs(5);
const MAX_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Node {
    pub(super) location: Location,
    state: PerProcess<State>,
}

#[derive(Default)]
struct State {
    idle: Vec<Connection>,
    outage: Option<Error>,
    /// A thread is retrying.
    watched: bool,
    pause: Duration,
    recovered: Option<Instant>,
}

impl Node {
    pub(super) fn new(location: Location) -> Self {
        Self {
            location,
            state: PerProcess::default(),
        }
    }

    /// What began the current outage.
    pub(super) fn outage(&self) -> Option<Error> {
        self.state.lock().outage.clone()
    }

    /// One round trip on a connection that nobody else is using, whether or not there is an outage.
    ///
    /// The commands may reach the server twice.
    pub(super) fn exchange(
        &self,
        connector: &Connector,
        packed: &[u8],
        count: usize,
        if_down: IfDown,
    ) -> Result<Vec<Value>, Error> {
        let idle = self.state.lock().idle.pop();
        if let Some(connection) = idle.filter(|it| connector.is_current(it)) {
            match self.exchange_on(connection, packed, count) {
                Ok(replies) => return Ok(replies),
                // A call can do without the server, and waits for it only once.
                Err(cause) if cause.kind() == ErrorKind::TimedOut && if_down == IfDown::Skip => {
                    return Err(self.fail(&cause));
                }
                // The server or a firewall dropped it while it was idle, which says nothing about a new one.
                Err(_) => self.state.lock().idle.clear(),
            }
        }
        connector
            .connect(&self.location)
            .and_then(|connection| self.exchange_on(connection, packed, count))
            .map_err(|cause| self.fail(&cause))
    }

    fn exchange_on(
        &self,
        mut connection: Connection,
        packed: &[u8],
        count: usize,
    ) -> io::Result<Vec<Value>> {
        let replies = connection.exchange(packed, count)?;
        // After a failover the name leads to the new primary, but only on a new connection.
        let demoted = replies.iter().any(|reply| {
            matches!(reply, Value::ServerError(error) if error.kind() == Some(ServerErrorKind::ReadOnly))
        });
        let mut state = self.state.lock();
        if !demoted && state.idle.len() < MAX_IDLE_CONNECTIONS {
            state.idle.push(connection);
        }
        Ok(replies)
    }

    fn fail(&self, cause: &io::Error) -> Error {
        let error = Error::io(
            format_args!("cannot reach Redis at {}", self.location),
            cause,
        );
        let mut state = self.state.lock();
        state.idle.clear();
        if state.outage.is_none() {
            let relapsed = cause.kind() == ErrorKind::TimedOut
                && state
                    .recovered
                    .is_some_and(|at| at.elapsed() < RELAPSE_WINDOW);
            state.pause = if relapsed {
                (state.pause * 4).min(MAX_PAUSE)
            } else {
                RETRY_PAUSE
            };
            state.outage = Some(error.clone());
        }
        error
    }

    /// Makes the caller the one who retries, unless somebody is. Gives the time to wait first.
    pub(super) fn start_watching(&self) -> Option<Duration> {
        let mut state = self.state.lock();
        let vacant = state.outage.is_some() && !state.watched;
        state.watched |= vacant;
        vacant.then_some(state.pause)
    }

    /// Lets calls use the node again, and relieves whoever was retrying.
    pub(super) fn stop_watching(&self) {
        let mut state = self.state.lock();
        state.watched = false;
        state.end_outage();
    }

    pub(super) fn end_outage(&self) {
        self.state.lock().end_outage();
    }
}

impl State {
    fn end_outage(&mut self) {
        if self.outage.take().is_some() {
            self.recovered = Some(Instant::now());
        }
    }
}
