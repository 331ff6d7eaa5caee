//! One connection to one server.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};

use redis::{Cmd, Parser, RedisError, Value};
use rustls::{ClientConnection, StreamOwned};

use super::endpoint::Location;
use super::socket::Socket;

/// `$`, ten digits and the line's end.
const MAX_LENGTH_LINE: u64 = 13;
/// The most memory set aside on a server's word alone.
const MAX_RESERVED: usize = 16 << 20;

/// What a server says unasked before it hangs up, which is no reply to the first command.
const TURNED_AWAY: [(&[u8], &str); 2] = [
    (
        b"-ERR max number of clients",
        "the server has reached its max number of clients (`maxclients`)",
    ),
    (
        b"-DENIED",
        "the server is in protected mode, and takes only local connections",
    ),
];

pub(super) struct Connection {
    stream: BufReader<Stream>,
    /// The server that the sentinels named when it was opened.
    pub(super) primary: Option<Location>,
}

impl Connection {
    pub(super) fn new(stream: Stream) -> Self {
        Self {
            stream: BufReader::new(stream),
            primary: None,
        }
    }

    pub(super) fn request(&mut self, command: &Cmd) -> io::Result<Value> {
        let mut replies = self.exchange(&command.get_packed_command(), 1)?;
        Ok(replies.pop().unwrap_or(Value::Nil))
    }

    /// Sends packed commands and reads that many replies: one round trip.
    ///
    /// After an error the connection must be dropped, or a late reply would be taken for the next.
    pub(super) fn exchange(&mut self, packed: &[u8], count: usize) -> io::Result<Vec<Value>> {
        let stream = self.stream.get_mut();
        stream.socket().begin_exchange();
        stream.write_all(packed)?;
        stream.flush()?;
        let start = self.stream.fill_buf()?;
        if start.starts_with(b"$") && count == 1 {
            return Ok(vec![self.read_string()?]);
        }
        if let Some((_, cause)) = TURNED_AWAY.iter().find(|it| start.starts_with(it.0)) {
            return Err(io::Error::new(ErrorKind::ConnectionRefused, *cause));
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

pub(super) enum Stream {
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
