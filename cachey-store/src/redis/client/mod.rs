//! Sending commands to a server or a cluster, each within a deadline.
//!
//! The `redis` crate reads URLs, packs commands and parses replies. Its connections are not used:
//! `docs/internals/redis.md` says what they cannot do.

mod connection;
mod connector;
mod endpoint;
mod node;
mod scanner;
mod socket;
mod tls;
mod topology;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use redis::{Cmd, ServerErrorKind, Value, cmd};

use self::connector::Connector;
pub(super) use self::endpoint::Endpoint;
use self::endpoint::Location;
use self::node::{Node, RETRY_PAUSE};
pub(super) use self::scanner::Scanner;
use self::topology::{Redirect, SlotMap, Topology};
use crate::Error;
use crate::sync::Mutex;

const MAX_REDIRECTS: usize = 4;

/// Between tries for a call whose keys are on their way to another node.
const MIGRATION_PAUSE: Duration = Duration::from_millis(20);

/// The most commands in one round trip, so that it fits in one timeout.
const MAX_BATCH: usize = 250;

/// What to do about a node that is known to be down.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum IfDown {
    /// Fail at once.
    Skip,
    /// Try it all the same.
    Try,
}

/// A command that does no harm when repeated, and one of its keys.
pub(super) struct Request<'a> {
    pub(super) key: &'a [u8],
    pub(super) command: Cmd,
}

impl<'a> Request<'a> {
    /// The command `name`, with `key` as its first argument.
    pub(super) fn on(key: &'a [u8], name: &str) -> Self {
        let mut command = Cmd::with_capacity(2, name.len() + key.len());
        command.arg(name).arg(key);
        Self { key, command }
    }
}

pub(super) struct Client {
    connector: Connector,
    topology: Mutex<Topology>,
}

impl Client {
    /// Connects to nothing yet.
    pub(super) fn new(endpoint: Endpoint, timeout: Duration) -> Arc<Self> {
        Arc::new(Self {
            topology: Mutex::new(Topology::new(endpoint.location.clone())),
            connector: Connector::new(endpoint, timeout),
        })
    }

    pub(super) fn send(
        self: &Arc<Self>,
        request: &Request,
        if_down: IfDown,
    ) -> Result<Value, Error> {
        let (node, reply) = self.send_to_owner(request, if_down)?;
        self.settle(node, reply, request, if_down, &mut None)
    }

    /// Sends each node its share in few round trips. The replies are in the order of the requests.
    pub(super) fn pipeline(
        self: &Arc<Self>,
        requests: &[Request],
        mut if_down: IfDown,
    ) -> Vec<Result<Value, Error>> {
        let mut deadline = None;
        let mut outcomes = vec![Ok(Value::Nil); requests.len()];
        let mut unsent: Vec<_> = (0..requests.len()).collect();
        // One redirect teaches it where all the keys are, and the rest are then sent together.
        for may_resend in [true, false] {
            let mut shares = BTreeMap::<_, (Arc<Node>, Vec<usize>)>::new();
            for index in unsent.drain(..) {
                let node = self.topology.lock().owner(requests[index].key);
                let share = shares.entry(Arc::as_ptr(&node));
                share.or_insert((node, Vec::new())).1.push(index);
            }
            let batches = (shares.values())
                .flat_map(|(node, share)| share.chunks(MAX_BATCH).map(move |it| (node, it)));
            for (node, batch) in batches {
                let mut packed = Vec::new();
                for &index in batch {
                    requests[index].command.write_packed_command(&mut packed);
                }
                let mut replies = self
                    .exchange(node, &packed, batch.len(), if_down)
                    .map(Vec::into_iter);
                for &index in batch {
                    let request = &requests[index];
                    let has_moved = || !Arc::ptr_eq(node, &self.topology.lock().owner(request.key));
                    outcomes[index] = match replies.as_mut().map(Iterator::next) {
                        Ok(Some(Value::ServerError(_))) if may_resend && has_moved() => {
                            unsent.push(index);
                            continue;
                        }
                        Ok(reply) => {
                            let (node, reply) = (Arc::clone(node), reply.unwrap_or(Value::Nil));
                            self.settle(node, reply, request, if_down, &mut deadline)
                        }
                        Err(error) => Err(error.clone()),
                    };
                    // One timeout is enough.
                    if outcomes[index].is_err() {
                        if_down = IfDown::Skip;
                    }
                }
            }
        }
        outcomes
    }

