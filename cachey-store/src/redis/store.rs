//! The tier, in terms of bytes.

use std::collections::BTreeSet;
use std::sync::Arc;

use redis::Value;

use super::client::{Client, IfDown, Scanner};
use super::heartbeat::Heartbeat;
use super::keys::{Call, KeyKind, Keyspace};
use super::listener::Listener;
use super::scripts::{CallKeys, Claimed, Ticket, TicketState};
use super::{settings::Redis, stream, sweep};
use crate::Error;
use crate::envelope::Envelope;
use crate::invalidation::Log;
use crate::store::{
    Ask, Diagnostics, Fetched, Found, Leases, Offer, Published, Reservation, Store, Want,
};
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

    pub(super) fn is_read_only(&self) -> bool {
        self.settings.read_only
    }

    pub(super) fn new_run(&self, address: &Address) -> Arc<Ticket> {
        Arc::new(Ticket::new(CallKeys::new(&self.keyspace, call(address))))
    }

    /// Reads the reply to the claim that `run` made.
    pub(super) fn take_claim(
        &self,
        ask: &Ask<'_>,
        run: Arc<Ticket>,
        reply: Value,
    ) -> Result<Found, Error> {
        match Claimed::parse(reply) {
            Some(Claimed::Entry(it)) if ask.want == Want::Either => Ok(Found::Entry(it.into())),
            Some(Claimed::Busy(token)) if ask.access == Access::Share => Ok(held_by(&token)),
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

    fn answer_one(&self, address: &Address, access: Access, want: Want) -> Result<Found, Error> {
        let ask = Ask {
            address,
            access,
            want,
        };
        self.answer(&[ask]).swap_remove(0)
    }

    fn remove(&self, address: &Address, if_down: IfDown) -> Result<bool, Error> {
        self.settings.check_writable()?;
        let keys = CallKeys::new(&self.keyspace, call(address));
        as_bool(&self.client, self.client.send(&keys.invalidate(), if_down)?)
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
        Ok(
            match self.answer_one(address, Access::Alone, Want::Entry)? {
                Found::Entry(fetched) => Some(fetched),
                Found::Absent(_) | Found::Busy(_) => None,
            },
        )
    }

    fn contains(&self, address: &Address) -> Result<bool, Error> {
        self.exist(&[address]).swap_remove(0)
    }

    fn contains_all(&self, addresses: &[&Address]) -> Vec<Result<bool, Error>> {
        self.exist(addresses)
    }

    fn publish_all(&self, offers: Vec<Offer<'_>>) -> Vec<Result<Published, Error>> {
        self.send_results(offers)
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
        self.answer_one(address, access, Want::Either)
    }

    fn claim(&self, address: &Address, access: Access) -> Result<Found, Error> {
        self.answer_one(address, access, Want::Reservation)
    }

    fn ask_all(&self, asks: &[Ask<'_>]) -> Vec<Result<Found, Error>> {
        self.answer(asks)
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

pub(super) struct RunReservation {
    pub(super) run: Arc<Ticket>,
    client: Arc<Client>,
    heartbeat: Arc<Heartbeat>,
}

impl Reservation for RunReservation {
    fn publish(self: Box<Self>, entry: &Envelope<'_>) -> Result<Published, Error> {
        let bytes = entry.to_vec();
        let bytes = bytes.map_err(|cause| Error::io("cannot encode a result", &cause))?;
        let request = self.run.publish(&bytes, entry.header.expires);
        self.end(self.client.send(&request, IfDown::Skip)?)
    }
}

impl RunReservation {
    /// Reads the reply to its result.
    pub(super) fn end(&self, reply: Value) -> Result<Published, Error> {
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

pub(super) fn as_bytes(client: &Client, reply: Value) -> Result<Option<Vec<u8>>, Error> {
    match reply {
        Value::BulkString(bytes) => Ok(Some(bytes)),
        Value::Nil => Ok(None),
        _ => Err(client.unexpected_reply()),
    }
}

pub(super) fn as_bool(client: &Client, reply: Value) -> Result<bool, Error> {
    match reply {
        Value::Int(count) => Ok(count > 0),
        _ => Err(client.unexpected_reply()),
    }
}

pub(super) fn held_by(token: &[u8]) -> Found {
    Found::Busy(Some(stream::identity(token)))
}

pub(super) fn call(address: &Address) -> Call<'static> {
    Call {
        function: address.function,
        key: address.key,
    }
}
