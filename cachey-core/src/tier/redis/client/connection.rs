//! One logged-in connection to one server.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use once_cell::sync::OnceCell;
use redis::{Parser, RedisError, Value};
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::endpoint::{Endpoint, Location};
use super::socket::Socket;
use super::tls;

/// The parser keeps a buffer as large as its largest reply, so it is replaced after a large one.
const MAX_IDLE_BUFFER: usize = 256 << 10;

/// What it takes to open a connection to any node.
pub(super) struct Dialer {
    pub(super) endpoint: Endpoint,
    timeout: Duration,
    tls: OnceCell<Arc<ClientConfig>>,
}

impl Dialer {
    pub(super) fn new(endpoint: Endpoint, timeout: Duration) -> Self {
        Self {
            endpoint,
            timeout,
            tls: OnceCell::new(),
        }
    }

    pub(super) fn connect(&self, location: &Location) -> io::Result<Connection> {
        let session = match location {
            Location::Tcp { host, .. } if self.endpoint.tls => Some(tls::session(
                self.tls.get_or_try_init(tls::configure)?,
                host,
            )?),
            _ => None,
        };
        let socket = Socket::connect(location, self.timeout)?;
        let stream = match session {
            Some(session) => Stream::Tls(Box::new(StreamOwned::new(session, socket))),
            None => Stream::Plain(socket),
        };
        let mut connection = Connection {
            stream: BufReader::new(stream),
            parser: Parser::new(),
        };
        self.log_in(&mut connection)?;
        Ok(connection)
    }

    fn log_in(&self, connection: &mut Connection) -> io::Result<()> {
        let login = &self.endpoint.login;
        if let Some(password) = login.password() {
            let mut auth = redis::cmd("AUTH");
            auth.arg(login.username()).arg(password);
            // The reply is not shown: some errors repeat the command's arguments.
            if connection.exchange(&auth.get_packed_command(), 1)? != [Value::Okay] {
                return Err(io::Error::new(
                    ErrorKind::PermissionDenied,
                    "the server did not accept the user name and password",
                ));
            }
        }
        if login.db() != 0 {
            let select = redis::cmd("SELECT").arg(login.db()).get_packed_command();
            if connection.exchange(&select, 1)? != [Value::Okay] {
                let message = format!("the server refused database {}", login.db());
                return Err(io::Error::other(message));
            }
        }
        Ok(())
    }
}

pub(super) struct Connection {
    stream: BufReader<Stream>,
    parser: Parser,
}

impl Connection {
    /// Sends packed commands and reads that many replies: one round trip.
    ///
    /// After an error the connection must be dropped, or a late reply would be taken for the next.
    pub(super) fn exchange(&mut self, packed: &[u8], count: usize) -> io::Result<Vec<Value>> {
        let stream = self.stream.get_mut();
        stream.socket().begin_exchange();
        stream.write_all(packed)?;
        stream.flush()?;
        // The parser wraps I/O errors. This way the usual one, no reply at all, arrives as it is.
        self.stream.fill_buf()?;
        let replies = (0..count)
            .map(|_| self.parser.parse_value(&mut self.stream))
            .collect::<Result<_, _>>()
            .map_err(|error| unreadable(&error))?;
        if self.stream.get_mut().socket().moved() > MAX_IDLE_BUFFER {
            self.parser = Parser::new();
        }
        Ok(replies)
    }
}

fn unreadable(error: &RedisError) -> io::Error {
    if error.is_timeout() {
        io::Error::new(ErrorKind::TimedOut, error.to_string())
    } else if error.is_io_error() {
        io::Error::other(error.to_string())
    } else {
        // Not the parser's message, which quotes what it was sent.
        io::Error::new(
            ErrorKind::InvalidData,
            "the reply is not in Redis's protocol",
        )
    }
}

enum Stream {
    Plain(Socket),
    Tls(Box<StreamOwned<ClientConnection, Socket>>),
}

impl Stream {
    fn socket(&mut self) -> &mut Socket {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => &mut stream.sock,
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(buffer),
            Self::Tls(stream) => stream.read(buffer),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.write(bytes),
            Self::Tls(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(socket) => socket.flush(),
            Self::Tls(stream) => stream.flush(),
        }
    }
}
