//! The tier, in terms of bytes.

use std::collections::BTreeSet;
use std::sync::Arc;

use redis::Value;

use super::client::{Client, IfDown, Request, Scanner};
use super::heartbeat::Heartbeat;
use super::keys::{Call, KeyKind, Keyspace};
use super::listener::Listener;
use super::scripts::{CallKeys, Claimed, Ticket, TicketState};
use super::{settings::Redis, stream, sweep};
use crate::Error;
use crate::envelope::Envelope;
use crate::invalidation::Log;
use crate::store::{Diagnostics, Fetched, Found, Leases, Published, Reservation, Store};
use crate::{Access, Address, Tier};

pub(super) struct RedisStore {
    pub(super) client: Arc<Client>,
    pub(super) keyspace: Keyspace,
    heartbeat: Arc<Heartbeat>,
    pub(super) listener: Arc<Listener>,
    settings: Redis,
}

impl RedisStore {
    pub(super) fn new(settings: &Redis) -> Self {
        let client = Client::new(settings.endpoint.clone(), settings.timeout);
        Self {
            heartbeat: Heartbeat::new(Arc::clone(&client)),
            listener: Listener::new(settings, Arc::clone(&client)),
            client,
            keyspace: Keyspace::new(&settings.namespace),
            settings: settings.clone(),
        }
    }

    fn get(&self, kind: KeyKind, address: &Address) -> Result<Option<Vec<u8>>, Error> {
        let key = self.keyspace.key(kind, call(address));
        let request = Request::on(key.as_bytes(), "GET");
        match self.client.send(&request, IfDown::Skip)? {
            Value::BulkString(bytes) => Ok(Some(bytes)),
            Value::Nil => Ok(None),
            _ => Err(self.client.unexpected_reply()),
        }
    }

    fn begin_run(
        &self,
        address: &Address,
        access: Access,
        unless_stored: bool,
    ) -> Result<Found, Error> {
        if self.settings.read_only {
            return self.watch_holder(address, access, unless_stored);
        }
        let run = Arc::new(Ticket::new(CallKeys::new(&self.keyspace, call(address))));
        let reply = self
            .client
            .send(&run.claim(access, unless_stored), IfDown::Skip)?;
        match Claimed::parse(reply) {
            Some(Claimed::Entry(bytes)) if unless_stored => Ok(Found::Entry(bytes.into())),
            Some(Claimed::Busy(token)) if access == Access::Share => Ok(held_by(&token)),
            Some(Claimed::Granted) => {
                self.heartbeat.begin(&run);
                Ok(Found::Absent(Some(Box::new(RunReservation {
                    run,
                    client: Arc::clone(&self.client),
                    heartbeat: Arc::clone(&self.heartbeat),
                }))))
            }
            _ => Err(self.client.unexpected_reply()),
        }
    }

    /// In read-only mode, which cannot hold a lease but can wait for one.
    fn watch_holder(
        &self,
        address: &Address,
        access: Access,
        unless_stored: bool,
    ) -> Result<Found, Error> {
        if access == Access::Share {
            if let Some(token) = self.get(KeyKind::Lease, address)? {
                return Ok(held_by(&token));
            }
            // The lease may be gone because its holder has just published.
            if unless_stored && let Some(bytes) = self.read(address)? {
                return Ok(Found::Entry(bytes));
            }
        }
        Ok(Found::Absent(None))
    }

    fn remove(&self, address: &Address, if_down: IfDown) -> Result<bool, Error> {
        self.settings.check_writable()?;
        let keys = CallKeys::new(&self.keyspace, call(address));
        self.send_for_bool(&keys.invalidate(), if_down)
    }

    fn send_for_bool(&self, request: &Request<'_>, if_down: IfDown) -> Result<bool, Error> {
        match self.client.send(request, if_down)? {
            Value::Int(count) => Ok(count > 0),
            _ => Err(self.client.unexpected_reply()),
        }
    }
}

impl Store for RedisStore {
    fn tier(&self) -> Tier {
        Tier::Redis
    }

    fn max_entry_size(&self) -> u64 {
        self.settings.max_entry_size
    }

    fn read(&self, address: &Address) -> Result<Option<Fetched>, Error> {
        Ok(self.get(KeyKind::Entry, address)?.map(Fetched::from))
    }

    fn contains(&self, address: &Address) -> Result<bool, Error> {
        let key = self.keyspace.key(KeyKind::Entry, call(address));
        self.send_for_bool(&Request::on(key.as_bytes(), "EXISTS"), IfDown::Skip)
    }

    fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        self.remove(address, IfDown::Try)
    }

    fn discard(&self, address: &Address) -> Result<bool, Error> {
        self.remove(address, IfDown::Skip)
    }

    fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        self.settings.check_writable()?;
        sweep::clear(&self.client, &self.keyspace, Some(name), Ok)
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(&*self.listener)
    }
}

impl Leases for RedisStore {
    fn look(&self, address: &Address, access: Access) -> Result<Found, Error> {
        match self.read(address)? {
            Some(bytes) => Ok(Found::Entry(bytes)),
            None => self.begin_run(address, access, true),
        }
    }

    fn claim(&self, address: &Address, access: Access) -> Result<Found, Error> {
        self.begin_run(address, access, false)
    }
}

impl Diagnostics for RedisStore {
    /// It takes one scan, as invalidating a function does, which also reports any fault.
    fn function_names(&self) -> Vec<String> {
        let mut names = BTreeSet::new();
        let _ = Scanner::begin(&self.client).and_then(|scanner| {
            sweep::scan(&scanner, &self.keyspace, KeyKind::Entry, None, |keys| {
                names.extend(keys.into_iter().map(|key| key.function));
                Ok(())
            })
        });
        names.into_iter().collect()
    }
}

struct RunReservation {
    run: Arc<Ticket>,
    client: Arc<Client>,
    heartbeat: Arc<Heartbeat>,
}

impl Reservation for RunReservation {
    fn publish(self: Box<Self>, entry: &Envelope<'_>) -> Result<Published, Error> {
        let bytes = entry.to_vec();
        let bytes = bytes.map_err(|cause| Error::io("cannot encode a result", &cause))?;
        let request = self.run.publish(&bytes, entry.header.expires);
        let reply = self.client.send(&request, IfDown::Skip)?;
        let state = TicketState::parse(reply).ok_or_else(|| self.client.unexpected_reply())?;
        self.heartbeat.end(&self.run);
        match state {
            TicketState::Live => Ok(Published::Stored { evicted: 0 }),
            TicketState::Revoked => Ok(Published::Superseded),
            TicketState::Forgotten => Err(Error::new(
                "a result was not shared: Redis restarted or evicted its claim while it was computed",
            )),
        }
    }
}

impl Drop for RunReservation {
    fn drop(&mut self) {
        if self.heartbeat.end(&self.run) {
            // If this fails, the lease lapses within seconds.
            let _ = self.client.send(&self.run.release(), IfDown::Skip);
        }
    }
}

fn held_by(token: &[u8]) -> Found {
    Found::Busy(Some(stream::identity(token)))
}

fn call(address: &Address) -> Call<'static> {
    Call {
        function: address.function,
        key: address.key,
    }
}
