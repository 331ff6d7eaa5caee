//! Opening a connection: finding the primary through Sentinel, TLS, and logging in.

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

/// What it takes to open a connection to any node.
pub(super) struct Connector {
    pub(super) endpoint: Endpoint,
    pub(super) timeout: Duration,
    tls: OnceCell<Arc<ClientConfig>>,
    /// The sentinel to ask first: the last one that answered.
    sentinel: AtomicUsize,
}

impl Connector {
    pub(super) fn new(endpoint: Endpoint, timeout: Duration) -> Self {
        Self {
            endpoint,
            timeout,
            tls: OnceCell::new(),
            sentinel: AtomicUsize::new(0),
        }
    }

    pub(super) fn connect(&self, location: &Location) -> io::Result<Connection> {
        let mut connection = match &self.endpoint.sentinels {
            Some(sentinels) => self.open(&self.find_primary(sentinels)?)?,
            None => self.open(location)?,
        };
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

    /// Each new connection asks, and Sentinel closes the connections to a primary that it demotes.
    fn find_primary(&self, sentinels: &Sentinels) -> io::Result<Location> {
        let (first, count) = (self.sentinel.load(Ordering::Relaxed), sentinels.all.len());
        let ask = |turn: usize| {
            let index = (first + turn) % count;
            let primary = self.query_sentinel(&sentinels.all[index], sentinels)?;
            self.sentinel.store(index, Ordering::Relaxed);
            Ok(primary)
        };
        (1..count).fold(ask(0), |found, turn| found.or_else(|_| ask(turn)))
    }

    fn query_sentinel(&self, sentinel: &Location, sentinels: &Sentinels) -> io::Result<Location> {
        let mut connection = self.open(sentinel)?;
        log_in(&mut connection, sentinels.credentials.as_ref())?;
        let name = &sentinels.master_name;
        let reply = connection.request(cmd("SENTINEL").arg(("GET-MASTER-ADDR-BY-NAME", name)))?;
        let reply = self.refuse_error(reply, "the sentinel refused")?;
        let (host, port) = from_redis_value(reply)
            .map_err(|_| io::Error::other(format!("the sentinel knows no primary {name:?}")))?;
        Ok(Location::Tcp { host, port })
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
