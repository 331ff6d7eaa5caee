//! Sending commands to a server or a cluster, each within a deadline.
//!
//! The `redis` crate reads URLs, packs commands and parses replies. Its blocking connections are
//! not used: they put no limit on a name lookup or on a reply as a whole, and they take the
//! process's default TLS provider or panic.

mod connection;
mod endpoint;
mod node;
mod routes;
mod socket;
mod survey;
mod tls;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use redis::{Cmd, Value, cmd};

use self::connection::Dialer;
pub(super) use self::endpoint::Endpoint;
use self::node::{Node, RETRY_PAUSE};
use self::routes::{Layout, Redirect, Routes};
pub(super) use self::survey::Survey;
use crate::Error;
use crate::sync::Mutex;

const MAX_REDIRECTS: usize = 4;

/// The most commands in one round trip, so that it fits in one timeout.
const MAX_BATCH: usize = 250;

/// What to do about a node that is known to be down.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Effort {
    /// Fail at once.
    Skip,
    /// Try it all the same.
    Insist,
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
    dialer: Dialer,
    routes: Mutex<Routes>,
}

impl Client {
    /// Connects to nothing yet.
    pub(super) fn new(endpoint: Endpoint, timeout: Duration) -> Arc<Self> {
        Arc::new(Self {
            routes: Mutex::new(Routes::new(endpoint.location.clone())),
            dialer: Dialer::new(endpoint, timeout),
        })
    }

    pub(super) fn ask(self: &Arc<Self>, request: &Request, effort: Effort) -> Result<Value, Error> {
        let node = self.routes.lock().owner(request.key);
        let reply = self.ask_node(&node, &request.command, effort)?;
        self.follow(node, reply, request, effort)
    }

    /// Sends each node its share in few round trips. The replies are in the order of the requests.
    pub(super) fn ask_all(
        self: &Arc<Self>,
        requests: &[Request],
        mut effort: Effort,
    ) -> Vec<Result<Value, Error>> {
        let mut shares = BTreeMap::<_, (Arc<Node>, Vec<usize>)>::new();
        for (index, request) in requests.iter().enumerate() {
            let node = self.routes.lock().owner(request.key);
            let share = shares.entry(Arc::as_ptr(&node));
            share.or_insert((node, Vec::new())).1.push(index);
        }
        let mut outcomes = vec![Ok(Value::Nil); requests.len()];
        for (node, share) in shares.values() {
            for batch in share.chunks(MAX_BATCH) {
                let mut packed = Vec::new();
                for &index in batch {
                    requests[index].command.write_packed_command(&mut packed);
                }
                let mut replies = self
                    .exchange(node, &packed, batch.len(), effort)
                    .map(Vec::into_iter);
                for &index in batch {
                    outcomes[index] = match &mut replies {
                        Ok(replies) => {
                            let reply = replies.next().unwrap_or(Value::Nil);
                            self.follow(Arc::clone(node), reply, &requests[index], effort)
                        }
                        Err(error) => Err(error.clone()),
                    };
                    // One timeout is enough.
                    if outcomes[index].is_err() {
                        effort = Effort::Skip;
                    }
                }
            }
        }
        outcomes
    }

    pub(super) fn unexpected_reply(&self) -> Error {
        let location = &self.dialer.endpoint.location;
        Error::new(format!("unexpected reply from Redis at {location}"))
    }

    /// Goes where `reply` says that the key is, until a node answers for it.
    fn follow(
        self: &Arc<Self>,
        mut node: Arc<Node>,
        mut reply: Value,
        request: &Request,
        effort: Effort,
    ) -> Result<Value, Error> {
        for _ in 0..MAX_REDIRECTS {
            let Value::ServerError(error) = &reply else {
                break;
            };
            let Some(redirect) = Redirect::parse(error, &node.location) else {
                break;
            };
            if redirect.lasting {
                self.routes.lock().learn_owner(request.key, &redirect.to);
                self.refresh_routes(&node);
            }
            node = self.routes.lock().node(&redirect.to);
            reply = if redirect.lasting {
                self.ask_node(&node, &request.command, effort)?
            } else {
                let mut packed = cmd("ASKING").get_packed_command();
                request.command.write_packed_command(&mut packed);
                last(self.exchange(&node, &packed, 2, effort)?)
            };
        }
        self.accept(&node, reply)
    }

    fn accept(&self, node: &Node, reply: Value) -> Result<Value, Error> {
        let Value::ServerError(error) = reply else {
            return Ok(reply);
        };
        let words = format!("{} {}", error.code(), error.details().unwrap_or_default());
        // The rest would repeat the arguments, and so make every message a new one.
        let words = words.split(", with args").next().unwrap_or_default();
        let words = self.dialer.endpoint.quote(words);
        Err(Error::new(format!(
            "Redis at {} refused: {words}",
            node.location
        )))
    }

    /// Failing is no harm: redirects teach the same, a slot at a time.
    fn refresh_routes(self: &Arc<Self>, source: &Arc<Node>) {
        if self.routes.lock().take_turn_to_refresh()
            && let Ok(reply) = self.ask_node(source, cmd("CLUSTER").arg("SLOTS"), Effort::Skip)
            && let Some(layout) = Layout::parse(&reply, &source.location)
        {
            self.routes.lock().learn_layout(&layout);
        }
    }

    fn ask_node(
        self: &Arc<Self>,
        node: &Arc<Node>,
        command: &Cmd,
        effort: Effort,
    ) -> Result<Value, Error> {
        self.exchange(node, &command.get_packed_command(), 1, effort)
            .map(last)
    }

    fn exchange(
        self: &Arc<Self>,
        node: &Arc<Node>,
        packed: &[u8],
        count: usize,
        effort: Effort,
    ) -> Result<Vec<Value>, Error> {
        if effort == Effort::Skip
            && let Some(error) = node.outage()
        {
            return Err(error);
        }
        let outcome = node.exchange(&self.dialer, packed, count);
        match outcome {
            Ok(_) if effort == Effort::Insist => node.end_outage(),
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

    /// A replica may have taken over from a node that is down. The others would know.
    fn look_for_successor(self: &Arc<Self>, failed: &Arc<Node>) {
        if !self.routes.lock().owns_slots(failed) {
            return;
        }
        let mut nodes = self.routes.lock().nodes();
        nodes.retain(|node| node.outage().is_none());
        if let Some(source) = fastrand::choice(&nodes) {
            self.refresh_routes(source);
        }
    }
}

/// Also ends when the cache is dropped, or the node has left the cluster.
fn retry_until_up(client: &Weak<Client>, node: &Weak<Node>, first_pause: Duration) {
    let ping = cmd("PING").get_packed_command();
    thread::sleep(first_pause);
    while let Some((client, node)) = client.upgrade().zip(node.upgrade()) {
        // Any reply will do, even a refusal.
        if node.exchange(&client.dialer, &ping, 1).is_ok() {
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
