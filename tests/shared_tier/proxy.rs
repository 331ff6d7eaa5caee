//! A go-between that makes a real server misbehave.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use crate::server::Server;

/// What becomes of the server's replies.
#[derive(Clone, Copy, PartialEq)]
pub enum Replies {
    Pass,
    /// Kept until the mode changes.
    Hold,
    /// So many bytes every 20 ms.
    Drip(usize),
    Replace(&'static [u8]),
    /// Lost, with their connection.
    Cut,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<State>,
}

struct State {
    replies: Mutex<Replies>,
    changed: Condvar,
    gets: AtomicUsize,
    cuts: AtomicUsize,
    /// A connection from an earlier one carries nothing more.
    era: AtomicUsize,
    /// In bytes a second, or 0 for no limit.
    upload_speed: AtomicUsize,
}

impl Proxy {
    pub fn to(server: &Server, replies: Replies) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            state: Arc::new(State {
                replies: Mutex::new(replies),
                changed: Condvar::new(),
                gets: AtomicUsize::new(0),
                cuts: AtomicUsize::new(0),
                era: AtomicUsize::new(0),
                upload_speed: AtomicUsize::new(0),
            }),
        };
        let (state, upstream) = (Arc::downgrade(&proxy.state), server.port);
        thread::spawn(move || -> io::Result<()> {
            while let ((client, _), Some(state)) = (listener.accept()?, state.upgrade()) {
                let Ok(server) = TcpStream::connect(("127.0.0.1", upstream)) else {
                    continue;
                };
                relay(&client, &server, &state, State::pass_request)?;
                relay(&server, &client, &state, State::pass_reply)?;
            }
            Ok(())
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn set(&self, replies: Replies) {
        *self.state.replies.lock().unwrap() = replies;
        self.state.changed.notify_all();
    }

    /// As a firewall does: those that are open stay so, and lose whatever is sent.
    #[cfg(feature = "disk")]
    pub fn forget_connections(&self) {
        self.state.era.fetch_add(1, Ordering::SeqCst);
    }

    pub fn limit_uploads(&self, bytes_per_second: usize) {
        let speed = &self.state.upload_speed;
        speed.store(bytes_per_second, Ordering::SeqCst);
    }

    /// How many connections have been cut.
    pub fn cuts(&self) -> usize {
        self.state.cuts.load(Ordering::SeqCst)
    }

    /// How many lookups have come in.
    pub fn gets(&self) -> usize {
        self.state.gets.load(Ordering::SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Replies::Pass);
    }
}

impl State {
    fn pass_request(&self, bytes: &[u8], server: &mut TcpStream) -> io::Result<()> {
        if bytes.starts_with(b"*2\r\n$3\r\nGET\r\n") {
            self.gets.fetch_add(1, Ordering::SeqCst);
        }
        if let speed @ 1.. = self.upload_speed.load(Ordering::SeqCst) {
            thread::sleep(Duration::from_secs_f64(bytes.len() as f64 / speed as f64));
        }
        server.write_all(bytes)
    }

    fn pass_reply(&self, bytes: &[u8], client: &mut TcpStream) -> io::Result<()> {
        let replies = self.replies.lock().unwrap();
        let replies = *self
            .changed
            .wait_while(replies, |it| *it == Replies::Hold)
            .unwrap();
        match replies {
            Replies::Pass | Replies::Hold => client.write_all(bytes),
            Replies::Cut => {
                self.cuts.fetch_add(1, Ordering::SeqCst);
                Err(io::ErrorKind::ConnectionAborted.into())
            }
            Replies::Replace(reply) => client.write_all(reply),
            Replies::Drip(step) => bytes.chunks(step).try_for_each(|drop| {
                thread::sleep(Duration::from_millis(20));
                client.write_all(drop)
            }),
        }
    }
}

fn relay(
    from: &TcpStream,
    to: &TcpStream,
    state: &Arc<State>,
    pass: fn(&State, &[u8], &mut TcpStream) -> io::Result<()>,
) -> io::Result<()> {
    let (mut from, mut to, state) = (from.try_clone()?, to.try_clone()?, Arc::clone(state));
    to.set_nodelay(true)?;
    let era = state.era.load(Ordering::SeqCst);
    thread::spawn(move || {
        let is_forgotten = || state.era.load(Ordering::SeqCst) != era;
        let mut buffer = vec![0; 1 << 20];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && (is_forgotten() || pass(&state, &buffer[..length], &mut to).is_ok())
        {}
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
