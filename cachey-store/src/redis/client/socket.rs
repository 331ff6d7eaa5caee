//! A socket on which a whole exchange has a deadline.
//!
//! A socket's own timeout restarts with every byte, so a reply that drips would never end.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::endpoint::Location;

/// Each byte moved defers the deadline by this much, so a large entry may take longer than the
/// timeout as long as it flows at 1 MB/s.
const TIME_PER_BYTE: Duration = Duration::from_micros(1);

/// A write returns once the bytes are in the system's buffers, so the time that they earn is needed
/// later, while the reply is awaited. This much covers the largest buffers in common use.
const MAX_TIME_IN_BUFFERS: Duration = Duration::from_secs(16);

/// The socket wakes this often within a timeout to look at the deadline. That spares setting its
/// timeout anew, a system call, before every read.
const WAKES_PER_TIMEOUT: u32 = 8;

/// A little over the largest value that Redis holds.
const MAX_BYTES_PER_EXCHANGE: usize = 520 << 20;

trait Duplex: Read + Write + Send {}

impl<T: Read + Write + Send> Duplex for T {}

pub(super) struct Socket {
    stream: Box<dyn Duplex>,
    timeout: Duration,
    deadline: Instant,
    /// Set only after a try, so that a thread that was merely paused still gets its reply.
    overdue: bool,
    /// Bytes sent and received since the exchange began.
    moved: usize,
}

impl Socket {
    pub(super) fn connect(location: &Location, timeout: Duration) -> io::Result<Self> {
        let slice = Some(timeout / WAKES_PER_TIMEOUT);
        let location = location.clone();
        // Neither resolving a name nor connecting to a path takes a timeout.
        let stream = within(timeout, move || -> io::Result<Box<dyn Duplex>> {
            match location {
                Location::Tcp { host, port } => {
                    let addresses: Vec<_> = (host, port).to_socket_addrs()?.collect();
                    let stream = connect_any(&addresses, timeout)?;
                    stream.set_nodelay(true)?;
                    stream.set_read_timeout(slice)?;
                    stream.set_write_timeout(slice)?;
                    Ok(Box::new(stream))
                }
                #[cfg(unix)]
                Location::Unix(path) => {
                    let stream = std::os::unix::net::UnixStream::connect(path)?;
                    stream.set_read_timeout(slice)?;
                    stream.set_write_timeout(slice)?;
                    Ok(Box::new(stream))
                }
            }
        })?;
        Ok(Self {
            stream,
            timeout,
            deadline: Instant::now() + timeout,
            overdue: false,
            moved: 0,
        })
    }

    pub(super) fn begin_exchange(&mut self) {
        self.deadline = Instant::now() + self.timeout;
        self.overdue = false;
        self.moved = 0;
    }

    /// Earns time up to `max_ahead` from now.
    fn transfer(
        &mut self,
        max_ahead: Duration,
        mut step: impl FnMut(&mut dyn Duplex) -> io::Result<usize>,
    ) -> io::Result<usize> {
        if self.moved > MAX_BYTES_PER_EXCHANGE {
            return Err(io::Error::other("the reply is larger than any Redis value"));
        }
        while !self.overdue {
            let outcome = step(&mut *self.stream);
            let now = Instant::now();
            match outcome {
                Ok(bytes) => {
                    let earned = TIME_PER_BYTE * u32::try_from(bytes).unwrap_or(u32::MAX);
                    let deferred = (self.deadline + earned).min(now + max_ahead);
                    self.deadline = self.deadline.max(deferred);
                    self.overdue = now > self.deadline;
                    self.moved += bytes;
                    return Ok(bytes);
                }
                Err(error) => match error.kind() {
                    ErrorKind::Interrupted => {}
                    ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                        self.overdue = now > self.deadline;
                    }
                    _ => return Err(error),
                },
            }
        }
        Err(timed_out(self.timeout))
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.transfer(self.timeout, |stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let max_ahead = self.timeout + MAX_TIME_IN_BUFFERS;
        self.transfer(max_ahead, |stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Gives each address a share of the time, so that an unreachable one does not hide the next.
fn connect_any(addresses: &[SocketAddr], timeout: Duration) -> io::Result<TcpStream> {
    let share = timeout / addresses.len().clamp(1, 3) as u32;
    let mut failure = io::Error::other("the name has no address");
    for address in addresses {
        match TcpStream::connect_timeout(address, share) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Runs `work` on a thread of its own, and stops waiting for it after `timeout`.
fn within<T: Send + 'static>(
    timeout: Duration,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .name("cachey-connect".into())
        .spawn(move || drop(sender.send(work())))?;
    receiver
        .recv_timeout(timeout)
        .unwrap_or_else(|_| Err(timed_out(timeout)))
}

fn timed_out(timeout: Duration) -> io::Error {
    io::Error::new(ErrorKind::TimedOut, format!("timed out after {timeout:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_that_hangs_is_given_up() {
        let (_never, hang) = mpsc::channel::<()>();
        let outcome = within(Duration::from_millis(20), move || Ok(hang.recv()));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::TimedOut);
    }
}