    /// Leaves a server that the sentinels no longer name.
    pub(super) fn follow_failover(&self) {
        // If none of them answers, none is likely to have replaced it.
        let _ = self.connector.find_primary();
    }

    /// What the sentinels name, if there are any, once no failover is under way.
    fn find_primary(&self) -> Result<Option<Location>, Error> {
        let location = &self.connector.endpoint.location;
        let fault = |cause| Error::io(format_args!("cannot reach Redis at {location}"), &cause);
        let deadline = Instant::now() + self.connector.timeout;
        loop {
            match self.connector.find_primary().map_err(fault)? {
                Some(primary) if primary.is_leaving && Instant::now() > deadline => {
                    return Err(fault(io::Error::other("a failover is under way")));
                }
                Some(primary) if primary.is_leaving => thread::sleep(MIGRATION_PAUSE),
                primary => return Ok(primary.map(|it| it.location)),
            }
        }
    }

    /// Repeats `write` until its server is still the primary afterwards, since one that Sentinel has
    /// replaced goes on taking writes for some seconds. It is told whether the primary has moved.
    pub(super) fn on_primary<T>(
        &self,
        if_down: IfDown,
        mut write: impl FnMut(bool) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.connector.endpoint.sentinels.is_none() {
            return write(false);
        }
        let outage = self.topology.lock().owner(b"").outage();
        if let Some(error) = outage.filter(|_| if_down == IfDown::Skip) {
            return Err(error);
        }
        let first = self.connector.primary.lock().clone();
        let mut before = self.find_primary()?;
        loop {
            let written = write(before != first)?;
            let after = self.find_primary()?;
            if after == before {
                return Ok(written);
            }
            before = after;
        }
    }

    pub(super) fn unexpected_reply(&self) -> Error {
        let location = &self.connector.endpoint.location;
        Error::new(format!("unexpected reply from Redis at {location}"))
    }

    fn send_to_owner(
        self: &Arc<Self>,
        request: &Request,
        if_down: IfDown,
    ) -> Result<(Arc<Node>, Value), Error> {
        let node = self.topology.lock().owner(request.key);
        let reply = self.send_to(&node, &request.command, if_down)?;
        Ok((node, reply))
    }

    /// Turns a first reply into the final one, through whatever changes a cluster is making.
    ///
    /// The first request that has to wait sets `deadline`, so a batch waits one timeout in all.
    fn settle(
        self: &Arc<Self>,
        mut node: Arc<Node>,
        mut reply: Value,
        request: &Request,
        if_down: IfDown,
        deadline: &mut Option<Instant>,
    ) -> Result<Value, Error> {
        loop {
            (node, reply) = self.follow(node, reply, request, if_down)?;
            let Value::ServerError(error) = &reply else {
                return Ok(reply);
            };
            let is_worth_repeating = match error.kind() {
                Some(ServerErrorKind::TryAgain) => {
                    thread::sleep(MIGRATION_PAUSE);
                    true
                }
                // A node that has been removed no longer knows who has its slots.
                Some(ServerErrorKind::ClusterDown) => {
                    self.look_for_successor(&node);
                    !Arc::ptr_eq(&node, &self.topology.lock().owner(request.key))
                }
                _ => false,
            };
            let now = Instant::now();
            if !is_worth_repeating || now > *deadline.get_or_insert(now + self.connector.timeout) {
                return self.accept(&node, reply);
            }
            (node, reply) = self.send_to_owner(request, if_down)?;
        }
    }

    /// Goes where `reply` says that the key is, until a node answers for it.
    fn follow(
        self: &Arc<Self>,
        mut node: Arc<Node>,
        mut reply: Value,
        request: &Request,
        if_down: IfDown,
    ) -> Result<(Arc<Node>, Value), Error> {
        for _ in 0..MAX_REDIRECTS {
            let Value::ServerError(error) = &reply else {
                break;
            };
            let Some(redirect) = Redirect::parse(error, &node.location) else {
                break;
            };
            if redirect.is_permanent {
                self.topology.lock().learn_owner(request.key, &redirect.to);
                self.refresh_topology(&[Arc::clone(&node)]);
            }
            node = self.topology.lock().node(&redirect.to);
            reply = if redirect.is_permanent {
                self.send_to(&node, &request.command, if_down)?
            } else {
                let mut packed = cmd("ASKING").get_packed_command();
                request.command.write_packed_command(&mut packed);
                last(self.exchange(&node, &packed, 2, if_down)?)
            };
        }
        Ok((node, reply))
    }

