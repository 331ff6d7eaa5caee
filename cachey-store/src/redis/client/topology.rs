//! Which node of a cluster holds which keys.
//!
//! A single server never redirects, so its table stays empty and every key goes to the URL's node.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::{ServerError, ServerErrorKind, Value, from_redis_value_ref};

use super::endpoint::Location;
use super::node::Node;

const SLOTS: u16 = 16384;
const REFRESH_PAUSE: Duration = Duration::from_millis(400);

/// The primary of each range of slots, in order.
#[derive(Debug, Eq, PartialEq)]
pub(super) struct SlotMap(Vec<(RangeInclusive<u16>, Location)>);

impl SlotMap {
    /// Reads what the node at `source` replied to `CLUSTER SLOTS`.
    pub(super) fn parse(reply: &Value, source: &Location) -> Option<Self> {
        let range = |range: &Value| {
            let [first, last, primary, ..] = range.as_sequence()? else {
                return None;
            };
            let [host, port, ..] = primary.as_sequence()? else {
                return None;
            };
            let number = |value| from_redis_value_ref::<u16>(value).ok();
            let host: Option<String> = from_redis_value_ref(host).ok()?;
            let location = source.neighbour(&host.unwrap_or_default(), number(port)?)?;
            let last = number(last).filter(|last| *last < SLOTS)?;
            Some((number(first)?..=last, location))
        };
        let ranges = reply.as_sequence()?.iter().map(range);
        let mut ranges = ranges.collect::<Option<Vec<_>>>()?;
        ranges.sort_by_key(|(slots, _)| *slots.start());
        (!ranges.is_empty()).then_some(Self(ranges))
    }

    pub(super) fn primaries(&self) -> Vec<&Location> {
        let mut primaries: Vec<_> = self.0.iter().map(|(_, location)| location).collect();
        primaries.sort();
        primaries.dedup();
        primaries
    }
}

/// A node's reply that another one has the key.
pub(super) struct Redirect {
    pub(super) to: Location,
    /// The slot has moved for good, not just this key ahead of it.
    pub(super) is_permanent: bool,
}

impl Redirect {
    pub(super) fn parse(error: &ServerError, source: &Location) -> Option<Self> {
        let is_permanent = match error.kind()? {
            ServerErrorKind::Moved => true,
            ServerErrorKind::Ask => false,
            _ => return None,
        };
        let (_slot, address) = error.details()?.split_once(' ')?;
        let (host, port) = address.rsplit_once(':')?;
        let to = source.neighbour(host, port.parse().ok()?)?;
        Some(Self { to, is_permanent })
    }
}

pub(super) struct Topology {
    seed: Arc<Node>,
    others: BTreeMap<Location, Arc<Node>>,
    /// By slot, once there has been a redirect.
    owners: Vec<Arc<Node>>,
    refreshed: Option<Instant>,
}

impl Topology {
    pub(super) fn new(seed: Location) -> Self {
        Self {
            seed: Arc::new(Node::new(seed)),
            others: BTreeMap::new(),
            owners: Vec::new(),
            refreshed: None,
        }
    }

    pub(super) fn owns_slots(&self, node: &Arc<Node>) -> bool {
        self.owners.iter().any(|owner| Arc::ptr_eq(owner, node))
    }

    pub(super) fn owner(&self, key: &[u8]) -> Arc<Node> {
        Arc::clone(if self.owners.is_empty() {
            &self.seed
        } else {
            &self.owners[usize::from(slot(key))]
        })
    }

    /// The URL's node comes first.
    pub(super) fn nodes(&self) -> Vec<Arc<Node>> {
        let nodes = [&self.seed].into_iter().chain(self.others.values());
        nodes.cloned().collect()
    }

    pub(super) fn node(&mut self, location: &Location) -> Arc<Node> {
        if *location == self.seed.location {
            return Arc::clone(&self.seed);
        }
        let new = || Arc::new(Node::new(location.clone()));
        Arc::clone(self.others.entry(location.clone()).or_insert_with(new))
    }

    pub(super) fn learn_owner(&mut self, key: &[u8], location: &Location) {
        self.assign(slot(key)..=slot(key), location);
    }

    pub(super) fn learn_slots(&mut self, slot_map: &SlotMap) {
        for (slots, location) in &slot_map.0 {
            self.assign(slots.clone(), location);
        }
        let primaries = slot_map.primaries();
        self.others
            .retain(|location, _| primaries.contains(&location));
    }

    /// True for one caller in a while.
    pub(super) fn take_turn_to_refresh(&mut self) -> bool {
        let due = self.refreshed.is_none_or(|at| at.elapsed() > REFRESH_PAUSE);
        if due {
            self.refreshed = Some(Instant::now());
        }
        due
    }

    fn assign(&mut self, slots: RangeInclusive<u16>, location: &Location) {
        let node = self.node(location);
        self.owners
            .resize(usize::from(SLOTS), Arc::clone(&self.seed));
        for slot in slots {
            self.owners[usize::from(slot)] = Arc::clone(&node);
        }
    }
}

/// As the Redis Cluster specification has it: only what is inside the first braces counts, if
/// anything is.
fn slot(key: &[u8]) -> u16 {
    let tag = key.iter().position(|byte| *byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        let close = rest.iter().position(|byte| *byte == b'}')?;
        (close > 0).then(|| &rest[..close])
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS
}
