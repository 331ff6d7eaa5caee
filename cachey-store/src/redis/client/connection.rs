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

/// `$`, ten digits and the line's end.
const MAX_LENGTH_LINE: u64 = 13;
/// The most memory set aside on a server's word alone.
const MAX_RESERVED: usize = 16 << 20;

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
        if self.stream.fill_buf()?.starts_with(b"$") && count == 1 {
            return Ok(vec![self.read_string()?]);
        }
        let mut parser = Parser::new();
        (0..count)
            .map(|_| parser.parse_value(&mut self.stream))
            .collect::<Result<_, _>>()
            .map_err(|error| unreadable(&error))
    }

    /// The reply to a `GET`. It is read here, straight into its own buffer, since the general
    /// parser would be a good part of what a hit costs.
    fn read_string(&mut self) -> io::Result<Value> {
        let mut line = Vec::new();
        (&mut self.stream)
            .take(MAX_LENGTH_LINE)
            .read_until(b'\n', &mut line)?;
        if line == b"$-1\r\n" {
            return Ok(Value::Nil);
        }
        let digits = line
            .strip_prefix(b"$")
            .and_then(|line| line.strip_suffix(b"\r\n"));
        let length: u32 = digits
            .and_then(|digits| str::from_utf8(digits).ok()?.parse().ok())
            .ok_or_else(not_redis)?;
        let length = length as usize;
        let mut bytes = Vec::with_capacity(length.min(MAX_RESERVED));
        (&mut self.stream)
            .take(length as u64)
            .read_to_end(&mut bytes)?;
        let mut end = [0; 2];
        self.stream.read_exact(&mut end)?;
        if bytes.len() != length || end != *b"\r\n" {
            return Err(not_redis());
        }
        Ok(Value::BulkString(bytes))
    }
}

fn unreadable(error: &RedisError) -> io::Error {
    if error.is_timeout() {
        io::Error::new(ErrorKind::TimedOut, error.to_string())
    } else if error.is_io_error() {
        io::Error::other(error.to_string())
    } else {
        // Not the parser's message, which quotes what it was sent.
        not_redis()
    }
}

fn not_redis() -> io::Error {
    io::Error::new(
        ErrorKind::InvalidData,
        "the reply is not in Redis's protocol",
    )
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
