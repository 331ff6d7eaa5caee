//! Opening a connection: finding the primary through Sentinel, TLS, and logging in.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use once_cell::sync::OnceCell;
use redis::{Value, cmd, from_redis_value};
use rustls::{ClientConfig, StreamOwned};

use super::connection::{Connection, Stream};
use super::endpoint::{Credentials, Endpoint, Location, Sentinels};
use super::socket::Socket;
use super::tls;
use crate::sync::Mutex;

/// What it takes to open a connection to any node.
pub(super) struct Connector {
    pub(super) endpoint: Endpoint,
    pub(super) timeout: Duration,
    tls: OnceCell<Arc<ClientConfig>>,
    /// The sentinel to ask first: the last one that answered.
    sentinel: AtomicUsize,
    /// What it said.
    pub(super) primary: Mutex<Option<Location>>,
}

/// What a sentinel says.
pub(super) struct Primary {
    pub(super) location: Location,
    /// A replica may already have taken over from it.
    pub(super) is_leaving: bool,
}

impl Connector {
    pub(super) fn new(endpoint: Endpoint, timeout: Duration) -> Self {
        Self {
            endpoint,
            timeout,
            tls: OnceCell::new(),
            sentinel: AtomicUsize::new(0),
            primary: Mutex::default(),
        }
    }

    pub(super) fn connect(&self, location: &Location) -> io::Result<Connection> {
        let primary = self.find_primary()?.map(|it| it.location);
        let mut connection = self.open(primary.as_ref().unwrap_or(location))?;
        connection.primary = primary;
        log_in(&mut connection, self.endpoint.credentials.as_ref())?;
        let database = self.endpoint.database;
        if database != 0 {
            let reply = connection.request(cmd("SELECT").arg(database))?;
            self.refuse_error(
                reply,
                format_args!("the server refused database {database}"),
            )?;
        }
        Ok(connection)
    }

    /// False for a connection to a server that the sentinels no longer name.
    pub(super) fn is_current(&self, connection: &Connection) -> bool {
        connection.primary.is_none() || connection.primary == *self.primary.lock()
    }

    /// Asks the sentinels, if there are any.
    pub(super) fn find_primary(&self) -> io::Result<Option<Primary>> {
        let Some(sentinels) = &self.endpoint.sentinels else {
            return Ok(None);
        };
        let (first, count) = (self.sentinel.load(Ordering::Relaxed), sentinels.all.len());
        let ask = |turn: usize| {
            let index = (first + turn) % count;
            let primary = self.query_sentinel(&sentinels.all[index], sentinels)?;
            self.sentinel.store(index, Ordering::Relaxed);
            *self.primary.lock() = Some(primary.location.clone());
            Ok(Some(primary))
        };
        (1..count).fold(ask(0), |found, turn| found.or_else(|_| ask(turn)))
    }

    fn query_sentinel(&self, sentinel: &Location, sentinels: &Sentinels) -> io::Result<Primary> {
        let mut connection = self.open(sentinel)?;
        log_in(&mut connection, sentinels.credentials.as_ref())?;
        let name = &sentinels.master_name;
        let packed = ["MASTER", "GET-MASTER-ADDR-BY-NAME"]
            .map(|question| cmd("SENTINEL").arg((question, name)).get_packed_command());
        let mut replies = connection.exchange(&packed.concat(), 2)?;
        let reply = replies.pop().unwrap_or(Value::Nil);
        let reply = self.refuse_error(reply, "the sentinel refused")?;
        let (host, port): (String, u16) = from_redis_value(reply)
            .map_err(|_| io::Error::other(format!("the sentinel knows no primary {name:?}")))?;
        // This describes the old primary until a failover ends, while the address is the new one's
        // from soon after its promotion.
        let state: HashMap<String, String> =
            (replies.pop().and_then(|it| from_redis_value(it).ok())).unwrap_or_default();
        let field = |name| state.get(name).map_or("", String::as_str);
        Ok(Primary {
            is_leaving: field("flags").contains("failover_in_progress")
                && (field("ip"), field("port")) == (&host, &port.to_string()),
            location: Location::Tcp { host, port },
        })
    }

    fn open(&self, location: &Location) -> io::Result<Connection> {
        let (Location::Tcp { host, .. }, Location::Tcp { host: named, .. }, true) =
            (location, &self.endpoint.location, self.endpoint.tls)
        else {
            let socket = Socket::connect(location, self.timeout)?;
            return Ok(Connection::new(Stream::Plain(socket)));
        };
        // A cluster or a sentinel usually announces addresses, while certificates usually hold
        // names. Such a node may prove either that it is the URL's host or that it is that address.
        if host != named && host.parse::<IpAddr>().is_ok() {
            match self.open_tls(location, named) {
                Err(error) if error.kind() == ErrorKind::InvalidData => {}
                outcome => return outcome,
            }
        }
        self.open_tls(location, host)
    }

    fn open_tls(&self, location: &Location, name: &str) -> io::Result<Connection> {
        let configure = || tls::configure(self.endpoint.certificate.as_ref());
        let mut session = tls::session(self.tls.get_or_try_init(configure)?, name)?;
        let mut socket = Socket::connect(location, self.timeout)?;
        session.complete_io(&mut socket)?;
        let stream = StreamOwned::new(session, socket);
        Ok(Connection::new(Stream::Tls(Box::new(stream))))
    }

    fn refuse_error(&self, reply: Value, action: impl std::fmt::Display) -> io::Result<Value> {
        match reply {
            Value::ServerError(error) => {
                let words = self.endpoint.quote(&error);
                Err(io::Error::other(format!("{action}: {words}")))
            }
            reply => Ok(reply),
        }
    }
}

fn log_in(connection: &mut Connection, credentials: Option<&Credentials>) -> io::Result<()> {
    let Some(Credentials { user, password }) = credentials else {
        return Ok(());
    };
    // The reply is not shown: some errors repeat the command's arguments.
    if connection.request(cmd("AUTH").arg(user).arg(password))? != Value::Okay {
        return Err(io::Error::new(
            ErrorKind::PermissionDenied,
            "the server did not accept the user name and password",
        ));
    }
    Ok(())
}
