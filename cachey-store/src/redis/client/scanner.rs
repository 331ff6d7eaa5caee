//! Visiting every key that matches a pattern, on every primary.

use std::sync::Arc;

use redis::{Cmd, Value, cmd, from_redis_value, from_redis_value_ref};

use super::node::Node;
use super::topology::SlotMap;
use super::{Client, IfDown};
use crate::Error;

/// How many keys the server looks at for one reply.
const SCAN_STEP: usize = 1000;

/// The primaries at one moment.
pub(crate) struct Scanner<'a> {
    client: &'a Arc<Client>,
    primaries: Vec<Arc<Node>>,
    /// `None` for a single server.
    slot_map: Option<SlotMap>,
}

impl<'a> Scanner<'a> {
    pub(crate) fn begin(client: &'a Arc<Client>) -> Result<Self, Error> {
        let mut nodes = client.topology.lock().nodes();
        nodes.sort_by_key(|node| node.outage().is_some());
        let mut scanner = Self::through(client, &nodes[0]);
        for node in &nodes[1..] {
            scanner = scanner.or_else(|_| Self::through(client, node));
        }
        scanner
    }

    fn through(client: &'a Arc<Client>, node: &Arc<Node>) -> Result<Self, Error> {
        let mut scanner = Self {
            client,
            primaries: vec![Arc::clone(node)],
            slot_map: None,
        };
        if scanner.is_cluster(node)? {
            let slots = scanner.send(node, cmd("CLUSTER").arg("SLOTS"))?;
            let slot_map = SlotMap::parse(&slots, &node.location);
            let slot_map = slot_map.ok_or_else(|| client.unexpected_reply())?;
            let mut topology = client.topology.lock();
            topology.learn_slots(&slot_map);
            let primaries = slot_map.primaries().into_iter();
            scanner.primaries = primaries.map(|location| topology.node(location)).collect();
            scanner.slot_map = Some(slot_map);
        }
        Ok(scanner)
    }

    /// Unlike `CLUSTER` and `INFO`, `HELLO` is open to every user. Some servers and proxies lack it.
    fn is_cluster(&self, node: &Arc<Node>) -> Result<bool, Error> {
        let ask = |command: &Cmd| self.client.send_to(node, command, IfDown::Try);
        if let Some(mut facts) = ask(cmd("HELLO").arg(2))?.as_map_iter() {
            return Ok(facts.any(|(name, value)| is(name, "mode") && is(value, "cluster")));
        }
        // A single server says that cluster support is disabled, or that the command is unknown.
        let reply = ask(cmd("CLUSTER").arg("SLOTS"))?;
        Ok(!matches!(reply, Value::ServerError(error) if error.code() == "ERR"))
    }

    /// Hands over, in batches, every matching key that exists throughout. Some may come twice.
    pub(crate) fn scan(
        &self,
        pattern: &str,
        mut visit: impl FnMut(Vec<Vec<u8>>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for node in &self.primaries {
            let mut cursor = 0_u64;
            loop {
                let mut scan = cmd("SCAN");
                scan.arg(cursor).arg("MATCH").arg(pattern);
                let reply = self.send(node, scan.arg("COUNT").arg(SCAN_STEP))?;
                let (next, keys) =
                    from_redis_value(reply).map_err(|_| self.client.unexpected_reply())?;
                visit(keys)?;
                if next == 0 {
                    break;
                }
                cursor = next;
            }
        }
        Ok(())
    }

    /// Fails if keys may have moved since [`Self::begin`], from a node that a scan had yet to visit
    /// to one that it had left.
    pub(crate) fn confirm_nothing_moved(&self) -> Result<(), Error> {
        if self.slot_map.is_none() {
            return Ok(());
        }
        let mut migrating = false;
        for node in &self.primaries {
            let nodes = self.send(node, cmd("CLUSTER").arg("NODES"))?;
            let nodes: String =
                from_redis_value_ref(&nodes).map_err(|_| self.client.unexpected_reply())?;
            // A slot on its way reads `[slot->-node]` or `[slot-<-node]`.
            migrating |= nodes.contains("->-") || nodes.contains("-<-");
        }
        if migrating || Self::begin(self.client)?.slot_map != self.slot_map {
            return Err(Error::new(
                "the Redis cluster is moving slots between nodes; try again when it has finished",
            ));
        }
        Ok(())
    }

    fn send(&self, node: &Arc<Node>, command: &Cmd) -> Result<Value, Error> {
        let reply = self.client.send_to(node, command, IfDown::Try)?;
        self.client.accept(node, reply)
    }
}

fn is(value: &Value, text: &str) -> bool {
    matches!(value, Value::BulkString(bytes) if bytes == text.as_bytes())
}