    fn accept(&self, node: &Node, reply: Value) -> Result<Value, Error> {
        let Value::ServerError(error) = reply else {
            return Ok(reply);
        };
        let words = self.connector.endpoint.quote(&error);
        let kind = match error.kind() {
            Some(ServerErrorKind::NoPerm | ServerErrorKind::ReadOnly) => {
                ErrorKind::PermissionDenied
            }
            _ => ErrorKind::Other,
        };
        let action = format_args!("Redis at {} refused", node.location);
        Err(Error::io(action, &io::Error::new(kind, words)))
    }

    /// Takes the word of the first node that has one. Failing is no harm: redirects teach the same,
    /// a slot at a time.
    fn refresh_topology(self: &Arc<Self>, sources: &[Arc<Node>]) {
        let ask = |source: &Arc<Node>| {
            let reply = self.send_to(source, cmd("CLUSTER").arg("SLOTS"), IfDown::Skip);
            SlotMap::parse(&reply.ok()?, &source.location)
        };
        if self.topology.lock().take_turn_to_refresh()
            && let Some(slot_map) = sources.iter().find_map(ask)
        {
            self.topology.lock().learn_slots(&slot_map);
        }
    }

    fn send_to(
        self: &Arc<Self>,
        node: &Arc<Node>,
        command: &Cmd,
        if_down: IfDown,
    ) -> Result<Value, Error> {
        self.exchange(node, &command.get_packed_command(), 1, if_down)
            .map(last)
    }

    fn exchange(
        self: &Arc<Self>,
        node: &Arc<Node>,
        packed: &[u8],
        count: usize,
        if_down: IfDown,
    ) -> Result<Vec<Value>, Error> {
        if if_down == IfDown::Skip
            && let Some(error) = node.outage()
        {
            return Err(error);
        }
        let outcome = node.exchange(&self.connector, packed, count, if_down);
        match outcome {
            Ok(_) if if_down == IfDown::Try => node.end_outage(),
            Ok(_) => {}
            Err(_) => self.watch(node),
        }
        outcome
    }

    /// Retries in the background, so that no call pays for a second timeout.
    fn watch(self: &Arc<Self>, node: &Arc<Node>) {
        let Some(pause) = node.start_watching() else {
            return;
        };
        let (client, watched) = (Arc::downgrade(self), Arc::downgrade(node));
        let spawned = thread::Builder::new()
            .name("cachey-redis-retry".into())
            .spawn(move || retry_until_up(&client, &watched, pause));
        if spawned.is_err() {
            node.stop_watching();
        }
    }

    /// Another node may have taken over from one that is down or has left. The others would know.
    fn look_for_successor(self: &Arc<Self>, failed: &Arc<Node>) {
        if !self.topology.lock().owns_slots(failed) {
            return;
        }
        let mut nodes = self.topology.lock().nodes();
        nodes.retain(|node| !Arc::ptr_eq(node, failed));
        fastrand::shuffle(&mut nodes);
        self.refresh_topology(&nodes);
    }
}

/// Also ends when the cache is dropped, or the node has left the cluster.
fn retry_until_up(client: &Weak<Client>, node: &Weak<Node>, first_pause: Duration) {
    let ping = cmd("PING").get_packed_command();
    thread::sleep(first_pause);
    while let Some((client, node)) = client.upgrade().zip(node.upgrade()) {
        // Any reply will do, even a refusal.
        if node
            .exchange(&client.connector, &ping, 1, IfDown::Skip)
            .is_ok()
        {
            return node.stop_watching();
        }
        client.look_for_successor(&node);
        drop((client, node));
        thread::sleep(RETRY_PAUSE);
    }
}

fn last(mut replies: Vec<Value>) -> Value {
    replies.pop().unwrap_or(Value::Nil)
}
